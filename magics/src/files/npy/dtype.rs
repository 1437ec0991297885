//! NumPy's types as Sarek's, and back.

use std::io;

use npyz::{DType, Endianness, TypeChar};
use sarek::layout::Layout;
use sarek::syntax::KEYWORDS;
use sarek::types::{Head, Member, Type};
use sarek::{Name, Scalar, ScalarType};

use crate::files::invalid;

const MOST_SCALARS: usize = 4096;

/// One number within a file's element.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: usize,
    kind: TypeChar,
    bytes: usize,
    is_big_endian: bool,
    /// The Sarek type that holds every value of it.
    pub ty: ScalarType,
}

/// A file's element.
#[derive(Default)]
pub(super) struct Item {
    pub leaves: Vec<Leaf>,
    pub bytes: usize,
}

/// Gives a record's type from its name and fields.
pub(crate) type Records<'a> = &'a mut dyn FnMut(Name, Vec<Member>) -> Type;

fn identifier(name: &str) -> Name {
    let mut name: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    name.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
    let start = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    format!("{start}{name}{}", if KEYWORDS.contains(&&*name) || name == "_" { "_" } else { "" }).into()
}

fn is_padding(field: &npyz::Field) -> bool {
    field.name.is_empty() && matches!(&field.dtype, DType::Plain(own) if own.type_char() == TypeChar::RawData)
}

impl Item {
    /// Adds the leaves of a type. `place` says where it is, and `name` is for a record.
    pub fn add(&mut self, dtype: &DType, place: &str, name: &str, records: Records) -> io::Result<Type> {
        let member = |name, ty| Member { name, is_mutable: true, ty };
        match dtype {
            _ if self.leaves.len() > MOST_SCALARS => {
                invalid(format!("an element has more than {MOST_SCALARS} numbers"))
            }
            DType::Plain(plain) => {
                let is_complex = plain.type_char() == TypeChar::Complex;
                let (kind, parts) = if is_complex { (TypeChar::Float, 2) } else { (plain.type_char(), 1) };
                let bytes = plain.size_field() as usize / parts;
                let Some(ty) = widened(kind, bytes) else {
                    return invalid(format!("{place} {}, which no Sarek type holds exactly", dtype.descr()));
                };
                for _ in 0..parts {
                    let is_big_endian = plain.endianness() == Endianness::Big;
                    self.leaves.push(Leaf { offset: self.bytes, kind, bytes, is_big_endian, ty });
                    self.bytes += bytes;
                }
                let both = || ["re", "im"].map(|name| member(name.into(), Type::Scalar(ty))).into();
                Ok(if is_complex { records(format!("complex{}", ty.bits()).into(), both()) } else { Type::Scalar(ty) })
            }
            DType::Array(count, _) if !(1..=MOST_SCALARS as u64).contains(count) => {
                invalid(format!("{place} {count} long"))
            }
            DType::Array(count, each) => {
                let mut parts =
                    (0..*count).map(|_| self.add(each, place, name, records)).collect::<io::Result<Vec<_>>>()?;
                Ok(if *count == 1 { parts.remove(0) } else { Type::compound(Head::Tuple, parts) })
            }
            DType::Record(fields) => {
                let mut members: Vec<Member> = vec![];
                for field in fields {
                    if is_padding(field) {
                        self.bytes += field.dtype.num_bytes().unwrap_or(0).min(u32::MAX as usize);
                        continue;
                    }
                    let own = identifier(&field.name);
                    if own.is_empty() || members.iter().any(|earlier| earlier.name == own) {
                        return invalid(format!("its field `{}` has no name of its own in Sarek", field.name));
                    }
                    let ty = self.add(
                        &field.dtype,
                        &format!("its field `{}` is", field.name),
                        &format!("{name}_{own}"),
                        records,
                    )?;
                    members.push(member(own, ty));
                }
                if members.is_empty() {
                    invalid("its records have no fields")
                } else {
                    Ok(records(identifier(name), members))
                }
            }
        }
    }
}

