//! What a device is and can do, as data.

use std::fmt;

use sarek::ScalarType;
use sarek::ir::tiles::TileOp;
use sarek::ir::{FloatMode, Kernel, Space, Stmt, any_statement};
use sarek::tiles::TileTarget;
use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cuda,
    OpenCl,
    Cpu,
    /// A cluster. It is started, and not found.
    Mpi,
}

impl Kind {
    /// In the order in which devices are numbered.
    pub const ALL: [Kind; 3] = [Kind::Cuda, Kind::OpenCl, Kind::Cpu];

    pub fn name(self) -> &'static str {
        ["cuda", "opencl", "cpu", "mpi"][self as usize]
    }

    pub fn is_a_cluster(selector: &str) -> bool {
        ["mpi", "mpi:0"].iter().any(|own| own.eq_ignore_ascii_case(selector.trim()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub kind: Kind,
    /// Among the devices of its kind.
    pub index: usize,
    pub name: String,
    pub is_gpu: bool,
    pub compute_units: u32,
    pub limits: Limits,
    pub(crate) code: CodeFormat,
    pub properties: Vec<Property>,
    /// It stands for a worker on a GPU that this process uses too. See `Catalogue::isolated`.
    pub(crate) is_isolated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: u64,
    pub largest_allocation_bytes: u64,
    pub shared_bytes: u64,
    /// Of the local arrays of all the threads in a block.
    pub local_bytes: u64,
    pub argument_bytes: u64,
    /// Of a view that is passed to a kernel in C, in bytes.
    pub view_alignment: u64,
    pub threads_per_block: u32,
    pub block: [u32; 3],
    pub grid: [u32; 3],
    pub float64: bool,
    /// Subnormals, and correctly rounded `/` and `sqrt`.
    pub strict_floats: bool,
    /// Atomic operations on 64 bits.
    pub wide_atomics: bool,
    /// A fence that orders writes for every block.
    pub device_fence: bool,
    /// Its driver may end a kernel that runs for some seconds.
    pub has_watchdog: bool,
    /// If its memory can outlive its worker, in slabs: what their sizes are multiples of.
    pub slab_granularity: Option<u64>,
    /// Its kernels can write a small result straight to the host's memory.
    pub has_result_slots: bool,
    /// Its own copies of vectors take up the host's memory.
    pub shares_host_memory: bool,
    /// It works in the host's copy of a vector, so nothing ever moves.
    pub uses_host_memory: bool,
    /// A wild index is harmless there, so `--unchecked` would gain nothing.
    pub always_checked: bool,
    /// Its warp operations are not emulated.
    pub has_warps: bool,
    /// Blocks start in order and keep running, so one may wait for an earlier one.
    pub blocks_can_wait: bool,
    /// What it offers to tiles, or `None` if it runs them as they are.
    pub tiles: Option<TileTarget>,
    /// If it is a cluster. The limits on a block are then those of each rank's device.
    pub ranks: Option<u32>,
}

/// What a device loads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum CodeFormat {
    Ir,
    OpenClSource(sarek::pipeline::Barriers),
    Cubin(CudaTarget),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CudaTarget {
    /// 90 for `sm_90`.
    pub architecture: u32,
    /// Major and minor; `None` where there is no driver to suit.
    pub driver: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Property {
    pub name: String,
    /// With its unit.
    pub value: String,
}

impl Property {
    pub(crate) fn new(name: &str, value: impl fmt::Display) -> Property {
        Property { name: name.into(), value: value.to_string() }
    }

    pub(crate) fn bytes(name: &str, bytes: u64) -> Property {
        let exact = if bytes < 1024 { String::new() } else { format!(" ({bytes} bytes)") };
        Property::new(name, bytes_text(bytes) + &exact)
    }
}

pub fn bytes_text(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10) as usize;
    let scaled = bytes as f64 / (1_u64 << (10 * power)) as f64;
    format!("{} {}", sarek::format::general(scaled, 4), ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power])
}

impl DeviceInfo {
    /// What selects it: `cuda:0`.
    pub fn selector(&self) -> String {
        if self.kind == Kind::Mpi { self.kind.name().into() } else { format!("{}:{}", self.kind.name(), self.index) }
    }

    fn at_most(&self, what: fmt::Arguments, wanted: u64, limit: u64) -> Result<(), Error> {
        if wanted <= limit {
            return Ok(());
        }
        Err(Error::Refused(format!("this launch has {wanted} {what}, and the limit on {} is {limit}", self.name)))
    }

    pub fn admit_shape(&self, block: [u64; 3], grid: [u64; 3]) -> Result<(), Error> {
        let threads = block.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        self.at_most(format_args!("threads in a block"), threads, self.limits.threads_per_block.into())?;
        for (axis, name) in ['x', 'y', 'z'].into_iter().enumerate() {
            self.at_most(format_args!("threads along a block's {name}"), block[axis], self.limits.block[axis].into())?;
            self.at_most(format_args!("blocks along {name}"), grid[axis], self.limits.grid[axis].into())?;
        }
        Ok(())
    }

    /// Only their total is limited: on CUDA, whose grids are short along y and z, a kernel on tiles numbers its own blocks.
    pub fn admit_tile_grid(&self, grid: [u64; 3]) -> Result<(), Error> {
        let blocks = grid.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        self.at_most(format_args!("blocks"), blocks, i32::MAX as u64)
    }

    pub(crate) fn admit_local(&self, bytes: u64) -> Result<(), Error> {
        self.at_most(format_args!("bytes of local arrays in a block"), bytes, self.limits.local_bytes)
    }

    pub fn admit_shared(&self, bytes: u64) -> Result<(), Error> {
        self.at_most(format_args!("bytes of shared memory"), bytes, self.limits.shared_bytes)
    }

    pub(crate) fn admit_kernel(&self, kernel: &Kernel) -> Result<(), Error> {
        self.admit_shared(kernel.shared_bytes())?;
        if self.dialect().is_none() && kernel.has_native_code() {
            let name = &kernel.name;
            let why = match self.limits.ranks {
                Some(_) => format!(
                    "`{name}` has native code, which a cluster cannot run, since it cannot tell what that touches"
                ),
                None => format!("`{name}` has native code, which only a CUDA or OpenCL device can run"),
            };
            return Err(Error::Refused(why));
        }
        let vectors = kernel.buffers.iter().filter(|buffer| buffer.space == Space::Vector).count();
        let arguments = (vectors + kernel.params.len() + 2) as u64 * 8;
        self.at_most(format_args!("bytes of arguments"), arguments, self.limits.argument_bytes)?;
        self.admit_local(kernel.local_bytes())?;

        let mut is_wide_atomic = |stmt: &Stmt| match (stmt, stmt.tile_op()) {
            (Stmt::Atomic { old, .. }, _) => kernel[*old].ty.bits() == 64,
            (_, Some(TileOp::Store { value, adds: true, .. })) => kernel[*value].ty.bits() == 64,
            _ => false,
        };
        let lacking = if !self.limits.float64 && kernel.uses_type(ScalarType::F64) {
            "`float64`"
        } else if !self.limits.wide_atomics && any_statement(&kernel.body, &mut is_wide_atomic) {
            "an atomic operation on 64 bits"
        } else if !self.limits.device_fence && has_device_fence(kernel) {
            "`memory_fence_device`"
        } else {
            return self.admit_floats(kernel.floats);
        };
        Err(Error::Refused(format!("`{}` uses {lacking}, which {} lacks", kernel.name, self.name)))
    }

    pub(crate) fn admit_floats(&self, floats: FloatMode) -> Result<(), Error> {
        if !self.limits.strict_floats && floats == FloatMode::Strict {
            return Err(Error::Refused(format!("{} lacks the exact arithmetic that `--strict` needs", self.name)));
        }
        Ok(())
    }
}

pub(crate) fn has_device_fence(kernel: &Kernel) -> bool {
    any_statement(&kernel.body, &mut |stmt| matches!(stmt, Stmt::Fence { whole_device: true }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modest_device() -> DeviceInfo {
        let mut device = crate::backend::cpu::describe();
        device.name = "Modest GPU".into();
        (device.limits.float64, device.limits.strict_floats) = (false, false);
        device
    }

    fn kernel(ty: ScalarType, floats: FloatMode) -> Kernel {
        let layout = sarek::layout::Layout::Scalar(ty);
        let buffers = vec![sarek::ir::Buffer::new("v", layout, Space::Vector)];
        Kernel { buffers, ..Kernel::new("k", [1; 3], sarek::ir::GridForm::Row, floats) }
    }

    #[test]
    fn a_device_refuses_what_it_lacks_before_anything_compiles() {
        let refusal = |ty, floats| modest_device().admit_kernel(&kernel(ty, floats)).err().map(|e| e.to_string());
        assert_eq!(refusal(ScalarType::F32, FloatMode::Standard), None);
        assert_eq!(
            refusal(ScalarType::F64, FloatMode::Standard).unwrap(),
            "`k` uses `float64`, which Modest GPU lacks"
        );
        assert!(refusal(ScalarType::F32, FloatMode::Strict).unwrap().contains("`--strict`"));
    }

    #[test]
    fn sizes_read_as_people_write_them() {
        assert_eq!([0, 1023, 1536, 80 << 30].map(bytes_text), ["0 bytes", "1023 bytes", "1.5 KiB", "80 GiB"]);
    }
}
