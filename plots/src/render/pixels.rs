//! A scene as pixels.

use tiny_skia::{Color, FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Rect, Stroke, StrokeDash, Transform};

use crate::font::{self, FACE};
use crate::palette::Rgb;
use crate::scene::{Corners, DASHES, Page, Point, Scene, Shape, Text};

/// A long path that crosses itself is slow to fill, so a solid line is drawn in pieces of this many points.
const POINTS_IN_A_PIECE: usize = 32;

/// Gives red, green and blue for each pixel of the page.
pub(super) fn of(scene: &Scene, page: Page) -> Option<Vec<u8>> {
    let mut surface = Surface { pixmap: Pixmap::new(page.size[0], page.size[1])?, page };
    surface.pixmap.fill(Color::WHITE);
    scene.shapes.iter().for_each(|shape| _ = surface.draw(shape));
    let pixels = surface.pixmap.data().as_chunks().0.iter().map(|[r, g, b, _]| [*r, *g, *b]);
    Some(pixels.collect::<Vec<_>>().into_flattened())
}

fn paint([r, g, b]: Rgb, opacity: f32) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, (opacity * 255.0) as u8);
    paint
}

fn through(points: &[Point]) -> Option<tiny_skia::Path> {
    let (mut path, ([x, y], rest)) = (PathBuilder::new(), points.split_first()?);
    path.move_to(*x, *y);
    rest.iter().for_each(|[x, y]| path.line_to(*x, *y));
    path.finish()
}

/// Collects glyphs' outlines, each moved along by `start`.
struct Outlines {
    path: PathBuilder,
    start: f32,
}

