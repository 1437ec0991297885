//! Adding operations to the plan, and running those that it says are due.

use std::cell::OnceCell;
use std::rc::Rc;

use sarek::builtins::Offer;
use sarek::tree::{Node, Pattern};
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Sizes, Span};

use super::evaluator::{Evaluator, Recipe, Running, innermost};
use super::usage::{Reach, uses_of};
use crate::error::Result;
use crate::plan::Trigger;
use crate::value::{Delayed, DelayedId};

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Unfused,
    Fused,
    FoldsOfRows,
}

impl Evaluator<'_, '_> {
    /// Puts off the running skeleton, and returns its delayed vector. `offered` and `store` become its `Recipe`.
    pub(super) fn delay(
        &mut self,
        element_type: Type,
        sizes: Sizes,
        offer: Offer,
        [offered, store]: [Value; 2],
    ) -> Result<Value> {
        let (operation, stored) = (innermost(&mut self.running)?.operation.clone(), Rc::new(OnceCell::new()));
        let id = self.plan.add(operation, Recipe { offered, offer, store, stored: stored.clone() });
        Ok(Value::Vector(Rc::new(Delayed { id, element: element_type, sizes, stored, dropped: self.dropped.clone() })))
    }

    pub(super) fn can_fuse(&mut self, vector: &Value, offer: Offer, span: Span) -> Result<bool> {
        let is_offered = |id: &DelayedId| self.plan.recipe(*id).is_some_and(|recipe| recipe.offer == offer);
        let Some(id) = Delayed::pending_id(vector).filter(is_offered) else { return Ok(false) };
        let device = self.placement(span)?.device;
        Ok(self.plan.can_fuse(id, &innermost(&mut self.running)?.operation, &device))
    }

    /// Gives what a delayed vector offers, and leaves the plan as it is.
    pub(super) fn peek_recipe(&self, vector: &Value) -> Result<Value> {
        let recipe = Delayed::pending_id(vector).and_then(|id| self.plan.recipe(id));
        Ok(recipe.ok_or_else(|| Diagnostic::bug("the recipe of a vector that is not delayed"))?.offered.clone())
    }

    /// Fuses a delayed vector into the running skeleton, and gives what it offers.
    pub(super) fn fuse(&mut self, vector: &Value) -> Result<Value> {
        if !innermost(&mut self.running)?.operation.keeps_places {
            self.store_folds_in(&self.peek_recipe(vector)?)?;
        }
        let consumer = &mut innermost(&mut self.running)?.operation;
        let recipe = Delayed::pending_id(vector).and_then(|id| self.plan.fuse(id, consumer));
        Ok(recipe.ok_or_else(|| Diagnostic::bug("fusion with a vector that is not delayed"))?.offered.clone())
    }

    /// Computes the delayed vectors in a value, but not those that a function has captured.
    pub(super) fn store(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Tuple(parts) => parts.iter().try_for_each(|part| self.store(part)),
            Value::List(_) => value.elements().try_for_each(|element| self.store(element)),
            other => Delayed::pending_id(other).map_or(Ok(()), |id| self.run_operation(id)),
        }
    }

    /// Computes the delayed vectors that cannot wait any longer.
    pub(super) fn store_due(&mut self, trigger: Trigger) -> Result<()> {
        self.store_due_but(trigger, None)
    }

    pub(super) fn store_due_but(&mut self, trigger: Trigger, spared: Option<DelayedId>) -> Result<()> {
        if self.plan.is_empty() {
            self.unstored = None;
            return Ok(());
        } else if matches!(trigger, Trigger::Write) {
            self.expect_a_write();
        }
        self.store_assigned()?;
        // A fused vector may be held only by another's function, and so need no memory once that has run. A fold of rows
        // goes last, since a later operation may take it along, or store its input.
        for turn in [Turn::Unfused, Turn::Fused, Turn::FoldsOfRows] {
            self.release_dropped();
            let due: Vec<_> = self.plan.due(trigger).into_iter().filter(|id| self.turn_of(*id) == turn).collect();
            due.into_iter().filter(|id| Some(*id) != spared).try_for_each(|id| self.run_operation(id))?;
        }
        self.release_dropped();
        Ok(())
    }

    /// Releasing an operation drops its recipe, which may drop other delayed vectors in turn.
    fn release_dropped(&mut self) {
        while let Some(id) = self.next_dropped() {
            self.plan.release(id);
        }
    }

    /// Tells the folds that are about to run which vectors to store in passing.
    pub(super) fn expect_a_write(&mut self) {
        self.release_dropped();
        self.plan.want_all_reachable();
    }

    /// Keeps a costly vector from being fused, and so computed again, if `scope` uses its name more than once.
    pub(super) fn note_uses(&mut self, pattern: &Pattern, value: &Value, scope: &Node) {
        if let (Pattern::Bind { slot, .. }, Value::Vector(_), false) = (pattern, value, scope.span.is_library())
            && let Some(id) = Delayed::pending_id(value)
            && let Some(recipe) = self.plan.recipe(id).filter(|own| own.offer == Offer::Elements)
            && uses_of(*slot, scope) > 1
            && Reach::of(&[&recipe.offered]).is_costly()
        {
            self.plan.want(id);
        }
    }

    fn turn_of(&self, id: DelayedId) -> Turn {
        match self.plan.recipe(id).map(|recipe| recipe.offer) {
            Some(Offer::Rows | Offer::Nothing) => Turn::FoldsOfRows,
            _ if self.plan.is_fused(id) => Turn::Fused,
            _ => Turn::Unfused,
        }
    }

    fn next_dropped(&self) -> Option<DelayedId> {
        self.dropped.borrow_mut().pop()
    }

    pub(super) fn run_operation(&mut self, id: DelayedId) -> Result<()> {
        if self.is_a_total(id) {
            return self.run_total(id, false);
        } else if let Some(fold) = self.fold_that_can_keep(id) {
            self.plan.want(id);
            self.run_total(fold, false)?;
        }
        let Some((operation, Recipe { store, stored, .. })) = self.plan.take(id) else { return Ok(()) };
        let vector = self.run_skeleton(Running::new(Rc::unwrap_or_clone(operation)), store, vec![Value::Unit])?;
        stored.get_or_init(|| vector);
        Ok(())
    }
}
