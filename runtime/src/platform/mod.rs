//! All that spoc needs from Linux and not from any Unix. `spoc-client`, which can depend on nothing, has its own `system.rs`.

mod memory;
mod processes;
mod sockets;

pub use memory::{HUGE_PAGE, SharedMemory, prefer_huge_pages};
pub(crate) use memory::{bounded_file, host_memory};
pub use processes::*;
pub use sockets::{HUNG_UP, PrivateListener, connect_privately};
