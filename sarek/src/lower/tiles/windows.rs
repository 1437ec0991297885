//! Loading and storing tiles. Their origins get their checks here.

use super::super::memory::Target;
use super::super::staged::Staged;
use super::super::{Failure, Lowered, Lowering};
use super::crossed;
use crate::Diagnostic;
use crate::ir::tiles::{Sides, TileOp, Window};
use crate::ir::{Expr, ExprKind, Place};
use crate::scalar::Op;
use crate::sizes::Measure;

fn on_field(window: &Window, field: usize) -> Window {
    Window { start: Place { field, ..window.start.clone() }, ..window.clone() }
}

/// A tile of one column lies along a flat vector as its transpose does.
fn stands_upright(origin: &Staged, [rows, _]: Sides) -> bool {
    matches!(origin, Staged::Scalar(_)) && rows > 1
}

impl Lowering<'_> {
    pub(super) fn load_tile(
        &mut self,
        target: &Target,
        origin: &Staged,
        sides: Sides,
        pad: Option<Staged>,
    ) -> Lowered<Staged> {
        if stands_upright(origin, sides) && sides[1] == 1 {
            let lying = self.load_tile(target, origin, [1, sides[0]], pad)?;
            return Ok(self.transposed(&lying, target.span));
        }
        let pad = pad.unwrap_or_else(|| Staged::zero(&target.view.element));
        let Some(window) = self.window(target, origin, sides)? else { return self.filled(sides, &pad, target.span) };
        let mut fields = 0..;
        Ok(pad.map_leaves(&mut |pad| {
            let (pad, field) = (pad.clone().into_expr(), fields.next().expect("a range has no end"));
            let out = self.kernel.declare_tile(&target.name, pad.ty, sides, false);
            self.emit_tile_op(TileOp::Load { out, window: on_field(&window, field), pad }, target.span);
            Staged::Tile(out)
        }))
    }

    pub(super) fn store_tile(&mut self, target: &Target, origin: &Staged, tile: &Staged, adds: bool) -> Lowered<()> {
        let sides = self.sides_of(tile);
        if stands_upright(origin, sides) && sides[1] == 1 {
            let lying = self.transposed(tile, target.span);
            return self.store_tile(target, origin, &lying, adds);
        }
        let Some(window) = self.window(target, origin, sides)? else { return Ok(()) };
        for (field, value) in tile.tiles().into_iter().enumerate() {
            self.emit_tile_op(TileOp::Store { window: on_field(&window, field), value, adds }, target.span);
        }
        Ok(())
    }

    /// Checks where a tile lies. Gives `None` if the vector is empty, on which the code is then specialised.
    fn window(&mut self, target: &Target, origin: &Staged, sides: Sides) -> Lowered<Option<Window>> {
        let (view, indices) = (&target.view, origin.scalars());
        if matches!(origin, Staged::Tuple(parts) if parts.len() != indices.len() || parts.is_empty()) {
            return self.refuse(Diagnostic::error(target.span, "a tile's origin is an index, or a tuple of indices"));
        } else if stands_upright(origin, sides) {
            let error =
                Diagnostic::error(target.span, format!("a tile of {} needs a row and a column", crossed(sides)));
            return Err(self.misfit(error.note("with one index, a tile has one row or one column")));
        }
        let count = indices.len();
        self.require_rank(target, count)?;
        let ExprKind::Param(length) = view.length.kind else { unreachable!("a vector's length is a parameter") };
        let length = self.inputs[length.0];
        let is_empty = length.read(&self.leaves).bits == 0;
        self.tile_notes.emptiness.push((length, is_empty));
        if is_empty {
            return Ok(None);
        }

        let (ty, rank) = (view.length.ty, if count > 2 { self.known_rank(target)? } else { count });
        let number = |value| Expr::integer(ty, value);
        let start = Place { buffer: view.buffer, index: view.offset.clone().unwrap_or(number(0)), field: 0 };
        let (sizes, origin) = ([number(1), number(1)], [number(0), number(0)]);
        let mut window = Window { start, matrices: number(1), sizes, matrix: number(0), origin, starts_inside: false };
        for (position, index) in indices.into_iter().enumerate() {
            let along = Measure::of_index(position, count, rank);
            let bound = self.size(target, along)?;
            if let Some(axis) = (position + 2).checked_sub(count) {
                let along = if count == 1 { along } else { [Measure::Rows, Measure::Cols][axis] };
                self.check_overlap(target, &index, &bound, sides[axis], along);
                (window.origin[axis], window.sizes[axis]) = (index.convert(ty), bound);
                continue;
            }
            if target.is_checked {
                let failure = Failure::Index { name: target.name.clone(), along, position };
                self.check_index(&index, &bound, failure, target.span);
            }
            let outer = Expr::op(Op::Mul, [window.matrix, bound.clone()]);
            window.matrix =
                if position == 0 { index.convert(ty) } else { Expr::op(Op::Add, [outer, index.convert(ty)]) };
            window.matrices = Expr::op(Op::Mul, [window.matrices, bound]);
        }
        self.note_stride(view, &window.sizes[1]);
        self.mark_access(view, &target.name, target.span);
        Ok(Some(window))
    }

    fn check_overlap(&mut self, target: &Target, origin: &Expr, size: &Expr, side: u32, along: Measure) {
        let wider = origin.ty.wider(size.ty).expect("of two index types, one holds the other");
        let [wide_origin, wide_size] = [origin, size].map(|own| own.clone().convert(wider));
        let too_early = Expr::integer(wider, -i64::from(side));
        // Such a tile is harmless, and the library counts on that. In the user's code it is surely a mistake.
        let is_checked = target.is_checked && !target.span.is_library();
        for pair in [[too_early, wide_origin.clone()], [wide_origin, wide_size]].into_iter().filter(|_| is_checked) {
            let failure = Failure::Outside { name: target.name.clone(), along, side };
            self.check(Expr::op(Op::Lt, pair), failure, target.span, vec![origin.clone(), size.clone()]);
        }
    }
}
