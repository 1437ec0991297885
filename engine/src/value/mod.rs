//! What a name can hold: vectors, stored or delayed, and the checks that arguments must pass.

mod arguments;
mod arithmetic;
mod bins;
mod delayed;
mod shape;
mod sizes;
mod text;
mod vector;

pub use arguments::{Argument, Arguments, scalar};
pub(crate) use arithmetic::compute;
pub(crate) use bins::Bins;
pub(crate) use delayed::{Delayed, DelayedId, Dropped};
pub use shape::{Coverage, Shape};
pub use sizes::{checked_sizes, common_sizes};
pub(crate) use sizes::{size_value, sizes_in, sizes_value};
pub use text::text;
pub use vector::TypedVector;
