//! What a notebook remembers, and which magic a cell asks for.

use std::collections::{HashMap, HashSet};

use sarek::globals::Globals;
use sarek::print::Dialect;
use sarek::source::SourceId;
use sarek::{Diagnostic, ScalarType, Sources, Span};
use spoc_runtime::{Interrupt, Runtime};

use crate::assist::question;
use crate::output::Screen;
use crate::watch::Peaks;
use crate::{Cell, CellError, Display, Ending, Flags, Output, PlainText, bench, cell, devices, foreign, plot, who};

pub(crate) const MAGICS: &[(&str, &str)] = &[
    ("%%sarek", "The rest of the cell is Sarek: kernels, and the host code that launches them."),
    ("%%bench", "Times each expression of a Sarek cell, over sweeps and devices."),
    ("%sarek", "One line of Sarek."),
    ("%%cuda", "The rest of the cell is kernels in CUDA C, for `run` to launch."),
    ("%%opencl", "The rest of the cell is kernels in OpenCL C, for `run` to launch."),
    ("%devices", "Lists the devices, or every property of one."),
    ("%device", "Selects a device."),
    ("%who", "Lists the names, with each vector's type, length and place."),
    ("%reset", "Forgets every name, in Sarek and in Rust."),
    ("%time", "Times the rest of the line: Rust, or another line magic."),
    ("%%time", "Times the rest of the cell, which may start with another magic."),
    ("%lsmagic", "Lists the magics."),
];

pub(crate) struct Notebook {
    pub sources: Sources,
    pub globals: Globals,
    pub runtime: Runtime,
    pub interrupt: Interrupt,
    /// Calls of `random` that had no seed.
    pub unseeded_draws: u64,
    /// Each warning is given once.
    pub warned: HashSet<Span>,
    pub easel: plot::Easel,
    /// By a device's selector and a type of float.
    pub peaks: HashMap<(String, ScalarType), Peaks>,
}

/// Editors leave a byte order mark at the start of some files.
pub(crate) fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\u{feff}'
}

#[derive(clap::Parser)]
struct NoArguments {}

#[derive(clap::Parser)]
struct ResetArguments {
    /// IPython asks first without this. spoc never does.
    #[arg(short, long)]
    force: bool,
}

/// A magic's line.
struct Line<'a> {
    span: Span,
    name: &'a str,
    arguments: &'a str,
}

/// `SPOC_TEST_WITHOUT_BARRIER` is the number of one of the library's barriers, for a test that `--check` misses it.
fn initial_globals() -> Result<Globals, Diagnostic> {
    let (mut library, barrier) = (sarek::builtins::LIBRARY.to_string(), "block_barrier ()");
    let number = std::env::var("SPOC_TEST_WITHOUT_BARRIER").ok().and_then(|number| number.parse().ok());
    if let Some(at) = number.and_then(|number| Some(library.match_indices(barrier).nth(number)?.0)) {
        library.replace_range(at..at + barrier.len(), &format!("{:1$}", "()", barrier.len()));
    }
    sarek::check::globals_with(&library)
}

impl Notebook {
    pub fn new(interrupt: &Interrupt) -> Result<Notebook, Diagnostic> {
        Ok(Notebook {
            sources: Sources::default(),
            globals: initial_globals()?,
            runtime: Runtime::new(interrupt),
            interrupt: interrupt.clone(),
            unseeded_draws: 0,
            warned: HashSet::new(),
            easel: Default::default(),
            peaks: HashMap::new(),
        })
    }

    pub fn warm_up(&mut self) {
        // The first cell that needs the device reports what is wrong with it.
        let _ = self.runtime.warm_up();
        plot::load_font();
    }

    pub fn execute(&mut self, cell: &Cell, screen: &mut Screen) -> Result<Ending, CellError> {
        let source = self.sources.add(&cell.name, &cell.text);
        self.dispatch(source, cell, screen).map_err(|errors| CellError::of(&errors, &self.sources))
    }

