//! A parent for each rank, which says how it ended before the launcher can know.
//!
//! MPICH's launcher kills the others as soon as one rank's socket closes, and then may blame any of them.

use std::io;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid, getppid, kill_process, waitpid};

const PARENT_CHECK: Duration = Duration::from_millis(100);
pub(super) const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"];

/// It returns only in the child. The process must have one thread.
pub(super) fn fork() -> io::Result<()> {
    // SAFETY: no other thread can hold a lock.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        child => Pid::from_raw(child),
    };
    if child.is_none() {
        return Ok(());
    }
    end_with_the_parent();
    let status = rustix::io::retry_on_intr(|| waitpid(child, WaitOptions::empty()))?.map(|(_, status)| status);
    let signal = status.and_then(|own| own.terminating_signal());
    if let Some((signal, rank)) = signal.zip(RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok())) {
        eprintln!("rank {rank}: it was ended by signal {signal}");
    }
    std::process::exit(status.and_then(|own| own.exit_status()).unwrap_or(128 + signal.unwrap_or_default()))
}

/// A launcher that is killed may leave its ranks behind.
pub(super) fn end_with_the_parent() {
    let parent = getppid();
    std::thread::spawn(move || {
        while getppid() == parent {
            std::thread::sleep(PARENT_CHECK);
        }
        die();
    });
}

/// An ordinary exit would run the handlers of MPI and of drivers, which may wait for ever.
pub(super) fn die() {
    let _ = kill_process(getpid(), Signal::KILL);
}
