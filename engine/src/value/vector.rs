//! A vector in the runtime, together with its Sarek type.

use std::any::Any;
use std::rc::Rc;

use sarek::element::Element;
use sarek::types::{Head, Type};
use sarek::value::{HostVector, Value, VectorForm};
use sarek::{Diagnostic, Sizes, Span};
use spoc_runtime::Vector;

use super::delayed::Delayed;
use super::sizes::checked_sizes;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct TypedVector {
    pub data: Vector,
    pub element: Element,
}

impl TypedVector {
    /// Returns the vector in a value, or `None` if the value is not a vector or is still delayed.
    pub fn of(value: &Value) -> Option<&TypedVector> {
        let Value::Vector(vector) = value else { return None };
        (&**vector as &dyn Any).downcast_ref().or_else(|| TypedVector::of(Delayed::of(value)?.stored.get()?))
    }

    pub fn into_value(self) -> Value {
        Value::Vector(Rc::new(self))
    }

    /// Gives this vector's element type to `data`, which is another view of the same memory.
    pub(crate) fn viewed_as(&self, data: Vector) -> Value {
        TypedVector { data, element: self.element.clone() }.into_value()
    }

    /// Views the vector with these sizes along its axes.
    pub fn shaped(&self, axes: &[u64], span: Span) -> Result<Value> {
        let sizes = checked_sizes(axes, span)?;
        let Some(data) = self.data.reshaped(sizes) else {
            let message = format!("{} cannot be laid out as {sizes}", self.sizes().in_words());
            return Err(Error::bad_call(Diagnostic::error(span, message)));
        };
        Ok(self.viewed_as(data))
    }

    pub fn sizes(&self) -> Sizes {
        self.data.sizes()
    }

    /// Describes the vector's type and size, as in "float32 vector of 1000 elements".
    pub fn heading(&self) -> String {
        format!("{} of {}", Type::buffer(Head::VectorSpace, self.element.ty.clone()), self.sizes().in_words())
    }
}

impl HostVector for TypedVector {
    fn form(&self) -> VectorForm {
        let is_wide = self.data.offset() + self.data.length() > i32::MAX as u64;
        VectorForm {
            element: self.element.ty.clone(),
            is_wide,
            has_offset: self.data.offset() != 0,
            alignment: self.data.alignment(),
        }
    }

    fn sizes(&self) -> Sizes {
        self.data.sizes()
    }

    fn offset(&self) -> u64 {
        self.data.offset()
    }
}
