//! Expressions, with OCaml's precedence.

use std::rc::Rc;

use super::ast::{Argument, Binding, Expr, ExprKind, For, Function, Item, Labelled, Mutability, Pattern, PatternKind};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::spellings;
use crate::limits::AXES;
use crate::namespace::is_constructor;
use crate::{Diagnostic, Name, Span};

/// Binding power, and whether the operator groups to the right.
fn precedence(operator: &str) -> Option<(u8, bool)> {
    Some(match operator {
        "||" => (1, true),
        "&&" => (2, true),
        "=" | "<>" | "!=" | "<" | "<=" | ">" | ">=" | "|>" => (3, false),
        "^" | "@" => (4, true),
        "::" => (5, true),
        "+" | "-" => (6, false),
        "*" | "/" | "mod" | "land" | "lor" | "lxor" => (7, false),
        "**" | "lsl" | "lsr" | "asr" => (8, true),
        _ => return None,
    })
}

fn infix(token: &Token) -> Option<(&'static str, bool)> {
    match *token {
        Token::Symbol(name) if precedence(name).is_some() => Some((name, false)),
        Token::Dotted(name) => Some((name, true)),
        _ => None,
    }
}

pub(super) fn operator(name: &'static str, dotted: bool, span: Span) -> Expr {
    Expr { kind: ExprKind::Operator { name: if name == "!=" { "<>" } else { name }, dotted }, span }
}

pub(super) fn apply(callee: Expr, values: impl IntoIterator<Item = Expr>) -> ExprKind {
    let arguments = values.into_iter().map(|value| Argument { label: None, value }).collect();
    ExprKind::Apply { callee: Box::new(callee), arguments }
}

/// The name of the value that `|>` passes on. No user can write it, and no message shows it.
pub(crate) const PIPED: &str = "|>";

/// `x |> f a` is `let piped = x in f a piped`, which keeps the order of evaluation.
fn pipe(value: Expr, mut callee: Expr) -> ExprKind {
    let name: Name = PIPED.into();
    let piped = Expr { kind: ExprKind::Name(name.clone()), span: value.span };
    let pattern = Pattern { kind: PatternKind::Name(name), span: value.span };
    if let ExprKind::Apply { arguments, .. } = &mut callee.kind {
        arguments.push(Argument { label: None, value: piped });
    } else {
        callee = Expr { span: callee.span, kind: apply(callee, [piped]) };
    }
    ExprKind::Block(
        vec![Item::Let(Rc::new(Binding { mutability: Mutability::Fixed, pattern, value }))],
        Box::new(callee),
    )
}

/// `v.(i, j)`, or `M.(e)`, in which the module is open.
fn subscripted(target: Expr, inner: Expr) -> Parsed<ExprKind> {
    let indices = match (&target.kind, inner.kind) {
        (ExprKind::Name(module), kind) if is_constructor(module) => {
            return Ok(ExprKind::Block(
                vec![Item::Open(module.clone(), target.span)],
                Box::new(Expr { kind, ..inner }),
            ));
        }
        (_, ExprKind::Tuple(parts)) if (2..=AXES).contains(&parts.len()) => parts,
        (_, ExprKind::Tuple(_)) => {
            return Err(Diagnostic::error(inner.span, format!("an element has from 1 to {AXES} indices")));
        }
        (_, kind) => vec![Expr { kind, ..inner }],
    };
    Ok(ExprKind::Index { target: Box::new(target), indices })
}

fn starts_argument(token: &Token) -> bool {
    matches!(token, Token::Literal(_) | Token::Text(_) | Token::Native(_) | Token::Name(_) | Token::TopLevel(_))
        || matches!(token, Token::Symbol("(" | "[" | "[|" | "{" | "begin" | "!" | "[%kernel" | "[%global"))
}

