//! Which ranks hold which bytes of a vector, and what must move before they can meet some `Needs`.
//!
//! A range stays with the rank that wrote it last, and a copy of it stays good until it is written again. So data moves
//! only when a launch needs it elsewhere. Every rank makes the same calculation here, and nothing here communicates.

use std::ops::Range;

use rangemap::RangeMap;
use sarek::passes::STRETCH_ALIGNMENT;

use super::needs::{Needs, Ranges, SMALL_BYTES, bytes_in, common, even_part, hull, ranges, without};

/// A window has this share of its length to spare at each end, so that a halo seldom makes it grow.
const MARGIN_SHARE: u64 = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Directory {
    pub bytes: u64,
    /// For each rank. What no rank holds is zeros.
    pub held: Vec<Ranges>,
    /// For each rank, the stretches for which it has memory. Each is one allocation.
    pub windows: Vec<Ranges>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub range: Range<u64>,
    pub from: usize,
    /// `None` stands for every other rank.
    pub to: Option<usize>,
}

/// What one rank does for one vector before a launch.
#[derive(Debug)]
pub struct Step {
    pub after: Directory,
    /// Whether any rank needs more memory.
    pub grows: bool,
    /// Those that involve this rank.
    pub moves: Vec<Move>,
    /// Over all the ranks.
    pub bytes_moved: u64,
    pub zeros: Ranges,
}

impl Directory {
    pub fn new(bytes: u64, ranks: usize) -> Directory {
        Directory { bytes, held: vec![Ranges::new(); ranks], windows: vec![Ranges::new(); ranks] }
    }

    pub fn emptied(&self) -> Directory {
        Directory { held: vec![Ranges::new(); self.held.len()], ..self.clone() }
    }

    /// Where new contents for a range go, if no launch decides it.
    pub fn homes(&self, range: &Range<u64>) -> Vec<Ranges> {
        let ranks = self.held.len();
        let home = |rank| if self.bytes <= SMALL_BYTES { 0..self.bytes } else { even_part(self.bytes, rank, ranks) };
        (0..ranks).map(|rank| ranges([common(&home(rank), range)])).collect()
    }

    /// One holder for each range that has any: the rank whose even part it is in, if that has it.
    pub fn sources(&self) -> RangeMap<u64, usize> {
        let held = || {
            self.held.iter().enumerate().rev().flat_map(|(rank, own)| own.iter().map(move |own| (own.clone(), rank)))
        };
        let at_home = held().map(|(own, rank)| (common(&own, &even_part(self.bytes, rank, self.held.len())), rank));
        held().chain(at_home).filter(|(own, _)| !own.is_empty()).collect()
    }

    /// The ranks' copies may differ, so only the `sources` are kept.
    pub fn without_copies(&self) -> Directory {
        let mut after = self.emptied();
        self.sources().into_iter().for_each(|(range, rank)| after.held[rank].insert(range));
        after
    }

    /// Gives each rank smaller windows, if those would take less than three quarters of the memory.
    pub fn trimmed(&self) -> Directory {
        let trimmed = |(held, windows): (&Ranges, &Ranges)| {
            let enough = ranges(held.iter().map(|own| self.padded(own, 1)));
            if bytes_in(&enough) < bytes_in(windows) / 4 * 3 { enough } else { windows.clone() }
        };
        Directory { windows: self.held.iter().zip(&self.windows).map(trimmed).collect(), ..self.clone() }
    }

    fn padded(&self, range: &Range<u64>, element_bytes: u64) -> Range<u64> {
        if self.bytes <= SMALL_BYTES {
            return 0..self.bytes;
        }
        let (margin, unit) = ((range.end - range.start) / MARGIN_SHARE, element_bytes * u64::from(STRETCH_ALIGNMENT));
        range.start.saturating_sub(margin) / unit * unit..(range.end + margin).next_multiple_of(unit).min(self.bytes)
    }

    /// A kernel reaches a vector through one pointer, so all that a rank touches must be in one aligned window.
    fn make_room(&self, windows: &mut Ranges, wanted: &Range<u64>, element_bytes: u64) {
        let unit = element_bytes * u64::from(STRETCH_ALIGNMENT);
        if windows.get(&wanted.start).is_none_or(|own| own.end < wanted.end) {
            windows.insert(self.padded(wanted, element_bytes));
        }
        while let Some(start) = windows.get(&wanted.start).map(|own| own.start).filter(|own| own % unit != 0) {
            windows.insert(start / unit * unit..start);
        }
    }

