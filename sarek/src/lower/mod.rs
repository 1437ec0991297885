//! From a kernel and its arguments to IR, by running the typed tree on values that stand for code.
//!
//! Calls are inlined, generics instantiated and tuples taken apart, so none of them reach the IR.

mod arguments;
mod builder;
mod call;
mod default_instance;
mod marks;
mod measures;
mod memory;
mod native;
mod node;
mod printing;
mod site;
mod skeleton;
mod staged;
mod tiles;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub use arguments::{Flattened, Input, Signature};
pub use default_instance::{DEFAULT_BLOCKS, default_instance, stand_in};
pub use marks::{Accessed, Mark, Marked};
pub use measures::NeededRank;
use measures::{Divisibility, specialise_strides};
use printing::Printing;
pub use site::{Failure, Site, UNNAMED};
pub use skeleton::UserEffects;
pub(crate) use skeleton::{from_words, words_of};
use staged::Staged;
use tiles::TileNotes;

use crate::globals::Definition;
use crate::ir::tiles::Overrides;
use crate::ir::{self, Block, Expr, ExprKind, FloatMode, GridForm, Kernel, ParamId, Space, Stmt, VarId};
use crate::passes::{self, KnownLaunch, Traffic};
use crate::pipeline::Pipeline;
use crate::sizes::Measure;
use crate::tiles::Misfit;
use crate::tree::Lambda;
use crate::types::Type;
use crate::value::Value;
use crate::{Diagnostic, Name, Scalar, ScalarType, Span};

type Lowered<T> = Result<T, Refusal>;

#[derive(Debug)]
pub enum Refusal {
    Always(Diagnostic),
    /// An array's size is wrong, which other arguments might mend.
    AtThisSize(Diagnostic),
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Refusal {
        Refusal::Always(error)
    }
}

impl From<Refusal> for Diagnostic {
    fn from((Refusal::Always(error) | Refusal::AtThisSize(error)): Refusal) -> Diagnostic {
        error
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checks {
    /// Indices are not checked.
    Off,
    /// Those that cannot be proved.
    Needed,
    /// Nothing is proved.
    All,
}

/// What code is specialised on, besides its arguments' types.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub name: Name,
    pub block: [u32; 3],
    pub grid: GridForm,
    pub checks: Checks,
    /// Whether the code may rely on which of its vectors' sizes are equal.
    pub merges_sizes: bool,
    pub floats: FloatMode,
    pub overrides: Overrides,
    /// Whether it has marks. Only the built-in CPU runs such code.
    pub is_watched: bool,
}

/// A kernel in IR, and how to feed it from the leaves of `Flattened` arguments.
#[derive(Debug)]
pub struct Instance {
    kernel: Kernel,
    checks: Checks,
    /// The parameters that a launch's own proof needs, if there is any use in one.
    deciding: Option<Vec<ParamId>>,
    /// The top-level values that it uses. They are flattened after the arguments.
    pub globals: Vec<Value>,
    /// One for each of the kernel's parameters.
    pub inputs: Vec<Input>,
    /// One for each of its buffers that is a vector, in order.
    pub vectors: Vec<VectorUse>,
    /// Inputs that size an array: the code is right only for these values.
    pinned: Vec<(Input, Scalar)>,
    /// And only while each of these pairs is equal.
    equal_sizes: Vec<[Input; 2]>,
    /// And only while its strides are as well aligned as they were.
    divisibilities: Vec<Divisibility>,
    /// And only while each of these lengths is 0, or is not, as it was.
    emptiness: Vec<(Input, bool)>,
    pub needed_ranks: Vec<NeededRank>,
    pub sites: Vec<Site>,
    /// The first is the kernel's own.
    pub marks: Vec<Mark>,
    /// If it prints: the log's place among its vectors, and its formats.
    pub log: Option<(usize, Vec<ir::log::Format>)>,
    pub native_spans: Vec<Span>,
    /// Where it first reads a position along y, and along z.
    pub reads_y: Option<Span>,
    pub reads_z: Option<Span>,
    pub traffic: Option<Traffic>,
    pub warnings: Vec<Diagnostic>,
    pub user_effects: UserEffects,
}

impl Instance {
    pub fn name(&self) -> &str {
        &self.kernel.name
    }

