//! A vector as the columns of a table that is to be saved.

use std::io;

use sarek::{Scalar, ScalarType};

use crate::array::Values;
use crate::error::invalid;

/// Rows are written in groups of about this size, which bounds the memory that a save and a later load need.
const GROUP_BYTES: usize = 64 << 20;
/// Each column costs the writers some kilobytes, so a wider matrix belongs in a format for arrays.
const MOST_COLUMNS: u64 = 100_000;

pub(super) struct SavedColumn {
    pub name: String,
    /// Its type in the file.
    pub ty: ScalarType,
    own_type: ScalarType,
    offset: usize,
}

pub(super) struct SavedTable<'a> {
    pub columns: Vec<SavedColumn>,
    pub row_bytes: usize,
    bytes: &'a [u8],
}

impl<'a> SavedTable<'a> {
    /// A record's fields name their columns. Any others are numbered from 1, as in a CSV file with no header.
    pub fn of(values: Values<'a>) -> io::Result<SavedTable<'a>> {
        let (element, in_a_row) = (values.element, values.in_a_table_row()?);
        if !(1..=MOST_COLUMNS).contains(&in_a_row) {
            return invalid(format!("a table has from 1 to {MOST_COLUMNS} columns, not {in_a_row}; save it as .npy"));
        }
        let members = element.ty.declared().map(|record| &record.members[..]).unwrap_or_default();
        let fields = (0..in_a_row as usize).flat_map(|at| element.fields.iter().map(move |field| (at, field)));
        let columns = fields.enumerate().map(|(number, (at, field))| SavedColumn {
            name: members.get(number).map_or((number + 1).to_string(), |member| member.name.to_string()),
            // Neither format has `bfloat16`, and `float32` holds each of its values.
            ty: if field.ty == ScalarType::BF16 { ScalarType::F32 } else { field.ty },
            own_type: field.ty,
            offset: at * element.size + field.offset,
        });
        Ok(SavedTable { columns: columns.collect(), row_bytes: in_a_row as usize * element.size, bytes: values.bytes })
    }

    /// The bytes of each group of rows.
    pub fn groups(&self) -> impl Iterator<Item = &'a [u8]> {
        self.bytes.chunks((GROUP_BYTES / self.row_bytes).clamp(1, 1 << 20) * self.row_bytes)
    }

    pub fn cells(&self, column: &SavedColumn, group: &[u8]) -> impl Iterator<Item = Scalar> {
        group.chunks(self.row_bytes).map(|row| Scalar::read(column.own_type, &row[column.offset..]).convert(column.ty))
    }
}
