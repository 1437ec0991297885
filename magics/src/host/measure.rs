//! Timing work that leaves no trace, for `%%bench` and `--profile`.

use std::time::{Duration, Instant};

use sarek::types::{Head, Type};

use sarek::{Scalar, ScalarType, Span};
use spoc_runtime::KernelTime;

use super::reduce::typed;
use super::vectors::element_of;
use super::{Host, Ran, scalar};
use crate::watch::Peaks;

const MOST_REPEATS: usize = 500;
/// After each of these times, this many repeats are enough, steady or not.
const PATIENCE: [(Duration, usize); 2] = [(Duration::from_millis(400), 7), (Duration::from_secs(3), 3)];
/// The median is steady when its 95% confidence interval is within this share of it.
const STEADY: f64 = 0.01;

pub(crate) struct Measured {
    /// In rising order, and never empty.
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

    /// The interval comes from order statistics, so it holds for any distribution.
    pub fn is_steady(&self) -> bool {
        let reach = (1.0 / (self.repeats() as f64).sqrt()).min(0.5);
        self.repeats() >= 11 && self.quantile(0.5 + reach) - self.quantile(0.5 - reach) <= 2.0 * STEADY * self.median()
    }
}

impl Host<'_, '_> {
    /// Keeps the work's launches out of the cell's timings and output, and gives their times.
    pub(super) fn apart<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Ran<T>) -> Ran<(T, Vec<KernelTime>)> {
        self.runtime(span, |runtime| runtime.sync())?;
        self.session.show_printed();
        let (mut record, mut modes) = (vec![], [true; 3]);
        let mut exchange = |this: &mut Self| {
            let runtime = &mut this.session.notebook.runtime;
            runtime.swap_record(&mut record);
            let own = [&mut runtime.times_launches, &mut this.is_apart, &mut this.session.screen.is_muted];
            own.into_iter().zip(&mut modes).for_each(|(own, other)| std::mem::swap(own, other));
        };
        exchange(self);
        let result = work(self).and_then(|value| self.runtime(span, |runtime| runtime.sync()).map(|()| value));
        self.session.show_printed();
        exchange(self);
        Ok((result?, record.into_iter().flat_map(|timings| timings.kernels).collect()))
    }

    /// After a run to warm up, repeats it from the same vectors and with empty caches.
    pub fn measure_repeats(&mut self, span: Span, mut once: impl FnMut(&mut Self) -> Ran<()>) -> Ran<Measured> {
        self.session.notebook.runtime.begin_trial();
        let mut repeat = |this: &mut Self| {
            this.step(span)?;
            let run = |this: &mut Self| this.runtime(span, |runtime| runtime.restart_trial()).and_then(|()| once(this));
            this.apart(span, run).map(|((), kernels)| kernels)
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
        self.session.notebook.runtime.end_trial();
        measured
    }

    /// Of the selected device, measured once for each type of float.
    pub(super) fn peaks(&mut self, float: ScalarType, span: Span) -> Ran<Peaks> {
        let device = self.runtime(span, |runtime| runtime.selected())?;
        if let Some(known) = self.session.notebook.peaks.get(&(device.selector(), float)) {
            return Ok(*known);
        }
        self.session.screen.activity.set(format!("measuring the peaks of {}", device.name));
        let [streamed, crunched]: [u64; 2] = if device.is_gpu { [1 << 26, 1 << 24] } else { [1 << 24, 1 << 18] };
        let floats = Type::buffer(Head::VectorSpace, Type::Scalar(ScalarType::F32));
        let length = streamed.min(device.limits.memory_bytes / 64);
        let (source, _) = self.apart(span, |this| this.new_vector(element_of(&floats), (length, None), true, span))?;

        let factor_and_count =
            vec![typed(Scalar::float(float, 0.5)), typed(Scalar::integer(ScalarType::I64, crunched as i64))];
        let mut rate = |name, arguments: Vec<_>| {
            let mut amount = 0.0;
            let once = |this: &mut Self| {
                this.call_library(name, arguments.clone(), span).map(|own| amount = scalar(&own).to_f64())
            };
            let quickest = self.measure_repeats(span, once)?.quantile(0.0);
            Ran::Ok(amount / quickest.max(1e-6) / 1e6)
        };
        let peaks =
            Peaks { memory: rate("stream", vec![(floats, source)])?, arithmetic: rate("crunch", factor_and_count)? };
        Ok(*self.session.notebook.peaks.entry((device.selector(), float)).or_insert(peaks))
    }
}
