//! The lines above a table's data: titles, the header, and units.

use std::collections::HashSet;
use std::io;
use std::sync::LazyLock;

use regex::Regex;
use sarek::diagnostic::counted;

use super::columns;
use super::first_row::{self, Verdict};
use super::footer::is_prose;
use super::numbers::{is_missing, is_number, is_word, rough_value};
use super::options::Options;
use super::rows::{Row, SPACES};
use super::sample::{Sample, starts_with_hash};
use crate::error::{invalid, quoted};

/// Matches a cell in a row of units: text in brackets, a ruled line, or known units with their prefixes, powers and
/// quotients.
static UNIT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let symbols = "[kMGTcdhmuµμnp]?(m|g|s|A|K|N|J|W|V|Hz|Pa|bar|L|l|mol|Wh|eV|B|Ω|ohm|rad)|°?[CF]|°|%|‰|\\$|€|£|h|d|t";
    let words = "(kilo|centi|milli|micro|nano)?(met(er|re)|gram|sec(ond)?|lit(er|re)|volt|watt|amp|byte)|min(ute)?|hour|hr\
        |day|week|month|year|yr|deg(ree)?[ _]?[cf]?|celsius|kelvin|percent|pp[mb]|rpm|db|psi|mph|ft|in|lb|oz|mi|px|usd|eur\
        |gbp|count|pc|unit";
    let unit = format!("({symbols}|(?i:({words})s?))(\\^?-?[0-9]|[²³])?");
    Regex::new(&format!(r"^(\[.*\]|\(.*\)|[-=+: ]+|(1/)?{unit}([/*·. ]{unit})*)$")).ok()
});

#[derive(Default)]
pub(super) struct Heading {
    /// The columns' names. This is empty unless there is a header that matches the columns.
    pub names: Vec<String>,
    pub has_header: bool,
    /// The heading's last line. Everything after it is data.
    pub last_line: u64,
    pub notes: Vec<String>,
}

/// Whether the row has words and no number where the table has numbers. `nan` and `inf` may be names too.
fn is_words<'a>(sample: &Sample<'a>, row: &Row<'a>) -> bool {
    let mut cells = sample.numeric_cells(row);
    // The table's only numbers may be its row numbers, whose column has no name.
    let starts_with_a_corner = row.line == sample.rows[0].line && row.cell(0).is_empty() && is_word(row.cell(1));
    !cells.clone().filter_map(rough_value).any(f64::is_finite)
        && (cells.any(is_word)
            || starts_with_a_corner && sample.numeric == [0]
            || row.cells.len() < sample.width && is_word(row.cell(0)))
}

fn names_in(row: &Row, separator: u8) -> Vec<String> {
    // NumPy puts "# " before its header.
    let cells = row.cells.iter().skip(usize::from(separator == SPACES && row.cell(0) == "#"));
    cells.map(|name| name.replace("\"\"", "\"")).collect()
}

fn has_wanted_names(row: &Row, options: &Options) -> bool {
    let names: HashSet<_> = row.cells.iter().map(|name| columns::folded(name)).collect();
    // An empty cell is no sign of a header.
    let mut wanted = options.columns.iter().filter(|name| !name.is_empty()).peekable();
    wanted.peek().is_some() && wanted.all(|name| names.contains(&columns::folded(name)))
}

/// Finds the header among the rows of words above the numbers, by choosing the one that best matches the columns.
fn header_in_words<'s, 'a>(sample: &'s Sample<'a>, options: &Options) -> Option<&'s Row<'a>> {
    let above = sample.rows[..sample.fullest].iter();
    let mut candidates: Vec<_> = above.filter(|row| is_words(sample, row) && !starts_with_hash(row)).collect();
    let is_wanted = |row: &&Row| row.cells.len() + 1 >= sample.width && has_wanted_names(row, options);
    if candidates.iter().any(is_wanted) {
        candidates.retain(is_wanted);
    } else if sample.width > 1 {
        // A row with only one cell is a title.
        candidates.retain(|row| row.width() > 1);
    }
    let is_whole = |row: &Row| row.cells.len() == sample.cells || row.width() == sample.width;
    // The corner above a column of row labels is often empty.
    let names = |row: &Row| row.filled() + usize::from(row.cell(0).is_empty());
    let rank = |row: &Row| is_whole(row).then(|| names(row));
    candidates.into_iter().reduce(|best, next| {
        let is_title =
            rank(best).is_none() || next.line > best.last_line + 1 || sample.width == 1 && is_prose(best.text);
        if rank(next) > rank(best) || rank(next) == rank(best) && is_title { next } else { best }
    })
}

