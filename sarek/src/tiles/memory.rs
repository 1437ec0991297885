//! Divides shared memory among the loads that go there, the stores that pass through it, and everything else.

use std::collections::BTreeMap;
use std::ops::Range;

use super::feeds::{Feed, is_plain, suits_tma};
use super::plan::Plan;
use super::{Misfit, Workers};
use crate::ir::TileId;
use crate::ir::tiles::TileOp;

/// A swizzle repeats after this many bytes, so whatever TMA or `wgmma` reads starts at a multiple of it.
pub(super) const SWIZZLE_BYTES: u32 = 1024;
pub(super) const BARRIER_BYTES: u32 = 8;
/// What a warp gives TMA to store at a time, and how many such pieces it may have under way.
pub(super) const PIECE_BYTES: u32 = 2048;
const MOST_PIECES: u32 = 2;
/// More would keep other blocks off the multiprocessor.
const MOST_SCRATCH_BYTES: u32 = 64 << 10;
const LEAST_SCRATCH_BYTES: u32 = 1024;
/// OpenCL's votes are built from shared memory too.
const RESERVED_BY_OPENCL: u32 = 64;

/// Room for several tiles of one size, which are filled and used in turn. Loads that are never live together share one.
#[derive(Debug)]
pub(super) struct Ring {
    pub feed: Feed,
    pub start: u32,
    pub slot_bytes: u32,
    pub slots: u32,
    /// The number of its first barrier. A ring that TMA fills has one for each full slot, and then one for each empty one.
    pub first_barrier: u32,
    lives: Vec<Range<usize>>,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    pub rings: Vec<Ring>,
    pub ring_of: BTreeMap<TileId, usize>,
    /// Where the pieces that TMA stores start, and how many each warp has.
    pub pieces_start: u32,
    pub pieces: u32,
    /// The first barrier tells the producer to stop.
    pub barriers_start: u32,
    /// One operation at a time uses this, from one barrier to the next.
    pub scratch: Range<u32>,
}

/// The steps during which a load's memory is in use. In a loop, that is the whole loop.
fn life(plan: &Plan, tile: TileId) -> Range<usize> {
    let (survey, maker) = (&plan.survey, plan.survey.maker(tile));
    if let Some(innermost) = maker.loops.last() {
        return survey.extent(innermost);
    }
    let users =
        survey.steps.iter().enumerate().filter(|(_, step)| step.site == maker.site || survey.reads(step.op, tile));
    let extents =
        users.map(|(at, step)| step.enclosing.first().map_or(at..at + 1, |outermost| survey.extent(outermost)));
    extents.reduce(|all, own| all.start.min(own.start)..all.end.max(own.end)).expect("the load itself is among them")
}

pub(super) fn allocate(plan: &Plan, stages: u32) -> Result<Memory, Misfit> {
    let (mut memory, mut end, mut barriers) = (Memory::default(), 0, 1);
    let is_in_a_loop = |tile: &TileId| !plan.survey.maker(*tile).loops.is_empty();
    for (tile, feed) in &plan.feeds {
        let runs_ahead = *feed != Feed::Direct && (is_in_a_loop(tile) || !plan.feeds.keys().any(is_in_a_loop));
        let (slots, life) = (if runs_ahead { stages } else { 1 }, life(plan, *tile));
        let slot_bytes = plan.source[*tile].bytes().next_multiple_of(SWIZZLE_BYTES);
        let is_free = |ring: &Ring| {
            (ring.feed, ring.slot_bytes, ring.slots) == (*feed, slot_bytes, slots)
                && ring.lives.iter().all(|own| own.end <= life.start || life.end <= own.start)
        };
        let number = memory.rings.iter().position(is_free).unwrap_or_else(|| {
            memory.rings.push(Ring {
                feed: *feed,
                start: end,
                slot_bytes,
                slots,
                first_barrier: barriers,
                lives: vec![],
            });
            end = end.saturating_add(slots * slot_bytes);
            barriers += if *feed == Feed::Bulk { 2 * slots } else { 0 };
            memory.rings.len() - 1
        });
        memory.rings[number].lives.push(life);
        memory.ring_of.insert(*tile, number);
    }

    let barrier_bytes =
        if plan.has_producer() { (barriers * BARRIER_BYTES).next_multiple_of(SWIZZLE_BYTES) } else { 0 };
    let reserved = if plan.target.workers == Workers::Warps { 0 } else { RESERVED_BY_OPENCL };
    let needed = end.saturating_add(barrier_bytes + LEAST_SCRATCH_BYTES + reserved);
    let spare = plan.target.shared_bytes.checked_sub(needed).ok_or_else(|| too_little(plan, &memory, needed))?;
    let for_each_piece = PIECE_BYTES * plan.warps();
    memory.pieces = if stores_in_bulk(plan) { MOST_PIECES.min(spare / for_each_piece) } else { 0 };
    memory.pieces_start = end;
    memory.barriers_start = end + memory.pieces * for_each_piece;
    let scratch_start = memory.barriers_start + barrier_bytes;
    memory.scratch = scratch_start..(plan.target.shared_bytes - reserved).min(scratch_start + MOST_SCRATCH_BYTES);
    Ok(memory)
}

/// Such a store goes on while the block starts its next product. Other kernels gain nothing from one.
fn stores_in_bulk(plan: &Plan) -> bool {
    let suits = |op: &TileOp| {
        matches!(op, TileOp::Store { window, adds: false, .. }
            if is_plain(plan.source, window) && suits_tma(&plan.scalars, window, plan.target))
    };
    plan.has_producer() && plan.survey.steps.iter().any(|step| suits(step.op))
}

fn too_little(plan: &Plan, memory: &Memory, needed: u32) -> Misfit {
    let blamed = memory.ring_of.iter().map(|(tile, ring)| {
        let ([rows, columns], Ring { slots, slot_bytes, .. }) = (plan.source[*tile].sides, &memory.rings[*ring]);
        (plan.survey.maker(*tile).site, format!("{rows} × {columns}: {slots} × {slot_bytes} bytes"))
    });
    Misfit {
        problem: format!(
            "these tiles need {needed} bytes of shared memory, and the limit is {}",
            plan.target.shared_bytes
        ),
        sites: blamed.collect(),
        advice: "use smaller tiles, or fewer `~stages`",
    }
}
