//! One launch of a kernel, from its values to the device's queue.

mod c_arguments;
mod c_source;
mod cache;
mod call;
mod check;
mod compile;
mod compiler_log;
mod emit;
mod external;
mod fault;
mod findings;
mod foreign;
mod launcher;
mod printf;
mod queue;
mod repeat;

pub(crate) use c_source::{for_the_compiler, read_c};
pub(crate) use cache::KernelCache;
pub(crate) use call::{KernelCall, Origin};
pub(crate) use compile::blame_native_code;
pub(crate) use compiler_log::{MOST_SKIPPED_NAMES, log_errors, log_excerpt};
pub(crate) use fault::{Counter, LaunchRecord, LoopTrip};
pub(crate) use launcher::Launcher;
pub(crate) use queue::Prepared;
pub use repeat::Repeat;
