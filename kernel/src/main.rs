//! The `spoc` program: the Jupyter kernel, the command line, and the processes that they start.

mod assist;
mod execute;
mod front;
mod history;
mod install;
mod janitor;
mod jupyter;
mod kernel;
mod publish;
mod run;
mod rust;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use spoc_magics::{Config, DevicesArguments, Flags, Setting, Tuning};

/// A Jupyter kernel for GPU computing
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Register the kernel with Jupyter
    Install(install::Place),
    /// Remove the kernel from Jupyter
    Uninstall(install::Place),
    /// Serve as a kernel; Jupyter runs this
    Kernel {
        /// Jupyter's connection file
        #[arg(short = 'f', value_name = "FILE")]
        connection_file: PathBuf,
    },
    /// List the devices, or every property of one
    Devices(DevicesArguments),
    /// Run each file as a cell, with no Jupyter
    Run {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        flags: Flags,
        /// Save the plots here, as PNG files
        #[arg(long, value_name = "DIR")]
        plots: Option<PathBuf>,
        /// Replace the value of a top-level definition, as in `--set rate=0.1`
        #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
        set: Vec<Setting>,
        /// Under mpirun, with `--device mpi`: the device that each rank uses
        #[arg(long, value_name = "SEL")]
        on: Option<String>,
        /// Use the skeletons that this kind of GPU gets, to test them without one
        #[arg(long, hide = true, value_name = "KIND", value_parser = tuning)]
        tune_for: Option<Tuning>,
    },
    /// Serve a Rust program; the crate `spoc-client` runs this
    Serve,
    #[command(hide = true, name = spoc_runtime::platform::WORKER_ARGUMENT)]
    Worker,
    #[command(hide = true, name = spoc_runtime::platform::RANK_ARGUMENT)]
    Rank { options: Vec<String> },
    #[command(hide = true, name = rust::RUNNER_ARGUMENT)]
    RustRunner { service: String },
    #[command(hide = true, name = rust::RELAY_ARGUMENT)]
    RustRelay { supervisor: String },
    #[command(hide = true, name = janitor::JANITOR_ARGUMENT)]
    Janitor { folder: PathBuf },
}

fn tuning(kind: &str) -> Result<Tuning, &'static str> {
    match kind {
        "cuda" => Ok(Tuning::CudaGpu),
        "opencl" => Ok(Tuning::OpenClGpu),
        _ => Err("the kinds are `cuda` and `opencl`"),
    }
}

fn setting(text: &str) -> Result<Setting, &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name, `=` and a value")?;
    Ok(Setting { name: name.trim().into(), value: value.into() })
}

fn main() -> ExitCode {
    if let Some(error) = rust::serve_if_wrapper() {
        eprintln!("error: cannot run rustc: {error}");
        return ExitCode::FAILURE;
    }
    // evcxr also starts this program in place of rustc.
    if std::env::var_os("EVCXR_RUSTC_WRAPPER").is_some() {
        evcxr::runtime_hook();
    }
    // SAFETY: no other thread exists yet.
    unsafe { rust::restore_environment() };
    let succeeded = |()| ExitCode::SUCCESS;
    let outcome = match Command::parse() {
        Command::Install(place) => install::install(&place).map(succeeded),
        Command::Uninstall(place) => install::uninstall(&place).map(succeeded),
        Command::Kernel { connection_file } => kernel::serve(&connection_file).map(succeeded),
        Command::Devices(arguments) => run::magic(arguments.to_magic()),
        Command::Run { files, flags, plots, set, on, tune_for } => {
            run::files(&files, Config { tuning: tune_for, settings: set, ..Config::default() }, &flags, plots, on)
        }
        Command::Worker => spoc_runtime::serve_as_worker().map(succeeded).map_err(Into::into),
        Command::Rank { options } => {
            spoc_runtime::serve_as_rank(&spoc_runtime::RankOptions::of(&options)).map(succeeded).map_err(Into::into)
        }
        Command::Serve => run::serve().map(succeeded),
        Command::RustRunner { service } => rust::serve_as_runner(&service).map(succeeded),
        Command::RustRelay { supervisor } => rust::serve_as_relay(&supervisor).map(succeeded),
        Command::Janitor { folder } => janitor::serve_as_janitor(&folder).map(succeeded).map_err(Into::into),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
