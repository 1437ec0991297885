//! The runtime's record of one open device: what it holds, and what it has been asked to do.

use std::any::Any;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use sarek::ir::status::Fault;

use crate::cluster::orders::Task;
use crate::link::{Broken, Link};
use crate::milestone::Milestones;
use crate::placement::DeviceId;
use crate::pool::Spare;
use crate::protocol::{Answer, Command, Peek, ProgramId, Report, WHOLE_BATCH};
use crate::safeguard::Safeguard;
use crate::unconfirmed::{Fill, Unconfirmed};
use crate::{DeviceInfo, Observed, Queue, StorageId, Timings};

/// How long a worker has to obey a stop before it is killed, if it has no data to move first.
const GRACE: Duration = Duration::from_millis(700);
/// Killing a cluster's worker costs every vector there.
pub(crate) const CLUSTER_GRACE: Duration = Duration::from_secs(15);
/// NVIDIA's OpenCL answers no call during a part of a compilation, and killing the worker would lose its vectors.
const COMPILER_GRACE: Duration = Duration::from_secs(60);
/// A slow transfer's rate.
const BYTES_PER_SECOND: f64 = 5e8;

pub(crate) struct Pending {
    pub number: u32,
    pub queue: Queue,
    pub tag: Rc<dyn Any>,
    pub writes: Vec<StorageId>,
    /// Its queue was seen to finish, though the device has not been synced.
    pub is_done: bool,
}

/// What a device has done since its last sync.
#[derive(Default)]
pub(crate) struct Synced {
    pub device_id: DeviceId,
    pub launches: Vec<Pending>,
    /// The launch that failed, and why. The device is still in good health.
    pub failure: Option<(u32, Result<Fault, String>)>,
    /// Why the driver refused something other than a launch, and the vectors that were therefore not filled.
    pub trouble: Option<String>,
    pub unfilled: Vec<(StorageId, Fill)>,
    pub was_stopped: bool,
    pub warnings: Vec<String>,
    pub peeked: Vec<u8>,
}

pub(crate) struct Device {
    pub info: Rc<DeviceInfo>,
    pub link: Link,
    /// Tells this worker from an earlier one for the same device.
    pub serial: u64,
    /// Its `Open` has not been answered yet, or it has not been told of the slabs that outlived the last worker.
    pub is_opening: bool,
    pub allocated: HashMap<StorageId, u64>,
    pub allocated_bytes: u64,
    /// Since the last sync. Kernels may not have touched it yet.
    pub newly_allocated_bytes: u64,
    /// The storage that is in a result slot.
    pub results: HashSet<StorageId>,
    /// The storage whose host copy the worker has mapped.
    pub attached: HashSet<StorageId>,
    pub programs: HashMap<[u8; 32], ProgramId>,
    pub program_names: Vec<Rc<str>>,
    pub can_stop: Option<bool>,
    pub spares: Vec<Spare>,
    /// The queue that the executor was last told to use.
    pub queue: Queue,
    /// The caller's stream, if queue 0 is on one.
    pub stream: Option<u64>,
    /// Whether any queue but 0 has been used since the last sync.
    pub has_other_queues: bool,
    /// The stops that the latest sync covers.
    stops_cleared: u64,
    /// Since the last sync: the host copies that it may still be reading.
    pub uploads: HashSet<StorageId>,
    /// The launches since the last sync.
    pub pending: Vec<Pending>,
    /// When the first of them was queued.
    pub running_since: Option<Instant>,
    pub unconfirmed: Unconfirmed,
    pub safeguard: Option<Safeguard>,
    /// Whether anything was queued since the last sync.
    pub is_busy: bool,
    /// Whether a pending launch has checks, and whether one may write or print anything.
    pub may_have_failed: bool,
    pub may_have_strayed: bool,
    /// As its last report said.
    pub has_abandoned_work: bool,
    pub printed: String,
    pub observed: Option<Observed>,
    pub timings: Timings,
    pub milestones: Milestones,
}

