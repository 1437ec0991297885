//! The one account of what each statement does.
//!
//! A pass that moves, copies or removes code names the effects that it can tolerate, with `Effects::only`. A new effect
//! then keeps that pass away until someone decides otherwise.

#![deny(clippy::wildcard_enum_match_arm)]

use super::tiles::TileOp;
use super::{Hardened, Stmt, any_statement};

bitflags::bitflags! {
    /// What a statement does besides evaluating its expressions and declaring a variable. Expressions may load, but
    /// have no effects.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u32 {
        /// It may set a variable that was declared earlier; `Stmt::assigned` says which.
        const ASSIGNS = 1 << 0;
        /// It may write to a vector or an array; `Stmt::targets` says where.
        const WRITES = 1 << 1;
        /// It reads or writes memory in one step with respect to other threads.
        const ATOMIC = 1 << 2;
        /// It orders the thread's accesses as other threads see them.
        const FENCE = 1 << 3;
        /// It waits for the whole block.
        const BARRIER = 1 << 4;
        /// It exchanges values within the warp, whose lanes must all be there.
        const WARP = 1 << 5;
        /// It may report a fault and end the thread.
        const MAY_FAIL = 1 << 6;
        /// It ends the thread.
        const RETURNS = 1 << 7;
        /// It leaves an enclosing loop or guard.
        const JUMPS = 1 << 8;
        /// It chooses whether the statements inside it run.
        const BRANCHES = 1 << 9;
        /// It repeats the statements inside it.
        const LOOPS = 1 << 10;
        /// It reads or writes the status buffer.
        const STATUS = 1 << 11;
        /// It tells `--check` or `--profile` where the thread is.
        const WATCHED = 1 << 12;
        /// It is C, which the compiler cannot see into.
        const OPAQUE = 1 << 13;
        /// It works on tiles, and runs any statements inside it for each element.
        const TILES = 1 << 14;
    }
}

impl Effects {
    /// A statement with any of these needs other threads to be there too.
    pub const COLLECTIVE: Effects = Effects::BARRIER.union(Effects::WARP);
    /// A statement with any of these may give threads different results from equal operands.
    pub const DIVERGENT: Effects = Effects::ATOMIC.union(Effects::WARP).union(Effects::OPAQUE);

    /// Whether there is no effect beyond those that are `tolerated`.
    pub fn only(self, tolerated: Effects) -> bool {
        tolerated.contains(self)
    }

    /// The effects of some statements, and of all those inside them.
    pub fn of(block: &[Stmt]) -> Effects {
        block.iter().map(Stmt::all_effects).collect()
    }
}

impl Stmt {
    /// The effects of the statement itself, without those of the statements inside it.
    pub fn effects(&self) -> Effects {
        match self {
            Stmt::Let(..) => Effects::empty(),
            Stmt::Assign(..) => Effects::ASSIGNS,
            Stmt::Store(..) => Effects::WRITES,
            Stmt::Atomic { .. } => Effects::WRITES | Effects::ATOMIC,
            Stmt::If { .. } => Effects::BRANCHES,
            Stmt::While { .. } | Stmt::For(_) => Effects::LOOPS,
            Stmt::Barrier(_) => Effects::BARRIER,
            Stmt::Warp(..) => Effects::WARP,
            Stmt::Native(_) => Effects::ASSIGNS | Effects::WRITES | Effects::OPAQUE,
            Stmt::Ptx(..) => Effects::ASSIGNS | Effects::WRITES | Effects::OPAQUE | Effects::COLLECTIVE,
            Stmt::Tile(_, op) if matches!(**op, TileOp::Store { .. }) => Effects::TILES | Effects::WRITES,
            Stmt::Tile(..) => Effects::TILES,
            Stmt::Fence { .. } => Effects::FENCE,
            Stmt::Return => Effects::RETURNS,
            Stmt::Check { .. } => Effects::MAY_FAIL,
            Stmt::Mark { .. } => Effects::WATCHED,
            Stmt::Hardened(hardened) => match hardened {
                Hardened::Fault(_) | Hardened::Poll(_) | Hardened::Refresh => Effects::STATUS,
                Hardened::Vote { whole_block: true, .. } => Effects::BARRIER,
                Hardened::Vote { whole_block: false, .. } => Effects::WARP,
                Hardened::Guarded { .. } => Effects::BRANCHES,
                Hardened::Leave | Hardened::Break => Effects::JUMPS,
            },
        }
    }

    /// The effects of the statement and of all those inside it.
    pub fn all_effects(&self) -> Effects {
        self.blocks().into_iter().fold(self.effects(), |all, inner| all | Effects::of(inner))
    }

    /// Whether the statement, or one inside it, has any of these effects.
    pub fn holds(&self, effects: Effects) -> bool {
        any_statement(std::slice::from_ref(self), &mut |stmt| stmt.effects().intersects(effects))
    }

    pub fn holds_barrier(&self) -> bool {
        self.holds(Effects::BARRIER)
    }

    pub fn holds_collective(&self) -> bool {
        self.holds(Effects::COLLECTIVE)
    }

    pub fn holds_check(&self) -> bool {
        self.holds(Effects::MAY_FAIL)
    }

    pub fn is_loop(&self) -> bool {
        self.effects().contains(Effects::LOOPS)
    }
}
