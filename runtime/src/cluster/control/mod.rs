//! The cluster as a back end. It lives in a worker like any other, and passes each call on to the ranks as an order.

mod launcher;
mod line;

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use launcher::Launcher;
use line::{Line, Silence};
use sarek::ir::status::{Fault, INTERRUPTED};
use serde::de::DeserializeOwned;

use super::lines::encoded;
use super::mpi::miscount;
use super::orders::{Greeting, Order, Start, Starting, Task};
use crate::backend::{Backend, Outcome, Spot, Stopper};
use crate::protocol::{Answer, Code, Failure, ProgramId, Queue, QueuedLaunch, Replay, Reply, Report};
use crate::stop::Stop;
use crate::{DeviceInfo, StorageId};

/// Orders are sent once this many bytes of them are waiting.
const BYTES_IN_A_BATCH: usize = 4 << 10;
const BYTES_IN_A_TRANSFER: usize = 1 << 20;
const LIFE_CHECK: Duration = Duration::from_millis(20);

pub struct Cluster {
    line: Line,
    /// There is none in a job that was running already.
    launcher: Option<Launcher>,
    waiting: Vec<u8>,
    /// What the ranks have told since the last `drain`.
    reports: Vec<Report>,
    /// Nothing has been ordered since their last report.
    is_drained: bool,
    /// The ranks have a fault or an interrupt to clear.
    is_troubled: Arc<AtomicBool>,
}

impl Cluster {
    pub fn start((start, program): Starting, socket: Option<OwnedFd>, stop: &Stop) -> Outcome<(Cluster, DeviceInfo)> {
        let (line, launcher) = match (&start, socket) {
            (Start::Launch { ranks, launcher, on, .. }, _) => {
                let (launcher, line) =
                    Launcher::spawn(*ranks, launcher, on.as_deref(), &program).map_err(Failure::Refused)?;
                (line, Some(launcher))
            }
            (Start::Join, socket) => {
                let socket =
                    UnixStream::from(socket.ok_or_else(|| Failure::Fatal("a job came with no socket".into()))?);
                (Line::new(socket.try_clone()?, socket, |_| {}), None)
            }
        };
        let mut cluster = Cluster {
            line,
            launcher,
            waiting: vec![],
            reports: vec![],
            is_drained: false,
            is_troubled: Arc::default(),
        };
        let Greeting { device, members } = cluster.greeting(&start, stop).map_err(Failure::survivable)?;
        cluster.launcher.iter_mut().for_each(|own| own.watch(members.clone()));
        Ok((cluster, device))
    }

    fn greeting(&mut self, start: &Start, stop: &Stop) -> Outcome<Greeting> {
        let started = Instant::now();
        let message = self.receive(|own| match start {
            _ if stop.is_raised() => Err(Failure::Abandoned),
            Start::Launch { timeout, .. } if started.elapsed() > *timeout => {
                let said = own.launcher.as_ref().map(Launcher::quoted_output).unwrap_or_default();
                let seconds = timeout.as_secs_f64();
                Err(Failure::Refused(format!(
                    "the ranks did not start within {seconds} s; `--timeout` allows longer{said}"
                )))
            }
            _ => Ok(()),
        })?;
        let version: String = decoded(&message)?;
        if version != env!("CARGO_PKG_VERSION") {
            return Err(Failure::Refused(format!("the ranks run another version of spoc, {version}")));
        }
        let greeting = decoded::<(String, Result<Greeting, String>)>(&message)?.1.map_err(Failure::Refused)?;
        match start {
            Start::Launch { ranks, .. } if *ranks as usize != greeting.members.len() => {
                Err(Failure::Refused(miscount(*ranks as usize, greeting.members.len())))
            }
            _ => Ok(greeting),
        }
    }

    /// Ends every process that is left, and says what went wrong.
    fn fatal(&mut self) -> Failure {
        Failure::Fatal(self.launcher.take().map_or("the ranks have ended".into(), Launcher::post_mortem))
    }

    fn has_ended(&mut self) -> bool {
        self.launcher.as_mut().is_some_and(Launcher::has_a_death)
    }

    fn receive(&mut self, is_worth_waiting: impl Fn(&Cluster) -> Outcome<()>) -> Outcome<Vec<u8>> {
        loop {
            match self.line.receive(LIFE_CHECK) {
                Ok(message) => return Ok(message),
                Err(Silence::SoFar) if !self.has_ended() => is_worth_waiting(self)?,
                Err(_) => return Err(self.fatal()),
            }
        }
    }

    fn flush(&mut self) -> Outcome<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let mut rest = &waiting[..];
        while !rest.is_empty() {
            match self.line.send_some(&mut rest, LIFE_CHECK) {
                Ok(()) => {}
                Err(Silence::SoFar) if !self.has_ended() => {}
                Err(_) => return Err(self.fatal()),
            }
        }
        Ok(())
    }

    fn queue(&mut self, order: &Order) -> Outcome<()> {
        self.waiting.extend(encoded(order));
        self.is_drained = false;
        if self.waiting.len() >= BYTES_IN_A_BATCH { self.flush() } else { Ok(()) }
    }

    fn call(&mut self, order: &Order) -> Reply {
        self.queue(order).and_then(|()| self.flush())?;
        self.reply()
    }

    fn reply(&mut self) -> Reply {
        let reply: Reply = decoded(&self.receive(|_| Ok(()))?)?;
        if matches!(reply, Err(Failure::Abandoned) | Ok(Answer::Report(Report { is_halted: true, .. }))) {
            self.is_troubled.store(true, SeqCst);
        }
        reply
    }

    fn report(&mut self, order: &Order) -> Outcome<Report> {
        self.call(order).and_then(report_in)
    }

    pub fn task(&mut self, task: Task) -> Reply {
        let (wants_answer, stops) = (task.wants_answer(), matches!(task, Task::Stop));
        if wants_answer && !stops {
            return self.call(&Order::Task(task));
        }
        self.queue(&Order::Task(task))?;
        if stops {
            self.flush()?;
            self.launcher.take().into_iter().for_each(Launcher::wait_to_end);
        }
        Ok(Answer::Done)
    }

    /// The ranks go through it by themselves, so a loop's launches stay off the wire.
    pub fn replay(&mut self, replay: Replay) -> Reply {
        self.call_and_drain(&Order::Replay(replay))
    }

    /// For an order that a wait will follow. Asking for the report now saves a trip through the launcher.
    fn call_and_drain(&mut self, order: &Order) -> Reply {
        self.queue(order)?;
        let reply = self.call(&Order::Drain);
        if !matches!(reply, Err(Failure::Fatal(_))) {
            let report = self.reply().and_then(report_in)?;
            self.reports.push(report);
            self.is_drained = true;
        }
        reply
    }
}

