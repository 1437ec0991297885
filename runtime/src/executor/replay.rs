//! Carries out a replay, a batch at a time.
//!
//! Each batch has the same launch numbers, so that a back end can keep it ready. A failed check stops only launches with
//! higher numbers, so a batch starts only once the one before it is known to have passed.

use crate::backend::{Backend, Outcome};
use crate::protocol::{Failure, Replay, Work};
use crate::stop::Stop;

/// Gives the pieces of work before the batch that was stopped, or all of them.
pub fn run(backend: &mut dyn Backend, stop: &Stop, replay: Replay) -> Outcome<usize> {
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
        let is_prepared = batch.len() == whole && backend.prepare_batch(&batch)?;
        if first > 0 && backend.is_stopped_when_finished()? {
            return Ok(passed);
        }
        passed = first;
        if is_prepared { backend.launch_batch() } else { launch_each(backend, stop, &batch) }?;
    }
    Ok(if backend.is_stopped_when_finished()? { passed } else { count })
}

fn launch_each(backend: &mut dyn Backend, stop: &Stop, batch: &[Work]) -> Outcome<()> {
    batch.iter().take_while(|_| !stop.is_raised()).try_for_each(|work| match work {
        Work::Launch(launch) => backend.launch(launch),
        Work::Clear(storage, bytes) => backend.clear(*storage, *bytes),
    })
}
