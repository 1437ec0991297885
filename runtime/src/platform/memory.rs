//! Anonymous shared memory.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};

use memmap2::MmapRaw;
use rayon::prelude::*;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

pub const HUGE_PAGE: usize = 2 << 20;
/// Nothing interrupts the making of huge pages.
const MOST_BYTES_IN_HUGE_PAGES: usize = 4 << 30;
const MADV_COLLAPSE: i32 = 25;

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

/// For seeded memory that is about to be written whole. Faulting it in by small pages takes five times as long, and Linux
/// gives shared memory huge ones only when it is asked to collapse some. Where it will not, nothing is lost.
pub fn prefer_huge_pages(seeded: &mut [u8]) {
    let length = seeded.len().min(MOST_BYTES_IN_HUGE_PAGES);
    seeded[..length].par_chunks_exact_mut(HUGE_PAGE).all(|page| {
        // SAFETY: the page is this thread's alone, and the advice keeps its contents.
        unsafe { libc::madvise(page.as_mut_ptr().cast(), HUGE_PAGE, MADV_COLLAPSE) == 0 }
    });
}

/// Zeroed memory with no name: it is gone when the last process that has it ends.
#[derive(Debug)]
pub struct SharedMemory {
    file: File,
    /// The file is mapped within it, from a multiple of the size of a huge page.
    room: MmapRaw,
    length: usize,
}

impl SharedMemory {
    pub fn new(bytes: u64) -> io::Result<SharedMemory> {
        let file = File::from(memfd_create("spoc-vector", MemfdFlags::CLOEXEC)?);
        file.set_len(bytes)?;
        SharedMemory::open(file.into())
    }

    pub fn open(descriptor: OwnedFd) -> io::Result<SharedMemory> {
        let file = File::from(descriptor);
        let length = file.metadata()?.len() as usize;
        let room = memmap2::MmapOptions::new()
            .len(length + if length < HUGE_PAGE { 0 } else { HUGE_PAGE })
            .no_reserve_swap()
            .map_anon()?;
        let memory = SharedMemory { file, room: room.into(), length };
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED);
        // SAFETY: it replaces a part of `room`, which nothing has used, and which unmaps it in the end.
        unsafe { mmap(memory.pointer().cast(), length, access, flags, &memory.file, 0) }?;
        Ok(memory)
    }

    /// For new memory: a huge page can be made only around a small one. Writing through the file leaves that unmapped,
    /// which spares the other cores a flush of their TLBs.
    pub(crate) fn seed_huge_pages(&mut self) -> io::Result<()> {
        let pages = self.length.min(MOST_BYTES_IN_HUGE_PAGES) / HUGE_PAGE;
        (0..pages).try_for_each(|page| self.file.write_all_at(&[0], (page * HUGE_PAGE) as u64))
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
        let start = self.room.as_mut_ptr();
        if self.length < HUGE_PAGE { start } else { start.map_addr(|at| at.next_multiple_of(HUGE_PAGE)) }
    }

    pub(crate) fn len(&self) -> usize {
        self.length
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
