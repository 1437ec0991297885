//! `pragma "unroll" e` and `pragma ["sarek.inline 3"] e`.

use super::ast::{Expr, ExprKind, Item};
use super::parser::{Parsed, Parser};
use crate::ir::Unroll;
use crate::{Diagnostic, limits};

/// The hint is for the outermost loops.
fn mark_loops(expr: &mut Expr, unroll: Unroll) {
    match &mut expr.kind {
        ExprKind::For(the_loop) => the_loop.unroll = Some(unroll),
        ExprKind::Annotated(inner, _) => mark_loops(inner, unroll),
        ExprKind::Block(items, last) => {
            let steps = items.iter_mut().filter_map(|item| if let Item::Do(step) = item { Some(step) } else { None });
            steps.chain([&mut **last]).for_each(|step| mark_loops(step, unroll));
        }
        _ => {}
    }
}

impl Parser<'_> {
    pub fn pragma(&mut self) -> Parsed<Expr> {
        let keyword = self.advance();
        let string = |parser: &mut Self| parser.string("a hint in quotes, such as \"unroll\"");
        let hints = if self.eat("[") {
            let (opening, hints) = (self.previous(), self.separated(";", string)?);
            self.close("]", opening).map(|_| hints)?
        } else {
            vec![string(self)?]
        };
        let (span, text) = (keyword.to(self.previous()), hints.join(" "));
        let mut expr = self.prefixed()?;
        let mut words = text.split_whitespace().peekable();
        while let Some(word) = words.next() {
            let count = words.next_if(|next| next.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
            let within = |least: usize, most: usize| {
                let count = count.and_then(|count| count.parse().ok()).filter(|count| (least..=most).contains(count));
                count.ok_or_else(|| Diagnostic::error(span, format!("`{word}` takes a count from {least} to {most}")))
            };
            match word {
                "unroll" if count.is_none() => mark_loops(&mut expr, Unroll::Fully),
                "unroll" => mark_loops(&mut expr, Unroll::By(within(1, limits::UNROLL)? as u32)),
                "nounroll" => mark_loops(&mut expr, Unroll::By(1)),
                "sarek.inline" => self.inline_depth = Some(within(0, limits::INLINE_DEPTH)?),
                _ => {
                    let warning = Diagnostic::warning(span, format!("the hint `{word}` has no effect"));
                    self.complaints
                        .push(warning.note("the hints are `unroll`, `unroll N`, `nounroll` and `sarek.inline N`"));
                    break;
                }
            }
        }
        Ok(expr)
    }
}
