//! Which loads go straight to shared memory, and how they are made to run ahead of their use.

use std::collections::{BTreeMap, BTreeSet};

use super::layout::{ACCESS_BYTES, COLUMN, ROW};
use super::plan::threads_for;
use super::scalars::{Scalars, is_changing};
use super::survey::{Step, Survey};
use super::{TensorCores, TileTarget};
use crate::ScalarType::I32;
use crate::ir::tiles::{TileOp, Window};
use crate::ir::{Block, Kernel, Stmt, TileId, assigned_in, declared_in};

/// A swizzle repeats after this many rows.
const LEAST_ROWS: u32 = 8;
const LEAST_ASYNC_BYTES: u32 = 4;
/// Small tiles get more stages, so that about this many bytes are on their way for each thread.
const BYTES_IN_FLIGHT: u32 = 768;
const USUAL_STAGES: u32 = 4;
const MOST_STAGES: u32 = 6;
/// Up to this many stages are worth more than the room that they take from other uses of shared memory.
pub(super) const STAGES_WORTH_CRAMPING: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feed {
    /// A warp of its own runs the kernel's scalar code ahead of the others, and has TMA make the loads.
    Bulk,
    /// Each trip of a `for` loop starts the `cp.async`s for a later one.
    Prefetched,
    /// The block loads the tile and waits for it.
    Direct,
}

/// The loads that products use. One that reaches a product through `Tile.map` counts too, if it is in a loop.
fn operand_loads(kernel: &Kernel, survey: &Survey, target: TileTarget) -> BTreeSet<TileId> {
    let mut waiting: Vec<_> = survey.products().flat_map(|(_, own)| [(own.left, true), (own.right, true)]).collect();
    let (mut seen, mut found) = (BTreeSet::new(), BTreeSet::new());
    while let Some((tile, is_direct)) = waiting.pop().filter(|_| target.is_cuda()) {
        let (step, own) = (survey.maker(tile), &kernel[tile]);
        match step.op {
            _ if own.mutable || !seen.insert((tile, is_direct)) => {}
            TileOp::Transpose { from, .. } => waiting.push((*from, is_direct)),
            TileOp::Map { ins, .. } => waiting.extend(ins.iter().map(|own| (*own, false))),
            TileOp::Load { .. } if is_direct || !step.loops.is_empty() => {
                let is_large =
                    own.sides[ROW] >= LEAST_ROWS && own.sides[COLUMN] * own.ty.bytes() as u32 >= ACCESS_BYTES;
                found.extend(is_large.then_some(tile));
            }
            _ => {}
        }
    }
    found
}

pub(super) fn wanted_stages(kernel: &Kernel, target: TileTarget) -> u32 {
    let survey = Survey::new(&kernel.body);
    let in_loops =
        operand_loads(kernel, &survey, target).into_iter().filter(|own| !survey.maker(*own).loops.is_empty());
    match in_loops.map(|tile| kernel[tile].bytes()).sum::<u32>() {
        _ if !target.has(TensorCores::Ampere) || survey.products().next().is_none() => 1,
        0 => 2,
        bytes => {
            (BYTES_IN_FLIGHT * threads_for(kernel, &survey, target).max(128) / bytes).clamp(USUAL_STAGES, MOST_STAGES)
        }
    }
}

/// `has_room_for_a_producer` says whether the block can have one more warp.
pub(super) fn choose(
    kernel: &Kernel,
    (survey, scalars): (&Survey, &Scalars),
    target: TileTarget,
    (stages, has_room_for_a_producer): (u32, bool),
) -> BTreeMap<TileId, Feed> {
    let feed = |step: &Step| {
        let TileOp::Load { window, pad, .. } = step.op else { unreachable!("only loads are fed") };
        let gives_zeros = pad.constant().is_some_and(|pad| pad.bits == 0);
        let is_foreseeable = !step.enclosing.iter().any(|stmt| scalars.is_opaque(stmt))
            && !scalars.of_all(window.origin.iter().chain([&window.matrix])).is_opaque;
        if !gives_zeros || is_changing(kernel, window.start.buffer) || !is_plain(kernel, window) {
            Feed::Direct
        } else if has_room_for_a_producer && is_foreseeable && suits_tma(scalars, window, target) {
            Feed::Bulk
        } else if target.has(TensorCores::Ampere)
            && stages > 1
            && scalars.access_bytes(window) >= LEAST_ASYNC_BYTES
            && step.own_loop().is_some_and(|the_loop| foresight(the_loop, window).is_some())
        {
            Feed::Prefetched
        } else {
            Feed::Direct
        }
    };
    operand_loads(kernel, survey, target).into_iter().map(|tile| (tile, feed(survey.maker(tile)))).collect()
}

/// Whether the vector's elements are single scalars.
pub(super) fn is_plain(kernel: &Kernel, window: &Window) -> bool {
    matches!(kernel[window.start.buffer].layout, crate::layout::Layout::Scalar(_))
}

pub(super) fn suits_tma(scalars: &Scalars, window: &Window, target: TileTarget) -> bool {
    target.has(TensorCores::Hopper) && window.matrix.ty == I32 && scalars.access_bytes(window) == ACCESS_BYTES
}

/// The statements of a `for` loop that work out a window from the counter, if it can be known ahead of its trip.
pub(super) fn foresight(the_loop: &Stmt, window: &Window) -> Option<Block> {
    let Stmt::For(own) = the_loop else { return None };
    own.step.constant().filter(|step| !own.downward && step.ty.bits() >= 32 && step.to_i128() < 1 << 24)?;
    let exprs = || window.origin.iter().chain([&window.matrix]);
    let (mut needed, mut slice) = (BTreeSet::new(), vec![]);
    exprs().for_each(|expr| expr.each_variable(&mut |variable| _ = needed.insert(variable)));
    for stmt in own.body.iter().rev() {
        if let Stmt::Let(variable, value) = stmt
            && needed.contains(variable)
        {
            value.each_variable(&mut |operand| _ = needed.insert(operand));
            slice.insert(0, stmt.clone());
        }
    }
    let known: BTreeSet<_> = slice.iter().filter_map(Stmt::declared).chain([own.counter]).collect();
    let changing = &assigned_in(the_loop) | &(&declared_in(the_loop) - &known);
    let loads = slice.iter().flat_map(Stmt::exprs).chain(exprs()).any(|expr| expr.loads());
    (needed.is_disjoint(&changing) && !loads).then_some(slice)
}
