//! OpenCL 1.2, whose loader is found at run time.

mod launch;
mod properties;
mod rehearsal;
mod status;

use std::collections::HashMap;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
pub use properties::list;
use sarek::ir::FloatMode;
use sarek::ir::status::Fault;
use status::Status;

use super::{Backend, Outcome, Stopper, both_held, foreign_code, held};
use crate::StorageId;
use crate::protocol::{Code, Failure, ProgramId, Queue, QueuedLaunch, Report};
use crate::worker::Stop;

impl From<ClError> for Failure {
    fn from(error: ClError) -> Failure {
        Failure::Fatal(format!("OpenCL reported {error}"))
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
    /// The working directory that the worker started in.
    home: PathBuf,
    context: Arc<Context>,
    queue: CommandQueue,
    /// The current one's number, and the others that have been used.
    queue_number: Queue,
    other_queues: HashMap<Queue, CommandQueue>,
    marks: Vec<Event>,
    status: Status,
    stop: Stop,
    kernels: HashMap<ProgramId, Loaded>,
    buffers: HashMap<StorageId, Buffer<u8>>,
    queued: Vec<Queued>,
    /// Since the last drain.
    rehearsing: Duration,
    is_clogged: bool,
}

impl OpenCl {
    pub fn open(index: usize, stop: &Stop) -> Outcome<OpenCl> {
        let device = properties::devices()?.into_iter().nth(index);
        let device = device.ok_or_else(|| Failure::Refused("this OpenCL device is gone".into()))?;
        let (context, is_gpu) = (Arc::new(Context::from_device(&device)?), properties::is_gpu(&device)?);
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
        let status = Status::new(&context, is_gpu)?;
        let (kernels, buffers) = Default::default();
        let home = std::env::current_dir().unwrap_or_default();
        Ok(OpenCl {
            device,
            is_gpu,
            home,
            context,
            queue,
            queue_number: 0,
            other_queues: HashMap::new(),
            marks: vec![],
            status,
            stop: stop.clone(),
            kernels,
            buffers,
            queued: vec![],
            rehearsing: Duration::ZERO,
            is_clogged: false,
        })
    }

    /// OpenCL cannot cancel a build, so after a stop it is left to finish on its thread.
    fn build(&mut self, source: String, entry: &str, floats: FloatMode, folder: Option<PathBuf>) -> Outcome<Kernel> {
        let can_round = self.device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let options = match floats {
            FloatMode::Fast => "-w -cl-unsafe-math-optimizations",
            _ if can_round => "-w -cl-fp32-correctly-rounded-divide-sqrt",
            _ => "-w",
        };
        // Drivers split their options at spaces, so the folder cannot be named in them.
        if let Some(folder) = &folder {
            std::env::set_current_dir(self.home.join(folder)).map_err(|error| Failure::Refused(error.to_string()))?;
        }
        let options = format!("{options}{}", if folder.is_some() { " -I ." } else { "" });
        let (context, (sender, built)) = (self.context.clone(), mpsc::channel());
        let compile = move || sender.send(Program::create_and_build_from_source(&context, &source, &options));
        std::thread::Builder::new().stack_size(256 << 20).spawn(compile)?;
        while !self.stop.is_raised() {
            match built.recv_timeout(Duration::from_millis(10)) {
                Ok(program) => {
                    let absent = |error| Failure::Rejected(format!("it has no kernel `{entry}` ({error})"));
                    return Kernel::create(&program.map_err(Failure::Rejected)?, entry).map_err(absent);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(Failure::Fatal(error.to_string())),
            }
        }
        self.is_clogged = true;
        Err(Failure::Abandoned)
    }

    fn reserve(&self, bytes: usize, zeroed: bool) -> Result<Buffer<u8>, ClError> {
        // SAFETY: no host memory is involved, and the fill stays within the new buffer.
        unsafe {
            let mut buffer = Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut())?;
            // Drivers allocate on first use; this makes them say now if they cannot.
            self.queue.enqueue_fill_buffer(&mut buffer, &[0], 0, if zeroed { bytes } else { 1 }, &[])?;
            Ok(buffer)
        }
    }
}

impl Backend for OpenCl {
    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()> {
        let Code::OpenCl { source, entry, block, floats, folder } = code else { return foreign_code() };
        let kernel = self.build(source, &entry, floats, folder)?;
        self.kernels.insert(program, Loaded { kernel, block, has_run: false, is_rehearsed: [false; 2] });
        Ok(())
    }

