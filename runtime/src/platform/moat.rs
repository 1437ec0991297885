//! Private memory with a wide range of addresses on each side at which any access ends the process.

use std::ffi::c_void;
use std::io;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

pub(crate) struct MoatedMemory {
    reserved: *mut c_void,
    bytes: usize,
    moat_bytes: usize,
}

impl MoatedMemory {
    /// `moat_bytes` is a multiple of the size of a page.
    pub fn new(bytes: usize, moat_bytes: usize) -> io::Result<MoatedMemory> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the system chooses addresses that nothing uses.
        let reserved =
            unsafe { mmap_anonymous(std::ptr::null_mut(), bytes + 2 * moat_bytes, ProtFlags::empty(), flags) }?;
        let memory = MoatedMemory { reserved, bytes, moat_bytes };
        // SAFETY: the range is within what was just reserved.
        unsafe { mprotect(memory.start().cast(), bytes, MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(memory)
    }

    pub fn start(&self) -> *mut u8 {
        self.reserved.cast::<u8>().wrapping_add(self.moat_bytes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for MoatedMemory {
    fn drop(&mut self) {
        // SAFETY: it gave out only a raw pointer, whose users answer for how long they keep it.
        let _ = unsafe { munmap(self.reserved, self.bytes + 2 * self.moat_bytes) };
    }
}
