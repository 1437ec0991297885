//! The formats of users' files. They are read into and written from plain bytes, with no knowledge of devices.

mod array;
pub mod columnar;
pub mod csv;
mod digits;
mod error;
mod file;
mod format;
mod listing;
mod names;
pub mod npy;
pub mod npz;
pub mod picture;
pub mod safetensors;
mod stream;
mod times;
mod turn;

pub use array::{Array, Paging, Records, Values};
pub use error::invalid;
pub use file::{open, open_if_present, replace};
pub use format::{ArrowForm, Format, arrow_form_for, separator_for};
pub use listing::Listed;
pub use names::Names;
pub use turn::in_turn;
