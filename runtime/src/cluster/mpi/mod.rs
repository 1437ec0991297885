//! The few operations of MPI that ranks use.
//!
//! None of the calls blocks, and a lock is held for each. So a second thread can listen for interrupts while the first is
//! in a kernel or a collective, and a rank that waits leaves its core to others. An error in MPI ends the job.

mod library;

use std::ffi::c_int;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use library::{Functions, Handle, Mpi, Status};
pub use library::{HOW_TO_INSTALL, miscount};
use serde::Serialize;
use serde::de::DeserializeOwned;

const THREAD_SERIALIZED: c_int = 2;
const ANY_TAG: c_int = -1;
const LONGEST_VERSION: usize = 8192;
/// Counts have 32 bits, so more than this goes as several messages.
pub const MOST_BYTES: u64 = 64 << 20;
/// A wait spins for this long, and then sleeps for a share of the time that it has taken.
const TIME_TO_SPIN: Duration = Duration::from_millis(5);
const SHARE_ASLEEP: u32 = 64;
const LONGEST_SLEEP: Duration = Duration::from_millis(4);

static TURN: Mutex<()> = Mutex::new(());

/// All the ranks. Messages in one never meet those in another.
#[derive(Clone, Copy)]
pub struct Communicator {
    mpi: &'static Mpi,
    handle: Handle,
    pub rank: usize,
    pub size: usize,
}

#[must_use]
pub struct Request(Handle);

impl Communicator {
    /// Joins the job. A process may do so once.
    pub fn world(launcher: Option<&Path>) -> Result<Communicator, String> {
        let mpi: &Mpi = Box::leak(Box::new(Mpi::load(launcher)?));
        let (mut provided, mut rank, mut size) = (0, 0, 0);
        // SAFETY: each pointer is to a local, and the standard allows null for the arguments.
        unsafe {
            if (mpi.call.Init_thread)(null_mut(), null_mut(), THREAD_SERIALIZED, &mut provided) != 0 {
                return Err("MPI did not start".into());
            }
            (mpi.call.Comm_rank)(mpi.world, &mut rank);
            (mpi.call.Comm_size)(mpi.world, &mut size);
        }
        if provided < THREAD_SERIALIZED {
            return Err("this MPI was built without support for threads".into());
        }
        Ok(Communicator { mpi, handle: mpi.world, rank: rank as usize, size: size as usize })
    }

    fn locked<T>(&self, call: impl FnOnce(&Functions) -> T) -> T {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        call(&self.mpi.call)
    }

    fn start(&self, call: impl FnOnce(&Functions, *mut Handle) -> c_int) -> Request {
        let mut request = 0;
        self.locked(|own| call(own, &mut request));
        Request(request)
    }

    pub fn duplicate(&self) -> Communicator {
        let mut handle = 0;
        // SAFETY: the pointer is to a local.
        self.locked(|own| unsafe { (own.Comm_dup)(self.handle, &mut handle) });
        Communicator { handle, ..*self }
    }

    /// No thread may use MPI after this.
    pub fn finalize(self) {
        let turn = TURN.lock();
        // SAFETY: no request is in flight, and the lock is never given back.
        unsafe { (self.mpi.call.Finalize)() };
        std::mem::forget(turn);
    }

