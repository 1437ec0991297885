//! What is special in lowering a skeleton: the library's own code is trusted, and the user's functions are watched.

use std::rc::Rc;

use super::node::Frame;
use super::staged::Staged;
use super::{Checks, Failure, Lowered, Lowering};
use crate::ScalarType::{self, Bool, I32, I64, U8};
use crate::ir::{Expr, Unroll};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::sizes::Measure;
use crate::tree::Node;
use crate::{Diagnostic, Name, Span};

/// In units of one expression of the user's. Past this, unrolling would cost more in compiling than it could gain.
const MOST_UNROLLED_WORK: usize = 1500;
const MOST_UNROLLED_TRIPS: i64 = 64;
pub(super) const LOOP_WORK: usize = 200;
pub(super) const MATH_WORK: usize = 25;

/// What the user's functions do in a kernel of the library.
#[derive(Debug, Default)]
pub struct UserEffects {
    /// The first thing that they do besides computing a value, as an error.
    pub side_effect: Option<Diagnostic>,
    /// They choose which elements of some vector are read, so the kernel's traffic is unknown.
    pub has_random_access: bool,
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
        if is_skeleton && self.user_effects.side_effect.is_none() && self.is_in_users_code() {
            let error = Diagnostic::error(span, format!("a skeleton's function cannot {what}"));
            let error =
                error.called_from(self.inner_calls()).note("it may compute and read vectors; for more, write a `kern`");
            self.user_effects.side_effect = Some(error);
        }
    }

    /// Decides how to unroll a loop that the library asks to. Its body added `work` to the user's.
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
        self.require_within(name, Measure::Length, index, &view.length, span);
        Ok(Staged::unit())
    }

    fn require_within(&mut self, name: &Name, along: Measure, index: &Expr, bound: &Expr, span: Span) {
        self.user_effects.has_random_access = true;
        if self.options.checks != Checks::Off {
            self.check_index(index, bound, Failure::Index { name: name.clone(), along, position: 0 }, span);
        }
    }

    /// Takes a vector's name, a constant axis, its size and an index.
    pub(super) fn require_on_axis(&mut self, arguments: &[Node], span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let [Staged::Text(name), Staged::Scalar(axis), Staged::Scalar(size), Staged::Scalar(index)] =
            &self.operands(arguments, frame)?[..]
        else {
            return Err(Diagnostic::bug("`require_on_axis` with the wrong arguments").into());
        };
        let axis = axis.constant().ok_or_else(|| Diagnostic::bug("an axis that is not specialised"))?;
        self.require_within(name, Measure::Axis(axis.bits as i32), index, size, span);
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
        Ok(value.map(&mut |_| {
            let field = fields.next().expect("a layout has a field for each scalar");
            from_words(field.ty, &words[field.offset / 4..], field.offset)
        }))
    }
}

fn bit_in_word(offset: usize) -> Expr {
    Expr::integer(I32, offset as i64 % 4 * 8)
}

/// Splits a scalar's bits into 32-bit words, the low one first. A narrow scalar is padded with zeros.
pub(crate) fn words_of(value: Expr) -> Vec<Expr> {
    match value.ty {
        ty if ty.is_float() => words_of(Expr::op(Op::Reinterpret(ty.bit_pattern()), [value])),
        ty if ty.bits() == 64 => {
            vec![value.clone().convert(I32), Expr::op(Op::Lsr, [value, Expr::integer(ty, 32)]).convert(I32)]
        }
        ty if ty.is_signed() && ty.bits() < 32 => vec![value.convert(ty.unsigned()).convert(I32)],
        _ => vec![value.convert(I32)],
    }
}

/// Undoes `words_of`, for a scalar that lies `offset` bytes into its element.
pub(crate) fn from_words(ty: ScalarType, words: &[Expr], offset: usize) -> Expr {
    match ty {
        _ if ty.is_float() => Expr::op(Op::Reinterpret(ty), [from_words(ty.bit_pattern(), words, offset)]),
        _ if ty.bits() == 64 => {
            let high = Expr::op(Op::Shl, [words[1].clone().convert(I64), Expr::integer(I64, 32)]);
            Expr::op(Op::Or, [high, words[0].clone().convert(I64).and(Expr::integer(I64, u32::MAX.into()))]).convert(ty)
        }
        Bool => Expr::op(Op::Ne, [from_words(U8, words, offset), Expr::integer(U8, 0)]),
        _ => Expr::op(Op::Lsr, [words[0].clone(), bit_in_word(offset)]).convert(ty),
    }
}
