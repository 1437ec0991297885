//! Assignments, and what becomes of the mutables when a phrase ends.

use std::cell::RefCell;
use std::rc::Rc;

use sarek::builtins::Offer;
use sarek::globals::Meaning;
use sarek::tree::{Node, NodeKind};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Span};

use super::evaluator::{Assignment, Evaluator, Unstored};
use super::frame::Frame;
use super::numbers::{Fetch, plain};
use super::usage::Reach;
use crate::error::{Error, Result};
use crate::front_end::Event;
use crate::plan::Trigger;
use crate::value::{Delayed, DelayedId};

/// Returns a copy of `whole` in which the part at `path` is replaced by `new`.
fn replaced(whole: &Value, path: &[usize], new: Value) -> Value {
    let Some((number, rest)) = path.split_first() else { return new };
    let mut parts = whole.parts().to_vec();
    parts[*number] = replaced(&parts[*number], rest, new);
    Value::tuple(parts)
}

impl Evaluator<'_, '_> {
    pub(super) fn assign(&mut self, place: &Node, value: &Node, frame: &mut Frame) -> Result<Value> {
        let no_mutable = || Diagnostic::bug("an assignment to no mutable");
        let (place, path) = place.root_and_path(frame.types);
        let target = match &place.kind {
            NodeKind::Element(parts) => {
                let (element, value) = (self.element(parts, place.span, frame)?, self.known_node(value, frame)?);
                self.store_due(Trigger::Write)?;
                let store = |bytes: &mut [u8]| {
                    element.element.encode(&replaced(&element.element.decode(bytes), &path, value), bytes)
                };
                return self.runtime(place.span, |runtime| runtime.write(&element.data, store)).map(|()| Value::Unit);
            }
            NodeKind::Local { slot, .. } => frame.slots[*slot].clone(),
            NodeKind::Global(definition) if let Meaning::Value(Value::Mutable(mutable)) = &definition.meaning => {
                self.note_assignment(&definition.name, mutable);
                Value::Mutable(mutable.clone())
            }
            _ => return Err(no_mutable().into()),
        };
        let Value::Mutable(mutable) = target else { return Err(no_mutable().into()) };
        let (mut value, mut waiting) = (self.node(value, frame)?, None);
        // A function may outlive the phrase, and a fault does not undo what it has captured.
        if value.has_deferred() && self.is_captured(place) {
            value = value.try_map_leaves(&mut |leaf| self.off_the_device(leaf, place.span))?;
        }
        // Delayed vectors may read this mutable, so they are computed first. No recipe reads the library's own
        // mutables.
        if !place.span.is_library() && !self.plan.is_empty() {
            self.store_assigned()?;
            waiting = Delayed::pending_id(&value).filter(|id| self.can_wait(*id, &mutable));
            self.store_due_but(Trigger::Write, waiting)?;
        }
        let whole = replaced(&mutable.borrow(), &path, value.clone());
        let earlier_value = self.set_mutable(&mutable, whole, place.span)?;
        if waiting.is_some() && Delayed::pending_id(&value).is_some() {
            self.unstored = Some(Unstored { vector: value, mutable, earlier_value });
        }
        Ok(Value::Unit)
    }

    fn is_captured(&self, place: &Node) -> bool {
        let (NodeKind::Local { slot, .. }, Some((_, lambda))) = (&place.kind, self.calls.last()) else { return false };
        lambda.captures.iter().any(|capture| capture.inner == *slot)
    }

    /// Whether a vector can be assigned before it is stored, in case a fold over it comes next.
    fn can_wait(&self, id: DelayedId, mutable: &Rc<RefCell<Value>>) -> bool {
        let recipe = self.plan.recipe(id).filter(|own| own.offer == Offer::Elements && !self.plan.is_fused(id));
        recipe.is_some_and(|own| self.pending_in(&own.offered).is_empty() && !Reach::of(&[&own.offered]).reads(mutable))
    }

    /// Stores the vector that was assigned last, if it has been left for a fold.
    pub(super) fn store_assigned(&mut self) -> Result<()> {
        if let Some(unstored) = self.unstored.take() {
            let outcome = self.store(&unstored.vector);
            self.unstored = outcome.is_err().then_some(unstored);
            outcome?;
        }
        Ok(())
    }

    /// Remembers what a top-level mutable held, so that a fault cannot leave it with a vector whose launch was skipped.
    fn note_assignment(&mut self, name: &Name, mutable: &Rc<RefCell<Value>>) {
        if !self.assignments.iter().any(|known| Rc::ptr_eq(&known.mutable, mutable)) {
            let earlier_value = mutable.borrow().clone();
            self.assignments.push(Assignment { name: name.clone(), mutable: mutable.clone(), earlier_value });
        }
    }

    pub(super) fn make_mutables_plain(&mut self) {
        self.assignments.iter().for_each(|own| drop(own.mutable.replace_with(|value| plain(value))));
    }

    /// After an error, this leaves no mutable with a value that is still to come. It gives the error to report, which is a
    /// device's if one is found here.
    pub(super) fn salvage_mutables(&mut self, mut error: Error, span: Span) -> Error {
        self.drop_tape();
        let is_sound = |this: &Self| this.launcher.state.runtime.counts.failed_waits == this.failed_waits;
        if is_sound(self)
            && let Err(fault @ Error::Runtime(..)) = self.store_assigned()
            && !is_sound(self)
        {
            error = fault;
        }
        if let Some(Unstored { mutable, earlier_value, .. }) =
            self.unstored.take_if(|own| Delayed::pending_id(&own.vector).is_some())
        {
            mutable.replace(earlier_value);
        }
        let assigned: Vec<_> =
            self.numbers_on_devices().into_iter().filter(|own| own.earlier.get().is_some()).collect();
        if !assigned.is_empty() && is_sound(self) {
            let span = if let Error::Runtime(_, own) = &error { *own } else { span };
            let fetched = self.runtime(span, |runtime| runtime.patiently(|runtime| runtime.sync())).and_then(|()| {
                assigned
                    .iter()
                    .try_for_each(|own| self.fetch(&Value::Deferred(own.clone()), Fetch::ForGood, span).map(drop))
            });
            error = fetched.err().unwrap_or(error);
        }
        self.make_mutables_plain();
        if matches!(error, Error::Runtime(spoc_runtime::Error::Interrupted { .. }, _)) {
            for Assignment { name, .. } in self.assignments.iter().filter(|own| own.mutable.borrow().has_deferred()) {
                self.launcher
                    .report(Event::Notice(format!("`{name}` went back to the latest value that the host had read")));
            }
        }
        for number in assigned.iter().filter(|own| own.is_on_a_device()) {
            number.earlier.get().into_iter().for_each(|earlier| number.become_known(Value::Scalar(earlier)));
        }
        self.make_mutables_plain();
        error
    }
}
