//! Plots, as PNG with a line of text.

mod axis;
mod canvas;
mod chart;
mod easel;
mod layout;
mod marks;
mod palette;
mod timing;
pub(crate) mod vectors;

pub(crate) use axis::{Extent, Ticks};
pub(crate) use canvas::{load_font, one_line};
pub(crate) use chart::{Captions, Chart, Marks, Patch, Series, panels};
pub(crate) use easel::{Easel, MOST_SERIES};
pub(crate) use palette::Palette;
pub(crate) use timing::{duration_text, rounded, timings};
