//! CUDA, through the driver's API, which is loaded at run time.

mod arguments;
mod cache;
mod driver;
mod function;
mod graph;
mod nvrtc;
mod nvrtc_choice;
mod pinned;
mod pretence;
mod properties;
mod queues;
mod results;
mod slabs;
mod tensor_maps;

use std::collections::HashMap;
use std::ffi::c_void;
use std::os::fd::OwnedFd;
use std::ptr::null_mut;

use arguments::Arguments;
use cudarc::driver::sys::{self, CUdeviceptr, CUstream};
use driver::{cu, fetch};
use function::Function;
use graph::Graph;
pub use nvrtc::Nvrtc;
use pinned::Pinned;
pub use pretence::pretended_gpu;
pub use properties::list;
use queues::{Queues, new_stream};
use results::Results;
use sarek::ir::status::{self, Fault};
use sarek::tiles::Schedule;
use slabs::Slabs;

use super::Spot;
use super::{Backend, Outcome, SharedBackend, SlabBackend, Stopper, foreign_code, held, too_few_vectors};
use crate::platform::SharedMemory;
use crate::protocol::{Code, Failure, ProgramId, Queue, QueuedLaunch, Report, WHOLE_BATCH, Work};
use crate::slabs::{Extent, SlabId};
use crate::{ForeignArgument, Occupancy, StorageId};

/// Small reads go through pinned memory, since the driver would block on any other.
const STAGING_BYTES: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Buffer {
    pointer: CUdeviceptr,
    home: Home,
}

#[derive(Clone, Copy)]
enum Home {
    Slab(SlabId),
    ResultSlot,
    /// An allocation of its own, which ends with this process.
    Allocation,
    Borrowed,
}

pub struct Cuda {
    context: sys::CUcontext,
    is_first: bool,
    queues: Queues,
    /// Carries the stop flag past the kernels that are running.
    stop_stream: CUstream,
    status: CUdeviceptr,
    /// Pinned room for the status buffer's header, for the stopper alone.
    stop_words: *mut c_void,
    staging: *mut c_void,
    functions: HashMap<ProgramId, Function>,
    buffers: HashMap<StorageId, Buffer>,
    slabs: Slabs,
    pinned: Pinned,
    results: Results,
    arguments: Arguments,
    graph: Graph,
    /// The caller has been given addresses, and may have work of its own queued on them.
    is_shared: bool,
}

/// Says whether it has pushed another context aside.
fn make_current(context: sys::CUcontext, is_first: bool) -> Outcome<bool> {
    let current: sys::CUcontext = fetch!(cuCtxGetCurrent(_))?;
    match current {
        _ if current == context => Ok(false),
        // A thread with none would get the first GPU's.
        _ if current.is_null() && is_first => cu!(cuCtxSetCurrent(context)).map(|()| false),
        _ => cu!(cuCtxPushCurrent_v2(context)).map(|()| true),
    }
}

fn pop_context() {
    // This fails only for a context that is spoilt, which the next call reports.
    let _: Outcome<sys::CUcontext> = fetch!(cuCtxPopCurrent_v2(_));
}

impl Cuda {
    pub fn open(index: usize) -> Outcome<Cuda> {
        driver::start()?;
        let device = fetch!(cuDeviceGet(_, index as i32))?;
        let context = fetch!(cuDevicePrimaryCtxRetain(_, device))?;
        let has_pushed = make_current(context, device == 0)?;
        let opened = Cuda::in_context(context, device);
        if has_pushed {
            pop_context();
        }
        opened
    }

