//! The names that some phrases use and do not define, which another language may have values for.

use std::collections::BTreeMap;

use super::ast::{Expr, ExprKind, Function, Item, Module, ModuleBody, Pattern};
use crate::{Name, builtins};

#[derive(Default)]
struct Search {
    bound: Vec<Name>,
    found: BTreeMap<Name, bool>,
}

/// Each comes with whether it is used as a function somewhere.
pub fn free_names(items: &[Item]) -> BTreeMap<Name, bool> {
    let mut search = Search::default();
    search.items(items);
    search.found
}

fn takes_a_function(callee: &Expr) -> bool {
    matches!(&callee.kind, ExprKind::Name(name) if builtins::find(name).is_some_and(|own| own.signature.starts_with('(')))
}

impl Search {
    fn scoped(&mut self, visit: impl FnOnce(&mut Search)) {
        let outside = self.bound.len();
        visit(self);
        self.bound.truncate(outside);
    }

    fn bind(&mut self, pattern: &Pattern) {
        self.bound.extend(pattern.names().into_iter().map(|(name, _)| name.clone()));
    }

    fn under<'a>(&mut self, pattern: &Pattern, inside: impl IntoIterator<Item = &'a Expr>) {
        self.scoped(|own| {
            own.bind(pattern);
            own.all(inside);
        });
    }

    fn items(&mut self, items: &[Item]) {
        for item in items {
            match item {
                Item::Let(binding) => {
                    self.expr(&binding.value, false);
                    self.bind(&binding.pattern);
                }
                Item::Do(expr) => self.expr(expr, false),
                Item::External(external) => self.bound.push(external.name.clone()),
                Item::Module(Module { body: ModuleBody::Items(items), .. }) => self.scoped(|own| own.items(items)),
                Item::Type(_) | Item::Module(_) | Item::Open(..) | Item::Need(..) => {}
            }
        }
    }

    fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr, false));
    }

    fn function(&mut self, Function { own_name, prologue, parameters, body, .. }: &Function) {
        self.bound.extend(own_name.clone());
        self.items(prologue);
        parameters.iter().for_each(|own| self.bind(&own.pattern));
        self.all(parameters.iter().filter_map(|own| own.label.as_ref()?.default.as_ref()).chain([body]));
    }

    fn expr(&mut self, expr: &Expr, is_called: bool) {
        match &expr.kind {
            ExprKind::Name(name) if self.bound.contains(name) => {}
            ExprKind::Name(name) | ExprKind::TopLevel(name) => {
                *self.found.entry(name.clone()).or_default() |= is_called
            }
            ExprKind::Literal(_)
            | ExprKind::Text(_)
            | ExprKind::Native(_)
            | ExprKind::Missing
            | ExprKind::Operator { .. } => {}
            ExprKind::Bang(inner) | ExprKind::Annotated(inner, _) => self.expr(inner, is_called),
            ExprKind::Tuple(parts) | ExprKind::Vector(parts) | ExprKind::List(parts) => self.all(parts),
            ExprKind::Function(function) => self.scoped(|own| own.function(function)),
            ExprKind::Apply { callee, arguments } => {
                self.expr(callee, true);
                let function =
                    arguments.iter().position(|own| own.label.is_none()).filter(|_| takes_a_function(callee));
                arguments.iter().enumerate().for_each(|(at, own)| self.expr(&own.value, function == Some(at)));
            }
            ExprKind::Block(items, last) => self.scoped(|own| {
                own.items(items);
                own.expr(last, false);
            }),
            ExprKind::If { condition, then, otherwise } => {
                self.all([condition, then].into_iter().chain(otherwise).map(Box::as_ref))
            }
            ExprKind::And(a, b)
            | ExprKind::Or(a, b)
            | ExprKind::While { condition: a, body: b }
            | ExprKind::Assign { place: a, value: b } => self.all([&**a, b]),
            ExprKind::For(own) => {
                self.all([&own.first, &own.last].into_iter().chain(&own.step));
                self.under(&own.counter, [&own.body]);
            }
            ExprKind::ForEach { pattern, list, body } => {
                self.expr(list, false);
                self.under(pattern, [&**body]);
            }
            ExprKind::Index { target, indices } => self.all(indices.iter().chain([&**target])),
            ExprKind::Record { base, fields } => self.all(fields.iter().map(|own| &own.value).chain(base.as_deref())),
            ExprKind::Field(field) => self.expr(&field.value, false),
            ExprKind::Match { subject, arms } => {
                self.expr(subject, false);
                arms.iter().for_each(|arm| self.under(&arm.pattern, arm.guard.iter().chain([&arm.body])));
            }
        }
    }
}
