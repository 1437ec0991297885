//! Which two axes of a vector make a picture, and which number its slices.

/// A last axis holds channels if it is this short, and the two axes before it are long enough to be a picture.
const MOST_CHANNELS: usize = 4;
const LEAST_SIDE_WITH_CHANNELS: usize = 8;

/// Matrices of one shape that lie in a vector.
pub struct Matrices {
    pub shape: [usize; 2],
    /// The index of each matrix's first element.
    pub starts: Vec<usize>,
    /// How far apart a matrix's elements are. It is more than 1 if channels are interleaved.
    pub stride: usize,
}

impl Matrices {
    /// Treats a whole vector as one row.
    pub fn row(length: usize) -> Matrices {
        Matrices { shape: [1, length], starts: vec![0], stride: 1 }
    }
}

/// A vector of several axes, seen as a stack of pictures. Axes of size 1 play no part, unless too few others are left.
pub struct Slicing {
    sizes: Vec<usize>,
    /// The axes that run down and across a picture.
    drawn: [usize; 2],
    /// The axes along which there is more than one picture.
    stacked: Vec<usize>,
}

impl Slicing {
    /// Returns `None` if there is only one axis, or no element.
    pub fn of(sizes: &[u64]) -> Option<Slicing> {
        let sizes: Vec<_> = sizes.iter().map(|size| *size as usize).collect();
        if sizes.len() < 2 || sizes.contains(&0) {
            return None;
        }
        let last = sizes.len() - 1;
        let mut stacked: Vec<_> = (0..=last).filter(|axis| sizes[*axis] > 1).collect();
        let drawn = match stacked[..] {
            [.., down, across, channels]
                if sizes[channels] <= MOST_CHANNELS && sizes[down].min(sizes[across]) >= LEAST_SIDE_WITH_CHANNELS =>
            {
                [down, across]
            }
            [.., down, across] => [down, across],
            [only] if only < last => [only, last],
            _ => [last - 1, last],
        };
        stacked.retain(|axis| !drawn.contains(axis));
        Some(Slicing { sizes, drawn, stacked })
    }

    pub(crate) fn shape(&self) -> [usize; 2] {
        self.drawn.map(|axis| self.sizes[axis])
    }

    /// Whether there are more than two axes, but the elements all lie along one of them.
    pub fn is_a_line(&self) -> bool {
        self.sizes.len() > 2 && self.shape().contains(&1)
    }

    /// The number of channels that each position of a picture has.
    pub fn channels(&self) -> usize {
        self.stride(self.drawn[1])
    }

    /// Draws all the channels in one picture, where they would otherwise each have their own.
    pub fn join_channels(&mut self) {
        self.stacked.retain(|axis| *axis < self.drawn[1]);
    }

    /// The slices come in groups, along the last stacked axis. Returns the number of groups, and the size of each.
    pub(crate) fn groups(&self) -> [usize; 2] {
        let mut sizes = self.stacked.iter().map(|axis| self.sizes[*axis]);
        let members = sizes.next_back().unwrap_or(1);
        [sizes.product(), members]
    }

    fn stride(&self, axis: usize) -> usize {
        self.sizes[axis + 1..].iter().product()
    }

    /// The index along each axis of a slice's first element.
    fn position(&self, mut slice: usize) -> Vec<usize> {
        let mut position = vec![0; self.sizes.len()];
        for &axis in self.stacked.iter().rev() {
            (slice, position[axis]) = (slice / self.sizes[axis], slice % self.sizes[axis]);
        }
        position
    }

    /// Names a slice by its leading indices, as in "3, 5". A channel needs its picture's axes too, as in ":, :, 2".
    pub(crate) fn label(&self, slice: usize) -> String {
        let named = self.stacked.last().map_or(0, |axis| axis + 1).max(self.drawn[0]);
        let index = |(axis, at): (usize, &usize)| if self.drawn.contains(&axis) { ":".into() } else { at.to_string() };
        self.position(slice)[..named].iter().enumerate().map(index).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn matrices(&self, slices: &[usize]) -> Matrices {
        let start = |slice: &usize| {
            self.position(*slice).iter().enumerate().map(|(axis, at)| at * self.stride(axis)).sum::<usize>()
        };
        Matrices { shape: self.shape(), starts: slices.iter().map(start).collect(), stride: self.channels() }
    }
}
