//! The chosen cells as numbers of one type.

use std::io;

use sarek::diagnostic::counted;
use sarek::{Scalar, ScalarType};

use super::numbers::{is_missing, is_number, loses_digits, parsed, scalar};
use super::options::Options;
use super::rows::Row;
use super::sample::starts_with_hash;
use crate::digits::{beyond_type, note_on_lost_digits};
use crate::error::{invalid, quoted};
use crate::times;

const MOST_UNWRITTEN_CELLS: u64 = 1 << 26;
const NOT_A_TIME: &str = "which is not an ISO date or time, as those above it are";

pub struct Table {
    /// The values, row by row.
    pub bytes: Vec<u8>,
    pub rows: u64,
    pub cols: u64,
    /// Remarks for the user on how the file was read. Each is worded to follow the file's name.
    pub notes: Vec<String>,
}

pub(super) struct Values<'a> {
    pub options: &'a Options<'a>,
    decimal: char,
    ty: ScalarType,
    file_bytes: u64,
    bytes: Vec<u8>,
    /// For each chosen column that has had a value, whether that was a time.
    has_times: Vec<Option<bool>>,
    /// The first line with an empty cell, and how many such cells there are.
    missing: Option<(u64, u64)>,
    /// The first cell that lost digits, with its line.
    rounded: Option<(u64, String)>,
    /// The first line of data that starts with `#`, and so may be meant as a comment.
    hashed: Option<u64>,
}

impl<'a> Values<'a> {
    pub fn new(options: &'a Options, decimal: char, ty: ScalarType, file_bytes: usize) -> Values<'a> {
        let (file_bytes, bytes, has_times) = (file_bytes as u64, vec![], vec![]);
        Values { options, decimal, ty, file_bytes, bytes, has_times, missing: None, rounded: None, hashed: None }
    }

    /// `chosen` has each column's position and name. `ways_around` words the labels that would leave out the row.
    pub fn add(&mut self, row: &Row, chosen: &[(usize, &str)], ways_around: &dyn Fn() -> String) -> io::Result<()> {
        // A small file with one very long row could otherwise fill the memory with NaN.
        if self.missing.is_some_and(|(_, count)| count > self.file_bytes + MOST_UNWRITTEN_CELLS) {
            return invalid(format!(
                "most rows up to line {} are far shorter than the table's {} columns; `~columns` picks some",
                row.line,
                chosen.len()
            ));
        }
        if self.options.comment.is_none() && starts_with_hash(row) {
            self.hashed.get_or_insert(row.line);
        }
        self.has_times.resize(chosen.len(), None);
        for (at, (column, name)) in chosen.iter().enumerate() {
            let cell = row.cell(*column);
            let value = match self.options.names {
                Some(names) => names.code(&row.text_of(*column), self.ty),
                None => self.value(at, cell, row, ways_around),
            };
            let refusal =
                |why| invalid(format!("line {} has {} in column {}, {why}", row.line, quoted(cell), quoted(name)));
            self.bytes.extend(&value.or_else(refusal)?.bits.to_le_bytes()[..self.ty.bytes()]);
        }
        Ok(())
    }

    /// Converts one cell of the chosen column `at`. An error is worded as the end of a sentence about the cell.
    fn value(&mut self, at: usize, cell: &str, row: &Row, ways_around: &dyn Fn() -> String) -> Result<Scalar, String> {
        let (ty, is_named) = (self.ty, !self.options.columns.is_empty());
        let mut is_among_times = |is_time| *self.has_times[at].get_or_insert(is_time);
        match parsed(cell, self.decimal) {
            Some(_) if is_among_times(false) => Err(NOT_A_TIME.into()),
            Some((value, text)) => {
                let loaded = scalar(value, &text, ty).ok_or_else(|| beyond_type(ty, value))?;
                if self.rounded.is_none() && loses_digits(value, &text, loaded) {
                    self.rounded = Some((row.line, cell.into()));
                }
                Ok(loaded)
            }
            None if is_missing(cell) && ty.is_float() => {
                self.missing.get_or_insert((row.line, 0)).1 += 1;
                Ok(Scalar::float(ty, f64::NAN))
            }
            None if is_missing(cell) => Err(format!("and `{ty}` has no NaN for an empty cell; load it as floats")),
            None if is_number(cell) => Err(format!("and its decimal mark is `{}`; `~decimal` sets that", self.decimal)),
            None if is_named
                && let Some(time) = times::nanoseconds(cell)
                && is_among_times(true) =>
            {
                times::seconds(time, ty)
            }
            None if self.has_times[at] == Some(true) => Err(NOT_A_TIME.into()),
            None if is_named && self.has_times[at].is_none() => Err(format!(
                "which is not a number or an ISO date; `load_names` and `~codes` load text; {}",
                ways_around()
            )),
            None => Err(format!("which is not a number; `~columns` picks columns; {}", ways_around())),
        }
    }

    pub fn into_table(self, cols: usize, mut notes: Vec<String>) -> Table {
        let hashed = self.hashed.map(|line| {
            format!("has data that starts with `#`, as on line {line}; `~comment:\"#\"` passes over such lines")
        });
        let missing = self.missing.map(|(line, count)| {
            format!("has {}, loaded as NaN; the first is on line {line}", counted(count, "empty cell"))
        });
        let rounded =
            self.rounded.as_ref().map(|(line, cell)| note_on_lost_digits(self.ty, cell, &format!("on line {line}")));
        notes.extend([hashed, missing, rounded].into_iter().flatten());
        Table { rows: (self.bytes.len() / self.ty.bytes() / cols) as u64, cols: cols as u64, bytes: self.bytes, notes }
    }
}
