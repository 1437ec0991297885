//! The built-in CPU. It interprets the IR a whole block at a time, each step over all lanes under
//! a mask, with blocks spread over the cores. Barriers are free, since the lanes move in step.

mod atomics;
mod backing;
mod control;
mod form;
mod homes;
mod lanes;
mod machine;
mod memory;
mod program;
mod quick;
mod register;
mod tiles;
mod warp;
mod watch;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use backing::Backing;
use machine::{Grid, Machine};
use memmap2::MmapRaw;
use memory::Region;
use program::Program;
use sarek::ir::Space;
use sarek::ir::status::Fault;

use super::Spot;
use super::{Backend, Outcome, Stopper, both_held, foreign_code, held};
use crate::info::CodeFormat;
use crate::platform::{self, SharedMemory};
use crate::protocol::{Code, Failure, ProgramId, Queue, QueuedLaunch, Report};
use crate::stop::Stop;
use crate::{DeviceInfo, Goal, Kind, Limits, Property, StorageId};

/// About as long as it takes to wake the other cores and to hear back from them. A shorter launch runs on one.
const TIME_TO_WAKE_CORES: Duration = Duration::from_micros(40);

/// Its limits are those of a recent NVIDIA GPU, so that what runs here runs there.
pub fn describe() -> DeviceInfo {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u32;
    let (memory_bytes, _) = platform::host_memory();
    let mut system = sysinfo::System::new();
    system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
    let limits = Limits {
        memory_bytes,
        largest_allocation_bytes: memory_bytes,
        shared_bytes: 227 << 10,
        local_bytes: u64::MAX,
        argument_bytes: 4096,
        view_alignment: 1,
        threads_per_block: 1024,
        block: [1024, 1024, 64],
        grid: [i32::MAX as u32, 65_535, 65_535],
        float64: true,
        strict_floats: true,
        wide_atomics: true,
        device_fence: true,
        has_watchdog: false,
        slab_granularity: None,
        has_result_slots: false,
        shares_host_memory: false,
        uses_host_memory: true,
        always_checked: true,
        has_warps: true,
        blocks_can_wait: true,
        tiles: None,
        ranks: None,
    };
    let name = "Built-in CPU".to_string();
    let properties = vec![
        Property::new("name", &name),
        Property::new("processor", system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim())),
        Property::new("cores", cores),
        Property::new("SIMD", lanes::instruction_set()),
        Property::bytes("global memory", memory_bytes),
        Property::bytes("shared memory per block", limits.shared_bytes),
        Property::new("max threads per block", limits.threads_per_block),
        Property::new("max block size", format!("{:?} threads", limits.block)),
        Property::new("max grid size", format!("{:?} blocks", limits.grid)),
    ];
    DeviceInfo {
        is_isolated: false,
        kind: Kind::Cpu,
        index: 0,
        name,
        is_gpu: false,
        compute_units: cores,
        limits,
        code: CodeFormat::Ir,
        properties,
    }
}

pub struct Cpu {
    cores: rayon::ThreadPool,
    stop: Stop,
    programs: HashMap<ProgramId, Program>,
    vectors: HashMap<StorageId, Backing>,
    /// For each program, the most threads that its latest launch suggests would end within `TIME_TO_WAKE_CORES`.
    quick: HashMap<ProgramId, u64>,
    fault: Option<Fault>,
    times: Report,
}

impl Cpu {
    /// With no number of threads, it takes every core.
    pub fn open(stop: &Stop, threads: Option<usize>) -> Outcome<Cpu> {
        platform::keep_freed_memory();
        let cores = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .build()
            .map_err(|error| Failure::Refused(error.to_string()))?;
        let (programs, vectors, quick, times) = Default::default();
        Ok(Cpu { cores, stop: stop.clone(), programs, vectors, quick, fault: None, times })
    }
}

impl Backend for Cpu {
    fn load(&mut self, program: ProgramId, code: Code) -> Outcome<()> {
        let Code::Ir(kernel) = code else { return foreign_code() };
        self.programs.insert(program, Program::new(kernel)?);
        Ok(())
    }

    fn adopt(&mut self, storage: StorageId, memory: SharedMemory) -> Option<SharedMemory> {
        match self.vectors.get(&storage) {
            Some(Backing::Borrowed(_)) => Some(memory),
            _ => self.vectors.insert(storage, Backing::Shared(memory)).and(None),
        }
    }

    fn borrow(&mut self, storage: StorageId, start: u64, bytes: usize) -> Outcome<()> {
        self.vectors.insert(storage, Backing::Borrowed(std::ptr::slice_from_raw_parts_mut(start as *mut u8, bytes)));
        Ok(())
    }

