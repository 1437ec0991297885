//! Taking turns to add to a file. Two programs that each copied the old file would lose one another's arrays.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::error::unless_interrupted;
use crate::file::open;

const PAUSE: Duration = Duration::from_millis(5);

/// Runs `add` while no other spoc is adding to the file at `path`. If that cannot be locked, as on some network file
/// systems, it runs `add` anyway, which reports any real trouble with the file.
pub fn in_turn(path: &str, interrupt: &AtomicBool, add: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // A lock needs a file, and an empty one counts as none.
    let is_new = File::create_new(path).is_ok();
    let lock = wait_for_lock(path, interrupt)?;
    let added = add();
    if is_new && added.is_err() && fs::metadata(path).is_ok_and(|left| left.len() == 0) {
        fs::remove_file(path)?;
    }
    drop(lock);
    added
}

fn wait_for_lock(path: &str, interrupt: &AtomicBool) -> io::Result<Option<File>> {
    while let Ok(file) = open(path) {
        // Whoever had the last turn has put a new file in the place of the one that they locked.
        let is_current = || Ok::<_, io::Error>(file.metadata()?.ino() == fs::metadata(path)?.ino());
        match file.try_lock() {
            Ok(()) if is_current().unwrap_or(true) => return Ok(Some(file)),
            Ok(()) | Err(TryLockError::WouldBlock) => unless_interrupted(interrupt)?,
            Err(TryLockError::Error(_)) => break,
        }
        std::thread::sleep(PAUSE);
    }
    Ok(None)
}
