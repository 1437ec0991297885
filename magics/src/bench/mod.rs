//! The magic `%%bench`, which times cases over sweeps and devices.

mod arguments;
mod charts;
mod results;
mod run;
mod sweep;

pub(crate) use arguments::BenchArguments;
pub(crate) use run::run;
