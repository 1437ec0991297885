//! What a summary or a plot needs to know of many numbers.

use std::ops::Range;

use half::{bf16, f16};
use rayon::prelude::*;
use sarek::{Scalar, ScalarType};

use crate::slicing::Matrices;

/// A vector of scalars in host memory.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub ty: ScalarType,
    pub bytes: &'a [u8],
}

impl Numbers<'_> {
    fn len(&self) -> usize {
        self.bytes.len() / self.ty.bytes()
    }

    /// Visits every `stride`th number of a range, from its start.
    #[inline]
    pub fn each(&self, range: Range<usize>, stride: usize, mut visit: impl FnMut(f64)) {
        let bytes = &self.bytes[range.start * self.ty.bytes()..range.end * self.ty.bytes()];
        macro_rules! each_as {
            ($number:ty, $widen:expr) => {
                for word in bytes.as_chunks().0.iter().step_by(stride) {
                    visit($widen(<$number>::from_le_bytes(*word)))
                }
            };
        }
        match self.ty {
            ScalarType::I8 => each_as!(i8, f64::from),
            ScalarType::Bool | ScalarType::U8 => each_as!(u8, f64::from),
            ScalarType::I16 => each_as!(i16, f64::from),
            ScalarType::U16 => each_as!(u16, f64::from),
            ScalarType::I32 => each_as!(i32, f64::from),
            ScalarType::U32 => each_as!(u32, f64::from),
            ScalarType::I64 => each_as!(i64, |number| number as f64),
            ScalarType::U64 => each_as!(u64, |number| number as f64),
            ScalarType::F16 => each_as!(f16, f16::to_f64_const),
            ScalarType::BF16 => each_as!(bf16, |number: bf16| f64::from(number.to_f32_const())),
            ScalarType::F32 => each_as!(f32, f64::from),
            ScalarType::F64 => each_as!(f64, f64::from),
        }
    }

    /// Divides each matrix into cells, and gives the statistics of each cell, row by row.
    pub fn cells(&self, matrices: &Matrices, [down, across]: [usize; 2]) -> Vec<Statistics> {
        let Matrices { shape: [rows, cols], ref starts, stride } = *matrices;
        let cell = |at: usize| {
            let [top, bottom] = [0, 1].map(|next| cell_start(at / across % down + next, down, rows));
            let [left, right] = [0, 1].map(|next| cell_start(at % across + next, across, cols));
            let start = starts[at / across / down] + left * stride;
            (top..bottom)
                .map(|row| self.statistics(start + row * cols * stride, right - left, stride))
                .fold(Statistics::NONE, Statistics::merge)
        };
        (0..starts.len() * down * across).into_par_iter().map(cell).collect()
    }

    /// Returns the exact least and greatest of 64-bit integers, which a `float64` cannot always hold, and the mean
    /// from their exact sum.
    pub fn exact_ends_and_mean(&self) -> ([Scalar; 2], f64) {
        let all = self.bytes.as_chunks().0.iter().map(|word| Scalar { ty: self.ty, bits: u64::from_le_bytes(*word) });
        let (mut low, mut high, mut sum) = (i128::MAX, i128::MIN, 0);
        for value in all.map(Scalar::to_i128) {
            (low, high, sum) = (low.min(value), high.max(value), sum + value);
        }
        ([low, high].map(|end| Scalar::integer(self.ty, end as i64)), sum as f64 / self.len() as f64)
    }

    /// Computes the mean of the finite values without `SUM_SCALE`, for values so small that scaling would cost digits.
    pub fn unscaled_mean(&self) -> f64 {
        let (mut sum, mut count) = (0.0, 0.0);
        self.each(0..self.len(), 1, |value| {
            if value.is_finite() {
                (sum, count) = (sum + value, count + 1.0);
            }
        });
        sum / count
    }

    fn statistics(&self, first: usize, count: usize, stride: usize) -> Statistics {
        let mut found = Statistics::NONE;
        self.each(first..self.len().min(first + count * stride), stride, |value| {
            if value.is_finite() {
                found.low = if value < found.low { value } else { found.low };
                found.high = if value > found.high { value } else { found.high };
                found.scaled_sum += value * Statistics::SUM_SCALE;
            } else if value.is_nan() {
                found.nans += 1;
            } else {
                found.infinities += 1;
            }
        });
        found.among(count)
    }
}

