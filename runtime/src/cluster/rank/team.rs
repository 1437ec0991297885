//! The state of one rank, and its part in each order.
//!
//! Two kinds of failure are kept apart. One that every rank has agreed on is an answer. Any other would leave the ranks out
//! of step, so it ends the job.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use sarek::ir::status::Fault;
use sarek::ir::{Kernel, Space, Stmt};
use sarek::pipeline::Pipeline;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::alarm::Alarm;
use super::deal::{Dealing, Program, Terms};
use super::local::Local;
use super::parts::Part;
use crate::backend::Outcome;
use crate::cluster::directory::Directory;
use crate::cluster::mpi::Communicator;
use crate::cluster::orders::{Member, Order, Traffic};
use crate::executor::replay::{self, Replayer};
use crate::protocol::{Answer, Failure, ProgramId, Reply, Report, Work};
use crate::{Interrupt, StorageId, platform};

/// After a fault, the other ranks have this long to end the same launch, in case one has a fault in a lower thread.
const TIME_TO_FIND_FAULTS: Duration = Duration::from_millis(500);

pub struct Team {
    pub(super) world: Communicator,
    pub(super) local: Local,
    pub alarm: Alarm,
    /// It stops the compiler.
    interrupt: Interrupt,
    pub(super) parts: HashMap<StorageId, Part>,
    pub(super) directories: HashSet<Rc<Directory>>,
    pub(super) programs: HashMap<ProgramId, Rc<Program>>,
    pub(super) deals: HashMap<(ProgramId, Terms), Rc<Dealing>>,
    pub(super) nowhere: Option<StorageId>,
    /// The ranks have agreed to skip every launch, until the fault is taken.
    pub(super) is_halted: bool,
    pub(super) refused: Option<(u32, String)>,
    pub(super) not_dealt: Option<Fault>,
    /// Those of lower ranks, in the latest launch that could fail.
    pub(super) threads_before: u64,
    /// These two are this rank's, since the last report.
    pub(super) traffic: Traffic,
    pub(super) communication: Duration,
}

impl Team {
    pub fn new(world: Communicator, local: Local, alarm: Alarm, interrupt: Interrupt) -> Team {
        let (parts, directories, programs, deals, traffic, communication) = Default::default();
        let (nowhere, refused, not_dealt, is_halted, threads_before) = Default::default();
        Team {
            world,
            local,
            alarm,
            interrupt,
            parts,
            directories,
            programs,
            deals,
            nowhere,
            is_halted,
            refused,
            not_dealt,
            threads_before,
            traffic,
            communication,
        }
    }

    pub fn obey(&mut self, order: Order) -> Outcome<Reply> {
        match order {
            Order::Allocate(storage, bytes) => self.add_part(storage, bytes),
            Order::Free(storage) => self.remove_part(storage)?,
            Order::Clear(storage) => self.change_directory(storage, Directory::emptied)?,
            Order::Launch(launch) => self.run(&launch)?,
            Order::Put(storage, offset, bytes) => self.put(storage, offset, &bytes)?,
            Order::Load(program, kernel) => return self.load(program, kernel),
            Order::Overwrite(storage, range) => return self.overwrite(storage, &range).map(done),
            Order::Get(storage, range) => return Ok(Ok(Answer::Fetched(Some(self.get(storage, &range)?)))),
            Order::Copy(from, to) => return self.copy(from, to).map(done),
            Order::Replay(replay) => return Ok(Ok(Answer::Replayed(replay::run(self, replay)?))),
            Order::Finish => return Ok(Ok(Answer::Flag(self.vote_to_halt()?))),
            Order::Drain => return Ok(Ok(Answer::Report(self.drain()?))),
            Order::TakeFault => {
                return Ok(Ok(Answer::Report(Report { fault: self.take_fault()?, ..Report::default() })));
            }
            Order::Task(task) => return self.do_task(task),
        }
        Ok(Ok(Answer::Done))
    }

    pub fn census(&self) -> Vec<Member> {
        let Local { info, bytes_in_use, .. } = &self.local;
        let (host, process, device) = (platform::host_name(), std::process::id(), [info.selector(), info.name.clone()]);
        self.world.gather(Member { host, process, device, bytes_in_use: *bytes_in_use })
    }

    /// Gives every rank the error of the first that has one.
    pub(super) fn agree<E: Serialize + DeserializeOwned>(&mut self, own: Result<(), E>) -> Result<(), (usize, E)> {
        if self.world.size > 1 && self.world.sums(&[own.is_err().into()], |_| {})[0] == 0 {
            return Ok(());
        }
        self.world.gather(own).into_iter().enumerate().try_for_each(|(rank, own)| own.map_err(|error| (rank, error)))
    }

    /// Waits for every rank's device. If any has failed or been stopped, all of them halt.
    pub(super) fn vote_to_halt(&mut self) -> Outcome<bool> {
        let has_failed = self.local.backend.is_stopped_when_finished()? && !self.alarm.is_raised();
        let (started, mut is_patient) = (Instant::now(), has_failed);
        self.is_halted |= has_failed || self.alarm.is_raised();
        if self.world.size > 1 {
            let hurry = |waited| {
                if waited > TIME_TO_FIND_FAULTS && std::mem::take(&mut is_patient) {
                    self.alarm.sound();
                }
            };
            self.is_halted = self.world.sums(&[self.is_halted.into()], hurry)[0] > 0;
            self.traffic.votes += 1;
            self.communication += started.elapsed();
        }
        Ok(self.is_halted)
    }

