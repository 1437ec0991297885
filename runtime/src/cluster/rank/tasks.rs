//! The orders that move data but launch nothing.

use std::ops::Range;

use super::exchange::Parcel;
use super::team::{Team, done};
use crate::StorageId;
use crate::backend::{Outcome, Spot};
use crate::cluster::directory::Directory;
use crate::cluster::needs::{Needs, Ranges, SMALL_BYTES, common, ranges};
use crate::cluster::orders::Task;
use crate::protocol::{Answer, Failure, Reply};

/// A failure that every rank has agreed on is the inner one.
pub type Agreed = Outcome<Result<(), String>>;

/// Returns from a function that gives `Agreed`, unless this has gone well.
macro_rules! agreed {
    ($outcome:expr) => {
        if let Err(why) = $outcome? {
            return Ok(Err(why));
        }
    };
}
pub(super) use agreed;

impl Team {
    pub(super) fn do_task(&mut self, task: Task) -> Outcome<Reply> {
        let outcome = match task {
            Task::Census => return Ok(Ok(Answer::Members(self.census()))),
            Task::Stop => Ok(()),
            Task::Trim => self.trim().map(Ok)?,
            Task::Discard(storage) => {
                let bytes = self.directory(storage)?.bytes;
                self.remove_part(storage)?;
                self.add_part(storage, bytes);
                Ok(())
            }
            _ if self.vote_to_halt()? => return Ok(Err(Failure::Abandoned)),
            Task::Split { from, range, to } => self.split(from, &range, to)?,
            Task::Join { from, counts, element_bytes, to } => self.join(from, counts, element_bytes, to)?,
            Task::Total(storage) => self.total(storage)?,
            Task::Transpose { from, to } => self.transpose(from, to)?,
            Task::Deal { keys, count, vectors } => self.deal_by_keys(keys, count, &vectors)?,
            Task::ReadFile { to, place } => return self.read_file(to, &place),
            Task::WriteFile { from, range, place } => return self.write_file(from, &range, &place),
            Task::Change(storage, offset, bytes) => self.change(storage, offset, &bytes)?,
        };
        Ok(done(outcome))
    }

    fn trim(&mut self) -> Outcome<()> {
        let mut all: Vec<_> = self.parts.iter().map(|(id, own)| (*id, own.directory.clone())).collect();
        all.sort_by_key(|(id, _)| *id);
        for (storage, before) in all.into_iter().filter(|(_, own)| own.bytes > SMALL_BYTES) {
            let after = before.trimmed();
            if after != *before && self.rewindow(&[(storage, &after, true)])?.is_ok() {
                self.part(storage)?.directory = self.interned(after);
            }
        }
        Ok(())
    }

    pub(super) fn overwrite(&mut self, storage: StorageId, range: &Range<u64>) -> Agreed {
        let homes = self.directory(storage)?.homes(range);
        self.provide(storage, &Needs::writing(homes), false)
    }

    pub(super) fn put(&mut self, storage: StorageId, offset: u64, bytes: &[u8]) -> Outcome<()> {
        let (range, directory) = (offset..offset + bytes.len() as u64, self.directory(storage)?);
        for own in directory.held[self.world.rank].overlapping(&range).map(|own| common(own, &range)) {
            self.write_here(storage, own.start, &bytes[(own.start - offset) as usize..(own.end - offset) as usize])?;
        }
        Ok(())
    }

    fn change(&mut self, storage: StorageId, offset: u64, bytes: &[u8]) -> Agreed {
        agreed!(self.overwrite(storage, &(offset..offset + bytes.len() as u64)));
        self.put(storage, offset, bytes).map(Ok)
    }

    /// The parcels that bring a range to one rank, in order and with no target.
    fn parcels_of(&mut self, storage: StorageId, range: &Range<u64>, to: usize) -> Outcome<Vec<Parcel>> {
        let parcel = |(own, from): (&Range<u64>, &usize)| {
            let Range { start, end } = common(own, range);
            Parcel { from: *from, to: Some(to), bytes: end - start, source: Spot::at(storage, start), target: None }
        };
        Ok(self.directory(storage)?.sources().overlapping(range).map(parcel).filter(|own| own.bytes > 0).collect())
    }

