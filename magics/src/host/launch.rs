//! `run`, and a skeleton's launches.

use std::rc::Rc;

use sarek::lower::{Checks, Instance};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Span};
use spoc_runtime::{Goal, Launch, Program, Watch, footprint};

use super::call::Arguments;
use super::compiled::Compiled;
use super::shape::Shape;
use super::vectors::shapeless;
use super::{Host, Ran};
use crate::vector::TypedVector;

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
pub(super) struct Request<'a> {
    pub values: &'a [&'a Value],
    pub name: Name,
    pub shape: Shape,
    pub span: Span,
}

pub(crate) struct Launched {
    pub instance: Rc<Instance>,
    pub leaves: Vec<Value>,
    pub program: Program,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Run,
    /// `streams`: it reads or writes each of its vectors once.
    Skeleton {
        streams: bool,
    },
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
        let (entry, _) = self.compiled(&request, false)?;
        Ok(self.kernels.compiled[entry].instance.conduct.effect.is_some())
    }

    /// `None` if it has no threads.
    pub(super) fn queue_launch(
        &mut self,
        request: &Request,
        origin: Origin,
        watch: Option<Watch>,
    ) -> Ran<Option<Launched>> {
        let (&Request { shape, span, .. }, (entry, leaves)) = (request, self.compiled(request, watch.is_some())?);
        let Compiled { instance, options, .. } = &self.kernels.compiled[entry];
        let (instance, is_unchecked) = (instance.clone(), options.checks == Checks::Off);
        if let Some(effect) = instance.conduct.effect.clone().filter(|_| origin != Origin::Run) {
            return self.fail(effect);
        }
        self.admit(&instance, &leaves, shape, span)?;
        if shape.threads() == 0 {
            return Ok(None);
        }
        instance.vectors.iter().try_for_each(|used| self.compute(&leaves[used.leaf]))?;

        let writes = watch.is_none_or(|watch| watch.goal != Goal::Count);
        let vectors = instance
            .vectors
            .iter()
            .filter_map(|used| Some((&TypedVector::of(&leaves[used.leaf])?.data, used.is_written && writes)));
        let vectors: Vec<_> = vectors.collect();
        let shares_written = |id| vectors.iter().any(|(other, is_written)| *is_written && other.storage_id() == id);
        let distinct_vectors =
            vectors.iter().all(|(vector, is_written)| *is_written || !shares_written(vector.storage_id()));
        let scalars: Vec<_> = instance.inputs.iter().map(|input| input.read(&leaves)).collect();
        let program = self.program(entry, shape, distinct_vectors, &scalars, span)?;
        let traffic = match origin {
            Origin::Skeleton { streams } => (streams && !instance.conduct.reads_freely)
                .then(|| footprint(vectors.iter().map(|(vector, _)| *vector))),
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
            watch,
            traffic,
            may_crash: is_unchecked || !instance.native_spans.is_empty(),
            tag,
        };
        match &instance.log {
            Some((place, formats)) => self.launch_with_log(launch, *place, formats, span),
            None => self.runtime(span, |runtime| runtime.launch(launch)),
        }?;
        Ok(Some(Launched { instance, leaves, program }))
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
