//! Starting spoc again, and asking about processes.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, getpid, getrlimit, set_child_subreaper, setrlimit};

/// A program that uses the runtime must call `serve_as_worker` when it is started with this.
pub const WORKER_ARGUMENT: &str = "worker";

/// This program again, in the role that `argument` names.
pub fn helper_command(argument: &str) -> Command {
    // This path still works after the file has been replaced by a newer build.
    let mut command = Command::new("/proc/self/exe");
    // A group of its own keeps Ctrl-C, and the signals that Jupyter sends to the kernel's group, from reaching it.
    command.arg0("spoc").arg(argument).process_group(0);
    command
}

static WORKER_COMMAND: OnceLock<Box<dyn Fn() -> Command + Send + Sync>> = OnceLock::new();

/// For a library, whose program knows nothing of workers. The command must end up in `serve_as_worker`.
pub fn start_workers_with(command: impl Fn() -> Command + Send + Sync + 'static) {
    WORKER_COMMAND.get_or_init(|| Box::new(command));
}

/// A program that uses the runtime must call `serve_as_rank` when it is started with this, and `RankOptions` after it.
pub const RANK_ARGUMENT: &str = "rank";

/// The command that a launcher is to run. A library's workers take `RANK_ARGUMENT` too.
pub(crate) fn rank_program() -> io::Result<Vec<OsString>> {
    let start = match WORKER_COMMAND.get().map(|own| own()) {
        Some(own) => [own.get_program()].into_iter().chain(own.get_args()).map(OsString::from).collect(),
        None => vec![std::env::current_exe()?.into()],
    };
    Ok([start, vec![RANK_ARGUMENT.into()]].concat())
}

/// A virtual environment's programs are not on the path unless it has been activated.
pub(crate) fn beside_this_program(name: &str) -> Option<PathBuf> {
    let in_environment = std::env::var_os("VIRTUAL_ENV").map(|own| PathBuf::from(own).join("bin").join(name));
    in_environment
        .into_iter()
        .chain(std::env::current_exe().map(|own| own.with_file_name(name)))
        .find(|own| own.is_file())
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Processes that give the same text share their cores.
pub(crate) fn allowed_cores() -> String {
    status_field("self", "Cpus_allowed:").unwrap_or_default()
}

pub(crate) fn descends_from(process: u32, ancestor: u32) -> bool {
    let parent = |own: &u32| status_field(&own.to_string(), "PPid:")?.parse().ok().filter(|own| *own > 0);
    std::iter::successors(Some(process), parent).any(|own| own == ancestor)
}

fn status_field(process: &str, name: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once(name)?.1.split_whitespace().next()?.into())
}

pub(crate) fn worker_command() -> Command {
    let mut command = WORKER_COMMAND.get().map_or_else(|| helper_command(WORKER_ARGUMENT), |own| own());
    command.process_group(0);
    command
}

/// For `top`, which would otherwise show "exe".
pub fn name_this_process(name: &str) {
    let _ = std::fs::write("/proc/self/comm", name);
}

/// If the machine runs out of memory, Linux then ends this process and not the kernel. `eagerness` is at most 1000.
pub fn volunteer_for_lack_of_memory(eagerness: u32) {
    let _ = std::fs::write("/proc/self/oom_score_adj", eagerness.to_string());
}

/// NVRTC and the built-in CPU free and take back megabytes for each kernel, and would fault every page in again.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(libc::M_TRIM_THRESHOLD, 256 << 20), (libc::M_MMAP_THRESHOLD, 16 << 20)] {
        // SAFETY: it only tunes the allocator, under the allocator's lock.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// For the threads that a driver starts from now on. Only the part that is touched takes memory.
pub fn give_new_threads_stacks_of(bytes: usize) {
    unsafe extern "C" {
        fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> std::ffi::c_int;
    }
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the first call initialises the attributes, and the library copies them before the last.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), bytes);
        pthread_setattr_default_np(attributes.as_ptr());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
}

/// Each slab of memory holds a descriptor, and the host and several GPUs may each have hundreds.
pub fn allow_many_descriptors() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// A descendant whose parent ends becomes this process's child.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn is_reading_standard_input(process: Pid) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.as_raw_nonzero())).into_iter().flatten();
    let mut calls = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("syscall")).ok());
    calls.any(|call| call.starts_with(&format!("{} 0x0 ", libc::SYS_read)))
}

/// This process's threads, and the KiB that it shares with no other.
pub fn threads_and_private_memory() -> [Option<u64>; 2] {
    ["Threads:", "RssAnon:"].map(|name| status_field("self", name)?.parse().ok())
}
