//! What the first rows say about a table: its separator, its width, and where its numbers are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use super::labels::label_of;
use super::numbers::{is_missing, is_number, is_word, stands_for_a_number};
use super::options::Options;
use super::rows::{Row, Rows, SPACES};
use crate::error::{invalid, quoted};

/// The size of the sample. Only rows with digits count, so that long comments or runs of empty cells do not fill it.
pub(super) const ROWS_SAMPLED: usize = 1000;
const MOST_ROWS_SEARCHED: usize = 100_000;
/// The separators to try, in order. The comma and the space come last, since they also occur within numbers and text.
pub(super) const SEPARATORS: [u8; 5] = *b"\t;|, ";

pub(super) struct Sample<'a> {
    /// The table's first rows, without the empty ones.
    pub rows: Vec<Row<'a>>,
    pub separator: u8,
    /// `cells` is how many cells a row usually has, and `width` is how many of those are ever filled.
    pub cells: usize,
    pub width: usize,
    /// The columns that hold mostly numbers.
    pub numeric: Vec<usize>,
    pub starts_with_text: bool,
    /// The index of the first row that has the most numbers. A header in words must be above it.
    pub fullest: usize,
    /// Whether a `#` may start a comment, which is so unless `~comment` was given.
    looks_for_comments: bool,
}

pub(super) fn starts_with_hash(row: &Row) -> bool {
    row.cell(0).starts_with('#') && !row.starts_quoted() && !is_missing(row.cell(0)) && row.line == row.last_line
}

fn first_rows(rows: Rows) -> Vec<Row> {
    let mut with_digits = 0;
    let has_room = |row: &Row| {
        with_digits += usize::from(!starts_with_hash(row) && row.text.contains(|c: char| c.is_ascii_digit()));
        with_digits <= ROWS_SAMPLED
    };
    rows.filter(|row| row.width() > 0).take(MOST_ROWS_SEARCHED).take_while(has_room).collect()
}

/// Returns the rows that have numbers. Rows that may be comments are used only if there are no others.
fn evidence<'r, 'a>(rows: &'r [Row<'a>]) -> Vec<&'r Row<'a>> {
    let (hashed, plain): (Vec<_>, Vec<_>) =
        rows.iter().filter(|row| row.has_numbers()).partition(|row| starts_with_hash(row));
    if plain.is_empty() { hashed } else { plain }
}

