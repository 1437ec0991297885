//! A notebook: its magics, how it shows the engine's work, and its Rust client.
//!
//! It knows nothing of Jupyter. It yields [`Output`]s, so `spoc run` and the kernel share one path.

mod activity;
mod assist;
mod bench;
mod cell;
mod client;
mod cluster;
mod devices;
mod flags;
mod front_end;
pub mod guest;
mod magic;
mod notebook;
mod output;
mod profile;
mod screen;
mod service;
mod who;

pub use assist::Assisted;
pub use cell::{Cell, CellError, Ending, PlainText};
pub use client::{Export, ExportKind, Exports, RustCell, RustEnding};
pub use devices::DevicesArguments;
pub use flags::Flags;
pub use magic::question;
pub use output::{Display, Output, scaled_to_fit};
pub use screen::Screen;
pub use service::{Event, Execution, Service};
pub use spoc_engine::{Config, Setting, Tuning, parse};
pub use spoc_plots::Picture;
