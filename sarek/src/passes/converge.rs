//! Makes every barrier one that the whole block reaches, and every warp operation one that the whole warp does.
//!
//! Code between barriers runs under a guard, for the threads that are live and in the current mask.
//! A uniform branch or loop around a barrier stays, and all threads compute what steers it. Any
//! other is run by all threads under a mask, for as long as one of them wants to.

use std::collections::HashMap;

use super::harden::{Exits, periodically};
use super::uniformity::{Among, Uniformity};
use crate::Scalar;
use crate::ScalarType::{Bool, I32};
use crate::ir::{Block, Effects, Expr, ExprKind, Hardened, Kernel, Stmt, VarId, Warp, any_statement, each_statement};
use crate::scalar::Op;

/// What a trip with a barrier weighs, against a trip with none.
const BARRIER_WORK: i64 = 16;

/// Gives what comes after the first `prologue` statements, which every thread runs as they are.
pub(super) fn converge(kernel: &mut Kernel, prologue: usize, live: VarId, exits: &Exits) -> Block {
    let uniformity = Uniformity::new(kernel, Among::AllThreads);
    let mut body = std::mem::take(&mut kernel.body);
    let rounds = ["warp_work", "block_work"].map(|name| kernel.declare(name, I32, true));
    let steering = vec![false; kernel.variables.len()];

    let mut pass = Converge { kernel, exits, uniformity, live, rounds, steering, mentions: count_mentions(&body) };
    while pass.find_steering(&body) {}

    [
        rounds.map(|count| Stmt::Let(count, Expr::integer(I32, 0))).into(),
        pass.block(body.split_off(prologue), None, None),
    ]
    .concat()
}

/// A warp may leave a loop that holds no barrier by itself.
#[derive(Clone, Copy, PartialEq)]
enum Voters {
    Warp,
    Block,
}

struct Converge<'a> {
    kernel: &'a mut Kernel,
    exits: &'a Exits,

    uniformity: Uniformity,
    live: VarId,
    /// For each kind of voters, their work since they last polled together.
    rounds: [VarId; 2],
    /// The variables that decide which barriers are reached.
    steering: Vec<bool>,
    mentions: HashMap<VarId, usize>,
}

fn count_mentions(block: &[Stmt]) -> HashMap<VarId, usize> {
    let mut counts = HashMap::new();
    let mut count = |variable| *counts.entry(variable).or_default() += 1;
    each_statement(block, &mut |stmt| {
        stmt.exprs().into_iter().for_each(|expr| expr.each_variable(&mut count));
        if let Stmt::Assign(variable, _) = stmt {
            count(*variable);
        }
    });
    counts
}

/// What was proved may rest on a check or guard that an ended thread never passed.
fn forget_proofs(expr: &mut Expr) {
    expr.each_mut(&mut |part| {
        if let ExprKind::Op { proved, .. } = &mut part.kind {
            *proved = false;
        }
    });
}

