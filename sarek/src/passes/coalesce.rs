//! Removes the copies of tiles that reading and setting a mutable have made.

use std::slice::from_ref;

use crate::ir::tiles::{Product, TileOp, tile_ops};
use crate::ir::{Block, Kernel, Stmt, TileId, each_statement_mut};

pub fn coalesce_tiles(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    coalesce(kernel, &mut body);
    kernel.body = body;
}

fn reads(stmt: &Stmt, tile: TileId) -> bool {
    tile_ops(from_ref(stmt)).iter().any(|op| op.ins().contains(&&tile))
}

fn sets(stmt: &Stmt, tile: TileId) -> bool {
    tile_ops(from_ref(stmt)).iter().any(|op| op.outs().contains(&tile))
}

fn as_copy(stmt: &Stmt) -> Option<(TileId, TileId)> {
    if let TileOp::Copy { out, from } = stmt.tile_op()? { Some((*out, *from)) } else { None }
}

fn coalesce(kernel: &Kernel, block: &mut Block) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| coalesce(kernel, inner));
    for at in (0..block.len()).rev() {
        if let Some((copy, mutable)) = as_copy(&block[at]).filter(|(out, _)| !kernel[*out].mutable)
            && read_directly(&mut block[at + 1..], copy, mutable)
        {
            block.remove(at);
        }
    }
    for at in (1..block.len()).rev() {
        if let Some((mutable, value)) = as_copy(&block[at]).filter(|(_, from)| !kernel[*from].mutable)
            && !block[at + 1..].iter().any(|stmt| reads(stmt, value))
            && set_directly(&mut block[at - 1], value, mutable)
        {
            block.remove(at);
        }
    }
}

/// Makes the statements read a mutable in place of its copy, unless it changes before the last of them does.
fn read_directly(later: &mut [Stmt], copy: TileId, mutable: TileId) -> bool {
    let readers = later.iter().rposition(|stmt| reads(stmt, copy)).map_or(0, |last| last + 1);
    if later[..readers].iter().any(|stmt| sets(stmt, mutable)) {
        return false;
    }
    each_statement_mut(&mut later[..readers], &mut |stmt| {
        if let Stmt::Tile(_, op) = stmt {
            op.ins_mut().into_iter().filter(|tile| **tile == copy).for_each(|tile| *tile = mutable);
        }
    });
    true
}

/// Makes an operation put its value straight into a mutable, if it can do that while it reads the mutable.
fn set_directly(stmt: &mut Stmt, value: TileId, mutable: TileId) -> bool {
    let Stmt::Tile(_, op) = stmt else { return false };
    match &mut **op {
        TileOp::Product(Product { out, left, right, .. }) if *out == value && ![*left, *right].contains(&mutable) => {
            *out = mutable
        }
        TileOp::Map { outs, .. } if outs[..] == [value] => outs[0] = mutable,
        _ => return false,
    }
    true
}
