//! Text as rows of cells.

use super::numbers::{is_missing, is_number, stands_for_a_number};

pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    pub starts_quoted: bool,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// Up to its last cell that is not empty.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// `""` is not: it is one column's empty cell.
    pub fn is_blank(&self) -> bool {
        self.width() == 0 && !(self.cells.len() == 1 && self.starts_quoted)
    }

    pub fn is_comment(&self) -> bool {
        self.cell(0).starts_with("# ")
    }

    pub fn has_numbers(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    /// Whether it is a row of data, though what it has in these columns may not load.
    pub fn stands_for_numbers(&self, columns: &[usize]) -> bool {
        let mut filled = columns.iter().map(|column| self.cell(*column)).filter(|cell| !is_missing(cell)).peekable();
        !self.is_comment() && filled.peek().is_some() && filled.all(stands_for_a_number)
    }
}

pub(super) fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        ::csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    reader.into_records().flatten().filter_map(move |record| {
        let position = record.position()?;
        // The reader's position is before the blank lines that it skips.
        let rest = &text.as_bytes()[position.byte() as usize..];
        let breaks = rest.iter().take_while(|byte| b"\r\n".contains(byte));
        let line = position.line() + breaks.clone().filter(|byte| **byte == b'\n').count() as u64;
        let cells = record
            .iter()
            .map(|cell| cell.trim().trim_matches('"'))
            .filter(|cell| separator != b' ' || !cell.is_empty());
        Some(Row {
            line,
            cells: cells.map(String::from).collect(),
            starts_quoted: rest.get(breaks.count()) == Some(&b'"'),
        })
    })
}
