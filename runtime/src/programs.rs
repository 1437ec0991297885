//! Turning IR into what a device loads. The same content is compiled once.

use std::time::Instant;

use sarek::ir::{Kernel, Stmt};
use sarek::print::{Barriers, Dialect, print};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::info::{CodeFormat, CudaTarget};
use crate::link::{Broken, Link};
use crate::protocol::{Answer, Code, Compiled, NvrtcJob, ProgramId, Request};
use crate::runtime::refusal;
use crate::{DeviceInfo, Error, Runtime};

/// What NVRTC compiles for when the selected device is not a CUDA one.
const DEFAULT_TARGET: CudaTarget = CudaTarget { architecture: 90, driver: None };

/// A kernel that a device has loaded.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub(crate) place: usize,
    pub(crate) worker: u64,
    pub(crate) id: ProgramId,
    pub(crate) threads_per_block: u64,
    pub(crate) may_run_long: bool,
    pub(crate) can_fail: bool,
}

/// What a kernel takes of a multiprocessor, and how many of its warps fit on one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Occupancy {
    /// For each thread.
    pub registers: u32,
    pub warps: u32,
    pub most_warps: u32,
}

impl Runtime {
    pub fn occupancy(&mut self, program: &Program) -> Result<Option<Occupancy>, Error> {
        let answer = self.call(program.place, &Request::Occupancy(program.id))?.map_err(refusal)?;
        Ok(if let Answer::Occupancy(told) = answer { told } else { None })
    }

    /// For the selected device.
    pub fn load(&mut self, kernel: &Kernel) -> Result<Program, Error> {
        self.selected()?.admit_kernel(kernel)?;
        Ok(Program {
            threads_per_block: kernel.threads_per_block().into(),
            may_run_long: sarek::passes::may_run_long(kernel),
            can_fail: kernel.body.iter().any(Stmt::holds_check),
            ..self.load_once(kernel, &kernel.name, |runtime, info| runtime.code_for(info, kernel))?
        })
    }

    /// Calls `compile` unless the selected device has this content already.
    pub(crate) fn load_once(
        &mut self,
        content: &impl Serialize,
        name: &str,
        compile: impl FnOnce(&mut Self, &DeviceInfo) -> Result<Code, Error>,
    ) -> Result<Program, Error> {
        let (info, place) = (self.selected()?, self.ready_device()?);
        let content: [u8; 32] = Sha256::digest(postcard::to_stdvec(content).map_err(std::io::Error::other)?).into();
        let id = match self.device(place)?.programs.get(&content) {
            Some(id) => *id,
            None => {
                self.submit()?;
                let started = Instant::now();
                let code = compile(self, &info)?;
                let compiling = started.elapsed();
                // The worker loads after its queue, whose time is not the compiler's.
                self.sync_device(place)?;
                let (id, started) = (self.device(place)?.program_names.len(), Instant::now());
                self.call(place, &Request::Load(id, code))?.map_err(refusal)?;
                let device = self.device(place)?;
                device.timings.compile += (compiling + started.elapsed()).as_secs_f64() * 1e3;
                device.program_names.push(name.into());
                device.programs.insert(content, id);
                id
            }
        };
        let worker = self.device(place)?.serial;
        Ok(Program { place, worker, id, threads_per_block: 1, may_run_long: false, can_fail: false })
    }

    /// What the selected device would be given, or else a GPU.
    pub fn opencl_source(&mut self, kernel: &Kernel) -> Result<String, Error> {
        let barriers =
            if let CodeFormat::OpenClSource(own) = self.selected()?.code { own } else { Barriers::AsWritten };
        Ok(print(kernel, Dialect::OpenCl, barriers).map_err(Error::Compiler)?.text)
    }

    pub(crate) fn cuda_target(&mut self) -> Result<CudaTarget, Error> {
        Ok(if let CodeFormat::Cubin(target) = self.selected()?.code { target } else { DEFAULT_TARGET })
    }

    pub fn ptx(&mut self, kernel: &Kernel) -> Result<String, Error> {
        let source = print(kernel, Dialect::Cuda, Barriers::AsWritten).map_err(Error::Compiler)?.text;
        let job = NvrtcJob { wants_ptx: true, ..NvrtcJob::generated(source, self.cuda_target()?, kernel.floats) };
        Ok(self.run_nvrtc(job)?.text())
    }

    fn code_for(&mut self, info: &DeviceInfo, kernel: &Kernel) -> Result<Code, Error> {
        let (block, floats) = (kernel.block, kernel.floats);
        Ok(match info.code {
            CodeFormat::Ir => Code::Ir(kernel.clone()),
            CodeFormat::OpenClSource(barriers) => {
                let source = print(kernel, Dialect::OpenCl, barriers).map_err(Error::Compiler)?;
                info.admit_shared(source.shared_bytes)?;
                Code::OpenCl { source: source.text, entry: source.entry, block, floats, folder: None }
            }
            CodeFormat::Cubin(target) => {
                let source = print(kernel, Dialect::Cuda, Barriers::AsWritten).map_err(Error::Compiler)?;
                let image = self.run_nvrtc(NvrtcJob::generated(source.text, target, floats))?.image;
                Code::Cubin { image, entry: source.entry, block, dynamic_shared_bytes: source.dynamic_shared_bytes }
            }
        })
    }

    /// NVRTC's first compilation is slow, so it gets one to do while the device opens.
    pub(crate) fn start_compiler(&mut self, info: &DeviceInfo) -> Result<(), Error> {
        if let (CodeFormat::Cubin(target), None) = (info.code, &self.nvrtc) {
            let _ = self.nvrtc.insert(Link::spawn(&self.interrupt)?).send(&Request::WarmNvrtc(target), None);
        }
        Ok(())
    }

    /// NVRTC has a worker of its own, where no vectors live: an interrupt just kills it.
    pub(crate) fn run_nvrtc(&mut self, job: NvrtcJob) -> Result<Compiled, Error> {
        let (request, idle) = (Request::Nvrtc(job), self.nvrtc.take());
        let was_idle = idle.is_some();
        let mut worker = idle.map_or_else(|| Link::spawn(&self.interrupt), Ok)?;
        let mut reply = worker.call(&request);
        // It may have died since its last job, through no fault of this one.
        if was_idle && matches!(reply, Err(Broken::Ended(_))) {
            worker = Link::spawn(&self.interrupt)?;
            reply = worker.call(&request);
        }
        let reply = reply.map_err(|broken| match broken {
            Broken::Unresponsive => Error::interrupted(),
            Broken::Ended(cause) => Error::Refused(format!("NVRTC failed: {cause}")),
        })?;
        self.nvrtc = Some(worker).filter(|worker| worker.stops == 0);
        match reply.map_err(refusal)? {
            Answer::Compiled(mut compiled) => {
                self.warnings
                    .extend(compiled.cache_trouble.take().filter(|warning| self.warned.insert(warning.clone())));
                Ok(compiled)
            }
            other => Err(Error::Refused(format!("NVRTC answered with {other:?}"))),
        }
    }
}
