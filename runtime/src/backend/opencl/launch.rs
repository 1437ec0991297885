//! Setting a kernel's arguments, and queueing it.

use std::ptr::null;

use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::{CL_INVALID_WORK_GROUP_SIZE, CL_OUT_OF_RESOURCES, ClError};
use opencl3::event::Event;
use opencl3::kernel::set_kernel_arg;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem};
use opencl3::types::cl_mem;

use super::{Loaded, OpenCl, not_queued};
use crate::ForeignArgument;
use crate::backend::{Outcome, foreign_code, held, too_few_vectors};
use crate::protocol::{Failure, QueuedLaunch};

/// What a rehearsal has in place of the queue, of every buffer, and of the grid.
#[derive(Clone, Copy)]
pub(super) struct Rehearsal<'a> {
    pub queue: &'a CommandQueue,
    pub memory: cl_mem,
    pub grid: [u32; 3],
}

impl OpenCl {
    pub(super) fn enqueue(&mut self, launch: &QueuedLaunch, rehearsal: Option<Rehearsal>) -> Outcome<Event> {
        let Loaded { kernel, block, .. } = held(&mut self.kernels, launch.program)?;
        let mut position = 0;
        let mut set = |size: usize, value: *const u8| {
            // SAFETY: `value` is null, or has `size` bytes. The driver copies them, and checks the size.
            let set = unsafe { set_kernel_arg(kernel.get(), position, size, value.cast()) };
            position += 1;
            set.map_err(|error| Failure::Refused(format!("OpenCL refused an argument: {}", ClError(error))))
        };
        let handle = |memory: cl_mem| (memory as usize).to_ne_bytes();
        let mut set_bytes = |bytes: &[u8]| set(bytes.len(), bytes.as_ptr());
        let (mut vectors, mut views) = (launch.vectors.iter().map(|(storage, _)| storage), vec![]);
        if let Some(foreign) = &launch.foreign {
            *block = foreign.block;
            for argument in &foreign.arguments {
                match *argument {
                    ForeignArgument::Bytes(ref bytes) => set(bytes.len(), bytes.as_ptr())?,
                    ForeignArgument::Local(bytes) => set(bytes as usize, null())?,
                    ForeignArgument::WithAddresses { .. } => return foreign_code(),
                    ForeignArgument::Vector { start, length } => {
                        let storage = vectors.next().ok_or_else(too_few_vectors)?;
                        let whole = &held(&mut self.buffers, *storage)?.buffer;
                        let mut memory = whole.get();
                        if start > 0 {
                            // SAFETY: the driver checks the range and its alignment.
                            let view =
                                unsafe { whole.create_sub_buffer(CL_MEM_READ_WRITE, start as usize, length as usize) }
                                    .map_err(not_queued)?;
                            memory = views.push_mut(view).get();
                        }
                        set(size_of_val(&memory), handle(memory).as_ptr())?;
                    }
                }
            }
        } else {
            let handle_for = |real| handle(rehearsal.map_or(real, |rehearsal| rehearsal.memory));
            vectors.try_for_each(|storage| set_bytes(&handle_for(held(&mut self.buffers, *storage)?.buffer.get())))?;
            launch.scalars.iter().try_for_each(|scalar| set_bytes(&scalar.bits.to_le_bytes()[..scalar.ty.bytes()]))?;
            set_bytes(&handle_for(self.status.handle()))?;
            set_bytes(&launch.number.to_le_bytes())?;
        }
        let local = block.map(|size| size as usize);
        let (queue, grid) = rehearsal.map_or((&self.queue, launch.grid), |rehearsal| (rehearsal.queue, rehearsal.grid));
        let global = [0, 1, 2].map(|axis| local[axis] * grid[axis] as usize);
        // SAFETY: both arrays of sizes have three entries. What the kernel does is confined to this worker.
        let queued =
            unsafe { queue.enqueue_nd_range_kernel(kernel.get(), 3, null(), global.as_ptr(), local.as_ptr(), &[]) };
        queued.map_err(|error| match error.0 {
            CL_INVALID_WORK_GROUP_SIZE | CL_OUT_OF_RESOURCES => Failure::Refused(format!(
                "this kernel cannot run in blocks of {block:?} threads: OpenCL reported {error}"
            )),
            _ => not_queued(error),
        })
    }
}
