//! How a vector's elements lie in memory: as C would lay them out.

use serde::{Deserialize, Serialize};

use crate::ScalarType;
use crate::types::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    Scalar(ScalarType),
    /// Fields of no size are left out.
    Struct {
        name: String,
        names: Vec<String>,
        parts: Vec<Layout>,
    },
}

/// A power of two, in bytes, that is known to divide an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Alignment(u8);

impl Alignment {
    /// The widest access of any device, which all of spoc's own allocations allow. Code gains nothing from more, so
    /// better aligned vectors share their compilations.
    pub const FULL: Alignment = Alignment(16);

    pub fn of_address(address: u64) -> Alignment {
        Alignment(1 << address.trailing_zeros().min(Alignment::FULL.0.ilog2()))
    }

    /// The least that these elements need.
    pub fn of_elements(layout: &Layout) -> Alignment {
        Alignment::of_address(layout.alignment() as u64)
    }

    pub fn bytes(self) -> usize {
        self.0.into()
    }
}

/// One scalar within an element.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub ty: ScalarType,
    pub offset: usize,
    /// The field's number in each enclosing struct.
    pub path: Vec<usize>,
}

impl Layout {
    /// For a type of the class `data`.
    pub fn of(ty: &Type) -> Layout {
        match ty {
            Type::Scalar(scalar) => Layout::Scalar(*scalar),
            _ => {
                let declared = ty.declared();
                let tag = declared.filter(|own| own.is_variant).map(|_| "tag".to_string());
                let members =
                    declared.into_iter().flat_map(|own| &own.members).map(|member| member.name.to_lowercase());
                let names = tag.into_iter().chain(members).chain((0..).map(|number| format!("f{number}")));
                let components = ty.components().unwrap_or_else(|| unreachable!("`{ty}` is not in the class `data`"));
                let parts = names.zip(components.iter().map(Layout::of));
                let (names, parts) = parts.filter(|(_, part)| part.size() > 0).unzip();
                Layout::Struct { name: declared.map_or("tuple".into(), |own| own.name.to_string()), names, parts }
            }
        }
    }

    pub fn alignment(&self) -> usize {
        match self {
            Layout::Scalar(scalar) => scalar.bytes(),
            Layout::Struct { parts, .. } => parts.iter().map(Layout::alignment).max().unwrap_or(1),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Layout::Scalar(scalar) => scalar.bytes(),
            Layout::Struct { parts, .. } => {
                let end = parts.iter().fold(0_usize, |at, part| at.next_multiple_of(part.alignment()) + part.size());
                end.next_multiple_of(self.alignment())
            }
        }
    }

    /// Its scalars, in order.
    pub fn fields(&self) -> Vec<Field> {
        match self {
            Layout::Scalar(ty) => vec![Field { ty: *ty, offset: 0, path: vec![] }],
            Layout::Struct { parts, .. } => {
                let mut fields = vec![];
                let mut start = 0_usize;
                for (number, part) in parts.iter().enumerate() {
                    start = start.next_multiple_of(part.alignment());
                    fields.extend(part.fields().into_iter().map(|field| Field {
                        offset: start + field.offset,
                        path: [number].into_iter().chain(field.path).collect(),
                        ..field
                    }));
                    start += part.size();
                }
                fields
            }
        }
    }
}
