//! A launch that can be made again with other arguments, without the interpreter or the search for its code.

use std::any::Any;
use std::rc::Rc;

use sarek::lower::Instance;
use sarek::value::Value;
use sarek::{Scalar, Span};
use spoc_runtime::{Launch, Program, Runtime};

use crate::value::TypedVector;

pub struct Repeat {
    instance: Rc<Instance>,
    /// The kernel's arguments come first. They may be replaced by other numbers of their types, and by vectors with the
    /// same shapes, alignments and overlaps.
    pub leaves: Vec<Value>,
    /// The values from which the program's checks were proved.
    deciding: Vec<Scalar>,
    program: Program,
    grid: [u32; 3],
    tag: Rc<dyn Any>,
    pub span: Span,
}

impl Repeat {
    /// `None` unless the launch depends on nothing that can change but its arguments, each a number or a vector.
    pub(super) fn of(
        values: &[&Value],
        instance: &Rc<Instance>,
        leaves: &[Value],
        launch: &Launch,
        span: Span,
    ) -> Option<Repeat> {
        let is_closed =
            |value: &Value| matches!(value, Value::Function(own) if own.captured.is_empty() && own.applied.is_empty());
        let (kernel, arguments) = values.split_first()?;
        let is_plain = is_closed(kernel)
            && arguments.iter().all(|own| matches!(own, Value::Scalar(_) | Value::Vector(_)))
            && instance.globals.iter().all(|own| matches!(own, Value::Scalar(_)) || is_closed(own));
        (is_plain && instance.log.is_none() && launch.queue == 0 && !launch.may_stray).then(|| Repeat {
            instance: instance.clone(),
            leaves: leaves.into(),
            deciding: instance.deciding_inputs().map(|input| input.read(leaves)).collect(),
            program: *launch.program,
            grid: launch.grid,
            tag: launch.tag.clone(),
            span,
        })
    }

    /// Whether the same code is right for the leaves as they are now.
    pub fn holds(&self, runtime: &Runtime) -> bool {
        let deciding = self.instance.deciding_inputs().map(|input| input.read(&self.leaves));
        runtime.is_loaded(&self.program)
            && self.instance.suits(&self.leaves)
            && deciding.eq(self.deciding.iter().copied())
    }

    pub fn writes(&self, leaf: usize) -> bool {
        self.instance.vectors.iter().any(|used| used.leaf == leaf && used.is_written)
    }

    pub fn launch(&self, runtime: &mut Runtime) -> Result<(), spoc_runtime::Error> {
        let used = self.instance.vectors.iter();
        let vectors: Vec<_> =
            used.filter_map(|used| Some((&TypedVector::of(&self.leaves[used.leaf])?.data, used.is_written))).collect();
        runtime.launch(Launch {
            program: &self.program,
            queue: 0,
            grid: self.grid,
            vectors: &vectors,
            scalars: self.instance.inputs.iter().map(|input| input.read(&self.leaves)).collect(),
            foreign: None,
            watch: None,
            sharing: spoc_runtime::Sharing::Dealt,
            traffic: None,
            may_stray: false,
            is_timed: false,
            tag: self.tag.clone(),
        })
    }
}
