//! Making a chart's series from vectors, which have usually been reduced to the statistics of a grid of cells.

use std::ops::Range;

use sarek::diagnostic::counted;
use sarek::format::general;

use crate::axis::Extent;
use crate::chart::{Colours, Marks, Patch, Series};
use crate::marks::BAR_SHARE;
use crate::scene::WIDTH;
use crate::statistics::{Statistics, cell_start};

/// Returns how many cells to reduce a line to. A line with its own x values may wind back, and so needs more.
pub fn cells_for_line(length: usize, has_x: bool) -> usize {
    length.min(WIDTH as usize * if has_x { 12 } else { 1 })
}

pub(crate) fn described(marks: Marks, what: String, found: &Statistics) -> Series {
    let range = (found.finite > 0).then(|| format!(" from {} to {}", general(found.low, 6), general(found.high, 6)));
    let remark = match found.left_out() {
        Some(what) => Some(format!("left out: {what}")),
        None => (found.finite == 0).then(|| "there are no elements".into()),
    };
    Series { remark, ..Series::new(marks, what + &range.unwrap_or_default()) }
}

/// Each cell of these elements of a vector keeps its least and greatest value, so that a spike shows.
pub fn patches(cells: &[Statistics], xs: Option<&[Statistics]>, elements: &Range<usize>) -> Vec<Patch> {
    let patch = |(number, cell): (usize, &Statistics)| {
        let start = |number| elements.start + cell_start(number, cells.len(), elements.len());
        let middle = (start(number) + start(number + 1) - 1) as f64 / 2.0;
        let x = xs.map_or(Extent(middle, middle), |all| Extent(all[number].low, all[number].high));
        Patch { x, y: Extent(cell.low, cell.high), value: (cell.nans + cell.infinities) as f64 }
    };
    cells.iter().enumerate().map(patch).collect()
}

/// The elements whose patches are within some limits of x, with a patch more on each side for the line to come from.
pub fn elements_in_sight(patches: &[Patch], elements: &Range<usize>, limits: Extent) -> Range<usize> {
    let is_seen = |pair: &[Patch]| pair[0].x.with(pair[1].x).overlaps(limits);
    let start = |number| elements.start + cell_start(number, patches.len(), elements.len());
    let seen = patches.windows(2).position(is_seen).zip(patches.windows(2).rposition(is_seen));
    seen.map_or(elements.clone(), |(first, last)| start(first)..start(last + 2))
}

/// `all` is of the whole vector, of which the patches may be a part.
pub fn line(patches: Vec<Patch>, all: &Statistics, length: usize) -> Series {
    described(Marks::Line(patches), format!("line of {}", counted(length, "value")), all)
}

/// A bar for each value, at 0, 1 and so on.
pub fn plain_bars(values: &[f64], all: &Statistics) -> Series {
    let bar = |(at, value): (usize, &f64)| {
        let y = if value.is_finite() { Extent(value.min(0.0), value.max(0.0)) } else { Extent(0.0, 0.0) };
        Patch { x: Extent(at as f64 - BAR_SHARE / 2.0, at as f64 + BAR_SHARE / 2.0), y, value: 0.0 }
    };
    described(Marks::Bars(values.iter().enumerate().map(bar).collect()), counted(values.len(), "bar"), all)
}

fn of_points(marks: Marks, shown: u64, all: u64, colours: Option<(Extent, bool)>) -> Series {
    let remark = match all - shown {
        0 => (all == 0).then(|| "there are no points".into()),
        lost => Some(format!("left out: {} that no axis can show", counted(lost, "point"))),
    };
    let what = if matches!(marks, Marks::Points(_)) { "scatter" } else { "density" };
    let colours = colours.map(|(extent, is_log)| Colours { palette: Default::default(), extent, is_log });
    Series { remark, colours, ..Series::new(marks, format!("{what} of {}", counted(all, "point"))) }
}

pub fn points([xs, ys]: [&[f64]; 2], colours: Option<&[f64]>, is_log: [bool; 2]) -> Series {
    let shows = |value: f64, axis: usize| value.is_finite() && (!is_log[axis] || value > 0.0);
    let shown = (0..xs.len()).filter(|at| shows(xs[*at], 0) && shows(ys[*at], 1));
    let all: Vec<_> =
        shown.map(|at| Patch { value: colours.map_or(0.0, |own| own[at]), ..Patch::point(xs[at], ys[at]) }).collect();
    let (count, extent) = (all.len() as u64, colours.map(|own| (Extent::of(own.iter().copied(), false), false)));
    of_points(Marks::Points(all), count, xs.len() as u64, extent)
}

/// Divides an axis into equal cells. On a logarithmic axis, `ends` holds logarithms.
#[derive(Clone, Copy)]
pub struct Ruler {
    pub is_log: bool,
    pub ends: Extent,
    pub cells: usize,
}

impl Ruler {
    /// Makes a ruler that covers an extent. If the values are all equal, or there are none, it is given some width
    /// anyway.
    pub fn over(Extent(low, high): Extent, is_log: bool, cells: usize) -> Ruler {
        let margin = if low < high { 0.0 } else { (low.abs() * 1e-3).max(0.5) };
        Ruler { is_log, ends: if low <= high { Extent(low - margin, high + margin) } else { Extent(0.0, 1.0) }, cells }
    }

    fn cell(&self, number: usize) -> Extent {
        let [from, to] = [number, number + 1].map(|edge| {
            let share = edge as f64 / self.cells as f64;
            let place = self.ends.0 * (1.0 - share) + self.ends.1 * share;
            if self.is_log { 10_f64.powf(place) } else { place }
        });
        Extent(from, to)
    }
}

/// Makes a density plot. A cell is coloured by its number of points, or by their mean colour if `sums` is given.
pub fn density(counts: &[f64], sums: Option<&[f64]>, [across, up]: [Ruler; 2], length: u64) -> Series {
    let patch = |at: usize| {
        let value = sums.map_or(counts[at], |sums| sums[at] / counts[at]);
        Patch { x: across.cell(at % across.cells), y: up.cell(at / across.cells), value }
    };
    let all: Vec<_> = (0..counts.len()).filter(|at| counts[*at] > 0.0).map(patch).collect();
    let extent = Extent::of(all.iter().map(|own| own.value), false);
    let is_log = sums.is_none() && extent.1 > 30.0 * extent.0;
    of_points(Marks::Patches(all), counts.iter().sum::<f64>() as u64, length, Some((extent, is_log)))
}

pub fn bars(counts: &[f64], ruler: Ruler, found: &Statistics) -> Series {
    let all =
        counts.iter().enumerate().map(|(at, count)| Patch { x: ruler.cell(at), y: Extent(0.0, *count), value: 0.0 });
    let (total, Extent(low, high)) = (counts.iter().sum::<f64>(), ruler.cell(0).with(ruler.cell(counts.len() - 1)));
    let what = format!(
        "histogram of {} in {} from {} to {}",
        counted(total, "value"),
        counted(counts.len(), "bin"),
        general(low, 6),
        general(high, 6)
    );
    let outside = Some(found.finite as f64 - total)
        .filter(|count| *count > 0.0)
        .map(|count| format!("{count} outside the range"));
    let unfit = if ruler.is_log { found.not_logarithms() } else { found.left_out() };
    let left_out: Vec<_> = unfit.into_iter().chain(outside).collect();
    let remark = (!left_out.is_empty()).then(|| format!("left out: {}", left_out.join(" and ")));
    Series { remark, ..Series::new(Marks::Patches(all.collect()), what) }
}
