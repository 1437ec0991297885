//! Text as rows of cells.
//!
//! The `csv` crate cannot do this job: it skips blank lines, which are a single column's empty cells, and it lets a
//! stray quote swallow the rest of the file without a word.

use std::borrow::Cow;

use super::numbers::is_number;

/// The separator that stands for any run of spaces and tabs.
pub(super) const SPACES: u8 = b' ';

pub(super) struct Row<'a> {
    /// The row's first and last lines, which differ if a quoted cell has several lines.
    pub line: u64,
    pub last_line: u64,
    pub text: &'a str,
    pub cells: Vec<&'a str>,
    /// Whether a cell starts with a quote that nothing closes. Such a quote is read as text.
    pub has_stray_quote: bool,
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> &'a str {
        self.cells.get(column).copied().unwrap_or_default()
    }

    /// A cell as text, with each quote that was doubled or escaped within quotes made plain.
    pub fn text_of(&self, column: usize) -> Cow<'a, str> {
        let cell = self.cell(column);
        let before = self.text.get(..(cell.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize));
        if !cell.contains('"') || !before.is_some_and(|own| own.trim_end().ends_with('"')) {
            cell.into()
        } else if cell.replace("\"\"", "").contains('"') {
            cell.replace("\\\"", "\"").into()
        } else {
            cell.replace("\"\"", "\"").into()
        }
    }

    /// Counts the cells up to the last one that is not empty.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether the line has nothing on it, not even a separator or a pair of quotes.
    pub fn is_blank(&self) -> bool {
        self.cells.len() <= 1 && self.text.trim().is_empty()
    }

    pub fn starts_quoted(&self) -> bool {
        self.text.trim_start().starts_with('"')
    }

    pub fn has_numbers(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }
}

/// An iterator over the rows from some line on. It can be copied to read the same rows again.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    rest: &'a str,
    line: u64,
    pub separator: u8,
    pub has_quotes: bool,
    /// The prefix of the lines to skip as comments. If it is empty, no line is skipped.
    pub comment: &'a str,
}

/// Skips the line ending at the start of `text`. That may have two carriage returns, which Python's `csv` module writes
/// on Windows unless it is told not to.
fn after_line_end(text: &str) -> &str {
    text.strip_prefix("\r\n").or_else(|| text.strip_prefix("\r\r\n")).or_else(|| text.get(1..)).unwrap_or_default()
}

/// Gives the first line and all that follows its end.
fn split_line(text: &str) -> (&str, &str) {
    let (line, rest) = text.split_at(text.bytes().position(|byte| b"\r\n".contains(&byte)).unwrap_or(text.len()));
    (line, after_line_end(rest))
}

pub(super) fn line_count(mut text: &str) -> u64 {
    let mut count = 0;
    while !text.is_empty() {
        (text, count) = (split_line(text).1, count + 1);
    }
    count
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8) -> Rows<'a> {
        Rows { rest: text, line: 1, separator, has_quotes: true, comment: "" }
    }

    pub fn with_separator(mut self, separator: u8) -> Rows<'a> {
        self.separator = separator;
        self
    }

    pub fn first_line(&self) -> (u64, &'a str) {
        (self.line, split_line(self.rest).0)
    }

    pub fn after_line(mut self, line: u64) -> Rows<'a> {
        while self.line <= line && !self.rest.is_empty() {
            (self.rest, self.line) = (split_line(self.rest).1, self.line + 1);
        }
        self
    }

    pub fn before_line(mut self, line: u64) -> Rows<'a> {
        let dropped = self.after_line(line.saturating_sub(1)).rest;
        self.rest = &self.rest[..self.rest.len() - dropped.len()];
        self
    }

    fn ends_a_cell(&self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r' || self.separator == SPACES && byte == b'\t'
    }

    fn after_padding(&self, text: &'a str) -> &'a str {
        let is_padding = |byte: &u8| b" \t".contains(byte) && (*byte != self.separator || *byte == SPACES);
        &text[text.bytes().take_while(is_padding).count()..]
    }

    /// Reads a quoted cell from the text after its opening quote. Returns the cell and what follows it, or `None` if
    /// the quote is not properly closed.
    fn quoted(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        // MySQL and R put a backslash before a quote within a cell, where others double the quote.
        let (mut from, mut uses_backslashes) = (0, false);
        loop {
            let quote = from + text[from..].find('"')?;
            let (cell, after) = (&text[..quote], &text[quote + 1..]);
            let next = if self.separator == SPACES { after } else { self.after_padding(after) };
            let could_close = next.bytes().next().is_none_or(|byte| self.ends_a_cell(byte));
            let follows_backslash = cell.ends_with('\\') && self.separator != b'\\';
            if follows_backslash && (uses_backslashes || !could_close && !after.starts_with('"')) {
                (from, uses_backslashes) = (quote + 1, true);
            } else if after.starts_with('"') {
                from = quote + 2;
            } else {
                return could_close.then_some((cell, next));
            }
        }
    }

    /// Adds the cell at the start of `text` to the row, and gives the text from that cell's separator on.
    fn take_cell(&self, text: &'a str, row: &mut Row<'a>) -> &'a str {
        let opened = text.strip_prefix('"').filter(|_| self.has_quotes);
        if let Some((cell, rest)) = opened.and_then(|inside| self.quoted(inside)) {
            row.last_line += line_count(cell).saturating_sub(u64::from(!cell.ends_with(['\r', '\n'])));
            row.cells.push(cell.trim());
            return rest;
        }
        row.has_stray_quote |= opened.is_some();
        let (cell, rest) = text.split_at(text.bytes().position(|byte| self.ends_a_cell(byte)).unwrap_or(text.len()));
        let cell = cell.trim();
        row.cells.push(cell.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(cell));
        rest
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        while !self.comment.is_empty() && self.after_padding(self.rest).starts_with(self.comment) {
            *self = self.after_line(self.line);
        }
        if self.rest.is_empty() {
            return None;
        }
        let (line, cells) = (self.line, Vec::with_capacity(16));
        let mut row = Row { line, last_line: line, text: "", cells, has_stray_quote: false };
        let is_at_line_end = |text: &str| text.is_empty() || text.starts_with(['\r', '\n']);
        let mut rest = self.after_padding(self.rest);
        while !(self.separator == SPACES && is_at_line_end(rest)) {
            rest = self.take_cell(rest, &mut row);
            if is_at_line_end(rest) {
                break;
            }
            rest = self.after_padding(&rest[1..]);
        }
        row.text = &self.rest[..self.rest.len() - rest.len()];
        (self.rest, self.line) = (after_line_end(rest), row.last_line + 1);
        Some(row)
    }
}
