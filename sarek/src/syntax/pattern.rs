//! Patterns and type annotations.

use super::ast::{Labelled, Pattern, PatternKind, TypeExpr, TypeExprKind};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::spellings;
use crate::Span;
use crate::namespace::{is_constructor, last_part};

impl Parser<'_> {
    pub fn pattern(&mut self) -> Parsed<Pattern> {
        self.nested(|parser| {
            let start = parser.span();
            let mut choices = parser.separated("|", |parser| parser.deepen().and_then(|()| parser.tuple_pattern()))?;
            Ok(match choices.len() {
                1 => choices.remove(0),
                _ => Pattern { kind: PatternKind::Either(choices), span: start.to(parser.previous()) },
            })
        })
    }

    fn constructed_pattern(&mut self) -> Parsed<Pattern> {
        let mut pattern = self.simple_pattern()?;
        let has_payload = matches!(
            self.peek(),
            Token::Name(_) | Token::Literal(_) | Token::Text(_) | Token::Symbol("(" | "_" | "{" | "[")
        );
        if let (PatternKind::Constructor(_, payload @ None), true) = (&mut pattern.kind, has_payload) {
            *payload = Some(Box::new(self.simple_pattern()?));
        }
        pattern.span = pattern.span.to(self.previous());
        if !self.eat("::") {
            return Ok(pattern);
        }
        let rest = self.nested(Self::constructed_pattern)?;
        Ok(Pattern { span: pattern.span.to(rest.span), kind: PatternKind::Link(Box::new([pattern, rest])) })
    }

    /// After its `[`.
    fn list_pattern(&mut self, opening: Span) -> Parsed<PatternKind> {
        let elements =
            self.nested(|parser| parser.listed("]", opening, |own| own.deepen().and_then(|()| own.pattern())))?;
        let span = opening.to(self.previous());
        Ok(elements
            .into_iter()
            .rfold(PatternKind::EmptyList, |kind, first| PatternKind::Link(Box::new([first, Pattern { kind, span }]))))
    }

    /// `a; b; c` and then `closing`. There may be no part, and a last `;` is optional.
    pub fn listed<T>(&mut self, closing: &str, opening: Span, part: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut parts = vec![];
        while !self.is(closing) {
            parts.push(part(self)?);
            if !self.eat(";") {
                break;
            }
        }
        self.close(closing, opening).map(|_| parts)
    }

    /// After its `{`. Fields may be left out, with or without a last `_`.
    fn record_pattern(&mut self, opening: Span) -> Parsed<PatternKind> {
        let fields = self.braced(opening, |parser| {
            if parser.previous() != opening && parser.eat("_") {
                return Ok(None);
            }
            let (name, span) = parser.cased_name(false, "a field's name")?;
            let value = if parser.eat("=") {
                parser.pattern()?
            } else {
                Pattern { kind: PatternKind::Name(last_part(&name).into()), span }
            };
            Ok(Some(Labelled { name, span, value }))
        })?;
        Ok(PatternKind::Record(fields.into_iter().flatten().collect()))
    }

    pub fn tuple_pattern(&mut self) -> Parsed<Pattern> {
        let start = self.span();
        let mut parts = self.separated(",", Self::constructed_pattern)?;
        Ok(match parts.len() {
            1 => parts.remove(0),
            _ => Pattern { kind: PatternKind::Tuple(parts), span: start.to(self.previous()) },
        })
    }

    pub fn simple_pattern(&mut self) -> Parsed<Pattern> {
        let start = self.span();
        let kind = if let Token::Name(name) = self.peek()
            && (is_constructor(name) || !name.contains('.'))
        {
            self.advance();
            if is_constructor(name) {
                PatternKind::Constructor(self.unqualified(name), None)
            } else {
                PatternKind::Name(name.clone())
            }
        } else if let Token::Text(text) = self.peek() {
            self.advance();
            PatternKind::Text(text.clone())
        } else if self.eat("[") {
            self.list_pattern(start)?
        } else if let Token::Literal(literal) = self.peek() {
            self.advance();
            PatternKind::Literal(*literal)
        } else if let (true, Token::Literal(literal)) = (self.is("-"), self.peek_at(1))
            && let Some(negated) = literal.negated()
        {
            self.advance();
            self.advance();
            PatternKind::Literal(negated)
        } else if self.eat("{") {
            self.record_pattern(start)?
        } else if self.eat("_") {
            PatternKind::Wildcard
        } else if !self.eat("(") {
            return Err(self.unexpected("a name"));
        } else if self.eat(")") {
            PatternKind::Tuple(vec![])
        } else {
            let inner = self.pattern()?;
            let kind =
                if self.eat(":") { PatternKind::Annotated(Box::new(inner), self.type_expr()?) } else { inner.kind };
            self.close(")", start)?;
            kind
        };
        Ok(Pattern { kind, span: start.to(self.previous()) })
    }

    pub fn separated<T>(&mut self, separator: &str, part: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    pub fn type_expr(&mut self) -> Parsed<TypeExpr> {
        self.nested(|parser| {
            let start = parser.span();
            let mut parts = parser.separated("*", Self::applied_type)?;
            let left = match parts.len() {
                1 => parts.remove(0),
                _ => TypeExpr { kind: TypeExprKind::Tuple(parts), span: start.to(parser.previous()) },
            };
            if !parser.eat("->") {
                return Ok(left);
            }
            let kind = TypeExprKind::Function(Box::new(left), Box::new(parser.type_expr()?));
            Ok(TypeExpr { kind, span: start.to(parser.previous()) })
        })
    }

    fn applied_type(&mut self) -> Parsed<TypeExpr> {
        self.nested(|parser| {
            let mut ty = parser.simple_type()?;
            while let Token::Name(name) = parser.peek() {
                parser.deepen()?;
                let span = ty.span.to(parser.advance());
                ty = TypeExpr { kind: TypeExprKind::Named(name.clone(), Some(Box::new(ty))), span };
            }
            Ok(ty)
        })
    }

    fn simple_type(&mut self) -> Parsed<TypeExpr> {
        let start = self.span();
        let token = self.peek();
        if !matches!(token, Token::Name(_) | Token::TypeVariable(_) | Token::Symbol("(" | "_")) {
            return Err(self.unexpected("a type"));
        }
        self.advance();
        let kind = match token {
            Token::Name(name) if &**name == "kernel" && self.eat("(") => {
                let parameters = self.separated(",", Self::type_expr)?;
                self.close(")", start)?;
                TypeExprKind::Kernel(parameters)
            }
            Token::Name(name) => {
                spellings::vector_type(name, start).unwrap_or_else(|| TypeExprKind::Named(self.unqualified(name), None))
            }
            Token::TypeVariable(name) => TypeExprKind::Variable(name.clone()),
            Token::Symbol("_") => TypeExprKind::Wildcard,
            _ => {
                let inner = self.type_expr()?;
                self.close(")", start)?;
                inner.kind
            }
        };
        Ok(TypeExpr { kind, span: start.to(self.previous()) })
    }
}
