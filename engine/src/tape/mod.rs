//! What a trip of a loop has done, as data from which later trips can be made without interpreting them.
//!
//! The numbers that change from trip to trip are *followed*: each operation on one is a step of the trip's script. Wherever
//! host code looks at such a number, the script expects the same value again. Vectors are not followed. Trips are recorded
//! until every vector that the loop carries has the memory that it had before, and those trips then form a cycle.

mod carried;
mod cycle;
mod script;
mod trip;

pub(crate) use carried::{Carried, Snapshot};
pub(crate) use cycle::{Counters, Cycle, Ending};
pub(crate) use trip::{Tape, Trip};
