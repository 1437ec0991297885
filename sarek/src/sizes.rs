//! The sizes of a vector or array along its axes, and the ways in which code measures them.

use std::fmt;

use crate::diagnostic::counted;
use crate::limits::AXES;
use crate::{Diagnostic, Span};

/// From one to six sizes. The elements lie densely, and the last axis runs fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    length: u64,
    rank: usize,
    /// Those past `rank` are zero.
    axes: [u64; AXES],
}

/// One number that describes a vector's sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Length,
    /// The product of all the axes but the last.
    Rows,
    Cols,
    Rank,
    /// A negative axis counts from the end.
    Axis(i32),
    /// The product of this many axes from the start.
    Leading(usize),
}

impl Sizes {
    pub fn flat(length: u64) -> Sizes {
        let mut axes = [0; AXES];
        axes[0] = length;
        Sizes { length, rank: 1, axes }
    }

    /// With several axes, each size and the number of rows must fit the `int32` that `dim` and `rows` give.
    pub fn new(sizes: &[u64]) -> Result<Sizes, String> {
        let (cols, leading) = match sizes {
            [length] => return Ok(Sizes::flat(*length)),
            [leading @ .., cols] if sizes.len() <= AXES => (*cols, leading),
            _ => return Err(format!("a vector has from 1 to {AXES} axes, not {}", sizes.len())),
        };
        let most_rows = leading.iter().fold(1_u64, |product, size| product.saturating_mul((*size).max(1)));
        if most_rows.max(cols) > i32::MAX as u64 {
            let folding = if leading.len() > 1 { ", where all but the last axis count as rows" } else { "" };
            return Err(format!("a matrix has at most 2^31 - 1 rows and columns, not {}{folding}", crossed(sizes)));
        }
        let mut axes = [0; AXES];
        axes[..sizes.len()].copy_from_slice(sizes);
        Ok(Sizes { length: sizes.iter().product(), rank: sizes.len(), axes })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn axes(&self) -> &[u64] {
        &self.axes[..self.rank]
    }

    /// The rows and columns, with the leading axes folded into the rows. `None` if there is only one axis.
    pub fn matrix(&self) -> Option<(u64, u64)> {
        Some((Measure::Rows.of(self)?, Measure::Cols.of(self)?))
    }

    /// The number of an axis that may count from the end, if there is such an axis.
    pub fn axis(&self, axis: i64) -> Option<usize> {
        let number = if axis < 0 { axis + self.rank as i64 } else { axis };
        usize::try_from(number).ok().filter(|number| *number < self.rank)
    }

    /// Whether these sizes become `other` when their leading axes fold into one. Equal sizes do.
    pub fn folds_into(&self, other: &Sizes) -> bool {
        self.length == other.length && self.rank >= other.rank && {
            let (leading, rest) = self.axes().split_at(self.rank - other.rank + 1);
            rest == &other.axes()[1..] && leading.iter().product::<u64>() == other.axes[0]
        }
    }

    /// The index along each axis of the element with this flat index.
    pub fn position(&self, mut index: u64) -> Vec<u64> {
        let mut position = vec![0; self.rank];
        for axis in (1..self.rank).rev() {
            let size = self.axes[axis].max(1);
            (index, position[axis]) = (index / size, index % size);
        }
        position[0] = index;
        position
    }

    /// Writes the position of the element with this flat index, as in "(1, 0, 2)".
    pub fn position_text(&self, index: u64) -> String {
        format!("({})", joined(&self.position(index), ", "))
    }

    /// How far apart two neighbours along an axis lie.
    pub fn stride(&self, axis: usize) -> u64 {
        self.axes()[axis + 1..].iter().product()
    }

    /// Describes the sizes, as in "1000 elements" or "20 × 50 elements".
    pub fn in_words(&self) -> String {
        if self.rank == 1 { counted(self.length, "element") } else { format!("{self} elements") }
    }

    /// Makes the error for code that needs `needed` axes of a vector or array that has only these sizes.
    pub fn too_few_axes(&self, name: &str, needed: usize, span: Span) -> Diagnostic {
        if needed == 2 {
            return Diagnostic::error(span, format!("{name} has no rows and columns"))
                .note("make it with two sizes, as in `zeros (2, 3)`, or give it a shape with `view (2, 3) v`");
        }
        let needed = if needed > AXES { format!("more than {AXES}") } else { needed.to_string() };
        let message = format!("this needs {needed} axes, and {name} has {}: {}", self.rank, self.in_words());
        Diagnostic::error(span, message).note("`view (2, 3, 4) v` gives a vector another shape")
    }
}

fn joined(numbers: &[u64], between: &str) -> String {
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(between)
}

fn crossed(sizes: &[u64]) -> String {
    joined(sizes, " × ")
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&crossed(self.axes()))
    }
}

