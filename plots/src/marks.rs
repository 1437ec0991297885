//! Drawing a series within a chart's axes.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::axis::Axis;
use crate::canvas::{Area, Drawn, label_style};
use crate::chart::{Marks, Patch, Pixels, Raster, Series};
use crate::gallery::Gallery;
use crate::palette::{ALERT, FAINT};

const MOST_MARKERS: usize = 100;

type Pixel = (i32, i32);

pub(crate) struct Frame {
    /// The top left corner of the area for marks.
    pub corner: Pixel,
    pub size: Pixel,
    pub axes: [Axis; 2],
    pub is_downward: bool,
}

fn stroke(area: &Area, from: Pixel, to: Pixel, colour: RGBColor) -> Drawn {
    for (dx, dy) in [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)] {
        area.draw(&PathElement::new([(from.0 + dx, from.1 + dy), (to.0 + dx, to.1 + dy)], colour))?;
    }
    Ok(())
}

impl Frame {
    /// Returns the pixel at a position, which is given from 0 to 1 along each axis.
    pub fn at(&self, [across, up]: [f64; 2]) -> Pixel {
        let down = if self.is_downward { up } else { 1.0 - up };
        let along = |share: f64, size: i32| (share * f64::from(size)).round() as i32;
        (self.corner.0 + along(across, self.size.0), self.corner.1 + along(down, self.size.1))
    }

    fn pixel(&self, x: f64, y: f64) -> Pixel {
        self.at([self.axes[0].share(x), self.axes[1].share(y)])
    }

    /// Returns a patch's top left and bottom right corners, which may be above or below the frame.
    fn unclipped(&self, Patch { x, y, .. }: &Patch) -> Option<[Pixel; 2]> {
        let [across, up] = &self.axes;
        let [a, b] = [(x.0, y.0), (x.1, y.1)].map(|(x, y)| self.at([across.share(x), up.reach(y)]));
        (across.shows(*x) && up.shows(*y)).then_some([(a.0, a.1.min(b.1)), (b.0, a.1.max(b.1))])
    }

    /// Clamps the heights of two points to the frame. Returns `None` if both are above it or both are below it.
    fn heights_within(&self, ends: [Pixel; 2]) -> Option<[i32; 2]> {
        let (top, bottom, [(_, a), (_, b)]) = (self.corner.1, self.corner.1 + self.size.1, ends);
        (a.max(b) >= top && a.min(b) <= bottom).then(|| [a, b].map(|y| y.clamp(top, bottom)))
    }

    fn corners(&self, patch: &Patch) -> Option<[Pixel; 2]> {
        let [from, to] = self.unclipped(patch)?;
        self.heights_within([from, to]).map(|[top, bottom]| [(from.0, top), (to.0, bottom)])
    }

    fn clipped_stroke(&self, area: &Area, [from, to]: [Pixel; 2], colour: RGBColor) -> Drawn {
        let Some([first, last]) = self.heights_within([from, to]) else { return Ok(()) };
        let run = f64::from(to.0 - from.0) / f64::from(to.1 - from.1);
        let moved =
            |end: Pixel, y: i32| if y == end.1 { end } else { (end.0 + (f64::from(y - end.1) * run) as i32, y) };
        stroke(area, moved(from, first), moved(to, last), colour)
    }

