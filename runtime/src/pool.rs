//! Memory that a cell has finished with is kept for its next vector of that size. That saves a wait for the worker,
//! and on the built-in CPU a page fault for every 4 KiB.

use crate::placement::DeviceId;
use crate::protocol::Command;
use crate::vector::Copies;
use crate::{Error, Queue, Runtime, StorageId, Vector};

const MOST_SPARES: usize = 32;
/// The pool takes at most this fraction of a device's memory.
const SHARE: u64 = 8;

/// It is still allocated on its device.
pub(crate) struct Spare {
    pub id: StorageId,
    bytes: u64,
    copies: Copies,
}

impl Runtime {
    /// Frees, or keeps, the memory of the vectors that nothing names any more.
    pub fn release_dropped(&mut self) -> Result<(), Error> {
        let mut result = Ok(());
        for (id, copies) in self.dropped.take() {
            self.storage.remove(&id);
            if let Some(device_id) =
                copies.home.as_ref().filter(|home| home.has_other_streams).and_then(|home| home.device)
            {
                let finished = self.on(device_id, |device| device.link.queue(Command::FinishAll));
                result = self.first_error(result, finished);
            }
            let released = match self.sole_holder(id, &copies) {
                Some(device_id) => self.keep(device_id, id, copies),
                None => {
                    self.devices.iter_mut().for_each(|slot| slot.memory.retire(id));
                    self.each_device(|runtime, device_id| runtime.on(device_id, |device| device.forget(id)))
                }
            };
            result = self.first_error(result, released);
        }
        result
    }

    fn sole_holder(&self, id: StorageId, copies: &Copies) -> Option<DeviceId> {
        let mut holders = self.open_devices().filter(|(_, device)| device.holds(id));
        let (device_id, device) = holders.next().filter(|_| holders.next().is_none())?;
        let is_borrowed = copies.home.as_ref().is_some_and(|home| home.owner.is_some());
        let is_plain = !copies.was_lent && !is_borrowed && copies.host.is_some() == device.info.limits.uses_host_memory;
        let is_parked_elsewhere =
            self.devices.iter().enumerate().any(|(at, slot)| at != device_id && slot.memory.holds(id));
        (is_plain && !is_parked_elsewhere && device.allocated.contains_key(&id)).then_some(device_id)
    }

    fn keep(&mut self, device_id: DeviceId, id: StorageId, copies: Copies) -> Result<(), Error> {
        let device = self.device(device_id)?;
        device.unconfirmed.forget_fill(id);
        device.spares.push(Spare { id, bytes: device.allocated[&id], copies });
        let room = device.info.limits.memory_bytes / SHARE;
        self.trim_pool(device_id, |spares| {
            spares.len() > MOST_SPARES || spares.iter().map(|own| own.bytes).sum::<u64>() > room
        })
    }

    /// The oldest go first.
    fn trim_pool(&mut self, device_id: DeviceId, is_too_full: impl Fn(&[Spare]) -> bool) -> Result<(), Error> {
        while is_too_full(&self.device(device_id)?.spares) {
            let oldest = self.device(device_id)?.spares.remove(0);
            self.devices[device_id].memory.retire(oldest.id);
            self.on(device_id, |device| device.forget(oldest.id))?;
        }
        Ok(())
    }

    pub(crate) fn empty_pools(&mut self) -> Result<(), Error> {
        self.each_device(|runtime, device_id| runtime.trim_pool(device_id, |spares| !spares.is_empty()))
    }

    /// Only from the same queue, so that reuse makes no queue wait for another.
    pub(crate) fn take_spare(
        &mut self,
        device_id: DeviceId,
        queue: Queue,
        bytes: u64,
        is_result: bool,
    ) -> Option<(StorageId, Copies)> {
        let spares = &mut self.devices[device_id].device.as_mut()?.spares;
        let mut suitable = spares
            .iter()
            .enumerate()
            .filter(|(_, own)| (own.bytes, own.copies.queue, own.copies.is_result) == (bytes, queue, is_result));
        // The latest is likeliest to be in a cache. A choice that has no history lets a loop's trips repeat sooner.
        let (found, _) =
            if self.recording.is_some() { suitable.min_by_key(|(_, own)| own.id) } else { suitable.next_back() }?;
        let Spare { id, copies, .. } = spares.remove(found);
        let device = self.devices[device_id].device.as_mut()?;
        device.timings.reused.extend(device.info.limits.ranks.map(|_| id));
        Some((id, Copies { host: copies.host, ..Copies::default() }))
    }

    /// Makes a vector of bytes from one particular spare, with whatever it holds.
    pub(crate) fn revive(&mut self, device_id: DeviceId, wanted: StorageId) -> Option<Vector> {
        let spares = &mut self.devices[device_id].device.as_mut()?.spares;
        let Spare { id, bytes, copies } = spares.remove(spares.iter().position(|own| own.id == wanted)?);
        let queue = copies.queue;
        let copies = Copies { host: copies.host, current_on: vec![device_id], ..Copies::default() };
        Some(self.new_vector(1, bytes, queue, Some((id, copies))))
    }
}
