//! The magic `%cluster`, which starts, lists and stops the ranks of the device `mpi`.

use std::time::Duration;

use sarek::Diagnostic;
use spoc_engine::State;
use spoc_runtime::{Error, Member, Start, bytes_text};

use crate::magic::Line;
use crate::{Display, Output, Screen};

const MOST_RANKS: i64 = 1 << 16;
const MOST_SECONDS: u64 = 7 * 24 * 3600;

#[derive(clap::Parser)]
#[command(disable_help_subcommand = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    Start {
        #[arg(short = 'n', long = "ranks", value_name = "RANKS", value_parser = clap::value_parser!(u32).range(1..=MOST_RANKS))]
        ranks: u32,
        #[arg(long, value_name = "COMMAND")]
        launcher: Option<String>,
        #[arg(long, value_name = "SEL")]
        on: Option<String>,
        #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=MOST_SECONDS))]
        timeout: u64,
    },
    Stop {
        #[arg(long)]
        force: bool,
    },
}

pub(crate) fn run(state: &mut State, line: &Line, screen: &Screen) -> Result<Output, Vec<Diagnostic>> {
    let usage =
        "`%cluster` takes `start -n RANKS`, with `--launcher`, `--on` and `--timeout`; or `stop`, with `--force`";
    let Arguments { action } = line.parse().map_err(|error| vec![error.note(usage)])?;
    let is_running = state.runtime.catalogue.cluster().is_some();
    let outcome = match action {
        Some(Action::Start { ranks, launcher, on, timeout }) => {
            let launcher = shlex::split(&launcher.unwrap_or_default());
            let launcher = launcher
                .ok_or_else(|| vec![Diagnostic::error(line.span, "a quote in `--launcher` is never closed")])?;
            screen.activity.set("starting the ranks".into());
            start(state, Start::Launch { ranks, launcher, on, timeout: Duration::from_secs(timeout) })
        }
        _ if !is_running => {
            Ok(Output::Shown("No cluster is running. `%cluster start -n 4` starts one.".to_string().into()))
        }
        Some(Action::Stop { force }) => stop(state, force),
        None => state.runtime.census().map(|members| Output::Listing(table(&members))),
    };
    outcome.map_err(|error| vec![state.describe(&error, line.span)])
}

fn start(state: &mut State, how: Start) -> Result<Output, Error> {
    let device = state.runtime.start_cluster(how, None)?;
    Ok(Output::Shown(format!("{} is ready: {}. `%device mpi` selects it.", device.selector(), device.name).into()))
}

fn stop(state: &mut State, force: bool) -> Result<Output, Error> {
    let only_there = state.runtime.only_on_the_cluster()?;
    let names = state.listed_names_of(&only_there);
    if let (Some(names), false) = (&names, force) {
        return Err(Error::Refused(format!(
            "only the ranks hold {names}; keep a vector with `let v = copy ~device:\"cpu\" v` or `save`, \
             or lose it with `%cluster stop --force`"
        )));
    }
    state.runtime.stop_cluster(if force { &only_there } else { &[] })?;
    let lost = names.map(|names| format!(", and {names} went with it")).unwrap_or_default();
    Ok(Output::Shown(format!("The cluster has stopped{lost}.").into()))
}

fn table(members: &[Member]) -> Display {
    let row = |(rank, Member { host, process, device: [selector, name], bytes_in_use }): (usize, &Member)| {
        vec![
            rank.to_string(),
            host.clone(),
            process.to_string(),
            selector.clone(),
            name.clone(),
            bytes_text(*bytes_in_use),
        ]
    };
    let heading = ["rank", "host", "process", "device", "name", "memory in use"].map(String::from).to_vec();
    Display::table(&[heading].into_iter().chain(members.iter().enumerate().map(row)).collect::<Vec<_>>())
}
