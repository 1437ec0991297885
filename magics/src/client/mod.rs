//! Serves the crate `spoc-client`: the notebook's Rust cells, or a program that has started `spoc serve`.

mod convert;
mod exports;
mod following;
mod handles;
mod journal;
mod launch;
mod link;
mod mirror;
mod names;
mod requests;
mod server;

pub(crate) use convert::value_at;
pub use exports::{Export, ExportKind, Exports, RustCell, RustEnding};
pub(crate) use link::Link;
pub(crate) use server::Client;
