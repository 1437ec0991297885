//! Folds of whole vectors, which are put off so that they can share a pass with each other, and with a map that is stored.

use std::cell::OnceCell;
use std::rc::Rc;

use sarek::builtins::Offer;
use sarek::element::Element;
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Sizes};

use super::evaluator::{Evaluator, Recipe, Running, Sharer, innermost};
use super::numbers::Fetch;
use super::usage::{Reach, leaves_of};
use crate::error::Result;
use crate::plan::{MOST_FUSED, Operation};
use crate::value::{Arguments, Delayed, DelayedId, TypedVector};

/// Each has accumulators of its own, in registers.
const MOST_IN_A_PASS: usize = 4;

/// The length of a fold that can share a pass.
fn length_of(offered: &Value) -> Option<u64> {
    Some(offered.parts().first()?.scalar()?.bits)
}

fn are_one(first: &Value, second: &Value) -> bool {
    TypedVector::of(first).zip(TypedVector::of(second)).is_some_and(|(a, b)| a.data.region() == b.data.region())
}

impl Evaluator<'_, '_> {
    /// Puts off the running fold, and gives its result. The arguments are what it offers, and a function that runs it.
    pub(super) fn total_later(&mut self, arguments: &Arguments, ty: &Type) -> Result<Value> {
        let vector = self.delay(ty.clone(), Sizes::flat(1), Offer::Total, [0, 1].map(|at| arguments[at].clone()))?;
        let total = self.deferred_element(&vector, &Element::new(ty));
        let needs_a_vector = !self.pending_in(&arguments[1]).into_iter().all(|id| self.is_a_total(id));
        let operation = &innermost(&mut self.running)?.operation;
        // Errors must come in the program's order, and work that is sent to another queue or device is meant to start now.
        let may_fail = needs_a_vector || operation.checks_indices || Reach::of(&[&arguments[1]]).may_fail;
        if may_fail || operation.target.queue != 0 || operation.target.device.is_some() {
            self.store(&vector)?;
        }
        Ok(total)
    }

    pub(super) fn is_a_total(&self, id: DelayedId) -> bool {
        self.plan.recipe(id).is_some_and(|own| own.offer == Offer::Total)
    }

    fn pending_totals(&self) -> Vec<DelayedId> {
        self.plan.ids().filter(|id| self.is_a_total(*id)).collect()
    }

    /// Runs a fold, after the older ones. If `is_awaited`, the results of its pass are fetched.
    pub(super) fn run_total(&mut self, id: DelayedId, is_awaited: bool) -> Result<()> {
        for older in self.pending_totals().into_iter().filter(|own| *own < id) {
            self.run_total(older, false)?;
        }
        let Some((operation, Recipe { offered, store, stored, .. })) = self.plan.take(id) else { return Ok(()) };
        let (span, running) = (operation.span, |operation| Running { is_awaited, ..Running::new(operation) });
        let leader = Running { offered, ..running(Rc::unwrap_or_clone(operation)) };
        let (total, Running { sharers, kept, .. }) = self.run_and_report(leader, store, vec![Value::Unit])?;
        let mut totals = vec![stored.get_or_init(|| total).clone()];
        for (stored, vector) in kept {
            self.operation_that_fills(&stored).and_then(|id| self.plan.take(id));
            stored.get_or_init(|| vector);
        }
        for Sharer { operation, stored, finish } in sharers {
            let total = self.run_skeleton(running(operation), finish, vec![Value::Unit])?;
            totals.push(stored.get_or_init(|| total).clone());
        }
        // These may be in the host's memory, which no kernel should read.
        totals.iter().filter(|_| is_awaited).try_for_each(|own| self.fetch_element(own, Fetch::ForGood, span).map(drop))
    }

    fn operation_that_fills(&self, stored: &Rc<OnceCell<Value>>) -> Option<DelayedId> {
        self.plan.ids().find(|id| self.plan.recipe(*id).is_some_and(|own| Rc::ptr_eq(&own.stored, stored)))
    }

