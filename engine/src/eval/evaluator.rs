//! The state of the interpreter while it runs one phrase.

use std::cell::{OnceCell, RefCell};
use std::rc::{Rc, Weak};

use sarek::builtins::Offer;
use sarek::deferred::Deferred;
use sarek::tree::Lambda;
use sarek::value::Value;
use sarek::{Diagnostic, Name, Span};
use spoc_runtime::Runtime;

use crate::error::{Error, Result};
use crate::launch::Launcher;
use crate::plan::{Operation, Plan};
use crate::value::Dropped;

/// After this many steps of host code, the commands that are waiting to be batched are sent to the devices.
const STEPS_BETWEEN_SUBMITS: u32 = 1024;

pub(crate) struct Evaluator<'e, 'a> {
    pub(super) launcher: &'e mut Launcher<'a>,
    /// The calls in progress, the outermost first.
    pub(super) calls: Vec<(Span, Rc<Lambda>)>,
    /// The skeletons in progress, the outermost first.
    pub(super) running: Vec<Running>,
    pub(super) plan: Plan<Recipe>,
    pub(super) dropped: Dropped,
    /// The first assignment to each top-level mutable, which is kept so that a fault can undo it.
    pub assignments: Vec<Assignment>,
    /// Whether a loop of the user's is running, whose progress is being followed.
    pub(super) is_in_a_loop: bool,
    pub(super) unstored: Option<Unstored>,
    /// The numbers that have not been fetched yet. All are by the end of the phrase.
    pub(super) on_devices: Vec<Weak<Deferred>>,
    /// How many of `Counts::interventions` were to read a number.
    pub(super) reads_of_numbers: u64,
    /// What `Counts::failed_waits` is, as long as every launch of this phrase has run.
    pub(super) failed_waits: u64,
    steps: u32,
    stack_base: usize,
}

fn stack_address() -> usize {
    let local = 0_u8;
    std::hint::black_box(&raw const local).addr()
}

/// A call of a skeleton that the library is carrying out.
pub(super) struct Running {
    pub operation: Operation,
    /// The name of the current stage, which tells the skeleton's extra launches from its main one.
    pub stage: Option<Name>,
    /// The arguments that are variables, with their names, so that errors can mention them.
    pub named_arguments: Vec<(Value, Name)>,
    pub joined: Vec<Joined>,
    /// Whether the host will read its result at once.
    pub is_awaited: bool,
    /// For a fold of a whole vector: its recipe's offer, the folds that share its pass, and the vectors that it stores.
    pub offered: Value,
    pub sharers: Vec<Sharer>,
    pub kept: Vec<(Rc<OnceCell<Value>>, Value)>,
}

/// A fold whose first pass is in another's kernel.
pub(super) struct Sharer {
    pub operation: Operation,
    pub stored: Rc<OnceCell<Value>>,
    /// A function that takes `()`, and makes the later passes.
    pub finish: Value,
}

/// A delayed vector that has just been assigned. A fold over it may come next, and store it in the same pass.
pub(super) struct Unstored {
    pub vector: Value,
    pub mutable: Rc<RefCell<Value>>,
    pub earlier_value: Value,
}

/// A fold that has memory, and that the running skeleton's kernel is to compute.
pub(super) struct Joined {
    pub operation: Rc<Operation>,
    pub store: Value,
    pub vector: Value,
}

/// The library's two ways to run an operation of the plan.
pub(super) struct Recipe {
    /// What a skeleton that fuses the operation is given, and the form of that.
    pub offered: Value,
    pub offer: Offer,
    /// A function that takes `()`, and computes and stores the whole vector.
    pub store: Value,
    /// The cell through which the delayed vector receives the result of `store`.
    pub stored: Rc<OnceCell<Value>>,
}

pub(crate) struct Assignment {
    pub name: Name,
    pub mutable: Rc<RefCell<Value>>,
    pub earlier_value: Value,
}

impl Running {
    pub fn new(operation: Operation) -> Running {
        let (named_arguments, joined, sharers, kept) = Default::default();
        Running {
            operation,
            stage: None,
            named_arguments,
            joined,
            is_awaited: true,
            offered: Value::Unit,
            sharers,
            kept,
        }
    }

    pub fn kernel_name(&self) -> Name {
        let name = self.operation.name();
        let sharers = self.sharers.iter().filter(|_| self.stage.is_none());
        let name = sharers.fold(name, |all, own| format!("{all} & {}", own.operation.name()).into());
        self.stage.as_ref().map_or(name.clone(), |stage| format!("{name} ({stage})").into())
    }
}

impl<'e, 'a> Evaluator<'e, 'a> {
    pub fn new(launcher: &'e mut Launcher<'a>) -> Evaluator<'e, 'a> {
        Evaluator {
            unstored: None,
            on_devices: vec![],
            reads_of_numbers: 0,
            failed_waits: launcher.state.runtime.counts.failed_waits,
            launcher,
            calls: vec![],
            running: vec![],
            plan: Plan::default(),
            dropped: Dropped::default(),
            assignments: vec![],
            is_in_a_loop: false,
            steps: 0,
            stack_base: stack_address(),
        }
    }

    /// A call within deeply nested code takes much more than most, so counting calls would not be enough.
    pub(super) fn stack_used(&self) -> usize {
        self.stack_base.abs_diff(stack_address())
    }

    /// Fails with an error that also shows the calls in progress.
    pub(super) fn fail<T>(&self, error: Diagnostic) -> Result<T> {
        Err(self.with_calls(error).into())
    }

    pub(super) fn with_calls(&self, error: Diagnostic) -> Diagnostic {
        error.called_from(&self.calls.iter().map(|(span, _)| *span).collect::<Vec<_>>())
    }

    /// Completes the error of a built-in, which knew nothing of the calls that led to it.
    pub(super) fn add_call_chain(&self, error: Error) -> Error {
        match error {
            Error::BadCall(error) => self.with_calls(*error).into(),
            Error::Runtime(error, span) => Error::Runtime(error, self.user_span(span)),
            complete @ (Error::Source(_) | Error::WrongDevice(_)) => complete,
        }
    }

    /// Returns `span` if it is in the user's code, or else the user's call that led into the library.
    pub(super) fn user_span(&self, span: Span) -> Span {
        let calls = self.calls.iter().rev().map(|(call, _)| *call);
        [span].into_iter().chain(calls).find(|span| !span.is_library()).unwrap_or(span)
    }

    pub(super) fn runtime<T>(
        &mut self,
        span: Span,
        ask: impl FnOnce(&mut Runtime) -> Result<T, spoc_runtime::Error>,
    ) -> Result<T> {
        self.launcher.state.ask(span, ask).map_err(|error| self.add_call_chain(error))
    }

    /// Checks for an interrupt, and now and then sends waiting commands to the devices. Every call and every trip of a
    /// loop does this, so that all host code can be interrupted.
    pub(super) fn step(&mut self, span: Span) -> Result<()> {
        self.steps = (self.steps + 1) % STEPS_BETWEEN_SUBMITS;
        self.launcher.state.unless_interrupted(span).map_err(|error| self.add_call_chain(error))?;
        if self.steps == 0 { self.runtime(span, |runtime| runtime.submit()) } else { Ok(()) }
    }
}

/// The innermost skeleton in progress.
pub(super) fn innermost(running: &mut [Running]) -> Result<&mut Running> {
    Ok(running.last_mut().ok_or_else(|| Diagnostic::bug("a skeleton's step outside any skeleton"))?)
}
