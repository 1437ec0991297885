//! The other language's arrays, as vectors.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use sarek::Span;
use sarek::element::Element;
use sarek::value::Value;
use spoc_engine::value::TypedVector;
use spoc_engine::{Result, State};
use spoc_runtime::{Address, Runtime, Vector, VectorMark};

use super::datum::{Array, Lease};

struct Borrowed {
    vector: VectorMark,
    address: Address,
    element_bytes: usize,
    lease: Weak<Lease>,
}

#[derive(Default)]
pub(super) struct Arrays {
    borrowed: Vec<Borrowed>,
    /// Those before this position are from earlier requests, and their leases have not been checked since.
    first_checked: usize,
    /// The `Runtime::moment` at which this request began.
    began: u64,
    /// This request's vectors last until `end` has looked at them.
    in_use: Vec<Vector>,
}

impl Arrays {
    /// Whether Sarek still has an array from an earlier request.
    pub fn has_any(&self) -> bool {
        !self.borrowed.is_empty()
    }

    pub fn begin(&mut self, runtime: &mut Runtime, are_leases_checked: bool) {
        let is_revoked = |own: &mut Borrowed| own.lease.upgrade().is_some_and(|lease| lease.is_revoked.load(Relaxed));
        self.borrowed
            .extract_if(.., is_revoked)
            .filter_map(|own| own.vector.vector())
            .for_each(|own| runtime.withdraw(&own));
        (self.first_checked, self.began) = (if are_leases_checked { 0 } else { self.borrowed.len() }, runtime.moment());
    }

    /// An array that is given twice is one vector, so that a write is seen through both on any device.
    pub fn vector(&mut self, array: &Array, element: Element, state: &mut State) -> Result<Value> {
        let (address, length, element_bytes) = (array.address(), array.sizes.length(), element.size);
        let alike = self.borrowed[self.first_checked..]
            .iter()
            .filter(|own| (own.address, own.element_bytes) == (address, element_bytes));
        let known = alike.filter_map(|own| own.vector.vector()).find(|own| own.length() == length);
        let data = match known {
            Some(known) => known,
            None if length == 0 => state.ask(Span::NOWHERE, |runtime| runtime.vector_on_host(element_bytes, 0))?,
            None => {
                let owner = Box::new(array.lease.clone());
                // SAFETY: `Array::new` has the same terms, and `begin` withdraws a vector whose lease is revoked.
                let data = state
                    .ask(Span::NOWHERE, |runtime| unsafe { runtime.borrow(address, element_bytes, length, owner) })?;
                self.borrowed.push(Borrowed {
                    vector: data.mark(),
                    address,
                    element_bytes,
                    lease: Arc::downgrade(&array.lease),
                });
                data
            }
        };
        self.in_use.push(data.clone());
        Ok(TypedVector { data: data.reshaped(array.sizes).unwrap_or(data), element }.into_value())
    }

    /// Tells each lease whether its array has been written.
    pub fn end(&mut self) {
        for own in &self.borrowed[self.first_checked..] {
            if own.vector.vector().is_some_and(|vector| vector.is_written_since(self.began)) {
                own.lease.upgrade().iter().for_each(|lease| lease.is_written.store(true, Relaxed));
            }
        }
        self.in_use.clear();
        self.borrowed.retain(|own| own.vector.vector().is_some());
        self.first_checked = self.borrowed.len();
    }
}
