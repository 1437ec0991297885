//! Recording the trips of a loop, and replaying them once they repeat.

use std::any::Any;
use std::rc::Rc;

use sarek::value::Value;
use sarek::{Diagnostic, Span};

use super::evaluator::Evaluator;
use super::numbers::plain;
use crate::error::{Error, Result};
use crate::launch::LaunchRecord;
use crate::tape::{Carried, Counters, Cycle, Ending, Snapshot, Tape, Trip};

/// A recording may need other versions of the loop's kernels, so a short loop is not worth one.
const TRIPS_BEFORE_RECORDING: u64 = 16;
pub(super) const LEAST_TRIPS_LEFT: u64 = 32;
/// An attempt is given up after this many trips.
const MOST_TRIPS_RECORDED: usize = 32;
/// An attempt that has replayed fewer trips than it recorded, or than this, counts as a failure.
const LEAST_TRIPS_REPLAYED: u64 = 8;

/// One loop's attempts to be replayed.
#[derive(Default)]
pub(super) struct Recorder {
    carried: Carried,
    /// The latest trips, which carried the same things.
    trips: Vec<Trip>,
    /// The trips of this attempt, with those that were dropped.
    recorded: usize,
    /// Each attempt that fails doubles the wait for the next.
    failures: u32,
    first_attempt: u64,
    next_attempt: u64,
    /// What `activity` gave when the latest trip began.
    activity: [u64; 2],
    running: Option<Start>,
}

/// How things stood when the trip that is being recorded began.
struct Start {
    snapshot: Option<Snapshot>,
    plan: Vec<(u64, bool)>,
}

impl Recorder {
    pub fn new(was_replayed: bool) -> Recorder {
        Recorder { first_attempt: if was_replayed { 1 } else { TRIPS_BEFORE_RECORDING }, ..Recorder::default() }
    }

    pub fn is_recording(&self) -> bool {
        self.running.is_some()
    }

    fn end_attempt(&mut self, done: u64, has_paid: bool) {
        self.failures = if has_paid { 0 } else { self.failures + 1 };
        // The first attempts often fail only because a kernel had to be compiled.
        self.next_attempt = done.saturating_add((1 << self.failures.min(u64::BITS - 1)) / 4 * self.recorded as u64);
        (self.trips, self.recorded) = (vec![], 0);
    }
}

impl Evaluator<'_, '_> {
    /// The launches so far, and the host's interventions that no recording could do without.
    fn activity(&self) -> [u64; 2] {
        let counts = self.launcher.state.runtime.counts;
        [counts.launches, counts.interventions - self.reads_of_numbers]
    }

    pub(super) fn drop_tape(&mut self) {
        self.launcher.tape = None;
        self.launcher.state.runtime.end_recording();
    }

    /// Whether a trip is being recorded, and may yet be of use.
    pub(super) fn is_recording(&mut self) -> bool {
        if self.launcher.tape.as_ref().is_some_and(|tape| tape.is_spoilt(&self.launcher.state.runtime)) {
            self.drop_tape();
        }
        self.launcher.tape.is_some()
    }

    /// Starts to record a trip, unless that is pointless or an outer loop's is being recorded.
    pub(super) fn begin_trip(
        &mut self,
        recorder: &mut Recorder,
        done: u64,
        has_enough_left: bool,
        span: Span,
    ) -> Result<()> {
        let [launches, interventions] = std::mem::replace(&mut recorder.activity, self.activity());
        let is_promising =
            recorder.recorded > 0 || recorder.activity[0] > launches && recorder.activity[1] == interventions;
        let is_due = done >= recorder.next_attempt.max(recorder.first_attempt) && has_enough_left && is_promising;
        let options = self.launcher.options;
        if !self.is_recording() && is_due && !(options.check || options.profile || self.launcher.is_unrecorded) {
            // Whatever formulas have built up by now would each need a kernel.
            if recorder.recorded == 0 {
                self.fetch_all(span)?;
            }
            let snapshot = recorder.carried.snapshot().map(|(snapshot, _)| snapshot);
            recorder.running = Some(Start { snapshot, plan: self.plan.outline() });
            self.launcher.tape = Some(Tape::begin(&mut self.launcher.state.runtime, &recorder.carried));
        } else {
            (recorder.trips, recorder.recorded) = (vec![], 0);
        }
        Ok(())
    }

