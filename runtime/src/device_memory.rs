//! A GPU's memory that outlives its worker. The worker makes each slab, and this process keeps its descriptor and the
//! record of where each vector lies. After a reset, the next worker is given both.

use std::collections::{HashMap, VecDeque};
use std::os::fd::{AsFd, OwnedFd};

use crate::placement::DeviceId;
use crate::protocol::{Command, Failure};
use crate::runtime::refusal;
use crate::slabs::{Extent, SlabId, Slabs, Tenancy, padded};
use crate::{Error, Runtime, StorageId};

/// With this much retired, it is worth waiting for the device to be done with it before asking for more.
const MOST_RETIRED_BYTES: u64 = 256 << 20;
/// Making a slab takes a millisecond, so empty ones are kept for the next vectors until the notebook falls idle.
pub(crate) const KEPT_EMPTY_BYTES: u64 = 4 << 30;
/// A small vector with a slab of its own costs 2 MiB and a descriptor.
const MOST_ISOLATED: usize = 128;

#[derive(Default)]
pub(crate) struct DeviceMemory {
    slabs: Slabs<OwnedFd>,
    extents: HashMap<StorageId, Extent>,
    /// The vectors that were moved out of shared slabs, the earliest first.
    isolated: VecDeque<StorageId>,
}

impl DeviceMemory {
    pub fn holds(&self, storage: StorageId) -> bool {
        self.extents.contains_key(&storage)
    }

    pub fn is_empty(&self) -> bool {
        self.extents.is_empty()
    }

    pub fn retire(&mut self, storage: StorageId) {
        if let Some(extent) = self.extents.remove(&storage) {
            self.slabs.retire(extent);
            self.isolated.retain(|other| *other != storage);
        }
    }

    pub fn retired_bytes(&self) -> u64 {
        self.slabs.retired_bytes()
    }

    /// Whether `give_back_memory` would free anything.
    pub fn has_slack(&self) -> bool {
        self.retired_bytes() > 0 || self.slabs.iter().any(|(_, slab)| slab.used_bytes == 0)
    }
}

impl Runtime {
    /// Finds room for a vector. The inner error is the device's answer, which leaves it in good health.
    pub(crate) fn place_in_slab(
        &mut self,
        device_id: DeviceId,
        storage: StorageId,
        bytes: u64,
    ) -> Result<Result<(), Failure>, Error> {
        let tenancy = self.devices[device_id].memory.slabs.tenancy_for(bytes);
        let extent = match self.claim_extent(device_id, bytes, tenancy)? {
            Ok(extent) => extent,
            Err(failure) => return Ok(Err(failure)),
        };
        self.devices[device_id].memory.extents.insert(storage, extent);
        self.on(device_id, |device| device.link.queue(Command::Place(storage, extent))).map(Ok)
    }

    fn claim_extent(
        &mut self,
        device_id: DeviceId,
        bytes: u64,
        tenancy: Tenancy,
    ) -> Result<Result<Extent, Failure>, Error> {
        let granularity = self.devices[device_id].info.limits.slab_granularity.unwrap_or(1);
        let least = padded(bytes).next_multiple_of(granularity);
        let claim = |runtime: &mut Runtime| match tenancy {
            Tenancy::Shared => runtime.devices[device_id].memory.slabs.claim_shared(bytes),
            Tenancy::Alone => runtime.devices[device_id].memory.slabs.claim_alone(bytes, least),
        };
        if let Some(extent) = claim(self) {
            return Ok(Ok(extent));
        }
        let patience = if self.device(device_id)?.pending.is_empty() { 0 } else { MOST_RETIRED_BYTES };
        if self.devices[device_id].memory.retired_bytes() > patience {
            self.sync_device(device_id)?;
            if let Some(extent) = claim(self) {
                return Ok(Ok(extent));
            }
        }
        let roomy = self.devices[device_id].memory.slabs.shared_slab_bytes().next_multiple_of(granularity);
        if tenancy == Tenancy::Shared
            && let Ok(extent) = self.add_slab(device_id, roomy, tenancy, bytes)?
        {
            return Ok(Ok(extent));
        }
        self.add_slab(device_id, least, tenancy, bytes)
    }

    fn add_slab(
        &mut self,
        device_id: DeviceId,
        slab_bytes: u64,
        tenancy: Tenancy,
        bytes: u64,
    ) -> Result<Result<Extent, Failure>, Error> {
        let id = self.devices[device_id].memory.slabs.next_id();
        if let Err(failure) = self.call(device_id, Command::CreateSlab(id, slab_bytes))? {
            return Ok(Err(failure));
        }
        let descriptor = self.on(device_id, |device| device.link.receive_descriptor())?;
        Ok(Ok(self.devices[device_id].memory.slabs.add(id, descriptor, slab_bytes, tenancy, bytes)))
    }

