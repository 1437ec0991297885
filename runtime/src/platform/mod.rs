//! All that spoc needs from Linux and not from any Unix. `spoc-client`, which can depend on nothing, has its own `system.rs`.

mod cgroup;
mod memory;
mod moat;
mod processes;
mod sockets;

pub use memory::{HUGE_PAGE, SharedMemory, host_memory, prefer_huge_pages};
pub(crate) use memory::{bounded_file, largest_file_bytes};
pub(crate) use moat::MoatedMemory;
pub use processes::*;
pub use sockets::{HUNG_UP, PrivateListener, connect_privately};
