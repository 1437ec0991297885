//! Doing recorded work again and again, with one message to the worker.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use sarek::Scalar;

use crate::device::{Device, Pending};
use crate::placement::DeviceId;
use crate::protocol::{Answer, Command, Replay, Work};
use crate::recording::{MOST_THREADS, Recorded};
use crate::runtime::refusal;
use crate::vector::Storage;
use crate::{Error, Queue, Recording, Runtime, StorageId, Vector, VectorMark};

/// The device runs dry between batches, and a longer one takes longer to prepare and to skip.
const WORK_IN_A_BATCH: usize = 256;
/// Progress is told, and interrupts are obeyed, between slices. Both are shorter than the patience of a wait.
const SLICE: Duration = Duration::from_millis(20);
const SLICE_THROUGH_A_LAUNCHER: Duration = Duration::from_millis(40);

/// Recordings that follow one another, with all the memory that they use.
pub struct Round {
    /// About how much of the work to send at once.
    pub slice: Duration,
    device_id: DeviceId,
    queue: Queue,
    work: Vec<Recorded>,
    written: Vec<Rc<Storage>>,
    /// The vectors that have the memory of the marks, and those that were revived from the pool.
    owners: Vec<Vector>,
}

/// How far a replay got.
pub struct Replayed {
    /// The pieces of work that were done. After a fault, the next one is the launch that failed.
    pub done: usize,
    pub outcome: Result<(), Error>,
}

impl Round {
    /// A device may be quickest with a multiple of this many rounds.
    pub fn rounds_in_a_batch(&self) -> usize {
        let threads: u64 = self.work.iter().map(Recorded::threads).sum();
        (WORK_IN_A_BATCH / self.work.len()).min((MOST_THREADS / threads.max(1)) as usize).max(1)
    }

    fn owner(&self, mark: &VectorMark) -> Option<&Vector> {
        self.owners.iter().find(|own| own.storage_id() == mark.id)
    }

    /// Gives a vector that has been swapped the memory that it had at a mark.
    pub fn swap_back(&self, mark: &VectorMark) -> Option<()> {
        let (vector, owner) = (mark.vector()?, self.owner(mark)?);
        let (own, wanted) = (vector.storage(), owner.storage());
        owner.set_storage(own);
        vector.set_storage(wanted);
        Some(())
    }

    /// The vector that now has the memory of a mark.
    pub fn vector_at(&self, mark: &VectorMark) -> Option<Vector> {
        self.owner(mark).map(|owner| mark.view_of(owner))
    }
}

impl Runtime {
    /// Joins recordings, and holds their memory and that of the marks. It is `None` if some of that has been freed.
    pub fn round(&mut self, recordings: &[&Recording], marks: &[VectorMark]) -> Result<Option<Round>, Error> {
        self.release_dropped()?;
        let places: BTreeSet<_> = recordings.iter().filter_map(|own| own.place).collect();
        let (1, Some(&(device_id, queue))) = (places.len(), places.first()) else { return Ok(None) };
        let work: Vec<_> = recordings.iter().flat_map(|own| own.work.iter().cloned()).collect();
        let mut used: BTreeMap<StorageId, bool> = marks.iter().map(|mark| (mark.id, false)).collect();
        work.iter().flat_map(Recorded::vectors).for_each(|(id, writes)| *used.entry(id).or_default() |= writes);

        let (mut owners, mut written) = (Vec::from_iter(marks.iter().filter_map(VectorMark::vector)), vec![]);
        for (id, is_written) in used {
            owners.extend(self.revive(device_id, id));
            let Some(storage) = self.storage.get(&id).and_then(Weak::upgrade) else { return Ok(None) };
            written.extend(is_written.then_some(storage));
        }
        let slice = self.devices[device_id].info.limits.ranks.map_or(SLICE, |_| SLICE_THROUGH_A_LAUNCHER);
        let round = Round { slice, device_id, queue, work, written, owners };
        Ok(marks.iter().all(|mark| round.owner(mark).is_some()).then_some(round))
    }

    /// Does `count` pieces of a round's work, starting again at its end, and waits for them. For each piece, `varying`
    /// has the positions of the scalars that are taken from `values`, in turn. The devices must be idle.
    pub fn replay(&mut self, round: &Round, count: usize, varying: &[Vec<usize>], values: Vec<Scalar>) -> Replayed {
        let mut done = 0;
        let outcome = self.patiently(|runtime| {
            let work = round.work.iter().map(|own| own.work.clone()).zip(varying.iter().cloned()).collect();
            let replay = Replay { round: work, rounds_in_a_batch: round.rounds_in_a_batch(), count, values };
            let answer = runtime.send_replay(round, replay).and_then(|reply| reply.map_err(refusal));
            done = if let Ok(Answer::Replayed(done)) = answer { done } else { 0 };
            let synced = runtime.sync();
            if let Err(Error::Fault(failed)) = &synced
                && let Ok(fault) = failed.cause
            {
                done += fault.launch as usize - 1;
            }
            runtime.first_error(answer.map(drop), synced)
        });
        // After a reset, the device has a new worker that knows nothing of these programs.
        if let Some(device) = self.devices[round.device_id].device.as_mut().filter(|own| !own.is_opening) {
            device.count_replay(&round.work, done);
        }
        Replayed { done, outcome }
    }

    fn send_replay(&mut self, round: &Round, replay: Replay) -> Result<crate::protocol::Reply, Error> {
        let Round { device_id, queue, .. } = *round;
        let batch = round.work.iter().cycle().take(replay.count.min(round.work.len() * replay.rounds_in_a_batch));
        for storage in &round.written {
            storage.copies.borrow_mut().written_on(device_id, self.serial);
        }
        self.on(device_id, |device| {
            // Every batch has the same launches under the same numbers, so these stand for whichever one fails.
            for (number, recorded) in (1..).zip(batch) {
                let writes = recorded.vectors().into_iter().filter_map(|(id, writes)| writes.then_some(id)).collect();
                let pending = |tag| Pending { number, queue, tag, writes, is_done: false };
                device.pending.extend(recorded.account.as_ref().map(|own| own.tag.clone()).map(pending));
            }
            round.written.iter().for_each(|storage| device.note_change(storage.id));
            (device.is_busy, device.may_have_failed, device.running_since) = (true, true, Some(Instant::now()));
            device.unconfirmed.add_work(queue);
            device.timings.replays += u64::from(!device.pending.is_empty());
            device.use_queue(queue)?;
            device.link.call(Command::Replay(replay))
        })
    }
}

impl Device {
    /// Counts a replay's launches. The time of whole batches is shared out as the kernels' earlier launches suggest.
    fn count_replay(&mut self, round: &[Recorded], done: usize) {
        let (mut shares, in_batches) = (vec![], std::mem::take(&mut self.timings.in_batches));
        for (position, Recorded { work, account }) in round.iter().enumerate() {
            if let (Work::Launch(launch), Some(account)) = (work, account) {
                let (name, times) =
                    (&self.program_names[launch.program], (done + round.len() - 1 - position) / round.len());
                let time = self.timings.kernel(name);
                shares.push((
                    name,
                    account,
                    times as u64,
                    times as f64 * time.milliseconds / time.launches.max(1) as f64,
                ));
            }
        }
        let all: f64 = shares.iter().map(|(.., share)| share).sum();
        for (name, account, times, share) in shares {
            self.timings.replayed += times;
            let time = self.timings.kernel(name);
            time.count(times, account.traffic, account.footprint);
            time.milliseconds += if all > 0.0 { in_batches * share / all } else { 0.0 };
        }
    }
}
