//! The device of one rank, and the memory that has been taken on it.

use std::collections::HashMap;

use memmap2::{Advice, MmapMut};
use sarek::ir::Kernel;

use crate::backend::{self, Backend, Outcome, cpu::Cpu};
use crate::protocol::{Failure, ProgramId};
use crate::runtime::refusal;
use crate::stop::Stop;
use crate::{DeviceInfo, Error, Kind, Runtime, StorageId, bytes_text};

struct Allocation {
    bytes: u64,
    /// For a device that works in the host's memory.
    pages: Option<MmapMut>,
}

pub struct Local {
    pub info: DeviceInfo,
    pub backend: Box<dyn Backend>,
    /// Only its compilers are used.
    compiler: Runtime,
    /// Whether MPI can be given the addresses of its memory.
    pub shows_addresses: bool,
    allocations: HashMap<StorageId, Allocation>,
    serial: u64,
    pub bytes_in_use: u64,
}

impl Local {
    pub fn open(info: DeviceInfo, mut compiler: Runtime, stop: &Stop, is_cuda_aware: bool) -> Result<Local, Error> {
        let mut backend = match info.kind {
            Kind::Cpu => {
                Cpu::open(stop, Some(info.compute_units as usize)).map(|own| Box::new(own) as Box<dyn Backend>)
            }
            kind => backend::open(kind, info.index, stop),
        }
        .map_err(refusal)?;
        backend.enter_thread().map_err(refusal)?;
        compiler.start_compiler(&info)?;
        let shows_addresses = info.limits.uses_host_memory || is_cuda_aware && backend.shared().is_ok();
        Ok(Local { info, backend, compiler, shows_addresses, allocations: HashMap::new(), serial: 0, bytes_in_use: 0 })
    }

    pub fn load(&mut self, program: ProgramId, kernel: &Kernel) -> Outcome<()> {
        let code = self.compiler.code_for(&self.info, kernel).map_err(|error| match error {
            Error::Interrupted { .. } => Failure::Abandoned,
            Error::Rejected(log) => Failure::Rejected(log),
            other => Failure::Refused(other.to_string()),
        })?;
        self.backend.load(program, code)
    }

    /// The error goes on from "rank 2 ".
    pub fn allocate(&mut self, bytes: u64) -> Result<StorageId, String> {
        let no_room = |used| format!("has no room for {} more, with {} in use", bytes_text(bytes), bytes_text(used));
        if self.bytes_in_use.saturating_add(bytes) > self.info.limits.memory_bytes {
            return Err(no_room(self.bytes_in_use));
        }
        self.serial += 1;
        // An atomic on a narrow element changes the whole word that holds it.
        let (id, padded, mut pages) = (StorageId(self.serial), (bytes.max(1) as usize).next_multiple_of(4), None);
        let allocated = if self.info.limits.uses_host_memory {
            let pages = pages.insert(MmapMut::map_anon(padded).map_err(|_| no_room(self.bytes_in_use))?);
            let _ = pages.advise(Advice::HugePage);
            self.backend.borrow(id, pages.as_mut_ptr() as u64, padded)
        } else {
            self.backend.allocate(id, padded)
        };
        allocated.map_err(|failure| match failure {
            Failure::OutOfMemory { .. } => no_room(self.bytes_in_use),
            other => format!("could not take memory: {}", refusal(other)),
        })?;
        self.bytes_in_use += bytes;
        self.allocations.insert(id, Allocation { bytes, pages });
        Ok(id)
    }

    pub fn free(&mut self, id: StorageId) -> Outcome<()> {
        self.backend.free(id)?;
        self.bytes_in_use -= self.allocations.remove(&id).map_or(0, |own| own.bytes);
        Ok(())
    }

    /// Where an allocation starts, if it is in the host's memory.
    pub fn host_address(&mut self, id: StorageId) -> Option<*mut u8> {
        Some(self.allocations.get_mut(&id)?.pages.as_mut()?.as_mut_ptr())
    }

    /// Where an allocation starts, if MPI can send from there.
    pub fn address(&mut self, id: StorageId) -> Option<*mut u8> {
        let on_a_gpu = |own: &mut Local| Some(own.backend.shared().ok()?.address_of(id).ok()? as *mut u8);
        self.shows_addresses.then(|| self.host_address(id).or_else(|| on_a_gpu(self))).flatten()
    }
}
