//! Series from vectors, which come as the statistics of a grid of cells.

use sarek::diagnostic::counted;
use sarek::format::general;

use super::axis::{Axis, Extent};
use super::canvas::WIDTH;
use super::chart::{Colours, Marks, Patch, Pixels, Raster, Series};
use super::layout::image_size;
use crate::statistics::{Statistics, cell_start};

/// The rows and columns of cells that a matrix needs.
pub(crate) fn cells_for_image(shape: [usize; 2]) -> [usize; 2] {
    let [width, height] = image_size(shape);
    [shape[0].min(height), shape[1].min(width)]
}

pub(crate) fn cells_for_line(length: usize) -> usize {
    length.min(WIDTH as usize)
}

fn described(marks: Marks, what: String, found: &Statistics) -> Series {
    let range = (found.finite > 0).then(|| format!(" from {} to {}", general(found.low, 6), general(found.high, 6)));
    let remark = match found.left_out() {
        Some(what) => Some(format!("left out: {what}")),
        None => (found.finite == 0).then(|| "there are no elements".into()),
    };
    Series { remark, ..Series::new(marks, what + &range.unwrap_or_default()) }
}

/// Each cell keeps its least and greatest value, so a spike shows.
pub(crate) fn line(cells: &[Statistics], length: usize) -> Series {
    let patch = |(number, cell): (usize, &Statistics)| {
        let middle =
            (cell_start(number, cells.len(), length) + cell_start(number + 1, cells.len(), length) - 1) as f64 / 2.0;
        Patch { x: Extent(middle, middle), y: Extent(cell.low, cell.high), value: (cell.nans + cell.infinities) as f64 }
    };
    let marks = Marks::Line(cells.iter().enumerate().map(patch).collect());
    described(marks, format!("line of {}", counted(length, "value")), &Statistics::of_all(cells))
}

/// Each cell shows its mean, or a spike in it.
pub(crate) fn image(found: &[Statistics], shape: [usize; 2], cells: [usize; 2]) -> Series {
    let all = Statistics::of_all(found);
    let extent = Extent(all.low, all.high);
    let axis = Axis::new(extent, false, 0.0);
    let value = |cell: &Statistics| {
        let is_spike = |end: &f64| cell.finite > 1 && (axis.share(*end) - axis.share(cell.mean())).abs() > 0.7;
        [cell.high, cell.low].into_iter().find(is_spike).unwrap_or(cell.mean())
    };
    let marks = Marks::Image(Raster { shape, cells, pixels: Pixels::Values(found.iter().map(value).collect()) });
    let colours = Some(Colours { palette: Default::default(), extent, is_log: false });
    Series { colours, ..described(marks, format!("image of {} × {} values", shape[0], shape[1]), &all) }
}
