//! Anonymous shared memory.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use memmap2::MmapRaw;
use rayon::prelude::*;
use rustix::fs::{FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, memfd_create};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mprotect};

pub const HUGE_PAGE: usize = 2 << 20;
/// Nothing interrupts the making of huge pages.
const MOST_BYTES_IN_HUGE_PAGES: usize = 4 << 30;
const MADV_COLLAPSE: i32 = 25;
/// Fewer bytes are zeroed sooner than their pages are given back.
const LEAST_BYTES_TO_PUNCH: usize = 16 << 10;

/// Total and available bytes, within the limits of any container or job.
pub fn host_memory() -> (u64, u64) {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let limits = super::cgroup::memory_limits().into_iter();
    let machine = (system.total_memory(), system.available_memory().min(system.total_memory()));
    limits.fold(machine, |(total, available), (limit, left)| (total.min(limit), available.min(left)))
}

/// What `ulimit -f` allows. It applies to shared memory too.
pub fn largest_file_bytes() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX)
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

#[derive(Debug)]
struct MappedFile {
    file: File,
    /// The file is mapped within it, from a multiple of the size of a huge page.
    room: MmapRaw,
    length: usize,
}

impl MappedFile {
    fn start(&self) -> *mut u8 {
        let start = self.room.as_mut_ptr();
        if self.length < HUGE_PAGE { start } else { start.map_addr(|at| at.next_multiple_of(HUGE_PAGE)) }
    }
}

/// Zeroed memory with no name, or a part of some. It is gone when the last process that has it ends.
#[derive(Debug)]
pub struct SharedMemory {
    whole: Arc<MappedFile>,
    offset: usize,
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
        let whole = MappedFile { file, room: room.into(), length };
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED);
        // SAFETY: it replaces a part of `room`, which nothing has used, and which unmaps it in the end.
        unsafe { mmap(whole.start().cast(), length, access, flags, &whole.file, 0) }?;
        Ok(SharedMemory { whole: Arc::new(whole), offset: 0, length })
    }

    /// The caller must not use two parts that overlap at once.
    pub(crate) fn part(&self, offset: u64, bytes: u64) -> SharedMemory {
        assert!(offset + bytes <= self.length as u64, "a part reaches outside its memory");
        SharedMemory { whole: self.whole.clone(), offset: self.offset + offset as usize, length: bytes as usize }
    }

    pub(crate) fn has_other_parts(&self) -> bool {
        Arc::strong_count(&self.whole) > 1
    }

    /// Whether its first and last pages hold nothing else.
    pub(crate) fn has_its_own_pages(&self) -> bool {
        self.offset == 0 && self.whole.length - self.length < rustix::param::page_size()
    }

    /// For new memory: a huge page can be made only around a small one. Writing through the file leaves that unmapped,
    /// which spares the other cores a flush of their TLBs.
    pub(crate) fn seed_huge_pages(&mut self) -> io::Result<()> {
        let pages = self.length.min(MOST_BYTES_IN_HUGE_PAGES) / HUGE_PAGE;
        (0..pages).try_for_each(|page| self.whole.file.write_all_at(&[0], (self.offset + page * HUGE_PAGE) as u64))
    }

    /// Makes it zeros again, and gives its pages back to the system.
    pub(crate) fn wipe(&mut self) {
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        if self.length < LEAST_BYTES_TO_PUNCH
            || fallocate(&self.whole.file, mode, self.offset as u64, self.length as u64).is_err()
        {
            self.bytes_mut().fill(0);
        }
    }

    /// For this process, and for every part of the memory. While writes are not allowed, one ends the process.
    pub(crate) fn allow_writes(&self, is_allowed: bool) -> io::Result<()> {
        let access = if is_allowed { MprotectFlags::READ | MprotectFlags::WRITE } else { MprotectFlags::READ };
        // SAFETY: the range is this memory's own mapping, and stays readable.
        Ok(unsafe { mprotect(self.whole.start().cast(), self.whole.length, access) }?)
    }

    /// Of the whole that this is a part of.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.whole.file.as_fd()
    }

    /// Writes to it reach no other mapping.
    pub fn copy_on_write(&self) -> io::Result<MmapRaw> {
        let mut options = memmap2::MmapOptions::new();
        options.offset(self.offset as u64).len(self.length).no_reserve_swap();
        // SAFETY: only a raw pointer to it is ever taken.
        unsafe { options.map_copy(&self.whole.file) }.map(MmapRaw::from)
    }

    pub fn pointer(&self) -> *mut u8 {
        self.whole.start().wrapping_add(self.offset)
    }

    /// For memory of at least that size, which is used in no other way.
    pub(crate) fn first_word(&self) -> &AtomicU64 {
        assert!(self.length >= size_of::<u64>() && self.offset == 0);
        // SAFETY: it starts a page, and lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.pointer().cast()) }
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    /// How much of the whole the system has had to find so far. It finds a page when that is first used.
    pub(crate) fn resident_bytes(&self) -> u64 {
        self.whole.file.metadata().map_or(0, |file| file.blocks() * 512)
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
