//! The rows under a table's heading, and whether each was split into the right cells.

use std::io;
use std::sync::atomic::AtomicBool;

use sarek::diagnostic::counted;

use super::numbers::{is_number, is_word};
use super::options::Options;
use super::rows::{Row, Rows, SPACES, line_count};
use super::sample::{Sample, starts_with_hash};
use crate::error::{invalid, unless_interrupted};

#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub rows: Rows<'a>,
    pub sample: &'a Sample<'a>,
    pub options: &'a Options<'a>,
    pub has_header: bool,
    /// The number of columns.
    pub width: usize,
    pub whole_text: &'a str,
    pub interrupt: &'a AtomicBool,
}

impl<'a> Body<'a> {
    /// Visits every row that is not a comment. A blank line counts only in a table of one column, where it is an empty
    /// cell.
    pub fn each(&self, mut visit: impl FnMut(&Row<'a>) -> io::Result<()>) -> io::Result<()> {
        for mut row in self.rows {
            unless_interrupted(self.interrupt)?;
            if self.sample.is_comment(&row) || row.is_blank() && self.sample.cells > 1 {
                continue;
            }
            // If the user gave a space as the separator, two spaces in a row may have an empty cell between them.
            if self.options.separator == Some(SPACES)
                && row.cells.len() < self.width
                && row.text.split(' ').count() == self.width
            {
                row.cells = row.text.split(' ').collect();
            }
            visit(&row)?;
        }
        Ok(())
    }

    /// Makes a note about the `#` lines that were left out but look like data. `all` includes the heading's lines.
    pub fn note_on_comments(&self, all: Rows<'a>) -> io::Result<Option<String>> {
        if self.options.comment.is_some() || !self.whole_text.contains('#') {
            return Ok(None);
        }
        let (mut first, mut count) = (None, 0);
        let last_of_heading = self.rows.first_line().0 - 1;
        for row in all.with_separator(self.sample.separator) {
            unless_interrupted(self.interrupt)?;
            let is_left_out = self.sample.is_comment(&row) || starts_with_hash(&row) && row.line < last_of_heading;
            if is_left_out && self.sample.hides_a_row(&row) {
                (first, count) = (first.or(Some(row.line)), count + 1);
            }
        }
        Ok(first.map(|line| {
            format!(
                "has {} that could be data, left out; the first is line {line}; `~comment` says what starts a comment",
                counted(count, "`#` line")
            )
        }))
    }

    /// Returns the most columns that a row may have. With no header, a last column that is empty in the first rows may
    /// be filled further down.
    pub fn widest(&self) -> usize {
        if self.has_header { self.width } else { self.width.max(self.sample.cells) }
    }

    pub fn has_numbers_after(&self, line: u64) -> bool {
        self.rows.after_line(line).any(|row| row.has_numbers() && !self.sample.is_comment(&row))
    }

    /// Returns the `~footer` label that would leave out this line and all after it.
    pub fn footer_label(&self, line: u64) -> String {
        format!("`~footer:{}`", line_count(self.whole_text) + 1 - line)
    }

    /// Suggests the labels that would leave out a row that does not load.
    pub fn ways_around(&self, row: &Row) -> String {
        if starts_with_hash(row) {
            "`~comment:\"#\"` passes over such lines".into()
        } else if !self.has_numbers_after(row.last_line) {
            format!("{} leaves out the lines from there on", self.footer_label(row.line))
        } else {
            "`~skip` and `~footer` leave out the first and last lines, and `~comment` those with a given start".into()
        }
    }

    /// Refuses a quoted cell that may have swallowed other cells or rows.
    pub fn check_quotes(&self, row: &Row<'a>) -> io::Result<()> {
        let is_short = row.cells.len() < self.sample.width;
        if self.options.quotes.is_some() || row.line == row.last_line && !(is_short && row.text.contains('"')) {
            return Ok(());
        }
        let mut unquoted = Rows::new(row.text, self.sample.separator);
        unquoted.has_quotes = false;
        let is_like_a_row = |line: &Row<'a>| {
            let mut cells = self.sample.numeric_cells(line);
            cells.clone().any(is_number) && !cells.any(is_word)
        };
        if unquoted.filter(is_like_a_row).count() <= usize::from(!is_short) {
            return Ok(());
        }
        invalid(format!(
            "line {} opens a quote that closes on line {}, around what could be data; give `~quotes:true` if that is one cell, or `~quotes:false` if quotes are plain text",
            row.line, row.last_line
        ))
    }

    /// Refuses a row with too many cells or too few. A short row is accepted if the header or a given separator makes
    /// clear that its last cells are empty.
    pub fn check_width(&self, row: &Row) -> io::Result<()> {
        let (is_long, is_short) = (row.width() > self.widest(), row.cells.len() < self.width && !row.is_blank());
        let is_settled = self.options.separator.is_some() || self.has_header && self.sample.separator != SPACES;
        let advice = if row.has_stray_quote && (is_long || is_short) {
            "one starts with a quote that nothing closes; `~quotes:false` takes quotes for plain text".into()
        } else if is_long {
            format!("`~separator` and `~decimal` say how to split it; {}", self.ways_around(row))
        } else if is_short && !is_settled {
            let separator = char::from(self.sample.separator).escape_default();
            format!(
                "if its last cells are empty, give `~separator:\"{separator}\"`; `~decimal` sets the decimal mark; {}",
                self.ways_around(row)
            )
        } else {
            return Ok(());
        };
        invalid(format!(
            "line {} has {}, and the table has {}; {advice}",
            row.line,
            counted(row.cells.len(), "cell"),
            self.width
        ))
    }
}
