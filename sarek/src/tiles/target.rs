//! What a device offers to tiles, as data.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TileTarget {
    pub workers: Workers,
    pub tensor_cores: TensorCores,
    pub shared_bytes: u32,
    /// In a block.
    pub most_threads: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Workers {
    /// A processor does best with one thread in a block, whose loops its compiler can vectorise.
    OneThread,
    /// They share only memory and barriers, as in OpenCL.
    Threads,
    /// CUDA's.
    Warps,
}

/// Each generation has all that the one before has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TensorCores {
    None,
    /// `mma.sync` on `float16` and on 8 bits, and `ldmatrix`.
    Turing,
    /// `mma.sync` on `bfloat16`, TF32 and `float64`, and `cp.async`.
    Ampere,
    /// `wgmma`, TMA and `stmatrix`.
    Hopper,
}

impl TileTarget {
    pub const HOPPER: TileTarget = TileTarget::cuda(90, 227 << 10);
    /// What OpenCL is generated for when no device is at hand.
    pub const OPENCL_GPU: TileTarget = TileTarget::opencl(true, 32 << 10, 256);

    /// `architecture` is 90 for `sm_90`. Later GPUs than Hopper have no `wgmma`, and take Ampere's path.
    pub const fn cuda(architecture: u32, shared_bytes: u32) -> TileTarget {
        let tensor_cores = match architecture {
            ..75 => TensorCores::None,
            75..80 => TensorCores::Turing,
            90 => TensorCores::Hopper,
            _ => TensorCores::Ampere,
        };
        TileTarget { workers: Workers::Warps, tensor_cores, shared_bytes, most_threads: 1024 }
    }

    pub const fn opencl(is_gpu: bool, shared_bytes: u32, most_threads: u32) -> TileTarget {
        let workers = if is_gpu { Workers::Threads } else { Workers::OneThread };
        TileTarget { workers, tensor_cores: TensorCores::None, shared_bytes, most_threads }
    }

    pub(super) fn is_cuda(self) -> bool {
        self.workers == Workers::Warps
    }

    pub(super) fn has(self, generation: TensorCores) -> bool {
        self.tensor_cores >= generation
    }
}
