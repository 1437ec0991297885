//! The 16-bit floats, which stable Rust lacks. As in Sarek, an operation is computed in `f32` and rounded once.

#![allow(non_camel_case_types)]

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::iter::Sum;
use std::{fmt, ops};

const SIGN: u16 = 0x8000;

/// A format has a sign bit, then an exponent, and then this many bits of fraction.
#[derive(Clone, Copy)]
struct Format {
    fraction_bits: i32,
}

#[inline]
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    #[inline]
    const fn bias(self) -> i32 {
        (1 << (14 - self.fraction_bits)) - 1
    }

    #[inline]
    const fn infinity(self) -> u16 {
        !SIGN >> self.fraction_bits << self.fraction_bits
    }

    /// Gives the nearest value, and the even one of two that are equally near.
    #[inline]
    const fn round(self, value: f64) -> u16 {
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        if value.is_nan() {
            return sign | self.infinity() | 1 << (self.fraction_bits - 1);
        } else if exponent > self.bias() {
            return sign | self.infinity();
        }
        // Subnormal numbers are as far apart as the least normal ones.
        let exponent = if exponent < 1 - self.bias() { 1 - self.bias() } else { exponent };
        // Adding 2^52 makes the hardware round to a whole number of steps, which is then in the lowest bits.
        let steps = (value.abs() * power_of_two(self.fraction_bits - exponent) + power_of_two(52)).to_bits() as u16;
        // The leading bit of the steps adds to the exponent, and so does a carry.
        sign | ((((exponent + self.bias() - 1) as u16) << self.fraction_bits) + steps)
    }

    #[inline]
    const fn widen(self, bits: u16) -> f64 {
        let magnitude = bits & !SIGN;
        let value = if magnitude < self.infinity() {
            let doublings = (magnitude >> self.fraction_bits).saturating_sub(1);
            let steps = magnitude - (doublings << self.fraction_bits);
            steps as f64 * power_of_two(doublings as i32 + 1 - self.bias() - self.fraction_bits)
        } else if magnitude == self.infinity() {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & SIGN == 0 { value } else { -value }
    }

    /// The number to print. Unless a precision is asked for, it has the fewest digits that round to the same value, as
    /// in Sarek. A small whole number is left exact, since 4100 would be a puzzling way to write 4096.
    fn printed(self, bits: u16, f: &fmt::Formatter) -> f64 {
        let exact = self.widen(bits);
        if f.precision().is_some() || exact.fract() == 0.0 && exact.abs() < 1e7 {
            return exact;
        }
        let mut shortened = (0..9).filter_map(|decimals| format!("{exact:.decimals$e}").parse().ok());
        shortened.find(|short| self.round(*short) == bits).unwrap_or(exact)
    }
}

macro_rules! operators {
    ($name:ident: $($operator:ident $method:ident $assigning:ident $assign:ident),*) => {$(
        impl ops::$operator for $name {
            type Output = $name;

            #[inline]
            fn $method(self, other: $name) -> $name {
                $name::from_f32(ops::$operator::$method(self.to_f32(), other.to_f32()))
            }
        }

        impl ops::$assigning for $name {
            #[inline]
            fn $assign(&mut self, other: $name) {
                *self = ops::$operator::$method(*self, other);
            }
        }
    )*};
}

macro_rules! narrow_floats {
    ($($(#[$about:meta])* $name:ident: $fraction_bits:literal;)*) => {$(
        $(#[$about])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default)]
        pub struct $name(u16);

        impl $name {
            const FORMAT: Format = Format { fraction_bits: $fraction_bits };

            pub const INFINITY: $name = $name($name::FORMAT.infinity());
            pub const NEG_INFINITY: $name = $name(SIGN | $name::INFINITY.0);
            pub const NAN: $name = $name::from_f64(f64::NAN);
            /// The greatest finite value.
            pub const MAX: $name = $name($name::INFINITY.0 - 1);
            /// The least finite value.
            pub const MIN: $name = $name(SIGN | $name::MAX.0);
            /// The step from 1 to the next greater value.
            pub const EPSILON: $name = $name::from_f64(power_of_two(-$fraction_bits));

            /// Rounds to the nearest value, and to the even one at a tie.
            #[inline]
            pub const fn from_f32(value: f32) -> $name {
                $name::from_f64(value as f64)
            }

            /// Rounds once, which going through `f32` would not.
            #[inline]
            pub const fn from_f64(value: f64) -> $name {
                $name($name::FORMAT.round(value))
            }

            #[inline]
            pub const fn to_f32(self) -> f32 {
                self.to_f64() as f32
            }

            #[inline]
            pub const fn to_f64(self) -> f64 {
                $name::FORMAT.widen(self.0)
            }

            #[inline]
            pub const fn from_bits(bits: u16) -> $name {
                $name(bits)
            }

            #[inline]
            pub const fn to_bits(self) -> u16 {
                self.0
            }

            #[inline]
            pub const fn is_nan(self) -> bool {
                self.abs().0 > $name::INFINITY.0
            }

            #[inline]
            pub const fn is_finite(self) -> bool {
                self.abs().0 < $name::INFINITY.0
            }

            #[inline]
            pub const fn abs(self) -> $name {
                $name(self.0 & !SIGN)
            }
        }

        /// As in Sarek, the total is kept in `f32` and rounded at the end.
        impl<T: Borrow<$name>> Sum<T> for $name {
            fn sum<I: Iterator<Item = T>>(values: I) -> $name {
                $name::from_f32(values.fold(0.0, |total, value| total + value.borrow().to_f32()))
            }
        }

        impl From<$name> for f32 {
            #[inline]
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            #[inline]
            fn from(value: $name) -> f64 {
                value.to_f64()
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &$name) -> bool {
                self.to_f64() == other.to_f64()
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &$name) -> Option<Ordering> {
                self.to_f64().partial_cmp(&other.to_f64())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(&$name::FORMAT.printed(self.0, f), f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Debug::fmt(&$name::FORMAT.printed(self.0, f), f)
            }
        }

        impl ops::Neg for $name {
            type Output = $name;

            #[inline]
            fn neg(self) -> $name {
                $name(self.0 ^ SIGN)
            }
        }

        operators!($name: Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign);
        operators!($name: Div div DivAssign div_assign, Rem rem RemAssign rem_assign);
    )*};
}

narrow_floats! {
    /// Sarek's `float16`, which is IEEE 754's half precision.
    f16: 10;
    /// Sarek's `bfloat16`, which has the range of an `f32` and 8 significant bits.
    bf16: 7;
}
