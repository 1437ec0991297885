//! Spells out, for the C back ends, what a failed check, a `return` and the stop flag do.
//!
//! A failed check never traps: the thread reports it and ends. In a kernel with barriers or warp operations
//! a thread cannot just end, so it clears its `live` flag, and `converge` still takes it to every barrier.

use super::converge::converge;
use super::loops::WORK_BETWEEN_POLLS;
use super::prologue::harmless_prologue;
use crate::ScalarType::{Bool, I32, I64};
use crate::ir::status::{NO_ELEMENT, ROW_SHIFT};
use crate::ir::{Block, Expr, ExprKind, Hardened, Kernel, Stmt, VarId, any_statement};
use crate::scalar::Op;

const SKIPPED: Expr = Expr { ty: Bool, kind: ExprKind::Skipped };

/// Hardens a kernel in which no thread waits for another. `is_slow` is what `add_polls` gave.
pub fn harden(kernel: &mut Kernel, is_slow: bool) {
    let mut body = std::mem::take(&mut kernel.body);
    let (work, mut start) = preamble(kernel, is_slow);
    start.push(Stmt::when(SKIPPED, vec![Stmt::Return]));

    // One report at the end, and not one at each check, takes a tenth off NVRTC's time for a small kernel.
    let can_fail = body.iter().any(Stmt::holds_check);
    let names_elements =
        any_statement(&body, &mut |stmt| matches!(stmt, Stmt::Check { details, .. } if details.len() > 2));
    let parts = [("fault_site", I32), ("fault_value", I64), ("fault_bound", I64), ("fault_element", I64)];
    let parts = &parts[..if names_elements { 4 } else { 3 }];
    let report: Vec<_> = parts.iter().map(|(name, ty)| kernel.declare(name, *ty, true)).collect();
    Exits { work, end: vec![Stmt::Return], report: Some(report.clone()) }.expand(kernel, &mut body);
    if can_fail {
        start.extend(report.iter().map(|variable| Stmt::Let(*variable, Expr::integer(kernel[*variable].ty, 0))));
        body.push(Stmt::Return);
        let part = |at: usize| report.get(at).map_or(Expr::integer(I64, NO_ELEMENT), |variable| kernel.read(*variable));
        let fault = Hardened::Fault(std::array::from_fn(part));
        body = [Hardened::Guarded { condition: Expr::bool(true), body }, fault].map(Stmt::Hardened).into();
    }
    start.extend(body);
    kernel.body = start;
}

/// What decides how a kernel with barriers or warp operations starts.
#[derive(Clone, Copy)]
pub struct Entry {
    /// This is what `add_polls` gave.
    pub is_slow: bool,
    /// A barrier does not wait for threads that have returned, as PTX promises.
    pub can_leave_barriers: bool,
    /// A launch that skips itself still has real vectors, which a rehearsal does not.
    pub may_load_first: bool,
}

/// Hardens a kernel that has barriers or warp operations.
pub fn harden_cooperating(kernel: &mut Kernel, Entry { is_slow, can_leave_barriers, may_load_first }: Entry) {
    let (work, mut start) = preamble(kernel, is_slow);
    let live = kernel.declare("live", Bool, true);
    let is_skipped = kernel.declare("is_skipped", Bool, false);
    start.push(Stmt::Let(is_skipped, SKIPPED));

    let only_computes = |stmt: &&Stmt| matches!(stmt, Stmt::Let(_, value) if !value.loads());
    let prologue = match may_load_first {
        true => harmless_prologue(kernel, &kernel.body),
        false => kernel.body.iter().take_while(only_computes).count(),
    };
    start.extend_from_slice(&kernel.body[..prologue]);
    start.extend(match can_leave_barriers {
        true => vec![Stmt::when(kernel.read(is_skipped), vec![Stmt::Return]), Stmt::Let(live, Expr::bool(true))],
        false => vec![Stmt::Let(live, kernel.read(is_skipped).negated())],
    });

    let end = vec![Stmt::Assign(live, Expr::bool(false)), Stmt::Hardened(Hardened::Leave)];
    let mut body = converge(kernel, prologue, live, &Exits { work, end, report: None });
    if can_leave_barriers && !any_statement(&body, &mut |stmt| stmt.assigned().contains(&live)) {
        remove_guards(&mut body, &kernel.read(live));
    }
    start.extend(body);
    kernel.body = start;
}

/// Gives the variable that counts a thread's work between polls, and the statements that start every kernel.
fn preamble(kernel: &mut Kernel, is_slow: bool) -> (VarId, Block) {
    let work = kernel.declare("work", I32, true);
    let mut start = vec![Stmt::Let(work, Expr::integer(I32, 0))];
    start.extend(is_slow.then_some(Stmt::Hardened(Hardened::Refresh)));
    (work, start)
}

/// Removes the tests of `live` from a kernel in which no thread ends early.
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
    report: Option<Vec<VarId>>,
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
                    let mut details = details.into_iter().map(|detail| detail.convert(I64));
                    let [value, bound] = [(); 2].map(|()| details.next().unwrap_or(Expr::integer(I64, 0)));
                    let above = |row| Expr::op(Op::Shl, [row, Expr::integer(I64, ROW_SHIFT)]);
                    let element = details.reduce(|row, column| Expr::op(Op::Or, [above(row), column]));
                    let element = element.unwrap_or(Expr::integer(I64, NO_ELEMENT));
                    let values = [Expr::integer(I32, site.0.into()), value, bound, element];
                    let failure = match &self.report {
                        Some(variables) => {
                            let notes =
                                variables.iter().zip(values).map(|(variable, value)| Stmt::Assign(*variable, value));
                            notes.chain([Stmt::Hardened(Hardened::Leave)]).collect()
                        }
                        None => [vec![Stmt::Hardened(Hardened::Fault(values))], self.end.clone()].concat(),
                    };
                    block.push(Stmt::when(holds.negated(), failure));
                }
                Stmt::Hardened(Hardened::Poll(done)) => {
                    block.extend(periodically(kernel, self.work, done, vec![self.if_stopped()]));
                }
                other => block.push(other),
            }
        }
    }
}

/// Adds `done` to `counter`, and runs `action` each time that enough has piled up.
pub fn periodically(kernel: &Kernel, counter: VarId, done: Expr, mut action: Block) -> Block {
    let is_due = Expr::op(Op::Ge, [kernel.read(counter), Expr::integer(I32, WORK_BETWEEN_POLLS.into())]);
    action.insert(0, Stmt::Assign(counter, Expr::integer(I32, 0)));
    vec![Stmt::Assign(counter, Expr::proved(Op::Add, kernel.read(counter), done)), Stmt::when(is_due, action)]
}
