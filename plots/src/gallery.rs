//! Chooses the slices of a vector that are drawn side by side, and the size and place of each.

use crate::scene::label_width;
use crate::slicing::Slicing;

/// The width and height that the pictures may take together.
const ROOM: [usize; 2] = [1220, 1000];
const GAP: usize = 12;
/// The height of the line above each picture, which holds its label.
pub(crate) const LABEL_HEIGHT: usize = 38;
/// A picture has at least a pixel for each element, but need not have a side outside these bounds.
const LEAST_SIDE: [f64; 2] = [84.0, 190.0];
/// A thinner slice is stretched to this ratio of its sides.
const MOST_ELONGATION: f64 = 6.0;
/// Rows that are not all full are chosen only if they make the pictures this many times as wide.
const GAIN_FOR_RAGGED_ROWS: f64 = 1.6;
/// A wide grid is slightly preferred to a tall one, which needs more scrolling. This is the power of its proportions.
const LIKING_FOR_WIDTH: f64 = 0.1;

#[derive(Clone)]
pub struct Gallery {
    /// The numbers of the slices that are shown, and their labels.
    pub(crate) slices: Vec<usize>,
    pub(crate) labels: Vec<String>,
    /// The width and height of a picture.
    pub(crate) tile: [usize; 2],
    /// The distance from one picture to the next, across and down.
    pitch: [usize; 2],
    grid: Grid,
}

/// Groups of pictures in rows. A row holds whole groups, or a group takes whole rows, so that equal indices line up.
#[derive(Clone, Copy)]
struct Grid {
    groups: usize,
    members: usize,
    across: usize,
}

impl Grid {
    /// Takes as many of the groups and their members as fit in so many columns and rows.
    fn fitted([groups, members]: [usize; 2], [across, down]: [usize; 2]) -> Grid {
        if members <= across {
            return Grid { groups: groups.min(across / members * down), members, across };
        }
        let groups = groups.min(down);
        Grid { groups, members: members.min(down / groups * across), across }
    }

    fn count(&self) -> usize {
        self.groups * self.members
    }

    /// The column and row of a picture.
    fn place(&self, number: usize) -> [usize; 2] {
        let places_in_a_group =
            if self.members > self.across { self.members.next_multiple_of(self.across) } else { self.members };
        let place = number / self.members * places_in_a_group + number % self.members;
        [place % self.across, place / self.across]
    }

    fn down(&self) -> usize {
        self.place(self.count() - 1)[1] + 1
    }
}

/// Chooses `count` of the numbers below `all`, evenly spread from the first to the last.
fn spread(count: usize, all: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |at| if count == 1 { all / 2 } else { (at * (all - 1) + (count - 1) / 2) / (count - 1) })
}

impl Gallery {
    pub(crate) fn of(slicing: &Slicing) -> Gallery {
        let ([rows, cols], [groups, members]) = (slicing.shape().map(|size| size as f64), slicing.groups());
        let widest_label = label_width(&slicing.label(groups * members - 1)) as usize + GAP;

        // A picture's size is given by its side, which is that of a square of the same area.
        let stretch = (cols / rows).clamp(1.0 / MOST_ELONGATION, MOST_ELONGATION).sqrt();
        let tile = |side: f64| [side * stretch, side / stretch].map(|size| (size.round() as usize).max(1));
        let pitch = |[width, height]: [usize; 2]| [width.max(widest_label) + GAP, height + LABEL_HEIGHT];

        // The least readable size decides how many pictures there are.
        let least_pitch = pitch(tile((rows * cols).sqrt().clamp(LEAST_SIDE[0], LEAST_SIDE[1])));
        let most = Grid::fitted([groups, members], [0, 1].map(|axis| (ROOM[axis] / least_pitch[axis]).max(1)));

        // They are then arranged so that they can be as large as possible.
        let side = |grid: &Grid| {
            let (width, height) = (ROOM[0] / grid.across - GAP, (ROOM[1] / grid.down()).saturating_sub(LABEL_HEIGHT));
            (width as f64 / stretch).min(height as f64 * stretch)
        };
        let merit = |grid: &Grid| {
            let (is_full, proportions) =
                (grid.across * grid.down() == grid.count(), grid.across as f64 / grid.down() as f64);
            side(grid) * proportions.powf(LIKING_FOR_WIDTH) * if is_full { GAIN_FOR_RAGGED_ROWS } else { 1.0 }
        };
        let widths = (1..=most.across.min(most.count())).filter(|own| *own < most.members || own % most.members == 0);
        let grids = widths.map(|across| Grid { across, ..most });
        let grid = grids.max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or(most);

        let of_group = |group| spread(grid.members, members).map(move |member| group * members + member);
        let slices: Vec<_> = spread(grid.groups, groups).flat_map(of_group).collect();
        let (labels, tile) = (slices.iter().map(|slice| slicing.label(*slice)).collect(), tile(side(&grid)));
        Gallery { slices, labels, tile, pitch: pitch(tile), grid }
    }

    /// The width and height of all the pictures and their labels.
    pub(crate) fn size(&self) -> [usize; 2] {
        [self.grid.across * self.pitch[0] - GAP, self.grid.down() * self.pitch[1]]
    }

    /// The top left corner of a picture.
    pub(crate) fn corner(&self, number: usize) -> [usize; 2] {
        let [column, row] = self.grid.place(number);
        [column * self.pitch[0] + (self.pitch[0] - GAP - self.tile[0]) / 2, row * self.pitch[1] + LABEL_HEIGHT]
    }
}
