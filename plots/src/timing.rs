//! Where a cell's time went, as bars.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use sarek::Diagnostic;
use sarek::format::{general, one_line};

use crate::canvas::{Canvas, WIDTH, label_style, text_style};
use crate::figure::Figure;
use crate::palette::{BLUE, GREY, ORANGE};

const ROW: i32 = 36;

/// What the time was spent on, which sets a bar's colour.
#[derive(Clone, Copy)]
pub enum Work {
    Compiling,
    Transfer,
    Kernel,
}

pub struct Bar {
    label: String,
    milliseconds: f64,
    details: String,
    colour: RGBColor,
}

/// Writes a number to three digits, or as a whole number if it is 1,000 or more.
pub fn rounded(value: f64) -> String {
    if value >= 999.5 { format!("{value:.0}") } else { general(value, 3) }
}

pub fn duration_text(milliseconds: f64) -> String {
    match milliseconds {
        1000.0.. => format!("{} s", rounded(milliseconds / 1e3)),
        0.0..0.9995 if milliseconds > 0.0 => format!("{} µs", rounded(milliseconds * 1e3)),
        _ => format!("{} ms", rounded(milliseconds)),
    }
}

impl Bar {
    /// Makes a bar. If `bytes` says how much was moved, the bar also shows a rate.
    pub fn new(label: String, milliseconds: f64, bytes: Option<u64>, work: Work) -> Bar {
        let colour = match work {
            Work::Compiling => GREY,
            Work::Transfer => ORANGE,
            Work::Kernel => BLUE,
        };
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

/// Draws the bars of one device's times. `remark` follows the device's name in the title.
pub fn time_bars(device: &str, remark: &str, bars: &[Bar], wants_picture: bool) -> Result<Figure, Diagnostic> {
    let label_chars = bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
    let lines = bars.iter().map(|bar| format!("\n  {:label_chars$}  {}", bar.label, bar.details));
    let text = format!("time on {device}{remark}{}", lines.collect::<String>());
    let draw = || {
        Canvas::drawn(WIDTH, (bars.len() as i32 * ROW + 70) as u32, |area| {
            area.draw_text(&format!("time on {}{remark}", one_line(device, 60)), &text_style(27), (24, 16))?;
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
    Ok(Figure { text, picture: wants_picture.then(draw).transpose()? })
}
