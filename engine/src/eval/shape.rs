//! How many threads a launch has, from its labels and the defaults.

use sarek::ir::tiles::Overrides;
use sarek::limits::STAGES;
use sarek::lower::DEFAULT_BLOCKS;
use sarek::value::Value;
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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Launched {
    Sarek,
    /// With the block size that the kernel requires, if any.
    C(Option<[u64; 3]>),
}

/// Works out the blocks and grid for a call of `run`.
pub(super) fn shape_of(arguments: &Arguments, device: &DeviceInfo, kernel: Launched) -> Result<Shape> {
    let (labels, tile) = (["threads", "over", "grid"].map(|label| arguments.label(label)), arguments.label("tile"));
    let (extent, rank) = match (labels, tile) {
        ([None, Some(covered), None], Some(tile)) => tiles_over(covered, tile)?,
        (_, Some(tile)) => {
            return Err(tile.error("`~tile` goes with `~over`, and starts a block for each tile of that"));
        }
        ([Some(sizes), None, None] | [None, None, Some(sizes)], _) => axes(sizes)?,
        ([None, Some(matrix), None], _) => matrix.matrix(matrix.node.span).map(|(rows, cols)| ([cols, rows, 1], 2))?,
        ([None, None, None], _) => ([first_length(arguments)?, 1, 1], 1),
        _ => return Err(arguments.error("give only one of `~threads`, `~over` and `~grid`")),
    };
    let block = match (arguments.label("block"), kernel) {
        (Some(given), _) => axes(given)?.0,
        (None, Launched::C(Some(own))) => own,
        (None, _) => default_block(rank, device),
    };
    if block.contains(&0) {
        return Err(arguments.error("a block needs at least one thread along each axis"));
    } else if kernel != Launched::Sarek && overrides_of(arguments)? != Overrides::default() {
        return Err(arguments.error("`~warps` and `~stages` are for a Sarek kernel on tiles"));
    }
    let counts_blocks = labels[2].is_some() || tile.is_some();
    let grid = if counts_blocks { extent } else { [0, 1, 2].map(|axis| extent[axis].div_ceil(block[axis])) };
    let coverage = match labels {
        _ if counts_blocks && arguments.label("block").is_none() && kernel == Launched::Sarek => Coverage::Blocks,
        [None, None, None] => Coverage::Flat,
        [_, Some(covered), _] if tile.is_none() && covered.sizes()?.rank() > 2 => Coverage::FoldedRows,
        _ => Coverage::AsGiven,
    };
    // A kernel on tiles may have more blocks along y and z, so those wait until the kernel is lowered.
    let can_wait = coverage == Coverage::Blocks && grid.iter().all(|size| i32::try_from(*size).is_ok());
    let admitted = admitted_shape(block, if can_wait { [grid[0], 1, 1] } else { grid }, device, arguments.span)?;
    let is_batch = tile.is_some() && grid[2] > 1;
    Ok(Shape { coverage, is_batch, grid: grid.map(|size| size as u32), ..admitted })
}

/// Counts the tiles of a vector along x, y and z, and gives the number of those axes that it has.
fn tiles_over(covered: Argument, tile: Argument) -> Result<([u64; 3], usize)> {
    let ([height, width, _], sizes) = (axes(tile)?.0, covered.sizes()?);
    match sizes.axes() {
        _ if height == 0 || width == 0 => Err(tile.error("a tile needs at least one row and one column")),
        [length] if height == 1 || width == 1 => Ok(([length.div_ceil(height * width), 1, 1], 1)),
        [leading @ .., rows, cols] => Ok(([cols.div_ceil(width), rows.div_ceil(height), leading.iter().product()], 2)),
        _ => Err(tile.error(format!("{} is flat, so its tiles have one row or one column", covered.described()))),
    }
}

pub(super) fn overrides_of(arguments: &Arguments) -> Result<Overrides> {
    let read = |label, is_right: fn(u64) -> bool, wanted: String| {
        let read = |given: Argument| match given.size()? {
            count if is_right(count) => Ok(count as u32),
            count => Err(given.error(format!("`~{label}` is {wanted}, and not {count}"))),
        };
        arguments.label(label).map(read).transpose()
    };
    if arguments.label("warps").or(arguments.label("stages")).is_none() {
        return Ok(Overrides::default());
    }
    Ok(Overrides {
        warps: read("warps", |count| count.is_power_of_two() && count <= 32, "1, 2, 4, 8, 16 or 32".into())?,
        stages: read("stages", |count| (1..=STAGES.into()).contains(&count), format!("from 1 to {STAGES}"))?,
    })
}

fn first_length(arguments: &Arguments) -> Result<u64> {
    fn first_within(value: &Value) -> Option<&TypedVector> {
        if let Value::Tuple(parts) = value { parts.iter().find_map(first_within) } else { TypedVector::of(value) }
    }
    let values = || arguments.positional.iter().map(|argument| argument.value);
    let first = values().find_map(TypedVector::of).or_else(|| values().find_map(first_within));
    first.map(|vector| vector.data.length()).ok_or_else(|| {
        let error = Diagnostic::error(arguments.span, "this launch has no vector to take its number of threads from");
        Error::bad_call(error.note("say how many with `~threads:n`"))
    })
}

/// Makes a launch's shape, or fails if it is beyond the device's limits.
pub(super) fn admitted_shape(block: [u64; 3], grid: [u64; 3], device: &DeviceInfo, span: Span) -> Result<Shape> {
    device.admit_shape(block, grid).map_err(|error| Error::Runtime(error, span))?;
    let [block, grid] = [block, grid].map(|sizes| sizes.map(|size| size as u32));
    Ok(Shape { block, grid, coverage: Coverage::AsGiven, is_batch: false })
}

fn default_block(rank: usize, device: &DeviceInfo) -> [u64; 3] {
    let mut block = [0, 1, 2].map(|axis| u64::from(DEFAULT_BLOCKS[rank - 1][axis].min(device.limits.block[axis])));
    while block.iter().product::<u64>() > device.limits.threads_per_block.max(1).into() {
        block.iter_mut().max().into_iter().for_each(|longest| *longest /= 2);
    }
    block
}
