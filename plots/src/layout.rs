//! Where the parts of a chart go: its heading, legend, axes and colour bar.

use sarek::format::one_line;

use crate::axis::{Axis, Ticks};
use crate::chart::{Chart, Marks};
use crate::frame::Frame;
use crate::scene::{Point, Scene, WIDTH, label_width};

const LARGEST_IMAGE: Point = [1040.0, 800.0];
/// A very thin matrix is stretched to this many pixels.
const THINNEST_IMAGE: f32 = 160.0;
/// The least width or height of the area for marks.
const LEAST_SIDE: f32 = 40.0;
pub(crate) const BAR_WIDTH: f32 = 28.0;
pub(crate) const ROW: f32 = 36.0;
pub(crate) const SAMPLE_WIDTH: f32 = 38.0;
const MOST_IN_A_LEGEND: usize = 24;
/// Names that do not fit side by side are slanted by this many degrees, and need this much room each.
pub(crate) const SLANT: f32 = 45.0;
const SLANTED_PITCH: f32 = 30.0;
const LONGEST_NAME: usize = 28;

/// The largest rectangle of these proportions that fits the room.
fn fitted(proportions: [f64; 2], room: Point, least: f32) -> Point {
    let zoom = (f64::from(room[0]) / proportions[0]).min(f64::from(room[1]) / proportions[1]);
    [0, 1].map(|axis| ((proportions[axis] * zoom) as f32).max(least.min(room[axis])).floor())
}

/// The width and height at which a matrix is drawn.
pub(crate) fn image_size([rows, cols]: [usize; 2]) -> [usize; 2] {
    fitted([cols as f64, rows as f64], LARGEST_IMAGE, THINNEST_IMAGE).map(|size| size as usize)
}

/// As a notebook shows it, or as a file does, with no notes.
pub(crate) fn alone(chart: &Chart, has_notes: bool) -> Scene {
    let is_cloud = chart.colours().is_some() || chart.series.iter().all(|own| matches!(*own.marks, Marks::Points(_)));
    let height = if chart.image().is_some() || chart.is_equal {
        LARGEST_IMAGE[1]
    } else if is_cloud {
        720.0
    } else {
        440.0
    };
    let widest = if chart.image().is_some() { LARGEST_IMAGE[0] } else { WIDTH };
    Layout::new(chart, WIDTH, [widest, height], has_notes).scene()
}

/// With no notes, and as near to this size as its proportions allow.
pub(crate) fn sized(chart: &Chart, [width, height]: Point) -> Scene {
    let mut room = height;
    // The margins depend a little on the height, through the ticks.
    for _ in 0..2 {
        let trial = Layout::new(chart, width, [width, room], false);
        room = (height - (trial.size[1] - trial.frame.size[1])).max(LEAST_SIDE);
    }
    Layout::new(chart, width, [width, room], false).scene()
}

pub(crate) fn side_by_side(charts: &[Chart]) -> Scene {
    let (across, mut shapes, mut top) = (charts.len().clamp(1, 2), vec![], 0.0);
    let width = WIDTH / across as f32;
    let height = charts.iter().map(|own| Layout::new(own, width, [width, 400.0], true).size[1]).fold(1.0, f32::max);
    for row in charts.chunks(across) {
        for (column, chart) in row.iter().enumerate() {
            let layout =
                Layout { origin: [column as f32 * width, top], ..Layout::new(chart, width, [width, 400.0], true) };
            shapes.extend(layout.scene().shapes);
        }
        top += height;
    }
    Scene { size: [WIDTH, top.max(1.0)], shapes }
}

type Labelled = Vec<(f64, String)>;

pub(crate) struct Layout<'a> {
    pub chart: &'a Chart,
    /// Where it starts in its scene. All its other places count from there.
    pub origin: Point,
    pub size: Point,
    pub frame: Frame,
    pub has_notes: bool,
    pub remark: Option<String>,
    /// Each entry of the legend: the number of its series, its text and its place.
    pub legend: Vec<(usize, String, Point)>,
    pub ticks: [Labelled; 2],
    pub are_ticks_slanted: bool,
    /// The height that the ticks of the x axis take.
    pub tick_height: f32,
    pub bar_ticks: Labelled,
}

fn widest(ticks: &[(f64, String)]) -> f32 {
    ticks.iter().map(|(_, text)| label_width(text)).fold(0.0, f32::max).ceil()
}

/// The size of the area for marks.
fn frame_size(chart: &Chart, axes: &[Axis; 2], room: Point) -> Point {
    let spans = [0, 1].map(|axis| axes[axis].span());
    match (chart.gallery(), chart.image()) {
        (Some(gallery), _) => gallery.size().map(|size| size as f32),
        _ if chart.is_equal => fitted(spans, room, LEAST_SIDE),
        // An image's cells stay square.
        (_, Some(raster)) => {
            let cells = |axis: usize| {
                spans[axis] / (raster.place[2 * axis + 1] - raster.place[2 * axis]).abs()
                    * raster.shape[1 - axis] as f64
            };
            fitted([cells(0), cells(1)], room, THINNEST_IMAGE)
        }
        _ => room,
    }
}

