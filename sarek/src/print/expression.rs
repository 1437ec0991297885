//! Expressions in C, with no undefined behaviour: integer arithmetic is unsigned unless it is proved not to wrap.

use super::ptxas::may_be_misfused;
use super::{Dialect, Printer};
use crate::ir::{Expr, ExprKind, Place};
use crate::layout::Layout;
use crate::scalar::Math;
use crate::scalar::Op;
use crate::{Scalar, ScalarType};

/// C's precedence, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Choice,
    Logic,
    Comparison,
    /// Bitwise operators and shifts, which readers want in parentheses whatever C thinks.
    Bits,
    Sum,
    Product,
    Prefix,
    Atom,
}

struct Text(String, Level);

impl Text {
    /// As an operand of an operator at `level`.
    fn within(self, level: Level) -> String {
        if self.1 < level || self.1 == Level::Bits { format!("({})", self.0) } else { self.0 }
    }

    fn cast(self, ty: &str) -> Text {
        Text(format!("({ty}){}", self.within(Level::Prefix)), Level::Prefix)
    }
}

fn infix(left: Text, op: Op, right: Text, ty: ScalarType) -> Text {
    use Level::*;
    let is_bool = ty == ScalarType::Bool;
    let (symbol, level) = match op {
        Op::Add => ("+", Sum),
        Op::Sub => ("-", Sum),
        Op::Mul => ("*", Product),
        Op::Div | Op::UnsignedDiv => ("/", Product),
        Op::Rem | Op::UnsignedRem => ("%", Product),
        Op::And if is_bool => ("&&", Logic),
        Op::Or if is_bool => ("||", Logic),
        Op::And => ("&", Bits),
        Op::Or => ("|", Bits),
        Op::Xor => ("^", Bits),
        Op::Shl => ("<<", Bits),
        Op::Lsr | Op::Asr => (">>", Bits),
        Op::Eq => ("==", Comparison),
        Op::Ne => ("!=", Comparison),
        Op::Le => ("<=", Comparison),
        Op::Gt => (">", Comparison),
        Op::Ge => (">=", Comparison),
        _ => ("<", Comparison),
    };
    let (of_left, of_right) = match level {
        Sum => (Sum, Product),
        Product => (Product, Prefix),
        Bits => (Prefix, Prefix),
        Comparison => (Sum, Sum),
        _ => (Comparison, Comparison),
    };
    Text(format!("{} {symbol} {}", left.within(of_left), right.within(of_right)), level)
}

fn prefix(symbol: char, operand: Text) -> Text {
    Text(format!("{symbol}{}", operand.within(Level::Atom)), Level::Prefix)
}

/// The operation and operands of integer arithmetic that may wrap.
fn wrapping(expr: &Expr) -> Option<(Op, &[Expr])> {
    match &expr.kind {
        ExprKind::Op { op: op @ (Op::Add | Op::Sub | Op::Mul | Op::Neg), operands, proved: false }
            if matches!(expr.ty, ScalarType::I32 | ScalarType::I64) =>
        {
            Some((*op, operands))
        }
        _ => None,
    }
}

