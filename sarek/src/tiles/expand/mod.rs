//! Writes the code that each thread runs, as the plan has decided.
//!
//! Every thread runs the kernel's scalar code, and they all agree on its values, so they all reach every barrier.

mod blocks;
mod builder;
mod bulk;
mod control;
mod elements;
mod folds;
mod global;
mod overlap;
mod prefetch;
mod product;
mod registers;
mod shared;
mod stopping;
mod straight;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bulk::Cursor;
use control::Access;
use registers::Held;
use shared::View;

use super::bits::int;
use super::feeds::Feed;
use super::plan::Plan;
use super::{Expansion, Misfit, Usage};
use crate::ScalarType;
use crate::ir::tiles::TileOp;
use crate::ir::{Block, BufferId, Expr, Kernel, Position, Ptx, SiteId, Space, Stmt, TileId, VarId};

struct Expander<'a> {
    plan: &'a Plan<'a>,
    kernel: Kernel,
    /// The innermost block under construction.
    out: Block,
    /// Of the operation that is being expanded.
    site: SiteId,
    thread: Expr,
    /// The number of the thread's group of four warps, on Hopper.
    group: Expr,
    /// The block's place in the launch's grid, and that grid's size.
    block: [Expr; 3],
    grid: [Expr; 3],

    in_registers: BTreeMap<TileId, Held>,
    in_shared: BTreeMap<TileId, View>,
    /// The tiles that every thread is known to hold with the same bits.
    agreed: BTreeSet<TileId>,
    overlays: HashMap<ScalarType, BufferId>,
    /// For each ring, the slot that comes next.
    cursors: Vec<Cursor>,
    /// The slot that each bulk load is in.
    slots: BTreeMap<TileId, Expr>,
    /// How changing vectors have been used since the last barrier that orders them.
    unordered: Access,
    /// They count the work since this thread last polled by itself, and since the block last did.
    work: VarId,
    block_work: VarId,
    /// The code that starts a later trip's loads, until a product has found it a good place.
    fetch: Block,
    /// For some products by `mma.sync`, the operands of the step that the trip before has left to do.
    carried: BTreeMap<SiteId, [Held; 2]>,
    /// The products by `wgmma` whose totals are in hidden registers, each with the first of those; and their number.
    hidden: BTreeMap<SiteId, u32>,
    hidden_registers: u32,
    /// Whether products are left running at the end of a trip.
    overlaps_trips: bool,
    has_bulk_stores: bool,

    shared_end: u32,
    /// Whether some operation has had to work in parts, for lack of shared memory.
    is_cramped: bool,
    misfit: Option<Misfit>,
    usage: BTreeMap<SiteId, Usage>,
}

/// Also gives whether the kernel is short of shared memory.
pub(super) fn expand(plan: &Plan) -> Result<(Expansion, bool), Misfit> {
    let mut kernel = Kernel { body: vec![], ..plan.source.clone() };
    let [work, block_work] = ["work", "block_work"].map(|name| kernel.declare(name, ScalarType::I32, true));
    let position = |position| [0, 1, 2].map(|axis| Expr::position(position, axis));
    let mut expander = Expander {
        plan,
        kernel,
        out: vec![],
        site: SiteId(0),
        thread: if plan.thread_bits == 0 { int(0) } else { Expr::position(Position::Thread, 0) },
        group: int(0),
        block: position(Position::Block),
        grid: position(Position::GridSize),
        in_registers: BTreeMap::new(),
        in_shared: BTreeMap::new(),
        agreed: BTreeSet::new(),
        overlays: HashMap::new(),
        cursors: vec![],
        slots: BTreeMap::new(),
        unordered: Access::None,
        work,
        block_work,
        fetch: vec![],
        carried: BTreeMap::new(),
        hidden: BTreeMap::new(),
        hidden_registers: 0,
        overlaps_trips: false,
        has_bulk_stores: plan.memory.pieces > 0,
        shared_end: plan.memory.scratch.start,
        is_cramped: false,
        misfit: None,
        usage: BTreeMap::new(),
    };
    expander.whole_kernel();

    if expander.hidden_registers > 0 {
        expander.out.insert(0, Stmt::Ptx(Ptx::DeclareHidden(expander.hidden_registers), vec![]));
    }
    let Expander { mut kernel, out, overlays, shared_end, is_cramped, misfit, usage, .. } = expander;
    misfit.map_or(Ok(()), Err)?;
    kernel.body = out;
    for (ty, buffer) in overlays {
        kernel.buffers[buffer.0].space = Space::Shared(shared_end.div_ceil(ty.bytes() as u32));
    }
    Ok((Expansion { kernel, schedule: plan.schedule, plan: plan.to_string(), usage }, is_cramped))
}

impl Expander<'_> {
    /// Gives the most work that a thread does in it with no poll.
    fn operation(&mut self, op: &TileOp) -> u32 {
        match op {
            TileOp::Load { out, window, pad } => match self.plan.feeds.get(out) {
                Some(Feed::Bulk) => self.await_load(*out),
                Some(Feed::Prefetched) => self.use_prefetched(*out),
                Some(Feed::Direct) => self.load_to_shared(*out, window, pad),
                None => self.load_to_registers(*out, window, pad),
            },
            TileOp::Store { window, value, adds } => self.store(window, *value, *adds),
            TileOp::Copy { out, from } => {
                let held = self.held(*from, &self.plan.layouts[out]);
                self.copy_to(*out, &held);
            }
            TileOp::Transpose { out, from } => match self.in_shared.get(from) {
                Some(view) => _ = self.in_shared.insert(*out, view.transposed()),
                None => self.copy_to(*out, &self.in_registers[from].transposed()),
            },
            TileOp::Product(product) => self.product(product),
            TileOp::Map { outs, ins, body, .. } => return self.map(outs, ins, body),
            TileOp::Fold(fold) => return self.fold(fold),
            TileOp::Element { out, tile, at } => self.element(*out, *tile, at),
            TileOp::Argument(..) | TileOp::Coordinate { .. } | TileOp::Result(..) => {
                unreachable!("it is outside a body")
            }
        }
        1
    }
}
