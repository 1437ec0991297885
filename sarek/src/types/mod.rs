//! Types, and how generic ones are instantiated.

mod class;
mod declared;
mod display;
mod records;
pub(crate) mod unify;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

pub use class::Class;
pub use declared::{Declared, Member};
pub use display::TypeNamer;
pub use records::Demand;

use crate::ScalarType;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(ScalarType),
    Compound(Head, Rc<[Type]>),
    Declared(Declared),
    /// An unknown. None is left once a phrase is checked.
    Unknown(u32),
    /// A parameter of a generic function, numbered within its top-level definition.
    Generic(u32, Class),
    /// As `Generic`, for any record that has some fields.
    AnyRecord(u32, Rc<Demand>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Text,
    /// `unit` is the empty tuple.
    Tuple,
    /// Parameter and result.
    Function,
    Kernel,
    /// Space and element. The space is a type so that a helper can be generic over vectors and arrays.
    Buffer,
    VectorSpace,
    ArraySpace,
    /// Its element.
    Tile,
    List,
    /// The type of a parameter that has this label. No variable can stand for one.
    Labelled(Label),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub name: &'static str,
    pub is_optional: bool,
}

impl Label {
    /// Each name is kept for good, and only once, which lets a `Head` be copied.
    pub fn new(name: &str, is_optional: bool) -> Label {
        thread_local!(static NAMES: RefCell<HashSet<&'static str>> = RefCell::default());
        let name = NAMES.with_borrow_mut(|names| {
            let kept = names.get(name).copied().unwrap_or_else(|| name.to_string().leak());
            names.insert(kept);
            kept
        });
        Label { name, is_optional }
    }
}

impl Type {
    pub const BOOL: Type = Type::Scalar(ScalarType::Bool);

    pub fn compound(head: Head, parts: impl IntoIterator<Item = Type>) -> Type {
        Type::Compound(head, parts.into_iter().collect())
    }

    pub fn unit() -> Type {
        Type::compound(Head::Tuple, [])
    }

    pub fn text() -> Type {
        Type::compound(Head::Text, [])
    }

    pub fn list(element: Type) -> Type {
        Type::compound(Head::List, [element])
    }

    pub fn function(parameters: impl DoubleEndedIterator<Item = Type>, result: Type) -> Type {
        parameters.rfold(result, |result, parameter| Type::compound(Head::Function, [parameter, result]))
    }

    pub fn buffer(space: Head, element: Type) -> Type {
        Type::compound(Head::Buffer, [Type::compound(space, []), element])
    }

    pub fn parts(&self, head: Head) -> Option<&[Type]> {
        match self {
            Type::Compound(own, parts) if *own == head => Some(parts),
            _ => None,
        }
    }

    /// Of a tuple, or of the tuple that a record or variant is.
    pub fn components(&self) -> Option<&[Type]> {
        self.declared().map(|declared| &declared.components[..]).or(self.parts(Head::Tuple))
    }

    pub fn declared(&self) -> Option<&Declared> {
        if let Type::Declared(declared) = self { Some(declared) } else { None }
    }

    pub fn element(&self) -> Option<&Type> {
        self.parts(Head::Buffer).map(|parts| &parts[1])
    }

