//! `run`, and the launches that skeletons make.

use std::rc::Rc;

use sarek::foreign::ForeignKernel;
use sarek::ir::tiles::Overrides;
use sarek::lower::{DEFAULT_BLOCKS, Instance};
use sarek::value::Value;
use sarek::{Diagnostic, Name};
use spoc_runtime::Placement;

use super::evaluator::{Evaluator, innermost};
use super::shape::{Launched, admitted_shape, axes, overrides_of, shape_of};
use crate::error::{Error, Result};
use crate::launch::{KernelCall, Origin, Prepared};
use crate::value::{Arguments, Coverage, Delayed, Shape};

/// A launch of more threads than this gets no picture of its accesses.
const MOST_THREADS_PICTURED: u64 = 256;

impl Evaluator<'_, '_> {
    pub(super) fn run(&mut self, arguments: &Arguments) -> Result<()> {
        let span = arguments.span;
        let placement = if span.is_library() {
            self.placement(span)?
        } else {
            let target = self.target(arguments)?;
            self.placement_for(target, span)?
        };
        if let Value::Foreign(kernel) = &arguments[0] {
            return self.run_foreign(kernel, arguments, &placement);
        } else if let Some(given) = arguments.label("shared") {
            let error = Diagnostic::error(given.node.span, "`~shared` is for CUDA C's `extern __shared__`");
            return self.fail(error.note("in Sarek, an array's size may be an argument: `shared n`"));
        }
        let (shape, name) = (shape_of(arguments, &placement.device, Launched::Sarek)?, self.kernel_name(arguments));
        let overrides = overrides_of(arguments)?;
        let values: Vec<_> = arguments.positional.iter().map(|argument| argument.value).collect();
        let (origin, user_span) = (Origin::Run, self.user_span(span));
        self.launch(&KernelCall { values: &values, name, origin, shape, overrides, placement, span, user_span })
    }

    /// Chooses the name under which a kernel is shown. A library kernel is named after the built-in that the user
    /// called.
    fn kernel_name(&self, arguments: &Arguments) -> Name {
        let name = match &arguments[0] {
            _ if arguments.span.is_library() => self.running.last().map(|running| running.kernel_name()),
            Value::Function(kernel) => kernel.lambda.name.clone().or(arguments.positional[0].node.name().cloned()),
            _ => None,
        };
        name.unwrap_or_else(|| "anonymous".into())
    }

    fn run_foreign(&mut self, kernel: &Rc<ForeignKernel>, arguments: &Arguments, placement: &Placement) -> Result<()> {
        let span = arguments.span;
        let code = self.launcher.foreign_code(kernel, &placement.device, span).map_err(|error| match error {
            Error::WrongDevice(error) => Error::WrongDevice(Box::new(self.with_calls(*error))),
            other => other,
        })?;
        let shape = shape_of(arguments, &placement.device, Launched::C(code.entry.block))?;
        self.warn_if_profiling_c(span);
        self.launcher.launch_foreign(&code, arguments, shape, placement.queue, self.user_span(span))
    }

    /// Launches a kernel for the running skeleton. The arguments are the number of blocks, a block's size and the
    /// kernel.
    pub(super) fn launch_for_skeleton(&mut self, arguments: &Arguments, origin: Origin) -> Result<()> {
        self.with_skeleton_call(arguments, origin, Self::launch)
    }

    pub(super) fn with_skeleton_call<T>(
        &mut self,
        arguments: &Arguments,
        origin: Origin,
        act: impl FnOnce(&mut Self, &KernelCall) -> Result<T>,
    ) -> Result<T> {
        let (span, placement) = (arguments.span, self.placement(arguments.span)?);
        let (grid, block) = (axes(arguments.positional[0])?.0, axes(arguments.positional[1])?.0);
        let shape = admitted_shape(block, grid, &placement.device, span)?;
        let (name, user_span) = (innermost(&mut self.running)?.kernel_name(), self.user_span(span));
        act(
            self,
            &KernelCall {
                values: &[&arguments[2], &Value::Unit],
                name,
                origin,
                shape,
                overrides: Overrides::default(),
                placement,
                span,
                user_span,
            },
        )
    }

    /// Lowers a library kernel without launching it, to learn what the user's function inside it does. The arguments are
    /// the kernel and its argument.
    pub(super) fn probe(&mut self, arguments: &Arguments) -> Result<Rc<Instance>> {
        let call = KernelCall {
            values: &[&arguments[0], &arguments[1]],
            name: Name::default(),
            origin: Origin::Run,
            shape: Shape { block: DEFAULT_BLOCKS[0], grid: [1; 3], coverage: Coverage::AsGiven, is_batch: false },
            overrides: Overrides::default(),
            placement: self.placement(arguments.span)?,
            span: arguments.span,
            user_span: self.user_span(arguments.span),
        };
        Ok(self.lowering(&call, |launcher| launcher.lower(&call, false))?.0.instance.clone())
    }

    /// Makes a launch. If the options ask for it, the launch is profiled first, or is run under `--check`.
    fn launch(&mut self, call: &KernelCall) -> Result<()> {
        let (check, profile) = (self.launcher.options.check, self.launcher.options.profile);
        let is_watched = !self.launcher.is_unrecorded && (check || profile);
        // Another device might round a number's arithmetic differently, and what is watched is the user's code alone.
        if !self.on_devices.is_empty()
            && (is_watched || !Rc::ptr_eq(&call.placement.device, &self.launcher.default_device(call.user_span)?))
        {
            self.fetch_for(call)?;
        }
        let is_first =
            is_watched && !call.span.is_library() && self.launcher.watching.seen.insert((call.span, call.name.clone()));
        let lists_touches = is_first && call.shape.threads() <= MOST_THREADS_PICTURED;
        if profile && is_first {
            self.runtime(call.span, |runtime| runtime.sync())?;
            match self.profile(call, lists_touches && !check) {
                // The fault is ignored here, because the real launch will fail in the same way and report it.
                Err(Error::Runtime(spoc_runtime::Error::Fault(_), _)) => {}
                other => other?,
            }
        }
        match self.prepare(call, is_watched && check)? {
            None => Ok(()),
            Some(prepared) if is_watched && check => self.launcher.check(prepared, lists_touches),
            Some(prepared) => self.launcher.enqueue(&prepared, None).map(drop),
        }
    }

    /// Finds a launch's code, and computes the delayed vectors that it uses. Gives `None` if it has no threads.
    pub(super) fn prepare<'c>(&mut self, call: &'c KernelCall, is_watched: bool) -> Result<Option<Prepared<'c>>> {
        let Some(prepared) = self.lowering(call, |launcher| launcher.prepare(call, is_watched))? else {
            return Ok(None);
        };
        // An older one goes first, so that a later one can read it and need not compute it again.
        let mut pending: Vec<_> = prepared.vectors().filter_map(Delayed::pending_id).collect();
        pending.sort();
        if !pending.is_empty() {
            self.fill_joined_folds(call.span)?;
        }
        pending.into_iter().try_for_each(|id| self.run_operation(id))?;
        Ok(Some(prepared))
    }
}
