//! Waiting for devices. Launches are numbered over all of them, and the first that fails stops every later one.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::device::{Device, Pending, Synced};
use crate::protocol::{Answer, Peek, Request};
use crate::{Error, FailedLaunch, Queue, Runtime, StorageId};

/// How long one of several devices is waited for, before the next has its turn.
const TURN: Duration = Duration::from_micros(200);

impl Runtime {
    /// Waits for every device, and reports the first launch that failed.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.sync_where(|_, _| true, None).map(drop)
    }

    pub(crate) fn sync_device(&mut self, wanted: usize) -> Result<(), Error> {
        self.sync_where(|place, _| place == wanted, None).map(drop)
    }

    /// Waits for one queue of each device.
    pub fn flush(&mut self, queue: Queue) -> Result<(), Error> {
        let mut is_sound = true;
        self.each_device(|runtime, place| {
            if runtime.device(place)?.is_busy {
                is_sound &= matches!(runtime.call(place, &Request::Finish(queue))?, Ok(Answer::Flag(false)));
            }
            Ok(())
        })?;
        if is_sound { Ok(()) } else { self.sync() }
    }

    /// Waits for some devices, and for all if anything has gone wrong. `peek` is for the device at its place.
    pub(crate) fn sync_where(
        &mut self,
        is_wanted: impl Fn(usize, &Device) -> bool,
        peek: Option<(usize, Peek)>,
    ) -> Result<Vec<u8>, Error> {
        let (mut result, mut synced) = (self.release_dropped(), vec![]);
        let wanted = self.open_devices().filter(|(place, device)| is_wanted(*place, device));
        let wanted: Vec<_> = wanted.map(|(place, _)| place).collect();
        let waited = self.wait_for(wanted, peek, &mut synced);
        result = self.first_error(result, waited);
        if result.is_err() || synced.iter().any(|own| own.failure.is_some() || own.was_stopped) {
            let waited = self.wait_for(self.open_devices().map(|(place, _)| place).collect(), None, &mut synced);
            result = self.first_error(result, waited);
        }
        if !self.has_pending_launches() {
            self.launches = 0;
        }
        self.first_error(first_failure(&synced).map_or(Ok(()), Err), result)?;
        self.untold.pop().map_or(Ok(synced.into_iter().flat_map(|own| own.peeked).collect()), Err)
    }

    fn wait_for(
        &mut self,
        places: Vec<usize>,
        peek: Option<(usize, Peek)>,
        synced: &mut Vec<Synced>,
    ) -> Result<(), Error> {
        let (mut result, mut waiting) = (Ok(()), vec![]);
        for place in places {
            let own_peek = peek.filter(|(holder, _)| *holder == place).map(|(_, peek)| peek);
            let asked = self.on(place, |device| device.begin_sync(own_peek));
            result = self.first_error(result, asked.map(|is_asked| waiting.extend(is_asked.then_some(place))));
        }
        while let Some(place) = waiting.pop() {
            if !waiting.is_empty() && self.device(place).is_ok_and(|device| !device.link.has_news(TURN)) {
                waiting.insert(0, place);
                continue;
            }
            let ended = self.on(place, |device| device.end_sync(place));
            if let Ok(Synced { failure: Some((launch, _)), .. }) = ended {
                let others = self.devices.iter_mut().filter_map(|(_, device)| device.as_mut());
                others.filter(|other| !other.pending.is_empty()).for_each(|other| other.link.stop_after(launch));
            }
            result = self.first_error(result, ended.map(|own| synced.push(own)));
        }
        result
    }
}

fn first_failure(synced: &[Synced]) -> Option<Error> {
    let launches = || synced.iter().flat_map(|own| own.launches.iter().map(|launch| (own.place, launch)));
    let writes = |is_wanted: &dyn Fn(usize, &Pending) -> bool| -> BTreeSet<StorageId> {
        let wanted = launches().filter(|(place, launch)| is_wanted(*place, launch));
        wanted.flat_map(|(_, launch)| launch.writes.iter().copied()).collect()
    };
    let failures = synced.iter().filter_map(|own| {
        let (number, cause) = own.failure.as_ref()?;
        Some((own.place, own.launches.iter().find(|launch| launch.number == *number)?, cause))
    });
    let Some((place, failed, cause)) = failures.min_by_key(|(_, launch, _)| launch.number) else {
        let interrupted = || Error::Interrupted { partly_written: writes(&|_, _| true).into_iter().collect() };
        return synced.iter().any(|own| own.was_stopped).then(interrupted);
    };
    // A later launch may have started, if it was on another queue.
    let partly = writes(&|own, launch| {
        launch.number == failed.number && cause.is_ok()
            || launch.number > failed.number && (own, launch.queue) != (place, failed.queue)
    });
    let skipped = writes(&|_, launch| launch.number > failed.number);
    Some(Error::Fault(Box::new(FailedLaunch {
        cause: cause.clone(),
        tag: failed.tag.clone(),
        skipped_writes: skipped.difference(&partly).copied().collect(),
        partly_written: partly.into_iter().collect(),
    })))
}
