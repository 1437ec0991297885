//! Reading a file's footer, which describes its columns and its groups of rows.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::varint::{signed, unsigned};
use crate::columnar::columns::{DEEPEST_NESTING, nested_too_deep};
use crate::error::{invalid, refusal};

const MAGIC: [u8; 4] = *b"PAR1";

pub(super) fn read(file: &File) -> io::Result<ParquetMetaData> {
    let (file_bytes, mut start, mut end) = (file.metadata()?.len(), [0; 4], [0; 8]);
    let is_read =
        file.read_exact_at(&mut start, 0).is_ok() && file.read_exact_at(&mut end, file_bytes.saturating_sub(8)).is_ok();
    let [a, b, c, d, last @ ..] = end;
    let length = u64::from(u32::from_le_bytes([a, b, c, d]));
    if &last == b"PARE" {
        return invalid("it is encrypted");
    } else if start != MAGIC {
        return invalid("it does not start as a Parquet file does");
    } else if !is_read || last != MAGIC || length + 12 > file_bytes {
        return invalid("it is cut short: it does not end with a Parquet footer");
    }
    let mut footer = vec![0; length as usize];
    file.read_exact_at(&mut footer, file_bytes - 8 - length)?;
    match Thrift(&footer).schema_depth() {
        Some(..=DEEPEST_NESTING) => {}
        Some(_) => return nested_too_deep(),
        None => return invalid("its footer is damaged"),
    }
    ParquetMetaDataReader::decode_metadata(&footer).map_err(|error| refusal("its footer is damaged", error))
}

/// Walks Thrift's compact encoding as far as the schema. The crate builds a schema by recursion with no limit, so a
/// deep one would overflow the stack, and that ends the process.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    const STRUCT: u8 = 12;
    /// The numbers of the fields `FileMetaData.schema` and `SchemaElement.num_children`.
    const SCHEMA: i64 = 2;
    const CHILDREN: i64 = 5;

    fn schema_depth(&mut self) -> Option<usize> {
        let mut number = 0;
        let mut kind = self.field(&mut number)?;
        while number != Self::SCHEMA {
            self.skip(kind, 0)?;
            kind = self.field(&mut number)?;
        }
        // The schema is a flat list in which each group is followed by its children. `open` has the number of children
        // that each enclosing group still expects.
        let (mut open, mut deepest) = (Vec::<i64>::new(), 0);
        for _ in 0..self.list()?.1 {
            let (mut number, mut children) = (0, 0);
            while let kind @ 1.. = self.field(&mut number)? {
                if number == Self::CHILDREN { children = signed(&mut self.0)? } else { self.skip(kind, 0)? }
            }
            while open.pop_if(|expected| *expected <= 0).is_some() {}
            open.last_mut().into_iter().for_each(|expected| *expected -= 1);
            open.push(children);
            deepest = deepest.max(open.len());
        }
        Some(deepest)
    }

    fn bytes(&mut self, count: u64) -> Option<&[u8]> {
        self.0.split_off(..count as usize)
    }

    /// Returns the kind of the next field, which is 0 at a struct's end, and updates its number.
    fn field(&mut self, number: &mut i64) -> Option<u8> {
        let byte = self.bytes(1)?[0];
        *number =
            if byte >> 4 == 0 && byte != 0 { signed(&mut self.0)? } else { number.checked_add((byte >> 4).into())? };
        Some(byte & 15)
    }

    /// Returns the kind of a list's items, and their number.
    fn list(&mut self) -> Option<(u8, u64)> {
        let byte = self.bytes(1)?[0];
        Some((byte & 15, if byte >> 4 == 15 { unsigned(&mut self.0)? } else { (byte >> 4).into() }))
    }

    /// Passes over a value of any kind that a schema can have.
    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            1 | 2 => {}
            3 => _ = self.bytes(1)?,
            4..=6 => _ = unsigned(&mut self.0)?,
            7 => _ = self.bytes(8)?,
            8 => _ = unsigned(&mut self.0).and_then(|length| self.bytes(length))?,
            Self::STRUCT if depth < DEEPEST_NESTING => {
                while let kind @ 1.. = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
            }
            _ => return None,
        }
        Some(())
    }
}