/// Gives the ticks, and whether they are slanted.
fn ticks_across(chart: &Chart, axis: &Axis, kind: &Ticks, width: f32) -> (Labelled, bool) {
    if !matches!(kind, Ticks::Named(_)) || !chart.has_bars() {
        let room = widest(&axis.ticks(kind, 20)) + 36.0;
        let (mut ticks, mut taken) =
            (axis.ticks(kind, ((width / room) as usize).clamp(2, 12)), Vec::<(f32, f32)>::new());
        // Named ticks may be anywhere, and so may crowd together.
        ticks.retain(|(share, text)| {
            let (at, reach) = (*share as f32 * width, label_width(text) / 2.0 + 6.0);
            let is_clear = taken.iter().all(|(other, its_reach)| (at - other).abs() >= reach + its_reach);
            taken.extend(is_clear.then_some((at, reach)));
            is_clear
        });
        return (ticks, false);
    }
    let mut names = axis.ticks(kind, (width / SLANTED_PITCH) as usize);
    names.iter_mut().for_each(|(_, name)| *name = one_line(name, LONGEST_NAME));
    let are_slanted = names.len() > 1 && (widest(&names) + 14.0) * names.len() as f32 > width;
    (names, are_slanted)
}

impl Layout<'_> {
    /// `width` is the most for the whole chart, and `room` the most for the area for marks.
    fn new(chart: &Chart, width: f32, room: Point, has_notes: bool) -> Layout<'_> {
        let (axes, kinds) = ([chart.axis(0), chart.axis(1)], chart.kinds_of_ticks());
        let bar = chart.colours().map(|own| Axis::new(own.extent, own.is_log, 0.0));
        let within = |left: f32, right: f32| {
            frame_size(chart, &axes, [room[0].min(width - left - right).max(LEAST_SIDE), room[1]])
        };
        let most = (within(120.0, 120.0)[1] / 70.0) as usize;
        let down = axes[1].ticks(&kinds[1], most + 1);
        let bar_ticks = bar.as_ref().map(|own| own.ticks(&Ticks::Any, most.min(8))).unwrap_or_default();
        let mut left = widest(&down) + if chart.captions.y.is_some() { 76.0 } else { 36.0 };
        let right = if bar.is_some() { 64.0 + BAR_WIDTH + widest(&bar_ticks) } else { 48.0 };

        let (across, are_ticks_slanted) = ticks_across(chart, &axes[0], &kinds[0], within(left, right)[0]);
        let slanted = |name: &str| label_width(name) * SLANT.to_radians().sin();
        let mut tick_height = if chart.has_axes() { 32.0 } else { 0.0 };
        if are_ticks_slanted {
            tick_height = across.iter().map(|(_, name)| slanted(name)).fold(0.0, f32::max).ceil() + 20.0;
            let inner = within(left, right)[0];
            left = across
                .iter()
                .map(|(share, name)| slanted(name) + 16.0 - *share as f32 * inner)
                .fold(left, f32::max)
                .ceil();
        }
        let size = within(left, right);
        let width = (left + size[0] + right).max(width.min(WIDTH / 2.0));

        let remark = if has_notes { chart.remark() } else { chart.remark_on_origins() };
        let heading =
            24.0 + if chart.captions.title.is_some() { 44.0 } else { 0.0 } + if remark.is_some() { ROW } else { 0.0 };
        let (legend, top) = legend(chart, [left, heading], width);
        let bottom = tick_height + if chart.captions.x.is_some() { 58.0 } else { 24.0 };
        let frame =
            Frame { corner: [left, top], size, axes, is_downward: chart.image().is_some_and(|own| !own.is_placed) };
        let (origin, size, ticks) = ([0.0; 2], [width, top + size[1] + bottom], [across, down]);
        Layout {
            chart,
            origin,
            size,
            frame,
            has_notes,
            remark,
            legend,
            ticks,
            are_ticks_slanted,
            tick_height,
            bar_ticks,
        }
    }
}

/// Lays the entries out in rows. Also gives where the area for marks can start.
fn legend(chart: &Chart, [left, mut top]: Point, width: f32) -> (Vec<(usize, String, Point)>, f32) {
    let (mut entries, mut next) = (vec![], left);
    let labelled = chart.series.iter().enumerate().filter_map(|(number, own)| Some((number, own.label.as_ref()?)));
    for (number, label) in labelled.filter(|(_, label)| !label.is_empty()).take(MOST_IN_A_LEGEND) {
        let text = one_line(label, 70);
        let taken = SAMPLE_WIDTH + 10.0 + label_width(&text);
        if next + taken > width - 8.0 && next > left {
            (next, top) = (left, top + ROW);
        }
        entries.push((number, text, [next, top + 10.0]));
        next += taken + 28.0;
    }
    let below = top + if entries.is_empty() { 0.0 } else { ROW };
    (entries, below)
}
