//! Noting the work that is queued, so that it can be replayed.

use std::any::Any;
use std::rc::Rc;

use crate::placement::DeviceId;
use crate::protocol::Work;
use crate::vector::Storage;
use crate::{Error, Queue, Runtime, StorageId};

/// More than this in one recording gains too little from a replay, and takes too long to skip.
const MOST_WORK: usize = 256;
pub(crate) const MOST_THREADS: u64 = 1 << 28;

/// What the runtime needs of a launch, besides what the device does.
#[derive(Clone)]
pub(crate) struct Account {
    pub tag: Rc<dyn Any>,
    pub traffic: Option<u64>,
    pub footprint: u64,
}

#[derive(Clone)]
pub(crate) struct Recorded {
    pub work: Work,
    /// It is `None` unless the work is a launch.
    pub account: Option<Account>,
}

/// Work on one queue of one device.
#[derive(Default)]
pub struct Recording {
    pub(crate) place: Option<(DeviceId, Queue)>,
    pub(crate) work: Vec<Recorded>,
    threads: u64,
    /// The `Runtime::moment` at which it began.
    began: u64,
    has_changed_older_vectors: bool,
    is_spoilt: bool,
}

impl Recorded {
    pub fn clear(storage: &Storage) -> Recorded {
        Recorded { work: Work::Clear(storage.id, storage.bytes.get() as usize), account: None }
    }

    /// Each with whether it is written.
    pub fn vectors(&self) -> Vec<(StorageId, bool)> {
        match &self.work {
            Work::Launch(launch) => launch.vectors.clone(),
            Work::Clear(storage, _) => vec![(*storage, true)],
        }
    }

    pub fn threads(&self) -> u64 {
        if let Work::Launch(launch) = &self.work { launch.threads } else { 0 }
    }
}

impl Recording {
    /// The pieces of work so far. Each is a launch, or the zeroing of a new vector.
    pub fn count(&self) -> usize {
        self.work.len()
    }

    /// Whether it has work that cannot be replayed, or too much.
    pub fn is_spoilt(&self) -> bool {
        self.is_spoilt
    }

    /// Whether all that it has done would leave no trace if its new vectors were dropped.
    pub fn can_be_taken_back(&self) -> bool {
        !self.has_changed_older_vectors
    }

    /// Whether all its work skips itself after a failed check. The zeroing of a vector does not.
    pub fn can_be_skipped(&self) -> bool {
        self.work.iter().all(|own| own.account.is_some())
    }
}

impl Runtime {
    pub fn begin_recording(&mut self) {
        self.recording = Some(Recording { began: self.moment(), ..Recording::default() });
    }

    pub fn recording(&self) -> Option<&Recording> {
        self.recording.as_ref()
    }

    pub fn end_recording(&mut self) -> Option<Recording> {
        self.recording.take()
    }

    pub(crate) fn record(&mut self, device_id: DeviceId, work: impl FnOnce() -> Recorded) -> Result<(), Error> {
        if self.recording.as_ref().is_none_or(Recording::is_spoilt) {
            return Ok(());
        }
        let (place, recorded) = ((device_id, self.device(device_id)?.queue), work());
        let Some(recording) = &mut self.recording else { return Ok(()) };
        let is_older =
            |id| self.storage.get(id).and_then(|own| own.upgrade()).is_none_or(|own| own.born < recording.began);
        recording.has_changed_older_vectors |= recorded.vectors().iter().any(|(id, writes)| *writes && is_older(id));
        recording.threads = recording.threads.saturating_add(recorded.threads());
        // A launch that nothing checks needs its safeguards each time.
        let is_special = matches!(&recorded.work, Work::Launch(launch) if launch.may_stray || launch.watch.is_some());
        recording.is_spoilt = is_special
            || *recording.place.get_or_insert(place) != place
            || recording.work.len() == MOST_WORK
            || recording.threads > MOST_THREADS;
        recording.work.push(recorded);
        Ok(())
    }
}
