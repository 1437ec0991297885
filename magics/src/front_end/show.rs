//! How the value of a cell's last expression is shown.

use sarek::types::Type;
use sarek::value::Value;
use sarek::{Scalar, ScalarType};
use spoc_engine::Result;
use spoc_engine::value::{TypedVector, text};
use spoc_plots::statistics::Numbers;
use spoc_runtime::Vector;

use super::grid::{self, Corners};
use super::plot::can_be_drawn;
use super::reduce::Reducer;
use super::summary;
use crate::output::Display;

pub(super) fn display(reducer: &mut Reducer, value: &Value, ty: &Type) -> Result<Display> {
    Ok(match (value, TypedVector::of(value)) {
        (_, Some(vector)) => summarise(reducer, vector)?,
        (Value::Function(_) | Value::Foreign(_), _) => format!("{} : {ty}", text(value, ty)).into(),
        _ => text(value, ty).into(),
    })
}

fn summarise(reducer: &mut Reducer, vector: &TypedVector) -> Result<Display> {
    let TypedVector { data, element } = vector;
    if element.is_rgba() && can_be_drawn(vector) {
        return Ok(vector.heading().into());
    }
    let line = element.ty.scalar().map(|ty| statistics_line(reducer, vector, ty)).transpose()?.flatten();
    if let Some(corners) = Corners::of(vector.sizes()) {
        let rows = corners.lines(&reducer.elements_at(vector, &corners.places())?, &element.ty);
        return Ok([grid::heading(vector)].into_iter().chain(rows).chain(line).collect::<Vec<_>>().join("\n").into());
    }
    let mut ends = vec![];
    for index in summary::indices_shown(data.length(), summary::ELEMENTS) {
        let mut fetch =
            |own: (u64, Vector)| reducer.runtime(|runtime| Ok((own.0, element.decode(&runtime.peek(&own.1)?))));
        ends.push(index.and_then(|index| Some((index, data.part(index, 1)?))).map(&mut fetch).transpose()?);
    }
    Ok(summary::summary(vector, &ends, line))
}

fn statistics_line(reducer: &mut Reducer, vector: &TypedVector, ty: ScalarType) -> Result<Option<String>> {
    let found = reducer.statistics(vector, false)?;
    let near = |end: f64| if ty.is_float() { Scalar::float(ty, end) } else { Scalar::integer(ty, end as i64) };
    let mut ends = [found.low, found.high].map(near);
    let mut mean = found.mean();
    if ty.is_integer() && ty.bits() > f64::MANTISSA_DIGITS && found.may_have_rounded_integers() {
        let exact = |bytes: &[u8]| Numbers { ty, bytes }.exact_ends_and_mean();
        (ends, mean) = reducer.runtime(|runtime| runtime.read(&vector.data, exact))?;
    } else if found.may_have_underflowed() {
        mean = reducer.runtime(|runtime| runtime.read(&vector.data, |bytes| Numbers { ty, bytes }.unscaled_mean()))?;
    }
    Ok(summary::statistics_line(&found, ends, mean))
}