    /// Whether it works on tiles, and so is one logical thread in each block.
    pub fn has_tiles(&self) -> bool {
        self.kernel.has_tiles()
    }

    /// Says why its tiles do not fit the device that has this name.
    pub fn describe_misfit(&self, Misfit { problem, sites, advice }: Misfit, device: &str) -> Diagnostic {
        let error = Diagnostic::unplaced(format!("{problem} on {device}")).note(advice);
        let label = |error: Diagnostic, (site, caption): (ir::SiteId, String)| {
            error.label(self.sites[site.0 as usize].users_span(), caption)
        };
        sites.into_iter().fold(error, label)
    }

    /// Whether it has a check that could not be proved, or code in C that might do anything.
    pub fn can_fail(&self) -> bool {
        self.kernel.body.iter().any(Stmt::holds_check) || self.kernel.has_native_code()
    }

    /// Whether the vector that is one leaf is only ever read at the index that is another.
    pub fn reads_only_at(&self, vector: usize, index: usize) -> bool {
        let (mut copies, mut holds) = (vec![], !self.kernel.has_native_code());
        ir::each_statement(&self.kernel.body, &mut |stmt| {
            let is_the_index = |expr: &Expr| match expr.kind {
                ExprKind::Param(param) => self.inputs[param.0].is_value_of(index),
                ExprKind::Var(variable) => copies.contains(&variable),
                _ => false,
            };
            let is_the_vector = |buffer: ir::BufferId| {
                self.kernel[buffer].space == Space::Vector
                    && self.vectors[self.kernel.vector_number(buffer)].leaf == vector
            };
            let mut strays = |part: &Expr| match &part.kind {
                ExprKind::Load(place) => is_the_vector(place.buffer) && !is_the_index(&place.index),
                _ => false,
            };
            holds &= !stmt.exprs().iter().any(|expr| expr.any(&mut strays));
            holds &= !stmt.targets().iter().any(|place| is_the_vector(place.buffer));
            if let Stmt::Let(variable, value) = stmt
                && (is_the_index(value) && !self.kernel[*variable].mutable)
            {
                copies.push(*variable);
            }
        });
        holds
    }

    /// `None` if the code for any launch is as good.
    pub fn known_launch(&self, grid: [u32; 3], scalars: &[Scalar]) -> Option<KnownLaunch> {
        let values = self.deciding.as_ref()?.iter().map(|param| (*param, scalars[param.0].to_i128()));
        Some(KnownLaunch { grid, values: values.collect() })
    }

    /// The IR for that launch, or with `None` for any.
    pub fn code(&self, launch: Option<&KnownLaunch>) -> Result<Kernel, Diagnostic> {
        self.code_with(&mut Pipeline::default(), launch)
    }

    /// Does what `code` does, in a pipeline that may be observed.
    pub fn code_with(&self, pipeline: &mut Pipeline, launch: Option<&KnownLaunch>) -> Result<Kernel, Diagnostic> {
        let mut kernel = self.kernel.clone();
        pipeline.specialise(&mut kernel, launch, self.checks == Checks::All).map(|()| kernel)
    }

    /// The inputs on whose values the code is specialised.
    pub fn pinned_inputs(&self) -> impl Iterator<Item = Input> {
        self.pinned.iter().map(|(input, _)| *input).chain(self.divisibilities.iter().map(|own| own.input))
    }

    /// The inputs from whose values a launch's own proof starts.
    pub fn deciding_inputs(&self) -> impl Iterator<Item = Input> {
        self.deciding.iter().flatten().map(|param| self.inputs[param.0])
    }

