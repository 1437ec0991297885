//! Loads and stores by TMA.
//!
//! A *producer* warp runs a copy of the kernel that has only its scalar code and its bulk loads. It fills the slots of
//! each ring in the order of the program, and the other threads, the *consumers*, use them in the same order. So it
//! runs ahead through any loops and branches, and into the next block, as far as there are empty slots.

use std::slice::from_ref;

use super::super::bits::{add, int, is, shifted_down, spread, times, xor};
use super::super::feeds::{Feed, suits_tma};
use super::super::layout::{Bit, COLUMN, LANE_BITS, Layout, Panels, ROW, bits};
use super::super::memory::{BARRIER_BYTES, PIECE_BYTES, Ring};
use super::Expander;
use super::builder::{pointer, value};
use super::registers::Held;
use super::shared::{Direction, Part, View};
use super::stopping::{LEAVE, Role};
use crate::ScalarType;
use crate::ir::tiles::{TileOp, Window, tile_ops};
use crate::ir::{Effects, Expr, Piece, Ptx, Stmt, TensorMap, TileId, VarId};
use crate::scalar::Op;

const MOST_PIECE_ROWS: u32 = 256;

/// A thread's place in a ring. The phase is the parity of the turns that it has made.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub slot: VarId,
    phase: VarId,
}

/// Each slot of a ring has one barrier of each kind.
#[derive(Clone, Copy)]
enum Signal {
    Full,
    Empty,
}

impl<'a> Expander<'a> {
    fn mbarrier(&mut self, number: Expr) -> Piece {
        pointer(self.shared_place(ScalarType::U64, add(int(self.plan.memory.barriers_start / BARRIER_BYTES), number)))
    }

    /// Its phase ends when the consumers have.
    pub(super) fn quit_barrier(&mut self) -> Piece {
        self.mbarrier(int(0))
    }

    fn signal(&mut self, ring: &Ring, signal: Signal, slot: Expr) -> Piece {
        self.mbarrier(add(int(ring.first_barrier + signal as u32 * ring.slots), slot))
    }

