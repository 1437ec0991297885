//! Values from the command line, which replace those of top-level definitions.

use std::rc::Rc;

use sarek::syntax::Literal;
use sarek::syntax::ast::{Expr, ExprKind, Item, Pattern, PatternKind};
use sarek::{Diagnostic, Sources, Span};

use super::parsing::parse;
use crate::options::Setting;

/// The expression that a pattern gives this name, within any annotation.
fn value_of<'a>(name: &str, pattern: &Pattern, mut value: &'a mut Expr) -> Option<&'a mut Expr> {
    while matches!(value.kind, ExprKind::Annotated(..)) {
        let ExprKind::Annotated(inner, _) = &mut value.kind else { return None };
        value = inner;
    }
    if pattern.name().is_some_and(|own| **own == *name) {
        return Some(value);
    }
    let (PatternKind::Tuple(patterns), ExprKind::Tuple(parts)) = (&pattern.kind, &mut value.kind) else { return None };
    patterns.iter().zip(parts).find_map(|(pattern, part)| value_of(name, pattern, part))
}

impl Setting {
    /// The value in the first of these phrases that defines the name.
    pub fn place_in<'a>(&self, items: &'a mut [Item]) -> Option<&'a mut Expr> {
        items.iter_mut().find_map(|item| {
            let Item::Let(binding) = item else { return None };
            let binding = Rc::get_mut(binding)?;
            value_of(&self.name, &binding.pattern, &mut binding.value)
        })
    }

    /// A shell takes the quotes off a string, and nobody should need a dot to give a float. Also gives the modules that the
    /// value needs.
    fn replace(&self, old: &mut Expr, sources: &mut Sources) -> Result<Vec<Item>, Vec<Diagnostic>> {
        let is_whole = self.value.parse::<i64>().is_ok();
        let text = match old.kind {
            ExprKind::Literal(Literal::Float { .. }) if is_whole => format!("{}.", self.value),
            _ => self.value.clone(),
        };
        let span = Span::new(sources.add(&format!("--set {}", self.name), &text), 0..text.len());
        if matches!(old.kind, ExprKind::Text(_)) && !text.starts_with('"') {
            *old = Expr { kind: ExprKind::Text(text.into()), span };
            return Ok(vec![]);
        }
        let mut items = parse(span, sources)?.0;
        match items.pop() {
            Some(Item::Do(new)) if items.iter().all(|item| matches!(item, Item::Need(..))) => *old = new,
            _ => return Err(vec![Diagnostic::error(span, "the value of a `--set` must be one expression")]),
        }
        Ok(items)
    }
}

/// Uses up the settings whose names a cell defines.
pub(super) fn apply(
    settings: &mut Vec<Setting>,
    items: &mut Vec<Item>,
    sources: &mut Sources,
) -> Result<(), Vec<Diagnostic>> {
    for setting in std::mem::take(settings) {
        match setting.place_in(items) {
            Some(old) => {
                let needs = setting.replace(old, sources)?;
                items.splice(..0, needs);
            }
            None => settings.push(setting),
        }
    }
    Ok(())
}
