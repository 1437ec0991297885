//! Lowering of the built-ins on tiles. Their shapes are checked here, since they are known only at launch.

mod functions;
mod printing;
mod values;
mod windows;

use super::node::Frame;
use super::staged::Staged;
use super::{Failure, Input, Lowered, Lowering, Marked, Refusal};
use crate::builtins::{DeviceAction, TileAction};
use crate::ir::tiles::{Product, Sides, TileOp, total_type};
use crate::ir::{Expr, ExprKind, Position, Stmt, TileId, each_statement_mut};
use crate::tree::{Call, Node};
use crate::types::Head;
use crate::{Diagnostic, ScalarType, Span, limits};

/// What lowering has learnt that matters only to a kernel on tiles.
#[derive(Default)]
pub(super) struct TileNotes {
    /// The first operation on tiles, and the first thing that only a kernel of threads may do.
    first_use: Option<Span>,
    threads: Option<Diagnostic>,
    /// The lengths of the vectors that tiles lie in, each with whether it is 0.
    pub emptiness: Vec<(Input, bool)>,
}

fn crossed([rows, columns]: Sides) -> String {
    format!("{rows} × {columns}")
}

impl Lowering<'_> {
    pub(super) fn tile_call(
        &mut self,
        action: TileAction,
        call: &Call,
        node: &Node,
        frame: &mut Frame,
    ) -> Lowered<Staged> {
        let span = node.span;
        self.note_effect("work on tiles", span);
        self.tile_notes.first_use.get_or_insert(span);
        let values = Staged::Tuple(self.operands(&call.arguments, frame)?.into());
        let values = self.settle_all(values, "operand");
        let (mut given, mut nodes, mut labelled) = (vec![], vec![], None);
        for (number, (argument, label)) in call.arguments.iter().zip(&call.labels).enumerate() {
            if frame.type_of(argument).parts(Head::Tile).is_some() && values.part(number).tiles().is_empty() {
                return self
                    .refuse(Diagnostic::error(argument.span, "a tile's elements must hold at least one number"));
            } else if label.is_some() {
                labelled = Some(values.part(number));
            } else {
                given.push(values.part(number));
                nodes.push(argument);
            }
        }

        match action {
            TileAction::Load => {
                let (target, sides) =
                    (self.target(given[0].clone(), nodes[0], span)?, self.sides(&given[2], nodes[2])?);
                self.load_tile(&target, &given[1], sides, labelled)
            }
            TileAction::Store { adds } => {
                let target = self.target(given[0].clone(), nodes[0], span)?;
                self.store_tile(&target, &given[1], &given[2], adds).map(|()| Staged::unit())
            }
            TileAction::Make => self.sides(&given[0], nodes[0]).and_then(|sides| self.filled(sides, &given[1], span)),
            TileAction::Init => {
                let sides = self.sides(&given[0], nodes[0])?;
                self.map_tiles(sides, &[], span, |this, place, _| {
                    this.apply(given[1].clone(), vec![Staged::Tuple(place.into())], span)
                })
            }
            TileAction::Map | TileAction::MapWithPlace => {
                let sides = self.common_sides(&given[1..], &nodes[1..], span)?;
                self.map_tiles(sides, &given[1..], span, |this, place, elements| {
                    let place = place.into_iter().filter(|_| action == TileAction::MapWithPlace);
                    this.apply(given[0].clone(), place.chain(elements).collect(), span)
                })
            }
            TileAction::Fold(folding) => self.fold_tile(folding, &given[0], Some(&given[1]), &given[2], span),
            TileAction::Reduce => self.reduce_tile(&given[0], &given[1], &given[2], span),
            TileAction::Transpose => Ok(self.transposed(&given[0], span)),
            TileAction::Product => {
                let result = frame.type_of(node).parts(Head::Tile).and_then(|parts| parts[0].scalar());
                let operands = [0, 1].map(|number| (given[number].tiles()[0], nodes[number].span));
                self.product(operands, labelled.map(|add| add.tiles()[0]), result, span)
            }
        }
    }

    fn emit_tile_op(&mut self, op: TileOp, span: Span) {
        let site = self.site(Failure::Tiles, span);
        self.emit(Stmt::Tile(site, Box::new(op)));
    }

    fn new_tile(&mut self, ty: ScalarType, sides: Sides) -> TileId {
        self.kernel.declare_tile(values::UNNAMED, ty, sides, false)
    }

    fn sides_of(&self, tile: &Staged) -> Sides {
        self.kernel[tile.tiles()[0]].sides
    }

    /// Other arguments might give other shapes, so this does not refuse the kernel's definition.
    fn misfit(&self, error: Diagnostic) -> Refusal {
        let error = error.called_from(self.inner_calls());
        if self.pinned.is_empty() { Refusal::Always(error) } else { Refusal::AtThisSize(error) }
    }

    fn sides(&mut self, given: &Staged, node: &Node) -> Lowered<Sides> {
        let known: Option<Vec<_>> = given.scalars().iter().map(|side| Some(self.pin(side)?.to_i64())).collect();
        let Some(&[rows, columns]) = known.as_deref() else {
            let error = Diagnostic::error(node.span, "a tile's sides must be known at launch");
            return self.refuse(error.note("they may use constants, arguments and lengths"));
        };
        if rows < 1 || columns < 1 || (rows * columns).count_ones() != 1 {
            let message = format!("a tile's sides must be powers of two, and these are {rows} × {columns}");
            let advice = "round them up: a tile may overhang its vector";
            return Err(self.misfit(Diagnostic::error(node.span, message).note(advice)));
        }
        self.within_limit([rows as u32, columns as u32], node.span)
    }

    fn within_limit(&self, sides: Sides, span: Span) -> Lowered<Sides> {
        let limit = limits::TILE_ELEMENTS;
        if u64::from(sides[0]) * u64::from(sides[1]) <= limit {
            return Ok(sides);
        }
        let message = format!("a tile of {} is too large: the limit on any device is {limit} elements", crossed(sides));
        Err(self.misfit(Diagnostic::error(span, message)))
    }

    /// The sides to which some tiles stretch.
    fn common_sides(&self, tiles: &[Staged], nodes: &[&Node], span: Span) -> Lowered<Sides> {
        let all: Vec<_> = tiles.iter().map(|tile| self.sides_of(tile)).collect();
        let common = [0, 1].map(|axis| all.iter().map(|sides| sides[axis]).fold(1, u32::max));
        if all.iter().all(|sides| (0..2).all(|axis| sides[axis] == common[axis] || sides[axis] == 1)) {
            return self.within_limit(common, span);
        }
        let shapes: Vec<_> = all.iter().copied().map(crossed).collect();
        let error = Diagnostic::error(span, format!("tiles of {} do not fit each other", shapes.join(" and ")));
        let error = nodes.iter().zip(&shapes).fold(error, |error, (node, shape)| error.label(node.span, shape));
        Err(self.misfit(error.note("their sides must be equal, or 1")))
    }

    fn transposed(&mut self, tile: &Staged, span: Span) -> Staged {
        tile.map_leaves(&mut |part| {
            let (from, [rows, columns]) = (part.tiles()[0], self.sides_of(part));
            let out = self.new_tile(self.kernel[from].ty, [columns, rows]);
            self.emit_tile_op(TileOp::Transpose { out, from }, span);
            Staged::Tile(out)
        })
    }

    fn product(
        &mut self,
        [(left, left_span), (right, right_span)]: [(TileId, Span); 2],
        add: Option<TileId>,
        result: Option<ScalarType>,
        span: Span,
    ) -> Lowered<Staged> {
        let (ty, [a, b]) = (self.kernel[left].ty, [left, right].map(|tile| self.kernel[tile].sides));
        if let Some(result) = result.filter(|result| *result != total_type(ty)) {
            let message = format!("a product of `{ty}` gives `{}`, and `{result}` is needed here", total_type(ty));
            let error =
                Diagnostic::error(span, message).note("annotate the types of the vectors or tiles that it uses");
            return Err(Refusal::AtThisSize(error.called_from(self.inner_calls())));
        } else if a[1] != b[0] {
            let message = format!("a tile of {} cannot be multiplied by one of {}", crossed(a), crossed(b));
            let error = Diagnostic::error(span, message).label(left_span, crossed(a)).label(right_span, crossed(b));
            return Err(self.misfit(error.note("the first must have as many columns as the second has rows")));
        }
        let sides = self.within_limit([a[0], b[1]], span)?;
        if let Some(other) = add.map(|add| self.kernel[add].sides).filter(|other| *other != sides) {
            let message = format!("this product is {}, and `~add` is {}", crossed(sides), crossed(other));
            return Err(self.misfit(Diagnostic::error(span, message)));
        }
        let out = self.new_tile(total_type(ty), sides);
        self.mark(Marked::Product(2 * u64::from(a[0] * a[1]) * u64::from(b[1]), ty), span, None);
        self.emit_tile_op(TileOp::Product(Product { out, left, right, add }), span);
        Ok(Staged::Tile(out))
    }

    /// Notes a built-in that a kernel on tiles may not use.
    pub(super) fn note_threads(&mut self, action: DeviceAction, span: Span) {
        use DeviceAction::*;
        let what = match action {
            Position(self::Position::Block | self::Position::GridSize, _) => return,
            Position(self::Position::BlockSize, _) => "ask for its block's size",
            Position(..) | GlobalId64 | Rank | Lane => "ask for a thread's position",
            Together | Ballot | MatchByte | Shuffle | Barrier | Fence { .. } => "work with single threads",
            Shared => "have a `shared` array",
            Atomic(_) | Return | Local | MapWords | FromIndices | RequireIndex | RequireOnAxis | RequireNear
            | RequireKey => return,
        };
        let error = Diagnostic::error(span, format!("a kernel that uses tiles cannot {what}"));
        let error = error.called_from(self.inner_calls());
        self.tile_notes.threads.get_or_insert(error);
    }

    /// Makes a kernel that has used tiles into one thread in each block.
    pub(super) fn conclude_tiles(&mut self) -> Lowered<()> {
        let Some(first_use) = self.tile_notes.first_use else { return Ok(()) };
        let native = self
            .native_spans
            .first()
            .map(|span| Diagnostic::error(*span, "a kernel that uses tiles cannot have native code"));
        if let Some(error) = self.tile_notes.threads.take().or(native) {
            let why = "the compiler decides what each thread does; the block's position is `block_idx_x`";
            return Err(error.label(first_use, "it uses a tile here").note(why).into());
        }
        (self.kernel.block, self.kernel.overrides) = ([1; 3], self.options.overrides);
        // `printf` has asked for the thread's position, to order its lines.
        each_statement_mut(&mut self.statements, &mut |stmt| {
            for expr in stmt.exprs_mut() {
                expr.each_mut(&mut |part| {
                    if matches!(part.kind, ExprKind::Position(Position::Thread, _)) {
                        *part = Expr::integer(ScalarType::I32, 0);
                    }
                });
            }
        });
        Ok(())
    }
}