/// Returns the commonest number of cells in a row, and how many rows have that number.
fn usual_cells(rows: &[&Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// Gives the separator that splits the rows evenly.
fn separator(rows: Rows, options: &Options) -> u8 {
    struct Split {
        separator: u8,
        cells: usize,
        even_rows: usize,
        leaves_numbers: bool,
    }
    let split = |separator| {
        let rows = first_rows(rows.with_separator(separator));
        let evidence = evidence(&rows);
        let (cells, even_rows) = usual_cells(&evidence);
        let is_numbers = |row: &&Row| row.cells.iter().all(|cell| is_number(cell) || is_missing(cell));
        Split { separator, cells, even_rows, leaves_numbers: evidence.last().is_some_and(is_numbers) }
    };
    let splits: Vec<_> =
        SEPARATORS.into_iter().filter(|own| options.decimal != Some((*own).into())).map(split).collect();
    let counting = splits.iter().filter(|own| own.cells > 1 || own.separator == b'\t');
    let most = counting.map(|own| own.even_rows).max().unwrap_or(0);
    let mut even = splits.iter().filter(|own| own.cells > 1 && 2 * own.even_rows > most);
    // Prefer a separator that leaves only numbers, because `0,1 2,5` splits evenly at its commas too.
    let evenest = even.clone().filter(|own| own.leaves_numbers).min_by_key(|own| Reverse(own.even_rows));
    evenest.or(even.next()).map_or(b'\t', |own| own.separator)
}

pub(super) fn refuse_for_lack_of_numbers<T>(rows: Rows) -> io::Result<T> {
    let cells = |separator| {
        let rows = first_rows(rows.with_separator(separator)).into_iter();
        rows.flat_map(|row| row.cells.into_iter().map(move |cell| (row.line, cell)))
    };
    let stand_in =
        SEPARATORS.into_iter().flat_map(cells).find(|(_, cell)| stands_for_a_number(cell) && !is_number(cell));
    let with_digits = || cells(b'\t').rfind(|(_, cell)| cell.contains(|c: char| c.is_ascii_digit()));
    let cause = stand_in
        .map(|found| (found, "which is not a plain number"))
        .or_else(|| Some((with_digits()?, "and if that is several cells, give `~separator`")))
        .map(|((line, cell), why)| format!(": line {line} has {}, {why}", quoted(cell)));
    invalid(format!("it has no column of numbers{}", cause.unwrap_or_default()))
}

impl<'a> Sample<'a> {
    pub fn of(all: Rows<'a>, given_separator: Option<u8>, options: &Options) -> io::Result<Sample<'a>> {
        let separator = given_separator.unwrap_or_else(|| separator(all, options));
        let rows = first_rows(all.with_separator(separator));
        let evidence = evidence(&rows);
        let cells = usual_cells(&evidence).0;
        let width = evidence.iter().map(|row| row.width()).max().unwrap_or(0).min(cells);

        // The columns are judged by the later half of the rows, which has no titles in it.
        let later = &evidence[evidence.len() / 2..];
        let is_numeric = |column: &usize| {
            let is_filled_later = later.iter().any(|row| !is_missing(row.cell(*column)));
            let rows = if is_filled_later { later } else { &evidence };
            let filled = rows.iter().map(|row| row.cell(*column)).filter(|cell| !is_missing(cell));
            let numbers = filled.clone().filter(|cell| is_number(cell)).count();
            numbers > 0 && 2 * numbers >= filled.count()
        };
        let mut numeric: Vec<_> = (0..width).filter(is_numeric).collect();
        if numeric.is_empty() {
            numeric.extend((0..width).filter(|column| later.iter().any(|row| is_number(row.cell(*column)))));
        }
        let numbers_in = |row: &Row| numeric.iter().filter(|column| is_number(row.cell(**column))).count();
        let Some(fullest) = evidence.iter().rev().max_by_key(|row| numbers_in(row)) else {
            return refuse_for_lack_of_numbers(all);
        };
        let mut data = evidence.iter().filter(|row| row.line > fullest.line && row.cells.len() == cells);
        let starts_with_text =
            numeric.first() != Some(&0) || data.any(|row| is_word(row.cell(0)) && label_of(row).is_none());
        let fullest = rows.partition_point(|row| row.line < fullest.line);
        let looks_for_comments = options.comment.is_none();
        Ok(Sample { rows, separator, cells, width, numeric, starts_with_text, fullest, looks_for_comments })
    }

    pub fn numeric_cells(&self, row: &Row<'a>) -> impl Iterator<Item = &'a str> + Clone {
        self.numeric.iter().map(|column| row.cell(*column))
    }

    /// Whether the row has the table's width, with nothing but numbers and gaps where numbers belong.
    pub fn fits(&self, row: &Row<'a>) -> bool {
        row.cells.len() == self.cells && !self.has_bad_cell(row)
    }

    /// Whether a numeric column of this row holds something that is neither a number nor a missing value.
    pub fn has_bad_cell(&self, row: &Row<'a>) -> bool {
        self.numeric_cells(row).any(|cell| !is_number(cell) && !is_missing(cell))
    }

    /// Whether what follows the `#` has the shape of a row.
    pub fn hides_a_row(&self, comment: &Row<'a>) -> bool {
        let text = comment.text.trim_start().trim_start_matches('#');
        Rows::new(text, self.separator).next().is_some_and(|row| {
            let least = if self.separator == SPACES { self.width } else { 1 };
            (least..=self.cells).contains(&row.cells.len())
                && (self.numeric_cells(&row).any(is_number) || self.fits(&row) && !row.is_blank())
        })
    }

    /// Whether a row is a comment. A line that starts with `#` is one only if it cannot be a row of this table.
    pub fn is_comment(&self, row: &Row<'a>) -> bool {
        if !self.looks_for_comments || !starts_with_hash(row) {
            return false;
        }
        let has_numbers = self.numeric_cells(row).any(|cell| is_number(cell.trim_start_matches('#')));
        let could_be_data = match self.starts_with_text {
            _ if row.cells.len() < self.width || self.separator == SPACES && row.cell(0) == "#" => false,
            // A comma with a space after it suggests a sentence, not a separator.
            true => has_numbers || row.cells.len() == self.cells && !row.text.contains(", "),
            false => row.cells.len() == self.cells && has_numbers && !row.cell(0).starts_with("# "),
        };
        !could_be_data
    }
}
