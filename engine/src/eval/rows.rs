//! Joins folds of rows to the kernel that reads them, as in a softmax.
//!
//! A block of that kernel takes whole rows. It first makes each fold for its rows, and stores the totals as usual. That is
//! right only if nothing in the kernel reads another row's total. So a fold stays pending only while every recipe that
//! holds it reads it at its own row, and anything that might break that rule stores the fold first.

use std::rc::Rc;

use sarek::builtins::{Attribute, Builtin, Offer};
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};

use super::evaluator::{Evaluator, Joined, Recipe, Running, innermost};
use super::usage::leaves_of;
use crate::error::Result;
use crate::launch::Origin;
use crate::plan::Operation;
use crate::value::{Arguments, Delayed, DelayedId, TypedVector, scalar, sizes_in};

/// It bounds a kernel's size and its arguments.
const MOST_JOINED: usize = 8;

/// The rows and columns of the matrix that a fold is over.
type Shape = [u64; 2];

fn shape_in(pair: &Value) -> Result<Shape> {
    Ok([scalar(&pair.parts()[0])?.bits, scalar(&pair.parts()[1])?.bits])
}

impl Evaluator<'_, '_> {
    pub(super) fn pending_in(&self, value: &Value) -> Vec<DelayedId> {
        leaves_of(value).iter().filter_map(Delayed::pending_id).filter(|id| self.plan.recipe(*id).is_some()).collect()
    }

    fn is_a_fold(&self, id: DelayedId) -> bool {
        self.plan.recipe(id).is_some_and(|recipe| recipe.offer == Offer::Rows)
    }

    /// It is `None` unless this is a pending fold.
    fn shape_of_fold(&self, id: DelayedId) -> Option<Shape> {
        self.plan.recipe(id).filter(|_| self.is_a_fold(id)).and_then(|recipe| shape_in(&recipe.offered.parts()[0]).ok())
    }

    pub(super) fn store_folds_in(&mut self, value: &Value) -> Result<()> {
        if self.plan.recipes().any(|recipe| recipe.offer == Offer::Rows) {
            let folds: Vec<_> = self.pending_in(value).into_iter().filter(|id| self.is_a_fold(*id)).collect();
            folds.into_iter().try_for_each(|id| self.run_operation(id))?;
        }
        Ok(())
    }

    /// Stores the folds that a skeleton's arguments may read anywhere.
    pub(super) fn settle_folds(&mut self, builtin: &Builtin, arguments: &[Value]) -> Result<()> {
        let may_stay = |argument: &Value| match argument {
            Value::Vector(_) => builtin.attributes.contains(&Attribute::KeepsPlaces),
            _ => builtin.attributes.contains(&Attribute::KnowsItsRow),
        };
        arguments.iter().filter(|own| !may_stay(own)).try_for_each(|own| self.store_folds_in(own))
    }

    /// Stores the folds that a kernel reads anywhere but at the row that is its first argument. The arguments are that
    /// kernel, stand-ins for its own, and the shape that it works on.
    pub(super) fn keep_own_rows(&mut self, arguments: &Arguments) -> Result<()> {
        // Lowering may fetch numbers, which changes the leaves.
        if self.pending_in(&arguments[0]).into_iter().any(|id| self.is_a_fold(id)) {
            self.probe(arguments)?;
        }
        let (leaves, shape) = (leaves_of(&arguments[0]), shape_in(&arguments[2])?);
        let folds = leaves.iter().enumerate().filter_map(|(leaf, own)| Some((leaf, Delayed::pending_id(own)?)));
        for (leaf, id) in folds.collect::<Vec<_>>() {
            if self.shape_of_fold(id).is_some_and(|own| own != shape)
                || self.is_a_fold(id) && !self.probe(arguments)?.reads_only_at(leaf, leaves.len())
            {
                self.run_operation(id)?;
            }
        }
        Ok(())
    }

    /// Gives memory to the folds that a recipe needs. The arguments are the recipe, its vector's sizes, a first value, and
    /// a function that adds the work of one fold to that. Also gives the folds' shape, which is zeros if there are none.
    pub(super) fn join_folds(&mut self, arguments: &Arguments) -> Result<Value> {
        let (length, span, mut work) = (sizes_in(&arguments[1])?.length(), arguments.span, arguments[2].clone());
        let (shape, folds) = self.folds_to_join(&arguments[0], length, span)?;
        for (at, id) in folds.into_iter().enumerate() {
            let (operation, Recipe { offered, stored, store, .. }) =
                self.plan.take(id).ok_or_else(|| Diagnostic::bug("a fold that is joined twice"))?;
            let vector_and_work = self.apply(offered.parts()[1].clone(), vec![Value::Unit], span)?;
            stored.get_or_init(|| vector_and_work.parts()[0].clone());
            work = self.apply(arguments[3].clone(), vec![work, vector_and_work.parts()[1].clone()], span)?;
            let running = innermost(&mut self.running)?;
            running.joined.push(Joined {
                operation: operation.clone(),
                store,
                vector: vector_and_work.parts()[0].clone(),
            });
            running.operation.fused.insert(at, operation);
        }
        let shape = shape.map(|size| Value::Scalar(Scalar::integer(ScalarType::I64, size as i64)));
        Ok(Value::tuple(vec![Value::tuple(shape.into()), work]))
    }

