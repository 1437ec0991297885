//! Expressions in C, with no undefined behaviour: integer arithmetic is unsigned unless it is proved not to wrap.

use super::ptxas::may_be_misfused;
use super::{Dialect, Printer};
use crate::ir::{Expr, ExprKind, Place};
use crate::layout::Layout;
use crate::scalar::{Math, Op, ScalarKind};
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
        Op::Lt | Op::Below => ("<", Comparison),
        _ => unreachable!("C has no infix operator for {op:?}"),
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

/// How C's own operators treat a type.
#[derive(PartialEq)]
enum Arithmetic {
    /// They mean what Sarek's do.
    Native,
    /// They compute in an `int`, and the result must be narrowed again.
    Promoted,
    /// Overflow is undefined, so what may wrap is computed in an unsigned type.
    Overflowing,
}

fn arithmetic(ty: ScalarType) -> Arithmetic {
    match ty.kind() {
        ScalarKind::Bool => Arithmetic::Native,
        _ if ty.bits() < 32 => Arithmetic::Promoted,
        ScalarKind::Signed => Arithmetic::Overflowing,
        ScalarKind::Unsigned | ScalarKind::Float => Arithmetic::Native,
    }
}

/// The operation and operands of integer arithmetic that may wrap.
fn wrapping(expr: &Expr) -> Option<(Op, &[Expr])> {
    match &expr.kind {
        ExprKind::Op { op: op @ (Op::Add | Op::Sub | Op::Mul | Op::Neg), operands, proved: false }
            if arithmetic(expr.ty) == Arithmetic::Overflowing =>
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
            let Layout::Struct { names, parts, .. } = layout else { unreachable!("a path leads through structs") };
            path = format!("{path}.{}", super::names::fields(names)[number]);
            layout = &parts[number];
        }
        let index = self.text(&place.index);
        format!("{}[{index}]{path}", self.buffers[place.buffer.0])
    }

    fn expr(&mut self, expr: &Expr) -> Text {
        if !may_be_misfused(expr) {
            return self.plain_expr(expr);
        }
        self.needs_opaque_zero = true;
        let hidden = infix(self.plain_expr(expr), Op::Xor, Text("opaque_zero".into(), Level::Atom), expr.ty);
        if expr.ty.bits() < 32 { hidden.cast(self.dialect.value_type(expr.ty)) } else { hidden }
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
            ExprKind::Together => unreachable!("valid IR has no undecided `together`"),
            ExprKind::Skipped => Text("*status < launch".into(), Level::Comparison),
            ExprKind::Stopped => atom(self.stopped() + "(status, launch)"),
            ExprKind::Op { .. } if wrapping(expr).is_some() => {
                self.unsigned(expr).cast(self.dialect.value_type(expr.ty))
            }
            ExprKind::Op { op, operands, proved } => {
                let text = self.operation(*op, operands, *proved);
                let is_widened =
                    arithmetic(expr.ty) == Arithmetic::Promoted && !matches!(op, Op::Convert(_) | Op::Reinterpret(_));
                if is_widened { text.cast(self.dialect.value_type(expr.ty)) } else { text }
            }
        }
    }

    fn constant(&self, value: Scalar) -> Text {
        let (ty, own_type) = (value.ty, self.dialect.value_type(value.ty));
        let long = if ty.bits() == 64 { self.dialect.pick("LL", "L") } else { "" };
        let text = match ty.kind() {
            ScalarKind::Bool => value.to_string(),
            _ if ty.is_narrow_float() => {
                return Text(format!("{:#x} /* {value} */", value.bits), Level::Atom).cast(own_type);
            }
            _ if ty.bits() < 32 => return Text(value.to_string(), Level::Prefix).cast(own_type),
            ScalarKind::Signed if value.to_i128() == ty.bounds().0 => format!("({}{long} - 1)", ty.bounds().0 + 1),
            ScalarKind::Signed => format!("{value}{long}"),
            ScalarKind::Unsigned => format!("{value}U{long}"),
            ScalarKind::Float if !value.to_f64().is_finite() => {
                let bits = Scalar { ty: ty.bit_pattern(), ..value };
                format!("{}({} /* {value} */)", self.dialect.float_of_bits(ty), self.constant(bits).0)
            }
            ScalarKind::Float if ty == ScalarType::F32 => format!("{:?}f", value.to_f64() as f32),
            ScalarKind::Float => format!("{:?}", value.to_f64()),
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
            // A narrow integer first loses its sign, so that widening adds only zeros.
            _ if expr.ty.is_signed() && expr.ty.bits() < 32 => self.unsigned(&expr.clone().convert(expr.ty.unsigned())),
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
        let divides = proved || b.constant().is_some_and(|divisor| divisor.to_i128() > 0);
        let function = match op {
            Op::Math(math @ (Math::Floor | Math::Ceil | Math::Round)) if dialect == Dialect::OpenCl => {
                self.rounding(math, ty)
            }
            Op::Math(Math::Exp) if dialect == Dialect::OpenCl && ty == ScalarType::F64 => self.wide_exp(),
            Op::Math(math) => dialect.math(&math.name(), ty),
            Op::Abs if ty.is_float() => dialect.math("fabs", ty),
            Op::Min if ty.is_float() => dialect.math("fmin", ty),
            Op::Max if ty.is_float() => dialect.math("fmax", ty),
            Op::Pow if ty.is_float() => dialect.math("pow", ty),
            Op::Rem if ty.is_float() => dialect.math("fmod", ty),
            Op::Min | Op::Max => format!("{op:?}").to_lowercase(),
            Op::IsNan => return self.call("isnan", operands).cast("bool"),
            Op::Reinterpret(to) if ty.bits() < 32 => return self.expr(a).cast(dialect.value_type(to)),
            Op::Reinterpret(to) if to.is_float() => dialect.float_of_bits(to).into(),
            Op::Reinterpret(to) if to.is_signed() => dialect.bits_of_float(ty).into(),
            Op::Reinterpret(to) => return self.call(dialect.bits_of_float(ty), operands).cast(dialect.value_type(to)),
            Op::Convert(_) if ty.is_narrow_float() => self.widening(ty),
            Op::Convert(to) if to.is_narrow_float() => self.narrowing(ty, to),
            Op::Convert(to) if ty.is_float() && to.is_integer() => self.saturating_conversion(ty, to),
            Op::Convert(to) => return self.expr(a).cast(dialect.value_type(to)),
            Op::Clz | Op::Popcount if dialect == Dialect::OpenCl => format!("{op:?}").to_lowercase(),
            Op::Abs | Op::Pow | Op::Clz | Op::Popcount => self.integer_helper(op, ty),
            Op::Div | Op::Rem | Op::UnsignedDiv | Op::UnsignedRem if ty.is_integer() && !divides => {
                self.integer_helper(op, ty)
            }
            Op::UnsignedDiv | Op::UnsignedRem => return infix(self.unsigned(a), op, self.expr(b), ty).cast(own_type),
            // The product of two `uint16`s can overflow the `int` that C would compute it in.
            Op::Mul if ty == ScalarType::U16 => return infix(self.unsigned(a), op, self.expr(b), ty),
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
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::Div
            | Op::Rem
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Eq
            | Op::Ne
            | Op::Lt
            | Op::Le
            | Op::Gt
            | Op::Ge => return infix(self.expr(a), op, self.expr(b), ty),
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
