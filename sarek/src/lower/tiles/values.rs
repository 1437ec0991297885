//! Tiles in names, mutables and the results of branches.

use super::super::staged::Staged;
use super::super::{Failure, Lowered, Lowering};
use super::crossed;
use crate::ir::tiles::TileOp;
use crate::ir::{Block, Stmt};
use crate::{Diagnostic, Span};

/// What a tile is called until the user names it.
pub(super) const UNNAMED: &str = "tile";

impl Lowering<'_> {
    pub(in crate::lower) fn name_tiles(&mut self, value: &Staged, name: &str, span: Span) {
        for tile in value.tiles().into_iter().filter(|_| !span.is_library()) {
            let own = &mut self.kernel.tiles[tile.0].name;
            if own == UNNAMED {
                *own = name.into();
            }
        }
    }

    /// Copies the tiles in a value, into mutables if there is a name for them. Reading a mutable makes such a copy,
    /// which `passes::coalesce_tiles` removes unless the mutable changes too soon.
    pub(in crate::lower) fn copy_tiles(&mut self, value: &Staged, mutable: Option<&str>, span: Span) -> Staged {
        value.map_leaves(&mut |leaf| {
            let Staged::Tile(from) = *leaf else { return leaf.clone() };
            let own = self.kernel[from].clone();
            let out = self.kernel.declare_tile(mutable.unwrap_or(&own.name), own.ty, own.sides, mutable.is_some());
            self.emit_tile_op(TileOp::Copy { out, from }, span);
            Staged::Tile(out)
        })
    }

    pub(in crate::lower) fn assign_tiles(&mut self, mutables: &Staged, value: &Staged, span: Span) -> Lowered<()> {
        for (out, from) in mutables.tiles().into_iter().zip(value.tiles()) {
            let [old, new] = [out, from].map(|tile| crossed(self.kernel[tile].sides));
            if old != new {
                let message = format!("`{}` is a tile of {old}, and this is one of {new}", self.kernel[out].name);
                return Err(self.misfit(Diagnostic::error(span, message).note("a mutable keeps its shape")));
            }
            self.emit_tile_op(TileOp::Copy { out, from }, span);
        }
        Ok(())
    }

    /// Makes two branches leave their tiles in the same mutables, and gives the first one's value with those.
    pub(in crate::lower) fn join_tiles(
        &mut self,
        [yes, no]: [&Staged; 2],
        arms: [&mut Block; 2],
        span: Span,
    ) -> Lowered<Staged> {
        let mut results = vec![];
        let [then, otherwise] = arms;
        for pair in yes.tiles().into_iter().zip(no.tiles()) {
            let (first, second) = (self.kernel[pair.0].clone(), self.kernel[pair.1].sides);
            if first.sides != second {
                let message = format!("these branches give tiles of {} and {}", crossed(first.sides), crossed(second));
                return Err(self.misfit(Diagnostic::error(span, message)));
            }
            let (out, site) =
                (self.kernel.declare_tile(UNNAMED, first.ty, second, true), self.site(Failure::Tiles, span));
            then.push(Stmt::Tile(site, Box::new(TileOp::Copy { out, from: pair.0 })));
            otherwise.push(Stmt::Tile(site, Box::new(TileOp::Copy { out, from: pair.1 })));
            results.push(Staged::Tile(out));
        }
        Ok(yes.map_leaves(&mut |leaf| if let Staged::Tile(_) = leaf { results.remove(0) } else { leaf.clone() }))
    }
}
