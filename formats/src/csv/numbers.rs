//! Numbers, and their absence, as people and programs write them.

use std::borrow::Cow;
use std::cmp::Ordering;

use sarek::{Scalar, ScalarType};

use crate::digits::{self, significant_digits};

/// How pandas, R, Julia, databases, spreadsheets and Microsoft's C library spell a value that is not there.
#[rustfmt::skip]
const MISSING: &[&str] = &[
    "", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "nat", "#na", "#n/a", "#n/a n/a", "#nv", "null",
    "<null>", "(null)", "[null]", "\\n", "none", "nil", "missing", "undefined", "1.#ind", "-1.#ind", "1.#qnan",
    "-1.#qnan", "nan(ind)", "-nan(ind)",
];

/// Whether a cell is a spreadsheet's error, such as Excel's `#DIV/0!` or `#NAME?` in any language, or LibreOffice's
/// `Err:502`.
fn is_spreadsheet_error(cell: &str) -> bool {
    let name = cell.strip_prefix('#').and_then(|rest| rest.strip_suffix(['!', '?']));
    name.is_some_and(|name| !name.is_empty() && name.chars().all(|c| c.is_uppercase() || "/0¡¿".contains(c)))
        || cell.strip_prefix("Err:").is_some_and(|code| code.parse::<u16>().is_ok())
}

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word)) || is_spreadsheet_error(cell)
}

/// Parses a cell as a number with this decimal mark. Its digits may be grouped in threes. Returns the value, and the
/// text in a form that Rust can parse.
pub(super) fn parsed(cell: &str, decimal: char) -> Option<(f64, Cow<'_, str>)> {
    if (decimal == '.' || !cell.contains('.'))
        && let Ok(value) = cell.parse()
    {
        return Some((value, cell.into()));
    } else if !cell.starts_with(|c: char| c.is_ascii_digit() || "+-\u{2212}.,".contains(c)) {
        return None;
    }
    let cell = cell.replace('\u{2212}', "-");
    let digits = cell.trim_start_matches(['-', '+']);
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let is_grouped =
        (1..=3).contains(&groups[0].len()) && !whole.starts_with('0') && groups[1..].iter().all(|own| own.len() == 3);
    if groups.len() > 1 && !is_grouped {
        return None;
    }
    // Fortran marks a double's exponent with a D.
    let fraction = fraction.replace("D+", "e+").replace("D-", "e-");
    let text = format!("{}{}.{fraction}", &cell[..cell.len() - digits.len()], groups.concat());
    let text = text.trim_end_matches('.');
    Some((text.parse().ok()?, text.to_string().into()))
}

/// Parses a cell with either decimal mark, for decisions that do not depend on its exact value.
pub(super) fn rough_value(cell: &str) -> Option<f64> {
    let with_comma = || cell.contains([',', '.']).then(|| parsed(cell, ','))?;
    parsed(cell, '.').or_else(with_comma).map(|(value, _)| value)
}

pub(super) fn is_number(cell: &str) -> bool {
    rough_value(cell).is_some()
}

/// Whether a cell is a number with symbols around it, such as `$12.50`, `(20)` or `<0.1`. Such a cell does not load,
/// but it is not a name or a unit either.
pub(super) fn stands_for_a_number(cell: &str) -> bool {
    let bare = cell.trim_matches(|c: char| !c.is_alphanumeric());
    bare.contains(|c: char| c.is_ascii_digit()) && is_number(bare)
}

/// Whether the cell could be a name, a title or other text.
pub(super) fn is_word(cell: &str) -> bool {
    !is_number(cell) && !is_missing(cell) && !stands_for_a_number(cell)
}

/// Converts the value and text from `parsed` to the type `ty`. Returns `None` if the type cannot hold the number.
pub(super) fn scalar(value: f64, text: &str, ty: ScalarType) -> Option<Scalar> {
    let loaded = match ty {
        // The text is parsed again, because converting the `f64` would round twice.
        ScalarType::F32 => Scalar::float(ty, text.parse::<f32>().ok()?.into()),
        _ if ty.is_narrow_float() => rounded_once(value, text, ty),
        _ if ty.is_float() => Scalar::float(ty, value),
        _ => {
            let whole = text.parse().ok().or((value.fract() == 0.0 && value.abs() < 9e15).then_some(value as i128))?;
            return ty.holds(whole).then(|| Scalar::integer(ty, whole as i64));
        }
    };
    // An infinity that the file means is a word, such as `inf`.
    let overflows = loaded.to_f64().is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    (!overflows).then_some(loaded)
}

/// Rounds a number to a narrow float. `value` may lie exactly between two of those although the text does not, and then
/// the text's further digits decide.
fn rounded_once(value: f64, text: &str, ty: ScalarType) -> Scalar {
    let [inward, outward] =
        [value.abs().next_down(), value.abs().next_up()].map(|own| Scalar::float(ty, own.copysign(value)));
    if inward == outward || !value.is_finite() {
        return Scalar::float(ty, value);
    }
    match significant_digits(text).cmp(&significant_digits(&format!("{value:.120e}"))) {
        Ordering::Less => inward,
        Ordering::Equal => Scalar::float(ty, value),
        Ordering::Greater => outward,
    }
}

pub(super) fn loses_digits(value: f64, text: &str, loaded: Scalar) -> bool {
    // Only a number this large can differ from its `f64`. One beyond 64 bits is taken to be meant as a float.
    let whole = (9e15..2e19).contains(&value.abs()).then(|| text.parse().ok()).flatten();
    loaded.ty.is_float() && digits::loses_digits(value, whole, loaded)
}
