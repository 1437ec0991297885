//! The built-in constraints on type variables.

use super::{Declared, Head, Type};
use crate::ScalarType::{self, F32, F64, I8, I32, I64, U8, U32, U64};
use crate::scalar::ScalarKind;

/// The set of types that a variable may become. A tuple or a list is in a class if all its parts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    members: Members,
    /// Met a dotted operator, so it defaults to `float32`.
    prefers_float: bool,
    /// Met a Rust `f64`, so as a float it defaults to `float64`.
    prefers_double: bool,
    /// A conversion to 64 bits takes it, so if nothing decides it, it settles on `float64` or on `int64`.
    widens_floats: bool,
    widens_integers: bool,
    /// Its width matters to something else, so no conversion widens it.
    keeps_width: bool,
    /// The types that cannot hold a number that it has met. It defaults to one of them only if it admits no other.
    too_small: Members,
}

/// A bit for each of the sorts of type that are no scalar, and then one for each scalar type.
type Members = u64;

const TUPLE: Members = 1 << 0;
const OTHER: Members = 1 << 1;
const SPACE: Members = 1 << 2;
const TEXT: Members = 1 << 3;
const LIST: Members = 1 << 4;
/// Records and variants: those of data, the others that can be compared, and the rest.
const DECLARED: Members = 1 << 5;
const COMPARABLE_DECLARED: Members = 1 << 6;
const OTHER_DECLARED: Members = 1 << 7;
const FIRST_SCALAR: usize = 8;
const _: () = assert!(FIRST_SCALAR + ScalarType::ALL.len() <= Members::BITS as usize);

const fn bit(scalar: ScalarType) -> Members {
    1 << (FIRST_SCALAR + scalar as usize)
}

const fn of_kind(kind: ScalarKind) -> Members {
    let (mut members, mut rest) = (0, ScalarType::ALL.as_slice());
    while let [scalar, others @ ..] = rest {
        if scalar.kind() as u8 == kind as u8 {
            members |= bit(*scalar);
        }
        rest = others;
    }
    members
}

// A new scalar type joins these classes by its kind.
const INTEGER: Members = of_kind(ScalarKind::Signed) | of_kind(ScalarKind::Unsigned);
const REAL: Members = of_kind(ScalarKind::Float);
const NUMBER: Members = INTEGER | REAL;
const DATA: Members = NUMBER | of_kind(ScalarKind::Bool) | TUPLE | DECLARED;
const COMPARABLE: Members = DATA | TEXT | LIST | COMPARABLE_DECLARED;

const INDEX: Members = bit(I32) | bit(I64);

/// Each class's name in signatures, and its description in errors.
const NAMED: &[(&str, Class, &str)] = &[
    ("number", Class::NUMBER, "a number"),
    ("bound", Class { prefers_double: true, ..Class::NUMBER }, "a number"),
    ("integer", Class::INTEGER, "an integer"),
    ("real", Class::REAL, "a float"),
    ("index", Class::INDEX, "an `int32` or `int64`"),
    ("extent", Class::of(INDEX | TUPLE), "a size or a tuple of sizes"),
    ("data", Class::DATA, "a number, a `bool`, a record, a variant or a tuple of them"),
    ("ordered", Class::of(NUMBER | TEXT), "a number or a string"),
    ("comparable", Class::of(COMPARABLE), "a value with no vector or function in it"),
    ("(u)int8", Class::EITHER_8, "an `int8` or `uint8`"),
    ("(u)int32", Class::EITHER_32, "an `int32` or `uint32`"),
    ("(u)int64", Class::EITHER_64, "an `int64` or `uint64`"),
];

impl Class {
    pub const ANY: Class = Class::of(COMPARABLE | OTHER | OTHER_DECLARED);
    pub const DATA: Class = Class::of(DATA);
    pub const NUMBER: Class = Class::of(NUMBER);
    pub const INTEGER: Class = Class::of(INTEGER);
    pub const INDEX: Class = Class::of(INDEX);
    pub const REAL: Class = Class::of(REAL);
    pub const DOUBLE_BY_DEFAULT: Class = Class { prefers_double: true, ..Class::REAL };
    pub const RECORD: Class = Class::of(DECLARED | COMPARABLE_DECLARED | OTHER_DECLARED);
    pub const SPACE: Class = Class::of(SPACE);
    // These are for the parameters of kernels in C that take an integer of either sign.
    pub const EITHER_8: Class = Class::of(bit(I8) | bit(U8));
    pub const EITHER_32: Class = Class::of(bit(I32) | bit(U32));
    pub const EITHER_64: Class = Class::of(bit(I64) | bit(U64));

