//! The table of a profile, which shows each line of source with its share of the time and its counters.

use sarek::Sources;
use sarek::format::{general, one_line};
use spoc_engine::front_end::Line;
use spoc_runtime::bytes_text;

use crate::output::{Display, html_cell};

const SECTOR_BYTES: u64 = 32;
const WIDEST_SOURCE: usize = 100;
/// A gap of up to this many idle lines, between two lines that did something, is still shown.
const LONGEST_GAP: usize = 3;

enum Figure {
    Count(u64),
    /// A numerator and a denominator.
    Ratio(u64, u64),
    Share(u64, u64),
    /// Over the whole launch.
    Bytes(u64),
    Text(String),
}

type Column = (&'static str, fn(&Line) -> Figure);

/// Those that show a waste come first, where a narrow window has them in view.
const COLUMNS: [Column; 12] = [
    ("sectors/load", |line| Figure::Ratio(line.loads.transactions, line.loads.count)),
    ("sectors/store", |line| Figure::Ratio(line.stores.transactions, line.stores.count)),
    ("conflicts/access", |line| Figure::Ratio(line.shared.excess, line.shared.count)),
    ("atomic collisions", |line| Figure::Count(line.collisions)),
    ("divergent", |line| Figure::Share(line.divergent, line.branches)),
    ("active lanes", |line| Figure::Ratio(line.lanes, line.warps)),
    ("taken", |line| Figure::Share(line.lanes_taking, line.lanes_branching)),
    ("executions", |line| Figure::Count(line.lanes)),
    ("loads", |line| Figure::Count(line.loads.count)),
    ("stores", |line| Figure::Count(line.stores.count)),
    ("shared", |line| Figure::Count(line.shared.count)),
    ("flops", |line| Figure::Count(line.flops.iter().sum())),
];

/// A kernel on tiles has no threads of its own to count.
const COLUMNS_FOR_TILES: [Column; 5] = [
    ("loaded", |line| Figure::Bytes(line.loads.transactions * SECTOR_BYTES)),
    ("stored", |line| Figure::Bytes(line.stores.transactions * SECTOR_BYTES)),
    ("flops", |line| Figure::Count(line.flops.iter().sum())),
    ("shared memory", |line| {
        Figure::Text(if line.usage.shared_bytes > 0 {
            bytes_text(line.usage.shared_bytes.into())
        } else {
            String::new()
        })
    }),
    ("instructions", |line| {
        Figure::Text(Vec::from_iter(line.usage.instructions.iter().map(String::as_str)).join(", "))
    }),
];

impl Figure {
    fn text(&self, scale: f64) -> String {
        match *self {
            Figure::Text(ref text) => text.clone(),
            Figure::Bytes(bytes @ 1..) => bytes_text((bytes as f64 * scale) as u64),
            Figure::Count(0) | Figure::Bytes(0) | Figure::Ratio(_, 0) | Figure::Share(_, 0) => String::new(),
            Figure::Count(count) => {
                let count = (count as f64 * scale).round();
                let unit = [(1e12, "T"), (1e9, "G"), (1e6, "M")].into_iter().find(|(size, _)| count >= *size);
                unit.map_or(count.to_string(), |(size, name)| general(count / size, 4) + name)
            }
            Figure::Ratio(part, whole) => general(part as f64 / whole as f64, 3),
            Figure::Share(part, whole) => match 100.0 * part as f64 / whole as f64 {
                0.0..0.5 if part > 0 => "<1%".into(),
                99.5.. if part < whole => ">99%".into(),
                percent => format!("{percent:.0}%"),
            },
        }
    }
}

fn with_short_gaps(lines: &[Line], sources: &Sources) -> Vec<Line> {
    let mut all: Vec<Line> = vec![];
    for line in lines {
        let near = all
            .last()
            .filter(|last| last.span.source == line.span.source && line.number - last.number <= LONGEST_GAP + 1);
        let gap = near.map_or(0..0, |last| last.number + 1..line.number);
        all.extend(gap.filter_map(|number| Some(Line::empty(sources.line(line.span.source, number)?, number))));
        all.push(line.clone());
    }
    all
}

/// Only the heading has no heat. The source wraps, to leave room for the counters.
fn html_row(row: &[String], heat: Option<f64>) -> String {
    let cell = |(column, text): (usize, &String)| {
        let (tag, style) = match (column, heat) {
            (2, None) => (Some("strong"), "text-align:left;min-width:20em".into()),
            (_, None) => (Some("strong"), "text-align:right".into()),
            (2, _) => (None, "text-align:left;white-space:pre-wrap;font-family:monospace;max-width:26em".into()),
            (0, Some(heat)) => (None, format!("text-align:right;background:rgba(235,90,30,{:.2})", 0.8 * heat.sqrt())),
            _ => (None, "text-align:right".into()),
        };
        html_cell(text, tag, &format!("{style};padding:1px 4px"))
    };
    format!("<tr>{}</tr>", row.iter().enumerate().map(cell).collect::<String>())
}

/// Makes the table of a profile's lines. `scale` turns the counts of a sample into those of the whole launch.
pub(super) fn table(lines: &[Line], scale: f64, has_tiles: bool, sources: &Sources) -> Display {
    let lines = with_short_gaps(lines, sources);
    let is_used = |(_, figure): &&Column| lines.iter().any(|line| !figure(line).text(1.0).is_empty());
    let columns: Vec<_> = if has_tiles { &COLUMNS_FOR_TILES[..] } else { &COLUMNS }.iter().filter(is_used).collect();
    let total = lines.iter().map(Line::cycles).sum::<f64>().max(f64::MIN_POSITIVE);
    let heading = ["heat", "line", "source"].into_iter().chain(columns.iter().map(|(name, _)| *name));
    let mut rows = vec![heading.map(String::from).collect::<Vec<_>>()];
    let headings = rows[0].iter().map(|name| name.replace('/', "/\u{200b}"));
    let mut html = format!("<table style=\"table-layout:auto\">{}", html_row(&Vec::from_iter(headings), None));
    for line in &lines {
        let (heat, is_own) = (line.cycles() / total, line.span.source == lines[0].span.source);
        let place = if is_own { String::new() } else { format!("{}: ", sources.excerpt(line.span).source_name) };
        let start = [
            if heat >= 0.005 { format!("{:.0}%", 100.0 * heat) } else { String::new() },
            format!("{place}{}", line.number),
            one_line(&sources.snippet(line.span).replace('\t', "    "), WIDEST_SOURCE),
        ];
        let row: Vec<_> = start.into_iter().chain(columns.iter().map(|(_, figure)| figure(line).text(scale))).collect();
        html += &html_row(&row, Some(heat));
        rows.push(row);
    }
    Display { html: Some(html + "</table>"), ..Display::table(&rows) }
}
