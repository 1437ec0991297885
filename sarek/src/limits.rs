//! The compiler's stated limits. `docs/limits.md` lists them for users.

use crate::Diagnostic;

pub const SOURCE_BYTES: usize = 4 << 20;
/// Of brackets, branches, loops and operator chains in the source.
pub const NESTING: usize = 500;
/// Of calls within calls that are inlined into a kernel, and on the host.
pub const CALL_DEPTH: usize = 200;
pub const HOST_CALL_DEPTH: usize = 20_000;
pub const LIST_LENGTH: usize = 10_000_000;
pub const STRING_BYTES: usize = 64 << 20;
/// Of modules in files that need one another.
pub const MODULE_DEPTH: usize = 100;
/// Expressions in one kernel, once every helper is inlined.
pub const INLINED_NODES: usize = 1_000_000;
/// Parts of one type, written out.
pub const TYPE_SIZE: usize = 10_000;
/// The counts in `pragma "unroll N"` and `pragma "sarek.inline N"`.
pub const UNROLL: usize = 1024;
pub const INLINE_DEPTH: usize = 100;
pub const LOCAL_ARRAY_BYTES: u64 = 16 << 10;
/// Of one tile.
pub const TILE_ELEMENTS: u64 = 1 << 18;
/// The most that `~stages` may ask for.
pub const STAGES: u32 = 16;
/// Of one vector or array.
pub const AXES: usize = 6;

/// A stack that holds the deepest input that the limits above allow.
pub const STACK_BYTES: usize = 1 << 30;

pub fn admit_source(text: &str) -> Result<(), Diagnostic> {
    if text.len() <= SOURCE_BYTES {
        return Ok(());
    }
    Err(Diagnostic::unplaced(format!("this cell has {} bytes, and the limit is {SOURCE_BYTES}", text.len())))
}
