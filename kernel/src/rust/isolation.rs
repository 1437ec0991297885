//! Keeps evcxr, cargo and rustup from obeying files that the user did not ask for.
//!
//! Each looks for its settings in the working directory or in the parents of the build's folder, and those settings can
//! name a program to run. Anyone may have written the notebook's folder, and any user can write to `/tmp`.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use anyhow::{Result, ensure};

const TOOLCHAIN: &str = "RUSTUP_TOOLCHAIN";
/// cargo looks for `.cargo/config.toml`, and for a workspace, no higher than this folder. It has no public setting for
/// that, so a test checks that this one still works.
const CARGO_CEILING: &str = "__CARGO_TEST_ROOT";
const OVERRIDDEN: [&str; 3] = [TOOLCHAIN, CARGO_CEILING, "TMPDIR"];

/// Holds what the user had in a variable, or is empty if that was not set.
fn saved(name: &str) -> String {
    format!("SPOC_OUTER_{name}")
}

/// # Safety
/// No other thread exists.
pub unsafe fn confine_to(folder: &Path) {
    // SAFETY: that is this function's condition.
    unsafe {
        OVERRIDDEN.iter().for_each(|name| env::set_var(saved(name), env::var_os(name).unwrap_or_default()));
        env::set_var(CARGO_CEILING, folder);
        // rust-analyzer and the linker make temporary files that others could read, and that a kill leaves behind.
        env::set_var("TMPDIR", folder);
    }
}

/// Gives the user's own settings back, in a process that runs their code.
///
/// # Safety
/// No other thread exists.
pub unsafe fn restore_environment() {
    for (name, value) in OVERRIDDEN.iter().filter_map(|name| Some((name, env::var_os(saved(name))?))) {
        // SAFETY: that is this function's condition.
        unsafe {
            env::remove_var(saved(name));
            if value.is_empty() { env::remove_var(name) } else { env::set_var(name, value) }
        }
    }
}

/// What a tool prints when no folder's settings apply.
fn ask(tool: &str, arguments: &[&str]) -> Option<String> {
    let told = Command::new(tool).args(arguments).current_dir("/").env_remove(TOOLCHAIN).output().ok()?;
    String::from_utf8(told.stdout).ok().filter(|_| told.status.success())
}

/// rustup reads no `rust-toolchain.toml` once its variable names a toolchain.
fn pin_toolchain() {
    if env::var_os(saved(TOOLCHAIN)).is_some_and(|chosen| !chosen.is_empty()) {
        return;
    }
    let named = || ask("rustup", &["default"])?.split_whitespace().next().map(OsString::from);
    // rustc may be rustup's even if `rustup` is not on the PATH. Its libraries are in TOOLCHAIN/lib/rustlib/HOST/lib.
    let found =
        || Path::new(ask("rustc", &["--print", "target-libdir"])?.trim()).ancestors().nth(4).map(OsString::from);
    let default = named().or_else(found).unwrap_or("no-default-toolchain".into());
    // SAFETY: Rust's own uses of the environment take a lock, and drivers, which do not, are loaded only in workers.
    unsafe { env::set_var(TOOLCHAIN, default) };
}

/// Makes the calling thread's working directory its own. Containers often forbid that.
fn detach_working_directory() -> io::Result<()> {
    // SAFETY: it changes no memory and no descriptor.
    if unsafe { libc::unshare(libc::CLONE_FS) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// evcxr reads `./evcxr.toml` as it starts, so it starts in `folder`. Later, a `:dep` has its path from the notebook's.
pub fn start_evcxr<T>(folder: &Path, start: impl FnOnce() -> Result<T>) -> Result<T> {
    pin_toolchain();
    if detach_working_directory().is_err() {
        ensure!(
            !Path::new("evcxr.toml").exists(),
            "the notebook's folder has an `evcxr.toml`, which can name programs to run, and this system gives no way to \
             hide it from evcxr; rename it"
        );
        return start();
    }
    // A descriptor still leads to a folder that has been renamed.
    let notebook_folder = rustix::fs::open(".", rustix::fs::OFlags::PATH | rustix::fs::OFlags::CLOEXEC, 0.into())?;
    env::set_current_dir(folder)?;
    let started = std::panic::catch_unwind(std::panic::AssertUnwindSafe(start));
    rustix::process::fchdir(notebook_folder)?;
    started.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
