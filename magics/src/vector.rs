//! A runtime vector with its Sarek type, and its elements as values.

use std::any::Any;
use std::ops::Range;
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

/// A vector of scalars in host memory.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub ty: ScalarType,
    pub bytes: &'a [u8],
}

impl Numbers<'_> {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.ty.bytes()
    }

    pub fn get(&self, index: usize) -> Scalar {
        Scalar::read(self.ty, &self.bytes[index * self.ty.bytes()..])
    }

    #[inline]
    pub fn each(&self, range: Range<usize>, mut visit: impl FnMut(f64)) {
        let bytes = &self.bytes[range.start * self.ty.bytes()..range.end * self.ty.bytes()];
        match self.ty {
            ScalarType::Bool | ScalarType::U8 => bytes.iter().for_each(|byte| visit((*byte).into())),
            ScalarType::I32 => bytes.as_chunks().0.iter().for_each(|word| visit(i32::from_le_bytes(*word).into())),
            ScalarType::I64 => bytes.as_chunks().0.iter().for_each(|word| visit(i64::from_le_bytes(*word) as f64)),
            ScalarType::F32 => bytes.as_chunks().0.iter().for_each(|word| visit(f32::from_le_bytes(*word).into())),
            ScalarType::F64 => bytes.as_chunks().0.iter().for_each(|word| visit(f64::from_le_bytes(*word))),
        }
    }

    pub fn statistics(&self, range: Range<usize>) -> Statistics {
        let mut found = Statistics::NONE;
        let count = range.len();
        self.each(range, |value| {
            if value.is_finite() {
                found.low = if value < found.low { value } else { found.low };
                found.high = if value > found.high { value } else { found.high };
                found.scaled_sum += value * Statistics::SUM_SCALE;
            } else if value.is_nan() {
                found.nans += 1;
            } else {
                found.infinities += 1;
            }
        });
        Statistics { finite: count - found.nans - found.infinities, ..found }
    }
}

/// `low`, `high` and the mean are of the finite values.
#[derive(Clone, Copy)]
pub(crate) struct Statistics {
    pub low: f64,
    pub high: f64,
    scaled_sum: f64,
    pub finite: usize,
    pub nans: usize,
    pub infinities: usize,
}

impl Statistics {
    pub const NONE: Statistics =
        Statistics { low: f64::INFINITY, high: f64::NEG_INFINITY, scaled_sum: 0.0, finite: 0, nans: 0, infinities: 0 };
    /// A power of two that keeps the sum of the largest floats finite.
    const SUM_SCALE: f64 = 1.0 / (1_u64 << 40) as f64;

    pub fn merge(self, other: Statistics) -> Statistics {
        Statistics {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            scaled_sum: self.scaled_sum + other.scaled_sum,
            finite: self.finite + other.finite,
            nans: self.nans + other.nans,
            infinities: self.infinities + other.infinities,
        }
    }

    pub fn mean(&self) -> f64 {
        self.scaled_sum / self.finite as f64 / Statistics::SUM_SCALE
    }

    /// "3 NaN and 1 infinite", if there are any.
    pub fn left_out(&self) -> Option<String> {
        let kinds = [(self.nans, "NaN"), (self.infinities, "infinite")].into_iter().filter(|(count, _)| *count > 0);
        Some(kinds.map(|(count, kind)| format!("{count} {kind}")).collect::<Vec<_>>().join(" and "))
            .filter(|t| !t.is_empty())
    }
}
