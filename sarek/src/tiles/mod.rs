//! From a kernel on tiles to a kernel of threads, for a device that runs C.
//!
//! `Plan::new` makes the decisions, in this order:
//!
//! 1. `feeds.rs`: which loads go to shared memory, and how far ahead of their use.
//! 2. `products.rs`: which instructions do each product, and so which thread holds what of its operands.
//! 3. `placement.rs`: the layout of every other tile.
//! 4. `memory.rs`: where everything lies in shared memory.
//! 5. `schedule.rs` and `residence.rs`: the order of the blocks, and whether two share a multiprocessor.
//!
//! `expand/` then writes each thread's code.

mod bits;
mod expand;
mod feeds;
mod layout;
mod memory;
mod placement;
mod plan;
mod products;
mod residence;
mod scalars;
mod schedule;
mod survey;
mod target;

use std::collections::{BTreeMap, BTreeSet};

use plan::{Depth, Plan};
use residence::Residence;
pub(crate) use scalars::origin_parameters;
pub use schedule::Schedule;
pub use target::{TensorCores, TileTarget, Workers};

use crate::ir::{Kernel, SiteId};

/// A kernel of threads, with what its launch and its profile need to know.
pub struct Expansion {
    pub kernel: Kernel,
    pub schedule: Schedule,
    /// The decisions, in words.
    pub plan: String,
    pub usage: BTreeMap<SiteId, Usage>,
}

/// What one operation on tiles has become.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub instructions: BTreeSet<String>,
    pub shared_bytes: u32,
}

impl Usage {
    pub fn is_on_tensor_cores(&self) -> bool {
        self.instructions.iter().any(|name| name.contains("mma"))
    }
}

/// Why a kernel's tiles do not fit a device.
#[derive(Debug)]
pub struct Misfit {
    /// It ends with what the device has, so that the device's name can follow.
    pub problem: String,
    /// The operations that are to blame, each with a caption.
    pub sites: Vec<(SiteId, String)>,
    pub advice: &'static str,
}

/// Loads run as far ahead as shared memory allows. With too little for that, operands pass through it in parts.
pub fn expand(kernel: &Kernel, target: TileTarget) -> Result<Expansion, Misfit> {
    if let Some(expansion) = in_pairs(kernel, target) {
        return Ok(expansion);
    }
    let attempt = |depth| Plan::new(kernel, target, depth, Residence::Alone).and_then(|plan| expand::expand(&plan));
    // Before Ampere, no load runs ahead.
    if let Some(stages) = kernel.overrides.stages.filter(|_| target.has(TensorCores::Ampere)) {
        return attempt(Depth::Stages(stages)).map(|(expansion, _)| expansion);
    }
    for stages in (1..=feeds::wanted_stages(kernel, target)).rev() {
        match attempt(Depth::Stages(stages)) {
            Ok((expansion, is_cramped)) if !is_cramped || stages <= feeds::STAGES_WORTH_CRAMPING => {
                return Ok(expansion);
            }
            _ => {}
        }
    }
    attempt(Depth::ThroughRegisters).map(|(expansion, _)| expansion)
}

fn in_pairs(kernel: &Kernel, target: TileTarget) -> Option<Expansion> {
    target.has(TensorCores::Hopper).then_some(())?;
    let usual = feeds::STAGES_WORTH_CRAMPING..=feeds::wanted_stages(kernel, target);
    let depths = kernel.overrides.stages.map_or(usual, |stages| stages..=stages).rev().map(Depth::Stages);
    let plans = depths.filter_map(|depth| Plan::new(kernel, target, depth, Residence::Paired).ok());
    let mut expansions = plans.take_while(residence::should_pair).filter_map(|plan| expand::expand(&plan).ok());
    expansions.find(|(_, is_cramped)| !is_cramped).map(|(expansion, _)| expansion)
}
