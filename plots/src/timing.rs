//! Where a cell's time went, as bars.

use sarek::Diagnostic;
use sarek::format::{general, one_line};

use crate::figure::Figure;
use crate::palette::{BLUE, GREEN, GREY, ORANGE, Rgb};
use crate::scene::{Anchor, Scene, Shape, Text, WIDTH, label_width};

const ROW: f32 = 36.0;
const MOST_CHARACTERS_IN_A_TITLE: usize = 104;

/// What the time was spent on, which sets a bar's colour.
#[derive(Clone, Copy)]
pub enum Work {
    Compiling,
    Transfer,
    Kernel,
    Communication,
}

pub struct Bar {
    label: String,
    milliseconds: f64,
    details: String,
    colour: Rgb,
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
            Work::Communication => GREEN,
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

/// It is broken only between its clauses.
fn title_lines(title: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    for clause in title.split_inclusive("; ") {
        match lines
            .last_mut()
            .filter(|line| line.chars().count() + clause.chars().count() <= MOST_CHARACTERS_IN_A_TITLE)
        {
            Some(line) => *line += clause,
            None => lines.push(clause.into()),
        }
    }
    lines
}

/// Draws the bars of one device's times. `remark` follows the device's name in the title.
pub fn time_bars(device: &str, remark: &str, bars: &[Bar], wants_picture: bool) -> Result<Figure, Diagnostic> {
    let label_chars = bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
    let lines = bars.iter().map(|bar| format!("\n  {:label_chars$}  {}", bar.label, bar.details));
    let text = format!("time on {device}{remark}{}", lines.collect::<String>());
    let draw = || {
        let titles = title_lines(&format!("time on {}{remark}", one_line(device, 60)));
        let title = |(row, line): (usize, &String)| {
            Text { size: 23.0, ..Text::new(line, [24.0, 29.0 + row as f32 * ROW], Anchor::Start) }.into()
        };
        let mut shapes: Vec<_> = titles.iter().enumerate().map(title).collect();
        let left = bars.iter().map(|bar| label_width(&bar.label)).fold(0.0, f32::max).min(WIDTH / 2.0).ceil() + 44.0;
        let longest = bars.iter().map(|bar| bar.milliseconds).fold(f64::MIN_POSITIVE, f64::max);
        for (row, bar) in bars.iter().enumerate() {
            let middle = 38.0 + (titles.len() + row) as f32 * ROW;
            let right = left + 1.0 + (bar.milliseconds / longest) as f32 * (WIDTH - left - 310.0);
            shapes.push(Shape::solid([left, middle - 12.0], [right, middle + 12.0], bar.colour));
            shapes.push(Text::new(&bar.label, [left - 14.0, middle], Anchor::End).within(left - 40.0).into());
            shapes.push(Text::new(&bar.details, [right + 14.0, middle], Anchor::Start).into());
        }
        Scene { size: [WIDTH, (titles.len() + bars.len()) as f32 * ROW + 34.0], shapes }.picture()
    };
    Ok(Figure { text, picture: wants_picture.then(draw).transpose()? })
}
