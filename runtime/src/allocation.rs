//! Making vectors, and finding room for their copies on devices.

use std::rc::Rc;

use crate::placement::DeviceId;
use crate::protocol::{Command, Failure, RESULT_BYTES, RESULT_SLOTS};
use crate::recording::Recorded;
use crate::runtime::refusal;
use crate::unconfirmed::Fill;
use crate::vector::{Copies, Storage};
use crate::{Error, Placement, Queue, Runtime, StorageId, Timings, Vector, bytes_text};

impl Runtime {
    pub(crate) fn new_vector(
        &mut self,
        element_bytes: usize,
        length: u64,
        queue: Queue,
        spare: Option<(StorageId, Copies)>,
    ) -> Vector {
        self.serial += 1;
        let (id, copies) = spare.unwrap_or((StorageId(self.serial), Copies::default()));
        let (bytes, copies) = (length.saturating_mul(element_bytes as u64).into(), Copies { queue, ..copies }.into());
        let storage = Rc::new(Storage { id, born: self.serial, bytes, copies, dropped: self.dropped.clone() });
        self.storage.insert(id, Rc::downgrade(&storage));
        Vector::whole(storage, element_bytes as u64, length)
    }

    /// Unless `zeroed`, its contents are whatever was there.
    pub fn vector_on_device(
        &mut self,
        placement: &Placement,
        element_bytes: usize,
        length: u64,
        zeroed: bool,
    ) -> Result<Vector, Error> {
        self.new_on_device(placement, element_bytes, length, zeroed, false)
    }

    /// One element, that a kernel writes once and the host then reads.
    pub fn result_on_device(&mut self, placement: &Placement, element_bytes: usize) -> Result<Vector, Error> {
        self.new_on_device(placement, element_bytes, 1, false, true)
    }

    fn new_on_device(
        &mut self,
        placement: &Placement,
        element_bytes: usize,
        length: u64,
        zeroed: bool,
        is_result: bool,
    ) -> Result<Vector, Error> {
        let device_id = self.enter(placement)?;
        let bytes = length.saturating_mul(element_bytes as u64);
        let spare = self.take_spare(device_id, placement.queue, bytes, is_result);
        // New memory of the host's is zeros already.
        let starts_as_zeros = spare.is_none() && self.devices[device_id].info.limits.uses_host_memory;
        let vector = self.new_vector(element_bytes, length, placement.queue, spare);
        let storage = vector.storage();
        storage.copies.borrow_mut().is_result = is_result;
        self.allocate_on(device_id, &storage, !zeroed)?;
        if zeroed && bytes > 0 && !starts_as_zeros {
            self.clear_on(device_id, &storage)?;
        }
        let device = self.device(device_id)?;
        let Timings { vectors_made, bytes_made, .. } = &mut device.timings;
        (*vectors_made, *bytes_made) = (*vectors_made + 1, *bytes_made + bytes);
        device.note_change(storage.id);
        let copies = &mut *storage.copies.borrow_mut();
        copies.current_on.push(device_id);
        copies.is_blank = !zeroed;
        Ok(vector)
    }

    pub(crate) fn clear_on(&mut self, device_id: DeviceId, storage: &Storage) -> Result<(), Error> {
        self.record(device_id, || Recorded::clear(storage))?;
        self.on(device_id, |device| {
            device.allow_for_transfer(storage.bytes.get() / 4);
            device.unconfirmed.add_fill(storage.id, Fill::Zeros, device.queue);
            device.enqueue(Command::Clear(storage.id, storage.bytes.get() as usize))
        })
    }

    /// Of zeros. It needs no device.
    pub fn vector_on_host(&mut self, element_bytes: usize, length: u64) -> Result<Vector, Error> {
        self.zeros_on_host(element_bytes, length, true)
    }

    fn zeros_on_host(&mut self, element_bytes: usize, length: u64, is_dense: bool) -> Result<Vector, Error> {
        self.counts.interventions += 1;
        self.release_dropped()?;
        let vector = self.new_vector(element_bytes, length, 0, None);
        self.allocate_on_host(&vector.storage(), is_dense)?;
        vector.storage().copies.borrow_mut().host_is_current = true;
        Ok(vector)
    }

