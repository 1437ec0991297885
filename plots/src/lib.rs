//! Plots. Each is made from plain numbers, and comes as a PNG picture with a line of text that describes it.
//!
//! A `Chart` is laid out as a `Scene` of shapes, from which `render` writes PNG, SVG or PDF.

mod axis;
mod chart;
mod drawing;
mod easel;
mod figure;
mod font;
mod frame;
mod gallery;
mod images;
mod layout;
mod marks;
mod palette;
mod picture;
mod render;
mod saving;
mod scene;
mod slicing;
pub mod statistics;
mod timing;
pub mod vectors;

pub use axis::{Extent, Ticks};
pub use chart::{Captions, Chart, Marks, Patch, Raster, Series};
pub use easel::{Drawing, Easel, MOST_SERIES, Requested};
pub use figure::{Figure, panels};
pub use images::ImagePlan;
pub use palette::{Palette, ink};
pub use picture::Picture;
pub use saving::{FileKind, SIDES, Saved};
pub use slicing::{Matrices, Slicing};
pub use timing::{Bar, Work, duration_text, rounded, time_bars};
