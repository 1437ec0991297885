//! The formats of users' files.

pub(crate) mod npy;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// Writes beside the old file and then takes its place, so that a failure leaves it whole, and nothing else.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // A link keeps pointing at its file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if fs::metadata(&path).is_ok_and(|old| !old.is_file() || old.permissions().readonly()) {
        return Err(io::Error::other("something is there that is not a writable file"));
    }
    let mut file = AtomicWriteFile::open(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })?;
    write(file.as_file_mut())?;
    file.commit()
}
