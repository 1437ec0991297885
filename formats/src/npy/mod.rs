//! NumPy's .npy files.

mod dtype;
mod header;

pub(crate) use header::{Header, encoded_header};
pub use header::{open, write};
