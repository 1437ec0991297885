//! The values of host code, which a launch hands to the compiler.

use std::any::Any;
use std::cell::RefCell;
use std::convert::Infallible;
use std::fmt;
use std::rc::Rc;

use crate::deferred::Deferred;
use crate::foreign::ForeignKernel;
use crate::layout::Alignment;
use crate::list::Link;
use crate::tree::Lambda;
use crate::types::{Instantiation, Type};
use crate::{Name, Scalar, Sizes, Span};

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Scalar),
    /// An integer whose computation overflowed at this place. It is no use as a size.
    Wrapped(Scalar, Span),
    /// A number that host code must ask the engine for, before it looks at it.
    Deferred(Rc<Deferred>),
    Text(Name),
    Unit,
    Tuple(Rc<[Value]>),
    List(Rc<Link>),
    Vector(Rc<dyn HostVector>),
    Function(Rc<Closure<Value>>),
    /// A kernel in C.
    Foreign(Rc<ForeignKernel>),
    /// What a `let mutable` names. Reading the name gives the contents.
    Mutable(Rc<RefCell<Value>>),
}

/// All that the compiler knows of a vector.
pub trait HostVector: Any + fmt::Debug {
    fn form(&self) -> VectorForm;
    fn sizes(&self) -> Sizes;
    /// Of the first element, within its allocation.
    fn offset(&self) -> u64;
}

/// What code is specialised on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VectorForm {
    pub element: Type,
    /// Some index, size or offset needs 64 bits.
    pub is_wide: bool,
    pub has_offset: bool,
    /// Of the allocation's start, from which the offset counts.
    pub alignment: Alignment,
}

/// A function with its surroundings, whose values are `V`s.
#[derive(Clone, Debug)]
pub struct Closure<V> {
    pub lambda: Rc<Lambda>,
    pub types: Instantiation,
    pub captured: Vec<V>,
    /// The arguments of a partial application.
    pub applied: Vec<V>,
}

impl<V: Clone> Closure<V> {
    /// A top-level function, at one of its types.
    pub fn global(lambda: &Rc<Lambda>, ty: &Type) -> Closure<V> {
        Closure::generic(lambda).at(ty)
    }

    /// A top-level function, before it is given a type.
    pub fn generic(lambda: &Rc<Lambda>) -> Closure<V> {
        Closure { lambda: lambda.clone(), types: Instantiation::default(), captured: vec![], applied: vec![] }
    }

    pub fn new(lambda: &Rc<Lambda>, types: &Instantiation, frame: &[V]) -> Closure<V> {
        let captured = lambda.captures.iter().map(|capture| frame[capture.outer].clone()).collect();
        Closure { lambda: lambda.clone(), types: types.clone(), captured, applied: vec![] }
    }

    pub fn at(mut self, ty: &Type) -> Closure<V> {
        self.types.learn(&self.lambda.ty, ty);
        self
    }

    /// As `at`, for a type that may have the parameters of the function in which it is used.
    pub fn at_within(mut self, ty: &Type, scope: &Instantiation) -> Closure<V> {
        self.types.learn_within(&self.lambda.ty, ty, scope);
        self
    }

    /// A frame for a call, with the captured values in place.
    pub fn frame(&self, empty: V, as_value: fn(Rc<Closure<V>>) -> V) -> Vec<V> {
        let mut frame = vec![empty; self.lambda.frame_size];
        if let Some((slot, _)) = self.lambda.recursion {
            frame[slot] = as_value(Rc::new(Closure { applied: vec![], ..self.clone() }));
        }
        for (capture, value) in self.lambda.captures.iter().zip(&self.captured) {
            frame[capture.inner] = value.clone();
        }
        frame
    }
}

impl Value {
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Value::Scalar(scalar) | Value::Wrapped(scalar, _) => Some(*scalar),
            Value::Deferred(number) => number.known()?.scalar(),
            _ => None,
        }
    }

    /// A tuple's parts, or a list's first element and the rest; any other value is its own only part.
    pub fn parts(&self) -> &[Value] {
        match self {
            Value::Unit => &[],
            Value::Tuple(parts) => parts,
            Value::List(link) => &link.parts,
            other => std::slice::from_ref(other),
        }
    }

    pub fn mutable(contents: Value) -> Value {
        Value::Mutable(Rc::new(RefCell::new(contents)))
    }

    pub fn tuple(parts: Vec<Value>) -> Value {
        if parts.is_empty() { Value::Unit } else { Value::Tuple(parts.into()) }
    }

    /// Each part that is neither a tuple nor `()`, in order.
    pub fn leaves(&self) -> Vec<&Value> {
        match self {
            Value::Tuple(parts) => parts.iter().flat_map(Value::leaves).collect(),
            Value::Unit => vec![],
            leaf => vec![leaf],
        }
    }

    /// Replaces each part that is not a tuple.
    pub fn try_map_leaves<E>(&self, change: &mut impl FnMut(&Value) -> Result<Value, E>) -> Result<Value, E> {
        match self {
            Value::Tuple(parts) => {
                parts.iter().map(|part| part.try_map_leaves(change)).collect::<Result<_, E>>().map(Value::Tuple)
            }
            leaf => change(leaf),
        }
    }

    pub fn map_leaves(&self, mut change: impl FnMut(&Value) -> Value) -> Value {
        let Ok(changed) = self.try_map_leaves(&mut |leaf| Ok::<_, Infallible>(change(leaf)));
        changed
    }

    /// The number that this is, if only a device has it.
    pub fn on_a_device(&self) -> Option<&Rc<Deferred>> {
        if let Value::Deferred(number) = self { Some(number).filter(|own| own.is_on_a_device()) } else { None }
    }

    /// Whether it is a deferred number, or a tuple with one.
    pub fn has_deferred(&self) -> bool {
        match self {
            Value::Tuple(parts) => parts.iter().any(Value::has_deferred),
            other => matches!(other, Value::Deferred(_)),
        }
    }

    /// A mutable's contents, or any other value as it is.
    pub fn current(&self) -> Value {
        match self {
            Value::Mutable(cell) => cell.borrow().current(),
            Value::Deferred(number) if let Some(known) = number.known() => known,
            other => other.clone(),
        }
    }
}
