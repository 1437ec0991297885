//! The kernel's scalar code, its branches and its loops, as the threads that hold tiles run them.

use std::slice::from_ref;

use super::super::feeds::Feed;
use super::super::scalars::is_changing;
use super::Expander;
use super::stopping::Role;
use crate::ir::tiles::{TileOp, tile_ops};
use crate::ir::{Expr, ExprKind, Ptx, Space, Stmt, TileId, each_statement};

/// What some code does to the vectors that may change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    None,
    Read,
    Write,
}

impl Expander<'_> {
    /// Gives the most work that a thread does in it with no poll.
    pub(super) fn statements(&mut self, block: &[Stmt]) -> u32 {
        let (mut work, mut live) = (1, vec![]);
        for (at, stmt) in block.iter().enumerate() {
            work = work.max(self.statement(stmt));
            live.extend(self.bulk_load(stmt).filter(|_| !self.overlaps_trips));
            let later = tile_ops(&block[at + 1..]);
            let done = live.extract_if(.., |tile| !later.iter().any(|op| self.plan.survey.reads(op, *tile)));
            let done: Vec<_> = done.map(|tile| (tile, self.slots[&tile].clone())).collect();
            if !done.is_empty() {
                self.release(done);
            }
        }
        work
    }

    pub(super) fn bulk_load(&self, stmt: &Stmt) -> Option<TileId> {
        stmt.tile_op()?.outs().first().copied().filter(|tile| self.plan.feeds.get(tile) == Some(&Feed::Bulk))
    }

    fn statement(&mut self, stmt: &Stmt) -> u32 {
        if let Stmt::Tile(site, _) = stmt {
            self.site = *site;
        }
        let mut own = stmt.clone();
        if !matches!(stmt, Stmt::While { .. }) {
            own.exprs_mut().into_iter().for_each(|expr| self.agree_on_loads(expr));
        }
        match own {
            Stmt::If { .. } | Stmt::For(_) | Stmt::While { .. } => return self.compound(own),
            Stmt::Tile(_, ref op) => {
                self.order(self.access(&own));
                return self.operation(op);
            }
            Stmt::Store(ref place, _) if self.kernel[place.buffer].space == Space::Vector => {
                self.order(Access::Write);
                self.when(self.is_first_thread(), |this| this.emit(own));
            }
            Stmt::Atomic { old, operation, place, operands } if self.plan.thread_bits > 0 => {
                self.order(Access::Write);
                let found = self.broadcast(self.kernel[old].ty, self.is_first_thread(), |this, mailbox| {
                    let old = this.kernel.declare("old", operands[0].ty, false);
                    this.emit(Stmt::Atomic { old, operation, place, operands });
                    this.emit(Stmt::Store(mailbox, this.kernel.read(old)));
                });
                self.emit(Stmt::Let(old, found));
            }
            Stmt::Check { .. } | Stmt::Return => self.emit_exit(own),
            other => self.emit(other),
        }
        1
    }

    /// Another block may be writing what this loads, so one thread loads it for all.
    fn agree_on_loads(&mut self, expr: &mut Expr) {
        expr.children_mut().iter_mut().for_each(|child| self.agree_on_loads(child));
        if let ExprKind::Load(place) = &expr.kind
            && is_changing(&self.kernel, place.buffer)
            && self.plan.thread_bits > 0
        {
            self.order(Access::Read);
            let load = expr.clone();
            *expr =
                self.broadcast(load.ty, self.is_first_thread(), |this, mailbox| this.emit(Stmt::Store(mailbox, load)));
        }
    }

    fn access(&self, stmt: &Stmt) -> Access {
        let (mut most, is_changing) = (Access::None, |buffer| is_changing(&self.kernel, buffer));
        each_statement(from_ref(stmt), &mut |own| {
            let mut loads = |part: &Expr| matches!(&part.kind, ExprKind::Load(place) if is_changing(place.buffer));
            let has_window =
                own.tile_op().and_then(TileOp::window).is_some_and(|window| is_changing(window.start.buffer));
            if own.targets().iter().any(|place| is_changing(place.buffer)) {
                most = Access::Write;
            } else if has_window || own.exprs().iter().any(|expr| expr.any(&mut loads)) {
                most = most.max(Access::Read);
            }
        });
        most
    }

    /// Makes an access come after the block's earlier ones, which other threads may have made.
    fn order(&mut self, next: Access) {
        if next.min(self.unordered) > Access::None && next.max(self.unordered) == Access::Write {
            if self.has_bulk_stores {
                self.ptx(Ptx::BulkWait { pending: 0, is_for_reads: false }, []);
                self.ptx(Ptx::ProxyFence { is_global: true }, []);
            }
            self.barrier();
            self.unordered = Access::None;
        }
        self.unordered = self.unordered.max(next);
    }

    /// A branch or a loop.
    fn compound(&mut self, mut stmt: Stmt) -> u32 {
        let (original, access) = (stmt.clone(), self.access(&stmt));
        let before = if stmt.is_loop() { self.unordered.max(access) } else { self.unordered };
        self.start_fetch();
        self.fill_pipeline(&original);
        let overlap = self.begin_overlap(&original);
        let outer = std::mem::replace(&mut self.overlaps_trips, overlap.leaves_groups_running);

        let (mut work, mut condition) = (1, original.exprs()[0].clone());
        for (number, inner) in stmt.blocks_mut().into_iter().enumerate() {
            self.unordered = before;
            *inner = self.nested(|this| {
                this.start_trip(&original);
                work = work.max(this.statements(inner));
                this.start_fetch();
                if number == 0 && matches!(original, Stmt::While { .. }) {
                    this.agree_on_loads(&mut condition);
                }
                this.end_trip(&overlap);
            });
        }
        *stmt.exprs_mut()[0] = condition;
        (self.unordered, self.overlaps_trips) = (before.max(access), outer);
        let work = self.emit_stoppable(stmt, work, Role::Consumer);
        self.drain_pipeline(&original);
        self.end_overlap(&overlap);
        work
    }
}
