//! The kinds of device, behind one trait.

mod assembler;
pub mod cpu;
mod cuda;
mod opencl;

use std::collections::HashMap;
use std::hash::Hash;
use std::os::fd::OwnedFd;

pub use cuda::{Nvrtc, pretended_gpu};
use sarek::ir::status::{self, Fault};

use crate::cluster::control::Cluster;
use crate::platform::SharedMemory;
use crate::protocol::{Answer, Code, Failure, ProgramId, Queue, QueuedLaunch, Reply, Report, Work};
use crate::slabs::{Extent, SlabId};
use crate::stop::Stop;
use crate::{Kind, Occupancy, StorageId};

pub type Outcome<T> = Result<T, Failure>;

/// Sets the device's stop flag to a launch's number, from another thread, while kernels run.
pub type Stopper = Box<dyn FnMut(u32) + Send>;

/// A byte of a vector's storage.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub storage: StorageId,
    pub offset: usize,
}

impl Spot {
    pub fn at(storage: StorageId, offset: u64) -> Spot {
        Spot { storage, offset: offset as usize }
    }
}

/// Work goes on the current queue, which is 0 at first. `load`, `can_stop` and `take_fault` come after a `drain`.
/// Any failure but a fatal one leaves the device in good health.
pub trait Backend {
    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()>;

    /// A device that works in host memory keeps it; another gives it back.
    fn adopt(&mut self, _storage: StorageId, memory: SharedMemory) -> Option<SharedMemory> {
        Some(memory)
    }
    /// Makes transfers from this memory faster, if it can, until `free`. The memory outlives that.
    fn pin(&mut self, _storage: StorageId, _memory: &SharedMemory) {}
    /// Which of these three is used follows from the device's `Limits`.
    fn allocate(&mut self, _storage: StorageId, _bytes: usize) -> Outcome<()> {
        unsupported("memory of its own")
    }
    fn place_result(&mut self, _storage: StorageId) -> Outcome<()> {
        unsupported("result slots")
    }
    fn slabs(&mut self) -> Outcome<&mut dyn SlabBackend> {
        unsupported("slabs")
    }
    /// Takes the caller's memory, which lasts until `free`, as its copy of a vector.
    fn borrow(&mut self, _storage: StorageId, _start: u64, _bytes: usize) -> Outcome<()> {
        unsupported("use for the caller's memory")
    }
    fn shared(&mut self) -> Outcome<&mut dyn SharedBackend> {
        unsupported("streams")
    }
    fn cluster(&mut self) -> Option<&mut Cluster> {
        None
    }

    /// Readies the calling thread for the other methods, and says whether `leave_thread` must put something back.
    fn enter_thread(&mut self) -> Outcome<bool> {
        Ok(false)
    }
    fn leave_thread(&mut self) {}
    fn clear(&mut self, to: Spot, bytes: usize) -> Outcome<()>;
    fn copy(&mut self, from: Spot, to: Spot, bytes: usize) -> Outcome<()>;
    fn free(&mut self, storage: StorageId) -> Outcome<()>;
    /// These two wait for the current queue.
    fn write(&mut self, to: Spot, bytes: &[u8]) -> Outcome<()>;
    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()>;

    fn launch(&mut self, launch: &QueuedLaunch) -> Outcome<()>;
    /// Readies a batch to be started as one, while earlier work runs. Says whether it could.
    fn prepare_batch(&mut self, _batch: &[Work]) -> Outcome<bool> {
        Ok(false)
    }
    fn launch_batch(&mut self) -> Outcome<()> {
        unsupported("batches")
    }
    /// Marks the end of the current queue's work, and goes on with another. Marks count from 0 after each `drain`.
    fn switch(&mut self, queue: Queue) -> Outcome<()>;
    /// Holds the current queue's later work until a mark is reached.
    fn wait_for(&mut self, mark: usize) -> Outcome<()>;
    fn finish_queue(&mut self) -> Outcome<()>;
    /// Whether a kernel has failed or been stopped, as far as the current queue has got.
    fn is_stopped(&mut self) -> Outcome<bool>;
    fn is_stopped_when_finished(&mut self) -> Outcome<bool> {
        self.finish_queue()?;
        self.is_stopped()
    }

    /// No request is waiting: start what is queued, and stop the clock after it.
    fn pause(&mut self) -> Outcome<()>;
    /// Waits until the device is idle, and adds the kernels' times to the report.
    fn drain(&mut self, report: &mut Report) -> Outcome<()>;
    /// A skipped launch still starts each thread; this many take a small part of a second.
    fn most_threads_in_flight(&self) -> u64;

