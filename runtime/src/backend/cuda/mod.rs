//! CUDA, through the driver's API, which is loaded at run time.

mod cache;
mod driver;
mod headers;
mod nvrtc;
mod pinned;
mod properties;
mod queues;
mod results;

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_NUM_REGS,
};
use cudarc::driver::sys::{self, CUdeviceptr, CUstream};
use driver::{cu, fetch};
pub use nvrtc::Nvrtc;
use pinned::Pinned;
pub use properties::list;
use queues::{Queues, new_stream};
use results::Results;
use sarek::ir::status::{self, Fault};

use super::{Backend, Outcome, Stopper, both_held, foreign_code, held};
use crate::platform::SharedMemory;
use crate::protocol::{Code, Failure, ProgramId, Queue, QueuedLaunch, Report};
use crate::{ForeignArgument, ForeignLaunch, Occupancy, StorageId};

/// Freed memory that the pool keeps for the next allocation; the rest goes back to other programs.
const POOL_KEEPS_BYTES: u64 = 4 << 30;

/// Small reads go through pinned memory, since the driver would block on any other.
const STAGING_BYTES: usize = 1 << 16;

struct Function {
    handle: sys::CUfunction,
    block: [u32; 3],
    dynamic_shared_bytes: u32,
}

pub struct Cuda {
    context: sys::CUcontext,
    queues: Queues,
    /// Carries the stop flag past the kernels that are running.
    stop_stream: CUstream,
    pool: Option<sys::CUmemoryPool>,
    status: CUdeviceptr,
    /// Pinned room for the status buffer's header, for the stopper alone.
    stop_words: *mut c_void,
    staging: *mut c_void,
    functions: HashMap<ProgramId, Function>,
    buffers: HashMap<StorageId, CUdeviceptr>,
    pinned: Pinned,
    results: Results,
}

impl Cuda {
    pub fn open(index: usize) -> Outcome<Cuda> {
        driver::start()?;
        let device = fetch!(cuDeviceGet(_, index as i32))?;
        let context = fetch!(cuDevicePrimaryCtxRetain(_, device))?;
        cu!(cuCtxSetCurrent(context))?;

        let has_pools = driver::attribute(device, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        let pool = (has_pools != 0).then(|| fetch!(cuDeviceGetDefaultMemPool(_, device))).transpose()?;
        if let Some(pool) = pool {
            let (name, mut kept) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, POOL_KEEPS_BYTES);
            cu!(cuMemPoolSetAttribute(pool, name, (&raw mut kept).cast()))?;
            // Memory that one queue is still using must not make another wait.
            let (name, mut allowed) =
                (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 0_i32);
            cu!(cuMemPoolSetAttribute(pool, name, (&raw mut allowed).cast()))?;
        }

        let cuda = Cuda {
            context,
            queues: Queues::new()?,
            stop_stream: new_stream()?,
            pool,
            status: fetch!(cuMemAlloc_v2(_, status::WORDS * 4))?,
            stop_words: fetch!(cuMemHostAlloc(_, size_of_val(&status::CLEAR_HEADER), 0))?,
            staging: fetch!(cuMemHostAlloc(_, STAGING_BYTES, 0))?,
            functions: HashMap::new(),
            buffers: HashMap::new(),
            pinned: Pinned::new(),
            results: Results::new()?,
        };
        cu!(cuMemsetD32Async(cuda.status, 0, status::WORDS, cuda.queues.current))?;
        cuda.copy_in(cuda.status, bytemuck::cast_slice(&status::CLEAR_HEADER))?;
        Ok(cuda)
    }

    fn copy_in(&self, to: CUdeviceptr, bytes: &[u8]) -> Outcome<()> {
        cu!(cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), self.queues.current))?;
        cu!(cuStreamSynchronize(self.queues.current))
    }

    fn copy_out(&self, from: CUdeviceptr, bytes: &mut [u8]) -> Outcome<()> {
        let stream = self.queues.current;
        if bytes.len() > STAGING_BYTES {
            cu!(cuStreamSynchronize(stream))?;
            cu!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from, bytes.len(), stream))?;
            return cu!(cuStreamSynchronize(stream));
        }
        cu!(cuMemcpyDtoHAsync_v2(self.staging, from, bytes.len(), stream))?;
        cu!(cuStreamSynchronize(stream))?;
        // SAFETY: the driver has just filled this much of the staging memory.
        bytes.copy_from_slice(unsafe { std::slice::from_raw_parts(self.staging.cast(), bytes.len()) });
        Ok(())
    }

    fn reserve(&mut self, bytes: usize) -> Outcome<CUdeviceptr> {
        let Some(pool) = self.pool else { return fetch!(cuMemAlloc_v2(_, bytes)) };
        fetch!(cuMemAllocAsync(_, bytes, self.queues.current)).or_else(|_| {
            self.queues.finish_all()?;
            cu!(cuMemPoolTrimTo(pool, 0))?;
            fetch!(cuMemAllocAsync(_, bytes, self.queues.current))
        })
    }
}

