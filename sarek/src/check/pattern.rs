//! The types of patterns, and the names that they bind.

use super::scope::Local;
use super::{Checked, Checker};
use crate::Diagnostic;
use crate::syntax::ast::{self, PatternKind};
use crate::tree::Pattern;
use crate::types::{Class, Head, Type};

impl Checker<'_> {
    /// The type that the pattern of a `let` or a parameter demands, and the names that it will bind.
    pub(super) fn pattern_type(&mut self, pattern: &ast::Pattern, names: &mut Vec<Local>) -> Checked<Type> {
        if pattern.binds_in_a_choice() {
            return Err(Diagnostic::error(pattern.span, "only in a `match` may a pattern with `|` bind names"));
        }
        let ty = self.types.fresh(Class::ANY);
        self.pattern_for(pattern, &ty, names)?;
        self.require_irrefutable(pattern, &ty).map(|()| ty)
    }

    pub(super) fn pattern_for(&mut self, pattern: &ast::Pattern, ty: &Type, names: &mut Vec<Local>) -> Checked<()> {
        let span = pattern.span;
        let own = match &pattern.kind {
            PatternKind::Wildcard => return Ok(()),
            PatternKind::Name(name) => {
                if let Some(first) = names.iter().find(|local| local.name == *name) {
                    let error = Diagnostic::error(span, format!("`{name}` is bound twice"));
                    return Err(error.label(first.span, "first here"));
                }
                self.look_at_binder(span, name, ty);
                names.push(Local::fixed(name, span, ty));
                return Ok(());
            }
            PatternKind::Either(choices) => return self.choices(choices, ty, names),
            PatternKind::Annotated(inner, annotation) => {
                let written = self.annotation(annotation)?;
                return self.require(&written, ty, span).and_then(|()| self.pattern_for(inner, ty, names));
            }
            PatternKind::Literal(literal) => self.literal_type(literal),
            PatternKind::Text(_) => Type::text(),
            PatternKind::EmptyList | PatternKind::Link(_) => Type::list(self.types.fresh(Class::ANY)),
            PatternKind::Tuple(parts) => {
                Type::compound(Head::Tuple, parts.iter().map(|_| self.types.fresh(Class::ANY)))
            }
            PatternKind::Record(given) => Type::Declared(self.fields(given, Some(ty))?.0),
            PatternKind::Constructor(name, payload) => {
                Type::Declared(self.constructor(name, payload.is_some(), span, Some(ty))?.0)
            }
        };
        self.require(&own, ty, span)?;
        for (part, ty) in self.subpatterns(pattern, ty)? {
            part.into_iter().try_for_each(|part| self.pattern_for(part, &ty, names))?;
        }
        Ok(())
    }

    /// Each binds the same names, at the same types.
    fn choices(&mut self, choices: &[ast::Pattern], ty: &Type, names: &mut Vec<Local>) -> Checked<()> {
        let earlier = names.len();
        self.pattern_for(&choices[0], ty, names)?;
        for choice in &choices[1..] {
            let mut own = vec![];
            self.pattern_for(choice, ty, &mut own)?;
            let first = &names[earlier..];
            for (here, there, other_side) in [(first, &own[..], choice), (&own[..], first, &choices[0])] {
                for Local { name, span, ty, .. } in here {
                    let Some(twin) = there.iter().find(|twin| twin.name == *name) else {
                        let error = Diagnostic::error(*span, format!("`{name}` must be bound on each side of `|`"));
                        return Err(error.label(other_side.span, "it is not bound here"));
                    };
                    self.require(&twin.ty, ty, twin.span).map_err(|error| self.other_side(error, *span, ty))?;
                }
            }
        }
        Ok(())
    }

    /// Declares the names that `pattern_for` listed, for a pattern that binds none under a `|`.
    pub(super) fn bind(
        &mut self,
        pattern: &ast::Pattern,
        ty: &Type,
        names: &mut impl Iterator<Item = Local>,
    ) -> Checked<Pattern> {
        Ok(match &pattern.kind {
            PatternKind::Wildcard | PatternKind::Either(_) => Pattern::Ignore,
            PatternKind::Literal(_) | PatternKind::Text(_) | PatternKind::EmptyList => Pattern::Ignore,
            PatternKind::Name(_) => names.next().map_or(Pattern::Ignore, |local| self.declare(local)),
            PatternKind::Annotated(inner, _) => self.bind(inner, ty, names)?,
            PatternKind::Tuple(_) | PatternKind::Record(_) | PatternKind::Constructor(..) | PatternKind::Link(_) => {
                let parts = self.subpatterns(pattern, ty)?.into_iter();
                let parts =
                    parts.map(|(part, ty)| part.map_or(Ok(Pattern::Ignore), |part| self.bind(part, &ty, names)));
                Pattern::Tuple(parts.collect::<Checked<_>>()?)
            }
        })
    }
}
