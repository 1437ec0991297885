//! Reading an array's elements.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;
use sarek::ScalarType;
use sarek::check::widened_by_load;
use sarek::element::Element;
use sarek::types::Type;

use super::item::{Decoder, Item};
use crate::error::{invalid, unless_interrupted};

/// A file in column order is transposed in tiles of this size, which fit in a cache.
const TILE_ROWS: usize = 2048;
const TILE_BYTES: usize = 256 << 10;

/// How to prepare the memory that a file is read into. `prepare` is called on whole pages of `page_bytes` before they
/// are filled.
#[derive(Clone, Copy)]
pub struct Paging {
    pub page_bytes: usize,
    pub prepare: fn(&mut [u8]),
}

/// An array in an archive, which can be read only from its start.
pub(crate) trait Entry {
    /// Whether it claims to be so much larger than its archive that the claim must be tested before it is believed.
    fn is_highly_compressed(&self) -> bool;

    /// Starts at the first element. The reader checks the entry's checksum when it reaches the end.
    fn elements(&mut self) -> io::Result<Box<dyn Read + '_>>;
}

pub(crate) enum Source {
    /// A file, and the offset of the first element. The header's reader has checked that they are all there.
    File(File, u64),
    Entry(Box<dyn Entry>),
}

/// An array whose header has been read.
pub struct Array {
    pub(crate) source: Source,
    pub(crate) item: Item,
    pub(crate) is_column_major: bool,
    /// The type that its elements load as, unless the program asks for the file's own.
    pub ty: Type,
    pub shape: Vec<u64>,
    pub length: u64,
}

impl Array {
    /// Whether each number in `element` has the type that it has in the file, or the one that this widens to.
    pub fn loads_as(&self, element: &Element) -> bool {
        let mut pairs = self.item.own_types().zip(element.fields.iter());
        self.item.numbers() == element.fields.len()
            && pairs.all(|(own, field)| [own, widened_by_load(own)].contains(&field.ty))
    }

    /// The type that the file stores, if its elements are numbers.
    pub fn own_type(&self) -> Option<ScalarType> {
        self.ty.scalar().and(self.item.own_types().next())
    }

    /// The file and the offset, if the elements lie there exactly as they would in memory.
    pub fn as_stored(&self, element: &Element) -> Option<(&File, u64)> {
        let Source::File(file, start) = &self.source else { return None };
        (!self.is_column_major && Decoder::new(&self.item, element).changes_nothing()).then_some((file, *start))
    }

    /// Makes sure that the file is not lying about a large size. Call this before allocating room for the elements.
    pub fn confirm_size(&mut self, interrupt: &AtomicBool) -> io::Result<()> {
        let Source::Entry(entry) = &mut self.source else { return Ok(()) };
        if !entry.is_highly_compressed() {
            return Ok(());
        }
        let (mut elements, mut scratch) = (entry.elements()?, vec![0; TILE_BYTES]);
        let bytes = self.length * self.item.bytes as u64;
        for start in (0..bytes).step_by(TILE_BYTES) {
            read_from_entry(&mut elements, &mut scratch[..(bytes - start).min(TILE_BYTES as u64) as usize], interrupt)?;
        }
        finish_entry(&mut elements)
    }

    /// Reads the elements into `out`, in row-major order. `loads_as` must hold for `element`.
    pub fn read_into(
        &mut self,
        out: &mut [u8],
        element: &Element,
        paging: Paging,
        interrupt: &AtomicBool,
    ) -> io::Result<()> {
        let decoder = &Decoder::new(&self.item, element);
        let by_columns = (self.is_column_major && !out.is_empty()).then_some(&self.shape[..]);
        match &mut self.source {
            Source::File(file, start) => {
                Reader { file, start: *start, decoder, interrupt }.all(out, by_columns, paging)
            }
            Source::Entry(entry) => {
                (paging.prepare)(out);
                read_in_order(&mut entry.elements()?, decoder, out, by_columns, interrupt)
            }
        }
    }
}

fn damaged<T>(error: io::Error) -> io::Result<T> {
    invalid(format!("the array's data is damaged ({error})"))
}

fn read_from_entry(entry: &mut dyn Read, out: &mut [u8], interrupt: &AtomicBool) -> io::Result<()> {
    unless_interrupted(interrupt)?;
    entry.read_exact(out).or_else(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("the array is cut short: it has less data than its shape needs"),
        _ => damaged(error),
    })
}

