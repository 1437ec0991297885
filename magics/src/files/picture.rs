//! PNG and JPEG files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, RgbaImage};

use super::invalid;
use crate::statistics::Numbers;
use crate::vector::Element;

/// `image` would paint the rest grey.
fn jpeg_is_cut_short(mut file: &File) -> io::Result<bool> {
    file.rewind()?;
    let mut decoder = zune_jpeg::JpegDecoder::new(BufReader::new(file));
    decoder.set_incremental_mode(true);
    Ok(decoder.decode().is_err_and(|error| error.is_recoverable_eof()))
}

/// Turned as the camera's note says. Also gives whether it had more than 8 bits in a channel.
pub(crate) fn read(file: File) -> io::Result<(RgbaImage, bool)> {
    let reader = ImageReader::new(BufReader::new(&file)).with_guessed_format()?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let decode = || {
        let mut decoder = reader.into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes())?;
        let (orientation, colour) = (decoder.orientation()?, decoder.color_type());
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok((picture.into_rgba8(), colour.bytes_per_pixel() > colour.channel_count()))
    };
    match decode() {
        Ok(_) if is_jpeg && jpeg_is_cut_short(&file)? => {
            invalid("it is not a whole PNG or JPEG picture (it is cut short)")
        }
        Ok(found) => Ok(found),
        Err(image::ImageError::Limits(_)) => invalid("its pixels take more than 512 MiB, which is the limit"),
        Err(other) => invalid(format!("it is not a whole PNG or JPEG picture ({other})")),
    }
}

/// Numbers are greys: a float or a `bool` from 0 to 1, and an integer from 0 to 255.
pub(crate) fn write(file: &mut File, element: &Element, shape: &[u64], bytes: &[u8]) -> io::Result<()> {
    let &[rows @ (1..), cols @ (1..)] = shape else {
        return invalid("a picture needs rows and columns; see `reshape`");
    };
    let mut greys = vec![];
    let (pixels, colour) = match element.ty.scalar() {
        None if element.is_rgba() => (bytes, ExtendedColorType::Rgba8),
        None => return invalid(format!("a picture holds numbers or `rgba`, and these elements are `{}`", element.ty)),
        Some(ty) => {
            let (numbers, white) = (Numbers { ty, bytes }, if ty.is_integer() { 1.0 } else { 255.0 });
            numbers.each(0..numbers.len(), |value| greys.push((value * white).round() as u8));
            (&greys[..], ExtendedColorType::L8)
        }
    };
    let mut out = BufWriter::new(file);
    PngEncoder::new(&mut out).write_image(pixels, cols as u32, rows as u32, colour).map_err(io::Error::other)?;
    out.flush()
}
