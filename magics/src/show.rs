//! Values as text.

use sarek::format::general;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Scalar, ScalarType};

use crate::Display;
use crate::statistics::Statistics;
use crate::vector::TypedVector;

/// Elements shown from each end of a long vector.
const ENDS: u64 = 5;

pub(crate) fn text(value: &Value, ty: &Type) -> String {
    let parts = || value.parts().iter().zip(ty.components().unwrap_or_default()).map(|(part, ty)| text(part, ty));
    match value {
        _ if let Some(variant) = ty.declared().filter(|declared| declared.is_variant) => {
            let number = value.parts()[0].scalar().map_or(0, |tag| tag.bits as usize);
            // Memory that nothing has written may hold any tag.
            let Some(constructor) = variant.members.get(number) else { return format!("<tag {number}>") };
            match text(&value.parts()[1 + number], &constructor.ty) {
                _ if constructor.ty.is_unit() => constructor.name.to_string(),
                payload if payload.starts_with(['(', '{']) || !payload.contains([' ', '-']) => {
                    format!("{} {payload}", constructor.name)
                }
                payload => format!("{} ({payload})", constructor.name),
            }
        }
        _ if let Some(record) = ty.declared() => {
            let fields: Vec<_> =
                record.members.iter().zip(parts()).map(|(field, part)| format!("{} = {part}", field.name)).collect();
            format!("{{ {} }}", fields.join("; "))
        }
        Value::Scalar(scalar) | Value::Wrapped(scalar, _) => scalar.to_string(),
        Value::Text(text) => text.to_string(),
        Value::Unit | Value::Tuple(_) => format!("({})", parts().collect::<Vec<_>>().join(", ")),
        Value::Vector(_) => TypedVector::of(value).map(|vector| format!("<{}>", heading(vector))).unwrap_or_default(),
        Value::Function(function) if function.lambda.is_kernel => "<kernel>".into(),
        Value::Foreign(_) => "<kernel>".into(),
        Value::Function(_) => "<function>".into(),
        Value::Mutable(_) => text(&value.current(), ty),
    }
}

pub(crate) fn heading(vector: &TypedVector) -> String {
    format!("{} of {}", Type::buffer(Head::VectorSpace, vector.element.ty.clone()), vector.size_text())
}

/// `None` stands for those between the ends.
pub(crate) fn indices_shown(length: u64) -> Vec<Option<u64>> {
    match length > 2 * ENDS {
        true => (0..ENDS).map(Some).chain([None]).chain((length - ENDS..length).map(Some)).collect(),
        false => (0..length).map(Some).collect(),
    }
}

/// Type, length, and the elements at `indices_shown`: as a table, or for numbers above a line of statistics.
pub(crate) fn summary(vector: &TypedVector, shown: &[Option<(u64, Value)>], statistics: Option<String>) -> Display {
    let ty = &vector.element.ty;
    if ty.scalar().is_some() {
        let elements: Vec<_> =
            shown.iter().map(|own| own.as_ref().map_or("…".into(), |(_, value)| text(value, ty))).collect();
        let lines = [heading(vector), format!("[| {} |]", elements.join("; ")).replace("  ", "")];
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
    table.add_paragraph(&heading(vector));
    table
}

pub(crate) fn statistics_line(found: &Statistics, [low, high]: [Scalar; 2]) -> Option<String> {
    if found.finite == 0 {
        return found.left_out().map(|what| format!("no finite values: {what}"));
    } else if low.ty == ScalarType::Bool {
        return Some(format!("{} true", (found.mean() * found.finite as f64).round()));
    }
    let left_out = found.left_out().map(|what| format!(" (leaving out {what})")).unwrap_or_default();
    Some(format!("min {low}, mean {}, max {high}{left_out}", general(found.mean(), 7)))
}
