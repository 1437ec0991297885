//! OpenCL 1.2, whose loader is found at run time.

mod abilities;
mod build;
mod launch;
mod memory;
mod properties;
mod rehearsal;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use memory::DeviceBuffer;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::types::CL_BLOCKING;
pub use properties::list;
use sarek::ir::FloatMode;
use sarek::ir::status::Fault;
use status::Status;

use super::Spot;
use super::{Backend, Outcome, Stopper, both_held, foreign_code, held};
use crate::StorageId;
use crate::protocol::{Code, Failure, OpenClSource, ProgramId, Queue, QueuedLaunch, Report};
use crate::stop::Stop;

impl From<ClError> for Failure {
    fn from(error: ClError) -> Failure {
        Failure::Fatal(format!("OpenCL reported {error}"))
    }
}

/// For a command that the driver would not queue. That leaves the device as it was.
fn not_queued(error: ClError) -> Failure {
    match error.0 {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES => {
            Failure::OutOfMemory { free: None }
        }
        _ => Failure::from(error).survivable(),
    }
}

struct Loaded {
    kernel: Kernel,
    block: [u32; 3],
    has_run: bool,
    /// For narrow grids, and for wide ones.
    is_rehearsed: [bool; 2],
}

struct Queued {
    event: Event,
    program: ProgramId,
    is_first_run: bool,
}

pub struct OpenCl {
    device: Device,
    is_gpu: bool,
    /// A simulator is neither.
    is_processor: bool,
    context: Arc<Context>,
    queue: CommandQueue,
    /// The current one's number, and the others that have been used.
    queue_number: Queue,
    other_queues: HashMap<Queue, CommandQueue>,
    marks: Vec<Event>,
    status: Status,
    stop: Stop,
    kernels: HashMap<ProgramId, Loaded>,
    buffers: HashMap<StorageId, DeviceBuffer>,
    /// Freed since the device was last idle.
    retired: Vec<DeviceBuffer>,
    retired_bytes: usize,
    queued: Vec<Queued>,
    /// Since the last drain.
    rehearsing: Duration,
    warnings: Vec<String>,
    /// A build or a rehearsal was abandoned, and may still be running inside the driver.
    has_abandoned_work: bool,
}

impl OpenCl {
    pub fn open(index: usize, stop: &Stop) -> Outcome<OpenCl> {
        let device = properties::devices().map_err(Failure::Refused)?.into_iter().nth(index);
        let device = device.ok_or_else(|| Failure::Refused("this OpenCL device is gone".into()))?;
        let (context, is_gpu) = (Arc::new(Context::from_device(&device)?), properties::is_gpu(&device)?);
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
        let status = Status::new(&context, is_gpu)?;
        let (kernels, buffers) = Default::default();
        Ok(OpenCl {
            is_processor: device.dev_type()? & CL_DEVICE_TYPE_GPU == 0,
            device,
            is_gpu,
            context,
            queue,
            queue_number: 0,
            other_queues: HashMap::new(),
            marks: vec![],
            status,
            stop: stop.clone(),
            kernels,
            buffers,
            retired: vec![],
            retired_bytes: 0,
            queued: vec![],
            rehearsing: Duration::ZERO,
            warnings: vec![],
            has_abandoned_work: false,
        })
    }
}

impl Backend for OpenCl {
    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()> {
        let Code::OpenCl { source, block } = code else { return foreign_code() };
        let kernel = self.build(source)?;
        self.kernels.insert(program, Loaded { kernel, block, has_run: false, is_rehearsed: [false; 2] });
        Ok(())
    }

    fn allocate(&mut self, storage: StorageId, bytes: usize) -> Outcome<()> {
        let buffer = self.reserve(bytes, false).map_err(not_queued)?;
        self.buffers.insert(storage, buffer);
        Ok(())
    }

    fn clear(&mut self, Spot { storage, offset }: Spot, bytes: usize) -> Outcome<()> {
        // SAFETY: no host memory is involved, and the driver checks the range.
        unsafe {
            self.queue.enqueue_fill_buffer(&mut held(&mut self.buffers, storage)?.buffer, &[0], offset, bytes, &[])
        }
        .map_err(not_queued)?;
        Ok(())
    }

    fn copy(&mut self, from: Spot, to: Spot, bytes: usize) -> Outcome<()> {
        let [source, target] = both_held(&mut self.buffers, [from.storage, to.storage])?;
        // SAFETY: as in `clear`.
        unsafe {
            self.queue.enqueue_copy_buffer(&source.buffer, &mut target.buffer, from.offset, to.offset, bytes, &[])
        }
        .map_err(not_queued)?;
        Ok(())
    }

