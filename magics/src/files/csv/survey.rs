//! Works out how a table is written: its separator, header, numeric columns and decimal mark.

use std::collections::BTreeMap;
use std::io;

use sarek::diagnostic::counted;

use super::Options;
use super::numbers::{Reading, is_missing, is_number, reading, stands_for_a_number};
use super::rows::{Row, rows};
use crate::files::invalid;
use crate::plot::one_line;

const ROWS_SURVEYED: usize = 1000;
/// A comma may be part of a number and a space part of a text, so the others come first.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

pub(super) struct Survey {
    pub separator: u8,
    /// Of the first row of data.
    pub first_line: u64,
    /// With no header, the columns' numbers from 1.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Its first row is such as 0, 1, 2 or some years, and so may be a header.
    pub starts_by_counting: bool,
    pub is_numeric: Vec<bool>,
    /// On the lines above the data.
    pub notes: Vec<String>,
}

/// The commonest number of cells among the rows with numbers, and how many have it.
fn usual_width(sample: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    sample.iter().filter(|row| row.has_numbers()).for_each(|row| *counts.entry(row.cells.len()).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

fn separator(sample: impl Fn(u8) -> Vec<Row>, options: &Options) -> u8 {
    let candidates = SEPARATORS.into_iter().filter(|own| options.decimal != Some(char::from(*own)));
    let splits: Vec<_> =
        candidates.map(|own| (own, usual_width(&sample(own)))).filter(|(_, (width, _))| *width > 1).collect();
    let most = splits.iter().map(|(_, (_, count))| *count).max().unwrap_or(0);
    let unsplit = usual_width(&sample(b'\t')).1;
    let even: Vec<_> = splits.iter().filter(|(_, (_, count))| 2 * count > most.max(unsplit)).map(|own| own.0).collect();
    // `0,1 2,5` splits evenly at its commas too.
    let leaves_numbers = |own: &&u8| {
        let last = sample(**own).into_iter().rfind(Row::has_numbers);
        last.is_some_and(|row| row.cells.iter().all(|cell| is_number(cell) || is_missing(cell)))
    };
    even.iter().find(leaves_numbers).or(even.first()).map_or(b'\t', |own| *own)
}

fn why_no_numbers(sample: impl Fn(u8) -> Vec<Row>) -> String {
    let cells = |separator| {
        sample(separator).into_iter().flat_map(|row| row.cells.into_iter().map(move |cell| (row.line, cell)))
    };
    let cause =
        match SEPARATORS.into_iter().flat_map(cells).find(|(_, cell)| stands_for_a_number(cell) && !is_number(cell)) {
            Some((line, cell)) => Some((line, cell, "which is not a plain number")),
            None => cells(b'\t')
                .rfind(|(_, cell)| cell.contains(|c: char| c.is_ascii_digit()))
                .map(|(line, cell)| (line, cell, "and if that is several cells, give `~separator`")),
        };
    let cause = cause.map(|(line, cell, why)| format!(": line {line} has `{}`, {why}", one_line(&cell, 40)));
    format!("it has no column of numbers{}", cause.unwrap_or_default())
}

fn counts_up(row: &Row) -> bool {
    let filled = row.cells.iter().filter(|cell| !cell.is_empty());
    let whole: Option<Vec<i64>> = filled.map(|cell| cell.parse().ok()).collect();
    whole.is_some_and(|all| all.len() > 1 && all.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1])))
}

/// One for each column, or else why they cannot be matched with the columns.
fn column_names(header: &Row, data: &[Row], separator: u8, width: usize) -> Result<Vec<String>, String> {
    let mut names: Vec<_> = header.cells.iter().map(|name| name.trim_start_matches('#').trim().to_string()).collect();
    // NumPy puts "# " before its header.
    if separator == b' ' {
        names.retain(|name| !name.is_empty());
    }
    // R leaves out the name of the rows' own labels.
    let has_labels = header.starts_quoted && data[0].starts_quoted || separator != b',' && !is_number(data[0].cell(0));
    if names.len() + 1 == width && has_labels {
        names.insert(0, String::new());
    }
    if names.len() < width || separator == b' ' && data.iter().all(|row| row.width() < names.len()) {
        return Err(format!(
            "{} on line {} for {}",
            counted(names.len(), "name"),
            header.line,
            counted(width, "column")
        ));
    }
    Ok(names)
}

