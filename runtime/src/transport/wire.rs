//! Messages between two processes. Each is sent as its length, followed by its `postcard` encoding.
//!
//! They go through rings in shared memory, so two busy processes make no system call. A Unix socket carries
//! descriptors, wakes a sleeping reader, and shows when the peer has ended.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use spoc_client::ring::{self, Ring};

use crate::platform::SharedMemory;

/// Waking a sleeping process takes longer than a small kernel, so each side stays awake this long.
const SPIN: Duration = Duration::from_micros(100);
/// Each side spins for longer with a GPU, which leaves the host's cores free.
const SPIN_FOR_A_GPU: Duration = Duration::from_millis(3);
const LOOKS_BETWEEN_YIELDS: u32 = 1024;
/// How long a writer waits before it tries a full ring again, since nothing wakes it.
const WAIT_FOR_ROOM: Duration = Duration::from_micros(100);

struct Bell {
    socket: OwnedFd,
    descriptors: VecDeque<OwnedFd>,
}

impl Bell {
    fn ring(&self, descriptor: Option<BorrowedFd>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        retry_on_intr(|| sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Receives wake-ups and descriptors from the socket. It fails if the peer has ended.
    fn answer(&mut self) -> io::Result<()> {
        let (mut space, mut bytes) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))], [0; 256]);
        let (mut control, mut data) = (RecvAncillaryBuffer::new(&mut space), [IoSliceMut::new(&mut bytes)]);
        let received = retry_on_intr(|| recvmsg(&self.socket, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        if received.flags.contains(rustix::net::ReturnFlags::CTRUNC) {
            return Err(io::Error::other("too many open files"));
        }
        if received.bytes == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    fn next_descriptor(&mut self) -> io::Result<OwnedFd> {
        loop {
            match self.descriptors.pop_front() {
                Some(descriptor) => return Ok(descriptor),
                None => self.answer()?,
            }
        }
    }

    /// Waits for up to `patience`, and returns whether the event has come or the peer has ended.
    fn waits_for(&self, event: PollFlags, patience: Duration) -> bool {
        matches!(poll(&mut [PollFd::new(&self.socket, event)], Timespec::try_from(patience).ok().as_ref()), Ok(1..))
    }
}

pub struct Wire {
    bell: Bell,
    to_peer: Ring,
    from_peer: Ring,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// How much of `incoming` has been popped.
    popped: usize,
    pub serves_a_gpu: bool,
}

impl Wire {
    /// Makes the rings, and sends them over the socket. The other end must call `accept`.
    pub fn offer(socket: OwnedFd) -> io::Result<Wire> {
        let bell = Bell { socket, descriptors: VecDeque::new() };
        let new_ring = || {
            let memory = SharedMemory::new(ring::BYTES as u64)?;
            bell.ring(Some(memory.descriptor()))?;
            Ring::map(memory.descriptor().try_clone_to_owned()?)
        };
        let (to_peer, from_peer) = (new_ring()?, new_ring()?);
        Ok(Wire::new(bell, to_peer, from_peer))
    }

    pub fn accept(socket: OwnedFd) -> io::Result<Wire> {
        let mut bell = Bell { socket, descriptors: VecDeque::new() };
        let (from_peer, to_peer) = (Ring::map(bell.next_descriptor()?)?, Ring::map(bell.next_descriptor()?)?);
        Ok(Wire::new(bell, to_peer, from_peer))
    }

    fn new(bell: Bell, to_peer: Ring, from_peer: Ring) -> Wire {
        Wire { bell, to_peer, from_peer, outgoing: vec![], incoming: vec![], popped: 0, serves_a_gpu: false }
    }

    pub fn push(&mut self, message: &impl Serialize) -> io::Result<()> {
        let start = self.outgoing.len();
        self.outgoing.extend([0; 4]);
        self.outgoing = postcard::to_extend(message, std::mem::take(&mut self.outgoing)).map_err(io::Error::other)?;
        let length = (self.outgoing.len() - start - 4) as u32;
        self.outgoing[start..start + 4].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    /// Sends a descriptor for the next message that takes one. It fails with `WouldBlock` while the peer has too many
    /// waiting.
    pub fn send_descriptor(&self, descriptor: BorrowedFd) -> io::Result<()> {
        self.bell.ring(Some(descriptor))
    }

    /// Sends the messages that have been pushed. It fails with `WouldBlock` if the ring fills before all are sent.
    pub fn send(&mut self) -> io::Result<()> {
        while !self.outgoing.is_empty() {
            let sent = self.to_peer.push(&self.outgoing);
            self.outgoing.drain(..sent);
            // `WouldBlock` is ignored, because a full socket wakes the peer just as one more byte would.
            if self.to_peer.header().is_asleep.swap(false, SeqCst)
                && let Some(error) = self.bell.ring(None).err().filter(|own| own.kind() != io::ErrorKind::WouldBlock)
            {
                return Err(error);
            } else if sent == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
        }
        Ok(())
    }

    /// Waits briefly after a send has given `WouldBlock`. It fails if the peer has ended.
    pub fn wait_for_room(&self) -> io::Result<()> {
        if self.bell.waits_for(PollFlags::empty(), WAIT_FOR_ROOM) {
            Err(io::ErrorKind::BrokenPipe.into())
        } else {
            Ok(())
        }
    }

    /// Spins for a short time, and returns whether anything arrived.
    pub fn spin_briefly(&self) -> bool {
        let (began, patience) = (Instant::now(), if self.serves_a_gpu { SPIN_FOR_A_GPU } else { SPIN });
        let has_news = |_| {
            std::hint::spin_loop();
            !self.from_peer.is_empty()
        };
        while began.elapsed() < patience {
            if (0..LOOKS_BETWEEN_YIELDS).any(has_news) {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }

    /// Sleeps for up to `patience`, and returns whether anything arrived.
    pub fn sleep(&mut self, patience: Duration) -> io::Result<bool> {
        self.from_peer.header().is_asleep.store(true, SeqCst);
        let is_rung = self.from_peer.is_empty() && self.bell.waits_for(PollFlags::IN, patience);
        let answered = if is_rung { self.bell.answer() } else { Ok(()) };
        self.from_peer.header().is_asleep.store(false, SeqCst);
        if self.from_peer.is_empty() { answered.map(|()| false) } else { Ok(true) }
    }

    /// Takes the next message, if all of it has arrived.
    pub fn pop<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            if let Some((length, rest)) = self.incoming[self.popped..].split_first_chunk()
                && let Some(bytes) = rest.get(..u32::from_le_bytes(*length) as usize)
            {
                self.popped += 4 + bytes.len();
                return postcard::from_bytes(bytes).map(Some).map_err(io::Error::other);
            } else if self.from_peer.is_empty() {
                return Ok(None);
            }
            self.incoming.drain(..std::mem::take(&mut self.popped));
            self.from_peer.pull(&mut self.incoming);
        }
    }

    pub fn pop_descriptor(&mut self) -> io::Result<OwnedFd> {
        self.bell.next_descriptor()
    }
}
