//! Devices, vectors and launches.
//!
//! [`Runtime`] lives in the process that owns the data. Each device lives in a worker process,
//! which may be killed at any time; only `backend` knows what kind of device that is.

mod allocation;
mod backend;
mod catalogue;
mod device;
mod error;
mod foreign;
mod info;
mod interrupt;
mod link;
mod loan;
pub mod platform;
mod pool;
mod programs;
mod protocol;
mod runtime;
mod sync;
mod timing;
mod transfer;
mod trial;
mod vector;
mod watch;
mod wire;
mod worker;

pub use catalogue::Catalogue;
pub use error::{Error, FailedLaunch, Loss};
pub use foreign::{ForeignArgument, ForeignLaunch, ForeignSource};
pub use info::{DeviceInfo, Kind, Limits, Property, bytes_text};
pub use interrupt::Interrupt;
pub use loan::{Lent, Loan};

pub use programs::{Occupancy, Program};
pub use protocol::{QUEUES, Queue};
pub use runtime::{Launch, Runtime};
pub use timing::{KernelTime, Timings, Transfer};
pub use vector::{StorageId, Vector, footprint};
pub use watch::{Counters, Finding, Goal, MOST_SHADOW_BYTES, Observed, Requests, Touch, Use, Watch};
pub use worker::serve_as_worker;
