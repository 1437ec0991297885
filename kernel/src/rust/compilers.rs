//! The processes that evcxr starts to build a cell: cargo, rustc and their kin.

use rustix::process::{Pid, Signal, WaitOptions, getpgid, getpgrp, kill_process, waitpid};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::repair::CELL_CRATE;

/// evcxr sets this variable for its builds. What its rust-analyzer starts, and a shell command, do not have it.
const BUILD_MARK: &[u8] = b"EVCXR_CORE_EXTERN=";
/// A process may start another just before it is killed.
const MOST_SWEEPS: usize = 100;

/// The processes that an interrupt has killed.
#[derive(Default)]
pub struct Killed {
    processes: Vec<Pid>,
    /// One was answering rust-analyzer, which goes on with what little it has learnt.
    pub has_misled_analysis: bool,
}

/// `None` for a process that has ended, which has no environment left to tell by.
fn is_build(pid: Pid) -> Option<bool> {
    let environment =
        std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).ok().filter(|own| !own.is_empty())?;
    Some(environment.split(|byte| *byte == 0).any(|variable| variable.starts_with(BUILD_MARK)))
}

fn pid_of(process: &Process) -> Option<Pid> {
    Pid::from_raw(process.pid().as_u32() as i32)
}

/// The descendants that share the kernel's process group. Workers, the relay and the runner have their own.
fn each(mut visit: impl FnMut(&Process)) {
    let (mut system, own) = (System::new(), sysinfo::Pid::from_u32(std::process::id()));
    let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    for process in system.processes().values() {
        let mut ancestors = std::iter::successors(process.parent(), |pid| system.process(*pid)?.parent());
        if ancestors.any(|pid| pid == own) && getpgid(pid_of(process)) == Ok(getpgrp()) {
            visit(process);
        }
    }
}

impl Killed {
    pub fn kill_all(&mut self) {
        self.kill(|_| true);
    }

    /// `is_wanted` is told whether the process is part of a build.
    fn kill(&mut self, is_wanted: fn(Option<bool>) -> bool) {
        each(|process| {
            let Some((pid, is_build)) = pid_of(process).map(|pid| (pid, is_build(pid))) else { return };
            if is_wanted(is_build) && kill_process(pid, Signal::KILL).is_ok() {
                self.processes.push(pid);
                self.has_misled_analysis |= is_build == Some(false);
            }
        });
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// Each becomes the kernel's child once its parent is gone. Only while evcxr is idle.
    pub fn reap(mut self) {
        let is_reaped = |pid: &Pid| waitpid(Some(*pid), WaitOptions::empty()).is_ok();
        while let Some(reaped) = self.processes.iter().position(is_reaped) {
            self.processes.swap_remove(reaped);
        }
    }
}

/// Kills whatever is still building, and waits for it. Only while evcxr is idle.
pub fn end_builds() {
    for _ in 0..MOST_SWEEPS {
        let mut killed = Killed::default();
        killed.kill(|is_build| is_build != Some(false));
        if killed.is_empty() {
            break;
        }
        killed.reap();
    }
}

/// What they are doing, in words.
pub fn activity() -> String {
    let (mut crates, mut is_cargo_running) = (vec![], false);
    each(|process| {
        is_cargo_running |= process.name() == "cargo";
        let name = process
            .cmd()
            .iter()
            .skip_while(|word| *word != "--crate-name")
            .nth(1)
            .filter(|_| process.name() == "rustc");
        crates.extend(
            name.map(|name| if name == CELL_CRATE { "this cell".into() } else { name.to_string_lossy().into_owned() }),
        );
    });
    crates.sort();
    match &crates[..] {
        [] if is_cargo_running => "cargo is fetching or building dependencies".into(),
        [] => "analysing this cell".into(),
        _ => format!("compiling {}", crates.join(", ")),
    }
}
