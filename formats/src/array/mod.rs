//! An array of numbers or records in a file. The .npy, .npz and .safetensors formats differ only in their headers.

mod data;
mod item;
mod values;

pub use data::{Array, Paging};
pub(crate) use data::{Entry, Source};
pub(crate) use item::Item;
pub use item::Records;
pub use values::Values;
pub(crate) use values::complex_part;
