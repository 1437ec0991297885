//! Making vectors, and finding room for their copies.

use std::rc::{Rc, Weak};

use crate::platform::{self, SharedMemory};
use crate::protocol::{Failure, Request};
use crate::runtime::refusal;
use crate::vector::{Copies, Storage};
use crate::{Error, Runtime, StorageId, Timings, Vector, bytes_text};

/// Smaller allocations are queued like launches; for larger ones it is worth waiting to hear that they failed.
pub(crate) const LARGE_BYTES: u64 = 1 << 20;

impl Runtime {
    fn new_vector(&mut self, element_bytes: usize, length: u64, spare: Option<(StorageId, Copies)>) -> Vector {
        self.serial += 1;
        let (id, copies) = spare.unwrap_or((StorageId(self.serial), Copies::default()));
        let (bytes, copies) =
            (length.saturating_mul(element_bytes as u64).into(), Copies { queue: self.queue, ..copies }.into());
        let storage = Rc::new(Storage { id, born: self.serial, bytes, copies, dropped: self.dropped.clone() });
        self.storage.insert(id, Rc::downgrade(&storage));
        Vector::whole(storage, element_bytes as u64, length)
    }

    /// On the selected device. Unless `zeroed`, its contents are whatever was there.
    pub fn vector_on_device(&mut self, element_bytes: usize, length: u64, zeroed: bool) -> Result<Vector, Error> {
        self.new_on_device(element_bytes, length, zeroed, false)
    }

    /// One element, that a kernel writes once and the host then reads.
    pub fn result_on_device(&mut self, element_bytes: usize) -> Result<Vector, Error> {
        self.new_on_device(element_bytes, 1, false, true)
    }

    fn new_on_device(
        &mut self,
        element_bytes: usize,
        length: u64,
        zeroed: bool,
        is_result: bool,
    ) -> Result<Vector, Error> {
        let place = self.ready_device()?;
        self.release_dropped()?;
        self.enter_queue(place)?;
        let bytes = length.saturating_mul(element_bytes as u64);
        let spare = self.take_spare(place, bytes, is_result);
        let must_clear = zeroed && bytes > 0 && spare.is_some();
        let vector = self.new_vector(element_bytes, length, spare);
        vector.storage().copies.borrow_mut().is_result = is_result;
        self.allocate_on(place, &vector.storage(), zeroed)?;
        if must_clear {
            self.clear_on(place, &vector.storage())?;
        }
        let Timings { vectors_made, bytes_made, .. } = &mut self.device(place)?.timings;
        (*vectors_made, *bytes_made) = (*vectors_made + 1, *bytes_made + bytes);
        vector.storage().copies.borrow_mut().current_on.push(place);
        Ok(vector)
    }

    pub(crate) fn clear_on(&mut self, place: usize, storage: &Storage) -> Result<(), Error> {
        self.on(place, |device| {
            device.allow_for_transfer(storage.bytes.get() / 4);
            device.queue(&Request::Clear(storage.id, storage.bytes.get() as usize))
        })
    }

    /// Of zeros. It needs no device.
    pub fn vector_on_host(&mut self, element_bytes: usize, length: u64) -> Result<Vector, Error> {
        self.zeros_on_host(element_bytes, length, true)
    }

    fn zeros_on_host(&mut self, element_bytes: usize, length: u64, is_dense: bool) -> Result<Vector, Error> {
        self.release_dropped()?;
        let vector = self.new_vector(element_bytes, length, None);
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
        let memory = copies.host.as_mut().ok_or(Error::VectorLost)?;
        memory.seed_huge_pages()?;
        fill(&mut memory.bytes_mut()[vector.byte_range()]);
        Ok(vector)
    }

