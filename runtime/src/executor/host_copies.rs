//! The host's copies of vectors, as a worker maps them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::os::fd::OwnedFd;

use crate::StorageId;
use crate::backend::{Backend, Outcome, held};
use crate::platform::SharedMemory;
use crate::slabs::{Extent, SlabId};

#[derive(Default)]
pub struct HostCopies {
    slabs: HashMap<SlabId, SharedMemory>,
    /// The host copies that the back end has not adopted as its own memory.
    copies: HashMap<StorageId, SharedMemory>,
    /// Whether kernels run on this process's own threads. If so, the copies are mapped read-only, so that a stray write
    /// cannot reach them.
    pub are_write_protected: bool,
}

impl HostCopies {
    pub fn attach(
        &mut self,
        backend: &mut dyn Backend,
        storage: StorageId,
        extent: Extent,
        descriptor: OwnedFd,
    ) -> io::Result<()> {
        let slab = match self.slabs.entry(extent.slab) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(SharedMemory::open(descriptor)?),
        };
        if let Some(memory) = backend.adopt(storage, slab.part(extent.offset, extent.bytes.max(1))) {
            if self.are_write_protected {
                memory.allow_writes(false)?;
            }
            self.copies.insert(storage, memory);
        }
        Ok(())
    }

    pub fn has(&self, storage: StorageId) -> bool {
        self.copies.contains_key(&storage)
    }

    pub fn get(&mut self, storage: StorageId) -> Outcome<&SharedMemory> {
        held(&mut self.copies, storage).map(|memory| &*memory)
    }

    /// Lets `write` change a host copy. Call this only while no kernel is running, because it makes the copy writable.
    pub fn write(&mut self, storage: StorageId, write: impl FnOnce(&mut [u8]) -> Outcome<()>) -> Outcome<()> {
        let memory = held(&mut self.copies, storage)?;
        if !self.are_write_protected {
            return write(memory.bytes_mut());
        }
        memory.allow_writes(true)?;
        let written = write(memory.bytes_mut());
        memory.allow_writes(false)?;
        written
    }

    /// Unmaps a host copy, and any slab that is then unused. Call this after the back end has freed the storage.
    pub fn detach(&mut self, storage: StorageId) {
        self.copies.remove(&storage);
        self.slabs.retain(|_, slab| slab.has_other_parts());
    }
}
