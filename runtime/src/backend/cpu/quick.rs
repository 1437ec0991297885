//! Quicker ways to the same bits, for operations whose plain meaning would take the lanes one at a time.

use std::collections::HashMap;
use std::f64::consts::{LN_2, LOG2_E};

use sarek::ScalarType::{self, F32, I32, I64, U32};
use sarek::ir::{Expr, ExprKind, Kernel, Stmt, each_statement_mut};
use sarek::scalar::{Consumer, Math, Op, with_meaning};

use super::lanes::{CHUNK, MakeRoutine, Routine};

/// Adding this to a smaller `f64` rounds it to an integer, which is then in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// An `f32` has this many bits fewer than an `f64`.
const DROPPED_BITS: u32 = 29;
/// The C library's `expf` errs by up to 0.502 of a unit. So this near a tie, in units of 2^-29, it may round either way.
const NEAR_A_TIE: u32 = 1_150_000;

pub fn routine(op: Op, ty: ScalarType) -> Option<Routine> {
    let plain = with_meaning(op, ty, MakeRoutine)?;
    let quick = match (op, ty) {
        (Op::Math(_), _) if !has_fma() => return Some(plain),
        (Op::Math(Math::Exp), F32) => mended(MakeRoutine.unary(|x: f32| power_of_two(f64::from(x) * LOG2_E)), f32::exp),
        (Op::Math(Math::Exp2), F32) => mended(MakeRoutine.unary(|x: f32| power_of_two(x.into())), f32::exp2),
        (Op::Convert(I32), F32) => MakeRoutine.unary(truncated),
        _ => return Some(plain),
    };
    Some(Routine { once: plain.once, ..quick })
}

fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// It is `x as i32`, which the compiler does not vectorise.
#[inline(always)]
fn truncated(x: f32) -> i32 {
    let fits = x.abs() < 2_147_483_648.0;
    // SAFETY: the operand is in range.
    let inside = unsafe { if fits { x } else { 0.0 }.to_int_unchecked() };
    let beyond = if x > 0.0 { i32::MAX } else { 0 } | if x < 0.0 { i32::MIN } else { 0 };
    if fits { inside } else { beyond }
}

/// Gives NaN where the rounding is in doubt, or the result is subnormal or infinite.
#[inline(always)]
fn power_of_two(exponent: f64) -> f32 {
    let whole = exponent + ROUNDER;
    let rest = (exponent - (whole - ROUNDER)) * LN_2;
    // Taylor's series by Estrin's scheme, whose steps do not wait for each other.
    let (square, pair) = (rest * rest, |even: f64, odd: f64| rest.mul_add(1.0 / odd, 1.0 / even));
    let (low, middle) =
        (square.mul_add(pair(2.0, 6.0), 1.0 + rest), square.mul_add(pair(720.0, 5040.0), pair(24.0, 120.0)));
    let fourth = square * square;
    let series = fourth.mul_add(fourth.mul_add(pair(40_320.0, 362_880.0), middle), low);
    let bits = series.to_bits().wrapping_add(whole.to_bits() << 52);

    let from_a_tie = (bits as u32).wrapping_add(NEAR_A_TIE + (1 << (DROPPED_BITS - 1))) % (1 << DROPPED_BITS);
    let narrow = exponent as f32;
    let is_sure = (from_a_tie > 2 * NEAR_A_TIE) & (narrow.abs() < 125.0);
    let otherwise = if narrow < -152.0 { 0.0 } else { f32::NAN };
    if is_sure { f64::from_bits(bits) as f32 } else { otherwise }
}

/// Replaces each NaN that `quick` gives with the result of `exact`.
fn mended(quick: Routine, exact: fn(f32) -> f32) -> Routine {
    let on_lanes = quick.on_lanes;
    Routine {
        on_lanes: Box::new(move |out, operands, chunks| {
            on_lanes(out, operands, chunks.clone());
            let results: &mut [[f32; CHUNK]] = bytemuck::cast_slice_mut(out);
            for chunk in chunks {
                if results[chunk].iter().fold(false, |any, own| any | own.is_nan()) {
                    let pairs = results[chunk].iter_mut().zip(operands[0].typed::<f32>().chunk(chunk));
                    pairs.filter(|(result, _)| result.is_nan()).for_each(|(result, x)| *result = exact(*x));
                }
            }
        }),
        ..quick
    }
}

