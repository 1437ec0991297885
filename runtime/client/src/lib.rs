//! spoc's vectors, kernels and devices, for Rust.
//!
//! In a notebook it talks to the kernel, and `prelude` is in scope. Anywhere else it starts `spoc serve`.

mod connection;
mod device;
mod display;
mod element;
mod kernel;
mod narrow;
#[doc(hidden)]
pub mod notebook;
#[doc(hidden)]
pub mod ring;
mod seat;
mod system;
mod value;
#[doc(hidden)]
pub mod variables;
mod vector;
#[doc(hidden)]
pub mod wire;

use std::fmt;

pub use device::{Device, DeviceKind, devices, flush};
pub use display::{DisplayHandle, clear_output, display, input, password};
pub use element::{Element, Tuple2, Tuple3, Tuple4};
pub use kernel::{Arguments, Extent, Kernel, Launch};
pub use narrow::{bf16, f16};
pub use value::{FromSarek, Value, sarek, sarek_with};
pub use vector::{Reading, Vector, Writing};

pub mod prelude {
    pub use crate::{
        Device, DeviceKind, Kernel, Tuple2, Tuple3, Tuple4, Vector, bf16, clear_output, devices, display, f16, flush,
        input, password, sarek, sarek_with,
    };
}

/// The text that a Sarek cell would show.
#[derive(Clone, PartialEq)]
pub struct Error(String);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn new(message: impl fmt::Display) -> Error {
        Error(format!("error: {message}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// As `Display`, since this is what `?` and `unwrap` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
