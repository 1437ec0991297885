//! The steps through which skeletons share out their work on a cluster. `library/ranks.sarek` explains each.

use sarek::builtins::RanksStep;
use sarek::element::Element;
use sarek::sizes::Sizes;
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Span};

use super::evaluator::{Evaluator, innermost};
use crate::Result;
use crate::value::{Arguments, TypedVector, size_value, sizes_in};

impl Evaluator<'_, '_> {
    /// The ranks among which the running skeleton's launches are dealt out. It is 1 on any other device.
    pub(super) fn rank_count(&mut self, span: Span) -> Result<u32> {
        let is_on_each_rank = self.running.last().is_some_and(|own| own.operation.target.is_on_each_rank);
        Ok(self.placement(span)?.device.limits.ranks.filter(|_| !is_on_each_rank).unwrap_or(1))
    }

    fn unfilled(&mut self, element: Element, sizes: Sizes, span: Span) -> Result<TypedVector> {
        let vector = self.new_vector(element, sizes, false, span)?;
        Ok(TypedVector::of(&vector).ok_or_else(|| Diagnostic::bug("a new vector with no memory"))?.clone())
    }

    pub(super) fn ranks_step(&mut self, step: RanksStep, arguments: &Arguments, ty: &Type) -> Result<Value> {
        let (span, given) = (arguments.span, &arguments.positional);
        given.iter().try_for_each(|own| self.store(own.value))?;
        let last = || Ok::<_, crate::Error>(&given[given.len() - 1].vector()?.data);
        match step {
            RanksStep::Count => self.rank_count(span).map(|count| size_value(count.into())),
            RanksStep::OnEach => {
                let outer =
                    std::mem::replace(&mut innermost(&mut self.running)?.operation.target.is_on_each_rank, true);
                let result = self.apply(arguments[0].clone(), vec![Value::Unit], span)?;
                innermost(&mut self.running)?.operation.target.is_on_each_rank = outer;
                Ok(result)
            }
            RanksStep::Split | RanksStep::Transpose => {
                let (from, to) = (last()?, self.unfilled(Element::of_vector(ty), Sizes::flat(given[0].size()?), span)?);
                self.runtime(span, |runtime| match step {
                    RanksStep::Split => runtime.split_among_ranks(from, &to.data),
                    _ => runtime.transpose_among_ranks(from, &to.data),
                })?;
                Ok(to.into_value())
            }
            RanksStep::Join { is_counted } => {
                let (from, to) = (last()?, self.unfilled(Element::of_vector(ty), sizes_in(&arguments[0])?, span)?);
                let counts = is_counted.then(|| given[1].vector()).transpose()?.map(|own| &own.data);
                self.runtime(span, |runtime| runtime.join_from_ranks(from, counts, &to.data)).map(|()| to.into_value())
            }
            RanksStep::Deal => {
                let (keys, from) = (given[0].vector()?, [given[1].vector()?, given[2].vector()?]);
                let [first, second] = from.map(|own| self.unfilled(own.element.clone(), own.sizes(), span));
                let to = [first?, second?];
                let pairs = [0, 1].map(|at| [&from[at].data, &to[at].data]);
                self.runtime(span, |runtime| runtime.deal_among_ranks(&keys.data, &pairs))?;
                Ok(Value::tuple(to.map(TypedVector::into_value).into()))
            }
            RanksStep::Total => {
                last().and_then(|own| self.runtime(span, |runtime| runtime.total_over_ranks(own))).map(|()| Value::Unit)
            }
            RanksStep::Discard => {
                last().and_then(|own| self.runtime(span, |runtime| runtime.discard_on_ranks(own))).map(|()| Value::Unit)
            }
        }
    }
}
