//! A table in any of its formats, and the names in its columns of text.

use std::io;
use std::sync::atomic::AtomicBool;

use sarek::ScalarType;
use sarek::check::StoredArray;
use sarek::value::Value;
use spoc_engine::value::{Argument, Arguments};
use spoc_engine::{Event, Result, Services};
use spoc_formats::columnar::{self, Request, arrow, parquet};
use spoc_formats::csv::{self, Options};
use spoc_formats::{Format, Names};
use spoc_runtime::platform::{host_memory, prefer_huge_pages};

use super::call::{check_labels, file_error, is_table};
use crate::front_end::table_labels;

pub(super) enum Table {
    Text(csv::Table),
    Columnar(columnar::Table),
}

impl Table {
    pub fn shape(&self) -> [u64; 2] {
        match self {
            Table::Text(table) => [table.rows, table.cols],
            Table::Columnar(table) => [table.rows, table.cols],
        }
    }

    pub fn write_rows(&self, out: &mut [u8], interrupt: &AtomicBool) -> io::Result<()> {
        prefer_huge_pages(out);
        match self {
            Table::Text(table) => out.copy_from_slice(&table.bytes),
            Table::Columnar(table) => table.write_rows(out, interrupt)?,
        }
        Ok(())
    }
}

pub(super) fn holds_times(format: Format, table: &StoredArray, interrupt: &AtomicBool) -> io::Result<bool> {
    let file = spoc_formats::open(&table.path)?;
    match format {
        Format::Parquet => parquet::holds_times(file, &table.columns),
        Format::Arrow => arrow::holds_times(file, &table.columns, interrupt),
        _ => csv::holds_times(file, &table.columns),
    }
}

/// Reads the file that a call names, and shows the notes on how it was read.
pub(super) fn read(
    engine: &mut dyn Services,
    format: Format,
    call: &Arguments,
    ty: ScalarType,
    options: &Options,
) -> Result<Table> {
    let (path, interrupt) = (call.positional[0].text()?, engine.state().interrupt.flag());
    // The values are in memory twice for a moment: as columns, and as the vector.
    let most_bytes = host_memory().1 / 2;
    let request = Request { ty, columns: &options.columns, names: options.names, most_bytes, interrupt };
    let table = spoc_formats::open(&path).and_then(|file| match format {
        Format::Parquet => parquet::read(file, &request).map(Table::Columnar),
        Format::Arrow => arrow::read(file, &request).map(Table::Columnar),
        _ => csv::read(file, ty, options, interrupt).map(Table::Text),
    });
    let table = table.map_err(|error| file_error(engine.state(), &error, "load", &path, call.span))?;
    let (Table::Text(csv::Table { notes, .. }) | Table::Columnar(columnar::Table { notes, .. })) = &table;
    notes.iter().for_each(|note| engine.report(Event::Notice(format!("note: `{path}` {note}"))));
    Ok(table)
}

fn has_columns(call: &Arguments) -> bool {
    table_labels::OF_COLUMNS.iter().any(|label| call.label(label).is_some())
}

pub(super) fn codes<'a>(given: Argument<'a>, call: &Arguments) -> Result<Names<'a>> {
    if !has_columns(call) {
        return Err(given.error("`~codes` needs `~column` to say which column has the text"));
    }
    Ok(Names::given(given.value.elements().map(|name| if let Value::Text(name) = name { &**name } else { "" })))
}

pub fn load_names(engine: &mut dyn Services, call: &Arguments) -> Result<Value> {
    let path = call.positional[0].text()?;
    let format = Format::of(&path).map_err(|error| file_error(engine.state(), &error, "load", &path, call.span))?;
    if !is_table(format) || !has_columns(call) {
        return Err(call
            .error("`load_names` needs a CSV, Parquet or Arrow file, and `~column` to say which column has the text"));
    }
    check_labels(format, call)?;
    let names = Names::gathered();
    read(engine, format, call, ScalarType::U8, &Options { names: Some(&names), ..table_labels::options(call)? })?;
    Ok(Value::list(names.found().into_iter().map(|name| Value::Text(name.into()))))
}