impl Converge<'_> {
    /// Whether all threads must run it.
    fn is_collective(&self, stmt: &Stmt) -> bool {
        any_statement(std::slice::from_ref(stmt), &mut |stmt| match stmt {
            Stmt::Let(variable, _) | Stmt::Assign(variable, _) => self.steering.get(variable.0) == Some(&true),
            other => other.effects().intersects(Effects::COLLECTIVE),
        })
    }

    /// Whether it found any more. Goes backward, from uses to definitions.
    fn find_steering(&mut self, block: &[Stmt]) -> bool {
        let mut found = false;
        for stmt in block.iter().rev() {
            if !self.is_collective(stmt) {
                continue;
            }
            if !self.uniformity.diverges(stmt) && !stmt.effects().contains(Effects::WARP) {
                let mut steer = |variable: VarId| found |= !std::mem::replace(&mut self.steering[variable.0], true);
                stmt.exprs().into_iter().for_each(|expr| expr.each_variable(&mut steer));
            }
            stmt.blocks().into_iter().rev().for_each(|inner| found |= self.find_steering(inner));
        }
        found
    }

    fn active(&self, mask: Option<VarId>) -> Expr {
        mask.into_iter().fold(self.kernel.read(self.live), |live, mask| live.and(self.kernel.read(mask)))
    }

    /// `polling`: for the body of a loop whose trips all threads agree on, those who must leave it together.
    fn block(&mut self, block: Block, mask: Option<VarId>, polling: Option<Voters>) -> Block {
        let mut out = vec![];
        let mut private = vec![];
        for mut stmt in block {
            let is_shared_poll = polling.is_some() && matches!(stmt, Stmt::Hardened(Hardened::Poll(_)));
            if !is_shared_poll && !self.is_collective(&stmt) {
                private.push(stmt);
                continue;
            }
            let diverges = self.uniformity.diverges(&stmt);
            if diverges && let Stmt::If { condition, then, otherwise } = stmt {
                let [yes, no] = ["taken", "not_taken"].map(|name| self.kernel.declare(name, Bool, true));
                out.extend([yes, no].map(|mask| Stmt::Let(mask, Expr::bool(false))));
                private.push(Stmt::Assign(yes, condition));
                private.extend((!otherwise.is_empty()).then(|| Stmt::Assign(no, self.kernel.read(yes).negated())));
                self.guard(std::mem::take(&mut private), mask, &mut out);
                out.extend(self.block(then, Some(yes), None));
                out.extend(self.block(otherwise, Some(no), None));
                continue;
            }
            self.guard(std::mem::take(&mut private), mask, &mut out);
            if !diverges {
                stmt.exprs_mut().into_iter().for_each(forget_proofs);
            }
            let voters = if stmt.holds_barrier() { Voters::Block } else { Voters::Warp };
            match stmt {
                Stmt::Hardened(Hardened::Poll(work)) => {
                    out.extend(self.poll_together(work, mask, polling.expect("only a shared poll gets here")))
                }
                Stmt::Warp(result, Warp::Ballot(wish)) => {
                    out.push(Stmt::Warp(result, Warp::Ballot(self.active(mask).and(wish))))
                }
                Stmt::While { mut header, condition, body, .. } if diverges => {
                    let looping = self.kernel.declare("looping", Bool, true);
                    out.push(Stmt::Let(looping, self.active(mask)));
                    header.push(Stmt::Assign(looping, condition));
                    let mut header = self.block(header, Some(looping), None);
                    let condition = self.vote(Some(looping), voters, &mut header);
                    out.push(Stmt::repeat(header, condition, self.block(body, Some(looping), None)));
                }
                mut uniform => {
                    let is_loop = uniform.is_loop();
                    for inner in uniform.blocks_mut() {
                        *inner = self.block(std::mem::take(inner), mask, is_loop.then_some(voters));
                    }
                    out.push(uniform);
                }
            }
        }
        self.guard(private, mask, &mut out);
        out
    }

    /// Whether any thread is still active.
    fn vote(&mut self, mask: Option<VarId>, voters: Voters, out: &mut Block) -> Expr {
        let any = self.kernel.declare("anyone", Bool, false);
        out.push(Stmt::Hardened(Hardened::Vote { any, wish: self.active(mask), whole_block: voters == Voters::Block }));
        self.kernel.read(any)
    }

    /// The loop ends once all its threads have: by a stop, a failed check or a `return`.
    fn poll_together(&mut self, work: Expr, mask: Option<VarId>, voters: Voters) -> Block {
        let body = vec![self.exits.if_stopped()];
        let mut action = vec![Stmt::Hardened(Hardened::Guarded { condition: self.active(mask), body })];
        let anyone = self.vote(mask, voters, &mut action);
        action.push(Stmt::when(anyone.negated(), vec![Stmt::Hardened(Hardened::Break)]));
        periodically(
            self.kernel,
            self.rounds[voters as usize],
            Expr::op(Op::Add, [work, Expr::integer(I32, BARRIER_WORK)]),
            action,
        )
    }

    /// Puts code with no barrier under a guard. What it declares for later code is declared before it.
    fn guard(&mut self, private: Block, mask: Option<VarId>, out: &mut Block) {
        if private.is_empty() {
            return;
        }
        let inside = count_mentions(&private);
        let mut body = vec![];
        for stmt in private {
            let escaping = stmt.declared().filter(|variable| inside.get(variable) != self.mentions.get(variable));
            let Some(variable) = escaping else {
                body.push(stmt);
                continue;
            };
            let ty = self.kernel[variable].ty;
            self.kernel.variables[variable.0].mutable = true;
            match stmt {
                Stmt::Let(_, value) if value.constant().is_some() => {
                    out.push(Stmt::Let(variable, value));
                    continue;
                }
                Stmt::Let(_, value) => body.push(Stmt::Assign(variable, value)),
                Stmt::Atomic { operation, place, operands, .. } => {
                    let old = self.kernel.declare("old", ty, false);
                    body.extend([
                        Stmt::Atomic { old, operation, place, operands },
                        Stmt::Assign(variable, self.kernel.read(old)),
                    ]);
                }
                other => body.push(other),
            }
            out.push(Stmt::Let(variable, Scalar::zero(ty).into()));
        }
        self.exits.expand(self.kernel, &mut body);
        out.extend(
            (!body.is_empty()).then(|| Stmt::Hardened(Hardened::Guarded { condition: self.active(mask), body })),
        );
    }
}
