//! Products, by each of the three methods.

use super::super::bits::{add, int, masked, shifted_down, spread, times, xor};
use super::super::layout::{Bit, COLUMN, Layout, Panels, ROW, bits};
use super::super::products::{Arrangement, GROUP_BITS, GROUP_ROWS, Method};
use super::Expander;
use super::builder::{pointer, value};
use super::registers::Held;
use super::shared::{Direction, Part, View};
use crate::Scalar;
use crate::ScalarType::{self, U64};
use crate::ir::tiles::Product;
use crate::ir::{Expr, Ptx, SiteId, Stmt, TileId, Unroll, Warp};
use crate::scalar::{Math, Op};

/// The multiply-adds in the body of a loop, beyond which it would not fit a GPU's cache of instructions.
const MOST_UNROLLED_FMAS: u32 = 2048;

/// Where a product finds an operand.
#[derive(Clone)]
enum Source {
    Registers(Held),
    Shared(View),
    /// It is in other threads' registers, and passes through this view a part of the depth at a time.
    Staged(Held, View),
}

/// The axis of the left and of the right operand along which the depth runs.
const DEPTH_AXES: [usize; 2] = [COLUMN, ROW];

impl Expander<'_> {
    pub(super) fn is_by_groups(&self, site: SiteId) -> bool {
        matches!(self.plan.products[&site].method, Method::Group { .. })
    }

    pub(super) fn product(&mut self, product: &Product) {
        let (arrangement, home) = (&self.plan.products[&self.site], self.home(product.out));
        let is_home = home.layout == arrangement.total;
        let total =
            if is_home { home.clone() } else { self.new_registers("total", home.ty, arrangement.total.clone()) };
        match product.add {
            Some(add) => {
                let start = self.held(add, &total.layout);
                self.convert(&start, &total);
            }
            None => self.set_each(&total, |_, _| Scalar::zero(total.ty).into()),
        }

        let whole_depth = self.plan.source[product.left].sides[COLUMN];
        let (sources, depth) = self.sources(arrangement, [product.left, product.right], whole_depth);
        for part in 0..whole_depth / depth {
            self.stage(&sources, depth, whole_depth, part);
            let steps = depth / arrangement.depth;
            // A staged operand starts again with each part.
            let firsts = sources.each_ref().map(|own| if let Source::Staged(..) = own { 0 } else { part * steps });
            match arrangement.method {
                Method::Fma => self.by_threads(arrangement, &total, (&sources, firsts), steps),
                Method::Warp { .. } => self.by_warps(arrangement, &total, (&sources, firsts), steps),
                Method::Group { columns } => self.by_groups(
                    arrangement,
                    &total,
                    (&sources, firsts),
                    steps,
                    (columns, product.add.is_some() || part > 0),
                ),
            }
        }
        self.convert(&total, &home);
    }

    /// Also gives the depth of the parts in which operands are staged.
    fn sources(&mut self, arrangement: &Arrangement, tiles: [TileId; 2], whole_depth: u32) -> ([Source; 2], u32) {
        let plan = self.plan;
        let found =
            [0, 1].map(|side| match (self.in_shared.get(&tiles[side]), self.in_registers.get(&tiles[side]).cloned()) {
                (Some(view), _) => Ok(Source::Shared(view.clone())),
                (None, held) => {
                    let held = held.expect("a tile is in registers or in shared memory");
                    let may_stay = plan.thread_bits == 0 || side == 0 && arrangement.method != Method::Fma;
                    if may_stay && held.layout.threads == arrangement.operands[side].threads {
                        Ok(Source::Registers(held))
                    } else {
                        Err(held)
                    }
                }
            });
        let element_bytes = plan.source[tiles[0]].ty.bytes() as u32;
        let bytes_of = |side: usize, depth: u32| {
            let bytes = plan.source[tiles[side]].sides[side] * depth * element_bytes;
            if found[side].is_err() { bytes.next_multiple_of(if plan.target.is_cuda() { 1024 } else { 8 }) } else { 0 }
        };
        let mut depth = whole_depth;
        while depth > arrangement.depth && bytes_of(0, depth) + bytes_of(1, depth) > plan.memory.scratch.len() as u32 {
            (depth, self.is_cramped) = (depth / 2, true);
        }

        let starts = [0, bytes_of(0, depth) / element_bytes];
        let all_bytes = bytes_of(0, depth) + bytes_of(1, depth);
        let mut sides = 0..;
        let sources = found.map(|source| {
            let side: usize = sides.next().expect("a range has no end");
            match source {
                Ok(Source::Registers(held)) if arrangement.method != Method::Fma => {
                    Source::Registers(self.in_layout(held, &arrangement.whole_left(whole_depth)))
                }
                Ok(Source::Registers(held)) => Source::Registers(self.widened(held, plan.source[tiles[side]].sides)),
                Ok(other) => other,
                Err(held) => {
                    let mut part = plan.source[tiles[side]].sides;
                    part[DEPTH_AXES[side]] = depth;
                    let start = add(self.scratch(all_bytes, held.ty), int(starts[side]));
                    let panels = Panels { sides: part, element_bytes, along: plan.operand_axis(tiles[side]) };
                    Source::Staged(held.clone(), View::of_panels(held.ty, start, panels))
                }
            }
        });
        (sources, depth)
    }

    /// An operand of a block's only thread, row by row and in the type of the total, which its compiler can vectorise.
    fn widened(&mut self, held: Held, sides: [u32; 2]) -> Held {
        let (ty, layout) = (crate::ir::tiles::total_type(held.ty), Layout::blocked(sides, 0, 0));
        if (ty, &layout) == (held.ty, &held.layout) {
            return held;
        }
        let wide = self.new_registers("operand", ty, layout);
        self.convert(&held, &wide);
        wide
    }

    fn stage(&mut self, sources: &[Source; 2], depth: u32, whole_depth: u32, part: u32) {
        if !sources.iter().any(|own| matches!(own, Source::Staged(..))) {
            return;
        }
        self.barrier();
        for (source, axis) in sources.iter().zip(DEPTH_AXES) {
            if let Source::Staged(held, view) = source {
                let chosen_by: Vec<_> = bits(axis, depth.ilog2()..whole_depth.ilog2()).collect();
                self.transfer(view, held, Direction::Write, Part::only(&chosen_by, int(part)));
            }
        }
        self.publish_shared();
    }

    /// What this thread needs of an operand for one step, and the first of its registers that has it.
    fn fragment(&mut self, arrangement: &Arrangement, source: &Source, side: usize, step: Expr) -> (Held, Expr) {
        let view = match source {
            Source::Registers(held) => {
                let later = held.layout.all_bits().filter(|bit| bit.axis == DEPTH_AXES[side]).count() as u32;
                let later: Vec<_> = bits(DEPTH_AXES[side], arrangement.depth.ilog2()..later).collect();
                return (held.clone(), held.register(&step, &later));
            }
            Source::Shared(view) | Source::Staged(_, view) => view,
        };
        let is_later = |bit: &Bit| bit.axis == DEPTH_AXES[side] && 1 << bit.place >= arrangement.depth;
        let later: Vec<_> = view.addresses.keys().copied().filter(is_later).collect();
        let held = self.new_registers(["left", "right"][side], view.ty, arrangement.operands[side].clone());
        self.transfer(view, &held, Direction::Read, Part::at(&later, step));
        (held, int(0))
    }

    fn by_threads(
        &mut self,
        arrangement: &Arrangement,
        total: &Held,
        (sources, firsts): (&[Source; 2], [u32; 2]),
        steps: u32,
    ) {
        self.note(if total.ty.is_float() { "fma" } else { "mad" });
        let unrolled = (MOST_UNROLLED_FMAS / (total.layout.count() * arrangement.depth)).clamp(1, steps);
        let unroll = (self.plan.thread_bits > 0).then_some(Unroll::By(unrolled));
        let [rows, columns] = [ROW, COLUMN].map(|axis| total.layout.keeping(|bit| bit.axis == axis).registers);
        self.start_fetch();
        self.counting(steps, unroll, |this, step| {
            let fragments = [0, 1]
                .map(|side| this.fragment(arrangement, &sources[side], side, add(step.clone(), int(firsts[side]))));
            let operand = |side: usize, within: &Expr, number: &Expr, order: &[Bit]| {
                let ((held, first), depth) = (&fragments[side], bits(DEPTH_AXES[side], 0..arrangement.depth.ilog2()));
                let register = add(
                    add(first.clone(), held.register(within, &depth.collect::<Vec<_>>())),
                    held.register(number, order),
                );
                held.at(register).load(held.ty).convert(total.ty)
            };
            this.each(arrangement.depth, |this, within| {
                this.back_and_forth([1 << rows.len(), 1 << columns.len()], |this, row, column| {
                    let place = total.at(add(total.register(&row, &rows), total.register(&column, &columns)));
                    let (left, right) = (operand(0, &within, &row, &rows), operand(1, &within, &column, &columns));
                    this.emit(Stmt::Store(place.clone(), multiply_add(left, right, place.load(total.ty))));
                });
            });
        });
    }

    /// Each step's operands are read before the step before is multiplied, so that the tensor cores never wait for them.
    fn by_warps(
        &mut self,
        arrangement: &Arrangement,
        total: &Held,
        (sources, firsts): (&[Source; 2], [u32; 2]),
        steps: u32,
    ) {
        let carried = self.carried.get(&self.site).cloned();
        let mut waiting = carried.clone().map(|operands| operands.map(|held| (held, int(0))));
        for step in 0..steps {
            let next = [0, 1].map(|side| self.fragment(arrangement, &sources[side], side, int(step + firsts[side])));
            self.start_some_of_fetch(steps - step);
            if let Some([(left, first), (right, _)]) = waiting.replace(next) {
                self.warp_step(arrangement, total, (&left, first), &right);
            }
        }
        let [(left, first), (right, _)] = waiting.expect("a product has a step");
        match carried {
            Some(carried) => [left, right].iter().zip(&carried).for_each(|(from, to)| self.convert(from, to)),
            None => self.warp_step(arrangement, total, (&left, first), &right),
        }
    }

    pub(super) fn warp_step(
        &mut self,
        arrangement: &Arrangement,
        total: &Held,
        (left, first): (&Held, Expr),
        right: &Held,
    ) {
        let (Method::Warp { rows }, depth) = (arrangement.method, arrangement.depth) else {
            unreachable!("it is by warps")
        };
        // The elements of each that a thread gives one instruction.
        let (of_total, of_left, of_right) = (rows / 4, rows * depth / 32, depth / 4);
        let (down, across) = (arrangement.operands[0].count() / of_left, arrangement.operands[1].count() / of_right);
        self.back_and_forth([down, across], |this, row, column| {
            let own = total.at(times(add(times(row.clone(), across), column.clone()), of_total));
            let operands = [own, left.at(add(first, times(row, of_left))), right.at(times(column, of_right))];
            this.ptx(Ptx::WarpProduct { ty: left.ty, rows, depth }, operands.map(pointer));
        });
    }

    /// On a GPU every other row runs backward, so that each instruction can reuse an operand of the one before.
    fn back_and_forth(&mut self, [rows, columns]: [u32; 2], visit: impl FnOnce(&mut Self, Expr, Expr)) {
        self.each(rows, |this, row| {
            this.each(columns, |this, column| {
                let turn = if this.plan.thread_bits > 0 { times(masked(row.clone(), 1), columns - 1) } else { int(0) };
                let column = this.named("column", xor(turn, column));
                visit(this, row, column);
            });
        });
    }

    fn by_groups(
        &mut self,
        arrangement: &Arrangement,
        total: &Held,
        (sources, firsts): (&[Source; 2], [u32; 2]),
        steps: u32,
        (columns, adds): (u32, bool),
    ) {
        let views = sources.each_ref().map(|source| match source {
            Source::Registers(_) => None,
            Source::Shared(view) | Source::Staged(_, view) => Some(view),
        });
        let descriptors = [0, 1].map(|side| views[side].map(|view| self.descriptor(view, &total.layout, side)));
        let is_transposed =
            [0, 1].map(|side| views[side].and_then(|view| view.panels).is_some_and(|own| own.along == side));
        let ty = views[1].expect("the right operand is in shared memory").ty;
        let (left_in_registers, hidden) = (views[0].is_none(), self.hidden.get(&self.site).copied());
        let further = &total.layout.registers[(columns / 2).ilog2() as usize..];

        if let Source::Registers(held) = &sources[0] {
            self.pin(held);
        }
        if hidden.is_none() {
            self.pin(total);
        }
        self.ptx(Ptx::GroupFence, []);
        for (step, number) in (0..steps).flat_map(|step| (0..1 << further.len()).map(move |number| (step, number))) {
            let chosen = || further.iter().zip(0..).filter(move |(_, at)| number >> at & 1 == 1).map(|(bit, _)| *bit);
            let [left, right] = [0, 1].map(|side| {
                let along_depth = (step + firsts[side]) * arrangement.depth;
                let depth = bits(DEPTH_AXES[side], 0..32).filter(|bit| along_depth >> bit.place & 1 == 1);
                let corner = chosen().filter(|bit| bit.axis == side).chain(depth);
                match (&sources[side], views[side].zip(descriptors[side].clone())) {
                    (_, Some((view, descriptor))) => {
                        let bytes = corner.map(|bit| view.address(bit) * ty.bytes() as u32).sum::<u32>();
                        value(Expr::op(Op::Add, [descriptor, Expr::integer(U64, (bytes / 16).into())]))
                    }
                    (Source::Registers(held), _) => {
                        pointer(held.at(int(corner.map(|bit| held.layout.register_image(bit)).sum())))
                    }
                    _ => unreachable!("an operand in shared memory has a descriptor"),
                }
            });
            let first = number * columns / 2;
            let instruction = Ptx::GroupProduct {
                ty,
                columns,
                left_in_registers,
                is_transposed,
                hidden: hidden.map(|own| own + first),
            };
            let own = hidden.is_none().then(|| pointer(total.at(int(first))));
            self.ptx(
                instruction,
                own.into_iter().chain([left, right, value(Expr::bool(adds || step > 0))]).collect::<Vec<_>>(),
            );
        }
        self.ptx(Ptx::GroupCommit, []);
        self.start_fetch();
        if hidden.is_none() {
            self.ptx(Ptx::GroupWait(0), []);
            self.pin(total);
        }
    }

    fn pin(&mut self, held: &Held) {
        let words = held.layout.count() * held.ty.bytes() as u32 / 4;
        let ty = if held.ty == ScalarType::F32 { held.ty } else { ScalarType::U32 };
        self.ptx(Ptx::Pin { ty, words }, [pointer(held.at(int(0)))]);
    }

    /// How `wgmma` is told where this group's part of an operand lies.
    fn descriptor(&mut self, view: &View, total: &Layout, side: usize) -> Expr {
        let panels = view.panels.expect("an operand is in panels");
        let is_of_group = |bit: &Bit| bit.axis == side && (side == COLUMN || 1 << bit.place >= GROUP_ROWS);
        let images: Vec<_> = total.threads[GROUP_BITS..]
            .iter()
            .map(|bit| bit.filter(is_of_group).map_or(0, |bit| view.address(bit)))
            .collect();
        let start = self.shared_place(view.ty, add(view.start.clone(), spread(&self.group, &images)));
        let swizzle = 8 - panels.row_bytes().ilog2();
        let (between_panels, between_eight_rows) = (panels.panel_bytes() / 16 % (1 << 14), panels.row_bytes() / 2);
        let fields = i64::from(between_panels) << 16 | i64::from(between_eight_rows) << 32 | i64::from(swizzle) << 62;
        self.ptx_giving(Expr::integer(U64, 0), Ptx::Describe, [pointer(start), value(Expr::integer(U64, fields))])
    }

    /// The number of this thread's group. A shuffle shows the assembler that a whole warp has the same.
    pub(super) fn find_group(&mut self) {
        let group = self.kernel.declare("group", ScalarType::I32, false);
        let value = shifted_down(self.thread.clone(), GROUP_BITS as u32);
        self.emit(Stmt::Warp(group, Warp::Shuffle { value, source: int(0) }));
        self.group = self.kernel.read(group);
    }
}

/// For floats it rounds once, so that every device gives the same.
fn multiply_add(left: Expr, right: Expr, total: Expr) -> Expr {
    match total.ty.is_float() {
        true => Expr::op(Op::Math(Math::Fma), [left, right, total]),
        false => Expr::op(Op::Add, [total, Expr::op(Op::Mul, [left, right])]),
    }
}
