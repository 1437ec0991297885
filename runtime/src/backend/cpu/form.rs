//! Values that are the same in every lane, or linear in a lane's place, and arithmetic on them that visits no lane.

use sarek::scalar::Op;
use sarek::{Scalar, ScalarType};

use super::program::Compute;

/// A block's lanes, as rows along x.
#[derive(Clone, Copy)]
pub struct Shape {
    pub columns: usize,
    pub rows: usize,
}

impl Shape {
    pub fn lanes(self) -> usize {
        self.columns * self.rows
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The same bits in every lane.
    Uniform(u64),
    Linear(Linear),
    Scattered,
}

/// `first + across * column + down * row`, wrapped to an `int32` or `int64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linear {
    pub first: i64,
    pub across: i32,
    pub down: i32,
}

impl Linear {
    pub fn at(self, column: usize, row: usize) -> i64 {
        self.first.wrapping_add(i64::from(self.across) * column as i64 + i64::from(self.down) * row as i64)
    }

    /// The least and greatest value, unless some lane's wraps.
    pub fn extent(self, ty: ScalarType, shape: Shape) -> Option<(i64, i64)> {
        let across = i64::from(self.across) * (shape.columns as i64 - 1);
        let down = i64::from(self.down) * (shape.rows as i64 - 1);
        let low = self.first.checked_add(across.min(0) + down.min(0))?;
        let high = self.first.checked_add(across.max(0) + down.max(0))?;
        let fits = match ty {
            ScalarType::I64 => true,
            ScalarType::I32 => i32::try_from(low).is_ok() && i32::try_from(high).is_ok(),
            _ => ty.bounds().0 <= low.into() && i128::from(high) <= ty.bounds().1,
        };
        fits.then_some((low, high))
    }

    fn terms(self) -> [i64; 3] {
        [self.first, self.across.into(), self.down.into()]
    }
}

impl Form {
    #[inline(always)]
    pub fn from_terms(ty: ScalarType, terms: [i64; 3]) -> Option<Form> {
        let [first, across, down] = match ty {
            ScalarType::I32 => terms.map(|term| (term as i32).into()),
            ScalarType::I64 => terms,
            _ => return None,
        };
        Some(match (across.try_into().ok()?, down.try_into().ok()?) {
            (0, 0) => Form::Uniform(Scalar::integer(ty, first).bits),
            (across, down) => Form::Linear(Linear { first, across, down }),
        })
    }

    #[inline(always)]
    pub fn linear(self, ty: ScalarType) -> Option<Linear> {
        match self {
            // Nearly all are of these two types, which need no look at the type's kind and width.
            Form::Uniform(bits) if ty == ScalarType::I64 => Some(Linear { first: bits as i64, across: 0, down: 0 }),
            Form::Uniform(bits) if ty == ScalarType::I32 => {
                Some(Linear { first: (bits as i32).into(), across: 0, down: 0 })
            }
            Form::Uniform(bits) => Some(Linear { first: Scalar { ty, bits }.to_i64(), across: 0, down: 0 }),
            Form::Linear(linear) => Some(linear),
            Form::Scattered => None,
        }
    }
}

