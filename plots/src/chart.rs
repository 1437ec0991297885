//! What a plot holds. Every series in it has been reduced to about as many marks as there are pixels.

use std::rc::Rc;

use sarek::Name;
use sarek::format::general;

use crate::axis::{Axis, Extent, Ticks};
use crate::gallery::Gallery;
use crate::palette::Palette;

#[derive(Clone, Default)]
pub struct Captions {
    pub title: Option<Name>,
    pub x: Option<Name>,
    pub y: Option<Name>,
}

#[derive(Clone, Default)]
pub struct Chart {
    pub captions: Captions,
    /// `is_log` and `ticks` each have an entry for the x axis, and then one for the y axis.
    pub is_log: [bool; 2],
    pub ticks: [Ticks; 2],
    pub series: Vec<Series>,
    /// A fixed range for each axis. An axis with none is fitted to the series.
    pub extents: [Option<Extent>; 2],
    /// A remark on the whole chart, which is shown before those of the series.
    pub notice: Option<String>,
}

#[derive(Clone)]
pub struct Series {
    pub label: Option<Name>,
    pub marks: Rc<Marks>,
    /// How a mark's value maps to a colour, if the marks are coloured by value.
    pub colours: Option<Colours>,
    /// The series in words, for a reader who sees no picture.
    pub description: String,
    /// A note on the values that the series leaves out.
    pub remark: Option<String>,
}

#[derive(Clone)]
pub struct Colours {
    pub palette: Palette,
    pub extent: Extent,
    pub is_log: bool,
}

/// A rectangle, or a point if its ends are equal. One with a NaN among its ends is not drawn.
#[derive(Clone, Copy)]
pub struct Patch {
    pub x: Extent,
    pub y: Extent,
    pub value: f64,
}

pub enum Marks {
    /// A line that joins each patch to the next. A patch's value is the number of its elements that cannot be drawn.
    Line(Vec<Patch>),
    /// A line through each patch's value, inside a band that is as high as the patch.
    Band(Vec<Patch>),
    Points(Vec<Patch>),
    Patches(Vec<Patch>),
    Image(Raster),
    /// Small images side by side. The raster has the cells of one after those of another.
    Slices(Raster, Gallery),
}

pub struct Raster {
    /// `shape` is the rows and columns of the matrix, and `cells` is those of the grid that it was reduced to.
    pub shape: [usize; 2],
    pub cells: [usize; 2],
    pub pixels: Pixels,
}

pub enum Pixels {
    Values(Vec<f64>),
    Colours(Vec<[u8; 3]>),
}

impl Patch {
    pub fn point(x: f64, y: f64) -> Patch {
        Patch { x: Extent(x, x), y: Extent(y, y), value: 0.0 }
    }
}

impl Series {
    pub fn new(marks: Marks, description: String) -> Series {
        Series { label: None, marks: Rc::new(marks), colours: None, description, remark: None }
    }

    pub fn labelled(self, label: impl Into<Name>) -> Series {
        Series { label: Some(label.into()), ..self }
    }

    /// Returns both ends of every mark, along the x axis (0) or the y axis (1).
    fn ends(&self, axis: usize) -> Vec<f64> {
        match &*self.marks {
            Marks::Image(Raster { shape, .. }) => vec![-0.5, shape[1 - axis] as f64 - 0.5],
            Marks::Slices(..) => vec![],
            Marks::Line(all) | Marks::Band(all) | Marks::Points(all) | Marks::Patches(all) => {
                all.iter().map(|patch| [patch.x, patch.y][axis]).flat_map(|own| [own.0, own.1]).collect()
            }
        }
    }
}

impl Chart {
    pub(crate) fn image(&self) -> Option<&Raster> {
        self.series
            .iter()
            .find_map(|series| if let Marks::Image(raster) = &*series.marks { Some(raster) } else { None })
    }

    pub(crate) fn gallery(&self) -> Option<&Gallery> {
        self.series
            .iter()
            .find_map(|own| if let Marks::Slices(_, gallery) = &*own.marks { Some(gallery) } else { None })
    }

    /// Whether the chart has axes that other series can share. Slices side by side have none.
    pub fn has_axes(&self) -> bool {
        self.gallery().is_none()
    }

    /// Returns the colours of the last series that has any.
    pub(crate) fn colours(&self) -> Option<&Colours> {
        self.series.iter().rev().find_map(|series| series.colours.as_ref())
    }

    pub(crate) fn extent(&self, axis: usize) -> Extent {
        let has_image = self.image().is_some();
        let framing = self.series.iter().filter(|series| matches!(*series.marks, Marks::Image(_)) == has_image);
        self.extents[axis].unwrap_or_else(|| {
            Extent::of(framing.flat_map(|series| series.ends(axis)), self.is_log[axis] && !has_image)
        })
    }

    pub(crate) fn axis(&self, axis: usize) -> Axis {
        let has_image = self.image().is_some();
        let (mut extent, is_log) = (self.extent(axis), self.is_log[axis] && !has_image);
        // A log axis has no zero for bars to rise from, so it starts below the shortest bar.
        if is_log && axis == 1 && self.series.iter().any(|series| series.ends(axis).contains(&0.0)) {
            extent.0 /= 2.0;
        }
        Axis::new(extent, is_log, if has_image { 0.0 } else { [0.02, 0.05][axis] })
    }

    pub(crate) fn remark(&self) -> Option<String> {
        let mut remarks: Vec<_> = self.notice.iter().cloned().collect();
        remarks.extend(self.series.iter().filter_map(|series| series.remark.clone()));
        let is_lost = |axis: usize| {
            let mut lines =
                self.series.iter().filter(|series| axis == 0 || !matches!(*series.marks, Marks::Patches(_)));
            self.is_log[axis]
                && self.image().is_none()
                && lines.any(|series| series.ends(axis).iter().any(|end| *end <= 0.0))
        };
        remarks.extend((0..2).any(is_lost).then(|| "a log scale leaves out what is not above 0".into()));
        let bar = self.colours().map(|own| Axis::new(own.extent, own.is_log, 0.0));
        for (axis, name) in [(Some(self.axis(1)), "the scale"), (Some(self.axis(0)), "x"), (bar, "the scale")] {
            let origin = axis.map(|own| own.origin).filter(|origin| *origin != 0.0);
            remarks.extend(origin.map(|origin| format!("{name} counts from {}", general(origin, 15))));
        }
        Some(remarks.join("; ")).filter(|all| !all.is_empty())
    }

    pub fn text(&self) -> String {
        let titled = |name: &Option<Name>| name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let parts = self.series.iter().map(|series| titled(&series.label) + &series.description).chain(self.remark());
        format!("[{}{}]", titled(&self.captions.title), parts.collect::<Vec<_>>().join("; "))
    }
}
