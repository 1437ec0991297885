//! What each column holds, over the whole file, and which columns to load.

use std::collections::HashMap;
use std::io;

use sarek::diagnostic::nearest;

use super::body::Body;
use super::labels::label_in;
use super::numbers::{is_missing, parsed, rough_value};
use crate::error::{invalid, quoted_list};

#[derive(Clone, Default)]
struct Column<'a> {
    name: String,
    is_named: bool,
    is_ever_filled: bool,
    has_fractions: bool,
    has_text: bool,
    numbers: u64,
    /// `words` counts the cells of text, other than a footer's. `codes` counts those of them that look like `A12`.
    words: u64,
    codes: u64,
    /// `mark` is the first decimal mark that a number made clear. `ambiguous` is the first number, such as `1,234`,
    /// that could have either mark. Each comes with its line.
    mark: Option<(u64, char)>,
    ambiguous: Option<(u64, &'a str)>,
}

pub(super) struct Columns<'a> {
    all: Vec<Column<'a>>,
    /// The columns that are loaded when no label picks any.
    pub numeric: Vec<usize>,
    pub has_text: bool,
    /// Whether the first column is unnamed and holds whole numbers, as the row numbers of pandas and R do.
    has_row_numbers: bool,
    /// Whether some cell has a word such as "total", so that a row may be a total.
    pub has_total_labels: bool,
}

/// Normalises a column's name for comparison, by dropping its case, the spaces around it and a leading `#`.
pub(crate) fn folded(name: &str) -> String {
    name.trim().trim_start_matches('#').trim_start().to_lowercase()
}

impl<'a> Column<'a> {
    fn add_number(&mut self, value: f64, cell: &'a str, line: u64, separator: u8) {
        self.numbers += 1;
        self.has_fractions |= value.fract().abs() > 0.0;
        if self.mark.is_some() || !cell.contains(['.', ',']) {
            return;
        }
        match (parsed(cell, '.'), parsed(cell, ',')) {
            // A point is likely to mark thousands only if the separator is a semicolon.
            (Some(_), Some(_)) if cell.contains(',') || separator == b';' => {
                self.ambiguous.get_or_insert((line, cell));
            }
            (Some(_), _) => self.mark = Some((line, '.')),
            (None, _) => self.mark = Some((line, ',')),
        }
    }

    fn add_word(&mut self, cell: &str) {
        self.words += 1;
        let is_phrase = cell.contains(' ') && cell.contains(char::is_lowercase);
        let is_code = cell.starts_with(char::is_alphabetic) && cell.contains(char::is_numeric) && !is_phrase;
        self.codes += u64::from(is_code);
    }

    /// Whether this is a column of text. Any other column with a word in it is numeric with a bad cell, which is an
    /// error.
    fn is_text(&self) -> bool {
        let is_identifiers =
            !self.has_fractions && (self.codes == self.words || self.words == self.numbers && self.words > 1);
        self.has_text && self.numbers == 0 || self.words > self.numbers || self.words > 0 && is_identifiers
    }
}

