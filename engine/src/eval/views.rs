//! The built-ins that give another view of a vector's memory.

use sarek::Diagnostic;
use sarek::lower::{Failure, UNNAMED};
use sarek::sizes::Measure;
use sarek::value::Value;

use crate::error::{Error, Result};
use crate::value::{Argument, Arguments, TypedVector};

/// In the sizes given to `view`, this stands for whatever fits.
const INFERRED: i64 = -1;

pub(super) fn sub(arguments: &Arguments) -> Result<Value> {
    let (whole, start, length) =
        (arguments.positional[0], arguments.positional[1].size()?, arguments.positional[2].size()?);
    let vector = whole.vector()?;
    let Some(part) = vector.data.part(start, length) else {
        let (name, size) = (whole.described(), vector.sizes().in_words());
        return Err(
            arguments.error(format!("{length} elements from {start} reach past the end of {name}, which has {size}"))
        );
    };
    Ok(vector.viewed_as(part))
}

pub(super) fn reshape(arguments: &Arguments) -> Result<Value> {
    let axes = [arguments.positional[0].size()?, arguments.positional[1].size()?];
    arguments.positional[2].vector()?.shaped(&axes, arguments.span)
}

pub(super) fn view(arguments: &Arguments) -> Result<Value> {
    let (extent, vector) = (arguments.positional[0], arguments.positional[1].vector()?);
    let (mut axes, mut inferred) = (vec![], None);
    for (axis, value) in extent.integers()?.iter().enumerate() {
        let is_inferred = matches!(value, Value::Scalar(size) if size.to_i64() == INFERRED);
        if is_inferred && inferred.replace(axis).is_some() {
            return Err(extent.error("only one size can be -1"));
        }
        axes.push(if is_inferred { 1 } else { Argument { value, ..extent }.size()? });
    }
    if let Some(axis) = inferred {
        let (known, all) = (axes.iter().fold(1_u64, |product, size| product.saturating_mul(*size)), vector.sizes());
        if known == 0 {
            return Err(extent.error("beside a size of 0, -1 could stand for any size"));
        } else if !all.length().is_multiple_of(known) {
            return Err(extent.error(format!("no size fits here: {} are no multiple of {known}", all.in_words())));
        }
        axes[axis] = all.length() / known;
    }
    vector.shaped(&axes, arguments.span)
}

pub(super) fn part(arguments: &Arguments) -> Result<Value> {
    let (index, whole) = (arguments.positional[0].scalar()?.to_i64(), arguments.positional[1]);
    let (vector, sizes) = (whole.vector()?, whole.sizes()?);
    let [count, rest @ ..] = sizes.axes() else { return Err(Diagnostic::bug("a vector with no axes").into()) };
    if rest.is_empty() {
        let error =
            Diagnostic::error(arguments.span, format!("{} has only one axis, so it has no parts", whole.described()));
        return Err(Error::bad_call(
            error.note("read an element with `v.(i)`, or take several with `sub v start len`"),
        ));
    }
    let length: u64 = rest.iter().product();
    let Some(data) = Some(index as u64).filter(|at| at < count).and_then(|at| vector.data.part(at * length, length))
    else {
        let name = whole.node.name().cloned().unwrap_or(UNNAMED.into());
        let failure = Failure::Index { name, along: Measure::Axis(0), position: 0 };
        return Err(crate::Error::bad_call(failure.error(arguments.span, [index, *count as i64])));
    };
    TypedVector { data, element: vector.element.clone() }.shaped(rest, arguments.span)
}