/// Finds a comment above the data that has a name for each column.
fn header_in_comment<'s, 'a>(sample: &Sample<'a>, above: &'s [Row<'a>], options: &Options) -> Option<&'s Row<'a>> {
    let matches = |row: &&Row| (sample.width..=sample.cells).contains(&names_in(row, sample.separator).len());
    let mut comments = above.iter().rev().filter(|row| starts_with_hash(row)).filter(matches);
    comments.clone().find(|row| has_wanted_names(row, options)).or_else(|| comments.find(|row| !row.has_numbers()))
}

/// Words the end of an error: what to do if the row is data. It suggests `label` only if the row could then load.
fn if_data<'a>(row: &Row<'a>, label: &str, sample: &Sample<'a>, options: &Options) -> String {
    if sample.has_bad_cell(row) && options.columns.is_empty() {
        format!("if line {} is data, it needs numbers or `NA` in place of its text", row.line)
    } else {
        format!("if line {} is data, give `{label}`", row.line)
    }
}

fn refuse_doubtful_header<'a, T>(row: &Row<'a>, sample: &Sample<'a>, options: &Options) -> io::Result<T> {
    invalid(format!(
        "line {}, {}, could be a header or data; if it is the header, give `~header:true`; {}",
        row.line,
        quoted(row.text),
        if_data(row, "~header:false", sample, options)
    ))
}

/// Refuses a table that seems to have data above its header. The error suggests `labels`, which would settle that
/// `header` is the header.
fn refuse_data_above<'a, T>(
    data: &Row,
    header: &Row<'a>,
    labels: &str,
    sample: &Sample<'a>,
    options: &Options,
) -> io::Result<T> {
    invalid(format!(
        "line {} could be data, or a title above a header on line {}; if it is a title, give `{labels}`; {}",
        data.line,
        header.line,
        if_data(header, "~header:false", sample, options)
    ))
}

impl Heading {
    pub fn of(sample: &Sample, options: &Options) -> io::Result<Heading> {
        let Some(header) = header_in_words(sample, options).filter(|_| options.header != Some(false)) else {
            return Heading::without_words(sample, options);
        };
        let (above, below) = sample.rows.split_at(sample.rows.partition_point(|row| row.line < header.line));
        if options.header.is_none() {
            let repeats_a_name = header.cells.windows(2).any(|pair| pair[0] == pair[1] && !pair[0].is_empty());
            let is_data = |row: &&Row| sample.fits(row) && row.has_numbers() && !starts_with_hash(row);
            if let Some(data) = above.iter().find(is_data).filter(|_| !sample.starts_with_text || repeats_a_name) {
                return refuse_data_above(data, header, &format!("~skip:{}", header.line - 1), sample, options);
            } else if first_row::starts_like_a_date(header, &below[1..]) {
                return refuse_doubtful_header(header, sample, options);
            }
        }
        Heading::under(header, sample, options)
    }

    /// Reads the heading of a table that has no header in words. Its first row after any titles is then either data, or
    /// a header whose names are numbers.
    fn without_words(sample: &Sample, options: &Options) -> io::Result<Heading> {
        let is_comment = |row: &Row| sample.is_comment(row) || starts_with_hash(row) && is_words(sample, row);
        // A label with only empty cells beside it looks like a title. It counts as data if it resembles the labels
        // below it.
        let is_data = |row: &&Row| !is_comment(row) && sample.starts_with_text && sample.fits(row);
        let is_like_the_rest = |row: &Row| {
            let below = &sample.rows[sample.rows.partition_point(|own| own.line <= row.line)..];
            is_data(&row) && first_row::starts_like_the_rest(row, below)
        };
        let is_title =
            |row: &Row| sample.width > 1 && row.width() == 1 && is_word(row.cell(0)) && !is_like_the_rest(row);
        let start = sample.rows.iter().position(|row| !is_comment(row) && !is_title(row)).unwrap_or(sample.fullest);
        let (above, first) = (&sample.rows[..start], &sample.rows[start]);
        let in_comment = header_in_comment(sample, above, options).filter(|_| options.header != Some(false));
        let is_position = |name: &String| name.parse().is_ok_and(|number| (1..=sample.width).contains(&number));
        let is_named = has_wanted_names(first, options)
            && !options.columns.iter().all(is_position)
            && !first.cells.iter().all(|cell| is_number(cell));
        let verdict = if is_named { Verdict::Header } else { first_row::judge(sample, start) };
        let data_above = above.iter().find(is_data);
        match (options.header, verdict) {
            (Some(true), Verdict::Data) if in_comment.is_some() => {}
            (Some(true), _) | (None, Verdict::Header) => {
                let mut heading = Heading::under(first, sample, options)?;
                if options.header.is_none() && !is_named && is_word(first.cell(0)) && sample.fits(first) {
                    let line = first.line;
                    heading
                        .notes
                        .push(format!("has numbers for names on line {line}; `~header:false` takes them for data"));
                }
                return Ok(heading);
            }
            (None, Verdict::Doubtful) => {
                let Some(data) = data_above else { return refuse_doubtful_header(first, sample, options) };
                let labels = format!("~skip:{} ~header:true", first.line - 1);
                return refuse_data_above(data, first, &labels, sample, options);
            }
            (Some(false), _) | (None, Verdict::Data | Verdict::ProbablyData) => {}
        }

        let line = data_above.unwrap_or(first).line;
        let mut heading = Heading { last_line: if above.is_empty() { 0 } else { line - 1 }, ..Heading::default() };
        heading.names.extend(in_comment.into_iter().flat_map(|row| names_in(row, sample.separator)));
        heading.has_header = in_comment.is_some();
        if let Some(title) = above.iter().find(|row| row.line < line && !is_comment(row)) {
            heading.notes.push(format!("has its table from line {line}; line {} is taken for a title", title.line));
        } else if verdict == Verdict::ProbablyData
            && options.header.is_none()
            && options.skip == 0
            && !heading.has_header
        {
            heading.notes.push("seems to have no header; if it has, give `~header:true`".into());
        }
        Ok(heading)
    }

