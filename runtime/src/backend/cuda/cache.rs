//! Compiled kernels on disk, named by their content. The cache is only ever a short cut:
//! an entry that is damaged, or cannot be written, costs one compilation and a warning.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Past this, the entries that were used longest ago are deleted, until three quarters of it is left.
const MOST_BYTES: u64 = 256 << 20;
/// Trimming lists the whole folder, so a process does that at its first write, and then after writing this much.
const BYTES_BETWEEN_TRIMS: u64 = MOST_BYTES / 16;

#[derive(Default)]
pub struct Trimmer {
    bytes_until_due: u64,
}

impl Trimmer {
    pub fn count(&mut self, written_bytes: usize) {
        self.bytes_until_due = self.bytes_until_due.saturating_sub(on_disk(written_bytes as u64));
        if let (0, Some(directory)) = (self.bytes_until_due, directory()) {
            self.bytes_until_due = BYTES_BETWEEN_TRIMS;
            // No cell waits for it.
            std::thread::spawn(move || trim(&directory, MOST_BYTES));
        }
    }
}

fn on_disk(bytes: u64) -> u64 {
    bytes.next_multiple_of(4096)
}

fn trim(directory: &Path, most_bytes: u64) {
    let is_entry =
        |file: &fs::DirEntry| hex::decode(file.file_name().as_encoded_bytes()).is_ok_and(|own| own.len() == 32);
    let describe = |file: fs::DirEntry| {
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?, on_disk(metadata.len()), file.path()))
    };
    let mut entries: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().filter(is_entry).filter_map(describe).collect();
    let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
    if total <= most_bytes {
        return;
    }
    entries.sort();
    for (_, bytes, path) in entries {
        if total > most_bytes / 4 * 3 && fs::remove_file(path).is_ok() {
            total -= bytes;
        }
    }
}

/// The folder for all that spoc keeps between runs.
pub fn root() -> Option<PathBuf> {
    let chosen = std::env::var_os("SPOC_CACHE_DIR").map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("spoc")))
}

fn directory() -> Option<PathBuf> {
    Some(root()?.join("cubin"))
}

/// An entry is the SHA-256 of the image, then the image. That shows up a half-written one, with no temporary file.
pub struct Entry(Option<PathBuf>);

impl Entry {
    pub fn for_content(content: &str) -> Entry {
        Entry(directory().map(|directory| directory.join(hex::encode(Sha256::digest(content)))))
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>, String> {
        let Some((path, bytes)) = self.0.as_ref().and_then(|path| Some((path, std::fs::read(path).ok()?))) else {
            return Ok(None);
        };
        // Its time of change stands for its last use.
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        match bytes.split_first_chunk::<32>() {
            Some((checksum, image)) if *checksum == *Sha256::digest(image) => Ok(Some(image.to_vec())),
            _ => Err(format!("the cached kernel {} was damaged, so it was compiled again", path.display())),
        }
    }

    pub fn write(&self, image: &[u8]) -> Result<(), String> {
        let Some((path, directory)) = self.0.as_ref().and_then(|path| Some((path, path.parent()?))) else {
            return Ok(());
        };
        let contents = [&Sha256::digest(image)[..], image].concat();
        std::fs::create_dir_all(directory).and_then(|()| std::fs::write(path, contents)).map_err(|error| {
            let _ = std::fs::remove_file(path);
            format!("compiled kernels cannot be kept in {}: {error}", directory.display())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_keeps_what_was_used_last_and_what_is_not_an_entry() {
        let directory = tempfile::tempdir().unwrap();
        let paths: Vec<_> = (0..5).map(|number| directory.path().join(format!("{number:064}"))).collect();
        let notes = directory.path().join("notes");
        for (age, path) in [&notes].into_iter().chain(&paths).enumerate() {
            Entry(Some(path.clone())).write(b"image").unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(age as u64);
            File::open(path).unwrap().set_modified(long_ago).unwrap();
        }
        Entry(Some(paths[0].clone())).read().unwrap();
        trim(directory.path(), 5 * 4096);
        assert!(paths.iter().all(|path| path.exists()));
        trim(directory.path(), 4 * 4096);
        assert_eq!(paths.iter().map(|path| path.exists()).collect::<Vec<_>>(), [true, false, false, true, true]);
        assert!(notes.exists());
    }

    #[test]
    fn a_damaged_entry_is_told_from_an_absent_one() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("new/entry");
        let entry = Entry(Some(path.clone()));
        assert_eq!(entry.read(), Ok(None));
        entry.write(b"image").unwrap();
        assert_eq!(entry.read(), Ok(Some(b"image".to_vec())));
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert!(entry.read().unwrap_err().contains("damaged"));
    }
}
