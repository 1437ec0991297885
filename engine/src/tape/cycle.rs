//! Making recorded trips again, in turn.

use std::time::{Duration, Instant};

use sarek::Scalar;
use sarek::value::Value;
use spoc_runtime::{Error, Replayed, Round, Runtime};

use super::carried::Snapshot;
use super::trip::Trip;

const MOST_GROWTH: f64 = 16.0;
/// It bounds the size of a message.
const MOST_SCALARS_IN_A_SLICE: usize = 1 << 14;

/// Trips after which the loop's vectors have the memory that they had before.
pub(crate) struct Cycle<'a> {
    trips: &'a [Trip],
    round: Round,
    /// For each piece of the round's work, the positions of the scalars that change.
    varying: Vec<Vec<usize>>,
    /// The trips that have been replayed, and the host's numbers after them.
    pub done: u64,
    numbers: Vec<Value>,
    rounds_in_a_slice: usize,
}

/// Why the interpreter must make the next trip.
pub(crate) enum Ending {
    /// It would differ from the recorded one, or the loop is over.
    Differs,
    Failed(Error),
}

/// The counter of the trip after this many. The outer `None` is for the end of the loop.
pub(crate) type Counters<'a> = &'a dyn Fn(u64) -> Option<Option<Scalar>>;

/// Runs the scripts of at most `most` trips, from the one after `done`. Gives how many passed, with their scalars.
fn run_scripts(
    trips: &[Trip],
    counters: Counters,
    done: u64,
    most: usize,
    numbers: &mut Vec<Value>,
) -> (usize, Vec<Scalar>) {
    let (mut scalars, mut room) = (vec![], vec![]);
    let passes = |(trip, number): &(&Trip, u64)| {
        counters(*number).and_then(|counter| trip.script.run(counter, numbers, &mut scalars, &mut room)).is_some()
    };
    (trips.iter().cycle().zip(done..).take(most).take_while(passes).count(), scalars)
}

impl<'a> Cycle<'a> {
    /// It is `None` unless the trips can be replayed, and the next two rounds would be like them.
    pub fn of(
        trips: &'a [Trip],
        (now, numbers): &(Snapshot, Vec<Value>),
        counters: Counters,
        runtime: &mut Runtime,
    ) -> Result<Option<Cycle<'a>>, Error> {
        let recordings: Vec<_> = trips.iter().map(|trip| &trip.recording).collect();
        let can_stop =
            trips.iter().all(|trip| trip.conditions.is_empty()) || recordings.iter().all(|own| own.can_be_skipped());
        if !can_stop || run_scripts(trips, counters, 0, 2 * trips.len(), &mut numbers.to_vec()).0 < 2 * trips.len() {
            return Ok(None);
        }
        let mut varying = vec![];
        for trip in trips {
            let first = varying.len();
            varying.resize(first + trip.recording.count(), vec![]);
            trip.script.varying.iter().for_each(|own| varying[first + own.work].push(own.position));
        }
        let marks: Vec<_> = trips.iter().map(|trip| &trip.start).chain([now]).flat_map(Snapshot::marks).collect();
        let round = runtime.round(&recordings, &marks)?;
        Ok(round.map(|round| Cycle { trips, round, varying, done: 0, numbers: numbers.to_vec(), rounds_in_a_slice: 1 }))
    }

    /// Replays some more trips, and waits for them. The devices must be idle.
    pub fn replay_slice(&mut self, counters: Counters, runtime: &mut Runtime) -> Result<(), Ending> {
        let (began, wanted, before) = (Instant::now(), self.rounds_in_a_slice * self.trips.len(), self.numbers.clone());
        let (passed, scalars) = run_scripts(self.trips, counters, self.done, wanted, &mut self.numbers);
        let count = self.trips.iter().cycle().take(passed).map(|trip| trip.recording.count()).sum();
        let Replayed { done, outcome } = runtime.replay(&self.round, count, &self.varying, scalars);
        let Err(error) = outcome else {
            self.done += passed as u64;
            self.resize_slice(began.elapsed());
            return if passed == wanted { Ok(()) } else { Err(Ending::Differs) };
        };

        let (mut whole, mut left) = (0, done);
        while let Some(rest) =
            left.checked_sub(self.trips[whole % self.trips.len()].recording.count()).filter(|_| whole < passed)
        {
            (whole, left) = (whole + 1, rest);
        }
        self.numbers = before;
        run_scripts(self.trips, counters, self.done, whole, &mut self.numbers);
        self.done += whole as u64;
        let is_a_condition = matches!(error, Error::Fault(_)) && self.next_trip().conditions.contains(&left);
        Err(if is_a_condition { Ending::Differs } else { Ending::Failed(error) })
    }

    fn resize_slice(&mut self, took: Duration) {
        let growth = self.round.slice.div_duration_f64(took).min(MOST_GROWTH);
        let most = MOST_SCALARS_IN_A_SLICE / self.varying.iter().map(Vec::len).sum::<usize>().max(1);
        let (rounds, batch) =
            (((self.rounds_in_a_slice as f64 * growth) as usize).min(most), self.round.rounds_in_a_batch());
        self.rounds_in_a_slice = if rounds > batch { rounds - rounds % batch } else { rounds.max(1) };
    }

    fn next_trip(&self) -> &Trip {
        &self.trips[(self.done % self.trips.len() as u64) as usize]
    }

    /// Leaves the swapped vectors as the interpreter would have, and returns what each of the loop's mutables must hold.
    pub fn end(self) -> Option<Vec<Value>> {
        self.next_trip().start.restore(&self.round, self.numbers.clone())
    }
}
