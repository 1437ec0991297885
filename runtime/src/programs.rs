//! Turning IR into what a device loads. The same content is compiled once.

use std::rc::Rc;
use std::time::Instant;

use sarek::ir::{Kernel, Stmt};
use sarek::pipeline::{Barriers, Target, compile};
use sarek::print::Dialect;
use sarek::tiles::TileTarget;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::backend::pretended_gpu;
use crate::info::{CodeFormat, CudaTarget, has_device_fence};
use crate::link::Broken;
use crate::placement::DeviceId;
use crate::protocol::{Answer, Code, Command, Compiled, Cubin, Failure, NvrtcJob, OpenClSource, ProgramId};
use crate::runtime::refusal;
use crate::{DeviceInfo, Error, Runtime};

/// What NVRTC compiles for when the device is not a CUDA one.
const TYPICAL_ARCHITECTURE: u32 = 90;
/// The oldest that every NVRTC can compile for.
const OLDEST_ARCHITECTURE: u32 = 75;

/// Drivers keep some memory for every kernel that they have loaded, about 90 KiB in PoCL. Only a new process frees it.
const MOST_PROGRAMS_IN_A_WORKER: usize = 1000;

/// The threads that a block on tiles counts as, in the limit on the work that is queued.
const WEIGHT_OF_A_TILE_BLOCK: u64 = 1024;

/// A kernel that a device has loaded.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub(crate) device_id: DeviceId,
    pub(crate) worker: u64,
    pub(crate) id: ProgramId,
    pub(crate) threads_per_block: u64,
    pub(crate) may_run_long: bool,
    pub(crate) can_fail: bool,
    /// For code that was read from files, which may be edited once this many cells have ended.
    pub(crate) read_in_cell: Option<u64>,
}

/// What a kernel takes of a multiprocessor, and how many of its warps fit on one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Occupancy {
    /// For each thread.
    pub registers: u32,
    pub warps: u32,
    pub most_warps: u32,
}

impl DeviceInfo {
    /// What this device's C would be generated for. For a device of another kind, it is a typical GPU.
    pub fn target(&self, dialect: Dialect) -> Target {
        let typical = match (dialect, self.code) {
            (Dialect::Cuda, _) => {
                Target { tiles: pretended_gpu().map_or(TileTarget::HOPPER, |(_, own)| own), ..Target::CUDA }
            }
            (Dialect::OpenCl, CodeFormat::OpenClSource(barriers)) => Target::opencl(barriers),
            (Dialect::OpenCl, _) => Target::opencl(Barriers::AsWritten),
        };
        Target {
            tiles: self.limits.tiles.filter(|_| self.dialect() == Some(dialect)).unwrap_or(typical.tiles),
            ..typical
        }
    }

    /// What tiles are expanded for. The built-in CPU expands none, so a typical GPU stands in for it.
    pub fn tile_target(&self) -> TileTarget {
        self.target(self.dialect().unwrap_or(Dialect::Cuda)).tiles
    }

    pub(crate) fn cuda_target(&self) -> CudaTarget {
        let architecture = pretended_gpu().map_or(TYPICAL_ARCHITECTURE, |(own, _)| own.max(OLDEST_ARCHITECTURE));
        if let CodeFormat::Cubin(target) = self.code { target } else { CudaTarget { architecture, driver: None } }
    }
}

impl Runtime {
    pub fn occupancy(&mut self, program: &Program) -> Result<Option<Occupancy>, Error> {
        let answer = self.call(program.device_id, Command::Occupancy(program.id))?.map_err(refusal)?;
        Ok(if let Answer::Occupancy(told) = answer { told } else { None })
    }

    /// If not, the program must be loaded again before it is launched. That also replaces a worker whose driver is still
    /// busy with an abandoned compilation, which a launch would wait for with no way to stop it.
    pub fn is_current(&self, program: &Program) -> bool {
        self.devices[program.device_id]
            .open_device()
            .is_some_and(|device| device.serial == program.worker && !device.has_abandoned_work)
            && program.read_in_cell.is_none_or(|cell| cell == self.cells_ended)
    }

    pub fn load(&mut self, device: &Rc<DeviceInfo>, kernel: &Kernel) -> Result<Program, Error> {
        device.admit_kernel(kernel)?;
        Ok(Program {
            threads_per_block: if kernel.has_tiles() {
                WEIGHT_OF_A_TILE_BLOCK
            } else {
                kernel.threads_per_block().into()
            },
            may_run_long: sarek::passes::may_run_long(kernel),
            can_fail: kernel.body.iter().any(Stmt::holds_check),
            ..self.load_once(device, kernel, &kernel.name, |runtime| runtime.code_for(device, kernel))?
        })
    }

