//! A kernel lowered with no launch, for `--emit` and to find its errors when it is defined.

use std::rc::Rc;

use super::{Checks, Instance, Options, Refusal, lower};
use crate::globals::{Definition, Meaning};
use crate::ir::{FloatMode, GridForm};
use crate::layout::Alignment;
use crate::types::{Head, Type};
use crate::value::{Closure, HostVector, Value, VectorForm};
use crate::{Diagnostic, Scalar, ScalarType, Sizes};

/// The default size of a block, for launches with one, two and three axes.
pub const DEFAULT_BLOCKS: [[u32; 3]; 3] = [[256, 1, 1], [16, 16, 1], [8, 8, 4]];

/// Stands for each integer argument and each size, should one of them size an array.
const STAND_IN_SIZE: u64 = 16;

#[derive(Debug)]
struct StandIn(Type);

impl HostVector for StandIn {
    fn form(&self) -> VectorForm {
        VectorForm { element: self.0.clone(), is_wide: false, has_offset: false, alignment: Alignment::FULL }
    }

    fn sizes(&self) -> Sizes {
        Sizes::new(&[STAND_IN_SIZE; 2]).expect("a small matrix is within every limit")
    }

    fn offset(&self) -> u64 {
        0
    }
}

/// Some value of the type, unless that has a function or a string in it.
pub fn stand_in(ty: &Type) -> Option<Value> {
    Some(match ty {
        Type::Scalar(ScalarType::Bool) => Value::Scalar(Scalar::bool(true)),
        Type::Scalar(ty) if ty.is_float() => Value::Scalar(Scalar::float(*ty, STAND_IN_SIZE as f64)),
        Type::Scalar(ty) => Value::Scalar(Scalar::integer(*ty, STAND_IN_SIZE as i64)),
        _ if let Some(parts) = ty.components() => Value::tuple(parts.iter().map(stand_in).collect::<Option<_>>()?),
        _ => Value::Vector(Rc::new(StandIn(ty.element()?.clone()))),
    })
}

/// `None` for what is not a kernel, and for one that has no code until a launch gives it a function or a size.
pub fn default_instance(
    definition: &Definition,
    checks: Checks,
    floats: FloatMode,
) -> Option<Result<Instance, Diagnostic>> {
    let Meaning::Function(lambda) = &definition.meaning else { return None };
    let ty = definition.ty.default_instance();
    let mut parameters = ty.parts(Head::Kernel)?.iter().zip(&lambda.parameters);
    if let Some((_, (_, span))) = parameters.find(|(ty, _)| ty.parts(Head::Text).is_some()) {
        return Some(Err(Diagnostic::error(*span, "a string cannot be an argument of a kernel")));
    }
    let arguments = ty.parts(Head::Kernel)?.iter().map(stand_in).collect::<Option<Vec<_>>>()?;
    let kernel = Value::Function(Rc::new(Closure::global(lambda, &ty)));
    let with_block = |block, grid| {
        let name = definition.name.clone();
        let overrides = Default::default();
        let options = Options { name, block, grid, checks, merges_sizes: false, floats, overrides, is_watched: false };
        lower(&kernel, &arguments, &options, definition.span)
    };
    let [for_one_axis, for_two_axes, for_three_axes] = DEFAULT_BLOCKS;
    let lowered = match with_block(for_one_axis, GridForm::Row) {
        Ok(instance) if instance.reads_z.is_some() => with_block(for_three_axes, GridForm::Box),
        Ok(instance) if instance.reads_y.is_some() => with_block(for_two_axes, GridForm::Box),
        other => other,
    };
    match lowered {
        Err(Refusal::AtThisSize(_)) => None,
        other => Some(other.map_err(Diagnostic::from)),
    }
}
