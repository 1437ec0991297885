//! The area within a chart's axes, and where a value lies in it.

use crate::axis::Axis;
use crate::chart::Patch;
use crate::scene::{Corners, Point};

/// A line is cut this far outside the frame, so that its cut end does not show.
const OVERSHOOT: f32 = 12.0;

pub(crate) struct Frame {
    pub corner: Point,
    pub size: Point,
    pub axes: [Axis; 2],
    pub is_downward: bool,
}

impl Frame {
    /// Takes a position from 0 to 1 along each axis.
    pub fn at(&self, [across, up]: [f64; 2]) -> Point {
        let down = if self.is_downward { up } else { 1.0 - up };
        [self.corner[0] + across as f32 * self.size[0], self.corner[1] + down as f32 * self.size[1]]
    }

    /// It may be far outside the frame.
    pub fn place(&self, x: f64, y: f64) -> Point {
        self.at([self.axes[0].reach(x), self.axes[1].reach(y)])
    }

    pub fn corners(&self, margin: f32) -> Corners {
        [self.corner.map(|own| own - margin), [0, 1].map(|axis| self.corner[axis] + self.size[axis] + margin)]
    }

    /// It is `None` for a patch that the axes have no place for.
    pub fn corners_of(&self, Patch { x, y, .. }: &Patch) -> Option<Corners> {
        let [a, b] = [self.place(x.0, y.0), self.place(x.1, y.1)];
        (self.axes[0].shows(*x) && self.axes[1].shows(*y)).then_some([[a[0], a[1].min(b[1])], [b[0], a[1].max(b[1])]])
    }

    /// What is in sight of a rectangle, or nearly so.
    pub fn visible(&self, [from, to]: Corners) -> Option<Corners> {
        let [low, high] = self.corners(OVERSHOOT);
        let [from, to] = [[0, 1].map(|axis| from[axis].max(low[axis])), [0, 1].map(|axis| to[axis].min(high[axis]))];
        (from[0] <= to[0] && from[1] <= to[1]).then_some([from, to])
    }

    /// The same for a straight line.
    fn visible_part(&self, [from, to]: [Point; 2]) -> Option<[Point; 2]> {
        let ([low, high], mut shares) = (self.corners(OVERSHOOT), [0.0_f64, 1.0]);
        let run = |axis: usize| f64::from(to[axis]) - f64::from(from[axis]);
        for axis in [0, 1] {
            let [a, b] = [low, high].map(|edge| (f64::from(edge[axis]) - f64::from(from[axis])) / run(axis));
            shares = [shares[0].max(a.min(b)), shares[1].min(a.max(b))];
        }
        let along = |share: f64| [0, 1].map(|axis| (f64::from(from[axis]) + share * run(axis)) as f32);
        (shares[0] <= shares[1]).then(|| shares.map(along))
    }

    /// The stretches of a line that are in sight. Each has at least two points.
    pub fn visible_stretches(&self, points: &[Point]) -> Vec<Vec<Point>> {
        let mut stretches: Vec<Vec<Point>> = vec![];
        for [from, to] in points.array_windows().filter_map(|ends| self.visible_part(*ends)) {
            match stretches.last_mut().filter(|last| last.last() == Some(&from)) {
                Some(last) => last.push(to),
                None => stretches.push(vec![from, to]),
            }
        }
        stretches
    }
}
