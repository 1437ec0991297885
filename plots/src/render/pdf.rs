//! PDF. Text stays text, in the part of the font that it needs.

use std::collections::BTreeSet;
use std::io;

use miniz_oxide::deflate::compress_to_vec_zlib;
use pdf_writer::types::{CidFontType, FontFlags, LineCapStyle, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str};

use super::enlarged;
use crate::font::{self, FACE};
use crate::palette::Rgb;
use crate::scene::{Corners, DASHES, Page, Point, Scene, Shape};

/// A part of a font is named with six capitals before the font's own name.
const FONT_NAME: Name = Name(b"SPOCAA+DejaVuSans");
const IDENTITY: SystemInfo = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// A font's measures are in thousandths of its size.
const UNITS: f32 = 1000.0;

fn deflated(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec_zlib(bytes, 6)
}

fn shares(colour: Rgb) -> [f32; 3] {
    colour.map(|channel| f32::from(channel) / 255.0)
}

struct Document {
    pdf: Pdf,
    content: Content,
    next: Ref,
    /// In order. Each one's code is its position here, plus 1.
    characters: Vec<char>,
    images: Vec<Ref>,
    opacities: Vec<f32>,
}

pub(crate) fn of(scene: &Scene, Page { size, zoom, offset }: Page) -> io::Result<Vec<u8>> {
    let characters = Vec::from_iter(scene.texts().flat_map(|own| own.text.chars()).collect::<BTreeSet<_>>());
    let mut own = Document {
        pdf: Pdf::new(),
        content: Content::new(),
        next: Ref::new(1),
        characters,
        images: vec![],
        opacities: vec![],
    };
    let [width, height] = size.map(|side| side as f32);
    own.content
        .transform([zoom, 0.0, 0.0, -zoom, offset[0], height - offset[1]])
        .set_line_join(LineJoinStyle::RoundJoin);
    scene.shapes.iter().for_each(|shape| own.draw(shape));

    let (font, [catalog, pages, page_id, contents]) = (own.write_font()?, [(); 4].map(|()| own.next.bump()));
    let Document { mut pdf, content, images, opacities, .. } = own;
    pdf.catalog(catalog).pages(pages);
    pdf.pages(pages).kids([page_id]).count(1);
    pdf.stream(contents, &deflated(&content.finish())).filter(Filter::FlateDecode);
    let mut page = pdf.page(page_id);
    page.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(contents);
    let mut resources = page.resources();
    resources.fonts().pair(Name(b"F"), font);
    let mut named = resources.x_objects();
    images.iter().enumerate().for_each(|(at, image)| _ = named.pair(Name(format!("I{at}").as_bytes()), image));
    named.finish();
    let mut states = resources.ext_g_states();
    for (at, opacity) in opacities.iter().enumerate() {
        states.insert(Name(format!("O{at}").as_bytes())).dict().pair(Name(b"ca"), opacity);
    }
    states.finish();
    resources.finish();
    page.finish();
    Ok(pdf.finish())
}

impl Document {
    fn through(&mut self, points: &[Point]) -> &mut Content {
        for (at, [x, y]) in points.iter().enumerate() {
            if at == 0 {
                self.content.move_to(*x, *y)
            } else {
                self.content.line_to(*x, *y)
            };
        }
        &mut self.content
    }

    fn area(&mut self, [[left, top], [right, bottom]]: Corners) -> &mut Content {
        self.content.rect(left, top, right - left, bottom - top)
    }

    fn fill_with(&mut self, colour: Rgb, opacity: f32) -> &mut Document {
        let [r, g, b] = shares(colour);
        self.content.set_fill_rgb(r, g, b);
        if opacity < 1.0 {
            self.opacities.extend((!self.opacities.contains(&opacity)).then_some(opacity));
            let number = self.opacities.iter().take_while(|own| **own != opacity).count();
            self.content.set_parameters(Name(format!("O{number}").as_bytes()));
        }
        self
    }

    fn pen(&mut self, colour: Rgb, width: f32, cap: LineCapStyle) {
        let [r, g, b] = shares(colour);
        self.content.set_stroke_rgb(r, g, b).set_line_width(width).set_line_cap(cap);
    }

