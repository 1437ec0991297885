//! Reading a file's columns.

use std::fs::File;
use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType, FixedLenByteArray, Int96};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::ColumnDescriptor;
use sarek::{Scalar, ScalarType};

use super::footer;
use super::pages::{Pages, SharedFile, is_supported};
use crate::columnar::arrow::columns_of_schema;
use crate::columnar::cells::{BATCH, Cell, Cells, signed_digits};
use crate::columnar::columns::{BYTES, Column, DURATIONS, Meaning, NESTED};
use crate::columnar::pandas;
use crate::columnar::request::Request;
use crate::columnar::table::{self, Stored, Table, guarded};
use crate::error::{invalid, quoted, refusal};
use crate::times::SECONDS_IN_A_DAY;

const ARROW_SCHEMA_KEY: &str = "ARROW:schema";
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// An error says what the column holds that cannot be loaded.
fn meaning(leaf: &ColumnDescriptor) -> Result<Meaning, &'static str> {
    use ConvertedType as C;
    let number = |ty| Ok(Meaning::Number(ty));
    let decimal = Ok(Meaning::Decimal { scale: leaf.type_scale() });
    // The crate fills in the older "converted" type wherever the logical type has an equivalent.
    match (leaf.physical_type(), leaf.converted_type(), leaf.logical_type_ref()) {
        _ if leaf.max_rep_level() > 0 || leaf.path().parts().len() > 1 => Err(NESTED),
        (Physical::INT32 | Physical::INT64, C::DECIMAL, _) => decimal,
        (Physical::FIXED_LEN_BYTE_ARRAY, C::DECIMAL, _) if (1..=16).contains(&leaf.type_length()) => decimal,
        (_, C::DECIMAL, _) => Err("decimals of more than 38 digits"),
        (Physical::FIXED_LEN_BYTE_ARRAY, _, Some(LogicalType::Float16)) if leaf.type_length() == 2 => {
            number(ScalarType::F16)
        }
        (Physical::BOOLEAN, ..) => number(ScalarType::Bool),
        (Physical::FLOAT, ..) => number(ScalarType::F32),
        (Physical::DOUBLE, ..) => number(ScalarType::F64),
        (Physical::INT32, C::UINT_8 | C::UINT_16 | C::UINT_32, _) => number(ScalarType::U32),
        (Physical::INT64, C::UINT_64, _) => number(ScalarType::U64),
        (Physical::INT32, C::INT_8 | C::INT_16 | C::INT_32, _) => number(ScalarType::I32),
        (Physical::INT32, C::NONE, None | Some(LogicalType::Unknown)) => number(ScalarType::I32),
        (Physical::INT64, C::INT_64, _) | (Physical::INT64, C::NONE, None) => number(ScalarType::I64),
        (Physical::INT32, C::DATE, _) => Ok(Meaning::Days),
        (Physical::INT32 | Physical::INT64, C::TIME_MILLIS | C::TIMESTAMP_MILLIS, _) => Ok(Meaning::Time { scale: 3 }),
        (Physical::INT64, C::TIME_MICROS | C::TIMESTAMP_MICROS, _) => Ok(Meaning::Time { scale: 6 }),
        (Physical::INT32 | Physical::INT64, _, Some(LogicalType::Time(own) | LogicalType::Timestamp(own))) => {
            Ok(time_in(&own.unit))
        }
        (Physical::INT96, ..) => Ok(time_in(&TimeUnit::NANOS)),
        (Physical::BYTE_ARRAY, C::UTF8 | C::ENUM | C::JSON, _) => Ok(Meaning::Text),
        _ => Err(BYTES),
    }
}

fn time_in(unit: &TimeUnit) -> Meaning {
    let scale = match unit {
        TimeUnit::MILLIS => 3,
        TimeUnit::MICROS => 6,
        TimeUnit::NANOS => 9,
    };
    Meaning::Time { scale }
}

