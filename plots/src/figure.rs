//! Turning charts into the text and pictures that are shown.

use sarek::Diagnostic;

use crate::chart::Chart;
use crate::layout;
use crate::picture::Picture;

/// A plot in words, and as a picture if one was wanted.
pub struct Figure {
    pub text: String,
    pub picture: Option<Picture>,
}

impl Chart {
    pub fn figure(&self, wants_picture: bool) -> Result<Figure, Diagnostic> {
        let picture = wants_picture.then(|| layout::alone(self, true).picture()).transpose()?;
        Ok(Figure { text: self.text(), picture })
    }
}

/// Draws several small charts as one picture.
pub fn panels(charts: &[Chart], wants_picture: bool) -> Result<Figure, Diagnostic> {
    let picture = wants_picture.then(|| layout::side_by_side(charts).picture()).transpose()?;
    Ok(Figure { text: charts.iter().map(Chart::text).collect::<Vec<_>>().join("\n"), picture })
}