fn grace_for(device: &DeviceInfo) -> Duration {
    if device.limits.ranks.is_some() { CLUSTER_GRACE } else { GRACE }
}

impl Device {
    /// Opens it in the background.
    pub fn open(info: Rc<DeviceInfo>, mut link: Link, serial: u64) -> Device {
        // A worker that cannot be reached is reported when its answer is read.
        let _ = link.send(Command::Open { kind: info.kind, index: info.index, is_gpu: info.is_gpu }, None);
        link.grace = grace_for(&info);
        Device {
            info,
            link,
            serial,
            is_opening: true,
            allocated: HashMap::new(),
            allocated_bytes: 0,
            newly_allocated_bytes: 0,
            results: HashSet::new(),
            attached: HashSet::new(),
            programs: HashMap::new(),
            program_names: vec![],
            can_stop: None,
            pending: vec![],
            running_since: None,
            unconfirmed: Unconfirmed::default(),
            safeguard: None,
            is_busy: false,
            may_have_failed: false,
            may_have_strayed: false,
            spares: vec![],
            queue: 0,
            stream: None,
            has_other_queues: false,
            stops_cleared: 0,
            uploads: HashSet::new(),
            has_abandoned_work: false,
            printed: String::new(),
            observed: None,
            timings: Timings::default(),
            milestones: Milestones::default(),
        }
    }

    pub fn enqueue(&mut self, command: Command) -> Result<(), Broken> {
        self.is_busy = true;
        self.link.queue(command)
    }

    pub fn use_queue(&mut self, queue: Queue) -> Result<(), Broken> {
        self.has_other_queues |= queue != 0;
        if std::mem::replace(&mut self.queue, queue) == queue {
            Ok(())
        } else {
            self.link.queue(Command::UseQueue(queue))
        }
    }

    pub fn holds(&self, storage: StorageId) -> bool {
        self.allocated.contains_key(&storage) || self.attached.contains(&storage)
    }

    /// A transfer is never cut short, so a stop must wait for it.
    pub fn allow_for_transfer(&mut self, bytes: u64) {
        self.link.grace += Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
    }

    /// For a worker that runs no kernel, and whose driver may still be busy with an abandoned compilation.
    pub fn allow_for_compiler(&mut self) {
        if self.info.limits.ranks.is_none() {
            self.link.grace = self.link.grace.max(COMPILER_GRACE);
        }
    }

    pub fn count_allocation(&mut self, storage: StorageId, bytes: u64) {
        self.allocated.insert(storage, bytes);
        self.allocated_bytes += bytes;
        self.newly_allocated_bytes += bytes;
    }

    /// This device's copy of the vector has new contents.
    pub fn note_change(&mut self, storage: StorageId) {
        if let Some(safeguard) = &mut self.safeguard {
            safeguard.unexamined.insert(storage);
        }
    }

    /// Also sends what is waiting to be batched.
    pub fn end_phrase(&mut self) -> Result<(), Broken> {
        let Some(safeguard) = &mut self.safeguard else { return self.link.flush() };
        safeguard.end_phrase();
        self.link.send(Command::EndPhrase, None)
    }

    pub fn end_cell(&mut self) -> Result<(), Broken> {
        if self.info.limits.ranks.is_some() {
            self.link.queue(Command::Cluster(Task::Trim))?;
        }
        self.end_phrase().map(|()| self.safeguard = None)
    }

    pub fn forget(&mut self, storage: StorageId) -> Result<(), Broken> {
        self.results.remove(&storage);
        self.unconfirmed.forget_fill(storage);
        let bytes = self.allocated.remove(&storage);
        self.allocated_bytes -= bytes.unwrap_or(0);
        if self.attached.remove(&storage) || bytes.is_some() { self.enqueue(Command::Free(storage)) } else { Ok(()) }
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter().filter(|launch| !launch.is_done)
    }

