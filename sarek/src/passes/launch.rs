//! Finds which of a launch's sizes and arguments could prove what could not be proved of every launch.

use std::collections::BTreeSet;

use super::loops::polls_together;
use crate::ir::{Effects, Expr, ExprKind, Kernel, ParamId, Stmt, each_statement};

/// What the host knows of a launch, as far as it may matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KnownLaunch {
    pub grid: [u32; 3],
    pub values: Vec<(ParamId, i128)>,
}

/// The integers that indices, guards and bounds come from; `None` if there is nothing to gain from knowing them.
/// A seed or a time step is left out, so that changing it asks for no new proof.
pub fn deciding_params(kernel: &Kernel) -> Option<Vec<ParamId>> {
    (kernel.body.iter().any(Stmt::holds_check) || polls_together(kernel) || kernel.has_tiles()).then_some(())?;
    Some(integers_behind(kernel, false))
}

/// The integers that say which elements a launch touches.
pub fn footprint_params(kernel: &Kernel) -> Vec<ParamId> {
    integers_behind(kernel, true)
}

fn integers_behind(kernel: &Kernel, follows_indices: bool) -> Vec<ParamId> {
    let (mut statements, mut slice) =
        (vec![], Slice { variables: vec![false; kernel.variables.len()], params: BTreeSet::new() });
    each_statement(&kernel.body, &mut |stmt| statements.push(stmt));
    // The second round follows a variable from one trip of a loop to the next.
    for stmt in statements.iter().rev().chain(statements.iter().rev()) {
        if follows_indices {
            slice.add_indices(stmt);
        }
        match stmt {
            Stmt::Let(variable, value) | Stmt::Assign(variable, value) if slice.variables[variable.0] => {
                slice.add(value)
            }
            _ if stmt.effects().intersects(Effects::MAY_FAIL | Effects::BRANCHES | Effects::LOOPS) => {
                stmt.exprs().into_iter().for_each(|expr| slice.add(expr));
            }
            Stmt::Tile(_, op) => op.window().iter().flat_map(|own| &own.origin).for_each(|expr| slice.add(expr)),
            _ => {}
        }
    }
    slice.params.into_iter().collect()
}

struct Slice {
    variables: Vec<bool>,
    params: BTreeSet<ParamId>,
}

impl Slice {
    fn add_indices(&mut self, stmt: &Stmt) {
        stmt.targets().iter().for_each(|place| self.add(&place.index));
        for expr in stmt.exprs() {
            if stmt.tile_op().is_some_and(|op| op.window().is_some()) {
                self.add(expr);
            }
            expr.each(&mut |part| {
                if let ExprKind::Load(place) = &part.kind {
                    self.add(&place.index);
                }
            });
        }
    }

    fn add(&mut self, expr: &Expr) {
        match &expr.kind {
            _ if expr.ty.is_float() => {}
            ExprKind::Param(param) if expr.ty.is_integer() => _ = self.params.insert(*param),
            ExprKind::Var(variable) => self.variables[variable.0] = true,
            ExprKind::Op { operands, .. } => operands.iter().for_each(|operand| self.add(operand)),
            _ => {}
        }
    }
}