    /// The fold that can store this vector in passing, with nothing else to run first.
    pub(super) fn fold_that_can_keep(&self, vector: DelayedId) -> Option<DelayedId> {
        let oldest = *self.pending_totals().first()?;
        let has_fused_it = self.plan.operation(oldest)?.fused.iter().any(|own| own.id == Some(vector));
        (has_fused_it && self.pending_in(&self.plan.recipe(oldest)?.store).is_empty()).then_some(oldest)
    }

    /// Whether the running fold is to store the vector of which this is a twin.
    pub(super) fn must_keep(&self, twin: &Value) -> bool {
        Delayed::of(twin)
            .and_then(|own| self.operation_that_fills(&own.stored))
            .is_some_and(|id| self.plan.is_wanted(id))
    }

    /// The vector counts as stored only once the fold has been launched.
    pub(super) fn keep(&mut self, twin: &Value, vector: &Value) -> Result<()> {
        let stored =
            Delayed::of(twin).ok_or_else(|| Diagnostic::bug("a vector to keep that is not delayed"))?.stored.clone();
        innermost(&mut self.running)?.kept.push((stored, vector.clone()));
        Ok(())
    }

    /// Adds to the running fold's kernel the parts of the folds that read one of its vectors. The arguments are its own
    /// part, a function that joins two, and what a part is made from.
    pub(super) fn join_totals(&mut self, arguments: &Arguments) -> Result<Value> {
        let (mut joined, span) = (arguments[0].clone(), arguments.span);
        for id in self.pending_totals() {
            if !self.can_share_a_pass(id)? {
                continue;
            }
            let Some((operation, Recipe { offered, stored, .. })) = self.plan.take(id) else { continue };
            // Under its own name, so that the leader's is not changed by what it finds to have been stored.
            let running = Running {
                is_awaited: innermost(&mut self.running)?.is_awaited,
                ..Running::new(Rc::unwrap_or_clone(operation))
            };
            let (part, ran) = self.run_and_report(running, offered.parts()[1].clone(), vec![arguments[2].clone()])?;
            joined = self.apply(arguments[1].clone(), vec![joined, part.parts()[0].clone()], span)?;
            let leader = innermost(&mut self.running)?;
            leader.kept.extend(ran.kept);
            leader.sharers.push(Sharer { operation: ran.operation, stored, finish: part.parts()[1].clone() });
        }
        Ok(joined)
    }

    fn can_share_a_pass(&mut self, id: DelayedId) -> Result<bool> {
        let (Some(recipe), Some(operation)) = (self.plan.recipe(id), self.plan.operation(id)) else { return Ok(false) };
        let leader = innermost(&mut self.running)?;
        let size: usize = leader.sharers.iter().map(|own| own.operation.size()).sum();
        let is_plain = |Operation { target, .. }: &Operation| target.queue == 0 && target.device.is_none();
        if length_of(&recipe.offered).is_none_or(|length| Some(length) != length_of(&leader.offered))
            || !(is_plain(operation) && is_plain(&leader.operation))
            || leader.sharers.len() + 1 == MOST_IN_A_PASS
            || size + leader.operation.size() + operation.size() > MOST_FUSED
        {
            return Ok(false);
        }
        // Whatever else it needs might be waiting for the leader.
        let (own, leaders) = (leaves_of(&recipe.offered), leaves_of(&leader.offered));
        let needed = |leaves: &[Value]| {
            leaves.iter().filter_map(Delayed::pending_id).filter(|id| id.is_real()).collect::<Vec<_>>()
        };
        let (needs, leader_needs) = (needed(&own), needed(&leaders));
        let has_common_input = own.iter().any(|own| leaders.iter().any(|other| are_one(own, other)));
        Ok(needs.iter().all(|id| leader_needs.contains(id)) && (has_common_input || !needs.is_empty()))
    }
}
