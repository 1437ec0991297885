//! Queueing a launch of a Sarek kernel.

use std::borrow::Cow;
use std::rc::Rc;

use sarek::ir::tiles::Overrides;
use sarek::lower::{Checks, Instance, NeededRank};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar};
use spoc_runtime::{Goal, Launch, Program, Sharing, Vector, Watch, footprint};

use super::cache::Lowered;
use super::call::{KernelCall, Origin};
use super::compile::LARGE_LAUNCH_THREADS;
use super::fault::LaunchRecord;
use super::launcher::Launcher;
use super::repeat::Repeat;
use crate::error::{Error, Result};
use crate::value::{Coverage, Shape, TypedVector};

/// A launch whose kernel has been lowered and whose arguments have been checked. Its delayed vectors must be computed
/// before it is queued.
pub(crate) struct Prepared<'a> {
    /// For a kernel on tiles, its blocks have one thread.
    pub call: Cow<'a, KernelCall<'a>>,
    pub(super) lowered: Rc<Lowered>,
    pub(super) leaves: Vec<Value>,
}

impl Prepared<'_> {
    /// The vectors whose elements the kernel uses.
    pub fn vectors(&self) -> impl Iterator<Item = &Value> {
        self.lowered.instance.vectors.iter().map(|used| &self.leaves[used.leaf])
    }
}

impl Launcher<'_> {
    /// Lowers a launch's kernel and checks its arguments. Returns `None` if the launch has no threads.
    pub fn prepare<'c>(&mut self, call: &'c KernelCall, is_watched: bool) -> Result<Option<Prepared<'c>>> {
        let (lowered, leaves) = self.lower(call, is_watched)?;
        admit(call, &lowered.instance, &leaves).map_err(Error::bad_call)?;
        let call = fitted(call, &lowered.instance)?;
        Ok((call.shape.threads() > 0).then_some(Prepared { call, lowered, leaves }))
    }

    /// Queues a launch, and returns its program. `watch` may be given only if the launch was prepared to be watched.
    pub fn enqueue(&mut self, Prepared { call, lowered, leaves }: &Prepared, watch: Option<Watch>) -> Result<Program> {
        let instance = &lowered.instance;
        // A launch that is only counted leaves its vectors as they are.
        let writes = watch.is_none_or(|watch| watch.goal != Goal::Count);
        let mut vectors = Vec::with_capacity(instance.vectors.len());
        for used in &instance.vectors {
            let vector =
                TypedVector::of(&leaves[used.leaf]).ok_or_else(|| Diagnostic::bug("a launch on a delayed vector"))?;
            vectors.push((&vector.data, used.is_written && writes));
        }
        let scalars: Vec<_> = instance.inputs.iter().map(|input| input.read(leaves)).collect();
        let can_be_proved = self.hold_tape_to(instance, leaves, call.shape.threads());
        let program =
            self.program(call, lowered, are_distinct(&vectors), Some(&scalars[..]).filter(|_| can_be_proved))?;
        let record = LaunchRecord {
            instance: Some(instance.clone()),
            shape: call.shape,
            shows_thread: call.origin == Origin::Run,
            phrase: self.phrase,
            span: call.user_span,
            trips: self.trips.clone(),
        };
        let launch = Launch {
            program: &program,
            queue: call.placement.queue,
            grid: call.shape.grid,
            vectors: &vectors,
            traffic: bytes_moved(call, instance, &vectors, &scalars),
            scalars,
            foreign: None,
            watch,
            sharing: sharing_of(call, instance),
            may_stray: lowered.options.checks == Checks::Off || !instance.native_spans.is_empty(),
            is_timed: self.is_timed(),
            tag: Rc::new(record),
        };
        if let Some(latest) = &mut self.latest {
            *latest = Repeat::of(call.values, instance, leaves, &launch, call.user_span);
        }
        match &instance.log {
            Some((position, formats)) => self.launch_with_log(call, launch, *position, formats),
            None => self.state.ask(call.user_span, |runtime| runtime.launch(launch)),
        }?;
        if let Some(tape) = &mut self.tape {
            let numbers =
                instance.inputs.iter().enumerate().filter_map(|(at, input)| Some((at, input.number_in(leaves)?)));
            numbers.for_each(|(position, number)| tape.note_argument(&self.state.runtime, position, number));
        }
        Ok(program)
    }

    /// Makes a trip that is being recorded depend on the numbers that a launch's code does. Says whether the code may be
    /// proved for this launch: a small one keeps its checks, if that lets its integers change.
    fn hold_tape_to(&mut self, instance: &Instance, leaves: &[Value], threads: u64) -> bool {
        let Some(tape) = &mut self.tape else { return true };
        let deciding = || instance.deciding_inputs().filter_map(|input| input.number_in(leaves));
        let can_be_proved =
            threads >= LARGE_LAUNCH_THREADS || instance.has_tiles() || !deciding().any(|own| tape.follows(own));
        let pinned = instance.pinned_inputs().filter_map(|input| input.number_in(leaves));
        pinned.chain(deciding().filter(|_| can_be_proved)).for_each(|number| tape.expect(number));
        can_be_proved
    }
}

