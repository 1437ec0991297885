//! Tables with no column of numbers, such as one of cities and dates. Numbers are what shows the layout of other
//! tables, so here it follows from the names that the program asks for.

use std::io;

use super::columns::folded;
use super::numbers::{is_missing, is_number};
use super::options::Options;
use super::rows::{Row, Rows};
use super::sample::{ROWS_SAMPLED, SEPARATORS};
use crate::error::{invalid, quoted, quoted_list};
use crate::times;

/// A table, from the row under its header on.
pub(super) struct Wordy<'a> {
    pub rows: Rows<'a>,
    pub width: usize,
    pub chosen: Vec<usize>,
}

/// Where each wanted name is in the row, if all are there.
fn places_in(row: &Row, wanted: &[String]) -> Option<Vec<usize>> {
    let place = |name: &String| {
        let exact = row.cells.iter().position(|cell| cell == name);
        exact.or_else(|| row.cells.iter().position(|cell| folded(cell) == folded(name)))
    };
    wanted.iter().map(place).collect()
}

fn positions(wanted: &[String], width: usize) -> Option<Vec<usize>> {
    wanted.iter().map(|name| name.parse().ok().filter(|own| (1..=width).contains(own)).map(|own| own - 1)).collect()
}

/// The rows, split by each separator that they may have. Spaces are within names too often to be guessed.
fn splits<'a>(all: Rows<'a>, separator: Option<u8>) -> impl Iterator<Item = Rows<'a>> {
    let guesses = SEPARATORS.into_iter().filter(move |own| separator.is_none() && *own != b' ');
    separator.into_iter().chain(guesses).map(move |own| all.with_separator(own))
}

/// The first row that is not blank, split by the separator that gives it the most cells.
fn first_row<'a>(all: Rows<'a>, separator: Option<u8>) -> Option<(Rows<'a>, Row<'a>)> {
    let firsts = splits(all, separator).filter_map(|rows| Some((rows, { rows }.find(|row| !row.is_blank())?)));
    firsts.min_by_key(|(_, row)| std::cmp::Reverse(row.cells.len()))
}

impl<'a> Wordy<'a> {
    /// Finds the wanted columns by their names in a header, or else by their positions.
    pub fn find(all: Rows<'a>, separator: Option<u8>, options: &Options) -> Option<Wordy<'a>> {
        let named = splits(all, separator).filter(|_| options.header != Some(false)).find_map(|rows| {
            let (header, chosen) = rows.take(ROWS_SAMPLED).find_map(|row| {
                places_in(&row, &options.columns).filter(|_| !row.has_numbers()).map(|own| (row, own))
            })?;
            Some(Wordy { rows: rows.after_line(header.last_line), width: header.cells.len(), chosen })
        });
        named.or_else(|| {
            let (rows, first) = first_row(all, separator)?;
            let (width, chosen) = (first.cells.len(), positions(&options.columns, first.cells.len())?);
            let has_times = first.cells.iter().any(|cell| times::nanoseconds(cell).is_some());
            let has_header = options.header.or(has_times.then_some(false))?;
            Some(Wordy {
                rows: rows.after_line(if has_header { first.last_line } else { first.line - 1 }),
                width,
                chosen,
            })
        })
    }

    /// Says why `find` found nothing.
    pub fn refuse<T>(all: Rows<'a>, separator: Option<u8>, options: &Options) -> io::Result<T> {
        let Some((_, first)) = first_row(all, separator) else { return invalid("it is empty") };
        let is_absent = |name: &&String| places_in(&first, std::slice::from_ref(name)).is_none();
        match options.columns.iter().find(is_absent) {
            Some(name) if positions(&options.columns, first.cells.len()).is_none() => {
                invalid(format!("it has no column `{name}`, only {}", quoted_list(first.cells.iter().copied())))
            }
            _ => invalid(format!(
                "line {}, {}, could be a header or data; give `~header:true` or `~header:false`",
                first.line,
                quoted(first.text)
            )),
        }
    }

    fn sample(&self, column: usize) -> impl Iterator<Item = &'a str> + Clone {
        self.rows.take(ROWS_SAMPLED).map(move |row| row.cell(column)).filter(|cell| !is_missing(cell))
    }

    pub fn has_numbers(&self) -> bool {
        let (mut numbers, mut filled) = (vec![0; self.width], vec![0; self.width]);
        for row in self.rows.take(ROWS_SAMPLED) {
            for (column, cell) in row.cells.iter().enumerate().take(self.width) {
                numbers[column] += usize::from(is_number(cell));
                filled[column] += usize::from(!is_missing(cell));
            }
        }
        numbers.iter().zip(filled).any(|(numbers, filled)| *numbers > 0 && 2 * numbers >= filled)
    }

    /// Whether a chosen column starts with a date or a time. A row of units may come before it.
    pub fn has_times(&self) -> bool {
        self.chosen.iter().any(|column| self.sample(*column).take(2).any(|cell| times::nanoseconds(cell).is_some()))
    }
}
