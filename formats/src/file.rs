//! Opening a file to read, and replacing one safely.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use rustix::fs::{Access, access};

use crate::error::invalid;

/// The longest name that is passed to `AtomicWriteFile`, which adds eight bytes for its temporary file. Some file
/// systems allow only 143 in all, so a longer name is written under a short one first.
const LONGEST_EXTENDED_NAME: usize = 128;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;
const LFS_POINTER: &[u8; 24] = b"version https://git-lfs.";

pub fn open(path: &str) -> io::Result<File> {
    // Only regular files are opened, because opening a pipe would wait for a writer.
    match fs::metadata(path)? {
        found if found.is_file() => unless_a_pointer(File::open(path)?),
        found if found.is_dir() => invalid("it is not a regular file but a folder; name one of its files"),
        _ => invalid("it is not a regular file"),
    }
}

/// A clone that was made without Git LFS has a few lines of text in the place of each large file.
fn unless_a_pointer(file: File) -> io::Result<File> {
    let mut start = [0; LFS_POINTER.len()];
    if file.read_exact_at(&mut start, 0).is_ok() && start == *LFS_POINTER {
        return invalid("it is only Git LFS's pointer to the real file; fetch that with `git lfs pull`");
    }
    Ok(file)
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
    let path = behind_links(path)?;
    let old = fs::metadata(&path).ok();
    match &old {
        Some(old) if !old.is_file() => return invalid("something is there that is not a file"),
        // A rename needs leave to write in the folder only, so it would replace a file that is not the user's to change.
        Some(old) if old.permissions().readonly() || access(&path, Access::WRITE_OK).is_err() => {
            return invalid("the file that is there is read-only");
        }
        _ => {}
    }
    let write_like_the_old = |file: &mut File| {
        if let Some(old) = old {
            // Failures are ignored, since the save matters more. Only root may give a file to another owner, but a
            // member of its group may keep that.
            let _ = (fchown(&*file, None, Some(old.gid())), fchown(&*file, Some(old.uid()), None));
            file.set_permissions(old.permissions())?;
        }
        write(file)
    };
    if path.file_name().is_none_or(|name| name.len() <= LONGEST_EXTENDED_NAME) {
        return write_atomically(&path, write_like_the_old);
    }
    let short = path.with_file_name(format!(".spoc-{}", std::process::id()));
    write_atomically(&short, write_like_the_old)?;
    fs::rename(&short, &path).inspect_err(|_| drop(fs::remove_file(&short)))
}

/// Follows symbolic links, even to a file that does not exist yet, so that the file is replaced and the link is kept.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    invalid("its symbolic links go round in a circle")
}

fn write_atomically(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        io::ErrorKind::PermissionDenied => io::Error::new(error.kind(), "no new file can be made in its folder"),
        kind => kind.into(),
    })?;
    write(file.as_file_mut())?;
    file.commit()
}
