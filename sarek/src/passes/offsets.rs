//! Makes a kernel fit for running some of its blocks, on memory that holds only a stretch of each vector.

use crate::ScalarType;
use crate::ir::tiles::TileOp;
use crate::ir::{Expr, ExprKind, GridForm, Kernel, Param, ParamId, Place, Position, Space, Stmt, each_statement_mut};
use crate::scalar::Op;

/// A stretch starts at a multiple of this many elements, so that it is as well aligned as the vector.
pub const STRETCH_ALIGNMENT: u32 = 64;

/// What a parameter that has been added stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offset {
    /// Along this axis, in the whole grid.
    FirstBlock(usize),
    GridSize(usize),
    /// Of the stretch of the vector with this place among the kernel's vectors.
    FirstElement(usize),
}

struct Offsets {
    /// A copy with no body, for its buffers and its sizes.
    kernel: Kernel,
    added: Vec<(Offset, ScalarType)>,
}

/// Gives the new parameters, which follow the others.
pub fn add_offsets(kernel: &mut Kernel) -> Vec<(Offset, ScalarType)> {
    let mut body = std::mem::take(&mut kernel.body);
    let mut offsets = Offsets { kernel: kernel.clone(), added: vec![] };
    each_statement_mut(&mut body, &mut |stmt| {
        stmt.exprs_mut().into_iter().for_each(|expr| offsets.expr(expr));
        if let Stmt::Tile(_, op) = stmt
            && let TileOp::Load { window, .. } = &mut **op
        {
            offsets.place(&mut window.start);
        }
        stmt.targets_mut().into_iter().for_each(|place| offsets.place(place));
    });
    kernel.body = body;
    kernel.params.extend(offsets.added.iter().map(|(offset, ty)| {
        let (name, multiple_of) = match offset {
            Offset::FirstBlock(_) => ("first_block", 1),
            Offset::GridSize(_) => ("all_blocks", 1),
            Offset::FirstElement(_) => ("first_held", STRETCH_ALIGNMENT),
        };
        Param { name: name.into(), ty: *ty, is_size: true, multiple_of }
    }));
    offsets.added
}

impl Offsets {
    fn parameter(&mut self, offset: Offset, ty: ScalarType) -> Expr {
        let position = self.added.iter().position(|own| *own == (offset, ty)).unwrap_or_else(|| {
            self.added.push((offset, ty));
            self.added.len() - 1
        });
        Expr { ty, kind: ExprKind::Param(ParamId(self.kernel.params.len() + position)) }
    }

    fn place(&mut self, place: &mut Place) {
        if self.kernel[place.buffer].space == Space::Vector {
            let first = self.parameter(Offset::FirstElement(self.kernel.vector_number(place.buffer)), place.index.ty);
            place.index = Expr::proved(Op::Sub, place.index.clone(), first);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.children_mut().iter_mut().for_each(|child| self.expr(child));
        let ty = expr.ty;
        match expr.kind {
            ExprKind::Load(ref mut place) => self.place(place),
            ExprKind::Position(Position::GridSize, axis) => *expr = self.parameter(Offset::GridSize(axis), ty),
            ExprKind::Position(Position::Block, axis) => {
                *expr = Expr::proved(Op::Add, expr.clone(), self.parameter(Offset::FirstBlock(axis), ty));
            }
            ExprKind::Position(Position::Global, axis) => {
                let may_wrap = self.kernel.grid == GridForm::Wide || axis > 0;
                let apply = |op, a, b| if may_wrap { Expr::op(op, [a, b]) } else { Expr::proved(op, a, b) };
                let size = Expr::integer(ty, self.kernel.block[axis].into());
                *expr =
                    apply(Op::Add, expr.clone(), apply(Op::Mul, self.parameter(Offset::FirstBlock(axis), ty), size));
            }
            _ => {}
        }
    }
}
