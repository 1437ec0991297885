//! The parser's state, and phrases. After an error it goes on with the next phrase.

use super::ast::{Expr, ExprKind, Item, TypeExpr};
use super::lexer::{Lexeme, Token, tokenize};
use super::phrases;
use crate::source::SourceId;
use crate::{Diagnostic, Name, Span, limits, slips};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// Parses `text[start..]`. Gives the phrases that are whole, and the errors in the others, with any warnings.
pub fn parse(source: SourceId, text: &str, start: usize) -> (Vec<Item>, Vec<Diagnostic>) {
    parse_with(source, text, start, false)
}

/// As `parse`, for text that ends at a cursor: the last phrase is closed as well as it can be.
pub fn parse_unfinished(source: SourceId, text: &str, start: usize) -> Vec<Item> {
    parse_with(source, text, start, true).0
}

fn parse_with(source: SourceId, text: &str, start: usize, is_unfinished: bool) -> (Vec<Item>, Vec<Diagnostic>) {
    if let Err(error) = limits::admit_source(text) {
        return (vec![], vec![error]);
    }
    let mut errors = vec![];
    let lexemes = tokenize(source, text, start, &mut errors);
    let mut parser = Parser { is_unfinished, ..Parser::new(text, &lexemes) };
    let items = parser.phrases(&lexemes);
    errors.append(&mut parser.complaints);
    errors.sort_by_key(|error| error.labels.first().map(|label| label.span.start));
    (items, errors)
}

/// Every name in some code, whatever it stands for.
pub fn names_in(code: &str) -> impl Iterator<Item = Name> {
    tokenize(SourceId::DRAFT, code, 0, &mut vec![]).into_iter().filter_map(|lexeme| match lexeme.token {
        Token::Name(name) | Token::TopLevel(name) | Token::Label(name) => Some(name),
        _ => None,
    })
}

/// Parses a built-in's signature.
pub fn parse_type(text: &str) -> Result<TypeExpr, Diagnostic> {
    let lexemes = tokenize(SourceId::LIBRARY, text, 0, &mut vec![]);
    Parser::new(text, &lexemes).type_expr()
}

