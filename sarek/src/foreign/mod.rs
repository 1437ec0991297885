//! Kernels in CUDA C and OpenCL C, and their signatures in Sarek's types.

mod accessors;
mod confirm;
mod constant;
mod declaration;
mod definitions;
mod instances;
mod items;
mod macros;
mod numbers;
mod preprocess;
mod rewrite;
mod selection;
mod signature;
mod source;
mod supplied;
mod tokens;

pub use confirm::misreading;
pub(crate) use numbers::admits;
pub use signature::Found;
pub use source::{Files, Settings, Skipped, Source};
pub(crate) use tokens::names_in;

use std::rc::Rc;

use crate::layout::{Field, Layout};
use crate::types::{Head, Type};
use crate::{Name, ScalarType, Span};

#[derive(Debug)]
pub struct ForeignKernel {
    pub name: Name,
    pub span: Span,
    pub types: Vec<Type>,
    /// For messages.
    pub parameters: Vec<(Option<Name>, Span)>,
    pub origin: Origin,
}

#[derive(Debug)]
pub enum Origin {
    /// One for each dialect in which it was written.
    Cells(Vec<Entry>),
    /// Read at each launch's phrase, with the extension that the device needs.
    Files { stem: Name, entry: Name },
}

/// A kernel's definition in C.
#[derive(Clone, Debug)]
pub struct Entry {
    pub settings: Rc<Settings>,
    /// All the code around it.
    pub code: Span,
    /// With its namespaces, and the arguments of its template.
    pub path: String,
    pub name: Name,
    pub span: Span,
    pub parameters: Vec<Parameter>,
    /// From OpenCL's `reqd_work_group_size`.
    pub block: Option<[u64; 3]>,
    /// Unless a macro or a header has it.
    closing_brace: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Option<Name>,
    pub span: Span,
    pub ty: Type,
    pub passing: Passing,
    is_arithmetic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pointer {
    pub is_written: bool,
    pub alignment: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Passing {
    /// With the pointers that a struct holds, in order.
    Value(Vec<Pointer>),
    Pointer(Pointer),
    /// One of PyTorch's: a pointer, and then a size and a stride for each axis.
    Accessor {
        pointer: Pointer,
        rank: usize,
        index_bytes: usize,
    },
    /// OpenCL's `__local T*`, for which the launch gives a number of elements.
    Local {
        element_bytes: usize,
    },
}

impl Entry {
    pub fn types(&self) -> Vec<Type> {
        self.parameters.iter().map(|parameter| parameter.ty.clone()).collect()
    }

    /// Whether the two take the same bytes, in the same ways.
    pub fn is_called_like(&self, other: &Entry) -> bool {
        let field = |own: &Field| (own.offset, own.ty.bytes(), own.ty.is_float().then_some(own.ty));
        let form = |own: &Parameter| {
            let elements = leaves_in(&own.ty).into_iter().filter_map(Type::element).filter(|ty| !numbers::is_void(ty));
            let layouts = elements.chain([&own.ty]).map(layout_of);
            let layouts = layouts.map(|own| (own.size(), own.fields().iter().map(field).collect::<Vec<_>>()));
            (own.passing.clone(), layouts.collect::<Vec<_>>())
        };
        self.parameters.iter().map(form).eq(other.parameters.iter().map(form))
    }

    /// The types of the arguments that both kernels take, if their signatures differ at most in which signs they allow.
    pub fn types_shared_with(&self, other: &Entry) -> Option<Vec<Type>> {
        let stricter = |(own, other): (&Parameter, &Parameter)| match (&own.ty, &other.ty) {
            (own, other) if admits(other, own) => Some(own.clone()),
            (own, other) => admits(own, other).then(|| other.clone()),
        };
        let is_as_long = self.parameters.len() == other.parameters.len();
        is_as_long.then(|| self.parameters.iter().zip(&other.parameters).map(stricter).collect())?
    }
}

impl Parameter {
    /// Whether a value of this type has the bytes that it expects.
    pub fn takes(&self, ty: &Type) -> bool {
        is_laid_out_alike(&self.ty, ty)
    }
}

/// Gives a type that has the layout of one from a signature. Unlike that, it leaves no sign open, and has an address
/// for each vector.
pub fn as_stored(ty: &Type) -> Type {
    match ty.components() {
        Some(parts) => Type::compound(Head::Tuple, parts.iter().map(as_stored)),
        None if ty.element().is_some() => Type::Scalar(ScalarType::U64),
        None => ty.default_instance(),
    }
}

fn layout_of(ty: &Type) -> Layout {
    Layout::of(&as_stored(ty))
}

/// Its numbers and vectors, in order.
fn leaves_in(ty: &Type) -> Vec<&Type> {
    ty.components().map_or_else(|| vec![ty], |parts| parts.iter().flat_map(leaves_in).collect())
}

fn is_laid_out_alike(wanted: &Type, given: &Type) -> bool {
    let offsets = |ty| layout_of(ty).fields().into_iter().map(|field| field.offset);
    let are_alike = |(wanted, given): (&Type, &Type)| match (wanted.element(), given.element()) {
        (Some(wanted), Some(given)) => numbers::is_void(wanted) || is_laid_out_alike(wanted, given),
        _ => admits(wanted, given),
    };
    let (own, others) = (leaves_in(wanted), leaves_in(given));
    own.len() == others.len() && own.into_iter().zip(others).all(are_alike) && offsets(wanted).eq(offsets(given))
}
