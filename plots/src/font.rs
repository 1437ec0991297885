//! The one font, DejaVu Sans, and where its glyphs go.

use std::sync::LazyLock;

use ttf_parser::{Face, GlyphId};

pub(crate) const FAMILY: &str = "DejaVu Sans";

pub(crate) static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the crate's own font is well formed"));

/// A glyph's width, as a share of the font's size.
pub(crate) fn advance(glyph: GlyphId) -> f32 {
    f32::from(FACE.glyph_hor_advance(glyph).unwrap_or(0)) / f32::from(FACE.units_per_em())
}

/// A character that the font lacks is drawn as a box.
pub(crate) fn glyph(character: char) -> GlyphId {
    FACE.glyph_index(character).unwrap_or_default()
}

pub(crate) fn width(text: &str, size: f32) -> f32 {
    text.chars().map(|character| advance(glyph(character))).sum::<f32>() * size
}
