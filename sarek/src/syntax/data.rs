//! Type declarations, records and `match`.

use super::ast::{
    Arm, Expr, ExprKind, Function, Item, Labelled, MemberDeclaration, Pattern, PatternKind, TypeBody, TypeDeclaration,
};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::namespace::{is_constructor, last_part};
use crate::{Name, Span};

impl Parser<'_> {
    /// A name that starts with a capital, or one that does not.
    pub fn cased_name(&mut self, capital: bool, what: &str) -> Parsed<(Name, Span)> {
        match self.peek() {
            Token::Name(name) if is_constructor(name) == capital => Ok((self.unqualified(name), self.advance())),
            _ => Err(self.unexpected(what)),
        }
    }

    /// As `cased_name`, for one that is being declared.
    fn new_name(&mut self, capital: bool, what: &str) -> Parsed<(Name, Span)> {
        match self.peek() {
            Token::Name(name) if name.contains('.') => Err(self.unexpected(what)),
            _ => self.cased_name(capital, what),
        }
    }

    /// `a; b; c }`, where a last `;` is optional.
    pub fn braced<T>(&mut self, opening: Span, part: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.eat(";") && !self.is("}") {
            parts.push(part(self)?);
        }
        self.close("}", opening)?;
        Ok(parts)
    }

    /// After `type`. Wherever it stands, the type is a top-level one, declared before the phrase.
    pub fn type_declaration(&mut self) -> Parsed<()> {
        let (name, span) = self.new_name(false, "a type's name")?;
        self.expect("=")?;
        let is_variant = matches!(self.peek(), Token::Name(name) if is_constructor(name));
        let body = if self.eat("{") {
            TypeBody::Record(self.braced(self.previous(), |parser| {
                let (is_mutable, (name, span)) = (parser.eat("mutable"), parser.new_name(false, "a field's name")?);
                parser.expect(":")?;
                Ok(MemberDeclaration { name, span, is_mutable, ty: Some(parser.type_expr()?) })
            })?)
        } else if self.eat("|") || is_variant {
            TypeBody::Variant(self.separated("|", |parser| {
                let (name, span) = parser.new_name(true, "a constructor, which starts with a capital")?;
                let ty = parser.eat("of").then(|| parser.type_expr()).transpose()?;
                Ok(MemberDeclaration { name, span, is_mutable: false, ty })
            })?)
        } else {
            TypeBody::Alias(self.type_expr()?)
        };
        self.types.push(Item::Type(TypeDeclaration { name, span, body }));
        Ok(())
    }

    /// After its `{`.
    pub fn record(&mut self, opening: Span) -> Parsed<ExprKind> {
        let is_field = matches!((self.peek(), self.peek_at(1)), (Token::Name(_), Token::Symbol("=" | ";" | "}")));
        let base = (!is_field).then(|| self.nested(Self::application)).transpose()?;
        if base.is_some() {
            self.expect("with")?;
        }
        let fields = self.braced(opening, |parser| {
            let (name, span) = parser.cased_name(false, "a field's name")?;
            let value = if parser.eat("=") {
                parser.assignment()?
            } else {
                Expr { kind: ExprKind::Name(last_part(&name).into()), span }
            };
            Ok(Labelled { name, span, value })
        })?;
        Ok(ExprKind::Record { base: base.map(Box::new), fields })
    }

    pub fn match_expression(&mut self) -> Parsed<ExprKind> {
        let keyword = self.advance();
        let subject = Box::new(self.sequence()?);
        self.close("with", keyword)?;
        self.arms(subject)
    }

    /// `function A -> e` is `fun x -> match x with A -> e`.
    pub fn function_by_cases(&mut self) -> Parsed<ExprKind> {
        let (span, name) = (self.advance(), Name::from("function"));
        let kind = self.arms(Box::new(Expr { kind: ExprKind::Name(name.clone()), span }))?;
        let (parameters, body) = (
            vec![Pattern { kind: PatternKind::Name(name), span }.into()],
            Expr { kind, span: span.to(self.previous()) },
        );
        Ok(ExprKind::Function(Box::new(Function::new(false, parameters, body))))
    }

    fn arms(&mut self, subject: Box<Expr>) -> Parsed<ExprKind> {
        self.eat("|");
        let arms = self.separated("|", |parser| {
            parser.deepen()?;
            let pattern = parser.pattern()?;
            let guard = parser.eat("when").then(|| parser.sequence()).transpose()?;
            parser.expect("->")?;
            Ok(Arm { pattern, guard, body: parser.sequence()? })
        })?;
        Ok(ExprKind::Match { subject, arms })
    }
}
