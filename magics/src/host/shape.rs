//! How many threads a launch has, from its labels and defaults.

use sarek::ir::GridForm;
use sarek::{Diagnostic, Span};
use spoc_runtime::DeviceInfo;

use super::call::{Argument, Arguments};
use super::vectors::shapeless;
use super::{Host, Ran};
use crate::vector::TypedVector;

const DEFAULT_BLOCKS: [[u64; 3]; 3] = [[256, 1, 1], [16, 16, 1], [8, 8, 4]];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub block: [u32; 3],
    pub grid: [u32; 3],
    /// No label said how many threads there are.
    pub is_default: bool,
}

impl Shape {
    pub fn threads_along(&self, axis: usize) -> u64 {
        u64::from(self.block[axis]) * u64::from(self.grid[axis])
    }

    pub fn threads(&self) -> u64 {
        (0..3).fold(1, |product, axis| product.saturating_mul(self.threads_along(axis)))
    }

    /// A thread's block in the grid, and its place in that block.
    pub fn locate(&self, thread: u64) -> ([u32; 3], [u32; 3]) {
        let mut rest = thread;
        let mut digit = |size: u32| {
            let digit = rest % u64::from(size);
            rest /= u64::from(size);
            digit as u32
        };
        let within = self.block.map(&mut digit);
        (self.grid.map(digit), within)
    }

    pub fn name_thread(&self, thread: u64) -> String {
        let ((block, thread), rank) = (self.locate(thread), self.rank());
        let place = |along: [u32; 3]| match along[..rank].iter().map(u32::to_string).collect::<Vec<_>>().join(", ") {
            single if rank == 1 => single,
            several => format!("({several})"),
        };
        format!("thread {} of block {}", place(thread), place(block))
    }

    pub fn form(&self) -> GridForm {
        match self.grid {
            [_, 1, 1] if self.threads() <= 1 << 31 => GridForm::Row,
            _ if self.threads_along(0) <= 1 << 31 => GridForm::Box,
            _ => GridForm::Wide,
        }
    }

    /// How many axes it uses.
    pub fn rank(&self) -> usize {
        (1..3).rfind(|axis| self.threads_along(*axis) > 1).map_or(1, |axis| axis + 1)
    }
}

impl Host<'_, '_> {
    /// The sizes along each axis, and how many were given.
    pub(super) fn axes(&self, Argument { value, node }: Argument) -> Ran<([u64; 3], usize)> {
        let parts = value.parts();
        if !(1..=3).contains(&parts.len()) || parts.iter().any(|part| part.scalar().is_none()) {
            return self.fail(Diagnostic::error(node.span, "this takes one size, two or three"));
        }
        let mut sizes = [1; 3];
        for (size, part) in sizes.iter_mut().zip(parts) {
            *size = self.size(part, node.span)?;
        }
        Ok((sizes, parts.len()))
    }

    /// `block` is one that the kernel asks for.
    pub(super) fn shape(&mut self, arguments: &Arguments, device: &DeviceInfo, block: Option<[u64; 3]>) -> Ran<Shape> {
        let labels = ["threads", "over", "grid"].map(|label| arguments.label(label));
        let (extent, rank) = match labels {
            [Some(sizes), None, None] | [None, None, Some(sizes)] => self.axes(sizes)?,
            [None, Some(matrix), None] => match matrix.vector()?.data.shape() {
                Some((rows, cols)) => ([cols, rows, 1], 2),
                None => return self.fail(shapeless(&matrix.described(), matrix.node.span)),
            },
            [None, None, None] => {
                match arguments.positional.iter().find_map(|argument| TypedVector::of(argument.value)) {
                    Some(first) => ([first.data.length(), 1, 1], 1),
                    None => {
                        let error = Diagnostic::error(
                            arguments.span,
                            "this launch has no vector to take its number of threads from",
                        );
                        return self.fail(error.note("say how many with `~threads:n`"));
                    }
                }
            }
            _ => {
                return self
                    .fail(Diagnostic::error(arguments.span, "give only one of `~threads`, `~over` and `~grid`"));
            }
        };
        let block = match arguments.label("block") {
            Some(given) => self.axes(given)?.0,
            None => block.unwrap_or_else(|| default_block(rank, device)),
        };
        if block.contains(&0) {
            return self.fail(Diagnostic::error(arguments.span, "a block needs at least one thread along each axis"));
        }
        let grid = if labels[2].is_some() { extent } else { [0, 1, 2].map(|axis| extent[axis].div_ceil(block[axis])) };
        Ok(Shape {
            is_default: labels.iter().all(Option::is_none),
            ..self.admitted_shape(block, grid, device, arguments.span)?
        })
    }

    pub(super) fn admitted_shape(
        &mut self,
        block: [u64; 3],
        grid: [u64; 3],
        device: &DeviceInfo,
        span: Span,
    ) -> Ran<Shape> {
        self.runtime(span, |_| device.admit_shape(block, grid))?;
        let [block, grid] = [block, grid].map(|sizes| sizes.map(|size| size as u32));
        Ok(Shape { block, grid, is_default: false })
    }
}

fn default_block(rank: usize, device: &DeviceInfo) -> [u64; 3] {
    let mut block = [0, 1, 2].map(|axis| DEFAULT_BLOCKS[rank - 1][axis].min(device.limits.block[axis].into()));
    while block.iter().product::<u64>() > device.limits.threads_per_block.max(1).into() {
        block.iter_mut().max().into_iter().for_each(|longest| *longest /= 2);
    }
    block
}
