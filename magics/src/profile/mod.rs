//! What `--profile` and `--check` show of a launch.

mod accesses;
mod report;
mod standing;
mod table;
mod verdict;

pub(crate) use accesses::access_charts;
pub(crate) use report::outputs;