impl Measure {
    /// The bound of the index at `position`, among `count` indices into `rank` axes. With fewer indices than axes, the
    /// first covers the leading axes together.
    pub fn of_index(position: usize, count: usize, rank: usize) -> Measure {
        let folded = rank.saturating_sub(count);
        match (count, position) {
            (1, _) => Measure::Length,
            (2, 0) => Measure::Rows,
            (2, _) => Measure::Cols,
            (_, 0) if folded > 0 => Measure::Leading(folded + 1),
            _ => Measure::Axis((folded + position) as i32),
        }
    }

    /// The fewest axes that have this measure.
    pub fn least_rank(self) -> usize {
        match self {
            Measure::Length | Measure::Rank => 1,
            Measure::Rows | Measure::Cols => 2,
            Measure::Axis(axis) => axis.unsigned_abs() as usize + usize::from(axis >= 0),
            Measure::Leading(count) => count,
        }
    }

    /// `None` if there are too few axes.
    pub fn of(self, sizes: &Sizes) -> Option<u64> {
        let axes = Some(sizes.axes()).filter(|axes| axes.len() >= self.least_rank())?;
        Some(match self {
            Measure::Length => sizes.length,
            Measure::Rows => axes[..sizes.rank - 1].iter().product(),
            Measure::Cols => axes[sizes.rank - 1],
            Measure::Rank => sizes.rank as u64,
            Measure::Axis(axis) => axes[sizes.axis(axis.into())?],
            Measure::Leading(count) => axes[..count].iter().product(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(axes: &[u64]) -> Sizes {
        Sizes::new(axes).unwrap()
    }

    #[test]
    fn fewer_indices_fold_the_leading_axes() {
        let bounds = |count| (0..count).map(|at| Measure::of_index(at, count, 4).of(&sizes(&[2, 3, 4, 5]))).collect();
        let all: Vec<Option<Vec<_>>> = (1..=5).map(bounds).collect();
        assert_eq!(all, [Some(vec![120]), Some(vec![24, 5]), Some(vec![6, 4, 5]), Some(vec![2, 3, 4, 5]), None]);
    }

    #[test]
    fn sizes_fold_only_from_the_front() {
        let folds = |axes: &[u64]| sizes(&[2, 3, 4]).folds_into(&sizes(axes));
        assert_eq!([folds(&[24]), folds(&[6, 4]), folds(&[2, 3, 4])], [true; 3]);
        assert_eq!([folds(&[2, 12]), folds(&[3, 2, 4]), folds(&[1, 2, 3, 4])], [false; 3]);
    }

    #[test]
    fn an_empty_axis_hides_no_overflow() {
        assert!(Sizes::new(&[1 << 20, 1 << 20, 0, 5]).is_err());
        assert!(Sizes::new(&[u64::MAX; 6]).is_err());
        assert_eq!(sizes(&[1 << 15, 1 << 15, 1 << 30]).length(), 1 << 60);
    }
}