/// The statistics of some values. `low`, `high` and the mean cover only the finite ones.
#[derive(Clone, Copy)]
pub struct Statistics {
    pub low: f64,
    pub high: f64,
    scaled_sum: f64,
    pub finite: usize,
    pub nans: usize,
    pub infinities: usize,
}

impl Statistics {
    pub const NONE: Statistics =
        Statistics { low: f64::INFINITY, high: f64::NEG_INFINITY, scaled_sum: 0.0, finite: 0, nans: 0, infinities: 0 };
    /// Values are scaled by this power of two, so that a sum of the largest floats stays finite. The library's
    /// `summarise` uses the same scale.
    const SUM_SCALE: f64 = 1.0 / (1_u64 << 40) as f64;

    /// Decodes one tuple from the library's `summarise`. That does not count the finite values, so call `among` next.
    pub fn decoded(bytes: &[u8; 32]) -> Statistics {
        let float = |at: usize| f64::from_le_bytes(bytes.as_chunks().0[at]);
        let count = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at]) as usize;
        Statistics {
            low: float(0),
            high: float(1),
            scaled_sum: float(2),
            finite: 0,
            nans: count(6),
            infinities: count(7),
        }
    }

    /// Fills in the count of finite values, given the number of elements in all.
    pub fn among(mut self, elements: usize) -> Statistics {
        self.finite = elements - self.nans - self.infinities;
        self
    }

    pub fn of_all(parts: &[Statistics]) -> Statistics {
        parts.iter().copied().fold(Statistics::NONE, Statistics::merge)
    }

    pub fn merge(self, other: Statistics) -> Statistics {
        Statistics {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            scaled_sum: self.scaled_sum + other.scaled_sum,
            finite: self.finite + other.finite,
            nans: self.nans + other.nans,
            infinities: self.infinities + other.infinities,
        }
    }

    pub fn mean(&self) -> f64 {
        self.scaled_sum / self.finite as f64 / Statistics::SUM_SCALE
    }

    fn greatest_magnitude(&self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Whether adding integers as floats may have changed the ends, or the digits of the mean that are shown.
    pub fn may_have_rounded_integers(&self) -> bool {
        const GREATEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        let greatest = self.greatest_magnitude();
        let has_cancelled = self.mean().abs() < greatest * 1e-6;
        self.finite > 0 && greatest * if has_cancelled { self.finite as f64 } else { 1.0 } >= GREATEST_EXACT
    }

    /// Whether the values are so small that `SUM_SCALE` has cost them digits.
    pub fn may_have_underflowed(&self) -> bool {
        let greatest = self.greatest_magnitude();
        greatest > 0.0 && greatest * Statistics::SUM_SCALE < f64::MIN_POSITIVE
    }

    /// Describes the values that are not finite, as in "3 NaN and 1 infinite". Returns `None` if there are none.
    pub fn left_out(&self) -> Option<String> {
        let kinds = [(self.nans, "NaN"), (self.infinities, "infinite")].into_iter().filter(|(count, _)| *count > 0);
        Some(kinds.map(|(count, kind)| format!("{count} {kind}")).collect::<Vec<_>>().join(" and "))
            .filter(|t| !t.is_empty())
    }

    /// For the statistics of logarithms: describes the values that have no finite one, if there are any.
    pub fn not_logarithms(&self) -> Option<String> {
        let count = self.nans + self.infinities;
        (count > 0).then(|| format!("{count} that a log scale cannot show"))
    }
}

/// Where cell `number` starts, when `size` elements are shared among `cells`.
pub fn cell_start(number: usize, cells: usize, size: usize) -> usize {
    number * size / cells
}
