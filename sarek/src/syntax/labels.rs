//! A function's parameters, with their labels.

use super::ast::{Parameter, ParameterLabel, Pattern, PatternKind};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::Diagnostic;

impl Parser<'_> {
    /// Those with labels come first, so that a call can leave any of the others for later.
    pub fn parameters(&mut self) -> Parsed<Vec<Parameter>> {
        self.nested(|parser| {
            let mut parameters = vec![];
            while let Some(parameter) = parser.parameter()? {
                parser.deepen()?;
                parameters.push(parameter);
            }
            let is_optional = |own: &Parameter| own.label.as_ref().is_some_and(|label| label.default.is_some());
            if let Some(last) = parameters.last().filter(|_| parameters.iter().all(is_optional)) {
                let error = Diagnostic::error(last.pattern.span, "a function needs a parameter that is not optional");
                return Err(error.note("add `()` after this one"));
            }
            parameters.sort_by_key(|own| own.label.is_none());
            Ok(parameters)
        })
    }

    fn parameter(&mut self) -> Parsed<Option<Parameter>> {
        Ok(Some(match self.peek() {
            Token::Name(_) | Token::Symbol("(" | "_" | "{" | "[") => self.simple_pattern()?.into(),
            Token::Label(name) => {
                let span = self.advance();
                let own = Pattern { kind: PatternKind::Name(name.clone()), span };
                let pattern = if self.eat(":") { self.simple_pattern()? } else { own };
                Parameter { pattern, label: Some(ParameterLabel { name: name.clone(), default: None }) }
            }
            Token::Symbol(opening @ ("~(" | "?(")) => self.bracketed_label(*opening == "?(")?,
            _ => return Ok(None),
        }))
    }

    /// `~(rate : float32)` or `?(epochs : int32 = 10)`. The type may be left out.
    fn bracketed_label(&mut self, is_optional: bool) -> Parsed<Parameter> {
        let (opening, (name, span)) = (self.advance(), self.cased_name(false, "a label's name")?);
        let mut pattern = Pattern { kind: PatternKind::Name(name.clone()), span };
        if self.eat(":") {
            pattern = Pattern { kind: PatternKind::Annotated(Box::new(pattern), self.type_expr()?), span };
        }
        let default = is_optional.then(|| self.expect("=").and_then(|_| self.sequence())).transpose()?;
        self.close(")", opening)?;
        Ok(Parameter { pattern, label: Some(ParameterLabel { name, default }) })
    }
}