fn finish_entry(entry: &mut dyn Read) -> io::Result<()> {
    if entry.read(&mut [0]).or_else(damaged)? == 0 {
        Ok(())
    } else {
        invalid("the array has more data than its shape needs")
    }
}

/// Reads an entry from start to end. `by_columns` is its shape, if it is in column order.
fn read_in_order(
    entry: &mut dyn Read,
    decoder: &Decoder,
    out: &mut [u8],
    by_columns: Option<&[u64]>,
    interrupt: &AtomicBool,
) -> io::Result<()> {
    let size = decoder.size;
    let (length, in_a_tile) = (out.len() / size, (TILE_BYTES / size.max(decoder.size_in_file())).max(1));
    let mut tile = vec![];
    for first in (0..length).step_by(in_a_tile) {
        let bytes = in_a_tile.min(length - first) * size;
        let read = |raw: &mut [u8]| read_from_entry(entry, raw, interrupt);
        let Some(shape) = by_columns else {
            decoder.fill(&mut out[first * size..][..bytes], read)?;
            continue;
        };
        tile.resize(bytes, 0);
        decoder.fill(&mut tile, read)?;
        for (element, index) in tile.chunks(size).zip(first as u64..) {
            out[row_major(shape, index) as usize * size..][..size].copy_from_slice(element);
        }
    }
    finish_entry(entry)
}

/// Reads the parts of a plain file in any order, on every core.
struct Reader<'a> {
    file: &'a File,
    start: u64,
    decoder: &'a Decoder<'a>,
    interrupt: &'a AtomicBool,
}

impl Reader<'_> {
    fn all(&self, out: &mut [u8], by_columns: Option<&[u64]>, paging: Paging) -> io::Result<()> {
        let size = self.decoder.size;
        let in_a_chunk = (paging.page_bytes / size).max(1);
        // Pages are prepared one by one where possible, so that each is still in the cache when it is filled.
        let is_by_page = by_columns.is_none() && in_a_chunk * size == paging.page_bytes;
        if !is_by_page {
            (paging.prepare)(out);
        }
        if let Some(shape) = by_columns {
            let band_bytes = out.len() / shape[0] as usize * TILE_ROWS;
            let bands = out.par_chunks_mut(band_bytes).enumerate();
            return bands.try_for_each(|(number, band)| self.band(shape, number * TILE_ROWS, band));
        }
        out.par_chunks_mut(in_a_chunk * size).enumerate().try_for_each(|(number, chunk)| {
            if is_by_page {
                (paging.prepare)(chunk);
            }
            self.run(number * in_a_chunk, chunk)
        })
    }

    /// Fills `out` with elements that are consecutive in the file, starting at the index `first`.
    fn run(&self, first: usize, out: &mut [u8]) -> io::Result<()> {
        unless_interrupted(self.interrupt)?;
        let start = self.start + (first * self.decoder.size_in_file()) as u64;
        self.decoder.fill(out, |raw| self.file.read_exact_at(raw, start))
    }

    /// Reads a band of rows, starting at `top`, from a file in column order. All the axes after the first count as
    /// columns.
    fn band(&self, shape: &[u64], top: usize, band: &mut [u8]) -> io::Result<()> {
        let (size, rows, cols) = (self.decoder.size, shape[0] as usize, shape[1..].iter().product::<u64>() as usize);
        let (height, column_bytes) = (band.len() / size / cols, band.len() / cols);
        let width = (TILE_BYTES / column_bytes).max(1);
        let mut tile = vec![0; width * column_bytes];
        for left in (0..cols).step_by(width) {
            let places: Vec<_> = (left..cols.min(left + width)).map(|col| row_major(&shape[1..], col as u64)).collect();
            let tile = &mut tile[..places.len() * column_bytes];
            // If the band has every row, the tile's columns are consecutive in the file and can be read at once.
            let run_bytes = if height == rows { tile.len() } else { column_bytes };
            tile.chunks_mut(run_bytes).zip(left..).try_for_each(|(run, col)| self.run(col * rows + top, run))?;
            for (row, line) in band.chunks_mut(cols * size).enumerate() {
                for (place, column) in places.iter().zip(tile.chunks(column_bytes)) {
                    line[*place as usize * size..][..size].copy_from_slice(&column[row * size..][..size]);
                }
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
