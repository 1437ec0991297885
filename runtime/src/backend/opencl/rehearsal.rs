//! PoCL makes a kernel's machine code at its first launch, which no flag can stop. So that launch is a rehearsal:
//! it skips itself, touches no vector, and can be abandoned.

use std::time::{Duration, Instant};

use opencl3::command_queue::CommandQueue;
use opencl3::event::CL_COMPLETE;
use opencl3::memory::ClMem;
use sarek::ir::status;

use super::launch::Rehearsal;
use super::{OpenCl, not_queued};
use crate::backend::{Outcome, held};
use crate::protocol::QueuedLaunch;

/// PoCL makes other code for a grid that has this many threads along some axis.
const WIDE_THREADS: u32 = 65535;

impl OpenCl {
    /// Ends early if there is a stop.
    pub(super) fn rehearse(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        let loaded = held(&mut self.kernels, launch.program)?;
        let enough = loaded.block.map(|size| WIDE_THREADS.div_ceil(size));
        let wide_axis = (0..3).find(|axis| launch.grid[*axis] >= enough[*axis]);
        if std::mem::replace(&mut loaded.is_rehearsed[usize::from(wide_axis.is_some())], true) {
            return Ok(());
        }
        // Zero is `INTERRUPTED`.
        let stopped = self.reserve(status::WORDS * 4, true).map_err(not_queued)?;
        self.queue.finish()?;
        if self.stop.is_raised() {
            return Ok(());
        }
        let (queue, began) = (CommandQueue::create_default(&self.context, 0).map_err(not_queued)?, Instant::now());
        let grid = [0, 1, 2].map(|axis| if wide_axis == Some(axis) { enough[axis] } else { 1 });
        let event = self.enqueue(launch, Some(Rehearsal { queue: &queue, memory: stopped.buffer.get(), grid }))?;
        queue.flush()?;
        while event.command_execution_status()?.0 > CL_COMPLETE {
            if self.stop.is_raised() {
                self.has_abandoned_work = true;
                // Releasing a queue may wait for it.
                std::mem::forget((queue, stopped));
                return Ok(());
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        self.rehearsing += began.elapsed();
        Ok(())
    }
}
