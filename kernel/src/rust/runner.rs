//! The process in which Rust cells run.
//!
//! Before a cell it forks a snapshot of itself. If the cell is killed or crashes, the snapshot goes on in its place.

use std::ffi::c_void;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, set_parent_process_death_signal, waitpid};
use spoc_client::notebook::{Hook, Moment, Slot, VARIABLE};

pub const RUNNER_ARGUMENT: &str = "rust-runner";
/// Its orders come, a line each, on the socket that it finds on this descriptor.
pub const ORDERS_DESCRIPTOR: i32 = 3;

/// A process no larger than this is copied without asking how much memory is free.
const SMALL_PROCESS_KIB: u64 = 256 << 10;

struct Runner {
    slot: &'static Slot,
    /// evcxr's store, once a cell has made it.
    variables: *mut c_void,
    orders: UnixStream,
}

pub fn serve_as_runner(service: &str) -> Result<()> {
    spoc_runtime::platform::name_this_process("spoc-runner");
    spoc_runtime::platform::volunteer_for_lack_of_memory(1000);
    // SAFETY: the supervisor has put a socket there, which nothing else in this process uses.
    let inherited = unsafe { <UnixStream as std::os::fd::FromRawFd>::from_raw_fd(ORDERS_DESCRIPTOR) };
    rustix::io::fcntl_setfd(inherited.as_fd(), rustix::io::FdFlags::CLOEXEC)?;
    let lines = BufReader::new(inherited.try_clone()?).lines();
    let mut runner = Runner { slot: Box::leak(Box::default()), variables: std::ptr::null_mut(), orders: inherited };
    runner.take_charge(service)?;
    for line in lines.map_while(Result::ok) {
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("run", library_and_function) => runner.run(library_and_function)?,
            ("redefined", names) => runner.tell_client(Moment::Redefined, names),
            ("lost", names) => runner.tell_client(Moment::Lost, names),
            ("outdated", names) => runner.tell_client(Moment::Outdated, names),
            ("exit", _) => break,
            ("resume", _) => {
                runner.take_charge(service)?;
                runner.tell_client(Moment::Resumed, "");
                writeln!(runner.orders, "done")?;
            }
            _ => bail!("an unknown order: {line}"),
        }
    }
    Ok(())
}

/// The cell may write to every page, and each is then held twice.
fn has_room_for_copy(size_kib: u64) -> bool {
    let free_bytes = || {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let in_cgroup = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
        system.available_memory().min(in_cgroup.unwrap_or(u64::MAX))
    };
    size_kib <= SMALL_PROCESS_KIB || size_kib << 10 < free_bytes()
}

impl Runner {
    fn take_charge(&self, service: &str) -> io::Result<()> {
        // SAFETY: this process has just started or been forked, so it has one thread.
        unsafe {
            std::env::set_var(
                VARIABLE,
                format!("{} {} {service}", std::process::id(), std::ptr::from_ref(self.slot) as usize),
            );
            libc::signal(libc::SIGINT, libc::SIG_DFL);
        }
        Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
    }

    fn tell_client(&self, moment: Moment, names: &str) {
        // SAFETY: the slot holds null or a `Hook`, which takes evcxr's store while no cell runs.
        unsafe {
            if let Some(hook) = std::mem::transmute::<*mut c_void, Option<Hook>>(self.slot.hook.load(SeqCst)) {
                hook(moment, self.variables, names.as_ptr(), names.len());
            }
        }
    }

    fn run(&mut self, library_and_function: &str) -> Result<()> {
        let (path, function) = library_and_function.rsplit_once(' ').context("an order with no function")?;
        self.tell_client(Moment::CellBegins, "");
        let [threads, size_kib] = spoc_runtime::platform::threads_and_private_memory();
        // SAFETY: the C library keeps its allocator usable in the copy. A lock that another thread holds stays held
        // there, which can only make the copy wait, and the supervisor does not wait for it for ever.
        let forked = if size_kib.is_none_or(has_room_for_copy) { unsafe { libc::fork() } } else { -1 };
        if forked == 0 {
            // SAFETY: ignoring a signal is always sound. This one is for the cell's subprocesses.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
            // The snapshot waits for the next order, which comes only if the cell dies.
            return Ok(());
        }
        let snapshot = Pid::from_raw(forked.max(0));
        snapshot
            .iter()
            .try_for_each(|pid| writeln!(self.orders, "snapshot {} {}", pid.as_raw_nonzero(), threads.unwrap_or(1)))?;
        // SAFETY: evcxr has just built this library, whose entry point takes and returns its store of variables.
        // It is never unloaded, since those variables point into it.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            self.variables =
                library.get::<extern "C" fn(*mut c_void) -> *mut c_void>(function.as_bytes())?(self.variables);
        }
        self.tell_client(Moment::CellEnds, "");
        if let Some(snapshot) = snapshot {
            let _ = kill_process(snapshot, Signal::KILL).and_then(|()| waitpid(Some(snapshot), WaitOptions::empty()));
        }
        Ok(writeln!(self.orders, "done")?)
    }
}
