//! Cells: their phrases are checked and run in order, and a fault undoes what came after its launch.

mod bench;
mod cell;
mod engine;
mod evaluate;
mod explain;
mod file_types;
mod foreign;
mod journal;
mod modules;
mod parsing;
mod phrases;
mod settings;

pub use bench::Case;
pub use cell::Session;
pub use engine::Engine;
pub use evaluate::anonymous;
pub use parsing::parse;