    fn free(&mut self, storage: StorageId) -> Outcome<()> {
        self.buffers.remove(&storage).map_or(Ok(()), |buffer| self.retire(buffer))
    }

    fn write(&mut self, Spot { storage, offset }: Spot, bytes: &[u8]) -> Outcome<()> {
        // SAFETY: the call blocks, so `bytes` outlives it; the driver checks the range.
        unsafe {
            self.queue.enqueue_write_buffer(
                &mut held(&mut self.buffers, storage)?.buffer,
                CL_BLOCKING,
                offset,
                bytes,
                &[],
            )
        }
        .map_err(not_queued)?;
        Ok(self.queue.finish()?)
    }

    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        // A stop could not pass a read that blocked behind a kernel.
        self.queue.finish()?;
        // SAFETY: as in `write`.
        unsafe {
            self.queue.enqueue_read_buffer(&held(&mut self.buffers, storage)?.buffer, CL_BLOCKING, offset, bytes, &[])
        }
        .map_err(not_queued)?;
        Ok(())
    }

    fn launch(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        if !self.is_gpu && launch.foreign.is_none() {
            self.rehearse(launch)?;
        }
        if self.stop.is_raised() {
            return Ok(());
        }
        let event = self.enqueue(launch, None)?;
        let has_run = &mut held(&mut self.kernels, launch.program)?.has_run;
        self.queued.push(Queued { event, program: launch.program, is_first_run: !std::mem::replace(has_run, true) });
        Ok(())
    }

    fn switch(&mut self, queue: Queue) -> Outcome<()> {
        // SAFETY: a marker touches no memory.
        let mark = unsafe { self.queue.enqueue_marker_with_wait_list(&[]) }.map_err(not_queued)?;
        self.queue.flush()?;
        let fresh = || CommandQueue::create_default(&self.context, CL_QUEUE_PROFILING_ENABLE).map_err(not_queued);
        let next = self.other_queues.remove(&queue).map_or_else(fresh, Ok)?;
        self.marks.push(mark);
        self.other_queues
            .insert(std::mem::replace(&mut self.queue_number, queue), std::mem::replace(&mut self.queue, next));
        Ok(())
    }

    fn wait_for(&mut self, mark: usize) -> Outcome<()> {
        // SAFETY: the event is alive, and of this context.
        unsafe { self.queue.enqueue_barrier_with_wait_list(&[self.marks[mark].get()]) }.map_err(not_queued)?;
        Ok(())
    }

    fn finish_queue(&mut self) -> Outcome<()> {
        Ok(self.queue.finish()?)
    }

    fn is_stopped(&mut self) -> Outcome<bool> {
        self.status.is_set(&self.queue)
    }

    fn pause(&mut self) -> Outcome<()> {
        Ok(self.queue.flush()?)
    }

    fn drain(&mut self, report: &mut Report) -> Outcome<()> {
        self.finish_all()?;
        self.marks.clear();
        let milliseconds = |from: u64, to: u64| to.saturating_sub(from) as f64 / 1e6;
        report.compile += std::mem::take(&mut self.rehearsing).as_secs_f64() * 1e3;
        report.has_abandoned_work = self.has_abandoned_work;
        report.warnings.append(&mut self.warnings);
        let mut idle_since = 0;
        for Queued { event, program, is_first_run } in self.queued.drain(..) {
            let (start, end) = (event.profiling_command_start()?, event.profiling_command_end()?);
            // A kernel in C has had no rehearsal.
            if is_first_run && !self.is_gpu {
                report.compile += milliseconds(event.profiling_command_queued()?.max(idle_since), start);
            }
            report.add_kernel_time(program, milliseconds(start, end));
            idle_since = end;
        }
        Ok(())
    }

    fn most_threads_in_flight(&self) -> u64 {
        if self.is_gpu { 1 << 32 } else { 1 << 26 }
    }

    fn stopper(&self) -> Stopper {
        self.status.stopper()
    }

    fn can_stop(&mut self) -> Outcome<bool> {
        let (text, entry, floats) = (status::PROBE.into(), "probe".into(), FloatMode::Standard);
        let probe = self.build(OpenClSource { text, entry, floats, has_device_fence: false, headers: None })?;
        self.status.is_seen_by_running_kernels(&probe, &self.queue)
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        self.status.take_fault(&self.queue)
    }
}
