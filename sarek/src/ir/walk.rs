//! The parts of each statement, and ways through the tree of them. No match here has a wildcard, so a new statement
//! must say what it contains.

use std::collections::{BTreeSet, HashMap};

use super::tiles::TileOp;
use super::{Block, Expr, ExprKind, For, Hardened, Kernel, Piece, Place, Stmt, VarId, Warp};

/// Writes each of these methods twice, for shared and for unique references.
macro_rules! parts {
    ($exprs:ident, $blocks:ident, $place:ident, $declared:ident, $body:ident, $iter:ident $(, $unique:tt)?) => {
        /// The expressions of the statement itself, without those of the statements inside it.
        pub fn $exprs(&$($unique)? self) -> Vec<&$($unique)? Expr> {
            match self {
                Stmt::Let(_, value) | Stmt::Assign(_, value) | Stmt::Warp(_, Warp::Ballot(value) | Warp::MatchByte(value)) => vec![value],
                Stmt::Warp(_, Warp::Shuffle { value, source }) => vec![value, source],
                Stmt::Tile(_, op) => op.$exprs(),
                Stmt::Native(pieces) | Stmt::Ptx(_, pieces) => pieces
                    .$iter()
                    .filter_map(|piece| match piece {
                        Piece::Value(value) | Piece::Mutable(value) | Piece::Pointer(Place { index: value, .. }) => Some(value),
                        Piece::Text(_) => None,
                    })
                    .collect(),
                Stmt::Store(Place { index, .. }, value) => vec![index, value],
                Stmt::Atomic { place: Place { index, .. }, operands, .. } => [index].into_iter().chain(operands).collect(),
                Stmt::If { condition, .. } | Stmt::While { condition, .. } => vec![condition],
                Stmt::For(For { first, last, step, .. }) => vec![first, last, step],
                Stmt::Check { holds, details, .. } => [holds].into_iter().chain(details).collect(),
                Stmt::Mark { condition, .. } => condition.$iter().collect(),
                Stmt::Hardened(Hardened::Fault(report)) => report.$iter().collect(),
                Stmt::Hardened(
                    Hardened::Poll(value) | Hardened::Vote { wish: value, .. } | Hardened::Guarded { condition: value, .. },
                ) => vec![value],
                Stmt::Barrier(_) | Stmt::Fence { .. } | Stmt::Return => vec![],
                Stmt::Hardened(Hardened::Leave | Hardened::Break | Hardened::Refresh) => vec![],
            }
        }

        pub fn $blocks(&$($unique)? self) -> Vec<&$($unique)? Block> {
            match self {
                Stmt::If { then, otherwise, .. } => vec![then, otherwise],
                Stmt::While { header, body, .. } => vec![header, body],
                Stmt::For(For { body, .. }) | Stmt::Hardened(Hardened::Guarded { body, .. }) => vec![body],
                Stmt::Let(..) | Stmt::Assign(..) | Stmt::Store(..) | Stmt::Atomic { .. } | Stmt::Warp(..) => vec![],
                Stmt::Tile(_, op) => op.$body().into_iter().collect(),
                Stmt::Native(_) | Stmt::Ptx(..) | Stmt::Hardened(Hardened::Vote { .. }) | without_results!() => vec![],
            }
        }

        /// What the statement writes to.
        pub fn $place(&$($unique)? self) -> Vec<&$($unique)? Place> {
            match self {
                Stmt::Store(place, _) | Stmt::Atomic { place, .. } => vec![place],
                Stmt::Tile(_, op) => match &$($unique)? **op {
                    TileOp::Store { window, .. } => vec![&$($unique)? window.start],
                    _ => vec![],
                },
                Stmt::Native(pieces) | Stmt::Ptx(_, pieces) => pieces
                    .$iter()
                    .filter_map(|piece| if let Piece::Pointer(place) = piece { Some(place) } else { None })
                    .collect(),
                Stmt::Let(..) | Stmt::Assign(..) | Stmt::Warp(..) | Stmt::Hardened(Hardened::Vote { .. }) => vec![],
                with_blocks!() | without_results!() => vec![],
            }
        }

        fn $declared(&$($unique)? self) -> Option<&$($unique)? VarId> {
            match self {
                Stmt::Let(variable, _)
                | Stmt::Warp(variable, _)
                | Stmt::Atomic { old: variable, .. }
                | Stmt::For(For { counter: variable, .. })
                | Stmt::Hardened(Hardened::Vote { any: variable, .. }) => Some(variable),
                Stmt::If { .. } | Stmt::While { .. } | Stmt::Hardened(Hardened::Guarded { .. }) => None,
                Stmt::Tile(_, op) => op.$declared(),
                Stmt::Assign(..) | Stmt::Store(..) | Stmt::Native(_) | Stmt::Ptx(..) | without_results!() => None,
            }
        }
    };
}

