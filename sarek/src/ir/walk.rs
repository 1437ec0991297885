//! Ways through the tree of statements.

use std::collections::{BTreeSet, HashMap};

use super::{Block, Expr, ExprKind, For, Hardened, Kernel, Piece, Place, Stmt, VarId, Warp};

/// The same match, for shared and for unique references.
macro_rules! parts {
    ($exprs:ident, $blocks:ident, $place:ident, $iter:ident $(, $unique:tt)?) => {
        /// Those of the statement itself, not of the ones inside it.
        pub fn $exprs(&$($unique)? self) -> Vec<&$($unique)? Expr> {
            match self {
                Stmt::Let(_, value) | Stmt::Assign(_, value) | Stmt::Warp(_, Warp::Ballot(value) | Warp::MatchByte(value)) => vec![value],
                Stmt::Warp(_, Warp::Shuffle { value, source }) => vec![value, source],
                Stmt::Native(pieces) => pieces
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
                Stmt::Barrier(_) | Stmt::Fence { .. } | Stmt::Return | Stmt::Hardened(_) => vec![],
            }
        }

        pub fn $blocks(&$($unique)? self) -> Vec<&$($unique)? Block> {
            match self {
                Stmt::If { then, otherwise, .. } => vec![then, otherwise],
                Stmt::While { header, body, .. } => vec![header, body],
                Stmt::For(For { body, .. }) | Stmt::Hardened(Hardened::Guarded { body, .. }) => vec![body],
                _ => vec![],
            }
        }

        /// What the statement writes to.
        pub fn $place(&$($unique)? self) -> Vec<&$($unique)? Place> {
            match self {
                Stmt::Store(place, _) | Stmt::Atomic { place, .. } => vec![place],
                Stmt::Native(pieces) => pieces
                    .$iter()
                    .filter_map(|piece| if let Piece::Pointer(place) = piece { Some(place) } else { None })
                    .collect(),
                _ => vec![],
            }
        }
    };
}

impl Stmt {
    parts!(exprs, blocks, targets, iter);
    parts!(exprs_mut, blocks_mut, targets_mut, iter_mut, mut);

    /// The variable that it declares.
    pub fn declared(&self) -> Option<VarId> {
        match self {
            Stmt::Let(variable, _)
            | Stmt::Warp(variable, _)
            | Stmt::Atomic { old: variable, .. }
            | Stmt::For(For { counter: variable, .. })
            | Stmt::Hardened(Hardened::Vote { any: variable, .. }) => Some(*variable),
            _ => None,
        }
    }

    pub fn holds_barrier(&self) -> bool {
        any_statement(std::slice::from_ref(self), &mut |stmt| matches!(stmt, Stmt::Barrier(_)))
    }

    /// Whether some statement in it needs other threads to be there too.
    pub fn holds_collective(&self) -> bool {
        any_statement(std::slice::from_ref(self), &mut |stmt| matches!(stmt, Stmt::Barrier(_) | Stmt::Warp(..)))
    }

    /// The variables that the statement itself may set.
    pub fn assigned(&self) -> Vec<VarId> {
        match self {
            Stmt::Assign(variable, _) => vec![*variable],
            Stmt::Native(pieces) => pieces
                .iter()
                .filter_map(|piece| match piece {
                    Piece::Mutable(Expr { kind: ExprKind::Var(variable), .. }) => Some(*variable),
                    _ => None,
                })
                .collect(),
            _ => vec![],
        }
    }

    pub fn holds_check(&self) -> bool {
        any_statement(std::slice::from_ref(self), &mut |stmt| matches!(stmt, Stmt::Check { .. }))
    }

    pub fn most_trips(&self) -> Option<u32> {
        match self {
            Stmt::While { most_trips, .. } | Stmt::For(For { most_trips, .. }) => *most_trips,
            _ => None,
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Stmt::While { .. } | Stmt::For(_))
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
            if let Stmt::Let(own, _)
            | Stmt::Assign(own, _)
            | Stmt::Atomic { old: own, .. }
            | Stmt::For(For { counter: own, .. }) = stmt
            {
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
