//! Pixels, text and PNG. Pictures are opaque, so that they read on any theme.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use sarek::Diagnostic;

use super::palette::INK;
use crate::Picture;

/// Pixels drawn for each pixel shown. Every length in a plot is in drawn pixels.
const DENSITY: u32 = 2;
pub(super) const WIDTH: u32 = 1400;
const ANIMATION_MILLISECONDS: u16 = 4000;
const FONT: &str = "sans-serif";
pub(super) const LABEL_SIZE: u32 = 25;

pub(super) type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), Box<dyn std::error::Error>>;

pub(crate) fn load_font() {
    static LOADED: Once = Once::new();
    // Were it not a font, drawing text would say so.
    LOADED.call_once(|| drop(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
}

pub(super) fn text_style(size: u32) -> TextStyle<'static> {
    (FONT, size).into_font().color(&INK)
}

/// For a label whose middle is at the given height.
pub(super) fn label_style(anchor: HPos) -> TextStyle<'static> {
    text_style(LABEL_SIZE).pos(Pos::new(anchor, VPos::Center))
}

pub(super) fn label_width(text: &str) -> i32 {
    load_font();
    text_style(LABEL_SIZE).font.box_size(text).map_or(0, |(width, _)| width as i32)
}

/// Users' text, cut to fit on one line.
pub(crate) fn one_line(text: &str, most: usize) -> String {
    let kept = text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(most);
    kept.chain(text.chars().nth(most).map(|_| '…')).collect()
}

pub(super) struct Canvas {
    size: (u32, u32),
    rgb: Vec<u8>,
}

impl Canvas {
    pub fn drawn(width: u32, height: u32, draw: impl FnOnce(&Area) -> Drawn) -> Result<Canvas, Diagnostic> {
        load_font();
        let size = (width.next_multiple_of(DENSITY), height.next_multiple_of(DENSITY));
        let mut rgb = vec![255; (size.0 * size.1 * 3) as usize];
        draw(&BitMapBackend::with_buffer(&mut rgb, size).into_drawing_area()).map_err(Diagnostic::bug)?;
        Ok(Canvas { size, rgb })
    }

    /// It leaves out what is beyond that size, and adds white.
    fn resized(&self, (width, height): (u32, u32)) -> Vec<u8> {
        let mut rgb = vec![255; (width * height * 3) as usize];
        for (to, from) in rgb.chunks_mut(width as usize * 3).zip(self.rgb.chunks(self.size.0 as usize * 3)) {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }
        rgb
    }

    pub fn encoded(self) -> Result<Picture, Diagnostic> {
        self.animated(&mut std::iter::empty())
    }

    /// Of its own size. It is what a viewer with no animation shows.
    pub fn animated(
        &self,
        frames: &mut dyn ExactSizeIterator<Item = Result<Canvas, Diagnostic>>,
    ) -> Result<Picture, Diagnostic> {
        let mut png = vec![];
        let mut encoder = png::Encoder::new(&mut png, self.size.0, self.size.1);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(if frames.len() == 0 { png::Compression::Fast } else { png::Compression::Balanced });
        encoder.set_filter(png::Filter::Up);
        if frames.len() > 0 {
            let delay = (ANIMATION_MILLISECONDS / frames.len() as u16).clamp(60, 500);
            let set = encoder.set_animated(frames.len() as u32, 0).and(encoder.set_sep_def_img(true));
            set.and(encoder.set_frame_delay(delay, 1000)).map_err(Diagnostic::bug)?;
        }
        let mut writer = encoder.write_header().map_err(Diagnostic::bug)?;
        writer.write_image_data(&self.rgb).map_err(Diagnostic::bug)?;
        for frame in frames {
            writer.write_image_data(&frame?.resized(self.size)).map_err(Diagnostic::bug)?;
        }
        writer.finish().map_err(Diagnostic::bug)?;
        Ok(Picture { png, width: self.size.0 / DENSITY, height: self.size.1 / DENSITY })
    }
}
