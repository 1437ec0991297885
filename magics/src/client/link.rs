//! spoc's end of a client's connection: requests come through a ring in shared memory, and replies go by a socket.

use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use spoc_client::ring::{self, Ring};
use spoc_client::wire::{self, Reply, Request};
use spoc_runtime::Interrupt;
use spoc_runtime::platform::{HUNG_UP, SharedMemory};

/// How long spoc waits after the ring empties before it goes to sleep. After that, the client must wake it with a
/// system call.
const NAP: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000 };
const PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Link {
    socket: UnixStream,
    ring: Ring,
    interrupt: Interrupt,
    pub wants_pictures: bool,
}

impl Link {
    /// Passes a client's requests to `serve` until the client is gone, and then passes it `None`. `serve` returns a
    /// channel that signals when the requests have been dealt with.
    pub fn attend(
        socket: UnixStream,
        interrupt: Interrupt,
        wants_pictures: bool,
        serve: impl Fn(&Arc<Link>, Option<Vec<Request>>) -> Receiver<()>,
    ) -> io::Result<()> {
        let memory = SharedMemory::new(ring::BYTES as u64)?;
        let mapped = || Ring::map(memory.descriptor().try_clone_to_owned()?);
        let (mut ring, link) = (mapped()?, Arc::new(Link { socket, ring: mapped()?, interrupt, wants_pictures }));
        link.write(&[0], Some(memory.descriptor()))?;
        let mut received = vec![];
        'connected: while link.wait_for_requests() {
            ring.pull(&mut received);
            let Some(requests) = wire::unframed(&mut received) else { break };
            let served = serve(&link, Some(requests));
            while served.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                if link.is_ready(HUNG_UP, Some(&NAP)) {
                    break 'connected;
                }
            }
        }
        serve(&link, None);
        Ok(())
    }

    fn is_ready(&self, event: PollFlags, patience: Option<&Timespec>) -> bool {
        matches!(poll(&mut [PollFd::new(&self.socket, event)], patience), Ok(1..))
    }

    /// Waits until the ring has requests. Returns false if the client is gone.
    fn wait_for_requests(&self) -> bool {
        let mut patience = Some(&NAP);
        while self.ring.is_empty() {
            if self.is_ready(PollFlags::IN, patience) && !matches!((&self.socket).read(&mut [0; 4096]), Ok(1..)) {
                return false;
            }
            patience = None;
            self.ring.header().is_asleep.store(true, SeqCst);
        }
        self.ring.header().is_asleep.store(false, SeqCst);
        true
    }

    pub fn set_failed(&self, has_failed: bool) {
        self.ring.header().has_failed.store(has_failed, SeqCst);
    }

    pub fn send(&self, reply: &Reply, descriptor: Option<BorrowedFd>) {
        if self.write(&wire::framed(reply), descriptor).is_err() {
            let _ = self.socket.shutdown(std::net::Shutdown::Both);
        }
    }

    /// Sends bytes, and perhaps a descriptor. If the client is not reading, this waits until the user interrupts.
    fn write(&self, mut bytes: &[u8], mut descriptor: Option<BorrowedFd>) -> io::Result<()> {
        let patience = PATIENCE.try_into().unwrap_or(NAP);
        while !bytes.is_empty() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if descriptor.is_some() {
                control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
            }
            match sendmsg(&self.socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)
            {
                Ok(sent) => (bytes, descriptor) = (&bytes[sent..], None),
                Err(Errno::AGAIN) if self.is_ready(PollFlags::OUT, Some(&patience)) || !self.interrupt.is_raised() => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
