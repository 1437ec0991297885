//! GPU memory that a descriptor keeps alive after this process has ended, and that can be closed to writes.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED,
};
use cudarc::driver::sys::CUmemAccess_flags::{CU_MEM_ACCESS_FLAGS_PROT_READ, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
use cudarc::driver::sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
use cudarc::driver::sys::{self, CUdevice, CUdeviceptr, CUmemAllocationHandleType, CUmemGenericAllocationHandle};

use super::driver::{self, cu, fetch};
use super::queues::Queues;
use crate::backend::{Outcome, held};
use crate::protocol::{Failure, MOST_GUARDS_IN_A_PHRASE};
use crate::slabs::{Extent, SlabId};

const AS_DESCRIPTOR: CUmemAllocationHandleType = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// Unmapped addresses on each side of a slab. No 32-bit index into one slab reaches another.
const MOAT_BYTES: usize = 32 << 30;

struct Slab {
    start: CUdeviceptr,
    bytes: usize,
    moat_bytes: usize,
    tenants: usize,
    is_writable: bool,
    /// In this phrase.
    times_closed: u32,
    /// A bit for each queue that has written to it since the device was last idle.
    writers: u32,
}

pub struct Slabs {
    device: CUdevice,
    slabs: HashMap<SlabId, Slab>,
}

fn location(device: CUdevice) -> sys::CUmemLocation {
    sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device }
}

fn properties(device: CUdevice) -> sys::CUmemAllocationProp {
    sys::CUmemAllocationProp {
        type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: AS_DESCRIPTOR,
        location: location(device),
        win32HandleMetaData: std::ptr::null_mut(),
        // SAFETY: these are integers, and zero asks for nothing special.
        allocFlags: unsafe { std::mem::zeroed() },
    }
}