    /// Whether the code is right for other arguments with the same signature.
    pub fn suits(&self, leaves: &[Value]) -> bool {
        self.pinned.iter().all(|(input, value)| input.read(leaves) == *value)
            && self.equal_sizes.iter().all(|[a, b]| a.read(leaves) == b.read(leaves))
            && self.emptiness.iter().all(|(length, was_empty)| (length.read(leaves).bits == 0) == *was_empty)
            && self.divisibilities.iter().all(|known| known.holds(leaves))
    }
}

#[derive(Clone, Debug)]
pub struct VectorUse {
    pub leaf: usize,
    pub name: Name,
    pub is_written: bool,
    /// The user's atomic operations on it.
    pub atomics: Vec<Span>,
}

/// `kernel` is a closure of a `kern`. The launch is at `span`.
pub fn lower(kernel: &Value, arguments: &[Value], options: &Options, span: Span) -> Lowered<Instance> {
    lower_with(&mut Pipeline::default(), kernel, arguments, options, span)
}

/// Does what `lower` does, in a pipeline that may be observed.
pub fn lower_with(
    pipeline: &mut Pipeline,
    kernel: &Value,
    arguments: &[Value],
    options: &Options,
    span: Span,
) -> Lowered<Instance> {
    let mut lowering = Lowering::new(options);
    let Staged::Function(callee) = lowering.import(kernel, &options.name) else {
        return Err(Diagnostic::bug("a launch of something that is not a kernel").into());
    };
    let names = callee.lambda.parameters.iter().map(|(pattern, _)| pattern.name().map_or("argument", |name| name));
    let arguments = arguments.iter().zip(names).map(|(value, name)| lowering.import(value, name)).collect();
    lowering.mark(Marked::Statement, callee.lambda.span, None);
    lowering.inline(&callee, arguments, span)?;
    lowering.conclude_tiles()?;
    let instance = lowering.finish(pipeline)?;
    instance.kernel.buffers.iter().try_for_each(|buffer| require_aligned(buffer, span))?;
    Ok(instance)
}

/// No device can load an element from an address that its own alignment does not divide.
fn require_aligned(buffer: &ir::Buffer, span: Span) -> Result<(), Diagnostic> {
    let (name, known, needed) = (&buffer.name, buffer.alignment.bytes(), buffer.layout.alignment());
    if known >= needed {
        return Ok(());
    }
    let message =
        format!("the elements of `{name}` must be aligned to {needed} bytes, and they are aligned to {known}");
    Err(Diagnostic::error(span, message))
}

struct Lowering<'a> {
    options: &'a Options,
    kernel: Kernel,
    /// Loads the arguments that are on the device.
    prelude: Block,
    /// The innermost block under construction.
    statements: Block,
    leaves: Vec<Value>,
    inputs: Vec<Input>,
    /// For each buffer that is a vector, its leaf.
    buffer_leaves: Vec<Option<usize>>,
    globals: Vec<Value>,
    imported: HashMap<(*const Definition, Type), (Rc<Definition>, Staged)>,
    /// Variables whose value is known at launch, with the parameters that it comes from.
    launch_values: HashMap<VarId, (Scalar, Vec<ParamId>)>,
    pinned: Vec<(ParamId, Scalar)>,
    equal_sizes: Vec<[Input; 2]>,
    /// The parameter for each size of a leaf that the code has asked for.
    measured: HashMap<(usize, Measure), Expr>,
    /// The parameters that decide where rows start, each with the number of elements in a wide access.
    strides: BTreeSet<(ParamId, u32)>,
    needed_ranks: Vec<NeededRank>,
    sites: Vec<Site>,
    marks: Vec<Mark>,
    reads_y: Option<Span>,
    reads_z: Option<Span>,
    /// The calls being inlined, the kernel's own launch first.
    calls: Vec<Span>,
    /// The function of each of those calls.
    inlined: Vec<Rc<Lambda>>,
    /// The element of a skeleton's result that is being computed, if any, for a failed check to report.
    element: Vec<Expr>,
    printing: Option<Printing>,
    native_spans: Vec<Span>,
    atomics: Vec<(ir::BufferId, Span)>,
    user_effects: UserEffects,
    tile_notes: TileNotes,
    /// A measure of the code that the user's functions have brought.
    users_work: usize,
    nodes_seen: usize,
    nesting: usize,
}

