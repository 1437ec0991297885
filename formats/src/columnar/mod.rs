//! Tables that are stored column by column: Parquet and Arrow. They load as tables in text do.

pub mod arrow;
mod cells;
mod columns;
mod pandas;
pub mod parquet;
mod request;
mod saved;
mod table;

pub use request::Request;
pub use table::Table;
