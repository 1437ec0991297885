//! The rows of the table for tiles.

use super::Action::Tile;
use super::table::row;
use super::{Attribute, Derivation, Section, TileAction as T};
use crate::ir::tiles::Folding;

const FOLD: &str = "(data -> data -> data) -> data -> data tile -> data tile";

#[rustfmt::skip]
pub const TILES: Section = Section { title: "Tiles (kernels only)", builtins: &[
    row("Tile.load", "data vector -> extent -> int32 * int32 -> data tile", Tile(T::Load),
        "`Tile.load v (r, c) (h, w)`: `h` rows and `w` columns of `v`, from that row and column. The origin has an index for each axis. What overhangs is `~pad`, or zero.")
        .with(&[("pad", "data")]),
    row("Tile.store", "data vector -> extent -> data tile -> unit", Tile(T::Store { adds: false }),
        "`Tile.store v (r, c) t` writes `t` into `v` from that origin. What overhangs is dropped."),
    row("Tile.atomic_add", "number vector -> extent -> number tile -> unit", Tile(T::Store { adds: true }),
        "As `Tile.store`, but adds each element in one step, so that blocks may overlap."),
    row("Tile.make", "int32 * int32 -> data -> data tile", Tile(T::Make), "`Tile.make (h, w) x`: every element is `x`."),
    row("Tile.init", "int32 * int32 -> (int32 * int32 -> data) -> data tile", Tile(T::Init),
        "`Tile.init (h, w) (fun (r, c) -> …)` computes each element from its place in the tile. The function may read vectors."),
    row("Tile.map", "(data -> data2) -> data tile -> data2 tile", Tile(T::Map), "Applies a function to each element."),
    row("Tile.map2", "(data -> data2 -> data3) -> data tile -> data2 tile -> data3 tile", Tile(T::Map),
        "As `Tile.map`, for two tiles. A side of 1 stretches to fit the other tile."),
    row("Tile.map3", "(data -> data2 -> data3 -> data4) -> data tile -> data2 tile -> data3 tile -> data4 tile", Tile(T::Map),
        "As `Tile.map2`, for three tiles."),
    row("Tile.mapi2", "(int32 -> int32 -> data -> data2) -> data tile -> data2 tile", Tile(T::MapWithPlace),
        "As `Tile.map`, with `f row col x`. The row and column count from the tile's own corner."),
    row("Tile.reduce_rows", FOLD, Tile(T::Fold(Folding::Reduce(1))),
        "`Tile.reduce_rows f start t` combines `start` and each row's elements, and gives a tile of one column. `f` must be associative."),
    row("Tile.reduce_cols", FOLD, Tile(T::Fold(Folding::Reduce(0))), "As `Tile.reduce_rows`, for each column. It gives a tile of one row."),
    row("Tile.reduce", "(data -> data -> data) -> data -> data tile -> data", Tile(T::Reduce),
        "As `Tile.reduce_rows`, for all the elements, row after row. It gives a plain value."),
    row("Tile.scan_rows", FOLD, Tile(T::Fold(Folding::Scan)), "The running results of `Tile.reduce_rows`, as `scan` gives them."),
    row("Tile.transpose", "data tile -> data tile", Tile(T::Transpose), "Swaps rows and columns."),
    row("Tile.matmul", "number tile -> number tile -> number2 tile", Tile(T::Product),
        "`Tile.matmul a b ~add:c`: the matrix product, plus `c` if that is given. Floats of 16 bits give `float32`, and integers of 8 or 16 bits give `int32`.")
        .with(&[("add", "number2 tile")])
        .marked(&[Attribute::Derived(Derivation::TileProduct)]),
] };