    /// Calls `compile` unless the device has this content already.
    pub(crate) fn load_once(
        &mut self,
        info: &Rc<DeviceInfo>,
        content: &impl Serialize,
        name: &str,
        compile: impl FnOnce(&mut Self) -> Result<Code, Error>,
    ) -> Result<Program, Error> {
        let device_id = self.ready_device(info)?;
        let content: [u8; 32] = Sha256::digest(postcard::to_stdvec(content).map_err(std::io::Error::other)?).into();
        let id = match self.device(device_id)?.programs.get(&content) {
            Some(id) => *id,
            None => {
                self.submit()?;
                let started = Instant::now();
                let code = compile(self)?;
                let compiling = started.elapsed();
                // The worker loads after its queue, whose time is not the compiler's.
                self.sync_device(device_id)?;
                if self.device(device_id)?.program_names.len() >= MOST_PROGRAMS_IN_A_WORKER
                    && !self.catalogue.is_in_process(info)
                    && info.limits.ranks.is_none()
                {
                    self.replace_worker(device_id)?;
                    self.wake(device_id)?;
                }
                let (id, started) = (self.device(device_id)?.program_names.len(), Instant::now());
                let loaded = self.call(device_id, Command::Load(id, code))?;
                let device = self.device(device_id)?;
                if matches!(loaded, Err(Failure::Abandoned)) {
                    device.allow_for_compiler();
                }
                loaded.map_err(refusal)?;
                device.timings.compile += (compiling + started.elapsed()).as_secs_f64() * 1e3;
                device.program_names.push(name.into());
                device.programs.insert(content, id);
                id
            }
        };
        let worker = self.device(device_id)?.serial;
        Ok(Program {
            device_id,
            worker,
            id,
            threads_per_block: 1,
            may_run_long: false,
            can_fail: false,
            read_in_cell: None,
        })
    }

    pub fn ptx(&mut self, device: &DeviceInfo, kernel: &Kernel) -> Result<String, Error> {
        let source = compile(kernel, device.target(Dialect::Cuda)).map_err(Error::Compiler)?.text;
        let job = NvrtcJob { wants_ptx: true, ..NvrtcJob::generated(source, device.cuda_target(), kernel.floats) };
        Ok(self.run_nvrtc(job)?.text())
    }

    pub(crate) fn code_for(&mut self, info: &DeviceInfo, kernel: &Kernel) -> Result<Code, Error> {
        let floats = kernel.floats;
        Ok(match info.code {
            CodeFormat::Ir => Code::Ir(kernel.clone()),
            CodeFormat::OpenClSource(_) => {
                let source = compile(kernel, info.target(Dialect::OpenCl)).map_err(Error::Compiler)?;
                info.admit_shared(source.shared_bytes).and_then(|()| info.admit_local(source.local_bytes))?;
                let block = source.block;
                let (text, entry, has_device_fence) = (source.text, source.entry, has_device_fence(kernel));
                Code::OpenCl { source: OpenClSource { text, entry, floats, has_device_fence, headers: None }, block }
            }
            CodeFormat::Cubin(target) => {
                let source = compile(kernel, info.target(Dialect::Cuda)).map_err(Error::Compiler)?;
                let image = self.run_nvrtc(NvrtcJob::generated(source.text.clone(), target, floats))?.image;
                Code::Cubin(Cubin::of(source, image))
            }
        })
    }

    /// NVRTC's first compilation is slow, so it gets one to do while the device opens.
    pub(crate) fn start_compiler(&mut self, info: &DeviceInfo) -> Result<(), Error> {
        if let (CodeFormat::Cubin(target), None) = (info.code, &self.nvrtc) {
            let _ = self.nvrtc.insert(self.catalogue.new_link(None)?).send(Command::WarmNvrtc(target), None);
        }
        Ok(())
    }

    /// NVRTC has a worker of its own, where no vectors live: an interrupt just kills it.
    pub(crate) fn run_nvrtc(&mut self, job: NvrtcJob) -> Result<Compiled, Error> {
        let idle = self.nvrtc.take();
        let was_idle = idle.is_some();
        let mut worker = idle.map_or_else(|| self.catalogue.new_link(None), Ok)?;
        let mut reply = worker.call(Command::Nvrtc(job.clone()));
        // It may have died since its last job, through no fault of this one.
        if was_idle && matches!(reply, Err(Broken::Ended(_))) {
            worker = self.catalogue.new_link(None)?;
            reply = worker.call(Command::Nvrtc(job));
        }
        let reply = reply.map_err(|broken| match broken {
            Broken::Unresponsive => Error::interrupted(),
            Broken::Ended(cause) => Error::Refused(format!("NVRTC failed: {cause}")),
        })?;
        self.nvrtc = Some(worker).filter(|worker| worker.stops == 0);
        match reply.map_err(refusal)? {
            Answer::Compiled(mut compiled) => {
                compiled.warnings.drain(..).for_each(|warning| self.warn_once(warning));
                Ok(compiled)
            }
            other => Err(Error::Refused(format!("NVRTC answered with {other:?}"))),
        }
    }
}
