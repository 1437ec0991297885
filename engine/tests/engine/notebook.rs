//! What every test here runs its cells in.

use std::cell::RefCell;

use sarek::Sources;
use spoc_engine::{Config, Engine, Event, FrontEnd, Options};
use spoc_runtime::{Hosting, Interrupt};

pub struct Notebook {
    pub engine: Engine,
    pub options: Options,
}

/// What one cell has reported.
#[derive(Default)]
pub struct Outcome {
    pub printed: String,
    /// The other events, a line each.
    pub events: Vec<String>,
    /// The names of the kernels that ran, with `× n` after any that ran more than once.
    pub kernels: Vec<String>,
    pub error: String,
    /// How often the host waited for launches outside a replay, and how many launches were replayed.
    pub waits: u64,
    pub replayed: u64,
}

struct Recorder(RefCell<Outcome>);

impl FrontEnd for Recorder {
    fn report(&self, event: Event, _: &Sources) {
        let outcome = &mut *self.0.borrow_mut();
        match event {
            Event::Printed(text) => outcome.printed += &text,
            Event::Defined { phrase, name, ty, .. } => outcome.events.push(format!("{phrase}: {name} : {ty}")),
            Event::Undone { from_phrase } => outcome.events.push(format!("undone from {from_phrase}")),
            Event::Warning(warning) => outcome.events.push(warning.message.clone()),
            Event::CheckPassed { launches, has_warned: false } => outcome.events.push(format!("{launches} clean")),
            Event::Code(code) => outcome.events.push(code),
            Event::Notice(notice) => outcome.events.push(notice),
            Event::Timings(timings) => {
                (outcome.waits, outcome.replayed) =
                    (outcome.waits + timings.waits - timings.replays, outcome.replayed + timings.replayed);
                outcome.kernels.extend(timings.kernels.iter().map(|kernel| match kernel.launches {
                    1 => kernel.name.to_string(),
                    several => format!("{} × {several}", kernel.name),
                }))
            }
            _ => {}
        }
    }
}

impl Notebook {
    pub fn new() -> Notebook {
        Notebook::with(Config::default())
    }

    pub fn with(config: Config) -> Notebook {
        let engine = Engine::new(Config { hosting: Hosting::InProcess, ..config }, &Interrupt::default()).unwrap();
        Notebook { engine, options: Options { device: Some("cpu".into()), ..Options::default() } }
    }

    pub fn run(&mut self, code: &str) -> Outcome {
        let recorder = Recorder(RefCell::default());
        let errors = self.engine.run("cell", code, &recorder, &self.options).err().unwrap_or_default();
        let error = errors.iter().map(|error| error.render(&self.engine.state.sources)).collect();
        Outcome { error, ..recorder.0.into_inner() }
    }
}
