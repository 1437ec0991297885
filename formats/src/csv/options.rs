//! What the user has said about a table's layout.

use crate::Names;

/// The labels that were given to `load`. A field that is `None` is worked out from the file.
#[derive(Clone, Default)]
pub struct Options<'a> {
    /// The names of the columns to load. If there are none, every numeric column is loaded.
    pub columns: Vec<String>,
    /// Is there if the columns are to be loaded as text.
    pub names: Option<&'a Names<'a>>,
    pub separator: Option<u8>,
    pub decimal: Option<char>,
    /// How many lines to leave out at the start, and at the end.
    pub skip: u64,
    pub footer: Option<u64>,
    pub comment: Option<String>,
    pub header: Option<bool>,
    pub units: Option<bool>,
    pub totals: Option<bool>,
    pub quotes: Option<bool>,
}