    /// Such as "Open MPI v4.1.4".
    pub fn version(&self) -> String {
        let (mut text, mut length) = (vec![0; LONGEST_VERSION], 0);
        // SAFETY: the text has the room that either library asks for.
        self.locked(|own| unsafe { (own.Get_library_version)(text.as_mut_ptr(), &mut length) });
        let text = String::from_utf8_lossy(&text);
        text.split([',', '\n', '\0']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn is_cuda_aware(&self) -> bool {
        // SAFETY: it takes no arguments.
        self.mpi.query_cuda_support.is_some_and(|query| self.locked(|_| unsafe { query() }) == 1)
    }

    /// # Safety
    /// The memory must stay as it is until the request has been waited for.
    pub unsafe fn send(&self, bytes: *const [u8], to: usize, tag: c_int) -> Request {
        let (count, byte) = (bytes.len() as c_int, self.mpi.byte);
        // SAFETY: as the caller promises.
        self.start(|own, request| unsafe {
            (own.Isend)(bytes.cast(), count, byte, to as c_int, tag, self.handle, request)
        })
    }

    /// Takes the next message from that rank, or from any.
    ///
    /// # Safety
    /// Nothing may use the memory until the request has been waited for.
    pub unsafe fn receive(&self, bytes: *mut [u8], from: Option<usize>) -> Request {
        let (count, from) = (bytes.len() as c_int, from.map_or(self.mpi.any_source, |own| own as c_int));
        // SAFETY: as the caller promises.
        self.start(|own, request| unsafe {
            (own.Irecv)(bytes.cast(), count, self.mpi.byte, from, ANY_TAG, self.handle, request)
        })
    }

    /// # Safety
    /// As for `receive`.
    pub unsafe fn start_broadcast(&self, bytes: *mut [u8], from: usize) -> Request {
        let count = bytes.len() as c_int;
        // SAFETY: as the caller promises.
        self.start(|own, request| unsafe {
            (own.Ibcast)(bytes.cast(), count, self.mpi.byte, from as c_int, self.handle, request)
        })
    }

    pub fn has_message(&self) -> bool {
        let (mut flag, mut status) = (0, Status::default());
        // SAFETY: the pointers are to locals.
        self.locked(|own| unsafe { (own.Iprobe)(self.mpi.any_source, ANY_TAG, self.handle, &mut flag, &mut status) });
        flag != 0
    }

    /// Gives the tag, if the request was to receive.
    pub fn wait(&self, request: Request) -> c_int {
        self.wait_and(request, |_| {})
    }

    /// `meanwhile` is told how long the wait has taken.
    fn wait_and(&self, Request(mut request): Request, mut meanwhile: impl FnMut(Duration)) -> c_int {
        let (mut is_done, mut status, started) = (0, Status::default(), Instant::now());
        loop {
            // SAFETY: the pointers are to locals, and the request has not ended yet.
            self.locked(|own| unsafe { (own.Test)(&mut request, &mut is_done, &mut status) });
            if is_done != 0 {
                return status[self.mpi.tag_place];
            }
            let waited = started.elapsed();
            meanwhile(waited);
            match waited.checked_sub(TIME_TO_SPIN) {
                None => std::thread::yield_now(),
                Some(_) => std::thread::sleep((waited / SHARE_ASLEEP).min(LONGEST_SLEEP)),
            }
        }
    }

    pub fn broadcast(&self, bytes: &mut [u8], from: usize) {
        for piece in bytes.chunks_mut(MOST_BYTES as usize) {
            // SAFETY: the piece is borrowed until the wait ends.
            self.wait(unsafe { self.start_broadcast(piece, from) });
        }
    }

    /// Adds up each number over the ranks.
    pub fn sums(&self, own: &[u64], meanwhile: impl FnMut(Duration)) -> Vec<u64> {
        let (mut sums, count, Mpi { word, sum, .. }) = (vec![0; own.len()], own.len() as c_int, self.mpi);
        // SAFETY: both buffers outlive the wait.
        let request = self.start(|call, request| unsafe {
            (call.Iallreduce)(own.as_ptr(), sums.as_mut_ptr(), count, *word, *sum, self.handle, request)
        });
        self.wait_and(request, meanwhile);
        sums
    }

    /// Gives every rank's bytes, end to end. `counts` says how many each has.
    pub fn gather_bytes(&self, own: &[u8], counts: &[usize]) -> Vec<u8> {
        let mut all = vec![0; counts.iter().sum()];
        let counts: Vec<_> = counts.iter().map(|count| *count as c_int).collect();
        let starts: Vec<_> =
            counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect();
        let (count, byte) = (own.len() as c_int, self.mpi.byte);
        // SAFETY: every buffer outlives the wait.
        let request = self.start(|call, request| unsafe {
            let (counts, starts) = (counts.as_ptr(), starts.as_ptr());
            (call.Iallgatherv)(own.as_ptr(), count, byte, all.as_mut_ptr(), counts, starts, byte, self.handle, request)
        });
        self.wait(request);
        all
    }

    /// Gives every rank's value, in order.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Vec<T> {
        if self.size == 1 {
            return vec![own];
        }
        let encoded = postcard::to_stdvec(&own).expect("plain data can be encoded");
        let counts = self.gather_bytes(&(encoded.len() as u32).to_le_bytes(), &vec![4; self.size]);
        let counts: Vec<_> = counts.as_chunks().0.iter().map(|own| u32::from_le_bytes(*own) as usize).collect();
        let all = self.gather_bytes(&encoded, &counts);
        let mut rest = &all[..];
        let mut next = |count: usize| postcard::from_bytes(rest.split_off(..count)?).ok();
        counts.into_iter().map(|count| next(count).expect("every rank is the same program")).collect()
    }
}
