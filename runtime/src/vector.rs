//! Vectors, and the storage that they are views of.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use sarek::Sizes;
use sarek::layout::Alignment;
use serde::{Deserialize, Serialize};

use crate::host_memory::HostCopy;
use crate::placement::DeviceId;
use crate::{Error, Queue};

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
    pub host: Option<HostCopy>,
    pub host_is_current: bool,
    /// The devices whose copy is current, by their ids.
    pub current_on: Vec<DeviceId>,
    /// Single elements read from a device since the contents last changed.
    pub peeks: u32,
    /// The `Runtime::moment` of the latest write.
    pub written_at: u64,
    /// The one that it was made on.
    pub queue: Queue,
    /// Another process may still have the host's copy mapped.
    pub was_lent: bool,
    /// Nothing has been written to it yet, so there is nothing to lose.
    pub is_blank: bool,
    /// The device may keep it where the host reads it soonest.
    pub is_result: bool,
    pub loans: usize,
    pub is_lent_for_writing: bool,
    pub home: Option<Box<Home>>,
}

/// Whose memory an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Host,
    Cuda(usize),
}

/// Where a vector's first element is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub side: Side,
    pub start: u64,
    pub is_writable: bool,
}

/// The memory in which other code in this process sees a vector.
#[derive(Debug)]
pub(crate) struct Home {
    pub address: Address,
    /// The device whose copy that is, or `None` for the host's copy.
    pub device: Option<DeviceId>,
    /// What keeps the memory alive, if it is borrowed.
    pub owner: Option<Box<dyn Any>>,
    /// The vector that the other code knows. After a `swap`, it holds other storage.
    pub vector: Weak<RefCell<Rc<Storage>>>,
    pub is_withdrawn: bool,
    /// Streams that the runtime does not follow may be using it.
    pub has_other_streams: bool,
}

impl Home {
    pub fn new(vector: &Vector, address: Address, device: Option<DeviceId>) -> Home {
        let vector = Rc::downgrade(&vector.storage);
        Home { address, device, owner: None, vector, is_withdrawn: false, has_other_streams: false }
    }

    pub fn is_of(&self, vector: &Vector) -> bool {
        self.vector.as_ptr() == Rc::as_ptr(&vector.storage)
    }
}

impl Storage {
    pub fn admit(&self, is_exclusive: bool) -> Result<(), Error> {
        let copies = self.copies.borrow();
        if copies.is_lent_for_writing || is_exclusive && copies.loans > 0 {
            Err(Error::Lent(vec![self.id]))
        } else if copies.home.as_ref().is_some_and(|home| home.is_withdrawn) {
            Err(Error::Withdrawn(vec![self.id]))
        } else {
            Ok(())
        }
    }

    pub fn admit_write(&self) -> Result<(), Error> {
        let is_read_only = self.copies.borrow().home.as_ref().is_some_and(|home| !home.address.is_writable);
        if is_read_only { Err(Error::ReadOnly(vec![self.id])) } else { Ok(()) }
    }

    /// Its elements, if they are in memory that is borrowed from the host.
    pub fn borrowed_from_host(&self) -> Option<*mut [u8]> {
        let copies = self.copies.borrow();
        let Home { address, device, .. } = **copies.home.as_ref().filter(|home| home.address.side == Side::Host)?;
        let bytes = std::ptr::slice_from_raw_parts_mut(address.start as *mut u8, self.bytes.get() as usize);
        copies.current_on.contains(&device?).then_some(bytes)
    }
}

impl Copies {
    pub fn written_on(&mut self, device_id: DeviceId, moment: u64) {
        self.current_on.clear();
        self.current_on.push(device_id);
        (self.host_is_current, self.is_blank, self.peeks, self.written_at) = (false, false, 0, moment);
    }

    /// Stops trusting a device's copy. Gives whether that was the only one, in which case the host's has to do.
    pub fn abandon_copy_on(&mut self, device_id: DeviceId) -> bool {
        let was_only_there = self.is_only_on(device_id);
        self.current_on.retain(|holder| *holder != device_id);
        self.host_is_current |= was_only_there && self.host.is_some();
        was_only_there
    }

    pub fn is_only_on(&self, device_id: DeviceId) -> bool {
        self.current_on == [device_id] && !self.host_is_current
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.dropped.borrow_mut().push((self.id, self.copies.take()));
    }
}

/// The offset counts elements.
#[derive(Clone, Debug)]
pub struct Vector {
    /// The cell lets `swap` exchange contents under every view.
    storage: Rc<RefCell<Rc<Storage>>>,
    element_bytes: u64,
    offset: u64,
    sizes: Sizes,
}

/// Which memory a vector had at one moment. It keeps neither of them alive.
#[derive(Clone, Debug)]
pub struct VectorMark {
    cell: Weak<RefCell<Rc<Storage>>>,
    pub(crate) id: StorageId,
    element_bytes: u64,
    offset: u64,
    sizes: Sizes,
}

impl PartialEq for VectorMark {
    fn eq(&self, other: &VectorMark) -> bool {
        let described = |own: &VectorMark| (own.id, own.element_bytes, own.offset, own.sizes);
        described(self) == described(other)
    }
}

