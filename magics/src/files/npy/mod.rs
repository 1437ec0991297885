//! NumPy's .npy files.

mod data;
mod dtype;

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use dtype::{Item, Records};
use npyz::{NpyHeader, Order};

use sarek::types::Type;

use super::invalid;

/// NumPy itself refuses a header of more than 10,000 bytes.
const LONGEST_HEADER: u64 = 1 << 16;
/// The parser's time grows steeply with the depth of brackets.
const DEEPEST_HEADER: i32 = 6;

pub(crate) struct NpyFile {
    file: File,
    data_start: u64,
    item: Item,
    is_column_major: bool,
    pub ty: Type,
    pub shape: Vec<u64>,
    pub length: u64,
}

/// Refuses, by name, the headers that the parser would reject obscurely or take exponential time over.
fn screen_header(file: &mut File) -> io::Result<()> {
    let mut start = vec![];
    file.take(LONGEST_HEADER).read_to_end(&mut start)?;
    file.rewind()?;
    let header = match start.strip_prefix(b"\x93NUMPY") {
        Some([1, _, low, high, rest @ ..]) => rest.get(..u16::from_le_bytes([*low, *high]).into()),
        Some([_, _, low, high, 0, 0, rest @ ..]) => rest.get(..u16::from_le_bytes([*low, *high]).into()),
        _ => return invalid("it does not start as a .npy file does"),
    };
    let Some(header) = header.map(String::from_utf8_lossy) else { return invalid("its header is cut short") };
    let mut depth = 0;
    let is_too_deep = |c: char| {
        depth = 0.max(depth + i32::from("[({".contains(c)) - i32::from("])}".contains(c)));
        depth > DEEPEST_HEADER
    };
    if header.contains("'|O'") {
        invalid("it holds Python objects, not numbers")
    } else if header.chars().any(is_too_deep) {
        invalid("its header is not one that NumPy writes, or its records nest more than two deep")
    } else {
        Ok(())
    }
}

impl NpyFile {
    /// A structured type becomes a record, called `name` if there is none like it.
    pub fn open(mut file: File, name: &str, records: Records) -> io::Result<NpyFile> {
        screen_header(&mut file)?;
        let header = NpyHeader::from_reader((&mut file).take(LONGEST_HEADER)).or_else(|error| {
            invalid(format!(
                "it has no .npy header that spoc can read ({})",
                error.to_string().lines().next().unwrap_or_default()
            ))
        })?;
        let mut item = Item::default();
        let ty = item.add(&header.dtype(), "its elements are", name, records)?;
        let (shape, data_start) = (header.shape().to_vec(), file.stream_position()?);
        let length = shape.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        let (promised, present) = (length.saturating_mul(item.bytes as u64), file.metadata()?.len() - data_start);
        if promised > present {
            return invalid(format!(
                "it is cut short: its shape {shape:?} needs {promised} bytes of data, and it has {present}"
            ));
        }
        let is_column_major = header.order() == Order::Fortran && shape.len() > 1;
        Ok(NpyFile { file, data_start, item, is_column_major, ty, shape, length })
    }
}

/// The elements go as they lie in memory.
pub(crate) fn write(file: &mut File, ty: &Type, shape: &[u64], bytes: &[u8]) -> io::Result<()> {
    let shape: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': {}, 'fortran_order': False, 'shape': ({shape}), }}", dtype::description(ty));
    let padded = (header.len() + 11).next_multiple_of(64) - 10;
    let Ok(length) = u16::try_from(padded) else { return invalid("its records have too many fields") };
    file.write_all(
        &[&b"\x93NUMPY\x01\x00"[..], &length.to_le_bytes(), format!("{header:0$}\n", padded - 1).as_bytes()].concat(),
    )?;
    file.write_all(bytes)
}
