//! A file's header, which gives the type and the shape of what follows it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::atomic::AtomicBool;

use npyz::{NpyHeader, Order};

use super::dtype;
use crate::array::{Array, Item, Records, Source, Values};
use crate::error::invalid;
use crate::listing::described;
use crate::stream::Interruptible;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The most bytes that are read for a header. This is ample, since NumPy itself refuses more than 10,000.
const LONGEST_HEADER: u64 = 1 << 16;
/// The deepest nesting of brackets in a header. The parser's time grows steeply with it.
const DEEPEST_HEADER: i32 = 6;

pub(crate) struct Header {
    parsed: NpyHeader,
    pub data_start: u64,
}

/// Returns the header's text, and the offset of the data. The text is UTF-8 in version 3 of the format, and Latin-1
/// before that.
fn read_text(file: &mut dyn Read) -> io::Result<(String, u64)> {
    let mut start = vec![];
    file.take(LONGEST_HEADER).read_to_end(&mut start)?;
    let (version, length, rest) = match start.strip_prefix(MAGIC) {
        Some([1, 0, low, high, rest @ ..]) => (1, [*low, *high], rest),
        Some([version @ (2 | 3), 0, low, high, 0, 0, rest @ ..]) => (*version, [*low, *high], rest),
        _ => return invalid("it does not start as a .npy file does"),
    };
    let Some(header) = rest.get(..u16::from_le_bytes(length).into()) else { return invalid("its header is cut short") };
    let text = if version < 3 { encoding_rs::mem::decode_latin1(header) } else { String::from_utf8_lossy(header) };
    Ok((text.into(), (start.len() - rest.len() + header.len()) as u64))
}

/// Gives a clear error for the headers that the parser would reject obscurely, or take exponential time over.
fn screen_header(header: &str) -> io::Result<()> {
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

impl Header {
    /// This may read past the header's end.
    pub fn read(file: &mut dyn Read) -> io::Result<Header> {
        let (text, data_start) = read_text(file)?;
        screen_header(&text)?;
        // The parser reads every version as UTF-8, so it is given the header as version 3.
        let recoded = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
        let parsed = NpyHeader::from_reader(&recoded[..]).or_else(|error| {
            invalid(format!(
                "it has no .npy header that spoc can read ({})",
                error.to_string().lines().next().unwrap_or_default()
            ))
        })?;
        Ok(Header { parsed, data_start })
    }

    pub fn described(&self) -> String {
        described(&dtype::summary(&self.parsed.dtype()), self.parsed.shape())
    }

    /// `file_bytes` is the size of the whole .npy file. A structured type becomes a record, which is called `name`
    /// unless one like it exists.
    pub fn into_array(self, source: Source, file_bytes: u64, name: &str, records: Records) -> io::Result<Array> {
        let mut item = Item::default();
        let ty = dtype::add(&mut item, &self.parsed.dtype(), "its elements are", name, records)?;
        let shape = self.parsed.shape().to_vec();
        let length = shape.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        let (promised, present) =
            (length.saturating_mul(item.bytes as u64), file_bytes.saturating_sub(self.data_start));
        if promised > present {
            return invalid(format!(
                "it is cut short: its shape {shape:?} needs {promised} bytes of data, and it has {present}"
            ));
        }
        let is_column_major = self.parsed.order() == Order::Fortran && shape.len() > 1;
        Ok(Array { source, item, is_column_major, ty, shape, length })
    }
}

/// Reads a file's header. `record_name` is for the type of its elements, if they are records of a new kind.
pub fn open(mut file: File, record_name: &str, records: Records) -> io::Result<Array> {
    let (header, file_bytes) = (Header::read(&mut file)?, file.metadata()?.len());
    let source = Source::File(file, header.data_start);
    header.into_array(source, file_bytes, record_name, records)
}

/// Makes all that comes before the elements, which follow exactly as they lie in memory.
pub(crate) fn encoded_header(values: Values) -> io::Result<Vec<u8>> {
    let shape: String = values.shape.iter().map(|size| format!("{size}, ")).collect();
    let description = dtype::description(&values.element.ty)?;
    let header = format!("{{'descr': {description}, 'fortran_order': False, 'shape': ({shape}), }}");
    let padded = (header.len() + 11).next_multiple_of(64) - 10;
    let Ok(length) = u16::try_from(padded) else { return invalid("its records have too many fields") };
    Ok([MAGIC, &[1, 0], &length.to_le_bytes(), format!("{header:0$}\n", padded - 1).as_bytes()].concat())
}

pub fn write(file: &mut File, values: Values, interrupt: &AtomicBool) -> io::Result<()> {
    file.write_all(&encoded_header(values)?)?;
    Interruptible { file, interrupt }.write_all(values.bytes)
}
