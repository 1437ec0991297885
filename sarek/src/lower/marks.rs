//! Watched code, for `--check` and `--profile`: each statement, branch, access and float operation says where it is from.

use super::Lowering;
use super::staged::{Extent, View};
use crate::ir::{self, Expr, MarkId, Stmt};
use crate::scalar::{Math, Op};
use crate::{Name, ScalarType, Sizes, Span};

#[derive(Clone, Debug)]
pub struct Mark {
    /// In the user's text, unless the whole kernel is the library's.
    pub span: Span,
    /// The inlined calls that lead here, outermost first.
    pub calls: Vec<Span>,
    /// `span` is the user's call of a built-in, and this is inside it.
    pub is_in_library: bool,
    pub subject: Marked,
}

#[derive(Clone, Debug)]
pub enum Marked {
    Statement,
    Branch,
    /// Its condition is that the thread makes another trip.
    Loop,
    /// For each thread.
    Flops(u64, ScalarType),
    /// Of a product of tiles that have this type.
    Product(u64, ScalarType),
    Access(Accessed),
}

#[derive(Clone, Debug)]
pub struct Accessed {
    pub name: Name,
    /// For a vector: which leaf of the arguments it is.
    pub leaf: Option<usize>,
    /// For an array.
    pub sizes: Option<Sizes>,
}

fn flops_of(op: Op) -> u64 {
    match op {
        Op::Math(Math::Fma) => 2,
        Op::Math(Math::Floor | Math::Ceil | Math::Round | Math::Copysign) => 0,
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem | Op::Pow | Op::Math(_) => 1,
        _ => 0,
    }
}

impl Lowering<'_> {
    pub(super) fn mark(&mut self, subject: Marked, span: Span, condition: Option<&Expr>) {
        if !self.options.is_watched {
            return;
        }
        let mut calls: Vec<_> = self.inner_calls().iter().copied().filter(|call| !call.is_library()).collect();
        let own = calls.pop_if(|_| span.is_library()).unwrap_or(span);
        self.emit(Stmt::Mark { id: Some(MarkId(self.marks.len() as u32)), condition: condition.cloned() });
        self.marks.push(Mark { span: own, calls, is_in_library: span.is_library(), subject });
    }

    pub(super) fn mark_statement(&mut self, span: Span) {
        if !span.is_library() {
            self.mark(Marked::Statement, span, None);
        }
    }

    /// Gives the condition to use.
    pub(super) fn mark_branch(&mut self, subject: Marked, condition: Expr, span: Span) -> Expr {
        if !self.options.is_watched {
            return condition;
        }
        let condition = self.settle(condition, "condition");
        self.mark(subject, span, Some(&condition));
        condition
    }

    pub(super) fn mark_trip(&mut self, the_loop: &mut ir::For, span: Span) {
        if self.options.is_watched {
            let outer = std::mem::replace(&mut self.statements, std::mem::take(&mut the_loop.body));
            let mut ends = [the_loop.last.clone(), self.kernel.read(the_loop.counter)];
            ends.rotate_left(usize::from(the_loop.downward));
            let is_last = Expr::op(Op::Below, [Expr::op(Op::Sub, ends), the_loop.step.clone()]);
            self.mark(Marked::Loop, span, Some(&is_last.negated()));
            the_loop.body = std::mem::replace(&mut self.statements, outer);
        }
    }

    pub(super) fn mark_access(&mut self, view: &View, name: &Name, span: Span) {
        let (leaf, sizes) = match view.extent {
            Extent::Vector(leaf) => (Some(leaf), None),
            Extent::Array(sizes) => (None, Some(sizes)),
        };
        self.mark(Marked::Access(Accessed { name: name.clone(), leaf, sizes }), span, None);
    }

    pub(super) fn mark_operation(&mut self, op: Op, result: &Expr, span: Span) {
        if result.ty.is_float() && result.constant().is_none() && flops_of(op) > 0 {
            self.mark(Marked::Flops(flops_of(op), result.ty), span, None);
        }
    }

    /// Hides the accesses that follow, up to the next mark, from `--check` and `--profile`.
    pub(super) fn suspend_watching(&mut self) {
        if self.options.is_watched {
            self.emit(Stmt::Mark { id: None, condition: None });
        }
    }
}
