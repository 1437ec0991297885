//! NumPy's .npy files.

mod dtype;

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;

use dtype::{Item, Records};
use npyz::{NpyHeader, Order};
use rayon::prelude::*;
use sarek::types::Type;
use spoc_runtime::Interrupt;

use super::{invalid, unless_interrupted};
use crate::vector::Element;

/// NumPy itself refuses a header of more than 10,000 bytes.
const LONGEST_HEADER: u64 = 1 << 16;
/// The parser's time grows steeply with the depth of brackets.
const DEEPEST_HEADER: i32 = 6;
const CHUNK_BYTES: usize = 2 << 20;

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

    /// Fills `out` in row-major order. `element` has the scalars of `self.ty`.
    pub fn read_into(&self, out: &mut [u8], element: &Element, interrupt: &Interrupt) -> io::Result<()> {
        let NpyFile { file, data_start, item, shape, .. } = self;
        let (size, offsets): (_, Vec<_>) = (element.size, element.fields.iter().map(|field| field.offset).collect());
        let mut pairs = item.leaves.iter().zip(&offsets);
        let is_verbatim =
            item.bytes == size && pairs.all(|(leaf, offset)| leaf.is_verbatim() && leaf.offset == *offset);
        let in_a_chunk = (CHUNK_BYTES / item.bytes).max(1);
        let read_chunk = |number: usize, out: &mut [u8]| {
            unless_interrupted(interrupt)?;
            let start = data_start + (number * in_a_chunk * item.bytes) as u64;
            if is_verbatim {
                return file.read_exact_at(out, start);
            }
            let mut raw = vec![0; out.len() / size * item.bytes];
            file.read_exact_at(&mut raw, start)?;
            for (from, to) in raw.chunks(item.bytes).zip(out.chunks_mut(size)) {
                for (leaf, offset) in item.leaves.iter().zip(&offsets) {
                    leaf.read(from)?.write(&mut to[*offset..]);
                }
            }
            Ok(())
        };
        if !self.is_column_major {
            return out
                .par_chunks_mut(in_a_chunk * size)
                .enumerate()
                .try_for_each(|(number, part)| read_chunk(number, part));
        }
        let mut chunk = vec![0; in_a_chunk * size];
        for (number, first) in (0..self.length as usize).step_by(in_a_chunk).enumerate() {
            let part = &mut chunk[..size * in_a_chunk.min(self.length as usize - first)];
            read_chunk(number, part)?;
            for (position, bytes) in (first as u64..).zip(part.chunks(size)) {
                out[row_major(shape, position) as usize * size..][..size].copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}

fn row_major(shape: &[u64], mut column_major: u64) -> u64 {
    shape.iter().fold(0, |index, size| {
        let along = column_major % size;
        column_major /= size;
        index * size + along
    })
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
