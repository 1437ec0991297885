//! Spells out the operations on tiles as accesses to arrays.
//!
//! What is left of them is a `Map` that has no tiles, which is a cover, a `Copy`, and a `Product` that adds in place.

use std::collections::BTreeSet;

use sarek::Scalar;
use sarek::ScalarType::{self, I32};
use sarek::ir::tiles::{Fold, Folding, Product, Sides, TileOp, Window, total_type};
use sarek::ir::{Atomic, Block, Buffer, BufferId, Expr, Kernel, Place, SiteId, Space, Stmt, TileId};
use sarek::layout::Layout;
use sarek::scalar::Op;

struct Spelling {
    kernel: Kernel,
    /// The buffers of the tiles follow the kernel's own, in their order.
    first_tile: usize,
    site: SiteId,
    /// The local arrays that the scalar code writes. Every element must see the one copy.
    common: BTreeSet<BufferId>,
}

type At = [Expr; 2];

fn int(value: u32) -> Expr {
    Expr::integer(I32, value.into())
}

fn binary(op: Op, left: &Expr, right: Expr) -> Expr {
    Expr::op(op, [left.clone(), right])
}

/// The same place, but for its position along one axis.
fn moved(at: &At, axis: usize, change: impl FnOnce(&Expr) -> Expr) -> At {
    let mut moved = at.clone();
    moved[axis] = change(&at[axis]);
    moved
}

pub fn on_arrays(kernel: &Kernel) -> Kernel {
    let (first_tile, site, common) = (kernel.buffers.len(), SiteId(0), BTreeSet::new());
    let mut spelling = Spelling { kernel: kernel.clone(), first_tile, site, common };
    let body = spelling.block(&kernel.body);
    let Spelling { mut kernel, common, .. } = spelling;
    for buffer in common {
        if let Space::Local(length) = kernel[buffer].space {
            kernel.buffers[buffer.0].space = Space::Shared(length);
        }
    }
    let arrays = kernel
        .tiles
        .iter()
        .map(|tile| Buffer::new(&tile.name, Layout::Scalar(tile.ty), Space::Shared(tile.elements())));
    kernel.buffers.extend(arrays.collect::<Vec<_>>());
    Kernel { body, ..kernel }
}

impl Spelling {
    fn block(&mut self, block: &[Stmt]) -> Block {
        let mut out = vec![];
        for stmt in block {
            if let Stmt::Tile(site, op) = stmt {
                self.site = *site;
                self.operation(op, &mut out);
                continue;
            }
            self.common.extend(stmt.targets().iter().map(|place| place.buffer));
            let mut copy = stmt.clone();
            copy.blocks_mut().into_iter().for_each(|inner| *inner = self.block(inner));
            out.push(copy);
        }
        out
    }

    /// A side of 1 stretches.
    fn place(&self, tile: TileId, [row, column]: &At) -> Place {
        let [rows, columns] = self.kernel[tile].sides;
        let start = if rows > 1 { binary(Op::Mul, row, int(columns)) } else { int(0) };
        let index = if columns > 1 { binary(Op::Add, &start, column.clone()) } else { start };
        Place { buffer: BufferId(self.first_tile + tile.0), index, field: 0 }
    }

    fn read(&self, tile: TileId, at: &At) -> Expr {
        self.place(tile, at).load(self.kernel[tile].ty)
    }

    fn read_all(&self, tiles: &[TileId], at: &At) -> Vec<Expr> {
        tiles.iter().map(|tile| self.read(*tile, at)).collect()
    }

    fn statement(&self, op: TileOp) -> Stmt {
        Stmt::Tile(self.site, Box::new(op))
    }

    fn cover(&mut self, sides: Sides, element: impl FnOnce(&mut Self, &At) -> Block) -> Stmt {
        let variables = ["row", "column"].map(|name| self.kernel.declare(name, I32, false));
        let place =
            (0..2).map(|axis| self.statement(TileOp::Coordinate { out: variables[axis], axis, side: sides[axis] }));
        let (mut body, at): (Block, _) = (place.collect(), variables.map(|own| self.kernel.read(own)));
        body.extend(element(self, &at));
        self.statement(TileOp::Map { sides, outs: vec![], ins: vec![], body })
    }

    fn fill(&mut self, tile: TileId, element: impl FnOnce(&Self, &At) -> Expr) -> Stmt {
        self.cover(self.kernel[tile].sides, |this, at| vec![Stmt::Store(this.place(tile, at), element(this, at))])
    }

    fn call(&mut self, body: &Block, arguments: &[Expr], outs: &[TileId], at: &At) -> Block {
        let places: Vec<_> = outs.iter().map(|tile| self.place(*tile, at)).collect();
        self.kernel.instantiate(body, arguments, at, |number, value| Stmt::Store(places[number].clone(), value))
    }