    fn clear(&mut self, to: Spot, bytes: usize) -> Outcome<()> {
        held(&mut self.vectors, to.storage)?.bytes_mut()[to.offset..][..bytes].fill(0);
        Ok(())
    }

    fn copy(&mut self, from: Spot, to: Spot, bytes: usize) -> Outcome<()> {
        let [source, target] = both_held(&mut self.vectors, [from.storage, to.storage])?;
        target.bytes_mut()[to.offset..][..bytes].copy_from_slice(&source.bytes()[from.offset..][..bytes]);
        Ok(())
    }

    fn free(&mut self, storage: StorageId) -> Outcome<()> {
        self.vectors.remove(&storage);
        Ok(())
    }

    fn write(&mut self, to: Spot, bytes: &[u8]) -> Outcome<()> {
        held(&mut self.vectors, to.storage)?.bytes_mut()[to.offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, storage: StorageId, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        bytes.copy_from_slice(&held(&mut self.vectors, storage)?.bytes()[offset..][..bytes.len()]);
        Ok(())
    }

    fn launch(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        if self.fault.is_some() {
            return Ok(());
        }
        let started = Instant::now();
        let program = &*held(&mut self.programs, launch.program)?;
        let element_sizes = program.buffers.iter().filter(|(space, _)| *space == Space::Vector);
        let (mut regions, mut private_copies) = (vec![], vec![]);
        for ((id, _), (_, bytes)) in launch.vectors.iter().zip(element_sizes) {
            let memory = held(&mut self.vectors, *id)?;
            let start = match private_copies.iter_mut().find(|(own, _)| own == id) {
                _ if launch.watch.is_none_or(|watch| watch.goal != Goal::Count) => memory.whole().cast(),
                Some((_, copy)) => MmapRaw::as_mut_ptr(copy),
                None => private_copies.push_mut((*id, memory.copy_on_write()?)).1.as_mut_ptr(),
            };
            regions.push(Region::of(start, memory.whole().len(), *bytes));
        }
        let grid = Grid::new(launch, regions, &self.stop, self.cores.current_num_threads(), program);
        if let Some(watch) = launch.watch {
            let (fault, observed) = watch::run(program, &grid, watch);
            (self.fault, self.times.observed) = (fault, Some(Box::new(observed)));
            return Ok(());
        }
        let work = |patience| Machine::new(program, &grid).run_blocks(patience);
        let was_quick = self.quick.get(&launch.program).is_some_and(|threads| launch.threads <= *threads);
        let mut faults = vec![];
        if was_quick && !(program.blocks_may_wait || program.has_atomics_in_loops) || grid.blocks <= grid.blocks_at_once
        {
            faults.push(work(Some(started + TIME_TO_WAKE_CORES)));
        }
        if grid.has_blocks_left() && self.cores.current_num_threads() == 1 {
            faults.push(work(None));
        } else if grid.has_blocks_left() {
            faults.extend(self.cores.broadcast(|_| work(None)));
        }
        let took = started.elapsed();
        self.quick.insert(launch.program, (launch.threads as f64 * TIME_TO_WAKE_CORES.div_duration_f64(took)) as u64);
        self.fault = faults.into_iter().flatten().min_by_key(Fault::rank);
        self.times.add_kernel_time(launch.program, took.as_secs_f64() * 1e3);
        Ok(())
    }

    /// Each launch has all the cores, so queues take turns.
    fn switch(&mut self, _queue: Queue) -> Outcome<()> {
        Ok(())
    }

    fn wait_for(&mut self, _mark: usize) -> Outcome<()> {
        Ok(())
    }

    fn finish_queue(&mut self) -> Outcome<()> {
        Ok(())
    }

    fn is_stopped(&mut self) -> Outcome<bool> {
        Ok(self.fault.is_some() || self.stop.is_raised())
    }

    fn pause(&mut self) -> Outcome<()> {
        Ok(())
    }

    fn drain(&mut self, report: &mut Report) -> Outcome<()> {
        report.observed = self.times.observed.take().or(report.observed.take());
        self.times.kernels.drain(..).for_each(|(program, milliseconds)| report.add_kernel_time(program, milliseconds));
        Ok(())
    }

    fn most_threads_in_flight(&self) -> u64 {
        u64::MAX
    }

    /// The interpreter reads the worker's own flag.
    fn stopper(&self) -> Stopper {
        Box::new(|_| {})
    }

    fn take_fault(&mut self) -> Outcome<Option<Fault>> {
        Ok(self.fault.take())
    }
}
