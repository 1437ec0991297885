//! Adapters for reading a part of a file, and for writing that an interrupt can stop.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::error::unless_interrupted;

const BYTES_BETWEEN_POLLS: usize = 16 << 20;

/// Reads a range of a file. It does not move the file's own position, so several can read at once.
pub(crate) struct Section {
    pub file: Arc<File>,
    pub range: Range<u64>,
}

impl Read for Section {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let wanted = self.range.end.saturating_sub(self.range.start).min(out.len() as u64);
        let count = self.file.read_at(&mut out[..wanted as usize], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// A file whose writes fail once the interrupt flag is raised.
pub(crate) struct Interruptible<'a> {
    pub file: &'a mut File,
    pub interrupt: &'a AtomicBool,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_interrupted(self.interrupt)?;
        self.file.write(&bytes[..bytes.len().min(BYTES_BETWEEN_POLLS)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Interruptible<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// Copies a range of one file to the end of another, which Linux can do without reading it into this process.
pub(crate) fn copy(mut from: &File, range: Range<u64>, to: &mut File, interrupt: &AtomicBool) -> io::Result<()> {
    from.seek(SeekFrom::Start(range.start))?;
    for start in range.clone().step_by(BYTES_BETWEEN_POLLS) {
        unless_interrupted(interrupt)?;
        let count = (range.end - start).min(BYTES_BETWEEN_POLLS as u64);
        if io::copy(&mut from.take(count), to)? < count {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(())
}
