//! Reducing a vector to the size of a plot or a summary. A large one is reduced on the device that has it.

use rayon::prelude::*;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Scalar, ScalarType, Span};
use spoc_runtime::Kind;

use super::call::Argument;
use super::{Host, Ran};
use crate::delayed::Placement;
use crate::plot::Extent;
use crate::plot::vectors::Ruler;
use crate::statistics::{Numbers, Statistics, cell_start};
use crate::vector::{Element, TypedVector};

/// Fetching less takes less time than compiling a kernel.
const LEAST_BYTES_LEFT_ON_A_DEVICE: u64 = 32 << 20;
const THREADS_TO_FILL_A_GPU: usize = 1 << 17;
const CELLS_TO_FILL_A_HOST: usize = 64;

pub(super) type Typed = (Type, Value);

pub(super) fn typed(value: Scalar) -> Typed {
    (Type::Scalar(value.ty), Value::Scalar(value))
}

fn size(value: usize) -> Typed {
    typed(Scalar::integer(ScalarType::I64, value as i64))
}

fn tuple(parts: impl IntoIterator<Item = Typed>) -> Typed {
    let (types, values): (Vec<_>, _) = parts.into_iter().unzip();
    (Type::compound(Head::Tuple, types), Value::tuple(values))
}

fn ends(Extent(low, high): Extent) -> [Typed; 2] {
    [low, high].map(|end| typed(Scalar::float(ScalarType::F64, end)))
}

/// A `bool` goes as a byte.
fn passed(vector: &TypedVector) -> Typed {
    let ty = if vector.element.ty == Type::BOOL { Type::Scalar(ScalarType::U8) } else { vector.element.ty.clone() };
    let value = TypedVector { data: vector.data.clone(), element: Element::new(&ty) }.into_value();
    (Type::buffer(Head::VectorSpace, ty), value)
}

impl Host<'_, '_> {
    fn placement_for(&self, vector: &TypedVector) -> Option<Placement> {
        let is_large = vector.data.length() * vector.element.size as u64 >= LEAST_BYTES_LEFT_ON_A_DEVICE;
        let device =
            self.session.notebook.runtime.distant_holder(&vector.data).filter(|own| is_large && own.limits.float64);
        device.map(|own| Placement { device: Some(own), queue: 0 })
    }

    /// Calls the library with a vector and other arguments, on the built-in CPU unless the vector is far away.
    fn reduce(&mut self, name: &str, vector: &TypedVector, others: Vec<Typed>, span: Span) -> Ran<Vec<TypedVector>> {
        let cpu = self.runtime(span, |runtime| runtime.catalogue.find(Kind::Cpu.name()))?;
        let placement = self.placement_for(vector).unwrap_or(Placement { device: Some(cpu), queue: 0 });
        let arguments = [passed(vector)].into_iter().chain(others).collect();
        let (result, _) =
            self.placed(placement, |this| this.apart(span, |this| this.call_library(name, arguments, span)))?;
        Ok(result.parts().iter().filter_map(TypedVector::of).cloned().collect())
    }

    pub(super) fn floats(&mut self, vector: &TypedVector, span: Span) -> Ran<Vec<f64>> {
        let (ty, mut all) = (vector.element.ty.scalar().unwrap_or(ScalarType::U8), vec![]);
        let convert =
            |bytes: &[u8]| Numbers { ty, bytes }.each(0..vector.data.length() as usize, |value| all.push(value));
        self.runtime(span, |runtime| runtime.read(&vector.data, convert)).map(|()| all)
    }

    /// Of the numbers or of their logarithms, taken as a matrix of that shape.
    pub(super) fn cells(
        &mut self,
        vector: &TypedVector,
        is_log: bool,
        shape: [usize; 2],
        cells: [usize; 2],
        span: Span,
    ) -> Ran<Vec<Statistics>> {
        let (ty, [down, across]) = (vector.element.ty.scalar().unwrap_or(ScalarType::U8), cells);
        if !is_log && self.placement_for(vector).is_none() || vector.data.length() == 0 {
            return self.runtime(span, |runtime| {
                runtime.read(&vector.data, |bytes| Numbers { ty, bytes }.cells(shape, cells))
            });
        }
        let team = (THREADS_TO_FILL_A_GPU / (down * across)).min(shape[1] / across).max(1);
        let others = vec![typed(Scalar::bool(is_log)), tuple(shape.map(size)), tuple(cells.map(size)), size(team)];
        let parts = self.reduce("summarise", vector, others, span)?.remove(0);
        let along = |at: usize, axis: usize| {
            cell_start(at + 1, cells[axis], shape[axis]) - cell_start(at, cells[axis], shape[axis])
        };
        let merge = |(at, own): (usize, &[[u8; 32]])| {
            let found = own.iter().map(Statistics::decoded).fold(Statistics::NONE, Statistics::merge);
            found.among(along(at / across, 0) * along(at % across, 1))
        };
        self.runtime(span, |runtime| {
            runtime.read(&parts.data, |bytes| bytes.as_chunks().0.par_chunks(team).enumerate().map(merge).collect())
        })
    }

    pub(super) fn statistics(&mut self, vector: &TypedVector, is_log: bool, span: Span) -> Ran<Statistics> {
        let length = vector.data.length() as usize;
        Ok(Statistics::of_all(&self.cells(
            vector,
            is_log,
            [1, length],
            [1, length.clamp(1, CELLS_TO_FILL_A_HOST)],
            span,
        )?))
    }

    /// Red, green and blue for each cell, over white.
    pub(super) fn average_pixels(
        &mut self,
        picture: &TypedVector,
        shape: [usize; 2],
        cells: [usize; 2],
        span: Span,
    ) -> Ran<Vec<u8>> {
        let pixels = self
            .reduce("average_pixels", picture, vec![tuple(shape.map(size)), tuple(cells.map(size))], span)?
            .remove(0);
        self.runtime(span, |runtime| runtime.read(&pixels.data, <[u8]>::to_vec))
    }

    pub(super) fn count_bins(&mut self, vector: &TypedVector, ruler: Ruler, span: Span) -> Ran<Vec<f64>> {
        let others = vec![typed(Scalar::bool(ruler.is_log)), size(ruler.cells), tuple(ends(ruler.ends))];
        let counts = self.reduce("count_bins", vector, others, span)?.remove(0);
        self.floats(&counts, span)
    }

    /// Each cell's number of points, and the sum of their colours.
    pub(super) fn count_points(
        &mut self,
        [xs, ys]: [&TypedVector; 2],
        colours: Option<Argument>,
        rulers: [Ruler; 2],
        span: Span,
    ) -> Ran<[Vec<f64>; 2]> {
        let axis = |own: Ruler| {
            tuple([typed(Scalar::bool(own.is_log))].into_iter().chain(ends(own.ends)).chain([size(own.cells)]))
        };
        let mut others =
            vec![passed(ys), typed(Scalar::bool(colours.is_some())), passed(colours.map_or(Ok(xs), Argument::vector)?)];
        others.extend(rulers.map(axis));
        let both = self.reduce("count_points", xs, others, span)?;
        Ok([self.floats(&both[0], span)?, self.floats(&both[1], span)?])
    }
}
