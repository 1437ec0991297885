//! The status buffer on an OpenCL device. OpenCL does not promise that a running kernel sees a
//! write to it, so each device is tried once.

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};
use sarek::ir::status::{self, Fault};

use crate::backend::{Outcome, Stopper};

/// Spins until it sees the flag, for at most `patience` trips, and leaves the count in the header's spare word.
pub const PROBE: &str = "__kernel void probe(volatile __global uint* status, uint patience) {
    uint trips = 0;
    while (trips < patience && status[0] == 0xffffffffu) trips++;
    status[3] = trips;
}";

#[repr(align(4096))]
struct HostWords([AtomicU32; status::WORDS]);

struct Shared {
    buffer: Mutex<Buffer<u32>>,
    /// A GPU's flag is written through a second queue.
    side_queue: CommandQueue,
    /// A processor's is written in place, since its second queue would wait for a free core.
    in_place: Option<&'static HostWords>,
}

// SAFETY: OpenCL's queues and buffers may be used from any thread.
unsafe impl Sync for Shared {}

pub struct Status(Arc<Shared>);

impl Shared {
    fn buffer(&self) -> MutexGuard<'_, Buffer<u32>> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, queue: &CommandQueue, words: &[u32]) -> Outcome<()> {
        // SAFETY: the call blocks, so `words` outlives it; the driver checks the range.
        unsafe { queue.enqueue_write_buffer(&mut self.buffer(), CL_BLOCKING, 0, words, &[]) }?;
        Ok(queue.finish()?)
    }

    fn read(&self, queue: &CommandQueue, words: &mut [u32]) -> Outcome<()> {
        // SAFETY: as in `write`.
        unsafe { queue.enqueue_read_buffer(&self.buffer(), CL_BLOCKING, 0, words, &[]) }?;
        Ok(())
    }

    fn header(&self, queue: &CommandQueue) -> Outcome<[u32; status::FIRST_RECORD]> {
        let mut header = status::CLEAR_HEADER;
        match self.in_place {
            Some(words) => header = std::array::from_fn(|at| words.0[at].load(Ordering::SeqCst)),
            None => self.read(queue, &mut header)?,
        }
        Ok(header)
    }

    fn stop_after(&self, launch: u32) {
        match self.in_place {
            Some(words) => drop(words.0[status::STOP].fetch_min(launch, Ordering::SeqCst)),
            None => crate::backend::stop_after(
                launch,
                |word| self.write(&self.side_queue, &[word]),
                || self.header(&self.side_queue),
            ),
        }
    }
}

impl Status {
    pub fn new(context: &Context, is_gpu: bool) -> Outcome<Status> {
        let in_place =
            (!is_gpu).then(|| &*Box::leak(Box::new(HostWords([const { AtomicU32::new(0) }; status::WORDS]))));
        let (flags, memory) =
            in_place.map_or((0, null_mut()), |words| (CL_MEM_USE_HOST_PTR, words.0.as_ptr().cast_mut()));
        // SAFETY: the host memory, if any, has `WORDS` words, is never freed, and may be changed through a shared reference.
        let buffer = unsafe { Buffer::create(context, CL_MEM_READ_WRITE | flags, status::WORDS, memory.cast()) }?;
        let shared =
            Shared { buffer: Mutex::new(buffer), side_queue: CommandQueue::create_default(context, 0)?, in_place };
        shared.write(&shared.side_queue, &status::CLEAR_HEADER)?;
        Ok(Status(Arc::new(shared)))
    }

    pub fn handle(&self) -> cl_mem {
        self.0.buffer().get()
    }

    pub fn stopper(&self) -> Stopper {
        let shared = self.0.clone();
        Box::new(move |launch| shared.stop_after(launch))
    }

    pub fn is_set(&self, queue: &CommandQueue) -> Outcome<bool> {
        Ok(self.0.header(queue)? != status::CLEAR_HEADER)
    }

    pub fn take_fault(&self, queue: &CommandQueue) -> Outcome<Option<Fault>> {
        crate::backend::take_fault(|words| self.0.read(queue, words), |words| self.0.write(queue, words))
    }

    pub fn is_seen_by_running_kernels(&self, probe: &Kernel, queue: &CommandQueue) -> Outcome<bool> {
        let mut patience: u32 = 1;
        // The first round only warms the kernel up. A later one is repeated if the flag came too early or too late.
        for wait in [0, 1, 2, 4, 8, 16] {
            let started = std::time::Instant::now();
            // SAFETY: these are the two arguments of `PROBE`, which runs as one thread.
            unsafe {
                probe.set_arg(0, &self.handle())?;
                probe.set_arg(1, &patience)?;
                queue.enqueue_nd_range_kernel(probe.get(), 1, null(), &1, &1, &[])?;
            }
            queue.flush()?;
            std::thread::sleep(Duration::from_millis(wait));
            self.0.stop_after(status::INTERRUPTED);
            queue.finish()?;
            let mut header = status::CLEAR_HEADER;
            self.0.read(queue, &mut header)?;
            self.0.write(queue, &status::CLEAR_HEADER)?;
            if (1..patience).contains(&header[3]) {
                return Ok(true);
            } else if wait > 0 && started.elapsed() > Duration::from_millis(100) {
                break;
            }
            patience = if wait == 0 { 1 << 18 } else { patience.saturating_mul(8) };
        }
        Ok(false)
    }
}
