//! What a cell shows.

use serde::{Deserialize, Serialize};
use spoc_plots::{Drawing, Figure, Picture};

#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    /// What the program printed.
    Printed(String),
    /// Something that the user asked a magic for, such as a table of devices or generated code.
    Listing(Display),
    /// Something that spoc shows of its own accord, such as definitions or timings.
    Shown(Display),
    /// A plot and its number. It replaces any earlier plot with the same number in its cell.
    Drawing(u64, Display),
    /// The value of a last expression.
    Value(Display),
    Warning(String),
    /// The help that `name?` asked for.
    Help(String),
}

/// One thing in several forms, of which a front end shows the richest.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Display {
    pub text: String,
    pub html: Option<String>,
    pub picture: Option<Picture>,
}

/// Scales a PNG or JPEG picture down until it fits in a message. Returns `None` if it cannot be read.
pub fn scaled_to_fit(encoded: &[u8]) -> Option<Picture> {
    let (png, [width, height]) = spoc_formats::picture::scaled_to_fit(encoded, Picture::MOST_BYTES)?;
    Some(Picture { png, width, height })
}

impl From<Drawing> for Output {
    fn from(Drawing { id, figure }: Drawing) -> Output {
        Output::Drawing(id, figure.into())
    }
}

impl From<Figure> for Display {
    fn from(Figure { text, picture }: Figure) -> Display {
        Display { text, html: None, picture }
    }
}

impl From<String> for Display {
    fn from(text: String) -> Display {
        Display { text, ..Display::default() }
    }
}

/// nbconvert's sanitiser shows `<th>` and `<p>` as text, and drops styles, so only a `tag` such as `strong` survives it.
pub(crate) fn html_cell(text: &str, tag: Option<&str>, style: &str) -> String {
    let text = html_escape::encode_text(text);
    let marked = tag.map_or(text.to_string(), |tag| format!("<{tag}>{text}</{tag}>"));
    format!("<td style=\"{style}\">{marked}</td>")
}

impl Display {
    /// A table whose cells are plain text. The first row is the heading.
    pub(crate) fn table(rows: &[Vec<String>]) -> Display {
        let columns = rows.first().map_or(0, Vec::len);
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns).map(width).collect();
        let (mut lines, mut html) = (vec![], String::from("<table>"));
        for (number, row) in rows.iter().enumerate() {
            let padded = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
            lines.push(padded.collect::<String>().trim_end().to_string());
            let cells = row.iter().map(|cell| html_cell(cell, (number == 0).then_some("strong"), "text-align:left"));
            html += &format!("<tr>{}</tr>", cells.collect::<String>());
        }
        Display { text: lines.join("\n"), html: Some(html + "</table>"), picture: None }
    }

    pub(crate) fn add_paragraph(&mut self, paragraph: &str) {
        self.text += &format!("\n{paragraph}");
        self.html.iter_mut().for_each(|html| {
            *html += &format!("<div style=\"margin:0.6em 0\">{}</div>", html_escape::encode_text(paragraph))
        });
    }
}