impl ttf_parser::OutlineBuilder for Outlines {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.start + x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.start + x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.quad_to(self.start + x1, y1, self.start + x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.cubic_to(self.start + x1, y1, self.start + x2, y2, self.start + x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}

struct Surface {
    pixmap: Pixmap,
    page: Page,
}

impl Surface {
    fn transform(&self) -> Transform {
        Transform::from_scale(self.page.zoom, self.page.zoom).post_translate(self.page.offset[0], self.page.offset[1])
    }

    /// The columns and the rows of pixels that are within some corners, and on the surface.
    fn covered(&self, [from, to]: Corners) -> [std::ops::Range<usize>; 2] {
        let size = [self.pixmap.width(), self.pixmap.height()];
        [0, 1].map(|axis| from[axis].round() as usize..(to[axis].round() as usize).min(size[axis] as usize))
    }

    fn row(&mut self, y: usize) -> &mut [[u8; 4]] {
        let width = self.pixmap.width() as usize;
        &mut self.pixmap.data_mut().as_chunks_mut().0[y * width..][..width]
    }

    /// It gives `None` for a shape that covers nothing.
    fn draw(&mut self, shape: &Shape) -> Option<()> {
        let (transform, page) = (self.transform(), self.page);
        match shape {
            Shape::Box(corners, colour, opacity) => {
                // Whole pixels keep a thin rule sharp, and leave no seam between neighbours.
                let [[left, top], [right, bottom]] = corners.map(|corner| page.place(corner).map(f32::round));
                let area = Rect::from_ltrb(left, top, right.max(left + 1.0), bottom.max(top + 1.0))?;
                self.pixmap.fill_rect(
                    area,
                    &Paint { anti_alias: false, ..paint(*colour, *opacity) },
                    Transform::identity(),
                    None,
                );
            }
            Shape::Polygon(points, colour, opacity) => {
                self.pixmap.fill_path(&through(points)?, &paint(*colour, *opacity), FillRule::Winding, transform, None);
            }
            Shape::Stroke { points, colour, width, is_dashed } => {
                let dash = is_dashed.then(|| StrokeDash::new(DASHES.into(), 0.0)).flatten();
                let line_cap = if *is_dashed { LineCap::Butt } else { LineCap::Round };
                let stroke = Stroke { width: *width, line_cap, line_join: LineJoin::Round, dash, ..Stroke::default() };
                let step = if *is_dashed { points.len() } else { POINTS_IN_A_PIECE };
                for first in (0..points.len() - 1).step_by(step) {
                    let piece = through(&points[first..points.len().min(first + step + 1)])?;
                    self.pixmap.stroke_path(&piece, &paint(*colour, 1.0), &stroke, transform, None);
                }
            }
            Shape::Dot(centre, radius, colour) => self.dot(page.place(*centre), radius * page.zoom, *colour),
            Shape::Text(text) => self.text(text)?,
            Shape::Image { corners, cells, colours } => self.image(corners.map(|own| page.place(own)), *cells, colours),
            Shape::Clipped(corners, shapes) => self.clipped(*corners, shapes)?,
        }
        Some(())
    }

    /// An animation has a million of these, and a path for each would be most of its time.
    fn dot(&mut self, [x, y]: Point, radius: f32, colour: Rgb) {
        let reach = radius + 1.0;
        let [columns, rows] = self.covered([[x - reach, y - reach], [x + reach, y + reach]]);
        for down in rows {
            let row = self.row(down);
            for across in columns.clone() {
                let (dx, dy) = (across as f32 + 0.5 - x, down as f32 + 0.5 - y);
                let cover = (radius + 0.5 - (dx * dx + dy * dy).sqrt()).clamp(0.0, 1.0);
                for (old, new) in row[across].iter_mut().zip(colour) {
                    *old = (f32::from(*old) + (f32::from(new) - f32::from(*old)) * cover + 0.5) as u8;
                }
            }
        }
    }

    fn text(&mut self, text: &Text) -> Option<()> {
        let (mut outlines, units) = (Outlines { path: PathBuilder::new(), start: 0.0 }, f32::from(FACE.units_per_em()));
        for glyph in text.text.chars().map(font::glyph) {
            FACE.outline_glyph(glyph, &mut outlines);
            outlines.start += font::advance(glyph) * units;
        }
        let ([a, b, c, d, x, y], scale) = (text.matrix(), text.size / units);
        let transform = self.transform().pre_concat(Transform::from_row(a, b, c, d, x, y)).pre_scale(scale, scale);
        self.pixmap.fill_path(&outlines.path.finish()?, &paint(text.colour, 1.0), FillRule::Winding, transform, None);
        Some(())
    }

    fn image(&mut self, corners @ [from, to]: Corners, [down, across]: [usize; 2], colours: &[Rgb]) {
        let cell = |pixel: usize, axis: usize, cells: usize| {
            (((pixel as f32 + 0.5 - from[axis]) / (to[axis] - from[axis]) * cells as f32) as usize).min(cells - 1)
        };
        let [columns, rows] = self.covered(corners);
        let columns: Vec<_> = columns.map(|x| (x, cell(x, 0, across))).collect();
        for y in rows {
            let (cells, row) = (&colours[cell(y, 1, down) * across..], self.row(y));
            columns.iter().for_each(|(x, own)| row[*x][..3].copy_from_slice(&cells[*own]));
        }
    }

    /// Draws on a copy of that part alone, which is quicker than a mask.
    fn clipped(&mut self, corners: Corners, shapes: &[Shape]) -> Option<()> {
        let [columns, rows] = self.covered(corners.map(|corner| self.page.place(corner)));
        let [left, top, right, bottom] = [columns.start, rows.start, columns.end, rows.end].map(|own| own as i32);
        let pixmap = self.pixmap.clone_rect(tiny_skia::IntRect::from_ltrb(left, top, right, bottom)?)?;
        let offset = [self.page.offset[0] - left as f32, self.page.offset[1] - top as f32];
        let mut part = Surface { pixmap, page: Page { offset, ..self.page } };
        shapes.iter().for_each(|shape| _ = part.draw(shape));
        rows.enumerate().for_each(|(own, y)| self.row(y)[columns.clone()].copy_from_slice(part.row(own)));
        Some(())
    }
}
