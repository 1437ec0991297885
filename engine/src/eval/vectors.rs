//! Making, measuring and indexing vectors in host code.

use sarek::element::Element;
use sarek::lower::{Checks, Failure, UNNAMED};
use sarek::sizes::Measure;
use sarek::tree::Node;
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Sizes, Span};

use super::evaluator::Evaluator;
use super::frame::Frame;
use crate::error::{Error, Result};
use crate::value::{Argument, Arguments, TypedVector, common_sizes, scalar};

fn extent(of: Argument, along: Measure, span: Span) -> Result<u64> {
    let sizes = of.sizes()?;
    along.of(&sizes).ok_or_else(|| Error::bad_call(sizes.too_few_axes(&of.described(), along.least_rank(), span)))
}

pub(super) fn dim(arguments: &Arguments) -> Result<Value> {
    let axis = Measure::Axis(arguments.positional[0].scalar()?.to_i64() as i32);
    measure(arguments.positional[1], axis, ScalarType::I32, arguments.span)
}

/// Evaluates `length`, `rows` and their kin, as an integer of the type `ty`.
pub(super) fn measure(of: Argument, along: Measure, ty: ScalarType, span: Span) -> Result<Value> {
    let size = extent(of, along, span)?;
    if i128::from(size) > ty.bounds().1 {
        let error = Diagnostic::error(span, format!("{} has {size} elements, too many for `length`", of.described()));
        return Err(Error::bad_call(error.note("use `length64`")));
    }
    Ok(Value::Scalar(Scalar::integer(ty, size as i64)))
}

impl Evaluator<'_, '_> {
    /// Allocates a vector on the current device. Unless `zeroed` is set, the caller's kernel must write every element.
    pub(super) fn new_vector(&mut self, element: Element, sizes: Sizes, zeroed: bool, span: Span) -> Result<Value> {
        // Two cases need zeros anyway: no kernel writes a tuple's padding, and an unchecked launch has its vectors
        // saved before it fills them.
        let has_padding = element.fields.iter().map(|field| field.ty.bytes()).sum::<usize>() < element.size;
        let zeroed = zeroed || has_padding || self.launcher.options.index_checks == Checks::Off;
        let placement = self.placement(span)?;
        let data =
            self.runtime(span, |runtime| runtime.vector_on_device(&placement, element.size, sizes.length(), zeroed))?;
        let data = data.reshaped(sizes).ok_or_else(|| Diagnostic::bug("a new vector of the wrong length"))?;
        Ok(TypedVector { data, element }.into_value())
    }

    pub(super) fn vector_literal(&mut self, values: &[Value], ty: &Type, span: Span) -> Result<Value> {
        let element = Element::of_vector(ty);
        let fill = |bytes: &mut [u8]| {
            for (index, value) in values.iter().enumerate() {
                element.encode(value, &mut bytes[index * element.size..]);
            }
        };
        let data = self.runtime(span, |runtime| runtime.filled_on_host(element.size, values.len() as u64, fill))?;
        Ok(TypedVector { data, element }.into_value())
    }

    pub(super) fn swap(&mut self, arguments: &Arguments) -> Result<()> {
        let (first, second) = (arguments.positional[0].vector()?, arguments.positional[1].vector()?);
        common_sizes([first.sizes(), second.sizes()], arguments.span)?;
        for vector in [first, second] {
            self.runtime(arguments.span, |runtime| runtime.protect(&vector.data, None))?;
            self.launcher.tape.iter_mut().for_each(|tape| tape.changed.add_swapped(vector.data.mark()));
        }
        self.runtime(arguments.span, |runtime| runtime.swap(&first.data, &second.data))?
            .ok_or_else(|| arguments.error("`swap` takes whole vectors, not parts made by `sub` or `part`"))
    }

    /// Evaluates a vector and its indices, checks their bounds, and returns a view of that one element.
    pub(super) fn element(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Result<TypedVector> {
        let values = self.known_nodes(parts, frame)?;
        let target = Argument { value: &values[0], node: &parts[0] };
        let (sizes, count) = (target.sizes()?, values.len() - 1);
        if sizes.rank() < count {
            return Err(self.add_call_chain(Error::bad_call(sizes.too_few_axes(&target.described(), count, span))));
        }
        let mut flat = 0;
        for (position, index) in values[1..].iter().enumerate() {
            let along = Measure::of_index(position, count, sizes.rank());
            let (index, bound) = (scalar(index)?.to_i64(), extent(target, along, span)?);
            if index as u64 >= bound {
                let name = parts[0].path().unwrap_or(UNNAMED.into());
                return self.fail(Failure::Index { name, along, position }.error(span, [index, bound as i64]));
            }
            flat = flat * bound + index as u64;
        }
        self.store(target.value)?;
        let vector = target.vector()?;
        let data = vector.data.part(flat, 1).ok_or_else(|| Diagnostic::bug("an element outside its vector"))?;
        Ok(TypedVector { data, element: vector.element.clone() })
    }
}