    const fn of(members: Members) -> Class {
        Class {
            members,
            prefers_float: false,
            prefers_double: false,
            widens_floats: false,
            widens_integers: false,
            keeps_width: false,
            too_small: 0,
        }
    }

    pub fn named(name: &str) -> Option<Class> {
        NAMED.iter().find(|(own, ..)| *own == name).map(|(_, class, _)| *class)
    }

    pub fn name(self) -> Option<&'static str> {
        let only_type = || ScalarType::ALL.into_iter().find(|ty| bit(*ty) == self.members).map(ScalarType::name);
        NAMED.iter().find(|(_, class, _)| class.members == self.members).map(|(name, ..)| *name).or_else(only_type)
    }

    pub fn description(self) -> Option<&'static str> {
        NAMED.iter().find(|(_, class, _)| class.members == self.members).map(|(.., text)| *text)
    }

    pub fn preferring_float(self) -> Class {
        Class { prefers_float: true, ..self }
    }

    pub fn widening_floats(self) -> Class {
        Class { widens_floats: true, ..self }
    }

    pub fn widening_integers(self) -> Class {
        Class { widens_integers: true, ..self }
    }

    pub fn keeping_width(self) -> Class {
        Class { keeps_width: true, ..self }
    }

    /// Makes the default a type that holds `value`, if the class has one.
    pub fn holding(self, value: i128) -> Class {
        let too_small = ScalarType::ALL.into_iter().filter(|ty| !ty.holds(value));
        Class { too_small: too_small.fold(self.too_small, |all, ty| all | bit(ty)), ..self }
    }

    pub fn intersect(self, other: Class) -> Option<Class> {
        let members = self.members & other.members;
        (members != 0).then_some(Class {
            members,
            prefers_float: self.prefers_float || other.prefers_float,
            prefers_double: self.prefers_double || other.prefers_double,
            widens_floats: self.widens_floats || other.widens_floats,
            widens_integers: self.widens_integers || other.widens_integers,
            keeps_width: self.keeps_width || other.keeps_width,
            too_small: self.too_small | other.too_small,
        })
    }

    pub fn admits_scalar(self, scalar: ScalarType) -> bool {
        self.members & bit(scalar) != 0
    }

    pub fn admits_declared(self, declared: &Declared) -> bool {
        let unless_data = if declared.is_comparable { COMPARABLE_DECLARED } else { OTHER_DECLARED };
        self.members & if declared.is_data { DECLARED } else { unless_data } != 0
    }

    pub fn admits_head(self, head: Head) -> bool {
        let member = match head {
            Head::Tuple => TUPLE,
            Head::VectorSpace | Head::ArraySpace => SPACE,
            Head::Text => TEXT,
            Head::List => LIST,
            Head::Labelled(_) => 0,
            Head::Function | Head::Kernel | Head::Buffer | Head::Tile => OTHER,
        };
        self.members & member != 0
    }

    pub fn is_integer_despite_a_dot(self) -> bool {
        self.prefers_float && self.members & REAL == 0
    }

    pub fn is_unconstrained(self) -> bool {
        self.members == Class::ANY.members
    }

    /// What a variable becomes if it is still open at the end of its phrase.
    pub fn settled_type(self) -> Type {
        match self.default_type() {
            Type::Scalar(F32) if self.widens_floats && !self.keeps_width => Type::Scalar(F64),
            Type::Scalar(I32) if self.widens_integers && !self.keeps_width && self.admits_scalar(I64) => {
                Type::Scalar(I64)
            }
            default => default,
        }
    }

    pub fn default_type(self) -> Type {
        let float = if self.prefers_double { F64 } else { F32 };
        let usual = if self.prefers_float { [float, I32, I64, U8] } else { [I32, float, I64, U8] };
        let admitted = || usual.into_iter().chain(ScalarType::ALL).filter(|scalar| self.admits_scalar(*scalar));
        let scalar = admitted().find(|scalar| self.too_small & bit(*scalar) == 0).or_else(|| admitted().next());
        scalar.map_or_else(|| Type::compound(Head::VectorSpace, []), Type::Scalar)
    }
}
