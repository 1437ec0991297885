//! Values on their way to and from Sarek.

use std::fmt;
use std::sync::Arc;

use crate::connection::{self, Handle};
use crate::wire::{Datum, Request};
use crate::{Element, Error, Result, bf16, f16};

/// Any Sarek value. A number becomes the type that its use needs, if it fits.
#[derive(Clone)]
pub struct Value {
    pub(crate) datum: Datum,
    /// Keeps alive the vectors and kernels that it names.
    pub(crate) handles: Vec<Arc<Handle>>,
}

/// Runs Sarek phrases as a cell would, waits for them, and gives the value of a last expression.
pub fn sarek<T: FromSarek>(code: &str) -> Result<T> {
    sarek_with(code, &[])
}

/// As `sarek`, with more names that only this code sees.
pub fn sarek_with<T: FromSarek>(code: &str, locals: &[(&str, Value)]) -> Result<T> {
    T::from_sarek(evaluate(code, locals)?)
}

fn evaluate(code: &str, locals: &[(&str, Value)]) -> Result<Value> {
    let locals = locals.iter().map(|(name, value)| (name.to_string(), value.datum.clone())).collect();
    connection::evaluate(&Request::Evaluate(code.into(), locals))
}

impl Value {
    fn plain(datum: Datum) -> Value {
        Value { datum, handles: vec![] }
    }

    pub(crate) fn held(handle: &Arc<Handle>) -> Value {
        Value { datum: Datum::Held(handle.0), handles: vec![handle.clone()] }
    }

    /// Takes over the handles in an answer.
    pub(crate) fn adopt(datum: Datum) -> Value {
        match datum {
            Datum::Held(handle) => Value::held(&Arc::new(Handle(handle))),
            Datum::Tuple(parts) => Value::tuple(parts.into_iter().map(Value::adopt).collect()),
            other => Value::plain(other),
        }
    }

    pub(crate) fn tuple(parts: Vec<Value>) -> Value {
        let handles = parts.iter().flat_map(|part| part.handles.iter().cloned()).collect();
        Value { datum: Datum::Tuple(parts.into_iter().map(|part| part.datum).collect()), handles }
    }

    pub(crate) fn handle(&self) -> Option<&Arc<Handle>> {
        self.handles.iter().find(|handle| self.datum == Datum::Held(handle.0))
    }

    pub(crate) fn is_not(&self, wanted: &str) -> Error {
        let wanted = wanted.replace("spoc_client::narrow::", "");
        Error::new(format_args!("Sarek's value is {self:?}, which does not fit Rust's `{wanted}`"))
    }

    #[doc(hidden)]
    pub fn evcxr_display(&self) {
        if let Err(error) = connection::evaluate(&Request::Show(self.datum.clone())) {
            crate::notebook::fail(&error);
        }
    }
}

fn write_datum(datum: &Datum, f: &mut fmt::Formatter) -> fmt::Result {
    match datum {
        Datum::Bool(value) => write!(f, "{value}"),
        Datum::Integer(value) => write!(f, "{value}"),
        Datum::Float16(bits) => write!(f, "{:?}f16", f16::from_bits(*bits)),
        Datum::BFloat16(bits) => write!(f, "{:?}bf16", bf16::from_bits(*bits)),
        Datum::Float32(value) => write!(f, "{value:?}f32"),
        Datum::Float64(value) => write!(f, "{value:?}f64"),
        Datum::Text(text) => write!(f, "{text:?}"),
        Datum::Record(ty, _) => write!(f, "a `{ty}`"),
        Datum::Held(_) => f.write_str("a vector or a kernel"),
        Datum::Tuple(parts) => {
            f.write_str("(")?;
            for (position, part) in parts.iter().enumerate() {
                f.write_str(if position > 0 { ", " } else { "" })?;
                write_datum(part, f)?;
            }
            f.write_str(")")
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_datum(&self.datum, f)
    }
}

/// What `sarek` can return. `()` drops any value.
#[diagnostic::on_unimplemented(
    note = "say which type the Sarek value has: `let x: f32 = sarek(…)?`, or `sarek::<()>(…)`"
)]
pub trait FromSarek: Sized {
    fn from_sarek(value: Value) -> Result<Self>;
}

impl<T: Element> FromSarek for T {
    fn from_sarek(value: Value) -> Result<T> {
        T::from_datum(&value.datum).ok_or_else(|| value.is_not(std::any::type_name::<T>()))
    }
}

impl<T: Element> From<T> for Value {
    fn from(value: T) -> Value {
        Value::plain(value.to_datum())
    }
}

impl FromSarek for Value {
    fn from_sarek(value: Value) -> Result<Value> {
        Ok(value)
    }
}

impl FromSarek for () {
    fn from_sarek(_: Value) -> Result<()> {
        Ok(())
    }
}

impl From<()> for Value {
    fn from((): ()) -> Value {
        Value::tuple(vec![])
    }
}

impl FromSarek for String {
    fn from_sarek(value: Value) -> Result<String> {
        if let Datum::Text(text) = value.datum { Ok(text) } else { Err(value.is_not("String")) }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::plain(Datum::Text(text.into()))
    }
}

/// These cross as numbers, but no vector holds them.
macro_rules! pointer_sized {
    ($($ty:ty),*) => {$(
        impl FromSarek for $ty {
            fn from_sarek(value: Value) -> Result<$ty> {
                let fitted = if let Datum::Integer(number) = value.datum { number.try_into().ok() } else { None };
                fitted.ok_or_else(|| value.is_not(stringify!($ty)))
            }
        }

        impl From<$ty> for Value {
            fn from(number: $ty) -> Value {
                Value::plain(Datum::Integer(number as i128))
            }
        }
    )*};
}
pointer_sized!(isize, usize);

macro_rules! tuples {
    ($($($part:ident $number:tt),+;)*) => {$(
        impl<$($part: FromSarek),+> FromSarek for ($($part),+) {
            fn from_sarek(value: Value) -> Result<Self> {
                match &value.datum {
                    Datum::Tuple(parts) if parts.len() == [$($number),+].len() => {
                        Ok(($($part::from_sarek(Value { datum: parts[$number].clone(), handles: value.handles.clone() })?),+))
                    }
                    _ => Err(value.is_not(std::any::type_name::<Self>())),
                }
            }
        }

        impl<$($part: Into<Value>),+> From<($($part),+)> for Value {
            fn from(parts: ($($part),+)) -> Value {
                Value::tuple(vec![$(parts.$number.into()),+])
            }
        }
    )*};
}

tuples! {
    A 0, B 1;
    A 0, B 1, C 2;
    A 0, B 1, C 2, D 3;
}
