//! Carries out commands in order, on one back end. It does not know how they reach it.

mod host_copies;
mod milestones;
mod order;
mod printed;
pub(crate) mod replay;

use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

use host_copies::HostCopies;
use milestones::Milestones;
use order::Order;
use printed::Printed;

use crate::backend::{self, Backend, Nvrtc, Outcome, Spot};
use crate::cluster::Start;
use crate::cluster::control::Cluster;
use crate::platform::SharedMemory;
use crate::protocol::{Answer, Command, Failure, Peek, Queue, Reply, Report};
use crate::stop::Stop;
use crate::{Kind, StorageId};

/// The most launches to queue in the driver. With more, the driver may block, and a stop could not get past them.
const MOST_LAUNCHES_IN_FLIGHT: u32 = 512;

/// The descriptors of shared memory that travel beside commands and replies.
pub trait Descriptors {
    fn take(&mut self) -> io::Result<OwnedFd>;
    fn give(&mut self, descriptor: OwnedFd) -> io::Result<()>;
}

/// What is done with the process's standard output, to which drivers write what kernels in C print.
#[derive(Clone, Copy, PartialEq)]
pub enum StandardOutput {
    Captured,
    LeftAlone,
}

fn fatal(failure: Failure) -> Failure {
    Failure::Fatal(crate::runtime::refusal(failure).to_string())
}

/// What is left undone if the driver refuses a queued command.
enum Casualty {
    Launch(u32),
    Fill(StorageId),
    Other,
}

impl Casualty {
    fn of(command: &Command) -> Casualty {
        match *command {
            Command::Launch(ref launch) => Casualty::Launch(launch.number),
            Command::Upload(storage, _) | Command::Clear(storage, _) => Casualty::Fill(storage),
            _ => Casualty::Other,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Fatal(error.to_string())
    }
}

pub struct Executor {
    output: StandardOutput,
    stop: Stop,
    backend: Option<Box<dyn Backend>>,
    nvrtc: Nvrtc,
    host_copies: HostCopies,
    report: Report,
    /// Captures what kernels in C print. It is set when a device is opened.
    printed: Option<Printed>,
    /// How many launches, and how many threads in all, have been queued since the device was last idle.
    in_flight: (u32, u64),
    queue: Queue,
    order: Order,
    milestones: Option<Milestones>,
}

impl Executor {
    pub fn new(stop: Stop, output: StandardOutput) -> Executor {
        Executor {
            output,
            stop,
            backend: None,
            nvrtc: Nvrtc::default(),
            host_copies: HostCopies::default(),
            report: Report::default(),
            printed: None,
            in_flight: (0, 0),
            queue: 0,
            order: Order::default(),
            milestones: None,
        }
    }

    /// Carries out a command. A queued command gets no reply unless it fails fatally. No command may follow a fatal
    /// reply.
    pub fn execute(&mut self, command: Command, descriptors: &mut dyn Descriptors) -> Option<Reply> {
        let (wants_answer, casualty) = (command.wants_answer(), Casualty::of(&command));
        self.on_this_thread(|own| match own.serve(command, descriptors) {
            reply if wants_answer => Some(reply),
            Ok(_) => None,
            Err(failure) => own.put_in_report(failure, casualty).err().map(|failure| Err(fatal(failure))),
        })
        .unwrap_or_else(|failure| Some(Err(failure)))
    }

    /// In the caller's process, each command may come on another thread, which may be using another GPU.
    fn on_this_thread<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Outcome<T> {
        let must_leave = self.backend.as_mut().map_or(Ok(false), |own| own.enter_thread()).map_err(fatal)?;
        let result = work(self);
        self.backend.iter_mut().filter(|_| must_leave).for_each(|own| own.leave_thread());
        Ok(result)
    }

    /// Starts whatever the back end has held back. Call this when no more commands are waiting. Any failure is fatal.
    pub fn flush(&mut self) -> Outcome<()> {
        self.on_this_thread(|own| own.backend.iter_mut().try_for_each(|backend| backend.pause()))?.map_err(fatal)
    }

    /// Records the driver's refusal of a queued command, for the next sync to report. The executor goes on if the
    /// device can still finish its queued work.
    fn put_in_report(&mut self, failure: Failure, casualty: Casualty) -> Outcome<()> {
        if matches!(failure, Failure::Fatal(_)) {
            return Err(failure);
        }
        let why = crate::runtime::refusal(failure).to_string();
        match casualty {
            Casualty::Launch(number) => self.report.refused = Some((number, why)),
            Casualty::Fill(storage) => {
                self.report.unfilled.push(storage);
                self.report.trouble.get_or_insert(why);
            }
            Casualty::Other => _ = self.report.trouble.get_or_insert(why),
        }
        self.drain()
    }