    fn draw(&mut self, shape: &Shape) {
        self.content.save_state();
        match shape {
            Shape::Box(corners, colour, opacity) => _ = self.fill_with(*colour, *opacity).area(*corners).fill_nonzero(),
            Shape::Polygon(points, colour, opacity) => {
                _ = self.fill_with(*colour, *opacity).through(points).fill_nonzero()
            }
            Shape::Stroke { points, colour, width, is_dashed } => {
                self.pen(*colour, *width, if *is_dashed { LineCapStyle::ButtCap } else { LineCapStyle::RoundCap });
                self.content.set_dash_pattern(DASHES.into_iter().filter(|_| *is_dashed), 0.0);
                self.through(points).stroke();
            }
            // A round pen that hardly moves.
            Shape::Dot([x, y], radius, colour) => {
                self.pen(*colour, 2.0 * radius, LineCapStyle::RoundCap);
                self.through(&[[*x, *y], [x + 0.01, *y]]).stroke();
            }
            Shape::Text(text) => {
                let code = |character| self.characters.partition_point(|own| *own < character) as u16 + 1;
                let codes: Vec<_> = text.text.chars().flat_map(|character| code(character).to_be_bytes()).collect();
                let content = self.fill_with(text.colour, 1.0).content.begin_text();
                content.set_font(Name(b"F"), text.size).set_text_matrix(text.matrix()).show(Str(&codes)).end_text();
            }
            Shape::Image { corners: [[left, top], [right, bottom]], cells, colours } => {
                let (([width, height], rgb), id) = (enlarged(*cells, colours), self.next.bump());
                let samples = deflated(&rgb);
                let mut image = self.pdf.image_xobject(id, &samples);
                image.width(width as i32).height(height as i32).bits_per_component(8).color_space().device_rgb();
                image.filter(Filter::FlateDecode);
                self.content.transform([right - left, 0.0, 0.0, top - bottom, *left, *bottom]);
                self.content.x_object(Name(format!("I{}", self.images.len()).as_bytes()));
                self.images.push(id);
            }
            Shape::Clipped(corners, shapes) => {
                self.area(*corners).clip_nonzero().end_path();
                shapes.iter().for_each(|own| self.draw(own));
            }
        }
        self.content.restore_state();
    }

    /// Each character has a code of its own, even if it has no glyph, so that it can still be copied and searched for.
    fn write_font(&mut self) -> io::Result<Ref> {
        let [whole, inner, descriptor, file, to_glyphs, to_text] = [(); 6].map(|()| self.next.bump());
        let (mut kept, mut text) = (subsetter::GlyphRemapper::new(), UnicodeCmap::new(Name(b"Custom"), IDENTITY));
        let glyphs = || self.characters.iter().map(|character| font::glyph(*character));
        let places: Vec<_> =
            [0].into_iter().chain(glyphs().map(|own| kept.remap(own.0))).flat_map(u16::to_be_bytes).collect();
        (1_u16..).zip(&self.characters).for_each(|(code, character)| text.pair(code, *character));
        let part = subsetter::subset(dejavu::sans::regular(), 0, &kept).map_err(io::Error::other)?;

        let pdf = &mut self.pdf;
        pdf.type0_font(whole)
            .base_font(FONT_NAME)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(inner)
            .to_unicode(to_text);
        let mut font = pdf.cid_font(inner);
        font.subtype(CidFontType::Type2).base_font(FONT_NAME).system_info(IDENTITY).font_descriptor(descriptor);
        font.cid_to_gid_map_stream(to_glyphs).widths().consecutive(1, glyphs().map(|own| font::advance(own) * UNITS));
        font.finish();
        let (scaled, bounds) =
            (|own: i16| f32::from(own) * UNITS / f32::from(FACE.units_per_em()), FACE.global_bounding_box());
        let [left, bottom, right, top] = [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(scaled);
        pdf.font_descriptor(descriptor)
            .name(FONT_NAME)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(scaled(FACE.ascender()))
            .descent(scaled(FACE.descender()))
            .cap_height(scaled(FACE.capital_height().unwrap_or(FACE.ascender())))
            .stem_v(95.0)
            .font_file2(file);
        pdf.stream(file, &deflated(&part)).filter(Filter::FlateDecode).pair(Name(b"Length1"), part.len() as i32);
        pdf.stream(to_glyphs, &places);
        pdf.cmap(to_text, &text.finish());
        Ok(whole)
    }
}
