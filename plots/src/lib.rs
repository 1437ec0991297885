//! Plots. Each is made from plain numbers, and comes as a PNG picture with a line of text that describes it.

mod axis;
mod canvas;
mod chart;
mod easel;
mod figure;
mod gallery;
mod images;
mod layout;
mod marks;
mod palette;
mod picture;
mod slicing;
pub mod statistics;
mod timing;
pub mod vectors;

pub use axis::{Extent, Ticks};
pub use canvas::load_font;
pub use chart::{Captions, Chart, Marks, Patch, Series};
pub use easel::{Drawing, Easel, MOST_SERIES};
pub use figure::{Figure, panels};
pub use images::ImagePlan;
pub use palette::Palette;
pub use picture::Picture;
pub use slicing::{Matrices, Slicing};
pub use timing::{Bar, Work, duration_text, rounded, time_bars};
