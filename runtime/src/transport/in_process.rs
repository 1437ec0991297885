//! An executor that runs each command on the caller's thread, as it is pushed.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sarek::ir::status::INTERRUPTED;

use super::{Ended, Transport};
use crate::Interrupt;
use crate::executor::{Descriptors, Executor, StandardOutput};
use crate::protocol::{Command, Failure, Reply};
use crate::stop::Stop;

const INTERRUPT_CHECK: Duration = Duration::from_millis(10);

pub struct InProcess {
    executor: Executor,
    stop: Stop,
    replies: VecDeque<Reply>,
    descriptors: VecDeque<OwnedFd>,
    /// The reason that the executor has ended, if it has.
    end: Option<String>,
    relay: Arc<Mutex<Relay>>,
}

/// The state shared with the thread that passes interrupts on. The caller cannot do that itself while it is inside a
/// command.
#[derive(Default)]
struct Relay {
    is_executing: bool,
    has_relayed: bool,
}

fn lock(relay: &Mutex<Relay>) -> MutexGuard<'_, Relay> {
    relay.lock().unwrap_or_else(PoisonError::into_inner)
}

impl InProcess {
    pub fn new(interrupt: &Interrupt) -> io::Result<InProcess> {
        let (stop, relay) = (Stop::default(), Arc::<Mutex<Relay>>::default());
        let (its_stop, its_relay, interrupt) = (stop.clone(), Arc::downgrade(&relay), interrupt.clone());
        std::thread::Builder::new().name("interrupts".into()).spawn(move || {
            loop {
                std::thread::sleep(INTERRUPT_CHECK);
                let Some(relay) = its_relay.upgrade() else { return };
                let mut relay = lock(&relay);
                if relay.is_executing && interrupt.is_raised() && !relay.has_relayed {
                    relay.has_relayed = true;
                    its_stop.raise(INTERRUPTED);
                }
            }
        })?;
        let executor = Executor::new(stop.clone(), StandardOutput::LeftAlone);
        Ok(InProcess { executor, stop, replies: VecDeque::new(), descriptors: VecDeque::new(), end: None, relay })
    }

    fn ensure_alive(&self) -> Result<(), Ended> {
        self.end.clone().map_or(Ok(()), |cause| Err(Ended(cause)))
    }

    fn keep(&mut self, reply: Option<Reply>) -> Result<(), Ended> {
        match reply {
            Some(Err(Failure::Fatal(cause))) => self.end = Some(cause),
            other => self.replies.extend(other),
        }
        self.ensure_alive()
    }
}

impl Descriptors for VecDeque<OwnedFd> {
    fn take(&mut self) -> io::Result<OwnedFd> {
        self.pop_front().ok_or_else(|| io::Error::other("a message came without its descriptor"))
    }

    fn give(&mut self, descriptor: OwnedFd) -> io::Result<()> {
        self.push_back(descriptor);
        Ok(())
    }
}

impl Transport for InProcess {
    fn push(&mut self, command: Command) -> Result<(), Ended> {
        self.ensure_alive()?;
        lock(&self.relay).is_executing = true;
        let reply = self.executor.execute(command, &mut self.descriptors);
        lock(&self.relay).is_executing = false;
        self.keep(reply)
    }

    fn push_descriptor(&mut self, descriptor: BorrowedFd) -> Result<bool, Ended> {
        self.descriptors.push_back(descriptor.try_clone_to_owned().map_err(|error| Ended(error.to_string()))?);
        Ok(true)
    }

    fn flush(&mut self) -> Result<bool, Ended> {
        self.ensure_alive()?;
        let failure = self.executor.flush().err();
        self.keep(failure.map(Err)).map(|()| true)
    }

    fn next_reply(&mut self, _: Duration) -> Result<Option<Reply>, Ended> {
        self.ensure_alive()?;
        self.replies.pop_front().map(Some).ok_or_else(|| Ended("no command is waiting for a reply".into()))
    }

    fn take_descriptor(&mut self) -> Result<OwnedFd, Ended> {
        Descriptors::take(&mut self.descriptors).map_err(|error| Ended(error.to_string()))
    }

    fn has_news(&mut self, _: Duration) -> bool {
        true
    }

    fn stop_after(&mut self, launch: u32) -> bool {
        self.stop.raise(launch);
        true
    }

    fn has_relayed_interrupt(&mut self) -> bool {
        std::mem::take(&mut lock(&self.relay).has_relayed)
    }

    fn is_alive(&mut self) -> bool {
        self.end.is_none()
    }
}
