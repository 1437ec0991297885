//! Writing a scene in each format.

pub(crate) mod pdf;
mod pixels;
pub(crate) mod png;
pub(crate) mod svg;

use crate::palette::Rgb;

/// A viewer may blur a picture that it enlarges, so a small one is first made about this many pixels across.
const LEAST_SIDE: usize = 600;

/// Repeats each cell of a small image. Gives the width and height, and the pixels.
fn enlarged([down, across]: [usize; 2], colours: &[Rgb]) -> ([u32; 2], Vec<u8>) {
    let [wide, high] = [across, down].map(|cells| (LEAST_SIDE / cells).max(1));
    let row = |cells: &[Rgb]| cells.iter().flat_map(|cell| cell.repeat(wide)).collect::<Vec<_>>().repeat(high);
    ([across * wide, down * high].map(|size| size as u32), colours.chunks(across).flat_map(row).collect())
}
