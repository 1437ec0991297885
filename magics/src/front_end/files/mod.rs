//! `load` and `save`, which move data between files and the engine's vectors.

mod call;
mod load;
mod save;
mod table;

pub(super) use load::{element_type, load};
pub(super) use save::{save, save_plot};
pub(super) use table::load_names;
