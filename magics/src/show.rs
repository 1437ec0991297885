//! Values as text.

use sarek::format::general;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Scalar, ScalarType};

use crate::Display;
use crate::statistics::Numbers;
use crate::vector::TypedVector;

/// Elements shown from each end of a long vector.
const ENDS: usize = 5;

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

fn heading(vector: &TypedVector) -> String {
    format!("{} of {}", Type::buffer(Head::VectorSpace, vector.element.ty.clone()), vector.size_text())
}

/// Type, length, the first and last elements, and for numbers their min, mean and max.
pub(crate) fn summary(vector: &TypedVector, bytes: &[u8]) -> Display {
    let length = vector.data.length() as usize;
    let element = |index: usize| vector.element.decode(&bytes[index * vector.element.size..]);
    let shown: Vec<_> = match length > 2 * ENDS {
        true => (0..ENDS).map(Some).chain([None]).chain((length - ENDS..length).map(Some)).collect(),
        false => (0..length).map(Some).collect(),
    };
    let Some(ty) = vector.element.ty.scalar() else {
        let ty = &vector.element.ty;
        let columns: Vec<_> = match ty.declared() {
            Some(variant) if variant.is_variant => vec![(variant.name.to_string(), ty)],
            Some(record) => record.members.iter().map(|field| (field.name.to_string(), &field.ty)).collect(),
            None => ty.components().into_iter().flatten().map(|part| (part.to_string(), part)).collect(),
        };
        let cells = |value: Value| match ty.declared().is_some_and(|declared| declared.is_variant) {
            true => vec![text(&value, ty)],
            false => value.parts().iter().zip(&columns).map(|(part, (_, ty))| text(part, ty)).collect(),
        };
        let mut rows = vec![["index".into()].into_iter().chain(columns.iter().map(|(name, _)| name.clone())).collect()];
        rows.extend(shown.into_iter().map(|index| match index {
            Some(index) => [index.to_string()].into_iter().chain(cells(element(index))).collect(),
            None => vec!["…".to_string(); columns.len() + 1],
        }));
        let mut table = Display::table(&rows);
        table.add_paragraph(&heading(vector));
        return table;
    };
    let elements: Vec<_> = shown
        .into_iter()
        .map(|index| index.map_or("…".into(), |index| text(&element(index), &vector.element.ty)))
        .collect();
    let mut lines = vec![heading(vector), format!("[| {} |]", elements.join("; ")).replace("  ", "")];
    lines.extend(statistics_line(Numbers { ty, bytes }));
    lines.join("\n").into()
}

fn statistics_line(numbers: Numbers) -> Option<String> {
    let found = numbers.statistics(0..numbers.len());
    let [low, high] = match numbers.ty {
        _ if found.finite == 0 => return found.left_out().map(|what| format!("no finite values: {what}")),
        ScalarType::Bool => return Some(format!("{} true", (found.mean() * found.finite as f64).round())),
        // A float64 cannot hold every int64.
        ScalarType::I64 => {
            let all = (0..numbers.len()).map(|index| numbers.get(index).to_i64());
            [all.clone().min()?, all.max()?].map(|end| end.to_string())
        }
        ty if ty.is_float() => [found.low, found.high].map(|end| Scalar::float(ty, end).to_string()),
        _ => [found.low, found.high].map(|end| end.to_string()),
    };
    let left_out = found.left_out().map(|what| format!(" (leaving out {what})")).unwrap_or_default();
    Some(format!("min {low}, mean {}, max {high}{left_out}", general(found.mean(), 7)))
}
