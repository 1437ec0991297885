//! A vector that has a recipe, and may never need memory. It does not outlive its phrase without being computed.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use sarek::types::Type;
use sarek::value::{HostVector, Value, VectorForm};
use sarek::{Name, Span};
use spoc_runtime::{DeviceInfo, Queue};

use crate::vector::TypedVector;

/// A length, and rows and columns if there is a shape.
pub(crate) type Sizes = (u64, Option<(u64, u64)>);

/// Where work runs. With no device, that is the selected one.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub device: Option<Rc<DeviceInfo>>,
    pub queue: Queue,
}

#[derive(Debug)]
pub(crate) struct Recipe {
    /// From an index to an element.
    pub element: Value,
    /// From `()` to the whole vector.
    pub compute: Value,
    /// The skeletons that are fused in it, its own last.
    pub names: Vec<Name>,
    pub span: Span,
    pub placement: Placement,
}

#[derive(Debug)]
pub(crate) struct Delayed {
    pub element: Type,
    pub sizes: Sizes,
    /// Until it is computed.
    pub recipe: RefCell<Option<Recipe>>,
    /// Some skeleton has fused it, and so has run its function on every element, or will.
    pub is_taken: Cell<bool>,
    pub computed: OnceCell<TypedVector>,
}

impl Delayed {
    pub fn of(value: &Value) -> Option<&Delayed> {
        let Value::Vector(vector) = value else { return None };
        (&**vector as &dyn Any).downcast_ref()
    }
}

impl HostVector for Delayed {
    fn form(&self) -> VectorForm {
        VectorForm { element: self.element.clone(), is_wide: self.length() > i32::MAX as u64, has_offset: false }
    }

    fn length(&self) -> u64 {
        self.sizes.0
    }

    fn shape(&self) -> Option<(u64, u64)> {
        self.sizes.1
    }

    fn offset(&self) -> u64 {
        0
    }
}
