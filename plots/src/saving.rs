//! A plot as a file.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::chart::Chart;
use crate::render::{pdf, png, svg};
use crate::scene::{DENSITY, Page, Scene};
use crate::{font, layout};

/// The least and the greatest width or height that may be asked for.
pub const SIDES: std::ops::RangeInclusive<u64> = 100..=8000;
/// A larger figure than this is the same one magnified, so that its text keeps its proportion.
const PLAIN_SIZE: [f32; 2] = [500.0, 330.0];

#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    Png,
    Svg,
    Pdf,
}

pub struct Saved {
    pub bytes: Vec<u8>,
    /// What the user should know, and the file does not say.
    pub notes: Vec<String>,
}

impl FileKind {
    pub fn of(path: &str) -> Option<FileKind> {
        let kinds = [(".png", FileKind::Png), (".svg", FileKind::Svg), (".pdf", FileKind::Pdf)];
        kinds.into_iter().find(|(ending, _)| path.to_lowercase().ends_with(ending)).map(|(_, kind)| kind)
    }
}

fn scene_of(chart: &Chart, size: Option<[u32; 2]>) -> Scene {
    let Some(size) = size.map(|own| own.map(|side| side as f32)) else { return layout::alone(chart, false) };
    let zoom = (size[0] / PLAIN_SIZE[0]).min(size[1] / PLAIN_SIZE[1]).max(1.0);
    layout::sized(chart, size.map(|side| (side * DENSITY / zoom).floor()))
}

/// Writes the last of the frames. A PNG also animates them, if there are several.
pub(crate) fn saved(
    frames: &[Chart],
    last: &Chart,
    kind: FileKind,
    size: Option<[u32; 2]>,
    interrupt: &AtomicBool,
) -> io::Result<Saved> {
    let scene = scene_of(last, size);
    let page = match size {
        Some(size) => Page::around(&scene, size),
        None if kind == FileKind::Png => Page::dense(&scene),
        None => Page::around(&scene, Page::dense(&scene).size.map(|side| side / DENSITY as u32)),
    };
    let bytes = match kind {
        FileKind::Svg => svg::of(&scene, page)?,
        FileKind::Pdf => pdf::of(&scene, page)?,
        FileKind::Png if frames.len() > 1 => {
            let unless_interrupted = |chart| match interrupt.load(Ordering::Relaxed) {
                true => Err(io::Error::other("interrupted")),
                false => Ok(scene_of(chart, size)),
            };
            let mut bytes = vec![];
            png::animated(&mut bytes, &scene, page, frames.iter().map(unless_interrupted)).map(|()| bytes)?
        }
        FileKind::Png => png::still(&scene, page, ::png::Compression::Balanced)?,
    };
    let characters = scene.texts().flat_map(|own| own.text.chars()).filter(|_| kind != FileKind::Svg);
    let lacking = String::from_iter(characters.filter(|own| font::glyph(*own).0 == 0).collect::<BTreeSet<_>>());
    let on_the_font = (!lacking.is_empty())
        .then(|| format!("the font has boxes for {lacking}; an .svg file leaves the font to its viewer"));
    Ok(Saved { bytes, notes: last.notes().into_iter().chain(on_the_font).collect() })
}