    pub fn scalar(&self) -> Option<ScalarType> {
        match self {
            Type::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    /// Whether it is made of scalars alone, and so has a layout.
    pub fn is_data(&self) -> bool {
        self.scalar().is_some() || self.components().is_some_and(|parts| parts.iter().all(Type::is_data))
    }

    /// Those of a function, with their types.
    pub fn labels(&self) -> impl Iterator<Item = (Label, &Type)> {
        let arrows = std::iter::successors(self.parts(Head::Function), |parts| parts[1].parts(Head::Function));
        arrows.map_while(|parts| match &parts[0] {
            Type::Compound(Head::Labelled(label), own) => Some((*label, &own[0])),
            _ => None,
        })
    }

    /// Whether `=` can compare it.
    pub fn is_comparable(&self) -> bool {
        let parts = self.components().or(self.parts(Head::List)).or(self.parts(Head::Text));
        self.scalar().is_some() || parts.is_some_and(|parts| parts.iter().all(Type::is_comparable))
    }

    pub fn is_unit(&self) -> bool {
        self.parts(Head::Tuple).is_some_and(<[Type]>::is_empty)
    }

    /// Whether `other` is this type, with something in the place of each of its parameters.
    pub fn has_instance(&self, other: &Type) -> bool {
        let mut instantiation = Instantiation::default();
        instantiation.learn(self, other);
        self == other || instantiation.apply(self) == *other
    }

    pub fn is_generic(&self) -> bool {
        match self {
            Type::Compound(_, parts) => parts.iter().any(Type::is_generic),
            other => matches!(other, Type::Generic(..) | Type::AnyRecord(..)),
        }
    }

    pub(crate) fn replace_generics(&self, replacement: &mut dyn FnMut(u32, &Type) -> Type) -> Type {
        match self {
            Type::Generic(id, _) | Type::AnyRecord(id, _) => replacement(*id, self),
            Type::Compound(head, parts) => {
                Type::compound(*head, parts.iter().map(|part| part.replace_generics(replacement)))
            }
            other => other.clone(),
        }
    }

    /// The instance that a definition line and `--emit` show.
    pub fn default_instance(&self) -> Type {
        let mut defaults = Instantiation::default();
        // A record's default decides the types of its fields.
        self.replace_generics(&mut |_, generic| {
            if let Type::AnyRecord(..) = generic {
                defaults.learn(generic, &generic.default_type());
            }
            Type::BOOL
        });
        defaults.apply(self)
    }

    fn default_type(&self) -> Type {
        match self {
            Type::Generic(_, class) => class.default_type(),
            Type::AnyRecord(_, demand) => demand.default.clone().map_or_else(Type::unit, Type::Declared),
            other => other.clone(),
        }
    }
}

/// What each generic parameter in scope stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Instantiation(Vec<(u32, Type)>);

impl Instantiation {
    fn get(&self, id: u32) -> Option<&Type> {
        self.0.iter().find(|(own, _)| *own == id).map(|(_, ty)| ty)
    }

    pub fn apply(&self, ty: &Type) -> Type {
        if !ty.is_generic() {
            return ty.clone();
        }
        ty.replace_generics(&mut |id, generic| self.get(id).cloned().unwrap_or_else(|| generic.default_type()))
    }

    /// Learns the parameters of `generic` from one of its instances.
    pub fn learn(&mut self, generic: &Type, instance: &Type) {
        match (generic, instance) {
            (Type::Generic(id, _), _) if self.get(*id).is_none() => self.0.push((*id, instance.clone())),
            (Type::AnyRecord(id, demand), Type::Declared(record)) if self.get(*id).is_none() => {
                self.0.push((*id, instance.clone()));
                for field in &demand.fields {
                    if let Some(place) = record.position(&field.name) {
                        self.learn(&field.ty, &record.members[place].ty);
                    }
                }
            }
            (Type::Compound(_, generics), Type::Compound(_, instances)) => {
                generics.iter().zip(&**instances).for_each(|(generic, instance)| self.learn(generic, instance));
            }
            _ => {}
        }
    }

    /// As `learn` from `scope.apply(instance)`. It builds only the parts of that which it needs, since host code does this
    /// at every call.
    pub fn learn_within(&mut self, generic: &Type, instance: &Type, scope: &Instantiation) {
        match (generic, instance) {
            (Type::Compound(_, generics), Type::Compound(_, instances)) => {
                generics.iter().zip(&**instances).for_each(|(own, instance)| self.learn_within(own, instance, scope));
            }
            (Type::Generic(id, _), _) if self.get(*id).is_some() => {}
            _ if generic.is_generic() => self.learn(generic, &scope.apply(instance)),
            _ => {}
        }
    }
}
