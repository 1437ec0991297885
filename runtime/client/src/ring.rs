//! A pipe of bytes in shared memory, so that a queued launch costs no system call.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::system::Mapping;

const CAPACITY: usize = 1 << 16;
pub const BYTES: usize = size_of::<Header>() + CAPACITY;

#[repr(C)]
pub struct Header {
    written: AtomicUsize,
    read: AtomicUsize,
    /// The reader is waiting on the socket, and needs a byte there.
    pub is_asleep: AtomicBool,
    /// A queued request has failed, so the client should ask for an answer.
    pub has_failed: AtomicBool,
}

pub struct Ring(Mapping);

impl Ring {
    /// The file has `BYTES`, which start as zeros.
    pub fn map(descriptor: OwnedFd) -> io::Result<Ring> {
        Some(Ring(Mapping::new(descriptor)?))
            .filter(|ring| ring.0.length == BYTES)
            .ok_or(io::ErrorKind::InvalidData.into())
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping starts with a header, all of whose fields are atomic.
        unsafe { &*self.0.start.cast() }
    }

    /// Where the stream's byte `position` lies, and how many lie in a row from there.
    fn run_from(&self, position: usize) -> (*mut u8, usize) {
        (self.0.start.wrapping_add(size_of::<Header>() + position % CAPACITY), CAPACITY - position % CAPACITY)
    }

    pub fn is_empty(&self) -> bool {
        self.header().written.load(SeqCst) == self.header().read.load(SeqCst)
    }

    /// Gives how many of the bytes there was room for.
    pub fn push(&mut self, bytes: &[u8]) -> usize {
        let (written, read) = (self.header().written.load(SeqCst), self.header().read.load(SeqCst));
        let (place, in_a_row) = self.run_from(written);
        let count = bytes.len().min(in_a_row).min(CAPACITY.saturating_sub(written.wrapping_sub(read)));
        // SAFETY: the run is within the mapping, and the reader is done with it.
        unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), count) };
        self.header().written.store(written + count, SeqCst);
        count
    }

    /// Moves some of what has been pushed to `out`.
    pub fn pull(&mut self, out: &mut Vec<u8>) {
        let (written, read) = (self.header().written.load(SeqCst), self.header().read.load(SeqCst));
        let (place, in_a_row) = self.run_from(read);
        let count = written.wrapping_sub(read).min(in_a_row);
        // SAFETY: the run is within the mapping, and the writer leaves it alone until `read` has passed it.
        out.extend_from_slice(unsafe { std::slice::from_raw_parts(place, count) });
        self.header().read.store(read.wrapping_add(count), SeqCst);
    }
}
