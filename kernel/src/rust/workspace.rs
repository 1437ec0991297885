//! What evcxr needs around it: a folder, the toolchain, the standard library's sources and the client crate.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::Result;

use super::isolation;
use crate::janitor::{FOLDER_VARIABLE, Janitor};

macro_rules! sources {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../../runtime/client/src/", $name, ".rs")))),*] };
}

const CLIENT: [(&str, &str); 15] = sources!(
    "lib" "connection" "device" "display" "element" "kernel" "narrow" "notebook" "ring" "seat" "system" "value"
    "variables" "vector" "wire"
);
const MANIFEST: &str = "[package]\nname = \"spoc_client\"\nversion = \"0.0.0\"\nedition = \"2024\"\n";

/// Where evcxr builds. Only its user can read it. It is removed when the kernel ends, whatever evcxr is doing.
pub struct Workspace(#[expect(dead_code, reason = "held for its drop")] Option<(Janitor, tempfile::TempDir)>);

impl Workspace {
    /// Must be called while the process has one thread, for it sets variables of the environment.
    pub fn prepare() -> Result<Workspace> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        // A Jupyter started from the desktop may not have rustup's folder on its PATH.
        let rustup = dirs::home_dir().map(|home| home.join(".cargo/bin"));
        let path = env::join_paths(env::split_paths(&inherited).chain(rustup))?;
        let std_sources = dirs::data_dir().map(|data| data.join("spoc/rust-src")).filter(|own| own.is_dir());
        // Without one, Sarek cells still work, and evcxr says what is wrong.
        let (private, parent) = (fs::Permissions::from_mode(0o700), env::temp_dir().canonicalize());
        let directory =
            parent.and_then(|own| tempfile::Builder::new().prefix("spoc-rust-").permissions(private).tempdir_in(own));
        let directory = directory.and_then(|own| Ok((Janitor::spawn(own.path())?, own))).ok();
        // SAFETY: no other thread exists yet.
        unsafe {
            env::set_var("PATH", path);
            env::remove_var(FOLDER_VARIABLE);
            if let Some((_, directory)) = &directory {
                env::set_var(FOLDER_VARIABLE, directory.path());
                isolation::confine_to(directory.path());
            }
            env::var_os("RUST_SRC_PATH")
                .map(PathBuf::from)
                .or(std_sources)
                .iter()
                .for_each(|own| env::set_var("RUST_SRC_PATH", own));
        }
        Ok(Workspace(directory))
    }
}

pub fn folder() -> io::Result<PathBuf> {
    env::var_os(FOLDER_VARIABLE).map(PathBuf::from).ok_or_else(|| io::Error::other("there is no temporary folder"))
}

/// Gives the crate's folder.
pub fn write_client() -> io::Result<PathBuf> {
    let folder = folder()?.join("client");
    // The manifest comes last, so a full disk leaves no crate that passes for whole.
    if !fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text == MANIFEST) {
        fs::create_dir_all(folder.join("src"))?;
        CLIENT.iter().try_for_each(|(name, text)| fs::write(folder.join(format!("src/{name}.rs")), text))?;
        fs::write(folder.join("Cargo.toml"), MANIFEST)?;
    }
    Ok(folder)
}

pub fn has_std_sources() -> bool {
    let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).current_dir("/").output().ok();
    let in_sysroot = sysroot
        .map(|told| Path::new(String::from_utf8_lossy(&told.stdout).trim()).join("lib/rustlib/src/rust/library"));
    env::var_os("RUST_SRC_PATH").map(PathBuf::from).into_iter().chain(in_sysroot).any(|own| own.join("core").is_dir())
}
