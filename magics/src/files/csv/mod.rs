//! Tables of numbers in text.

mod numbers;
mod rows;
mod survey;

use std::fs::File;
use std::io::{self, Read};

use numbers::{is_missing, is_number, plain};
use rows::{Row, rows};
use sarek::diagnostic::{counted, nearest};
use sarek::{Scalar, ScalarType};
use spoc_runtime::Interrupt;
use survey::{Survey, same_name};

use super::{invalid, unless_interrupted};
use crate::plot::one_line;
use crate::vector::Element;

const MOST_BYTES: u64 = 2 << 30;
const MOST_NAMES_SHOWN: usize = 12;

/// What the labels of `load` say.
pub(crate) struct Options {
    /// Empty for all that hold numbers.
    pub columns: Vec<String>,
    pub separator: Option<u8>,
    pub decimal: Option<char>,
    /// Lines at the start.
    pub skip: u64,
}

pub(crate) struct Table {
    pub bytes: Vec<u8>,
    pub rows: u64,
    pub cols: u64,
    pub notes: Vec<String>,
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut shown: Vec<_> = names.take(MOST_NAMES_SHOWN + 1).map(|name| format!("`{}`", one_line(name, 40))).collect();
    shown.iter_mut().skip(MOST_NAMES_SHOWN).for_each(|last| *last = "…".into());
    shown.join(", ")
}

fn column_named(names: &[String], wanted: &str) -> io::Result<usize> {
    let matching =
        |is_same: fn(&str, &str) -> bool| (0..names.len()).filter(|at| is_same(&names[*at], wanted)).collect();
    let found: [Vec<_>; 2] = [matching(|a, b| a == b), matching(same_name)];
    match found.iter().find(|own| !own.is_empty()).map(Vec::as_slice) {
        Some([column]) => Ok(*column),
        Some(_) => invalid(format!(
            "it has several columns called `{wanted}`; with `~skip` past its header, they go by number"
        )),
        None => {
            let near =
                nearest(wanted, names.iter().map(String::as_str)).map(|name| format!("; did you mean `{name}`?"));
            invalid(format!("it has no column `{wanted}`, only {}{}", listed(names.iter()), near.unwrap_or_default()))
        }
    }
}

/// Also gives whether that lost digits.
fn scalar(number: &str, ty: ScalarType) -> Option<(Scalar, bool)> {
    let exact: f64 = number.parse().ok()?;
    if ty == ScalarType::F32 {
        let single: f32 = number.parse().ok()?;
        let is_kept = exact.is_nan() || f64::from(single) == exact || single.to_string().parse() == Ok(exact);
        return Some((Scalar::float(ty, single.into()), !is_kept));
    } else if ty == ScalarType::F64 {
        return Some((
            Scalar::float(ty, exact),
            number.parse::<i64>().is_ok_and(|whole| exact as i128 != whole.into()),
        ));
    }
    let whole = number.parse().ok().or((exact.fract() == 0.0 && exact.abs() < 9e15).then_some(exact as i64))?;
    (ty.bounds().0..=ty.bounds().1).contains(&whole).then(|| (Scalar::integer(ty, whole), false))
}

pub(crate) fn read(mut file: File, ty: ScalarType, options: &Options, interrupt: &Interrupt) -> io::Result<Table> {
    if file.metadata()?.len() > MOST_BYTES {
        return invalid("it has more than 2 GiB, which is the limit for CSV");
    }
    let mut raw = vec![];
    file.read_to_end(&mut raw)?;
    let text = encoding_rs::UTF_8.decode(&raw).0;
    // Lines are counted by their line feeds.
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n").into() };
    let survey = Survey::of(&text, options)?;
    let (names, mut notes) = (&survey.names, survey.notes.clone());
    let mut columns =
        options.columns.iter().map(|wanted| column_named(names, wanted)).collect::<io::Result<Vec<_>>>()?;
    let mut doubts_header = survey.starts_by_counting;
    if columns.is_empty() {
        let others: Vec<_>;
        (columns, others) = (0..names.len()).partition(|column| survey.is_numeric[*column]);
        let [kept, left_out] = [&columns, &others].map(|own| listed(own.iter().map(|column| &names[*column])));
        notes.extend((!others.is_empty()).then(|| format!("has the numeric columns {kept}; left out {left_out}")));
        doubts_header |= !others.is_empty() && !survey.has_header;
    }
    notes.extend(doubts_header.then(|| "seems to have no header; if it has, give `~skip:1`".into()));

    let data = || rows(&text, survey.separator).filter(|row| row.line >= survey.first_line && !row.is_comment());
    let decimal =
        options.decimal.map_or_else(|| survey.decimal(data().take_while(|_| !interrupt.is_raised()), &columns), Ok)?;

    let mut reader =
        Reader { survey: &survey, columns: &columns, decimal, ty, bytes: vec![], missing: None, rounded: None };
    // Rows that may be a footer: they are data only if more data follows.
    let mut held: Vec<Row> = vec![];
    // Rows of empty cells, which matter only between rows of data.
    let (mut blank_lines, mut last_line) = (vec![], 0);
    for row in data() {
        unless_interrupted(interrupt)?;
        if row.is_blank() {
            blank_lines.extend((row.cells.len() > 1).then_some(row.line));
            continue;
        }
        let is_total = row
            .cells
            .iter()
            .any(|cell| ["total", "totals", "sum"].iter().any(|word| same_name(cell.trim_end_matches(':'), word)));
        let is_words = !row.has_numbers()
            && !row.stands_for_numbers(&columns)
            && (row.cells.len() < names.len() || !columns.iter().all(|own| is_missing(row.cell(*own))));
        let line = row.line;
        held.push(row);
        if !is_total && !is_words {
            last_line = line;
            held.drain(..).try_for_each(|row| reader.add(&row))?;
        }
    }
    blank_lines.retain(|line| *line < last_line);
    notes.extend(blank_lines.first().map(|line| {
        format!("has {} of empty cells, left out; the first is line {line}", counted(blank_lines.len(), "row"))
    }));
    notes.extend(held.first().map(|row| format!("ends in a footer from line {}, which is left out", row.line)));
    notes.extend(reader.missing.map(|(line, count)| {
        format!("has {}, loaded as NaN; the first is on line {line}", counted(count, "empty cell"))
    }));
    let wider = if ty == ScalarType::F32 { "float64" } else { "int64" };
    notes.extend(reader.rounded.map(|(line, cell)| {
        format!("has more digits than `{ty}` holds, as in {cell} on line {line}; annotate it as a `{wider} vector`")
    }));
    let (bytes, cols) = (reader.bytes, columns.len() as u64);
    Ok(Table { rows: (bytes.len() / ty.bytes()) as u64 / cols.max(1), cols, bytes, notes })
}

