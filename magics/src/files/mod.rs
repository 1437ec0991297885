//! The formats of users' files.

pub(crate) mod csv;
pub(crate) mod npy;
pub(crate) mod picture;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use spoc_runtime::Interrupt;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Npy,
    Csv,
    Png,
    Jpeg,
}

impl Format {
    pub fn of(path: &str) -> io::Result<Format> {
        let extension = Path::new(path).extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str() {
            Some("npy") => Format::Npy,
            Some("csv" | "tsv" | "txt") => Format::Csv,
            Some("png") => Format::Png,
            Some("jpg" | "jpeg") => Format::Jpeg,
            _ => return invalid("its name must end in .npy, .csv, .png or .jpg"),
        })
    }
}

pub(crate) fn invalid<T>(message: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(message.into()))
}

fn unless_interrupted(interrupt: &Interrupt) -> io::Result<()> {
    if interrupt.is_raised() { invalid("interrupted") } else { Ok(()) }
}

pub(crate) fn open(path: &str) -> io::Result<File> {
    // Opening a pipe would wait for a writer.
    if fs::metadata(path)?.is_file() { File::open(path) } else { invalid("it is not a regular file") }
}

/// Writes beside the old file and then takes its place, so that a failure leaves it whole, and nothing else.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // A link keeps pointing at its file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if fs::metadata(&path).is_ok_and(|old| !old.is_file() || old.permissions().readonly()) {
        return invalid("something is there that is not a writable file");
    }
    let mut file = AtomicWriteFile::open(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })?;
    write(file.as_file_mut())?;
    file.commit()
}
