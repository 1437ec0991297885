//! All that is around a chart's marks: its heading, legend, axes and colour bar.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use sarek::Diagnostic;
use sarek::format::one_line;

use crate::axis::{Axis, Ticks};
use crate::canvas::{Area, Canvas, Drawn, LABEL_SIZE, WIDTH, label_style, label_width, text_style};
use crate::chart::{Chart, Colours, Marks};
use crate::gallery::LABEL_HEIGHT;
use crate::marks::Frame;
use crate::palette::{self, ALERT, FAINT, INK};

const LARGEST_IMAGE: [f64; 2] = [1040.0, 800.0];
/// A very thin matrix is stretched to this many pixels.
const THINNEST_IMAGE: f64 = 160.0;
const BAR_WIDTH: i32 = 28;
const ROW: i32 = 36;
const MOST_IN_A_LEGEND: usize = 24;

/// The width and height at which a matrix is drawn.
pub(crate) fn image_size([rows, cols]: [usize; 2]) -> [usize; 2] {
    let zoom = (LARGEST_IMAGE[0] / cols as f64).min(LARGEST_IMAGE[1] / rows as f64);
    [cols, rows].map(|size| (size as f64 * zoom).max(THINNEST_IMAGE) as usize)
}

pub(crate) fn alone(chart: &Chart) -> Result<Canvas, Diagnostic> {
    let is_cloud = chart.colours().is_some() || chart.series.iter().all(|own| matches!(*own.marks, Marks::Points(_)));
    let layout = Layout::new(chart, WIDTH as i32, if is_cloud { 720 } else { 440 });
    Canvas::drawn(layout.size.0 as u32, layout.size.1 as u32, |area| layout.draw(area))
}

pub(crate) fn side_by_side(charts: &[Chart]) -> Result<Canvas, Diagnostic> {
    let across = charts.len().clamp(1, 2);
    let layouts: Vec<_> = charts.iter().map(|chart| Layout::new(chart, WIDTH as i32 / across as i32, 400)).collect();
    let (height, down) =
        (layouts.iter().map(|own| own.size.1).max().unwrap_or(1), charts.len().div_ceil(across).max(1));
    Canvas::drawn(WIDTH, height as u32 * down as u32, |area| {
        layouts.iter().zip(area.split_evenly((down, across))).try_for_each(|(layout, part)| layout.draw(&part))
    })
}

struct Layout<'a> {
    chart: &'a Chart,
    size: (i32, i32),
    frame: Frame,
    remark: Option<String>,
    /// Each entry of the legend: the number of its series, its text and its position.
    legend: Vec<(usize, String, (i32, i32))>,
    ticks: [Vec<(f64, String)>; 2],
    bar_ticks: Vec<(f64, String)>,
}

fn widest(ticks: &[(f64, String)]) -> i32 {
    ticks.iter().map(|(_, text)| label_width(text)).max().unwrap_or(0)
}

/// The height that the ticks of the x axis take.
fn tick_height(chart: &Chart) -> i32 {
    if chart.has_axes() { 32 } else { 0 }
}