fn decoded<T: DeserializeOwned>(message: &[u8]) -> Outcome<T> {
    postcard::from_bytes(message).map_err(|error| Failure::Fatal(format!("the launcher damaged a message: {error}")))
}

fn report_in(answer: Answer) -> Outcome<Report> {
    if let Answer::Report(report) = answer { Ok(report) } else { Err(wrong_answer()) }
}

fn wrong_answer() -> Failure {
    Failure::Fatal("the ranks gave an answer of the wrong kind".into())
}

impl Backend for Cluster {
    fn cluster(&mut self) -> Option<&mut Cluster> {
        Some(self)
    }

    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()> {
        let Code::Ir(kernel) = code else { return Err(Failure::Fatal("a cluster takes only the IR".into())) };
        self.call(&Order::Load(program, kernel)).map(drop)
    }

    /// The ranks take memory when they know which parts each needs.
    fn allocate(&mut self, storage: StorageId, bytes: usize) -> Outcome<()> {
        self.queue(&Order::Allocate(storage, bytes as u64))
    }

    /// The runtime clears and copies only whole vectors.
    fn clear(&mut self, to: Spot, _bytes: usize) -> Outcome<()> {
        self.queue(&Order::Clear(to.storage))
    }

    fn copy(&mut self, from: Spot, to: Spot, _bytes: usize) -> Outcome<()> {
        self.call(&Order::Copy(from.storage, to.storage)).map(drop)
    }

    fn free(&mut self, storage: StorageId) -> Outcome<()> {
        self.queue(&Order::Free(storage))
    }

    fn write(&mut self, Spot { storage, offset }: Spot, bytes: &[u8]) -> Outcome<()> {
        self.call(&Order::Overwrite(storage, offset as u64..(offset + bytes.len()) as u64))?;
        let mut pieces = bytes.chunks(BYTES_IN_A_TRANSFER).zip((offset as u64..).step_by(BYTES_IN_A_TRANSFER));
        pieces.try_for_each(|(piece, start)| self.queue(&Order::Put(storage, start, piece.to_vec())))
    }

    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        for (piece, start) in bytes.chunks_mut(BYTES_IN_A_TRANSFER).zip((offset as u64..).step_by(BYTES_IN_A_TRANSFER))
        {
            let call = if piece.len() < BYTES_IN_A_TRANSFER { Cluster::call_and_drain } else { Cluster::call };
            match call(self, &Order::Get(storage, start..start + piece.len() as u64))? {
                Answer::Fetched(Some(own)) if own.len() == piece.len() => piece.copy_from_slice(&own),
                _ => return Err(wrong_answer()),
            }
        }
        Ok(())
    }

    fn launch(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        self.queue(&Order::Launch(launch.clone()))
    }

    /// The ranks have one queue, so the runtime's take turns.
    fn switch(&mut self, _queue: Queue) -> Outcome<()> {
        Ok(())
    }

    fn wait_for(&mut self, _mark: usize) -> Outcome<()> {
        Ok(())
    }

    fn finish_queue(&mut self) -> Outcome<()> {
        self.is_stopped().map(drop)
    }

    fn is_stopped(&mut self) -> Outcome<bool> {
        Ok(matches!(self.call(&Order::Finish)?, Answer::Flag(true)))
    }

    fn is_stopped_when_finished(&mut self) -> Outcome<bool> {
        self.is_stopped()
    }

    fn pause(&mut self) -> Outcome<()> {
        self.flush()
    }

    fn drain(&mut self, report: &mut Report) -> Outcome<()> {
        if !std::mem::take(&mut self.is_drained) {
            let report = self.report(&Order::Drain)?;
            self.reports.push(report);
        }
        for mut own in self.reports.drain(..) {
            own.kernels.into_iter().for_each(|(program, milliseconds)| report.add_kernel_time(program, milliseconds));
            own.traffic.into_iter().for_each(|own| report.traffic.get_or_insert_default().add(*own));
            report.refused = report.refused.take().or(own.refused);
            report.warnings.append(&mut own.warnings);
            report.compile += own.compile;
            report.is_halted |= own.is_halted;
        }
        Ok(())
    }

    fn most_threads_in_flight(&self) -> u64 {
        1 << 32
    }

    /// After a fault on another device, the launches that the ranks have been sent already run to their ends.
    fn stopper(&self) -> Stopper {
        let (interrupt, is_troubled) = (self.line.interrupter(), self.is_troubled.clone());
        Box::new(move |launch| {
            if launch == INTERRUPTED {
                is_troubled.store(true, SeqCst);
                interrupt();
            }
        })
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        if self.is_troubled.swap(false, SeqCst) { Ok(self.report(&Order::TakeFault)?.fault) } else { Ok(None) }
    }
}
