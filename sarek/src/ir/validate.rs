//! Checks scopes and types, so that no back end has to.

use super::{Expr, ExprKind, Hardened, Kernel, Place, Position, Stmt, VarId, Warp};
use crate::scalar::{Op, evaluate};
use crate::{Diagnostic, Scalar, ScalarType};

pub fn validate(kernel: &Kernel) -> Result<(), Diagnostic> {
    let mut validator = Validator { kernel, in_scope: vec![false; kernel.variables.len()], declared: vec![] };
    validator.block(&kernel.body).map_err(|flaw| Diagnostic::bug(format!("the IR of `{}` has {flaw}", kernel.name)))
}

type Valid = Result<(), &'static str>;

fn require(holds: bool, flaw: &'static str) -> Valid {
    if holds { Ok(()) } else { Err(flaw) }
}

struct Validator<'a> {
    kernel: &'a Kernel,
    in_scope: Vec<bool>,
    declared: Vec<VarId>,
}

impl Validator<'_> {
    fn scoped(&mut self, inside: impl FnOnce(&mut Self) -> Valid) -> Valid {
        let mark = self.declared.len();
        inside(self)?;
        self.declared.drain(mark..).for_each(|variable| self.in_scope[variable.0] = false);
        Ok(())
    }

    fn declare(&mut self, variable: VarId, ty: ScalarType) -> Valid {
        require(self.kernel.variables.get(variable.0).is_some_and(|v| v.ty == ty), "a declaration of the wrong type")?;
        self.declared.push(variable);
        require(!std::mem::replace(&mut self.in_scope[variable.0], true), "a variable declared twice")
    }

    fn block(&mut self, block: &[Stmt]) -> Valid {
        self.scoped(|this| block.iter().try_for_each(|stmt| this.statement(stmt)))
    }

    fn statement(&mut self, stmt: &Stmt) -> Valid {
        if let Stmt::While { header, condition, body, .. } = stmt {
            return self.scoped(|this| {
                header.iter().try_for_each(|stmt| this.statement(stmt))?;
                this.expr(condition)?;
                require(condition.ty == ScalarType::Bool, "a condition that is not a bool")?;
                this.block(body)
            });
        }
        stmt.exprs().into_iter().try_for_each(|expr| self.expr(expr))?;
        match stmt {
            Stmt::Let(variable, value) => self.declare(*variable, value.ty),
            Stmt::Assign(variable, value) => {
                self.expr(&Expr { ty: value.ty, kind: ExprKind::Var(*variable) })?;
                require(self.kernel[*variable].mutable, "an assignment to an immutable")
            }
            Stmt::Store(place, value) => self.place(place, value.ty),
            Stmt::Atomic { old, place, operands, .. } => {
                operands.iter().try_for_each(|operand| self.place(place, operand.ty))?;
                self.declare(*old, operands.first().ok_or("an atomic with no operand")?.ty)
            }
            Stmt::For(the_loop) => self.scoped(|this| {
                let ty = the_loop.first.ty;
                require(ty.is_integer() && [the_loop.last.ty, the_loop.step.ty] == [ty; 2], "bounds of mixed types")?;
                this.declare(the_loop.counter, ty)?;
                this.block(&the_loop.body)
            }),
            Stmt::Warp(result, Warp::Ballot(_) | Warp::MatchByte(_)) => self.declare(*result, ScalarType::I32),
            Stmt::Warp(result, Warp::Shuffle { value, .. }) => self.declare(*result, value.ty),
            Stmt::Hardened(Hardened::Vote { any, wish, .. }) => self.declare(*any, wish.ty),
            Stmt::Hardened(Hardened::Poll(_)) => Err("a poll that was not expanded"),
            Stmt::If { condition, .. } | Stmt::Check { holds: condition, .. } if condition.ty != ScalarType::Bool => {
                Err("a condition that is not a bool")
            }
            Stmt::If { .. } | Stmt::Hardened(Hardened::Guarded { .. }) => {
                stmt.blocks().into_iter().try_for_each(|block| self.block(block))
            }
            Stmt::While { .. } => unreachable!("a `while` was handled above"),
            Stmt::Barrier(_) | Stmt::Fence { .. } | Stmt::Return | Stmt::Check { .. } | Stmt::Mark { .. } => Ok(()),
            Stmt::Tile(_, op) => {
                let mut tiles = op.ins().into_iter().chain(op.outs());
                require(tiles.all(|tile| tile.0 < self.kernel.tiles.len()), "an unknown tile")?;
                op.body().into_iter().try_for_each(|body| self.block(body))?;
                stmt.declared().into_iter().try_for_each(|variable| self.declare(variable, self.kernel[variable].ty))
            }
            Stmt::Native(_)
            | Stmt::Ptx(..)
            | Stmt::Hardened(Hardened::Fault(_) | Hardened::Leave | Hardened::Break | Hardened::Refresh) => Ok(()),
        }
    }

    fn place(&self, place: &Place, ty: ScalarType) -> Valid {
        let buffer = self.kernel.buffers.get(place.buffer.0).ok_or("an unknown buffer")?;
        require(matches!(place.index.ty, ScalarType::I32 | ScalarType::I64), "an index that is not an integer")?;
        require(buffer.layout.fields().get(place.field).is_some_and(|f| f.ty == ty), "an access of the wrong type")
    }

    fn expr(&self, expr: &Expr) -> Valid {
        expr.children().iter().try_for_each(|child| self.expr(child))?;
        let ty = match &expr.kind {
            ExprKind::Const(value) => value.ty,
            ExprKind::Param(param) => self.kernel.params.get(param.0).ok_or("an unknown parameter")?.ty,
            ExprKind::Var(variable) if self.in_scope.get(variable.0) == Some(&true) => self.kernel[*variable].ty,
            ExprKind::Var(_) => return Err("a variable out of scope"),
            ExprKind::Position(Position::BlockSize, _) => return Err("a block size that is not a constant"),
            ExprKind::Together => return Err("an undecided `together`"),
            ExprKind::Position(..) => ScalarType::I32,
            ExprKind::Skipped | ExprKind::Stopped => ScalarType::Bool,
            ExprKind::Load(place) => return self.place(place, expr.ty),
            ExprKind::Op { op, operands, .. } => {
                let samples: Vec<_> = operands.iter().map(|operand| Scalar::zero(operand.ty)).collect();
                let result = evaluate(*op, &samples).ok_or("an operation that its operands lack")?;
                let alike = &samples[usize::from(*op == Op::Select)..];
                require(alike.iter().all(|sample| sample.ty == alike[0].ty), "operands of mixed types")?;
                require(!op.is_computed_widened(alike[0].ty), "arithmetic on a narrow float")?;
                result.ty
            }
        };
        require(ty == expr.ty, "an expression of the wrong type")
    }
}
