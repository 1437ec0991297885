//! When delayed vectors are computed. The first skeleton to use one takes its recipe; any other use computes it. So does
//! anything that could change what the recipe reads, and so does losing it unused, since its function may fail.

use std::rc::Rc;

use sarek::Diagnostic;
use sarek::types::Type;
use sarek::value::Value;

use super::skeleton::Running;
use super::{Host, Ran};
use crate::delayed::{Delayed, Recipe, Sizes};
use crate::vector::TypedVector;

/// Skeletons in one recipe. A longer chain is cut, to bound a kernel's size and its arguments.
const MOST_FUSED: usize = 16;

impl Host<'_, '_> {
    pub(super) fn delay(&mut self, sizes: Sizes, [element, compute]: [Value; 2], ty: &Type) -> Ran<Value> {
        let Running { names, span, placement, .. } = self.running()?;
        let recipe = Recipe { element, compute, names: names.clone(), span: *span, placement: placement.clone() };
        let delayed = Rc::new(Delayed {
            element: ty.element().unwrap_or(ty).clone(),
            sizes,
            recipe: Some(recipe).into(),
            is_taken: false.into(),
            computed: Default::default(),
        });
        self.delayed.push(delayed.clone());
        Ok(Value::Vector(delayed))
    }

    pub(super) fn is_fusable(&mut self, vector: &Value, span: sarek::Span) -> Ran<bool> {
        let Some(delayed) = Delayed::of(vector).filter(|own| !own.is_taken.get()) else { return Ok(false) };
        let (here, fused) = (self.runtime(span, |runtime| runtime.selected())?, self.running()?.names.len());
        Ok(delayed.recipe.borrow().as_ref().is_some_and(|Recipe { names, placement, .. }| {
            fused + names.len() <= MOST_FUSED && placement.device.as_ref().is_none_or(|own| Rc::ptr_eq(own, &here))
        }))
    }

    pub(super) fn take_recipe(&mut self, vector: &Value) -> Ran<Value> {
        let missing = || Diagnostic::bug("a recipe that is not there");
        let delayed = Delayed::of(vector).ok_or_else(missing)?;
        let recipe = delayed.recipe.borrow();
        let Recipe { element, names, .. } = recipe.as_ref().ok_or_else(missing)?;
        let fused = &mut self.running()?.names;
        fused.splice(fused.len() - 1..fused.len() - 1, names.iter().cloned());
        delayed.is_taken.set(true);
        Ok(element.clone())
    }

    /// Computes the delayed vectors in a value, but not those that a function has captured.
    pub(super) fn compute(&mut self, value: &Value) -> Ran<()> {
        match value {
            Value::Tuple(parts) => parts.iter().try_for_each(|part| self.compute(part)),
            other => Delayed::of(other).map_or(Ok(()), |delayed| self.compute_one(delayed)),
        }
    }

    fn compute_one(&mut self, delayed: &Delayed) -> Ran<()> {
        let Some(Recipe { compute, names, span, placement, .. }) = delayed.recipe.take() else { return Ok(()) };
        let running = Running { names, span, placement, stage: None, arguments: vec![] };
        let vector = self.run_skeleton(running, compute, vec![Value::Unit])?;
        let vector = TypedVector::of(&vector).ok_or_else(|| Diagnostic::bug("a recipe that gave no vector"))?;
        delayed.computed.get_or_init(|| vector.clone());
        Ok(())
    }

    /// Before a write to a vector or a mutable, and at the end of a phrase.
    pub(super) fn compute_all(&mut self) -> Ran<()> {
        self.compute_where(|delayed, is_named| is_named || !delayed.is_taken.get())
    }

    /// Before anything shows, which it must not after a fault.
    pub(super) fn compute_untaken(&mut self) -> Ran<()> {
        self.compute_where(|delayed, _| !delayed.is_taken.get())
    }

    pub(super) fn compute_lost(&mut self) -> Ran<()> {
        self.compute_where(|delayed, is_named| !is_named && !delayed.is_taken.get())
    }

    /// Oldest first. It also lets go of those that are finished with.
    fn compute_where(&mut self, is_due: impl Fn(&Delayed, bool) -> bool) -> Ran<()> {
        for delayed in std::mem::take(&mut self.delayed) {
            let is_named = Rc::strong_count(&delayed) > 1;
            if is_due(&delayed, is_named) {
                self.compute_one(&delayed)?;
            } else if is_named && delayed.computed.get().is_none() {
                self.delayed.push(delayed);
            }
        }
        Ok(())
    }
}