    fn operation(&mut self, op: &TileOp, out: &mut Block) {
        let stmt = match op {
            TileOp::Load { out, window, pad } => self.cover(self.kernel[*out].sides, |this, at| {
                let ((condition, source), place) = (in_vector(window, at), this.place(*out, at));
                let then = vec![Stmt::Store(place.clone(), source.load(pad.ty))];
                vec![Stmt::If { condition, then, otherwise: vec![Stmt::Store(place, pad.clone())] }]
            }),
            TileOp::Store { window, value, adds } => self.cover(self.kernel[*value].sides, |this, at| {
                let ((is_inside, place), value) = (in_vector(window, at), this.read(*value, at));
                let old = this.kernel.declare("old", value.ty, false);
                let store = match adds {
                    true => Stmt::Atomic { old, operation: Atomic::Add, place, operands: vec![value] },
                    false => Stmt::Store(place, value),
                };
                vec![Stmt::when(is_inside, vec![store])]
            }),
            TileOp::Copy { out, from } if out == from => return,
            TileOp::Copy { .. } => self.statement(op.clone()),
            TileOp::Transpose { out, from } => {
                self.fill(*out, |this, [row, column]| this.read(*from, &[column.clone(), row.clone()]))
            }
            TileOp::Product(product) => self.product(product, out),
            TileOp::Map { sides, outs, ins, body } => {
                self.cover(*sides, |this, at| this.call(body, &this.read_all(ins, at), outs, at))
            }
            TileOp::Fold(fold) => self.fold(fold, out),
            TileOp::Element { out, tile, at } => Stmt::Let(*out, self.read(*tile, at)),
            TileOp::Argument(..) | TileOp::Coordinate { .. } | TileOp::Result(..) => {
                unreachable!("it is outside a body")
            }
        };
        out.push(stmt);
    }

    fn product(&mut self, Product { out: total, left, right, add }: &Product, out: &mut Block) -> Stmt {
        let ty: ScalarType = total_type(self.kernel[*left].ty);
        let [left, right] = [*left, *right].map(|tile| {
            if self.kernel[tile].ty == ty {
                return tile;
            }
            let wide = self.kernel.declare_tile("operand", ty, self.kernel[tile].sides, false);
            out.push(self.fill(wide, |this, at| this.read(tile, at).convert(ty)));
            wide
        });
        match add {
            Some(from) => self.operation(&TileOp::Copy { out: *total, from: *from }, out),
            None => out.push(self.fill(*total, |_, _| Scalar::zero(ty).into())),
        }
        self.statement(TileOp::Product(Product { out: *total, left, right, add: Some(*total) }))
    }

    /// Gives its last statement.
    fn fold(&mut self, fold: &Fold, out: &mut Block) -> Stmt {
        let (mut tiles, mut sides) = (fold.ins.clone(), self.kernel[fold.ins[0]].sides);
        let axis = if let Folding::Reduce(axis) = fold.folding { axis } else { 1 };
        for round in 0..sides[axis].ilog2() {
            sides[axis] >>= u32::from(fold.folding != Folding::Scan);
            let next: Vec<_> = tiles
                .iter()
                .map(|tile| self.kernel.declare_tile("folded", self.kernel[*tile].ty, sides, false))
                .collect();
            out.push(self.cover(sides, |this, at| {
                let plus = |at: &At, distance: u32| moved(at, axis, |own| binary(Op::Add, own, int(distance)));
                let doubled = moved(at, axis, |own| binary(Op::Mul, own, int(2)));
                let pair = match fold.folding {
                    Folding::Reduce(_) if fold.commutes => [at.clone(), plus(at, sides[axis])],
                    Folding::Reduce(_) => [doubled.clone(), plus(&doubled, 1)],
                    Folding::Scan => [moved(at, axis, |own| binary(Op::Sub, own, int(1 << round))), at.clone()],
                };
                let then = this.call(&fold.body, &pair.map(|own| this.read_all(&tiles, &own)).concat(), &next, at);
                if fold.folding != Folding::Scan {
                    return then;
                }
                let otherwise =
                    next.iter().zip(&tiles).map(|(to, from)| Stmt::Store(this.place(*to, at), this.read(*from, at)));
                vec![Stmt::If {
                    condition: binary(Op::Ge, &at[axis], int(1 << round)),
                    then,
                    otherwise: otherwise.collect(),
                }]
            }));
            tiles = next;
        }
        self.cover(sides, |this, at| match &fold.start[..] {
            [] => fold
                .outs
                .iter()
                .zip(&tiles)
                .map(|(to, from)| Stmt::Store(this.place(*to, at), this.read(*from, at)))
                .collect(),
            start => this.call(&fold.body, &[start, &this.read_all(&tiles, at)].concat(), &fold.outs, at),
        })
    }
}

/// Whether an element of a tile is inside its vector, and its place there.
fn in_vector(Window { start, sizes, matrix, origin, .. }: &Window, at: &At) -> (Expr, Place) {
    let [row, column] = [0, 1].map(|axis| binary(Op::Add, &origin[axis], at[axis].clone().convert(matrix.ty)));
    let is_inside = binary(Op::Below, &row, sizes[0].clone()).and(binary(Op::Below, &column, sizes[1].clone()));
    let row_start =
        binary(Op::Mul, &binary(Op::Add, &binary(Op::Mul, matrix, sizes[0].clone()), row), sizes[1].clone());
    (is_inside, Place { index: binary(Op::Add, &binary(Op::Add, &start.index, row_start), column), ..start.clone() })
}
