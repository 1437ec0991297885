//! Waiting for devices. Launches are numbered over all of them, and the first that fails stops every later one.

use std::collections::BTreeSet;
use std::rc::Weak;
use std::time::{Duration, Instant};

use crate::device::{Device, Pending, Synced};
use crate::device_memory::KEPT_EMPTY_BYTES;
use crate::placement::DeviceId;
use crate::protocol::{Answer, Command, Peek};
use crate::{Error, FailedLaunch, Queue, Runtime, StorageId};
use sarek::ir::SiteId;

/// How long one of several devices is waited for, before the next has its turn.
const TURN: Duration = Duration::from_micros(200);
const PATIENCE: Duration = Duration::from_millis(50);

impl Runtime {
    /// Waits for every device, and reports the first launch that failed.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.sync_where(|_, _| true, None).map(drop)
    }

    pub(crate) fn sync_device(&mut self, wanted: DeviceId) -> Result<(), Error> {
        self.sync_where(|device_id, _| device_id == wanted, None).map(drop)
    }

    /// Waits for one queue of each device.
    pub fn flush(&mut self, queue: Queue) -> Result<(), Error> {
        self.counts.interventions += 1;
        let mut is_sound = true;
        self.each_device(|runtime, device_id| {
            if runtime.device(device_id)?.is_busy {
                is_sound &= matches!(runtime.call(device_id, Command::Finish(queue))?, Ok(Answer::Flag(false)));
            }
            Ok(())
        })?;
        if is_sound { Ok(()) } else { self.sync() }
    }

    /// Waits for some devices, and for all if anything has gone wrong. `peek` is for the device that it names.
    pub(crate) fn sync_where(
        &mut self,
        is_wanted: impl Fn(DeviceId, &Device) -> bool,
        peek: Option<(DeviceId, Peek)>,
    ) -> Result<Vec<u8>, Error> {
        let peeked = self.wait_and_settle(is_wanted, peek);
        self.counts.interventions += 1;
        self.counts.failed_waits += u64::from(peeked.is_err());
        peeked
    }

    /// Gives the work that `wait` waits for a moment to end, before an interrupt cuts it short.
    pub fn patiently<T>(&mut self, wait: impl FnOnce(&mut Runtime) -> T) -> T {
        let until = Instant::now() + PATIENCE;
        self.running_devices().for_each(|device| device.link.patient_until = Some(until));
        let outcome = wait(self);
        self.running_devices().for_each(|device| device.link.patient_until = None);
        outcome
    }

    fn wait_and_settle(
        &mut self,
        is_wanted: impl Fn(DeviceId, &Device) -> bool,
        peek: Option<(DeviceId, Peek)>,
    ) -> Result<Vec<u8>, Error> {
        let (mut result, mut synced) = (self.release_dropped(), vec![]);
        let wanted = self.open_devices().filter(|(device_id, device)| is_wanted(*device_id, device));
        let wanted: Vec<_> = wanted.map(|(device_id, _)| device_id).collect();
        let waited = self.wait_for(wanted, peek, &mut synced);
        result = self.first_error(result, waited);
        if result.is_err() || synced.iter().any(|own| own.failure.is_some() || own.trouble.is_some() || own.was_stopped)
        {
            let waited =
                self.wait_for(self.open_devices().map(|(device_id, _)| device_id).collect(), None, &mut synced);
            result = self.first_error(result, waited);
        }
        if !self.has_pending_launches() {
            self.launches = 0;
        }
        for own in &synced {
            let settled = self.settle(own);
            result = self.first_error(result, settled);
        }
        self.recycle_host_memory();
        self.first_error(first_failure(&synced).map_or(Ok(()), Err), result)?;
        self.unreported.pop().map_or(Ok(synced.into_iter().flat_map(|own| own.peeked).collect()), Err)
    }

    /// Takes in what a device has reported, apart from its failure.
    fn settle(&mut self, synced: &Synced) -> Result<(), Error> {
        synced.warnings.iter().for_each(|warning| self.warn_once(warning.clone()));
        for (id, fill) in &synced.unfilled {
            if let Some(storage) = self.storage.get(id).and_then(Weak::upgrade) {
                self.undo_fill(synced.device_id, &storage, *fill);
            }
        }
        if self.devices[synced.device_id].memory.retired_bytes() == 0 {
            return Ok(());
        }
        self.recycle_slabs(synced.device_id, KEPT_EMPTY_BYTES)
    }

    fn wait_for(
        &mut self,
        devices: Vec<DeviceId>,
        peek: Option<(DeviceId, Peek)>,
        synced: &mut Vec<Synced>,
    ) -> Result<(), Error> {
        let (mut result, mut waiting) = (Ok(()), vec![]);
        for device_id in devices {
            let own_peek = peek.filter(|(holder, _)| *holder == device_id).map(|(_, peek)| peek);
            let asked = self.on(device_id, |device| device.begin_sync(own_peek));
            result = self.first_error(result, asked.map(|is_asked| waiting.extend(is_asked.then_some(device_id))));
        }
        while let Some(device_id) = waiting.pop() {
            if !waiting.is_empty() && self.device(device_id).is_ok_and(|device| !device.link.has_news(TURN)) {
                waiting.insert(0, device_id);
                continue;
            }
            let ended = self.on(device_id, |device| device.end_sync(device_id));
            if let Ok(Synced { failure: Some((launch, _)), .. }) = ended {
                let others = self.running_devices().filter(|other| !other.pending.is_empty());
                others.for_each(|other| other.link.stop_after(launch));
            }
            result = self.first_error(result, ended.map(|own| synced.push(own)));
        }
        result
    }
}

fn first_failure(synced: &[Synced]) -> Option<Error> {
    let launches = || synced.iter().flat_map(|own| own.launches.iter().map(|launch| (own.device_id, launch)));
    let writes = |is_wanted: &dyn Fn(DeviceId, &Pending) -> bool| -> BTreeSet<StorageId> {
        let wanted = launches().filter(|(device_id, launch)| is_wanted(*device_id, launch));
        wanted.flat_map(|(_, launch)| launch.writes.iter().copied()).collect()
    };
    let failures = synced.iter().filter_map(|own| {
        let (number, cause) = own.failure.as_ref()?;
        Some((own.device_id, own.launches.iter().find(|launch| launch.number == *number)?, cause))
    });
    let Some((device_id, failed, cause)) = failures.min_by_key(|(_, launch, _)| launch.number) else {
        let interrupted = || Error::Interrupted { partly_written: writes(&|_, _| true).into_iter().collect() };
        let trouble = || synced.iter().find_map(|own| own.trouble.clone()).map(Error::Refused);
        return synced.iter().any(|own| own.was_stopped).then(interrupted).or_else(trouble);
    };
    // A later launch may have started, if it was on another queue.
    let partly = writes(&|own, launch| {
        launch.number == failed.number && cause.as_ref().is_ok_and(|own| own.site != SiteId::NOT_DEALT)
            || launch.number > failed.number && (own, launch.queue) != (device_id, failed.queue)
    });
    let skipped = writes(&|_, launch| launch.number > failed.number);
    Some(Error::Fault(Box::new(FailedLaunch {
        cause: cause.clone(),
        tag: failed.tag.clone(),
        skipped_writes: skipped.difference(&partly).copied().collect(),
        partly_written: partly.into_iter().collect(),
    })))
}