/// Spark and Impala store a time as the nanoseconds into a Julian day, and then that day.
fn julian_time(stored: &Int96) -> Cell {
    let [low, high, day] = [0, 1, 2].map(|at| i128::from(stored.data()[at]));
    let nanoseconds = (day - JULIAN_DAY_OF_1970) * SECONDS_IN_A_DAY * 1_000_000_000 + (high << 32 | low);
    time_in(&TimeUnit::NANOS).of_digits(nanoseconds)
}

impl Meaning {
    fn of_bits(self, bits: i64) -> Cell {
        match self {
            Meaning::Number(ty) => Cell::Number(Scalar::integer(ty, bits)),
            _ => self.of_digits(bits.into()),
        }
    }

    fn of_bytes(self, bytes: &FixedLenByteArray) -> Cell {
        match self {
            Meaning::Number(ty) => Cell::Number(Scalar::read(ty, bytes.data())),
            _ => self.of_digits(signed_digits(bytes.data().iter())),
        }
    }
}

struct ParquetFile {
    file: Arc<SharedFile>,
    metadata: ParquetMetaData,
    columns: Vec<Column>,
    /// The first leaf of the schema under each column. A nested column has several.
    leaves: Vec<usize>,
    rows: u64,
}

/// Parquet has no type for durations. Arrow's writers store their ticks as integers, and say so only in their own schema.
fn mark_durations(columns: &mut [Column], arrow_schema: Option<&str>) {
    let stored = arrow_schema.and_then(|text| BASE64_STANDARD.decode(text).ok());
    let in_arrow = stored.and_then(|stored| guarded(|| Ok(columns_of_schema(&stored))).ok().flatten());
    for (column, in_arrow) in columns.iter_mut().zip(in_arrow.unwrap_or_default()) {
        if column.name == in_arrow.name && in_arrow.meaning == Err(DURATIONS) {
            column.meaning = Err(DURATIONS);
        }
    }
}

pub fn read(file: File, request: &Request) -> io::Result<Table> {
    Table::read(&open(file)?, request)
}

/// Whether one of these columns has dates or times.
pub fn holds_times(file: File, columns: &[String]) -> io::Result<bool> {
    Ok(table::holds_times(&open(file)?, columns))
}

fn open(file: File) -> io::Result<ParquetFile> {
    let metadata = guarded(|| footer::read(&file))?;
    let (schema, remarks) = (metadata.file_metadata().schema_descr(), metadata.file_metadata().key_value_metadata());
    let mut leaves = Vec::from_iter(0..schema.num_columns());
    leaves.dedup_by_key(|leaf| schema.get_column_root_idx(*leaf));
    let column = |leaf: &usize| Column {
        name: schema.get_column_root(*leaf).name().into(),
        meaning: meaning(&schema.column(*leaf)),
        is_index: false,
    };
    let mut columns: Vec<_> = leaves.iter().map(column).collect();
    let remark = |key: &str| remarks.into_iter().flatten().find(|remark| remark.key == key)?.value.as_deref();
    mark_durations(&mut columns, remark(ARROW_SCHEMA_KEY));
    pandas::annotate(&mut columns, remark(pandas::METADATA_KEY));

    let mut groups = metadata.row_groups().iter();
    let rows = groups.try_fold(0_u64, |rows, group| rows.checked_add(group.num_rows().try_into().ok()?));
    let Some(rows) = rows.filter(|rows| Ok(*rows) == metadata.file_metadata().num_rows().try_into()) else {
        return invalid("its footer is damaged: its groups of rows do not add up to the number that it claims");
    };
    let file = Arc::new(SharedFile { bytes: file.metadata()?.len(), file: Arc::new(file) });
    Ok(ParquetFile { file, metadata, columns, leaves, rows })
}