    fn stopper(&self) -> Stopper;
    fn can_stop(&mut self) -> Outcome<bool> {
        Ok(true)
    }
    /// If the driver tells.
    fn occupancy(&mut self, _program: ProgramId) -> Outcome<Option<Occupancy>> {
        Ok(None)
    }
    /// Also clears the stop flag.
    fn take_fault(&mut self) -> Outcome<Option<Fault>>;
    fn end_phrase(&mut self) {}
}

/// A GPU on which the caller has work of its own.
pub trait SharedBackend {
    fn address_of(&mut self, storage: StorageId) -> Outcome<u64>;
    fn use_stream(&mut self, stream: Option<u64>) -> Outcome<()>;
    fn hold_stream(&mut self, stream: u64) -> Outcome<()>;
    fn finish_all(&mut self) -> Outcome<()>;
}

/// Memory that outlives the worker, for as long as another process has its descriptor.
pub trait SlabBackend {
    fn create_slab(&mut self, slab: SlabId, bytes: usize) -> Outcome<OwnedFd>;
    fn import_slab(&mut self, slab: SlabId, bytes: usize, descriptor: OwnedFd) -> Outcome<()>;
    /// No queued work uses it.
    fn release_slab(&mut self, slab: SlabId) -> Outcome<()>;
    /// No queued work uses the extent.
    fn place(&mut self, storage: StorageId, extent: Extent) -> Outcome<()>;
    /// Takes the contents along, and waits for the current queue.
    fn relocate(&mut self, storage: StorageId, to: Extent) -> Outcome<()>;
}

fn unsupported<T>(what: &str) -> Outcome<T> {
    Err(Failure::Fatal(format!("this device has no {what}")))
}

/// Gives `Devices`, which is never empty, or `NoDevices`. A failure means that there is a driver, which does not work.
pub fn list(kind: Kind) -> Reply {
    match kind {
        Kind::Cuda => cuda::list(),
        Kind::OpenCl => opencl::list(),
        Kind::Cpu => Ok(Answer::Devices(vec![cpu::describe()])),
        Kind::Mpi => unsupported("ranks"),
    }
}

pub fn open(kind: Kind, index: usize, stop: &Stop) -> Outcome<Box<dyn Backend>> {
    Ok(match kind {
        Kind::Cuda => Box::new(cuda::Cuda::open(index)?),
        Kind::OpenCl => Box::new(opencl::OpenCl::open(index, stop)?),
        Kind::Cpu => Box::new(cpu::Cpu::open(stop, None)?),
        Kind::Mpi => return unsupported("ranks"),
    })
}

pub fn held<K: Hash + Eq + std::fmt::Debug, V>(table: &mut HashMap<K, V>, key: K) -> Outcome<&mut V> {
    table.get_mut(&key).ok_or_else(|| Failure::Fatal(format!("the worker does not hold {key:?}")))
}

/// Of two different vectors.
fn both_held<V>(table: &mut HashMap<StorageId, V>, keys: [StorageId; 2]) -> Outcome<[&mut V; 2]> {
    match table.get_disjoint_mut(keys.each_ref()) {
        [Some(first), Some(second)] => Ok([first, second]),
        _ => Err(Failure::Fatal(format!("the worker does not hold {keys:?}"))),
    }
}

fn too_few_vectors() -> Failure {
    Failure::Fatal("a launch has fewer vectors than its arguments name".into())
}

fn foreign_code<T>() -> Outcome<T> {
    Err(Failure::Fatal("the worker was sent code for another kind of device".into()))
}

/// Reads a status buffer from its start, and clears it if a kernel or a stop has written there.
fn take_fault(
    read: impl Fn(&mut [u32]) -> Outcome<()>,
    write: impl FnOnce(&[u32]) -> Outcome<()>,
) -> Outcome<Option<Fault>> {
    let mut header = status::CLEAR_HEADER;
    read(&mut header)?;
    if header == status::CLEAR_HEADER {
        return Ok(None);
    }
    let mut words = vec![0; status::WORDS];
    read(&mut words)?;
    write(&status::CLEAR_HEADER)?;
    Ok(Fault::first_in(&words))
}

/// A kernel's own fault may have set a lower number, which must not be raised; then everything stops.
fn stop_after(
    launch: u32,
    write: impl Fn(u32) -> Outcome<()>,
    header: impl FnOnce() -> Outcome<[u32; status::FIRST_RECORD]>,
) {
    // If this fails after an interrupt, the runtime kills the worker instead.
    let has_failed =
        || header().is_ok_and(|words| words[status::LOWEST_THREAD] != status::CLEAR_HEADER[status::LOWEST_THREAD]);
    if write(launch).is_ok() && launch != status::INTERRUPTED && has_failed() {
        let _ = write(status::INTERRUPTED);
    }
}