impl Layout<'_> {
    /// Lays a chart out. `width` is that of the whole picture, and `height` that of the area for marks. Images and
    /// slices choose their own size.
    fn new(chart: &Chart, width: i32, height: i32) -> Layout<'_> {
        let (axes, remark) = ([chart.axis(0), chart.axis(1)], chart.remark());
        let (image, kinds) = match (chart.gallery(), chart.image()) {
            (Some(gallery), _) => (Some(gallery.size()), &[Ticks::Named(vec![]), Ticks::Named(vec![])]),
            (None, Some(raster)) => (Some(image_size(raster.shape)), &[Ticks::Whole, Ticks::Whole]),
            (None, None) => (None, &chart.ticks),
        };
        let image = image.map(|own| own.map(|size| size as i32));
        let height = image.map_or(height, |[_, own]| own);
        let down = axes[1].ticks(&kinds[1], height as usize / 70 + 1);
        let bar = chart.colours().map(|own| Axis::new(own.extent, own.is_log, 0.0));
        let bar_ticks =
            bar.as_ref().map(|own| own.ticks(&Ticks::Any, (height as usize / 70).min(8))).unwrap_or_default();
        let left = widest(&down) + if chart.captions.y.is_some() { 76 } else { 36 };
        let right = if bar.is_some() { 64 + BAR_WIDTH + widest(&bar_ticks) } else { 64 };
        let inner = image.map_or(width - left - right, |[own, _]| own);
        let width = (left + inner + right).max(WIDTH as i32 / 2);
        let room = widest(&axes[0].ticks(&kinds[0], 20)) + 36;
        let across = axes[0].ticks(&kinds[0], (inner / room).clamp(2, 12) as usize);

        let mut top = 24 + if chart.captions.title.is_some() { 44 } else { 0 } + if remark.is_some() { ROW } else { 0 };
        let (mut legend, mut next) = (vec![], left);
        let labelled = chart.series.iter().enumerate().filter_map(|(number, own)| Some((number, own.label.as_ref()?)));
        for (number, label) in labelled.take(MOST_IN_A_LEGEND) {
            let text = one_line(label, 70);
            let taken = label_width(&text) + 60;
            if next + taken > width + 20 && next > left {
                (next, top) = (left, top + ROW);
            }
            legend.push((number, text, (next, top + 10)));
            next += taken;
        }
        top += if legend.is_empty() { 0 } else { ROW };
        let size = (width, top + height + tick_height(chart) + if chart.captions.x.is_some() { 58 } else { 24 });
        let frame = Frame { corner: (left, top), size: (inner, height), axes, is_downward: image.is_some() };
        Layout { chart, size, frame, remark, legend, ticks: [across, down], bar_ticks }
    }

    fn draw(&self, area: &Area) -> Drawn {
        self.draw_heading(area)?;
        let (frame, Frame { corner: (left, top), size: (width, height), .. }) = (&self.frame, &self.frame);
        let (right, bottom) = (left + width, top + height);
        for (share, text) in &self.ticks[0] {
            let x = frame.at([*share, 0.0]).0;
            area.draw(&Rectangle::new([(x, *top), (x + 1, bottom)], FAINT.filled()))?;
            area.draw(&Rectangle::new([(x, bottom), (x + 1, bottom + 8)], INK.filled()))?;
            area.draw_text(text, &label_style(HPos::Center), (x, bottom + 28))?;
        }
        for (share, text) in &self.ticks[1] {
            let y = frame.at([0.0, *share]).1;
            area.draw(&Rectangle::new([(*left, y), (right, y + 1)], FAINT.filled()))?;
            area.draw(&Rectangle::new([(left - 8, y), (*left, y + 1)], INK.filled()))?;
            area.draw_text(text, &label_style(HPos::Right), (left - 14, y + 3))?;
        }
        if self.chart.has_axes() {
            area.draw(&PathElement::new([(left - 1, *top), (left - 1, bottom), (right, bottom)], INK))?;
        }
        for (number, series) in self.chart.series.iter().enumerate() {
            frame.draw(area, series, palette::of_series(number))?;
        }
        if let Some(text) = &self.chart.captions.x {
            area.draw_text(
                &one_line(text, *width as usize / 12),
                &label_style(HPos::Center),
                (left + width / 2, bottom + tick_height(self.chart) + 34),
            )?;
        }
        if let Some(text) = &self.chart.captions.y {
            let upright = label_style(HPos::Center).transform(FontTransform::Rotate270);
            area.draw_text(&one_line(text, *height as usize / 12), &upright, (30, top + height / 2))?;
        }
        self.chart.colours().map_or(Ok(()), |colours| self.draw_bar(area, colours, right + 30))
    }

    fn draw_heading(&self, area: &Area) -> Drawn {
        let mut top = 18;
        if let Some(title) = &self.chart.captions.title {
            area.draw_text(&one_line(title, self.size.0 as usize / 16), &text_style(32), (24, top))?;
            top += 44;
        }
        if let Some(remark) = &self.remark {
            area.draw_text(
                &one_line(remark, self.size.0 as usize / 12),
                &text_style(LABEL_SIZE).color(&ALERT),
                (24, top),
            )?;
        }
        for (number, text, (x, y)) in &self.legend {
            area.draw(&Rectangle::new([(*x, y - 9), (x + 18, y + 9)], palette::of_series(*number).filled()))?;
            area.draw_text(text, &label_style(HPos::Left), (x + 28, y + 3))?;
        }
        Ok(())
    }

    fn draw_bar(&self, area: &Area, colours: &Colours, left: i32) -> Drawn {
        // Beside slices, the bar starts level with the first pictures and not with their labels.
        let height = self.frame.size.1 - if self.chart.has_axes() { 0 } else { LABEL_HEIGHT as i32 };
        let (colour, bottom) = (colours.palette.lookup(), self.frame.corner.1 + self.frame.size.1);
        for rise in 0..height {
            let [r, g, b] = colour(f64::from(rise) / f64::from(height - 1));
            area.draw(&Rectangle::new(
                [(left, bottom - rise - 1), (left + BAR_WIDTH, bottom - rise)],
                RGBColor(r, g, b).filled(),
            ))?;
        }
        for (share, text) in &self.bar_ticks {
            let (x, y) = (left + BAR_WIDTH, bottom - (share * f64::from(height)) as i32);
            area.draw(&Rectangle::new([(x, y - 1), (x + 8, y)], INK.filled()))?;
            area.draw_text(text, &label_style(HPos::Left), (x + 14, y + 3))?;
        }
        Ok(())
    }
}
