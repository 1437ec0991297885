//! Analyses and rewrites of the IR. `pipeline.rs` names the rewrites, and runs them in order.

mod coalesce;
mod converge;
mod counted;
mod emulate;
mod harden;
mod hoist;
mod launch;
mod loops;
mod offsets;
mod one_barrier;
mod prologue;
mod prune;
mod ranges;
mod traffic;
mod uniformity;
mod version;
mod while_strips;

pub(crate) use coalesce::coalesce_tiles;
pub(crate) use emulate::emulate_collectives;
pub(crate) use harden::{Entry, harden, harden_cooperating, periodically};
pub(crate) use launch::deciding_params;
pub use launch::{KnownLaunch, footprint_params};
pub use loops::may_run_long;
pub(crate) use loops::{WORK_BETWEEN_POLLS, add_polls, poll_loops, trip_by_trip};
pub(crate) use offsets::add_offsets;
pub use offsets::{Offset, STRETCH_ALIGNMENT};
pub(crate) use one_barrier::to_one_barrier;
pub(crate) use prune::{prune, remove_dead};
pub(crate) use ranges::prove_ranges;
pub use ranges::{Access, Way, footprint};
pub use traffic::Traffic;
pub(crate) use traffic::traffic;
pub(crate) use uniformity::{decide_together, divergent_barriers};
pub(crate) use version::version_loops;
