//! A finished picture.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Picture {
    pub png: Vec<u8>,
    /// The size at which to show the picture. The PNG has more pixels than that, for dense screens.
    pub width: u32,
    pub height: u32,
}

impl Picture {
    /// The largest PNG that fits in one message. In base64 it takes 9⅓ MiB of the 10 MiB that a gateway allows.
    pub const MOST_BYTES: usize = 7 << 20;
}
