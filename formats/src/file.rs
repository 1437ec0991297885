//! Opening a file to read, and replacing one safely.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::error::invalid;

/// The longest name that is passed to `AtomicWriteFile`, which adds eight bytes for its temporary file. Some file
/// systems allow only 143 in all, so a longer name is written under a short one first.
const LONGEST_EXTENDED_NAME: usize = 128;

pub fn open(path: &str) -> io::Result<File> {
    // Only regular files are opened, because opening a pipe would wait for a writer.
    match fs::metadata(path)? {
        found if found.is_file() => File::open(path),
        found if found.is_dir() => invalid("it is not a regular file but a folder; name one of its files"),
        _ => invalid("it is not a regular file"),
    }
}

/// Opens the file that a save will add to. An empty file counts as none, since programs make those to reserve a name.
pub fn open_if_present(path: &str) -> io::Result<Option<File>> {
    match open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(file) => Ok((file.metadata()?.len() > 0).then_some(file)),
    }
}

/// Writes a new file beside the old one, and then renames it into place. A failure leaves the old file whole, and no
/// temporary file behind.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // Symbolic links are resolved, so that the file is replaced and the link is kept.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
        return invalid("something is there that is not a writable file");
    } else if path.file_name().is_none_or(|name| name.len() <= LONGEST_EXTENDED_NAME) {
        return write_atomically(&path, write);
    }
    let short = path.with_file_name(format!(".spoc-{}", std::process::id()));
    write_atomically(&short, |file| {
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
            // A failure is ignored: only root may change a file's owner, and the save matters more.
            let _ = fchown(&*file, Some(old.uid()), Some(old.gid()));
        }
        write(file)
    })?;
    fs::rename(&short, &path).inspect_err(|_| drop(fs::remove_file(&short)))
}

fn write_atomically(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })?;
    write(file.as_file_mut())?;
    file.commit()
}
