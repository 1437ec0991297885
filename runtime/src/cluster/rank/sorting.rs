//! The exchange in a sort: each rank's keys are in order, and every key goes to the rank that has its final place.
//!
//! The keys at which the ranks' shares meet are found exactly, a bit at a time, so every share has the same size however
//! many keys are equal.

use super::exchange::Parcel;
use super::tasks::{Agreed, agreed};
use super::team::Team;
use crate::StorageId;
use crate::backend::{Outcome, Spot};

impl Team {
    pub(super) fn deal_by_keys(&mut self, keys: StorageId, count: u64, vectors: &[[StorageId; 2]]) -> Agreed {
        agreed!(self.ready_on_each_rank(Some(keys), None));
        let cuts = self.cuts_among(keys, count)?;
        let mut parcels = vec![];
        for [from, to] in vectors {
            agreed!(self.ready_on_each_rank(Some(*from), Some(*to)));
            let size = self.directory(*from)?.bytes / count;
            parcels.extend(self.pairs().map(|(sender, receiver)| {
                let share = |own: &Vec<u64>| own[receiver + 1] - own[receiver];
                let before: u64 = cuts[..sender].iter().map(share).sum();
                let (source, target) =
                    (Spot::at(*from, cuts[sender][receiver] * size), Some(Spot::at(*to, before * size)));
                Parcel { from: sender, to: Some(receiver), bytes: share(&cuts[sender]) * size, source, target }
            }));
        }
        self.exchange(parcels).map(|_| Ok(()))
    }

    /// For each rank, where its keys for each rank start, and then their end.
    fn cuts_among(&mut self, keys: StorageId, count: u64) -> Outcome<Vec<Vec<u64>>> {
        let all = 0..self.directory(keys)?.bytes;
        let (bytes, size, ranks) = (self.read_here(keys, &all)?, (all.end / count) as usize, self.world.size as u64);
        let keys_that = |holds: &dyn Fn(u64) -> bool| match size {
            4 => bytes.as_chunks().0.partition_point(|own| holds(u32::from_le_bytes(*own).into())),
            _ => bytes.as_chunks().0.partition_point(|own| holds(u64::from_le_bytes(*own))),
        } as u64;

        // Each splitter becomes the greatest key that has no more than its share of the keys below it.
        let (shares, mut splitters): (Vec<_>, _) =
            ((1..ranks).map(|own| own * count).collect(), vec![0; ranks as usize - 1]);
        for bit in (0..8 * size).rev().map(|bit| 1_u64 << bit) {
            let below: Vec<_> = splitters.iter().map(|own| keys_that(&|key| key < own | bit)).collect();
            for ((splitter, below), share) in splitters.iter_mut().zip(self.world.sums(&below, |_| {})).zip(&shares) {
                *splitter |= if below <= *share { bit } else { 0 };
            }
        }

        let around = |own: &u64| [keys_that(&|key| key < *own), keys_that(&|key| key <= *own)];
        let each = self.world.gather(splitters.iter().map(around).collect::<Vec<_>>());
        let mut cuts = vec![vec![0]; each.len()];
        for (number, share) in shares.iter().enumerate() {
            // Keys that equal the splitter make up the share, in the order of their ranks.
            let mut lacking = share.saturating_sub(each.iter().map(|own| own[number][0]).sum());
            for (cuts, [below, up_to]) in cuts.iter_mut().zip(each.iter().map(|own| own[number])) {
                let taken = lacking.min(up_to - below);
                lacking -= taken;
                cuts.push(below + taken);
            }
        }
        cuts.iter_mut().for_each(|own| own.push(count));
        Ok(cuts)
    }
}
