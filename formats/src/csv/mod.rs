//! Tables of numbers in text.
//!
//! What is certain loads. What could mean two things is an error that names the line and the label that settles it.

mod body;
mod columns;
mod first_row;
mod footer;
mod heading;
mod labels;
mod numbers;
mod options;
mod read;
mod rows;
mod sample;
mod totals;
mod values;
mod wordy;
mod write;

pub(crate) use columns::folded;
pub use options::Options;
pub use read::{holds_times, read};
pub use values::Table;
pub use write::write;
