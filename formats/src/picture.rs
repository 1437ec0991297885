//! PNG and JPEG files.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Seek, Write};

use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, ImageResult, RgbaImage,
};
use sarek::format::general;
use sarek::{Scalar, ScalarType};

use crate::array::Values;
use crate::error::invalid;

/// Whether a JPEG file ends too early. The `image` crate does not notice that, and paints the missing part grey.
fn jpeg_is_cut_short(mut file: &File) -> io::Result<bool> {
    file.rewind()?;
    let mut decoder = zune_jpeg::JpegDecoder::new(BufReader::new(file));
    decoder.set_incremental_mode(true);
    Ok(decoder.decode().is_err_and(|error| error.is_recoverable_eof()))
}

/// Decodes a picture, and rotates it as its EXIF orientation says.
fn decoded(source: impl BufRead + Seek) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::new(source).with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// Converts a PNG or JPEG picture to a PNG of at most `most_bytes`, scaling it down if need be. Also returns its width
/// and height.
pub fn scaled_to_fit(encoded: &[u8], most_bytes: usize) -> Option<(Vec<u8>, [u32; 2])> {
    let whole = decoded(Cursor::new(encoded)).ok()?;
    let (mut picture, mut png) = (whole.clone(), vec![]);
    loop {
        picture.write_to(&mut Cursor::new(&mut png), ImageFormat::Png).ok()?;
        if png.len() <= most_bytes {
            return Some((png, [picture.width(), picture.height()]));
        }
        let scale = 0.95 * (most_bytes as f64 / png.len() as f64).sqrt();
        let [width, height] = [picture.width(), picture.height()].map(|size| (f64::from(size) * scale) as u32);
        (picture, png) = (whole.thumbnail_exact(width.max(1), height.max(1)), vec![]);
    }
}

/// Reads a picture. Returns its pixels, and whether the file had more than 8 bits in a channel.
pub fn read(file: File) -> io::Result<(RgbaImage, bool)> {
    let mut source = BufReader::new(&file);
    let is_jpeg = image::guess_format(source.fill_buf()?).is_ok_and(|format| format == ImageFormat::Jpeg);
    match decoded(source) {
        Ok(_) if is_jpeg && jpeg_is_cut_short(&file)? => {
            invalid("it is not a whole PNG or JPEG picture (it is cut short)")
        }
        Ok(picture) => {
            let colour = picture.color();
            Ok((picture.into_rgba8(), colour.bytes_per_pixel() > colour.channel_count()))
        }
        Err(image::ImageError::Limits(_)) => invalid("its pixels take more than 512 MiB, which is the limit"),
        Err(other) => invalid(format!("it is not a whole PNG or JPEG picture ({other})")),
    }
}

/// Converts numbers to grey levels. Floats and `bool`s go from 0 to 1, and integers from 0 to 255. Any other value is
/// an error, because clamping would lose it.
fn greys(ty: ScalarType, bytes: &[u8], cols: usize) -> io::Result<Vec<u8>> {
    let white = if ty.is_integer() { 255.0 } else { 1.0 };
    let values = || bytes.chunks_exact(ty.bytes()).map(|own| Scalar::read(ty, own).to_f64());
    let level = |value: f64| (value * (255.0 / white)).round();
    let Some((at, value)) = values().enumerate().find(|(_, value)| !(0.0..=255.0).contains(&level(*value))) else {
        return Ok(values().map(|value| level(value) as u8).collect());
    };
    let range = value.is_finite().then(|| {
        let finite = || values().filter(|own| own.is_finite());
        let (low, high) = (finite().fold(value, f64::min), finite().fold(value, f64::max));
        format!("these go from {} to {}, and ", general(low, 6), general(high, 6))
    });
    invalid(format!(
        "greys of `{}` go from 0 to {white}, but {}element ({}, {}) is {}; scale or clamp them with `map`",
        ty,
        range.unwrap_or_default(),
        at / cols,
        at % cols,
        Scalar::float(ScalarType::F32, value)
    ))
}

/// Writes a matrix as a PNG picture. A matrix of numbers is saved as greys.
pub fn write(file: &mut File, values: Values) -> io::Result<()> {
    let Values { element, bytes, .. } = values;
    let Some((rows @ 1.., cols @ 1..)) = values.matrix() else {
        return invalid("a picture needs rows and columns; see `reshape`");
    };
    let (pixels, colour) = match element.ty.scalar() {
        None if element.is_rgba() => (Cow::from(bytes), ExtendedColorType::Rgba8),
        None => return invalid(format!("a picture holds numbers or `rgba`, and these elements are `{}`", element.ty)),
        Some(ty) => (greys(ty, bytes, cols as usize)?.into(), ExtendedColorType::L8),
    };
    let mut out = BufWriter::new(file);
    PngEncoder::new(&mut out).write_image(&pixels, cols as u32, rows as u32, colour).map_err(io::Error::other)?;
    out.flush()
}
