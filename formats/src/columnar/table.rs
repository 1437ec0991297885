//! Reading the chosen columns of a table, on every core, and laying them out as rows.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;
use sarek::ScalarType;
use sarek::diagnostic::counted;
use sarek::scalar::Width;

use super::cells::{BATCH, Cells};
use super::columns::{self, Column};
use super::request::Request;
use crate::digits::note_on_lost_digits;
use crate::error::{invalid, quoted, unless_interrupted};

/// A file whose metadata has been read.
pub(super) trait Stored: Sync {
    fn columns(&self) -> &[Column];

    fn rows(&self) -> u64;

    /// Decodes a column. It must give `rows` cells, or fail.
    fn read_column(&self, column: usize, cells: &mut Cells) -> io::Result<()>;
}

pub struct Table {
    columns: Vec<Vec<u8>>,
    ty: ScalarType,
    pub rows: u64,
    pub cols: u64,
    /// Remarks for the user on how the file was read. Each is worded to follow the file's name.
    pub notes: Vec<String>,
}

/// Runs a library's decoder. Those check most of what they read, but a damaged file can still make one panic.
pub(super) fn guarded<T>(decode: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| invalid("it is damaged, and cannot be decoded"))
}

pub(super) fn holds_times(file: &dyn Stored, wanted: &[String]) -> bool {
    wanted.iter().any(|name| columns::named(file.columns(), name).is_ok_and(|at| file.columns()[at].has_times()))
}

impl Table {
    pub(super) fn read(file: &dyn Stored, request: &Request) -> io::Result<Table> {
        let (all, rows, ty, mut notes) = (file.columns(), file.rows(), request.ty, vec![]);
        let chosen = match request.columns {
            [] => columns::numeric(all, &mut notes)?,
            names => names.iter().map(|name| columns::named(all, name)).collect::<io::Result<_>>()?,
        };
        chosen.iter().try_for_each(|at| all[*at].check(ty, request.names.is_some()))?;
        let cols = chosen.len() as u64;
        if rows.saturating_mul(cols * ty.bytes() as u64) > request.most_bytes {
            let size = format!("{} of {}", counted(rows, "row"), counted(cols, "column"));
            return invalid(format!("it claims {size}, which is more than the free memory can hold"));
        }

        let read = |at: &usize| {
            let mut cells = Cells::new(all[*at].shown_name(), request);
            guarded(|| file.read_column(*at, &mut cells)).map(|()| cells)
        };
        // Every outcome is collected first, so that the error is always that of the leftmost column.
        let outcomes: Vec<_> = chosen.par_iter().map(read).collect();
        let columns = outcomes.into_iter().collect::<io::Result<Vec<_>>>()?;

        let missing = || columns.iter().filter_map(|cells| cells.missing);
        notes.extend(missing().map(|(row, _)| row).min().map(|row| {
            let count: u64 = missing().map(|(_, count)| count).sum();
            format!("has {}, loaded as NaN; the first is in row {row}", counted(count, "missing value"))
        }));
        notes.extend(columns.iter().zip(&chosen).find_map(|(cells, at)| {
            let ((row, cell), name) = (cells.rounded?, quoted(all[*at].shown_name()));
            Some(note_on_lost_digits(ty, &cell.to_string(), &format!("in row {row} of column {name}")))
        }));
        Ok(Table { columns: columns.into_iter().map(|cells| cells.bytes).collect(), ty, rows, cols, notes })
    }

    /// Writes the values to `out`, row by row.
    pub fn write_rows(&self, out: &mut [u8], interrupt: &AtomicBool) -> io::Result<()> {
        let interleave = match self.ty.width() {
            Width::W8 => interleave::<1>,
            Width::W16 => interleave::<2>,
            Width::W32 => interleave::<4>,
            Width::W64 => interleave::<8>,
        };
        let in_a_band = (BATCH / self.columns.len()).max(16);
        out.par_chunks_mut(in_a_band * self.columns.len() * self.ty.bytes()).enumerate().try_for_each(
            |(number, band)| {
                interleave(&self.columns, number * in_a_band, band);
                unless_interrupted(interrupt)
            },
        )
    }
}

fn interleave<const BYTES: usize>(columns: &[Vec<u8>], first_row: usize, band: &mut [u8]) {
    for (at, column) in columns.iter().enumerate() {
        let places = band.as_chunks_mut::<BYTES>().0[at..].iter_mut().step_by(columns.len());
        places.zip(&column.as_chunks::<BYTES>().0[first_row..]).for_each(|(place, value)| *place = *value);
    }
}
