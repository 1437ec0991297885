//! How many bytes a kernel moves, where that is certain: each thread touches its own elements.

use std::collections::{BTreeSet, HashSet};

use crate::Scalar;
use crate::ir::{BufferId, Effects, Expr, ExprKind, Kernel, ParamId, Place, Position, Space, Stmt, VarId};
use crate::scalar::Op;

/// Statements with only these effects touch no memory but through their loads and targets, and let every thread go on.
const COUNTABLE: Effects = Effects::ASSIGNS
    .union(Effects::WRITES)
    .union(Effects::FENCE)
    .union(Effects::COLLECTIVE)
    .union(Effects::MAY_FAIL)
    .union(Effects::BRANCHES)
    .union(Effects::LOOPS)
    .union(Effects::WATCHED);

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    bytes_per_thread: u64,
    /// Only threads below each of these do anything.
    bounds: Vec<ParamId>,
}

impl Traffic {
    pub fn bytes(&self, threads: u64, params: &[Scalar]) -> u64 {
        let working =
            self.bounds.iter().fold(threads, |least, bound| least.min(params[bound.0].to_i128().max(0) as u64));
        working * self.bytes_per_thread
    }
}

pub fn traffic(kernel: &Kernel) -> Option<Traffic> {
    let mut survey = Survey { kernel, thread_ids: HashSet::new(), accesses: BTreeSet::new(), bounds: vec![] };
    survey.block(&kernel.body, true)?;
    let bytes =
        survey.accesses.iter().map(|(buffer, field, _)| kernel[*buffer].layout.fields()[*field].ty.bytes() as u64);
    Some(Traffic { bytes_per_thread: bytes.sum(), bounds: survey.bounds }).filter(|known| known.bytes_per_thread > 0)
}

struct Survey<'a> {
    kernel: &'a Kernel,
    thread_ids: HashSet<VarId>,
    /// Buffer, field, and whether it is a write.
    accesses: BTreeSet<(BufferId, usize, bool)>,
    bounds: Vec<ParamId>,
}

fn unconverted(expr: &Expr) -> &ExprKind {
    match &expr.kind {
        ExprKind::Op { op: Op::Convert(to), operands, .. } if to.holds_all_of(operands[0].ty) => &operands[0].kind,
        other => other,
    }
}

impl Survey<'_> {
    fn is_thread_id(&self, expr: &Expr) -> bool {
        match unconverted(expr) {
            ExprKind::Var(variable) => self.thread_ids.contains(variable),
            other => *other == ExprKind::Position(Position::Global, 0),
        }
    }

    fn access(&mut self, place: &Place, is_write: bool, is_certain: bool) -> bool {
        // An element that every thread reads comes from memory only once.
        if self.kernel[place.buffer].space != Space::Vector || !is_write && place.index.constant().is_some() {
            return true;
        }
        self.accesses.insert((place.buffer, place.field, is_write));
        is_certain && self.is_thread_id(&place.index)
    }

    /// `is_certain`: every working thread runs this block once.
    fn block(&mut self, block: &[Stmt], is_certain: bool) -> Option<()> {
        for stmt in block {
            let mut is_known = stmt.targets().into_iter().all(|place| self.access(place, true, is_certain));
            for expr in stmt.exprs() {
                is_known &=
                    !expr.any(&mut |e| matches!(&e.kind, ExprKind::Load(p) if !self.access(p, false, is_certain)));
            }
            is_known.then_some(())?;
            match stmt {
                _ if !stmt.effects().only(COUNTABLE) => return None,
                Stmt::Let(variable, value) if !self.kernel[*variable].mutable && self.is_thread_id(value) => {
                    self.thread_ids.insert(*variable);
                }
                Stmt::If {
                    condition: Expr { kind: ExprKind::Op { op: Op::Lt, operands, .. }, .. },
                    then,
                    otherwise,
                } if let ExprKind::Param(bound) = unconverted(&operands[1])
                    && is_certain
                    && self.accesses.is_empty()
                    && self.is_thread_id(&operands[0])
                    && otherwise.is_empty()
                    && block.last().is_some_and(|last| std::ptr::eq(last, stmt)) =>
                {
                    self.bounds.push(*bound);
                    self.block(then, true)?;
                }
                _ => stmt.blocks().into_iter().try_for_each(|inner| self.block(inner, false))?,
            }
        }
        Some(())
    }
}
