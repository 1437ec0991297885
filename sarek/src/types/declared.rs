//! Records and variants. Past the type checker they are tuples: a record of its fields, and a variant of
//! its tag and a payload for each constructor, of which all but its own are zero.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::Type;
use crate::{Name, ScalarType};

#[derive(Debug, PartialEq)]
pub struct Declaration {
    pub name: Name,
    pub is_variant: bool,
    /// Fields, or constructors.
    pub members: Vec<Member>,
    pub components: Vec<Type>,
    pub is_data: bool,
    pub is_comparable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub name: Name,
    pub is_mutable: bool,
    /// `unit` for a constructor with no payload.
    pub ty: Type,
}

/// Equal only to itself: a changed declaration is a new type.
#[derive(Clone, Debug)]
pub struct Declared(Rc<Declaration>);

impl Declared {
    pub fn new(name: Name, is_variant: bool, members: Vec<Member>) -> Declared {
        let tag = is_variant.then_some(Type::Scalar(ScalarType::I32));
        let components: Vec<_> = tag.into_iter().chain(members.iter().map(|member| member.ty.clone())).collect();
        // A struct in C may leave a number's sign open.
        let all = |holds: fn(&Type) -> bool| components.iter().all(|own| holds(&own.default_instance()));
        let (is_data, is_comparable) = (all(Type::is_data), all(Type::is_comparable));
        Declared(Rc::new(Declaration { name, is_variant, members, components, is_data, is_comparable }))
    }

    pub fn position(&self, member: &str) -> Option<usize> {
        let member = crate::namespace::last_part(member);
        self.members.iter().position(|own| *own.name == *member)
    }
}

impl std::ops::Deref for Declared {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        &self.0
    }
}

impl PartialEq for Declared {
    fn eq(&self, other: &Declared) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Declared {}

impl Hash for Declared {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}
