//! Saving a table as Parquet, compressed with Snappy as pandas does it.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::FixedLenByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use sarek::scalar::ScalarKind;
use sarek::{Scalar, ScalarType};

use crate::array::Values;
use crate::columnar::saved::{SavedColumn, SavedTable};
use crate::error::unless_interrupted;

fn field(column: &SavedColumn) -> Result<Arc<Type>> {
    let ty = column.ty;
    let stored_as =
        |physical| Type::primitive_type_builder(&column.name, physical).with_repetition(Repetition::REQUIRED);
    let field = match (ty.kind(), ty) {
        (ScalarKind::Bool, _) => stored_as(Physical::BOOLEAN),
        (ScalarKind::Float, ScalarType::F64) => stored_as(Physical::DOUBLE),
        (ScalarKind::Float, ScalarType::F16) => {
            stored_as(Physical::FIXED_LEN_BYTE_ARRAY).with_length(2).with_logical_type(Some(LogicalType::Float16))
        }
        (ScalarKind::Float, _) => stored_as(Physical::FLOAT),
        (ScalarKind::Signed | ScalarKind::Unsigned, _) => {
            stored_as(if ty.bits() == 64 { Physical::INT64 } else { Physical::INT32 })
                .with_logical_type(Some(LogicalType::integer(ty.bits() as i8, ty.is_signed())))
        }
    };
    field.build().map(Arc::new)
}

fn write_column(writer: &mut ColumnWriter, cells: &[Scalar]) -> Result<usize> {
    fn each<T>(cells: &[Scalar], convert: fn(&Scalar) -> T) -> Vec<T> {
        cells.iter().map(convert).collect()
    }
    match writer {
        ColumnWriter::BoolColumnWriter(own) => own.write_batch(&each(cells, |cell| cell.is_true()), None, None),
        ColumnWriter::Int32ColumnWriter(own) => own.write_batch(&each(cells, |cell| cell.to_i64() as i32), None, None),
        ColumnWriter::Int64ColumnWriter(own) => own.write_batch(&each(cells, |cell| cell.to_i64()), None, None),
        ColumnWriter::FloatColumnWriter(own) => {
            own.write_batch(&each(cells, |cell| f32::from_bits(cell.bits as u32)), None, None)
        }
        ColumnWriter::DoubleColumnWriter(own) => own.write_batch(&each(cells, |cell| cell.to_f64()), None, None),
        ColumnWriter::FixedLenByteArrayColumnWriter(own) => own.write_batch(
            &each(cells, |cell| FixedLenByteArray::from((cell.bits as u16).to_le_bytes().to_vec())),
            None,
            None,
        ),
        _ => Err(ParquetError::General("no number is stored as this type".into())),
    }
}

fn write_table(file: &mut File, table: &SavedTable, interrupt: &AtomicBool) -> Result<()> {
    let fields = table.columns.iter().map(field).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    // Computed numbers seldom repeat, so a dictionary would only cost time.
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    let mut writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?;
    for rows in table.groups() {
        let mut group = writer.next_row_group()?;
        for column in &table.columns {
            unless_interrupted(interrupt)?;
            let mut chunk = group.next_column()?.ok_or(ParquetError::General("the schema lacks a column".into()))?;
            write_column(chunk.untyped(), &Vec::from_iter(table.cells(column, rows)))?;
            chunk.close()?;
        }
        group.close()?;
    }
    writer.close().map(drop)
}

pub fn write(file: &mut File, values: Values, interrupt: &AtomicBool) -> io::Result<()> {
    write_table(file, &SavedTable::of(values)?, interrupt).map_err(|error| match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    })
}
