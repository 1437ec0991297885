//! Whether two blocks with a producer can share a multiprocessor. Each then has the tensor cores while the other works
//! on elements, or waits.

use std::collections::BTreeMap;
use std::ops::Range;

use super::TileTarget;
use super::layout::COLUMN;
use super::plan::Plan;
use super::products::Method;
use crate::ir::TileId;
use crate::ir::tiles::{Product, TileOp};

/// In threads. Smaller blocks share a multiprocessor with no help.
pub(super) const TWO_GROUPS: u32 = 256;
/// A thread of a pair has 96 registers, and needs the rest for other things.
const MOST_REGISTERS_FOR_TILES: u32 = 76;
/// In multiply-adds. A producer takes longer to start a trip's loads than the tensor cores take for fewer.
const LEAST_BUSY_TRIP: u64 = 1 << 20;
/// The driver keeps this much shared memory for each block.
const RESERVED_BYTES: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Residence {
    Alone,
    Paired,
}

impl Residence {
    pub fn blocks(self) -> u32 {
        self as u32 + 1
    }

    pub fn share_of(self, target: TileTarget) -> TileTarget {
        let shared_bytes = (target.shared_bytes + RESERVED_BYTES) / self.blocks() - RESERVED_BYTES;
        TileTarget { shared_bytes, ..target }
    }
}

/// A loop of nothing but large products keeps the tensor cores busy by itself, and does better with deeper rings.
fn leaves_them_idle(plan: &Plan) -> bool {
    let work = |product: &Product| {
        u64::from(plan.source[product.out].elements()) * u64::from(plan.source[product.left].sides[COLUMN])
    };
    let all_work: u64 = plan.survey.products().map(|(_, product)| work(product)).sum();
    let is_on_elements = |op: &TileOp| matches!(op, TileOp::Map { .. } | TileOp::Fold(_));
    all_work < LEAST_BUSY_TRIP || plan.survey.steps.iter().any(|step| !step.loops.is_empty() && is_on_elements(step.op))
}

pub(super) fn should_pair(plan: &Plan) -> bool {
    plan.has_producer()
        // The other methods need registers for their operands too.
        && plan.products.values().all(|own| matches!(own.method, Method::Group { .. }))
        && leaves_them_idle(plan)
        && plan.threads() == TWO_GROUPS
        && most_live_registers(plan) <= MOST_REGISTERS_FOR_TILES
}

/// For each tile, the steps after which it is still wanted. One that a loop takes in is wanted throughout the loop.
fn lives(plan: &Plan) -> BTreeMap<TileId, Range<usize>> {
    let (survey, mut lives) = (&plan.survey, BTreeMap::new());
    for (at, step) in survey.steps.iter().enumerate() {
        for tile in step.op.outs() {
            lives.entry(*tile).or_insert(at..at + 1);
        }
        for tile in step.op.ins() {
            let entered = step.loops.iter().find(|own| !survey.maker(*tile).is_within(own));
            let life: &mut Range<usize> = lives.get_mut(tile).expect("a tile is set before it is read");
            life.end = life.end.max(entered.map_or(at, |own| survey.extent(own).end));
        }
    }
    lives
}

/// A function's results take the place of its arguments, but a product needs its operands to its end.
fn most_live_registers(plan: &Plan) -> u32 {
    let (lives, steps) = (lives(plan), &plan.survey.steps);
    let registers = |tile: &TileId| match plan.layouts.get(tile).filter(|_| !plan.is_in_shared(*tile)) {
        Some(layout) => (layout.count() * plan.source[*tile].ty.bytes() as u32).div_ceil(4),
        None => 0,
    };
    let at_each_step = steps.iter().enumerate().map(|(at, step)| {
        let is_left = |tile: &TileId| matches!(step.op, TileOp::Product(product) if product.left == *tile);
        let is_set_next = |tile: &TileId| {
            let next = steps[at + 1..].iter().find(|own| own.op.outs().contains(tile) || own.op.ins().contains(&tile));
            next.is_some_and(|own| !own.op.ins().contains(&tile) && own.enclosing.len() == step.enclosing.len())
        };
        lives
            .iter()
            .filter(|(tile, life)| life.contains(&at) && !is_set_next(tile) || is_left(tile))
            .map(|(tile, _)| registers(tile))
            .sum()
    });
    at_each_step.max().unwrap_or(0)
}
