//! Expressions, which simplify themselves as they are built.

use serde::{Deserialize, Serialize};

use super::{BufferId, ParamId, VarId};
use crate::scalar::{Op, evaluate};
use crate::{Scalar, ScalarType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub ty: ScalarType,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExprKind {
    Const(Scalar),
    Param(ParamId),
    Var(VarId),
    Position(Position, usize),
    /// `proved`: an integer result does not wrap, and a divisor is positive.
    Op {
        op: Op,
        operands: Vec<Expr>,
        proved: bool,
    },
    /// Its index has been checked by an earlier statement, or proved.
    Load(Box<Place>),
    /// Whether it is certain that the whole block is here. None is left once `passes::decide_together` has run.
    Together,
    /// Whether an earlier launch failed, or the user interrupted.
    Skipped,
    /// As `Skipped`, but read afresh, and true too once this launch has failed.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Position {
    Thread,
    Block,
    /// Never in the IR: code is specialised on it.
    BlockSize,
    GridSize,
    Global,
}

/// One scalar in a vector or array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub buffer: BufferId,
    pub index: Expr,
    /// Its number among the layout's fields.
    pub field: usize,
}

impl Place {
    pub fn load(self, ty: ScalarType) -> Expr {
        Expr { ty, kind: ExprKind::Load(Box::new(self)) }
    }
}

impl Position {
    /// As in Sarek.
    pub fn name(self, axis: usize) -> String {
        let stem = ["thread_idx", "block_idx", "block_dim", "grid_dim", "global_idx"][self as usize];
        format!("{stem}_{}", ['x', 'y', 'z'][axis])
    }
}

impl From<Scalar> for Expr {
    fn from(value: Scalar) -> Expr {
        Expr { ty: value.ty, kind: ExprKind::Const(value) }
    }
}

impl Expr {
    pub fn integer(ty: ScalarType, value: i64) -> Expr {
        Scalar::integer(ty, value).into()
    }

    pub fn bool(value: bool) -> Expr {
        Scalar::bool(value).into()
    }

    pub fn position(position: Position, axis: usize) -> Expr {
        Expr { ty: ScalarType::I32, kind: ExprKind::Position(position, axis) }
    }

    pub fn constant(&self) -> Option<Scalar> {
        match self.kind {
            ExprKind::Const(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_integer(&self, value: i64) -> bool {
        !self.ty.is_float() && self.constant().is_some_and(|own| own.to_i128() == value.into())
    }

    pub fn op(op: Op, operands: impl Into<Vec<Expr>>) -> Expr {
        let mut operands = operands.into();
        let ty = operands.last().expect("every operation has an operand").ty;
        let constants: Option<Vec<_>> = operands.iter().map(Expr::constant).collect();
        if let Some(value) = constants.filter(|_| op.is_exactly_specified(ty)).and_then(|all| evaluate(op, &all)) {
            return value.into();
        }
        let is_bool = ty == ScalarType::Bool;
        let kept = match (op, &operands[..]) {
            (Op::Convert(to), _) if to == ty => 0,
            _ if op.is_computed_widened(ty) => {
                let widened: Vec<_> = operands.into_iter().map(|operand| operand.convert(ScalarType::F32)).collect();
                return Expr::op(op, widened).convert(op.result(ty));
            }
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Lsr | Op::Asr, [_, b]) if b.is_integer(0) => 0,
            (Op::Mul | Op::Div | Op::UnsignedDiv, [_, b]) if b.is_integer(1) => 0,
            (Op::Add | Op::Or, [a, _]) if a.is_integer(0) => 1,
            (Op::Mul, [a, _]) if a.is_integer(1) => 1,
            (Op::And, [_, b]) if is_bool && b.is_integer(1) => 0,
            (Op::And, [a, _]) if is_bool && a.is_integer(1) => 1,
            (Op::Select, [condition, ..]) if let Some(known) = condition.constant() => 2 - known.bits as usize,
            (Op::Select, [condition, a, b]) if is_bool && a.is_integer(0) && b.is_integer(1) => {
                return condition.clone().negated();
            }
            (Op::Select, [condition, a, b]) if is_bool && b.is_integer(0) => return condition.clone().and(a.clone()),
            (Op::Select, [condition, a, b]) if is_bool && a.is_integer(1) => {
                return Expr::op(Op::Or, [condition.clone(), b.clone()]);
            }
            (Op::Not, [Expr { kind: ExprKind::Op { op: Op::Not, operands, .. }, .. }]) => return operands[0].clone(),
            _ => return Expr { ty: op.result(ty), kind: ExprKind::Op { op, operands, proved: false } },
        };
        operands.swap_remove(kept)
    }

    /// An operation that is known not to wrap.
    pub fn proved(op: Op, left: Expr, right: Expr) -> Expr {
        let nothing_to_do = [&left, &right].map(|operand| operand.clone());
        let mut result = Expr::op(op, [left, right]);
        let is_new = !nothing_to_do.contains(&result);
        if let ExprKind::Op { proved, .. } = &mut result.kind {
            *proved |= is_new;
        }
        result
    }

    pub fn convert(self, to: ScalarType) -> Expr {
        Expr::op(Op::Convert(to), [self])
    }

    pub fn and(self, other: Expr) -> Expr {
        Expr::op(Op::And, [self, other])
    }

    pub fn negated(self) -> Expr {
        Expr::op(Op::Not, [self])
    }

    pub fn children(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Op { operands, .. } => operands,
            ExprKind::Load(place) => std::slice::from_ref(&place.index),
            ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Var(_) | ExprKind::Position(..) => &[],
            ExprKind::Together | ExprKind::Skipped | ExprKind::Stopped => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Expr] {
        match &mut self.kind {
            ExprKind::Op { operands, .. } => operands,
            ExprKind::Load(place) => std::slice::from_mut(&mut place.index),
            ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Var(_) | ExprKind::Position(..) => &mut [],
            ExprKind::Together | ExprKind::Skipped | ExprKind::Stopped => &mut [],
        }
    }

    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    pub fn each(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        self.children().iter().for_each(|child| child.each(visit));
    }

    pub fn each_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        visit(self);
        self.children_mut().iter_mut().for_each(|child| child.each_mut(visit));
    }

    pub fn each_variable(&self, visit: &mut impl FnMut(VarId)) {
        self.each(&mut |part| {
            if let ExprKind::Var(variable) = part.kind {
                visit(variable);
            }
        });
    }

    pub fn loads(&self) -> bool {
        self.any(&mut |part| matches!(part.kind, ExprKind::Load(_)))
    }
}
