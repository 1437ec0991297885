//! Host memory that is registered with the driver, which then copies it with no staging.

use std::collections::HashMap;

use super::driver::cu;
use crate::StorageId;
use crate::backend::Outcome;
use crate::platform::{self, SharedMemory};

/// Below this, registering costs more than a few uploads gain.
const LEAST_BYTES: usize = 4 << 20;

pub struct Pinned {
    ranges: HashMap<StorageId, (*mut u8, usize)>,
    /// Pinned pages cannot be swapped out, so they get a quarter of the host's memory.
    room: usize,
}

impl Pinned {
    pub fn new() -> Pinned {
        Pinned { ranges: HashMap::new(), room: platform::host_memory().0 as usize / 4 }
    }

    pub fn add(&mut self, storage: StorageId, memory: &SharedMemory) {
        let (start, bytes) = (memory.pointer(), memory.len());
        // If the driver refuses, copies are only slower.
        if (LEAST_BYTES..=self.room).contains(&bytes)
            && memory.has_its_own_pages()
            && !self.ranges.contains_key(&storage)
            && cu!(cuMemHostRegister_v2(start.cast(), bytes, 0)).is_ok()
        {
            self.ranges.insert(storage, (start, bytes));
            self.room -= bytes;
        }
    }

    pub fn remove(&mut self, storage: StorageId) -> Outcome<()> {
        let Some((start, bytes)) = self.ranges.remove(&storage) else { return Ok(()) };
        self.room += bytes;
        cu!(cuMemHostUnregister(start.cast()))
    }
}
