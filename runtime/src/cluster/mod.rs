//! A cluster: many processes, called ranks, that act as one device.
//!
//! The runtime sees an ordinary back end (`control/`), which sends orders to rank 0 through the launcher's standard
//! input. Every rank carries out every order (`rank/`), and works out the same `Directory` of who holds what. So the ranks
//! agree on each message without asking one another. MPI (`mpi/`) moves all the data.

pub(crate) mod control;
mod directory;
mod lines;
mod mpi;
mod needs;
pub(crate) mod orders;
mod rank;
mod requests;

pub use orders::{Member, Sharing, Start, Traffic, WholeCopy};
pub use rank::{RankOptions, is_in_an_mpi_job, serve_as_rank, serve_in_job};
