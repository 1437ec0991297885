//! The operations that host code has asked for and that have not run yet, as data.
//!
//! A generator or a map gives a delayed vector, and adds an operation to the plan. The first skeleton to use that
//! vector fuses the operation into its own kernel, and any other use stores it. The plan decides all this and runs
//! nothing.

mod operation;
mod schedule;
#[cfg(test)]
mod tests;

pub(crate) use operation::{Operation, Target};
pub(crate) use schedule::{MOST_FUSED, Plan, Trigger};
