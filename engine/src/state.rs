//! What an engine remembers from one cell to the next.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use sarek::globals::Globals;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Sources, Span};
use spoc_runtime::{Interrupt, Runtime};

use crate::error::{Error, Result};
use crate::options::Config;

pub struct State {
    pub sources: Sources,
    /// The top-level names.
    pub globals: Globals,
    pub runtime: Runtime,
    pub interrupt: Interrupt,
    pub config: Config,
    /// What `now` counts from.
    pub(crate) started: Instant,
    /// How many calls of `random` have had no seed. It is a mutable, which a replayed loop can carry.
    pub(crate) unseeded_draws: Rc<RefCell<Value>>,
    /// The places that have been warned about. None is warned about twice.
    pub(crate) warned: HashSet<Span>,
    /// The loops that were replayed when they last ran, and so have the kernels that a recording needs.
    pub(crate) replayed_loops: HashSet<Span>,
    /// The peaks that have been measured, keyed by the device's selector and the type of float.
    pub(crate) peaks: HashMap<(String, ScalarType), Peaks>,
    /// The same for products of tiles, in GFLOP/s, by the type of their operands.
    pub(crate) product_peaks: HashMap<(String, ScalarType), f64>,
    /// The edges of the latest histogram, with their vector. The next often has the same, and then uploads nothing.
    pub(crate) latest_edges: Option<(Vec<Scalar>, Value)>,
}

/// The best rates that a device was measured at, in GB/s and GFLOP/s.
#[derive(Clone, Copy)]
pub struct Peaks {
    pub memory: f64,
    pub arithmetic: f64,
}

impl State {
    pub(crate) fn new(config: Config, interrupt: &Interrupt) -> Result<State, Diagnostic> {
        Ok(State {
            sources: Sources::default(),
            globals: sarek::check::globals_with(&config.library)?,
            runtime: Runtime::new(config.hosting, interrupt),
            interrupt: interrupt.clone(),
            config,
            started: Instant::now(),
            unseeded_draws: State::no_draws(),
            warned: HashSet::new(),
            replayed_loops: HashSet::new(),
            product_peaks: HashMap::new(),
            peaks: HashMap::new(),
            latest_edges: None,
        })
    }

    pub(crate) fn no_draws() -> Rc<RefCell<Value>> {
        Rc::new(Value::Scalar(Scalar::zero(ScalarType::I64)).into())
    }

    /// What every mutable holds now, the count of draws among them.
    pub(crate) fn mutables(&self) -> Vec<(Rc<RefCell<Value>>, Value)> {
        let mut mutables = self.globals.mutables();
        mutables.push((self.unseeded_draws.clone(), self.unseeded_draws.borrow().clone()));
        mutables
    }

    /// Calls the runtime on behalf of the code at `span`, which an error then points to.
    pub fn ask<T>(
        &mut self,
        span: Span,
        ask: impl FnOnce(&mut Runtime) -> Result<T, spoc_runtime::Error>,
    ) -> Result<T> {
        ask(&mut self.runtime).map_err(|error| Error::Runtime(error, span))
    }

    /// Fails if the user has asked for an interrupt.
    pub fn unless_interrupted(&self, span: Span) -> Result<()> {
        if self.interrupt.is_raised() { Err(Error::Runtime(spoc_runtime::Error::interrupted(), span)) } else { Ok(()) }
    }
}
