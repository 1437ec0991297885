//! Pixels, text and PNG. Pictures are opaque, so that they read on any theme.

use std::io::{Cursor, Write};
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use sarek::Diagnostic;

use crate::palette::INK;
use crate::picture::Picture;

/// How many pixels are drawn for each one shown, along each axis. Every length in a plot is in drawn pixels.
const DENSITY: u32 = 2;
pub(crate) const WIDTH: u32 = 1400;
const ANIMATION_MILLISECONDS: u16 = 4000;
const FONT: &str = "sans-serif";
pub(crate) const LABEL_SIZE: u32 = 25;

pub(crate) type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub(crate) type Drawn = Result<(), Box<dyn std::error::Error>>;

pub fn load_font() {
    static LOADED: Once = Once::new();
    // An error is ignored here, because drawing any text would report it.
    LOADED.call_once(|| drop(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
}

pub(crate) fn text_style(size: u32) -> TextStyle<'static> {
    (FONT, size).into_font().color(&INK)
}

/// Returns the style for a label that is centred vertically on its position.
pub(crate) fn label_style(anchor: HPos) -> TextStyle<'static> {
    text_style(LABEL_SIZE).pos(Pos::new(anchor, VPos::Center))
}

pub(crate) fn label_width(text: &str) -> i32 {
    load_font();
    text_style(LABEL_SIZE).font.box_size(text).map_or(0, |(width, _)| width as i32)
}

pub(crate) struct Canvas {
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

    /// Returns the pixels cropped to this size, or padded to it with white.
    fn resized(&self, (width, height): (u32, u32)) -> Vec<u8> {
        let mut rgb = vec![255; (width * height * 3) as usize];
        for (to, from) in rgb.chunks_mut(width as usize * 3).zip(self.rgb.chunks(self.size.0 as usize * 3)) {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }
        rgb
    }

    fn encoder<W: Write>(&self, out: W, compression: png::Compression) -> png::Encoder<'static, W> {
        let mut encoder = png::Encoder::new(out, self.size.0, self.size.1);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(compression);
        encoder.set_filter(png::Filter::Up);
        encoder
    }

    fn picture(&self, png: Vec<u8>) -> Picture {
        Picture { png, width: self.size.0 / DENSITY, height: self.size.1 / DENSITY }
    }

    pub fn encoded(self) -> Result<Picture, Diagnostic> {
        let mut png = vec![];
        let mut writer = self.encoder(&mut png, png::Compression::Fast).write_header().map_err(Diagnostic::bug)?;
        writer.write_image_data(&self.rgb).and(writer.finish()).map_err(Diagnostic::bug)?;
        Ok(self.picture(png))
    }

    /// Encodes frames as an animated PNG of this canvas's size. A viewer that cannot animate shows this canvas instead.
    pub fn animated(
        &self,
        frames: impl ExactSizeIterator<Item = Result<Canvas, Diagnostic>>,
    ) -> Result<Animated, Diagnostic> {
        let mut room = Cursor::new(vec![0; Picture::MOST_BYTES].into_boxed_slice());
        let mut encoder = self.encoder(&mut room, png::Compression::Balanced);
        let delay = (ANIMATION_MILLISECONDS / frames.len() as u16).clamp(60, 500);
        let set = encoder.set_animated(frames.len() as u32, 0).and(encoder.set_sep_def_img(true));
        set.and(encoder.set_frame_delay(delay, 1000)).map_err(Diagnostic::bug)?;
        let mut writer = encoder.write_header().map_err(Diagnostic::bug)?;

        let (mut written, mut whole_frames) = (writer.write_image_data(&self.rgb), 0);
        for frame in frames {
            written = written.and(writer.write_image_data(&frame?.resized(self.size)));
            if written.is_err() {
                break;
            }
            whole_frames += 1;
        }
        match written.and(writer.finish()) {
            Ok(()) => Ok(Animated::Whole(self.picture(room.get_ref()[..room.position() as usize].to_vec()))),
            Err(png::EncodingError::IoError(_)) => Ok(Animated::FullAfter(whole_frames)),
            Err(other) => Err(Diagnostic::bug(other)),
        }
    }
}

pub(crate) enum Animated {
    Whole(Picture),
    /// Only this many frames fitted in one message.
    FullAfter(usize),
}
