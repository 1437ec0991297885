//! Moving a vector only when it is needed somewhere else.

use std::rc::{Rc, Weak};

use crate::device::Device;
use crate::placement::DeviceId;
use crate::protocol::{Answer, Command, Peek};
use crate::unconfirmed::Fill;
use crate::vector::Storage;
use crate::{DeviceInfo, Error, Runtime, StorageId, Timings, Vector};

/// Below this, moving a whole vector costs little more than asking for it.
const LARGE_BYTES: u64 = 1 << 20;
/// After this many reads of single elements, the whole vector is fetched; a small one is after the first.
const MOST_PEEKS: u32 = 32;
/// From this size, a vector on a cluster is never fetched for the sake of a few elements. The host may have no room.
const LEAST_BYTES_LEFT_ON_RANKS: u64 = 16 << 20;

impl Runtime {
    pub fn read<T>(&mut self, vector: &Vector, look: impl FnOnce(&[u8]) -> T) -> Result<T, Error> {
        self.read_all([vector], |[bytes]| look(bytes))
    }

    pub fn read_all<T, const N: usize>(
        &mut self,
        vectors: [&Vector; N],
        look: impl FnOnce([&[u8]; N]) -> T,
    ) -> Result<T, Error> {
        let storage = vectors.map(Vector::storage);
        self.sync()?;
        storage.iter().try_for_each(|storage| storage.admit(false))?;
        let borrowed = storage.each_ref().map(|storage| storage.borrowed_from_host());
        (0..N).filter(|at| borrowed[*at].is_none()).try_for_each(|at| self.bring_to_host(&storage[at]))?;
        let copies = storage.each_ref().map(|storage| storage.copies.borrow());
        let bytes = |at: usize| {
            // SAFETY: its owner keeps it alive, and every device is idle.
            let all =
                borrowed[at].map(|own| unsafe { &*own }).or(copies[at].host.as_ref().map(|own| own.memory.bytes()));
            all.map_or(&[][..], |all| &all[vectors[at].byte_range()])
        };
        Ok(look(std::array::from_fn(bytes)))
    }

    /// As `read`, for a small part of what may be a large vector.
    pub fn peek(&mut self, part: &Vector) -> Result<Vec<u8>, Error> {
        let (storage, range) = (part.storage(), part.byte_range());
        let stays_on_ranks = self.stays_on_ranks(part);
        let holder = {
            let copies = &mut *storage.copies.borrow_mut();
            copies.peeks = copies.peeks.saturating_add(1);
            let most = match storage.bytes.get() {
                _ if stays_on_ranks => u32::MAX,
                LARGE_BYTES.. => MOST_PEEKS,
                _ => u32::from(part.length() == 1),
            };
            let is_worthwhile = !copies.host_is_current && copies.peeks <= most && !range.is_empty();
            copies.current_on.first().copied().filter(|_| is_worthwhile)
        };
        let Some(device_id) = holder else { return self.read(part, <[u8]>::to_vec) };
        self.wake(device_id)?;
        self.sync_where(
            |_, _| true,
            Some((device_id, Peek { storage: storage.id, offset: range.start, bytes: range.len() })),
        )
    }

    /// As `peek`, for a result that one launch has written. It waits only for the queue on which that was made.
    pub fn fetch(&mut self, result: &Vector) -> Result<Vec<u8>, Error> {
        let (storage, range) = (result.storage(), result.byte_range());
        let (holder, queue) = (self.only_holder(result), storage.copies.borrow().queue);
        let Some(device_id) = holder else { return self.peek(result) };
        let peek = Peek { storage: storage.id, offset: range.start, bytes: range.len() };
        let has_other_work = |(id, device): (DeviceId, &Device)| {
            device.unfinished().any(|launch| (id, launch.queue) != (device_id, queue))
        };
        self.wake(device_id)?;
        if self.open_devices().any(has_other_work) {
            self.counts.interventions += 1;
            self.device(device_id)?.timings.waits += 1;
            if let Ok(Answer::Fetched(Some(bytes))) = self.call(device_id, Command::Fetch(queue, peek))? {
                self.device(device_id)?.confirm(queue);
                return Ok(bytes);
            }
        }
        self.sync_where(|_, _| true, Some((device_id, peek)))
    }

    /// The device that has the vector's contents, if nothing else does.
    pub(crate) fn only_holder(&self, vector: &Vector) -> Option<DeviceId> {
        let storage = vector.storage();
        let copies = storage.copies.borrow();
        copies.current_on.first().copied().filter(|holder| copies.is_only_on(*holder))
    }

    fn stays_on_ranks(&self, vector: &Vector) -> bool {
        vector.storage_bytes() >= LEAST_BYTES_LEFT_ON_RANKS && self.is_only_on_ranks(vector)
    }

    /// Whether the device has the vector, or could be given it at little cost.
    pub fn is_at_hand(&self, vector: &Vector, device: &Rc<DeviceInfo>) -> bool {
        let is_there = |holder: &DeviceId| Rc::ptr_eq(&self.devices[*holder].info, device);
        vector.storage_bytes() < LARGE_BYTES || vector.storage().copies.borrow().current_on.iter().any(is_there)
    }

