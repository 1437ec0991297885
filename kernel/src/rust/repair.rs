//! Puts the build's folder in order after a compiler was killed, by an interrupt or by anything else.

use std::fs;
use std::path::{Path, PathBuf};

use evcxr::{CompilationError, Error};

use super::compilers;
use super::workspace::folder;

/// The name that evcxr gives a cell's crate.
pub const CELL_CRATE: &str = "ctx";
/// How evcxr starts its error when cargo has failed and rustc has said nothing.
pub const NO_COMPILER_MESSAGE: &str = "Compilation failed, but no parsable errors were found. STDERR:";

/// The build failed for a reason that is not in the cell's code.
pub fn is_breakdown(error: &Error) -> bool {
    let is_unplaced = |own: &CompilationError| {
        own.level().starts_with("error") && own.code().is_none() && own.spanned_messages().is_empty()
    };
    match error {
        Error::CompilationErrors(errors) => errors.iter().any(is_unplaced),
        Error::Message(text) => text.starts_with(NO_COMPILER_MESSAGE),
        _ => false,
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes all that a killed compiler may have left half written. cargo sees to the dependencies, whose fingerprints it
/// writes last. Only while evcxr is idle.
pub fn repair() {
    // If only cargo was killed, its rustc goes on, and would write over the next cell's library.
    compilers::end_builds();
    let Ok(folder) = folder() else { return };
    let is_the_cell_s = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_prefix("lib").unwrap_or(&name);
        let is_hash = |rest: &str| rest.len() >= 16 && rest.bytes().take(16).all(|byte| byte.is_ascii_hexdigit());
        name.strip_prefix(CELL_CRATE)
            .is_some_and(|rest| rest.starts_with('.') || rest.strip_prefix('-').is_some_and(is_hash))
    };
    let target = folder.join("target");
    for profile in entries(&target).chain([target]).map(|platform| platform.join("debug")) {
        // rustc's cache shares files with its outputs, so one that is cut short damages the cache.
        let _ = fs::remove_dir_all(profile.join("incremental"));
        let outputs = ["", "deps", ".fingerprint"].into_iter().flat_map(|own| entries(&profile.join(own)));
        outputs
            .filter(is_the_cell_s)
            .for_each(|path| drop(fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))));
    }
    let lock = folder.join("Cargo.lock");
    if fs::read(&lock).is_ok_and(|text| !text.ends_with(b"\n")) {
        let _ = fs::remove_file(lock);
    }
}
