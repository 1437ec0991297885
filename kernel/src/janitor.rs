//! A process that tidies up after the kernel, however that ends.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub const JANITOR_ARGUMENT: &str = "janitor";
/// Names the kernel's temporary folder. Everything that the kernel starts inherits it, and so can be found.
pub const FOLDER_VARIABLE: &str = "EVCXR_TMPDIR";
/// A process may start another just before it is killed.
const MOST_SWEEPS: usize = 100;

pub struct Janitor(Child);

impl Janitor {
    pub fn spawn(folder: &Path) -> io::Result<Janitor> {
        let mut command = spoc_runtime::platform::helper_command(JANITOR_ARGUMENT);
        command.arg(folder).env_remove(FOLDER_VARIABLE);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().map(Janitor)
    }
}

impl Drop for Janitor {
    /// Waiting closes its input.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// Waits for its input to close, which the kernel's death does too.
pub fn serve_as_janitor(folder: &Path) -> io::Result<()> {
    spoc_runtime::platform::name_this_process("spoc-janitor");
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let mut mark = OsString::from(format!("{FOLDER_VARIABLE}="));
    mark.push(folder);
    for _ in 0..MOST_SWEEPS {
        let (mut system, details) = (System::new(), ProcessRefreshKind::nothing().without_tasks());
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.with_environ(UpdateKind::Always));
        let marked = system.processes().values().filter(|process| process.environ().contains(&mark));
        if marked.filter(|process| process.kill()).count() == 0 {
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    std::fs::remove_dir_all(folder)
}
