//! What each operation computes. Constant folding, host code and the built-in CPU all ask here.

use half::{bf16, f16};

use super::narrow::{NarrowFloat, RoundToOdd};
use super::{Math, Op, Scalar, ScalarType, Width};

/// A Rust type that holds a scalar. A `bool` is a `u8` that is 0 or 1.
pub trait Lane: bytemuck::Pod + PartialOrd + Send + Sync {
    const WIDTH: Width;

    fn from_raw(bits: u64) -> Self;
    fn to_raw(self) -> u64;
}

macro_rules! lanes {
    ($($lane:ty: $raw:ty, $width:ident);*) => {$(
        impl Lane for $lane {
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                bytemuck::cast(bits as $raw)
            }
            #[inline(always)]
            fn to_raw(self) -> u64 {
                bytemuck::cast::<_, $raw>(self).into()
            }
        }
    )*};
}
lanes!(i8: u8, W8; i16: u16, W16; i32: u32, W32; i64: u64, W64);
lanes!(u8: u8, W8; u16: u16, W16; u32: u32, W32; u64: u64, W64);
lanes!(f16: u16, W16; bf16: u16, W16; f32: u32, W32; f64: u64, W64);

/// Takes an operation as a Rust function, which it may compile into a loop.
pub trait Consumer {
    type Output;
    fn unary<A: Lane, R: Lane>(self, f: impl Fn(A) -> R + Copy + Send + Sync + 'static) -> Self::Output;
    fn binary<A: Lane, R: Lane>(self, f: impl Fn(A, A) -> R + Copy + Send + Sync + 'static) -> Self::Output;
    fn ternary<A: Lane, R: Lane>(self, f: impl Fn(A, R, R) -> R + Copy + Send + Sync + 'static) -> Self::Output;
}

/// The operations that need a number's order, and its conversions to floats.
macro_rules! any_number {
    ($t:ty, $op:ident, $c:ident, $otherwise:expr) => {
        match $op {
            Op::Lt => $c.binary(|a: $t, b| u8::from(a < b)),
            Op::Le => $c.binary(|a: $t, b| u8::from(a <= b)),
            Op::Gt => $c.binary(|a: $t, b| u8::from(a > b)),
            Op::Ge => $c.binary(|a: $t, b| u8::from(a >= b)),
            Op::Min => $c.binary(<$t>::min),
            Op::Max => $c.binary(<$t>::max),
            Op::Convert(ScalarType::F16) => $c.unary(|a: $t| <f16 as NarrowFloat>::round(a.to_odd_single())),
            Op::Convert(ScalarType::BF16) => $c.unary(|a: $t| <bf16 as NarrowFloat>::round(a.to_odd_single())),
            Op::Convert(ScalarType::F32) => $c.unary(|a: $t| a as f32),
            Op::Convert(ScalarType::F64) => $c.unary(|a: $t| a as f64),
            _ => $otherwise,
        }
    };
}

/// The operations that are the same with a sign and without, which are compiled once for each width.
macro_rules! bits {
    ($name:ident, $t:ty) => {
        #[allow(trivial_numeric_casts, clippy::unnecessary_cast)]
        fn $name<C: Consumer>(op: Op, c: C) -> Option<C::Output> {
            Some(match op {
                Op::Add => c.binary(<$t>::wrapping_add),
                Op::Sub => c.binary(<$t>::wrapping_sub),
                Op::Mul => c.binary(<$t>::wrapping_mul),
                Op::UnsignedDiv => c.binary(|a: $t, b| a.checked_div(b).unwrap_or(0)),
                Op::UnsignedRem => c.binary(|a: $t, b| a.checked_rem(b).unwrap_or(0)),
                Op::Neg => c.unary(<$t>::wrapping_neg),
                Op::Eq => c.binary(|a: $t, b| u8::from(a == b)),
                Op::Ne => c.binary(|a: $t, b| u8::from(a != b)),
                Op::Below => c.binary(|a: $t, b| u8::from(a < b)),
                Op::And => c.binary(|a: $t, b| a & b),
                Op::Or => c.binary(|a: $t, b| a | b),
                Op::Xor => c.binary(|a: $t, b| a ^ b),
                Op::Not => c.unary(|a: $t| !a),
                Op::Shl => c.binary(|a: $t, b| a.wrapping_shl(b as u32)),
                Op::Lsr => c.binary(|a: $t, b| a.wrapping_shr(b as u32)),
                Op::Clz => c.unary(|a: $t| a.leading_zeros() as $t),
                Op::Popcount => c.unary(|a: $t| a.count_ones() as $t),
                Op::Select => c.ternary(|condition: u8, a: $t, b| if condition != 0 { a } else { b }),
                Op::Reinterpret(to) if to.bytes() == size_of::<$t>() => c.unary(|a: $t| a),
                _ => return None,
            })
        }
    };
}
bits!(on_8_bits, u8);
bits!(on_16_bits, u16);
bits!(on_32_bits, u32);
bits!(on_64_bits, u64);

fn on_bits<C: Consumer>(op: Op, width: Width, consumer: C) -> Option<C::Output> {
    match width {
        Width::W8 => on_8_bits(op, consumer),
        Width::W16 => on_16_bits(op, consumer),
        Width::W32 => on_32_bits(op, consumer),
        Width::W64 => on_64_bits(op, consumer),
    }
}

macro_rules! integers {
    ($($name:ident: $t:ty),*) => {$(
        #[allow(trivial_numeric_casts, clippy::unnecessary_cast)]
        fn $name<C: Consumer>(op: Op, c: C) -> Option<C::Output> {
            Some(match op {
                Op::Div => c.binary(|a: $t, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
                Op::Rem => c.binary(|a: $t, b| a.checked_rem(b).unwrap_or(0)),
                Op::Abs => c.unary(|a: $t| a.abs_diff(0)),
                Op::Pow => c.binary(|a: $t, b| integer_power(a.into(), b.into()) as $t),
                Op::Asr => c.binary(|a: $t, b| a.wrapping_shr(b as u32)),
                Op::Convert(to) if to.is_integer() => match to.width() {
                    Width::W8 => c.unary(|a: $t| a as u8),
                    Width::W16 => c.unary(|a: $t| a as u16),
                    Width::W32 => c.unary(|a: $t| a as u32),
                    Width::W64 => c.unary(|a: $t| a as u64),
                },
                _ => any_number!($t, op, c, return on_bits(op, <$t>::WIDTH, c)),
            })
        }
    )*};
}
integers!(on_i8: i8, on_u8: u8, on_i16: i16, on_u16: u16, on_i32: i32, on_u32: u32, on_i64: i64, on_u64: u64);

/// The IR computes in `float32`, so arithmetic is needed here only for atomics.
fn on_narrow<N: NarrowFloat, C: Consumer>(op: Op, c: C) -> Option<C::Output> {
    Some(match op {
        Op::Convert(ScalarType::F32) => c.unary(N::widen),
        Op::Add => c.binary(|a: N, b| N::round(a.widen() + b.widen())),
        Op::Sub => c.binary(|a: N, b| N::round(a.widen() - b.widen())),
        Op::Min => c.binary(|a: N, b| N::round(a.widen().min(b.widen()))),
        Op::Max => c.binary(|a: N, b| N::round(a.widen().max(b.widen()))),
        Op::Select | Op::Reinterpret(_) => return on_bits(op, N::WIDTH, c),
        _ => return None,
    })
}

macro_rules! float {
    ($name:ident, $t:ty) => {
        #[allow(trivial_numeric_casts, clippy::unnecessary_cast)]
        fn $name<C: Consumer>(op: Op, c: C) -> Option<C::Output> {
            Some(match op {
                Op::Add => c.binary(|a: $t, b| a + b),
                Op::Sub => c.binary(|a: $t, b| a - b),
                Op::Mul => c.binary(|a: $t, b| a * b),
                Op::Div => c.binary(|a: $t, b| a / b),
                Op::Rem => c.binary(|a: $t, b| a % b),
                Op::Neg => c.unary(|a: $t| -a),
                Op::Abs => c.unary(<$t>::abs),
                Op::Pow => c.binary(|a: $t, b| if b == 2.0 { a * a } else { a.powf(b) }),
                Op::Eq => c.binary(|a: $t, b| u8::from(a == b)),
                Op::Ne => c.binary(|a: $t, b| u8::from(a != b)),
                Op::Select | Op::Reinterpret(_) => return on_bits(op, <$t>::WIDTH, c),
                Op::Convert(ScalarType::I8) => c.unary(|a: $t| a as i8),
                Op::Convert(ScalarType::U8) => c.unary(|a: $t| a as u8),
                Op::Convert(ScalarType::I16) => c.unary(|a: $t| a as i16),
                Op::Convert(ScalarType::U16) => c.unary(|a: $t| a as u16),
                Op::Convert(ScalarType::I32) => c.unary(|a: $t| a as i32),
                Op::Convert(ScalarType::U32) => c.unary(|a: $t| a as u32),
                Op::Convert(ScalarType::I64) => c.unary(|a: $t| a as i64),
                Op::Convert(ScalarType::U64) => c.unary(|a: $t| a as u64),
                Op::IsNan => c.unary(|a: $t| u8::from(a.is_nan())),
                Op::Math(math) => match math {
                    Math::Sqrt => c.unary(<$t>::sqrt),
                    Math::Rsqrt => c.unary(|a: $t| (a as f64).sqrt().recip() as $t),
                    Math::Exp => c.unary(<$t>::exp),
                    Math::Exp2 => c.unary(<$t>::exp2),
                    Math::Expm1 => c.unary(<$t>::exp_m1),
                    Math::Log => c.unary(<$t>::ln),
                    Math::Log2 => c.unary(<$t>::log2),
                    Math::Log10 => c.unary(<$t>::log10),
                    Math::Log1p => c.unary(<$t>::ln_1p),
                    Math::Sin => c.unary(<$t>::sin),
                    Math::Cos => c.unary(<$t>::cos),
                    Math::Tan => c.unary(<$t>::tan),
                    Math::Asin => c.unary(<$t>::asin),
                    Math::Acos => c.unary(<$t>::acos),
                    Math::Atan => c.unary(<$t>::atan),
                    Math::Atan2 => c.binary(<$t>::atan2),
                    Math::Sinh => c.unary(<$t>::sinh),
                    Math::Cosh => c.unary(<$t>::cosh),
                    Math::Tanh => c.unary(<$t>::tanh),
                    Math::Erf => c.unary(libm::Libm::<$t>::erf),
                    Math::Hypot => c.binary(<$t>::hypot),
                    Math::Floor => c.unary(<$t>::floor),
                    Math::Ceil => c.unary(<$t>::ceil),
                    Math::Round => c.unary(<$t>::round),
                    Math::Copysign => c.binary(<$t>::copysign),
                    Math::Fma => c.ternary(<$t>::mul_add),
                },
                _ => any_number!($t, op, c, return None),
            })
        }
    };
}
float!(on_f32, f32);
float!(on_f64, f64);

/// A negative exponent truncates toward zero, as a division would.
fn integer_power(base: i128, mut exponent: i128) -> u64 {
    if exponent < 0 {
        if base.unsigned_abs() != 1 {
            return 0;
        }
        exponent &= 1;
    }
    let (mut base, mut result) = (base as u64, 1_u64);
    while exponent != 0 {
        if exponent & 1 != 0 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    result
}

/// Hands `op` on operands of type `ty` to the consumer, if that type has it.
pub fn with_meaning<C: Consumer>(op: Op, ty: ScalarType, consumer: C) -> Option<C::Output> {
    match ty {
        ScalarType::Bool if op == Op::Not => Some(consumer.unary(|a: u8| a ^ 1)),
        ScalarType::Bool | ScalarType::U8 => on_u8(op, consumer),
        ScalarType::I8 => on_i8(op, consumer),
        ScalarType::I16 => on_i16(op, consumer),
        ScalarType::U16 => on_u16(op, consumer),
        ScalarType::I32 => on_i32(op, consumer),
        ScalarType::U32 => on_u32(op, consumer),
        ScalarType::I64 => on_i64(op, consumer),
        ScalarType::U64 => on_u64(op, consumer),
        ScalarType::F16 => on_narrow::<f16, C>(op, consumer),
        ScalarType::BF16 => on_narrow::<bf16, C>(op, consumer),
        ScalarType::F32 => on_f32(op, consumer),
        ScalarType::F64 => on_f64(op, consumer),
    }
}

struct Once<'a>(&'a [Scalar]);

impl Once<'_> {
    fn get<A: Lane>(&self, position: usize) -> A {
        A::from_raw(self.0[position].bits)
    }
}

impl Consumer for Once<'_> {
    type Output = u64;

    fn unary<A: Lane, R: Lane>(self, f: impl Fn(A) -> R) -> u64 {
        f(self.get(0)).to_raw()
    }

    fn binary<A: Lane, R: Lane>(self, f: impl Fn(A, A) -> R) -> u64 {
        f(self.get(0), self.get(1)).to_raw()
    }

    fn ternary<A: Lane, R: Lane>(self, f: impl Fn(A, R, R) -> R) -> u64 {
        f(self.get(0), self.get(1), self.get(2)).to_raw()
    }
}

/// `None` if the operands do not suit the operation.
pub fn evaluate(op: Op, operands: &[Scalar]) -> Option<Scalar> {
    let ty = operands.last().filter(|_| operands.len() == op.arity())?.ty;
    if op.is_computed_widened(ty) {
        let widened: Vec<_> = operands.iter().map(|operand| operand.convert(ScalarType::F32)).collect();
        return Some(evaluate(op, &widened)?.convert(op.result(ty)));
    }
    Some(Scalar { ty: op.result(ty), bits: with_meaning(op, ty, Once(operands))? })
}
