//! All that this crate needs from Linux: a socket with no file, mapping memory, and receiving a descriptor.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::{Arc, Weak};

const READ_AND_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const MADV_POPULATE_WRITE: c_int = 23;
const MSG_DONTWAIT: c_int = 0x40;
const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;

#[repr(C)]
struct MessageHeader<'a> {
    name: *mut c_void,
    name_length: u32,
    buffers: *mut IoSliceMut<'a>,
    buffer_count: usize,
    control: *mut Rights,
    control_length: usize,
    flags: c_int,
}

/// A control message with room for one descriptor.
#[repr(C)]
#[derive(Default)]
struct Rights {
    length: usize,
    level: c_int,
    kind: c_int,
    descriptor: c_int,
}

unsafe extern "C" {
    fn mmap(at: *mut c_void, length: usize, access: c_int, flags: c_int, file: c_int, offset: i64) -> *mut c_void;
    fn munmap(at: *mut c_void, length: usize) -> c_int;
    fn madvise(at: *mut c_void, length: usize, advice: c_int) -> c_int;
    safe fn getpagesize() -> c_int;
    fn recvmsg(socket: c_int, message: *mut MessageHeader, flags: c_int) -> isize;
}

/// A whole file, shared with other processes.
pub struct Mapping {
    pub start: *mut u8,
    pub length: usize,
}

// SAFETY: it is plain memory, which any thread may unmap.
unsafe impl Send for Mapping {}
// SAFETY: it gives out only a raw pointer.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(descriptor: OwnedFd) -> io::Result<Mapping> {
        let file = File::from(descriptor);
        let length = file.metadata()?.len() as usize;
        // SAFETY: the system chooses an address that nothing uses.
        let start = unsafe { mmap(std::ptr::null_mut(), length, READ_AND_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
        if start as isize == -1 { Err(io::Error::last_os_error()) } else { Ok(Mapping { start: start.cast(), length }) }
    }

    /// For bytes that are about to be written in full: it saves a fault on each page, where the system can.
    pub fn populate(&self, start: usize, length: usize) {
        let first_page = start - start % getpagesize() as usize;
        // SAFETY: it changes no contents.
        unsafe {
            madvise(self.start.wrapping_add(first_page).cast(), start + length - first_page, MADV_POPULATE_WRITE)
        };
    }
}

/// One mapping for each file in use, by the file's number. Many vectors may lie in one file.
#[derive(Default)]
pub struct Mappings(HashMap<u64, Weak<Mapping>>);

impl Mappings {
    /// A mapping of at least `length` bytes of the file. The descriptor is closed.
    pub fn of(&mut self, file: u64, descriptor: OwnedFd, length: usize) -> io::Result<Arc<Mapping>> {
        if let Some(known) = self.0.get(&file).and_then(Weak::upgrade).filter(|known| known.length >= length) {
            return Ok(known);
        }
        let mapping = Arc::new(Mapping::new(descriptor)?);
        if mapping.length < length {
            return Err(io::Error::other("this is a bug in spoc: a vector lies outside its file"));
        }
        // Forgetting the dead ones only when the table is full keeps the cost of a new mapping constant.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, known| known.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.insert(file, Arc::downgrade(&mapping));
        Ok(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever borrows from the mapping keeps it alive.
        unsafe { munmap(self.start.cast(), self.length) };
    }
}

/// Appends what has arrived, and gives any descriptor that came with it. The peer's end is an error.
pub fn receive(socket: &UnixStream, received: &mut Vec<u8>, waits: bool) -> io::Result<Option<OwnedFd>> {
    let (mut chunk, mut rights) = ([0; 1 << 14], Rights::default());
    let mut header = MessageHeader {
        name: std::ptr::null_mut(),
        name_length: 0,
        buffers: &mut IoSliceMut::new(&mut chunk),
        buffer_count: 1,
        control: &mut rights,
        control_length: size_of::<Rights>(),
        flags: 0,
    };
    // SAFETY: `header` is a `struct msghdr`, and all that it points to outlives the call.
    let count =
        unsafe { recvmsg(socket.as_raw_fd(), &mut header, MSG_CMSG_CLOEXEC | if waits { 0 } else { MSG_DONTWAIT }) };
    match (count, io::Error::last_os_error()) {
        (0, _) => Err(io::ErrorKind::UnexpectedEof.into()),
        (-1, error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => Ok(None),
        (-1, error) => Err(error),
        _ => {
            received.extend(&chunk[..count as usize]);
            // SAFETY: a descriptor is the only control message that spoc sends, and it is now this process's.
            Ok((rights.length > 0).then(|| unsafe { OwnedFd::from_raw_fd(rights.descriptor) }))
        }
    }
}

pub fn connect(name: impl AsRef<[u8]>) -> io::Result<UnixStream> {
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)
}
