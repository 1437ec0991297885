//! The arguments of a call of a built-in. Their types have been checked, so a value of the wrong kind is a bug.

use sarek::tree::{Call, Node};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, ScalarType, Sizes, Span};

use super::sizes::checked_sizes;
use super::vector::TypedVector;
use crate::error::{Error, Result};

/// Extracts the number or truth value from a value that the type checker has found to be one.
pub fn scalar(value: &Value) -> Result<Scalar> {
    value.scalar().ok_or_else(|| Diagnostic::bug("a value that should be a number").into())
}

/// An argument's value, with what the user wrote for it.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub value: &'a Value,
    pub node: &'a Node,
}

pub struct Arguments<'a> {
    pub positional: Vec<Argument<'a>>,
    labelled: Vec<(&'static str, Argument<'a>)>,
    /// The place of the whole call.
    pub span: Span,
}

impl<'a> Argument<'a> {
    pub fn vector(self) -> Result<&'a TypedVector> {
        TypedVector::of(self.value).ok_or_else(|| Diagnostic::bug("an argument that is not a vector").into())
    }

    /// Returns the sizes of a vector argument. This works for a delayed vector too, without computing it.
    pub fn sizes(self) -> Result<Sizes> {
        let Value::Vector(vector) = self.value else {
            return Err(Diagnostic::bug("an argument that is not a vector").into());
        };
        Ok(vector.sizes())
    }

    /// Returns the rows and columns of a vector argument, or fails at `span` if it has only one axis.
    pub fn matrix(self, span: Span) -> Result<(u64, u64)> {
        let sizes = self.sizes()?;
        sizes.matrix().ok_or_else(|| Error::bad_call(sizes.too_few_axes(&self.described(), 2, span)))
    }

    /// Returns the parts of an argument that is an integer or a tuple of them.
    pub fn integers(self) -> Result<&'a [Value]> {
        let parts = Some(self.value.parts()).filter(|parts| parts.iter().all(|part| part.scalar().is_some()));
        parts.ok_or_else(|| self.error("this takes integers, and not tuples within a tuple"))
    }

    /// Reads the argument as a vector's sizes.
    pub fn extent(self) -> Result<Sizes> {
        if self.value.scalar().is_some() {
            return self.size().map(Sizes::flat);
        }
        let axes = self.integers()?.iter().map(|value| Argument { value, ..self }.size());
        checked_sizes(&axes.collect::<Result<Vec<_>>>()?, self.node.span)
    }

    pub fn scalar(self) -> Result<Scalar> {
        scalar(self.value)
    }

    pub fn text(self) -> Result<Name> {
        let Value::Text(text) = self.value else {
            return Err(Diagnostic::bug("an argument that is not a string").into());
        };
        Ok(text.clone())
    }

    /// Reads the argument as a size, and fails if it is negative or the result of an overflow.
    pub fn size(self) -> Result<u64> {
        if let Value::Wrapped(size, at) = self.value {
            let message = format!("this overflows `{}`, and its result is used as a size", size.ty);
            let mut error = Diagnostic::error(*at, message);
            if size.ty == ScalarType::I32 {
                error = error.note("compute it in `int64`, as in `65536L * 65536L`");
            }
            return Err(Error::bad_call(error));
        }
        let size = self.scalar()?;
        u64::try_from(size.to_i64())
            .map_err(|_| self.error(format!("a size cannot be negative, and this one is {size}")))
    }

    /// Makes an error that points at this argument.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::bad_call(Diagnostic::error(self.node.span, message))
    }

    /// Names the argument for a message: its variable in backticks if the user wrote one, or else "this vector".
    pub fn described(self) -> String {
        self.node
            .path()
            .filter(|_| !self.node.span.is_library())
            .map_or("this vector".into(), |name| format!("`{name}`"))
    }
}

impl<'a> Arguments<'a> {
    pub(crate) fn of(call: &'a Call, values: &'a [Value], span: Span) -> Arguments<'a> {
        let mut arguments = Arguments { positional: vec![], labelled: vec![], span };
        for ((value, node), label) in values.iter().zip(&call.arguments).zip(&call.labels) {
            match label {
                Some(label) => arguments.labelled.push((label, Argument { value, node })),
                None => arguments.positional.push(Argument { value, node }),
            }
        }
        arguments
    }

    /// Makes an error that points at the whole call.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::bad_call(Diagnostic::error(self.span, message))
    }

    /// The argument with this label, if it was given.
    pub fn label(&self, name: &str) -> Option<Argument<'a>> {
        self.labelled.iter().find(|(label, _)| *label == name).map(|(_, argument)| *argument)
    }
}

impl std::ops::Index<usize> for Arguments<'_> {
    type Output = Value;

    fn index(&self, position: usize) -> &Value {
        self.positional[position].value
    }
}
