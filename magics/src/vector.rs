//! A runtime vector with its Sarek type, and its elements as values.

use std::any::Any;
use std::rc::Rc;

use sarek::layout::{Field, Layout};
use sarek::types::Type;
use sarek::value::{HostVector, Value, VectorForm};
use sarek::{Scalar, ScalarType};
use spoc_runtime::Vector;

use crate::delayed::{Delayed, Sizes};

#[derive(Clone, Debug)]
pub(crate) struct Element {
    pub ty: Type,
    pub size: usize,
    pub fields: Rc<[Field]>,
}

#[derive(Clone, Debug)]
pub(crate) struct TypedVector {
    pub data: Vector,
    pub element: Element,
}

impl Element {
    pub fn new(ty: &Type) -> Element {
        let layout = Layout::of(ty);
        Element { ty: ty.clone(), size: layout.size(), fields: layout.fields().into() }
    }

    pub fn is_rgba(&self) -> bool {
        let is_bytes =
            self.size == 4 && self.fields.len() == 4 && self.fields.iter().all(|field| field.ty == ScalarType::U8);
        is_bytes
            && self
                .ty
                .declared()
                .is_some_and(|own| own.members.iter().map(|field| &*field.name).eq(["r", "g", "b", "a"]))
    }

    pub fn scalars(&self, bytes: &[u8]) -> impl Iterator<Item = Scalar> {
        self.fields.iter().map(|field| Scalar::read(field.ty, &bytes[field.offset..]))
    }

    /// The element at the start of `bytes`.
    pub fn decode(&self, bytes: &[u8]) -> Value {
        let mut scalars = self.scalars(bytes);
        build(&self.ty, &mut |ty| scalars.next().unwrap_or(Scalar::zero(ty)))
    }

    pub fn encode(&self, value: &Value, bytes: &mut [u8]) {
        self.fields.iter().zip(scalars_of(value)).for_each(|(field, scalar)| scalar.write(&mut bytes[field.offset..]));
    }
}

/// A value of a type of the class `data`, from its scalars in order.
pub(crate) fn build(ty: &Type, scalar: &mut impl FnMut(ScalarType) -> Scalar) -> Value {
    match ty.components() {
        Some(parts) => Value::tuple(parts.iter().map(|part| build(part, scalar)).collect()),
        None => ty.scalar().map_or(Value::Unit, |ty| Value::Scalar(scalar(ty))),
    }
}

/// Of a scalar or a tuple, in order.
pub(crate) fn scalars_of(value: &Value) -> Vec<Scalar> {
    match value {
        Value::Tuple(parts) => parts.iter().flat_map(scalars_of).collect(),
        other => other.scalar().into_iter().collect(),
    }
}

impl TypedVector {
    /// `None` too for a delayed vector that has not been computed.
    pub fn of(value: &Value) -> Option<&TypedVector> {
        let Value::Vector(vector) = value else { return None };
        (&**vector as &dyn Any).downcast_ref().or_else(|| Delayed::of(value)?.computed.get())
    }

    pub fn into_value(self) -> Value {
        Value::Vector(Rc::new(self))
    }

    pub fn viewed_as(&self, data: Vector) -> Value {
        TypedVector { data, element: self.element.clone() }.into_value()
    }

    /// "1000 elements", or "20 × 50 elements".
    pub fn size_text(&self) -> String {
        size_text((self.data.length(), self.data.shape()))
    }
}

pub(crate) fn size_text((length, shape): Sizes) -> String {
    shape.map_or_else(
        || sarek::diagnostic::counted(length, "element"),
        |(rows, cols)| format!("{rows} × {cols} elements"),
    )
}

impl HostVector for TypedVector {
    fn form(&self) -> VectorForm {
        let is_wide = self.data.offset() + self.data.length() > i32::MAX as u64;
        VectorForm { element: self.element.ty.clone(), is_wide, has_offset: self.data.offset() != 0 }
    }

    fn length(&self) -> u64 {
        self.data.length()
    }

    fn shape(&self) -> Option<(u64, u64)> {
        self.data.shape()
    }

    fn offset(&self) -> u64 {
        self.data.offset()
    }
}