/// The result of a unary or binary operation on `ty`, of which an operand is linear, if that is uniform or linear too.
#[inline(always)]
pub fn linear_result(compute: &Compute, ty: ScalarType, [left, right]: [Form; 2], shape: Shape) -> Option<Form> {
    let (a, b) = (left.linear(ty)?, right.linear(ty)?);
    let termwise = |f: fn(i64, i64) -> i64, x: [i64; 3], y: [i64; 3]| {
        Form::from_terms(compute.ty, [f(x[0], y[0]), f(x[1], y[1]), f(x[2], y[2])])
    };
    let scaled = |linear: Linear, by: i64| termwise(i64::wrapping_mul, linear.terms(), [by; 3]);
    let once = |x: i64, y: i64| (compute.routine.once)(x as u64, y as u64, y as u64);
    let extents = || Some((a.extent(ty, shape)?, b.extent(ty, shape)?));
    // Of a left operand that is never negative and has one quotient.
    let remainder = |divisor: i64| {
        let (low, high) = a.extent(ty, shape).filter(|(low, _)| *low >= 0 && divisor > 0)?;
        let whole = low - low % divisor;
        (high - whole < divisor).then(|| termwise(i64::wrapping_sub, a.terms(), [whole, 0, 0]))?
    };
    let shift = || 1_i64 << (b.first as u32 % ty.bits());
    match (compute.op?, left, right) {
        (Op::Add, ..) => termwise(i64::wrapping_add, a.terms(), b.terms()),
        (Op::Sub, ..) => termwise(i64::wrapping_sub, a.terms(), b.terms()),
        (Op::Neg, ..) => scaled(a, -1),
        (Op::Mul, _, Form::Uniform(_)) => scaled(a, b.first),
        (Op::Mul, Form::Uniform(_), _) => scaled(b, a.first),
        (Op::Shl, _, Form::Uniform(_)) => scaled(a, shift()),
        (Op::Convert(to), ..) if to.bits() < ty.bits() || a.extent(ty, shape).is_some() => {
            Form::from_terms(to, a.terms())
        }
        (Op::Rem | Op::UnsignedRem, _, Form::Uniform(_)) => remainder(b.first),
        (Op::And, _, Form::Uniform(_)) if b.first & b.first.wrapping_add(1) == 0 => remainder(b.first.wrapping_add(1)),
        (Op::Div | Op::UnsignedDiv, _, Form::Uniform(_)) => {
            remainder(b.first).map(|_| Form::Uniform(once(a.first, b.first)))
        }
        (Op::Lsr | Op::Asr, _, Form::Uniform(_)) => remainder(shift()).map(|_| Form::Uniform(once(a.first, b.first))),
        (Op::Min | Op::Max, ..) => {
            let ((a_low, a_high), (b_low, b_high)) = extents()?;
            let is_less = a_high <= b_low;
            (is_less || b_high <= a_low).then_some(if is_less == (compute.op == Some(Op::Min)) { left } else { right })
        }
        (op, ..) if op.is_comparison() => {
            let ((a_low, a_high), (b_low, b_high)) = extents()?;
            let is_monotonic = match op {
                Op::Eq | Op::Ne => a_high < b_low || b_high < a_low,
                Op::Below => a_low >= 0 && b_low >= 0,
                _ => true,
            };
            let verdict = once(a_low, b_high);
            (is_monotonic && verdict == once(a_high, b_low)).then_some(Form::Uniform(verdict))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use sarek::scalar::with_meaning;

    use super::super::lanes::MakeRoutine;
    use super::*;

    #[test]
    fn a_short_result_is_what_each_lane_would_compute() {
        use Op::*;
        let shape = Shape { columns: 4, rows: 3 };
        let (narrow, wide) = (i64::from(i32::MAX), i64::MAX);
        let firsts = [0, 1, 3, 7, 16, 31, 63, 64, 1000, -1, -5, narrow - 2, narrow, -narrow, wide - 2, -wide];
        let slopes = [[0, 0], [1, 0], [0, 1], [1, 4], [-1, 2], [1 << 30, 0]];
        let ops = [Add, Sub, Neg, Mul, Shl, Lsr, Asr, Div, Rem, UnsignedDiv, UnsignedRem, And, Min, Max];
        let ops = [
            &ops[..],
            &[Eq, Ne, Lt, Le, Gt, Ge, Below],
            &ScalarType::ALL[1..].iter().map(|to| Convert(*to)).collect::<Vec<_>>(),
        ]
        .concat();
        let lane =
            |form: Form, ty, (column, row)| form.linear(ty).map(|own| Scalar::integer(ty, own.at(column, row)).bits);
        let mut short_results = 0;
        for (ty, op) in ops.iter().flat_map(|op| [(ScalarType::I32, *op), (ScalarType::I64, *op)]) {
            let routine = with_meaning(op, ty, MakeRoutine).unwrap();
            let compute = Compute { op: Some(op), ty: op.result(ty), routine, out: 0, operands: [0; 3] };
            let forms =
                firsts.iter().flat_map(|first| slopes.map(|[x, y]| Form::from_terms(ty, [*first, x, y]).unwrap()));
            for (left, right) in forms.clone().flat_map(|left| forms.clone().map(move |right| (left, right))) {
                let Some(result) = linear_result(&compute, ty, [left, right], shape) else { continue };
                short_results += 1;
                for place in (0..shape.lanes()).map(|lane| (lane % shape.columns, lane / shape.columns)) {
                    let [a, b] = [left, right].map(|form| lane(form, ty, place).unwrap());
                    let wanted = (compute.routine.once)(a, b, b);
                    assert_eq!(lane(result, compute.ty, place), Some(wanted), "{op:?} {ty} {left:?} {right:?}");
                }
            }
        }
        assert!(short_results > 100_000, "only {short_results}");
    }
}
