//! Sarek as a guest in another language's process, where it works in that language's own arrays.
//!
//! Nothing here knows the language. Its values come and go as [`Datum`]s, which hold nothing of the engine's, so the
//! guest can sit behind a lock and serve any thread.

mod arrays;
mod calls;
mod cells;
mod datum;
mod forms;
mod names;
mod requests;
mod shortcut;
mod values;

pub use cells::Mention;
pub use datum::{Array, Call, Datum, ElementType, Lease, Stream};
pub use requests::{Guest, Manner};
