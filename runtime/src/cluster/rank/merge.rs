//! Delivers the writes that several ranks have made to one range.
//!
//! Kernels record nothing for this. Every writer started from the same contents, so its changes show in its version.

use sarek::Scalar;
use sarek::layout::Layout;
use sarek::passes::Way;
use sarek::scalar::{Op, evaluate};

use super::exchange::Parcel;
use super::team::Team;
use crate::StorageId;
use crate::backend::{Outcome, Spot};
use crate::cluster::needs::Contest;

pub type Contested<'a> = (StorageId, &'a Layout, &'a Contest);

/// Makes in `merged` the changes that turned `original` into `version`.
fn merge(merged: &mut [u8], original: &[u8], version: &[u8], layout: &Layout, way: Way) {
    let (size, fields) = (layout.size(), layout.fields());
    let elements = merged.chunks_exact_mut(size).zip(original.chunks_exact(size).zip(version.chunks_exact(size)));
    for (merged, (original, version)) in elements.filter(|(_, (original, version))| original != version) {
        for field in &fields {
            let [so_far, old, new] =
                [&*merged, original, version].map(|own| Scalar::read(field.ty, &own[field.offset..]));
            let result = match way {
                _ if old.bits == new.bits => None,
                Way::Combine(_) if so_far.bits == old.bits => Some(new),
                Way::Combine(op @ (Op::Add | Op::Xor)) => {
                    evaluate(if op == Op::Add { Op::Sub } else { op }, &[new, old])
                        .and_then(|change| evaluate(op, &[so_far, change]))
                }
                Way::Combine(op) => evaluate(op, &[so_far, new]),
                Way::Store | Way::Read | Way::Watch | Way::Exclusive => Some(new),
            };
            result.into_iter().for_each(|own| own.write(&mut merged[field.offset..]));
        }
    }
}

impl Team {
    fn merges(&self, contest: &Contest) -> bool {
        contest.merger.is_none_or(|own| own == self.world.rank)
    }

    /// The contents before the launch, of the ranges that this rank is to merge.
    pub(super) fn originals(&mut self, contests: &[Contested]) -> Outcome<Vec<Vec<u8>>> {
        let own: Vec<_> = contests.iter().filter(|(.., contest)| self.merges(contest)).collect();
        own.into_iter().map(|(storage, _, contest)| self.read_here(*storage, &contest.range)).collect()
    }

    pub(super) fn deliver(&mut self, contests: &[Contested], originals: Vec<Vec<u8>>) -> Outcome<()> {
        let parcels = contests.iter().flat_map(|(storage, _, Contest { range, writers, merger, .. })| {
            let (source, bytes) = (Spot::at(*storage, range.start), range.end - range.start);
            writers.iter().map(move |from| Parcel { from: *from, to: *merger, bytes, source, target: None })
        });
        let mut versions = self.exchange(parcels.collect())?.into_iter();
        let own: Vec<_> = contests.iter().filter(|(.., contest)| self.merges(contest)).collect();
        for ((storage, layout, contest), original) in own.into_iter().zip(originals) {
            let mut merged = original.clone();
            for version in versions.by_ref().take(contest.writers.len()) {
                merge(&mut merged, &original, &version, layout, contest.way);
            }
            self.write_here(*storage, contest.range.start, &merged)?;
        }
        Ok(())
    }
}
