//! `run`: finding or making the code for a kernel and its arguments, and queueing it.

use std::collections::HashMap;
use std::rc::Rc;

use sarek::ir::Kernel;
use sarek::lower::{self, Checks, Flattened, Instance, Options, Signature};
use sarek::passes::KnownLaunch;
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, Span};
use spoc_runtime::{DeviceInfo, Error, Launch, Program};

use super::call::Arguments;
use super::shape::Shape;
use super::vectors::shapeless;
use super::{Host, HostError, Ran};
use crate::vector::TypedVector;

/// A proof takes longer than a small launch, so after this many a kernel's small launches keep their checks.
const MOST_PROOFS: usize = 64;
const LARGE_LAUNCH_THREADS: u64 = 1 << 23;

/// What a fault needs to know of its launch.
#[derive(Debug)]
pub(crate) struct LaunchRecord {
    /// `None` for a kernel in C.
    pub instance: Option<Rc<Instance>>,
    pub shape: Shape,
    /// Not so in a skeleton, whose threads mean nothing to the user.
    pub shows_thread: bool,
    pub phrase: usize,
    pub span: Span,
}

/// A kernel and then its arguments.
struct Request<'a> {
    values: &'a [&'a Value],
    name: Name,
    shape: Shape,
    span: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Run,
    /// `streams`: it reads or writes each of its vectors once.
    Skeleton {
        streams: bool,
    },
}

