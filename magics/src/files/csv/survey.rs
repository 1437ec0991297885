//! Works out how a table is written: its separator, header, numeric columns and decimal mark.

use std::collections::BTreeMap;
use std::io;

use super::numbers::{Reading, is_missing, is_number, reading};
use super::{Options, Row, rows};
use crate::files::invalid;

const ROWS_SURVEYED: usize = 1000;

pub(super) struct Survey {
    pub separator: u8,
    /// Of the first row of data.
    pub first_line: u64,
    /// With no header, the columns' numbers from 1.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Whether a line above the data, other than the header, has a cell with a number.
    pub skips_numbers: bool,
    pub is_numeric: Vec<bool>,
}

fn has_numbers(row: &Row) -> bool {
    row.cells.iter().any(|cell| is_number(cell))
}

/// The commonest number of cells among the rows with numbers, and how many have it.
fn usual_width(sample: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    sample.iter().filter(|row| has_numbers(row)).for_each(|row| *counts.entry(row.cells.len()).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// A comma may be part of a number and a space part of a text, so the others come first.
fn separator(sample: impl Fn(u8) -> Vec<Row>, options: &Options) -> u8 {
    let candidates = b"\t;|, ".iter().copied().filter(|own| options.decimal != Some(char::from(*own)));
    let splits: Vec<_> =
        candidates.map(|own| (own, usual_width(&sample(own)))).filter(|(_, (width, _))| *width > 1).collect();
    let most = splits.iter().map(|(_, (_, count))| *count).max().unwrap_or(0);
    let unsplit = usual_width(&sample(b'\t')).1;
    splits.into_iter().find(|(_, (_, count))| 2 * count > most.max(unsplit)).map_or(b'\t', |(own, _)| own)
}

impl Survey {
    pub fn of(text: &str, options: &Options) -> io::Result<Survey> {
        let sample = |separator| {
            rows(text, separator).filter(|row| row.line > options.skip).take(ROWS_SURVEYED).collect::<Vec<_>>()
        };
        let separator = options.separator.unwrap_or_else(|| separator(sample, options));
        let sample = sample(separator);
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
        let body = &sample[sample.iter().position(has_numbers).unwrap_or(0).max(sample.len() / 2)..];
        let body = &body[..body.iter().rposition(has_numbers).map_or(0, |last| last + 1)];
        let numeric: Vec<_> = (0..width).filter(|column| mostly_numbers(body, *column)).collect();
        let count =
            |row: &Row, test: fn(&str) -> bool| numeric.iter().filter(|column| test(row.cell(**column))).count();
        let most = sample.iter().map(|row| count(row, is_number)).max().filter(|most| *most > 0);
        let Some(fullest) = sample.iter().position(|row| Some(count(row, is_number)) == most) else {
            return invalid("it has no column of numbers; if its cells are not apart, give `~separator`");
        };
        let is_heading = |row: &Row| {
            let is_words =
                count(row, is_number) == 0 && (count(row, is_missing) < numeric.len() || row.cells.len() < width);
            // A spreadsheet's errors, such as `#DIV/0!`, are no comments.
            is_words || row.cell(0).starts_with('#') && !is_missing(row.cell(0)) && !row.cell(0).ends_with(['!', '?'])
        };
        let named = sample[..=fullest].iter().position(is_wanted_header).filter(|at| *at + 1 < sample.len());
        let first = sample[..fullest].iter().rposition(is_heading).max(named).map_or(0, |last| last + 1);
        let filled = |row: &&Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
        let mut wide_enough =
            sample[..first].iter().filter(|row| 2 * filled(row) >= width && row.cells.len() + 1 >= width);
        // A row of units may follow it, and a title in one column comes before it.
        let header = if width == 1 { wide_enough.next_back() } else { wide_enough.rev().max_by_key(filled) };
        let header = named.map(|at| &sample[at]).or(header);
        if separator == b','
            && width == 2
            && options.separator.is_none()
            && header.is_some_and(|row| row.cells.len() == 1)
        {
            let line = sample[first].line;
            return invalid(format!(
                "line {line} has two cells under one name, or one number with a decimal comma; give `~decimal:\",\"` or `~separator:\",\"`"
            ));
        }

        let mut names: Vec<_> = header
            .iter()
            .flat_map(|row| &row.cells)
            .map(|name| name.trim_start_matches('#').trim().to_string())
            .collect();
        // NumPy puts "# " before its header, and R leaves out the name of the rows' own labels.
        if separator == b' ' {
            names.retain(|name| !name.is_empty());
        }
        if header.is_some() && names.len() + 1 == width && !numeric.contains(&0) {
            names.insert(0, String::new());
        }
        let data = &sample[first..];
        let widest =
            data.iter().map(|row| row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let named_width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        names.resize(widest.max().unwrap_or(0).min(width).max(named_width), String::new());
        let is_used = |column: usize| !names[column].is_empty() || data.iter().any(|row| !row.cell(column).is_empty());
        let is_numeric = (0..names.len()).map(|column| mostly_numbers(data, column) && is_used(column)).collect();
        names
            .iter_mut()
            .zip(1..)
            .filter(|(name, _)| name.is_empty())
            .for_each(|(name, number)| *name = format!("{number}"));
        let mut above = sample[..first].iter().filter(|row| header.is_none_or(|own| own.line != row.line));
        let skips_numbers = above.any(|row| has_numbers(row) && !row.cell(0).starts_with('#'));
        Ok(Survey {
            separator,
            first_line: sample[first].line,
            names,
            has_header: header.is_some(),
            skips_numbers,
            is_numeric,
        })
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
