//! What the ranks need of one vector for a launch, and where their writes meet. All ranges count bytes.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};
use sarek::passes::Way;

pub type Ranges = RangeSet<u64>;

/// Every rank has room for all of a vector that is no larger than this.
pub const SMALL_BYTES: u64 = 16 << 10;
/// Even parts start at multiples of this, which is where most launches' blocks do.
const GRANULE: u64 = 4096;
/// If the writers' versions of a range come to no more than this, every rank merges them for itself.
const MOST_BYTES_MERGED_BY_ALL: u64 = 256 << 10;

/// A range that several ranks may write. Each starts from the same contents, and their versions are merged.
#[derive(Clone, Debug, PartialEq)]
pub struct Contest {
    pub range: Range<u64>,
    pub way: Way,
    pub writers: Vec<usize>,
    /// `None` stands for every rank.
    pub merger: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// For each rank, what it must have before the launch.
    pub touched: Vec<Ranges>,
    /// For each rank, what it has the latest contents of afterwards.
    pub written: Vec<Ranges>,
    pub contests: Vec<Contest>,
}

pub fn ranges(all: impl IntoIterator<Item = Range<u64>>) -> Ranges {
    all.into_iter().filter(|own| !own.is_empty()).collect()
}

pub fn without(own: &Ranges, others: &Ranges) -> Ranges {
    own.iter().flat_map(|range| others.gaps(range)).collect()
}

pub fn bytes_in(own: &Ranges) -> u64 {
    own.iter().map(|range| range.end - range.start).sum()
}

pub fn hull(own: &Ranges) -> Option<Range<u64>> {
    Some(own.first()?.start..own.last()?.end)
}

pub fn common(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// One rank's even part of a vector.
pub fn even_part(bytes: u64, rank: usize, ranks: usize) -> Range<u64> {
    let granules = u128::from(bytes.div_ceil(GRANULE));
    let start = |rank: usize| ((granules * rank as u128 / ranks as u128) as u64 * GRANULE).min(bytes);
    start(rank)..start(rank + 1)
}

impl Needs {
    pub fn reading(touched: Vec<Ranges>) -> Needs {
        Needs { written: vec![Ranges::new(); touched.len()], touched, contests: vec![] }
    }

    /// Where these overlap, the ranks write the same.
    pub fn writing(written: Vec<Ranges>) -> Needs {
        Needs { touched: written.clone(), written, contests: vec![] }
    }

    /// For ranks that each run the whole launch.
    pub fn repeated(accesses: &[(Range<u64>, Way)], ranks: usize) -> Needs {
        let those = |is_wanted: fn(Way) -> bool| {
            vec![ranges(accesses.iter().filter(|(_, way)| is_wanted(*way)).map(|(range, _)| range.clone())); ranks]
        };
        Needs { touched: those(|_| true), written: those(Way::writes), contests: vec![] }
    }

    /// From each rank's accesses to a vector of `bytes`. It is `None` if the result would depend on their order.
    pub fn of(accesses: &[Vec<(Range<u64>, Way)>], bytes: u64, element_bytes: u64) -> Option<Needs> {
        let ranks = accesses.len();
        let mut needs = Needs::reading(accesses.iter().map(|own| ranges(own.iter().map(|(a, _)| a.clone()))).collect());
        for (range, users) in users_by_range(accesses).iter() {
            let mut writes = users.iter().filter(|(_, way)| way.writes());
            let mut writers: Vec<_> = writes.clone().map(|(rank, _)| *rank).collect();
            writers.dedup();
            let is_watched = |(rank, way): &(usize, Way)| *way == Way::Watch && writers.iter().any(|own| own != rank);
            let Some((first, way)) = writes.next().copied() else { continue };
            if users.iter().any(is_watched) {
                return None;
            } else if writers.len() == 1 {
                needs.written[first].insert(range.clone());
            } else if way == Way::Exclusive || writes.any(|(_, own)| *own != way) {
                return None;
            } else if (range.end - range.start) * writers.len() as u64 <= MOST_BYTES_MERGED_BY_ALL
                && (writers.len() == ranks || bytes <= SMALL_BYTES)
            {
                needs.add(Contest { range: range.clone(), way, writers, merger: None });
            } else {
                for rank in 0..ranks {
                    let Range { start, end } = even_part(bytes, rank, ranks);
                    let part = start.next_multiple_of(element_bytes)..end.next_multiple_of(element_bytes);
                    let merger = Some(if writers.contains(&rank) { rank } else { first });
                    needs.add(Contest { range: common(range, &part), way, writers: writers.clone(), merger });
                }
            }
        }
        Some(needs)
    }

    fn add(&mut self, contest: Contest) {
        if !contest.range.is_empty() {
            for rank in contest.merger.map_or(0..self.touched.len(), |own| own..own + 1) {
                self.touched[rank].insert(contest.range.clone());
                self.written[rank].insert(contest.range.clone());
            }
            self.contests.push(contest);
        }
    }
}

/// Each range's users are in the order of their ranks. Plain reads are left out, since they meet nothing.
fn users_by_range(accesses: &[Vec<(Range<u64>, Way)>]) -> RangeMap<u64, Vec<(usize, Way)>> {
    let mut users = RangeMap::<u64, Vec<(usize, Way)>>::new();
    for (rank, own) in accesses.iter().enumerate() {
        for (range, way) in own.iter().filter(|(range, way)| *way != Way::Read && !range.is_empty()) {
            let earlier = users.overlapping(range).map(|(own, those)| (common(own, range), those.clone()));
            let pieces: Vec<_> = earlier.chain(users.gaps(range).map(|gap| (gap, vec![]))).collect();
            for (piece, mut those) in pieces {
                if !those.contains(&(rank, *way)) {
                    those.push((rank, *way));
                }
                users.insert(piece, those);
            }
        }
    }
    users
}
