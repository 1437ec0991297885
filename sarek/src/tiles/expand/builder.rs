//! Adding statements to the kernel of threads.

use super::super::bits::{int, is, masked};
use super::Expander;
use crate::ScalarType::I32;
use crate::ir::{Block, Expr, ExprKind, For, Piece, Place, Ptx, Stmt, Unroll, VarId};

pub(super) fn value(expr: Expr) -> Piece {
    Piece::Value(expr)
}

pub(super) fn pointer(place: Place) -> Piece {
    Piece::Pointer(place)
}

impl Expander<'_> {
    pub(super) fn emit(&mut self, stmt: Stmt) {
        self.out.push(stmt);
    }

    pub(super) fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.out);
        fill(self);
        std::mem::replace(&mut self.out, outer)
    }

    /// Names a value, unless it costs nothing to repeat.
    pub(super) fn named(&mut self, name: &str, value: Expr) -> Expr {
        if matches!(value.kind, ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Position(..)) {
            return value;
        }
        let variable = self.kernel.declare(name, value.ty, false);
        self.emit(Stmt::Let(variable, value));
        self.kernel.read(variable)
    }

    pub(super) fn mutable(&mut self, name: &str, value: Expr) -> VarId {
        let variable = self.kernel.declare(name, value.ty, true);
        self.emit(Stmt::Let(variable, value));
        variable
    }

    pub(super) fn when(&mut self, condition: Expr, then: impl FnOnce(&mut Self)) {
        if condition.is_integer(1) {
            return then(self);
        }
        let then = self.nested(then);
        self.emit(Stmt::when(condition, then));
    }

    /// A loop over a thread's registers. On a GPU it is unrolled, so that they can be real registers.
    pub(super) fn each(&mut self, count: u32, body: impl FnOnce(&mut Self, Expr)) {
        self.counting(count, self.unrolling(), body);
    }

    pub(super) fn unrolling(&self) -> Option<Unroll> {
        (self.plan.thread_bits > 0).then_some(Unroll::Fully)
    }

    pub(super) fn counting(&mut self, count: u32, unroll: Option<Unroll>, body: impl FnOnce(&mut Self, Expr)) {
        if count == 1 {
            return body(self, int(0));
        }
        let counter = self.kernel.declare("i", I32, false);
        let body = self.nested(|this| body(this, this.kernel.read(counter)));
        let (first, last, step, most_trips) = (int(0), int(count - 1), int(1), Some(count));
        self.emit(Stmt::For(For { counter, first, last, step, downward: false, most_trips, unroll, body }));
    }

    pub(super) fn ptx(&mut self, instruction: Ptx, operands: impl Into<Vec<Piece>>) {
        use Ptx::*;
        if let Matrices { .. } | WarpProduct { .. } | GroupProduct { .. } | CopyAsync(_) | BulkLoad(_) | BulkStore(_) =
            instruction
        {
            self.note(instruction.name());
        }
        self.emit(Stmt::Ptx(instruction, operands.into()));
    }

    /// Runs an instruction whose first operand is its result.
    pub(super) fn ptx_giving(&mut self, initial: Expr, instruction: Ptx, operands: impl Into<Vec<Piece>>) -> Expr {
        let result = self.mutable("result", initial);
        let result = self.kernel.read(result);
        self.ptx(instruction, [vec![Piece::Mutable(result.clone())], operands.into()].concat());
        result
    }

    /// Tells `--profile` of an instruction that the current operation has become.
    pub(super) fn note(&mut self, instruction: impl Into<String>) {
        self.usage.entry(self.site).or_default().instructions.insert(instruction.into());
    }

    pub(super) fn note_shared(&mut self, bytes: u32) {
        let held = &mut self.usage.entry(self.site).or_default().shared_bytes;
        *held = bytes.max(*held);
    }

    /// For the threads that hold tiles.
    pub(super) fn barrier(&mut self) {
        match self.plan.threads() {
            1 => {}
            threads if self.plan.has_producer() => self.ptx(Ptx::SyncSome(threads), []),
            _ => self.emit(Stmt::Barrier(self.site)),
        }
    }

    pub(super) fn is_first_thread(&self) -> Expr {
        is(self.thread.clone(), 0)
    }

    pub(super) fn lane(&self) -> Expr {
        masked(self.thread.clone(), 31)
    }
}
