//! Loops in host code, and the progress of the outermost.

use std::time::{Duration, Instant};

use sarek::lower::Failure;
use sarek::tree::{For, Node};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, Span};
use spoc_runtime::Milestone;

use super::evaluator::Evaluator;
use super::frame::Frame;
use crate::error::Result;
use crate::front_end::{Event, Loop};
use crate::plan::Trigger;
use crate::value::scalar;

/// A loop has a milestone after each such share of its trips, or sooner if the host itself is slow.
const MILESTONES_IN_A_LOOP: u64 = 100;
const MOST_TIME_APART: Duration = Duration::from_millis(100);
/// Quick trips would be slowed by a look at the clock after each.
const MOST_TRIPS_UNTIMED: u64 = 16;

struct Followed {
    of: Loop,
    done: u64,
    /// The trips and the time at the latest milestone.
    latest: (u64, Instant),
}

impl Evaluator<'_, '_> {
    pub(super) fn while_loop(&mut self, [condition, body]: &[Node; 2], span: Span, frame: &mut Frame) -> Result<()> {
        self.repeat(body, None, span, frame, |this, frame| this.holds(condition, frame))
    }

    pub(super) fn for_loop(&mut self, the_loop: &For, span: Span, frame: &mut Frame) -> Result<()> {
        let bounds = self.nodes(&the_loop.bounds, frame)?;
        let (first, last, step) = (scalar(&bounds[0])?, scalar(&bounds[1])?.to_i64(), scalar(&bounds[2])?.to_i64());
        let (ty, first) = (first.ty, first.to_i64());
        if step < 1 {
            return self.fail(Diagnostic::error(the_loop.bounds[2].span, Failure::Step.describe([step, 0])));
        }
        let (range, step) = if the_loop.downward { (last..=first, -step) } else { (first..=last, step) };
        let trips = if range.is_empty() { 0 } else { (first.abs_diff(last) / step.unsigned_abs()).saturating_add(1) };
        let mut counters =
            std::iter::successors(Some(first), |own| own.checked_add(step)).take_while(|own| range.contains(own));
        self.repeat(&the_loop.body, Some(trips), span, frame, |_, frame| {
            let counter = counters.next().map(|own| Value::Scalar(Scalar::integer(ty, own)));
            Ok(counter.map(|counter| frame.bind(&the_loop.counter, counter)).is_some())
        })
    }

    fn repeat(
        &mut self,
        body: &Node,
        trips: Option<u64>,
        span: Span,
        frame: &mut Frame,
        mut goes_on: impl FnMut(&mut Self, &mut Frame) -> Result<bool>,
    ) -> Result<()> {
        let is_outermost = !span.is_library() && !self.is_in_a_loop && !self.launcher.is_unrecorded;
        let mut followed = (is_outermost && trips.is_none_or(|trips| trips > 1)).then(|| self.follow(trips, span));
        while goes_on(self, frame)? {
            self.step(span)?;
            self.node(body, frame)?;
            if !body.span.is_library() {
                self.store_due(Trigger::EndOfTrip)?;
            }
            followed.iter_mut().try_for_each(|own| self.count_trip(own, span))?;
        }
        if followed.is_some() {
            self.is_in_a_loop = false;
            let milestone = self.runtime(span, |runtime| runtime.milestone(true))?;
            self.launcher.progress.advance(milestone, None);
        }
        Ok(())
    }

    fn follow(&mut self, trips: Option<u64>, span: Span) -> Followed {
        let of = Loop { line: self.launcher.state.sources.excerpt(span).line_number, trips, began: Instant::now() };
        self.is_in_a_loop = true;
        self.launcher.progress.advance(Milestone::default(), Some((of, 0)));
        self.launcher.report(Event::Progress(&self.launcher.progress));
        Followed { of, done: 0, latest: (0, of.began) }
    }

    fn count_trip(&mut self, followed: &mut Followed, span: Span) -> Result<()> {
        followed.done += 1;
        let (Followed { of, done, .. }, (done_before, when)) = (&*followed, followed.latest);
        let since = done - done_before;
        let is_timed = since <= MOST_TRIPS_UNTIMED || since.is_multiple_of(MOST_TRIPS_UNTIMED);
        if since > of.trips.unwrap_or(*done) / MILESTONES_IN_A_LOOP || is_timed && when.elapsed() > MOST_TIME_APART {
            let milestone = self.runtime(span, |runtime| runtime.milestone(done_before == 0))?;
            self.launcher.progress.advance(milestone, Some((*of, *done)));
            followed.latest = (*done, Instant::now());
        }
        Ok(())
    }
}
