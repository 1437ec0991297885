//! Reducing a vector to the size of a plot or a summary. A large one is reduced on the device that has it.

use std::rc::Rc;

use rayon::prelude::*;
use sarek::element::Element;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};
use spoc_engine::value::TypedVector;
use spoc_engine::{Result, Services};
use spoc_plots::statistics::{Numbers, Statistics, cell_start};
use spoc_plots::vectors::Ruler;
use spoc_plots::{Extent, ImagePlan, Matrices};
use spoc_runtime::{DeviceInfo, Kind, Runtime};

/// A vector smaller than this is fetched to the host, which is quicker than compiling a kernel to reduce it. A view
/// counts as the whole vector that it is part of, since all of that would be fetched.
const LEAST_BYTES_LEFT_ON_A_DEVICE: u64 = 32 << 20;
const THREADS_TO_FILL_A_GPU: usize = 1 << 17;
const CELLS_TO_FILL_A_HOST: usize = 64;

type Typed = (Type, Value);

fn typed(value: Scalar) -> Typed {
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

/// Makes a vector into an argument for the library, which takes `bool`s as bytes.
fn passed(vector: &TypedVector) -> Typed {
    let ty = if vector.element.ty == Type::BOOL { Type::Scalar(ScalarType::U8) } else { vector.element.ty.clone() };
    let value = TypedVector { data: vector.data.clone(), element: Element::new(&ty) }.into_value();
    (Type::buffer(Head::VectorSpace, ty), value)
}

/// The type of a vector's numbers.
fn number_type(vector: &TypedVector) -> Result<ScalarType> {
    Ok(vector.element.ty.scalar().ok_or_else(|| Diagnostic::bug("statistics of what is no number"))?)
}

pub(super) struct Reducer<'a> {
    pub engine: &'a mut dyn Services,
    /// The code that asked for the plot or the summary.
    pub span: Span,
}