fn widened(kind: TypeChar, bytes: usize) -> Option<ScalarType> {
    Some(match (kind, bytes) {
        (TypeChar::Bool, 1) => ScalarType::Bool,
        (TypeChar::Uint, 1) => ScalarType::U8,
        (TypeChar::Int, 1 | 2 | 4) | (TypeChar::Uint, 2) => ScalarType::I32,
        (TypeChar::Int, 8) | (TypeChar::Uint, 4 | 8) => ScalarType::I64,
        (TypeChar::Float, 2 | 4) => ScalarType::F32,
        (TypeChar::Float, 8) => ScalarType::F64,
        _ => return None,
    })
}

impl Leaf {
    /// Whether any bits of it are its Sarek value, but for the order of their bytes.
    pub fn has_own_width(&self) -> bool {
        (matches!(self.kind, TypeChar::Int | TypeChar::Float) || self.ty == ScalarType::U8)
            && self.bytes == self.ty.bytes()
    }

    pub fn make_little_endian(&self, items: &mut [u8], item_bytes: usize) {
        let places = items.chunks_mut(item_bytes).map(|item| &mut item[self.offset..]);
        match (self.is_big_endian, self.bytes) {
            (true, 4) => places.for_each(|own| own[..4].reverse()),
            (true, 8) => places.for_each(|own| own[..8].reverse()),
            _ => {}
        }
    }

    pub fn read(&self, item: &[u8]) -> io::Result<Scalar> {
        let join = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let (own, unused) = (item[self.offset..][..self.bytes].iter(), 64 - 8 * self.bytes);
        let bits = if self.is_big_endian { own.fold(0, join) } else { own.rev().fold(0, join) };
        Ok(match self.kind {
            TypeChar::Bool => Scalar::bool(bits != 0),
            TypeChar::Int => Scalar::integer(self.ty, (bits << unused) as i64 >> unused),
            TypeChar::Uint if bits > i64::MAX as u64 => {
                return invalid(format!("it holds {bits}, which does not fit in `int64`"));
            }
            TypeChar::Float if self.bytes == 2 => Scalar::float(self.ty, half::f16::from_bits(bits as u16).into()),
            _ => Scalar { ty: self.ty, bits },
        })
    }
}

/// As a header has it, with C's padding spelled out.
pub(super) fn description(ty: &Type) -> String {
    let (layout, declared) = (Layout::of(ty), ty.declared());
    let names: Vec<_> =
        declared.into_iter().flat_map(|own| &own.members).map(|member| member.name.to_string()).collect();
    match (ty.scalar(), ty.components().unwrap_or_default()) {
        (Some(ScalarType::Bool), _) => "'|b1'".into(),
        (Some(ScalarType::U8), _) => "'|u1'".into(),
        (Some(own), _) => format!("'<{}{}'", if own.is_float() { 'f' } else { 'i' }, own.bytes()),
        (None, [Type::Scalar(re), Type::Scalar(im)]) if names == ["re", "im"] && re == im && re.is_float() => {
            format!("'<c{}'", layout.size())
        }
        (None, parts) => {
            let (mut fields, mut end) = (vec![], 0_usize);
            let padding = |from: usize, to: usize| (from < to).then(|| format!("('', '|V{}')", to - from));
            let names = names.into_iter().chain((0..).map(|number| format!("f{number}")));
            for (name, part) in names.zip(parts).filter(|(_, part)| Layout::of(part).size() > 0) {
                let start = end.next_multiple_of(Layout::of(part).alignment());
                fields.extend(padding(end, start).into_iter().chain([format!("({name:?}, {})", description(part))]));
                end = start + Layout::of(part).size();
            }
            fields.extend(padding(end, layout.size()));
            format!("[{}]", fields.join(", "))
        }
    }
}
