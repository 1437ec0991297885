//! What outlasts one call of `plot`: the last chart, for overlays, and a cell's animation.

use std::time::{Duration, Instant};

use sarek::diagnostic::counted;
use sarek::{Diagnostic, Name};

use super::chart::Chart;
use super::{Extent, layout};
use crate::{Display, Output};

pub(crate) const MOST_SERIES: usize = 64;
/// With more, every second frame is dropped.
const MOST_FRAMES: usize = 48;
const BETWEEN_UPDATES: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(crate) struct Easel {
    last: Option<Sheet>,
    animation: Option<Animation>,
    drawings: u64,
}

#[derive(Clone)]
struct Sheet {
    chart: Chart,
    id: u64,
    /// The vector's name, which is the title while it is alone, and its label after that.
    name: Option<Name>,
}

struct Animation {
    /// Every `stride`th of those before the latest.
    frames: Vec<Chart>,
    latest: Sheet,
    count: usize,
    stride: usize,
    next_update: Instant,
}

impl Sheet {
    fn titled(&self) -> Chart {
        let mut chart = self.chart.clone();
        chart.captions.title = chart.captions.title.or(self.name.clone().filter(|_| chart.series.len() == 1));
        chart
    }

    fn output(&self, wants_picture: bool) -> Result<Output, Diagnostic> {
        Ok(Output::Drawing(self.id, self.titled().display(wants_picture)?))
    }

    fn overlaid(mut self, mut top: Chart, name: Option<Name>) -> Sheet {
        let own = &mut self.chart;
        if own.image().is_none() {
            for (series, name) in [(own.series.first_mut(), self.name.take()), (top.series.first_mut(), name)] {
                series.into_iter().for_each(|series| series.label = series.label.take().or(name.clone()));
            }
        }
        own.series.extend(top.series);
        own.captions.title = top.captions.title.or(own.captions.title.take()).or(self.name.clone());
        own.captions.x = top.captions.x.or(own.captions.x.take());
        own.captions.y = top.captions.y.or(own.captions.y.take());
        own.is_log = [0, 1].map(|axis| own.is_log[axis] || top.is_log[axis]);
        own.extents = [0, 1].map(|axis| top.extents[axis].or(own.extents[axis]));
        own.ticks = top.ticks;
        self
    }
}

impl Easel {
    pub fn series_so_far(&self) -> usize {
        self.last.as_ref().map_or(0, |last| last.chart.series.len())
    }

    /// Gives what to show, if anything is due.
    pub fn put(
        &mut self,
        chart: Chart,
        name: Option<Name>,
        overlays: bool,
        is_frame: bool,
        wants_picture: bool,
    ) -> Result<Option<Output>, Diagnostic> {
        self.drawings += 1;
        let under = self.last.take().filter(|_| overlays);
        let mut sheet = match under.clone() {
            Some(under) => under.overlaid(chart, name),
            None => Sheet { chart, id: self.drawings, name },
        };
        if is_frame {
            sheet.id = self.animation.as_ref().map_or(self.drawings, |own| own.latest.id);
            self.add_frame(sheet.clone());
        }
        // Each frame that is overlaid has the same plot under it.
        self.last = under.filter(|_| is_frame).or(Some(sheet.clone()));
        let Some(animation) = self.animation.as_mut().filter(|own| own.latest.id == sheet.id) else {
            return sheet.output(wants_picture).map(Some);
        };
        animation.latest = sheet;
        let began = Instant::now();
        let output =
            (wants_picture && began >= animation.next_update).then(|| animation.latest.output(true)).transpose()?;
        if output.is_some() {
            animation.next_update = Instant::now() + BETWEEN_UPDATES.max(began.elapsed() * 3);
        }
        Ok(output)
    }

    fn add_frame(&mut self, sheet: Sheet) {
        let Some(own) = &mut self.animation else {
            self.animation =
                Some(Animation { frames: vec![], latest: sheet, count: 1, stride: 1, next_update: Instant::now() });
            return;
        };
        own.frames.extend((own.count - 1).is_multiple_of(own.stride).then(|| own.latest.titled()));
        own.count += 1;
        if own.frames.len() >= MOST_FRAMES {
            own.frames = own.frames.drain(..).step_by(2).collect();
            own.stride *= 2;
        }
    }

    /// At the end of a cell. All the frames get the same axes and colours.
    pub fn finish(&mut self, wants_picture: bool) -> Result<Option<Output>, Diagnostic> {
        let Some(Animation { mut frames, latest, count, .. }) = self.animation.take() else { return Ok(None) };
        frames.push(latest.titled());
        let all = |of: &dyn Fn(&Chart) -> Option<Extent>| frames.iter().filter_map(of).reduce(Extent::with);
        let extents = [0, 1].map(|axis| all(&|frame| frame.image().is_none().then(|| frame.extent(axis))));
        let range = all(&|frame| frame.colours().map(|own| own.extent));
        for frame in &mut frames {
            frame.extents = if frame.image().is_none() { extents } else { [None; 2] };
            let colours = frame.series.iter_mut().filter_map(|series| series.colours.as_mut());
            colours.for_each(|own| own.extent = range.unwrap_or(own.extent));
        }
        let last = &frames[frames.len() - 1];
        let picture =
            wants_picture.then(|| layout::alone(last)?.animated(&mut frames.iter().map(layout::alone))).transpose()?;
        let kept = if frames.len() < count { format!(", of which {} are kept", frames.len()) } else { String::new() };
        let text = format!("animation of {}{kept}, ending with {}", counted(count, "frame"), last.text());
        Ok(Some(Output::Drawing(latest.id, Display { text, html: None, picture })))
    }
}
