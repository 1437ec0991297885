//! The shapes of a series, within a chart's axes.

use crate::axis::{Axis, Extent};
use crate::chart::{Marks, Patch, Pixels, Raster, Series};
use crate::frame::Frame;
use crate::gallery::Gallery;
use crate::palette::{ALERT, FAINT, Rgb};
use crate::scene::{Anchor, Corners, Point, Shape, Text};

const MOST_MARKERS: usize = 40;
pub(crate) const LINE_WIDTH: f32 = 3.2;
const BAND_OPACITY: f32 = 0.22;
/// A patch of a line that is taller than this stands for noise or a spike, and is filled.
const TALLEST_STEP: f32 = 24.0;
/// The share of its place that a group of bars takes.
pub(crate) const BAR_SHARE: f64 = 0.8;

/// Draws one series.
pub(crate) struct Pen<'a> {
    pub frame: &'a Frame,
    pub series: &'a Series,
    pub ink: Rgb,
    /// Its number among the chart's series of bars, and how many those are.
    pub among_bars: [usize; 2],
    /// Whether to mark where a line's values are left out.
    pub has_notes: bool,
}

impl Pen<'_> {
    /// It goes under every series.
    pub fn band(&self) -> Vec<Shape> {
        let patches = self.series.band.iter().flat_map(|band| band.iter());
        let corners: Vec<_> = patches.map(|patch| self.frame.corners_of(patch)).collect();
        let outline = |stretch: &[Option<Corners>]| {
            let edge =
                |side: usize| stretch.iter().flatten().map(move |own| [own[0][0].midpoint(own[1][0]), own[side][1]]);
            Shape::Polygon(edge(0).chain(edge(1).rev()).collect(), self.ink, BAND_OPACITY)
        };
        corners.split(Option::is_none).filter(|stretch| stretch.len() > 1).map(outline).collect()
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let (frame, colours) = (self.frame, self.series.colours.as_ref());
        let scale =
            colours.map(|own| (Axis::new(own.extent, own.is_log, 0.0), own.palette.lookup(), own.palette.missing));
        let colour = |value: f64| match &scale {
            Some((axis, lookup, _)) if value.is_finite() => lookup(axis.share(value)),
            Some((.., missing)) => *missing,
            None => self.ink,
        };
        let visible = |patch: &Patch| frame.visible(frame.corners_of(patch)?);
        let solid = |patch: &Patch, opacity| {
            let [from, to] = visible(patch).filter(|_| patch.y.0 < patch.y.1)?;
            Some(Shape::Box([from, [0, 1].map(|axis| to[axis].max(from[axis] + 2.0))], colour(patch.value), opacity))
        };
        match &*self.series.marks {
            Marks::Line(patches) => self.line(patches),
            Marks::Points(patches) => {
                let radius = [(30, 9.0), (300, 6.0), (3000, 4.0)].into_iter().find(|(most, _)| patches.len() <= *most);
                let dot = |patch| {
                    Some(Shape::Dot(visible(patch)?[0], radius.map_or(3.0, |(_, own)| own), colour(patch.value)))
                };
                patches.iter().filter_map(dot).collect()
            }
            // A histogram is translucent, so that overlaid ones show through each other.
            Marks::Patches(patches) => {
                let opacity = |patch: &Patch| if scale.is_none() && patch.y.0 == 0.0 { 0.7 } else { 1.0 };
                patches.iter().filter_map(|patch| solid(patch, opacity(patch))).collect()
            }
            Marks::Bars(patches) => patches.iter().filter_map(|patch| solid(&self.own_part(patch), 1.0)).collect(),
            Marks::Image(raster) => self.image(raster, &coloured(raster, colour)).into_iter().collect(),
            Marks::Slices(raster, gallery) => self.slices(&coloured(raster, colour), raster.cells, gallery),
        }
    }

    /// Overlaid bars stand side by side.
    fn own_part(&self, bar: &Patch) -> Patch {
        let [number, count] = self.among_bars.map(|own| own as f64);
        let edge = |number| bar.x.0 + BAR_SHARE * number / count;
        Patch { x: Extent(edge(number), edge(number + 1.0)), ..*bar }
    }

    fn line(&self, patches: &[Patch]) -> Vec<Shape> {
        let (frame, is_dashed) = (self.frame, self.series.is_dashed);
        let (mut shapes, mut stretches, mut previous) = (vec![], vec![vec![]], None);
        for patch in patches {
            if patch.value > 0.0 && patch.x.0.is_finite() && self.has_notes {
                let (x, y) = (frame.place(patch.x.0, 0.0)[0], frame.corners(0.0)[1][1]);
                shapes.push(Shape::solid([x - 2.0, y - 12.0], [x + 2.0, y], ALERT));
            }
            let Some(own @ [from, to]) = frame.corners_of(patch) else {
                (previous, _) = (None, stretches.push(vec![]));
                continue;
            };
            let (is_wide, is_tall) = (to[0] - from[0] > LINE_WIDTH, to[1] - from[1] > TALLEST_STEP);
            let is_filled = is_tall && !is_dashed || is_wide && to[1] - from[1] > LINE_WIDTH;
            if let Some([from, to]) = frame.visible(own).filter(|_| is_filled) {
                shapes.push(Shape::solid(from.map(|own| own - 1.5), to.map(|own| own + 1.5), self.ink));
            } else if frame.visible(own).is_some() && patches.len() <= MOST_MARKERS && !is_dashed {
                shapes.push(Shape::Dot(from, 5.0, self.ink));
            }
            // The line comes into a patch where that is nearest to the one before, and leaves by the opposite corner.
            let within = |at: Point, [from, to]: Corners| [0, 1].map(|axis| at[axis].clamp(from[axis], to[axis]));
            let points = stretches.last_mut().expect("there is always one");
            points.extend(previous.filter(|(_, was_filled)| *was_filled).map(|(before, _)| within(from, before)));
            let last = points.last().copied().unwrap_or(from);
            let is_from_nearer = |axis: usize| last[axis] <= from[axis].midpoint(to[axis]);
            let corner =
                |is_near| [0, 1].map(|axis| if is_from_nearer(axis) == is_near { from[axis] } else { to[axis] });
            if is_filled {
                points.push(within(last, own));
                stretches.push(vec![]);
            } else {
                points.extend([corner(true), corner(false)]);
            }
            previous = Some((own, is_filled));
        }
        for mut points in stretches {
            let is_a_dot = points.len() == 2 && points[0] == points[1] && frame.visible([points[0]; 2]).is_some();
            shapes.extend(is_a_dot.then(|| Shape::Dot(points[0], LINE_WIDTH / 1.5, self.ink)));
            points.dedup();
            let stroke = |points| Shape::Stroke { points, colour: self.ink, width: LINE_WIDTH, is_dashed };
            shapes.extend(frame.visible_stretches(&points).into_iter().map(stroke));
        }
        shapes
    }

    /// Only the cells that are in sight, turned so that they run from the top left.
    fn image(&self, raster: &Raster, colours: &[Rgb]) -> Option<Shape> {
        let ([left, right, bottom, top], [down, across]) = (raster.place, raster.cells);
        let ends = [self.frame.place(left, top), self.frame.place(right, bottom)];
        let in_sight = |axis: usize, cells: usize| {
            let edge = |cell: usize| ends[0][axis] + (ends[1][axis] - ends[0][axis]) * cell as f32 / cells as f32;
            let sides = |cell: usize| [edge(cell).min(edge(cell + 1)), edge(cell).max(edge(cell + 1))];
            let [low, high] = self.frame.corners(0.0).map(|corner| corner[axis]);
            let mut kept: Vec<_> = (0..cells).filter(|cell| sides(*cell)[1] > low && sides(*cell)[0] < high).collect();
            if ends[0][axis] > ends[1][axis] {
                kept.reverse();
            }
            Some(([sides(*kept.first()?)[0], sides(*kept.last()?)[1]], kept))
        };
        let ((x, columns), (y, rows)) = (in_sight(0, across)?, in_sight(1, down)?);
        let colours = rows.iter().flat_map(|row| columns.iter().map(move |column| colours[row * across + column]));
        Some(Shape::Image {
            corners: [0, 1].map(|side| [x[side], y[side]]),
            cells: [rows.len(), columns.len()],
            colours: colours.collect(),
        })
    }

    fn slices(&self, colours: &[Rgb], cells: [usize; 2], gallery: &Gallery) -> Vec<Shape> {
        let [width, height] = gallery.tile.map(|size| size as f32);
        let slices = colours.chunks(cells[0] * cells[1]).zip(&gallery.labels).enumerate();
        let shapes = slices.flat_map(|(number, (own, label))| {
            let [x, y] = [0, 1].map(|axis| self.frame.corner[axis] + gallery.corner(number)[axis] as f32);
            [
                // A faint border shows where a white picture ends.
                Shape::solid([x - 1.0, y - 1.0], [x + width + 1.0, y + height + 1.0], FAINT),
                Shape::Image { corners: [[x, y], [x + width, y + height]], cells, colours: own.into() },
                Text::new(label, [x + width / 2.0, y - 14.0], Anchor::Middle).into(),
            ]
        });
        shapes.collect()
    }
}

fn coloured(raster: &Raster, colour: impl Fn(f64) -> Rgb) -> Vec<Rgb> {
    match &raster.pixels {
        Pixels::Colours(colours) => colours.clone(),
        Pixels::Values(values) => values.iter().map(|value| colour(*value)).collect(),
    }
}
