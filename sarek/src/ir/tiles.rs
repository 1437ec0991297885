//! The level of the IR above threads, where a block is one logical thread and a value may be a whole tile.
//!
//! A tile has one type of scalar, so a tile of tuples is several tiles here. An operation declares the tiles that it
//! sets, unless they are mutable.

use serde::{Deserialize, Serialize};

use super::{Block, Expr, Kernel, Place, Stmt, TileId, VarId, each_statement};
use crate::ScalarType;

/// Rows and columns, which are powers of two.
pub type Sides = [u32; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tile {
    pub name: String,
    pub ty: ScalarType,
    pub sides: Sides,
    pub mutable: bool,
}

/// What a launch asks for in place of the compiler's own choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub warps: Option<u32>,
    pub stages: Option<u32>,
}

/// Where a tile lies in a vector, which is seen as a stack of matrices. Its integers all have one type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    /// The vector's first element.
    pub start: Place,
    pub matrices: Expr,
    pub sizes: [Expr; 2],
    /// It has been checked against `matrices`.
    pub matrix: Expr,
    /// The tile may overhang on any side.
    pub origin: [Expr; 2],
    /// Proved: it overhangs neither the top nor the left.
    pub starts_inside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Folding {
    /// Along this axis, whose side becomes 1.
    Reduce(usize),
    /// Along each row.
    Scan,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fold {
    pub folding: Folding,
    pub outs: Vec<TileId>,
    pub ins: Vec<TileId>,
    /// It is combined with each line's first element, if there is one.
    pub start: Vec<Expr>,
    /// Its arguments are the scalars of the earlier value, and then those of the later one.
    pub body: Block,
    /// Proved: the order of its two arguments does not matter.
    pub commutes: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Product {
    pub out: TileId,
    pub left: TileId,
    pub right: TileId,
    pub add: Option<TileId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TileOp {
    Load {
        out: TileId,
        window: Window,
        pad: Expr,
    },
    Store {
        window: Window,
        value: TileId,
        /// It adds atomically.
        adds: bool,
    },
    Copy {
        out: TileId,
        from: TileId,
    },
    Transpose {
        out: TileId,
        from: TileId,
    },
    Product(Product),
    /// Runs `body` for each element. Its arguments are the elements of `ins`, whose sides of 1 stretch.
    Map {
        sides: Sides,
        outs: Vec<TileId>,
        ins: Vec<TileId>,
        body: Block,
    },
    Fold(Fold),
    /// Declares a variable with the element at this row and column.
    Element {
        out: VarId,
        tile: TileId,
        at: [Expr; 2],
    },

    /// This and the next two stand only at the top level of a body. It declares the argument with this number.
    Argument(VarId, usize),
    /// Declares the element's place along an axis, which has this side.
    Coordinate {
        out: VarId,
        axis: usize,
        side: u32,
    },
    Result(usize, Expr),
}

impl Tile {
    pub fn elements(&self) -> u32 {
        self.sides[0] * self.sides[1]
    }

    pub fn bytes(&self) -> u32 {
        self.elements() * self.ty.bytes() as u32
    }
}

/// The type in which products of this type are added up.
pub fn total_type(operand: ScalarType) -> ScalarType {
    match operand.bits() {
        32.. => operand,
        _ if operand.is_float() => ScalarType::F32,
        _ => ScalarType::I32,
    }
}

/// Writes each of these methods twice, for shared and for unique references.
macro_rules! parts {
    ($exprs:ident, $body:ident, $window:ident, $declared:ident, $ins:ident, $iter:ident $(, $unique:tt)?) => {
        pub(super) fn $exprs(&$($unique)? self) -> Vec<&$($unique)? Expr> {
            fn of_window(Window { start, matrices, sizes, matrix, origin, .. }: &$($unique)? Window) -> Vec<&$($unique)? Expr> {
                [&$($unique)? start.index, matrices, matrix].into_iter().chain(sizes).chain(origin).collect()
            }
            match self {
                TileOp::Load { window, pad, .. } => of_window(window).into_iter().chain([pad]).collect(),
                TileOp::Store { window, .. } => of_window(window),
                TileOp::Fold(Fold { start, .. }) => start.$iter().collect(),
                TileOp::Element { at, .. } => at.$iter().collect(),
                TileOp::Result(_, value) => vec![value],
                TileOp::Copy { .. } | TileOp::Transpose { .. } | TileOp::Product(_) | TileOp::Map { .. } => vec![],
                TileOp::Argument(..) | TileOp::Coordinate { .. } => vec![],
            }
        }

        /// The code that it runs for each element.
        pub fn $body(&$($unique)? self) -> Option<&$($unique)? Block> {
            let (TileOp::Map { body, .. } | TileOp::Fold(Fold { body, .. })) = self else { return None };
            Some(body)
        }

        pub fn $window(&$($unique)? self) -> Option<&$($unique)? Window> {
            let (TileOp::Load { window, .. } | TileOp::Store { window, .. }) = self else { return None };
            Some(window)
        }

        pub(super) fn $declared(&$($unique)? self) -> Option<&$($unique)? VarId> {
            let (TileOp::Element { out, .. } | TileOp::Argument(out, _) | TileOp::Coordinate { out, .. }) = self else {
                return None;
            };
            Some(out)
        }

        /// The tiles that it reads.
        pub fn $ins(&$($unique)? self) -> Vec<&$($unique)? TileId> {
            match self {
                TileOp::Store { value: tile, .. }
                | TileOp::Copy { from: tile, .. }
                | TileOp::Transpose { from: tile, .. }
                | TileOp::Element { tile, .. } => vec![tile],
                TileOp::Product(Product { left, right, add, .. }) => [left, right].into_iter().chain(add).collect(),
                TileOp::Map { ins, .. } | TileOp::Fold(Fold { ins, .. }) => ins.$iter().collect(),
                TileOp::Load { .. } | TileOp::Argument(..) | TileOp::Coordinate { .. } | TileOp::Result(..) => vec![],
            }
        }
    };
}

impl TileOp {
    parts!(exprs, body, window, declaration, ins, iter);
    parts!(exprs_mut, body_mut, window_mut, declaration_mut, ins_mut, iter_mut, mut);

    /// The tiles that it sets.
    pub fn outs(&self) -> &[TileId] {
        match self {
            TileOp::Load { out, .. }
            | TileOp::Copy { out, .. }
            | TileOp::Transpose { out, .. }
            | TileOp::Product(Product { out, .. }) => std::slice::from_ref(out),
            TileOp::Map { outs, .. } | TileOp::Fold(Fold { outs, .. }) => outs,
            TileOp::Store { .. } | TileOp::Element { .. } => &[],
            TileOp::Argument(..) | TileOp::Coordinate { .. } | TileOp::Result(..) => &[],
        }
    }
}

impl Stmt {
    pub fn tile_op(&self) -> Option<&TileOp> {
        if let Stmt::Tile(_, op) = self { Some(op) } else { None }
    }
}

/// The operations in some statements and in those inside them, in order.
pub fn tile_ops(block: &[Stmt]) -> Vec<&TileOp> {
    let mut all = vec![];
    each_statement(block, &mut |stmt| all.extend(stmt.tile_op()));
    all
}

impl Kernel {
    pub fn has_tiles(&self) -> bool {
        !self.tiles.is_empty()
    }

    pub fn declare_tile(&mut self, name: &str, ty: ScalarType, sides: Sides, mutable: bool) -> TileId {
        self.tiles.push(Tile { name: name.into(), ty, sides, mutable });
        TileId(self.tiles.len() - 1)
    }

    /// Makes ordinary statements of a copy of an operation's body. `result` gives the statement that takes each result.
    pub fn instantiate(
        &mut self,
        body: &Block,
        arguments: &[Expr],
        coordinates: &[Expr],
        mut result: impl FnMut(usize, Expr) -> Stmt,
    ) -> Block {
        let mut copy = body.clone();
        self.rename(&mut copy);
        let plain = |stmt: Stmt| match stmt.tile_op() {
            Some(TileOp::Argument(out, number)) => Stmt::Let(*out, arguments[*number].clone()),
            Some(TileOp::Coordinate { out, axis, .. }) => Stmt::Let(*out, coordinates[*axis].clone()),
            Some(TileOp::Result(number, value)) => result(*number, value.clone()),
            _ => stmt,
        };
        copy.into_iter().map(plain).collect()
    }
}
