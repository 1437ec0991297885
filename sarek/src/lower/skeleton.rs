//! What is special in lowering a skeleton: the library's own code is trusted, and the user's functions are watched.

use std::rc::Rc;

use super::node::Frame;
use super::staged::Staged;
use super::{Checks, Failure, Lowered, Lowering};
use crate::ScalarType::{self, Bool, I32, I64};
use crate::builtins::Measure;
use crate::ir::{Expr, Unroll};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::tree::Node;
use crate::{Diagnostic, Span};

/// In units of one expression of the user's. Past this, unrolling would cost more in compiling than it could gain.
const MOST_UNROLLED_WORK: usize = 1500;
const MOST_UNROLLED_TRIPS: i64 = 64;
pub(super) const LOOP_WORK: usize = 200;
pub(super) const MATH_WORK: usize = 25;

/// What the user's functions do in a kernel of the library.
#[derive(Debug, Default)]
pub struct Conduct {
    /// The first thing that is more than computing a value, as an error.
    pub effect: Option<Diagnostic>,
    /// They choose which elements of some vector are read.
    pub reads_freely: bool,
}

impl Lowering<'_> {
    pub(super) fn is_in_users_code(&self) -> bool {
        self.inlined.iter().any(|lambda| !lambda.span.is_library())
    }

    /// The library's indices and divisors are right by construction. Its tests run with `--keep-checks` too.
    pub(super) fn trusts(&self, span: Span) -> bool {
        span.is_library() && self.options.checks != Checks::All
    }

    pub(super) fn note_effect(&mut self, what: &str, span: Span) {
        let is_skeleton = self.inlined.first().is_some_and(|kernel| kernel.span.is_library());
        if is_skeleton && self.conduct.effect.is_none() && self.is_in_users_code() {
            let error = Diagnostic::error(span, format!("a skeleton's function cannot {what}"));
            let error =
                error.called_from(self.inner_calls()).note("it may compute and read vectors; for more, write a `kern`");
            self.conduct.effect = Some(error);
        }
    }

    /// For a loop that the library asks to unroll, whose body added `work` to the user's.
    pub(super) fn worthwhile_unrolling(&mut self, last: &Expr, work: usize) -> Option<Unroll> {
        // A block of one thread is for a processor, whose compiler knows best.
        (self.kernel.threads_per_block() > 1).then_some(())?;
        let trips = last.constant().map(|last| last.to_i64() + 1).filter(|trips| *trips <= MOST_UNROLLED_TRIPS)?;
        let unrolled = work.saturating_mul(trips.max(1) as usize);
        if unrolled > MOST_UNROLLED_WORK {
            return Some(Unroll::By(1));
        }
        self.users_work += unrolled - work;
        Some(Unroll::Fully)
    }

    pub(super) fn specialise(&mut self, value: &Node, frame: &mut Frame) -> Lowered<Staged> {
        let mut is_known = true;
        let constant = self.node(value, frame)?.map(&mut |part| {
            let known = self.pin(&part);
            is_known &= known.is_some();
            known.map_or(part, Expr::from)
        });
        let error = || Diagnostic::error(value.span, "`specialise` needs a value that is known at launch");
        if is_known {
            Ok(constant)
        } else {
            self.refuse(error().note("it may use constants, arguments, lengths and the block's size"))
        }
    }

    /// Takes a name, a vector and an index.
    pub(super) fn require_index(&mut self, arguments: &[Node], span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let [Staged::Text(name), Staged::Buffer(view), Staged::Scalar(index)] = &self.operands(arguments, frame)?[..]
        else {
            return Err(Diagnostic::bug("`require_index` with the wrong arguments").into());
        };
        self.conduct.reads_freely = true;
        if self.options.checks != Checks::Off {
            self.check_index(index, &view.length, Failure::Index { name: name.clone(), along: Measure::Length }, span);
        }
        Ok(Staged::unit())
    }

    /// Takes an offset and a radius.
    pub(super) fn require_near(&mut self, both: Vec<Expr>, span: Span) -> Staged {
        let (offset, radius) = (&both[0], &both[1]);
        let least = Expr::op(Op::Neg, [radius.clone()]);
        for test in [[offset.clone(), radius.clone()], [least, offset.clone()]] {
            self.check(Expr::op(Op::Le, test), Failure::Radius, span, both.clone());
        }
        Staged::unit()
    }

    pub(super) fn map_words(&mut self, arguments: &[Node], span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let both = Staged::Tuple(Rc::from(self.operands(arguments, frame)?));
        let (value, layout) = (self.settle_all(both.part(1), "whole"), Layout::of(&frame.type_of(&arguments[1])));
        let mut words = vec![Expr::integer(I32, 0); layout.size().div_ceil(4)];
        for (field, scalar) in layout.fields().iter().zip(value.scalars()) {
            for (word, part) in words[field.offset / 4..].iter_mut().zip(words_of(scalar)) {
                *word = Expr::op(Op::Or, [word.clone(), Expr::op(Op::Shl, [part, bit_in_word(field.offset)])]);
            }
        }
        for (number, word) in words.iter_mut().enumerate() {
            let passed = [Expr::integer(I32, number as i64), word.clone()].map(Staged::Scalar);
            let changed = self.apply(both.part(0), passed.into(), span)?.into_expr();
            *word = self.settle(changed, "word");
        }
        let mut fields = layout.fields().into_iter();
        Ok(value.map(&mut |old| {
            fields.next().map_or(old, |field| from_words(field.ty, &words[field.offset / 4..], field.offset))
        }))
    }
}

fn bit_in_word(offset: usize) -> Expr {
    Expr::integer(I32, offset as i64 % 4 * 8)
}

/// The low one first.
pub(super) fn words_of(value: Expr) -> Vec<Expr> {
    match value.ty {
        ScalarType::F32 => vec![Expr::op(Op::Reinterpret(I32), [value])],
        ScalarType::F64 => words_of(Expr::op(Op::Reinterpret(I64), [value])),
        I64 => vec![value.clone().convert(I32), Expr::op(Op::Lsr, [value, Expr::integer(I64, 32)]).convert(I32)],
        _ => vec![value.convert(I32)],
    }
}

fn from_words(ty: ScalarType, words: &[Expr], offset: usize) -> Expr {
    match ty {
        ScalarType::F32 => Expr::op(Op::Reinterpret(ty), [words[0].clone()]),
        ScalarType::F64 => Expr::op(Op::Reinterpret(ty), [from_words(I64, words, offset)]),
        I64 => {
            let high = Expr::op(Op::Shl, [words[1].clone().convert(I64), Expr::integer(I64, 32)]);
            Expr::op(Op::Or, [high, words[0].clone().convert(I64).and(Expr::integer(I64, u32::MAX.into()))])
        }
        Bool => Expr::op(Op::Ne, [from_words(ScalarType::U8, words, offset), Expr::integer(ScalarType::U8, 0)]),
        _ => Expr::op(Op::Lsr, [words[0].clone(), bit_in_word(offset)]).convert(ty),
    }
}
