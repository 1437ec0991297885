//! PNG, still and animated.

use std::io::{self, Write};

use png::{Compression, EncodingError};
use sarek::Diagnostic;

use super::pixels;
use crate::picture::Picture;
use crate::scene::{DENSITY, Page, Scene};

const ANIMATION_MILLISECONDS: u16 = 4000;

fn encoder<W: Write>(out: W, [width, height]: [u32; 2], compression: Compression) -> png::Encoder<'static, W> {
    let mut encoder = png::Encoder::new(out, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(compression);
    encoder.set_filter(png::Filter::Up);
    encoder
}

pub(super) fn encoded(size: [u32; 2], rgb: &[u8], compression: Compression) -> Result<Vec<u8>, EncodingError> {
    let mut png = vec![];
    let mut writer = encoder(&mut png, size, compression).write_header()?;
    writer.write_image_data(rgb).and(writer.finish()).map(|()| png)
}

fn drawn(scene: &Scene, page: Page) -> Result<Vec<u8>, EncodingError> {
    pixels::of(scene, page).ok_or(EncodingError::LimitsExceeded)
}

pub(crate) fn still(scene: &Scene, page: Page, compression: Compression) -> Result<Vec<u8>, EncodingError> {
    encoded(page.size, &drawn(scene, page)?, compression)
}

/// A viewer that cannot animate shows `still` instead. Each frame is drawn only when it is taken from `frames`.
pub(crate) fn animated(
    out: impl Write,
    still: &Scene,
    page: Page,
    frames: impl ExactSizeIterator<Item = io::Result<Scene>>,
) -> Result<(), EncodingError> {
    let mut encoder = encoder(out, page.size, Compression::Balanced);
    encoder.set_animated(frames.len() as u32, 0)?;
    encoder.set_sep_def_img(true)?;
    encoder.set_frame_delay((ANIMATION_MILLISECONDS / frames.len() as u16).clamp(60, 500), 1000)?;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&drawn(still, page)?)?;
    for frame in frames {
        writer.write_image_data(&drawn(&frame?, page)?)?;
    }
    writer.finish()
}

pub(crate) fn shown_as(png: Vec<u8>, page: Page) -> Picture {
    Picture { png, width: page.size[0] / DENSITY as u32, height: page.size[1] / DENSITY as u32 }
}

impl Scene {
    pub fn picture(&self) -> Result<Picture, Diagnostic> {
        let page = Page::dense(self);
        still(self, page, Compression::Fast).map(|png| shown_as(png, page)).map_err(Diagnostic::bug)
    }
}