    /// Only rank 0 gets them. They are on their way to the host, and so are not counted as traffic between ranks.
    pub(super) fn get(&mut self, storage: StorageId, range: &Range<u64>) -> Outcome<Vec<u8>> {
        let (parcels, counted) = (self.parcels_of(storage, range, 0)?, (self.traffic.bytes, self.traffic.messages));
        let mut all = vec![0; if self.world.rank == 0 { (range.end - range.start) as usize } else { 0 }];
        for (parcel, bytes) in parcels.iter().zip(self.exchange(parcels.clone())?) {
            all[parcel.source.offset - range.start as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        (self.traffic.bytes, self.traffic.messages) = counted;
        Ok(all)
    }

    pub(super) fn copy(&mut self, from: StorageId, to: StorageId) -> Agreed {
        let (source, all) = (self.directory(from)?.without_copies(), 0..self.directory(to)?.bytes);
        let held: Vec<_> = source.held.iter().map(|own| own & &ranges([all.clone()])).collect();
        let (me, own) = (self.world.rank, held[self.world.rank].clone());
        self.change_directory(to, Directory::emptied)?;
        agreed!(self.provide(to, &Needs::writing(held), false));
        let parcel = |own: Range<u64>| {
            let (source, target) = (Spot::at(from, own.start), Some(Spot::at(to, own.start)));
            Parcel { from: me, to: Some(me), bytes: own.end - own.start, source, target }
        };
        self.exchange(own.into_iter().map(parcel).collect()).map(|_| Ok(()))
    }

    fn everywhere(&mut self, storage: StorageId) -> Outcome<Vec<Ranges>> {
        Ok(vec![ranges(Some(0..self.directory(storage)?.bytes)); self.world.size])
    }

    /// Readies two vectors of which each rank has its own: one to be read, and one to be filled.
    pub(super) fn ready_on_each_rank(&mut self, read: Option<StorageId>, filled: Option<StorageId>) -> Agreed {
        for (storage, is_kept) in read.map(|own| (own, true)).into_iter().chain(filled.map(|own| (own, false))) {
            let needs = Needs::writing(self.everywhere(storage)?);
            agreed!(self.provide(storage, &needs, is_kept));
        }
        Ok(Ok(()))
    }

    fn split(&mut self, from: StorageId, range: &Range<u64>, to: StorageId) -> Agreed {
        agreed!(self.ready_on_each_rank(None, Some(to)));
        let (bytes, mut parcels) = (self.directory(to)?.bytes, vec![]);
        let mut unfilled = ranges(Some(0..bytes));
        for rank in 0..self.world.size {
            let start = range.start + rank as u64 * bytes;
            for own in self.parcels_of(from, &common(&(start..start + bytes), range), rank)? {
                let offset = own.source.offset as u64 - start;
                if rank == self.world.rank {
                    unfilled.remove(offset..offset + own.bytes);
                }
                parcels.push(Parcel { target: Some(Spot::at(to, offset)), ..own });
            }
        }
        unfilled.iter().try_for_each(|own| self.clear_here(to, own))?;
        self.exchange(parcels).map(|_| Ok(()))
    }

    fn own_count(&mut self, counts: StorageId) -> Outcome<u64> {
        Ok(self.read_here(counts, &(0..8))?.first_chunk().map_or(0, |own| u64::from_le_bytes(*own)))
    }

    fn total(&mut self, counts: StorageId) -> Agreed {
        agreed!(self.ready_on_each_rank(Some(counts), None));
        let own = self.own_count(counts)?;
        self.write_here(counts, 0, &self.world.sums(&[own], |_| {})[0].to_le_bytes()).map(Ok)
    }

    fn join(&mut self, from: StorageId, counts: Option<StorageId>, element_bytes: u64, to: StorageId) -> Agreed {
        agreed!(self.ready_on_each_rank(Some(from), None));
        agreed!(self.ready_on_each_rank(counts, None));
        let (most, all) = (self.directory(from)?.bytes, 0..self.directory(to)?.bytes);
        let own = counts
            .map_or(Ok(most), |own| self.own_count(own).map(|own| own.saturating_mul(element_bytes).min(most)))?;
        agreed!(self.overwrite(to, &all));

        let (homes, mut start, mut parcels) = (self.directory(to)?.homes(&all), 0, vec![]);
        for (sender, bytes) in self.world.gather(own).into_iter().enumerate() {
            for (receiver, home) in homes.iter().enumerate() {
                parcels.extend(home.iter().map(|own| common(own, &(start..start + bytes))).map(|own| {
                    let (source, target) = (Spot::at(from, own.start - start), Some(Spot::at(to, own.start)));
                    Parcel { from: sender, to: Some(receiver), bytes: own.end - own.start, source, target }
                }));
            }
            start += bytes;
        }
        self.exchange(parcels).map(|_| Ok(()))
    }

    /// The source may end early. What it lacks is left as it was.
    fn transpose(&mut self, from: StorageId, to: StorageId) -> Agreed {
        agreed!(self.ready_on_each_rank(Some(from), Some(to)));
        let (ranks, all) = (self.world.size, 0..self.directory(from)?.bytes);
        let piece = self.directory(to)?.bytes / ranks as u64;
        let parcel = |(sender, receiver): (usize, usize)| {
            let own = common(&(receiver as u64 * piece..(receiver as u64 + 1) * piece), &all);
            let (source, target) = (Spot::at(from, own.start), Some(Spot::at(to, sender as u64 * piece)));
            Parcel { from: sender, to: Some(receiver), bytes: own.end - own.start, source, target }
        };
        self.exchange(self.pairs().map(parcel).collect()).map(|_| Ok(()))
    }

    /// The senders and receivers of which this rank is one.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (me, ranks) = (self.world.rank, 0..self.world.size);
        ranks
            .clone()
            .map(move |other| (other, me))
            .chain(ranks.filter(move |other| *other != me).map(move |other| (me, other)))
    }
}