    pub fn write<T>(&mut self, vector: &Vector, change: impl FnOnce(&mut [u8]) -> T) -> Result<T, Error> {
        vector.storage().admit(true)?;
        self.protect(vector, None)?;
        let storage = vector.storage();
        storage.admit_write()?;
        self.sync()?;
        if self.stays_on_ranks(vector) && (vector.byte_range().len() as u64) < LARGE_BYTES {
            return self.change_on_ranks(vector, change);
        }
        if let Some(borrowed) = storage.borrowed_from_host() {
            self.keep_only_home(&storage);
            storage.copies.borrow_mut().written_at = self.serial;
            // SAFETY: its owner keeps it alive, and every device is idle.
            return Ok(change(&mut unsafe { &mut *borrowed }[vector.byte_range()]));
        }
        self.bring_to_host(&storage)?;
        let copies = &mut *storage.copies.borrow_mut();
        copies.current_on.clear();
        (copies.written_at, copies.is_blank) = (self.serial, false);
        Ok(change(&mut copies.host.as_mut().ok_or(Error::VectorLost)?.memory.bytes_mut()[vector.byte_range()]))
    }

    /// The host, and the devices, that hold its current contents.
    pub fn places_of(&self, vector: &Vector) -> Vec<String> {
        let storage = vector.storage();
        let copies = storage.copies.borrow();
        let (in_host, apart): (Vec<_>, Vec<_>) = copies
            .current_on
            .iter()
            .map(|device_id| &self.devices[*device_id].info)
            .partition(|info| info.limits.uses_host_memory);
        let host = (copies.host_is_current || !in_host.is_empty()).then(|| "host".into());
        host.into_iter().chain(apart.iter().map(|info| info.selector())).collect()
    }

    /// A device with memory of its own that has the vector: a GPU, or any if the host does not.
    pub fn distant_holder(&self, vector: &Vector) -> Option<Rc<DeviceInfo>> {
        let storage = vector.storage();
        let copies = storage.copies.borrow();
        let mut holders = copies.current_on.iter().map(|device_id| &self.devices[*device_id].info);
        holders.find(|info| !info.limits.uses_host_memory && (info.is_gpu || !copies.host_is_current)).cloned()
    }

    /// Lets the selected device, if it is open, pin the host's copy while that is still being written.
    pub(crate) fn prepare_upload(&mut self, storage: &Storage) -> Result<(), Error> {
        let Some(device_id) =
            self.selected_id().filter(|device_id| !self.devices[*device_id].info.limits.uses_host_memory)
        else {
            return Ok(());
        };
        if storage.bytes.get() < LARGE_BYTES {
            return Ok(());
        }
        self.ready_device(&self.devices[device_id].info.clone())?;
        self.attach(device_id, storage)?;
        self.on(device_id, |device| {
            device.allow_for_transfer(storage.bytes.get());
            device.enqueue(Command::Pin(storage.id)).and_then(|()| device.link.flush())
        })
    }

    /// Later than every write so far.
    pub fn moment(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn written_since(&self, moment: u64) -> Vec<StorageId> {
        let all = self.storage.values().filter_map(Weak::upgrade);
        all.filter(|storage| storage.copies.borrow().written_at >= moment).map(|storage| storage.id).collect()
    }

    /// Queues an upload or a download.
    fn transfer(&mut self, device_id: DeviceId, storage: &Storage, command: Command) -> Result<(), Error> {
        let is_borrowed = storage.copies.borrow().home.as_ref().is_some_and(|home| home.device == Some(device_id));
        if self.device(device_id)?.info.limits.uses_host_memory && !is_borrowed || storage.bytes.get() == 0 {
            return Ok(());
        }
        self.attach(device_id, storage)?;
        self.on(device_id, |device| {
            let Timings { upload, download, .. } = &mut device.timings;
            let moved = if matches!(command, Command::Upload(..)) {
                device.unconfirmed.add_fill(storage.id, Fill::Upload, device.queue);
                device.uploads.insert(storage.id);
                upload
            } else {
                download
            };
            moved.bytes += storage.bytes.get();
            device.allow_for_transfer(storage.bytes.get());
            device.enqueue(command)
        })
    }

    /// No worker is then reading or writing the host's copy. Devices that have no copy go on with their work.
    pub(crate) fn bring_to_host(&mut self, storage: &Storage) -> Result<(), Error> {
        self.sync_where(|_, device| device.holds(storage.id), None)?;
        if storage.copies.borrow().host_is_current {
            return Ok(());
        }
        let device_id = storage.copies.borrow().current_on.first().copied().ok_or(Error::VectorLost)?;
        self.note_leaving(storage);
        self.wake(device_id)?;
        self.allocate_on_host(storage, true)?;
        self.transfer(device_id, storage, Command::Download(storage.id, storage.bytes.get() as usize))?;
        self.sync_device(device_id)?;
        storage.copies.borrow_mut().host_is_current = true;
        let safeguards = self.running_devices().filter_map(|device| device.safeguard.as_mut());
        safeguards.for_each(|safeguard| _ = safeguard.saved.remove(&storage.id));
        Ok(())
    }

    pub(crate) fn bring_to(&mut self, device_id: DeviceId, storage: &Storage) -> Result<(), Error> {
        if storage.copies.borrow().current_on.contains(&device_id) {
            return Ok(());
        }
        self.counts.interventions += 1;
        self.note_leaving(storage);
        if !storage.copies.borrow().host_is_current {
            self.bring_to_host(storage)?;
        }
        self.allocate_on(device_id, storage, true)?;
        self.transfer(device_id, storage, Command::Upload(storage.id, storage.bytes.get() as usize))?;
        storage.copies.borrow_mut().current_on.push(device_id);
        self.device(device_id)?.note_change(storage.id);
        Ok(())
    }
}
