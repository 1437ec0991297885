//! A vector whose elements have not been computed, and may never need memory. How to compute them is in the plan.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use sarek::Sizes;
use sarek::layout::Alignment;
use sarek::types::Type;
use sarek::value::{HostVector, Value, VectorForm};

/// Names an operation of the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DelayedId(pub u64);

const NO_OPERATION: DelayedId = DelayedId(0);

impl DelayedId {
    /// It is not, for a twin.
    pub fn is_real(self) -> bool {
        self != NO_OPERATION
    }
}

/// The delayed vectors that the program has dropped, and that the plan has not been told of yet.
pub(crate) type Dropped = Rc<RefCell<Vec<DelayedId>>>;

/// A vector that has sizes but no elements yet. If it is still reachable when its phrase ends, it is computed then.
#[derive(Debug)]
pub(crate) struct Delayed {
    pub id: DelayedId,
    pub element: Type,
    pub sizes: Sizes,
    /// The real vector, once it has been computed.
    pub stored: Rc<OnceCell<Value>>,
    pub dropped: Dropped,
}

impl Delayed {
    pub fn of(value: &Value) -> Option<&Delayed> {
        let Value::Vector(vector) = value else { return None };
        (&**vector as &dyn Any).downcast_ref()
    }

    /// Gives a vector that has the same elements once this one is stored, but of which the plan knows nothing.
    pub fn twin(value: &Value) -> Value {
        Delayed::of(value).map_or(value.clone(), |own| {
            let (element, stored) = (own.element.clone(), own.stored.clone());
            Value::Vector(Rc::new(Delayed {
                id: NO_OPERATION,
                element,
                sizes: own.sizes,
                stored,
                dropped: Dropped::default(),
            }))
        })
    }

    pub fn are_same(first: &Value, second: &Value) -> bool {
        matches!((first, second), (Value::Vector(a), Value::Vector(b)) if Rc::ptr_eq(a, b))
    }

    /// Returns the id of the value's operation, if the value is a delayed vector that has not been stored yet.
    pub fn pending_id(value: &Value) -> Option<DelayedId> {
        Delayed::of(value).filter(|own| own.stored.get().is_none()).map(|own| own.id)
    }
}

impl Drop for Delayed {
    fn drop(&mut self) {
        if self.stored.get().is_none() {
            self.dropped.borrow_mut().push(self.id);
        }
    }
}

impl HostVector for Delayed {
    fn form(&self) -> VectorForm {
        VectorForm {
            element: self.element.clone(),
            is_wide: self.sizes.length() > i32::MAX as u64,
            has_offset: false,
            alignment: Alignment::FULL,
        }
    }

    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn offset(&self) -> u64 {
        0
    }
}
