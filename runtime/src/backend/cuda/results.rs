//! Host memory that kernels write their results to, which saves a copy from the device.

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUdeviceptr};

use super::driver::fetch;
use crate::StorageId;
use crate::backend::Outcome;

const SLOTS: usize = 32;
const SLOT_BYTES: usize = 128;

pub struct Results {
    on_the_host: *const u8,
    on_the_device: CUdeviceptr,
    owners: [Option<StorageId>; SLOTS],
}

impl Results {
    pub fn new() -> Outcome<Results> {
        let memory: *mut std::ffi::c_void = fetch!(cuMemHostAlloc(_, SLOTS * SLOT_BYTES, CU_MEMHOSTALLOC_DEVICEMAP))?;
        let on_the_device = fetch!(cuMemHostGetDevicePointer_v2(_, memory, 0))?;
        Ok(Results { on_the_host: memory.cast(), on_the_device, owners: [None; SLOTS] })
    }

    fn slot_of(&self, owner: Option<StorageId>) -> Option<usize> {
        self.owners.iter().position(|own| *own == owner)
    }

    pub fn claim(&mut self, storage: StorageId, bytes: usize) -> Option<CUdeviceptr> {
        let slot = self.slot_of(None).filter(|_| bytes <= SLOT_BYTES)?;
        self.owners[slot] = Some(storage);
        Some(self.on_the_device + (slot * SLOT_BYTES) as u64)
    }

    /// Whether it was here.
    pub fn release(&mut self, storage: StorageId) -> bool {
        self.slot_of(Some(storage)).map(|slot| self.owners[slot] = None).is_some()
    }

    pub fn has(&self, storage: StorageId) -> bool {
        self.slot_of(Some(storage)).is_some()
    }

    /// Once the kernel that writes it has ended.
    pub fn bytes(&self, storage: StorageId) -> &[u8] {
        let start = self.slot_of(Some(storage)).unwrap_or(0) * SLOT_BYTES;
        // SAFETY: the slot is within memory that is never freed.
        unsafe { std::slice::from_raw_parts(self.on_the_host.add(start), SLOT_BYTES) }
    }
}
