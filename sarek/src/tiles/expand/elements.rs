//! Running a function for each element, and taking one element out of a tile.

use super::super::TensorCores;
use super::super::bits::{int, times};
use super::super::layout::{COLUMN, Layout, ROW};
use super::Expander;
use super::builder::pointer;
use super::registers::Held;
use super::straight::{self, size_of};
use crate::ScalarType;
use crate::ir::tiles::TileOp;
use crate::ir::{Block, Expr, ExprKind, Place, Ptx, Stmt, TileId, Unroll, VarId};
use crate::scalar::Op;

/// In parts of expressions. Past this, unrolling would cost more in compiling than it could gain.
const MOST_UNROLLED_SIZE: u32 = 20_000;

/// Makes a body give a result before it is rounded from `float32`, if that is its last step.
fn leave_unrounded(body: &mut Block, number: usize) -> bool {
    let result = body.iter().find_map(|stmt| match stmt.tile_op() {
        Some(TileOp::Result(own, Expr { kind: ExprKind::Var(variable), .. })) if *own == number => Some(*variable),
        _ => None,
    });
    let unrounded = body.iter().find_map(|stmt| match stmt {
        Stmt::Let(own, value) if Some(*own) == result => straight::unrounded(value),
        _ => None,
    });
    // `Lowering::function_body` has named the value last, so nothing that it reads has changed since.
    let is_last = body.iter().rev().find(|stmt| stmt.tile_op().is_none()).and_then(Stmt::declared) == result;
    let Some(unrounded) = unrounded.filter(|_| is_last) else { return false };
    for stmt in body {
        if let Stmt::Tile(_, op) = stmt
            && let TileOp::Result(own, value) = &mut **op
            && *own == number
        {
            *value = unrounded.clone();
        }
    }
    true
}

impl Expander<'_> {
    pub(super) fn map(&mut self, outs: &[TileId], ins: &[TileId], body: &Block) -> u32 {
        let (layout, mut body) = (&self.plan.layouts[&outs[0]], body.clone());
        if self.plan.thread_bits > 0 {
            straight::prepare(&mut self.kernel, &mut body);
        }
        let is_unrolled =
            self.plan.thread_bits == 0 || size_of(&body).saturating_mul(layout.count()) <= MOST_UNROLLED_SIZE;
        let mut arguments: Vec<_> = ins.iter().map(|tile| self.held(*tile, layout)).collect();
        // A loop that is not unrolled keeps its arrays in memory, so it works on copies.
        for argument in arguments.iter_mut().filter(|_| !is_unrolled) {
            let copy = self.new_registers("argument", argument.ty, argument.layout.clone());
            self.convert(argument, &copy);
            *argument = copy;
        }
        let rounds_in_pairs = self.plan.target.has(TensorCores::Ampere) && layout.count() > 1;
        let results = outs.iter().enumerate().map(|(number, tile)| match self.home(*tile) {
            home if rounds_in_pairs && home.ty.is_narrow_float() && leave_unrounded(&mut body, number) => {
                self.new_registers("unrounded", ScalarType::F32, layout.clone())
            }
            home if is_unrolled && home.layout == *layout => home,
            home => self.new_registers("result", home.ty, layout.clone()),
        });
        let results: Vec<_> = results.collect();

        let unroll = if is_unrolled { self.unrolling() } else { Some(Unroll::By(1)) };
        let work = self.for_elements(&body, layout.count(), unroll, |this, number| {
            let elements = arguments.iter().map(|held| held.read(number, &layout.registers)).collect();
            let places = results.iter().map(|held| held.at(number.clone())).collect();
            (elements, [ROW, COLUMN].map(|axis| this.coordinate(layout, number, axis)).into(), places)
        });
        for (tile, result) in outs.iter().zip(results) {
            let result = self.rounded(result, self.plan.source[*tile].ty);
            self.copy_to(*tile, &result);
        }
        work
    }

    fn rounded(&mut self, unrounded: Held, ty: ScalarType) -> Held {
        if unrounded.ty == ty {
            return unrounded;
        }
        let rounded = self.new_registers("rounded", ty, unrounded.layout.clone());
        self.each(rounded.layout.count() / 2, |this, pair| {
            this.ptx(Ptx::RoundPair(ty), [&rounded, &unrounded].map(|held| pointer(held.at(times(pair.clone(), 2)))));
        });
        rounded
    }

    /// Runs a body `count` times. `bind` gives each run's arguments, its coordinates, and the places for its results.
    /// Gives the most work that this does with no poll.
    pub(super) fn for_elements(
        &mut self,
        body: &Block,
        count: u32,
        unroll: Option<Unroll>,
        bind: impl FnOnce(&mut Self, &Expr) -> (Vec<Expr>, Vec<Expr>, Vec<Place>),
    ) -> u32 {
        let (report, mut work) = (self.prepare_report(body), 1);
        self.counting(count, unroll, |this, number| {
            let (arguments, coordinates, places) = bind(this, &number);
            let arguments: Vec<_> = arguments.into_iter().map(|own| this.named("argument", own)).collect();
            let code = this
                .kernel
                .instantiate(body, &arguments, &coordinates, |at, value| Stmt::Store(places[at].clone(), value));
            work = this.emit_for_element(code, &places, report);
        });
        self.send_report(report);
        if work > 1 { work.saturating_mul(count) } else { 1 }
    }

    pub(super) fn element(&mut self, out: VarId, tile: TileId, at: &[Expr; 2]) {
        let sides = self.plan.source[tile].sides;
        let layout =
            self.plan.layouts.get(&tile).cloned().unwrap_or_else(|| Layout::blocked(sides, self.plan.thread_bits, 0));
        let held = self.held(tile, &layout);
        if sides == [1, 1] && (self.agreed.contains(&tile) || self.plan.thread_bits == 0) {
            return self.emit(Stmt::Let(out, held.at(int(0)).load(held.ty)));
        }
        let value = self.broadcast(held.ty, self.is_owner(&layout), |this, mailbox| {
            this.each(layout.count(), |this, register| {
                let [row, column] = [ROW, COLUMN]
                    .map(|axis| Expr::op(Op::Eq, [this.coordinate(&layout, &register, axis), at[axis].clone()]));
                this.emit(Stmt::when(row.and(column), vec![Stmt::Store(mailbox, held.at(register).load(held.ty))]));
            });
        });
        self.emit(Stmt::Let(out, value));
    }

    /// Gives every thread what one of them puts in the place that `send` is given.
    pub(super) fn broadcast(&mut self, ty: ScalarType, is_sender: Expr, send: impl FnOnce(&mut Self, Place)) -> Expr {
        let mailbox = match self.plan.thread_bits {
            0 => self.new_registers("chosen", ty, Layout::blocked([1, 1], 0, 0)).at(int(0)),
            _ => {
                let start = self.scratch(ty.bytes() as u32, ty);
                self.shared_place(ty, start)
            }
        };
        self.barrier();
        self.when(is_sender, |this| send(this, mailbox.clone()));
        self.barrier();
        self.named("agreed", mailbox.load(ty))
    }
}
