//! The constraint "has field": unknowns that stand for any record with some fields.

use std::rc::Rc;

use super::unify::{Slot, Unifier};
use super::{Class, Declared, Member, Type};
use crate::Span;

/// Gives the types that have a field, the likeliest first.
pub type Owners<'a> = &'a dyn Fn(&str) -> Vec<Type>;

/// What is asked of a record. A field that is set must be mutable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Demand {
    pub fields: Vec<Member>,
    /// It may have to be data, for one.
    pub class: Class,
    /// Of the first use of a field.
    pub span: Span,
    /// The latest type that fits, once the definition is generic.
    pub default: Option<Declared>,
}

impl Unifier {
    pub fn fresh_record(&mut self, demand: Demand) -> Type {
        self.open_records.push(self.slots.len() as u32);
        self.push(demand.class, Some(Rc::new(demand)))
    }

    /// What is asked of `ty`, if it is a record that is still unknown.
    pub fn demand(&self, ty: &Type) -> Option<Rc<Demand>> {
        let Type::Unknown(id) = self.head(ty) else { return None };
        if let Slot::Open { demand, .. } = &self.slots[id as usize] { demand.clone() } else { None }
    }

    /// Passes a demand on to the type that its unknown has become.
    pub(super) fn meet(&mut self, demand: &Demand, solution: &Type) -> bool {
        demand.fields.iter().all(|field| match self.head(solution) {
            Type::Declared(record) => record.position(&field.name).is_some_and(|place| {
                let own = &record.members[place];
                !record.is_variant && own.is_mutable >= field.is_mutable && self.unify_parts(&own.ty, &field.ty)
            }),
            Type::Unknown(id) => self.add_field(id, field, demand.span),
            _ => false,
        })
    }

    fn add_field(&mut self, id: u32, field: &Member, span: Span) -> bool {
        let Slot::Open { class, level, demand } = self.slots[id as usize].clone() else { return false };
        self.open_records.extend(demand.is_none().then_some(id));
        let mut demand = demand.map_or(Demand { fields: vec![], class, span, default: None }, Rc::unwrap_or_clone);
        let known = demand.fields.iter_mut().find(|own| own.name == field.name).map(|own| {
            own.is_mutable |= field.is_mutable;
            own.ty.clone()
        });
        demand.fields.extend(known.is_none().then(|| field.clone()));
        self.set(id, Slot::Open { class, level, demand: Some(Rc::new(demand)) });
        self.confine(&field.ty, id, None, level) && known.is_none_or(|known| self.unify_parts(&known, &field.ty))
    }

    /// Solves an unknown record with the latest type that fits.
    fn choose(&mut self, id: u32, owners: Owners) -> Result<(), Rc<Demand>> {
        let Some(demand) = self.demand(&Type::Unknown(id)) else { return Ok(()) };
        let fits = owners(&demand.fields[0].name).iter().any(|candidate| self.unify(&Type::Unknown(id), candidate));
        if fits { Ok(()) } else { Err(demand) }
    }

    /// A record decides those in its fields.
    fn outermost_first(&self, mut records: Vec<u32>) -> Vec<u32> {
        records.sort_by_cached_key(|id| std::cmp::Reverse(self.unknowns_in(&Type::Unknown(*id)).len()));
        records
    }

    pub fn has_records_since(&self, mark: usize) -> bool {
        self.open_records[mark..].iter().any(|id| matches!(self.slots[*id as usize], Slot::Open { .. }))
    }

    /// Before a definition of type `ty` is generalised: each record in `ty` gets a default, and one that no use of
    /// the definition could decide is solved now. `mark` is what `enter_definition` gave.
    pub fn give_defaults(&mut self, mark: usize, ty: &Type, owners: Owners) -> Result<(), Rc<Demand>> {
        let is_own = |id: &u32| matches!(&self.slots[*id as usize], Slot::Open { level, .. } if *level >= self.level);
        let own: Vec<_> = self.open_records[mark..].iter().copied().filter(is_own).collect();
        let (own, visible) = (self.outermost_first(own), self.unknowns_in(ty));
        let (generic, hidden): (Vec<_>, Vec<_>) = own.into_iter().partition(|id| visible.contains(id));
        hidden.into_iter().try_for_each(|id| self.choose(id, owners))?;

        let mut defaults = Ok(vec![]);
        self.attempt(|this| {
            let chosen = generic.iter().map(|id| this.choose(*id, owners).map(|()| this.head(&Type::Unknown(*id))));
            defaults = chosen.collect();
            false
        });
        for (id, default) in generic.into_iter().zip(defaults?) {
            if let Slot::Open { demand: Some(demand), .. } = &mut self.slots[id as usize] {
                Rc::make_mut(demand).default = default.declared().cloned();
            }
        }
        Ok(())
    }

    /// For the end of a phrase.
    pub fn solve_records(&mut self, owners: Owners) -> Result<(), Rc<Demand>> {
        self.outermost_first(self.open_records.clone()).into_iter().try_for_each(|id| self.choose(id, owners))
    }
}
