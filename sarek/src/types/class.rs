//! The built-in constraints on type variables.

use super::{Head, Type};
use crate::ScalarType::{self, F32, F64, I32, I64, U8};

/// The set of types that a variable may become. A tuple is in a class if all its parts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    members: u16,
    /// Met a dotted operator, so it defaults to `float32`.
    prefers_float: bool,
    /// Met a Rust `f64`, so as a float it defaults to `float64`.
    prefers_double: bool,
}

const fn bit(scalar: ScalarType) -> u16 {
    1 << scalar as u16
}

const TUPLE: u16 = 1 << 6;
const OTHER: u16 = 1 << 7;
const SPACE: u16 = 1 << 8;
const DECLARED: u16 = 1 << 9;
const INDEX: u16 = bit(I32) | bit(I64);
const REAL: u16 = bit(F32) | bit(F64);
const NUMBER: u16 = INDEX | REAL | bit(U8);
const DATA: u16 = NUMBER | bit(ScalarType::Bool) | TUPLE | DECLARED;

/// Each class's name in signatures, and its description in errors.
const NAMED: &[(&str, Class, &str)] = &[
    ("number", Class::NUMBER, "a number"),
    ("bound", Class { prefers_double: true, ..Class::NUMBER }, "a number"),
    ("integer", Class::INTEGER, "an integer"),
    ("real", Class::REAL, "a float"),
    ("index", Class::INDEX, "an `int32` or `int64`"),
    ("extent", Class::of(INDEX | TUPLE), "a size or a tuple of sizes"),
    ("word", Class::of(INDEX | REAL), "a number of 32 or 64 bits"),
    ("data", Class::DATA, "a number, a `bool`, a record, a variant or a tuple of them"),
];

impl Class {
    pub const ANY: Class = Class::of(DATA | OTHER);
    pub const DATA: Class = Class::of(DATA);
    pub const NUMBER: Class = Class::of(NUMBER);
    pub const INTEGER: Class = Class::of(INDEX | bit(U8));
    pub const INDEX: Class = Class::of(INDEX);
    pub const REAL: Class = Class::of(REAL);
    pub const DOUBLE_BY_DEFAULT: Class = Class { prefers_double: true, ..Class::REAL };
    pub const RECORD: Class = Class::of(DECLARED);
    pub const SPACE: Class = Class::of(SPACE);

    const fn of(members: u16) -> Class {
        Class { members, prefers_float: false, prefers_double: false }
    }

    pub fn named(name: &str) -> Option<Class> {
        NAMED.iter().find(|(own, ..)| *own == name).map(|(_, class, _)| *class)
    }

    pub fn name(self) -> Option<&'static str> {
        NAMED.iter().find(|(_, class, _)| class.members == self.members).map(|(name, ..)| *name)
    }

    pub fn description(self) -> Option<&'static str> {
        NAMED.iter().find(|(_, class, _)| class.members == self.members).map(|(.., text)| *text)
    }

    pub fn preferring_float(self) -> Class {
        Class { prefers_float: true, ..self }
    }

    pub fn intersect(self, other: Class) -> Option<Class> {
        let members = self.members & other.members;
        let (prefers_float, prefers_double) =
            (self.prefers_float || other.prefers_float, self.prefers_double || other.prefers_double);
        (members != 0).then_some(Class { members, prefers_float, prefers_double })
    }

    pub fn admits_scalar(self, scalar: ScalarType) -> bool {
        self.members & bit(scalar) != 0
    }

    pub fn admits_declared(self) -> bool {
        self.members & DECLARED != 0
    }

    pub fn admits_head(self, head: Head) -> bool {
        let member = match head {
            Head::Tuple => TUPLE,
            Head::VectorSpace | Head::ArraySpace => SPACE,
            _ => OTHER,
        };
        self.members & member != 0
    }

    pub fn is_integer_despite_a_dot(self) -> bool {
        self.prefers_float && self.members & REAL == 0
    }

    pub fn is_unconstrained(self) -> bool {
        self.members == Class::ANY.members
    }

    pub fn default_type(self) -> Type {
        let float = if self.prefers_double { F64 } else { F32 };
        let order = if self.prefers_float { [float, I32] } else { [I32, float] };
        let scalar = order.into_iter().find(|scalar| self.admits_scalar(*scalar));
        scalar.map_or_else(|| Type::compound(Head::VectorSpace, []), Type::Scalar)
    }
}
