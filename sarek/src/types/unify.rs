//! Unification with classes and levels, for one phrase.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{Class, Demand, Head, Member, Type};
use crate::limits;

#[derive(Clone)]
pub(super) enum Slot {
    Open { class: Class, level: u32, demand: Option<Rc<Demand>> },
    Solved(Type),
}

#[derive(Default)]
pub struct Unifier {
    pub(super) slots: Vec<Slot>,
    /// How many generalisable definitions enclose the code being checked.
    pub(super) level: u32,
    /// The unknowns that have had a `Demand`.
    pub(super) open_records: Vec<u32>,
    /// During an `attempt`: what each slot held before it changed.
    trail: Option<Vec<(u32, Slot)>>,
    /// Types can double at each step, so every walk over one is metered.
    steps: Cell<usize>,
    overflowed: Cell<bool>,
}

impl Demand {
    fn with_types(&self, mut change: impl FnMut(&Type) -> Type) -> Demand {
        let fields = self.fields.iter().map(|field| Member { ty: change(&field.ty), ..field.clone() }).collect();
        Demand { fields, default: self.default.clone(), ..*self }
    }
}

impl Unifier {
    pub fn fresh(&mut self, class: Class) -> Type {
        self.push(class, None)
    }

    /// One that no definition within the phrase makes generic.
    pub fn fresh_for_the_phrase(&mut self) -> Type {
        self.slots.push(Slot::Open { class: Class::ANY, level: 0, demand: None });
        Type::Unknown(self.slots.len() as u32 - 1)
    }

    pub(super) fn push(&mut self, class: Class, demand: Option<Rc<Demand>>) -> Type {
        self.slots.push(Slot::Open { class, level: self.level, demand });
        Type::Unknown(self.slots.len() as u32 - 1)
    }

    pub(super) fn set(&mut self, id: u32, slot: Slot) {
        let old = std::mem::replace(&mut self.slots[id as usize], slot);
        if let Some(trail) = &mut self.trail {
            trail.push((id, old));
        }
    }

    /// Undoes what `work` solved, unless it returns true.
    pub(super) fn attempt(&mut self, work: impl FnOnce(&mut Self) -> bool) -> bool {
        let outer = self.trail.replace(vec![]);
        let is_kept = work(self);
        let changes = std::mem::replace(&mut self.trail, outer).unwrap_or_default();
        match &mut self.trail {
            _ if !is_kept => changes.into_iter().rev().for_each(|(id, old)| self.slots[id as usize] = old),
            Some(outer) => outer.extend(changes),
            None => {}
        }
        is_kept
    }

    /// Whether some type outgrew its limit; what was solved since means nothing.
    pub fn overflowed(&self) -> bool {
        self.overflowed.get()
    }

    /// `ty` with its outermost unknowns replaced by their solutions.
    pub fn head(&self, ty: &Type) -> Type {
        let mut ty = ty;
        while let Type::Unknown(id) = ty
            && let Slot::Solved(solution) = &self.slots[*id as usize]
        {
            ty = solution;
        }
        ty.clone()
    }

    fn visit(&self, ty: &Type) -> Type {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > 4 * limits::TYPE_SIZE {
            self.overflowed.set(true);
        }
        if self.overflowed() { Type::unit() } else { self.head(ty) }
    }

    /// A failure changes nothing.
    pub fn unify(&mut self, a: &Type, b: &Type) -> bool {
        self.steps.set(0);
        self.attempt(|this| this.unify_parts(a, b))
    }

    /// Adds a class's preferences to a type, if that is still unknown.
    pub fn constrain(&mut self, ty: &Type, class: Class) {
        let constraint = self.fresh(class);
        self.unify(ty, &constraint);
    }

    /// Lets no conversion widen the unknowns in a type.
    pub fn keep_widths(&mut self, ty: &Type) {
        for id in self.unknowns_in(ty) {
            if let Slot::Open { class, .. } = &mut self.slots[id as usize] {
                *class = class.keeping_width();
            }
        }
    }

    /// Whether it is an unknown that nothing at the present level can see.
    pub fn is_of_a_deeper_level(&self, ty: &Type) -> bool {
        let Type::Unknown(id) = self.head(ty) else { return false };
        matches!(self.slots[id as usize], Slot::Open { level, .. } if level > self.level)
    }

    pub(super) fn unify_parts(&mut self, a: &Type, b: &Type) -> bool {
        match (self.visit(a), self.visit(b)) {
            (Type::Unknown(a), Type::Unknown(b)) if a == b => true,
            // The younger points to the older, which keeps chains short.
            (Type::Unknown(a), Type::Unknown(b)) => self.solve(a.max(b), Type::Unknown(a.min(b))),
            (Type::Unknown(id), other) | (other, Type::Unknown(id)) => self.solve(id, other),
            (Type::Compound(head_a, a), Type::Compound(head_b, b)) => {
                head_a == head_b && a.len() == b.len() && a.iter().zip(&*b).all(|(a, b)| self.unify_parts(a, b))
            }
            (a, b) => a == b,
        }
    }

