//! The Sarek compiler: syntax → types → IR → passes → CUDA C or OpenCL C.
//!
//! It does no I/O and knows no driver.

pub mod assist;
pub mod builtins;
pub mod check;
pub mod deferred;
pub mod diagnostic;
pub mod element;
pub mod foreign;
pub mod format;
pub mod globals;
pub mod ir;
pub mod layout;
pub mod limits;
pub mod list;
pub mod lower;
pub mod namespace;
pub mod passes;
pub mod pipeline;
pub mod print;
pub mod scalar;
pub mod sizes;
mod slips;
pub mod source;
pub mod syntax;
pub mod tiles;
pub mod tree;
pub mod types;
pub mod value;

pub use diagnostic::Diagnostic;
pub use scalar::{Scalar, ScalarType};
pub use sizes::Sizes;
pub use source::{Sources, Span};

/// An identifier, cheap to copy.
pub type Name = std::rc::Rc<str>;