    fn under<'a>(header: &Row<'a>, sample: &Sample<'a>, options: &Options) -> io::Result<Heading> {
        let mut heading = Heading { has_header: true, last_line: header.last_line, ..Heading::default() };
        let mut above = sample.rows.iter().take_while(|row| row.line < header.line);
        if above.any(|row| (row.has_numbers() || sample.fits(row)) && !starts_with_hash(row)) {
            heading.notes.push(format!("has its header on line {}; the lines above are left out", header.line));
        }
        let Some(next) = sample.rows.iter().find(|row| row.line > header.line && !sample.is_comment(row)) else {
            return invalid(format!("it has no rows under its header, which is line {}", header.line));
        };
        heading.name_columns(header, sample, options)?;
        if options.units.map_or_else(|| is_units(next, sample, options), Ok)? {
            heading.last_line = next.last_line;
            heading.notes.extend(options.units.is_none().then(|| format!("has units on line {}, left out", next.line)));
        }
        Ok(heading)
    }

    fn name_columns(&mut self, header: &Row, sample: &Sample, options: &Options) -> io::Result<()> {
        let (separator, width, data) = (sample.separator, sample.width, &sample.rows[sample.fullest]);
        let mut names = names_in(header, separator);
        // R gives no name to the column of row labels, and neither does pandas when it separates with spaces.
        let has_labels = header.starts_quoted() && data.starts_quoted()
            || separator != b',' && !is_number(data.cell(0))
            || separator == SPACES && header.text.starts_with(' ') && data.text.starts_with("0 ");
        if names.len() + 1 == width && has_labels {
            names.insert(0, String::new());
        }
        let mut below = sample.rows.iter().filter(|row| row.line > header.line);
        if names.len() >= width && (separator != SPACES || below.any(|row| row.width() >= names.len())) {
            self.names = names;
            return Ok(());
        }
        let mismatch =
            format!("{} on line {} for {}", counted(names.len(), "name"), header.line, counted(width, "column"));
        // If the separator is a space, a title or a name of two words explains the mismatch. With any other separator,
        // the rows may have been split wrongly.
        if separator != SPACES || has_wanted_names(header, options) {
            return invalid(format!("it has {mismatch}; with `~skip:{}`, the columns go by number", header.last_line));
        }
        self.notes.push(format!("has {mismatch}, so the columns go by number"));
        Ok(())
    }
}

/// Whether the row under the header gives the columns' units. It fails if the row is neither units nor numbers.
fn is_units<'a>(row: &Row<'a>, sample: &Sample<'a>, options: &Options) -> io::Result<bool> {
    // Dashes are a rule under the names, or missing values.
    let is_dashes = sample.width > 1 && row.cells.iter().all(|cell| ["-", "--"].contains(cell));
    if !is_words(sample, row) && !is_dashes {
        return Ok(false);
    }
    let is_unit = |cell: &str| UNIT.as_ref().is_some_and(|unit| unit.is_match(cell));
    let mut filled = sample.numeric_cells(row).filter(|cell| !is_missing(cell)).peekable();
    let are_units = if filled.peek().is_some() { filled.all(is_unit) } else { is_unit(row.text.trim()) };
    if are_units && !is_dashes {
        return Ok(true);
    }
    invalid(format!(
        "line {}, {}, has no numbers; give `~units:true` to leave it out, or `~skip:{}` if it is the header; {}",
        row.line,
        quoted(row.text),
        row.line - 1,
        if_data(row, "~units:false", sample, options)
    ))
}
