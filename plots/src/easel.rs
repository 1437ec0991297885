//! What outlasts one call of `plot`: the last chart, for overlays, and a cell's animation.

use std::io::{self, Cursor};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use sarek::diagnostic::counted;
use sarek::{Diagnostic, Name, Span};

use crate::axis::{Extent, Ticks};
use crate::chart::Chart;
use crate::figure::Figure;
use crate::layout;
use crate::picture::Picture;
use crate::render::png;
use crate::saving::{FileKind, Saved, saved};
use crate::scene::Page;

pub const MOST_SERIES: usize = 64;
/// When an animation reaches this many frames, every second one is dropped.
const MOST_FRAMES: usize = 48;
const BETWEEN_UPDATES: Duration = Duration::from_millis(150);

/// A figure that takes the place of any earlier one with the same id.
pub struct Drawing {
    pub id: u64,
    pub figure: Figure,
}

#[derive(Default)]
pub struct Easel {
    last: Option<Sheet>,
    animation: Option<Animation>,
    drawings: u64,
    cells: u64,
    /// The plot that was drawn last, and its frames: only one, unless it is an animation that has ended.
    latest_id: u64,
    latest: Vec<Chart>,
}

#[derive(Clone)]
struct Sheet {
    chart: Chart,
    id: u64,
    /// The vector's name. It is the title of a chart with one series, and becomes a label when another is overlaid.
    name: Option<Name>,
    /// The overlays, one for each of the chart's last series.
    overlays: Vec<Overlay>,
}

/// What tells that a call draws an overlay again.
#[derive(Clone)]
struct Overlay {
    call: Span,
    /// Its label, or else the code of its vector.
    subject: Name,
    cell: u64,
}

/// A chart, and how it goes on the easel.
pub struct Requested {
    pub chart: Chart,
    /// The name of the plotted vector, if the argument was a variable.
    pub name: Option<Name>,
    /// For an overlay: its call, and the code of its vector.
    pub overlay: Option<(Span, Name)>,
    pub is_frame: bool,
}

struct Animation {
    /// The frames that are kept from before the latest one, which are one in every `stride`.
    frames: Vec<Chart>,
    latest: Sheet,
    count: usize,
    stride: usize,
    next_update: Instant,
}

impl Sheet {
    fn titled(&self) -> Chart {
        let mut chart = self.chart.clone();
        chart.captions.title = chart
            .captions
            .title
            .or(self.name.clone().filter(|_| chart.series.len() == 1))
            .filter(|own| !own.is_empty());
        chart
    }

    fn drawing(&self, wants_picture: bool) -> Result<Drawing, Diagnostic> {
        Ok(Drawing { id: self.id, figure: self.titled().figure(wants_picture)? })
    }

    /// It replaces the same overlay from an earlier cell, since that is a cell being run again.
    fn overlaid(mut self, mut top: Chart, name: Option<Name>, overlay: Overlay) -> Sheet {
        let mut earlier = self.chart.series.split_off(self.chart.series.len() - self.overlays.len()).into_iter();
        self.overlays.retain(|own| {
            let stays = own.subject != overlay.subject || own.cell == overlay.cell;
            self.chart.series.extend(earlier.next().filter(|_| stays));
            stays
        });
        self.overlays.extend(top.series.iter().map(|_| overlay.clone()));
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
        own.limits = [0, 1].map(|axis| top.limits[axis].or(own.limits[axis]));
        own.is_equal |= top.is_equal;
        if !matches!(own.ticks[0], Ticks::Named(_)) || matches!(top.ticks[0], Ticks::Named(_)) {
            own.ticks = top.ticks;
        }
        self
    }
}

impl Animation {
    /// Its frames, all with the same axes and colours.
    fn alike(&self) -> Vec<Chart> {
        let mut frames = [&self.frames[..], &[self.latest.titled()]].concat();
        let all = |of: &dyn Fn(&Chart) -> Option<Extent>| frames.iter().filter_map(of).reduce(Extent::with);
        let extents = [0, 1].map(|axis| all(&|frame| frame.image().is_none().then(|| frame.extent(axis))));
        // A logarithmic scale of colours could not show the range of a linear one, so each kind has its own.
        let ranges = [false, true]
            .map(|is_log| all(&|frame| frame.colours().filter(|own| own.is_log == is_log).map(|own| own.extent)));
        for frame in &mut frames {
            frame.extents = if frame.image().is_none() { extents } else { [None; 2] };
            let colours = frame.series.iter_mut().filter_map(|series| series.colours.as_mut());
            colours.for_each(|own| own.extent = ranges[usize::from(own.is_log)].unwrap_or(own.extent));
        }
        frames
    }
}

impl Easel {
    /// What an overlay would be drawn on.
    pub fn under(&self) -> Option<&Chart> {
        self.last.as_ref().map(|last| &last.chart)
    }