    /// No device knows of it yet, so this waits for none.
    pub fn filled_on_host(
        &mut self,
        element_bytes: usize,
        length: u64,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Vector, Error> {
        let vector = self.zeros_on_host(element_bytes, length, false)?;
        let storage = vector.storage();
        let mut copies = storage.copies.borrow_mut();
        let memory = &mut copies.host.as_mut().ok_or(Error::VectorLost)?.memory;
        memory.seed_huge_pages()?;
        fill(&mut memory.bytes_mut()[vector.byte_range()]);
        Ok(vector)
    }

    /// Has the device's worker map the host's copy.
    pub(crate) fn attach(&mut self, device_id: DeviceId, storage: &Storage) -> Result<(), Error> {
        let sent = {
            let (copies, device) = (storage.copies.borrow(), self.device(device_id)?);
            let host = copies.host.as_ref().ok_or(Error::VectorLost)?;
            if !device.attached.insert(storage.id) {
                return Ok(());
            }
            device.link.send(Command::Attach(storage.id, host.extent), Some(host.memory.descriptor()))
        };
        self.on(device_id, |_| sent)
    }

    /// `is_dense`: all of it is about to be written. Whether there is room is known when this returns, so that a lack
    /// of it is an ordinary error.
    pub(crate) fn allocate_on(&mut self, device_id: DeviceId, storage: &Storage, is_dense: bool) -> Result<(), Error> {
        if self.device(device_id)?.allocated.contains_key(&storage.id) {
            return Ok(());
        }
        let wanted = storage.bytes.get();
        self.with_room_on(device_id, wanted, |runtime| runtime.try_to_allocate(device_id, storage, is_dense))?;
        self.device(device_id)?.count_allocation(storage.id, wanted);
        Ok(())
    }

    /// If the device has no room, this frees what is only being kept for later, and tries once more.
    pub(crate) fn with_room_on<T>(
        &mut self,
        device_id: DeviceId,
        wanted: u64,
        mut allocate: impl FnMut(&mut Self) -> Result<Result<T, Failure>, Error>,
    ) -> Result<T, Error> {
        let mut answer = allocate(self)?;
        let has_slack = !self.device(device_id)?.spares.is_empty() || self.devices[device_id].memory.has_slack();
        if has_slack && matches!(answer, Err(Failure::OutOfMemory { .. })) {
            self.empty_pools()?;
            self.give_back_memory(device_id)?;
            answer = allocate(self)?;
        }
        let device = self.device(device_id)?;
        let capacity = device.info.limits.memory_bytes;
        answer.map_err(|failure| match failure {
            Failure::OutOfMemory { free } => {
                let used = free.map_or(device.allocated_bytes, |free| capacity.saturating_sub(free));
                Error::OutOfMemory { memory: device.info.name.clone(), wanted, used, capacity }
            }
            other => refusal(other),
        })
    }

    fn try_to_allocate(
        &mut self,
        device_id: DeviceId,
        storage: &Storage,
        is_dense: bool,
    ) -> Result<Result<(), Failure>, Error> {
        let device = self.device(device_id)?;
        let (info, wanted) = (device.info.clone(), storage.bytes.get());
        let suits_a_slot =
            storage.copies.borrow().is_result && wanted <= RESULT_BYTES as u64 && device.results.len() < RESULT_SLOTS;
        if device.allocated_bytes.saturating_add(wanted) > info.limits.memory_bytes {
            Ok(Err(Failure::OutOfMemory { free: None }))
        } else if wanted > info.limits.largest_allocation_bytes {
            let [wanted, limit] = [wanted, info.limits.largest_allocation_bytes].map(bytes_text);
            Err(Error::Refused(format!("this vector needs {wanted}, and {} allows {limit} in one piece", info.name)))
        } else if info.limits.uses_host_memory {
            self.allocate_on_host(storage, is_dense)?;
            self.attach(device_id, storage).map(Ok)
        } else if info.limits.has_result_slots && suits_a_slot {
            device.results.insert(storage.id);
            self.on(device_id, |device| device.link.queue(Command::PlaceResult(storage.id))).map(Ok)
        } else {
            if info.limits.shares_host_memory {
                self.make_room_on_host(wanted)?;
            }
            if info.limits.slab_granularity.is_some() {
                return self.place_in_slab(device_id, storage.id, wanted);
            }
            self.device(device_id)?.is_busy = true;
            Ok(self.call(device_id, Command::Allocate(storage.id, wanted.max(1) as usize))?.map(drop))
        }
    }
}