impl Stored for ParquetFile {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn read_column(&self, column: usize, cells: &mut Cells) -> io::Result<()> {
        let (name, at) = (quoted(self.columns[column].shown_name()), self.leaves[column]);
        let leaf = self.metadata.file_metadata().schema_descr().column(at);
        let meaning = meaning(&leaf).map_err(io::Error::other)?;
        let width = (leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY).then(|| leaf.type_length() as usize);
        for group in self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0) {
            let codec = group.column(at).compression_codec();
            if !is_supported(codec) {
                return invalid(format!(
                    "it is compressed with {codec}; spoc reads SNAPPY, ZSTD, GZIP, BROTLI and LZ4_RAW"
                ));
            }
            let mut chunk = Chunk {
                name: &name,
                rows: group.num_rows() as u64,
                is_optional: leaf.max_def_level() > 0,
                width,
                cells,
            };
            let pages =
                Pages::new(self.file.clone(), group.column(at), chunk.rows).map_err(|error| chunk.unreadable(error))?;
            match get_column_reader(leaf.clone(), Box::new(pages)) {
                ColumnReader::BoolColumnReader(own) => chunk.read(own, |value, _| meaning.of_bits((*value).into())),
                ColumnReader::Int32ColumnReader(own) => chunk.read(own, |value, _| meaning.of_bits((*value).into())),
                ColumnReader::Int64ColumnReader(own) => chunk.read(own, |value, _| meaning.of_bits(*value)),
                ColumnReader::FloatColumnReader(own) => {
                    chunk.read(own, |value, _| meaning.of_bits(value.to_bits().into()))
                }
                ColumnReader::DoubleColumnReader(own) => {
                    chunk.read(own, |value, _| meaning.of_bits(value.to_bits() as i64))
                }
                ColumnReader::FixedLenByteArrayColumnReader(own) => chunk.read(own, |value, _| meaning.of_bytes(value)),
                ColumnReader::Int96ColumnReader(own) => chunk.read(own, |value, _| julian_time(value)),
                ColumnReader::ByteArrayColumnReader(own) => chunk.read(own, |value, cells| cells.text(value.data())),
            }?;
        }
        Ok(())
    }
}

/// The part of a column that is in one group of rows.
struct Chunk<'a, 'b> {
    name: &'a str,
    rows: u64,
    is_optional: bool,
    /// The length of each value, if they are arrays of bytes.
    width: Option<usize>,
    cells: &'a mut Cells<'b>,
}

impl Chunk<'_, '_> {
    fn unreadable(&self, error: ParquetError) -> io::Error {
        let reason = if let ParquetError::General(reason) = error { reason } else { error.to_string() };
        refusal(&format!("its column {} cannot be decoded", self.name), reason)
    }

    fn read<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        cell: impl Fn(&T::T, &mut Cells) -> Cell,
    ) -> io::Result<()> {
        let (mut levels, mut values, mut batch, mut left) = (vec![], vec![], vec![], self.rows);
        loop {
            let read = reader.read_records(BATCH, Some(&mut levels), None, &mut values);
            let count = read.map_err(|error| self.unreadable(error))?.0 as u64;
            if count > left || count == 0 && left > 0 {
                return invalid(format!(
                    "its column {} does not have the {} rows that its group claims",
                    self.name, self.rows
                ));
            } else if count == 0 {
                return Ok(());
            }
            // The delta encoding gives each value a length of its own, which a damaged page may get wrong.
            if self.width.is_some_and(|width| values.iter().any(|value| value.as_bytes().len() != width)) {
                return Err(self.unreadable(ParquetError::General("a value has the wrong length".into())));
            }
            let mut present = values.iter().map(|value| cell(value, self.cells));
            if self.is_optional {
                // A level of 1 marks a value that is there. Only those are stored.
                batch.extend(
                    levels.iter().map(|level| if *level == 1 { present.next() } else { None }.unwrap_or(Cell::Missing)),
                );
            } else {
                batch.extend(present);
            }
            self.cells.extend(&batch)?;
            left -= count;
            levels.clear();
            values.clear();
            batch.clear();
        }
    }
}
