//! Deals a launch's blocks out among the ranks, and finds out what each then needs.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use sarek::ScalarType;
use sarek::ir::{Kernel, ParamId};
use sarek::layout::Layout;
use sarek::passes::{Offset, Way, footprint};

use crate::cluster::directory::{Directory, Step};
use crate::cluster::mpi::Communicator;
use crate::cluster::needs::{Needs, Ranges, SMALL_BYTES, bytes_in, common, even_part, hull, ranges};
use crate::cluster::orders::Sharing;

/// Every rank runs a lone block whose vectors have no more than this, which spares them a message with its result.
const MOST_BYTES_REPEATED: u64 = 1 << 20;
/// In choosing where blocks run, a byte that is changed counts for this many that are read.
const WEIGHT_OF_A_WRITE: u64 = 8;
/// A copy that lacks no more than this share of a vector is reported as whole.
const SLACK_IN_A_WHOLE_COPY: u64 = 10;
/// This share of a rank's blocks, at each end, waits for the halos. The others need not.
const RIM_SHARE: u32 = 16;

pub struct Program {
    /// As it is for a single device.
    pub kernel: Kernel,
    /// The parameters that have been added to the code that was loaded.
    pub offsets: Vec<(Offset, ScalarType)>,
    pub deciding: Vec<ParamId>,
    pub can_fail: bool,
    /// The name and the layout of each of its vectors.
    pub vectors: Vec<(String, Layout)>,
}

/// All that a deal depends on, besides its program. A *slot* is a storage, which may be several of a kernel's vectors.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Terms {
    pub grid: [u32; 3],
    pub sharing: Sharing,
    pub values: Vec<(ParamId, i128)>,
    /// For each of the kernel's vectors: its slot, and whether it is written.
    pub slots: Vec<(usize, bool)>,
    /// These two are for each slot.
    pub bytes: Vec<u64>,
    pub is_blank: Vec<bool>,
}

/// For each slot, in bytes.
type Accesses = Vec<Vec<(Range<u64>, Way)>>;

/// The blocks that one rank runs.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub grid: [u32; 3],
    pub axis: usize,
    pub along: Range<u32>,
}

/// A step, with the directory from which it starts and the one that it ends with.
pub type KnownStep = Rc<(Rc<Directory>, Step, Rc<Directory>)>;

pub struct Slot {
    /// The first of the kernel's vectors that it is.
    pub vector: usize,
    pub needs: Needs,
    /// The bytes that the launch uses, if several ranks need them all.
    pub copied_whole: Option<u64>,
    /// By the address of a directory, and whether the contents are kept.
    pub steps: RefCell<HashMap<(*const Directory, bool), KnownStep>>,
}

pub struct Deal {
    pub blocks: Blocks,
    pub slots: Vec<Slot>,
    pub is_repeated: bool,
    /// What the blocks of `interior` touch.
    pub interior: OnceCell<Accesses>,
}

/// Deals that follow one another, or the vector that stands in the way of any.
pub type Dealing = Result<Vec<Deal>, usize>;

impl Blocks {
    /// Its rim before, its interior, and its rim after.
    pub fn in_three(&self) -> [Blocks; 3] {
        let Range { start, end } = self.along;
        let rim = (end - start).div_ceil(RIM_SHARE).min((end - start) / 2);
        [start..start + rim, start + rim..end - rim, end - rim..end].map(|along| Blocks { along, ..self.clone() })
    }

    pub fn ranges(&self) -> [Range<u32>; 3] {
        std::array::from_fn(|axis| if axis == self.axis { self.along.clone() } else { 0..self.grid[axis] })
    }

    /// The blocks at one place along its axis.
    pub fn layer(&self) -> u64 {
        self.grid[..self.axis].iter().map(|size| u64::from(*size)).product()
    }
}

pub struct Dealer<'a> {
    pub world: Communicator,
    pub program: &'a Program,
    pub terms: &'a Terms,
}

