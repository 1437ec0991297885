//! Loads and stores of vectors, by the threads themselves.

use super::super::TensorCores;
use super::super::bits::{add, int, times};
use super::super::feeds::is_plain;
use super::super::layout::{ACCESS_BYTES, COLUMN, Layout, ROW, bits_of};
use super::Expander;
use super::builder::{pointer, value};
use super::registers::{Held, of_register};
use super::shared::{Direction, Part, View};
use crate::ir::tiles::{Sides, Window};
use crate::ir::{Atomic, Expr, Place, Ptx, Stmt, TileId};
use crate::scalar::Op;
use crate::{Scalar, ScalarType};

/// The unit in which a GPU moves memory.
const SECTOR_BYTES: u32 = 32;

/// One access of one thread.
struct Visit {
    /// The first of the registers that it covers.
    register: Expr,
    place: Place,
    is_inside: Expr,
}

impl Expander<'_> {
    /// The logarithm of the most elements that one access may cover.
    fn widest_run(&self, window: &Window, ty: ScalarType) -> u32 {
        if self.plan.target.is_cuda() {
            (self.plan.scalars.access_bytes(window) / ty.bytes() as u32).ilog2()
        } else {
            0
        }
    }

    /// Gives `own`, unless a warp would then touch memory in pieces of fewer bytes than `least`.
    fn layout_for_memory(
        &self,
        own: Option<&Layout>,
        (sides, ty): (Sides, ScalarType),
        widest: u32,
        least: u32,
    ) -> Layout {
        let is_coalesced = |layout: &&Layout| {
            // In OpenCL the device's compiler or its cache must merge a thread's run.
            let run = if self.plan.target.is_cuda() { layout.run().min(widest) } else { layout.run() };
            let run = &layout.registers[..run as usize];
            let together =
                bits_of(sides, COLUMN).take_while(|bit| run.contains(bit) || layout.lanes().contains(&Some(*bit)));
            let together = 1 << together.count();
            self.plan.thread_bits == 0 || together == sides[COLUMN] || together * ty.bytes() as u32 >= least
        };
        own.filter(is_coalesced).cloned().unwrap_or_else(|| Layout::blocked(sides, self.plan.thread_bits, widest))
    }

    /// Runs of `2^run` elements are wholly inside the vector or wholly outside, since its rows divide into them.
    fn each_access(&mut self, window: &Window, layout: &Layout, run: u32, visit: impl FnOnce(&mut Self, Visit)) {
        let access = self.accesses(window, layout);
        self.each(layout.count() >> run, |this, number| {
            let register = this.named("first", times(number, 1 << run));
            visit(this, access(register));
        });
    }

    /// Gives a function from a register's number to its access.
    fn accesses<'w>(&mut self, window: &'w Window, layout: &'w Layout) -> impl Fn(Expr) -> Visit + use<'w> {
        let ty = window.matrix.ty;
        let [plus, by] = [Op::Add, Op::Mul].map(|op| move |a: &Expr, b: Expr| Expr::op(op, [a.clone(), b]));
        let [row, column] = [ROW, COLUMN].map(|axis| {
            let own = self.of_thread(layout, |bit| bit.along(axis)).convert(ty);
            self.named(["row", "column"][axis], plus(&window.origin[axis], own))
        });
        let [rows, columns] = &window.sizes;
        let row_start = by(columns, plus(&row, by(rows, window.matrix.clone())));
        let first = self.named("first", plus(&window.start.index, plus(&column, row_start)));

        move |register| {
            let [down, across] =
                [ROW, COLUMN].map(|axis| of_register(layout, &register, |bit| bit.along(axis)).convert(ty));
            let is_inside = Expr::op(Op::Below, [plus(&row, down.clone()), rows.clone()])
                .and(Expr::op(Op::Below, [plus(&column, across.clone()), columns.clone()]));
            // What is inside has an index that does not wrap, so the last step may be made in the width of an address.
            let row_index = if down.is_integer(0) { first.clone() } else { plus(&first, by(columns, down)) };
            let index = add(row_index.convert(ScalarType::I64), across.convert(ScalarType::I64));
            Visit { register, place: Place { index, ..window.start.clone() }, is_inside }
        }
    }

    fn read_vector(&mut self, window: &Window, held: &Held, pad: &Expr) {
        let run = held.layout.run().min(self.widest_run(window, held.ty));
        self.note(format!("ld.global.b{}", held.ty.bits() << run));
        self.set_each(held, |_, _| pad.clone());
        self.each_access(window, &held.layout, run, |this, Visit { register, place, is_inside }| {
            this.when(is_inside, |this| match run {
                0 => this.emit(Stmt::Store(held.at(register), place.load(held.ty))),
                _ => this.ptx(Ptx::Move((held.ty.bytes() as u32) << run), [pointer(held.at(register)), pointer(place)]),
            });
        });
    }

    pub(super) fn load_to_registers(&mut self, tile: TileId, window: &Window, pad: &Expr) {
        let (home, sides) = (self.home(tile), self.plan.source[tile].sides);
        let layout = self.layout_for_memory(
            Some(&home.layout),
            (sides, home.ty),
            self.widest_run(window, home.ty),
            ACCESS_BYTES,
        );
        let loaded = if layout == home.layout { home.clone() } else { self.new_registers("loaded", home.ty, layout) };
        self.read_vector(window, &loaded, pad);
        self.convert(&loaded, &home);
    }

    pub(super) fn load_to_shared(&mut self, tile: TileId, window: &Window, pad: &Expr) {
        let (own, view) = (&self.plan.source[tile], self.view_in_ring(tile, int(0)));
        let layout = Layout::blocked(own.sides, self.plan.thread_bits, self.widest_run(window, own.ty));
        let loaded = self.new_registers("loaded", own.ty, layout);
        self.read_vector(window, &loaded, pad);
        self.barrier();
        self.transfer(&view, &loaded, Direction::Write, Part::whole());
        self.publish_shared();
        self.in_shared.insert(tile, view);
    }

    /// Lets every thread, and the tensor cores, see what the threads have written to shared memory.
    pub(super) fn publish_shared(&mut self) {
        if self.plan.target.has(TensorCores::Hopper) {
            self.ptx(Ptx::ProxyFence { is_global: false }, []);
        }
        self.barrier();
    }

    /// `widest` comes from the window of the trip that uses the tile, of which `window` is a copy for a later one.
    pub(super) fn start_copy(&mut self, window: &Window, widest: u32, sides: Sides, view: &View) {
        let run = (widest / view.ty.bytes() as u32).ilog2();
        let layout = Layout::blocked_fully(sides, self.plan.thread_bits, run);
        let (place_of, access) = (self.addressing(view, &layout.threads), self.accesses(window, &layout));
        for register in (0..layout.count()).step_by(1 << run).map(int) {
            let Visit { register, place, is_inside } = access(register);
            let to = place_of(self, of_register(&layout, &register, |bit| view.address(bit)));
            let operands = [pointer(to), pointer(place), value(is_inside)];
            self.when(self.is_owner(&layout), |this| this.ptx(Ptx::CopyAsync(widest), operands));
        }
    }

    pub(super) fn store(&mut self, window: &Window, tile: TileId, adds: bool) {
        let piece = self.plan.layouts.get(&tile).filter(|_| !adds && is_plain(self.plan.source, window));
        let Some(piece) = piece.and_then(|layout| self.bulk_piece(window, layout, self.plan.source[tile].ty)) else {
            return self.store_by_threads(window, tile, adds);
        };
        let held = self.home(tile);
        if window.starts_inside {
            return self.store_in_bulk(window, &held, piece);
        }
        // TMA cannot store from a negative origin.
        let [row, column] =
            window.origin.clone().map(|place| Expr::op(Op::Ge, [place.clone(), Scalar::zero(place.ty).into()]));
        let then = self.nested(|this| this.store_in_bulk(window, &held, piece));
        let otherwise = self.nested(|this| this.write_vector(window, &held, false));
        self.emit(Stmt::If { condition: row.and(column), then, otherwise });
    }

    fn store_by_threads(&mut self, window: &Window, tile: TileId, adds: bool) {
        let own = &self.plan.source[tile];
        let widest = if adds { 0 } else { self.widest_run(window, own.ty) };
        // Writing parts of sectors is slow, but passing through very little shared memory is slower.
        let least = if own.bytes() <= 2 * self.plan.memory.scratch.len() as u32 { SECTOR_BYTES } else { ACCESS_BYTES };
        let layout = self.layout_for_memory(self.plan.layouts.get(&tile), (own.sides, own.ty), widest, least);
        let held = self.held(tile, &layout);
        self.write_vector(window, &held, adds);
    }

    fn write_vector(&mut self, window: &Window, held: &Held, adds: bool) {
        let run = if adds { 0 } else { held.layout.run().min(self.widest_run(window, held.ty)) };
        self.note(if adds { "atom.global.add".into() } else { format!("st.global.b{}", held.ty.bits() << run) });
        self.when(self.is_owner(&held.layout), |this| {
            this.each_access(window, &held.layout, run, |this, Visit { register, place, is_inside }| {
                let own = held.at(register);
                this.when(is_inside, |this| match run {
                    0 if adds => {
                        let old = this.kernel.declare("old", held.ty, false);
                        this.emit(Stmt::Atomic {
                            old,
                            operation: Atomic::Add,
                            place,
                            operands: vec![own.load(held.ty)],
                        });
                    }
                    0 => this.emit(Stmt::Store(place, own.load(held.ty))),
                    _ => this.ptx(Ptx::Move((held.ty.bytes() as u32) << run), [pointer(place), pointer(own)]),
                });
            });
        });
    }
}