impl Parser<'_> {
    fn since(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind, span: start.to(self.previous()) }
    }

    /// `a; let x = b in c`
    pub fn sequence(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let mut items = vec![];
        let last = loop {
            if self.at_declaration() {
                let keyword = self.span();
                items.extend(self.declaration()?);
                self.close("in", keyword).map_err(|error| self.missing_in(error))?;
                continue;
            }
            let expr = self.assignment()?;
            if !self.eat(";")
                || matches!(self.peek(), Token::End | Token::Symbol(")" | "]" | "|" | "end" | "done" | "in"))
            {
                break expr;
            }
            items.push(Item::Do(expr));
        };
        let whole = if items.is_empty() { last } else { self.since(start, ExprKind::Block(items, Box::new(last))) };
        if !self.eat(":") {
            return Ok(whole);
        }
        let annotation = self.type_expr()?;
        Ok(self.since(start, ExprKind::Annotated(Box::new(whole), annotation)))
    }

    pub fn assignment(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let start = parser.span();
            let mut parts = parser.separated(",", |parser| parser.binary(0))?;
            let left = if parts.len() == 1 { parts.remove(0) } else { parser.since(start, ExprKind::Tuple(parts)) };
            if !parser.eat("<-") && !parser.eat(":=") {
                return Ok(left);
            }
            let value = Box::new(parser.assignment()?);
            Ok(parser.since(start, ExprKind::Assign { place: Box::new(left), value }))
        })
    }

    fn binary(&mut self, least_power: u8) -> Parsed<Expr> {
        let left = self.prefixed()?;
        if infix(self.peek()).is_none() {
            return Ok(left);
        }
        self.nested(|parser| {
            let mut left = left;
            while let Some((name, dotted)) = infix(parser.peek())
                && let Some((power, rightward)) = precedence(name).filter(|(power, _)| *power >= least_power)
            {
                let symbol = parser.advance();
                let right = parser.binary(power + u8::from(!rightward))?;
                parser.deepen()?;
                let span = left.span.to(right.span);
                let kind = match name {
                    "&&" => ExprKind::And(Box::new(left), Box::new(right)),
                    "||" => ExprKind::Or(Box::new(left), Box::new(right)),
                    "|>" => pipe(left, right),
                    _ => apply(operator(name, dotted, symbol), [left, right]),
                };
                left = Expr { kind, span };
            }
            Ok(left)
        })
    }

    pub fn prefixed(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.peek() {
            _ if self.at_declaration() => return self.nested(Self::sequence),
            Token::Symbol("pragma") => return self.nested(Self::pragma),
            Token::Symbol("if") => self.conditional()?,
            Token::Symbol("match") => self.nested(Self::match_expression)?,
            Token::Symbol("function") => self.nested(Self::function_by_cases)?,
            Token::Symbol("while") => self.while_loop()?,
            Token::Symbol("for") => self.for_loop()?,
            Token::Symbol(keyword @ ("fun" | "kern")) => self.function(*keyword == "kern")?,
            Token::Symbol("assert") => apply(operator("assert", false, self.advance()), [self.indexed()?]),
            minus @ (Token::Symbol("-") | Token::Dotted("-")) => {
                self.advance();
                let operand = self.nested(Self::prefixed)?;
                match operand.kind {
                    ExprKind::Literal(literal) if let Some(negated) = literal.negated() => ExprKind::Literal(negated),
                    _ => apply(operator("~-", matches!(minus, Token::Dotted(_)), start), [operand]),
                }
            }
            _ => return self.application(),
        };
        Ok(self.since(start, kind))
    }

    fn conditional(&mut self) -> Parsed<ExprKind> {
        let keyword = self.advance();
        let condition = Box::new(self.sequence()?);
        self.close("then", keyword)?;
        let then = Box::new(self.assignment()?);
        let otherwise = if self.eat("else") { Some(Box::new(self.assignment()?)) } else { None };
        Ok(ExprKind::If { condition, then, otherwise })
    }

    fn loop_body(&mut self, keyword: Span) -> Parsed<Expr> {
        let opening = self.close("do", keyword)?;
        let body = self.sequence()?;
        self.close("done", opening)?;
        Ok(body)
    }

    fn while_loop(&mut self) -> Parsed<ExprKind> {
        let keyword = self.advance();
        let condition = Box::new(self.sequence()?);
        Ok(ExprKind::While { condition, body: Box::new(self.loop_body(keyword)?) })
    }

    fn for_loop(&mut self) -> Parsed<ExprKind> {
        let keyword = self.advance();
        let counter = self.tuple_pattern()?;
        if self.eat("in") {
            let list = Box::new(self.assignment()?);
            return Ok(ExprKind::ForEach { pattern: counter, list, body: Box::new(self.loop_body(keyword)?) });
        }
        self.expect("=")?;
        let first = self.assignment()?;
        let downward = self.eat("downto");
        if !downward {
            self.close("to", keyword)?;
        }
        let outer = std::mem::replace(&mut self.in_loop_bound, true);
        let last = self.assignment()?;
        self.in_loop_bound = outer;
        let step = if self.is_step() {
            self.advance();
            Some(self.assignment()?)
        } else {
            None
        };
        let body = self.loop_body(keyword)?;
        Ok(ExprKind::For(Box::new(For { counter, first, last, step, downward, unroll: None, body })))
    }

    /// `step` is not reserved: it is the keyword only where an operand follows it.
    fn is_step(&self) -> bool {
        let operand_follows = starts_argument(self.peek_at(1))
            || matches!((self.peek_at(1), self.peek_at(2)), (Token::Symbol("-"), Token::Literal(_)));
        matches!(self.peek(), Token::Name(name) if &**name == "step") && operand_follows
    }

    fn function(&mut self, is_kernel: bool) -> Parsed<ExprKind> {
        let keyword = self.advance();
        let parameters = self.parameters()?;
        if parameters.is_empty() {
            return Err(self.unexpected("a parameter"));
        }
        self.close("->", keyword)?;
        Ok(ExprKind::Function(Box::new(Function::new(is_kernel, parameters, self.sequence()?))))
    }

    pub fn application(&mut self) -> Parsed<Expr> {
        let callee = self.indexed()?;
        let mut arguments = vec![];
        loop {
            if let Token::Label(name) = self.peek() {
                let span = self.advance();
                let value =
                    if self.eat(":") { self.indexed()? } else { Expr { kind: ExprKind::Name(name.clone()), span } };
                arguments.push(Argument { label: Some((name.clone(), span)), value });
            } else if starts_argument(self.peek()) && !(self.in_loop_bound && self.is_step()) {
                arguments.push(Argument { label: None, value: self.indexed()? });
            } else if arguments.is_empty() {
                return Ok(callee);
            } else {
                return spellings::plain_application(
                    self.since(callee.span, ExprKind::Apply { callee: Box::new(callee), arguments }),
                );
            }
        }
    }

    /// An atom with any indices and fields after it.
    fn indexed(&mut self) -> Parsed<Expr> {
        let outer = std::mem::take(&mut self.in_loop_bound);
        let mut target = self.atom()?;
        if [".", ".[<", ".%["].iter().any(|opening| self.is(opening)) {
            target = self.nested(|parser| parser.with_suffixes(target))?;
        }
        // OCaml would read `v[i]` as a function of a list, and report a puzzling type far from here.
        if self.is("[") && self.span().start == self.previous().end {
            let advice = "an element is written `v.(i)`; to give a function a list, put a space before it";
            return Err(Diagnostic::error(self.span(), "square brackets do not give an element").note(advice));
        }
        self.in_loop_bound = outer;
        Ok(target)
    }

    fn with_suffixes(&mut self, mut target: Expr) -> Parsed<Expr> {
        let brackets = [(".", ")"), (".[<", ">]"), (".%[", "]")];
        while let Some((_, closing)) = brackets.into_iter().find(|(opening, _)| self.eat(opening)) {
            self.deepen()?;
            let start = target.span;
            let kind = if closing == ")" && matches!(self.peek(), Token::Name(_)) {
                let (name, span) = self.cased_name(false, "a field's name")?;
                ExprKind::Field(Box::new(Labelled { name, span, value: target }))
            } else {
                let opening = if closing == ")" { self.expect("(")? } else { self.previous() };
                let inner = self.sequence()?;
                self.close(closing, opening)?;
                subscripted(target, inner)?
            };
            target = self.since(start, kind);
        }
        Ok(target)
    }

    fn atom(&mut self) -> Parsed<Expr> {
        let token = self.peek();
        if self.is_at_cursor() {
            return Ok(Expr { kind: ExprKind::Missing, span: self.span() });
        } else if !starts_argument(token) {
            return Err(self.unexpected("an expression"));
        }
        let start = self.advance();
        let kind = match token {
            Token::Literal(literal) => ExprKind::Literal(*literal),
            Token::Text(text) => ExprKind::Text(text.clone()),
            Token::Native(text) => ExprKind::Native(text.clone()),
            Token::Name(name) => ExprKind::Name(self.unqualified(name)),
            Token::TopLevel(name) => ExprKind::TopLevel(name.clone()),
            Token::Symbol("!") => ExprKind::Bang(Box::new(self.nested(Self::indexed)?)),
            Token::Symbol("[%kernel") => self.ppx_kernel(start)?,
            Token::Symbol("[%global") => self.ppx_global(start)?,
            Token::Symbol("{") => self.record(start)?,
            Token::Symbol("[|") => ExprKind::Vector(self.listed("|]", start, Self::assignment)?),
            Token::Symbol("[") => self.list(start)?,
            Token::Symbol("begin") => self.bracketed(start, "end")?,
            _ => self.bracketed(start, ")")?,
        };
        Ok(self.since(start, kind))
    }

    fn list(&mut self, opening: Span) -> Parsed<ExprKind> {
        let starts_bare = !self.is("(") && !matches!(self.peek(), Token::Text(_));
        let elements = self.listed("]", opening, Self::assignment)?;
        if let [Expr { kind: ExprKind::Tuple(_), span }] = elements[..]
            && starts_bare
        {
            let warning = Diagnostic::warning(span, "this list has one element, which is a tuple");
            self.complaints
                .push(warning.note("a list's elements are separated by `;`; if a tuple is meant, put it in brackets"));
        }
        Ok(ExprKind::List(elements))
    }

    fn bracketed(&mut self, opening: Span, closing: &str) -> Parsed<ExprKind> {
        let kind = if self.is(closing) {
            ExprKind::Tuple(vec![])
        } else if let (Some((name, dotted)), Token::Symbol(")")) = (infix(self.peek()), self.peek_at(1)) {
            operator(name, dotted, self.advance()).kind
        } else {
            self.sequence()?.kind
        };
        self.close(closing, opening)?;
        Ok(kind)
    }
}