    /// Unless `is_kept`, the launch has no use for the contents, except that rivals must start from the same.
    pub fn step(&self, needs: &Needs, element_bytes: u64, is_kept: bool, me: usize) -> Step {
        let (ranks, sources) = (self.held.len(), self.sources());
        let mut missing: Vec<_> = needs.touched.iter().zip(&self.held).map(|(own, held)| without(own, held)).collect();
        let zeros = match is_kept {
            true => missing[me].iter().flat_map(|own| sources.gaps(own)).collect(),
            false => &needs.touched[me] & &ranges(needs.contests.iter().map(|own| own.range.clone())),
        };

        let mut moves = vec![];
        if is_kept {
            let pieces = |wanted: &Ranges, to| -> Vec<Move> {
                let of = |range| {
                    sources.overlapping(range).map(move |(own, from)| Move {
                        range: common(own, range),
                        from: *from,
                        to,
                    })
                };
                wanted.iter().flat_map(of).collect()
            };
            // What every rank needs goes in a collective, if most of them lack it.
            let needed_by_all = needs.touched.iter().fold(ranges(Some(0..self.bytes)), |all, own| &all & own);
            for own in pieces(&needed_by_all, None) {
                if missing.iter().filter(|lack| lack.overlaps(&own.range)).count() * 2 > ranks {
                    missing.iter_mut().for_each(|lack| lack.remove(own.range.clone()));
                    moves.push(own);
                }
            }
            moves.extend(missing.iter().enumerate().flat_map(|(to, lack)| pieces(lack, Some(to))));
        }
        let bytes_moved = moves.iter().map(|own| own.range.end - own.range.start).sum();
        moves.retain(|own| own.from == me || own.to.is_none_or(|to| to == me));

        let (mut after, all_written) =
            (self.clone(), needs.written.iter().flat_map(|own| own.iter().cloned()).collect());
        for rank in 0..ranks {
            after.held[rank] =
                &without(&(&self.held[rank] | &needs.touched[rank]), &all_written) | &needs.written[rank];
            hull(&needs.touched[rank])
                .iter()
                .for_each(|own| self.make_room(&mut after.windows[rank], own, element_bytes));
        }
        Step { grows: after.windows != self.windows, after, moves, bytes_moved, zeros }
    }
}

#[cfg(test)]
mod tests {
    use sarek::ScalarType;
    use sarek::passes::Way;
    use sarek::scalar::Op;

    use super::*;

    const PART: u64 = 1 << 20;

    fn parts(halo: u64) -> Vec<Ranges> {
        (0..4)
            .map(|rank| ranges(Some((rank * PART).saturating_sub(halo)..((rank + 1) * PART + halo).min(4 * PART))))
            .collect()
    }

    fn written() -> Directory {
        Directory::new(4 * PART, 4).step(&Needs::writing(parts(0)), 4, false, 0).after
    }

    #[test]
    fn a_halo_moves_once_and_again_after_a_write() {
        let first = written().step(&Needs::reading(parts(8)), 4, true, 1);
        assert_eq!((first.bytes_moved, first.moves.len(), first.grows), (6 * 8, 4, false));
        assert_eq!(first.after.step(&Needs::reading(parts(8)), 4, true, 1).bytes_moved, 0);

        let changed = first.after.step(&Needs::writing(parts(0)), 4, true, 1).after;
        assert_eq!(changed.step(&Needs::reading(parts(8)), 4, true, 1).moves, first.moves);
    }

    #[test]
    fn a_whole_copy_is_a_collective_and_its_memory_is_given_back() {
        let copied = written().step(&Needs::reading(parts(4 * PART)), 4, true, 2);
        assert!(copied.grows && copied.moves.len() == 4 && copied.moves.iter().all(|own| own.to.is_none()));
        assert_eq!(copied.after.trimmed(), copied.after);

        let changed = copied.after.step(&Needs::writing(parts(0)), 4, true, 2).after;
        assert!(changed.trimmed().windows.iter().all(|own| bytes_in(own) < PART + PART / 8));
    }

    #[test]
    fn only_writes_whose_order_does_not_matter_may_meet() {
        let meet = |a, b| Needs::of(&[vec![(0..8, a)], vec![(4..12, b)]], 12, ScalarType::I32.bytes() as u64);
        let add = Way::Combine(Op::Add);
        assert_eq!(meet(add, add).unwrap().contests[0].range, 4..8);
        assert!(meet(Way::Store, Way::Store).is_some() && meet(Way::Exclusive, Way::Read).is_some());
        for (a, b) in
            [(add, Way::Store), (add, Way::Combine(Op::Max)), (Way::Exclusive, Way::Exclusive), (Way::Watch, add)]
        {
            assert!(meet(a, b).is_none(), "{a:?} and {b:?}");
        }
    }
}
