//! A drawing as a list of shapes, from which each format is written. It is opaque, so that it reads on any theme.
//!
//! Lengths are in pixels of a notebook's picture, which has two for each one shown. y runs downward.

use sarek::format::one_line;

use crate::font;
use crate::palette::{INK, Rgb};

pub(crate) const DENSITY: f32 = 2.0;
pub(crate) const WIDTH: f32 = 1400.0;
pub(crate) const LABEL_SIZE: f32 = 21.5;
/// The lengths of a dash and of the gap after it.
pub(crate) const DASHES: [f32; 2] = [14.0, 9.0];

pub(crate) type Point = [f32; 2];
/// The top left, and the bottom right.
pub(crate) type Corners = [Point; 2];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

pub(crate) struct Text {
    pub text: String,
    /// Level with the middle of its digits.
    pub at: Point,
    pub anchor: Anchor,
    pub size: f32,
    pub colour: Rgb,
    /// Anticlockwise, in degrees.
    pub angle: f32,
}

pub(crate) enum Shape {
    /// The last part of this and of `Polygon` is an opacity.
    Box(Corners, Rgb, f32),
    Polygon(Vec<Point>, Rgb, f32),
    Stroke {
        points: Vec<Point>,
        colour: Rgb,
        width: f32,
        is_dashed: bool,
    },
    Dot(Point, f32, Rgb),
    Text(Text),
    /// Cells in rows, from the top left.
    Image {
        corners: Corners,
        cells: [usize; 2],
        colours: Vec<Rgb>,
    },
    /// It holds no other of its kind.
    Clipped(Corners, Vec<Shape>),
}

pub(crate) struct Scene {
    pub size: Point,
    pub shapes: Vec<Shape>,
}

/// How a scene lies on a page, in the page's own units.
#[derive(Clone, Copy)]
pub(crate) struct Page {
    pub size: [u32; 2],
    pub zoom: f32,
    pub offset: Point,
}

impl Page {
    /// Makes the scene as large as fits, and centres it.
    pub fn around(scene: &Scene, size: [u32; 2]) -> Page {
        let zoom = (size[0] as f32 / scene.size[0]).min(size[1] as f32 / scene.size[1]);
        Page { size, zoom, offset: [0, 1].map(|axis| ((size[axis] as f32 - scene.size[axis] * zoom) / 2.0).floor()) }
    }

    /// As a notebook's picture has it.
    pub fn dense(scene: &Scene) -> Page {
        let size = scene.size.map(|own| (own.ceil() as u32).next_multiple_of(DENSITY as u32));
        Page { size, zoom: 1.0, offset: [0.0; 2] }
    }

    pub fn place(&self, [x, y]: Point) -> Point {
        [x * self.zoom + self.offset[0], y * self.zoom + self.offset[1]]
    }
}

impl Text {
    pub fn new(text: &str, at: Point, anchor: Anchor) -> Text {
        Text { text: one_line(text, usize::MAX - 1), at, anchor, size: LABEL_SIZE, colour: INK, angle: 0.0 }
    }

    /// Cuts it short with `…`, if it is wider than this.
    pub fn within(mut self, room: f32) -> Text {
        if self.width() > room {
            let mut left = room - font::width("…", self.size);
            let fits = |character: &char| {
                left -= font::advance(font::glyph(*character)) * self.size;
                left >= 0.0
            };
            self.text = self.text.chars().take_while(fits).chain(['…']).collect();
        }
        self
    }

    pub fn width(&self) -> f32 {
        font::width(&self.text, self.size)
    }

    /// How far its baseline is below `at`.
    pub fn drop(&self) -> f32 {
        0.36 * self.size
    }

    /// The matrix from its own coordinates to the scene's. Those start at its baseline's left end, and y runs upward.
    pub fn matrix(&self) -> [f32; 6] {
        let before = self.width() * [0.0, 0.5, 1.0][self.anchor as usize];
        let ((sin, cos), drop) = (self.angle.to_radians().sin_cos(), self.drop());
        [cos, -sin, -sin, -cos, self.at[0] - before * cos + drop * sin, self.at[1] + before * sin + drop * cos]
    }
}

impl From<Text> for Shape {
    fn from(text: Text) -> Shape {
        Shape::Text(text)
    }
}

impl Shape {
    pub fn solid(from: Point, to: Point, colour: Rgb) -> Shape {
        Shape::Box([from, to], colour, 1.0)
    }
}

impl Scene {
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        self.shapes.iter().filter_map(|shape| if let Shape::Text(text) = shape { Some(text) } else { None })
    }
}

pub(crate) fn label_width(text: &str) -> f32 {
    font::width(text, LABEL_SIZE)
}
