//! The runtime's end of a worker process. No wait here outlasts an interrupt for long.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use sarek::ir::status::INTERRUPTED;

use crate::protocol::{Failure, Reply, Request};
use crate::wire::Wire;
use crate::{Interrupt, platform};

/// Requests that follow each other more closely than this are sent together.
const BATCH_TIME: Duration = Duration::from_micros(100);
const INTERRUPT_CHECK: Duration = Duration::from_millis(10);

/// Why a worker is gone.
#[derive(Debug)]
pub enum Broken {
    /// It did not stop when asked, and was killed.
    Unresponsive,
    Ended(String),
}

pub struct Link {
    child: Child,
    pub wire: Wire,
    stop_pipe: PipeWriter,
    interrupt: Interrupt,
    last_flush: Instant,
    /// How many stops have been asked for in all.
    pub stops: u64,
    /// When a stop was asked for that no sync has cleared yet.
    pub stopped_at: Option<Instant>,
    /// How long the worker may take to obey a stop.
    pub grace: Duration,
}

impl Link {
    pub fn spawn(interrupt: &Interrupt) -> io::Result<Link> {
        let (ours, theirs) = UnixStream::pair()?;
        let (stop_reader, stop_pipe) = io::pipe()?;
        let mut command = platform::helper_command(platform::WORKER_ARGUMENT);
        let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        ours.set_nonblocking(true)?;
        let (wire, interrupt, last_flush) = (Wire::offer(ours.into())?, interrupt.clone(), Instant::now());
        let mut link =
            Link { child, wire, stop_pipe, interrupt, last_flush, stops: 0, stopped_at: None, grace: Duration::ZERO };
        link.wire.send_descriptor(stop_reader.as_fd())?;
        link.wire.push(&Request::Watch)?;
        link.wire.send()?;
        Ok(link)
    }

    /// For a worker that holds nothing, whose death needs no telling.
    pub fn if_alive(mut self) -> Option<Link> {
        matches!(self.child.try_wait(), Ok(None)).then_some(self)
    }

    /// Sends a request soon, and does not wait for it.
    pub fn queue(&mut self, request: &Request) -> Result<(), Broken> {
        self.wire.push(request).map_err(|error| self.ended(&error))?;
        if self.last_flush.elapsed() > BATCH_TIME { self.flush() } else { Ok(()) }
    }

    pub fn send(&mut self, request: &Request, descriptor: Option<BorrowedFd>) -> Result<(), Broken> {
        if let Some(descriptor) = descriptor {
            self.flush()?;
            self.with_room(|wire| wire.send_descriptor(descriptor))?;
        }
        self.wire.push(request).map_err(|error| self.ended(&error))?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<(), Broken> {
        self.with_room(Wire::send)?;
        self.last_flush = Instant::now();
        Ok(())
    }

    fn with_room(&mut self, send: impl Fn(&mut Wire) -> io::Result<()>) -> Result<(), Broken> {
        while let Err(error) = send(&mut self.wire) {
            let waited = if error.kind() == io::ErrorKind::WouldBlock { self.wire.wait_for_room() } else { Err(error) };
            waited.map_err(|error| self.ended(&error))?;
            if self.is_overdue() {
                return Err(Broken::Unresponsive);
            }
        }
        Ok(())
    }

    pub fn receive(&mut self) -> Result<Reply, Broken> {
        loop {
            match self.wire.pop().map_err(|error| self.ended(&error))? {
                Some(Err(Failure::Fatal(cause))) => return Err(Broken::Ended(cause)),
                Some(reply) => return Ok(reply),
                None if self.wire.spin_briefly() => {}
                None => {
                    while !self.wire.sleep(INTERRUPT_CHECK).map_err(|error| self.ended(&error))? {
                        if self.is_overdue() {
                            return Err(Broken::Unresponsive);
                        }
                    }
                }
            }
        }
    }

    pub fn call(&mut self, request: &Request) -> Result<Reply, Broken> {
        self.send(request, None)?;
        self.receive()
    }

    /// Passes an interrupt on to the worker, once.
    pub fn relay_interrupt(&mut self) {
        if self.interrupt.is_raised() && self.stopped_at.is_none() {
            self.stop_after(INTERRUPTED);
            self.stopped_at = Some(Instant::now());
        }
    }

    /// The launches with greater numbers are skipped, or cut short.
    pub fn stop_after(&mut self, launch: u32) {
        self.stops += u64::from(self.stop_pipe.write_all(&launch.to_le_bytes()).is_ok());
    }

    fn is_overdue(&mut self) -> bool {
        self.relay_interrupt();
        self.stopped_at.is_some_and(|asked| asked.elapsed() > self.grace)
    }

    /// Whether `receive` would end soon.
    pub fn has_news(&mut self, patience: Duration) -> bool {
        self.wire.sleep(patience).unwrap_or(true) || self.is_overdue()
    }

    /// Prefers the worker's last words, then its exit status, to the error that gave it away.
    fn ended(&mut self, error: &io::Error) -> Broken {
        if let Ok(Some(Reply::Err(Failure::Fatal(cause)))) = self.wire.pop() {
            return Broken::Ended(cause);
        }
        let _ = self.child.kill();
        let status = self.child.wait().map_or_else(|_| error.to_string(), |status| status.to_string());
        Broken::Ended(format!("its process ended ({status})"))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