impl<'a> Columns<'a> {
    pub fn of(body: &Body<'a>, names: &[String]) -> io::Result<Columns<'a>> {
        let (mut all, mut has_total_labels) = (vec![Column::default(); body.widest()], false);
        for (position, column) in all.iter_mut().enumerate() {
            let name = names.get(position).filter(|name| !name.is_empty());
            (column.is_named, column.name) = (name.is_some(), name.cloned().unwrap_or((position + 1).to_string()));
        }
        // The corner above the rows' labels keeps an empty name. Its number could clash with a real name, as in `,0,1`.
        let has_corner = all.first().is_some_and(|first| !first.is_named) && all.iter().any(|column| column.is_named);
        if has_corner {
            all[0].name.clear();
        }
        body.each(|row| {
            body.check_quotes(row)?;
            let mut has_numbers = None;
            for (column, cell) in all.iter_mut().zip(&row.cells).filter(|(_, cell)| !cell.is_empty()) {
                column.is_ever_filled = true;
                if let Some(value) = rough_value(cell) {
                    column.add_number(value, cell, row.line, body.sample.separator);
                } else if !is_missing(cell) {
                    column.has_text = true;
                    if label_in(cell).is_some() {
                        has_total_labels = true;
                    } else if column.numbers == 0 || *has_numbers.get_or_insert_with(|| row.has_numbers()) {
                        column.add_word(cell);
                    }
                }
            }
            Ok(())
        })?;

        let has_row_numbers = has_corner && all[0].numbers > 0 && !all[0].has_fractions;
        // A separator at either end of the rows, or a gap in the header with nothing under it, does not make a column.
        let first_filled = all.iter().position(|column| column.is_ever_filled).unwrap_or(0);
        let exists = |at: usize| {
            all[at].is_named || all[at].is_ever_filled || names.is_empty() && (first_filled..body.width).contains(&at)
        };
        let numeric =
            (usize::from(has_row_numbers)..all.len()).filter(|at| exists(*at) && !all[*at].is_text()).collect();
        Ok(Columns { has_text: all.iter().any(Column::is_text), all, numeric, has_row_numbers, has_total_labels })
    }

    pub fn name(&self, column: usize) -> &str {
        Some(&*self.all[column].name).filter(|name| !name.is_empty()).unwrap_or("\"\"")
    }

    pub fn have_numbers(&self) -> bool {
        self.numeric.iter().any(|column| self.all[*column].numbers > 0)
    }

    fn listed(&self, columns: impl IntoIterator<Item = usize>) -> String {
        quoted_list(columns.into_iter().map(|at| self.name(at)))
    }

    pub fn notes_on_those_left_out(&self) -> impl Iterator<Item = String> {
        let text = self.listed((0..self.all.len()).filter(|column| self.all[*column].is_text()));
        let kept = self.listed(self.numeric.iter().copied());
        let on_text = self.has_text.then(|| format!("has the numeric columns {kept}; left out {text}"));
        let on_row_numbers = "has row numbers in an unnamed first column, left out; `~column:\"\"` loads them";
        on_text.into_iter().chain(self.has_row_numbers.then(|| on_row_numbers.into()))
    }

    /// Finds the columns with these names. An exact match wins over one that ignores case, and a column's name wins
    /// over another column's number.
    pub fn named(&self, wanted: &[String]) -> io::Result<Vec<usize>> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, column) in self.all.iter().enumerate() {
            let name = if column.is_named { folded(&column.name) } else { (at + 1).to_string() };
            by_name.entry(name).or_default().push(at);
        }
        let find = |wanted: &String| {
            if self.all.first().is_some_and(|first| first.name.is_empty()) && wanted.is_empty() {
                return Ok(0);
            }
            let Some(alike) = by_name.get(&folded(wanted)) else {
                let near = nearest(wanted, self.all.iter().map(|column| &*column.name));
                let near = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
                return invalid(format!("it has no column `{wanted}`, only {}{near}", self.listed(0..self.all.len())));
            };
            let rank = |column: &usize| (self.all[*column].is_named, self.name(*column) == wanted);
            let best = alike.iter().map(rank).max();
            match alike.iter().filter(|column| Some(rank(column)) == best).collect::<Vec<_>>()[..] {
                [column] => Ok(*column),
                _ => invalid(format!(
                    "it has several columns called `{wanted}`; with `~skip` past its header, they go by number"
                )),
            }
        };
        wanted.iter().map(find).collect()
    }

    /// Works out the decimal mark from the first number that makes it clear. The chosen columns are tried before the
    /// others.
    pub fn decimal(&self, chosen: &[usize]) -> io::Result<char> {
        let told = |columns: &[usize]| columns.iter().filter_map(|at| self.all[*at].mark).min_by_key(|(line, _)| *line);
        let ambiguous = chosen.iter().filter_map(|at| self.all[*at].ambiguous).min_by_key(|(line, _)| *line);
        match (told(chosen).or_else(|| told(&self.numeric)), ambiguous) {
            (Some((_, mark)), _) => Ok(mark),
            (None, None) => Ok('.'),
            (None, Some((line, cell))) => invalid(format!(
                "`{cell}` on line {line} could have decimals or thousands; say which with `~decimal:\".\"` or `~decimal:\",\"`"
            )),
        }
    }
}
