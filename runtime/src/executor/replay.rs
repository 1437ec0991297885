//! Carries out a replay, a batch at a time.
//!
//! Each batch has the same launch numbers, so that a back end can keep it ready. A failed check stops only launches with
//! higher numbers, so a batch starts only once the one before it is known to have passed.

use crate::backend::{Backend, Outcome, Spot};
use crate::protocol::{Failure, Replay, Work};
use crate::stop::Stop;

/// A device, or the ranks of a cluster.
pub trait Replayer {
    /// Readies a batch to be started as one, while earlier work runs. Says whether it could.
    fn prepare(&mut self, batch: &[Work]) -> Outcome<bool>;
    fn start_prepared(&mut self) -> Outcome<()>;
    fn start(&mut self, work: &Work) -> Outcome<()>;
    fn is_stopped_when_finished(&mut self) -> Outcome<bool>;
}

impl Replayer for (&mut dyn Backend, &Stop) {
    fn prepare(&mut self, batch: &[Work]) -> Outcome<bool> {
        self.0.prepare_batch(batch)
    }

    fn start_prepared(&mut self) -> Outcome<()> {
        self.0.launch_batch()
    }

    fn start(&mut self, work: &Work) -> Outcome<()> {
        match work {
            _ if self.1.is_raised() => Ok(()),
            Work::Launch(launch) => self.0.launch(launch),
            Work::Clear(storage, bytes) => self.0.clear(Spot::at(*storage, 0), *bytes),
        }
    }

    fn is_stopped_when_finished(&mut self) -> Outcome<bool> {
        self.0.is_stopped_when_finished()
    }
}

/// Gives the pieces of work before the batch that was stopped, or all of them.
pub fn run(backend: &mut dyn Replayer, replay: Replay) -> Outcome<usize> {
    let Replay { round, rounds_in_a_batch, count, values } = replay;
    let whole = round.len() * rounds_in_a_batch;
    let mut batch: Vec<_> = round.iter().map(|(work, _)| work.clone()).cycle().take(whole.min(count)).collect();
    let (mut values, mut passed) = (values.into_iter(), 0);
    for first in (0..count).step_by(whole) {
        batch.truncate(count - first);
        for ((number, work), (_, varying)) in (1..).zip(&mut batch).zip(round.iter().cycle()) {
            let Work::Launch(launch) = work else { continue };
            launch.number = number;
            for position in varying {
                launch.scalars[*position] =
                    values.next().ok_or_else(|| Failure::Fatal("a replay lacks a value".into()))?;
            }
        }
        let is_prepared = batch.len() == whole && backend.prepare(&batch)?;
        if first > 0 && backend.is_stopped_when_finished()? {
            return Ok(passed);
        }
        passed = first;
        if is_prepared { backend.start_prepared() } else { batch.iter().try_for_each(|work| backend.start(work)) }?;
    }
    Ok(if backend.is_stopped_when_finished()? { passed } else { count })
}
