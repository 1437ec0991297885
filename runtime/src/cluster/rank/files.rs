//! Each rank reads or writes its own part of a file, which all of them must be able to open.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::team::{Team, done};
use crate::StorageId;
use crate::backend::Outcome;
use crate::cluster::needs::common;
use crate::cluster::orders::FilePlace;
use crate::protocol::{Answer, Failure, Reply};

const BYTES_AT_A_TIME: u64 = 8 << 20;

fn pieces(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(BYTES_AT_A_TIME as usize).map(move |start| start..range.end.min(start + BYTES_AT_A_TIME))
}

/// The answer is whether every rank could open the file.
impl Team {
    fn open(&mut self, place: &FilePlace, is_written: bool) -> Option<File> {
        let is_the_same = |file: &File| {
            file.metadata().is_ok_and(|own| {
                own.len() == place.length && place.modified.is_none_or(|time| own.modified().ok() == Some(time))
            })
        };
        let file = OpenOptions::new().read(true).write(is_written).open(&place.path).ok().filter(is_the_same);
        self.agree(file.as_ref().map(drop).ok_or(())).ok().and(file)
    }

    fn conclude(&mut self, outcome: io::Result<()>) -> Outcome<Reply> {
        Ok(match self.agree(outcome.map_err(|error| error.to_string())) {
            _ if self.vote_to_halt()? => Err(Failure::Abandoned),
            Ok(()) => Ok(Answer::Flag(true)),
            Err((rank, why)) => Err(Failure::Refused(format!("on rank {rank}: {why}"))),
        })
    }

    pub(super) fn read_file(&mut self, to: StorageId, place: &FilePlace) -> Outcome<Reply> {
        let Some(file) = self.open(place, false) else { return Ok(Ok(Answer::Flag(false))) };
        let all = 0..self.directory(to)?.bytes;
        if let Err(why) = self.overwrite(to, &all)? {
            return Ok(done(Err(why)));
        }
        let (mut outcome, mut buffer) = (Ok(()), vec![]);
        for piece in self.directory(to)?.held[self.world.rank].iter().cloned().flat_map(pieces) {
            if outcome.is_ok() && !self.alarm.is_raised() {
                buffer.resize((piece.end - piece.start) as usize, 0);
                outcome = file.read_exact_at(&mut buffer, place.offset + piece.start);
                self.write_here(to, piece.start, &buffer)?;
            }
        }
        self.conclude(outcome)
    }

    /// The file already has its full length, and zeros.
    pub(super) fn write_file(&mut self, from: StorageId, range: &Range<u64>, place: &FilePlace) -> Outcome<Reply> {
        let Some(file) = self.open(place, true) else { return Ok(Ok(Answer::Flag(false))) };
        let (mut outcome, directory) = (Ok(()), self.directory(from)?.without_copies());
        for piece in directory.held[self.world.rank].iter().map(|own| common(own, range)).flat_map(pieces) {
            if outcome.is_ok() && !self.alarm.is_raised() {
                outcome = file.write_all_at(&self.read_here(from, &piece)?, place.offset + piece.start - range.start);
            }
        }
        self.conclude(outcome.and_then(|()| file.sync_all()))
    }
}
