//! The runtime's end of the conversation with one executor. It batches commands and passes interrupts on, and no wait
//! here outlasts an interrupt for long.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use sarek::ir::status::INTERRUPTED;

use crate::Interrupt;
use crate::protocol::{Command, Failure, Reply};
use crate::transport::{self, Ended, Transport};

/// Commands that follow each other more closely than this are sent together.
const BATCH_TIME: Duration = Duration::from_micros(100);
const INTERRUPT_CHECK: Duration = Duration::from_millis(10);

/// Why a link can no longer be used.
#[derive(Debug)]
pub enum Broken {
    /// The executor did not stop when it was asked to.
    Unresponsive,
    Ended(String),
}

impl From<Ended> for Broken {
    fn from(Ended(cause): Ended) -> Broken {
        Broken::Ended(cause)
    }
}

/// Dropping it ends the executor.
pub struct Link {
    transport: Box<dyn Transport>,
    interrupt: Interrupt,
    last_flush: Instant,
    /// How many stops have been asked for in all.
    pub stops: u64,
    /// When a stop was asked for that no sync has cleared yet.
    pub stopped_at: Option<Instant>,
    /// How long the executor may take to obey a stop.
    pub grace: Duration,
    /// Until then, an interrupt is not passed on.
    pub patient_until: Option<Instant>,
}

impl Link {
    pub fn open(is_in_process: bool, interrupt: &Interrupt) -> io::Result<Link> {
        let (transport, interrupt) = (transport::start(is_in_process, interrupt)?, interrupt.clone());
        let (last_flush, grace) = (Instant::now(), Duration::ZERO);
        Ok(Link { transport, interrupt, last_flush, stops: 0, stopped_at: None, grace, patient_until: None })
    }

    pub fn is_alive(&mut self) -> bool {
        self.transport.is_alive()
    }

    /// For an executor that holds nothing, so that its death need not be reported.
    pub fn if_alive(mut self) -> Option<Link> {
        self.is_alive().then_some(self)
    }

    /// Sends a command soon, and does not wait for it.
    pub fn queue(&mut self, command: Command) -> Result<(), Broken> {
        self.push(command)?;
        if self.last_flush.elapsed() > BATCH_TIME { self.flush() } else { Ok(()) }
    }

    /// Sends a command now, and does not wait for it.
    pub fn send(&mut self, command: Command, descriptor: Option<BorrowedFd>) -> Result<(), Broken> {
        if let Some(descriptor) = descriptor {
            self.flush()?;
            while !self.transport.push_descriptor(descriptor)? {
                self.ensure_in_time()?;
            }
        }
        self.push(command)?;
        self.flush()
    }

    fn push(&mut self, command: Command) -> Result<(), Broken> {
        self.transport.push(command)?;
        if self.transport.has_relayed_interrupt() {
            // The next sync must clear that stop, so it is counted as one of this link's own.
            self.stop_for_interrupt();
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Broken> {
        while !self.transport.flush()? {
            self.ensure_in_time()?;
        }
        self.last_flush = Instant::now();
        Ok(())
    }

    pub fn receive(&mut self) -> Result<Reply, Broken> {
        loop {
            match self.transport.next_reply(INTERRUPT_CHECK)? {
                Some(Err(Failure::Fatal(cause))) => return Err(Broken::Ended(cause)),
                Some(reply) => return Ok(reply),
                None => self.ensure_in_time()?,
            }
        }
    }

    /// Takes the descriptor that came with the latest reply.
    pub fn receive_descriptor(&mut self) -> Result<OwnedFd, Broken> {
        Ok(self.transport.take_descriptor()?)
    }

    pub fn call(&mut self, command: Command) -> Result<Reply, Broken> {
        self.send(command, None)?;
        self.receive()
    }

    /// Passes an interrupt on to the executor, once.
    pub fn relay_interrupt(&mut self) {
        let is_patient = || self.patient_until.is_some_and(|until| Instant::now() < until);
        if self.interrupt.is_raised() && self.stopped_at.is_none() && !is_patient() {
            self.stop_for_interrupt();
        }
    }

    fn stop_for_interrupt(&mut self) {
        self.stop_after(INTERRUPTED);
        self.stopped_at.get_or_insert_with(Instant::now);
    }

    /// The launches with greater numbers are skipped, or cut short.
    pub fn stop_after(&mut self, launch: u32) {
        self.stops += u64::from(self.transport.stop_after(launch));
    }

    /// Gives up on an executor that has had its time to obey an interrupt.
    fn ensure_in_time(&mut self) -> Result<(), Broken> {
        self.relay_interrupt();
        let is_overdue = self.stopped_at.is_some_and(|asked| asked.elapsed() > self.grace);
        if is_overdue { Err(Broken::Unresponsive) } else { Ok(()) }
    }

    /// Whether `receive` would end soon.
    pub fn has_news(&mut self, patience: Duration) -> bool {
        self.transport.has_news(patience) || self.ensure_in_time().is_err()
    }
}
