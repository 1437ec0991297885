//! `match`, as a chain of tests. Binding a pattern never fails, since every payload of a variant is there.

use super::coverage::{Test, uncovered};
use super::data::{part, tag};
use super::expression::boolean;
use super::lists::{call_of, length_of};
use super::{Checked, Checker};
use crate::syntax::Literal;
use crate::syntax::ast::{self, Arm, Expr, PatternKind};
use crate::tree::{Node, NodeKind, Statement};
use crate::types::{Head, Type};
use crate::{Diagnostic, Name, Span};

fn choose(condition: Node, yes: Node, no: Node) -> Node {
    Node { ty: yes.ty.clone(), span: yes.span, kind: NodeKind::If(Box::new([condition, yes, no])) }
}

fn both(first: Node, second: Node) -> Node {
    let span = second.span;
    choose(first, second, boolean(false, span))
}

fn equal(left: Node, right: Node) -> Checked<Node> {
    let span = right.span;
    call_of("=", vec![left, right], Type::BOOL, span)
}

/// What a pattern takes a value apart into.
fn components_of(ty: &Type) -> Vec<Type> {
    match ty.parts(Head::List) {
        Some([element]) => vec![element.clone(), ty.clone()],
        _ => ty.components().unwrap_or_default().to_vec(),
    }
}

