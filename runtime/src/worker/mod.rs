//! The worker process: it takes requests in order, and hands them to one back end.

mod order;
mod printed;
mod stop;

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use order::Order;
use printed::Printed;
pub use stop::Stop;

use crate::StorageId;
use crate::backend::{self, Backend, Nvrtc, Outcome};
use crate::platform::SharedMemory;
use crate::protocol::{Answer, Failure, Peek, Queue, Reply, Report, Request};
use crate::wire::Wire;

/// Deeper queues can block in the driver, where a stop cannot pass them.
const MOST_LAUNCHES_IN_FLIGHT: u32 = 512;

/// Serves the socket on standard input until the parent closes it.
pub fn serve_as_worker() -> io::Result<()> {
    crate::platform::name_this_process("spoc-worker");
    crate::platform::volunteer_for_lack_of_memory(500);
    let wire = Wire::accept(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut worker = Worker {
        wire,
        stop: Stop::default(),
        backend: None,
        nvrtc: Nvrtc::default(),
        host_copies: HashMap::new(),
        report: Report::default(),
        printed: None,
        in_flight: (0, 0),
        queue: 0,
        order: Order::default(),
    };
    loop {
        let Some(request) = worker.wire.pop::<Request>()? else {
            if let Some(Err(failure)) = worker.backend.as_mut().map(|backend| backend.pause()) {
                return worker.reply(&Err(fatal(failure)));
            }
            if !worker.wire.spin_briefly() && worker.wire.sleep(Duration::MAX).is_err() {
                return Ok(());
            }
            continue;
        };
        let wants_answer = request.wants_answer();
        match worker.serve(request) {
            Err(failure) if !wants_answer => return worker.reply(&Err(fatal(failure))),
            reply if wants_answer => worker.reply(&reply)?,
            _ => {}
        }
    }
}

fn fatal(failure: Failure) -> Failure {
    Failure::Fatal(crate::runtime::refusal(failure).to_string())
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Fatal(error.to_string())
    }
}

struct Worker {
    wire: Wire,
    stop: Stop,
    backend: Option<Box<dyn Backend>>,
    nvrtc: Nvrtc,
    host_copies: HashMap<StorageId, SharedMemory>,
    report: Report,
    /// Once a device is open.
    printed: Option<Printed>,
    /// Launches, and their threads, since the device was last idle.
    in_flight: (u32, u64),
    queue: Queue,
    order: Order,
}

impl Worker {
    fn reply(&mut self, reply: &Reply) -> io::Result<()> {
        self.wire.push(reply)?;
        while let Err(error) = self.wire.send() {
            if error.kind() == io::ErrorKind::WouldBlock { self.wire.wait_for_room() } else { Err(error) }?;
        }
        Ok(())
    }

    fn serve(&mut self, request: Request) -> Reply {
        match request {
            Request::Watch => self.stop.watch(self.wire.pop_descriptor()?),
            Request::List(kind) => return backend::list(kind).map(Answer::Devices),
            Request::Nvrtc(job) => return self.nvrtc.compile(&job).map(Answer::Compiled),
            Request::WarmNvrtc(target) => self.nvrtc.warm_up(target),
            Request::Open { kind, index, is_gpu } => {
                self.wire.serves_a_gpu = is_gpu;
                let backend = self.backend.insert(backend::open(kind, index, &self.stop)?);
                self.stop.on_stop(backend.stopper());
                self.printed = Printed::capture().ok();
            }
            for_device => return self.serve_device(for_device),
        }
        Ok(Answer::Done)
    }

    fn serve_device(&mut self, request: Request) -> Reply {
        let backend = self.backend.as_deref_mut().ok_or_else(|| Failure::Fatal("no device is open".into()))?;
        let is_full =
            self.in_flight.0 >= MOST_LAUNCHES_IN_FLIGHT || self.in_flight.1 >= backend.most_threads_in_flight();
        let may_block = match &request {
            Request::Free(storage) => self.host_copies.contains_key(storage),
            other => matches!(
                other,
                Request::Load(..) | Request::Pin(_) | Request::CanStop | Request::Download(..) | Request::Sync { .. }
            ),
        };
        // Read in its queue, a result costs no second wait.
        if let Request::Sync { peek: Some(Peek { storage, offset, bytes }), .. } = request {
            self.order.admit(backend, storage, false)?;
            self.report.peeked = vec![0; bytes];
            backend.read(storage, offset, &mut self.report.peeked)?;
        }
        if is_full || may_block {
            backend.drain(&mut self.report)?;
            self.order.forget();
            self.in_flight = (0, 0);
        }
        let mut admit = |backend: &mut dyn Backend, storage, writes| {
            self.order.enter(backend, self.queue)?;
            self.order.admit(backend, storage, writes)
        };
        match request {
            Request::Load(program, code) => backend.load(program, code)?,
            Request::CanStop => return backend.can_stop().map(Answer::Flag),
            Request::Attach(storage) => {
                let memory = SharedMemory::open(self.wire.pop_descriptor()?)?;
                self.host_copies.extend(backend.adopt(storage, memory).map(|unwanted| (storage, unwanted)));
            }
            Request::UseQueue(queue) => self.queue = queue,
            Request::Allocate { storage, bytes, zeroed, is_result, .. } => {
                admit(backend, storage, true)?;
                if !(is_result && backend.place_result(storage, bytes as usize)) {
                    backend.allocate(storage, bytes as usize, zeroed)?;
                }
            }
            Request::Clear(storage, bytes) => {
                admit(backend, storage, true)?;
                backend.clear(storage, bytes)?;
            }
            Request::Copy { from, to, bytes } => {
                admit(backend, from, false)?;
                admit(backend, to, true)?;
                backend.copy(from, to, bytes)?;
            }
            Request::Occupancy(program) => return backend.occupancy(program).map(Answer::Occupancy),
            Request::Finish(queue) => {
                self.order.enter(backend, queue)?;
                backend.finish_queue()?;
                return Ok(Answer::Flag(self.report.refused.is_some() || backend.is_stopped()?));
            }
            Request::Pin(storage) => backend.pin(storage, backend::held(&mut self.host_copies, storage)?),
            Request::Upload(storage, bytes) => {
                admit(backend, storage, true)?;
                backend.finish_queue()?;
                let memory = backend::held(&mut self.host_copies, storage)?;
                self.report.upload += timed(|| {
                    backend.pin(storage, memory);
                    backend.write(storage, &memory.bytes()[..bytes])
                })?;
            }
            Request::Download(storage, bytes) => {
                let memory = backend::held(&mut self.host_copies, storage)?;
                self.report.download += timed(|| backend.read(storage, 0, &mut memory.bytes_mut()[..bytes]))?;
            }

            Request::Free(storage) => {
                self.order.free(backend, storage)?;
                self.host_copies.remove(&storage);
            }
            Request::Launch(launch) if self.stop.skips(launch.number) || self.report.refused.is_some() => {}
            Request::Launch(launch) => {
                launch.vectors.iter().try_for_each(|(storage, writes)| admit(backend, *storage, *writes))?;
                self.order.enter(backend, self.queue)?;
                self.in_flight = (self.in_flight.0 + 1, self.in_flight.1.saturating_add(launch.threads));
                match backend.launch(&launch) {
                    Err(Failure::Refused(why)) => self.report.refused = Some((launch.number, why)),
                    other => other?,
                }
            }
            Request::Sync { stops, may_have_failed, .. } => {
                let take_fault =
                    |was_stopped| if may_have_failed || was_stopped { backend.take_fault() } else { Ok(None) };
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

fn timed(work: impl FnOnce() -> Outcome<()>) -> Outcome<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}
