//! Reading a file's elements, on every core.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rayon::prelude::*;
use spoc_runtime::Interrupt;
use spoc_runtime::platform::{HUGE_PAGE, prefer_huge_pages};

use super::NpyFile;
use super::dtype::Item;
use crate::files::unless_interrupted;
use crate::vector::Element;

/// A file in column order is turned in tiles that fit in a cache.
const TILE_ROWS: usize = 2048;
const TILE_BYTES: usize = 256 << 10;

struct Reader<'a> {
    file: &'a File,
    data_start: u64,
    item: &'a Item,
    /// Of an element in memory, and of its scalars.
    size: usize,
    offsets: Vec<usize>,
    interrupt: &'a Interrupt,
}

impl NpyFile {
    /// Fills `out` in row-major order. `element` has the scalars of `self.ty`.
    pub fn read_into(&self, out: &mut [u8], element: &Element, interrupt: &Interrupt) -> io::Result<()> {
        let (NpyFile { file, data_start, item, shape, .. }, size) = (self, element.size);
        let offsets = element.fields.iter().map(|field| field.offset).collect();
        let reader = Reader { file, data_start: *data_start, item, size, offsets, interrupt };
        let in_a_chunk = (HUGE_PAGE / size).max(1);
        // A page that is made just before it is read into is still in the cache.
        let is_by_page = !self.is_column_major && in_a_chunk * size == HUGE_PAGE;
        if !is_by_page {
            prefer_huge_pages(out);
        }
        if self.is_column_major && !out.is_empty() {
            let band_bytes = out.len() / self.shape[0] as usize * TILE_ROWS;
            let bands = out.par_chunks_mut(band_bytes).enumerate();
            return bands.try_for_each(|(number, band)| reader.band(shape, number * TILE_ROWS, band));
        }
        out.par_chunks_mut(in_a_chunk * size).enumerate().try_for_each(|(number, chunk)| {
            if is_by_page {
                prefer_huge_pages(chunk);
            }
            reader.run(number * in_a_chunk, chunk)
        })
    }
}

impl Reader<'_> {
    /// Elements that are together in the file.
    fn run(&self, first: usize, out: &mut [u8]) -> io::Result<()> {
        unless_interrupted(self.interrupt)?;
        let (item, start) = (self.item, self.data_start + (first * self.item.bytes) as u64);
        let pairs = item.leaves.iter().zip(self.offsets.iter().copied());
        if item.bytes == self.size && pairs.clone().all(|(leaf, offset)| leaf.has_own_width() && leaf.offset == offset)
        {
            self.file.read_exact_at(out, start)?;
            item.leaves.iter().for_each(|leaf| leaf.make_little_endian(out, item.bytes));
            return Ok(());
        }
        let mut raw = vec![0; out.len() / self.size * item.bytes];
        self.file.read_exact_at(&mut raw, start)?;
        for (from, to) in raw.chunks(item.bytes).zip(out.chunks_mut(self.size)) {
            for (leaf, offset) in pairs.clone() {
                leaf.read(from)?.write(&mut to[offset..]);
            }
        }
        Ok(())
    }

    /// Some places along the first axis, from `top`. All the other axes count as columns.
    fn band(&self, shape: &[u64], top: usize, band: &mut [u8]) -> io::Result<()> {
        let (size, rows, cols) = (self.size, shape[0] as usize, shape[1..].iter().product::<u64>() as usize);
        let (height, column_bytes) = (band.len() / size / cols, band.len() / cols);
        let width = (TILE_BYTES / column_bytes).max(1);
        let mut tile = vec![0; width * column_bytes];
        for left in (0..cols).step_by(width) {
            let places: Vec<_> = (left..cols.min(left + width)).map(|col| row_major(&shape[1..], col as u64)).collect();
            let tile = &mut tile[..places.len() * column_bytes];
            // Whole columns follow each other in the file.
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