/// The high word of the product of two words.
pub fn high_product() -> Routine {
    MakeRoutine.binary(|a: u32, b| ((u64::from(a) * u64::from(b)) >> 32) as u32)
}

fn as_op(expr: &Expr, wanted: Op) -> Option<&[Expr]> {
    match &expr.kind {
        ExprKind::Op { op, operands, .. } if *op == wanted => Some(operands),
        _ => None,
    }
}

/// The two words of a 64-bit product, if each factor is a word with no sign.
fn factors(product: &Expr) -> Option<[Expr; 2]> {
    let [widened, by] = as_op(product, Op::Mul)? else { return None };
    let [converted, mask] = as_op(widened, Op::And)? else { return None };
    let word = as_op(converted, Op::Convert(I64))?.first().filter(|own| matches!(own.ty, I32 | U32))?;
    let by = by.constant().filter(|own| own.bits >> 32 == 0 && mask.is_integer(u32::MAX.into()))?;
    Some([word.clone().convert(I32), by.convert(I32).into()])
}

/// The factors of which this is the low word of the product, or the high word, and whether it is the high one.
pub fn word_of_product(expr: &Expr) -> Option<([Expr; 2], bool)> {
    let whole = as_op(expr, Op::Convert(I32))?.first()?;
    match as_op(whole, Op::Lsr) {
        Some([product, shift]) if shift.is_integer(32) => Some((factors(product)?, true)),
        _ => Some((factors(whole)?, false)),
    }
}

/// Puts each product of words in the place of its variable, where `word_of_product` can see it. Processors have no
/// SIMD product of 64 bits.
pub fn spread_products(kernel: &mut Kernel) {
    let (mut products, variables) = (HashMap::new(), &kernel.variables);
    let may_change = |part: &Expr| match part.kind {
        ExprKind::Var(read) => variables[read.0].mutable,
        _ => matches!(part.kind, ExprKind::Load(_)),
    };
    each_statement_mut(&mut kernel.body, &mut |stmt| {
        for expr in stmt.exprs_mut() {
            spread(expr, &products);
        }
        if let Stmt::Let(variable, value) = stmt
            && !variables[variable.0].mutable
            && factors(value).is_some_and(|[word, _]| word.children().is_empty() && !may_change(&word))
        {
            products.insert(variable.0, std::mem::replace(value, Expr::integer(I64, 0)));
        }
    });
}

fn spread(expr: &mut Expr, products: &HashMap<usize, Expr>) {
    match &expr.kind {
        ExprKind::Var(read) if let Some(product) = products.get(&read.0) => *expr = product.clone(),
        _ => expr.children_mut().iter_mut().for_each(|child| spread(child, products)),
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::super::lanes::Operand;
    use super::super::register::CacheLine;
    use super::*;

    #[test]
    fn a_quick_routine_gives_the_bits_of_the_plain_one() {
        let special = [f32::NEG_INFINITY, f32::INFINITY, 2_147_483_648.0, -2_147_483_648.0, -0.0].map(f32::to_bits);
        let inputs: Vec<_> = special.into_iter().chain((0..u32::MAX).step_by(1021)).collect();
        for op in [Op::Math(Math::Exp), Op::Math(Math::Exp2), Op::Convert(I32)] {
            let routine = routine(op, F32).unwrap();
            for chunk in inputs.as_chunks::<CHUNK>().0 {
                let mut out = [CacheLine::zeroed(); 2];
                (routine.on_lanes)(&mut out, [Operand::each(bytemuck::cast_slice(chunk)); 3], 0..1);
                let wanted = chunk.map(|bits| (routine.once)(bits.into(), 0, 0) as u32);
                assert_eq!(bytemuck::cast_slice::<_, u32>(&out), wanted, "{op:?} of {chunk:x?}");
            }
        }
    }
}
