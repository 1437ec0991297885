//! What a plot holds. Every series in it has been reduced to about as many marks as there are pixels.

use std::rc::Rc;

use sarek::format::general;
use sarek::{Diagnostic, Name};

use super::axis::{Axis, Extent, Ticks};
use super::{layout, palette::Palette};
use crate::Display;

#[derive(Clone, Default)]
pub(crate) struct Captions {
    pub title: Option<Name>,
    pub x: Option<Name>,
    pub y: Option<Name>,
}

#[derive(Clone, Default)]
pub(crate) struct Chart {
    pub captions: Captions,
    /// These two are for x and then y.
    pub is_log: [bool; 2],
    pub ticks: [Ticks; 2],
    pub series: Vec<Series>,
    /// Where an axis does not just fit the series.
    pub extents: [Option<Extent>; 2],
}

#[derive(Clone)]
pub(crate) struct Series {
    pub label: Option<Name>,
    pub marks: Rc<Marks>,
    /// What a mark's value means, if marks have values.
    pub colours: Option<Colours>,
    /// For a reader who sees no picture.
    pub description: String,
    /// What it leaves out.
    pub remark: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Colours {
    pub palette: Palette,
    pub extent: Extent,
    pub is_log: bool,
}

/// A rectangle, or a point if its ends are equal. One with a NaN among its ends is not drawn.
#[derive(Clone, Copy)]
pub(crate) struct Patch {
    pub x: Extent,
    pub y: Extent,
    pub value: f64,
}

pub(crate) enum Marks {
    /// Each patch is joined to the next. Its value is the number of elements that it leaves out.
    Line(Vec<Patch>),
    /// A line through each patch's value, in a band of its height.
    Band(Vec<Patch>),
    Points(Vec<Patch>),
    Patches(Vec<Patch>),
    Image(Raster),
}

pub(crate) struct Raster {
    /// The rows and columns of the matrix, and of the cells that stand for it.
    pub shape: [usize; 2],
    pub cells: [usize; 2],
    pub pixels: Pixels,
}

pub(crate) enum Pixels {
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

    /// The ends of its marks, along x or y.
    fn ends(&self, axis: usize) -> Vec<f64> {
        match &*self.marks {
            Marks::Image(Raster { shape, .. }) => vec![-0.5, shape[1 - axis] as f64 - 0.5],
            Marks::Line(all) | Marks::Band(all) | Marks::Points(all) | Marks::Patches(all) => {
                all.iter().map(|patch| [patch.x, patch.y][axis]).flat_map(|own| [own.0, own.1]).collect()
            }
        }
    }
}

impl Chart {
    pub(super) fn image(&self) -> Option<&Raster> {
        self.series
            .iter()
            .find_map(|series| if let Marks::Image(raster) = &*series.marks { Some(raster) } else { None })
    }

    /// Of the last series that has any.
    pub(super) fn colours(&self) -> Option<&Colours> {
        self.series.iter().rev().find_map(|series| series.colours.as_ref())
    }

    pub(super) fn extent(&self, axis: usize) -> Extent {
        let has_image = self.image().is_some();
        let framing = self.series.iter().filter(|series| matches!(*series.marks, Marks::Image(_)) == has_image);
        self.extents[axis].unwrap_or_else(|| {
            Extent::of(framing.flat_map(|series| series.ends(axis)), self.is_log[axis] && !has_image)
        })
    }

    pub(super) fn axis(&self, axis: usize) -> Axis {
        let has_image = self.image().is_some();
        let (mut extent, is_log) = (self.extent(axis), self.is_log[axis] && !has_image);
        // Bars rise from below the least of them.
        if is_log && axis == 1 && self.series.iter().any(|series| series.ends(axis).contains(&0.0)) {
            extent.0 /= 2.0;
        }
        Axis::new(extent, is_log, if has_image { 0.0 } else { [0.02, 0.05][axis] })
    }

    pub(super) fn remark(&self) -> Option<String> {
        let mut remarks: Vec<_> = self.series.iter().filter_map(|series| series.remark.clone()).collect();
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

    pub fn display(&self, wants_picture: bool) -> Result<Display, Diagnostic> {
        let picture = wants_picture.then(|| layout::alone(self)?.encoded()).transpose()?;
        Ok(Display { text: self.text(), html: None, picture })
    }
}

/// Several small charts as one picture.
pub(crate) fn panels(charts: &[Chart], wants_picture: bool) -> Result<Display, Diagnostic> {
    let picture = wants_picture.then(|| layout::side_by_side(charts)?.encoded()).transpose()?;
    Ok(Display { text: charts.iter().map(Chart::text).collect::<Vec<_>>().join("\n"), html: None, picture })
}
