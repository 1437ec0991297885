//! Constants: arithmetic on literals whose type the user has left open. The checker works out their values, so that a
//! conversion can take one in 64 bits and not at its default type.

use super::Checker;
use super::names::Resolved;
use super::scope::Local;
use crate::builtins::{self, Action, Spelling};
use crate::globals::Meaning;
use crate::scalar::{Op, evaluate};
use crate::syntax::Literal;
use crate::syntax::ast::{self, Argument, Expr, ExprKind, Mutability, PatternKind};
use crate::{Scalar, ScalarType, Span};

#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// Its value when every step has 64 bits. An integer is an `int64`, unless it or a part of it needs a `uint64`.
    pub(super) wide: Scalar,
    /// Its value as an `int32` or a `float32`, unless one of its literals does not fit that type.
    pub(super) narrow: Option<Scalar>,
    /// It is one literal, or a name for one.
    pub(super) is_bare: bool,
    /// It uses a top-level name, whose value the user may change without expecting a new compilation.
    pub(super) uses_top_level: bool,
}

impl Constant {
    fn of_literal(literal: Literal) -> Option<Constant> {
        let (narrow, wide) = match literal {
            Literal::Integer { fixed: None, value, .. } if value > i64::MAX.into() => {
                (ScalarType::I32, ScalarType::U64)
            }
            Literal::Integer { fixed: None, .. } => (ScalarType::I32, ScalarType::I64),
            Literal::Float { fixed: None, .. } => (ScalarType::F32, ScalarType::F64),
            Literal::Integer { .. } | Literal::Float { .. } | Literal::Bool(_) => return None,
        };
        let [narrow, wide] = [narrow, wide].map(|ty| literal.at(ty, Span::NOWHERE).ok());
        Some(Constant { wide: wide?, narrow, is_bare: true, uses_top_level: false })
    }

    fn of_float(value: f64) -> Constant {
        let [narrow, wide] = [ScalarType::F32, ScalarType::F64].map(|ty| Scalar::float(ty, value));
        Constant { wide, narrow: Some(narrow), is_bare: true, uses_top_level: false }
    }

    /// `None` for an operation that fails or overflows, which is left for run time, and for one that depends on a width.
    fn of_operation(op: Op, operands: &[Constant]) -> Option<Constant> {
        let apply = |values: Vec<Scalar>| {
            let divides_by_zero = op.needs_nonzero_divisor(values[0].ty) && values[1].bits == 0;
            evaluate(op, &values).filter(|_| !divides_by_zero)
        };
        let exact_as = |ty: ScalarType| {
            let fitted = |wide: Scalar| match wide.ty.is_integer() {
                true => ty.holds(wide.to_i128()).then(|| wide.convert(ty)),
                false => Some(wide),
            };
            let values = operands.iter().map(|operand| fitted(operand.wide)).collect::<Option<Vec<_>>>()?;
            apply(values.clone()).filter(|result| !op.wraps(&values, *result))
        };
        if matches!(op, Op::Clz | Op::Popcount) || op == Op::Lsr && operands[0].wide.to_i128() < 0 {
            return None;
        }
        let is_signed = operands.iter().all(|operand| operand.wide.ty != ScalarType::U64);
        let wide = is_signed.then(|| exact_as(ScalarType::I64)).flatten().or_else(|| exact_as(ScalarType::U64))?;
        Some(Constant {
            wide,
            narrow: operands.iter().map(|operand| operand.narrow).collect::<Option<_>>().and_then(apply),
            is_bare: op == Op::Neg && operands[0].is_bare,
            uses_top_level: operands.iter().any(|operand| operand.uses_top_level),
        })
    }
}

impl Checker<'_> {
    /// The expression must have been checked in the present scope.
    pub(super) fn constant(&mut self, expr: &Expr) -> Option<Constant> {
        match &expr.kind {
            ExprKind::Literal(literal) => Constant::of_literal(*literal),
            ExprKind::Apply { callee, arguments } => self.constant_call(callee, arguments),
            _ => self.constant_call(expr, &[]),
        }
    }

    fn constant_call(&mut self, callee: &Expr, arguments: &[Argument]) -> Option<Constant> {
        let resolved = match &callee.kind {
            ExprKind::Operator { name, .. } => Resolved::Builtin(Spelling::plain(builtins::find(name)?)),
            _ => self.resolve_again(callee)?,
        };
        match resolved {
            Resolved::Local(local) => local.constant,
            Resolved::Global(global) => {
                let constant = match global.meaning {
                    Meaning::Literal(literal) if global.ty.is_generic() => Constant::of_literal(literal),
                    _ => self.globals.constant_in(&global),
                };
                constant.map(|own| Constant { uses_top_level: true, ..own })
            }
            Resolved::Builtin(spelling) if names_a_type(&spelling.signature) => None,
            Resolved::Builtin(spelling) => match spelling.builtin.action {
                Action::Constant(builtins::Constant::Float(value)) => Some(Constant::of_float(value)),
                Action::Op(op) if arguments.len() == op.arity() => {
                    let operands = arguments.iter().map(|argument| self.constant(&argument.value));
                    Constant::of_operation(op, &operands.collect::<Option<Vec<_>>>()?)
                }
                _ => None,
            },
        }
    }

    /// Gives each name that a `let` is about to declare its constant or its string, if it has one.
    pub(super) fn note_known_values(&mut self, binding: &ast::Binding, names: &mut [Local]) {
        if binding.mutability == Mutability::Fixed && !binding.pattern.span.is_library() {
            self.note_known_parts(&binding.pattern, &binding.value, names);
        }
    }

    fn note_known_parts(&mut self, pattern: &ast::Pattern, value: &Expr, names: &mut [Local]) {
        match (&pattern.kind, &value.kind) {
            (PatternKind::Name(name), _) if let Some(local) = names.iter_mut().find(|own| own.name == *name) => {
                (local.constant, local.text) = (self.constant(value), self.literal_text(value));
            }
            (PatternKind::Tuple(patterns), ExprKind::Tuple(parts)) => {
                patterns.iter().zip(parts).for_each(|(pattern, part)| self.note_known_parts(pattern, part, names));
            }
            _ => {}
        }
    }
}

/// Whether a signature, or a part of one, fixes some type, as that of `Float32.sqrt` does.
pub(super) fn names_a_type(signature: &str) -> bool {
    ScalarType::ALL.iter().any(|ty| signature.contains(ty.name()))
}