    /// Writes the plot that was drawn last, if there is one.
    pub fn save(&self, kind: FileKind, size: Option<[u32; 2]>, interrupt: &AtomicBool) -> Option<io::Result<Saved>> {
        let running = self.animation.as_ref().filter(|own| own.latest.id == self.latest_id).map(Animation::alike);
        let frames = running.as_ref().unwrap_or(&self.latest);
        Some(saved(frames, frames.last()?, kind, size, interrupt))
    }

    /// Adds a chart, and gives what to show. The frames of an animation are shown only now and then.
    pub fn put(
        &mut self,
        Requested { chart, name, overlay, mut is_frame }: Requested,
        wants_picture: bool,
    ) -> Result<Option<Drawing>, Diagnostic> {
        self.drawings += 1;
        let label = chart.series.first().and_then(|series| series.label.clone());
        let overlay = overlay.map(|(call, code)| Overlay { call, subject: label.unwrap_or(code), cell: self.cells });
        let under = self.last.take().filter(|_| overlay.is_some());
        // Over a frame, an overlay is a part of that frame, unless its call has drawn on that one already.
        let frame = self.animation.as_ref().map(|own| &own.latest).filter(|frame| {
            let is_new = |own: &Overlay| frame.overlays.iter().all(|earlier| earlier.call != own.call);
            is_frame && under.as_ref().is_some_and(|own| own.id == frame.id) && overlay.as_ref().is_some_and(is_new)
        });
        let kept = under.clone().filter(|_| is_frame);
        is_frame &= frame.is_none();
        let mut sheet = match frame.cloned().or(under).zip(overlay) {
            Some((under, overlay)) => under.overlaid(chart, name, overlay),
            None => Sheet { chart, id: self.drawings, name, overlays: vec![] },
        };
        if is_frame {
            sheet.id = self.animation.as_ref().map_or(self.drawings, |own| own.latest.id);
            self.add_frame(sheet.clone());
        }
        (self.latest_id, self.latest) = (sheet.id, vec![sheet.titled()]);
        // A frame does not replace the plot under it, so that the next frame is overlaid on the same plot.
        self.last = kept.or(Some(sheet.clone()));
        let Some(animation) = self.animation.as_mut().filter(|own| own.latest.id == sheet.id) else {
            return sheet.drawing(wants_picture).map(Some);
        };
        animation.latest = sheet;
        let began = Instant::now();
        let drawing =
            (wants_picture && began >= animation.next_update).then(|| animation.latest.drawing(true)).transpose()?;
        if drawing.is_some() {
            animation.next_update = Instant::now() + BETWEEN_UPDATES.max(began.elapsed() * 3);
        }
        Ok(drawing)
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

    /// Returns the animation of a cell's frames, when the cell ends.
    pub fn finish(&mut self, wants_picture: bool) -> Result<Option<Drawing>, Diagnostic> {
        self.cells += 1;
        let Some(animation) = self.animation.take() else { return Ok(None) };
        let (frames, Animation { latest, count, .. }) = (animation.alike(), animation);
        if self.latest_id == latest.id {
            self.latest = frames.clone();
        }
        let fitted = wants_picture.then(|| animated_to_fit(&frames, count)).transpose()?;
        let kept = match fitted.as_ref().map_or(frames.len(), |(_, kept)| *kept) {
            kept if kept < frames.len() => format!(", of which {kept} are kept so that it fits in one message"),
            kept if kept < count => format!(", of which {kept} are kept"),
            _ => String::new(),
        };
        let text =
            format!("animation of {}{kept}, ending with {}", counted(count, "frame"), frames[frames.len() - 1].text());
        Ok(Some(Drawing { id: latest.id, figure: Figure { text, picture: fitted.map(|(picture, _)| picture) } }))
    }
}

/// Animates as many frames as fit in one message, evenly spaced from the first to the last. Also returns how many that
/// is.
fn animated_to_fit(all: &[Chart], drawn: usize) -> Result<(Picture, usize), Diagnostic> {
    let mut frames = all.to_vec();
    loop {
        let still = layout::alone(&frames[frames.len() - 1], true);
        let (page, mut room, mut begun) =
            (Page::dense(&still), Cursor::new(vec![0; Picture::MOST_BYTES].into_boxed_slice()), 0_usize);
        let scenes = frames.iter().map(|frame| Ok(layout::alone(frame, true))).inspect(|_| begun += 1);
        let kept = match png::animated(&mut room, &still, page, scenes) {
            Ok(()) => {
                return Ok((png::shown_as(room.get_ref()[..room.position() as usize].to_vec(), page), frames.len()));
            }
            // Keep one frame fewer than fitted, since the next choice of frames may be a little larger.
            Err(::png::EncodingError::IoError(_)) => begun.saturating_sub(2),
            Err(other) => return Err(Diagnostic::bug(other)),
        };
        if kept < 2 {
            return Ok((still.picture()?, 1));
        }
        frames = (0..kept).map(|at| all[at * (all.len() - 1) / (kept - 1)].clone()).collect();
        frames.iter_mut().for_each(|frame| frame.notice = Some(format!("{kept} of {drawn} frames fit in one message")));
    }
}
