//! What a cell shows.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    /// What the program printed.
    Printed(String),
    /// What a magic was asked for: a table of devices, generated code.
    Listing(Display),
    /// What spoc says of its own accord: definitions, plots, timings.
    Shown(Display),
    /// A plot. It takes the place of one with the same number in its cell.
    Drawing(u64, Display),
    /// The value of a last expression.
    Value(Display),
    Warning(String),
    /// The answer to `name?`.
    Help(String),
}

/// One thing in several forms, of which a front end shows the richest.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Display {
    pub text: String,
    pub html: Option<String>,
    pub picture: Option<Picture>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Picture {
    pub png: Vec<u8>,
    /// The size to show it at. It has more pixels than that, for dense screens.
    pub width: u32,
    pub height: u32,
}

impl From<String> for Display {
    fn from(text: String) -> Display {
        Display { text, ..Display::default() }
    }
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
            let tag = if number == 0 { "th" } else { "td" };
            let cells = row
                .iter()
                .map(|cell| format!("<{tag} style=\"text-align:left\">{}</{tag}>", html_escape::encode_text(cell)));
            html += &format!("<tr>{}</tr>", cells.collect::<String>());
        }
        Display { text: lines.join("\n"), html: Some(html + "</table>"), picture: None }
    }

    pub(crate) fn add_paragraph(&mut self, paragraph: &str) {
        self.text += &format!("\n{paragraph}");
        self.html.iter_mut().for_each(|html| *html += &format!("<p>{}</p>", html_escape::encode_text(paragraph)));
    }
}

/// What the running cell is doing, for whoever waits for it.
#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<Mutex<String>>);

impl Activity {
    pub fn set(&self, text: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = text;
    }

    pub fn get(&self) -> String {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Where running code shows things.
pub(crate) struct Screen {
    sink: Box<dyn FnMut(Output) + Send>,
    pub activity: Activity,
    pub wants_pictures: bool,
    /// Nothing is shown, unless it is insisted on.
    pub is_muted: bool,
    /// Lines for definitions, with their phrases. Those in a row are shown as one.
    pub definitions: Vec<(usize, String)>,
}

impl Screen {
    pub fn new(wants_pictures: bool, sink: impl FnMut(Output) + Send + 'static) -> Screen {
        Screen {
            sink: Box::new(sink),
            activity: Activity::default(),
            wants_pictures,
            is_muted: false,
            definitions: vec![],
        }
    }

    pub fn show(&mut self, output: Output) {
        if !self.is_muted {
            self.insist(output);
        }
    }

    pub fn insist(&mut self, output: Output) {
        self.flush();
        (self.sink)(output);
    }

    pub fn flush(&mut self) {
        let lines: Vec<_> = self.definitions.drain(..).map(|(_, line)| line).collect();
        if !lines.is_empty() {
            self.insist(Output::Shown(lines.join("\n").into()));
        }
    }
}
