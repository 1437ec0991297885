//! Moving a vector only when it is needed somewhere else.

use std::rc::{Rc, Weak};

use crate::allocation::LARGE_BYTES;
use crate::protocol::{Peek, Request};
use crate::vector::Storage;
use crate::{DeviceInfo, Error, Runtime, StorageId, Timings, Vector};

/// After this many reads of single elements, the whole vector is fetched; a small one is after the first.
const MOST_PEEKS: u32 = 32;

/// How much is copied to the host before a launch that may cost the worker.
const SAVED_BYTES: u64 = 1 << 30;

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
        storage.iter().try_for_each(|storage| storage.admit(false).and_then(|()| self.bring_to_host(storage)))?;
        let copies = storage.each_ref().map(|storage| storage.copies.borrow());
        let bytes =
            |at: usize| copies[at].host.as_ref().map_or(&[][..], |host| &host.bytes()[vectors[at].byte_range()]);
        Ok(look(std::array::from_fn(bytes)))
    }

    /// As `read`, for a small part of what may be a large vector.
    pub fn peek(&mut self, part: &Vector) -> Result<Vec<u8>, Error> {
        let (storage, range) = (part.storage(), part.byte_range());
        let holder = {
            let copies = &mut *storage.copies.borrow_mut();
            copies.peeks = copies.peeks.saturating_add(1);
            let most = if storage.bytes.get() >= LARGE_BYTES { MOST_PEEKS } else { u32::from(part.length() == 1) };
            let is_worthwhile = !copies.host_is_current && copies.peeks <= most && !range.is_empty();
            copies.current_on.first().copied().filter(|_| is_worthwhile)
        };
        let Some(place) = holder else { return self.read(part, <[u8]>::to_vec) };
        self.sync_where(
            |_, _| true,
            Some((place, Peek { storage: storage.id, offset: range.start, bytes: range.len() })),
        )
    }

    pub fn write<T>(&mut self, vector: &Vector, change: impl FnOnce(&mut [u8]) -> T) -> Result<T, Error> {
        vector.storage().admit(true)?;
        self.protect(vector)?;
        let storage = vector.storage();
        self.sync()?;
        self.bring_to_host(&storage)?;
        let copies = &mut *storage.copies.borrow_mut();
        copies.current_on.clear();
        copies.written_at = self.serial;
        Ok(change(&mut copies.host.as_mut().ok_or(Error::VectorLost)?.bytes_mut()[vector.byte_range()]))
    }

    /// The host, and the devices, that hold its current contents.
    pub fn places_of(&self, vector: &Vector) -> Vec<String> {
        let storage = vector.storage();
        let copies = storage.copies.borrow();
        let (in_host, apart): (Vec<_>, Vec<_>) = copies
            .current_on
            .iter()
            .map(|place| &self.devices[*place].0)
            .partition(|info| info.limits.uses_host_memory);
        let host = (copies.host_is_current || !in_host.is_empty()).then(|| "host".into());
        host.into_iter().chain(apart.iter().map(|info| info.selector())).collect()
    }

    /// A device with memory of its own that has the vector: a GPU, or any if the host does not.
    pub fn distant_holder(&self, vector: &Vector) -> Option<Rc<DeviceInfo>> {
        let storage = vector.storage();
        let copies = storage.copies.borrow();
        let mut holders = copies.current_on.iter().map(|place| &self.devices[*place].0);
        holders.find(|info| !info.limits.uses_host_memory && (info.is_gpu || !copies.host_is_current)).cloned()
    }

    /// Lets the selected device, if it is open, pin the host's copy while that is still being written.
    pub(crate) fn prepare_upload(&mut self, storage: &Storage) -> Result<(), Error> {
        let Some(place) = self.selected_place().filter(|place| !self.devices[*place].0.limits.uses_host_memory) else {
            return Ok(());
        };
        if storage.bytes.get() < LARGE_BYTES {
            return Ok(());
        }
        self.ready_device()?;
        self.attach(place, storage)?;
        self.on(place, |device| {
            device.allow_for_transfer(storage.bytes.get());
            device.queue(&Request::Pin(storage.id)).and_then(|()| device.link.flush())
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
    fn transfer(&mut self, place: usize, storage: &Storage, request: Request) -> Result<(), Error> {
        if self.device(place)?.info.limits.uses_host_memory || storage.bytes.get() == 0 {
            return Ok(());
        }
        self.attach(place, storage)?;
        self.on(place, |device| {
            let Timings { upload, download, .. } = &mut device.timings;
            let moved = if matches!(request, Request::Upload(..)) {
                device.uploads.insert(storage.id);
                upload
            } else {
                download
            };
            moved.bytes += storage.bytes.get();
            device.allow_for_transfer(storage.bytes.get());
            device.queue(&request)
        })
    }

    /// No worker is then reading or writing the host's copy. Devices that have no copy go on with their work.
    fn bring_to_host(&mut self, storage: &Storage) -> Result<(), Error> {
        self.sync_where(|_, device| device.holds(storage.id), None)?;
        if storage.copies.borrow().host_is_current {
            return Ok(());
        }
        let place = storage.copies.borrow().current_on.first().copied().ok_or(Error::VectorLost)?;
        self.allocate_on_host(storage, true)?;
        self.transfer(place, storage, Request::Download(storage.id, storage.bytes.get() as usize))?;
        self.sync_device(place)?;
        storage.copies.borrow_mut().host_is_current = true;
        self.saved.iter_mut().for_each(|saved| saved.retain(|id| *id != storage.id));
        Ok(())
    }

    pub(crate) fn bring_to(&mut self, place: usize, storage: &Storage) -> Result<(), Error> {
        if storage.copies.borrow().current_on.contains(&place) {
            return Ok(());
        }
        if !storage.copies.borrow().host_is_current {
            self.bring_to_host(storage)?;
        }
        self.allocate_on(place, storage, false)?;
        self.transfer(place, storage, Request::Upload(storage.id, storage.bytes.get() as usize))?;
        storage.copies.borrow_mut().current_on.push(place);
        Ok(())
    }

    /// Takes every vector off a device, if the host has room.
    pub(crate) fn evacuate(&mut self, place: usize) -> Result<bool, Error> {
        self.sync()?;
        let all: Vec<_> = self.storage.values().filter_map(Weak::upgrade).collect();
        for storage in all.iter().filter(|storage| storage.copies.borrow().is_only_on(place)) {
            match self.bring_to_host(storage) {
                Err(Error::OutOfMemory { .. }) => return Ok(false),
                other => other?,
            }
        }
        all.iter().for_each(|storage| storage.copies.borrow_mut().current_on.retain(|holder| *holder != place));
        Ok(true)
    }

    /// Copies to the host what only this device holds, smallest first.
    pub(crate) fn save_from(&mut self, place: usize) -> Result<(), Error> {
        let mut at_risk: Vec<_> = self.storage.values().filter_map(Weak::upgrade).collect();
        at_risk.retain(|storage| storage.copies.borrow().is_only_on(place));
        at_risk.sort_by_key(|storage| storage.bytes.get());
        let mut total = 0;
        for storage in at_risk {
            total += storage.bytes.get();
            if total <= SAVED_BYTES {
                self.bring_to_host(&storage)?;
            }
        }
        let on_host =
            self.storage.values().filter_map(Weak::upgrade).filter(|storage| storage.copies.borrow().host_is_current);
        self.saved = Some(on_host.map(|storage| storage.id).collect());
        Ok(())
    }
}
