//! The ways in which commands reach an executor, and its replies come back.

mod in_process;
mod process;
mod wire;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

pub use process::serve_as_worker;

use crate::protocol::{Command, Reply};
use crate::{Interrupt, Kind};

/// Where the back ends, and so the drivers, run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hosting {
    /// Each back end has a child process, which is killed if it fails or will not stop. The program must call
    /// `serve_as_worker` when it is started with `platform::WORKER_ARGUMENT`.
    #[default]
    Workers,
    /// The back ends run on the caller's thread. A kernel that ignores a stop cannot then be ended, and one that
    /// crashes ends the process.
    InProcess,
    /// For a library in another program. The built-in CPU and checked code on CUDA cannot crash, and run on the caller's
    /// thread, in the caller's own memory. All else has workers, which `platform::start_workers_with` says how to start.
    Embedded,
}

impl Hosting {
    pub(crate) fn is_in_process(self, kind: Option<Kind>) -> bool {
        match self {
            Hosting::Workers => false,
            Hosting::InProcess => true,
            Hosting::Embedded => matches!(kind, Some(Kind::Cpu | Kind::Cuda)),
        }
    }
}

pub(crate) fn start(is_in_process: bool, interrupt: &Interrupt) -> io::Result<Box<dyn Transport>> {
    Ok(match is_in_process {
        true => Box::new(in_process::InProcess::new(interrupt)?),
        false => Box::new(process::WorkerProcess::spawn()?),
    })
}

/// The error when an executor is gone, with the reason.
pub(crate) struct Ended(pub String);

/// Carries commands to one executor, and its replies back. No method waits long for another process, so that the caller
/// can look for an interrupt between calls.
pub(crate) trait Transport {
    /// Sends a command, or holds it back until the next `flush`.
    fn push(&mut self, command: Command) -> Result<(), Ended>;
    /// Passes a descriptor to the next command that takes one. Returns false if there is no room for it yet.
    fn push_descriptor(&mut self, descriptor: BorrowedFd) -> Result<bool, Ended>;
    /// Sends the commands that were held back. Returns false if some are still waiting for room.
    fn flush(&mut self) -> Result<bool, Ended>;
    /// Waits for the next reply, and returns `None` if none comes within about `patience`.
    fn next_reply(&mut self, patience: Duration) -> Result<Option<Reply>, Ended>;
    /// Takes the descriptor that came with the latest reply.
    fn take_descriptor(&mut self) -> Result<OwnedFd, Ended>;
    /// Waits for up to `patience`, and returns whether a reply has come or the executor has ended.
    fn has_news(&mut self, patience: Duration) -> bool;
    /// Asks the executor to skip or cut short the launches numbered above `launch`. The request overtakes any queued
    /// command. Returns whether it could be sent.
    fn stop_after(&mut self, launch: u32) -> bool;
    /// Whether the transport has itself passed an interrupt to the executor since this was last called.
    fn has_relayed_interrupt(&mut self) -> bool;
    fn is_alive(&mut self) -> bool;
}
