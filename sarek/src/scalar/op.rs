//! The pure operations on scalars.

use serde::{Deserialize, Serialize};

use super::{Scalar, ScalarType};

/// Every operation is total: a division by zero gives 0, and a check before it reports the error.
/// Operands have one type, but for the condition of `Select`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    UnsignedDiv,
    UnsignedRem,
    Neg,
    Abs,
    Min,
    Max,
    Pow,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// Unsigned `<`: against a length, it tests both ends of an index at once.
    Below,
    And,
    Or,
    Xor,
    Not,
    Shl,
    Lsr,
    Asr,
    Clz,
    Popcount,
    Convert(ScalarType),
    Reinterpret(ScalarType),
    IsNan,
    Math(Math),
    Select,
}

/// Functions of floats, named as in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Math {
    Sqrt,
    Rsqrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Erf,
    Hypot,
    Floor,
    Ceil,
    Round,
    Copysign,
    Fma,
}

impl Math {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Op {
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Select | Math(self::Math::Fma) => 3,
            Math(self::Math::Atan2 | self::Math::Hypot | self::Math::Copysign) => 2,
            Neg | Abs | Not | Clz | Popcount | Convert(_) | Reinterpret(_) | IsNan | Math(_) => 1,
            Add | Sub | Mul | Div | Rem | UnsignedDiv | UnsignedRem | Min | Max | Pow => 2,
            Eq | Ne | Lt | Le | Gt | Ge | Below | And | Or | Xor | Shl | Lsr | Asr => 2,
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Below)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::Lsr | Op::Asr)
    }

    /// The result's type, given the last operand's.
    pub fn result(self, operand: ScalarType) -> ScalarType {
        match self {
            Op::Convert(to) | Op::Reinterpret(to) => to,
            _ if self.is_comparison() || self == Op::IsNan => ScalarType::Bool,
            _ => operand,
        }
    }

    /// Whether this operation on this type is done by widening its operands to `float32`, and rounding what it gives.
    pub fn is_computed_widened(self, operand: ScalarType) -> bool {
        operand.is_narrow_float() && !matches!(self, Op::Select | Op::Reinterpret(_) | Op::Convert(ScalarType::F32))
    }

    /// Whether every device gives the same bits, so that the compiler may fold it.
    pub fn is_exactly_specified(self, operand: ScalarType) -> bool {
        match self {
            Op::Math(math) => {
                matches!(math, Math::Sqrt | Math::Floor | Math::Ceil | Math::Round | Math::Copysign | Math::Fma)
            }
            Op::Pow => !operand.is_float(),
            _ => true,
        }
    }

    /// Whether an operation on integers gave this result only by wrapping.
    pub fn wraps(self, operands: &[Scalar], result: Scalar) -> bool {
        if !result.ty.is_integer() || !operands[0].ty.is_integer() {
            return false;
        }
        let value = |position: usize| operands[position].to_i128();
        let exact = match self {
            Op::Add => Some(value(0) + value(1)),
            Op::Sub => Some(value(0) - value(1)),
            Op::Neg => Some(-value(0)),
            Op::Mul => value(0).checked_mul(value(1)),
            Op::Shl => value(0).checked_mul(1 << value(1).clamp(0, 64)),
            Op::Pow if value(1) >= 0 && value(0).abs() > 1 => value(0).checked_pow(value(1).min(200) as u32),
            Op::Convert(_) => Some(value(0)),
            _ => return false,
        };
        exact != Some(result.to_i128())
    }

    pub fn needs_nonzero_divisor(self, operand: ScalarType) -> bool {
        matches!(self, Op::Div | Op::Rem) && operand.is_integer()
    }
}
