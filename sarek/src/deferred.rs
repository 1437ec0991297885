//! Numbers of host code that are more than their value: those still on a device, and those that a loop's tape follows.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::scalar::Op;
use crate::value::Value;
use crate::{Scalar, ScalarType, Span};

#[derive(Debug)]
pub struct Deferred {
    pub ty: ScalarType,
    source: RefCell<Source>,
    /// The latest value that the host knew a mutable to have before this was assigned to it.
    pub earlier: Cell<Option<Scalar>>,
}

#[derive(Clone, Debug)]
pub enum Source {
    /// A scalar of the only element of a vector that nothing else names. A kernel loads it.
    Field { vector: Value, field: usize },
    /// Arithmetic with an operand that is on a device. A kernel does it, to the same bits as the host.
    Op { op: Op, operands: Rc<[Value]>, span: Span },
    /// The host has its value in this trip, and that step of the tape gives it for any other.
    Followed { value: Value, step: usize },
    /// It has become an ordinary number.
    Known(Value),
}

impl Deferred {
    pub fn new(ty: ScalarType, source: Source) -> Rc<Deferred> {
        Rc::new(Deferred { ty, source: source.into(), earlier: Cell::new(None) })
    }

    pub fn source(&self) -> Source {
        self.source.borrow().clone()
    }

    pub fn known(&self) -> Option<Value> {
        if let Source::Known(value) = &*self.source.borrow() { Some(value.clone()) } else { None }
    }

    /// Its value, if the host has that.
    pub fn on_the_host(&self) -> Option<Value> {
        match &*self.source.borrow() {
            Source::Known(value) | Source::Followed { value, .. } => Some(value.clone()),
            Source::Field { .. } | Source::Op { .. } => None,
        }
    }

    pub fn is_on_a_device(&self) -> bool {
        matches!(*self.source.borrow(), Source::Field { .. } | Source::Op { .. })
    }

    /// Makes it an ordinary number, wherever it is held.
    pub fn become_known(&self, value: Value) {
        self.source.replace(Source::Known(value));
    }
}

/// Whether a device's compiler might fuse this operation with an addition that follows, and so round differently.
pub(crate) fn may_be_fused(op: Op, ty: ScalarType) -> bool {
    op == Op::Mul && matches!(ty, ScalarType::F32 | ScalarType::F64)
}
