//! An executor in a child process, called a worker: the parent's end, and the child's main loop.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use super::wire::Wire;
use super::{Ended, Transport};
use crate::executor::{Descriptors, Executor, StandardOutput};
use crate::platform;
use crate::protocol::{Command, Failure, Reply};
use crate::stop::Stop;

pub struct WorkerProcess {
    child: Child,
    wire: Wire,
    /// The pipe for stops, each of which is a launch's number. When it closes, the worker knows that its parent is
    /// gone.
    stop_pipe: PipeWriter,
    /// Whether the wait for the next reply has used up its time for spinning.
    has_spun: bool,
}

impl WorkerProcess {
    pub fn spawn() -> io::Result<WorkerProcess> {
        let (ours, theirs) = UnixStream::pair()?;
        let (stop_reader, stop_pipe) = io::pipe()?;
        ours.set_nonblocking(true)?;
        let wire = Wire::offer(ours.into())?;
        wire.send_descriptor(stop_reader.as_fd())?;
        let mut command = platform::worker_command();
        let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok(WorkerProcess { child, wire, stop_pipe, has_spun: false })
    }

    /// Turns the outcome of a send into whether there was room, after a short wait if there was not.
    fn had_room(&mut self, sent: io::Result<()>) -> Result<bool, Ended> {
        match sent {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wire.wait_for_room().map(|()| false),
            other => other.map(|()| true),
        }
        .map_err(|error| self.ended(&error))
    }

    /// Finds out why the worker ended. The worker's own fatal error is the best reason, then its exit status, and then
    /// `error`.
    fn ended(&mut self, error: &io::Error) -> Ended {
        if let Ok(Some(Reply::Err(Failure::Fatal(cause)))) = self.wire.pop() {
            return Ended(cause);
        }
        let _ = self.child.kill();
        let status = self.child.wait().map_or_else(|_| error.to_string(), |status| status.to_string());
        Ended(format!("its process ended ({status})"))
    }

    fn wait_for_reply(&mut self, patience: Duration) -> io::Result<Option<Reply>> {
        loop {
            if let Some(reply) = self.wire.pop()? {
                self.has_spun = false;
                return Ok(Some(reply));
            }
            self.has_spun = self.has_spun || !self.wire.spin_briefly();
            if self.has_spun && !self.wire.sleep(patience)? {
                return Ok(None);
            }
        }
    }
}

impl Transport for WorkerProcess {
    fn push(&mut self, command: Command) -> Result<(), Ended> {
        note_gpu(&mut self.wire, &command);
        self.wire.push(&command).map_err(|error| self.ended(&error))
    }

    fn push_descriptor(&mut self, descriptor: BorrowedFd) -> Result<bool, Ended> {
        let sent = self.wire.send_descriptor(descriptor);
        self.had_room(sent)
    }

    fn flush(&mut self) -> Result<bool, Ended> {
        let sent = self.wire.send();
        self.had_room(sent)
    }

    fn next_reply(&mut self, patience: Duration) -> Result<Option<Reply>, Ended> {
        self.wait_for_reply(patience).map_err(|error| self.ended(&error))
    }

    fn take_descriptor(&mut self) -> Result<OwnedFd, Ended> {
        self.wire.pop_descriptor().map_err(|error| Ended(error.to_string()))
    }

    fn has_news(&mut self, patience: Duration) -> bool {
        self.wire.sleep(patience).unwrap_or(true)
    }

    fn stop_after(&mut self, launch: u32) -> bool {
        self.stop_pipe.write_all(&launch.to_le_bytes()).is_ok()
    }

    fn has_relayed_interrupt(&mut self) -> bool {
        false
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Tells the wire when a GPU is opened. Both ends then spin for longer, since a GPU leaves the host's cores free.
fn note_gpu(wire: &mut Wire, command: &Command) {
    if let Command::Open { is_gpu, .. } = command {
        wire.serves_a_gpu = *is_gpu;
    }
}

impl Descriptors for Wire {
    fn take(&mut self) -> io::Result<OwnedFd> {
        self.pop_descriptor()
    }

    fn give(&mut self, descriptor: OwnedFd) -> io::Result<()> {
        self.send_descriptor(descriptor.as_fd())
    }
}

/// Serves the socket on standard input until the parent closes it.
pub fn serve_as_worker() -> io::Result<()> {
    platform::name_this_process("spoc-worker");
    platform::volunteer_for_lack_of_memory(500);
    let (mut wire, stop) = (Wire::accept(io::stdin().as_fd().try_clone_to_owned()?)?, Stop::default());
    listen_for_stops(wire.pop_descriptor()?.into(), stop.clone());
    let mut executor = Executor::new(stop, StandardOutput::Captured);
    loop {
        let reply = match wire.pop::<Command>()? {
            Some(command) => {
                note_gpu(&mut wire, &command);
                executor.execute(command, &mut wire)
            }
            None => match executor.flush() {
                Err(failure) => Some(Err(failure)),
                Ok(()) if wire.spin_briefly() || wire.sleep(Duration::MAX).is_ok() => None,
                Ok(()) => return Ok(()),
            },
        };
        let Some(reply) = reply else { continue };
        wire.push(&reply)?;
        while let Err(error) = wire.send() {
            if error.kind() == io::ErrorKind::WouldBlock { wire.wait_for_room() } else { Err(error) }?;
        }
        if matches!(reply, Err(Failure::Fatal(_))) {
            return Ok(());
        }
    }
}

/// Starts two threads: one reads stops and watches for the parent's end, and the other raises the stops. They are
/// separate because raising a stop can block in a driver.
fn listen_for_stops(mut pipe: File, stop: Stop) {
    let (sender, stops) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut word = [0; 4];
        while pipe.read_exact(&mut word).is_ok() && sender.send(u32::from_le_bytes(word)).is_ok() {}
        // The parent is gone, so the worker kills itself. An ordinary exit would run the drivers' exit handlers, which
        // wait for running kernels.
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    });
    std::thread::spawn(move || stops.into_iter().for_each(|launch| stop.raise(launch)));
}
