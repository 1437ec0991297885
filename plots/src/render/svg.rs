//! SVG. Text stays text, so that it can be searched and edited.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{enlarged, png};
use crate::font;
use crate::palette::{Rgb, WHITE};
use crate::scene::{Corners, DASHES, Page, Point, Scene, Shape, Text};

type Attributes = Vec<(&'static str, String)>;

fn number(value: f32) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

fn hex([r, g, b]: Rgb) -> String {
    format!("#{r:02x}{g:02x}{b:02x}")
}

fn listed(points: &[Point]) -> String {
    points.iter().map(|[x, y]| format!("{},{}", number(*x), number(*y))).collect::<Vec<_>>().join(" ")
}

fn area([[left, top], [right, bottom]]: Corners) -> Attributes {
    let sides = [("x", left), ("y", top), ("width", right - left), ("height", bottom - top)];
    sides.map(|(name, value)| (name, number(value))).into()
}

fn filled(colour: Rgb, opacity: f32) -> impl Iterator<Item = (&'static str, String)> {
    [("fill", hex(colour))].into_iter().chain((opacity < 1.0).then(|| ("fill-opacity", number(opacity))))
}

fn element<'a>(
    out: &'a mut Writer<Vec<u8>>,
    name: &'static str,
    all: Attributes,
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    out.create_element(name).with_attributes(all.iter().map(|(name, value)| (*name, value.as_str())))
}

pub(crate) fn of(scene: &Scene, Page { size: [width, height], zoom, offset }: Page) -> io::Result<Vec<u8>> {
    let mut out = Writer::new_with_indent(vec![], b' ', 0);
    out.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let whole = vec![
        ("xmlns", "http://www.w3.org/2000/svg".into()),
        ("xmlns:xlink", "http://www.w3.org/1999/xlink".into()),
        ("width", width.to_string()),
        ("height", height.to_string()),
        ("viewBox", format!("0 0 {width} {height}")),
        ("font-family", format!("{}, Verdana, sans-serif", font::FAMILY)),
    ];
    element(&mut out, "svg", whole).write_inner_content(|out| {
        write(out, &Shape::solid([0.0; 2], [width as f32, height as f32], WHITE))?;
        let placed = vec![("transform", format!("translate({} {}) scale({zoom})", offset[0], offset[1]))];
        element(out, "g", placed)
            .write_inner_content(|out| scene.shapes.iter().try_for_each(|own| write(out, own)))
            .map(drop)
    })?;
    Ok(out.into_inner())
}

fn write(out: &mut Writer<Vec<u8>>, shape: &Shape) -> io::Result<()> {
    let (name, attributes) = match shape {
        Shape::Box(corners, colour, opacity) => {
            let sharp = ("shape-rendering", "crispEdges".into());
            ("rect", area(*corners).into_iter().chain(filled(*colour, *opacity)).chain([sharp]).collect())
        }
        Shape::Polygon(points, colour, opacity) => {
            ("polygon", filled(*colour, *opacity).chain([("points", listed(points))]).collect())
        }
        Shape::Stroke { points, colour, width, is_dashed } => {
            let ends =
                if *is_dashed { ("stroke-dasharray", listed(&[DASHES])) } else { ("stroke-linecap", "round".into()) };
            let pen = [("stroke", hex(*colour)), ("stroke-width", number(*width)), ("stroke-linejoin", "round".into())];
            ("polyline", pen.into_iter().chain([ends, ("fill", "none".into()), ("points", listed(points))]).collect())
        }
        Shape::Dot([x, y], radius, colour) => {
            ("circle", vec![("cx", number(*x)), ("cy", number(*y)), ("r", number(*radius)), ("fill", hex(*colour))])
        }
        Shape::Image { corners, cells, colours } => {
            let (size, rgb) = enlarged(*cells, colours);
            let png = BASE64_STANDARD.encode(png::encoded(size, &rgb, ::png::Compression::Balanced)?);
            let picture =
                [("preserveAspectRatio", "none".into()), ("xlink:href", format!("data:image/png;base64,{png}"))];
            ("image", area(*corners).into_iter().chain(picture).collect())
        }
        Shape::Text(text) => return write_text(out, text),
        Shape::Clipped(corners, shapes) => return write_clipped(out, *corners, shapes),
    };
    element(out, name, attributes).write_empty().map(drop)
}

fn write_text(out: &mut Writer<Vec<u8>>, own @ Text { text, at: [x, y], .. }: &Text) -> io::Result<()> {
    let mut attributes = vec![
        ("x", number(*x)),
        ("y", number(y + own.drop())),
        ("font-size", number(own.size)),
        ("fill", hex(own.colour)),
        ("text-anchor", ["start", "middle", "end"][own.anchor as usize].into()),
        ("xml:space", "preserve".into()),
    ];
    attributes
        .extend((own.angle != 0.0).then(|| ("transform", format!("rotate({} {})", -own.angle, listed(&[own.at])))));
    // XML has no way to write these two.
    let text = text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    element(out, "text", attributes).write_text_content(BytesText::new(&text)).map(drop)
}

/// The clip is named after its place, so that figures in one web page do not take each other's.
fn write_clipped(out: &mut Writer<Vec<u8>>, corners: Corners, shapes: &[Shape]) -> io::Result<()> {
    let name = format!("area-{}", listed(&corners).replace([',', ' '], "-"));
    element(out, "clipPath", vec![("id", name.clone())])
        .write_inner_content(|out| element(out, "rect", area(corners)).write_empty().map(drop))?;
    let group = element(out, "g", vec![("clip-path", format!("url(#{name})"))]);
    group.write_inner_content(|out| shapes.iter().try_for_each(|own| write(out, own))).map(drop)
}
