//! The memory that holds a vector.

use memmap2::MmapRaw;

use crate::platform::SharedMemory;

pub(super) enum Backing {
    Shared(SharedMemory),
    /// It lasts until it is freed here.
    Borrowed(*mut [u8]),
}

impl Backing {
    pub fn whole(&self) -> *mut [u8] {
        match self {
            Backing::Shared(own) => std::ptr::slice_from_raw_parts_mut(own.pointer(), own.len()),
            Backing::Borrowed(own) => *own,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the memory lives as long as `self`, and no kernel is running.
        unsafe { &*self.whole() }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`. The runtime writes to no memory that is read-only.
        unsafe { &mut *self.whole() }
    }

    pub fn copy_on_write(&self) -> std::io::Result<MmapRaw> {
        let Backing::Shared(own) = self else {
            let mut copy = memmap2::MmapMut::map_anon(self.whole().len())?;
            copy.copy_from_slice(self.bytes());
            return Ok(copy.into());
        };
        own.copy_on_write()
    }
}
