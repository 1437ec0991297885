//! Timing work that leaves no trace, for benchmarks and profiles.

use std::time::{Duration, Instant};

use sarek::Span;
use spoc_runtime::{KernelTime, Placement};

use super::evaluator::Evaluator;
use crate::error::Result;

const MOST_REPEATS: usize = 500;
/// Once each of these times has passed, the number of repeats beside it is enough, even if the median is not steady.
const PATIENCE: [(Duration, usize); 2] = [(Duration::from_millis(400), 7), (Duration::from_secs(3), 3)];
/// The median is steady when its 95% confidence interval is within this share of it.
const STEADY: f64 = 0.01;

/// The times of a piece of work, and what one repeat of it does.
pub struct Measured {
    /// The time of each repeat, in rising order. There is at least one.
    milliseconds: Vec<f64>,
    pub bytes: u64,
    pub launches: u64,
}

impl Measured {
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.milliseconds.len() - 1) as f64;
        let [below, above] = [place.floor(), place.ceil()].map(|at| self.milliseconds[at as usize]);
        below + (above - below) * place.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn repeats(&self) -> usize {
        self.milliseconds.len()
    }

    /// Whether the median is known to within `STEADY`. The confidence interval comes from order statistics, so it holds
    /// for any distribution.
    pub fn is_steady(&self) -> bool {
        let reach = (1.0 / (self.repeats() as f64).sqrt()).min(0.5);
        self.repeats() >= 11 && self.quantile(0.5 + reach) - self.quantile(0.5 - reach) <= 2.0 * STEADY * self.median()
    }
}

impl Evaluator<'_, '_> {
    /// Runs `work` with its launches kept out of the cell's timings and output. Returns its result and their times.
    pub(super) fn unrecorded<T>(
        &mut self,
        span: Span,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<KernelTime>)> {
        self.runtime(span, |runtime| runtime.sync())?;
        self.launcher.report_printed();
        let (mut record, outer) = (vec![], (self.launcher.is_unrecorded, self.launcher.is_muted));
        (self.launcher.is_unrecorded, self.launcher.is_muted) = (true, true);
        self.launcher.state.runtime.swap_record(&mut record);

        let result = work(self).and_then(|value| self.runtime(span, |runtime| runtime.sync()).map(|()| value));

        // What the work has printed is dropped.
        self.launcher.state.runtime.take_printed();
        self.launcher.state.runtime.swap_record(&mut record);
        (self.launcher.is_unrecorded, self.launcher.is_muted) = outer;
        Ok((result?, record.into_iter().flat_map(|timings| timings.kernels).collect()))
    }

    /// Times a piece of work. It runs once to warm up, and then repeatedly, each time from the same vectors and with
    /// empty caches.
    pub fn measure_repeats(
        &mut self,
        placement: Placement,
        span: Span,
        mut once: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Measured> {
        self.launcher.state.runtime.begin_trial(placement);
        let mut repeat = |this: &mut Self| {
            this.step(span)?;
            let run = |this: &mut Self| this.runtime(span, |runtime| runtime.restart_trial()).and_then(|()| once(this));
            this.unrecorded(span, run).map(|((), kernels)| kernels)
        };
        let measured = repeat(self).and_then(|first| {
            let (bytes, launches) =
                first.iter().fold((0, 0), |sums, own| (sums.0 + own.footprint, sums.1 + own.launches));
            let (mut measured, began) = (Measured { milliseconds: vec![], bytes, launches }, Instant::now());
            loop {
                let time: f64 = repeat(self)?.iter().map(|kernel| kernel.milliseconds).sum();
                measured.milliseconds.insert(measured.milliseconds.partition_point(|own| *own < time), time);
                let is_late =
                    PATIENCE.iter().any(|(time, enough)| began.elapsed() > *time && measured.repeats() >= *enough);
                if is_late || measured.is_steady() || measured.repeats() == MOST_REPEATS {
                    return Ok(measured);
                }
            }
        });
        self.launcher.state.runtime.end_trial();
        measured
    }
}