    fn bulk_rings(&self) -> impl Iterator<Item = (usize, &'a Ring)> + use<'a> {
        self.plan.memory.rings.iter().enumerate().filter(|(_, ring)| ring.feed == Feed::Bulk)
    }

    pub(super) fn ring_of(&self, tile: TileId) -> (usize, &'a Ring) {
        let number = self.plan.memory.ring_of[&tile];
        (number, &self.plan.memory.rings[number])
    }

    /// One thread does this, before a barrier.
    pub(super) fn make_barriers(&mut self) {
        let quit = self.quit_barrier();
        self.ptx(Ptx::BarrierInit, [quit, value(int(1))]);
        for (_, ring) in self.bulk_rings() {
            self.each(ring.slots, |this, slot| {
                for (signal, arrivals) in [(Signal::Full, 1), (Signal::Empty, this.plan.warps())] {
                    let barrier = this.signal(ring, signal, slot.clone());
                    this.ptx(Ptx::BarrierInit, [barrier, value(int(arrivals))]);
                }
            });
        }
        self.ptx(Ptx::ProxyFence { is_global: false }, []);
    }

    pub(super) fn make_cursors(&mut self) {
        let rings = self.plan.memory.rings.iter();
        self.cursors = rings
            .map(|_| Cursor { slot: self.mutable("slot", int(0)), phase: self.mutable("phase", int(0)) })
            .collect();
    }

    /// Gives the slot that the cursor was at, and its phase.
    pub(super) fn advance(&mut self, ring: usize) -> [Expr; 2] {
        let (Cursor { slot, phase }, slots) = (self.cursors[ring], self.plan.memory.rings[ring].slots);
        let [old_slot, old_phase] =
            [(slot, "current"), (phase, "parity")].map(|(own, name)| self.named(name, self.kernel.read(own)));
        let wraps = is(old_slot.clone(), slots - 1);
        self.emit(Stmt::Assign(slot, Expr::op(Op::Select, [wraps.clone(), int(0), add(old_slot.clone(), int(1))])));
        self.emit(Stmt::Assign(phase, xor(old_phase.clone(), wraps.convert(ScalarType::I32))));
        [if slots == 1 { int(0) } else { old_slot }, old_phase]
    }

    pub(super) fn await_load(&mut self, tile: TileId) {
        let (number, ring) = self.ring_of(tile);
        let [slot, phase] = self.advance(number);
        let full = self.signal(ring, Signal::Full, slot.clone());
        self.ptx(Ptx::Await, [full, value(phase)]);
        let view = self.view_in_ring(tile, slot.clone());
        self.in_shared.insert(tile, view);
        self.slots.insert(tile, slot);
    }

    /// Hands slots back to the producer, once this warp has read them.
    pub(super) fn release(&mut self, slots: Vec<(TileId, Expr)>) {
        if slots.iter().any(|(tile, _)| self.is_read_by_threads(*tile)) {
            self.ptx(Ptx::ProxyFence { is_global: false }, []);
            self.ptx(Ptx::SyncWarp, []);
        }
        self.when(is(self.lane(), 0), |this| {
            for (tile, slot) in slots {
                let empty = this.signal(this.ring_of(tile).1, Signal::Empty, slot);
                this.ptx(Ptx::Arrive, [empty]);
            }
        });
    }

    fn is_read_by_threads(&self, tile: TileId) -> bool {
        let plan = self.plan;
        plan.survey.steps.iter().filter(|step| plan.survey.reads(step.op, tile)).any(|step| match step.op {
            TileOp::Transpose { .. } => false,
            TileOp::Product(product) if product.add.is_none_or(|add| !plan.is_in_shared(add)) => {
                !self.is_by_groups(step.site)
            }
            _ => true,
        })
    }

    /// The producer's copy of some statements. Gives the most work that it does with no poll.
    pub(super) fn produce(&mut self, block: &[Stmt]) -> u32 {
        let mut work = 1;
        for stmt in block.iter().filter(|stmt| !self.plan.scalars.is_opaque(stmt)) {
            let is_fed =
                |op: &&TileOp| op.outs().first().and_then(|tile| self.plan.feeds.get(tile)) == Some(&Feed::Bulk);
            let has_loads = tile_ops(from_ref(stmt)).iter().any(is_fed);
            match stmt {
                Stmt::Tile(site, op) if let (TileOp::Load { out, window, .. }, true) = (&**op, has_loads) => {
                    self.site = *site;
                    self.start_load(*out, window);
                }
                Stmt::Let(..) | Stmt::Assign(..) => self.emit(stmt.clone()),
                // The consumers report it.
                Stmt::Check { holds, .. } => self.emit(Stmt::when(holds.clone().negated(), vec![LEAVE])),
                Stmt::Return => self.emit(LEAVE),
                Stmt::If { .. } | Stmt::For(_) | Stmt::While { .. }
                    if has_loads || stmt.holds(Effects::ASSIGNS | Effects::MAY_FAIL | Effects::RETURNS) =>
                {
                    let (mut copy, mut inner) = (stmt.clone(), 1);
                    for own in copy.blocks_mut() {
                        *own = self.nested(|this| inner = inner.max(this.produce(own)));
                    }
                    work = work.max(self.emit_stoppable(copy, inner, Role::Producer));
                }
                _ => {}
            }
        }
        work
    }

    fn start_load(&mut self, tile: TileId, window: &Window) {
        let (number, ring) = self.ring_of(tile);
        let [slot, phase] = self.advance(number);
        let [full, empty] = [Signal::Full, Signal::Empty].map(|signal| self.signal(ring, signal, slot.clone()));
        let mut is_empty = Expr::bool(false);
        let header = self.nested(|this| {
            is_empty = this.ptx_giving(
                Expr::bool(false),
                Ptx::Test { is_patient: true },
                [empty, value(xor(phase.clone(), int(1)))],
            );
        });
        let Cursor { slot: own_slot, phase: own_phase } = self.cursors[number];
        let body = self.nested(|this| {
            this.leave_if_quitting(vec![Stmt::Assign(own_slot, slot.clone()), Stmt::Assign(own_phase, phase)])
        });
        self.emit(Stmt::repeat(header, is_empty.negated(), body));

        let (own, view) = (&self.plan.source[tile], self.view_in_ring(tile, slot));
        self.ptx(Ptx::Expect, [full.clone(), value(int(own.bytes()))]);
        let width = view.panels.expect("a ring holds panels").row_bytes() / own.ty.bytes() as u32;
        let piece = [own.sides[ROW].min(MOST_PIECE_ROWS), width];
        let map = self.tensor_map(window, own.ty, piece);
        let further: Vec<_> = [ROW, COLUMN]
            .into_iter()
            .flat_map(|axis| bits(axis, piece[axis].ilog2()..own.sides[axis].ilog2()))
            .collect();
        self.each(1 << further.len(), |this, number| {
            let image =
                |of: &dyn Fn(Bit) -> u32| spread(&number, &further.iter().map(|bit| of(*bit)).collect::<Vec<_>>());
            let to = this.shared_place(own.ty, add(view.start.clone(), image(&|bit| view.address(bit))));
            let corner = corner(window, [ROW, COLUMN].map(|axis| image(&|bit| bit.along(axis))));
            this.ptx(Ptx::BulkLoad(map), [vec![pointer(to), full], corner].concat());
        });
    }

    /// A block must not end while TMA is still writing to its shared memory.
    pub(super) fn await_all_loads(&mut self) {
        for (number, ring) in self.bulk_rings() {
            self.each(ring.slots, |this, _| {
                let [slot, phase] = this.advance(number);
                let full = this.signal(ring, Signal::Full, slot);
                this.ptx(Ptx::Await, [full, value(xor(phase, int(1)))]);
            });
        }
    }

    fn tensor_map(&mut self, window: &Window, ty: ScalarType, [rows, columns]: [u32; 2]) -> usize {
        let map = TensorMap {
            vector: self.kernel.vector_number(window.start.buffer),
            element_bytes: ty.bytes() as u32,
            start: window.start.index.clone(),
            sizes: [&window.sizes[COLUMN], &window.sizes[ROW], &window.matrices].map(Expr::clone),
            piece: [columns, rows],
        };
        let maps = &mut self.kernel.tensor_maps;
        maps.iter().position(|own| *own == map).unwrap_or_else(|| {
            maps.push(map);
            maps.len() - 1
        })
    }

    /// The sides of a rectangle that one warp holds whole, if TMA can store the tile in such pieces.
    pub(super) fn bulk_piece(&self, window: &Window, layout: &Layout, ty: ScalarType) -> Option<[u32; 2]> {
        (self.has_bulk_stores && suits_tma(&self.plan.scalars, window, self.plan.target)).then_some(())?;
        let in_warp = |bit: &Bit| layout.registers.contains(bit) || layout.lanes().contains(&Some(*bit));
        let side = |axis, most: u32| 1 << bits(axis, 0..most.ilog2()).take_while(in_warp).count();
        let bytes = ty.bytes() as u32;
        let piece = [side(ROW, 16), side(COLUMN, PIECE_BYTES / 16 / bytes)];
        let has_every_lane = layout.lanes().iter().all(|bit| bit.is_some_and(|bit| 1 << bit.place < piece[bit.axis]));
        (has_every_lane && piece[ROW] >= 8 && piece[COLUMN] * bytes >= 32).then_some(piece)
    }

    /// Each warp has its own memory for this, so none waits for another.
    pub(super) fn store_in_bulk(&mut self, window: &Window, held: &Held, piece: [u32; 2]) {
        let (memory, layout, element_bytes) = (&self.plan.memory, &held.layout, held.ty.bytes() as u32);
        let map = self.tensor_map(window, held.ty, piece);
        self.note_shared(memory.pieces * PIECE_BYTES * self.plan.warps());
        let in_piece = self.new_registers("piece", held.ty, layout.within(piece));
        // The warps that hold other pieces are not spare, though this layout does not tell them apart.
        let in_piece = Held { layout: Layout { threads: layout.threads.clone(), ..in_piece.layout }, ..in_piece };
        let further: Vec<_> =
            layout.registers.iter().copied().filter(|bit| !in_piece.layout.registers.contains(bit)).collect();
        let warp = shifted_down(self.thread.clone(), LANE_BITS as u32);
        let warps: Vec<_> = layout.threads[LANE_BITS..].to_vec();
        let is_leader = is(self.lane(), 0).and(self.is_owner(layout));

        for number in 0..1 << further.len() {
            let first = held.register(&int(number), &further);
            self.set_each(&in_piece, |_, own| {
                held.at(add(first, held.register(own, &in_piece.layout.registers))).load(held.ty)
            });
            if number == 0 || number >= memory.pieces {
                let pending = if number == 0 { 0 } else { memory.pieces - 1 };
                self.ptx(Ptx::BulkWait { pending, is_for_reads: true }, []);
                self.ptx(Ptx::SyncWarp, []);
            }
            let slot = add(times(warp.clone(), memory.pieces), int(number % memory.pieces));
            let start = self.named(
                "piece",
                add(int(memory.pieces_start / element_bytes), times(slot, PIECE_BYTES / element_bytes)),
            );
            let view = View::of_panels(held.ty, start.clone(), Panels { sides: piece, element_bytes, along: COLUMN });
            self.transfer(&view, &in_piece, Direction::Write, Part::whole());
            self.ptx(Ptx::ProxyFence { is_global: false }, []);
            self.ptx(Ptx::SyncWarp, []);

            let offsets = [ROW, COLUMN].map(|axis| {
                let of_warp =
                    spread(&warp, &warps.iter().map(|bit| bit.map_or(0, |bit| bit.along(axis))).collect::<Vec<_>>());
                add(of_warp, spread(&int(number), &further.iter().map(|bit| bit.along(axis)).collect::<Vec<_>>()))
            });
            let from = pointer(self.shared_place(held.ty, start));
            self.when(is_leader.clone(), |this| {
                this.ptx(Ptx::BulkStore(map), [vec![from], corner(window, offsets)].concat())
            });
        }
    }
}

/// TMA's coordinates for the piece that starts at this row and column of a window.
fn corner(window: &Window, [down, across]: [Expr; 2]) -> Vec<Piece> {
    let [row, column] = window.origin.clone();
    [Expr::op(Op::Add, [column, across]), Expr::op(Op::Add, [row, down]), window.matrix.clone()].map(value).into()
}
