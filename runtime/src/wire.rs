//! Messages and descriptors over a Unix socket: each message is its length, then postcard.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Waking a sleeping process takes longer than a small kernel, so each side stays awake this long.
const SPIN: Duration = Duration::from_micros(100);

pub struct Wire {
    socket: OwnedFd,
    outgoing: Vec<u8>,
    incoming: VecDeque<u8>,
    chunk: Vec<u8>,
    descriptors: VecDeque<OwnedFd>,
}

impl Wire {
    pub fn new(socket: OwnedFd) -> Wire {
        Wire {
            socket,
            outgoing: vec![],
            incoming: VecDeque::new(),
            chunk: vec![0; 1 << 16],
            descriptors: VecDeque::new(),
        }
    }

    pub fn push(&mut self, message: &impl Serialize) -> io::Result<()> {
        let start = self.outgoing.len();
        self.outgoing.extend([0; 4]);
        self.outgoing = postcard::to_extend(message, std::mem::take(&mut self.outgoing)).map_err(io::Error::other)?;
        let length = (self.outgoing.len() - start - 4) as u32;
        self.outgoing[start..start + 4].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    pub fn unsent_bytes(&self) -> usize {
        self.outgoing.len()
    }

    /// Sends as much as the socket takes.
    pub fn send_some(&mut self, descriptor: Option<BorrowedFd>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        let data = [IoSlice::new(&self.outgoing)];
        let sent = retry_on_intr(|| sendmsg(&self.socket, &data, &mut control, SendFlags::NOSIGNAL))?;
        self.outgoing.drain(..sent);
        Ok(())
    }

    /// Whether the socket became ready within that time.
    pub fn wait_for(&self, event: PollFlags, patience: Duration) -> bool {
        matches!(poll(&mut [PollFd::new(&self.socket, event)], Timespec::try_from(patience).ok().as_ref()), Ok(1..))
    }

    /// Whether something arrived meanwhile.
    pub fn spin_briefly(&self) -> bool {
        let began = Instant::now();
        while began.elapsed() < SPIN {
            if self.wait_for(PollFlags::IN, Duration::ZERO) {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }

    /// Reads what has arrived; the peer's end is an error.
    pub fn receive_some(&mut self) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut data = [IoSliceMut::new(&mut self.chunk)];
        let received = retry_on_intr(|| recvmsg(&self.socket, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))?.bytes;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        self.incoming.extend(&self.chunk[..received]);
        if received == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// The next message, if all of it has been read.
    pub fn pop<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((length, rest)) = self.incoming.make_contiguous().split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        let Some(bytes) = rest.get(..length) else { return Ok(None) };
        let message = postcard::from_bytes(bytes).map_err(io::Error::other)?;
        self.incoming.drain(..4 + length);
        Ok(Some(message))
    }

    pub fn pop_descriptor(&mut self) -> io::Result<OwnedFd> {
        self.descriptors.pop_front().ok_or_else(|| io::Error::other("too many open files"))
    }
}
