//! The floats that are narrower than `float32`. Each is defined by two conversions, to `float32` and from it.
//!
//! Everything else is derived from those. An operation widens its operands, computes in `float32` and rounds the result.
//! A conversion from a wider type first rounds to odd, so that the two steps together round only once.

use half::{bf16, f16};

use super::meaning::Lane;

pub(super) trait NarrowFloat: Lane {
    /// This is exact.
    fn widen(self) -> f32;
    /// Gives the nearest value, and the even one of two that are equally near.
    fn round(value: f32) -> Self;
}

// The `const` conversions make no test of the processor, so a loop over them can be vectorised.
impl NarrowFloat for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self.to_f32_const()
    }

    #[inline(always)]
    fn round(value: f32) -> f16 {
        f16::from_f32_const(value)
    }
}

impl NarrowFloat for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self.to_f32_const()
    }

    #[inline(always)]
    fn round(value: f32) -> bf16 {
        bf16::from_f32_const(value)
    }
}

/// Rounding to odd truncates a number, and sets the last bit if anything was lost. A later rounding to fewer bits can
/// then still tell a tie from a number that was only near one.
pub(super) trait RoundToOdd {
    fn to_odd_single(self) -> f32;
}

impl RoundToOdd for f32 {
    #[inline(always)]
    fn to_odd_single(self) -> f32 {
        self
    }
}

impl RoundToOdd for f64 {
    #[inline(always)]
    fn to_odd_single(self) -> f32 {
        let nearest = self as f32;
        if f64::from(nearest) == self || self.is_nan() {
            return nearest;
        }
        let went_outward = f64::from(nearest).abs() > self.abs();
        f32::from_bits((nearest.to_bits() - u32::from(went_outward)) | 1)
    }
}

macro_rules! integers_to_odd {
    ($($integer:ty),*) => {$(
        impl RoundToOdd for $integer {
            #[inline(always)]
            fn to_odd_single(self) -> f32 {
                let magnitude = u64::from(self.abs_diff(0));
                let dropped = (u64::BITS - f32::MANTISSA_DIGITS).saturating_sub(magnitude.leading_zeros());
                let kept = magnitude >> dropped;
                let odd = (kept | u64::from(kept << dropped != magnitude)) << dropped;
                (odd as f32).copysign(self as f32)
            }
        }
    )*};
}
integers_to_odd!(i8, u8, i16, u16, i32, u32, i64, u64);
