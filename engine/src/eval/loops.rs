//! Loops in host code, and the progress of the outermost.

use std::time::{Duration, Instant};

use sarek::lower::Failure;
use sarek::tree::{For, Node, Pattern};
use sarek::value::Value;
use sarek::{Diagnostic, Span};
use spoc_runtime::Milestone;

use super::evaluator::Evaluator;
use super::frame::Frame;
use super::replay::{LEAST_TRIPS_LEFT, Recorder};
use crate::error::Result;
use crate::front_end::{Event, Loop};
use crate::launch::{Counter, LoopTrip};
use crate::plan::Trigger;
use crate::value::scalar;

/// A loop has a milestone after each such share of its trips, or sooner if the host itself is slow.
const MILESTONES_IN_A_LOOP: u64 = 100;
const MOST_TIME_APART: Duration = Duration::from_millis(100);
/// Quick trips would be slowed by a look at the clock after each.
const MOST_TRIPS_UNTIMED: u64 = 16;

struct Followed {
    of: Loop,
    /// The trips and the time at the latest milestone.
    latest: (u64, Instant),
}

enum Header<'a> {
    While(&'a Node),
    For { pattern: &'a Pattern, counter: Counter, trips: u64 },
}

impl Header<'_> {
    fn trips(&self) -> Option<u64> {
        if let Header::For { trips, .. } = self { Some(*trips) } else { None }
    }

    fn counter(&self) -> Option<&Counter> {
        if let Header::For { counter, .. } = self { Some(counter) } else { None }
    }
}

impl Evaluator<'_, '_> {
    pub(super) fn while_loop(&mut self, [condition, body]: &[Node; 2], span: Span, frame: &mut Frame) -> Result<()> {
        self.repeat(&Header::While(condition), body, span, frame)
    }

    pub(super) fn for_loop(&mut self, the_loop: &For, span: Span, frame: &mut Frame) -> Result<()> {
        let bounds = self.known_nodes(&the_loop.bounds, frame)?;
        let (first, last, step) = (scalar(&bounds[0])?, scalar(&bounds[1])?.to_i64(), scalar(&bounds[2])?.to_i64());
        if step < 1 {
            return self.fail(Diagnostic::error(the_loop.bounds[2].span, Failure::Step.describe([step, 0])));
        }
        let is_empty = if the_loop.downward { first.to_i64() < last } else { first.to_i64() > last };
        let trips = if is_empty { 0 } else { (first.to_i64().abs_diff(last) / step as u64).saturating_add(1) };
        let (pattern, step) = (&the_loop.counter, if the_loop.downward { -step } else { step });
        let counter = Counter { name: pattern.name().cloned(), first, step };
        self.repeat(&Header::For { pattern, counter, trips }, &the_loop.body, span, frame)
    }

    fn repeat(&mut self, header: &Header, body: &Node, span: Span, frame: &mut Frame) -> Result<()> {
        if span.is_library() {
            let mut done = 0;
            while self.make_trip(header, done, false, body, span, frame)? {
                done += 1;
            }
            return Ok(());
        }
        let is_outermost = !self.is_in_a_loop && !self.launcher.is_unrecorded;
        let mut followed =
            (is_outermost && header.trips().is_none_or(|trips| trips > 1)).then(|| self.follow(header.trips(), span));
        self.launcher.trips.push(LoopTrip { span, counter: header.counter().cloned(), done: 0 });
        let outcome = self.make_trips(header, body, span, frame, &mut followed);
        self.launcher.trips.pop();
        if outcome.map(|()| followed.is_some())? {
            self.is_in_a_loop = false;
            let milestone = self.runtime(span, |runtime| runtime.milestone(true))?;
            self.launcher.progress.advance(milestone, None);
        }
        Ok(())
    }

    fn make_trips(
        &mut self,
        header: &Header,
        body: &Node,
        span: Span,
        frame: &mut Frame,
        followed: &mut Option<Followed>,
    ) -> Result<()> {
        let mut recorder = Recorder::new(self.launcher.state.replayed_loops.remove(&span));
        let (mut done, trips) = (0, header.trips());
        let counter =
            |done| trips.is_none_or(|trips| done < trips).then(|| header.counter().map(|own| own.after(done)));
        loop {
            self.launcher.trips.last_mut().into_iter().for_each(|own| own.done = done);
            self.begin_trip(&mut recorder, done, trips.is_none_or(|trips| trips - done >= LEAST_TRIPS_LEFT), span)?;
            if !self.make_trip(header, done, recorder.is_recording(), body, span, frame)? {
                break;
            }
            done += 1;
            followed.iter_mut().try_for_each(|own| self.count_trip(own, done, span))?;
            let mut replayed =
                |this: &mut Self, done| followed.iter_mut().for_each(|own| this.pass(own, Milestone::default(), done));
            self.end_trip(&mut recorder, &mut done, &counter, &mut replayed, span)?;
        }
        if recorder.is_recording() {
            self.drop_tape();
        }
        Ok(())
    }

    /// Says whether there was a trip to make after `done`.
    fn make_trip(
        &mut self,
        header: &Header,
        done: u64,
        is_recorded: bool,
        body: &Node,
        span: Span,
        frame: &mut Frame,
    ) -> Result<bool> {
        match header {
            Header::While(condition) if !self.holds(condition, frame)? => return Ok(false),
            Header::While(_) => {}
            Header::For { trips, .. } if done == *trips => return Ok(false),
            Header::For { pattern, counter, .. } => {
                let value = Value::Scalar(counter.after(done));
                let tape = self.launcher.tape.as_mut().filter(|_| is_recorded);
                frame.bind(pattern, if let Some(tape) = tape { tape.follow_counter(value) } else { value });
            }
        }
        self.step(span)?;
        self.node(body, frame)?;
        if !body.span.is_library() {
            self.store_due(Trigger::EndOfTrip)?;
        }
        Ok(true)
    }

    fn follow(&mut self, trips: Option<u64>, span: Span) -> Followed {
        let of = Loop { line: self.launcher.state.sources.excerpt(span).line_number, trips, began: Instant::now() };
        self.is_in_a_loop = true;
        self.launcher.progress.advance(Milestone::default(), Some((of, 0)));
        self.launcher.report(Event::Progress(&self.launcher.progress));
        Followed { of, latest: (0, of.began) }
    }

    fn count_trip(&mut self, followed: &mut Followed, done: u64, span: Span) -> Result<()> {
        let (done_before, when) = followed.latest;
        let since = done - done_before;
        let is_timed = since <= MOST_TRIPS_UNTIMED || since.is_multiple_of(MOST_TRIPS_UNTIMED);
        if since > followed.of.trips.unwrap_or(done) / MILESTONES_IN_A_LOOP
            || is_timed && when.elapsed() > MOST_TIME_APART
        {
            let milestone = self.runtime(span, |runtime| runtime.milestone(done_before == 0))?;
            self.pass(followed, milestone, done);
        }
        Ok(())
    }

    fn pass(&mut self, followed: &mut Followed, milestone: Milestone, done: u64) {
        self.launcher.progress.advance(milestone, Some((followed.of, done)));
        followed.latest = (done, Instant::now());
    }
}
