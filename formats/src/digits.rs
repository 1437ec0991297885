//! What a number in a table loses when it is loaded as a float.

use sarek::{Scalar, ScalarType};

/// How many powers of ten, from 1 up, are exact as an `f64`.
pub(crate) const EXACT_POWERS_OF_TEN: usize = 23;

/// The digits of a number in decimal text, with no zeros at either end.
pub(crate) fn significant_digits(text: &str) -> String {
    let digits: String = text.chars().take_while(|c| !"eE".contains(*c)).filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').into()
}

/// Whether `value` has at most seven digits, and `loaded` has the same. This spares printing most prices and readings.
fn keeps_a_short_number(value: f64, loaded: f64) -> bool {
    let mut scales = std::iter::successors(Some(1.0), |scale| Some(scale * 10.0)).take(EXACT_POWERS_OF_TEN);
    scales.find(|scale| value.abs() * scale >= 1e6).is_some_and(|scale| (loaded * scale).round() / scale == value)
}

/// Whether the float `loaded` neither equals the number in the file nor prints as it. That number is `value`, or
/// exactly `whole` if it is an integer.
pub(crate) fn loses_digits(value: f64, whole: Option<i128>, loaded: Scalar) -> bool {
    let is_kept = value.is_nan() || loaded.to_f64() == value || keeps_a_short_number(value, loaded.to_f64());
    let is_rounded = !is_kept && loaded.to_string().parse() != Ok(value);
    is_rounded || whole.is_some_and(|whole| value as i128 != whole)
}

/// Words the end of a sentence about a number that `ty` cannot hold. `value` is the nearest `float64`.
pub(crate) fn beyond_type(ty: ScalarType, value: f64) -> String {
    let advice = if ty.is_float() && value.is_finite() { "; annotate it as a `float64 vector`" } else { "" };
    format!("which is no `{ty}`{advice}")
}

/// Words the note on a number that lost digits. `place` says where it is, as in "on line 3".
pub(crate) fn note_on_lost_digits(ty: ScalarType, number: &str, place: &str) -> String {
    let is_beyond = |ty: ScalarType| number.parse::<i128>().is_ok_and(|whole| whole > ty.bounds().1);
    let advice = match ty {
        ScalarType::F64 if is_beyond(ScalarType::U64) => "",
        ScalarType::F64 if is_beyond(ScalarType::I64) => "; annotate it as a `uint64 vector`",
        ScalarType::F64 if number.parse::<f64>().is_ok() && number.parse::<i64>().is_err() => "",
        ScalarType::F64 => "; annotate it as an `int64 vector`",
        _ => "; annotate it as a `float64 vector`",
    };
    format!("has more digits than `{ty}` holds, as in {number} {place}{advice}")
}