    pub fn unfinished_writes(&self) -> BTreeSet<StorageId> {
        self.unfinished().flat_map(|launch| launch.writes.iter().copied()).collect()
    }

    /// The queue has finished all that it was given.
    pub fn confirm(&mut self, queue: Queue) {
        self.unconfirmed.confirm(queue);
        for launch in self.pending.iter_mut().rev().filter(|launch| launch.queue == queue) {
            if std::mem::replace(&mut launch.is_done, true) {
                break;
            }
            // It waited for these to be filled, on whichever queue that was.
            launch.writes.iter().for_each(|storage| self.unconfirmed.forget_fill(*storage));
        }
    }

    /// Whether there is anything to wait for. If so, `end_sync` must follow.
    pub fn begin_sync(&mut self, peek: Option<Peek>) -> Result<bool, Broken> {
        if !self.is_busy && self.stops_cleared == self.link.stops && peek.is_none() {
            return Ok(false);
        }
        if !self.pending.is_empty() {
            self.timings.waits += 1;
            self.link.relay_interrupt();
        }
        self.ask_for_report(peek).map(|()| true)
    }

    fn ask_for_report(&mut self, peek: Option<Peek>) -> Result<(), Broken> {
        self.stops_cleared = self.link.stops;
        let may_have_failed = self.may_have_failed || self.may_have_strayed;
        self.link.send(Command::Sync { stops: self.link.stops, may_have_failed, peek }, None)
    }

    pub fn end_sync(&mut self, device_id: DeviceId) -> Result<Synced, Broken> {
        let mut synced = Synced { device_id, ..Synced::default() };
        loop {
            match self.link.receive()? {
                Ok(Answer::Report(report)) => self.record(report, &mut synced),
                other => return Err(Broken::Ended(format!("a sync was answered with {other:?}"))),
            }
            // A stop sent while waiting may have come too late for this sync, and must not be left for the next launch.
            if self.stops_cleared == self.link.stops {
                break;
            }
            self.ask_for_report(None)?;
        }
        self.uploads.clear();
        (self.unconfirmed, self.running_since, self.newly_allocated_bytes, self.has_other_queues) = Default::default();
        (self.is_busy, self.may_have_failed, self.may_have_strayed, self.link.grace) =
            (false, false, false, grace_for(&self.info));
        if self.has_abandoned_work {
            self.allow_for_compiler();
        }
        Ok(Synced {
            launches: std::mem::take(&mut self.pending),
            was_stopped: self.link.stopped_at.take().is_some(),
            ..synced
        })
    }

    fn record(&mut self, report: Report, synced: &mut Synced) {
        synced.peeked.extend(report.peeked);
        synced.warnings.extend(report.warnings);
        self.printed += &report.printed;
        synced.trouble = synced.trouble.take().or(report.trouble);
        synced.unfilled.extend(report.unfilled.iter().filter_map(|id| Some((*id, self.unconfirmed.fill_of(*id)?))));
        self.observed = report.observed.map(|boxed| *boxed).or(self.observed.take());
        self.has_abandoned_work = report.has_abandoned_work;
        report.traffic.into_iter().for_each(|own| self.timings.traffic.get_or_insert_default().add(*own));
        self.timings.compile += report.compile;
        self.timings.upload.milliseconds += report.upload;
        self.timings.download.milliseconds += report.download;
        for (program, milliseconds) in &report.kernels {
            match *program {
                WHOLE_BATCH => self.timings.in_batches += milliseconds,
                own => self.timings.kernel(&self.program_names[own]).milliseconds += milliseconds,
            }
        }
        let failure = report
            .fault
            .map(|fault| (fault.launch, Ok(fault)))
            .or(report.refused.map(|(launch, why)| (launch, Err(why))));
        synced.failure = synced.failure.take().or(failure);
    }
}
