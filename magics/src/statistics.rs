//! What a summary or a plot needs to know of many numbers.

use std::ops::Range;

use rayon::prelude::*;
use sarek::ScalarType;

/// A vector of scalars in host memory.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub ty: ScalarType,
    pub bytes: &'a [u8],
}

impl Numbers<'_> {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.ty.bytes()
    }

    #[inline]
    pub fn each(&self, range: Range<usize>, mut visit: impl FnMut(f64)) {
        let bytes = &self.bytes[range.start * self.ty.bytes()..range.end * self.ty.bytes()];
        match self.ty {
            ScalarType::Bool | ScalarType::U8 => bytes.iter().for_each(|byte| visit((*byte).into())),
            ScalarType::I32 => bytes.as_chunks().0.iter().for_each(|word| visit(i32::from_le_bytes(*word).into())),
            ScalarType::I64 => bytes.as_chunks().0.iter().for_each(|word| visit(i64::from_le_bytes(*word) as f64)),
            ScalarType::F32 => bytes.as_chunks().0.iter().for_each(|word| visit(f32::from_le_bytes(*word).into())),
            ScalarType::F64 => bytes.as_chunks().0.iter().for_each(|word| visit(f64::from_le_bytes(*word))),
        }
    }

    /// Of a matrix, row by row.
    pub fn cells(&self, [rows, cols]: [usize; 2], [down, across]: [usize; 2]) -> Vec<Statistics> {
        let cell = |at: usize| {
            let [top, bottom] = [0, 1].map(|next| cell_start(at / across + next, down, rows));
            let [left, right] = [0, 1].map(|next| cell_start(at % across + next, across, cols));
            (top..bottom)
                .map(|row| self.statistics(row * cols + left..row * cols + right))
                .fold(Statistics::NONE, Statistics::merge)
        };
        (0..down * across).into_par_iter().map(cell).collect()
    }

    fn statistics(&self, range: Range<usize>) -> Statistics {
        let mut found = Statistics::NONE;
        let count = range.len();
        self.each(range, |value| {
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

/// `low`, `high` and the mean are of the finite values.
#[derive(Clone, Copy)]
pub(crate) struct Statistics {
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
    /// A power of two that keeps the sum of the largest floats finite. `summarise` has the same.
    const SUM_SCALE: f64 = 1.0 / (1_u64 << 40) as f64;

    /// From a tuple of the library's `summarise`. It does not count the finite values.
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

    /// Of a cell with so many elements in all.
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

    /// "3 NaN and 1 infinite", if there are any.
    pub fn left_out(&self) -> Option<String> {
        let kinds = [(self.nans, "NaN"), (self.infinities, "infinite")].into_iter().filter(|(count, _)| *count > 0);
        Some(kinds.map(|(count, kind)| format!("{count} {kind}")).collect::<Vec<_>>().join(" and "))
            .filter(|t| !t.is_empty())
    }
}

/// Where cell `number` starts, when `size` elements are shared among `cells`.
pub(crate) fn cell_start(number: usize, cells: usize, size: usize) -> usize {
    number * size / cells
}
