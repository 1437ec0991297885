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
use super::rows::{Rows, SPACES, line_count};
use super::sample::{Sample, refuse_for_lack_of_numbers, starts_with_hash};
use super::values::{Table, Values};
use super::wordy::Wordy;
use super::{footer, numbers, totals};
use crate::error::{invalid, unless_interrupted};
use crate::format::BINARY_ENDINGS;

const MOST_BYTES: u64 = 2 << 30;
/// How many bytes are searched for zeros. Nearly every binary format has several this early, and text has none.
const BYTES_SCREENED: usize = 4096;
/// How much of a file is looked at to tell the type of a column.
const BYTES_OF_A_GLANCE: u64 = 1 << 16;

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

/// Whether one of these columns has dates or times, to judge by the start of the file.
pub fn holds_times(file: File, columns: &[String]) -> io::Result<bool> {
    let (mut raw, options) = (vec![], Options { columns: columns.into(), ..Options::default() });
    file.take(BYTES_OF_A_GLANCE).read_to_end(&mut raw)?;
    let text = encoding_rs::UTF_8.decode(&raw).0;
    let (all, stated) = rows_within(&text, &options);
    let found = [(stated, None), (Some(SPACES), None), (stated, Some(true))]
        .into_iter()
        .find_map(|(separator, header)| Wordy::find(all, separator, &Options { header, ..options.clone() }));
    Ok(found.is_some_and(|table| table.has_times()))
}

fn read_wordy(table: &Wordy, mut values: Values, interrupt: &AtomicBool) -> io::Result<Table> {
    let chosen: Vec<_> = table.chosen.iter().copied().zip(values.options.columns.iter().map(String::as_str)).collect();
    let last_filled = table.rows.filter(|row| !row.is_blank()).last().map_or(0, |row| row.line);
    for row in table.rows.take_while(|row| row.line <= last_filled).filter(|row| table.width == 1 || !row.is_blank()) {
        unless_interrupted(interrupt)?;
        if row.width() > table.width {
            let cells = counted(row.cells.len(), "cell");
            return invalid(format!(
                "line {} has {cells}, and the table has {}; `~separator` says how to split it",
                row.line, table.width
            ));
        }
        values.add(&row, &chosen, &|| "`~skip` and `~footer` leave out the first and last lines".into())?;
    }
    Ok(values.into_table(chosen.len(), vec![]))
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
    let wordy = (!options.columns.is_empty()).then(|| Wordy::find(all, separator, options)).flatten();
    if let Some(table) = wordy.as_ref().filter(|own| (options.names.is_some() || own.has_times()) && !own.has_numbers())
    {
        return read_wordy(table, Values::new(options, '.', ty, text.len()), interrupt);
    }
    let sample = match Sample::of(all, separator, options) {
        Err(_) if options.names.is_some() && wordy.is_none() => return Wordy::refuse(all, separator, options),
        sample => sample?,
    };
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
    let decimal =
        options.decimal.map_or_else(|| columns.decimal(if options.names.is_some() { &[] } else { &chosen }), Ok)?;
    let totals = totals::find(&body, &columns, decimal)?;
    notes.extend(
        totals
            .first()
            .map(|line| format!("has {} of totals, left out; the first is line {line}", counted(totals.len(), "row"))),
    );
    let body = footer::trimmed(body, &columns, &totals, &mut notes)?;

    let chosen: Vec<_> = chosen.into_iter().map(|column| (column, columns.name(column))).collect();
    let mut values = Values::new(options, decimal, ty, text.len());
    body.each(|row| {
        if totals.binary_search(&row.line).is_ok() {
            return Ok(());
        }
        body.check_width(row)?;
        values.add(row, &chosen, &|| body.ways_around(row))
    })?;
    Ok(values.into_table(chosen.len(), notes))
}
