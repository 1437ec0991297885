//! What the runtime needs from Linux: anonymous shared memory, and starting itself again.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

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

/// Each vector on the host holds a descriptor.
pub fn allow_many_descriptors() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Total and available bytes, within any container's limit.
pub fn host_memory() -> (u64, u64) {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (total, system.available_memory().min(total))
}

/// A file in memory that cannot grow past `bytes`.
pub fn bounded_file(bytes: u64) -> io::Result<File> {
    let file = File::from(memfd_create("spoc-output", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.set_len(bytes)?;
    fcntl_add_seals(&file, SealFlags::GROW)?;
    Ok(file)
}

/// Zeroed memory with no name: it is gone when the last process that has it ends.
#[derive(Debug)]
pub struct SharedMemory {
    file: File,
    map: MmapRaw,
}

impl SharedMemory {
    pub fn new(bytes: u64) -> io::Result<SharedMemory> {
        let file = File::from(memfd_create("spoc-vector", MemfdFlags::CLOEXEC)?);
        file.set_len(bytes)?;
        SharedMemory::open(file.into())
    }

    pub fn open(descriptor: OwnedFd) -> io::Result<SharedMemory> {
        let file = File::from(descriptor);
        Ok(SharedMemory { map: MmapRaw::map_raw(&file)?, file })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Writes to it reach no other mapping.
    pub fn copy_on_write(&self) -> io::Result<MmapRaw> {
        // SAFETY: only a raw pointer to it is ever taken.
        unsafe { memmap2::MmapOptions::new().no_reserve_swap().map_copy(&self.file) }.map(MmapRaw::from)
    }

    pub fn pointer(&self) -> *mut u8 {
        self.map.as_mut_ptr()
    }

    pub fn len(&self) -> usize {
        self.map.len()
    }

    /// What the system has promised, but need not find until it is used.
    pub fn untouched_bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len().saturating_sub(file.blocks() * 512))
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and the protocol lets no other process write while this one reads.
        unsafe { std::slice::from_raw_parts(self.pointer(), self.len()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`; a process writes only while the others wait for it.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.len()) }
    }
}
