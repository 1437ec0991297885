//! Finding or making the code for a kernel and its arguments.

use std::collections::HashMap;
use std::rc::Rc;

use sarek::ir::Kernel;
use sarek::lower::{self, Checks, Flattened, Instance, Options, Signature};
use sarek::passes::KnownLaunch;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, Span};
use spoc_runtime::{DeviceInfo, Error, Program};

use super::launch::Request;
use super::shape::Shape;
use super::{Host, HostError, Ran};

/// A proof takes longer than a small launch, so after this many a kernel's small launches keep their checks.
const MOST_PROOFS: usize = 64;
const LARGE_LAUNCH_THREADS: u64 = 1 << 23;

pub(super) struct Compiled {
    device: Rc<DeviceInfo>,
    pub options: Options,
    /// Of the kernel and its arguments; then with the top-level values that it uses too.
    signatures: [Signature; 2],
    pub instance: Rc<Instance>,
    /// By whether the vectors are distinct, and by the launch that they were proved for.
    programs: HashMap<(bool, Option<KnownLaunch>), Program>,
}

impl Compiled {
    /// The leaves to launch with, if this code suits them.
    fn leaves_for(&self, options: &Options, arguments: &Flattened) -> Option<Vec<Value>> {
        (self.signatures[0] == arguments.signature && self.options == *options).then_some(())?;
        let all = with_globals(arguments, &self.instance)?;

        (all.signature == self.signatures[1] && self.instance.suits(&all.leaves)).then_some(all.leaves)
    }
}

fn with_globals(arguments: &Flattened, instance: &Instance) -> Option<Flattened> {
    let mut all = arguments.clone();
    instance.globals.iter().try_for_each(|global| all.add(global)).map(|()| all)
}

/// Where some of the C is the user's, its rejection is no bug of spoc's.
pub(crate) fn blame_native_code(error: HostError, spans: &[Span]) -> HostError {
    let (HostError::Runtime(Error::Rejected(log), _), [first, rest @ ..]) = (&error, spans) else { return error };
    let error = Diagnostic::error(*first, "the device's compiler rejected this kernel's native code");
    let error =
        rest.iter().filter(|span| *span != first).take(8).fold(error, |error, span| error.label(*span, "or this"));
    error.note(crate::foreign::log::excerpt(log)).into()
}

impl Host<'_, '_> {
    /// The code's place in `kernels`, and the leaves that feed it.
    pub(super) fn compiled(
        &mut self,
        Request { values, name, shape, span }: &Request,
        is_watched: bool,
    ) -> Ran<(usize, Vec<Value>)> {
        let (flags, device) = (self.session.flags, self.runtime(*span, |runtime| runtime.selected())?);
        let options = Options {
            name: name.clone(),
            block: shape.block,
            grid: shape.form(),
            checks: if is_watched { Checks::All } else { flags.checks(!device.limits.always_checked) },
            is_watched,
            merges_sizes: true,
            floats: flags.floats(),
        };
        let too_many = || Diagnostic::error(*span, "this launch passes far more values than any device takes");
        let mut flattened = Flattened::default();
        let Some(()) = values.iter().try_for_each(|value| flattened.add(value)) else {
            return self.fail(too_many());
        };
        let mut known =
            self.kernels.compiled.iter().enumerate().rev().filter(|(_, own)| Rc::ptr_eq(&own.device, &device));
        if let Some(found) =
            known.find_map(|(place, compiled)| Some((place, compiled.leaves_for(&options, &flattened)?)))
        {
            return Ok(found);
        }
        let arguments: Vec<_> = values[1..].iter().copied().cloned().collect();
        let instance = lower::lower(values[0], &arguments, &options, *span)
            .map_err(|refusal| Diagnostic::from(refusal).label(self.user_span(*span), "in this launch"))?;
        // A check finds out whether a barrier really diverges.
        if !is_watched {
            self.session.warn(&instance.warnings);
        }
        let Some(all) = with_globals(&flattened, &instance) else { return self.fail(too_many()) };
        let signatures = [flattened.signature, all.signature];
        self.kernels.compiled.push(Compiled {
            device,
            options,
            signatures,
            instance: Rc::new(instance),
            programs: HashMap::new(),
        });
        Ok((self.kernels.compiled.len() - 1, all.leaves))
    }

    pub(super) fn program(
        &mut self,
        entry: usize,
        shape: Shape,
        distinct_vectors: bool,
        scalars: &[Scalar],
        span: Span,
    ) -> Ran<Program> {
        let Compiled { instance, programs, .. } = &self.kernels.compiled[entry];
        let (mut key, has_room) =
            ((distinct_vectors, instance.known_launch(shape.grid, scalars)), programs.len() < MOST_PROOFS);
        if !has_room && shape.threads() < LARGE_LAUNCH_THREADS && !programs.contains_key(&key) {
            key.1 = None;
        }
        if let Some(program) = programs.get(&key) {
            return Ok(*program);
        }
        let (kernel, instance) = (Kernel { distinct_vectors, ..instance.code(key.1.as_ref())? }, instance.clone());
        let is_shown = instance.marks.is_empty() && (!span.is_library() || self.session.flags.emit_library);
        let program = self
            .load_kernel(&kernel, is_shown, span)
            .map_err(|error| blame_native_code(error, &instance.native_spans))?;
        if has_room || key.1.is_none() {
            self.kernels.compiled[entry].programs.insert(key, program);
        }
        Ok(program)
    }

    fn load_kernel(&mut self, kernel: &Kernel, is_shown: bool, span: Span) -> Ran<Program> {
        if is_shown {
            self.session.emit(kernel, "as launched", self.user_span(span))?;
        }
        self.runtime(span, |runtime| runtime.load(kernel))
    }
}