    fn in_context(context: sys::CUcontext, device: sys::CUdevice) -> Outcome<Cuda> {
        let cuda = Cuda {
            context,
            is_first: device == 0,
            queues: Queues::new()?,
            stop_stream: new_stream()?,
            status: fetch!(cuMemAlloc_v2(_, status::WORDS * 4))?,
            stop_words: fetch!(cuMemHostAlloc(_, size_of_val(&status::CLEAR_HEADER), 0))?,
            staging: fetch!(cuMemHostAlloc(_, STAGING_BYTES, 0))?,
            functions: HashMap::new(),
            buffers: HashMap::new(),
            slabs: Slabs::new(device),
            pinned: Pinned::new(),
            results: Results::new()?,
            arguments: Arguments::default(),
            graph: Graph::default(),
            is_shared: false,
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

    /// The address of a vector that the current queue is about to use.
    fn address(&mut self, storage: StorageId, is_written: bool) -> Outcome<CUdeviceptr> {
        let Buffer { pointer, home } = *held(&mut self.buffers, storage)?;
        if let (Home::Slab(slab), true) = (home, is_written) {
            self.slabs.open(slab, &mut self.queues)?;
        }
        Ok(pointer)
    }

    /// Fills `self.arguments` in the order of the kernel's parameters.
    fn gather_arguments(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        self.arguments.clear();
        let mut vectors = launch.vectors.iter();
        let Some(foreign) = &launch.foreign else {
            vectors.try_for_each(|vector| self.push_vector(*vector, 0))?;
            for scalar in &launch.scalars {
                self.arguments.push(&scalar.bits.to_le_bytes()[..scalar.ty.bytes()]);
            }
            let function = held(&mut self.functions, launch.program)?;
            if function.schedule != Schedule::AsLaunched {
                launch.grid.iter().for_each(|size| self.arguments.push(&size.to_le_bytes()));
            }
            for map in &function.tensor_maps {
                let (storage, _) = launch.vectors.get(map.vector).ok_or_else(too_few_vectors)?;
                let vector = held(&mut self.buffers, *storage)?.pointer;
                self.arguments.push(&tensor_maps::encode(map, vector, &launch.scalars)?.0);
            }
            self.arguments.push(&self.status.to_le_bytes());
            self.arguments.push(&launch.number.to_le_bytes());
            return Ok(());
        };
        for argument in &foreign.arguments {
            match argument {
                ForeignArgument::Bytes(bytes) => self.arguments.push(bytes),
                ForeignArgument::Vector { start, .. } => {
                    self.push_vector(*vectors.next().ok_or_else(too_few_vectors)?, *start)?;
                }
                ForeignArgument::WithAddresses { bytes, addresses } => {
                    let mut bytes = bytes.clone();
                    for (offset, start) in addresses {
                        let (storage, is_written) = *vectors.next().ok_or_else(too_few_vectors)?;
                        let address = self.address(storage, is_written)? + start;
                        bytes[*offset..][..8].copy_from_slice(&address.to_le_bytes());
                    }
                    self.arguments.push(&bytes);
                }
                ForeignArgument::Local(_) => return foreign_code(),
            }
        }
        Ok(())
    }

    fn push_vector(&mut self, (storage, is_written): (StorageId, bool), start: u64) -> Outcome<()> {
        let address = self.address(storage, is_written)? + start;
        self.arguments.push(&address.to_le_bytes());
        Ok(())
    }

    fn slab_of(&self, storage: StorageId) -> Option<SlabId> {
        if let Home::Slab(slab) = self.buffers.get(&storage)?.home { Some(slab) } else { None }
    }
}

impl SharedBackend for Cuda {
    fn address_of(&mut self, storage: StorageId) -> Outcome<u64> {
        self.is_shared = true;
        self.address(storage, true)
    }

    fn use_stream(&mut self, stream: Option<u64>) -> Outcome<()> {
        self.queues.replace_first(stream.map(|own| own as CUstream))
    }

    fn hold_stream(&mut self, stream: u64) -> Outcome<()> {
        self.queues.hold(stream as CUstream)
    }

    fn finish_all(&mut self) -> Outcome<()> {
        cu!(cuCtxSynchronize())
    }
}

impl SlabBackend for Cuda {
    fn create_slab(&mut self, slab: SlabId, bytes: usize) -> Outcome<OwnedFd> {
        self.pause()?;
        self.slabs.create(slab, bytes)
    }

    fn import_slab(&mut self, slab: SlabId, bytes: usize, descriptor: OwnedFd) -> Outcome<()> {
        self.slabs.import(slab, bytes, &descriptor)
    }

    fn release_slab(&mut self, slab: SlabId) -> Outcome<()> {
        if self.is_shared {
            self.finish_all()?;
        }
        self.slabs.release(slab)
    }

    fn place(&mut self, storage: StorageId, extent: Extent) -> Outcome<()> {
        self.slab_of(storage).into_iter().try_for_each(|old| self.slabs.move_out(old))?;
        self.buffers.insert(storage, Buffer { pointer: self.slabs.move_in(extent)?, home: Home::Slab(extent.slab) });
        Ok(())
    }

    fn relocate(&mut self, storage: StorageId, to: Extent) -> Outcome<()> {
        self.pause()?;
        self.slabs.open(to.slab, &mut self.queues)?;
        let (from, onto) = (self.address(storage, false)?, self.slabs.address(to)?);
        cu!(cuMemcpyDtoDAsync_v2(onto, from, to.bytes as usize, self.queues.current))?;
        self.queues.finish_current()?;
        self.place(storage, to)
    }
}

impl Backend for Cuda {
    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()> {
        let Code::Cubin(cubin) = code else { return foreign_code() };
        self.functions.insert(program, Function::load(cubin)?);
        Ok(())
    }

    fn allocate(&mut self, storage: StorageId, bytes: usize) -> Outcome<()> {
        self.pause()?;
        self.buffers.insert(storage, Buffer { pointer: fetch!(cuMemAlloc_v2(_, bytes))?, home: Home::Allocation });
        Ok(())
    }

    fn place_result(&mut self, storage: StorageId) -> Outcome<()> {
        let pointer = self.results.claim(storage).ok_or_else(|| Failure::Fatal("no result slot is free".into()))?;
        self.buffers.insert(storage, Buffer { pointer, home: Home::ResultSlot });
        Ok(())
    }

    fn slabs(&mut self) -> Outcome<&mut dyn SlabBackend> {
        Ok(self)
    }

    fn borrow(&mut self, storage: StorageId, start: u64, _bytes: usize) -> Outcome<()> {
        self.buffers.insert(storage, Buffer { pointer: start, home: Home::Borrowed });
        Ok(())
    }

    fn shared(&mut self) -> Outcome<&mut dyn SharedBackend> {
        Ok(self)
    }

    fn enter_thread(&mut self) -> Outcome<bool> {
        make_current(self.context, self.is_first)
    }

    fn leave_thread(&mut self) {
        pop_context();
    }

    fn clear(&mut self, to: Spot, bytes: usize) -> Outcome<()> {
        self.pause()?;
        let pointer = self.address(to.storage, true)? + to.offset as u64;
        cu!(cuMemsetD8Async(pointer, 0, bytes, self.queues.current))
    }

    fn copy(&mut self, from: Spot, to: Spot, bytes: usize) -> Outcome<()> {
        self.pause()?;
        let (from, to) = (
            self.address(from.storage, false)? + from.offset as u64,
            self.address(to.storage, true)? + to.offset as u64,
        );
        cu!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.queues.current))
    }