    fn drain(&mut self) -> Outcome<()> {
        self.backend.iter_mut().try_for_each(|backend| backend.drain(&mut self.report))?;
        self.order.forget();
        self.milestones.iter().for_each(Milestones::note_idle);
        self.in_flight = (0, 0);
        Ok(())
    }

    fn serve(&mut self, command: Command, descriptors: &mut dyn Descriptors) -> Reply {
        match command {
            Command::List(kind) => return backend::list(kind),
            Command::Nvrtc(job) => return self.nvrtc.compile(&job).map(Answer::Compiled),
            Command::WarmNvrtc(target) => self.nvrtc.warm_up(target),
            Command::StartCluster(starting) => {
                let socket = matches!(starting.0, Start::Join).then(|| descriptors.take()).transpose()?;
                let (cluster, device) = Cluster::start(starting, socket, &self.stop)?;
                self.stop.on_stop(self.backend.insert(Box::new(cluster)).stopper());
                return Ok(Answer::Devices(vec![device]));
            }
            Command::Open { kind: Kind::Mpi, .. } => {}
            Command::Open { kind, index, is_gpu } => {
                self.host_copies.are_write_protected = kind == Kind::OpenCl && !is_gpu;
                let backend = self.backend.insert(backend::open(kind, index, &self.stop)?);
                self.stop.on_stop(backend.stopper());
                if self.output == StandardOutput::Captured {
                    self.printed = Printed::capture().ok();
                }
            }
            for_device => return self.serve_device(for_device, descriptors),
        }
        Ok(Answer::Done)
    }

