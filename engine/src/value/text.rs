//! Values as text.

use std::cell::Cell;

use sarek::types::{Head, Type};
use sarek::value::Value;

use super::vector::TypedVector;

/// A list shows this many of its elements, in all the lists of one value.
const MOST_ELEMENTS: usize = 1000;

/// Writes a value as Sarek would read it, where that is possible. A vector is only described.
pub fn text(value: &Value, ty: &Type) -> String {
    written(value, ty, &Cell::new(MOST_ELEMENTS), false)
}

/// A string is in quotes only within a list, a record or a variant.
fn written(value: &Value, ty: &Type, room: &Cell<usize>, is_quoted: bool) -> String {
    let is_quoted = is_quoted || ty.declared().is_some() || ty.parts(Head::List).is_some();
    let text = |value: &Value, ty: &Type| written(value, ty, room, is_quoted);
    let parts = || value.parts().iter().zip(ty.components().unwrap_or_default()).map(|(part, ty)| text(part, ty));
    match value {
        _ if let Some([element]) = ty.parts(Head::List) => {
            let fitting = value.elements().take_while(|_| room.replace(room.get().saturating_sub(1)) > 0);
            let mut shown: Vec<_> = fitting.map(|own| text(own, element)).collect();
            let left = value.list_length() - shown.len();
            shown.extend((left > 0).then(|| format!("… and {left} more")));
            format!("[{}]", shown.join("; "))
        }
        _ if let Some(variant) = ty.declared().filter(|declared| declared.is_variant) => {
            let number = value.parts()[0].scalar().expect("a variant starts with its tag").bits as usize;
            // Memory that nothing has written may hold any tag.
            let Some(constructor) = variant.members.get(number) else { return format!("<tag {number}>") };
            match text(&value.parts()[1 + number], &constructor.ty) {
                _ if constructor.ty.is_unit() => constructor.name.to_string(),
                payload if payload.starts_with(['(', '{', '[', '"', '<']) || !payload.contains([' ', '-']) => {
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
        Value::Deferred(number) => number.known().map_or("<number>".into(), |known| text(&known, ty)),
        Value::Text(text) if is_quoted => format!("{text:?}"),
        Value::Text(text) => text.to_string(),
        Value::Unit | Value::Tuple(_) | Value::List(_) => format!("({})", parts().collect::<Vec<_>>().join(", ")),
        Value::Vector(_) => {
            TypedVector::of(value).map_or("<vector>".into(), |vector| format!("<{}>", vector.heading()))
        }
        Value::Function(function) if function.lambda.is_kernel => "<kernel>".into(),
        Value::Foreign(_) => "<kernel>".into(),
        Value::Function(_) => "<function>".into(),
        Value::Mutable(_) => text(&value.current(), ty),
    }
}
