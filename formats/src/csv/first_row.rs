//! Whether a first row that has numbers in it is a header, such as `land,2019,2020` or pandas' `,0,1`.

use std::ops::RangeInclusive;

use super::numbers::{is_word, rough_value};
use super::rows::Row;
use super::sample::Sample;

const YEARS: RangeInclusive<f64> = 1800.0..=2200.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Header,
    Doubtful,
    /// The row loads as data, with a note. `save` writes rows such as `0,1,2`, so they cannot be refused.
    ProbablyData,
    Data,
}

/// The finite numbers in a row or a column.
struct Numbers(Vec<f64>);

impl Numbers {
    fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Numbers {
        Numbers(cells.filter_map(rough_value).filter(|value| value.is_finite()).collect())
    }

    fn steps(&self) -> impl Iterator<Item = f64> {
        self.0.windows(2).map(|pair| pair[1] - pair[0])
    }

    fn are_whole(&self) -> bool {
        self.0.iter().all(|value| value.fract() == 0.0)
    }

    fn are_years(&self) -> bool {
        !self.0.is_empty() && self.are_whole() && self.0.iter().all(|value| YEARS.contains(value))
    }

    fn are_in_order(&self) -> bool {
        self.0.len() > 1 && (self.steps().all(|step| step > 0.0) || self.steps().all(|step| step < 0.0))
    }

    fn are_consecutive(&self) -> bool {
        self.are_in_order() && self.are_whole() && self.steps().all(|step| step.abs() == 1.0)
    }

    /// Whether the numbers are consecutive or evenly spaced.
    fn are_regular(&self) -> bool {
        self.are_consecutive()
            || self.0.len() > 2 && self.steps().zip(self.steps().skip(1)).all(|(a, b)| (a - b).abs() <= 1e-9 * a.abs())
    }

    fn count_from_zero(&self) -> bool {
        self.0.first() == Some(&0.0) && self.steps().all(|step| step == 1.0)
    }

    /// Whether `value` is of about the same magnitude as these numbers.
    fn would_admit(&self, value: f64) -> bool {
        let sizes = || self.0.iter().map(|own| own.abs());
        sizes().any(|size| size <= 2.0 * value.abs()) && sizes().any(|size| 2.0 * size >= value.abs())
    }
}

fn has_digits(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
}

/// Whether every row below starts with the same pattern of letters and digits as this one.
pub(super) fn starts_like_the_rest(first: &Row, below: &[Row]) -> bool {
    let kind = |c: char| (c.is_numeric(), c.is_uppercase(), Some(c).filter(|c| !c.is_alphanumeric()));
    below.iter().all(|row| row.cell(0).chars().map(kind).eq(first.cell(0).chars().map(kind)))
}

pub(super) fn starts_like_a_date(first: &Row, below: &[Row]) -> bool {
    first.cell(0).starts_with(|c: char| c.is_ascii_digit()) && starts_like_the_rest(first, below)
}

struct FirstRow<'s, 'a> {
    sample: &'s Sample<'a>,
    row: &'s Row<'a>,
    below: &'s [Row<'a>],
    numbers: Numbers,
    /// Whether this row's numbers look like years, while the next row's do not.
    has_years: bool,
}

pub(super) fn judge(sample: &Sample, start: usize) -> Verdict {
    let (row, below) = (&sample.rows[start], &sample.rows[start + 1..]);
    let numbers = Numbers::of(sample.numeric_cells(row));
    let Some(next) = below.first().filter(|_| !numbers.0.is_empty()) else { return Verdict::Data };
    let has_years = numbers.are_years() && !Numbers::of(sample.numeric_cells(next)).are_years();
    let first = FirstRow { sample, row, below, numbers, has_years };

    // R and Python quote names and not numbers. A number with a comma in it is quoted for another reason.
    let is_all_quoted = |row: &Row| row.text.matches('"').count() >= 2 * row.cells.len();
    if is_all_quoted(row) && !row.cells.iter().any(|cell| cell.contains(',')) && !below.iter().any(is_all_quoted) {
        Verdict::Header
    } else if sample.numeric_cells(row).any(is_word) {
        first.with_words_above_numbers()
    } else if row.cell(0).is_empty()
        && row.filled() + 1 >= sample.width
        && below.iter().all(|own| !own.cell(0).is_empty())
    {
        first.with_empty_corner()
    } else if row.cells.iter().any(|cell| is_word(cell)) {
        first.with_text()
    } else {
        first.with_only_numbers()
    }
}

impl FirstRow<'_, '_> {
    fn column(&self, column: usize) -> Numbers {
        Numbers::of(self.below.iter().map(|row| row.cell(column)))
    }

