//! Where a table's data ends, and what the rows without numbers after it are.

use std::io;

use sarek::diagnostic::counted;

use super::body::Body;
use super::columns::Columns;
use super::numbers::is_word;
use super::rows::{Row, SPACES};
use crate::error::{invalid, quoted};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Data,
    Empty,
    Footer,
    Doubtful,
}

/// Whether the text is a remark, such as `Source: the logbook`, and too long to be a mistyped value.
pub(super) fn is_prose(text: &str) -> bool {
    text.contains(": ") || text.ends_with(':') || text.split_whitespace().nth(2).is_some()
}

/// Classifies a row that has no number in it.
fn kind(row: &Row, follows_a_gap: bool, body: &Body, columns: &Columns) -> Kind {
    if row.width() == 0 {
        return if row.starts_quoted() && row.cells.len() == 1 { Kind::Data } else { Kind::Empty };
    }
    let (is_spaced, is_whole) = (body.sample.separator == SPACES, row.cells.len() == body.sample.cells);
    let is_remark = if is_spaced && is_whole {
        row.text.contains(": ")
    } else {
        is_prose(if is_spaced { row.text } else { row.cell(0) })
    };
    let has_words_for_numbers = columns.numeric.iter().any(|column| is_word(row.cell(*column)));
    let is_lone_word = row.width() == 1;
    if !is_word(row.cell(0)) {
        Kind::Data
    } else if has_words_for_numbers {
        if is_remark || is_lone_word && !is_whole { Kind::Footer } else { Kind::Data }
    } else if row.cells.len() < body.sample.width {
        if is_remark || follows_a_gap { Kind::Footer } else { Kind::Doubtful }
    } else if is_lone_word && (follows_a_gap || row.cell(0).contains(": ")) {
        Kind::Doubtful
    } else {
        Kind::Data
    }
}

/// Removes the footer, and any empty rows at the ends of the body. `totals` has the lines that are left out already.
pub(super) fn trimmed<'a>(
    mut body: Body<'a>,
    columns: &Columns,
    totals: &[u64],
    notes: &mut Vec<String>,
) -> io::Result<Body<'a>> {
    // These track the rows since the last row of data: the first of them, the first that is not empty, and their
    // number.
    let (mut start, mut decisive, mut count) = (None, None, 0);
    let (mut first_data, mut has_gaps, mut previous_line) = (None, false, 0);
    body.each(|row| {
        let own = match totals.binary_search(&row.line) {
            Ok(_) => Kind::Footer,
            Err(_) if row.has_numbers() => Kind::Data,
            Err(_) => kind(row, row.line > previous_line + 1, &body, columns),
        };
        if own == Kind::Data {
            has_gaps |= start.is_some() && decisive.is_none() && (first_data.is_some() || body.has_header);
            (start, decisive, count) = (None, None, 0);
            first_data.get_or_insert(row.line);
        } else {
            (start, count) = (start.or(Some(row.line)), count + 1);
            decisive = decisive.or((own != Kind::Empty).then_some((own, row.line, row.text)));
        }
        previous_line = if own == Kind::Empty { previous_line } else { row.last_line };
        Ok(())
    })?;

    // A bare list of numbers often has a blank line at either end, and seldom an empty cell only there.
    let is_bare_list = body.sample.cells == 1 && !body.has_header && !has_gaps;
    if is_bare_list && body.options.header.is_none() {
        let blank = body.rows.take_while(Row::is_blank).last().filter(|_| first_data.is_some());
        if let Some(blank) = blank {
            notes.push(format!("is blank up to line {}; `~header:false` loads such lines as NaN", blank.line));
            body.rows = body.rows.after_line(blank.line);
        }
    }
    let Some(start) = start.filter(|_| body.options.footer.is_none()) else { return Ok(body) };
    let choice =
        || format!("{} leaves out the lines from there on, and `~footer:0` loads them", body.footer_label(start));
    match decisive {
        Some((Kind::Doubtful, line, text)) => {
            return invalid(format!(
                "line {line}, {}, could be a footer or a row with no values; {}",
                quoted(text),
                choice()
            ));
        }
        Some((_, line, _)) if totals.contains(&line) => {}
        Some((_, line, _)) => notes.push(format!("ends in a footer from line {line}, which is left out")),
        None if is_bare_list || columns.has_text && !has_gaps => {
            notes
                .push(format!("ends in {}, left out; `~footer:0` loads such rows as NaN", counted(count, "empty row")));
        }
        None if has_gaps => return Ok(body),
        None => {
            return invalid(format!(
                "it is empty from line {start}, which could be missing values or padding; {}",
                choice()
            ));
        }
    }
    body.rows = body.rows.before_line(start);
    Ok(body)
}
