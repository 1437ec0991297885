//! From a kernel and its arguments to IR, by running the typed tree on values that stand for code.
//!
//! Calls are inlined, generics instantiated and tuples taken apart, so none of them reach the IR.

mod arguments;
mod builder;
mod call;
mod default_instance;
mod marks;
mod memory;
mod native;
mod node;
mod printing;
mod site;
mod skeleton;
mod staged;

use std::collections::HashMap;
use std::rc::Rc;

pub use arguments::{Flattened, Input, Signature};
pub use default_instance::{default_instance, stand_in};
pub use marks::{Accessed, Mark, Marked};
use printing::Printing;
pub use site::{Failure, Site};
pub use skeleton::Conduct;
use staged::Staged;

use crate::globals::Definition;
use crate::ir::{self, Block, Expr, FloatMode, GridForm, Kernel, ParamId, Space, Stmt, VarId};
use crate::passes::{self, KnownLaunch, Traffic};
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
    /// Leaves that must have a 2-D shape, with their names and where they need it.
    pub shaped: Vec<(usize, Name, Span)>,
    pub sites: Vec<Site>,
    /// The first is the kernel's own.
    pub marks: Vec<Mark>,
    /// If it prints: the log's place among its vectors, and its formats.
    pub log: Option<(usize, Vec<ir::log::Format>)>,
    pub native_spans: Vec<Span>,
    /// Where it first reads a position along y.
    pub reads_y: Option<Span>,
    pub traffic: Option<Traffic>,
    pub warnings: Vec<Diagnostic>,
    pub conduct: Conduct,
}

impl Instance {
    pub fn name(&self) -> &str {
        &self.kernel.name
    }

    /// `None` if the code for any launch is as good.
    pub fn known_launch(&self, grid: [u32; 3], scalars: &[Scalar]) -> Option<KnownLaunch> {
        let values = self.deciding.as_ref()?.iter().map(|param| (*param, scalars[param.0].to_i64()));
        Some(KnownLaunch { grid, values: values.collect() })
    }

    /// For that launch, or for any.
    pub fn code(&self, launch: Option<&KnownLaunch>) -> Result<Kernel, Diagnostic> {
        let mut kernel = self.kernel.clone();
        launch.into_iter().for_each(|launch| passes::prove_for_launch(&mut kernel, launch));
        if self.checks != Checks::All {
            passes::version_loops(&mut kernel);
        }
        ir::validate(&kernel).map(|()| kernel)
    }

    /// Whether the code is right for other arguments with the same signature.
    pub fn suits(&self, leaves: &[Value]) -> bool {
        self.pinned.iter().all(|(input, value)| input.read(leaves) == *value)
            && self.equal_sizes.iter().all(|[a, b]| a.read(leaves) == b.read(leaves))
    }
}

#[derive(Clone, Debug)]
pub struct VectorUse {
    pub leaf: usize,
    pub name: Name,
    pub is_written: bool,
}

/// `kernel` is a closure of a `kern`. The launch is at `span`.
pub fn lower(kernel: &Value, arguments: &[Value], options: &Options, span: Span) -> Lowered<Instance> {
    let mut lowering = Lowering::new(options);
    let Staged::Function(callee) = lowering.import(kernel, &options.name) else {
        return Err(Diagnostic::bug("a launch of something that is not a kernel").into());
    };
    let names = callee.lambda.parameters.iter().map(|(pattern, _)| pattern.name().map_or("argument", |name| name));
    let arguments = arguments.iter().zip(names).map(|(value, name)| lowering.import(value, name)).collect();
    lowering.mark(Marked::Statement, callee.lambda.span, None);
    lowering.inline(&callee, arguments, span)?;
    lowering.finish()
}

struct Lowering<'a> {
    options: &'a Options,
    kernel: Kernel,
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
    shaped: Vec<(usize, Name, Span)>,
    sites: Vec<Site>,
    marks: Vec<Mark>,
    reads_y: Option<Span>,
    /// The calls being inlined, the kernel's own launch first.
    calls: Vec<Span>,
    /// The function of each of those calls.
    inlined: Vec<Rc<Lambda>>,
    printing: Option<Printing>,
    native_spans: Vec<Span>,
    conduct: Conduct,
    /// A measure of the code that the user's functions have brought.
    users_work: usize,
    nodes_seen: usize,
    nesting: usize,
}

impl<'a> Lowering<'a> {
    fn new(options: &'a Options) -> Lowering<'a> {
        let kernel = Kernel {
            name: options.name.to_string(),
            block: options.block,
            grid: options.grid,
            floats: options.floats,
            distinct_vectors: true,
            params: vec![],
            buffers: vec![],
            variables: vec![],
            body: vec![],
        };
        Lowering {
            options,
            kernel,
            statements: vec![],
            leaves: vec![],
            inputs: vec![],
            buffer_leaves: vec![],
            globals: vec![],
            imported: HashMap::new(),
            launch_values: HashMap::new(),
            pinned: vec![],
            equal_sizes: vec![],
            shaped: vec![],
            sites: vec![],
            marks: vec![],
            reads_y: None,
            calls: vec![],
            inlined: vec![],
            printing: None,
            native_spans: vec![],
            conduct: Conduct::default(),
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

    fn finish(self) -> Lowered<Instance> {
        let no_lines =
            self.printing.iter().map(|printing| Stmt::Let(printing.lines, Expr::integer(ScalarType::I32, 0)));
        let mut kernel = Kernel { body: no_lines.chain(self.statements).collect(), ..self.kernel };
        passes::decide_together(&mut kernel);
        let checks = self.options.checks;
        if checks != Checks::All {
            let integers = self.pinned.iter().filter(|(_, value)| value.ty.is_integer());
            let values: Vec<_> = integers.map(|(param, value)| (*param, value.to_i64())).collect();
            passes::prove_ranges(&mut kernel, &values, None);
        }
        let (params, buffers) = passes::prune(&mut kernel);
        ir::validate(&kernel)?;
        let vectors = buffers.iter().zip(&kernel.buffers).filter_map(|(old, buffer)| {
            let leaf = self.buffer_leaves[old.0]?;
            Some(VectorUse { leaf, name: buffer.name.as_str().into(), is_written: buffer.is_written })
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
            shaped: self.shaped,
            warnings: divergent.iter().map(|site| self.sites[site.0 as usize].divergence_warning()).collect(),
            sites: self.sites,
            marks: self.marks,
            log,
            native_spans: self.native_spans,
            conduct: self.conduct,
            reads_y: self.reads_y,
            traffic: passes::traffic(&kernel),
            deciding: passes::deciding_params(&kernel).filter(|_| checks != Checks::All),
            checks,
            kernel,
        })
    }
}
