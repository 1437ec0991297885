//! What to load from a table.

use std::sync::atomic::AtomicBool;

use sarek::ScalarType;

use crate::Names;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub ty: ScalarType,
    /// The names of the columns. If there are none, every numeric column is loaded.
    pub columns: &'a [String],
    /// Is there if the columns are to be loaded as text.
    pub names: Option<&'a Names<'a>>,
    /// A table that would take more memory is refused. A small file can honestly hold billions of equal values.
    pub most_bytes: u64,
    pub interrupt: &'a AtomicBool,
}
