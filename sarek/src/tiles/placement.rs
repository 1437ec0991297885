//! Gives each tile in registers a layout, so that few need converting.
//!
//! Products fix theirs. Those spread forward to the tiles that are made from them, and then backward to the tiles that
//! they meet. If any tiles are left, the largest gets the layout that suits memory, and that spreads in turn.

use std::collections::BTreeMap;

use super::layout::{ACCESS_BYTES, COLUMN, Layout};
use super::plan::Plan;
use super::products::Method;
use super::survey::Step;
use crate::ir::TileId;
use crate::ir::tiles::{Fold, Folding, TileOp};

/// With longer runs, a warp's accesses to wider types would leave large gaps.
const LONGEST_RUN: u32 = 8;

struct Placement<'a> {
    plan: &'a Plan<'a>,
    layouts: BTreeMap<TileId, Layout>,
}

pub(super) fn choose(plan: &Plan) -> BTreeMap<TileId, Layout> {
    let (steps, mut placement) = (&plan.survey.steps, Placement { plan, layouts: BTreeMap::new() });
    let in_registers = steps.iter().filter(|step| !step.op.outs().iter().any(|tile| plan.is_in_shared(*tile)));
    let accesses = in_registers.filter_map(|step| {
        let window = step.op.window()?;
        Some(plan.scalars.access_bytes(window) / plan.source[window.start.buffer].layout.size() as u32)
    });
    let run = accesses.max().unwrap_or(ACCESS_BYTES / 4).clamp(1, LONGEST_RUN).ilog2();

    for (step, product) in plan.survey.products() {
        placement.offer(product.out, &plan.products[&step.site].total);
    }
    loop {
        let placed = placement.layouts.len();
        steps.iter().for_each(|step| placement.forward(step));
        if placement.layouts.len() == placed {
            steps.iter().rev().for_each(|step| placement.backward(step));
        }
        if placement.layouts.len() > placed {
            continue;
        }
        let left = steps.iter().flat_map(|step| step.op.outs()).filter(|tile| placement.is_open(**tile));
        let Some(largest) = left.rev().max_by_key(|tile| plan.source[**tile].elements()) else {
            return placement.layouts;
        };
        placement.offer(*largest, &Layout::blocked(plan.source[*largest].sides, plan.thread_bits, run));
    }
}

/// The layout in which a fold reads a tile that has this one.
pub(super) fn for_folding(fold: &Fold, sides: [u32; 2], own: Option<&Layout>, thread_bits: usize) -> Layout {
    match (fold.folding, own) {
        (Folding::Reduce(_), Some(own)) if fold.commutes => own.clone(),
        (Folding::Reduce(axis), _) => Layout::ordered(sides, thread_bits, axis),
        (Folding::Scan, _) => Layout::ordered(sides, thread_bits, COLUMN),
    }
}

impl Placement<'_> {
    fn is_open(&self, tile: TileId) -> bool {
        !self.layouts.contains_key(&tile) && !self.plan.is_in_shared(tile)
    }

    fn offer(&mut self, tile: TileId, layout: &Layout) {
        if self.is_open(tile) {
            self.layouts.insert(tile, layout.within(self.plan.source[tile].sides));
        }
    }

    fn forward(&mut self, step: &Step) {
        let (source, known) = (self.plan.source, |tile: &TileId| self.layouts.get(tile));
        let layout = match step.op {
            TileOp::Copy { from, .. } => known(from).cloned(),
            TileOp::Transpose { from, .. } => known(from).map(Layout::transposed),
            TileOp::Map { sides, outs, ins, .. } => {
                outs.iter().chain(ins).filter(|tile| source[**tile].sides == *sides).find_map(known).cloned()
            }
            TileOp::Fold(fold) if known(&fold.ins[0]).is_some() => {
                Some(for_folding(fold, source[fold.ins[0]].sides, known(&fold.ins[0]), self.plan.thread_bits))
            }
            _ => None,
        };
        if let Some(layout) = layout {
            step.op.outs().iter().for_each(|tile| self.offer(*tile, &layout));
        }
    }

    fn backward(&mut self, step: &Step) {
        let Some(layout) = step.op.outs().iter().find_map(|tile| self.layouts.get(tile)).cloned() else { return };
        match step.op {
            TileOp::Copy { from, .. } => self.offer(*from, &layout),
            TileOp::Transpose { from, .. } => self.offer(*from, &layout.transposed()),
            TileOp::Map { ins, .. } => ins.iter().for_each(|tile| self.offer(*tile, &layout)),
            TileOp::Product(product) => {
                let arrangement = &self.plan.products[&step.site];
                product.add.into_iter().for_each(|add| self.offer(add, &arrangement.total));
                let whole = arrangement.whole_left(self.plan.source[product.left].sides[COLUMN]);
                if arrangement.method != Method::Fma && whole.spare_threads() == 0 {
                    self.offer(product.left, &whole);
                }
            }
            _ => {}
        }
    }
}
