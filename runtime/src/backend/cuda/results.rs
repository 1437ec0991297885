//! Host memory that kernels write their results to, which saves a copy from the device.

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUdeviceptr};

use super::driver::fetch;
use crate::StorageId;
use crate::backend::Outcome;
use crate::protocol::{RESULT_BYTES as SLOT_BYTES, RESULT_SLOTS as SLOTS};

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

    pub fn claim(&mut self, storage: StorageId) -> Option<CUdeviceptr> {
        let slot = self.slot_of(None)?;
        self.owners[slot] = Some(storage);
        Some(self.on_the_device + (slot * SLOT_BYTES) as u64)
    }

    pub fn release(&mut self, storage: StorageId) {
        self.owners.iter_mut().filter(|owner| **owner == Some(storage)).for_each(|owner| *owner = None);
    }

    /// `None` if it is not here. The bytes are the result once the kernel that writes it has ended.
    pub fn bytes(&self, storage: StorageId) -> Option<&[u8]> {
        let start = self.slot_of(Some(storage))? * SLOT_BYTES;
        // SAFETY: the slot is within memory that is never freed.
        Some(unsafe { std::slice::from_raw_parts(self.on_the_host.add(start), SLOT_BYTES) })
    }
}
