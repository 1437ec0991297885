//! Every decision about a kernel on tiles, and the text that `--emit ir` shows of them.

use std::collections::BTreeMap;
use std::fmt;

use super::feeds::{self, Feed};
use super::layout::{COLUMN, Layout, ROW};
use super::memory::{self, Memory, PIECE_BYTES};
use super::products::{Arrangement, Method, Problem};
use super::residence::Residence;
use super::scalars::Scalars;
use super::schedule::{self, Order, Schedule};
use super::survey::Survey;
use super::{Misfit, TileTarget, Workers, placement};
use crate::diagnostic::counted;
use crate::ir::tiles::TileOp;
use crate::ir::{Kernel, SiteId, TileId};

/// Twice what a thread has in registers. The rest is kept in memory, which is slow but right.
const MOST_BYTES_IN_A_THREAD: u32 = 2048;

#[derive(Clone, Copy)]
pub(super) enum Depth {
    /// Loads for products go to shared memory, which has room for this many trips of a loop.
    Stages(u32),
    /// They go to registers, and through shared memory in parts.
    ThroughRegisters,
}

pub(super) struct Plan<'a> {
    pub source: &'a Kernel,
    pub target: TileTarget,
    pub survey: Survey<'a>,
    pub scalars: Scalars<'a>,
    /// The logarithm of the number of threads that hold tiles.
    pub thread_bits: usize,
    pub feeds: BTreeMap<TileId, Feed>,
    pub products: BTreeMap<SiteId, Arrangement>,
    pub layouts: BTreeMap<TileId, Layout>,
    pub memory: Memory,
    pub schedule: Schedule,
    pub order: Order,
    pub residence: Residence,
}

pub(super) fn threads_for(kernel: &Kernel, survey: &Survey, target: TileTarget) -> u32 {
    match kernel.overrides.warps {
        Some(warps) => 32 * warps,
        None if target.workers == Workers::OneThread => 1,
        None => usual_threads(kernel, survey, target),
    }
}

/// A thread gets about 16 elements of the largest tile. In a loop it gets twice that, so that more loads are under way,
/// and it gets many more of a product, which reuses what it holds.
fn usual_threads(kernel: &Kernel, survey: &Survey, target: TileTarget) -> u32 {
    let largest = kernel.tiles.iter().map(|tile| tile.elements()).max().unwrap_or(1);
    let totals = survey.products().map(|(_, product)| &kernel[product.out]);
    let loads_in_a_loop =
        survey.steps.iter().any(|step| !step.loops.is_empty() && matches!(step.op, TileOp::Load { .. }));
    let wanted = match totals.max_by_key(|tile| tile.bytes()) {
        Some(total) if total.bytes() >= 128 << 10 || total.elements() >= 8192 && total.sides[ROW] >= 128 => 256,
        Some(total) => (total.elements() / 4).min(128),
        None if loads_in_a_loop && largest >= 4096 => (largest / 32).min(512),
        None => (largest / 16).min(512),
    };
    // An OpenCL driver may allow a kernel fewer threads than the device has.
    let most = if target.is_cuda() { target.most_threads } else { target.most_threads.min(256) };
    1 << wanted.max(largest / 128).max(32).min(most).max(1).ilog2()
}

