//! The flags of `%%bench`.

use std::path::PathBuf;

use exmex::FlatEx;

use super::sweep::Sweep;
use crate::flags::Flags;

const LONGEST_FORMULA: usize = 500;

#[derive(clap::Parser)]
pub(crate) struct BenchArguments {
    /// Define a name at each of these values: n=2^10..2^26, k=1..8 or b=64,128
    #[arg(long, value_name = "NAME=VALUES")]
    pub(super) sweep: Vec<Sweep>,
    /// `all`, or some devices with commas between them
    #[arg(long, value_delimiter = ',', conflicts_with = "device")]
    pub(super) devices: Vec<String>,
    /// A case's flops, such as "2*n^3"
    #[arg(long, value_name = "FORMULA", value_parser = formula)]
    pub(super) flops: Option<FlatEx<f64>>,
    /// Also write the results here
    #[arg(long, value_name = "FILE")]
    pub(super) csv: Option<PathBuf>,
    #[command(flatten)]
    pub(super) flags: Flags,
}

fn formula(text: &str) -> Result<FlatEx<f64>, String> {
    if text.len() > LONGEST_FORMULA {
        return Err(format!("a formula has at most {LONGEST_FORMULA} characters"));
    }
    exmex::parse(text).map_err(|error| error.to_string())
}
