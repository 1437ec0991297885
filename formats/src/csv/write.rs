//! Saving a table as text.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicBool;

use sarek::ScalarType;

use crate::array::Values;
use crate::error::unless_interrupted;

/// Writes a vector as a table. Numbers get no header. Records get one row each, under their fields' names.
pub fn write(file: &mut File, separator: u8, values: Values, interrupt: &AtomicBool) -> io::Result<()> {
    let (Values { element, bytes, .. }, in_a_row) = (values, values.in_a_table_row()? as usize);
    let mut writer = ::csv::WriterBuilder::new().delimiter(separator).from_writer(file);
    let members = element.ty.declared().map(|record| &record.members[..]).unwrap_or_default();
    if !members.is_empty() {
        writer.write_record(members.iter().map(|member| member.name.as_bytes()))?;
    }
    for row in bytes.chunks((in_a_row * element.size).max(1)) {
        unless_interrupted(interrupt)?;
        let values = row.chunks(element.size).flat_map(|own| element.scalars(own));
        writer.write_record(
            values.map(|own| if own.ty == ScalarType::Bool { own.bits.to_string() } else { own.to_string() }),
        )?;
    }
    writer.flush()
}
