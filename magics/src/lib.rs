//! A notebook's state, host code, the magics and plots.
//!
//! It knows nothing of Jupyter: it yields [`Output`]s, so `spoc run` and the kernel share one path.

mod assist;
mod bench;
mod bins;
mod cell;
mod client;
mod delayed;
mod devices;
mod files;
mod flags;
mod foreign;
mod host;
mod notebook;
mod output;
mod plot;
mod service;
mod show;
mod statistics;
mod vector;
mod watch;
mod who;

pub use assist::{Assisted, question};
pub use client::{Export, ExportKind, Exports, RustCell, RustEnding};
pub use devices::DevicesArguments;
pub use flags::Flags;
pub use output::{Display, Output, Picture};
pub use service::{Cell, CellError, Ending, Event, Execution, PlainText, Service};