impl<'a> Plan<'a> {
    pub fn new(source: &'a Kernel, target: TileTarget, depth: Depth, residence: Residence) -> Result<Plan<'a>, Misfit> {
        let target = residence.share_of(target);
        let (survey, scalars) = (Survey::new(&source.body), Scalars::new(source));
        let threads = threads_for(source, &survey, target);
        if threads > target.most_threads {
            let problem =
                format!("this launch has {threads} threads in a block, and the limit is {}", target.most_threads);
            return Err(Misfit { problem, sites: vec![], advice: "ask for fewer `~warps`" });
        }
        let (feeds, stages) = match depth {
            Depth::Stages(stages) => {
                (feeds::choose(source, (&survey, &scalars), target, (stages, threads < target.most_threads)), stages)
            }
            Depth::ThroughRegisters => (BTreeMap::new(), 1),
        };
        let (products, layouts, memory, schedule) = Default::default();
        let (thread_bits, order) = (threads.ilog2() as usize, Order::Rows);
        let mut plan = Plan {
            source,
            target,
            survey,
            scalars,
            thread_bits,
            feeds,
            products,
            layouts,
            memory,
            schedule,
            order,
            residence,
        };
        plan.products = plan.arrange_products();
        plan.layouts = placement::choose(&plan);
        plan.admit_registers()?;
        plan.memory = memory::allocate(&plan, stages)?;
        (plan.schedule, plan.order) = schedule::choose(&plan);
        Ok(plan)
    }

    pub fn threads(&self) -> u32 {
        1 << self.thread_bits
    }

    pub fn warps(&self) -> u32 {
        self.threads().div_ceil(32)
    }

    pub fn has_producer(&self) -> bool {
        self.feeds.values().any(|feed| *feed == Feed::Bulk)
    }

    pub fn is_in_shared(&self, tile: TileId) -> bool {
        self.feeds.contains_key(&self.survey.untransposed(tile).0)
    }

    /// The axis along which an operand's elements are neighbours in shared memory.
    pub fn operand_axis(&self, tile: TileId) -> usize {
        if self.survey.untransposed(tile).1 { ROW } else { COLUMN }
    }

    fn arrange_products(&self) -> BTreeMap<SiteId, Arrangement> {
        let is_computed = |tile| !matches!(self.survey.maker(self.survey.untransposed(tile).0).op, TileOp::Load { .. });
        let is_chained = self.survey.products().skip(1).any(|(_, product)| is_computed(product.left));
        let arranged = self.survey.products().map(|(step, product)| {
            let problem = Problem {
                ty: self.source[product.left].ty,
                sides: self.source[product.out].sides,
                depth: self.source[product.left].sides[COLUMN],
                runs_along_depth: [self.operand_axis(product.left) == COLUMN, self.operand_axis(product.right) == ROW],
                is_chained,
                floats: self.source.floats,
                thread_bits: self.thread_bits,
            };
            (step.site, Arrangement::choose(&problem, self.target))
        });
        arranged.collect()
    }

    fn admit_registers(&self) -> Result<(), Misfit> {
        let sizes =
            self.layouts.iter().map(|(tile, layout)| (layout.count() * self.source[*tile].ty.bytes() as u32, *tile));
        let Some((bytes, tile)) = sizes.rev().max_by_key(|(bytes, _)| *bytes) else { return Ok(()) };
        if bytes <= MOST_BYTES_IN_A_THREAD || self.thread_bits == 0 {
            return Ok(());
        }
        let ([rows, columns], threads) = (self.source[tile].sides, self.threads());
        Err(Misfit {
            problem: format!(
                "a tile of {rows} × {columns} gives each of {threads} threads {bytes} bytes, and the limit is {MOST_BYTES_IN_A_THREAD}"
            ),
            sites: vec![(self.survey.maker(tile).site, format!("{rows} × {columns} of `{}`", self.source[tile].ty))],
            advice: "use smaller tiles, or more `~warps`",
        })
    }
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |tile: &TileId| self.source.tile_name(*tile);
        writeln!(f, "-- pipelining the loads")?;
        for (tile, feed) in &self.feeds {
            let how = match feed {
                Feed::Bulk => "by TMA, from a producer warp",
                Feed::Prefetched => "by cp.async, on an earlier trip",
                Feed::Direct => "when it is needed",
            };
            let stages = counted(self.memory.rings[self.memory.ring_of[tile]].slots, "stage");
            writeln!(f, "{} goes to shared memory {how}, in {stages}", name(tile))?;
        }
        writeln!(f, "blocks: {:?} and {:?}, in the order {:?}", self.schedule, self.residence, self.order)?;

        writeln!(f, "\n-- choosing layouts, for {}", counted(self.threads(), "thread"))?;
        for (step, product) in self.survey.products() {
            let how = match self.products[&step.site].method {
                Method::Fma => "multiply-adds",
                Method::Warp { .. } => "mma.sync",
                Method::Group { .. } => "wgmma",
            };
            writeln!(f, "{} is a product by {how}", name(&product.out))?;
        }
        self.layouts.iter().try_for_each(|(tile, layout)| writeln!(f, "{}: {layout}", name(tile)))?;

        writeln!(f, "\n-- allocating shared memory, in bytes")?;
        for (tile, ring) in self.memory.ring_of.iter().map(|(tile, ring)| (tile, &self.memory.rings[*ring])) {
            writeln!(f, "{}: {} × {} from {}", name(tile), ring.slots, ring.slot_bytes, ring.start)?;
        }
        let Memory { pieces, pieces_start, scratch, .. } = &self.memory;
        if *pieces > 0 {
            writeln!(f, "stores by TMA: {} × {PIECE_BYTES} from {pieces_start}", pieces * self.warps())?;
        }
        writeln!(f, "scratch: at most {} from {}", scratch.len(), scratch.start)
    }
}
