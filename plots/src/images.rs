//! Making a series from a matrix, or from the slices of a vector that has more axes.

use rayon::prelude::*;

use crate::axis::{Axis, Extent};
use crate::chart::{Colours, Marks, Pixels, Raster, Series};
use crate::gallery::Gallery;
use crate::layout::image_size;
use crate::slicing::{Matrices, Slicing};
use crate::statistics::Statistics;
use crate::vectors::described;

/// A value is a spike if it is this share of the colour scale away from the mean of its cell.
const SPIKE: f64 = 0.7;

/// Says which parts of a vector are drawn and how finely, so that the caller can reduce the vector to just that.
pub struct ImagePlan {
    pub matrices: Matrices,
    /// How many rows and columns of cells each matrix is to be reduced to.
    pub cells: [usize; 2],
    /// How many slices the vector has, which may be more than are drawn.
    slices: usize,
    gallery: Option<Gallery>,
    /// As in `Raster`, if the user has given it.
    pub place: Option<[f64; 4]>,
}

impl ImagePlan {
    /// Plans an image whose cells are at least `pixels_each` pixels wide.
    pub fn new(slicing: &Slicing, pixels_each: usize) -> ImagePlan {
        let (shape, slices) = (slicing.shape(), slicing.groups().iter().product());
        let gallery = (slices > 1).then(|| Gallery::of(slicing));
        let [width, height] =
            gallery.as_ref().map_or(image_size(shape), |own| own.tile).map(|size| size.div_ceil(pixels_each));
        let matrices = slicing.matrices(gallery.as_ref().map_or(&[0], |own| &own.slices));
        ImagePlan { matrices, cells: [shape[0].min(height), shape[1].min(width)], slices, gallery, place: None }
    }

    pub fn leaves_slices_out(&self) -> bool {
        self.matrices.starts.len() < self.slices
    }

    /// Makes an image from the statistics of its cells, and those of the whole vector. With `is_log`, both are of the
    /// values' logarithms. A cell shows its mean, unless it has a spike.
    pub fn of_numbers(&self, cells: &[Statistics], mut all: Statistics, is_log: bool) -> Series {
        let plain = |value: f64| if is_log && value.is_finite() { 10_f64.powf(value).min(f64::MAX) } else { value };
        let axis = Axis::new(Extent(all.low, all.high), false, 0.0);
        let value = |cell: &Statistics| {
            let is_spike = |end: &f64| cell.finite > 1 && (axis.share(*end) - axis.share(cell.mean())).abs() > SPIKE;
            plain([cell.high, cell.low].into_iter().find(is_spike).unwrap_or(cell.mean()))
        };
        let marks = self.marks(Pixels::Values(cells.par_iter().map(value).collect()));

        (all.low, all.high) = (plain(all.low), plain(all.high));
        let series = described(marks, self.description("image", "values"), &all);
        let left_out =
            if is_log { all.not_logarithms().map(|what| format!("left out: {what}")) } else { series.remark };
        let remark = self.remark().into_iter().chain(left_out).reduce(|first, second| format!("{first}; {second}"));
        let colours = Some(Colours { palette: Default::default(), extent: Extent(all.low, all.high), is_log });
        Series { colours, remark, ..series }
    }

    /// Makes an image from the red, green and blue of each cell.
    pub fn of_colours(&self, cells: &[u8]) -> Series {
        let marks = self.marks(Pixels::Colours(cells.as_chunks().0.to_vec()));
        Series { remark: self.remark(), ..Series::new(marks, self.description("picture", "pixels")) }
    }

    fn marks(&self, pixels: Pixels) -> Marks {
        let [rows, cols] = self.matrices.shape.map(|size| size as f64 - 0.5);
        let (place, is_placed) = (self.place.unwrap_or([-0.5, cols, rows, -0.5]), self.place.is_some());
        let raster = Raster { shape: self.matrices.shape, cells: self.cells, pixels, place, is_placed };
        match self.gallery.clone() {
            Some(gallery) => Marks::Slices(raster, gallery),
            None => Marks::Image(raster),
        }
    }

    fn description(&self, single: &str, elements: &str) -> String {
        let what = if self.slices == 1 { single.into() } else { format!("{} slices", self.slices) };
        format!("{what} of {} × {} {elements}", self.matrices.shape[0], self.matrices.shape[1])
    }

    fn remark(&self) -> Option<String> {
        self.leaves_slices_out().then(|| format!("showing {} of {} slices", self.matrices.starts.len(), self.slices))
    }
}