    /// Line magics run in turn, until a cell magic or plain text takes the rest.
    fn dispatch(&mut self, source: SourceId, cell: &Cell, screen: &mut Screen) -> Result<Ending, Vec<Diagnostic>> {
        let (text, mut at) = (&cell.text[..cell.part.end], cell.part.start);
        loop {
            let rest = text[at..].trim_start_matches(is_blank);
            let start = text.len() - rest.len();
            if rest.is_empty() {
                return Ok(Ending::Done);
            } else if let Some(name) =
                question(rest).filter(|name| !who::is_caller_s(&self.globals, &cell.variables, name))
                && let Some(help) = self.help(name)
            {
                screen.show(Output::Help(help));
                return Ok(Ending::Done);
            } else if !rest.starts_with('%') && cell.plain_text == PlainText::HandedBack {
                return Ok(Ending::HandedBack(at));
            } else if !rest.starts_with('%') {
                return cell::run(self, Span::new(source, start..text.len()), &cell.flags, screen)
                    .map(|()| Ending::Done);
            }
            let written = rest.lines().next().unwrap_or(rest).trim_end();
            let (name, arguments) = written.split_once(char::is_whitespace).unwrap_or((written, ""));
            at = start + written.len();
            let line = Line { span: Span::new(source, start..at), name, arguments };
            if name == "%%sarek" {
                let flags = line.parse::<Flags>().map_err(|error| vec![error])?.over(&cell.flags);
                return cell::run(self, Span::new(source, at..text.len()), &flags, screen).map(|()| Ending::Done);
            } else if name == "%%bench" {
                let arguments = line.parse().map_err(|error| vec![error])?;
                return bench::run(self, Span::new(source, at..text.len()), line.span, arguments, &cell.flags, screen)
                    .map(|()| Ending::Done);
            } else if name == "%%cuda" || name == "%%opencl" {
                let flags = line
                    .parse::<Flags>()
                    .map_err(|error| vec![error])?
                    .over(&Flags { device: None, ..cell.flags.clone() });
                let dialect = if name == "%%cuda" { Dialect::Cuda } else { Dialect::OpenCl };
                return foreign::run(self, Span::new(source, at..text.len()), dialect, &flags, screen)
                    .map(|()| Ending::Done);
            } else if name == "%sarek" && arguments.trim_start().starts_with("--") {
                return Err(vec![Diagnostic::error(line.span, "`%sarek` takes no flags").note("`%%sarek` does")]);
            } else if name == "%sarek" {
                cell::run(self, Span::new(source, at - arguments.len()..at), &cell.flags, screen)?;
            } else if name == "%time" && arguments.trim().is_empty() {
                return Err(vec![
                    Diagnostic::error(line.span, "`%time` needs code on its line").note("`%%time` times a whole cell"),
                ]);
            } else if name == "%time" {
                return Ok(Ending::Timed(at - arguments.len()..at));
            } else if name == "%%time" {
                line.parse::<NoArguments>().map_err(|error| vec![error])?;
                return Ok(Ending::Timed(at..text.len()));
            } else if name == "%reset" {
                line.parse::<ResetArguments>().map_err(|error| vec![error])?;
                (self.globals, self.unseeded_draws) = (initial_globals().map_err(|error| vec![error])?, 0);
                self.easel = Default::default();
                self.runtime.end_cell();
                return Ok(Ending::Reset(at));
            } else {
                self.listing_magic(&line, cell, screen).map_err(|error| vec![error])?;
            }
        }
    }

    fn listing_magic(&mut self, line: &Line, cell: &Cell, screen: &mut Screen) -> Result<(), Diagnostic> {
        screen.activity.set("looking for devices".into());
        let shown = match line.name {
            "%devices" => devices::list(&mut self.runtime, &line.parse()?).map(Output::Listing),
            "%device" => devices::select(&mut self.runtime, &line.parse()?).map(Output::Shown),
            "%who" => line.parse().map(|NoArguments {}| Ok(Output::Listing(who::table(self, &cell.variables))))?,
            "%lsmagic" => {
                let rows = [("magic", "what it does")]
                    .iter()
                    .chain(MAGICS)
                    .map(|(name, help)| vec![name.to_string(), help.to_string()]);
                line.parse().map(|NoArguments {}| Ok(Output::Listing(Display::table(&rows.collect::<Vec<_>>()))))?
            }
            unknown => {
                let names = || MAGICS.iter().map(|(name, _)| *name);
                let error =
                    Diagnostic::error(line.span, format!("`{unknown}` is not a magic")).suggest(unknown, names());
                return Err(error.note(format!("the magics are `{}`", names().collect::<Vec<_>>().join("`, `"))));
            }
        };
        screen.show(shown.map_err(|error| Diagnostic::error(line.span, error.to_string()))?);
        Ok(())
    }
}

impl Line<'_> {
    fn parse<T: clap::Parser>(&self) -> Result<T, Diagnostic> {
        let words =
            shlex::split(self.arguments).ok_or_else(|| Diagnostic::error(self.span, "a quote here is never closed"))?;
        let command = T::command().no_binary_name(true).disable_help_flag(true);
        let flags: Vec<_> =
            command.get_arguments().filter_map(|flag| Some(format!("`--{}`", flag.get_long()?))).collect();
        command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let mut lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .take_while(|line| !line.starts_with("Usage:"));
            let error = Diagnostic::error(self.span, lines.next().unwrap_or_default().trim_start_matches("error: "));
            let error = lines
                .filter(|line| !line.contains("'-- "))
                .fold(error, |error, line| error.note(line.trim_start_matches("tip: ")));
            if flags.is_empty() { error } else { error.note(format!("`{}` takes {}", self.name, flags.join(", "))) }
        })
    }
}
