//! Arrow's IPC format, as a file (Feather 2) or as a stream.
//!
//! The readers of `arrow-ipc` allocate the sizes that a file claims, and read every column of a batch. So `messages`
//! finds the batches, and `part` gives the crate one column at a time, once its sizes have been checked.

mod messages;
mod part;
mod read;
mod schema;
mod write;

pub(super) use messages::columns_of_schema;
pub use read::{holds_times, read};
pub use write::write;
