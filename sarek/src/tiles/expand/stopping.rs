//! Failed checks, `return` and the stop flag, on CUDA.
//!
//! The tensor cores need every lane, so no thread may end by itself. A check in the scalar code fails in all threads, and
//! they leave together. One that fails for an element only ends that element, whose result is then 0. On OpenCL all
//! this is left to the passes that any kernel of threads goes through.

use super::super::bits::int;
use super::Expander;
use super::builder::value;
use crate::Scalar;
use crate::ScalarType::{Bool, I32, I64};
use crate::ir::status::NO_ELEMENT;
use crate::ir::{Block, Effects, Expr, ExprKind, Hardened, Place, Ptx, SiteId, Stmt, VarId};
use crate::passes::{WORK_BETWEEN_POLLS, periodically, poll_loops, trip_by_trip};
use crate::scalar::Op;

pub(super) const LEAVE: Stmt = Stmt::Hardened(Hardened::Leave);
const STOPPED: Expr = Expr { ty: Bool, kind: ExprKind::Stopped };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Producer,
    Consumer,
}

/// The site and the two details of an element's failed check. The site is negative while there is none.
pub(super) type Report = Option<[VarId; 3]>;

fn report_of(site: SiteId, details: &[Expr]) -> [Expr; 3] {
    let detail = |at: usize| details.get(at).map_or(Expr::integer(I64, 0), |own| own.clone().convert(I64));
    [int(site.0), detail(0), detail(1)]
}

impl Expander<'_> {
    /// A check or a `return` in the scalar code.
    pub(super) fn emit_exit(&mut self, stmt: Stmt) {
        match stmt {
            _ if !self.plan.target.is_cuda() => self.emit(stmt),
            Stmt::Check { holds, site, details } => self.when(holds.negated(), |this| {
                this.when(this.is_first_thread(), |this| this.fault(report_of(site, &details)));
                this.emit(LEAVE);
            }),
            _ => self.emit(LEAVE),
        }
    }

    fn fault(&mut self, report: [Expr; 3]) {
        let number = (0..3).rev().fold(Expr::integer(I64, 0), |outer, axis| {
            let start = Expr::op(Op::Mul, [outer, self.grid[axis].clone().convert(I64)]);
            Expr::op(Op::Add, [start, self.block[axis].clone().convert(I64)])
        });
        self.ptx(
            Ptx::Fault,
            report.into_iter().chain([Expr::integer(I64, NO_ELEMENT), number]).map(value).collect::<Vec<_>>(),
        );
    }

    /// Emits a branch, or a loop, which is given a poll if it may run long. Gives the most work that it does with none.
    pub(super) fn emit_stoppable(&mut self, mut stmt: Stmt, inner_work: u32, role: Role) -> u32 {
        let short =
            stmt.most_trips().and_then(|trips| trips.checked_mul(inner_work)).filter(|all| *all <= WORK_BETWEEN_POLLS);
        if stmt.is_loop() && short.is_none() && self.plan.target.is_cuda() {
            let poll = self.nested(|this| this.poll(inner_work, role));
            stmt.blocks_mut().pop().expect("a loop has a body").extend(poll);
        }
        match stmt {
            Stmt::For(own) if own.most_trips.is_none() && self.plan.target.is_cuda() => {
                let rewritten = trip_by_trip(&mut self.kernel, own, None);
                self.out.extend(rewritten);
            }
            other => self.emit(other),
        }
        short.unwrap_or(inner_work)
    }

    /// Only consumers read the stop flag. They leave together, and then tell the producer.
    pub(super) fn poll(&mut self, work: u32, role: Role) {
        let action = self.nested(|this| match role {
            Role::Producer => this.leave_if_quitting(vec![]),
            Role::Consumer => this.leave_if_any(this.is_first_thread().and(STOPPED)),
        });
        let counter = if role == Role::Producer { self.work } else { self.block_work };
        self.out.extend(periodically(&self.kernel, counter, int(work.min(WORK_BETWEEN_POLLS)), action));
    }

    pub(super) fn leave_if_any(&mut self, wish: Expr) {
        let any = self.ptx_giving(Expr::bool(false), Ptx::VoteSome(self.plan.threads()), [value(wish)]);
        self.emit(Stmt::when(any, vec![LEAVE]));
    }

    pub(super) fn leave_if_quitting(&mut self, mut first: Block) {
        let quit = self.quit_barrier();
        let is_over = self.ptx_giving(Expr::bool(false), Ptx::Test { is_patient: false }, [quit, value(int(0))]);
        first.push(LEAVE);
        self.emit(Stmt::when(is_over, first));
    }

    pub(super) fn prepare_report(&mut self, body: &Block) -> Report {
        (self.plan.target.is_cuda() && body.iter().any(Stmt::holds_check)).then_some(())?;
        let fields = [("fault_site", I32), ("fault_value", I64), ("fault_bound", I64)];
        Some(fields.map(|(name, ty)| self.mutable(name, Expr::integer(ty, -1))))
    }

    pub(super) fn send_report(&mut self, report: Report) {
        if let Some(report) = report.map(|own| own.map(|variable| self.kernel.read(variable))) {
            self.when(Expr::op(Op::Ge, [report[0].clone(), int(0)]), |this| this.fault(report));
        }
    }

    /// Emits one element's code, which stores to `results`. Gives the most work that it does with no poll.
    pub(super) fn emit_for_element(&mut self, mut code: Block, results: &[Place], report: Report) -> u32 {
        if !self.plan.target.is_cuda() || !Effects::of(&code).intersects(Effects::MAY_FAIL | Effects::LOOPS) {
            self.out.extend(code);
            return 1;
        }
        let work = poll_loops(&mut self.kernel, &mut code, false);
        let is_long = Effects::of(&code).contains(Effects::STATUS);
        self.spell_out(&mut code, report);
        for place in results {
            let ty = self.kernel[place.buffer].layout.fields()[0].ty;
            self.emit(Stmt::Store(place.clone(), Scalar::zero(ty).into()));
        }
        self.emit(Stmt::Hardened(Hardened::Guarded { condition: Expr::bool(true), body: code }));
        if is_long { WORK_BETWEEN_POLLS } else { work }
    }

    fn spell_out(&self, block: &mut Block, report: Report) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.spell_out(inner, report));
            match stmt {
                Stmt::Check { holds, site, details } => {
                    let notes = report.into_iter().flatten().zip(report_of(site, &details));
                    let failure = notes.map(|(variable, value)| Stmt::Assign(variable, value)).chain([LEAVE]);
                    block.push(Stmt::when(holds.negated(), failure.collect()));
                }
                Stmt::Hardened(Hardened::Poll(done)) => {
                    block.extend(periodically(&self.kernel, self.work, done, vec![Stmt::when(STOPPED, vec![LEAVE])]));
                }
                other => block.push(other),
            }
        }
    }
}
