//! Cells with no Jupyter. Only what the program prints, or a magic lists, goes to standard output.

use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sarek::{Sources, Span};
use spoc_magics::{Cell, CellError, Config, Display, Flags, Output, PlainText, Service, Setting};
use spoc_runtime::Interrupt;

use crate::front::{self, Front};
use spoc_runtime::Kind;
use std::os::unix::net::UnixStream;

/// For a program that uses `spoc-client`, and has made standard input a socket.
pub fn serve() -> Result<()> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let served = Service::start(Config::default(), &Interrupt::default())?.serve_client(socket.into());
    served.context("`spoc serve` is for the crate `spoc-client` to start")
}

pub fn magic(text: String) -> Result<ExitCode> {
    cells(vec![("the command line".into(), text)], Config::default(), &Flags::default(), None, None)
}

pub fn files(
    paths: &[PathBuf],
    config: Config,
    flags: &Flags,
    plots: Option<PathBuf>,
    on: Option<String>,
) -> Result<ExitCode> {
    let selector = flags.device.clone().or_else(|| std::env::var("SPOC_DEVICE").ok());
    if !(selector.is_some_and(|own| Kind::is_a_cluster(&own)) && spoc_runtime::is_in_an_mpi_job()) {
        ensure!(on.is_none(), "`--on` is for a job: `mpirun -n 4 spoc run FILE --device mpi --on SEL`");
        return run_files(paths, config, flags, plots, None);
    }
    // Only rank 0 reads the program, and shows its output.
    let outcome = spoc_runtime::serve_in_job(on, |socket| run_files(paths, config, flags, plots, Some(socket)))?;
    outcome.unwrap_or(Ok(ExitCode::SUCCESS))
}

fn run_files(
    paths: &[PathBuf],
    mut config: Config,
    flags: &Flags,
    plots: Option<PathBuf>,
    job: Option<UnixStream>,
) -> Result<ExitCode> {
    let read = |path: &PathBuf| {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
        Ok((path.display().to_string(), text))
    };
    let files: Vec<_> = paths.iter().map(read).collect::<Result<_>>()?;
    for (position, setting) in config.settings.iter().enumerate() {
        let name = &setting.name;
        ensure!(config.settings[..position].iter().all(|own| own.name != *name), "`--set {name}` is given twice");
        ensure!(
            files.iter().any(|(_, text)| may_define(text, setting)),
            "`--set {name}` matches no top-level `let {name} = …`"
        );
    }
    config.folders = paths.iter().filter_map(|path| Some(path.parent()?.into())).collect();
    cells(files, config, flags, plots, job)
}

/// A file that does not parse may, and is left to report its own errors.
fn may_define(text: &str, setting: &Setting) -> bool {
    let is_before_the_code =
        |line: &&str| line.trim_start_matches('\u{feff}').trim().chars().next().is_none_or(|c| c == '%');
    let start = text.split_inclusive('\n').take_while(is_before_the_code).map(str::len).sum();
    let (code, mut sources) = (text[start..].trim_start_matches('\u{feff}'), Sources::default());
    let parsed = spoc_magics::parse(Span::new(sources.add("", code), 0..code.len()), &sources);
    parsed.ok().is_none_or(|(mut items, _)| setting.place_in(&mut items).is_some())
}

/// They share their definitions, as in a notebook. The first error ends the run.
fn cells(
    cells: Vec<(String, String)>,
    config: Config,
    flags: &Flags,
    plots: Option<PathBuf>,
    job: Option<UnixStream>,
) -> Result<ExitCode> {
    if let Some(directory) = &plots {
        fs::create_dir_all(directory).with_context(|| format!("cannot make {}", directory.display()))?;
    }
    let service = Service::start(config, &Interrupt::default())?;
    job.map_or(Ok(()), |socket| service.join_job(socket)).map_err(anyhow::Error::msg)?;
    let mut terminal = Terminal { plots, saved: vec![] };
    for (name, text) in cells {
        let (wants_pictures, part, flags) = (terminal.plots.is_some(), 0..text.len(), flags.clone());
        let cell = Cell { name, text, part, plain_text: PlainText::Sarek, flags, wants_pictures, variables: vec![] };
        if let Err(error) = front::run(&service, cell, &mut terminal) {
            eprintln!("{}", error.rendered);
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Terminal {
    plots: Option<PathBuf>,
    /// For each picture that has been saved, its number if it is a drawing.
    saved: Vec<Option<u64>>,
}

impl Front for Terminal {
    fn show(&mut self, output: Output) -> Result<(), CellError> {
        self.write(output).map_err(|error| CellError::new(format!("{error:#}")))
    }
}

impl Terminal {
    fn write(&mut self, output: Output) -> Result<()> {
        match output {
            Output::Printed(text) => write!(io::stdout(), "{text}")?,
            Output::Listing(listing) => writeln!(io::stdout(), "{}", listing.text)?,
            Output::Help(text) => writeln!(io::stdout(), "{text}")?,
            Output::Warning(text) => writeln!(io::stderr(), "{text}")?,
            Output::Shown(shown) | Output::Value(shown) => self.draw(shown, None)?,
            Output::Drawing(number, shown) => self.draw(shown, Some(number))?,
        }
        Ok(())
    }

    fn draw(&mut self, shown: Display, number: Option<u64>) -> Result<()> {
        writeln!(io::stderr(), "{}", shown.text)?;
        let Some((directory, picture)) = self.plots.as_ref().zip(shown.picture) else { return Ok(()) };
        let place = self.saved.iter().position(|own| own.is_some() && *own == number).unwrap_or_else(|| {
            self.saved.push(number);
            self.saved.len() - 1
        });
        let path = directory.join(format!("plot-{:03}.png", place + 1));
        fs::write(&path, picture.png).with_context(|| format!("cannot write {}", path.display()))
    }
}
