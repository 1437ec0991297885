//! The operations on tiles that run a function for each element.

use std::collections::HashMap;

use super::super::staged::Staged;
use super::super::{Lowered, Lowering};
use crate::ScalarType::I32;
use crate::ir::tiles::{Fold, Folding, Sides, TileOp};
use crate::ir::{Block, Effects, Expr, ExprKind, Space, Stmt, TileId, VarId, assigned_in, each_statement};
use crate::scalar::Op;
use crate::{Diagnostic, Span};

impl Lowering<'_> {
    /// `element` is given the row and column, and an element of each tile.
    pub(super) fn map_tiles(
        &mut self,
        sides: Sides,
        tiles: &[Staged],
        span: Span,
        element: impl FnOnce(&mut Self, [Staged; 2], Vec<Staged>) -> Lowered<Staged>,
    ) -> Lowered<Staged> {
        let (body, value) = self.function_body(tiles, span, |this, elements| {
            let place = [0, 1].map(|axis| {
                let out = this.kernel.declare(["row", "column"][axis], I32, false);
                this.emit_tile_op(TileOp::Coordinate { out, axis, side: sides[axis] }, span);
                Staged::Scalar(this.kernel.read(out))
            });
            element(this, place, elements)
        })?;
        let result = self.tiles_like(&value, sides);
        let (outs, ins) = (result.tiles(), tiles.iter().flat_map(Staged::tiles).collect());
        self.emit_tile_op(TileOp::Map { sides, outs, ins, body }, span);
        Ok(result)
    }

    pub(super) fn filled(&mut self, sides: Sides, value: &Staged, span: Span) -> Lowered<Staged> {
        self.map_tiles(sides, &[], span, |_, _, _| Ok(value.clone()))
    }

    pub(super) fn fold_tile(
        &mut self,
        folding: Folding,
        combine: &Staged,
        start: Option<&Staged>,
        tile: &Staged,
        span: Span,
    ) -> Lowered<Staged> {
        let both = [tile.clone(), tile.clone()];
        let (body, value) = self.function_body(&both, span, |this, pair| this.apply(combine.clone(), pair, span))?;
        let mut sides = self.sides_of(tile);
        if let Folding::Reduce(axis) = folding {
            sides[axis] = 1;
        }
        let (result, ins) = (self.tiles_like(&value, sides), tile.tiles());
        let (start, commutes) = (start.map(Staged::scalars).unwrap_or_default(), commutes(&body, ins.len()));
        self.emit_tile_op(TileOp::Fold(Fold { folding, outs: result.tiles(), ins, start, body, commutes }), span);
        Ok(result)
    }

    pub(super) fn reduce_tile(
        &mut self,
        combine: &Staged,
        start: &Staged,
        tile: &Staged,
        span: Span,
    ) -> Lowered<Staged> {
        let [rows, columns] = self.sides_of(tile);
        let mut rest = tile.clone();
        if rows > 1 && columns > 1 {
            rest = self.fold_tile(Folding::Reduce(1), combine, None, &rest, span)?;
        }
        let total = self.fold_tile(Folding::Reduce(usize::from(rows == 1)), combine, Some(start), &rest, span)?;
        Ok(self.element_of(&total, &[0, 0].map(|place| Expr::integer(I32, place)), span))
    }

    pub(super) fn element_of(&mut self, tile: &Staged, at: &[Expr; 2], span: Span) -> Staged {
        self.scalars_like(tile, span, |tile, out| TileOp::Element { out, tile, at: at.clone() })
    }

    /// Declares a variable for each of a value's tiles, by the operation that `declaration` gives.
    fn scalars_like(
        &mut self,
        tile: &Staged,
        span: Span,
        mut declaration: impl FnMut(TileId, VarId) -> TileOp,
    ) -> Staged {
        tile.map_leaves(&mut |part| {
            let tile = part.tiles()[0];
            let out = self.kernel.declare("element", self.kernel[tile].ty, false);
            self.emit_tile_op(declaration(tile, out), span);
            Staged::Scalar(self.kernel.read(out))
        })
    }

    fn tiles_like(&mut self, value: &Staged, sides: Sides) -> Staged {
        value.map_leaves(&mut |scalar| Staged::Tile(self.new_tile(scalar.clone().into_expr().ty, sides)))
    }

    /// Lowers what is done for one element. `compute` is given an element of each tile.
    fn function_body(
        &mut self,
        tiles: &[Staged],
        span: Span,
        compute: impl FnOnce(&mut Self, Vec<Staged>) -> Lowered<Staged>,
    ) -> Lowered<(Block, Staged)> {
        let outer = (self.kernel.variables.len(), self.kernel.buffers.len());
        let (body, value) = self.nested(|this| {
            let mut numbers = 0..;
            let mut argument = |_, out| TileOp::Argument(out, numbers.next().expect("a range has no end"));
            let elements = tiles.iter().map(|tile| this.scalars_like(tile, span, &mut argument)).collect();
            let value = compute(this, elements)?;
            let results = this.settle_all(value.clone(), "result").scalars();
            results
                .into_iter()
                .enumerate()
                .for_each(|(number, own)| this.emit_tile_op(TileOp::Result(number, own), span));
            Ok(value)
        })?;
        if let Some(effect) = self.side_effect_in(&body, outer) {
            let error = Diagnostic::error(span, format!("a tile's function cannot {effect}"));
            return self.refuse(error.note("it may compute, and read vectors"));
        } else if value.scalars().is_empty() {
            return self.refuse(Diagnostic::error(span, "a tile's elements must hold at least one number"));
        }
        Ok((body, value))
    }

    /// Several threads may compute the same element, so a function must change nothing that outlives it.
    fn side_effect_in(&self, body: &Block, (outer_variables, outer_buffers): (usize, usize)) -> Option<&'static str> {
        let mut found = None;
        each_statement(body, &mut |stmt| {
            let is_outer =
                |buffer: crate::ir::BufferId| buffer.0 < outer_buffers || self.kernel[buffer].space == Space::Vector;
            let effect = match stmt.tile_op() {
                Some(TileOp::Argument(..) | TileOp::Coordinate { .. } | TileOp::Result(..)) => return,
                Some(_) => "work on tiles",
                None if stmt
                    .targets()
                    .iter()
                    .any(|place| self.printing.as_ref().is_some_and(|log| log.buffer == place.buffer)) =>
                {
                    "print"
                }
                None if stmt.targets().iter().any(|place| is_outer(place.buffer)) => "write to a vector or an array",
                None if assigned_in(stmt).iter().any(|variable| variable.0 < outer_variables) => {
                    "set a mutable that is outside it"
                }
                None if stmt.effects().contains(Effects::RETURNS) => "return",
                None => return,
            };
            found.get_or_insert(effect);
        });
        found
    }
}

