//! `load` and `save`, which move data between files and the engine's vectors.

mod call;
mod load;
mod save;

pub(super) use load::{element_type, load};
pub(super) use save::save;