    fn serve_device(&mut self, command: Command, descriptors: &mut dyn Descriptors) -> Reply {
        let most_threads = opened(&mut self.backend)?.most_threads_in_flight();
        let is_full = self.in_flight.0 >= MOST_LAUNCHES_IN_FLIGHT || self.in_flight.1 >= most_threads;
        let may_block = match &command {
            Command::Free(storage) => self.host_copies.has(*storage),
            other => matches!(
                other,
                Command::Load(..) | Command::Pin(_) | Command::CanStop | Command::Download(..) | Command::Sync { .. }
            ),
        };
        if let Command::Sync { peek: Some(peek), .. } = command {
            read_part(opened(&mut self.backend)?, &mut self.order, peek, &mut self.report.peeked)
                .or_else(|failure| self.put_in_report(failure, Casualty::Other))?;
        }
        if is_full || may_block {
            self.drain()?;
        }
        let backend = opened(&mut self.backend)?;
        let has_refused = self.report.refused.is_some() || self.report.trouble.is_some();
        let mut admit = |backend: &mut dyn Backend, storage, writes| {
            self.order.enter(backend, self.queue)?;
            self.order.admit(backend, storage, writes)
        };
        match command {
            Command::Load(program, code) => backend.load(program, code)?,
            Command::CanStop => return backend.can_stop().map(Answer::Flag),
            Command::Attach(storage, extent) => {
                self.host_copies.attach(backend, storage, extent, descriptors.take()?)?
            }
            Command::UseQueue(queue) => self.queue = queue,
            Command::Allocate(storage, bytes) => {
                admit(backend, storage, true)?;
                backend.allocate(storage, bytes)?;
            }
            Command::PlaceResult(storage) => backend.place_result(storage)?,
            Command::Borrow { storage, start, bytes } => backend.borrow(storage, start, bytes)?,
            Command::Address(storage) => return backend.shared()?.address_of(storage).map(Answer::Address),
            Command::UseStream(stream) => {
                self.order.enter(backend, 0)?;
                backend.shared()?.use_stream(stream)?;
            }
            Command::HoldStream(stream) => {
                self.order.enter(backend, 0)?;
                backend.shared()?.hold_stream(stream)?;
            }
            Command::FinishAll => backend.shared()?.finish_all()?,
            Command::CreateSlab(slab, bytes) => {
                descriptors.give(backend.slabs()?.create_slab(slab, bytes as usize)?)?
            }
            Command::ImportSlab(slab, bytes) => {
                backend.slabs()?.import_slab(slab, bytes as usize, descriptors.take()?)?
            }
            Command::ReleaseSlabs(slabs) => slabs.into_iter().try_for_each(|id| backend.slabs()?.release_slab(id))?,
            Command::Place(storage, extent) => backend.slabs()?.place(storage, extent)?,
            Command::Move(storage, to) => {
                admit(backend, storage, true)?;
                backend.slabs()?.relocate(storage, to)?;
            }
            Command::EndPhrase => backend.end_phrase(),
            Command::Clear(storage, bytes) => {
                admit(backend, storage, true)?;
                backend.clear(Spot::at(storage, 0), bytes)?;
            }
            Command::Copy { from, to, bytes } => {
                admit(backend, from, false)?;
                admit(backend, to, true)?;
                backend.copy(Spot::at(from, 0), Spot::at(to, 0), bytes)?;
            }
            Command::Occupancy(program) => return backend.occupancy(program).map(Answer::Occupancy),
            Command::ShareMilestones => {
                self.milestones = Some(Milestones::new(SharedMemory::open(descriptors.take()?)?))
            }
            Command::Milestone { number, is_urgent } => {
                self.milestones.iter_mut().try_for_each(|own| own.pass(backend, number, is_urgent))?
            }
            Command::Finish(queue) => {
                self.order.enter(backend, queue)?;
                return Ok(Answer::Flag(backend.is_stopped_when_finished()? || has_refused));
            }
            Command::Fetch(queue, peek) => {
                let mut fetched = vec![];
                self.order.enter(backend, queue)?;
                read_part(backend, &mut self.order, peek, &mut fetched)?;
                return Ok(Answer::Fetched((!has_refused && !backend.is_stopped()?).then_some(fetched)));
            }
            Command::Cluster(task) if let Some(cluster) = backend.cluster() => return cluster.task(task),
            Command::Replay(replay) if let Some(cluster) = backend.cluster() => return cluster.replay(replay),
            Command::Replay(replay) => {
                self.order.enter(backend, self.queue)?;
                return replay::run(&mut (backend, &self.stop), replay).map(Answer::Replayed);
            }
            Command::Pin(storage) => backend.pin(storage, self.host_copies.get(storage)?),
            Command::Upload(storage, bytes) => {
                admit(backend, storage, true)?;
                backend.finish_queue()?;
                let memory = self.host_copies.get(storage)?;
                self.report.upload += timed(|| {
                    backend.pin(storage, memory);
                    backend.write(Spot::at(storage, 0), &memory.bytes()[..bytes])
                })?;
            }
            Command::Download(storage, bytes) => {
                let read = |memory: &mut [u8]| backend.read(storage, 0, &mut memory[..bytes]);
                self.report.download += timed(|| self.host_copies.write(storage, read))?;
            }
            Command::Free(storage) => {
                self.order.free(backend, storage)?;
                self.host_copies.detach(storage);
            }
            Command::Launch(launch) if self.stop.skips(launch.number) => {}
            Command::Launch(launch) if has_refused => {
                let first_skipped = self.report.trouble.clone().map(|why| (launch.number, why));
                self.report.refused = self.report.refused.take().or(first_skipped);
            }
            Command::Launch(launch) => {
                launch.vectors.iter().try_for_each(|(storage, writes)| admit(backend, *storage, *writes))?;
                self.order.enter(backend, self.queue)?;
                self.in_flight = (self.in_flight.0 + 1, self.in_flight.1.saturating_add(launch.threads));
                backend.launch(&launch)?;
            }
            Command::Sync { stops, may_have_failed, .. } => {
                // After a refusal, the status is read to confirm that the device still works.
                let must_look = may_have_failed || has_refused || self.report.is_halted;
                let take_fault = |was_stopped| if must_look || was_stopped { backend.take_fault() } else { Ok(None) };
                self.report.fault = self.stop.clear_after(stops, take_fault)?;
                self.report.printed = self
                    .printed
                    .as_mut()
                    .filter(|_| may_have_failed)
                    .map(Printed::take)
                    .transpose()?
                    .unwrap_or_default();
                return Ok(Answer::Report(std::mem::take(&mut self.report)));
            }
            other => return Err(Failure::Fatal(format!("{other:?} is not for a device"))),
        }
        Ok(Answer::Done)
    }
}

fn opened(backend: &mut Option<Box<dyn Backend>>) -> Outcome<&mut dyn Backend> {
    match backend {
        Some(backend) => Ok(backend.as_mut()),
        None => Err(Failure::Fatal("no device is open".into())),
    }
}

/// The read is queued behind the work, so that fetching a result needs no second wait.
fn read_part(backend: &mut dyn Backend, order: &mut Order, part: Peek, bytes: &mut Vec<u8>) -> Outcome<()> {
    order.admit(backend, part.storage, false)?;
    *bytes = vec![0; part.bytes];
    backend.read(part.storage, part.offset, bytes)
}

fn timed(work: impl FnOnce() -> Outcome<()>) -> Outcome<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}
