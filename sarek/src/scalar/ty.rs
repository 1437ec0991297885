//! The scalar types, each described by its kind and its width.
//!
//! Code that depends on a type asks for these facts wherever it can, so that a new row in the table needs little else.

#![deny(clippy::wildcard_enum_match_arm)]

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a scalar's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarKind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

/// How many bits a scalar takes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    W8,
    W16,
    W32,
    W64,
}

impl Width {
    pub const fn bytes(self) -> usize {
        match self {
            Width::W8 => 1,
            Width::W16 => 2,
            Width::W32 => 4,
            Width::W64 => 8,
        }
    }
}

macro_rules! scalar_types {
    ($($ty:ident: $name:literal, $kind:ident, $width:ident;)*) => {
        /// A type has a name of its own, because two formats of float may share a kind and a width. The types have no
        /// order: compare their widths, or ask `holds_all_of`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum ScalarType {
            $($ty),*
        }

        impl ScalarType {
            pub const ALL: [ScalarType; [$($name),*].len()] = [$(Self::$ty),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$ty => $name),* }
            }

            #[inline]
            pub const fn kind(self) -> ScalarKind {
                match self { $(Self::$ty => ScalarKind::$kind),* }
            }

            #[inline]
            pub const fn width(self) -> Width {
                match self { $(Self::$ty => Width::$width),* }
            }
        }

        $(const _: () = assert!(Width::$width.bytes() <= size_of::<u64>(), "a `Scalar` keeps its bits in a `u64`");)*
    };
}

scalar_types! {
    Bool: "bool", Bool, W8;
    I8: "int8", Signed, W8;
    U8: "uint8", Unsigned, W8;
    I16: "int16", Signed, W16;
    U16: "uint16", Unsigned, W16;
    I32: "int32", Signed, W32;
    U32: "uint32", Unsigned, W32;
    I64: "int64", Signed, W64;
    U64: "uint64", Unsigned, W64;
    F16: "float16", Float, W16;
    BF16: "bfloat16", Float, W16;
    F32: "float32", Float, W32;
    F64: "float64", Float, W64;
}

impl ScalarType {
    pub const fn bytes(self) -> usize {
        self.width().bytes()
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    pub const fn is_float(self) -> bool {
        matches!(self.kind(), ScalarKind::Float)
    }

    /// Whether it is a float that is only stored, and whose arithmetic is done in `float32`.
    pub const fn is_narrow_float(self) -> bool {
        self.is_float() && self.bits() < 32
    }

    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), ScalarKind::Unsigned | ScalarKind::Signed)
    }

    /// Whether the type has negative values.
    pub const fn is_signed(self) -> bool {
        matches!(self.kind(), ScalarKind::Signed | ScalarKind::Float)
    }

    /// The least and greatest result of `Scalar::to_i128`, which is exact for every type but a float.
    #[inline]
    pub const fn bounds(self) -> (i128, i128) {
        match self.kind() {
            ScalarKind::Bool => (0, 1),
            ScalarKind::Unsigned => (0, (1 << self.bits()) - 1),
            ScalarKind::Signed => (-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1),
            ScalarKind::Float => (i64::MIN as i128, i64::MAX as i128),
        }
    }

    /// Whether `value` lies within `bounds`.
    pub fn holds(self, value: i128) -> bool {
        let (least, greatest) = self.bounds();
        (least..=greatest).contains(&value)
    }

    /// Whether neither type is a float, and converting from `other` changes no value.
    pub fn holds_all_of(self, other: ScalarType) -> bool {
        let ((low, high), (other_low, other_high)) = (self.bounds(), other.bounds());
        !self.is_float() && !other.is_float() && low <= other_low && other_high <= high
    }

    /// Whichever of two integer types holds all the values of both, if one does.
    pub fn wider(self, other: ScalarType) -> Option<ScalarType> {
        [self, other].into_iter().find(|ty| ty.holds_all_of(self) && ty.holds_all_of(other))
    }

    /// The signed integer type of this width, through which a float's bits are read and written.
    pub const fn bit_pattern(self) -> ScalarType {
        match self.width() {
            Width::W8 => Self::I8,
            Width::W16 => Self::I16,
            Width::W32 => Self::I32,
            Width::W64 => Self::I64,
        }
    }

    /// The unsigned integer type of this width.
    pub const fn unsigned(self) -> ScalarType {
        match self.width() {
            Width::W8 => Self::U8,
            Width::W16 => Self::U16,
            Width::W32 => Self::U32,
            Width::W64 => Self::U64,
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    #[test]
    fn an_integers_bounds_agree_with_its_kind_and_width() {
        for ty in ScalarType::ALL.into_iter().filter(|ty| ty.is_integer()) {
            let (least, greatest) = ty.bounds();
            assert_eq!(least < 0, ty.is_signed(), "{ty}");
            assert_eq!(greatest - least + 1, 1 << ty.bits(), "{ty}");
            let read_back = [least, greatest].map(|end| Scalar::integer(ty, end as i64).to_i128());
            assert_eq!(read_back, [least, greatest], "{ty}");
        }
    }

    #[test]
    fn the_wider_type_is_the_one_that_loses_no_value() {
        use ScalarType::*;
        assert_eq!([I32.wider(I64), I64.wider(I32), U8.wider(I32)], [Some(I64), Some(I64), Some(I32)]);
        assert_eq!([I64.wider(F32), I32.wider(U32), I8.wider(U64)], [None; 3]);
    }
}