    /// Ends the recording of a trip. If the trips have come to repeat, this replays as many as it can, and tells `replayed`
    /// how many that makes now and then. `counter` gives the counter after any number of trips, or `None` past the last.
    pub(super) fn end_trip(
        &mut self,
        recorder: &mut Recorder,
        done: &mut u64,
        counter: Counters,
        replayed: &mut dyn FnMut(&mut Self, u64),
        span: Span,
    ) -> Result<()> {
        let Some(start) = recorder.running.take() else { return Ok(()) };
        recorder.recorded += 1;
        if let Some(now) = self.finish_recording(recorder, start, *done, span)? {
            let (first, trips) = (*done, &recorder.trips);
            let counters = |later: u64| counter(first.checked_add(later)?);
            for at in (0..trips.len()).rev().filter(|at| trips[*at].start == now.0) {
                let cycle = self.runtime(span, |runtime| Cycle::of(&trips[at..], &now, &counters, runtime))?;
                let Some(cycle) = cycle else { continue };
                let more = self.replay(cycle, &recorder.carried, &counters, replayed, first, span)?;
                *done += more;
                let has_paid = more >= LEAST_TRIPS_REPLAYED.max(recorder.recorded as u64);
                self.launcher.state.replayed_loops.extend(has_paid.then_some(span));
                recorder.end_attempt(*done, has_paid);
                return Ok(());
            }
        }
        if recorder.recorded >= MOST_TRIPS_RECORDED {
            recorder.end_attempt(*done, false);
        }
        Ok(())
    }

    /// Adds the trip to the recorder's, and gives what it carries to the next. If the trip is of no use, nor are those before
    /// it; and if it was spoilt, the attempt ends, and counts as one trip.
    fn finish_recording(
        &mut self,
        recorder: &mut Recorder,
        start: Start,
        done: u64,
        span: Span,
    ) -> Result<Option<(Snapshot, Vec<Value>)>> {
        let carries_the_same = self.launcher.tape.as_ref().is_some_and(|tape| recorder.carried.absorb(&tape.changed));
        for mutable in recorder.carried.mutables() {
            let value = mutable.borrow().clone();
            let value = value.try_map_leaves(&mut |leaf| self.worked_out(leaf, span))?;
            self.set_mutable(&mutable, value, Span::NOWHERE)?;
        }
        let is_recording = self.is_recording();
        let (tape, recording) = (self.launcher.tape.take(), self.launcher.state.runtime.end_recording());
        let is_usable = carries_the_same && self.plan.outline() == start.plan;
        let end = match (tape.zip(recording), start.snapshot.zip(recorder.carried.snapshot())) {
            (Some((tape, recording)), Some((start, (end, numbers)))) if is_usable => {
                recorder.trips.push(tape.into_trip(start, &numbers, recording));
                Some((end, numbers.iter().map(Value::current).collect()))
            }
            _ => None,
        };
        recorder.carried.mutables().for_each(|mutable| drop(mutable.replace_with(|value| plain(value))));
        if end.is_none() {
            recorder.trips.clear();
        }
        if !is_recording {
            recorder.recorded = 1;
            recorder.end_attempt(done, false);
        }
        Ok(end)
    }

    /// Gives how many trips were replayed after the `first` that were done before.
    fn replay(
        &mut self,
        mut cycle: Cycle,
        carried: &Carried,
        counters: Counters,
        replayed: &mut dyn FnMut(&mut Self, u64),
        first: u64,
        span: Span,
    ) -> Result<u64> {
        self.runtime(span, |runtime| runtime.patiently(|runtime| runtime.sync()))?;
        let mut ending = Ok(());
        while ending.is_ok() && !self.launcher.state.interrupt.is_raised() {
            ending = cycle.replay_slice(counters, &mut self.launcher.state.runtime);
            replayed(self, first + cycle.done);
        }
        let done = cycle.done;
        let values = cycle.end().ok_or_else(|| Diagnostic::bug("a replayed loop has lost a vector"))?;
        carried
            .mutables()
            .zip(values)
            .try_for_each(|(mutable, value)| self.set_mutable(&mutable, value, span).map(drop))?;
        let Err(Ending::Failed(mut error)) = ending else {
            self.failed_waits = self.launcher.state.runtime.counts.failed_waits;
            return Ok(done);
        };
        if let spoc_runtime::Error::Fault(failed) = &mut error
            && let Some(record) = (&*failed.tag as &dyn Any).downcast_ref::<LaunchRecord>()
        {
            let mut record = record.clone();
            record.trips[self.launcher.trips.len() - 1].done = first + done;
            failed.tag = Rc::new(record);
        }
        Err(Error::Runtime(error, span))
    }
}
