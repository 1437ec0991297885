//! What is done before a launch that could damage other vectors, or cost the device its worker.
//!
//! A launch *may stray* if nothing checks where it writes. A GPU with slabs forbids it the other vectors, and keeps them
//! all through a reset. Any other device has its vectors copied to the host first, and its own copies of those that the
//! launch was not given are not trusted afterwards.

use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};

use crate::placement::DeviceId;
use crate::protocol::{Answer, Command, MOST_GUARDS_IN_A_PHRASE};
use crate::vector::Storage;
use crate::{Error, Launch, Runtime, StorageId};

/// A loop that mixes checked and unchecked launches waits between them only this often.
const MOST_CONFIRMATIONS_IN_A_PHRASE: u32 = 64;
/// A small vector goes to the host and back so quickly that it can do so more often, up to these limits.
const MOST_ROUND_TRIPS_IN_A_PHRASE: u64 = 256;
const MOST_BYTES_IN_ROUND_TRIPS: u64 = 256 << 20;

/// For one device and one cell, from the first launch that needed it.
#[derive(Default)]
pub(crate) struct Safeguard {
    /// The vectors on the device that have changed, or were in use, since they were last looked at.
    pub unexamined: HashSet<StorageId>,
    /// The vectors whose host copy is from before their first such launch in this cell.
    pub saved: HashSet<StorageId>,
    /// The vectors that have been looked at in this cell.
    examined: HashSet<StorageId>,
    /// How often each has been put out of a launch's reach in this phrase.
    round_trips: HashMap<StorageId, u64>,
    confirmations: u32,
}

impl Safeguard {
    pub fn end_phrase(&mut self) {
        self.unexamined.extend(self.round_trips.drain().map(|(storage, _)| storage));
        self.confirmations = 0;
    }
}

impl Runtime {
    /// Comes once the launch's vectors are on the device.
    pub(crate) fn safeguard(&mut self, device_id: DeviceId, launch: &Launch) -> Result<(), Error> {
        let limits = &self.devices[device_id].info.limits;
        let (has_watchdog, is_long) = (limits.has_watchdog, launch.program.may_run_long);
        if limits.uses_host_memory {
            Ok(())
        } else if limits.slab_granularity.is_some() {
            if launch.may_stray { self.guard_slabs(device_id, launch) } else { Ok(()) }
        } else if launch.may_stray
            // A watchdog may also end a long queue of short kernels.
            || has_watchdog && (is_long || self.device(device_id)?.safeguard.is_none())
            || is_long && !self.can_stop(device_id)?
        {
            self.save_to_host(device_id, launch)
        } else {
            Ok(())
        }
    }

    fn can_stop(&mut self, device_id: DeviceId) -> Result<bool, Error> {
        if self.device(device_id)?.can_stop.is_none() {
            self.sync_device(device_id)?;
            let answer = self.call(device_id, Command::CanStop)?;
            self.device(device_id)?.can_stop = Some(matches!(answer, Ok(Answer::Flag(true))));
        }
        Ok(self.device(device_id)?.can_stop == Some(true))
    }

    /// The worker does the rest, when it starts the launch.
    fn guard_slabs(&mut self, device_id: DeviceId, launch: &Launch) -> Result<(), Error> {
        let written = launch.vectors.iter().filter(|(_, is_written)| *is_written);
        let written: Vec<_> = written.map(|(vector, _)| vector.storage_id()).collect();
        written.iter().try_for_each(|storage| self.isolate(device_id, *storage, &written))?;

        // After a reset, only what was seen to finish can be relied on. A trial's results are dropped anyway.
        let (queue, is_in_trial) = (launch.queue, self.is_in_trial());
        let device = self.device(device_id)?;
        let (has_work, has_upload) = (device.unconfirmed.has_work(queue), device.unconfirmed.has_upload(queue));
        let confirmations = &mut device.safeguard.get_or_insert_default().confirmations;
        if !is_in_trial && (has_upload || has_work && *confirmations < MOST_CONFIRMATIONS_IN_A_PHRASE) {
            *confirmations += 1;
            match self.call(device_id, Command::Finish(queue))? {
                Ok(Answer::Flag(false)) => self.device(device_id)?.confirm(queue),
                _ => self.sync()?,
            }
        }
        Ok(())
    }

    fn save_to_host(&mut self, device_id: DeviceId, launch: &Launch) -> Result<(), Error> {
        let device = self.device(device_id)?;
        let safeguard = device.safeguard.get_or_insert_with(|| Safeguard {
            unexamined: device.allocated.keys().copied().collect(),
            ..Safeguard::default()
        });
        let unexamined = std::mem::take(&mut safeguard.unexamined);
        let mut all: Vec<_> = unexamined.iter().filter_map(|id| self.storage.get(id).and_then(Weak::upgrade)).collect();
        all.retain(|storage| {
            storage.copies.borrow().current_on.contains(&device_id) && !storage.copies.borrow().is_blank
        });
        // If the host cannot take them all, it takes as many as it can.
        all.sort_by_key(|storage| storage.bytes.get());
        let saved = all.iter().try_for_each(|storage| self.save_one(device_id, storage, launch));
        if let (Err(_), Some(device)) = (&saved, &mut self.devices[device_id].device) {
            device.safeguard.iter_mut().for_each(|safeguard| safeguard.unexamined.extend(&unexamined));
        }
        saved
    }

    fn save_one(&mut self, device_id: DeviceId, storage: &Rc<Storage>, launch: &Launch) -> Result<(), Error> {
        let is_given = launch.vectors.iter().any(|(vector, _)| vector.storage_id() == storage.id);
        let is_bystander = launch.may_stray && !is_given;
        let safeguard = self.device(device_id)?.safeguard.get_or_insert_default();
        let is_first = !safeguard.examined.contains(&storage.id);
        let round_trips = safeguard.round_trips.get(&storage.id).copied().unwrap_or(0);
        let most_round_trips = (MOST_BYTES_IN_ROUND_TRIPS / storage.bytes.get().max(1))
            .clamp(MOST_GUARDS_IN_A_PHRASE.into(), MOST_ROUND_TRIPS_IN_A_PHRASE);
        // The next launch may not be given it.
        safeguard.unexamined.extend(is_given.then_some(storage.id));
        if !(is_first || is_bystander && round_trips < most_round_trips) {
            return Ok(());
        }
        if storage.copies.borrow().is_only_on(device_id) {
            match self.bring_to_host(storage) {
                Err(Error::OutOfMemory { .. }) => {}
                other => other?,
            }
        }
        let safeguard = self.device(device_id)?.safeguard.get_or_insert_default();
        safeguard.examined.insert(storage.id);
        safeguard.round_trips.insert(storage.id, round_trips + 1);
        let copies = &mut *storage.copies.borrow_mut();
        if is_first && copies.host_is_current {
            safeguard.saved.insert(storage.id);
        }
        if is_bystander && !copies.is_only_on(device_id) {
            copies.current_on.retain(|holder| *holder != device_id);
        }
        Ok(())
    }
}
