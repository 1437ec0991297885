//! Stands in for rustc on a cell's own crate, so that its types stay the same after a `:dep`.
//!
//! A type's identity includes its crate's `-C metadata`, which cargo derives from the dependencies. evcxr would drop
//! every variable of a type that the notebook defined.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::workspace::folder;

const WRAPPER_ARGUMENT: &str = "rustc-wrapper";
/// The files for the last cell that evcxr kept, and for the one being built. Each has the metadata on its first line,
/// and then the dependencies, whose names have a hash that changes with their versions and features.
const KEPT: &str = "identity";
const PROPOSED: &str = "identity.proposed";

/// Gives the program for cargo to run. It is a script, because starting spoc would add 2% to a small cell's time, and
/// there is nothing to change for as long as cargo asks for the metadata that is kept.
pub fn install_wrapper(folder: &Path) -> io::Result<PathBuf> {
    let (wrapper, kernel) = (folder.join("rustc-wrapper"), std::process::id());
    let script = format!(
        r#"#!/bin/sh
{{ read -r kept < "${{0%/*}}/{KEPT}"; }} 2> /dev/null && case "$*" in *"$kept"*) exec "$@" ;; esac
exec /proc/{kernel}/exe {WRAPPER_ARGUMENT} "$@"
"#
    );
    fs::write(&wrapper, script)?;
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700))?;
    Ok(wrapper)
}

/// After a cell, which evcxr has either kept or forgotten together with its dependencies.
pub fn conclude(is_kept: bool) {
    if let Ok(folder) = folder() {
        let proposed = folder.join(PROPOSED);
        let _ = if is_kept { fs::rename(proposed, folder.join(KEPT)) } else { fs::remove_file(proposed) };
    }
}

/// If the wrapper started this program, it becomes rustc, or else gives the reason why it could not.
pub fn serve_if_wrapper() -> Option<io::Error> {
    let mut arguments = env::args_os().skip(1);
    arguments.next().filter(|first| first == WRAPPER_ARGUMENT)?;
    let (rustc, mut arguments) = (arguments.next()?, arguments.collect::<Vec<_>>());
    keep_identity(&mut arguments);
    Some(std::process::Command::new(rustc).args(arguments).exec())
}

/// A dependency that has itself changed may have changed the notebook's types, so then the identity is a new one.
fn keep_identity(arguments: &mut [OsString]) -> Option<()> {
    let text = |argument: &OsString| argument.to_string_lossy().into_owned();
    // `cargo check` has other hashes, and its output is never run.
    arguments.iter().map(text).find(|own| own.starts_with("--emit=") && own.contains("link"))?;
    let dependencies: Vec<_> =
        arguments.windows(2).filter(|pair| pair[0] == "--extern").map(|pair| text(&pair[1])).collect();
    let metadata = arguments.iter_mut().find(|own| text(own).starts_with("metadata="))?;
    let folder = folder().ok()?;
    if let Ok(kept) = fs::read_to_string(folder.join(KEPT))
        && let Some((kept_metadata, kept_dependencies)) = kept.split_once('\n')
        && kept_dependencies.lines().all(|kept| dependencies.iter().any(|own| own == kept))
    {
        *metadata = kept_metadata.into();
    }
    fs::write(folder.join(PROPOSED), format!("{}\n{}", text(metadata), dependencies.join("\n"))).ok()
}
