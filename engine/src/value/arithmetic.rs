//! The host's arithmetic on numbers that it has.

use sarek::lower::Failure;
use sarek::scalar::{Op, evaluate};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, Span};

use super::arguments::scalar;
use crate::error::{Error, Result};

pub(crate) fn compute(op: Op, values: &[Value], span: Span) -> Result<Value> {
    let mut room = [scalar(&values[0])?; 3];
    let operands = &mut room[..values.len()];
    for (operand, value) in operands.iter_mut().zip(values).skip(1) {
        *operand = scalar(value)?;
    }
    let ty = operands[0].ty;
    if op.is_shift() {
        operands[1] = Scalar::integer(ty, operands[1].to_i64());
    } else if op.needs_nonzero_divisor(ty) && operands[1].bits == 0 {
        return Err(Error::bad_call(Diagnostic::error(span, Failure::DivisionByZero.describe([0; 2]))));
    }
    let result = evaluate(op, operands).ok_or_else(|| Diagnostic::bug(format!("{op:?} on {ty}")))?;
    // An integer that has overflowed is marked, so that it is not used as a size. These three operations bring
    // a wrapped value back into a range that the user chose.
    if !result.ty.is_integer() || !ty.is_integer() || matches!(op, Op::And | Op::Rem | Op::Lsr) {
        return Ok(Value::Scalar(result));
    }
    let inherited = values.iter().find_map(|value| if let Value::Wrapped(_, at) = value { Some(*at) } else { None });
    let wrapped_at = inherited.or(op.wraps(operands, result).then_some(span));
    Ok(wrapped_at.map_or(Value::Scalar(result), |at| Value::Wrapped(result, at)))
}
