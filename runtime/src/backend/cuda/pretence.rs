//! `SPOC_TEST_GPU`, with which tests make tiles take the path of another generation of GPU, with its shared memory.

use sarek::tiles::TileTarget;

/// Each with its architecture, and the KiB of shared memory that a block may have. `none` has no tensor cores.
const GPUS: [(&str, u32, u32); 6] = [
    ("none", 61, 48),
    ("turing", 75, 64),
    ("ampere", 80, 163),
    ("ada", 89, 99),
    ("hopper", 90, 227),
    ("blackwell", 120, 99),
];

/// Gives the GPU's architecture too.
pub fn pretended_gpu() -> Option<(u32, TileTarget)> {
    let wanted = std::env::var("SPOC_TEST_GPU").ok()?;
    let (_, architecture, kibibytes) = GPUS.into_iter().find(|(name, ..)| *name == wanted)?;
    Some((architecture, TileTarget::cuda(architecture, kibibytes << 10)))
}