    pub fn draw(&self, area: &Area, series: &Series, own: RGBColor) -> Drawn {
        let scale = series.colours.as_ref().map(|own| (Axis::new(own.extent, own.is_log, 0.0), own.palette.lookup()));
        let missing = series.colours.as_ref().map_or(ALERT, |own| own.palette.missing);
        let colour = |value: f64| match &scale {
            Some((axis, lookup)) if value.is_finite() => lookup(axis.share(value)),
            Some(_) => [missing.0, missing.1, missing.2],
            None => [own.0, own.1, own.2],
        };
        let filled = |value| {
            let [r, g, b] = colour(value);
            RGBColor(r, g, b).filled()
        };
        match &*series.marks {
            Marks::Line(patches) => self.line(area, patches, own)?,
            Marks::Band(patches) => {
                let edge = |side: fn(&Patch) -> f64| patches.iter().map(move |own| self.pixel(own.x.0, side(own)));
                let outline: Vec<_> = edge(|own| own.y.0).chain(edge(|own| own.y.1).rev()).collect();
                area.draw(&Polygon::new(outline, own.mix(0.2)))?;
                self.line(area, &patches.iter().map(|own| Patch::point(own.x.0, own.value)).collect::<Vec<_>>(), own)?;
            }
            Marks::Points(patches) => {
                let radius = [(30, 9), (300, 6), (3000, 4)].into_iter().find(|(most, _)| patches.len() <= *most);
                for (patch, [centre, _]) in patches.iter().filter_map(|own| Some((own, self.corners(own)?))) {
                    area.draw(&Circle::new(centre, radius.map_or(3, |(_, own)| own), filled(patch.value)))?;
                }
            }
            Marks::Patches(patches) => {
                for (patch, [from, to]) in patches.iter().filter_map(|own| Some((own, self.corners(own)?))) {
                    // Bars are translucent, so that overlaid ones show through each other.
                    let style =
                        if scale.is_none() && patch.y.0 == 0.0 { own.mix(0.7).filled() } else { filled(patch.value) };
                    if patch.y.0 < patch.y.1 {
                        area.draw(&Rectangle::new([from, (to.0.max(from.0 + 2), to.1.max(from.1 + 2))], style))?;
                    }
                }
            }
            Marks::Image(raster) => {
                let size = [self.size.0, self.size.1].map(|size| size as usize);
                image(area, &coloured(raster, colour), raster.cells, self.corner, size)?;
            }
            Marks::Slices(raster, gallery) => self.slices(area, &coloured(raster, colour), raster.cells, gallery)?,
        }
        Ok(())
    }

    fn line(&self, area: &Area, patches: &[Patch], colour: RGBColor) -> Drawn {
        let mut previous: Option<[Pixel; 2]> = None;
        for patch in patches {
            if patch.value > 0.0 && patch.x.0.is_finite() {
                let (x, y) = (self.pixel(patch.x.0, 0.0).0, self.corner.1 + self.size.1);
                area.draw(&Rectangle::new([(x - 2, y - 12), (x + 2, y)], ALERT.filled()))?;
            }
            if let Some([from, to]) = self.corners(patch) {
                area.draw(&Rectangle::new([(from.0 - 1, from.1 - 1), (to.0 + 1, to.1 + 1)], colour.filled()))?;
                if patches.len() <= MOST_MARKERS {
                    area.draw(&Circle::new(from, 6, colour.filled()))?;
                }
            }
            // Two patches are joined where they are nearest.
            let within = |(x, y): Pixel, [from, to]: [Pixel; 2]| (x.clamp(from.0, to.0), y.clamp(from.1, to.1));
            let whole = self.unclipped(patch);
            if let Some((previous, own)) = previous.zip(whole) {
                let start = within(own[0], previous);
                self.clipped_stroke(area, [start, within(start, own)], colour)?;
            }
            previous = whole;
        }
        Ok(())
    }

    fn slices(&self, area: &Area, colours: &[[u8; 3]], cells: [usize; 2], gallery: &Gallery) -> Drawn {
        let [width, height] = gallery.tile.map(|size| size as i32);
        for (number, (own, label)) in colours.chunks(cells[0] * cells[1]).zip(&gallery.labels).enumerate() {
            let [x, y] = gallery.corner(number).map(|offset| offset as i32);
            let (x, y) = (self.corner.0 + x, self.corner.1 + y);
            // A faint border shows where a white picture ends.
            area.draw(&Rectangle::new([(x - 1, y - 1), (x + width, y + height)], FAINT))?;
            image(area, own, cells, (x, y), gallery.tile)?;
            area.draw_text(label, &label_style(HPos::Center), (x + width / 2, y - 10))?;
        }
        Ok(())
    }
}

fn coloured(raster: &Raster, colour: impl Fn(f64) -> [u8; 3]) -> Vec<[u8; 3]> {
    match &raster.pixels {
        Pixels::Colours(colours) => colours.clone(),
        Pixels::Values(values) => values.iter().map(|value| colour(*value)).collect(),
    }
}

/// Stretches a grid of coloured cells to a width and height.
fn image(
    area: &Area,
    cells: &[[u8; 3]],
    [down, across]: [usize; 2],
    corner: Pixel,
    [width, height]: [usize; 2],
) -> Drawn {
    let (columns, mut pixels): (Vec<_>, _) = ((0..width).map(|x| x * across / width).collect(), vec![]);
    for row in (0..height).map(|y| &cells[y * down / height * across..]) {
        pixels.extend(columns.iter().map(|column| row[*column]));
    }
    let bitmap = BitMapElement::with_owned_buffer(corner, (width as u32, height as u32), pixels.into_flattened());
    Ok(area.draw(&bitmap.ok_or("an image of the wrong size")?)?)
}