    fn occupancy(&mut self, program: ProgramId) -> Outcome<Option<Occupancy>> {
        held(&mut self.functions, program)?.occupancy().map(Some)
    }

    fn pin(&mut self, storage: StorageId, memory: &SharedMemory) {
        self.pinned.add(storage, memory);
    }

    fn free(&mut self, storage: StorageId) -> Outcome<()> {
        self.pinned.remove(storage)?;
        let Some(Buffer { pointer, home }) = self.buffers.remove(&storage) else { return Ok(()) };
        match home {
            Home::Borrowed => Ok(()),
            Home::Slab(slab) => self.slabs.move_out(slab),
            Home::ResultSlot => {
                self.results.release(storage);
                Ok(())
            }
            Home::Allocation => self.queues.finish_current().and_then(|()| cu!(cuMemFree_v2(pointer))),
        }
    }

    fn write(&mut self, to: Spot, bytes: &[u8]) -> Outcome<()> {
        let pointer = self.address(to.storage, true)? + to.offset as u64;
        self.copy_in(pointer, bytes)
    }

    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        let Buffer { pointer, home } = *held(&mut self.buffers, storage)?;
        if let Home::ResultSlot = home {
            self.queues.finish_current()?;
        }
        if let Some(result) = self.results.bytes(storage) {
            bytes.copy_from_slice(&result[offset..][..bytes.len()]);
            return Ok(());
        }
        self.pause()?;
        self.copy_out(pointer + offset as u64, bytes)
    }

    fn launch(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        if launch.may_stray {
            let given: Vec<_> = launch.vectors.iter().filter_map(|(storage, _)| self.slab_of(*storage)).collect();
            self.slabs.close_all_but(&given, &mut self.queues)?;
        }
        self.gather_arguments(launch)?;
        if let Some(foreign) = &launch.foreign {
            held(&mut self.functions, launch.program)?.fit(foreign)?;
        }
        self.queues.start_timing(launch.is_timed.then_some(launch.program))?;
        let function = held(&mut self.functions, launch.program)?;
        let Function { handle, block: [bx, by, bz], dynamic_shared_bytes, .. } = *function;
        let ([gx, gy, gz], arguments) = (function.real_grid(launch.grid), self.arguments.pointers().as_mut_ptr());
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

    fn prepare_batch(&mut self, batch: &[Work]) -> Outcome<bool> {
        let launches = batch.iter().map(|work| if let Work::Launch(launch) = work { Some(launch) } else { None });
        let Some(launches) = launches.collect::<Option<Vec<_>>>() else { return Ok(false) };
        self.graph.begin(launches.iter().map(|launch| launch.program))?;
        for (position, launch) in launches.into_iter().enumerate() {
            self.gather_arguments(launch)?;
            let function = held(&mut self.functions, launch.program)?;
            self.graph.set(position, function, launch.grid, &mut self.arguments)?;
        }
        self.graph.finish().map(|()| true)
    }

    fn launch_batch(&mut self) -> Outcome<()> {
        self.queues.start_timing(Some(WHOLE_BATCH))?;
        self.graph.launch(self.queues.current)?;
        self.queues.start_timing(None)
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

    /// The copy of the status is queued behind the work.
    fn is_stopped_when_finished(&mut self) -> Outcome<bool> {
        self.pause()?;
        self.is_stopped()
    }

    fn pause(&mut self) -> Outcome<()> {
        self.queues.start_timing(None)
    }

    fn drain(&mut self, report: &mut Report) -> Outcome<()> {
        self.queues.drain(report)?;
        self.slabs.forget_writers();
        Ok(())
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

    fn end_phrase(&mut self) {
        self.slabs.end_phrase();
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        super::take_fault(
            |words| self.copy_out(self.status, bytemuck::cast_slice_mut(words)),
            |words| self.copy_in(self.status, bytemuck::cast_slice(words)),
        )
    }
}
