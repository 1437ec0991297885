//! The one way from the engine up to whatever shows its work: a notebook, a terminal or another language.

mod event;
mod interface;
mod lines;
mod progress;
mod watched;

pub use event::{Event, Profile, TileProfile};
pub use interface::{FrontEnd, Services};
pub use lines::{Line, Waste};
pub use progress::{Loop, Progress};
pub use watched::{TouchedElement, Watched};
