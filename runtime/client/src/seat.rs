//! What a `Vector` or a `Kernel` holds.

use std::marker::PhantomPinned;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::connection::{self, Handle};
use crate::system::Mapping;
use crate::wire::{Reply, Request, Type};
use crate::{Error, Result, Value};

/// When Sarek redefines a notebook's variable, another occupant takes its seat, even while the variable is borrowed.
pub(crate) struct Seat {
    /// The occupant's handle. It is stored inline, so that it can be read from a variable that has been moved.
    number: AtomicU64,
    length: AtomicU64,
    occupant: Mutex<Occupant>,
    /// This stops the compiler from assuming that a `&mut` is the only way to the seat.
    _shared: PhantomPinned,
}

#[derive(Clone)]
pub(crate) struct Occupant {
    pub handle: Arc<Handle>,
    /// Describes a vector's elements. A kernel has none.
    pub element: Option<fn() -> Type>,
    pub sizes: Vec<u64>,
    /// It is kept between loans, since each page of a new mapping costs a fault.
    pub mapping: Option<Arc<Mapping>>,
}

impl Occupant {
    /// Checks that the value is a vector of these elements, or a kernel if there are none.
    pub fn of(value: &Value, element: Option<fn() -> Type>) -> Result<Occupant> {
        let wanted = element.map(|describe| describe());
        let handle = value.handle().ok_or_else(|| value.is_not(if wanted.is_some() { "Vector" } else { "Kernel" }))?;
        let sizes = match (connection::ask(&Request::Describe(handle.0))?, wanted) {
            (Reply::Vector(found, sizes), Some(wanted)) if found.is_like(&wanted) => sizes,
            (Reply::Vector(found, _), Some(wanted)) => {
                return Err(Error::new(format_args!("this is a `{found} vector`, not a `{wanted} vector`")));
            }
            (Reply::Vector(..), None) => return Err(Error::new("this is a vector, not a kernel")),
            (_, Some(_)) => return Err(Error::new("this is a kernel, not a vector")),
            (_, None) => vec![],
        };
        Ok(Occupant { handle: handle.clone(), element, sizes, mapping: None })
    }

    pub fn length(&self) -> u64 {
        self.sizes.iter().product()
    }
}

impl Seat {
    pub fn new(occupant: Occupant) -> Seat {
        let (number, length) = (occupant.handle.0.into(), occupant.length().into());
        Seat { number, length, occupant: Mutex::new(occupant), _shared: PhantomPinned }
    }

    /// # Safety
    /// The memory holds a `Seat`, or held one that has since been moved or dropped.
    pub unsafe fn number_at(seat: *const Seat) -> u64 {
        // SAFETY: a move or a drop leaves the bytes of this field as they were.
        unsafe { (*seat).number.load(Relaxed) }
    }

    /// Zero once the seat is vacant.
    pub fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    pub fn length(&self) -> u64 {
        self.length.load(Relaxed)
    }

    pub fn occupant(&self) -> MutexGuard<'_, Occupant> {
        self.occupant.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the seat to the value, if it has the type of the present occupant.
    pub fn offer(&self, value: &Value) -> Result<()> {
        let element = self.occupant().element;
        Occupant::of(value, element).map(|occupant| self.replace(occupant))
    }

    /// Every later use of the vector or kernel is an error.
    pub fn vacate(&self) {
        let element = self.occupant().element;
        self.replace(Occupant { handle: Arc::new(Handle(0)), element, sizes: vec![0], mapping: None });
    }

    fn replace(&self, occupant: Occupant) {
        let mut seated = self.occupant();
        self.number.store(occupant.handle.0, Relaxed);
        self.length.store(occupant.length(), Relaxed);
        let former = std::mem::replace(&mut *seated, occupant);
        // Releasing a handle locks the client, which must not happen under this lock.
        drop(seated);
        drop(former);
    }
}