impl Reducer<'_> {
    pub fn runtime<T>(&mut self, ask: impl FnOnce(&mut Runtime) -> Result<T, spoc_runtime::Error>) -> Result<T> {
        self.engine.state().ask(self.span, ask)
    }

    /// Returns the device that has the vector, if reducing it there is better than fetching it.
    fn distant_holder(&mut self, vector: &TypedVector) -> Option<Rc<DeviceInfo>> {
        let is_large = vector.data.storage_bytes() >= LEAST_BYTES_LEFT_ON_A_DEVICE;
        self.engine.state().runtime.distant_holder(&vector.data).filter(|own| is_large && own.limits.float64)
    }

    /// There, a kernel whose indices come from a vector would need a whole copy.
    fn is_on_ranks(&mut self, vector: &TypedVector) -> bool {
        self.distant_holder(vector).is_some_and(|own| own.limits.ranks.is_some())
    }

    /// The matrices in the groups that one launch can take.
    fn in_groups(&mut self, vector: &TypedVector, all: &Matrices) -> Vec<Matrices> {
        let most = if self.is_on_ranks(vector) { 1 } else { all.starts.len().max(1) };
        all.starts
            .chunks(most)
            .map(|starts| Matrices { starts: starts.into(), shape: all.shape, stride: all.stride })
            .collect()
    }

    /// Calls a function of the library on a vector and other arguments. It runs on the vector's `distant_holder` if
    /// there is one, and otherwise on the built-in CPU.
    fn reduce(&mut self, name: &str, vector: &TypedVector, others: Vec<Typed>) -> Result<Vec<TypedVector>> {
        let cpu = self.runtime(|runtime| runtime.catalogue.find(Kind::Cpu.name()))?;
        let device = self.distant_holder(vector).unwrap_or(cpu);
        let arguments = [passed(vector)].into_iter().chain(others).collect();
        let result = self.engine.call_library(name, arguments, device, self.span)?;
        Ok(result.parts().iter().filter_map(TypedVector::of).cloned().collect())
    }

    /// Makes a vector of `int64`s, as an argument for the library.
    fn indices(&mut self, all: impl Iterator<Item = u64>) -> Result<Typed> {
        let (element, bytes) = (Element::new(&Type::Scalar(ScalarType::I64)), all.flat_map(u64::to_le_bytes));
        let bytes: Vec<_> = bytes.collect();
        let (length, fill) = ((bytes.len() / element.size) as u64, |own: &mut [u8]| own.copy_from_slice(&bytes));
        let data = self.runtime(|runtime| runtime.filled_on_host(element.size, length, fill))?;
        Ok(passed(&TypedVector { data, element }))
    }

    fn matrices(&mut self, Matrices { shape, starts, stride }: &Matrices) -> Result<Typed> {
        let single = tuple([typed(Scalar::bool(starts.len() == 1)), size(starts.first().copied().unwrap_or(0))]);
        let starts = tuple([self.indices(starts.iter().map(|start| *start as u64))?, single]);
        Ok(tuple([starts, tuple(shape.map(size)), size(*stride)]))
    }

    /// Returns the elements at some indices. A device gathers those of a large vector, so that one transfer brings all.
    pub fn elements_at(&mut self, vector: &TypedVector, places: &[u64]) -> Result<Vec<Value>> {
        let element = &vector.element;
        if self.distant_holder(vector).is_none() {
            let decode = |bytes: &[u8]| {
                places.iter().map(|place| element.decode(&bytes[*place as usize * element.size..])).collect()
            };
            return self.runtime(|runtime| runtime.read(&vector.data, decode));
        }
        if self.is_on_ranks(vector) {
            let parts = places.iter().filter_map(|place| vector.data.part(*place, 1));
            return self.runtime(|runtime| parts.map(|own| Ok(element.decode(&runtime.peek(&own)?))).collect());
        }
        let indices = self.indices(places.iter().copied())?;
        let gathered = self.reduce("elements_at", vector, vec![indices])?.remove(0);
        let decode = |bytes: &[u8]| (0..places.len()).map(|at| element.decode(&bytes[at * element.size..])).collect();
        self.runtime(|runtime| runtime.read(&gathered.data, decode))
    }

    pub fn floats(&mut self, vector: &TypedVector) -> Result<Vec<f64>> {
        let (ty, mut all) = (number_type(vector)?, vec![]);
        let convert =
            |bytes: &[u8]| Numbers { ty, bytes }.each(0..vector.data.length() as usize, 1, |value| all.push(value));
        self.runtime(|runtime| runtime.read(&vector.data, convert)).map(|()| all)
    }

    /// Divides some matrices in the vector into cells, and returns the statistics of each cell.
    /// With `is_log`, they are the statistics of the values' logarithms.
    pub fn cells(
        &mut self,
        vector: &TypedVector,
        is_log: bool,
        matrices: &Matrices,
        cells: [usize; 2],
    ) -> Result<Vec<Statistics>> {
        let ty = number_type(vector)?;
        if !is_log && self.distant_holder(vector).is_none() || vector.data.length() == 0 {
            return self
                .runtime(|runtime| runtime.read(&vector.data, |bytes| Numbers { ty, bytes }.cells(matrices, cells)));
        }
        let groups = self.in_groups(vector, matrices);
        Ok(groups
            .iter()
            .map(|own| self.cells_on_a_device(vector, is_log, own, cells))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    fn cells_on_a_device(
        &mut self,
        vector: &TypedVector,
        is_log: bool,
        matrices: &Matrices,
        cells: [usize; 2],
    ) -> Result<Vec<Statistics>> {
        let (shape, [down, across]) = (matrices.shape, cells);
        let team = (THREADS_TO_FILL_A_GPU / (matrices.starts.len() * down * across)).min(shape[1] / across).max(1);
        let others = vec![typed(Scalar::bool(is_log)), self.matrices(matrices)?, tuple(cells.map(size)), size(team)];
        let parts = self.reduce("summarise", vector, others)?.remove(0);
        let along = |at: usize, axis: usize| {
            cell_start(at + 1, cells[axis], shape[axis]) - cell_start(at, cells[axis], shape[axis])
        };
        let merge = |(at, own): (usize, &[[u8; 32]])| {
            let found = own.iter().map(Statistics::decoded).fold(Statistics::NONE, Statistics::merge);
            found.among(along(at / across % down, 0) * along(at % across, 1))
        };
        self.runtime(|runtime| {
            runtime.read(&parts.data, |bytes| bytes.as_chunks().0.par_chunks(team).enumerate().map(merge).collect())
        })
    }

    pub fn statistics(&mut self, vector: &TypedVector, is_log: bool) -> Result<Statistics> {
        let length = vector.data.length() as usize;
        let cells = self.cells(vector, is_log, &Matrices::row(length), [1, length.clamp(1, CELLS_TO_FILL_A_HOST)])?;
        Ok(Statistics::of_all(&cells))
    }

    /// Scales pictures down, whose pixels are `rgba`s or interleaved bytes. Returns the red, green and blue of each
    /// cell, as it looks on a white background.
    pub fn average_pixels(&mut self, vector: &TypedVector, plan: &ImagePlan) -> Result<Vec<u8>> {
        let name = if vector.element.is_rgba() { "average_pixels" } else { "average_channels" };
        let mut all = vec![];
        for matrices in self.in_groups(vector, &plan.matrices) {
            let others = vec![self.matrices(&matrices)?, tuple(plan.cells.map(size))];
            let pixels = self.reduce(name, vector, others)?.remove(0);
            self.runtime(|runtime| runtime.read(&pixels.data, |bytes| all.extend_from_slice(bytes)))?;
        }
        Ok(all)
    }

    pub fn count_bins(&mut self, vector: &TypedVector, ruler: Ruler) -> Result<Vec<f64>> {
        let others = vec![typed(Scalar::bool(ruler.is_log)), size(ruler.cells), tuple(ends(ruler.ends))];
        let counts = self.reduce("count_bins", vector, others)?.remove(0);
        self.floats(&counts)
    }

    /// Counts the points in each cell of a grid, and sums their colours.
    pub fn count_points(
        &mut self,
        [xs, ys]: [&TypedVector; 2],
        colours: Option<&TypedVector>,
        rulers: [Ruler; 2],
    ) -> Result<[Vec<f64>; 2]> {
        let axis = |own: Ruler| {
            tuple([typed(Scalar::bool(own.is_log))].into_iter().chain(ends(own.ends)).chain([size(own.cells)]))
        };
        let found = colours.map(|own| self.statistics(own, false)).transpose()?.filter(|own| own.finite > 0);
        let colour_range = found.map_or(Extent(0.0, 0.0), |own| Extent(own.low, own.high));
        // The counts have 32 bits where that is enough, because some OpenCL devices have no 64-bit atomics.
        let count_type = if xs.data.length() <= i32::MAX as u64 { ScalarType::I32 } else { ScalarType::I64 };
        let mut others = vec![
            passed(ys),
            typed(Scalar::integer(count_type, 1)),
            typed(Scalar::bool(colours.is_some())),
            passed(colours.unwrap_or(xs)),
            tuple(ends(colour_range)),
        ];
        others.extend(rulers.map(axis));
        let both = self.reduce("count_points", xs, others)?;
        Ok([self.floats(&both[0])?, self.floats(&both[1])?])
    }
}
