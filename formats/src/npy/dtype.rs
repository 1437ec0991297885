//! Converting NumPy's types to Sarek's, and back.

use std::io;

use npyz::{DType, Endianness, TypeChar, TypeStr};
use sarek::layout::Layout;
use sarek::syntax::KEYWORDS;
use sarek::types::{Head, Member, Type};
use sarek::{Name, ScalarType};

use crate::array::{Item, Records, complex_part};
use crate::error::invalid;

const MOST_SCALARS: usize = 4096;

fn identifier(name: &str) -> Name {
    let mut name: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    name.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
    let start = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    format!("{start}{name}{}", if KEYWORDS.contains(&&*name) || name == "_" { "_" } else { "" }).into()
}

fn is_padding(field: &npyz::Field) -> bool {
    field.name.is_empty() && matches!(&field.dtype, DType::Plain(own) if own.type_char() == TypeChar::RawData)
}

/// Appends the numbers of `dtype` to a layout, and returns the type that it loads as. `place` starts an error's
/// message, and `name` is the name to give a record.
pub(super) fn add(item: &mut Item, dtype: &DType, place: &str, name: &str, records: Records) -> io::Result<Type> {
    match dtype {
        _ if item.numbers() > MOST_SCALARS => invalid(format!("an element has more than {MOST_SCALARS} numbers")),
        DType::Plain(plain) => {
            let is_big_endian = plain.endianness() == Endianness::Big;
            match (plain.type_char(), plain.size_field(), scalar_type(plain)) {
                (_, _, Some(ty)) => Ok(item.add_number(ty, is_big_endian)),
                (TypeChar::Complex, 8, _) => Ok(item.add_complex(ScalarType::F32, is_big_endian, records)),
                (TypeChar::Complex, 16, _) => Ok(item.add_complex(ScalarType::F64, is_big_endian, records)),
                _ => invalid(format!("{place} {}, which no Sarek type holds exactly", dtype.descr())),
            }
        }
        DType::Array(count, _) if !(1..=MOST_SCALARS as u64).contains(count) => {
            invalid(format!("{place} {count} long"))
        }
        DType::Array(count, each) => {
            let mut parts =
                (0..*count).map(|_| add(item, each, place, name, records)).collect::<io::Result<Vec<_>>>()?;
            Ok(if *count == 1 { parts.remove(0) } else { Type::compound(Head::Tuple, parts) })
        }
        DType::Record(fields) => {
            let mut members: Vec<Member> = vec![];
            for field in fields {
                if is_padding(field) {
                    item.bytes += field.dtype.num_bytes().unwrap_or(0).min(u32::MAX as usize);
                    continue;
                }
                let mut own = identifier(&field.name);
                // Letters of other alphabets all become underscores, so a field's position is added to tell such
                // names apart.
                if !field.name.is_ascii() && members.iter().any(|earlier| earlier.name == own) {
                    own = format!("{own}{}", members.len() + 1).into();
                }
                if own.is_empty() || members.iter().any(|earlier| earlier.name == own) {
                    return invalid(format!("its field `{}` has no name of its own in Sarek", field.name));
                }
                let ty = add(
                    item,
                    &field.dtype,
                    &format!("its field `{}` is", field.name),
                    &format!("{name}_{own}"),
                    records,
                )?;
                members.push(Member { name: own, is_mutable: true, ty });
            }
            if members.is_empty() {
                invalid("its records have no fields")
            } else {
                Ok(records(identifier(name), members))
            }
        }
    }
}

/// A type's code in NumPy, without the byte order.
fn code(ty: ScalarType) -> Option<&'static str> {
    Some(match ty {
        ScalarType::Bool => "b1",
        ScalarType::I8 => "i1",
        ScalarType::U8 => "u1",
        ScalarType::I16 => "i2",
        ScalarType::U16 => "u2",
        ScalarType::I32 => "i4",
        ScalarType::U32 => "u4",
        ScalarType::I64 => "i8",
        ScalarType::U64 => "u8",
        ScalarType::F16 => "f2",
        ScalarType::BF16 => return None,
        ScalarType::F32 => "f4",
        ScalarType::F64 => "f8",
    })
}

fn scalar_type(plain: &TypeStr) -> Option<ScalarType> {
    let text = plain.to_string();
    ScalarType::ALL.into_iter().find(|ty| code(*ty) == Some(&text[1..]))
}

/// Names a file's type briefly, for a list of arrays.
pub(super) fn summary(dtype: &DType) -> String {
    match dtype {
        DType::Plain(plain) if plain.type_char() == TypeChar::Complex => "complex".into(),
        DType::Plain(plain) => scalar_type(plain).map_or_else(|| dtype.descr(), |ty| ty.to_string()),
        DType::Array(..) | DType::Record(_) => "records".into(),
    }
}

/// Writes a type as a header's `descr`, with C's padding as explicit fields.
pub(super) fn description(ty: &Type) -> io::Result<String> {
    let layout = Layout::of(ty);
    if let Some(own) = ty.scalar() {
        let Some(code) = code(own) else {
            return invalid(format!("NumPy has no `{own}`; save it as .safetensors, or convert it with `map float32`"));
        };
        return Ok(format!("'{}{code}'", if own.bytes() == 1 { '|' } else { '<' }));
    } else if complex_part(ty).is_some() {
        return Ok(format!("'<c{}'", layout.size()));
    }

    let (mut fields, mut end) = (vec![], 0_usize);
    let padding = |from: usize, to: usize| (from < to).then(|| format!("('', '|V{}')", to - from));
    let names = ty.declared().into_iter().flat_map(|own| &own.members).map(|member| member.name.to_string());
    let names = names.chain((0..).map(|number| format!("f{number}")));
    for (name, part) in names.zip(ty.components().unwrap_or_default()).filter(|(_, part)| Layout::of(part).size() > 0) {
        let start = end.next_multiple_of(Layout::of(part).alignment());
        fields.extend(padding(end, start).into_iter().chain([format!("({name:?}, {})", description(part)?)]));
        end = start + Layout::of(part).size();
    }
    fields.extend(padding(end, layout.size()));
    Ok(format!("[{}]", fields.join(", ")))
}
