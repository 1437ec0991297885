//! What the built-in CPU can tell of a launch whose code has marks.

use std::ops::AddAssign;

use sarek::ir::MarkId;
use serde::{Deserialize, Serialize};

/// The most that a check remembers of one launch's accesses.
pub const MOST_SHADOW_BYTES: usize = 768 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    Check,
    /// The launch works on private copies of its vectors, and may run only some of its blocks.
    Count,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub goal: Goal,
    pub lists_touches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

/// One thread's access to an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Touch {
    pub mark: MarkId,
    /// Counted block by block.
    pub thread: u64,
    pub how: Use,
    pub buffer: usize,
    /// In a vector, from the start of its storage.
    pub index: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Finding {
    Race {
        earlier: Touch,
        later: Touch,
        stores_the_same: bool,
    },
    Uninitialised(Touch),
    /// `absent` is a thread that is elsewhere.
    DivergentBarrier {
        mark: MarkId,
        arrived: usize,
        live: usize,
        absent: u64,
    },
}

/// Accesses by whole warps.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Requests {
    pub count: u64,
    /// The 32-byte sectors of global memory, or the turns that shared memory's banks need.
    pub transactions: u64,
    /// Those that a better pattern would save. In shared memory, they are the bank conflicts.
    pub excess: u64,
}

/// Of one mark.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    pub warps: u64,
    pub lanes: u64,
    pub lanes_taking: u64,
    pub divergent_warps: u64,
    pub loads: Requests,
    pub stores: Requests,
    pub shared: Requests,
    /// Lanes whose atomic waits for another of their warp.
    pub collisions: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    pub findings: Vec<Finding>,
    pub has_fence: bool,
    /// The check reached `MOST_SHADOW_BYTES`, and dropped the oldest of what it knew.
    pub has_forgotten: bool,
    pub blocks_run: u64,
    /// The count gave up in the middle of a block.
    pub is_cut_short: bool,
    /// By mark.
    pub counters: Vec<Counters>,
    /// For each vector, read and then written: the bytes of the sectors that were touched, and of all that it has.
    pub footprints: Vec<(u64, u64)>,
    pub touches: Vec<Touch>,
    pub has_more_touches: bool,
}

impl AddAssign for Requests {
    fn add_assign(&mut self, more: Requests) {
        self.count += more.count;
        self.transactions += more.transactions;
        self.excess += more.excess;
    }
}
