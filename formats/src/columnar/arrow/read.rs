//! Reading a file's columns.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicBool;

use arrow_array::cast::AsArray;
use arrow_array::{Array, make_array};
use arrow_buffer::bit_util::get_bit;
use arrow_schema::DataType;
use sarek::{Scalar, ScalarType};

use super::messages::{Batch, Contents, contents};
use super::part::decode;
use super::schema::{Place, meaning};
use crate::columnar::cells::{BATCH, Cell, Cells, signed_digits};
use crate::columnar::columns::{Column, Meaning};
use crate::columnar::request::Request;
use crate::columnar::table::{self, Stored, Table, guarded};
use crate::error::{quoted, refusal};

const MOST_IN_A_DICTIONARY: usize = 1 << 24;

struct ArrowFile {
    file: File,
    contents: Contents,
    most_bytes: u64,
}

pub fn read(file: File, request: &Request) -> io::Result<Table> {
    let contents = guarded(|| contents(&file, request.interrupt))?;
    let file = ArrowFile { file, contents, most_bytes: request.most_bytes };
    let mut table = Table::read(&file, request)?;
    if file.contents.lacks_its_end {
        table.notes.push("has no mark at the end of its stream, so it may be cut short".into());
    }
    Ok(table)
}

/// Whether one of these columns has dates or times.
pub fn holds_times(file: File, columns: &[String], interrupt: &AtomicBool) -> io::Result<bool> {
    let contents = guarded(|| contents(&file, interrupt))?;
    Ok(table::holds_times(&ArrowFile { file, contents, most_bytes: 0 }, columns))
}

fn text_at(array: &dyn Array, at: usize) -> &str {
    match array.data_type() {
        _ if array.is_null(at) => "",
        DataType::Utf8 => array.as_string::<i32>().value(at),
        DataType::LargeUtf8 => array.as_string::<i64>().value(at),
        _ => array.as_string_view().value(at),
    }
}

impl Stored for ArrowFile {
    fn columns(&self) -> &[Column] {
        &self.contents.schema.columns
    }

    fn rows(&self) -> u64 {
        let batches = self.contents.batches.iter().filter(|batch| batch.dictionary.is_none());
        batches.fold(0, |rows, batch| rows.saturating_add(batch.rows))
    }

    fn read_column(&self, column: usize, cells: &mut Cells) -> io::Result<()> {
        let (field, mut dictionary) = (&self.contents.schema.fields[column], vec![]);
        for batch in &self.contents.batches {
            match (batch.dictionary, &field.ty) {
                (None, DataType::Dictionary(indices, _)) => {
                    self.read_part(column, batch, field.place, indices, cells, &mut |some, cells| {
                        for cell in some.iter_mut() {
                            let Cell::Number(index) = *cell else { continue };
                            let absent = || self.unreadable(column, format!("its dictionary has no entry {index}"));
                            *cell = *dictionary.get(index.to_i64() as usize).ok_or_else(absent)?;
                        }
                        cells.extend(some)
                    })?;
                }
                (None, ty) => {
                    self.read_part(column, batch, field.place, ty, cells, &mut |some, cells| cells.extend(some))?
                }
                (Some(part), DataType::Dictionary(_, values)) if field.dictionary == Some(part.number) => {
                    if !part.is_delta {
                        dictionary.clear();
                    }
                    if batch.rows as usize > MOST_IN_A_DICTIONARY - dictionary.len() {
                        let reason = format!("its dictionary has more than {MOST_IN_A_DICTIONARY} values");
                        return Err(self.unreadable(column, reason));
                    }
                    self.read_part(column, batch, Place::default(), values, cells, &mut |some, cells| {
                        dictionary.extend_from_slice(some);
                        cells.unless_interrupted()
                    })?;
                }
                (Some(_), _) => {}
            }
        }
        Ok(())
    }
}

impl ArrowFile {
    fn unreadable(&self, column: usize, reason: impl std::fmt::Display) -> io::Error {
        refusal(&format!("its column {} cannot be decoded", quoted(self.columns()[column].shown_name())), reason)
    }

    /// Passes the cells that a column has in one batch to `take`, some at a time.
    fn read_part(
        &self,
        column: usize,
        batch: &Batch,
        place: Place,
        ty: &DataType,
        all: &mut Cells,
        take: &mut dyn FnMut(&mut [Cell], &mut Cells) -> io::Result<()>,
    ) -> io::Result<()> {
        let (rows, meaning) = (batch.rows as usize, meaning(ty).map_err(io::Error::other)?);
        let array = (rows > 0 && !ty.is_null()).then(|| decode(&self.file, batch, place, ty, self.most_bytes));
        let array = array.transpose().map_err(|error| self.unreadable(column, error))?;
        let values = array.as_ref().map_or(&[][..], |array| array.buffers()[0].as_slice());
        let validity = array.as_ref().and_then(|array| array.nulls()).map(|nulls| nulls.validity());
        let texts = array.clone().filter(|_| meaning == Meaning::Text).map(make_array);
        let width = ty.primitive_width().unwrap_or_default();
        let mut cells = vec![];
        for some in (0..rows).step_by(BATCH).map(|first| first..rows.min(first + BATCH)) {
            let each = || values[some.start * width..some.end * width].chunks(width);
            cells.clear();
            match meaning {
                _ if ty.is_null() => cells.resize(some.len(), Cell::Missing),
                Meaning::Number(ScalarType::Bool) => {
                    cells.extend(some.clone().map(|at| Cell::Number(Scalar::bool(get_bit(values, at)))));
                }
                Meaning::Number(ty) => cells.extend(each().map(|own| Cell::Number(Scalar::read(ty, own)))),
                _ if let Some(texts) = &texts => {
                    cells.extend(some.clone().map(|at| all.text(text_at(texts, at).as_bytes())))
                }
                _ => cells.extend(each().map(|own| meaning.of_digits(signed_digits(own.iter().rev())))),
            }
            if let Some(validity) = validity {
                let missing = cells.iter_mut().zip(some).filter(|(_, at)| !get_bit(validity, *at));
                missing.for_each(|(cell, _)| *cell = Cell::Missing);
            }
            take(&mut cells, all)?;
        }
        Ok(())
    }
}