    /// `is_dense`: all of it is about to be written.
    pub(crate) fn allocate_on_host(&mut self, storage: &Storage, is_dense: bool) -> Result<(), Error> {
        if storage.copies.borrow().host.is_some() {
            return Ok(());
        }
        // Shared memory is handed out on trust; a process that touches too much of it is killed.
        if storage.bytes.get() >= 64 * LARGE_BYTES && self.admit_on_host(storage.bytes.get()).is_err() {
            // Workers may have something to free.
            self.empty_pools()?;
            self.sync()?;
            self.admit_on_host(storage.bytes.get())?;
        }
        let mut memory = SharedMemory::new(storage.bytes.get().max(1))?;
        if is_dense {
            memory.seed_huge_pages()?;
            platform::prefer_huge_pages(memory.bytes_mut());
        }
        storage.copies.borrow_mut().host = Some(memory);
        Ok(())
    }

    fn admit_on_host(&self, wanted: u64) -> Result<(), Error> {
        let (mut held, mut untouched) = (0, 0);
        for storage in self.storage.values().filter_map(Weak::upgrade) {
            if let Some(host) = &storage.copies.borrow().host {
                (held, untouched) = (held + storage.bytes.get(), untouched + host.untouched_bytes());
            }
        }
        let (capacity, available) = platform::host_memory();
        let used = (capacity - available + untouched).max(held).min(capacity);
        let fits = wanted <= capacity - used;
        fits.then_some(()).ok_or(Error::OutOfMemory { place: "the host".into(), wanted, used, capacity })
    }

    pub(crate) fn attach(&mut self, place: usize, storage: &Storage) -> Result<(), Error> {
        if !self.device(place)?.attached.insert(storage.id) {
            return Ok(());
        }
        let sent = {
            let copies = storage.copies.borrow();
            self.device(place)?
                .link
                .send(&Request::Attach(storage.id), copies.host.as_ref().map(SharedMemory::descriptor))
        };
        self.on(place, |_| sent)
    }

    pub(crate) fn allocate_on(&mut self, place: usize, storage: &Storage, zeroed: bool) -> Result<(), Error> {
        match self.try_to_allocate(place, storage, zeroed) {
            Err(Error::OutOfMemory { .. }) if !self.device(place)?.spares.is_empty() => {
                self.empty_pools()?;
                self.try_to_allocate(place, storage, zeroed)
            }
            other => other,
        }
    }

    fn try_to_allocate(&mut self, place: usize, storage: &Storage, zeroed: bool) -> Result<(), Error> {
        let device = self.device(place)?;
        if device.allocated.contains_key(&storage.id) {
            return Ok(());
        }
        let (info, used, wanted) = (device.info.clone(), device.allocated_bytes, storage.bytes.get());
        let capacity = info.limits.memory_bytes;
        let no_room = |used| Error::OutOfMemory { place: info.name.clone(), wanted, used, capacity };
        if used.saturating_add(wanted) > capacity {
            return Err(no_room(used));
        } else if wanted > info.limits.largest_allocation_bytes {
            let [wanted, limit] = [wanted, info.limits.largest_allocation_bytes].map(bytes_text);
            return Err(Error::Refused(format!(
                "this vector needs {wanted}, and {} allows {limit} in one piece",
                info.name
            )));
        }
        if info.limits.uses_host_memory {
            self.allocate_on_host(storage, !zeroed)?;
            self.attach(place, storage)?;
        } else {
            let request = Request::Allocate {
                storage: storage.id,
                bytes: wanted.max(1),
                zeroed: zeroed || wanted == 0,
                is_result: storage.copies.borrow().is_result,
                wants_answer: wanted >= LARGE_BYTES,
            };
            if !request.wants_answer() {
                self.on(place, |device| device.queue(&request))?;
            } else if let Err(failure) = self.call(place, &request)? {
                return Err(match failure {
                    Failure::OutOfMemory { free } => no_room(free.map_or(used, |free| capacity.saturating_sub(free))),
                    other => refusal(other),
                });
            }
        }
        let device = self.device(place)?;
        device.allocated.insert(storage.id, wanted);
        device.allocated_bytes += wanted;
        Ok(())
    }
}
