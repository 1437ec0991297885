//! The last step of an integer `sum` or `dot`: the exact total, from the digits that the device has added up.

use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType};

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::value::Arguments;

const DIGIT_BITS: u32 = 32;
/// The number of digits in a product of two `int64`s.
const MOST_DIGITS: usize = 4;

/// Combines digits into a number, or returns `None` if it does not fit in an `i128`. The lowest digit comes first, and
/// any digit may be negative or exceed the base.
fn number_from(digits: [i128; MOST_DIGITS]) -> Option<i128> {
    digits.into_iter().try_rfold(0_i128, |high, digit| high.checked_mul(1 << DIGIT_BITS)?.checked_add(digit))
}

impl Evaluator<'_, '_> {
    /// Adds up partial totals exactly, and fails if the result does not fit in `ty`. The arguments are a vector of the
    /// totals, each an `int64` or a tuple of digits, and the example that the error suggests.
    pub(super) fn exact_total(&mut self, arguments: &Arguments, ty: ScalarType) -> Result<Value> {
        let (totals, span) = (arguments.positional[0].vector()?, arguments.span);
        let mut digits = [0; MOST_DIGITS];
        for total in self.runtime(span, |runtime| runtime.peek(&totals.data))?.chunks_exact(totals.element.size) {
            for (digit, part) in digits.iter_mut().zip(totals.element.scalars(total)) {
                *digit += i128::from(part.to_i64());
            }
        }
        let total = number_from(digits);
        let fitting = |ty: ScalarType| total.filter(|total| ty.holds(*total));
        if let Some(total) = fitting(ty) {
            return Ok(Value::Scalar(Scalar::integer(ty, total as i64)));
        }
        let value = total.map(|total| format!(", {total},")).unwrap_or_default();
        let wider = if fitting(ScalarType::I64).is_some() { ScalarType::I64 } else { ScalarType::F64 };
        let example = arguments.positional[1].text()?.replace("wider", wider.name());
        let error = Diagnostic::error(span, format!("the total{value} does not fit in `{ty}`"));
        self.fail(error.note(format!("convert the elements first, as in `{example}`")))
    }
}
