//! A profile's counters, summed for each line of the source. They cover only the blocks that ran, which may be a
//! sample.

use std::collections::HashMap;

use sarek::lower::Marked;
use sarek::tiles::Usage;
use sarek::{ScalarType, Sources, Span};
use spoc_runtime::Requests;

use super::event::Profile;
use super::watched::Watched;

/// Rough costs, in a multiprocessor's cycles. They are used only to rank lines and causes of waste.
const CYCLES_FOR_A_MARK: f64 = 0.5;
const CYCLES_FOR_A_SECTOR: f64 = 1.0;
const CYCLES_FOR_A_COLLISION: f64 = 2.0;
/// In a product, by threads and on the tensor cores.
const FLOPS_IN_A_CYCLE: [f64; 2] = [256.0, 4096.0];

#[derive(Clone)]
pub struct Line {
    /// The span of the whole line.
    pub span: Span,
    pub number: usize,
    /// How many warps, and how many lanes, ran the line's busiest part.
    pub warps: u64,
    pub lanes: u64,
    /// How many warps reached the line's branches and loops, and how many of those diverged. The next two fields count
    /// the lanes that reached them, and the lanes that took them.
    pub branches: u64,
    pub divergent: u64,
    pub lanes_branching: u64,
    pub lanes_taking: u64,
    pub loads: Requests,
    pub stores: Requests,
    pub shared: Requests,
    pub collisions: u64,
    /// The number of operations on `float32`, in which narrower floats are computed too, and on `float64`.
    pub flops: [u64; 2],
    /// Those of `flops` that are in products of tiles.
    pub product_flops: u64,
    /// What the line's operations on tiles have become. Only `Profile::lines` fills it in.
    pub usage: Usage,
    /// How many times a warp passed a mark on this line, and how many of those steps were wasted on idle lanes.
    pub steps: f64,
    pub idle_steps: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Waste {
    Uncoalesced,
    BankConflicts,
    Collisions,
    Divergence,
}

impl Line {
    pub fn empty(span: Span, number: usize) -> Line {
        let none = Requests::default();
        Line {
            span,
            number,
            warps: 0,
            lanes: 0,
            branches: 0,
            divergent: 0,
            lanes_branching: 0,
            lanes_taking: 0,
            loads: none,
            stores: none,
            shared: none,
            collisions: 0,
            flops: [0; 2],
            product_flops: 0,
            usage: Usage::default(),
            steps: 0.0,
            idle_steps: 0.0,
        }
    }

    pub fn cycles(&self) -> f64 {
        self.steps * CYCLES_FOR_A_MARK
            + (self.loads.transactions + self.stores.transactions) as f64 * CYCLES_FOR_A_SECTOR
            + self.shared.transactions as f64
            + self.wasted(Waste::Collisions)
            + self.product_flops as f64 / FLOPS_IN_A_CYCLE[usize::from(self.usage.is_on_tensor_cores())]
    }

    pub fn wasted(&self, waste: Waste) -> f64 {
        match waste {
            Waste::Uncoalesced => (self.loads.excess + self.stores.excess) as f64 * CYCLES_FOR_A_SECTOR,
            Waste::BankConflicts => self.shared.excess as f64,
            Waste::Collisions => self.collisions as f64 * CYCLES_FOR_A_COLLISION,
            Waste::Divergence => self.idle_steps * CYCLES_FOR_A_MARK,
        }
    }
}

impl Profile {
    /// As `Watched::lines`, with what each line's operations on tiles have become.
    pub fn lines(&self, sources: &Sources) -> Vec<Line> {
        let mut lines = self.watched.lines(sources);
        for (span, usage) in self.tiles.iter().flat_map(|tiles| &tiles.usage) {
            let whole_line = sources.line(span.source, sources.excerpt(*span).line_number);
            for line in lines.iter_mut().filter(|line| Some(line.span) == whole_line) {
                line.usage.instructions.extend(usage.instructions.iter().cloned());
                line.usage.shared_bytes += usage.shared_bytes;
            }
        }
        lines
    }
}

impl Watched {
    /// Counts the whole launch's operations on `float32`, and on `float64`.
    pub fn flops(&self, sources: &Sources) -> [f64; 2] {
        let lines = self.lines(sources);
        [0, 1].map(|width| lines.iter().map(|line| line.flops[width] as f64).sum::<f64>() * self.scale())
    }

    /// Returns the counters of each line that did something, in order. The lines of the kernel's own source come first.
    pub fn lines(&self, sources: &Sources) -> Vec<Line> {
        let (mut lines, mut busiest) = (HashMap::<_, Line>::new(), HashMap::<_, (u64, u64)>::new());
        let (mut order, counters) = (vec![], &self.observed.counters);
        let full_warp = counters.first().map_or(32.0, |start| start.lanes as f64 / start.warps.max(1) as f64);
        for (mark, own) in
            self.instance.marks.iter().zip(counters.iter().copied().chain(std::iter::repeat_with(Default::default)))
        {
            let number = sources.excerpt(mark.span).line_number;
            let Some(span) = sources.line(mark.span.source, number).filter(|span| !span.is_library()) else { continue };
            order.extend(Some(span.source).filter(|source| !order.contains(source)));
            let line = lines.entry(span).or_insert(Line::empty(span, number));
            line.loads += own.loads;
            line.stores += own.stores;
            line.shared += own.shared;
            line.collisions += own.collisions;
            line.steps += own.warps as f64;
            if let Marked::Flops(each, ty) | Marked::Product(each, ty) = mark.subject {
                line.flops[usize::from(ty == ScalarType::F64)] += each * own.lanes;
                line.product_flops += if let Marked::Product(..) = mark.subject { each * own.lanes } else { 0 };
            }
            if mark.is_in_library {
                continue;
            }
            line.idle_steps += (own.warps as f64 - own.lanes as f64 / full_warp).max(0.0);
            if let Marked::Branch | Marked::Loop = mark.subject {
                (line.branches, line.divergent) = (line.branches + own.warps, line.divergent + own.divergent_warps);
                line.lanes_branching += own.lanes;
                line.lanes_taking += own.lanes_taking;
            }
            let most = busiest.entry((span, &mark.calls)).or_default();
            *most = (own.lanes, own.warps).max(*most);
        }
        for ((span, _), (lanes, warps)) in busiest {
            lines.entry(span).and_modify(|line| (line.lanes, line.warps) = (line.lanes + lanes, line.warps + warps));
        }
        let mut lines: Vec<_> = lines.into_values().collect();
        lines.sort_by_key(|line| (order.iter().position(|source| *source == line.span.source), line.number));
        lines
    }
}
