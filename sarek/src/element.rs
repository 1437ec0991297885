//! A vector's elements, as bytes and as values.

use std::rc::Rc;

use crate::layout::{Field, Layout};
use crate::types::Type;
use crate::value::Value;
use crate::{Scalar, ScalarType};

/// An element's type, with where its scalars lie.
#[derive(Clone, Debug)]
pub struct Element {
    pub ty: Type,
    pub size: usize,
    pub fields: Rc<[Field]>,
}

impl Element {
    /// The element of a vector of this type.
    pub fn of_vector(ty: &Type) -> Element {
        Element::new(ty.element().expect("the type checker has made it a vector"))
    }

    pub fn new(ty: &Type) -> Element {
        let layout = Layout::of(ty);
        Element { ty: ty.clone(), size: layout.size(), fields: layout.fields().into() }
    }

    /// Whether it is a record of the four bytes of a pixel.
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
        let scalars = value.leaves().into_iter().filter_map(Value::scalar);
        self.fields.iter().zip(scalars).for_each(|(field, scalar)| scalar.write(&mut bytes[field.offset..]));
    }
}

/// Makes a value of a type that a vector can hold, from its scalars in order.
pub fn build(ty: &Type, scalar: &mut impl FnMut(ScalarType) -> Scalar) -> Value {
    match ty.components() {
        Some(parts) => Value::tuple(parts.iter().map(|part| build(part, scalar)).collect()),
        None => ty.scalar().map_or(Value::Unit, |ty| Value::Scalar(scalar(ty))),
    }
}
