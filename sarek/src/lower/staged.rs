//! Values as the compiler sees them while it lowers.

use std::rc::Rc;

use crate::ir::{BufferId, Expr, TileId};
use crate::types::Type;
use crate::value::Closure;
use crate::{Name, Scalar, Sizes};

#[derive(Clone, Debug)]
pub(super) enum Staged {
    Scalar(Expr),
    Tuple(Rc<[Staged]>),
    /// A tile of tuples is a tuple of these.
    Tile(TileId),
    /// Its scalars are variables, and its tiles are mutable.
    Mutable(Rc<Staged>),
    Buffer(Rc<View>),
    Function(Rc<Closure<Staged>>),
    /// For `printf`.
    Text(Name),
}

/// A vector or an array.
#[derive(Debug)]
pub(super) struct View {
    pub buffer: BufferId,
    pub name: Name,
    pub element: Type,
    pub length: Expr,
    pub extent: Extent,
    pub offset: Option<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    /// A vector's sizes come with each launch, from this leaf of the arguments.
    Vector(usize),
    Array(Sizes),
}

impl Staged {
    pub fn unit() -> Staged {
        Staged::Tuple(Rc::new([]))
    }

    /// A value from its scalars in order. Any part that is not data is left empty.
    pub fn build(ty: &Type, scalar: &mut impl FnMut(crate::ScalarType) -> Expr) -> Staged {
        match ty {
            Type::Scalar(ty) => Staged::Scalar(scalar(*ty)),
            _ => {
                Staged::Tuple(ty.components().unwrap_or_default().iter().map(|ty| Staged::build(ty, scalar)).collect())
            }
        }
    }

    pub fn zero(ty: &Type) -> Staged {
        Staged::build(ty, &mut |ty| Scalar::zero(ty).into())
    }

    /// Whether it is made of scalars and tiles alone, and so can live in variables.
    pub fn is_data(&self) -> bool {
        match self {
            Staged::Tuple(parts) => parts.iter().all(Staged::is_data),
            other => matches!(other, Staged::Scalar(_) | Staged::Tile(_)),
        }
    }

    /// The scalars in it, in order. A function, a vector or a string has none.
    pub fn scalars(&self) -> Vec<Expr> {
        match self {
            Staged::Scalar(expr) => vec![expr.clone()],
            Staged::Tuple(parts) => parts.iter().flat_map(Staged::scalars).collect(),
            Staged::Tile(_) | Staged::Mutable(_) | Staged::Buffer(_) | Staged::Function(_) | Staged::Text(_) => vec![],
        }
    }

    /// The tiles in it, in order.
    pub fn tiles(&self) -> Vec<TileId> {
        match self {
            Staged::Tile(tile) => vec![*tile],
            Staged::Tuple(parts) => parts.iter().flat_map(Staged::tiles).collect(),
            _ => vec![],
        }
    }

    /// Replaces each part that is not a tuple.
    pub fn map_leaves(&self, change: &mut impl FnMut(&Staged) -> Staged) -> Staged {
        match self {
            Staged::Tuple(parts) => Staged::Tuple(parts.iter().map(|part| part.map_leaves(change)).collect()),
            leaf => change(leaf),
        }
    }

    pub fn part(&self, number: usize) -> Staged {
        let Staged::Tuple(parts) = self else { unreachable!("the checker admits parts only of tuples") };
        parts[number].clone()
    }

    pub fn map(self, change: &mut impl FnMut(Expr) -> Expr) -> Staged {
        match self {
            Staged::Scalar(expr) => Staged::Scalar(change(expr)),
            Staged::Tuple(parts) => Staged::Tuple(parts.iter().map(|part| part.clone().map(change)).collect()),
            other => other,
        }
    }

    /// Unwraps a value whose type is a scalar.
    pub fn into_expr(self) -> Expr {
        let Staged::Scalar(expr) = self else { unreachable!("the checker admits only a scalar here") };
        expr
    }
}
