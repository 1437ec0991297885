//! An axis that can show any finite values. It scales them by a power of ten, so that computing its ticks cannot
//! overflow.

use std::ops::Range;

use sarek::format::general;

/// The least and greatest of some values.
#[derive(Clone, Copy, Debug)]
pub struct Extent(pub f64, pub f64);

impl Extent {
    pub const NONE: Extent = Extent(f64::INFINITY, f64::NEG_INFINITY);

    pub fn with(self, other: Extent) -> Extent {
        Extent(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn overlaps(self, other: Extent) -> bool {
        self.0 <= other.1 && other.0 <= self.1
    }

    /// Returns the extent of those values that an axis can show: the finite ones, and on a log scale only the positive.
    pub fn of(values: impl IntoIterator<Item = f64>, is_log: bool) -> Extent {
        let shown = values.into_iter().filter(|value| value.is_finite() && (!is_log || *value > 0.0));
        shown.fold(Extent::NONE, |all, value| all.with(Extent(value, value)))
    }
}

#[derive(Clone, Default)]
pub enum Ticks {
    #[default]
    Any,
    Whole,
    Named(Vec<(f64, String)>),
}

pub(crate) struct Axis {
    is_log: bool,
    /// The axis's power of ten, split into two factors because the whole power might not fit in a float.
    units: [f64; 2],
    /// The value that the axis counts from. It is 0 unless the values differ only in their last digits.
    pub origin: f64,
    range: Range<f64>,
}

/// The multiples within a range of the least step, 1, 2 or 5 times a power of ten, that gives at most `most` of them.
fn round_numbers(Range { start, end }: Range<f64>, most: usize) -> Vec<f64> {
    let least_power = ((end - start) / most as f64).log10().floor() as i32;
    let steps = (least_power..least_power.saturating_add(3))
        .flat_map(|power| [1.0, 2.0, 5.0].map(|own| own * 10_f64.powi(power)));
    let multiples = steps.map(|step| (step, (start / step - 1e-9).ceil(), (end / step + 1e-9).floor()));
    let fitting = multiples.filter(|(_, first, last)| last - first < most as f64).take(1);
    fitting
        .flat_map(|(step, first, last)| (0..(last - first + 1.0) as usize).map(move |at| (first + at as f64) * step))
        .collect()
}

impl Axis {
    /// Makes an axis that covers an extent. `padding` is the share of the range to add at each end.
    pub fn new(Extent(low, high): Extent, is_log: bool, padding: f64) -> Axis {
        let is_narrow = !is_log && low < high && high - low < high.abs() * 1e-5;
        let origin = if is_narrow { low } else { 0.0 };
        let magnitude = (low - origin).abs().max((high - origin).abs());
        let mut axis = Axis { is_log, units: [1.0; 2], origin, range: -1.0..1.0 };
        if low <= high && magnitude > 0.0 {
            let exponent = magnitude.log10().floor() as i32;
            axis.units = [exponent / 2, exponent - exponent / 2].map(|half| 10_f64.powi(half));
            let (low, high) = (axis.position(low), axis.position(high));
            let margin = if low == high { 1.0 } else { (high - low) * padding };
            axis.range = low - margin..high + margin;
        }
        axis
    }

    fn position(&self, value: f64) -> f64 {
        if self.is_log { value.max(0.0).log10() } else { (value - self.origin) / self.units[0] / self.units[1] }
    }

    /// Its length in its own values, or in powers of ten.
    pub fn span(&self) -> f64 {
        let unit = if self.is_log { 1.0 } else { self.units[0] * self.units[1] };
        ((self.range.end - self.range.start) * unit).clamp(1e-300, 1e300)
    }

    pub fn shows(&self, Extent(low, high): Extent) -> bool {
        low <= high && (!self.is_log || high > 0.0)
    }

    /// Returns a value's position, where the axis runs from 0 to 1. A value beyond the axis gets a position outside
    /// that range, but a bounded one.
    pub fn reach(&self, value: f64) -> f64 {
        ((self.position(value) - self.range.start) / (self.range.end - self.range.start)).clamp(-1e4, 1e4)
    }

    pub fn share(&self, value: f64) -> f64 {
        self.reach(value).clamp(0.0, 1.0)
    }

    /// Chooses up to about `most` ticks. Returns each one's position from 0 to 1, and its label.
    pub fn ticks(&self, kind: &Ticks, most: usize) -> Vec<(f64, String)> {
        let Range { start, end } = self.range;
        let even = |range: Range<f64>| round_numbers(range, most.max(2));
        let labelled = |value: f64| (self.share(value), general(value, 8));
        match kind {
            Ticks::Named(all) => {
                let all: Vec<_> =
                    all.iter().filter(|(value, _)| (-1e-9..=1.0 + 1e-9).contains(&self.reach(*value))).collect();
                let kept = all.iter().step_by(all.len().div_ceil(most.max(1)).max(1));
                kept.map(|(value, name)| (self.share(*value), name.clone())).collect()
            }
            _ if self.is_log && end - start < 1.0 => {
                let unit = 10_f64.powf(start.floor());
                let ticks = even(10_f64.powf(start - start.floor())..10_f64.powf(end - start.floor()));
                ticks.into_iter().map(|tick| labelled(tick * unit)).collect()
            }
            _ if self.is_log => {
                let factors = if (end - start) * 3.0 <= most as f64 + 1.0 { &[1.0, 2.0, 5.0][..] } else { &[1.0] };
                let decades =
                    (start.floor() as i32..=end as i32).step_by(((end - start) / most as f64).ceil() as usize);
                let values = decades.flat_map(|power| factors.iter().map(move |factor| factor * 10_f64.powi(power)));
                values.filter(|value| (start..=end).contains(&value.log10())).map(labelled).collect()
            }
            _ => {
                let label = |position: f64| {
                    let value = if position.abs() < 1e-12 { 0.0 } else { position * self.units[0] * self.units[1] };
                    let text = match kind {
                        Ticks::Whole if (value - value.round()).abs() > 1e-6 * value.abs().max(1.0) => return None,
                        Ticks::Whole => format!("{value:.0}"),
                        _ => general(value, 8),
                    };
                    value.is_finite().then(|| ((position - start) / (end - start), text))
                };
                even(start..end).into_iter().filter_map(label).collect()
            }
        }
    }
}
