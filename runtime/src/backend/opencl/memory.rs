//! Buffers. On a processor they would lie among the driver's own data, where a kernel that runs off the end of one
//! damages the next, or the driver. So there each gets pages of its own, far from anything else.

use std::ptr::null_mut;

use opencl3::error_codes::ClError;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR};

use super::OpenCl;
use crate::backend::Outcome;
use crate::platform::MoatedMemory;

/// This much on each side of a buffer takes the commonest overrun, by the spare threads of a last block.
const SLACK_BYTES: usize = 16 << 10;
/// Up to each number of buffers, the moat that a new one gets. A process has only so many addresses and mappings.
const MOATS: [(usize, usize); 2] = [(1024, 16 << 30), (16_384, 64 << 20)];
const MOST_RETIRED_BYTES: usize = 64 << 20;

pub struct DeviceBuffer {
    pub buffer: Buffer<u8>,
    /// It is dropped after the buffer.
    pages: Option<MoatedMemory>,
}

impl OpenCl {
    pub(super) fn reserve(&self, bytes: usize, zeroed: bool) -> Result<DeviceBuffer, ClError> {
        // An atomic on a narrow element changes the whole word that holds it.
        let bytes = bytes.next_multiple_of(4);
        let moat = MOATS.iter().find(|(most, _)| self.is_processor && self.buffers.len() < *most);
        let pages = moat.and_then(|(_, moat)| MoatedMemory::new(bytes + 2 * SLACK_BYTES, *moat).ok());
        let (flags, start) =
            pages.as_ref().map_or((0, null_mut()), |own| (CL_MEM_USE_HOST_PTR, own.start().wrapping_add(SLACK_BYTES)));
        // SAFETY: any pages hold `bytes` from `start`, and outlive the work on them. The fill stays within the buffer.
        unsafe {
            let mut buffer = Buffer::create(&self.context, CL_MEM_READ_WRITE | flags, bytes, start.cast())?;
            // Drivers allocate on first use; this makes them say now if they cannot.
            self.queue.enqueue_fill_buffer(&mut buffer, &[0], 0, if zeroed { bytes } else { 1 }, &[])?;
            Ok(DeviceBuffer { buffer, pages })
        }
    }

    /// The driver keeps a buffer for the launches that still use it, but pages of ours must wait for those to end.
    pub(super) fn retire(&mut self, buffer: DeviceBuffer) -> Outcome<()> {
        if let Some(pages) = &buffer.pages {
            self.retired_bytes += pages.bytes();
            self.retired.push(buffer);
        }
        if self.retired_bytes > MOST_RETIRED_BYTES { self.finish_all() } else { Ok(()) }
    }

    pub(super) fn finish_all(&mut self) -> Outcome<()> {
        self.other_queues.values().chain([&self.queue]).try_for_each(|queue| queue.finish())?;
        self.retired.clear();
        self.retired_bytes = 0;
        Ok(())
    }
}
