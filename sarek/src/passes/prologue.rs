//! The start of a kernel that is harmless in a launch that skips itself. If the test for that comes after it, a GPU
//! waits for the status word and for the first loads at the same time.

use std::collections::HashSet;

use crate::ir::{Expr, ExprKind, Kernel, Space, Stmt, VarId, any_statement};

/// How many statements it has.
pub(super) fn harmless_prologue(kernel: &Kernel, body: &[Stmt]) -> usize {
    let mut loaded = HashSet::new();
    body.iter()
        .take_while(|stmt| !any_statement(std::slice::from_ref(stmt), &mut |own| harms(kernel, own, &mut loaded)))
        .count()
}

/// What a skipped launch loads may be anything, and unchecked code must not steer by that.
fn harms(kernel: &Kernel, stmt: &Stmt, loaded: &mut HashSet<VarId>) -> bool {
    let is_loaded = |expr: &Expr| {
        expr.loads() || expr.any(&mut |part| matches!(part.kind, ExprKind::Var(own) if loaded.contains(&own)))
    };
    let mut is_indirect = |part: &Expr| matches!(&part.kind, ExprKind::Load(place) if is_loaded(&place.index));
    if stmt.exprs().iter().any(|expr| expr.any(&mut is_indirect)) {
        return true;
    }
    match stmt {
        Stmt::Let(variable, value) | Stmt::Assign(variable, value) => {
            loaded.extend(is_loaded(value).then_some(*variable));
            false
        }
        Stmt::Store(place, _) => kernel[place.buffer].space == Space::Vector || is_loaded(&place.index),
        Stmt::If { condition, .. } => is_loaded(condition),
        _ => true,
    }
}