    fn next_numbers(&self) -> Numbers {
        Numbers::of(self.sample.numeric_cells(&self.below[0]))
    }

    /// Whether the row has rising years, while most values below it are fractions or of another magnitude.
    fn has_years_above_other_values(&self) -> bool {
        let below = Numbers::of(self.below.iter().flat_map(|row| self.sample.numeric_cells(row))).0;
        let years = Numbers(self.numbers.0.first().into_iter().chain(self.numbers.0.last()).copied().collect());
        let alike = below.iter().filter(|value| value.fract() == 0.0 && years.would_admit(**value));
        self.has_years
            && self.numbers.are_in_order()
            && years.steps().all(|step| step > 0.0)
            && 2 * alike.count() < below.len()
    }

    /// Judges a row that has words where the table has numbers. It is a header such as `id,2019,2020`, or data with a
    /// bad cell.
    fn with_words_above_numbers(&self) -> Verdict {
        let words = self.sample.numeric_cells(self.row).filter(|cell| is_word(cell)).count();
        let numbers = &self.numbers;
        let are_names = self.has_years
            || numbers.count_from_zero()
            || numbers.are_consecutive() && numbers.0.len() > 2
            || words > numbers.0.len();
        let starts_with_a_name = is_word(self.row.cell(0)) && !has_digits(self.row.cell(0));
        if are_names && starts_with_a_name { Verdict::Header } else { Verdict::Doubtful }
    }

    /// Judges a row whose first cell is empty. It is a header above row labels, or data whose first value is missing.
    fn with_empty_corner(&self) -> Verdict {
        let (numbers, labels) = (Numbers::of(self.row.cells.iter().copied()), self.column(0));
        let are_names = self.has_years || numbers.count_from_zero();
        let is_certain = match labels.count_from_zero() {
            true => are_names || numbers.are_in_order() && labels.0.len() > 1,
            false => are_names && labels.are_whole() && (numbers.0.len() > 1 || labels.0.is_empty()),
        };
        if is_certain {
            Verdict::Header
        } else if are_names || numbers.are_in_order() || labels.are_whole() {
            Verdict::Doubtful
        } else {
            Verdict::ProbablyData
        }
    }

    /// Judges a row that has text in a column of text, which may be that column's name or one of its values.
    fn with_text(&self) -> Verdict {
        let (row, numbers) = (self.row, &self.numbers);
        let recurs =
            |(column, cell): (usize, &&str)| is_word(cell) && self.below.iter().any(|own| own.cell(column) == *cell);
        let is_alike = starts_like_the_rest(row, self.below);
        if is_alike && is_word(row.cell(0)) && has_digits(row.cell(0)) {
            return Verdict::Data;
        } else if self.has_years && numbers.are_consecutive() {
            return Verdict::Header;
        } else if row.cells.iter().enumerate().any(recurs) {
            return Verdict::Data;
        } else if self.has_years_above_other_values() {
            return Verdict::Header;
        }
        let columns =
            || self.sample.numeric.iter().map(|column| (rough_value(row.cell(*column)), self.column(*column)));
        let is_whole_above_fractions = numbers.are_whole() && columns().all(|(_, below)| !below.are_whole());
        let is_alone_regular = numbers.are_regular() && !self.next_numbers().are_regular();
        let stands_apart =
            numbers.are_regular() || columns().any(|(own, below)| own.is_some_and(|value| !below.would_admit(value)));
        let could_be_names = (numbers.are_in_order() || numbers.count_from_zero())
            && (is_whole_above_fractions || is_alone_regular || stands_apart && !is_alike);
        if self.has_years || could_be_names && is_word(row.cell(0)) { Verdict::Doubtful } else { Verdict::ProbablyData }
    }

    fn with_only_numbers(&self) -> Verdict {
        // A program that writes 3 as `3.0`, as pandas does and `save` does not, would not write data as `0,1`.
        let marks_floats = self.below.iter().flat_map(|row| &row.cells).any(|cell| cell.ends_with(".0"));
        let are_names = self.numbers.count_from_zero() || self.has_years && self.numbers.are_consecutive();
        let is_all_floats =
            || self.sample.numeric_cells(&self.below[0]).all(|cell| cell.is_empty() || cell.contains('.'));
        // pandas calls a single column `0`, but a list that counts from zero starts that way too.
        let is_lone_zero = self.sample.width == 1 && self.row.cell(0) == "0" && self.below[0].cell(0) != "1";
        if are_names && marks_floats && !self.row.text.contains('.') && is_all_floats() {
            Verdict::Doubtful
        } else if is_lone_zero || self.numbers.are_consecutive() && !self.next_numbers().are_consecutive() {
            Verdict::ProbablyData
        } else {
            Verdict::Data
        }
    }
}
