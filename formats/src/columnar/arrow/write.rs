//! Saving a table as Arrow. It is not compressed, so that readers can map it into memory.

use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchWriter, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use sarek::ScalarType;

use super::schema::NUMBERS;
use crate::array::Values;
use crate::columnar::saved::{SavedColumn, SavedTable};
use crate::error::unless_interrupted;
use crate::format::ArrowForm;

fn data_type(column: &SavedColumn) -> DataType {
    NUMBERS.iter().find(|(_, own)| *own == column.ty).expect("a column is saved in a type that Arrow has").0.clone()
}

fn array(table: &SavedTable, column: &SavedColumn, group: &[u8]) -> Result<ArrayRef, ArrowError> {
    let (rows, width, cells) = (group.len() / table.row_bytes, column.ty.bytes(), table.cells(column, group));
    let values = if column.ty == ScalarType::Bool {
        cells.map(|cell| cell.is_true()).collect()
    } else {
        let mut bytes = vec![0; rows * width];
        cells.zip(bytes.chunks_mut(width)).for_each(|(cell, place)| cell.write(place));
        Buffer::from_vec(bytes)
    };
    ArrayData::builder(data_type(column)).len(rows).add_buffer(values).align_buffers(true).build().map(make_array)
}

fn write_batches(
    mut writer: impl RecordBatchWriter,
    schema: &SchemaRef,
    table: &SavedTable,
    interrupt: &AtomicBool,
) -> Result<(), ArrowError> {
    for group in table.groups() {
        let arrays = table.columns.iter().map(|column| {
            unless_interrupted(interrupt)?;
            array(table, column, group)
        });
        writer.write(&RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)?)?;
    }
    writer.close()
}

pub fn write(file: &mut File, form: ArrowForm, values: Values, interrupt: &AtomicBool) -> io::Result<()> {
    let (table, out) = (SavedTable::of(values)?, BufWriter::new(file));
    let fields = table.columns.iter().map(|column| Field::new(&column.name, data_type(column), false));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let written = if form == ArrowForm::File {
        FileWriter::try_new(out, &schema).and_then(|writer| write_batches(writer, &schema, &table, interrupt))
    } else {
        StreamWriter::try_new(out, &schema).and_then(|writer| write_batches(writer, &schema, &table, interrupt))
    };
    written.map_err(|error| match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    })
}
