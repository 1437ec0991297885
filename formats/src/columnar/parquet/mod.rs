//! Parquet files. The `parquet` crate is used without its Arrow layer, which is slow to compile.

mod delta;
mod footer;
mod pages;
mod read;
mod varint;
mod write;

pub use read::{holds_times, read};
pub use write::write;
