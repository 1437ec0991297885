//! What a vector can hold.

use crate::wire::{Datum, Type};
use crate::{bf16, f16};

/// # Safety
/// The type has C's layout for the Sarek type that it describes, and zeros are one of its values.
pub unsafe trait Element: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    fn describe() -> Type;
    #[doc(hidden)]
    fn to_datum(self) -> Datum;
    #[doc(hidden)]
    fn from_datum(datum: &Datum) -> Option<Self>;
}

/// Each row has a type, its name in Sarek, how it becomes a datum, and the data that it can hold exactly.
macro_rules! scalars {
    ($($ty:ty, $name:literal, $to_datum:expr, { $($pattern:pat => $value:expr),+ })*) => {$(
        // SAFETY: it is the scalar of that name.
        unsafe impl Element for $ty {
            fn describe() -> Type {
                Type::Scalar($name.into())
            }

            fn to_datum(self) -> Datum {
                $to_datum(self)
            }

            fn from_datum(datum: &Datum) -> Option<Self> {
                match *datum {
                    $($pattern => $value,)+
                    _ => None,
                }
            }
        }
    )*};
}

scalars! {
    bool, "bool", Datum::Bool, { Datum::Bool(value) => Some(value) }
    f16, "float16", |own: f16| Datum::Float16(own.to_bits()), { Datum::Float16(bits) => Some(f16::from_bits(bits)) }
    bf16, "bfloat16", |own: bf16| Datum::BFloat16(own.to_bits()), {
        Datum::BFloat16(bits) => Some(bf16::from_bits(bits))
    }
    f32, "float32", Datum::Float32, {
        Datum::Float32(value) => Some(value),
        Datum::Float16(bits) => Some(f16::from_bits(bits).to_f32()),
        Datum::BFloat16(bits) => Some(bf16::from_bits(bits).to_f32())
    }
    f64, "float64", Datum::Float64, {
        Datum::Float64(value) => Some(value),
        ref narrower @ (Datum::Float32(_) | Datum::Float16(_) | Datum::BFloat16(_)) => {
            f32::from_datum(narrower).map(f64::from)
        }
    }
}

macro_rules! integers {
    ($($ty:ty: $name:literal),*) => {
        scalars! {$(
            $ty, $name, |own: $ty| Datum::Integer(own.into()), { Datum::Integer(value) => value.try_into().ok() }
        )*}
    };
}
integers!(i8: "int8", i16: "int16", i32: "int32", i64: "int64");
integers!(u8: "uint8", u16: "uint16", u32: "uint32", u64: "uint64");

/// The body of an `unsafe impl Element` for a `#[repr(C)]` struct: its name in Sarek, then its fields in order.
///
/// ```
/// #[repr(C)]
/// #[derive(Clone, Copy)]
/// struct Body { mass: f32, x: f64 }
///
/// unsafe impl spoc_client::Element for Body {
///     spoc_client::record_fields!("body", mass: f32, x: f64);
/// }
/// ```
#[macro_export]
macro_rules! record_fields {
    ($name:literal, $($field:ident: $ty:ty),+) => {
        fn describe() -> $crate::wire::Type {
            let fields = vec![$((stringify!($field).into(), <$ty as $crate::Element>::describe())),+];
            $crate::wire::Type::Record($name.into(), fields)
        }

        fn to_datum(self) -> $crate::wire::Datum {
            let ty = <Self as $crate::Element>::describe();
            $crate::wire::Datum::Record(ty, vec![$($crate::Element::to_datum(self.$field)),+])
        }

        fn from_datum(datum: &$crate::wire::Datum) -> Option<Self> {
            let $crate::wire::Datum::Record(ty, fields) = datum else { return None };
            let mut fields = fields.iter().filter(|_| ty.is_like(&<Self as $crate::Element>::describe()));
            Some(Self { $($field: $crate::Element::from_datum(fields.next()?)?),+ })
        }
    };
}

macro_rules! tuples {
    ($($name:ident: $($part:ident $number:tt),+;)*) => {$(
        /// A Sarek tuple in a vector. Rust's own tuples have no fixed layout.
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name<$($part),+>($(pub $part),+);

        // SAFETY: a Sarek tuple is laid out as a C struct of its parts.
        unsafe impl<$($part: Element),+> Element for $name<$($part),+> {
            fn describe() -> Type {
                Type::Tuple(vec![$($part::describe()),+])
            }

            fn to_datum(self) -> Datum {
                Datum::Tuple(vec![$(self.$number.to_datum()),+])
            }

            fn from_datum(datum: &Datum) -> Option<Self> {
                let Datum::Tuple(parts) = datum else { return None };
                (parts.len() == [$($number),+].len()).then_some(())?;
                Some($name($($part::from_datum(&parts[$number])?),+))
            }
        }
    )*};
}

tuples! {
    Tuple2: A 0, B 1;
    Tuple3: A 0, B 1, C 2;
    Tuple4: A 0, B 1, C 2, D 3;
}

impl Type {
    /// The same but for the names of fields, which Rust may have to spell in its own way.
    pub fn is_like(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Tuple(own), Type::Tuple(others)) => {
                own.len() == others.len() && own.iter().zip(others).all(|(a, b)| a.is_like(b))
            }
            (Type::Record(name, own), Type::Record(other_name, others)) => {
                name == other_name
                    && own.len() == others.len()
                    && own.iter().zip(others).all(|(a, b)| a.1.is_like(&b.1))
            }
            _ => self == other,
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Type::Scalar(name) | Type::Record(name, _) => f.write_str(name),
            Type::Tuple(parts) => write!(f, "({})", parts.iter().map(Type::to_string).collect::<Vec<_>>().join(" * ")),
        }
    }
}
