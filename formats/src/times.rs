//! Dates and times, as seconds since the start of 1970 in UTC.

use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use sarek::{Scalar, ScalarType};

pub(crate) const SECONDS_IN_A_DAY: i128 = 86_400;
const NANOSECONDS: i128 = 1_000_000_000;

/// Parses a date, a time of day or both, in the form of ISO 8601. With no zone, the time is taken to be in UTC.
pub(crate) fn nanoseconds(text: &str) -> Option<i128> {
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    match text.as_bytes() {
        [_, _, b':', ..] if text.bytes().all(|byte| byte.is_ascii_digit() || b":.,".contains(&byte)) => {
            Some(Time::midnight().duration_until(text.parse().ok()?).as_nanos())
        }
        [_, _, _, _, b'-', _, _] => nanoseconds(&format!("{text}-01")),
        [_, _, _, _, b'-', ..] => {
            let pieces = Pieces::parse(text).ok()?;
            // A zone's name alone would need the rules of that zone.
            let offset =
                pieces.to_numeric_offset().or(pieces.time_zone_annotation().is_none().then_some(Offset::UTC))?;
            let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            Some(
                local.duration_since(jiff::civil::date(1970, 1, 1).into()).as_nanos()
                    - i128::from(offset.seconds()) * NANOSECONDS,
            )
        }
        _ => None,
    }
}

/// Refuses a type that is too narrow: `float32` would move a time of today by up to a minute.
pub(crate) fn check_type(ty: ScalarType) -> Result<(), String> {
    match ty {
        ScalarType::F64 | ScalarType::I64 => Ok(()),
        _ => Err(format!("and `{ty}` cannot hold seconds since 1970; annotate it as a `float64 vector`")),
    }
}

/// An error is worded as the end of a sentence about the cell.
pub(crate) fn seconds(nanoseconds: i128, ty: ScalarType) -> Result<Scalar, String> {
    check_type(ty)?;
    let (whole, rest) = (nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS);
    match ty {
        _ if rest == 0 => Ok(Scalar::integer(ScalarType::I64, whole as i64).convert(ty)),
        // Parsing rounds only once.
        ScalarType::F64 => Ok(Scalar::float(ty, format!("{nanoseconds}e-9").parse().unwrap_or(f64::NAN))),
        _ => Err("which is not a whole second; annotate it as a `float64 vector`".into()),
    }
}
