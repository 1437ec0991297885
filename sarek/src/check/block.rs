//! Runs of `let … in` and `;`. After an error in one statement, the check goes on with the next.

use std::rc::Rc;

use super::scope::Local;
use super::{Checked, Checker, anything, is_function, owners};
use crate::syntax::ast::{self, Expr, Item};
use crate::tree::{Node, NodeKind, Pattern, Statement};
use crate::types::Type;

impl Checker<'_> {
    pub(super) fn block(&mut self, items: &[Item], last: &Expr, wanted: &Type) -> Checked<NodeKind> {
        let (mark, opened) = (self.scope().mark(), self.opened.len());
        let mut statements = self.statements(items);
        let last = self.check(last, wanted);
        self.opened.truncate(opened);
        let last = last?;
        for local in self.scope().leave(mark) {
            if self.changed_in_place.remove(&local.span) {
                self.scope().changed_slots.insert(local.slot);
            }
        }
        let changed = &self.scope().changed_slots;
        statements.iter_mut().for_each(|statement| statement.pattern.make_mutable(changed));
        Ok(NodeKind::Block(statements, Box::new(last)))
    }

    pub(super) fn statements(&mut self, items: &[Item]) -> Vec<Statement> {
        let mut statements = vec![];
        for item in items {
            let (functions, mark, level) = (self.scopes.len(), self.scope().mark(), self.types.level());
            match self.statement(item) {
                Ok(statement) => statements.extend(statement),
                Err(error) => {
                    self.errors.push(error);
                    self.scopes.truncate(functions);
                    self.scope().leave(mark);
                    self.types.return_to(level);
                    if let Item::Let(binding) = item {
                        for (name, span) in binding.pattern.names() {
                            let local = Local::fixed(name, span, &anything());
                            self.declare(Local { mutability: binding.mutability, is_let: true, ..local });
                        }
                    }
                }
            }
        }
        statements
    }

    fn statement(&mut self, item: &Item) -> Checked<Option<Statement>> {
        let (pattern, value) = match item {
            Item::Do(expr) => (Pattern::Ignore, self.check(expr, &Type::unit())?),
            Item::Open(path, span) => {
                return self.module(path, *span).map(|own| self.opened.push((own, *span))).map(|()| None);
            }
            Item::Type(_) | Item::External(_) | Item::Module(_) | Item::Need(..) => return Ok(None),
            Item::Let(binding) if is_function(binding) => {
                let (value, local) = self.generic_value(binding)?;
                (self.bind(&binding.pattern, &value.ty, &mut local.into_iter())?, value)
            }
            Item::Let(binding) => self.bound_value(Some(binding), &binding.value, None)?,
        };
        Ok(Some(Statement { pattern, value }))
    }

    /// The right side of a generic definition, and the name to declare for it.
    pub(super) fn generic_value(&mut self, binding: &ast::Binding) -> Checked<(Node, Option<Local>)> {
        let (mark, undecided) = (self.types.enter_definition(), self.reinterpretations.len());
        let (derived, mut names) = (self.derived.len(), vec![]);
        let ty = self.pattern_type(&binding.pattern, &mut names)?;
        let mut value = self.check(&binding.value, &ty)?;
        if self.types.has_records_since(mark) {
            let given = self.types.give_defaults(mark, &ty, &|field| owners(&self.namespace, self.globals, field));
            given.map_err(|demand| self.unmet(&demand))?;
        }
        self.settle_reinterpretations(undecided)?;
        self.settle_derived(derived)?;
        let mut local = names.pop();
        if let Some(local) = &mut local {
            local.ty = self.types.generalize(&ty);
            if let NodeKind::Lambda(lambda) = &mut value.kind
                && let Some(lambda) = Rc::get_mut(lambda)
            {
                lambda.name = Some(local.name.clone());
                local.parameters = lambda.parameters.clone();
            }
        }
        Ok((value, local))
    }

    /// Checks a value, then declares the binding's names.
    pub(super) fn bound_value(
        &mut self,
        binding: Option<&ast::Binding>,
        value: &Expr,
        known: Option<Type>,
    ) -> Checked<(Pattern, Node)> {
        let Some(binding) = binding else { return Ok((Pattern::Ignore, self.infer(value)?)) };
        let mut names = vec![];
        let ty = self.pattern_type(&binding.pattern, &mut names)?;
        if let Some(known) = known {
            self.require(&known, &ty, value.span)?;
        }
        let value = self.check(value, &ty)?;
        self.note_known_values(binding, &mut names);
        names.iter_mut().for_each(|local| (local.mutability, local.is_let) = (binding.mutability, true));
        Ok((self.bind(&binding.pattern, &ty, &mut names.into_iter())?, value))
    }
}