    /// Runs the joined folds by themselves if one of them may fail in this launch, and says whether it did. The other
    /// threads of the block would go on with a total that was never written, and might report a false error first.
    pub(super) fn part_folds(&mut self, arguments: &Arguments) -> Result<bool> {
        let origin = Origin::Skeleton { streams: true, races_by_design: false, is_on_each_rank: false };
        let checks = self.with_skeleton_call(arguments, origin, |this, call| {
            this.lowering(call, |launcher| launcher.early_checks(call))
        })?;
        let region = |vector: &Value| TypedVector::of(vector).map(|own| own.data.region());
        let totals: Vec<_> =
            innermost(&mut self.running)?.joined.iter().filter_map(|own| region(&own.vector)).collect();
        // A total is read only at its own row, so its index is right even where that is not proved.
        let is_a_total = |vector| region(vector).is_some_and(|own| totals.iter().any(|total| total.overlaps(&own)));
        let may_fail = !checks.iter().all(|vector| vector.as_ref().is_some_and(is_a_total));
        if may_fail {
            self.fill_joined_folds(arguments.span)?;
        }
        Ok(may_fail)
    }

    /// Runs the joined folds by themselves after all, because something that may read them must run before their kernel.
    pub(super) fn fill_joined_folds(&mut self, span: Span) -> Result<()> {
        let joined = self.running.last_mut().map(|running| std::mem::take(&mut running.joined)).unwrap_or_default();
        for Joined { operation, store, vector } in joined {
            let computed = self.run_skeleton(Running::new(Rc::unwrap_or_clone(operation)), store, vec![Value::Unit])?;
            let ty = TypedVector::of(&vector).map(|own| Type::buffer(Head::VectorSpace, own.element.ty.clone()));
            let ty = ty.ok_or_else(|| Diagnostic::bug("a joined fold with no memory"))?;
            let blit = self.launcher.state.globals.library_function("copy_into", vec![ty.clone(), ty]);
            self.apply(
                blit.ok_or_else(|| Diagnostic::bug("the library lacks `copy_into`"))?,
                vec![vector, computed],
                span,
            )?;
        }
        Ok(())
    }

    /// Lists them oldest first, so that each comes after those that it reads. Whatever else is pending is stored now,
    /// since it might read a fold that has been given memory but has not run. A vector that is fused is left, since a
    /// function often holds one only for its sizes.
    fn folds_to_join(&mut self, recipe: &Value, length: u64, span: Span) -> Result<(Shape, Vec<DelayedId>)> {
        while self.plan.recipes().any(|own| own.offer == Offer::Rows) {
            let placement = self.placement(span)?;
            let unfused = |value| self.pending_in(value).into_iter().filter(|id| !self.plan.is_fused(*id));
            let mut needed: Vec<_> = unfused(recipe).collect();
            let fits = |[rows, columns]: &Shape| rows * columns == length;
            let Some(shape) = needed.iter().find_map(|id| self.shape_of_fold(*id).filter(fits)) else { break };
            let can_join = |this: &Self, id| {
                this.shape_of_fold(id) == Some(shape)
                    && this.plan.operation(id).is_some_and(|Operation { target, .. }| {
                        target.queue == placement.queue
                            && target.device.as_ref().is_none_or(|own| Rc::ptr_eq(own, &placement.device))
                    })
            };

            let mut folds = vec![];
            while let Some(id) = needed.pop_if(|id| can_join(self, *id)) {
                if !folds.contains(&id) {
                    folds.push(id);
                    needed.extend(self.plan.recipe(id).into_iter().flat_map(|own| unfused(&own.offered)));
                }
            }
            folds.sort();
            match needed.pop().or(folds.first().copied().filter(|_| folds.len() > MOST_JOINED)) {
                Some(other) => self.run_operation(other)?,
                None => return Ok((shape, folds)),
            }
        }
        Ok(([0, 0], vec![]))
    }
}
