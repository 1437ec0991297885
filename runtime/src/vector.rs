//! Vectors, and the storage that they are views of.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::Queue;
use crate::platform::SharedMemory;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StorageId(pub(crate) u64);

#[derive(Debug)]
pub(crate) struct Storage {
    pub id: StorageId,
    /// The `Runtime::moment` at which it was made.
    pub born: u64,
    /// A truncated vector's allocations may be larger.
    pub bytes: Cell<u64>,
    pub copies: RefCell<Copies>,
    /// Where it leaves its memory when nothing names it any more.
    pub dropped: Rc<RefCell<Vec<(StorageId, Copies)>>>,
}

/// With no current copy anywhere, the contents are lost.
#[derive(Debug, Default)]
pub(crate) struct Copies {
    /// Made when something first needs it.
    pub host: Option<SharedMemory>,
    pub host_is_current: bool,
    /// The devices whose copy is current, by their place in `Runtime::devices`.
    pub current_on: Vec<usize>,
    /// Single elements read from a device since the contents last changed.
    pub peeks: u32,
    /// The `Runtime::moment` of the latest write.
    pub written_at: u64,
    /// The one that it was made on.
    pub queue: Queue,
    /// Another process may still have the host's copy mapped.
    pub was_lent: bool,
    /// The device may keep it where the host reads it soonest.
    pub is_result: bool,
    pub loans: usize,
    pub is_lent_for_writing: bool,
}

impl Copies {
    pub fn written_on(&mut self, place: usize, moment: u64) {
        self.current_on.clear();
        self.current_on.push(place);
        (self.host_is_current, self.peeks, self.written_at) = (false, 0, moment);
    }

    pub fn is_only_on(&self, place: usize) -> bool {
        self.current_on == [place] && !self.host_is_current
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.dropped.borrow_mut().push((self.id, self.copies.take()));
    }
}

/// Offset and length count elements.
#[derive(Clone, Debug)]
pub struct Vector {
    /// The cell lets `swap` exchange contents under every view.
    storage: Rc<RefCell<Rc<Storage>>>,
    element_bytes: u64,
    offset: u64,
    length: u64,
    shape: Option<(u64, u64)>,
}

/// Their bytes, with a vector that is given twice counted once.
pub fn footprint<'a>(vectors: impl Iterator<Item = &'a Vector> + Clone) -> u64 {
    let place = |vector: &Vector| (vector.storage_id(), vector.offset);
    let is_first = |(at, own): &(usize, &Vector)| vectors.clone().take(*at).all(|other| place(other) != place(own));
    vectors.clone().enumerate().filter(is_first).map(|(_, own)| own.byte_range().len() as u64).sum()
}

impl Vector {
    pub(crate) fn whole(storage: Rc<Storage>, element_bytes: u64, length: u64) -> Vector {
        Vector { storage: Rc::new(RefCell::new(storage)), element_bytes, offset: 0, length, shape: None }
    }

    pub(crate) fn storage(&self) -> Rc<Storage> {
        self.storage.borrow().clone()
    }

    pub(crate) fn set_storage(&self, storage: Rc<Storage>) {
        self.storage.replace(storage);
    }

    pub(crate) fn byte_range(&self) -> Range<usize> {
        (self.offset * self.element_bytes) as usize..((self.offset + self.length) * self.element_bytes) as usize
    }

    pub fn storage_id(&self) -> StorageId {
        self.storage.borrow().id
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn shape(&self) -> Option<(u64, u64)> {
        self.shape
    }

    /// The length, or a matrix's rows and columns.
    pub fn sizes(&self) -> Vec<u64> {
        self.shape.map_or(vec![self.length], |(rows, cols)| vec![rows, cols])
    }

    /// `None` if it would reach outside this vector.
    pub fn part(&self, start: u64, length: u64) -> Option<Vector> {
        let fits = start.checked_add(length)? <= self.length;
        fits.then(|| Vector { offset: self.offset + start, length, shape: None, ..self.clone() })
    }

    /// `None` if the sizes do not multiply to the length.
    pub fn reshaped(&self, rows: u64, cols: u64) -> Option<Vector> {
        (rows.checked_mul(cols)? == self.length).then(|| Vector { shape: Some((rows, cols)), ..self.clone() })
    }

    /// For a whole vector that has no other views. It keeps its memory.
    pub fn truncated(&self, length: u64) -> Vector {
        let length = length.min(self.length);
        self.storage().bytes.set(length * self.element_bytes);
        Vector { length, shape: None, ..self.clone() }
    }

    pub fn overlaps(&self, other: &Vector) -> bool {
        let (own, others) = (self.byte_range(), other.byte_range());
        self.storage_id() == other.storage_id() && own.start < others.end && others.start < own.end
    }

    /// Exchanges the contents of two vectors of one length. `None` if either is part of a larger one.
    pub fn swap(&self, other: &Vector) -> Option<()> {
        let is_whole = |vector: &Vector| vector.byte_range().len() as u64 == vector.storage().bytes.get();
        let (own, others) = (self.storage(), other.storage());
        (is_whole(self) && is_whole(other) && self.length == other.length).then(|| {
            self.storage.replace(others);
            other.storage.replace(own);
        })
    }
}
