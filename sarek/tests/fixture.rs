//! Takes a kernel in `kernels/` through the pipeline, as a launch would.

use std::rc::Rc;

use sarek::check::{self, Phrase};
use sarek::globals::Meaning;
use sarek::ir::{FloatMode, GridForm, Kernel};
use sarek::layout::Alignment;
use sarek::lower::{self, Checks, Flattened, Options};
use sarek::pipeline::Pipeline;
use sarek::types::{Head, Type};
use sarek::value::{Closure, HostVector, Value, VectorForm};
use sarek::{Diagnostic, Sizes, Sources, syntax};

const BLOCK: [u32; 3] = [32, 1, 1];
const GRID: [u32; 3] = [2, 1, 1];
/// The length of every vector, which is enough for four elements to a thread.
const LENGTH: u64 = 256;

#[derive(Debug)]
struct Vector(VectorForm);

impl HostVector for Vector {
    fn form(&self) -> VectorForm {
        self.0.clone()
    }

    fn sizes(&self) -> Sizes {
        Sizes::flat(LENGTH)
    }

    fn offset(&self) -> u64 {
        0
    }
}

fn argument(ty: &Type, alignment: Alignment) -> Value {
    let Some(element) = ty.element().cloned() else { return lower::stand_in(ty).unwrap() };
    Value::Vector(Rc::new(Vector(VectorForm { element, is_wide: false, has_offset: false, alignment })))
}

/// Gives the IR for one launch of the named kernel, on vectors that all have this alignment.
pub fn launched(name: &str, alignment: Alignment, pipeline: &mut Pipeline) -> Result<Kernel, Diagnostic> {
    let text = std::fs::read_to_string(format!("{}/tests/kernels/{name}.sarek", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (items, errors) = syntax::parse(Sources::default().add(name, &text), &text, 0);
    errors.into_iter().try_for_each(Err)?;
    let checked = check::phrase(&items[0], &mut check::initial_globals()?, None).unwrap();
    let Phrase::Define(definition, _) = checked else { panic!("`{name}` must be a definition") };
    let Meaning::Function(lambda) = &definition.meaning else { panic!("`{name}` must be a kernel") };

    let ty = definition.ty.default_instance();
    let kernel = Value::Function(Rc::new(Closure::global(lambda, &ty)));
    let arguments: Vec<_> = ty.parts(Head::Kernel).unwrap().iter().map(|ty| argument(ty, alignment)).collect();
    let options = Options {
        name: name.into(),
        block: BLOCK,
        grid: GridForm::Row,
        checks: Checks::Needed,
        merges_sizes: false,
        floats: FloatMode::Standard,
        overrides: Default::default(),
        is_watched: false,
    };
    let instance = lower::lower_with(pipeline, &kernel, &arguments, &options, definition.span)?;

    let mut flattened = Flattened::default();
    arguments.iter().try_for_each(|value| flattened.add(value)).unwrap();
    let scalars: Vec<_> = instance.inputs.iter().map(|input| input.read(&flattened.leaves)).collect();
    instance.code_with(pipeline, instance.known_launch(GRID, &scalars).as_ref())
}