impl<'a> Lowering<'a> {
    fn new(options: &'a Options) -> Lowering<'a> {
        let kernel = Kernel::new(&options.name, options.block, options.grid, options.floats);
        Lowering {
            options,
            kernel,
            prelude: vec![],
            statements: vec![],
            leaves: vec![],
            inputs: vec![],
            buffer_leaves: vec![],
            globals: vec![],
            imported: HashMap::new(),
            launch_values: HashMap::new(),
            pinned: vec![],
            equal_sizes: vec![],
            measured: HashMap::new(),
            strides: BTreeSet::new(),
            needed_ranks: vec![],
            sites: vec![],
            marks: vec![],
            reads_y: None,
            reads_z: None,
            calls: vec![],
            inlined: vec![],
            printing: None,
            native_spans: vec![],
            atomics: vec![],
            user_effects: UserEffects::default(),
            tile_notes: TileNotes::default(),
            element: vec![],
            users_work: 0,
            nodes_seen: 0,
            nesting: 0,
        }
    }

    /// The calls inside the kernel that lead to the code being lowered.
    fn inner_calls(&self) -> &[Span] {
        self.calls.get(1..).unwrap_or_default()
    }

    fn refuse<T>(&self, error: Diagnostic) -> Lowered<T> {
        Err(error.called_from(self.inner_calls()).into())
    }

    fn finish(self, pipeline: &mut Pipeline) -> Lowered<Instance> {
        let no_lines =
            self.printing.iter().map(|printing| Stmt::Let(printing.lines, Expr::integer(ScalarType::I32, 0)));
        let mut kernel = Kernel { body: no_lines.chain(self.prelude).chain(self.statements).collect(), ..self.kernel };
        let checks = self.options.checks;
        let integers = self.pinned.iter().filter(|(_, value)| value.ty.is_integer());
        let pinned: Vec<_> = integers.map(|(param, value)| (*param, value.to_i128())).collect();
        let (params, buffers) = pipeline.simplify(&mut kernel, &pinned, checks == Checks::All)?;
        let origins = crate::tiles::origin_parameters(&kernel).into_iter().map(|(new, most)| (params[new.0], most));
        let strides: Vec<_> = self.strides.into_iter().chain(origins).collect();
        let divisibilities = specialise_strides(&mut kernel, strides, &params, &self.inputs, &self.leaves);
        let vectors = buffers.iter().zip(&kernel.buffers).filter_map(|(old, buffer)| {
            let leaf = self.buffer_leaves[old.0]?;
            let atomics = self.atomics.iter().filter(|(own, _)| own == old).map(|(_, span)| *span).collect();
            Some(VectorUse { leaf, name: buffer.name.as_str().into(), is_written: buffer.is_written, atomics })
        });
        let log = self.printing.and_then(|printing| {
            let mut vectors = buffers.iter().zip(&kernel.buffers).filter(|(_, buffer)| buffer.space == Space::Vector);
            Some((vectors.position(|(old, _)| *old == printing.buffer)?, printing.formats))
        });
        let divergent = passes::divergent_barriers(&kernel);
        Ok(Instance {
            globals: self.globals,
            inputs: params.iter().map(|old| self.inputs[old.0]).collect(),
            vectors: vectors.collect(),
            pinned: self.pinned.iter().map(|(param, value)| (self.inputs[param.0], *value)).collect(),
            equal_sizes: self.equal_sizes,
            divisibilities,
            emptiness: self.tile_notes.emptiness,
            needed_ranks: self.needed_ranks,
            warnings: divergent.iter().map(|site| self.sites[site.0 as usize].divergence_warning()).collect(),
            sites: self.sites,
            marks: self.marks,
            log,
            native_spans: self.native_spans,
            user_effects: self.user_effects,
            reads_y: self.reads_y,
            reads_z: self.reads_z,
            traffic: passes::traffic(&kernel),
            deciding: passes::deciding_params(&kernel).filter(|_| checks != Checks::All),
            checks,
            kernel,
        })
    }
}