impl Printer<'_> {
    pub(super) fn text(&mut self, expr: &Expr) -> String {
        self.expr(expr).0
    }

    pub(super) fn list(&mut self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.text(expr)).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn place(&mut self, place: &Place) -> String {
        let (mut layout, mut path) = (&self.kernel[place.buffer].layout, String::new());
        for number in layout.fields().swap_remove(place.field).path {
            if let Layout::Struct { names, parts, .. } = layout {
                path = format!("{path}.{}", super::names::fields(names)[number]);
                layout = &parts[number];
            }
        }
        let index = self.text(&place.index);
        format!("{}[{index}]{path}", self.buffers[place.buffer.0])
    }

    fn expr(&mut self, expr: &Expr) -> Text {
        if !may_be_misfused(expr) {
            return self.plain_expr(expr);
        }
        self.needs_opaque_zero = true;
        infix(self.plain_expr(expr), Op::Xor, Text("opaque_zero".into(), Level::Atom), expr.ty)
    }

    fn plain_expr(&mut self, expr: &Expr) -> Text {
        let atom = |text: String| Text(text, Level::Atom);
        match &expr.kind {
            ExprKind::Const(value) => self.constant(*value),
            ExprKind::Param(param) => atom(self.params[param.0].clone()),
            ExprKind::Var(variable) => atom(self.variables[variable.0].clone()),
            ExprKind::Position(position, axis) => {
                self.positions.insert((*position, *axis));
                atom(position.name(*axis))
            }
            ExprKind::Load(place) => atom(self.place(place)),
            ExprKind::Together => atom("false".into()),
            ExprKind::Skipped => Text("*status < launch".into(), Level::Comparison),
            ExprKind::Stopped => atom(self.stopped() + "(status, launch)"),
            ExprKind::Op { .. } if wrapping(expr).is_some() => {
                self.unsigned(expr).cast(self.dialect.value_type(expr.ty))
            }
            ExprKind::Op { op, operands, proved } => {
                let text = self.operation(*op, operands, *proved);
                // C widens a byte before it computes.
                let is_widened = expr.ty == ScalarType::U8 && !matches!(op, Op::Convert(_));
                if is_widened { text.cast(self.dialect.value_type(expr.ty)) } else { text }
            }
        }
    }

    fn constant(&self, value: Scalar) -> Text {
        let long = self.dialect.pick("LL", "L");
        let text = match value.ty {
            ScalarType::Bool => value.to_string(),
            ScalarType::U8 => return Text(value.to_string(), Level::Atom).cast(self.dialect.value_type(value.ty)),
            ScalarType::I32 if value.to_i64() == i32::MIN.into() => "(-2147483647 - 1)".into(),
            ScalarType::I64 if value.to_i64() == i64::MIN => format!("(-9223372036854775807{long} - 1)"),
            ScalarType::I32 => value.to_string(),
            ScalarType::I64 => format!("{value}{long}"),
            _ if !value.to_f64().is_finite() => {
                let bits =
                    Scalar { ty: if value.ty == ScalarType::F32 { ScalarType::I32 } else { ScalarType::I64 }, ..value };
                format!("{}({} /* {value} */)", self.dialect.reinterpret(value.ty), self.constant(bits).0)
            }
            ScalarType::F32 => format!("{:?}f", value.to_f64() as f32),
            ScalarType::F64 => format!("{:?}", value.to_f64()),
        };
        let level = if text.starts_with('-') { Level::Prefix } else { Level::Atom };
        Text(text, level)
    }

    /// In an unsigned type. One cast is enough for a whole sum: C converts the other operands.
    fn unsigned(&mut self, expr: &Expr) -> Text {
        match wrapping(expr) {
            Some((_, [operand])) => prefix('-', self.unsigned(operand)),
            Some((op, [left, right])) if wrapping(right).is_none() => {
                infix(self.unsigned(left), op, self.expr(right), expr.ty)
            }
            Some((op, [left, right])) if wrapping(left).is_none() => {
                infix(self.expr(left), op, self.unsigned(right), expr.ty)
            }
            Some((op, [left, right])) => infix(self.unsigned(left), op, self.unsigned(right), expr.ty),
            _ => self.expr(expr).cast(self.dialect.unsigned_type(expr.ty)),
        }
    }

    fn call(&mut self, function: &str, operands: &[Expr]) -> Text {
        Text(format!("{function}({})", self.list(operands)), Level::Atom)
    }

    fn operation(&mut self, op: Op, operands: &[Expr], proved: bool) -> Text {
        let (a, b) = (&operands[0], &operands[operands.len() - 1]);
        let (ty, dialect) = (b.ty, self.dialect);
        let own_type = dialect.value_type(ty);
        let divides = proved || b.constant().is_some_and(|divisor| divisor.to_i64() > 0);
        let function = match op {
            Op::Math(math @ (Math::Floor | Math::Ceil | Math::Round)) if dialect == Dialect::OpenCl => {
                self.rounding(math, ty)
            }
            Op::Math(math) => dialect.math(&math.name(), ty),
            Op::Abs | Op::Min | Op::Max | Op::Pow | Op::Rem if ty.is_float() => {
                let names = [(Op::Abs, "fabs"), (Op::Min, "fmin"), (Op::Max, "fmax"), (Op::Pow, "pow")];
                dialect.math(names.iter().find(|(own, _)| *own == op).map_or("fmod", |(_, name)| name), ty)
            }
            Op::Min | Op::Max => format!("{op:?}").to_lowercase(),
            Op::IsNan => return self.call("isnan", operands).cast("bool"),
            Op::Reinterpret(to) => dialect.reinterpret(to).into(),
            Op::Convert(to) if ty.is_float() && to.is_integer() => self.saturating_conversion(ty, to),
            Op::Convert(to) => return self.expr(a).cast(dialect.value_type(to)),
            Op::Clz | Op::Popcount if dialect == Dialect::OpenCl => format!("{op:?}").to_lowercase(),
            Op::Abs | Op::Pow | Op::Clz | Op::Popcount => self.integer_helper(op, ty),
            Op::Div | Op::Rem | Op::UnsignedDiv | Op::UnsignedRem if ty.is_integer() && !divides => {
                self.integer_helper(op, ty)
            }
            Op::UnsignedDiv | Op::UnsignedRem => return infix(self.unsigned(a), op, self.expr(b), ty).cast(own_type),
            Op::Below => return infix(self.unsigned(a), op, self.unsigned(b), ty),
            Op::Shl | Op::Lsr | Op::Asr => {
                let count = self.expr(&b.clone().and(Expr::integer(ty, (ty.bits() - 1).into())));
                return if op == Op::Asr {
                    infix(self.expr(a), op, count, ty)
                } else {
                    infix(self.unsigned(a), op, count, ty).cast(own_type)
                };
            }
            Op::Neg => return prefix('-', self.expr(a)),
            Op::Not => return self.negation(a),
            Op::Select => {
                let [condition, yes, no] = [0, 1, 2].map(|at| self.expr(&operands[at]).within(Level::Logic));
                return Text(format!("{condition} ? {yes} : {no}"), Level::Choice);
            }
            _ => return infix(self.expr(a), op, self.expr(b), ty),
        };
        self.call(&function, operands)
    }

    fn negation(&mut self, operand: &Expr) -> Text {
        match &operand.kind {
            ExprKind::Op { op: Op::Below, operands, .. } => {
                infix(self.unsigned(&operands[0]), Op::Ge, self.unsigned(&operands[1]), operand.ty)
            }
            ExprKind::Op { op: Op::Ne, operands, .. } => self.operation(Op::Eq, operands, false),
            _ => prefix(if operand.ty == ScalarType::Bool { '!' } else { '~' }, self.expr(operand)),
        }
    }
}
