//! A kernel's operations on whole tiles, in order, each with the loops around it.

use std::ops::Range;

use crate::ir::tiles::{Product, TileOp};
use crate::ir::{SiteId, Stmt, TileId};

#[derive(Clone)]
pub(super) struct Step<'a> {
    pub site: SiteId,
    pub op: &'a TileOp,
    /// The outermost comes first.
    pub loops: Vec<&'a Stmt>,
    /// The branches and loops around it.
    pub enclosing: Vec<&'a Stmt>,
}

pub(super) struct Survey<'a> {
    pub steps: Vec<Step<'a>>,
}

impl<'a> Step<'a> {
    pub fn is_within(&self, stmt: &Stmt) -> bool {
        self.enclosing.iter().any(|own| std::ptr::eq(*own, stmt))
    }

    /// The `for` loop that runs it once on every trip.
    pub fn own_loop(&self) -> Option<&'a Stmt> {
        self.enclosing.last().copied().filter(|own| matches!(own, Stmt::For(_)))
    }
}

impl<'a> Survey<'a> {
    pub fn new(body: &'a [Stmt]) -> Survey<'a> {
        let mut survey = Survey { steps: vec![] };
        survey.add(body, &mut vec![]);
        survey
    }

    fn add(&mut self, block: &'a [Stmt], enclosing: &mut Vec<&'a Stmt>) {
        for stmt in block {
            if let Stmt::Tile(site, op) = stmt {
                let loops = enclosing.iter().copied().filter(|own| own.is_loop()).collect();
                self.steps.push(Step { site: *site, op, loops, enclosing: enclosing.clone() });
                continue;
            }
            enclosing.push(stmt);
            stmt.blocks().into_iter().for_each(|inner| self.add(inner, enclosing));
            enclosing.pop();
        }
    }

    pub fn products(&self) -> impl Iterator<Item = (&Step<'a>, &'a Product)> {
        self.steps.iter().filter_map(|step| if let TileOp::Product(own) = step.op { Some((step, own)) } else { None })
    }

    /// The first operation that sets a tile.
    pub fn maker(&self, tile: TileId) -> &Step<'a> {
        self.steps.iter().find(|step| step.op.outs().contains(&tile)).expect("every tile is set")
    }

    /// The tile that this one is made from by transposing, and whether the transposes are odd in number.
    pub fn untransposed(&self, tile: TileId) -> (TileId, bool) {
        let TileOp::Transpose { from, .. } = self.maker(tile).op else { return (tile, false) };
        let (root, is_transposed) = self.untransposed(*from);
        (root, !is_transposed)
    }

    /// Whether an operation reads a tile, or a transpose of it.
    pub fn reads(&self, op: &TileOp, tile: TileId) -> bool {
        op.ins().into_iter().any(|own| self.untransposed(*own).0 == tile)
    }

    /// The numbers of the steps inside a statement.
    pub fn extent(&self, stmt: &Stmt) -> Range<usize> {
        let first = self.steps.iter().position(|step| step.is_within(stmt)).unwrap_or(0);
        first..first + self.steps.iter().filter(|step| step.is_within(stmt)).count()
    }
}
