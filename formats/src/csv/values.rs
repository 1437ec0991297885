//! The chosen cells as numbers of one type.

use std::io;

use sarek::diagnostic::counted;
use sarek::{Scalar, ScalarType};

use super::body::Body;
use super::columns::Columns;
use super::numbers::{is_missing, is_number, loses_digits, parsed, scalar};
use super::rows::Row;
use super::sample::starts_with_hash;
use crate::digits::{beyond_type, note_on_lost_digits};
use crate::error::{invalid, quoted};

const MOST_UNWRITTEN_CELLS: u64 = 1 << 26;

pub(super) struct Values<'a> {
    body: &'a Body<'a>,
    columns: &'a Columns<'a>,
    decimal: char,
    ty: ScalarType,
    pub bytes: Vec<u8>,
    /// The first line with an empty cell, and how many such cells there are.
    missing: Option<(u64, u64)>,
    /// The first cell that lost digits, with its line.
    rounded: Option<(u64, String)>,
    /// The first line of data that starts with `#`, and so may be meant as a comment.
    hashed: Option<u64>,
}

impl<'a> Values<'a> {
    pub fn new(body: &'a Body<'a>, columns: &'a Columns<'a>, decimal: char, ty: ScalarType) -> Values<'a> {
        Values { body, columns, decimal, ty, bytes: vec![], missing: None, rounded: None, hashed: None }
    }

    pub fn add(&mut self, row: &Row, chosen: &[usize]) -> io::Result<()> {
        self.body.check_width(row)?;
        // A small file with one very long row could otherwise fill the memory with NaN.
        if self.missing.is_some_and(|(_, count)| count > self.body.whole_text.len() as u64 + MOST_UNWRITTEN_CELLS) {
            return invalid(format!(
                "most rows up to line {} are far shorter than the table's {} columns; `~columns` picks some",
                row.line, self.body.width
            ));
        }
        if self.body.options.comment.is_none() && starts_with_hash(row) {
            self.hashed.get_or_insert(row.line);
        }
        for column in chosen {
            let cell = row.cell(*column);
            let value = self.value(cell, row).or_else(|why| {
                let name = quoted(self.columns.name(*column));
                invalid(format!("line {} has {} in column {name}, {why}", row.line, quoted(cell)))
            })?;
            self.bytes.extend(&value.bits.to_le_bytes()[..self.ty.bytes()]);
        }
        Ok(())
    }

    /// Converts one cell. An error is worded as the end of a sentence about the cell.
    fn value(&mut self, cell: &str, row: &Row) -> Result<Scalar, String> {
        let ty = self.ty;
        match parsed(cell, self.decimal) {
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
            None => Err(format!("which is not a number; `~columns` picks columns; {}", self.body.ways_around(row))),
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let hashed = self.hashed.map(|line| {
            format!("has data that starts with `#`, as on line {line}; `~comment:\"#\"` passes over such lines")
        });
        let missing = self.missing.map(|(line, count)| {
            format!("has {}, loaded as NaN; the first is on line {line}", counted(count, "empty cell"))
        });
        let rounded =
            self.rounded.as_ref().map(|(line, cell)| note_on_lost_digits(self.ty, cell, &format!("on line {line}")));
        [hashed, missing, rounded].into_iter().flatten()
    }
}