    fn load(&mut self, id: ProgramId, kernel: Kernel) -> Outcome<Reply> {
        let (mut own, mut offsets, mut deciding) = (kernel.clone(), vec![], vec![]);
        if self.world.size > 1 {
            offsets = Pipeline::default().for_one_rank(&mut own).map_err(|bug| Failure::Fatal(bug.message))?;
            deciding = sarek::passes::footprint_params(&kernel);
        }
        let loaded = match self.local.load(id, &own) {
            Err(fatal @ Failure::Fatal(_)) => return Err(fatal),
            other => other,
        };
        let vectors = kernel.buffers.iter().filter(|buffer| buffer.space == Space::Vector);
        let vectors = vectors.map(|buffer| (buffer.name.clone(), buffer.layout.clone())).collect();
        let can_fail = kernel.body.iter().any(Stmt::holds_check);
        self.deals.retain(|(program, _), _| *program != id);
        self.programs.insert(id, Rc::new(Program { kernel, offsets, deciding, can_fail, vectors }));
        Ok(self.agree(loaded).map(|()| Answer::Done).map_err(|(_, failure)| failure))
    }

    /// The kernels' times are those of the slowest rank.
    fn drain(&mut self) -> Outcome<Report> {
        let mut own = Report { refused: self.refused.take(), ..Report::default() };
        own.is_halted = self.local.backend.is_stopped_when_finished()? || self.is_halted || self.alarm.is_raised();
        self.local.backend.drain(&mut own)?;
        let work = own.kernels.iter().map(|(_, milliseconds)| milliseconds).sum();
        let times = vec![[work, std::mem::take(&mut self.communication).as_secs_f64() * 1e3]];
        own.traffic = Some(Box::new(Traffic { times, ..std::mem::take(&mut self.traffic) }));

        let mut all = self.world.gather(own);
        let each: Vec<_> = all.iter_mut().filter_map(|own| own.traffic.take()).map(|own| *own).collect();
        let traffic = Traffic {
            times: each.iter().flat_map(|own| own.times.iter().copied()).collect(),
            bytes: each.iter().map(|own| own.bytes).sum(),
            messages: each.iter().map(|own| own.messages).sum(),
            ..each[0].clone()
        };
        self.is_halted = all.iter().any(|own| own.is_halted);
        if !self.is_halted {
            self.parts.values_mut().for_each(|own| own.was_repeated = false);
        }
        Ok(Report {
            refused: all.iter().filter_map(|own| own.refused.clone()).min_by_key(|(launch, _)| *launch),
            is_halted: self.is_halted,
            has_abandoned_work: false,
            ..Report { traffic: Some(Box::new(traffic.clone())), ..all.swap_remove(traffic.slowest()) }
        })
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        let was_stopped = self.alarm.is_raised();
        let own = self.alarm.clear(self.world, || self.local.backend.take_fault())?;
        let own = own.map(|own| Fault { thread: own.thread + self.threads_before, ..own }).or(self.not_dealt.take());
        let all = self.world.gather((own, was_stopped));
        (self.is_halted, self.not_dealt) = (false, None);
        self.interrupt.clear();

        // A stop reaches the ranks at different moments, so those that repeated a launch may not all have done so.
        let repeated: Vec<_> = self
            .parts
            .iter_mut()
            .filter_map(|(id, own)| std::mem::take(&mut own.was_repeated).then_some(*id))
            .collect();
        if all.iter().any(|(fault, was_stopped)| *was_stopped || fault.is_some()) {
            repeated.into_iter().try_for_each(|storage| self.change_directory(storage, Directory::without_copies))?;
        }
        Ok(all.into_iter().filter_map(|(fault, _)| fault).min_by_key(Fault::rank))
    }
}

pub fn done(outcome: Result<(), String>) -> Reply {
    outcome.map(|()| Answer::Done).map_err(Failure::Refused)
}

impl Replayer for Team {
    fn prepare(&mut self, batch: &[Work]) -> Outcome<bool> {
        let ready = |work: &Work| match work {
            Work::Launch(launch) if self.world.size == 1 => self.ready_launch(launch).map(Work::Launch),
            _ => None,
        };
        batch
            .iter()
            .map(ready)
            .collect::<Option<Vec<_>>>()
            .map_or(Ok(false), |own| self.local.backend.prepare_batch(&own))
    }

    fn start_prepared(&mut self) -> Outcome<()> {
        self.local.backend.launch_batch()
    }

    fn start(&mut self, work: &Work) -> Outcome<()> {
        match work {
            Work::Launch(launch) => self.run(launch),
            Work::Clear(storage, _) => self.change_directory(*storage, Directory::emptied),
        }
    }

    fn is_stopped_when_finished(&mut self) -> Outcome<bool> {
        self.vote_to_halt()
    }
}