struct Reader<'a> {
    survey: &'a Survey,
    columns: &'a [usize],
    decimal: char,
    ty: ScalarType,
    bytes: Vec<u8>,
    /// The first line with an empty cell, and how many there are; the first cell that lost digits.
    missing: Option<(u64, u64)>,
    rounded: Option<(u64, String)>,
}

impl Reader<'_> {
    fn add(&mut self, row: &Row) -> io::Result<()> {
        let (names, line, ty) = (&self.survey.names, row.line, self.ty);
        if row.cells.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            let found = counted(row.cells.len(), "cell");
            return invalid(format!(
                "line {line} has {found}, and the table has {}; `~separator` and `~decimal` say how to read it",
                names.len()
            ));
        }
        for column in self.columns {
            let (cell, name) = (row.cell(*column), &names[*column]);
            let refuse =
                |why: String| invalid(format!("line {line} has `{}` in column `{name}`, {why}", one_line(cell, 40)));
            let value = match plain(cell, self.decimal) {
                None if is_missing(cell) && ty.is_float() => {
                    self.missing.get_or_insert((line, 0)).1 += 1;
                    Scalar::float(ty, f64::NAN)
                }
                None if is_missing(cell) => return refuse(format!("and `{ty}` has no NaN for an empty cell")),
                None if is_number(cell) => {
                    return refuse(format!("and its decimal mark is `{}`; `~decimal` sets that", self.decimal));
                }
                None => {
                    return refuse(
                        "which is not a number; `~columns` picks columns, and `~skip` drops the first lines".into(),
                    );
                }
                Some(number) => {
                    let Some((value, is_rounded)) = scalar(&number, ty) else {
                        return refuse(format!("which is no `{ty}`"));
                    };
                    self.rounded = self.rounded.take().or_else(|| is_rounded.then(|| (line, cell.into())));
                    value
                }
            };
            self.bytes.extend(&value.bits.to_le_bytes()[..ty.bytes()]);
        }
        Ok(())
    }
}

/// A matrix of numbers has no header. A record has a row to itself, under its fields' names.
pub(crate) fn write(
    file: &mut File,
    element: &Element,
    shape: &[u64],
    bytes: &[u8],
    interrupt: &Interrupt,
) -> io::Result<()> {
    let mut writer = ::csv::Writer::from_writer(file);
    let members = element.ty.declared().map(|record| &record.members[..]).unwrap_or_default();
    if element.ty.components().is_some_and(|parts| parts.iter().any(|part| part.scalar().is_none())) {
        return invalid(format!("a row holds numbers, and `{}` has other parts; save it as .npy", element.ty));
    } else if !members.is_empty() {
        writer.write_record(members.iter().map(|member| member.name.as_bytes()))?;
    }
    let in_a_row = if let ([_, cols], Some(_)) = (shape, element.ty.scalar()) { *cols as usize } else { 1 };
    for row in bytes.chunks((in_a_row * element.size).max(1)) {
        unless_interrupted(interrupt)?;
        let values = row.chunks(element.size).flat_map(|own| element.scalars(own));
        writer.write_record(
            values.map(|own| if own.ty == ScalarType::Bool { own.bits.to_string() } else { own.to_string() }),
        )?;
    }
    writer.flush()
}
