//! How many threads a launch has, from its labels and the defaults.

use sarek::lower::DEFAULT_BLOCKS;
use sarek::{Diagnostic, Span};
use spoc_runtime::DeviceInfo;

use crate::error::{Error, Result};
use crate::value::{Argument, Arguments, Coverage, Shape, TypedVector};

/// Reads one, two or three sizes. Returns the size along each axis, and how many sizes the user wrote.
pub(super) fn axes(given: Argument) -> Result<([u64; 3], usize)> {
    let parts = given.value.parts();
    if !(1..=3).contains(&parts.len()) || parts.iter().any(|part| part.scalar().is_none()) {
        return Err(given.error("this takes one size, two or three"));
    }
    let mut sizes = [1; 3];
    for (size, value) in sizes.iter_mut().zip(parts) {
        *size = Argument { value, ..given }.size()?;
    }
    Ok((sizes, parts.len()))
}

/// Works out the blocks and grid for a call of `run`. `own_block` is the block size that a kernel in C requires, if
/// any.
pub(super) fn shape_of(arguments: &Arguments, device: &DeviceInfo, own_block: Option<[u64; 3]>) -> Result<Shape> {
    let labels = ["threads", "over", "grid"].map(|label| arguments.label(label));
    let (extent, rank) = match labels {
        [Some(sizes), None, None] | [None, None, Some(sizes)] => axes(sizes)?,
        [None, Some(matrix), None] => matrix.matrix(matrix.node.span).map(|(rows, cols)| ([cols, rows, 1], 2))?,
        [None, None, None] => ([first_length(arguments)?, 1, 1], 1),
        _ => return Err(arguments.error("give only one of `~threads`, `~over` and `~grid`")),
    };
    let block = match arguments.label("block") {
        Some(given) => axes(given)?.0,
        None => own_block.unwrap_or_else(|| default_block(rank, device)),
    };
    if block.contains(&0) {
        return Err(arguments.error("a block needs at least one thread along each axis"));
    }
    let grid = if labels[2].is_some() { extent } else { [0, 1, 2].map(|axis| extent[axis].div_ceil(block[axis])) };
    let coverage = match labels {
        [None, None, None] => Coverage::Flat,
        [_, Some(covered), _] if covered.sizes()?.rank() > 2 => Coverage::FoldedRows,
        _ => Coverage::AsGiven,
    };
    Ok(Shape { coverage, ..admitted_shape(block, grid, device, arguments.span)? })
}

fn first_length(arguments: &Arguments) -> Result<u64> {
    let first = arguments.positional.iter().find_map(|argument| TypedVector::of(argument.value));
    first.map(|vector| vector.data.length()).ok_or_else(|| {
        let error = Diagnostic::error(arguments.span, "this launch has no vector to take its number of threads from");
        Error::bad_call(error.note("say how many with `~threads:n`"))
    })
}

/// Makes a launch's shape, or fails if it is beyond the device's limits.
pub(super) fn admitted_shape(block: [u64; 3], grid: [u64; 3], device: &DeviceInfo, span: Span) -> Result<Shape> {
    device.admit_shape(block, grid).map_err(|error| Error::Runtime(error, span))?;
    let [block, grid] = [block, grid].map(|sizes| sizes.map(|size| size as u32));
    Ok(Shape { block, grid, coverage: Coverage::AsGiven })
}

fn default_block(rank: usize, device: &DeviceInfo) -> [u64; 3] {
    let mut block = [0, 1, 2].map(|axis| u64::from(DEFAULT_BLOCKS[rank - 1][axis].min(device.limits.block[axis])));
    while block.iter().product::<u64>() > device.limits.threads_per_block.max(1).into() {
        block.iter_mut().max().into_iter().for_each(|longest| *longest /= 2);
    }
    block
}
