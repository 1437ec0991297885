//! Reading a table, step by step: its heading, its columns, its totals and footer, and then its values.

use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::AtomicBool;

use sarek::ScalarType;
use sarek::diagnostic::counted;

use super::body::Body;
use super::columns::Columns;
use super::heading::Heading;
use super::options::Options;
use super::rows::{Rows, line_count};
use super::sample::{Sample, refuse_for_lack_of_numbers, starts_with_hash};
use super::values::Values;
use super::{footer, numbers, totals};
use crate::error::invalid;
use crate::format::BINARY_ENDINGS;

const MOST_BYTES: u64 = 2 << 30;
/// How many bytes are searched for zeros. Nearly every binary format has several this early, and text has none.
const BYTES_SCREENED: usize = 4096;

pub struct Table {
    /// The values, row by row.
    pub bytes: Vec<u8>,
    pub rows: u64,
    pub cols: u64,
    /// Remarks for the user on how the file was read. Each is worded to follow the file's name.
    pub notes: Vec<String>,
}

/// Returns the rows that `~skip`, `~footer` and `~comment` leave, and the separator if a label or Excel's `sep=;`
/// states it.
fn rows_within<'a>(text: &'a str, options: &'a Options) -> (Rows<'a>, Option<u8>) {
    let mut rows = Rows::new(text, b'\t').after_line(options.skip);
    rows.has_quotes = options.quotes != Some(false);
    rows.comment = options.comment.as_deref().unwrap_or_default();
    if let Some(footer) = options.footer {
        rows = rows.before_line(line_count(text).saturating_sub(footer) + 1);
    }
    let (line, first) = rows.first_line();
    match first.strip_prefix("sep=").map(str::as_bytes) {
        Some(&[stated]) => (rows.after_line(line), options.separator.or(Some(stated))),
        _ => (rows, options.separator),
    }
}

/// Refuses rows such as `1,5` under a single name, which could be two cells or one number with a decimal comma.
fn refuse_pairs_under_one_name(sample: &Sample, options: &Options) -> io::Result<()> {
    let (above, data) = (&sample.rows[..sample.fullest], &sample.rows[sample.fullest]);
    let has_one_name = above.iter().all(|row| row.cells.len() == 1)
        && above.iter().any(|row| !starts_with_hash(row) && !row.has_numbers());
    let is_pair = sample.separator == b',' && sample.cells == 2 && numbers::is_number(data.text.trim());
    if has_one_name && is_pair && options.separator.is_none() {
        return invalid(format!(
            "line {} has two cells under one name, or one number with a decimal comma; give `~decimal:\",\"` or `~separator:\",\"`",
            data.line
        ));
    }
    Ok(())
}

pub fn read(mut file: File, ty: ScalarType, options: &Options, interrupt: &AtomicBool) -> io::Result<Table> {
    if file.metadata()?.len() > MOST_BYTES {
        return invalid("it has more than 2 GiB, which is the limit for CSV");
    }
    let mut raw = vec![];
    file.read_to_end(&mut raw)?;
    let text = encoding_rs::UTF_8.decode(&raw).0;
    if text.bytes().take(BYTES_SCREENED).filter(|byte| *byte == 0).count() > 1 {
        return invalid(format!("it is not text, and its name ends in none of {BINARY_ENDINGS}"));
    }

    let (all, separator) = rows_within(&text, options);
    let sample = Sample::of(all, separator, options)?;
    refuse_pairs_under_one_name(&sample, options)?;
    let Heading { names, has_header, last_line, mut notes } = Heading::of(&sample, options)?;
    let width = sample.width.max(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    let rows = all.with_separator(sample.separator).after_line(last_line);
    let body = Body { rows, sample: &sample, options, has_header, width, whole_text: &text, interrupt };

    notes.extend(body.note_on_comments(all)?);

    let columns = Columns::of(&body, &names)?;
    let chosen = if !options.columns.is_empty() {
        columns.named(&options.columns)?
    } else if columns.have_numbers() {
        notes.extend(columns.notes_on_those_left_out());
        columns.numeric.clone()
    } else {
        return refuse_for_lack_of_numbers(all);
    };
    let decimal = options.decimal.map_or_else(|| columns.decimal(&chosen), Ok)?;
    let totals = totals::find(&body, &columns, decimal)?;
    notes.extend(
        totals
            .first()
            .map(|line| format!("has {} of totals, left out; the first is line {line}", counted(totals.len(), "row"))),
    );
    let body = footer::trimmed(body, &columns, &totals, &mut notes)?;

    let mut values = Values::new(&body, &columns, decimal, ty);
    body.each(|row| if totals.binary_search(&row.line).is_ok() { Ok(()) } else { values.add(row, &chosen) })?;
    notes.extend(values.notes());
    let (bytes, cols) = (values.bytes, chosen.len() as u64);
    Ok(Table { rows: (bytes.len() / ty.bytes()) as u64 / cols, cols, bytes, notes })
}