/// Whether a function of two values, of `scalars` scalars each, is seen to give the same if they are swapped.
fn commutes(body: &Block, scalars: usize) -> bool {
    let mut numbering = Numbering::default();
    let mut results = |turn: usize| {
        let mut results = vec![];
        for stmt in body {
            let (variable, number) = match (stmt, stmt.tile_op()) {
                (Stmt::Mark { .. }, _) => continue,
                (Stmt::Let(variable, value), _) => (variable, numbering.of(value)),
                (_, Some(TileOp::Argument(variable, own))) => {
                    (variable, numbering.named(format!("argument {}", (own + turn) % (2 * scalars))))
                }
                (_, Some(TileOp::Result(_, value))) => {
                    results.push(numbering.of(value));
                    continue;
                }
                _ => return None,
            };
            numbering.variables.insert(*variable, number);
        }
        Some(results)
    };
    results(0).is_some_and(|as_written| Some(as_written) == results(scalars))
}

/// Gives equal numbers to expressions that differ only in the order of commuting operands.
#[derive(Default)]
struct Numbering {
    known: HashMap<String, usize>,
    variables: HashMap<VarId, usize>,
}

impl Numbering {
    fn named(&mut self, name: String) -> usize {
        let next = self.known.len();
        *self.known.entry(name).or_insert(next)
    }

    fn of(&mut self, expr: &Expr) -> usize {
        let mut operands: Vec<_> = expr.children().iter().map(|child| self.of(child)).collect();
        let head = match &expr.kind {
            ExprKind::Var(variable) if let Some(known) = self.variables.get(variable) => return *known,
            ExprKind::Op { op, .. } => {
                if matches!(op, Op::Add | Op::Mul | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ne) {
                    operands.sort();
                }
                format!("{op:?}")
            }
            ExprKind::Load(place) => format!("{:?} {}", place.buffer, place.field),
            other => format!("{other:?}"),
        };
        self.named(format!("{head} {operands:?}"))
    }
}