/// A pattern for the statements that have others inside them.
macro_rules! with_blocks {
    () => {
        Stmt::If { .. } | Stmt::While { .. } | Stmt::For(_) | Stmt::Hardened(Hardened::Guarded { .. })
    };
}

/// A pattern for the statements that have none inside them, and that set no variable and no element.
macro_rules! without_results {
    () => {
        Stmt::Barrier(_)
            | Stmt::Fence { .. }
            | Stmt::Return
            | Stmt::Check { .. }
            | Stmt::Mark { .. }
            | Stmt::Hardened(
                Hardened::Fault(_) | Hardened::Poll(_) | Hardened::Leave | Hardened::Break | Hardened::Refresh,
            )
    };
}

impl Stmt {
    parts!(exprs, blocks, targets, declaration, body, iter);
    parts!(exprs_mut, blocks_mut, targets_mut, declaration_mut, body_mut, iter_mut, mut);

    /// The variable that the statement declares.
    pub fn declared(&self) -> Option<VarId> {
        self.declaration().copied()
    }

    /// The variables that the statement itself may set.
    pub fn assigned(&self) -> Vec<VarId> {
        match self {
            Stmt::Assign(variable, _) => vec![*variable],
            Stmt::Native(pieces) | Stmt::Ptx(_, pieces) => pieces
                .iter()
                .filter_map(|piece| match piece {
                    Piece::Mutable(Expr { kind: ExprKind::Var(variable), .. }) => Some(*variable),
                    Piece::Mutable(_) => unreachable!("C can set only a variable"),
                    Piece::Text(_) | Piece::Value(_) | Piece::Pointer(_) => None,
                })
                .collect(),
            Stmt::Let(..) | Stmt::Store(..) | Stmt::Atomic { .. } | Stmt::Warp(..) => vec![],
            Stmt::Tile(..) | Stmt::Hardened(Hardened::Vote { .. }) | with_blocks!() | without_results!() => vec![],
        }
    }

    /// The number of trips within which a loop has been proved to end.
    pub fn most_trips(&self) -> Option<u32> {
        let (Stmt::While { most_trips, .. } | Stmt::For(For { most_trips, .. })) = self else { return None };
        *most_trips
    }
}

pub fn any_statement(block: &[Stmt], test: &mut impl FnMut(&Stmt) -> bool) -> bool {
    block.iter().any(|stmt| test(stmt) || stmt.blocks().into_iter().any(|inner| any_statement(inner, test)))
}

pub fn each_statement<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().into_iter().for_each(|inner| each_statement(inner, visit));
    }
}

pub fn each_statement_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks_mut().into_iter().for_each(|inner| each_statement_mut(inner, visit));
    }
}

pub fn assigned_in(stmt: &Stmt) -> BTreeSet<VarId> {
    let mut assigned = BTreeSet::new();
    each_statement(std::slice::from_ref(stmt), &mut |stmt| assigned.extend(stmt.assigned()));
    assigned
}

pub fn declared_in(stmt: &Stmt) -> BTreeSet<VarId> {
    let mut declared = BTreeSet::new();
    each_statement(std::slice::from_ref(stmt), &mut |stmt| declared.extend(stmt.declared()));
    declared
}

impl Kernel {
    /// Gives a copy of some statements variables of its own.
    pub fn rename(&mut self, copy: &mut Block) {
        let mut fresh = HashMap::new();
        each_statement_mut(copy, &mut |stmt| {
            if let Some(old) = stmt.declared() {
                let own = self[old].clone();
                fresh.insert(old, self.declare(&own.name, own.ty, own.mutable));
            }
            let rename = |variable: &mut VarId| *variable = fresh.get(variable).copied().unwrap_or(*variable);
            stmt.declaration_mut().into_iter().for_each(rename);
            if let Stmt::Assign(own, _) = stmt {
                rename(own);
            }
            for expr in stmt.exprs_mut() {
                expr.each_mut(&mut |part| {
                    if let ExprKind::Var(own) = &mut part.kind {
                        rename(own);
                    }
                });
            }
        });
    }
}
