//! What a plot holds. Every series in it has been reduced to about as many marks as there are pixels.

use std::rc::Rc;

use sarek::Name;
use sarek::format::general;

use crate::axis::{Axis, Extent, Ticks};
use crate::gallery::Gallery;
use crate::palette::{Palette, Rgb};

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
    /// What each axis must show, with a margin. An axis with none is fitted to the series.
    pub extents: [Option<Extent>; 2],
    /// The very ends of each axis, which come before all else.
    pub limits: [Option<Extent>; 2],
    /// Whether a unit is as long on one axis as on the other.
    pub is_equal: bool,
    /// A remark on the whole chart, which is shown before those of the series.
    pub notice: Option<String>,
}

#[derive(Clone)]
pub struct Series {
    pub label: Option<Name>,
    pub marks: Rc<Marks>,
    /// Its colour, if that is not the next in turn.
    pub ink: Option<Rgb>,
    pub is_dashed: bool,
    /// A shaded area around a line, which is as high as each patch.
    pub band: Option<Rc<[Patch]>>,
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
    Points(Vec<Patch>),
    Patches(Vec<Patch>),
    /// Each shares its patch with those of any other series of bars.
    Bars(Vec<Patch>),
    Image(Raster),
    /// Small images side by side. The raster has the cells of one after those of another.
    Slices(Raster, Gallery),
}

pub struct Raster {
    /// `shape` is the rows and columns of the matrix, and `cells` is those of the grid that it was reduced to.
    pub shape: [usize; 2],
    pub cells: [usize; 2],
    pub pixels: Pixels,
    /// The x of its first and last columns' outer edges, and then the y of its last and first rows'.
    pub place: [f64; 4],
    /// Whether that is in the user's coordinates, where y rises. Otherwise it counts columns and rows.
    pub is_placed: bool,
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
        Series {
            label: None,
            marks: Rc::new(marks),
            ink: None,
            is_dashed: false,
            band: None,
            colours: None,
            description,
            remark: None,
        }
    }

    pub fn labelled(self, label: impl Into<Name>) -> Series {
        Series { label: Some(label.into()), ..self }
    }

    /// Returns both ends of every mark that is within the other axis's limits, along the x axis (0) or the y axis (1).
    fn ends(&self, axis: usize, limits: [Option<Extent>; 2]) -> Vec<f64> {
        match &*self.marks {
            Marks::Image(raster) => raster.place[2 * axis..][..2].into(),
            Marks::Slices(..) => vec![],
            Marks::Line(all) | Marks::Bars(all) | Marks::Points(all) | Marks::Patches(all) => {
                let sides =
                    all.iter().chain(self.band.iter().flat_map(|band| band.iter())).map(|patch| [patch.x, patch.y]);
                // A line's x is not narrowed to where its y is in sight.
                let in_sight = sides.filter(|own| axis == 0 || limits[0].is_none_or(|limit| limit.overlaps(own[0])));
                in_sight.flat_map(|own| [own[axis].0, own[axis].1]).collect()
            }
        }
    }
}

impl Chart {
    pub fn image(&self) -> Option<&Raster> {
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

    pub(crate) fn has_bars(&self) -> bool {
        self.series.iter().any(|own| matches!(*own.marks, Marks::Bars(_)))
    }

    pub(crate) fn kinds_of_ticks(&self) -> [Ticks; 2] {
        match self.image() {
            _ if !self.has_axes() => [Ticks::Named(vec![]), Ticks::Named(vec![])],
            Some(raster) if raster.is_placed => [Ticks::Any, Ticks::Any],
            Some(_) => [Ticks::Whole, Ticks::Whole],
            None => self.ticks.clone(),
        }
    }

    /// Returns the colours of the last series that has any.
    pub(crate) fn colours(&self) -> Option<&Colours> {
        self.series.iter().rev().find_map(|series| series.colours.as_ref())
    }

    pub(crate) fn extent(&self, axis: usize) -> Extent {
        let has_image = self.image().is_some();
        let framing = self.series.iter().filter(|series| matches!(*series.marks, Marks::Image(_)) == has_image);
        self.limits[axis].or(self.extents[axis]).unwrap_or_else(|| {
            let is_log = self.is_log[axis] && !has_image;
            let fitted = |limits| Extent::of(framing.clone().flat_map(|series| series.ends(axis, limits)), is_log);
            Some(fitted(self.limits)).filter(|own| own.0 < own.1).unwrap_or_else(|| fitted([None; 2]))
        })
    }

    pub(crate) fn axis(&self, axis: usize) -> Axis {
        let has_image = self.image().is_some();
        let (mut extent, is_log) = (self.extent(axis), self.is_log[axis] && !has_image);
        // A log axis has no zero for bars to rise from, so it starts below the shortest bar.
        let is_exact = has_image || self.limits[axis].is_some();
        if is_log
            && axis == 1
            && !is_exact
            && self.series.iter().any(|series| series.ends(axis, [None; 2]).contains(&0.0))
        {
            extent.0 /= 2.0;
        }
        Axis::new(
            extent,
            is_log,
            if is_exact {
                0.0
            } else if self.is_equal {
                0.04
            } else {
                [0.02, 0.05][axis]
            },
        )
    }

    /// What it leaves out.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut remarks: Vec<_> = self.notice.iter().cloned().collect();
        remarks.extend(self.series.iter().filter_map(|series| series.remark.clone()));
        let is_lost = |axis: usize| {
            let mut lines = self
                .series
                .iter()
                .filter(|series| axis == 0 || !matches!(*series.marks, Marks::Patches(_) | Marks::Bars(_)));
            self.is_log[axis]
                && self.image().is_none()
                && lines.any(|series| series.ends(axis, [None; 2]).iter().any(|end| *end <= 0.0))
        };
        remarks.extend((0..2).any(is_lost).then(|| "a log scale leaves out what is not above 0".into()));
        remarks
    }

    pub(crate) fn remark(&self) -> Option<String> {
        self.notes().into_iter().chain(self.remark_on_origins()).reduce(|first, second| format!("{first}; {second}"))
    }

    /// Its ticks cannot be read without this.
    pub(crate) fn remark_on_origins(&self) -> Option<String> {
        let mut remarks = vec![];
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