    fn solve(&mut self, id: u32, solution: Type) -> bool {
        let Slot::Open { class, level, demand } = self.slots[id as usize].clone() else { return false };
        if !self.confine(&solution, id, Some(class), level) {
            return false;
        }
        self.set(id, Slot::Solved(solution.clone()));
        demand.is_none_or(|demand| self.meet(&demand, &solution))
    }

    /// Passes an unknown's class and level on to its solution, which must not contain it.
    pub(super) fn confine(&mut self, ty: &Type, solving: u32, class: Option<Class>, level: u32) -> bool {
        match self.visit(ty) {
            Type::Scalar(scalar) => class.is_none_or(|class| class.admits_scalar(scalar)),
            Type::Compound(head, parts) => {
                let inherited = class.filter(|_| matches!(head, Head::Tuple | Head::List));
                class.is_none_or(|class| class.admits_head(head))
                    && parts.iter().all(|part| self.confine(part, solving, inherited, level))
            }
            Type::Unknown(id) => {
                let Slot::Open { class: own, level: own_level, demand } = self.slots[id as usize].clone() else {
                    return false;
                };
                let Some(narrowed) = class.map_or(Some(own), |class| class.intersect(own)) else { return false };
                self.set(id, Slot::Open { class: narrowed, level: level.min(own_level), demand: demand.clone() });
                let mut fields = demand.iter().flat_map(|demand| &demand.fields);
                id != solving && fields.all(|field| self.confine(&field.ty, solving, None, level))
            }
            Type::Declared(declared) => class.is_none_or(|class| class.admits_declared(&declared)),
            Type::Generic(..) | Type::AnyRecord(..) => false,
        }
    }

    pub fn level(&self) -> u32 {
        self.level
    }

    /// After an error, leaves the definitions entered since `level`.
    pub fn return_to(&mut self, level: u32) {
        self.level = level;
    }

    /// Gives a mark for `give_defaults`.
    pub fn enter_definition(&mut self) -> usize {
        self.level += 1;
        self.open_records.len()
    }

    /// Leaves a definition of type `ty`, and makes generic the unknowns that only it can see.
    pub fn generalize(&mut self, ty: &Type) -> Type {
        self.level -= 1;
        let mut owned = vec![];
        let scheme = self.resolve(ty, &mut |id, level, generic| {
            if level <= self.level {
                return Type::Unknown(id);
            }
            owned.push((id, generic.clone()));
            generic
        });
        for (id, generic) in owned {
            self.slots[id as usize] = Slot::Solved(generic);
        }
        scheme
    }

    pub fn instantiate(&mut self, scheme: &Type) -> Type {
        self.instantiate_with(scheme, &mut HashMap::new())
    }

    fn instantiate_with(&mut self, scheme: &Type, chosen: &mut HashMap<u32, Type>) -> Type {
        scheme.replace_generics(&mut |id, generic| {
            let ty = match generic {
                _ if let Some(known) = chosen.get(&id) => return known.clone(),
                Type::AnyRecord(_, demand) => {
                    let demand = demand.with_types(|field| self.instantiate_with(field, chosen));
                    self.fresh_record(demand)
                }
                Type::Generic(_, class) => self.fresh(*class),
                other => other.clone(),
            };
            chosen.entry(id).insert_entry(ty).get().clone()
        })
    }

    /// For messages: unknowns show as their classes.
    pub fn snapshot(&self, ty: &Type) -> Type {
        self.resolve(ty, &mut |_, _, generic| generic)
    }

    /// For the end of a phrase: unknowns take their defaults.
    pub fn finish(&self, ty: &Type) -> Type {
        self.resolve(ty, &mut |_, _, generic| match generic {
            Type::Generic(_, class) => class.settled_type(),
            record => record.default_instance(),
        })
    }

    pub(super) fn unknowns_in(&self, ty: &Type) -> HashSet<u32> {
        let mut found = HashSet::new();
        self.resolve(ty, &mut |id, _, generic| {
            found.insert(id);
            generic
        });
        found
    }

    /// `open` is given each unknown's number, its level, and the generic parameter that it would be.
    fn resolve(&self, ty: &Type, open: &mut impl FnMut(u32, u32, Type) -> Type) -> Type {
        self.steps.set(3 * limits::TYPE_SIZE);
        self.resolve_parts(ty, open)
    }

    fn resolve_parts(&self, ty: &Type, open: &mut impl FnMut(u32, u32, Type) -> Type) -> Type {
        let mut any_record =
            |id, demand: &Demand| Type::AnyRecord(id, Rc::new(demand.with_types(|ty| self.resolve_parts(ty, open))));
        match self.visit(ty) {
            Type::AnyRecord(id, demand) => any_record(id, &demand),
            Type::Unknown(id) if let Slot::Open { class, level, demand } = &self.slots[id as usize] => {
                let generic = demand.as_ref().map_or(Type::Generic(id, *class), |demand| {
                    any_record(id, &Demand { class: *class, ..(**demand).clone() })
                });
                open(id, *level, generic)
            }
            Type::Compound(head, parts) if !parts.is_empty() => {
                Type::compound(head, parts.iter().map(|part| self.resolve_parts(part, open)))
            }
            other => other,
        }
    }
}
