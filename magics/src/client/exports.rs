//! What Sarek has for a Rust cell that is about to be compiled.

use sarek::globals::Definition;
use sarek::types::{Head, Type};
use sarek::{ScalarType, Span};
use spoc_client::wire;

use super::convert::{value_at, wire_type};

/// What Sarek has that Rust has not seen yet.
#[derive(Default)]
pub struct Exports {
    pub values: Vec<Export>,
    /// Sarek's record types, the latest first.
    pub records: Vec<wire::Type>,
}

pub struct Export {
    pub name: String,
    pub kind: ExportKind,
}

pub enum ExportKind {
    /// A number or a record.
    Copied(wire::Type),
    Vector(wire::Type),
    Kernel,
    /// A value that Rust cannot hold, which replaces an older variable of the same name in Rust.
    Opaque,
}

/// The names that a Rust cell is about to stop sharing with Sarek.
#[derive(Default)]
pub struct RustCell {
    pub opaque: Vec<String>,
    /// The names of the cell's functions and other items.
    pub items: Vec<String>,
}

/// Returns the type at which Rust sees a definition. A literal that does not fit its default type gets a 64-bit one.
pub(super) fn exported_type(definition: &Definition) -> Type {
    let shown = definition.type_for_callers();
    let fits = value_at(definition, &shown, Span::NOWHERE).is_ok();
    let wide = if shown.scalar().is_some_and(|ty| ty.is_float()) { ScalarType::F64 } else { ScalarType::I64 };
    if fits { shown } else { Type::Scalar(wide) }
}

impl ExportKind {
    /// Says how a definition is passed to Rust, or returns `None` if it cannot be.
    pub(super) fn of(definition: &Definition) -> Option<ExportKind> {
        match exported_type(definition) {
            ty @ (Type::Scalar(_) | Type::Declared(_)) => wire_type(&ty).map(ExportKind::Copied),
            Type::Compound(Head::Kernel, _) => Some(ExportKind::Kernel),
            other => wire_type(other.element()?).map(ExportKind::Vector),
        }
    }
}

/// How a Rust cell has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum RustEnding {
    Ran,
    /// The cell ran in part, and Rust may have forgotten variables.
    Failed,
    /// Rust's variables are as they were before the cell.
    Undone,
    /// Rust has no variables any more.
    Lost,
}
