//! Pipelines a `for` loop's loads with `cp.async`: each trip starts the copies that a later one uses.

use super::super::bits::{int, is};
use super::super::feeds::{Feed, foresight};
use super::super::layout::ROW;
use super::Expander;
use crate::ir::tiles::{TileOp, Window};
use crate::ir::{Effects, Expr, ExprKind, For, Ptx, SiteId, Stmt, TileId, Unroll, each_statement_mut};
use crate::scalar::Op;

impl Expander<'_> {
    fn prefetched<'s>(&self, the_loop: &'s For) -> Vec<(SiteId, TileId, &'s Window)> {
        let load = |stmt: &'s Stmt| match stmt {
            Stmt::Tile(site, op) if let TileOp::Load { out, window, .. } = &**op => Some((*site, *out, window)),
            _ => None,
        };
        the_loop
            .body
            .iter()
            .filter_map(load)
            .filter(|(_, tile, _)| self.plan.feeds.get(tile) == Some(&Feed::Prefetched))
            .collect()
    }

    fn stages_of(&self, the_loop: &For) -> Option<u32> {
        self.prefetched(the_loop).first().map(|(_, tile, _)| self.ring_of(*tile).1.slots)
    }

    /// Starts the loads for the first trips. It comes before the loop.
    pub(super) fn fill_pipeline(&mut self, stmt: &Stmt) {
        let Stmt::For(the_loop) = stmt else { return };
        let Some(stages) = self.stages_of(the_loop) else { return };
        self.barrier();
        for (_, tile, _) in self.prefetched(the_loop) {
            self.emit(Stmt::Assign(self.cursors[self.ring_of(tile).0].slot, int(0)));
        }
        self.counting(stages - 1, Some(Unroll::By(1)), |this, ahead| {
            this.fetch_trip(stmt, &the_loop.first, ahead.clone(), |_| ahead.clone());
            this.ptx(Ptx::CopyCommit, []);
        });
    }

    /// Waits for this trip's loads. The barrier also frees the last trip's slots, so `self.fetch` may refill those.
    pub(super) fn start_trip(&mut self, stmt: &Stmt) {
        let Stmt::For(the_loop) = stmt else { return };
        let Some(stages) = self.stages_of(the_loop) else { return };
        self.ptx(Ptx::CopyWait(stages - 2), []);
        self.publish_shared();
        let mut freed = vec![];
        for (_, tile, _) in self.prefetched(the_loop) {
            let slot = self.kernel.read(self.cursors[self.ring_of(tile).0].slot);
            let before =
                Expr::op(Op::Select, [is(slot.clone(), 0), int(stages - 1), Expr::proved(Op::Sub, slot, int(1))]);
            freed.push(self.named("freed", before));
        }
        self.fetch = self.nested(|this| {
            this.fetch_trip(stmt, &this.kernel.read(the_loop.counter), int(stages - 1), |number| freed[number].clone());
            this.ptx(Ptx::CopyCommit, []);
        });
    }

    /// Starts a share of the later trip's copies, one of `shares`. Between a product's steps, they delay it least.
    pub(super) fn start_some_of_fetch(&mut self, shares: u32) {
        let is_a_copy = |stmt: &Stmt| stmt.holds(Effects::OPAQUE);
        let copies: Vec<_> = (0..self.fetch.len()).filter(|at| is_a_copy(&self.fetch[*at])).collect();
        let end = copies.get(copies.len().div_ceil(shares as usize)).copied().unwrap_or(self.fetch.len());
        self.out.extend(self.fetch.drain(..end));
    }

    pub(super) fn start_fetch(&mut self) {
        self.out.append(&mut self.fetch);
    }

    /// The last trips have started copies of zeros, which must end before their slots are used again.
    pub(super) fn drain_pipeline(&mut self, stmt: &Stmt) {
        if matches!(stmt, Stmt::For(the_loop) if self.stages_of(the_loop).is_some()) {
            self.ptx(Ptx::CopyWait(0), []);
        }
    }

    /// Starts the loads of the trip that is `ahead` trips after the one with this counter. If there is no such trip they
    /// read nothing; a branch around them would keep the assembler from spreading them among other instructions.
    fn fetch_trip(&mut self, stmt: &Stmt, counter: &Expr, ahead: Expr, slot: impl Fn(usize) -> Expr) {
        let Stmt::For(the_loop) = stmt else { return };
        let distance = Expr::op(Op::Mul, [ahead.convert(counter.ty), the_loop.step.clone()]);
        let left = Expr::op(Op::Sub, [the_loop.last.clone(), counter.clone()]);
        let runs = Expr::op(Op::Le, [counter.clone(), the_loop.last.clone()]);
        let exists = self.named("exists", runs.and(Expr::op(Op::Below, [left, distance.clone()]).negated()));
        for (number, (site, tile, window)) in self.prefetched(the_loop).into_iter().enumerate() {
            self.site = site;
            let mut later = self.window_of_trip(stmt, window, Expr::op(Op::Add, [counter.clone(), distance.clone()]));
            // The check of the matrix's number comes only with its own trip.
            let is_there = exists.clone().and(Expr::op(Op::Below, [later.matrix.clone(), later.matrices.clone()]));
            let none = Expr::integer(later.matrix.ty, 0);
            let rows = self.named("rows", Expr::op(Op::Select, [is_there, later.sizes[ROW].clone(), none]));
            later.sizes[ROW] = rows;
            let view = self.view_in_ring(tile, slot(number));
            self.start_copy(&later, self.plan.scalars.access_bytes(window), self.plan.source[tile].sides, &view);
        }
    }

    fn window_of_trip(&mut self, stmt: &Stmt, window: &Window, counter: Expr) -> Window {
        let Stmt::For(the_loop) = stmt else { unreachable!("only a `for` loop is pipelined") };
        let counter = self.named("later", counter);
        let mut code = foresight(stmt, window).expect("the plan has found it");
        for own in window.origin.iter().chain([&window.matrix]) {
            code.push(Stmt::Let(self.kernel.declare("place", own.ty, false), own.clone()));
        }
        self.kernel.rename(&mut code);
        // What was proved may rest on checks that the later trip has yet to pass.
        let mut for_later = |part: &mut Expr| match &mut part.kind {
            ExprKind::Var(own) if *own == the_loop.counter => *part = counter.clone(),
            ExprKind::Op { proved, .. } => *proved = false,
            _ => {}
        };
        each_statement_mut(&mut code, &mut |own| {
            own.exprs_mut().into_iter().for_each(|expr| expr.each_mut(&mut for_later))
        });
        let places: Vec<_> =
            code[code.len() - 3..].iter().filter_map(Stmt::declared).map(|own| self.kernel.read(own)).collect();
        self.out.extend(code);
        Window { origin: [places[0].clone(), places[1].clone()], matrix: places[2].clone(), ..window.clone() }
    }

    pub(super) fn use_prefetched(&mut self, tile: TileId) {
        let [slot, _] = self.advance(self.ring_of(tile).0);
        let view = self.view_in_ring(tile, slot);
        self.in_shared.insert(tile, view);
    }
}
