//! The values that pass between Sarek and the other language.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sarek::globals::Globals;
use sarek::types::{Head, Member, Type};
use sarek::{Scalar, ScalarType, Sizes};
use spoc_runtime::{Address, Side};

pub enum Datum {
    /// These two behave as literals.
    Integer(i128),
    Float(f64),
    Number(Scalar),
    Text(String),
    /// With no parts, it is `()`.
    Tuple(Vec<Datum>),
    List(Vec<Datum>),
    Record(Vec<(String, Datum)>),
    /// It only goes in.
    Array(Box<Array>),
    /// Something that the guest holds, by its handle. Coming out, it is one of the three that follow.
    Held(u64),
    Vector {
        handle: u64,
        element: Option<ElementType>,
        sizes: Sizes,
        side: Side,
        address: Option<Address>,
        heading: String,
    },
    Function {
        handle: u64,
        name: String,
        ty: String,
    },
    Opaque {
        handle: u64,
        ty: String,
    },
}

pub struct Call {
    pub function: u64,
    /// The labelled ones come last.
    pub arguments: Vec<Datum>,
    pub labels: Vec<String>,
    /// A selector. With none, the work runs where the arrays are.
    pub device: Option<String>,
    /// Where the vectors in the result are wanted.
    pub side: Option<Side>,
    /// Whether to wait for the work. By default, that is done only if it could fail.
    pub waits: Option<bool>,
}

/// Elements that lie one after another, each as C would lay it out.
pub struct Array {
    address: Address,
    pub(super) element: ElementType,
    pub(super) sizes: Sizes,
    pub(super) lease: Arc<Lease>,
}

impl Array {
    /// # Safety
    /// The address must be aligned, and must hold these elements until the lease is dropped or revoked.
    pub unsafe fn new(address: Address, element: ElementType, sizes: Sizes, lease: Arc<Lease>) -> Array {
        Array { address, element, sizes, lease }
    }

    pub fn address(&self) -> Address {
        self.address
    }
}

/// The guest holds one for as long as it may use an array.
pub struct Lease {
    /// What keeps the memory alive.
    pub keeper: Box<dyn Any + Send + Sync>,
    /// The other language sets this when the memory has gone.
    pub is_revoked: AtomicBool,
    /// The guest sets this.
    pub is_written: AtomicBool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ElementType {
    Scalar(ScalarType),
    Tuple(Vec<ElementType>),
    Record(Vec<(String, ElementType)>),
}

/// The CUDA stream on which the other language is working.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stream {
    pub device: usize,
    pub handle: u64,
    /// It is never destroyed.
    pub lasts: bool,
}

impl ElementType {
    /// `None` if it has a variant in it.
    pub(super) fn of(ty: &Type) -> Option<ElementType> {
        Some(match ty {
            Type::Scalar(scalar) => ElementType::Scalar(*scalar),
            Type::Declared(record) if !record.is_variant => {
                let field = |own: &Member| Some((own.name.to_string(), ElementType::of(&own.ty)?));
                ElementType::Record(record.members.iter().map(field).collect::<Option<_>>()?)
            }
            _ => ElementType::Tuple(ty.parts(Head::Tuple)?.iter().map(ElementType::of).collect::<Option<_>>()?),
        })
    }

    /// It declares any record that Sarek does not have yet.
    pub(super) fn in_sarek(&self, globals: &mut Globals) -> Type {
        match self {
            ElementType::Scalar(scalar) => Type::Scalar(*scalar),
            ElementType::Tuple(parts) => Type::compound(Head::Tuple, parts.iter().map(|part| part.in_sarek(globals))),
            ElementType::Record(fields) => {
                let member = |(name, ty): &(String, ElementType)| Member {
                    name: name[..].into(),
                    is_mutable: true,
                    ty: ty.in_sarek(globals),
                };
                let (members, names): (_, Vec<_>) =
                    (fields.iter().map(member).collect(), fields.iter().map(|own| &*own.0).collect());
                globals.record_like(names.join("_").into(), members)
            }
        }
    }
}
