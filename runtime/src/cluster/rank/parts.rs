//! What one rank has of each vector: its windows, and their contents.

use std::ops::Range;
use std::rc::Rc;

use super::exchange::Parcel;
use super::team::Team;
use crate::StorageId;
use crate::backend::{Outcome, Spot, held};
use crate::cluster::directory::{Directory, Step};
use crate::cluster::needs::{Needs, common};
use crate::protocol::Failure;

/// With more than this, they are no longer told apart by their addresses.
const MOST_DIRECTORIES: usize = 4096;

pub struct Part {
    pub directory: Rc<Directory>,
    /// This rank's, each with its allocation.
    pub windows: Vec<(Range<u64>, StorageId)>,
    /// Every rank has written it for itself since the last time that all was known to be well.
    pub was_repeated: bool,
}

impl Part {
    /// The window that has this byte.
    pub fn window(&self, offset: u64) -> Option<&(Range<u64>, StorageId)> {
        self.windows.iter().find(|(range, _)| range.contains(&offset))
    }
}

impl Team {
    pub(super) fn part(&mut self, storage: StorageId) -> Outcome<&mut Part> {
        held(&mut self.parts, storage)
    }

    pub(super) fn directory(&mut self, storage: StorageId) -> Outcome<Rc<Directory>> {
        Ok(self.part(storage)?.directory.clone())
    }

    /// Equal directories are one, so that a loop's launches find their steps again by address.
    pub(super) fn interned(&mut self, directory: Directory) -> Rc<Directory> {
        if self.directories.len() >= MOST_DIRECTORIES {
            self.directories.clear();
        }
        self.directories.get(&directory).cloned().unwrap_or_else(|| {
            let own = Rc::new(directory);
            self.directories.insert(own.clone());
            own
        })
    }

    pub(super) fn change_directory(&mut self, storage: StorageId, change: fn(&Directory) -> Directory) -> Outcome<()> {
        let changed = change(&self.part(storage)?.directory);
        self.part(storage)?.directory = self.interned(changed);
        Ok(())
    }

    pub(super) fn add_part(&mut self, storage: StorageId, bytes: u64) {
        let directory = self.interned(Directory::new(bytes, self.world.size));
        self.parts.insert(storage, Part { directory, windows: vec![], was_repeated: false });
    }

    pub(super) fn remove_part(&mut self, storage: StorageId) -> Outcome<()> {
        let windows = self.parts.remove(&storage).into_iter().flat_map(|own| own.windows);
        windows.into_iter().try_for_each(|(_, id)| self.local.free(id))
    }

    /// Where a byte of a vector is on this rank's device.
    pub(super) fn locate(&mut self, Spot { storage, offset }: Spot) -> Outcome<Spot> {
        let window = self.part(storage)?.window(offset as u64);
        let (range, id) =
            window.ok_or_else(|| Failure::Fatal(format!("no window has byte {offset} of {storage:?}")))?;
        Ok(Spot { storage: *id, offset: offset - range.start as usize })
    }

    pub(super) fn read_here(&mut self, storage: StorageId, range: &Range<u64>) -> Outcome<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        if !bytes.is_empty() {
            let own = self.locate(Spot::at(storage, range.start))?;
            self.local.backend.read(own.storage, own.offset, &mut bytes)?;
        }
        Ok(bytes)
    }

    pub(super) fn write_here(&mut self, storage: StorageId, offset: u64, bytes: &[u8]) -> Outcome<()> {
        let own = self.locate(Spot::at(storage, offset))?;
        self.local.backend.write(own, bytes)
    }

    pub(super) fn clear_here(&mut self, storage: StorageId, range: &Range<u64>) -> Outcome<()> {
        let own = self.locate(Spot::at(storage, range.start))?;
        self.local.backend.clear(own, (range.end - range.start) as usize)
    }

    /// Gives some vectors the windows of new directories, on every rank or, if one has no room, on none. Each vector
    /// comes with whether its contents are to be kept.
    pub(super) fn rewindow(&mut self, changes: &[(StorageId, &Directory, bool)]) -> Outcome<Result<(), String>> {
        let (me, mut new, mut outcome) = (self.world.rank, vec![], Ok(()));
        for (storage, after, _) in changes {
            for range in after.windows[me].iter() {
                if outcome.is_ok() && self.part(*storage)?.windows.iter().all(|(own, _)| own != range) {
                    outcome =
                        self.local.allocate(range.end - range.start).map(|id| new.push((*storage, range.clone(), id)));
                }
            }
        }
        if let Err((rank, why)) = self.agree(outcome) {
            new.into_iter().try_for_each(|(.., id)| self.local.free(id))?;
            return Ok(Err(format!("rank {rank} {why}")));
        }
        for (storage, after, is_kept) in changes {
            let part = self.part(*storage)?;
            let is_gone = |(range, _): &mut (Range<u64>, StorageId)| after.windows[me].get(&range.start) != Some(range);
            let (old, before): (Vec<_>, _) = (part.windows.extract_if(.., is_gone).collect(), part.directory.clone());
            part.windows.extend(new.iter().filter(|own| own.0 == *storage).map(|(_, range, id)| (range.clone(), *id)));
            for (window, id) in old {
                for own in before.held[me].overlapping(&window).map(|own| common(own, &window)).filter(|_| *is_kept) {
                    let to = self.locate(Spot::at(*storage, own.start))?;
                    self.local.backend.copy(
                        Spot::at(id, own.start - window.start),
                        to,
                        (own.end - own.start) as usize,
                    )?;
                }
                self.local.free(id)?;
            }
        }
        Ok(Ok(()))
    }

    /// Does a step whose windows are ready, except that it only lists what is to be sent.
    pub(super) fn take_step(
        &mut self,
        storage: StorageId,
        step: &Step,
        after: Rc<Directory>,
        parcels: &mut Vec<Parcel>,
    ) -> Outcome<()> {
        self.part(storage)?.directory = after;
        step.zeros.iter().try_for_each(|own| self.clear_here(storage, own))?;
        parcels.extend(step.moves.iter().map(|own| {
            let spot = Spot::at(storage, own.range.start);
            Parcel {
                from: own.from,
                to: own.to,
                bytes: own.range.end - own.range.start,
                source: spot,
                target: Some(spot),
            }
        }));
        Ok(())
    }

    /// Meets needs that are not a launch's. Unless `is_kept`, the caller is to fill all that they touch.
    pub(super) fn provide(&mut self, storage: StorageId, needs: &Needs, is_kept: bool) -> Outcome<Result<(), String>> {
        let (step, mut parcels) = (self.directory(storage)?.step(needs, 1, is_kept, self.world.rank), vec![]);
        if step.grows
            && let Err(why) = self.rewindow(&[(storage, &step.after, true)])?
        {
            return Ok(Err(why));
        }
        let after = self.interned(step.after.clone());
        self.take_step(storage, &step, after, &mut parcels)?;
        self.exchange(parcels).map(|_| Ok(()))
    }
}
