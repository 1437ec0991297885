//! Literals, whose value waits for their type.

use crate::{Diagnostic, Scalar, ScalarType, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    /// `is_pattern`: written in hex, octal or binary, so it may set the sign bit.
    Integer {
        value: i128,
        is_pattern: bool,
        fixed: Option<ScalarType>,
    },
    /// Each precision is rounded once, from the text.
    Float {
        single: f32,
        double: f64,
        fixed: Option<ScalarType>,
    },
}

impl Literal {
    pub(super) fn number(text: &str) -> Option<Literal> {
        let digits = text.replace('_', "");
        let radix = match digits.get(..2) {
            Some("0x" | "0X") => 16,
            Some("0o" | "0O") => 8,
            Some("0b" | "0B") => 2,
            _ => 10,
        };
        let (digits, fixed) = match digits.as_bytes().last()? {
            b'l' => (&digits[..digits.len() - 1], Some(ScalarType::I32)),
            b'L' => (&digits[..digits.len() - 1], Some(ScalarType::I64)),
            b'G' => (&digits[..digits.len() - 1], Some(ScalarType::F64)),
            _ => (&digits[..], None),
        };
        if radix == 10 && (digits.contains(['.', 'e', 'E']) || fixed == Some(ScalarType::F64)) {
            let float = Literal::Float { single: digits.parse().ok()?, double: digits.parse().ok()?, fixed };
            return fixed.is_none_or(ScalarType::is_float).then_some(float);
        }
        let value = i128::from_str_radix(digits.get(if radix == 10 { 0 } else { 2 }..)?, radix).ok()?;
        fixed.is_none_or(ScalarType::is_integer).then_some(Literal::Integer { value, is_pattern: radix != 10, fixed })
    }

    pub fn of_float(double: f64) -> Literal {
        Literal::Float { single: double as f32, double, fixed: None }
    }

    pub(super) fn integer(self) -> Option<usize> {
        if let Literal::Integer { value, .. } = self { value.try_into().ok() } else { None }
    }

    pub(super) fn negated(self) -> Option<Literal> {
        match self {
            // The opposite of `min_int` wraps, which a literal does not.
            Literal::Bool(_) | Literal::Integer { value: ..0, .. } => None,
            Literal::Integer { value, is_pattern, fixed } => {
                Some(Literal::Integer { value: -value, is_pattern, fixed })
            }
            Literal::Float { single, double, fixed } => {
                Some(Literal::Float { single: -single, double: -double, fixed })
            }
        }
    }

    /// The literal's value as a `ty`, or an error at `span` if it does not fit.
    pub fn at(self, ty: ScalarType, span: Span) -> Result<Scalar, Diagnostic> {
        match self {
            Literal::Bool(value) => Ok(Scalar::bool(value)),
            // Only another language's integers will do for floats.
            Literal::Integer { value, .. } if ty.is_float() => Literal::of_float(value as f64).at(ty, span),
            Literal::Integer { value, is_pattern, .. } => {
                let (least, greatest) = ty.bounds();
                let limit = if is_pattern { (1 << ty.bits()) - 1 } else { greatest };
                if (least..=limit).contains(&value) {
                    return Ok(Scalar::integer(ty, value as i64));
                }
                let error = Diagnostic::error(span, format!("{value} does not fit in `{ty}`"))
                    .note(format!("`{ty}` holds {least} to {greatest}"));
                Err(match ty {
                    ScalarType::I32 if ScalarType::I64.holds(value) => {
                        error.note(format!("write `{value}L` for an `int64`"))
                    }
                    ScalarType::I32 | ScalarType::I64 if ScalarType::U64.holds(value) => {
                        error.note(format!("write `({value} : uint64)` for a `uint64`"))
                    }
                    _ => error,
                })
            }
            Literal::Float { single, double, .. } => {
                if !ty.is_float() {
                    return Err(Diagnostic::bug(format!("a float literal has the type `{ty}`")));
                }
                let value = Scalar::float(ty, if ty == ScalarType::F32 { single.into() } else { double });
                if value.to_f64().is_infinite() {
                    return Err(Diagnostic::error(span, format!("this number is too large for `{ty}`")));
                }
                Ok(value)
            }
        }
    }
}
