//! What a notebook remembers, and which magic a cell asks for.

use std::cell::RefCell;

use sarek::print::Dialect;
use sarek::source::SourceId;
use sarek::{Diagnostic, Span};
use spoc_engine::{Config, Engine, Session, State};
use spoc_plots::Easel;
use spoc_runtime::Interrupt;

use crate::cell::{Cell, CellError, Ending, PlainText};
use crate::cluster;
use crate::flags::{Flags, FlagsOfC};
use crate::front_end::Presenter;
use crate::magic::{Line, MAGICS, is_blank, question};
use crate::output::{Display, Output};
use crate::screen::Screen;
use crate::{bench, devices, who};

pub(crate) struct Notebook {
    pub engine: Engine,
    pub easel: RefCell<Easel>,
}

#[derive(clap::Parser)]
struct NoArguments {}

#[derive(clap::Parser)]
struct ResetArguments {
    /// IPython asks first without this. spoc never does.
    #[arg(short, long)]
    force: bool,
}

impl Notebook {
    pub fn new(config: Config, interrupt: &Interrupt) -> Result<Notebook, Diagnostic> {
        Ok(Notebook { engine: Engine::new(config, interrupt)?, easel: RefCell::default() })
    }

    pub fn warm_up(&mut self) {
        // An error is ignored here, because the first cell that needs the device will report it.
        let _ = self.engine.state.runtime.warm_up();
    }

    /// Runs `work` in a session of the engine whose output goes to `screen`.
    pub fn with_session<T>(&mut self, screen: &Screen, flags: &Flags, work: impl FnOnce(Session) -> T) -> T {
        work(self.engine.session(&Presenter { screen, easel: &self.easel }, &flags.options()))
    }

    /// Returns the help for a magic or a Sarek name, which is what `name?` shows.
    pub fn help(&mut self, name: &str) -> Option<String> {
        let magic = MAGICS.iter().find(|(own, _)| *own == name).map(|(name, help)| format!("{name}\n{help}"));
        let State { globals, config, .. } = &mut self.engine.state;
        magic.or_else(|| sarek::assist::help_with_modules(globals, name, &|module| config.module_text(module)))
    }

    pub fn execute(&mut self, cell: &Cell, screen: &Screen) -> Result<Ending, CellError> {
        self.engine.state.runtime.forget_dead_workers();
        let source = self.engine.state.sources.add(&cell.name, &cell.text);
        self.dispatch(source, cell, screen).map_err(|errors| CellError::of(&errors, &self.engine.state.sources))
    }

    /// Runs a cell's line magics in turn, until a cell magic or plain text takes the rest of the cell.
    fn dispatch(&mut self, source: SourceId, cell: &Cell, screen: &Screen) -> Result<Ending, Vec<Diagnostic>> {
        let (text, mut at) = (&cell.text[..cell.part.end], cell.part.start);
        loop {
            let rest = text[at..].trim_start_matches(is_blank);
            let start = text.len() - rest.len();
            if rest.is_empty() {
                return Ok(Ending::Done);
            } else if let Some(name) = question(rest)
                && !who::belongs_to_the_caller(&self.engine.state.globals, &cell.variables, name)
                && let Some(help) = self.help(name)
            {
                screen.show(Output::Help(help));
                return Ok(Ending::Done);
            } else if !rest.starts_with('%') && cell.plain_text == PlainText::HandedBack {
                return Ok(Ending::HandedBack(at));
            } else if !rest.starts_with('%') {
                return self
                    .run_sarek(Span::new(source, start..text.len()), &cell.flags, screen)
                    .map(|()| Ending::Done);
            }
            let written = rest.lines().next().unwrap_or(rest).trim_end();
            let (name, arguments) = written.split_once(char::is_whitespace).unwrap_or((written, ""));
            at = start + written.len();
            let line = Line { span: Span::new(source, start..at), name, arguments };
            if let Some(ending) = self.run_magic(&line, Span::new(source, at..text.len()), cell, screen)? {
                return Ok(ending);
            }
        }
    }

    /// Runs one magic. `rest` is the text after its line. Returns `None` if the cell should go on with that text.
    fn run_magic(
        &mut self,
        line: &Line,
        rest: Span,
        cell: &Cell,
        screen: &Screen,
    ) -> Result<Option<Ending>, Vec<Diagnostic>> {
        let (alone, at) = (|error| vec![error], rest.start as usize);
        let arguments = at - line.arguments.len()..at;
        let refuse = |message, note| Err(vec![Diagnostic::error(line.span, message).note(note)]);
        Ok(Some(match line.name {
            "%%sarek" => {
                let flags = line.parse::<Flags>().map_err(alone)?.over(&cell.flags);
                self.run_sarek(rest, &flags, screen).map(|()| Ending::Done)?
            }
            "%%bench" => {
                let (arguments, presenter) = (line.parse().map_err(alone)?, Presenter { screen, easel: &self.easel });
                bench::run(&mut self.engine, &presenter, rest, line.span, arguments, &cell.flags)
                    .map(|()| Ending::Done)?
            }
            "%%cuda" | "%%opencl" => {
                let dialect = if line.name == "%%cuda" { Dialect::Cuda } else { Dialect::OpenCl };
                let outer = Flags { device: None, ..cell.flags.clone() };
                let (flags, settings) = line.parse::<FlagsOfC>().map_err(alone)?.over(&outer, dialect);
                self.with_session(screen, &flags, |session| session.define_foreign(rest, settings))
                    .map(|()| Ending::Done)?
            }
            "%sarek" if line.arguments.trim_start().starts_with("--") => {
                return refuse("`%sarek` takes no flags", "`%%sarek` does");
            }
            "%sarek" => return self.run_sarek(Span::new(rest.source, arguments), &cell.flags, screen).map(|()| None),
            "%time" if line.arguments.trim().is_empty() => {
                return refuse("`%time` needs code on its line", "`%%time` times a whole cell");
            }
            "%time" => Ending::Timed(arguments),
            "%%time" => line.parse().map(|NoArguments {}| Ending::Timed(at..rest.end as usize)).map_err(alone)?,
            "%cluster" => {
                return cluster::run(&mut self.engine.state, line, screen)
                    .map(|shown| screen.show(shown))
                    .map(|()| None);
            }
            "%reset" => {
                line.parse::<ResetArguments>().and_then(|_| self.engine.reset()).map_err(alone)?;
                self.easel.take();
                Ending::Reset(at)
            }
            _ => return self.listing_magic(line, cell, screen).map(|()| None).map_err(alone),
        }))
    }

    fn run_sarek(&mut self, code: Span, flags: &Flags, screen: &Screen) -> Result<(), Vec<Diagnostic>> {
        let Some(name) = question(self.engine.state.sources.snippet(code)).map(String::from) else {
            return self.with_session(screen, flags, |session| session.run(code));
        };
        let help = self.help(&name).ok_or_else(|| vec![Diagnostic::unplaced(format!("`{name}` is not defined"))])?;
        screen.show(Output::Help(help));
        Ok(())
    }

    fn listing_magic(&mut self, line: &Line, cell: &Cell, screen: &Screen) -> Result<(), Diagnostic> {
        screen.activity.set("looking for devices".into());
        let state = &mut self.engine.state;
        let shown = match line.name {
            "%devices" => devices::list(&mut state.runtime, &line.parse()?).map(Output::Listing),
            "%device" => devices::select(&mut state.runtime, &line.parse()?).map(Output::Shown),
            "%who" => line.parse().map(|NoArguments {}| Ok(Output::Listing(who::table(state, &cell.variables))))?,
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