impl VectorMark {
    /// The vector as it is now, if anything still holds it.
    pub fn vector(&self) -> Option<Vector> {
        Some(self.viewing(self.cell.upgrade()?))
    }

    /// Whether they are marks of one vector, or of its views.
    pub fn shares_a_vector_with(&self, other: &VectorMark) -> bool {
        self.cell.ptr_eq(&other.cell)
    }

    /// The same view of another vector's memory.
    pub(crate) fn view_of(&self, owner: &Vector) -> Vector {
        self.viewing(owner.storage.clone())
    }

    fn viewing(&self, storage: Rc<RefCell<Rc<Storage>>>) -> Vector {
        Vector { storage, element_bytes: self.element_bytes, offset: self.offset, sizes: self.sizes }
    }
}

/// The bytes that a vector covers. All that asks whether two vectors share memory compares these.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// What the addresses count from: a side's memory for a vector with a home, and otherwise its own storage.
    base: Result<Side, StorageId>,
    addresses: Range<usize>,
}

impl Region {
    pub fn overlaps(&self, other: &Region) -> bool {
        let (own, others) = (&self.addresses, &other.addresses);
        self.base == other.base && own.start.max(others.start) < own.end.min(others.end)
    }
}

/// The bytes of some vectors, with one that is given twice counted once.
pub fn footprint<'a>(vectors: impl Iterator<Item = &'a Vector> + Clone) -> u64 {
    let start = |vector: &Vector| (vector.storage_id(), vector.offset);
    let is_first = |(at, own): &(usize, &Vector)| vectors.clone().take(*at).all(|other| start(other) != start(own));
    vectors.clone().enumerate().filter(is_first).map(|(_, own)| own.byte_range().len() as u64).sum()
}

impl Vector {
    pub(crate) fn whole(storage: Rc<Storage>, element_bytes: u64, length: u64) -> Vector {
        Vector { storage: Rc::new(RefCell::new(storage)), element_bytes, offset: 0, sizes: Sizes::flat(length) }
    }

    pub(crate) fn storage(&self) -> Rc<Storage> {
        self.storage.borrow().clone()
    }

    pub(crate) fn set_storage(&self, storage: Rc<Storage>) {
        self.storage.replace(storage);
    }

    pub(crate) fn byte_range(&self) -> Range<usize> {
        (self.offset * self.element_bytes) as usize..((self.offset + self.length()) * self.element_bytes) as usize
    }

    pub fn storage_id(&self) -> StorageId {
        self.storage.borrow().id
    }

    /// The size of all the memory that this is a view of, which is what a transfer moves.
    pub fn storage_bytes(&self) -> u64 {
        self.storage.borrow().bytes.get()
    }

    pub fn length(&self) -> u64 {
        self.sizes.length()
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn sizes(&self) -> Sizes {
        self.sizes
    }

    /// `None` if it would reach outside this vector.
    pub fn part(&self, start: u64, length: u64) -> Option<Vector> {
        let fits = start.checked_add(length)? <= self.length();
        fits.then(|| Vector { offset: self.offset + start, sizes: Sizes::flat(length), ..self.clone() })
    }

    /// `None` if the sizes do not multiply to the length.
    pub fn reshaped(&self, sizes: Sizes) -> Option<Vector> {
        (sizes.length() == self.length()).then(|| Vector { sizes, ..self.clone() })
    }

    /// For a whole vector that has no other views. It keeps its memory.
    pub fn truncated(&self, length: u64) -> Vector {
        let length = length.min(self.length());
        self.storage().bytes.set(length * self.element_bytes);
        Vector { sizes: Sizes::flat(length), ..self.clone() }
    }

    /// What kernels may assume about the start of its storage. The runtime's own allocations suit the widest load.
    pub fn alignment(&self) -> Alignment {
        self.storage
            .borrow()
            .copies
            .borrow()
            .home
            .as_ref()
            .map_or(Alignment::FULL, |home| Alignment::of_address(home.address.start))
    }

    pub fn mark(&self) -> VectorMark {
        let Vector { element_bytes, offset, sizes, .. } = *self;
        VectorMark { cell: Rc::downgrade(&self.storage), id: self.storage_id(), element_bytes, offset, sizes }
    }

    pub fn region(&self) -> Region {
        let (storage, Range { start, end }) = (self.storage.borrow(), self.byte_range());
        let home = storage.copies.borrow().home.as_ref().map(|home| home.address);
        let origin = home.map_or(0, |home| home.start as usize);
        Region { base: home.map(|home| home.side).ok_or(storage.id), addresses: origin + start..origin + end }
    }

    /// Whether it has been written since this `Runtime::moment`.
    pub fn is_written_since(&self, moment: u64) -> bool {
        self.storage.borrow().copies.borrow().written_at >= moment
    }

    pub(crate) fn swap(&self, other: &Vector) -> Option<()> {
        let is_whole = |vector: &Vector| vector.byte_range().len() as u64 == vector.storage().bytes.get();
        let (own, others) = (self.storage(), other.storage());
        (is_whole(self) && is_whole(other) && self.length() == other.length()).then(|| {
            self.storage.replace(others);
            other.storage.replace(own);
        })
    }
}