impl Dealer<'_> {
    fn blocks(&self, along: Range<u32>) -> Blocks {
        let grid = self.terms.grid;
        Blocks { grid, axis: (0..3).rfind(|axis| grid[*axis] > 1).unwrap_or(0), along }
    }

    /// Along the axis that is dealt out.
    fn count(&self) -> u32 {
        self.terms.grid[self.blocks(0..0).axis]
    }

    fn first_vector(&self, slot: usize) -> usize {
        self.terms.slots.iter().position(|(own, _)| *own == slot).unwrap_or(0)
    }

    pub fn accesses(&self, along: Range<u32>) -> Accesses {
        let Terms { grid, values, slots, bytes, .. } = self.terms;
        let mut ways: Vec<Vec<(Way, Ranges)>> = vec![vec![]; bytes.len()];
        let found = if along.is_empty() {
            vec![]
        } else {
            footprint(&self.program.kernel, values, *grid, &self.blocks(along).ranges())
        };
        for own in found {
            let (slot, size) = (slots[own.vector].0, self.program.vectors[own.vector].1.size() as u64);
            let range = own.elements.start.saturating_mul(size)..own.elements.end.saturating_mul(size);
            let place = ways[slot].iter().position(|(way, _)| *way == own.way).unwrap_or_else(|| {
                ways[slot].push((own.way, Ranges::new()));
                ways[slot].len() - 1
            });
            ways[slot][place].1.extend(Some(common(&range, &(0..bytes[slot]))).filter(|own| !own.is_empty()));
        }
        let flat = |(way, all): (Way, Ranges)| all.into_iter().map(move |own| (own, way));
        ways.into_iter().map(|own| own.into_iter().flat_map(flat).collect()).collect()
    }

    fn deal(&self, along: Range<u32>, needs: Vec<Needs>, is_repeated: bool) -> Deal {
        let slot = |(slot, needs): (usize, Needs)| {
            let all = bytes_in(&needs.touched.iter().flat_map(|own| own.iter().cloned()).collect());
            let is_nearly_all = |own: &&Ranges| bytes_in(own) >= all - all / SLACK_IN_A_WHOLE_COPY;
            let copied_whole = (!is_repeated && needs.touched.iter().filter(is_nearly_all).count() > 1).then_some(all);
            Slot { vector: self.first_vector(slot), needs, copied_whole, steps: RefCell::default() }
        };
        let slots = needs.into_iter().enumerate().map(slot).collect();
        Deal { blocks: self.blocks(along), slots, is_repeated, interior: OnceCell::new() }
    }

    fn repeated(&self, accesses: &Accesses) -> Dealing {
        let needs = accesses.iter().map(|own| Needs::repeated(own, self.world.size)).collect();
        Ok(vec![self.deal(0..self.count(), needs, true)])
    }

    /// Every rank must call this.
    pub fn dealing(&self) -> Dealing {
        let Terms { sharing, slots, bytes, .. } = self.terms;
        if self.world.size == 1 || *sharing == Sharing::OnEachRank {
            let way = |slot| if slots.contains(&(slot, true)) { Way::Store } else { Way::Read };
            return self.repeated(&bytes.iter().enumerate().map(|(slot, own)| vec![(0..*own, way(slot))]).collect());
        }
        let whole = self.accesses(0..self.count());
        let touched: Vec<_> = whole.iter().map(|own| ranges(own.iter().map(|(range, _)| range.clone()))).collect();
        if *sharing == Sharing::Repeatable && self.count() == 1 && bytes.iter().sum::<u64>() <= MOST_BYTES_REPEATED {
            return self.repeated(&whole);
        }

        let (me, cuts) = (self.world.rank, self.cuts(&touched));
        let mut own = cuts[me]..cuts[me + 1];
        let mut all = self.world.gather(self.accesses(own.clone()));
        let mut needs = self.needs(&all);
        let stored_twice = |needs: &Needs| {
            bytes_in(&ranges(needs.contests.iter().filter(|own| own.way == Way::Store).map(|own| own.range.clone())))
        };
        let worst = needs.iter().flatten().map(stored_twice).enumerate().max_by_key(|(_, bytes)| *bytes);
        if let Some((slot, bytes @ 1..)) = worst {
            let mut moved = [self.world.gather(self.snapped(cuts[me], slot)), vec![self.count()]].concat();
            (1..moved.len()).for_each(|rank| moved[rank] = moved[rank].max(moved[rank - 1]));
            // A launch that may write anywhere would all go to one rank.
            let most = |cuts: &[u32]| cuts.windows(2).map(|own| own[1] - own[0]).max().unwrap_or(0);
            let is_fair = most(&moved) < 2 * most(&cuts).min(self.count().div_ceil(2));
            let snapped = if is_fair { moved[me]..moved[me + 1] } else { own.clone() };
            let theirs = self.world.gather(self.accesses(snapped.clone()));
            if let Some(better) = self.needs(&theirs).ok().filter(|own| stored_twice(&own[slot]) < bytes) {
                (own, all, needs) = (snapped, theirs, Ok(better));
            }
        }

        match needs {
            Ok(needs) => Ok(vec![self.deal(own, needs, false)]),
            Err(vector) if *sharing == Sharing::Dealt => Err(vector),
            Err(_) => (0..self.world.size).map(|rank| self.turn_of(rank, &own, &all)).collect(),
        }
    }

    fn turn_of(&self, rank: usize, own: &Range<u32>, all: &[Accesses]) -> Result<Deal, usize> {
        let mut alone = vec![vec![vec![]; self.terms.bytes.len()]; all.len()];
        alone[rank] = all[rank].clone();
        Ok(self.deal(if rank == self.world.rank { own.clone() } else { 0..0 }, self.needs(&alone)?, false))
    }

    fn needs(&self, by_rank: &[Accesses]) -> Result<Vec<Needs>, usize> {
        let of = |(slot, bytes): (usize, &u64)| {
            let (accesses, vector): (Vec<_>, _) =
                (by_rank.iter().map(|own| own[slot].clone()).collect(), self.first_vector(slot));
            Needs::of(&accesses, *bytes, self.program.vectors[vector].1.size().max(1) as u64).ok_or(vector)
        };
        self.terms.bytes.iter().enumerate().map(of).collect()
    }

    /// Where each rank's blocks start. They are dealt evenly, unless the launch works mainly on a part of a large vector.
    /// Then they go to the ranks that are likely to have that part.
    fn cuts(&self, touched: &[Ranges]) -> Vec<u32> {
        let (ranks, count, bytes) = (self.world.size, u128::from(self.count()), &self.terms.bytes);
        let weight = |slot| {
            if self.terms.slots.contains(&(slot, true)) && !self.terms.is_blank[slot] { WEIGHT_OF_A_WRITE } else { 1 }
        };
        let large = (0..bytes.len()).filter(|slot| bytes[*slot] > SMALL_BYTES);
        let main = large.max_by_key(|slot| (bytes_in(&touched[*slot]).saturating_mul(weight(*slot)), bytes[*slot]));
        let part = main.and_then(|slot| Some((hull(&touched[slot])?, bytes[slot]))).filter(|(part, all)| {
            let length = part.end - part.start;
            u128::from(length) >= count && length < all - all / (4 * ranks as u64)
        });
        let cut = |rank: usize| match &part {
            Some((part, all)) if rank < ranks => {
                let start = even_part(*all, rank, ranks).start.clamp(part.start, part.end);
                count * u128::from(start - part.start) / u128::from(part.end - part.start)
            }
            _ => count * rank as u128 / ranks as u128,
        };
        (0..=ranks).map(|rank| cut(rank) as u32).collect()
    }

    /// Moves a cut on past the blocks that write no further than those before it, such as the rest of a row of tiles.
    fn snapped(&self, cut: u32, slot: usize) -> u32 {
        let count = self.count();
        if cut == 0 || cut == count {
            return cut;
        }
        let reach =
            |end| self.accesses(0..end)[slot].iter().filter(|(_, way)| way.writes()).map(|(own, _)| own.end).max();
        let (reached, mut good, mut bad) = (reach(cut), cut, count + 1);
        while bad - good > 1 {
            let middle = good + (bad - good) / 2;
            *(if reach(middle) <= reached { &mut good } else { &mut bad }) = middle;
        }
        good
    }
}