impl Checker<'_> {
    pub(super) fn match_expression(&mut self, subject: &Expr, arms: &[Arm], wanted: &Type) -> Checked<NodeKind> {
        let mut statements = vec![];
        let subject = self.infer(subject)?;
        let (ty, span) = (subject.ty.clone(), subject.span);
        let subject = self.temporary(subject, "subject", false, &mut statements);
        let (mut covered, mut checked) = (vec![], vec![]);
        for Arm { pattern, guard, body } in arms {
            let mut names = vec![];
            self.pattern_for(pattern, &ty, &mut names)?;
            let test = self.test(pattern, &ty)?;
            let mut condition = self.condition(&test, &|| subject.read(), pattern.span)?;
            let mark = self.scope().mark();
            if pattern.binds_in_a_choice() {
                for local in names {
                    let value = self.bound_to(&local.name, pattern, &|| subject.read())?;
                    statements.push(Statement { pattern: self.declare(local), value });
                }
            } else {
                statements.push(Statement {
                    pattern: self.bind(pattern, &ty, &mut names.into_iter())?,
                    value: subject.read(),
                });
            }
            match guard {
                Some(guard) => condition = both(condition, self.check(guard, &Type::BOOL)?),
                None => covered.push(test),
            }
            let body = self.check_beside(body, wanted, checked.first().map(|(_, first)| first))?;
            checked.push((condition, body));
            self.scope().leave(mark);
        }
        if let Some(example) = uncovered(&covered, span)? {
            return Err(Diagnostic::error(span, format!("this `match` has no case for `{example}`")));
        }
        let last = checked.pop().ok_or_else(|| Diagnostic::bug("a match with no cases"))?.1;
        let chain = checked.into_iter().rfold(last, |rest, (condition, body)| choose(condition, body, rest));
        Ok(NodeKind::Block(statements, Box::new(chain)))
    }

    /// The part of a value that a pattern calls `name`.
    fn bound_to(&self, name: &Name, pattern: &ast::Pattern, value: &dyn Fn() -> Node) -> Checked<Node> {
        let ty = value().ty;
        match &pattern.kind {
            PatternKind::Annotated(inner, _) => self.bound_to(name, inner, value),
            PatternKind::Either(choices) if let Some((last, earlier)) = choices.split_last() => {
                earlier.iter().try_rfold(self.bound_to(name, last, value)?, |rest, choice| {
                    let condition = self.condition(&self.test(choice, &ty)?, value, choice.span)?;
                    Ok(choose(condition, self.bound_to(name, choice, value)?, rest))
                })
            }
            _ => {
                for (number, (inner, ty)) in self.subpatterns(pattern, &ty)?.into_iter().enumerate() {
                    if let Some(inner) = inner.filter(|inner| inner.names().iter().any(|(own, _)| *own == name)) {
                        return self.bound_to(name, inner, &|| part(value(), number, ty.clone()));
                    }
                }
                Ok(value())
            }
        }
    }

    /// For a `let` or a parameter.
    pub(super) fn require_irrefutable(&self, pattern: &ast::Pattern, ty: &Type) -> Checked<()> {
        let Some(example) = uncovered(&[self.test(pattern, ty)?], pattern.span)? else { return Ok(()) };
        Err(Diagnostic::error(pattern.span, format!("this pattern does not fit `{example}`")).note("use `match`"))
    }

    /// What a pattern, already checked against `ty`, asks of a value.
    fn test(&self, pattern: &ast::Pattern, ty: &Type) -> Checked<Test> {
        Ok(match &pattern.kind {
            PatternKind::Wildcard | PatternKind::Name(_) => Test::Any,
            PatternKind::Annotated(inner, _) => self.test(inner, ty)?,
            PatternKind::Literal(literal) => Test::Literal(*literal),
            PatternKind::Text(text) => Test::Text(text.clone()),
            PatternKind::EmptyList => Test::EmptyList,
            PatternKind::Either(choices) => {
                Test::Either(choices.iter().map(|choice| self.test(choice, ty)).collect::<Checked<_>>()?)
            }
            PatternKind::Tuple(_) | PatternKind::Record(_) | PatternKind::Constructor(..) | PatternKind::Link(_) => {
                let parts = self.subpatterns(pattern, ty)?.into_iter();
                let mut parts = parts
                    .map(|(part, ty)| part.map_or(Ok(Test::Any), |part| self.test(part, &ty)))
                    .collect::<Checked<Vec<_>>>()?;
                match &pattern.kind {
                    PatternKind::Constructor(name, _) => {
                        let (variant, number) = self.constructor(name, true, pattern.span, Some(ty))?;
                        Test::Constructor(variant, number, Box::new(parts.swap_remove(1 + number)))
                    }
                    PatternKind::Link(_) => Test::Link(parts),
                    _ => Test::Parts(self.types.head(ty).declared().cloned(), parts),
                }
            }
        })
    }

    /// For each component of a tuple, record or variant: its type, and its pattern if it has one.
    pub(super) fn subpatterns<'p>(
        &self,
        pattern: &'p ast::Pattern,
        ty: &Type,
    ) -> Checked<Vec<(Option<&'p ast::Pattern>, Type)>> {
        let mut parts: Vec<_> = components_of(&self.types.head(ty)).into_iter().map(|ty| (None, ty)).collect();
        let placed: Vec<_> = match &pattern.kind {
            PatternKind::Tuple(written) => written.iter().enumerate().collect(),
            PatternKind::Link(written) => written.iter().enumerate().collect(),
            PatternKind::Record(given) => {
                self.fields(given, Some(ty))?.1.into_iter().zip(given.iter().map(|f| &f.value)).collect()
            }
            PatternKind::Constructor(name, Some(payload)) => {
                vec![(1 + self.constructor(name, true, pattern.span, Some(ty))?.1, payload)]
            }
            _ => vec![],
        };
        for (place, written) in placed {
            parts.get_mut(place).ok_or_else(|| Diagnostic::bug("a pattern that does not fit its type"))?.0 =
                Some(written);
        }
        Ok(parts)
    }

    fn condition(&self, test: &Test, value: &dyn Fn() -> Node, span: Span) -> Checked<Node> {
        let components = components_of(&self.types.head(&value().ty));
        let component = |number: usize| part(value(), number, components[number].clone());
        match test {
            Test::Any => Ok(boolean(true, span)),
            Test::Literal(Literal::Bool(true)) => Ok(value()),
            Test::Literal(literal) => equal(value(), Node { kind: NodeKind::Literal(*literal), ty: value().ty, span }),
            Test::Either(choices) => choices.iter().try_fold(boolean(false, span), |earlier, choice| {
                Ok(choose(earlier, boolean(true, span), self.condition(choice, value, span)?))
            }),
            Test::Constructor(_, number, payload) => Ok(both(
                equal(component(0), tag(*number, span))?,
                self.condition(payload, &|| component(1 + number), span)?,
            )),
            Test::Text(text) => equal(value(), Node { kind: NodeKind::Text(text.clone()), ty: Type::text(), span }),
            Test::EmptyList => equal(length_of(value(), span)?, tag(0, span)),
            Test::Parts(_, parts) | Test::Link(parts) => {
                let has_parts = match test {
                    Test::Link(_) => call_of(">", vec![length_of(value(), span)?, tag(0, span)], Type::BOOL, span)?,
                    _ => boolean(true, span),
                };
                parts.iter().enumerate().try_fold(has_parts, |earlier, (number, test)| match test {
                    Test::Any => Ok(earlier),
                    _ => Ok(both(earlier, self.condition(test, &|| component(number), span)?)),
                })
            }
        }
    }
}
