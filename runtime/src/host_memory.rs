//! The host's copies of vectors. They lie in slabs of shared memory, which workers and Rust cells map too.

use std::cell::RefCell;
use std::rc::Rc;

use crate::platform::{self, SharedMemory};
use crate::slabs::{Extent, Slabs, Tenancy, padded};
use crate::vector::Storage;
use crate::{Error, Runtime};

/// Asking Linux how much memory is left takes longer than making a small vector, so it is asked again after this much.
const MOST_BYTES_ON_TRUST: u64 = 64 << 20;
/// With this much retired, it is worth waiting for the devices to be done with it.
const MOST_RETIRED_BYTES: u64 = 64 << 20;
/// An empty slab holds hardly any pages, and saves making the next.
const KEPT_EMPTY_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct HostMemory {
    slabs: Rc<RefCell<Slabs<SharedMemory>>>,
    bytes_on_trust: u64,
}

#[derive(Debug)]
pub(crate) struct HostCopy {
    pub memory: SharedMemory,
    pub extent: Extent,
    slabs: Rc<RefCell<Slabs<SharedMemory>>>,
}

impl Drop for HostCopy {
    fn drop(&mut self) {
        let slabs = &mut *self.slabs.borrow_mut();
        match slabs[self.extent.slab].tenancy {
            // Linux frees it when the last process has let go.
            Tenancy::Alone => slabs.remove(self.extent.slab),
            Tenancy::Shared => slabs.retire(self.extent),
        }
    }
}

impl HostMemory {
    /// Zeros, which take no memory until they are touched.
    pub fn zeros(&self, bytes: u64) -> std::io::Result<HostCopy> {
        let slabs = &mut *self.slabs.borrow_mut();
        let may_share = slabs.shared_slab_bytes() <= platform::largest_file_bytes();
        let tenancy = if may_share { slabs.tenancy_for(bytes) } else { Tenancy::Alone };
        let (found, slab_bytes) = match tenancy {
            Tenancy::Shared => (slabs.claim_shared(bytes), slabs.shared_slab_bytes()),
            Tenancy::Alone => (None, padded(bytes)),
        };
        let extent = match found {
            Some(extent) => extent,
            None => {
                let id = slabs.next_id();
                slabs.add(id, SharedMemory::new(slab_bytes)?, slab_bytes, tenancy, bytes)
            }
        };
        let memory = slabs[extent.slab].backing.part(extent.offset, bytes.max(1));
        Ok(HostCopy { memory, extent, slabs: self.slabs.clone() })
    }

    /// The bytes that vectors have, and how many of those Linux has not had to find yet.
    fn promised_and_untouched(&self) -> (u64, u64) {
        self.slabs.borrow().iter().fold((0, 0), |(promised, untouched), (_, slab)| {
            (promised + slab.used_bytes, untouched + slab.used_bytes.saturating_sub(slab.backing.resident_bytes()))
        })
    }
}

impl Runtime {
    /// `is_dense`: all of it is about to be written.
    pub(crate) fn allocate_on_host(&mut self, storage: &Storage, is_dense: bool) -> Result<(), Error> {
        if storage.copies.borrow().host.is_some() {
            return Ok(());
        }
        self.recycle_host_memory();
        if self.host_memory.slabs.borrow().retired_bytes() > MOST_RETIRED_BYTES {
            self.sync()?;
        }
        self.make_room_on_host(storage.bytes.get())?;
        let mut copy = self.host_memory.zeros(storage.bytes.get())?;
        if is_dense {
            copy.memory.seed_huge_pages()?;
            platform::prefer_huge_pages(copy.memory.bytes_mut());
        }
        storage.copies.borrow_mut().host = Some(copy);
        Ok(())
    }

    /// Linux hands memory out on trust, and kills a process that touches too much of it. So spoc refuses first.
    pub(crate) fn make_room_on_host(&mut self, bytes: u64) -> Result<(), Error> {
        if let Some(left) = self.host_memory.bytes_on_trust.checked_sub(bytes) {
            self.host_memory.bytes_on_trust = left;
            return Ok(());
        }
        let left = self.room_on_host_after(bytes).or_else(|_| {
            // Workers may have something to free.
            self.empty_pools()?;
            self.sync()?;
            self.room_on_host_after(bytes)
        })?;
        self.host_memory.bytes_on_trust = (left / 2).min(MOST_BYTES_ON_TRUST);
        Ok(())
    }

    fn room_on_host_after(&self, wanted: u64) -> Result<u64, Error> {
        let (mut held, mut untouched) = self.host_memory.promised_and_untouched();
        for (_, device) in self.open_devices().filter(|(_, device)| device.info.limits.shares_host_memory) {
            (held, untouched) = (held + device.allocated_bytes, untouched + device.newly_allocated_bytes);
        }
        let (capacity, available) = platform::host_memory();
        let used = (capacity - available + untouched).max(held).min(capacity);
        // Each process that maps the vector needs page tables for it.
        let left = (capacity - used).checked_sub(wanted.saturating_add(wanted / 64));
        left.ok_or(Error::OutOfMemory { memory: "the host".into(), wanted, used, capacity })
    }

    /// Makes retired memory ready for new vectors, unless a worker may still be using it.
    pub(crate) fn recycle_host_memory(&self) {
        let slabs = &mut *self.host_memory.slabs.borrow_mut();
        if slabs.retired_bytes() > 0 && !self.open_devices().any(|(_, device)| device.is_busy) {
            slabs.recycle(|slab, extent| slab.part(extent.offset, padded(extent.bytes)).wipe());
            slabs.drop_empty(KEPT_EMPTY_BYTES);
        }
    }
}
