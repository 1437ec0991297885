//! Where a cell's time went, as bars.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use sarek::Diagnostic;
use sarek::diagnostic::counted;
use sarek::format::general;
use spoc_runtime::{Timings, bytes_text};

use super::canvas::{Canvas, WIDTH, label_style, one_line, text_style};
use super::palette::{BLUE, GREY, ORANGE};
use crate::Display;

const ROW: i32 = 36;
const MOST_KERNELS: usize = 12;

struct Bar {
    label: String,
    milliseconds: f64,
    details: String,
    colour: RGBColor,
}

/// Three digits, with no exponent for the sizes that occur.
pub(crate) fn rounded(value: f64) -> String {
    if value >= 999.5 { format!("{value:.0}") } else { general(value, 3) }
}

pub(crate) fn duration_text(milliseconds: f64) -> String {
    match milliseconds {
        1000.0.. => format!("{} s", rounded(milliseconds / 1e3)),
        0.0..0.9995 if milliseconds > 0.0 => format!("{} µs", rounded(milliseconds * 1e3)),
        _ => format!("{} ms", rounded(milliseconds)),
    }
}

impl Bar {
    fn new(label: String, milliseconds: f64, bytes: Option<u64>, colour: RGBColor) -> Bar {
        let time = duration_text(milliseconds);
        // A kernel that only computes has no rate worth reading.
        let rate =
            bytes.map(|bytes| bytes as f64 / milliseconds / 1e6).filter(|rate| (1e-3..f64::INFINITY).contains(rate));
        Bar {
            label,
            milliseconds,
            details: rate.map_or(time.clone(), |rate| format!("{time}, {} GB/s", rounded(rate))),
            colour,
        }
    }
}

fn bars(timings: &Timings) -> Vec<Bar> {
    let transfer = |name: &str, moved: &spoc_runtime::Transfer| {
        let label = if moved.bytes == 0 { name.into() } else { format!("{name} {}", bytes_text(moved.bytes)) };
        Bar::new(label, moved.milliseconds, Some(moved.bytes), ORANGE)
    };
    let mut bars = vec![Bar::new("compile".into(), timings.compile, None, GREY), transfer("upload", &timings.upload)];
    let (shown, others) = timings.kernels.split_at(timings.kernels.len().min(MOST_KERNELS));
    bars.extend(shown.iter().map(|kernel| {
        let times = if kernel.launches > 1 { format!(" × {}", kernel.launches) } else { String::new() };
        Bar::new(one_line(&kernel.name, 44) + &times, kernel.milliseconds, kernel.bytes, BLUE)
    }));
    if !others.is_empty() {
        bars.push(Bar::new(
            format!("{} more", others.len()),
            others.iter().map(|kernel| kernel.milliseconds).sum(),
            None,
            BLUE,
        ));
    }
    bars.push(transfer("download", &timings.download));
    bars
}

pub(crate) fn timings(timings: &Timings, wants_picture: bool) -> Result<Display, Diagnostic> {
    let bars = bars(timings);
    let label_chars = bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
    let lines = bars.iter().map(|bar| format!("\n  {:label_chars$}  {}", bar.label, bar.details));
    let made = match timings.vectors_made {
        0 => String::new(),
        count => format!("; made {}, {}", counted(count, "vector"), bytes_text(timings.bytes_made)),
    };
    let text = format!("time on {}{made}{}", timings.device, lines.collect::<String>());
    let draw = || {
        Canvas::drawn(WIDTH, (bars.len() as i32 * ROW + 70) as u32, |area| {
            area.draw_text(&format!("time on {}{made}", one_line(&timings.device, 60)), &text_style(27), (24, 16))?;
            let left = label_chars as i32 * 13 + 44;
            let longest = bars.iter().map(|bar| bar.milliseconds).fold(f64::MIN_POSITIVE, f64::max);
            for (bar, middle) in bars.iter().zip((74..).step_by(ROW as usize)) {
                let right = left + 1 + (bar.milliseconds / longest * f64::from(WIDTH as i32 - left - 310)) as i32;
                area.draw(&Rectangle::new([(left, middle - 12), (right, middle + 12)], bar.colour.filled()))?;
                area.draw_text(&bar.label, &label_style(HPos::Right), (left - 14, middle + 4))?;
                area.draw_text(&bar.details, &label_style(HPos::Left), (right + 14, middle + 4))?;
            }
            Ok(())
        })?
        .encoded()
    };
    Ok(Display { text, html: None, picture: wants_picture.then(draw).transpose()? })
}
