//! The shapes of a chart that has been laid out.

use crate::chart::{Colours, Marks};
use crate::gallery::LABEL_HEIGHT;
use crate::layout::{BAR_WIDTH, Layout, SAMPLE_WIDTH, SLANT};
use crate::marks::{LINE_WIDTH, Pen};
use crate::palette::{self, ALERT, FAINT, INK, Rgb};
use crate::scene::{Anchor, Scene, Shape, Text};

const TITLE_SIZE: f32 = 27.5;
const TICK_LENGTH: f32 = 8.0;

impl Layout<'_> {
    pub fn scene(mut self) -> Scene {
        self.frame.corner = [0, 1].map(|axis| self.frame.corner[axis] + self.origin[axis]);
        let mut shapes = self.heading();
        shapes.extend(self.grid());
        let pens = || (0..self.chart.series.len()).map(|number| self.pen(number));
        // An image hides all that came before it, but any other series lies above the later ones' bands.
        let first_seen =
            self.chart.series.iter().rposition(|own| matches!(*own.marks, Marks::Image(_))).map_or(0, |last| last + 1);
        let mut marks: Vec<_> =
            pens().take(first_seen).flat_map(|pen| pen.band().into_iter().chain(pen.shapes())).collect();
        marks.extend(
            pens()
                .skip(first_seen)
                .flat_map(|pen| pen.band())
                .chain(pens().skip(first_seen).flat_map(|pen| pen.shapes())),
        );
        if self.chart.has_axes() {
            shapes.push(Shape::Clipped(self.frame.corners(0.0), marks));
            shapes.extend(self.axes());
        } else {
            shapes.extend(marks);
        }
        shapes.extend(self.captions().map(Shape::Text));
        shapes.extend(self.chart.colours().into_iter().flat_map(|colours| self.colour_bar(colours)));
        Scene { size: self.size, shapes }
    }

    fn ink(&self, number: usize) -> Rgb {
        self.chart.series[number].ink.unwrap_or(palette::of_series(number))
    }

    fn pen(&self, number: usize) -> Pen<'_> {
        let all = &self.chart.series;
        let bars = |end: usize| all[..end].iter().filter(|own| matches!(*own.marks, Marks::Bars(_))).count();
        let among_bars = [bars(number), bars(all.len())];
        Pen { frame: &self.frame, series: &all[number], ink: self.ink(number), among_bars, has_notes: self.has_notes }
    }

    fn heading(&self) -> Vec<Shape> {
        let ([left, top], room, mut shapes) = (self.origin, self.size[0] - 36.0, vec![]);
        let mut at = [left + 24.0, top + 32.0];
        if let Some(title) = &self.chart.captions.title {
            shapes.push(Text { size: TITLE_SIZE, ..Text::new(title, at, Anchor::Start) }.within(room).into());
            at[1] += 42.0;
        }
        if let Some(remark) = &self.remark {
            let colour = if self.has_notes { ALERT } else { INK };
            shapes.push(Text { colour, ..Text::new(remark, at, Anchor::Start) }.within(room).into());
        }
        for (number, text, [x, y]) in &self.legend {
            let (series, colour, room, [x, y]) =
                (&self.chart.series[*number], self.ink(*number), room - x - 20.0, [left + x, top + y]);
            let end = x + SAMPLE_WIDTH;
            shapes.push(match *series.marks {
                Marks::Line(_) => Shape::Stroke {
                    points: vec![[x, y], [end, y]],
                    colour,
                    width: LINE_WIDTH * 1.25,
                    is_dashed: series.is_dashed,
                },
                Marks::Points(_) => Shape::Dot([end - 9.0, y], 7.0, colour),
                _ => Shape::solid([end - 18.0, y - 9.0], [end, y + 9.0], colour),
            });
            shapes.push(Text::new(text, [end + 10.0, y], Anchor::Start).within(room).into());
        }
        shapes
    }

    fn grid(&self) -> impl Iterator<Item = Shape> {
        let [[left, top], [right, bottom]] = self.frame.corners(0.0);
        let across =
            self.ticks[0].iter().filter(|_| !self.chart.has_bars()).map(|(share, _)| self.frame.at([*share, 0.0])[0]);
        let down = self.ticks[1].iter().map(|(share, _)| self.frame.at([0.0, *share])[1]);
        let upright = across.map(move |x| Shape::solid([x - 0.6, top], [x + 0.6, bottom], FAINT));
        upright.chain(down.map(move |y| Shape::solid([left, y - 0.6], [right, y + 0.6], FAINT)))
    }

    fn axes(&self) -> Vec<Shape> {
        let [[left, top], [right, bottom]] = self.frame.corners(0.0);
        let mut shapes = vec![
            Shape::solid([left - 1.5, top], [left, bottom], INK),
            Shape::solid([left - 1.5, bottom], [right, bottom + 1.5], INK),
        ];
        for (share, text) in &self.ticks[0] {
            let x = self.frame.at([*share, 0.0])[0];
            shapes.push(Shape::solid([x - 0.75, bottom], [x + 0.75, bottom + TICK_LENGTH], INK));
            shapes.push(Shape::Text(match self.are_ticks_slanted {
                true => Text { angle: SLANT, ..Text::new(text, [x, bottom + 18.0], Anchor::End) },
                false => Text::new(text, [x, bottom + 26.0], Anchor::Middle),
            }));
        }
        for (share, text) in &self.ticks[1] {
            let y = self.frame.at([0.0, *share])[1];
            shapes.push(Shape::solid([left - TICK_LENGTH, y - 0.75], [left, y + 0.75], INK));
            shapes.push(Text::new(text, [left - 14.0, y], Anchor::End).into());
        }
        shapes
    }

    fn captions(&self) -> impl Iterator<Item = Text> {
        let ([middle, level], [_, [_, bottom]]) = (self.frame.at([0.5; 2]), self.frame.corners(0.0));
        let room =
            |axis: usize, at: f32| 2.0 * (at - self.origin[axis]).min(self.origin[axis] + self.size[axis] - at) - 16.0;
        let below =
            |text| Text::new(text, [middle, bottom + self.tick_height + 32.0], Anchor::Middle).within(room(0, middle));
        let beside = |text| {
            Text { angle: 90.0, ..Text::new(text, [self.origin[0] + 30.0, level], Anchor::Middle) }
                .within(room(1, level))
        };
        [self.chart.captions.x.as_deref().map(below), self.chart.captions.y.as_deref().map(beside)]
            .into_iter()
            .flatten()
    }

    fn colour_bar(&self, colours: &Colours) -> Vec<Shape> {
        const LEVELS: usize = 256;
        let [[_, top], [right, bottom]] = self.frame.corners(0.0);
        // Beside slices, the bar starts level with the first pictures and not with their labels.
        let top = top + if self.chart.has_axes() { 0.0 } else { LABEL_HEIGHT as f32 };
        let (left, colour) = (right + 30.0, colours.palette.lookup());
        let (x, colours) =
            (left + BAR_WIDTH, (0..LEVELS).rev().map(|level| colour(level as f64 / (LEVELS - 1) as f64)));
        let mut shapes =
            vec![Shape::Image { corners: [[left, top], [x, bottom]], cells: [LEVELS, 1], colours: colours.collect() }];
        for (share, text) in &self.bar_ticks {
            let y = bottom - *share as f32 * (bottom - top);
            shapes.push(Shape::solid([x, y - 0.75], [x + TICK_LENGTH, y + 0.75], INK));
            shapes.push(Text::new(text, [x + 14.0, y], Anchor::Start).into());
        }
        shapes
    }
}
