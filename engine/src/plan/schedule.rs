//! Which pending operations fuse, which must be stored, and which can go on waiting.

use std::rc::Rc;

use spoc_runtime::DeviceInfo;

use super::operation::Operation;
use crate::value::DelayedId;

/// The most calls in one kernel. A longer chain is cut, which bounds a kernel's size and its arguments.
pub(crate) const MOST_FUSED: usize = 16;

/// A moment at which some operations cannot be put off any longer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Trigger {
    /// A vector or a mutable is about to change, or the phrase is ending. Every delayed vector that can still be read
    /// must be stored now, while its inputs are unchanged.
    Write,
    /// Something is about to be shown. Every function must have run by then, so that a fault in one stops the output.
    Output,
    /// A trip of a loop has ended. Operations that nothing can use any more are run now, so that they do not pile up.
    EndOfTrip,
}

#[derive(Debug)]
struct Pending<R> {
    id: DelayedId,
    operation: Rc<Operation>,
    recipe: R,
    /// Whether another operation has fused this one, and so runs its function on every element.
    is_fused: bool,
    /// Whether a fold of rows has fused it, and may yet join the kernel of a map that fuses it too.
    is_shared: bool,
    /// Whether the program still holds the operation's vector.
    is_reachable: bool,
    /// Whether its vector is known to need memory, so that fusing it would compute it twice.
    is_wanted: bool,
}

impl<R> Pending<R> {
    /// Whether the operation must run at this trigger. One that is neither fused nor reachable still has to run,
    /// because its function may fail.
    fn is_due(&self, trigger: Trigger) -> bool {
        match trigger {
            Trigger::Write => self.is_reachable || !self.is_fused,
            Trigger::Output => !self.is_fused,
            Trigger::EndOfTrip => !self.is_reachable && !self.is_fused,
        }
    }
}

/// The operations that have been put off. Each has a recipe of the type `R`, which the plan keeps for whoever runs it.
#[derive(Debug)]
pub(crate) struct Plan<R> {
    /// The pending operations, the oldest first.
    pending: Vec<Pending<R>>,
    added: u64,
}

impl<R> Default for Plan<R> {
    fn default() -> Plan<R> {
        Plan { pending: vec![], added: 0 }
    }
}

impl<R> Plan<R> {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn add(&mut self, operation: Operation, recipe: R) -> DelayedId {
        self.added += 1;
        let id = DelayedId(self.added);
        let operation = Rc::new(Operation { id: Some(id), ..operation });
        self.pending.push(Pending {
            id,
            operation,
            recipe,
            is_fused: false,
            is_shared: false,
            is_reachable: true,
            is_wanted: false,
        });
        id
    }

    fn position(&self, id: DelayedId) -> Option<usize> {
        self.pending.binary_search_by_key(&id.0, |own| own.id.0).ok()
    }

    /// Whether `consumer`, which runs on `device`, may fuse an operation. Only the first consumer may, unless it is
    /// shared.
    pub fn can_fuse(&self, id: DelayedId, consumer: &Operation, device: &Rc<DeviceInfo>) -> bool {
        self.position(id).map(|at| &self.pending[at]).is_some_and(
            |Pending { operation, is_fused, is_shared, is_wanted, .. }| {
                let suits_the_device = operation.target.device.as_ref().is_none_or(|own| Rc::ptr_eq(own, device));
                (!is_fused && (!is_wanted || consumer.is_a_fold) || *is_shared && consumer.keeps_places)
                    && suits_the_device
                    && consumer.size() + operation.size() <= MOST_FUSED
            },
        )
    }

    pub fn recipe(&self, id: DelayedId) -> Option<&R> {
        Some(&self.pending[self.position(id)?].recipe)
    }

    pub fn recipes(&self) -> impl Iterator<Item = &R> {
        self.pending.iter().map(|own| &own.recipe)
    }

    /// The oldest first.
    pub fn ids(&self) -> impl Iterator<Item = DelayedId> {
        self.pending.iter().map(|own| own.id)
    }

    /// It is the same at two moments if no operation has been added, fused or run for good in between.
    pub fn outline(&self) -> Vec<(u64, bool)> {
        self.pending.iter().map(|own| (own.id.0, own.is_fused)).collect()
    }

    pub fn operation(&self, id: DelayedId) -> Option<&Operation> {
        Some(&self.pending[self.position(id)?].operation)
    }

    pub fn want(&mut self, id: DelayedId) {
        self.pending.iter_mut().filter(|own| own.id == id).for_each(|own| own.is_wanted = true);
    }

    pub fn want_all_reachable(&mut self) {
        self.pending.iter_mut().for_each(|own| own.is_wanted |= own.is_reachable);
    }

    pub fn is_wanted(&self, id: DelayedId) -> bool {
        self.position(id).is_some_and(|at| self.pending[at].is_wanted)
    }

    pub fn is_fused(&self, id: DelayedId) -> bool {
        self.position(id).is_some_and(|at| self.pending[at].is_fused)
    }

    /// Lets maps fuse again whatever this fold of rows has fused.
    pub fn share_inputs_of(&mut self, fold: &Operation) {
        self.pending.iter_mut().for_each(|own| own.is_shared |= fold.includes(own.id));
    }

    /// Makes an operation a part of `consumer`. It stays pending, in case something else wants its vector.
    pub fn fuse(&mut self, id: DelayedId, consumer: &mut Operation) -> Option<&R> {
        let position = self.position(id)?;
        let pending = &mut self.pending[position];
        pending.is_fused = true;
        consumer.checks_indices |= pending.operation.checks_indices;
        consumer.fused.push(pending.operation.clone());
        Some(&pending.recipe)
    }

    /// Notes that the program has let go of an operation's vector. If the operation was fused, nothing is left to do.
    pub fn release(&mut self, id: DelayedId) {
        let Some(position) = self.position(id) else { return };
        self.pending[position].is_reachable = false;
        if self.pending[position].is_fused {
            self.pending.remove(position);
        }
    }

    /// The operations that must be stored now, the oldest first.
    pub fn due(&self, trigger: Trigger) -> Vec<DelayedId> {
        self.pending.iter().filter(|own| own.is_due(trigger)).map(|own| own.id).collect()
    }

    /// Takes an operation out of the plan, for the caller to run and store.
    pub fn take(&mut self, id: DelayedId) -> Option<(Rc<Operation>, R)> {
        let Pending { operation, recipe, .. } = self.pending.remove(self.position(id)?);
        Some((operation, recipe))
    }
}