fn allow_shared_bytes(function: sys::CUfunction, bytes: u32) -> Outcome<()> {
    cu!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as i32))
}

impl Function {
    /// Gives it a launch's sizes, if it can run with them.
    fn fit(&mut self, launch: &ForeignLaunch) -> Outcome<()> {
        if (self.block, self.dynamic_shared_bytes) == (launch.block, launch.shared_bytes) {
            return Ok(());
        }
        let most: i32 = fetch!(cuFuncGetAttribute(_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, self.handle))?;
        let threads: u32 = launch.block.iter().product();
        if threads > most as u32 {
            return Err(Failure::Refused(format!(
                "this launch has {threads} threads in a block, and its kernel allows {most}"
            )));
        }
        let too_much =
            |_| Failure::Refused("with its kernel's own arrays, this is more shared memory than a block has".into());
        allow_shared_bytes(self.handle, launch.shared_bytes).map_err(too_much)?;
        (self.block, self.dynamic_shared_bytes) = (launch.block, launch.shared_bytes);
        Ok(())
    }
}

impl Backend for Cuda {
    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()> {
        let Code::Cubin { image, entry, block, dynamic_shared_bytes } = code else { return foreign_code() };
        let entry = CString::new(entry).map_err(|error| Failure::Fatal(error.to_string()))?;
        let module = fetch!(cuModuleLoadData(_, image.as_ptr().cast())).map_err(|failure| match failure {
            Failure::Fatal(why) => Failure::Refused(format!("the driver cannot load what NVRTC compiled: {why}")),
            other => other,
        })?;
        let handle = fetch!(cuModuleGetFunction(_, module, entry.as_ptr()))?;
        if dynamic_shared_bytes > 0 {
            allow_shared_bytes(handle, dynamic_shared_bytes)?;
        }
        self.functions.insert(program, Function { handle, block, dynamic_shared_bytes });
        Ok(())
    }

    fn allocate(&mut self, storage: StorageId, bytes: usize, zeroed: bool) -> Outcome<()> {
        self.pause()?;
        let pointer = self.reserve(bytes)?;
        self.buffers.insert(storage, pointer);
        if zeroed { self.clear(storage, bytes) } else { Ok(()) }
    }

    fn place_result(&mut self, storage: StorageId, bytes: usize) -> bool {
        self.results.claim(storage, bytes).map(|pointer| self.buffers.insert(storage, pointer)).is_some()
    }

    fn clear(&mut self, storage: StorageId, bytes: usize) -> Outcome<()> {
        self.pause()?;
        let pointer = *held(&mut self.buffers, storage)?;
        cu!(cuMemsetD8Async(pointer, 0, bytes, self.queues.current))
    }

    fn copy(&mut self, from: StorageId, to: StorageId, bytes: usize) -> Outcome<()> {
        self.pause()?;
        let [from, to] = both_held(&mut self.buffers, [from, to])?;
        cu!(cuMemcpyDtoDAsync_v2(*to, *from, bytes, self.queues.current))
    }

