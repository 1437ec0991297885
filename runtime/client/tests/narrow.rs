//! The conversions of `f16` and `bf16`, at every value and on both sides of every tie.

use spoc_client::{bf16, f16};

/// A `float16`'s value, from the formula in IEEE 754.
fn value_of_f16(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.0);
    let magnitude = match exponent {
        0 => fraction * 2_f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1.0 + fraction) * 2_f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

fn value_of_bf16(bits: u16) -> f64 {
    f32::from_bits(u32::from(bits) << 16).into()
}

macro_rules! tests {
    ($($module:ident: $ty:ident, $value_of:ident, $infinity:literal;)*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn every_value_widens_exactly_and_comes_back() {
                for bits in 0..=u16::MAX {
                    let (number, wanted) = ($ty::from_bits(bits), $value_of(bits));
                    let back = [$ty::from_f64(wanted), $ty::from_f32(wanted as f32)];
                    if wanted.is_nan() {
                        assert!(number.to_f32().is_nan() && back.iter().all(|own| own.to_f64().is_nan()), "{bits:#x}");
                        continue;
                    }
                    assert_eq!(f64::from(number).to_bits(), wanted.to_bits(), "{bits:#x}");
                    assert_eq!(f32::from(number).to_bits(), (wanted as f32).to_bits(), "{bits:#x}");
                    assert_eq!(back.map($ty::to_bits), [bits; 2]);
                    assert_eq!($ty::from_f64(number.to_string().parse().unwrap()).to_bits(), bits);
                }
            }

            #[test]
            fn a_tie_goes_to_the_even_value_and_its_neighbours_to_the_nearer() {
                for below in (0..$infinity).chain(0x8000..0x8000 + $infinity) {
                    let (low, high) = ($value_of(below), $value_of(below + 1));
                    // Infinity stands where the next value would be.
                    let step = if high.is_finite() { high - low } else { low - $value_of(below - 1) };
                    let (tie, wanted) = (low + step / 2.0, [below, below + below % 2, below + 1]);
                    let doubles = [-1, 0, 1].map(|by| f64::from_bits(tie.to_bits().wrapping_add_signed(by)));
                    let singles = [-1, 0, 1].map(|by| f32::from_bits((tie as f32).to_bits().wrapping_add_signed(by)));
                    assert_eq!(doubles.map(|near| $ty::from_f64(near).to_bits()), wanted, "{tie}");
                    assert_eq!(singles.map(|near| $ty::from_f32(near).to_bits()), wanted, "{tie}");
                }
            }

            #[test]
            fn numbers_far_out_of_range_become_zero_or_infinite() {
                let rounded = [5e-324, -1e-300, 1e39, f64::MIN].map(|far| $ty::from_f64(far).to_bits());
                assert_eq!(rounded, [0, 0x8000, $infinity, 0x8000 + $infinity]);
            }

            #[test]
            fn values_are_compared_and_not_bits() {
                let [zero, one, nan] = [0.0, 1.0, f32::NAN].map($ty::from_f32);
                assert!(zero == -zero && -one < zero && -one - one < -one && nan != nan);
                assert_eq!(nan.partial_cmp(&one), None);
            }
        }
    )*};
}

tests! {
    float16: f16, value_of_f16, 0x7c00_u16;
    bfloat16: bf16, value_of_bf16, 0x7f80_u16;
}

#[test]
fn each_operation_is_rounded() {
    let [mut total, one, three] = [2048.0, 1.0, 3.0].map(f16::from_f32);
    total += one;
    assert_eq!([total, total + three, one / three, total % three].map(f16::to_f32), [2048.0, 2052.0, 0.33325195, 2.0]);
    assert_eq!((bf16::from_f32(17.0) * bf16::from_f32(17.0)).to_f32(), 288.0);
}

#[test]
fn the_limits_are_those_of_each_format() {
    assert_eq!([f16::MIN, f16::MAX, f16::EPSILON].map(f16::to_f32), [-65504.0, 65504.0, 1.0 / 1024.0]);
    assert_eq!([bf16::MAX, bf16::EPSILON].map(bf16::to_f32), [3.3895314e38, 1.0 / 128.0]);
    assert_eq!([f16::NEG_INFINITY, f16::NEG_INFINITY.abs()].map(f16::to_f32), [f32::NEG_INFINITY, f32::INFINITY]);
    assert!(bf16::NAN.is_nan());
    for value in (0..=u16::MAX).map(f16::from_bits) {
        assert_eq!((value.is_nan(), value.is_finite()), (value.to_f32().is_nan(), value.to_f32().is_finite()));
    }
}

#[test]
fn a_sum_is_rounded_only_at_the_end() {
    let ones = [bf16::from_f32(1.0); 1000];
    assert_eq!([ones.iter().sum(), ones.into_iter().sum()].map(bf16::to_f32), [1000.0; 2]);
}

#[test]
fn a_number_prints_with_the_fewest_digits_unless_more_are_asked_for() {
    let [tenth, whole] = [0.1, 4096.0].map(f16::from_f32);
    assert_eq!(format!("{tenth} {tenth:.6} {tenth:>5} {whole} {whole:?}"), "0.1 0.099976   0.1 4096 4096.0");
}