pub(super) struct Compiled {
    device: Rc<DeviceInfo>,
    options: Options,
    /// Of the kernel and its arguments; then with the top-level values that it uses too.
    signatures: [Signature; 2],
    instance: Rc<Instance>,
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

fn streamed_bytes(instance: &Instance, leaves: &[Value]) -> u64 {
    let vectors = instance.vectors.iter().filter_map(|used| TypedVector::of(&leaves[used.leaf]));
    let distinct: HashMap<_, _> = vectors
        .map(|own| ((own.data.storage_id(), own.data.offset()), own.data.length() * own.element.size as u64))
        .collect();
    distinct.values().sum()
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
    pub(super) fn run(&mut self, arguments: &Arguments) -> Ran<()> {
        if arguments.span.is_library() {
            return self.run_here(arguments);
        }
        let placement = self.placement(arguments)?;
        self.placed(placement, |this| this.run_here(arguments))
    }

    fn run_here(&mut self, arguments: &Arguments) -> Ran<()> {
        let span = arguments.span;
        let device = self.runtime(span, |runtime| runtime.selected())?;

        if let Value::Foreign(kernel) = &arguments[0] {
            return self.run_foreign(kernel, arguments, &device);
        } else if let Some(given) = arguments.label("shared") {
            let error = Diagnostic::error(given.node.span, "`~shared` is for CUDA C's `extern __shared__`");
            return self.fail(error.note("in Sarek, an array's size may be an argument: `shared n`"));
        }
        let (shape, name) = (self.shape(arguments, &device, None)?, self.kernel_name(arguments));
        let values: Vec<_> = arguments.positional.iter().map(|argument| argument.value).collect();
        self.launch(&Request { values: &values, name, shape, span }, Origin::Run)
    }

    /// Takes the number of blocks, a block's size and a kernel.
    pub(super) fn launch_for_skeleton(&mut self, arguments: &Arguments, streams: bool) -> Ran<()> {
        let (span, [grid, block]) = (arguments.span, [0, 1].map(|at| self.axes(arguments.positional[at])));
        let device = self.runtime(span, |runtime| runtime.selected())?;
        let (shape, name) = (self.admitted_shape(block?.0, grid?.0, &device, span)?, self.running()?.kernel_name());
        self.launch(
            &Request { values: &[&arguments[2], &Value::Unit], name, shape, span },
            Origin::Skeleton { streams },
        )
    }

    /// Takes a kernel of the library and its argument. Whether the user's function in it does more than compute.
    pub(super) fn is_impure(&mut self, arguments: &Arguments) -> Ran<bool> {
        let shape = Shape { block: [256, 1, 1], grid: [1; 3], is_default: false };
        let request =
            Request { values: &[&arguments[0], &arguments[1]], name: Name::default(), shape, span: arguments.span };
        let (entry, _) = self.compiled(&request)?;
        Ok(self.kernels.compiled[entry].instance.conduct.effect.is_some())
    }

    fn launch(&mut self, request: &Request, origin: Origin) -> Ran<()> {
        let (&Request { shape, span, .. }, (entry, leaves)) = (request, self.compiled(request)?);
        let Compiled { instance, options, .. } = &self.kernels.compiled[entry];
        let (instance, is_unchecked) = (instance.clone(), options.checks == Checks::Off);
        if let Some(effect) = instance.conduct.effect.clone().filter(|_| origin != Origin::Run) {
            return self.fail(effect);
        }
        self.admit(&instance, &leaves, shape, span)?;
        if shape.threads() == 0 {
            return Ok(());
        }
        instance.vectors.iter().try_for_each(|used| self.compute(&leaves[used.leaf]))?;

        let vectors = instance
            .vectors
            .iter()
            .filter_map(|used| Some((&TypedVector::of(&leaves[used.leaf])?.data, used.is_written)));
        let vectors: Vec<_> = vectors.collect();
        let shares_written = |id| vectors.iter().any(|(other, is_written)| *is_written && other.storage_id() == id);
        let distinct_vectors =
            vectors.iter().all(|(vector, is_written)| *is_written || !shares_written(vector.storage_id()));
        let scalars: Vec<_> = instance.inputs.iter().map(|input| input.read(&leaves)).collect();
        let program = self.program(entry, shape, distinct_vectors, &scalars, span)?;
        let traffic = match origin {
            Origin::Skeleton { streams } => {
                (streams && !instance.conduct.reads_freely).then(|| streamed_bytes(&instance, &leaves))
            }
            Origin::Run => instance
                .traffic
                .as_ref()
                .filter(|_| shape.rank() == 1)
                .map(|known| known.bytes(shape.threads(), &scalars)),
        };
        let tag = Rc::new(LaunchRecord {
            instance: Some(instance.clone()),
            shape,
            shows_thread: origin == Origin::Run,
            phrase: self.session.phrase,
            span: self.user_span(span),
        });
        let launch = Launch {
            program: &program,
            grid: shape.grid,
            vectors: &vectors,
            scalars,
            foreign: None,
            traffic,
            may_crash: is_unchecked || !instance.native_spans.is_empty(),
            tag,
        };
        match &instance.log {
            Some((place, formats)) => self.launch_with_log(launch, *place, formats, span),
            None => self.runtime(span, |runtime| runtime.launch(launch)),
        }
    }

    fn program(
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
        let program =
            self.load_kernel(&kernel, span).map_err(|error| blame_native_code(error, &instance.native_spans))?;
        if has_room || key.1.is_none() {
            self.kernels.compiled[entry].programs.insert(key, program);
        }
        Ok(program)
    }

    fn load_kernel(&mut self, kernel: &Kernel, span: Span) -> Ran<Program> {
        if !span.is_library() || self.session.flags.emit_library {
            self.session.emit(kernel, "as launched", self.user_span(span))?;
        }
        self.runtime(span, |runtime| runtime.load(kernel))
    }

    /// A kernel of the library goes by the built-in that the user called.
    fn kernel_name(&self, arguments: &Arguments) -> Name {
        let name = match &arguments[0] {
            _ if arguments.span.is_library() => self.running.last().map(|running| running.kernel_name()),
            Value::Function(kernel) => kernel.lambda.name.clone().or(arguments.positional[0].node.name().cloned()),
            _ => None,
        };
        name.unwrap_or_else(|| "anonymous".into())
    }

    /// The code's place in `kernels`, and the leaves that feed it.
    fn compiled(&mut self, Request { values, name, shape, span }: &Request) -> Ran<(usize, Vec<Value>)> {
        let (flags, device) = (self.session.flags, self.runtime(*span, |runtime| runtime.selected())?);
        let options = Options {
            name: name.clone(),
            block: shape.block,
            grid: shape.form(),
            checks: flags.checks(!device.limits.always_checked),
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
        self.session.warn(&instance.warnings);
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

    /// Refuses a launch that the code is not made for.
    fn admit(&self, instance: &Instance, leaves: &[Value], shape: Shape, span: Span) -> Ran<()> {
        let lacks_shape =
            |leaf: usize| TypedVector::of(&leaves[leaf]).is_some_and(|vector| vector.data.shape().is_none());
        if let Some((_, name, used)) = instance.shaped.iter().find(|(leaf, ..)| lacks_shape(*leaf)) {
            return self.fail(shapeless(&format!("`{name}`"), *used).label(span, "in this launch"));
        }
        match instance.reads_y {
            Some(read) if shape.is_default => {
                let error = Diagnostic::error(
                    span,
                    format!("`{}` reads a position along y, but this launch has one axis", instance.name()),
                );
                self.fail(
                    error
                        .label(read, "read here")
                        .note("say what it covers with `~over:m`, or `~threads:(width, height)`"),
                )
            }
            _ => Ok(()),
        }
    }
}