    fn occupancy(&mut self, program: ProgramId) -> Outcome<Option<Occupancy>> {
        let Function { handle, block, dynamic_shared_bytes } = *held(&mut self.functions, program)?;
        let (threads, shared) = (block.iter().product::<u32>(), dynamic_shared_bytes as usize);
        let blocks: i32 = fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, handle, threads as i32, shared))?;
        let registers: i32 = fetch!(cuFuncGetAttribute(_, CU_FUNC_ATTRIBUTE_NUM_REGS, handle))?;
        let most = driver::attribute(fetch!(cuCtxGetDevice(_))?, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        Ok(Some(Occupancy {
            registers: registers as u32,
            warps: blocks as u32 * threads.div_ceil(32),
            most_warps: most / 32,
        }))
    }

    fn pin(&mut self, storage: StorageId, memory: &SharedMemory) {
        self.pinned.add(storage, memory);
    }

    fn free(&mut self, storage: StorageId) -> Outcome<()> {
        self.pinned.remove(storage)?;
        let is_result = self.results.release(storage);
        match (self.buffers.remove(&storage).filter(|_| !is_result), self.pool) {
            (Some(pointer), Some(_)) => cu!(cuMemFreeAsync(pointer, self.queues.current)),
            (Some(pointer), None) => {
                cu!(cuStreamSynchronize(self.queues.current)).and_then(|()| cu!(cuMemFree_v2(pointer)))
            }
            (None, _) => Ok(()),
        }
    }

    fn write(&mut self, storage: StorageId, bytes: &[u8]) -> Outcome<()> {
        let pointer = *held(&mut self.buffers, storage)?;
        self.copy_in(pointer, bytes)
    }

    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        if self.results.has(storage) {
            self.queues.finish_current()?;
            bytes.copy_from_slice(&self.results.bytes(storage)[offset..][..bytes.len()]);
            return Ok(());
        }
        self.pause()?;
        let pointer = *held(&mut self.buffers, storage)?;
        self.copy_out(pointer + offset as u64, bytes)
    }

    fn launch(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        // The driver reads as many bytes of each word as the parameter has: the low ones.
        let mut words =
            launch.vectors.iter().map(|(id, _)| held(&mut self.buffers, *id).copied()).collect::<Outcome<Vec<_>>>()?;
        let mut arguments: Vec<*mut c_void> = vec![];
        if let Some(foreign) = &launch.foreign {
            held(&mut self.functions, launch.program)?.fit(foreign)?;
            let mut pointers = words.iter_mut();
            arguments.extend(foreign.arguments.iter().filter_map(|argument| match argument {
                ForeignArgument::Bytes(bytes) => Some(bytes.as_ptr().cast_mut().cast::<c_void>()),
                ForeignArgument::Vector { start, .. } => pointers.next().map(|pointer| {
                    *pointer += start;
                    std::ptr::from_mut(pointer).cast()
                }),
                ForeignArgument::Local(_) => None,
            }));
        } else {
            words.extend(launch.scalars.iter().map(|scalar| scalar.bits).chain([self.status, launch.number.into()]));
            arguments.extend(words.iter_mut().map(|word| std::ptr::from_mut(word).cast()));
        }
        self.queues.start_timing(launch.is_timed.then_some(launch.program))?;
        let Function { handle, block: [bx, by, bz], dynamic_shared_bytes } =
            *held(&mut self.functions, launch.program)?;
        let ([gx, gy, gz], arguments) = (launch.grid, arguments.as_mut_ptr());
        cu!(cuLaunchKernel(
            handle,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            dynamic_shared_bytes,
            self.queues.current,
            arguments,
            null_mut()
        ))
    }

    fn switch(&mut self, queue: Queue) -> Outcome<()> {
        self.queues.switch(queue)
    }

    fn wait_for(&mut self, mark: usize) -> Outcome<()> {
        self.queues.wait_for(mark)
    }

    fn finish_queue(&mut self) -> Outcome<()> {
        self.queues.finish_current()
    }

    fn is_stopped(&mut self) -> Outcome<bool> {
        let mut header = status::CLEAR_HEADER;
        self.copy_out(self.status, bytemuck::cast_slice_mut(&mut header)).map(|()| header != status::CLEAR_HEADER)
    }

    fn pause(&mut self) -> Outcome<()> {
        self.queues.start_timing(None)
    }

    fn drain(&mut self, report: &mut Report) -> Outcome<()> {
        self.queues.drain(report)
    }

    fn most_threads_in_flight(&self) -> u64 {
        1 << 34
    }

    fn stopper(&self) -> Stopper {
        // The driver's handles may be used from any thread.
        let (context, stream, words) = (self.context as usize, self.stop_stream as usize, self.stop_words as usize);
        let buffer = self.status;
        Box::new(move |launch| {
            let (stream, words) = (stream as CUstream, words as *mut [u32; status::FIRST_RECORD]);
            let write = |launch| {
                // SAFETY: only this thread touches these pinned words, and it waits for each copy.
                unsafe { words.write([launch; _]) };
                cu!(cuCtxSetCurrent(context as sys::CUcontext))?;
                cu!(cuMemcpyHtoDAsync_v2(buffer + 4 * status::STOP as u64, words.cast(), 4, stream))?;
                cu!(cuStreamSynchronize(stream))
            };
            super::stop_after(launch, write, || {
                cu!(cuMemcpyDtoHAsync_v2(words.cast(), buffer, 4 * status::FIRST_RECORD, stream))?;
                // SAFETY: as above.
                cu!(cuStreamSynchronize(stream)).map(|()| unsafe { words.read() })
            });
        })
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        super::take_fault(
            |words| self.copy_out(self.status, bytemuck::cast_slice_mut(words)),
            |words| self.copy_in(self.status, bytemuck::cast_slice(words)),
        )
    }
}
