//! The state of one running cell.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use sarek::globals::Definition;
use sarek::tree::{Call, Node, Pattern};
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Name, Span};
use spoc_runtime::DeviceInfo;

use super::journal::{Change, Journal};
use crate::error::Result;
use crate::eval::Evaluator;
use crate::launch::Launcher;
use crate::options::Options;
use crate::state::State;

pub struct Session<'a> {
    pub(super) launcher: Launcher<'a>,
    /// The value of `Runtime::moment` when the running phrase began.
    pub(super) phrase_began: u64,
    pub(super) journal: Journal,
    /// This is set when another language is running the phrases for their value.
    pub(super) caller: Option<Caller>,
    /// The files whose phrases are running. Each is needed by the one before it.
    pub(super) reading: Vec<Reading>,
}

pub(super) struct Reading {
    pub module: Name,
    pub path: PathBuf,
    pub needs: BTreeSet<Name>,
}

pub(super) struct Caller {
    pub locals: Vec<Rc<Definition>>,
    /// The value of the last expression, both as it is and wrapped in a definition.
    pub result: Option<(Value, Rc<Definition>)>,
}

impl<'a> Session<'a> {
    pub(super) fn new(launcher: Launcher<'a>) -> Session<'a> {
        let phrase_began = launcher.state.runtime.moment();
        Session { launcher, phrase_began, journal: Journal::default(), caller: None, reading: vec![] }
    }

    /// Starts a session within this one, with other options.
    pub(super) fn nested<'b>(&'b mut self, options: &'b Options) -> Session<'b> {
        let device = self.launcher.device.clone().filter(|_| std::ptr::eq(options, self.launcher.options));
        let mut launcher = Launcher::new(self.launcher.state, self.launcher.kernels, self.launcher.front_end, options);
        launcher.device = device;
        Session::new(launcher)
    }

    pub fn state(&mut self) -> &mut State {
        self.launcher.state
    }

    pub(super) fn begin_phrase(&mut self, number: usize) {
        (self.launcher.phrase, self.phrase_began) = (number, self.launcher.state.runtime.moment());
    }

    /// Runs host code, and records its assignments even if it fails.
    pub(super) fn interpret<T>(&mut self, work: impl FnOnce(&mut Evaluator) -> Result<T>) -> Result<T> {
        let phrase = self.launcher.phrase;
        let mut evaluator = Evaluator::new(&mut self.launcher);
        let result = work(&mut evaluator);
        evaluator.assignments.into_iter().for_each(|own| self.journal.record(phrase, Change::Assigned(own)));
        result
    }

    /// Queues a launch, from a checked call of `run` and the values of its arguments.
    pub fn launch(&mut self, call: &Call, values: &[Value], span: Span) -> Result<()> {
        self.interpret(|evaluator| evaluator.run_with(call, values, span))
    }

    /// Evaluates a checked expression, and does not wait for the launches that it makes.
    pub fn value_of(&mut self, node: &Node, frame_size: usize) -> Result<Value> {
        let (value, _) = self.interpret(|evaluator| evaluator.phrase(node, &Pattern::Ignore, frame_size))?;
        Ok(value)
    }

    /// Makes this the device for work that names none.
    pub fn prefer(&mut self, device: Option<Rc<DeviceInfo>>) {
        self.launcher.device = device;
    }

    /// Has the front end show a value, as if it were a cell's last expression.
    pub fn show(&mut self, value: &Value, ty: &Type, name: Option<&Name>, span: Span) -> Result<()> {
        self.interpret(|evaluator| evaluator.show(value, ty, name, span))
    }

    /// Reports the warnings that have not been given before.
    pub fn warn(&mut self, warnings: &[Diagnostic]) {
        self.launcher.warn(warnings);
    }

    /// Frees the code of kernels that are no longer defined, and the vectors that they use. Running a phrase does this
    /// too.
    pub fn forget_old_kernels(&mut self) {
        self.launcher.kernels.trim(&self.launcher.state.globals);
    }

    pub fn keep_latest_launch(&mut self, keeps: bool) {
        self.launcher.latest = keeps.then_some(None);
    }

    /// Gives it if it was kept, and can be made again.
    pub fn take_latest_launch(&mut self) -> Option<crate::Repeat> {
        self.launcher.latest.take().flatten()
    }
}