    /// Gives a vector a slab of its own. A GPU can forbid writes only to a whole slab, so a kernel that may run off the
    /// end of this vector must find no other there.
    pub(crate) fn isolate(&mut self, device_id: DeviceId, storage: StorageId, keep: &[StorageId]) -> Result<(), Error> {
        let memory = &self.devices[device_id].memory;
        if memory.extents.get(&storage).is_none_or(|extent| memory.slabs[extent.slab].tenancy == Tenancy::Alone) {
            return Ok(());
        }
        if memory.isolated.len() >= MOST_ISOLATED
            && let Some(earliest) = memory.isolated.iter().copied().find(|own| !keep.contains(own))
        {
            self.relocate(device_id, earliest, Tenancy::Shared)?;
        }
        self.relocate(device_id, storage, Tenancy::Alone)
    }

    fn relocate(&mut self, device_id: DeviceId, storage: StorageId, tenancy: Tenancy) -> Result<(), Error> {
        let bytes = self.devices[device_id].memory.extents[&storage].bytes;
        let to = self.with_room_on(device_id, bytes, |runtime| runtime.claim_extent(device_id, bytes, tenancy))?;
        // The record changes only once the copy is done, so a reset at any moment finds the vector whole.
        let moved = self.call(device_id, Command::Move(storage, to)).and_then(|reply| reply.map_err(refusal));
        let DeviceMemory { slabs, extents, isolated } = &mut self.devices[device_id].memory;
        match extents.get_mut(&storage).filter(|_| moved.is_ok()) {
            Some(extent) => {
                slabs.retire(std::mem::replace(extent, to));
                isolated.retain(|other| *other != storage);
                isolated.extend((tenancy == Tenancy::Alone).then_some(storage));
            }
            None => slabs.retire(to),
        }
        self.device(device_id)?.is_busy = true;
        moved.map(drop)
    }

    /// For a device that has finished its work, or has no worker.
    pub(crate) fn recycle_slabs(&mut self, device_id: DeviceId, kept_bytes: u64) -> Result<(), Error> {
        let slot = &mut self.devices[device_id];
        slot.memory.slabs.recycle(|_, _| {});
        let dropped = slot.memory.slabs.drop_empty(kept_bytes);
        if dropped.is_empty() || slot.open_device().is_none() {
            return Ok(());
        }
        self.on(device_id, |device| device.link.send(Command::ReleaseSlabs(dropped), None))
    }

    /// Returns to the driver all that no vector is using.
    pub(crate) fn give_back_memory(&mut self, device_id: DeviceId) -> Result<(), Error> {
        if self.devices[device_id].open_device().is_some() {
            self.sync_device(device_id)?;
        }
        self.recycle_slabs(device_id, 0)
    }

    /// Tells a new worker of the slabs and vectors that the last one had.
    pub(crate) fn restore_slabs(&mut self, device_id: DeviceId) -> Result<(), Error> {
        let slabs: Vec<_> = self.devices[device_id].memory.slabs.iter().map(|(id, slab)| (id, slab.bytes)).collect();
        for (id, bytes) in slabs {
            let descriptor = self.devices[device_id].memory.slabs[id].backing.try_clone()?;
            let reply = self.on(device_id, |device| {
                device.link.send(Command::ImportSlab(id, bytes), Some(descriptor.as_fd()))?;
                device.link.receive()
            })?;
            match reply {
                Ok(_) => {}
                Err(Failure::Refused(why)) => self.lose_slab(device_id, id, &why),
                Err(failure) => return Err(refusal(failure)),
            }
        }
        let extents = self.devices[device_id].memory.extents.clone();
        self.on(device_id, |device| {
            extents.into_iter().try_for_each(|(storage, extent)| {
                device.count_allocation(storage, extent.bytes);
                device.link.queue(Command::Place(storage, extent))
            })
        })
    }

    /// The GPU itself may have been reset, and must not be unusable for good because of what it held.
    fn lose_slab(&mut self, device_id: DeviceId, id: SlabId, why: &str) {
        let DeviceMemory { slabs, extents, isolated } = &mut self.devices[device_id].memory;
        for (storage, _) in extents.extract_if(|_, extent| extent.slab == id) {
            isolated.retain(|other| *other != storage);
            if let Some(storage) = self.storage.get(&storage).and_then(std::rc::Weak::upgrade) {
                storage.copies.borrow_mut().current_on.retain(|holder| *holder != device_id);
            }
        }
        slabs.remove(id);
        self.warn_once(format!(
            "some vectors on {} did not survive its reset: {why}",
            self.devices[device_id].info.name
        ));
    }
}
