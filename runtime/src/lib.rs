//! Devices, vectors and launches.
//!
//! [`Runtime`] lives in the process that owns the data. It sends commands to an executor for each device, which is usually
//! in a worker process that may be killed at any time. Only `backend` knows what kind of device that is.

mod allocation;
mod backend;
mod catalogue;
mod cluster;
mod device;
mod device_memory;
mod error;
mod executor;
mod foreign;
mod fork;
mod home;
mod host_memory;
mod includes;
mod info;
mod interrupt;
mod launch;
mod link;
mod loan;
mod milestone;
mod placement;
pub mod platform;
mod pool;
mod programs;
mod protocol;
mod recording;
mod replay;
mod reset;
mod runtime;
mod safeguard;
mod slabs;
mod stop;
mod sync;
mod timing;
mod transfer;
mod transport;
mod trial;
mod unconfirmed;
mod vector;
mod watch;

pub use catalogue::Catalogue;
pub use cluster::{
    Member, RankOptions, Sharing, Start, Traffic, WholeCopy, is_in_an_mpi_job, serve_as_rank, serve_in_job,
};
pub use error::{Error, FailedLaunch, Loss};
pub use foreign::{ForeignArgument, ForeignLaunch, ForeignSource};
pub use info::{DeviceInfo, Kind, Limits, Property, bytes_text};
pub use interrupt::Interrupt;
pub use launch::Launch;
pub use loan::{Lent, Loan};
pub use milestone::Milestone;
pub use placement::Placement;
pub use programs::{Occupancy, Program};
pub use protocol::{QUEUES, Queue};
pub use recording::Recording;
pub use replay::{Replayed, Round};
pub use runtime::{Counts, Runtime};
pub use timing::{KernelTime, Timings, Transfer};
pub use transport::{Hosting, serve_as_worker};
pub use vector::{Address, Region, Side, StorageId, Vector, VectorMark, footprint};
pub use watch::{Counters, Finding, Goal, MOST_SHADOW_BYTES, Observed, Requests, Touch, Use, Watch};