pub(super) struct Parser<'a> {
    text: &'a str,
    /// Never empty.
    lexemes: &'a [Lexeme],
    at: usize,
    depth: usize,
    /// Where a `step` may end the expression.
    pub in_loop_bound: bool,
    /// Those that this phrase has defined so far.
    pub modules: Vec<Name>,
    pub types: Vec<Item>,
    /// From a pragma, for the `let rec` around it.
    pub inline_depth: Option<usize>,
    /// Warnings, and the errors in the phrases that it has passed over.
    pub complaints: Vec<Diagnostic>,
    is_unfinished: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, lexemes: &'a [Lexeme]) -> Parser<'a> {
        Parser {
            text,
            lexemes,
            at: 0,
            depth: 0,
            in_loop_bound: false,
            modules: vec![],
            types: vec![],
            inline_depth: None,
            complaints: vec![],
            is_unfinished: false,
        }
    }

    pub fn peek_at(&self, ahead: usize) -> &'a Token {
        self.lexemes.get(self.at + ahead).map_or(&Token::End, |lexeme| &lexeme.token)
    }

    pub fn peek(&self) -> &'a Token {
        self.peek_at(0)
    }

    /// Of the next token; at the end, the place just after the last one.
    pub fn span(&self) -> Span {
        self.lexemes.get(self.at).map_or_else(|| Span { start: self.previous().end, ..self.previous() }, |l| l.span)
    }

    pub fn previous(&self) -> Span {
        self.lexemes[self.at.saturating_sub(1)].span
    }

    pub fn previous_token(&self) -> &'a Token {
        &self.lexemes[self.at.saturating_sub(1)].token
    }

    /// The tokens that have been read since the one at `start`.
    pub fn read_since(&self, start: Span) -> &'a [Lexeme] {
        &self.lexemes[self.lexemes.partition_point(|lexeme| lexeme.span.start < start.start).min(self.at)..self.at]
    }

    pub fn advance(&mut self) -> Span {
        self.at = (self.at + 1).min(self.lexemes.len());
        self.previous()
    }

    pub fn is(&self, symbol: &str) -> bool {
        matches!(self.peek(), Token::Symbol(next) if *next == symbol)
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.is(symbol);
        self.at += usize::from(found);
        found
    }

    pub fn is_at_cursor(&self) -> bool {
        self.is_unfinished && *self.peek() == Token::End
    }

    pub fn expect(&mut self, symbol: &str) -> Parsed<Span> {
        if self.is(symbol) || self.is_at_cursor() {
            Ok(self.advance())
        } else {
            Err(self.unexpected(&format!("`{symbol}`")))
        }
    }

    /// Expects the partner of the token at `opening`.
    pub fn close(&mut self, symbol: &str, opening: Span) -> Parsed<Span> {
        self.expect(symbol).map_err(|error| {
            let line = self.text[..opening.start as usize].rsplit('\n').next().unwrap_or_default();
            let is_outdented =
                |own: &Lexeme| own.indent.is_some_and(|indent| indent <= line.len() - line.trim_start().len());
            let has_ended = *self.peek() == Token::End || self.lexemes.get(self.at).is_some_and(is_outdented);
            let error = error.label(opening, "to go with this");
            match symbol {
                "done" if has_ended => Diagnostic { notes: vec![], ..error }
                    .note("this loop has no `done`; put one after its last statement"),
                _ => error,
            }
        })
    }

    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let span = self.span();
        let found = match self.peek() {
            Token::End => "the end of the phrase".to_string(),
            Token::Text(_) => "a string".to_string(),
            _ => format!("`{}`", &self.text[span.start as usize..span.end as usize]),
        };
        let error = Diagnostic::error(span, format!("expected {wanted}, found {found}"));
        let starts_a_line = self.at > 0 && self.lexemes.get(self.at).is_some_and(|lexeme| lexeme.indent.is_some());
        let advice = slips::unexpected([self.previous_token(), self.peek()], wanted, starts_a_line);
        advice.into_iter().fold(error, Diagnostic::note)
    }

    /// For a `let` that runs on to the end of what holds it.
    pub fn missing_in(&self, error: Diagnostic) -> Diagnostic {
        match self.peek() {
            Token::End | Token::Symbol(")" | "end" | "done" | "let" | "if" | "for" | "while") => {
                Diagnostic { notes: vec![], ..error }.note("inside an expression, each `let x = …` ends with `in`")
            }
            _ => error,
        }
    }

    /// Counts one more level of nesting, until the enclosing `nested` returns.
    pub fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            let message = format!("this is nested more than {} deep, which is the limit", limits::NESTING);
            return Err(Diagnostic::error(self.span(), message).note("name some of its parts with `let`"));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        self.deepen()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    fn phrases(&mut self, lexemes: &'a [Lexeme]) -> Vec<Item> {
        let mut items = vec![];
        for phrase in phrases::split(lexemes) {
            if phrase.iter().all(|lexeme| lexeme.token != Token::Invalid) {
                let mut parser =
                    Parser { is_unfinished: self.is_unfinished, depth: self.depth, ..Parser::new(self.text, phrase) };
                match parser.phrase() {
                    Ok(own) => items.extend(parser.needs(phrase, &own).into_iter().chain(own)),
                    Err(error) => self.complaints.push(error),
                }
                self.complaints.append(&mut parser.complaints);
            }
        }
        items
    }

    /// What is within a `struct`, which has a margin of its own.
    pub fn phrases_up_to_end(&mut self) -> Parsed<Vec<Item>> {
        let (start, mut unended) = (self.at, 0);
        while *self.peek() != Token::End && !(unended == 0 && self.is("end")) {
            unended += i32::from(self.is("begin") || self.is("struct")) - i32::from(self.is("end"));
            self.advance();
        }
        Ok(self.phrases(&self.lexemes[start..self.at]))
    }

    /// As in OCaml, several definitions may follow one another with nothing between them.
    fn phrase(&mut self) -> Parsed<Vec<Item>> {
        let mut items = vec![];
        let is_expression = !self.at_declaration() && !self.at_external();
        while self.at_declaration() || self.at_external() {
            if self.at_external() {
                items.push(self.external()?);
                continue;
            } else if self.is("module") {
                items.append(&mut self.types);
                items.extend(self.top_level_module()?);
                continue;
            }
            let (start, declared) = (self.span(), self.declaration()?);
            items.append(&mut self.types);
            if self.eat("in") {
                let rest = self.sequence()?;
                items.append(&mut self.types);
                items.push(Item::Do(Expr {
                    span: start.to(rest.span),
                    kind: ExprKind::Block(declared, Box::new(rest)),
                }));
            } else {
                items.extend(declared);
            }
        }
        if is_expression {
            items.push(Item::Do(self.sequence()?));
        }
        match self.peek() {
            Token::End => Ok(self.types.drain(..).chain(items).collect()),
            _ => Err(self.unexpected("the end of the phrase")),
        }
    }
}