/// How a cluster may share out the launch. The log of `printf` needs the old values of atomics, but not in any order.
fn sharing_of(call: &KernelCall, instance: &Instance) -> Sharing {
    match call.origin {
        Origin::Skeleton { is_on_each_rank: true, .. } => Sharing::OnEachRank,
        Origin::Skeleton { races_by_design: false, .. } => Sharing::Repeatable,
        Origin::Run if instance.log.is_none() => Sharing::Dealt,
        Origin::Run | Origin::Skeleton { .. } => Sharing::DealtOrInTurn,
    }
}

/// Checks a launch's labels and its grid, now that it is known whether its kernel is on tiles.
fn fitted<'c>(call: &'c KernelCall, instance: &Instance) -> Result<Cow<'c, KernelCall<'c>>> {
    let (shape, device, name) = (call.shape, &call.placement.device, instance.name());
    let (grid, refusal) = (shape.grid.map(u64::from), |error| Error::Runtime(error, call.span));
    let misused = |message: String, advice| Err(Error::bad_call(Diagnostic::error(call.span, message).note(advice)));
    if !instance.has_tiles() {
        if call.overrides != Overrides::default() {
            let message = format!("`~warps` and `~stages` are for a kernel on tiles, and `{name}` uses none");
            return misused(message, "`~block` sets the threads in a block");
        } else if shape.is_tall() {
            device.admit_shape(shape.block.map(u64::from), grid).map_err(refusal)?;
        }
        return Ok(Cow::Borrowed(call));
    } else if shape.coverage != Coverage::Blocks && call.origin == Origin::Run {
        let message = format!("`{name}` uses tiles, so its launch counts blocks, and not threads");
        return misused(
            message,
            "give `~over:m ~tile:(h, w)` for a block to each tile of `m`, or `~grid`; and no `~block`",
        );
    }
    device.admit_tile_grid(grid).map_err(refusal)?;
    Ok(Cow::Owned(KernelCall { shape: Shape { block: [1; 3], coverage: Coverage::Tiles, ..shape }, ..call.clone() }))
}

/// Whether the vectors that are only read share no byte with those that are written, so that loads may be reordered.
fn are_distinct(vectors: &[(&Vector, bool)]) -> bool {
    let regions =
        |written| vectors.iter().filter(move |(_, is_written)| *is_written == written).map(|(own, _)| own.region());
    regions(false).all(|read| regions(true).all(|written| !written.overlaps(&read)))
}

/// Returns how many bytes a launch reads and writes, if that is known. It gives the rate shown beside a kernel's time.
fn bytes_moved(call: &KernelCall, instance: &Instance, vectors: &[(&Vector, bool)], scalars: &[Scalar]) -> Option<u64> {
    match call.origin {
        Origin::Skeleton { streams, .. } => (streams && !instance.user_effects.has_random_access)
            .then(|| footprint(vectors.iter().map(|(vector, _)| *vector))),
        Origin::Run if call.shape.rank() == 1 => Some(instance.traffic.as_ref()?.bytes(call.shape.threads(), scalars)),
        Origin::Run => None,
    }
}

/// Refuses a launch that does not suit its kernel, such as one that passes a vector with no shape as a matrix.
fn admit(call: &KernelCall, instance: &Instance, leaves: &[Value]) -> Result<(), Diagnostic> {
    if let Some(effect) = instance.user_effects.side_effect.as_ref().filter(|_| call.origin != Origin::Run) {
        return Err(effect.clone());
    }
    for NeededRank { leaf, rank, name, span } in &instance.needed_ranks {
        if let Value::Vector(vector) = &leaves[*leaf]
            && vector.sizes().rank() < *rank
        {
            return Err(vector
                .sizes()
                .too_few_axes(&format!("`{name}`"), *rank, *span)
                .label(call.span, "in this launch"));
        }
    }
    if call.shape.is_batch && instance.reads_z.is_none() && instance.native_spans.is_empty() {
        let (name, count) = (instance.name(), call.shape.grid[2]);
        let message = format!("`{name}` never reads `block_idx_z`, but this launch has {count} matrices along z");
        let error = Diagnostic::error(call.span, message).note("each of them would do the same work");
        return Err(error.note("to cover all their rows as one matrix, give `~over:(view (-1, cols m) m)`"));
    }
    const FOR_TWO_AXES: &str = "say what it covers with `~over:m`, or `~threads:(width, height)`";
    const FOR_THREE_AXES: &str = "to cover `v.(z, y, x)`, give `~threads:(dim 2 v, dim 1 v, dim 0 v)`";
    let (read, axis, has, advice) = match (call.shape.coverage, instance.reads_y, instance.reads_z) {
        (Coverage::Flat, _, Some(read)) => (read, 'z', "one axis", FOR_THREE_AXES),
        (Coverage::Flat, Some(read), None) => (read, 'y', "one axis", FOR_TWO_AXES),
        (Coverage::FoldedRows, _, Some(read)) => (read, 'z', "two axes", FOR_THREE_AXES),
        _ => return Ok(()),
    };
    let message = format!("`{}` reads a position along {axis}, but this launch has {has}", instance.name());
    Err(Diagnostic::error(call.span, message).label(read, "read here").note(advice))
}
