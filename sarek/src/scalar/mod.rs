//! Scalar values, and the one meaning of each operation on them.

mod meaning;
mod narrow;
mod op;
mod ty;

use std::fmt;

pub use meaning::{Consumer, Lane, evaluate, with_meaning};
pub use op::{Math, Op};
use serde::{Deserialize, Serialize};
pub use ty::{ScalarKind, ScalarType, Width};

/// A typed bit pattern. Bits above the type's width are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    pub ty: ScalarType,
    pub bits: u64,
}

#[deny(clippy::wildcard_enum_match_arm)]
impl Scalar {
    pub fn zero(ty: ScalarType) -> Scalar {
        Scalar { ty, bits: 0 }
    }

    pub fn bool(value: bool) -> Scalar {
        Scalar { ty: ScalarType::Bool, bits: value.into() }
    }

    /// Wraps `value` to an integer type.
    pub fn integer(ty: ScalarType, value: i64) -> Scalar {
        Scalar { ty, bits: value as u64 & (u64::MAX >> (64 - ty.bits())) }
    }

    /// Rounds `value` to a float type.
    pub fn float(ty: ScalarType, value: f64) -> Scalar {
        assert!(ty.is_float(), "`{ty}` is no float");
        Scalar { ty: ScalarType::F64, bits: value.to_bits() }.convert(ty)
    }

    /// Converts to a number type, as that type's built-in does.
    #[inline]
    pub fn convert(self, to: ScalarType) -> Scalar {
        match (self.ty, to) {
            (ScalarType::F64, ScalarType::F32) => Scalar { ty: to, bits: (self.to_f64() as f32).to_bits().into() },
            _ if self.ty == to => self,
            _ => evaluate(Op::Convert(to), &[self]).expect("every scalar converts to every number type"),
        }
    }

    /// The float of this type that is next below 1.
    pub fn below_one(ty: ScalarType) -> Scalar {
        Scalar { ty, bits: Scalar::float(ty, 1.0).bits - 1 }
    }

    pub fn read(ty: ScalarType, memory: &[u8]) -> Scalar {
        let mut bytes = [0; 8];
        bytes[..ty.bytes()].copy_from_slice(&memory[..ty.bytes()]);
        Scalar { ty, bits: u64::from_le_bytes(bytes) }
    }

    pub fn write(self, memory: &mut [u8]) {
        memory[..self.ty.bytes()].copy_from_slice(&self.bits.to_le_bytes()[..self.ty.bytes()]);
    }

    pub fn is_true(self) -> bool {
        self.bits != 0
    }

    /// For an index, a size or a count. A `uint64` wraps, so code that takes any integer asks for `to_i128`.
    #[inline]
    pub fn to_i64(self) -> i64 {
        let unused = 64 - self.ty.bits();
        match self.ty.kind() {
            ScalarKind::Bool | ScalarKind::Unsigned => self.bits as i64,
            ScalarKind::Signed => (self.bits << unused) as i64 >> unused,
            ScalarKind::Float => self.to_f64() as i64,
        }
    }

    pub fn to_i128(self) -> i128 {
        if self.ty.is_signed() { self.to_i64().into() } else { self.bits.into() }
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match (self.ty.kind(), self.ty.width()) {
            (ScalarKind::Float, Width::W64) => f64::from_bits(self.bits),
            (ScalarKind::Float, Width::W32) => f32::from_bits(self.bits as u32).into(),
            (ScalarKind::Float, Width::W8 | Width::W16) => {
                f32::from_bits(self.convert(ScalarType::F32).bits as u32).into()
            }
            (ScalarKind::Signed, _) => self.to_i64() as f64,
            (ScalarKind::Bool | ScalarKind::Unsigned, _) => self.bits as f64,
        }
    }

    /// For a narrow float: the number with the fewest digits that rounds to it. A small whole number is left exact,
    /// since 4100 would be a puzzling way to write 4096.
    fn with_fewest_digits(self) -> f64 {
        let exact = self.to_f64();
        if exact.fract() == 0.0 && exact.abs() < 1e7 {
            return exact;
        }
        let mut shortened = (0..9).filter_map(|decimals| format!("{exact:.decimals$e}").parse().ok());
        shortened.find(|short| Scalar::float(self.ty, *short) == self).unwrap_or(exact)
    }
}

/// A float is the shortest text that reads back the same.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = if self.ty.is_narrow_float() { self.with_fewest_digits() } else { self.to_f64() };
        let plain = value == 0.0 || value.is_infinite() || (0.99999e-4..1e16).contains(&value.abs());
        match self.ty.kind() {
            ScalarKind::Bool => write!(f, "{}", self.is_true()),
            ScalarKind::Signed | ScalarKind::Unsigned => write!(f, "{}", self.to_i128()),
            ScalarKind::Float if value.is_nan() => f.write_str("nan"),
            ScalarKind::Float if self.ty == ScalarType::F32 && plain => write!(f, "{}", value as f32),
            ScalarKind::Float if self.ty == ScalarType::F32 => write!(f, "{:e}", value as f32),
            ScalarKind::Float if plain => write!(f, "{value}"),
            ScalarKind::Float => write!(f, "{value:e}"),
        }
    }
}