impl Survey {
    pub fn of(text: &str, options: &Options) -> io::Result<Survey> {
        let sample_with = |separator| {
            rows(text, separator)
                .filter(|row| row.line > options.skip && !row.is_blank())
                .take(ROWS_SURVEYED)
                .collect::<Vec<_>>()
        };
        let separator = options.separator.unwrap_or_else(|| separator(sample_with, options));
        let sample = sample_with(separator);
        let is_wanted_header = |row: &Row| {
            let has = |name: &String| row.cells.iter().any(|cell| same_name(cell, name));
            !options.columns.is_empty()
                && options.columns.iter().all(has)
                && !row.cells.iter().all(|cell| is_number(cell))
        };
        let width = usual_width(&sample).0;
        let mostly_numbers = |rows: &[Row], column: usize| {
            let filled = rows.iter().map(|row| row.cell(column)).filter(|cell| !is_missing(cell));
            filled.map(|cell| if is_number(cell) { 1 } else { -1 }).sum::<i32>() >= 0
        };
        // The later half has no titles in it.
        let body = &sample[sample.iter().position(Row::has_numbers).unwrap_or(0).max(sample.len() / 2)..];
        let body = &body[..body.iter().rposition(Row::has_numbers).map_or(0, |last| last + 1)];
        let numeric: Vec<_> = (0..width).filter(|column| mostly_numbers(body, *column)).collect();
        let count =
            |row: &Row, test: fn(&str) -> bool| numeric.iter().filter(|column| test(row.cell(**column))).count();
        let most = sample.iter().map(|row| count(row, is_number)).max().filter(|most| *most > 0);
        let Some(fullest) = sample.iter().position(|row| Some(count(row, is_number)) == most) else {
            return invalid(why_no_numbers(sample_with));
        };
        let is_heading = |row: &Row| {
            let is_words =
                count(row, is_number) == 0 && (count(row, is_missing) < numeric.len() || row.cells.len() < width);
            is_words || row.cell(0).starts_with('#') && !is_missing(row.cell(0)) && !stands_for_a_number(row.cell(0))
        };
        let named = sample[..=fullest].iter().position(is_wanted_header).filter(|at| *at + 1 < sample.len());
        let first = sample[..fullest].iter().rposition(is_heading).max(named).map_or(0, |last| last + 1);
        let filled = |row: &&Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
        let mut wide_enough =
            sample[..first].iter().filter(|row| 2 * filled(row) >= width && row.cells.len() + 1 >= width);
        // A row of units may follow it, and a title in one column comes before it.
        let header = if width == 1 {
            wide_enough.rfind(|row| !row.stands_for_numbers(&numeric))
        } else {
            wide_enough.rev().max_by_key(filled)
        };
        let header = named.map(|at| &sample[at]).or(header);
        let is_data =
            |row: &Row| header.map_or(width == 1, |own| own.line < row.line) && row.stands_for_numbers(&numeric);
        let (above, data) = sample.split_at(sample[..first].iter().position(is_data).unwrap_or(first));
        if separator == b','
            && width == 2
            && options.separator.is_none()
            && header.is_some_and(|row| row.cells.len() == 1)
        {
            let line = data[0].line;
            return invalid(format!(
                "line {line} has two cells under one name, or one number with a decimal comma; give `~decimal:\",\"` or `~separator:\",\"`"
            ));
        }

        let (width, mut notes) = (data.iter().map(Row::width).max().unwrap_or(0).min(width), vec![]);
        let mut names = match header.map(|row| column_names(row, data, separator, width)) {
            Some(Err(why)) if named.is_some() => {
                let skip = data[0].line - 1;
                return invalid(format!("it has {why}; with `~skip:{skip}`, the columns go by number"));
            }
            Some(Err(why)) => {
                notes.push(format!("has {why}, so the columns go by number"));
                vec![]
            }
            Some(Ok(names)) => names,
            None => vec![],
        };
        let named_width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        names.resize(width.max(named_width), String::new());
        let is_used = |column: usize| !names[column].is_empty() || data.iter().any(|row| !row.cell(column).is_empty());
        let is_numeric = (0..names.len()).map(|column| mostly_numbers(data, column) && is_used(column)).collect();
        names
            .iter_mut()
            .zip(1..)
            .filter(|(name, _)| name.is_empty())
            .for_each(|(name, number)| *name = format!("{number}"));
        let first_line = data[0].line;
        let mut left_out =
            above.iter().filter(|row| header.is_none_or(|own| own.line != row.line) && !row.cell(0).starts_with('#'));
        if left_out.clone().any(Row::has_numbers) {
            notes.push(format!("has its table from line {first_line}; the numbers above are left out"));
        } else if let Some(units) = left_out.find(|row| header.is_some_and(|own| own.line < row.line)) {
            notes.push(format!("has its table from line {first_line}; line {} is taken for units", units.line));
        }
        let starts_by_counting = above.is_empty()
            && options.skip == 0
            && counts_up(&data[0])
            && data.get(1).is_some_and(|row| !counts_up(row));
        Ok(Survey { separator, first_line, names, has_header: header.is_some(), starts_by_counting, is_numeric, notes })
    }

    /// The first cell that tells decides.
    pub fn decimal(&self, data: impl Iterator<Item = Row>, columns: &[usize]) -> io::Result<char> {
        let mut doubt = None;
        for row in data {
            for cell in columns.iter().map(|column| row.cell(*column)) {
                match reading(cell) {
                    Reading::Only(mark) => return Ok(mark),
                    // Only where the separator is a semicolon is a point likely to mark thousands.
                    Reading::Ambiguous if cell.contains('.') && self.separator != b';' => return Ok('.'),
                    Reading::Ambiguous => doubt = doubt.or_else(|| Some((row.line, cell.to_string()))),
                    Reading::Either | Reading::Text => {}
                }
            }
        }
        let Some((line, cell)) = doubt else { return Ok('.') };
        invalid(format!(
            "`{cell}` on line {line} could have decimals or thousands; say which with `~decimal:\".\"` or `~decimal:\",\"`"
        ))
    }
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}
