//! Spells out, for the C back ends, what a failed check, a `return` and the stop flag do.
//!
//! A failed check never traps: the thread reports it and ends. In a kernel with barriers or warp operations
//! a thread cannot just end, so it clears its `live` flag, and `converge` keeps it company with the others.

use super::converge::converge;
use super::loops::{WORK_BETWEEN_POLLS, add_polls, may_run_long};
use super::prologue::harmless_prologue;
use crate::ScalarType::{Bool, I32, I64};
use crate::ir::{Block, Expr, ExprKind, Hardened, Kernel, Stmt, VarId, any_statement};
use crate::scalar::Op;

/// With no more trips than this in a thread, even the largest grid ends soon by itself.
const FEW_TRIPS: u32 = 32;

/// `can_leave_barriers`: a barrier does not wait for threads that have returned, as PTX promises.
/// `may_load_first`: a launch that skips itself still has real vectors, which a rehearsal does not.
pub fn harden(kernel: &Kernel, can_leave_barriers: bool, may_load_first: bool) -> Kernel {
    let (may_run_long, mut kernel) = (may_run_long(kernel), kernel.clone());
    let mut body = std::mem::take(&mut kernel.body);
    let cooperates = body.iter().any(Stmt::holds_collective);
    let is_slow = add_polls(&mut kernel, &mut body, cooperates) > FEW_TRIPS || may_run_long;
    let skipped = Expr { ty: Bool, kind: ExprKind::Skipped };
    let work = kernel.declare("work", I32, true);
    let mut start = vec![Stmt::Let(work, Expr::integer(I32, 0))];
    start.extend(is_slow.then_some(Stmt::Hardened(Hardened::Refresh)));
    if cooperates {
        let live = kernel.declare("live", Bool, true);
        let is_skipped = kernel.declare("is_skipped", Bool, false);
        start.push(Stmt::Let(is_skipped, skipped));
        let entry = match can_leave_barriers {
            true => vec![Stmt::when(kernel.read(is_skipped), vec![Stmt::Return]), Stmt::Let(live, Expr::bool(true))],
            false => vec![Stmt::Let(live, kernel.read(is_skipped).negated())],
        };
        let only_computes = |stmt: &&Stmt| matches!(stmt, Stmt::Let(_, value) if !value.loads());
        let prologue = if may_load_first {
            harmless_prologue(&kernel, &body)
        } else {
            body.iter().take_while(only_computes).count()
        };
        let end = vec![Stmt::Assign(live, Expr::bool(false)), Stmt::Hardened(Hardened::Leave)];
        start.extend(body[..prologue].iter().cloned().chain(entry));
        kernel.body = body;
        body = converge(&mut kernel, prologue, live, &Exits { work, end, report: None });
        if can_leave_barriers && !any_statement(&body, &mut |stmt| stmt.assigned().contains(&live)) {
            remove_guards(&mut body, &kernel.read(live));
        }
    } else {
        start.push(Stmt::when(skipped, vec![Stmt::Return]));
        // One report at the end, and not one at each check, takes a tenth off NVRTC's time for a small kernel.
        let can_fail = body.iter().any(Stmt::holds_check);
        let report = [("fault_site", I32), ("fault_value", I64), ("fault_bound", I64)]
            .map(|(name, ty)| kernel.declare(name, ty, true));
        Exits { work, end: vec![Stmt::Return], report: Some(report) }.expand(&kernel, &mut body);
        if can_fail {
            start.extend(report.map(|variable| Stmt::Let(variable, Expr::integer(kernel[variable].ty, 0))));
            body.push(Stmt::Return);
            let fault = Hardened::Fault(report.map(|variable| kernel.read(variable)));
            body = [Hardened::Guarded { condition: Expr::bool(true), body }, fault].map(Stmt::Hardened).into();
        }
    }
    start.extend(body);
    kernel.body = start;
    super::prune::remove_dead(&mut kernel);
    kernel
}

/// For a kernel in which no thread ends early.
fn remove_guards(block: &mut Block, live: &Expr) {
    for mut stmt in std::mem::take(block) {
        stmt.blocks_mut().into_iter().for_each(|inner| remove_guards(inner, live));
        match stmt {
            Stmt::Hardened(Hardened::Guarded { condition, body }) if condition == *live => block.extend(body),
            other => block.push(other),
        }
    }
}

/// How a thread ends in this kernel.
pub(super) struct Exits {
    /// Counts the thread's work since it last read the stop flag.
    work: VarId,
    end: Block,
    /// Where a failed check leaves its report, if that waits for the end of the kernel.
    report: Option<[VarId; 3]>,
}

impl Exits {
    pub fn if_stopped(&self) -> Stmt {
        Stmt::when(Expr { ty: Bool, kind: ExprKind::Stopped }, self.end.clone())
    }

    /// For code with no barrier.
    pub fn expand(&self, kernel: &Kernel, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.expand(kernel, inner));
            match stmt {
                Stmt::Return => block.extend(self.end.clone()),
                Stmt::Check { holds, site, details } => {
                    let detail =
                        |at: usize| details.get(at).map_or(Expr::integer(I64, 0), |detail| detail.clone().convert(I64));
                    let values = [Expr::integer(I32, site.0.into()), detail(0), detail(1)];
                    let failure = match self.report {
                        Some(variables) => {
                            let notes = variables
                                .into_iter()
                                .zip(values)
                                .map(|(variable, value)| Stmt::Assign(variable, value));
                            notes.chain([Stmt::Hardened(Hardened::Leave)]).collect()
                        }
                        None => [vec![Stmt::Hardened(Hardened::Fault(values))], self.end.clone()].concat(),
                    };
                    block.push(Stmt::when(holds.negated(), failure));
                }
                Stmt::Hardened(Hardened::Poll(done)) => {
                    block.extend(now_and_then(kernel, self.work, done, vec![self.if_stopped()]));
                }
                other => block.push(other),
            }
        }
    }
}

/// Adds `done` to `counter`, and runs `action` each time that enough has piled up.
pub(super) fn now_and_then(kernel: &Kernel, counter: VarId, done: Expr, mut action: Block) -> Block {
    let is_due = Expr::op(Op::Ge, [kernel.read(counter), Expr::integer(I32, WORK_BETWEEN_POLLS.into())]);
    action.insert(0, Stmt::Assign(counter, Expr::integer(I32, 0)));
    vec![Stmt::Assign(counter, Expr::proved(Op::Add, kernel.read(counter), done)), Stmt::when(is_due, action)]
}
