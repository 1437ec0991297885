//! The words in which CUDA C and OpenCL C differ.

#![deny(clippy::wildcard_enum_match_arm)]

use crate::ir::{Kernel, Position, Space};
use crate::scalar::{ScalarKind, ScalarType, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Dialect {
    Cuda,
    OpenCl,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        self.pick("CUDA C", "OpenCL C")
    }

    pub fn extension(self) -> &'static str {
        self.pick("cu", "cl")
    }

    pub(super) fn pick<T>(self, cuda: T, opencl: T) -> T {
        match self {
            Dialect::Cuda => cuda,
            Dialect::OpenCl => opencl,
        }
    }

    /// A narrow float is kept as its bits.
    pub(super) fn value_type(self, ty: ScalarType) -> &'static str {
        match (ty.kind(), ty.width()) {
            (ScalarKind::Bool, _) => "bool",
            (ScalarKind::Signed, Width::W8) => self.pick("signed char", "char"),
            (ScalarKind::Signed, Width::W16) => "short",
            (ScalarKind::Signed, Width::W32) => "int",
            (ScalarKind::Signed, Width::W64) => self.pick("long long", "long"),
            (ScalarKind::Unsigned | ScalarKind::Float, Width::W8) => self.pick("unsigned char", "uchar"),
            (ScalarKind::Unsigned | ScalarKind::Float, Width::W16) => self.pick("unsigned short", "ushort"),
            (ScalarKind::Unsigned, Width::W32 | Width::W64) => self.unsigned_type(ty),
            (ScalarKind::Float, Width::W32) => "float",
            (ScalarKind::Float, Width::W64) => "double",
        }
    }

    /// OpenCL does not say how large a `bool` is.
    pub(super) fn stored_type(self, ty: ScalarType) -> &'static str {
        self.value_type(if ty == ScalarType::Bool { ScalarType::U8 } else { ty })
    }

    /// The unsigned type in which C computes with this width, which is never narrower than an `int`.
    pub(super) fn unsigned_type(self, ty: ScalarType) -> &'static str {
        match ty.width() {
            Width::W8 | Width::W16 | Width::W32 => self.pick("unsigned", "uint"),
            Width::W64 => self.pick("unsigned long long", "ulong"),
        }
    }

    pub(super) fn address_space(self, space: Space) -> &'static str {
        self.pick("", if space == Space::Vector { "__global " } else { "__local " })
    }

    pub(super) fn restrict(self) -> &'static str {
        self.pick("__restrict__ ", "restrict ")
    }

    pub(super) fn shared_qualifier(self) -> &'static str {
        self.pick("__shared__", "__local")
    }

    pub(super) fn entry_qualifiers(self, kernel: &Kernel) -> String {
        let [x, y, z] = kernel.block;
        let blocks = kernel.least_blocks.map_or(String::new(), |count| format!(", {count}"));
        self.pick(
            format!("extern \"C\" __global__ void __launch_bounds__({}{blocks})", kernel.threads_per_block()),
            format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void"),
        )
    }

    pub(super) fn position(self, position: Position, axis: usize, block_size: u32) -> String {
        let letter = ['x', 'y', 'z'][axis];
        let (cuda, opencl) = match position {
            Position::Thread => ("threadIdx", "get_local_id"),
            Position::Block => ("blockIdx", "get_group_id"),
            Position::BlockSize => ("blockDim", "get_local_size"),
            Position::GridSize => ("gridDim", "get_num_groups"),
            Position::Global => (&*format!("blockIdx.{letter} * {block_size} + threadIdx"), "get_global_id"),
        };
        self.pick(format!("{cuda}.{letter}"), format!("{opencl}({axis})"))
    }

    pub(super) fn barrier(self) -> &'static str {
        self.pick("__syncthreads();", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);")
    }

    pub(super) fn block_fence(self) -> &'static str {
        self.pick("__threadfence_block();", "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);")
    }

    /// Chooses between words for `float32` and `float64`, which are the floats that C computes in.
    fn by_precision<T>(ty: ScalarType, single: T, double: T) -> T {
        assert!(ty.is_float() && !ty.is_narrow_float(), "C has no arithmetic on `{ty}`");
        if ty == ScalarType::F32 { single } else { double }
    }

    /// A function of C's maths library, at one precision.
    pub(super) fn math(self, name: &str, ty: ScalarType) -> String {
        format!("{name}{}", Dialect::by_precision(ty, self.pick("f", ""), ""))
    }

    /// The function that gives the float that has an integer's bits.
    pub(super) fn float_of_bits(self, float: ScalarType) -> &'static str {
        let (single, double) = self.pick(("__int_as_float", "__longlong_as_double"), ("as_float", "as_double"));
        Dialect::by_precision(float, single, double)
    }

    /// The function that gives a float's bits, as a signed integer.
    pub(super) fn bits_of_float(self, float: ScalarType) -> &'static str {
        let (single, double) = self.pick(("__float_as_int", "__double_as_longlong"), ("as_int", "as_long"));
        Dialect::by_precision(float, single, double)
    }
}