    fn allocate(&mut self, storage: StorageId, bytes: usize, zeroed: bool) -> Outcome<()> {
        let buffer = self.reserve(bytes, zeroed).map_err(|error| match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES => {
                Failure::OutOfMemory { free: None }
            }
            _ => error.into(),
        })?;
        self.buffers.insert(storage, buffer);
        Ok(())
    }

    fn clear(&mut self, storage: StorageId, bytes: usize) -> Outcome<()> {
        // SAFETY: no host memory is involved, and the driver checks the range.
        unsafe { self.queue.enqueue_fill_buffer(held(&mut self.buffers, storage)?, &[0], 0, bytes, &[]) }?;
        Ok(())
    }

    fn copy(&mut self, from: StorageId, to: StorageId, bytes: usize) -> Outcome<()> {
        let [from, to] = both_held(&mut self.buffers, [from, to])?;
        // SAFETY: as in `clear`.
        unsafe { self.queue.enqueue_copy_buffer(from, to, 0, 0, bytes, &[]) }?;
        Ok(())
    }

    /// The driver keeps the buffer for the launches that still use it.
    fn free(&mut self, storage: StorageId) -> Outcome<()> {
        self.buffers.remove(&storage);
        Ok(())
    }

    fn write(&mut self, storage: StorageId, bytes: &[u8]) -> Outcome<()> {
        // SAFETY: the call blocks, so `bytes` outlives it; the driver checks the range.
        unsafe { self.queue.enqueue_write_buffer(held(&mut self.buffers, storage)?, CL_BLOCKING, 0, bytes, &[]) }?;
        Ok(self.queue.finish()?)
    }

    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        // A stop could not pass a read that blocked behind a kernel.
        self.queue.finish()?;
        // SAFETY: as in `write`.
        unsafe { self.queue.enqueue_read_buffer(held(&mut self.buffers, storage)?, CL_BLOCKING, offset, bytes, &[]) }?;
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
        self.marks.push(unsafe { self.queue.enqueue_marker_with_wait_list(&[]) }?);
        self.queue.flush()?;
        let fresh = || CommandQueue::create_default(&self.context, CL_QUEUE_PROFILING_ENABLE);
        let next = self.other_queues.remove(&queue).map_or_else(fresh, Ok)?;
        self.other_queues
            .insert(std::mem::replace(&mut self.queue_number, queue), std::mem::replace(&mut self.queue, next));
        Ok(())
    }

    fn wait_for(&mut self, mark: usize) -> Outcome<()> {
        // SAFETY: the event is alive, and of this context.
        unsafe { self.queue.enqueue_barrier_with_wait_list(&[self.marks[mark].get()]) }?;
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
        self.other_queues.values().chain([&self.queue]).try_for_each(CommandQueue::finish)?;
        self.marks.clear();
        let milliseconds = |from: u64, to: u64| to.saturating_sub(from) as f64 / 1e6;
        report.compile += std::mem::take(&mut self.rehearsing).as_secs_f64() * 1e3;
        report.is_clogged = self.is_clogged;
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
        let probe = self.build(status::PROBE.into(), "probe", FloatMode::Standard, None)?;
        self.status.is_seen_by_running_kernels(&probe, &self.queue)
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        self.status.take_fault(&self.queue)
    }
}