/// What a slab's size must be a multiple of. `None` if the device cannot have slabs.
pub fn granularity(device: CUdevice) -> Option<u64> {
    let needs = [
        CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
    ];
    needs.into_iter().all(|need| driver::attribute(device, need).is_ok_and(|has| has != 0)).then_some(())?;
    let bytes = fetch!(cuMemGetAllocationGranularity(_, &properties(device), CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    bytes.ok().map(|bytes: usize| bytes as u64)
}

impl Slab {
    /// The driver takes about 0.1 ms over this, and does not wait for running kernels.
    fn allow_writes(&mut self, device: CUdevice, is_allowed: bool) -> Outcome<()> {
        let flags = if is_allowed { CU_MEM_ACCESS_FLAGS_PROT_READWRITE } else { CU_MEM_ACCESS_FLAGS_PROT_READ };
        let access = sys::CUmemAccessDesc { location: location(device), flags };
        cu!(cuMemSetAccess(self.start, self.bytes, &access, 1))?;
        self.is_writable = is_allowed;
        Ok(())
    }

    fn release(self) -> Outcome<()> {
        let unmapped = cu!(cuMemUnmap(self.start, self.bytes));
        unmapped.and(cu!(cuMemAddressFree(self.start - self.moat_bytes as u64, self.bytes + 2 * self.moat_bytes)))
    }
}

impl Slabs {
    pub fn new(device: CUdevice) -> Slabs {
        Slabs { device, slabs: HashMap::new() }
    }

    pub fn create(&mut self, id: SlabId, bytes: usize) -> Outcome<OwnedFd> {
        let handle = fetch!(cuMemCreate(_, bytes, &properties(self.device), 0))?;
        let mut descriptor: RawFd = -1;
        let exported = cu!(cuMemExportToShareableHandle((&raw mut descriptor).cast(), handle, AS_DESCRIPTOR, 0));
        // SAFETY: the driver has just opened it for this caller.
        let exported = exported.map(|()| unsafe { OwnedFd::from_raw_fd(descriptor) });
        let mapped = exported.and_then(|descriptor| self.map(id, handle, bytes).map(|()| descriptor));
        // The mapping and the descriptor each keep the memory.
        cu!(cuMemRelease(handle)).and(mapped)
    }

    pub fn import(&mut self, id: SlabId, bytes: usize, descriptor: &OwnedFd) -> Outcome<()> {
        let number = descriptor.as_raw_fd() as usize as *mut std::ffi::c_void;
        let handle = fetch!(cuMemImportFromShareableHandle(_, number, AS_DESCRIPTOR)).map_err(Failure::survivable)?;
        let mapped = self.map(id, handle, bytes);
        cu!(cuMemRelease(handle)).and(mapped)
    }

    fn map(&mut self, id: SlabId, handle: CUmemGenericAllocationHandle, bytes: usize) -> Outcome<()> {
        let reserve = |moat_bytes: usize| {
            fetch!(cuMemAddressReserve(_, bytes + 2 * moat_bytes, 0, 0, 0))
                .map(|reserved: CUdeviceptr| (reserved + moat_bytes as u64, moat_bytes))
        };
        // Under `ulimit -v`, addresses are scarce.
        let (start, moat_bytes) = reserve(MOAT_BYTES).or_else(|_| reserve(0))?;
        let mut slab = Slab { start, bytes, moat_bytes, tenants: 0, is_writable: false, times_closed: 0, writers: 0 };
        match cu!(cuMemMap(start, bytes, 0, handle, 0)).and_then(|()| slab.allow_writes(self.device, true)) {
            Ok(()) => {
                self.slabs.insert(id, slab);
                Ok(())
            }
            Err(failure) => {
                let _ = slab.release();
                Err(failure)
            }
        }
    }

    pub fn release(&mut self, id: SlabId) -> Outcome<()> {
        self.slabs.remove(&id).map_or(Ok(()), Slab::release)
    }

    pub fn address(&mut self, extent: Extent) -> Outcome<CUdeviceptr> {
        held(&mut self.slabs, extent.slab).map(|slab| slab.start + extent.offset)
    }

    /// Gives the vector's address.
    pub fn move_in(&mut self, extent: Extent) -> Outcome<CUdeviceptr> {
        held(&mut self.slabs, extent.slab)?.tenants += 1;
        self.address(extent)
    }

    pub fn move_out(&mut self, id: SlabId) -> Outcome<()> {
        held(&mut self.slabs, id).map(|slab| slab.tenants -= 1)
    }

    /// Comes before the current queue is given anything that writes to the slab.
    pub fn open(&mut self, id: SlabId, queues: &mut Queues) -> Outcome<()> {
        let slab = held(&mut self.slabs, id)?;
        slab.writers |= 1 << queues.number;
        if slab.is_writable {
            return Ok(());
        }
        // The launch that it was closed for may still be running.
        queues.finish_current()?;
        slab.allow_writes(self.device, true)
    }

    /// Makes the GPU trap a write to any vector but those that the next launch is given.
    ///
    /// A slab stays open if another queue is still writing to it, or if a loop keeps opening it again.
    pub fn close_all_but(&mut self, given: &[SlabId], queues: &mut Queues) -> Outcome<()> {
        let is_exposed = |id: &SlabId, slab: &Slab| {
            let is_wholly_given = slab.tenants == 1 && given.contains(id);
            slab.is_writable && slab.tenants > 0 && !is_wholly_given && slab.times_closed < MOST_GUARDS_IN_A_PHRASE
        };
        let mut has_waited = false;
        for (_, slab) in self.slabs.iter_mut().filter(|(id, slab)| is_exposed(id, slab)) {
            if queues.is_another_busy(slab.writers) {
                continue;
            } else if !std::mem::replace(&mut has_waited, true) {
                queues.finish_current()?;
            }
            slab.allow_writes(self.device, false)?;
            slab.times_closed += 1;
        }
        Ok(())
    }

    /// Once the device is idle.
    pub fn forget_writers(&mut self) {
        self.slabs.values_mut().for_each(|slab| slab.writers = 0);
    }

    pub fn end_phrase(&mut self) {
        self.slabs.values_mut().for_each(|slab| slab.times_closed = 0);
    }
}
