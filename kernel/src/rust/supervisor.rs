//! Stands between evcxr and the runner, so that a cell's death or output is never evcxr's concern.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use spoc_magics::Output;
use spoc_runtime::platform::PrivateListener;

use super::process::{RunnerProcess, available};
use super::transcript::Transcript;
use crate::publish::{Bundle, Stream};

/// A cell that is waiting for Sarek gets this long to end by itself.
const GRACE: Duration = Duration::from_millis(100);
const COMPLETE: &str = "EVCXR_EXECUTION_COMPLETE";
/// evcxr fails to read this line, and so leaves its state as it was before the cell.
const ABANDON: &[u8] = b"\xff\n";

pub enum Event {
    Began,
    Text(Stream, String),
    Output(Output),
    Display(Bundle, Option<String>),
    Update(Bundle, String),
    Result(Bundle),
    Clear { wait: bool },
    Input { prompt: String, is_password: bool },
    Ended(Run),
}

pub enum Failure {
    /// The line and column are in evcxr's source.
    Panic {
        place: Option<(usize, usize)>,
        message: String,
    },
    Error(String),
    Died {
        status: ExitStatus,
        has_resumed: bool,
        /// The snapshot has none of the other threads that the runner had.
        has_lost_threads: bool,
    },
    /// The runner had ended before the cell began; or else the relay had, and there is no status.
    Absent(Option<ExitStatus>),
}

#[derive(Default)]
pub struct Run {
    pub failure: Option<Failure>,
    /// evcxr has forgotten variables whose types changed.
    pub has_retyped: bool,
    pub duration: Duration,
}

/// What the kernel's thread shares with the supervisor's.
#[derive(Default)]
pub struct Controls {
    pub stop: AtomicBool,
    /// The runner has not had the prelude.
    pub is_fresh: AtomicBool,
    orders: Mutex<Option<UnixStream>>,
    /// The variables whose types the cell changes. They are dropped only once it has compiled.
    outdated: Mutex<String>,
}

impl Controls {
    /// Gives the names that were there before.
    pub fn set_outdated(&self, names: String) -> String {
        std::mem::replace(&mut self.outdated.lock().unwrap_or_else(PoisonError::into_inner), names)
    }

    /// Only while no cell runs.
    pub fn order(&self, line: &str) {
        let orders = self.orders.lock().unwrap_or_else(PoisonError::into_inner);
        orders.iter().for_each(|mut socket| drop(socket.write_all(format!("{line}\n").as_bytes())));
    }
}

pub struct Supervisor {
    /// The name of the socket for the client crate.
    pub service: String,
    pub controls: Arc<Controls>,
    pub events: SyncSender<Event>,
    /// `None` is the end of input.
    pub typed: Receiver<Option<String>>,
}

impl Supervisor {
    /// Each relay that evcxr starts gets a new runner.
    pub fn serve(&self, relays: &PrivateListener) {
        for relay in relays.incoming() {
            if let Err(error) = self.serve_relay(&relay) {
                eprintln!("spoc: cannot run Rust: {error}");
            }
        }
    }

    fn serve_relay(&self, mut relay: &UnixStream) -> io::Result<()> {
        let mut runner = RunnerProcess::spawn(&self.service)?;
        *self.controls.orders.lock().unwrap_or_else(PoisonError::into_inner) = Some(runner.orders.try_clone()?);
        for line in BufReader::new(relay).lines().map_while(Result::ok) {
            let Some(library) = line.strip_prefix("LOAD_AND_RUN ").filter(|_| !self.controls.stop.load(SeqCst)) else {
                relay.write_all(ABANDON)?;
                continue;
            };
            if let Some(status) = runner.ended() {
                self.controls.is_fresh.store(true, SeqCst);
                let _ = self
                    .events
                    .send(Event::Ended(Run { failure: Some(Failure::Absent(Some(status))), ..Run::default() }));
                break;
            }
            let _ = self.events.send(Event::Began);
            let (mut transcript, began) = (Transcript::new(&self.events), Instant::now());
            runner.order(&format!("outdated {}", self.controls.set_outdated(String::new())));
            runner.order(&format!("run {library}"));
            let death = self.attend(&mut runner, &mut transcript);
            transcript.finish();
            let has_resumed = death.is_some() && runner.resume();
            let has_lost_threads = has_resumed && runner.had_threads;
            let failure =
                death.map(|status| Failure::Died { status, has_resumed, has_lost_threads }).or(transcript.failure);
            let has_retyped = !transcript.retyped.is_empty();
            if death.is_some() && !has_resumed {
                self.controls.is_fresh.store(true, SeqCst);
            }
            let _ = self.events.send(Event::Ended(Run { failure, has_retyped, duration: began.elapsed() }));
            if has_resumed {
                relay.write_all(ABANDON)?;
            } else if death.is_some() {
                // evcxr starts another relay, and forgets its variables.
                break;
            } else {
                transcript.retyped.iter().for_each(|name| runner.order(&format!("lost {name}")));
                transcript
                    .markers
                    .iter()
                    .map(|marker| &**marker)
                    .chain([COMPLETE])
                    .try_for_each(|line| writeln!(relay, "{line}"))?;
            }
        }
        Ok(())
    }

    /// Until the cell is done, or else gives how the runner ended.
    fn attend(&self, runner: &mut RunnerProcess, transcript: &mut Transcript) -> Option<ExitStatus> {
        let (mut stopped_at, mut is_asking) = (None, false);
        self.typed.try_iter().for_each(drop);
        loop {
            let (is_done, status) = (runner.wait(), runner.ended());
            transcript.take(&available(&runner.out), &available(&runner.err));
            if is_done || status.is_some() {
                return status;
            } else if self.controls.stop.load(SeqCst) {
                if stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE && !transcript.is_over {
                    runner.kill();
                }
            } else if let Ok(line) = self.typed.try_recv() {
                runner.type_in(line);
                is_asking = false;
            } else if !is_asking && (transcript.prompt.is_some() || transcript.is_quiet() && runner.is_reading_input())
            {
                let (prompt, is_password) = transcript.prompt.take().unwrap_or_default();
                is_asking = self.events.send(Event::Input { prompt, is_password }).is_ok();
            }
        }
    }
}
