//! The summary of a vector: its statistics, and its first and last elements if it is flat.

use sarek::format::general;
use sarek::value::Value;
use sarek::{Scalar, ScalarType};
use spoc_engine::value::{TypedVector, text};
use spoc_plots::statistics::Statistics;

use crate::output::Display;

/// A flat vector is shown whole up to the first number. A longer one shows the second number of elements at each end.
pub(crate) const ELEMENTS: (u64, u64) = (10, 5);

/// The indices that are shown along an axis: all of them if there are at most `most`, and otherwise `ends` at each end.
/// `None` stands for those that are left out between them.
pub(crate) fn indices_shown(length: u64, (most, ends): (u64, u64)) -> Vec<Option<u64>> {
    match length > most {
        true => (0..ends).map(Some).chain([None]).chain((length - ends..length).map(Some)).collect(),
        false => (0..length).map(Some).collect(),
    }
}

/// Shows a vector's type, its length and its elements at `indices_shown`. Numbers go on one line above their
/// statistics, and other elements go in a table.
pub(crate) fn summary(vector: &TypedVector, shown: &[Option<(u64, Value)>], statistics: Option<String>) -> Display {
    let ty = &vector.element.ty;
    if ty.scalar().is_some() {
        let elements: Vec<_> =
            shown.iter().map(|own| own.as_ref().map_or("…".into(), |(_, value)| text(value, ty))).collect();
        let lines = [vector.heading(), format!("[| {} |]", elements.join("; ")).replace("  ", "")];
        return lines.into_iter().chain(statistics).collect::<Vec<_>>().join("\n").into();
    }
    let columns: Vec<_> = match ty.declared() {
        Some(variant) if variant.is_variant => vec![(variant.name.to_string(), ty)],
        Some(record) => record.members.iter().map(|field| (field.name.to_string(), &field.ty)).collect(),
        None => ty.components().into_iter().flatten().map(|part| (part.to_string(), part)).collect(),
    };
    let cells = |value: &Value| match ty.declared().is_some_and(|declared| declared.is_variant) {
        true => vec![text(value, ty)],
        false => value.parts().iter().zip(&columns).map(|(part, (_, ty))| text(part, ty)).collect(),
    };
    let mut rows = vec![["index".into()].into_iter().chain(columns.iter().map(|(name, _)| name.clone())).collect()];
    rows.extend(shown.iter().map(|own| match own {
        Some((index, value)) => [index.to_string()].into_iter().chain(cells(value)).collect(),
        None => vec!["…".to_string(); columns.len() + 1],
    }));
    let mut table = Display::table(&rows);
    table.add_paragraph(&vector.heading());
    table
}

pub(crate) fn statistics_line(found: &Statistics, [low, high]: [Scalar; 2], mean: f64) -> Option<String> {
    if found.finite == 0 {
        return found.left_out().map(|what| format!("no finite values: {what}"));
    } else if low.ty == ScalarType::Bool {
        return Some(format!("{} true", (mean * found.finite as f64).round()));
    }
    let left_out = found.left_out().map(|what| format!(" (leaving out {what})")).unwrap_or_default();
    Some(format!("min {low}, mean {}, max {high}{left_out}", mean_text(mean, [low, high])))
}

/// Writes a mean with seven digits, or more if that is needed to tell it from the least and greatest values.
fn mean_text(mean: f64, [low, high]: [Scalar; 2]) -> String {
    if low == high {
        return low.to_string();
    }
    let shared_digits = (mean.abs() / (high.to_f64() - low.to_f64())).log10().ceil();
    general(mean, (shared_digits + 3.0).clamp(7.0, 17.0) as usize)
}
