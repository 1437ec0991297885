//! Vectors that other code in this process sees too, such as Python's arrays.
//!
//! Each has a *home*: the memory that the other code has the address of. Work may move it elsewhere, as it may any
//! vector. `go_home` then puts it back, and forgets the other copies, which that code's next write would outdate.

use std::any::Any;
use std::rc::Rc;

use sarek::layout::Alignment;

use crate::placement::DeviceId;
use crate::protocol::{Answer, Command};
use crate::runtime::refusal;
use crate::vector::{Address, Home, Side, Storage};
use crate::{DeviceInfo, Error, Kind, Placement, Runtime, Vector};

impl Runtime {
    /// The device that works in this memory.
    pub fn device_at(&mut self, side: Side) -> Result<Rc<DeviceInfo>, Error> {
        let (kind, index) = if let Side::Cuda(index) = side { (Kind::Cuda, index) } else { (Kind::Cpu, 0) };
        let known = self.devices.iter().map(|slot| &slot.info);
        match { known }.find(|info| (info.kind, info.index, info.is_isolated) == (kind, index, false)) {
            Some(info) => Ok(info.clone()),
            None => self.catalogue.find(&format!("{}:{index}", kind.name())),
        }
    }

    fn side_of_device(&self, device_id: DeviceId) -> Side {
        let info = &self.devices[device_id].info;
        if info.kind == Kind::Cuda { Side::Cuda(info.index) } else { Side::Host }
    }

    /// Where other code would get at the vector soonest.
    pub fn side_of(&self, vector: &Vector) -> Side {
        let storage = vector.storage();
        let copies = storage.copies.borrow();
        let holders = copies.current_on.iter().map(|holder| self.side_of_device(*holder));
        let nearest = || { holders }.find(|side| *side != Side::Host).unwrap_or(Side::Host);
        copies.home.as_ref().map_or_else(nearest, |home| home.address.side)
    }

    /// Makes a vector of memory that `owner` keeps alive.
    ///
    /// # Safety
    /// The memory must hold these elements, aligned, until `owner` is dropped or `withdraw` is called. The runtime must
    /// have `Hosting::Embedded`.
    pub unsafe fn borrow(
        &mut self,
        address: Address,
        element_bytes: usize,
        length: u64,
        owner: Box<dyn Any>,
    ) -> Result<Vector, Error> {
        let device = self.device_at(address.side)?;
        let device_id = self.ready_device(&device)?;
        let vector = self.new_vector(element_bytes, length, 0, None);
        let home = Home { owner: Some(owner), ..Home::new(&vector, address, Some(device_id)) };
        let storage = vector.storage();
        storage.copies.borrow_mut().home = Some(Box::new(home));
        self.lend_to(device_id, &storage, address.start).map(|()| vector)
    }

    /// Gives a withdrawn vector other memory. `None` unless that is like its first: on the same side, aligned alike, and as
    /// writable.
    ///
    /// # Safety
    /// As for `borrow`, until `withdraw` is called.
    pub unsafe fn borrow_again(&mut self, vector: &Vector, address: Address) -> Option<()> {
        let storage = vector.storage();
        let mut copies = storage.copies.borrow_mut();
        let home = copies.home.as_mut()?;
        let kind = |own: Address| (own.side, own.is_writable, Alignment::of_address(own.start));
        let device_id = home.device.filter(|_| kind(home.address) == kind(address))?;
        let has_moved = std::mem::replace(&mut home.address, address) != address;
        home.is_withdrawn = false;
        copies.current_on.push(device_id);
        drop(copies);
        if has_moved { self.lend_to(device_id, &storage, address.start).ok() } else { Some(()) }
    }

    pub(crate) fn lend_to(&mut self, device_id: DeviceId, storage: &Storage, start: u64) -> Result<(), Error> {
        storage.copies.borrow_mut().current_on = vec![device_id];
        self.on(device_id, |device| {
            device.allocated.insert(storage.id, 0);
            device.link.queue(Command::Borrow { storage: storage.id, start, bytes: storage.bytes.get() as usize })
        })
    }

    /// Says that a borrowed vector's memory has gone. Any later use of it is an error.
    pub fn withdraw(&mut self, vector: &Vector) {
        let storage = vector.storage();
        let copies = &mut *storage.copies.borrow_mut();
        copies.home.iter_mut().for_each(|home| home.is_withdrawn = true);
        copies.current_on.clear();
        copies.host_is_current = false;
    }

    /// Gives the vector a home on this side. If it has one elsewhere, the result is a copy.
    pub fn expose(&mut self, vector: &Vector, side: Side) -> Result<(Vector, Address), Error> {
        let storage = vector.storage();
        storage.admit(false)?;
        let home = storage.copies.borrow().home.as_ref().map(|home| home.address);
        let address = match home {
            Some(address) if address.side == side => address,
            Some(_) => return self.copied_to(vector, side).and_then(|copy| self.expose(&copy, side)),
            None => self.settle_at(vector, side)?,
        };
        Ok((vector.clone(), Address { start: address.start + vector.byte_range().start as u64, ..address }))
    }

    /// A new vector with the same elements.
    pub fn copied_to(&mut self, vector: &Vector, side: Side) -> Result<Vector, Error> {
        let (placement, storage) = (Placement::on(self.device_at(side)?), vector.storage());
        storage.admit(false)?;
        let whole = self.vector_on_device(&placement, 1, storage.bytes.get(), false)?;
        self.copy(&placement, &storage, &whole.storage())?;
        self.go_home().map(|()| vector.mark().view_of(&whole))
    }

    fn settle_at(&mut self, vector: &Vector, side: Side) -> Result<Address, Error> {
        let storage = vector.storage();
        let (start, device_id) = if side == Side::Host {
            self.bring_to_host(&storage)?;
            (storage.copies.borrow().host.as_ref().ok_or(Error::VectorLost)?.memory.pointer() as u64, None)
        } else {
            let placement = Placement::on(self.device_at(side)?);
            let device_id = self.enter(&placement)?;
            self.bring_to(device_id, &storage)?;
            let Answer::Address(start) = self.call(device_id, Command::Address(storage.id))?.map_err(refusal)? else {
                return Err(Error::VectorLost);
            };
            (start, Some(device_id))
        };
        let address = Address { side, start, is_writable: true };
        storage.copies.borrow_mut().home = Some(Box::new(Home::new(vector, address, device_id)));
        self.keep_only_home(&storage);
        Ok(address)
    }

    pub(crate) fn keep_only_home(&self, storage: &Storage) {
        let copies = &mut *storage.copies.borrow_mut();
        let Some(home) = copies.home.as_ref().map(|home| home.device) else { return };
        let works_there =
            |holder: DeviceId| home.map_or(self.devices[holder].info.limits.uses_host_memory, |own| own == holder);
        copies.current_on.retain(|holder| works_there(*holder));
        (copies.host_is_current, copies.is_blank) = (home.is_none(), false);
    }

    /// Notes that a vector is getting a copy which may not be its home.
    pub(crate) fn note_leaving(&mut self, storage: &Storage) {
        if storage.copies.borrow().home.is_some() {
            self.away.extend(self.storage.get(&storage.id).and_then(|own| Some((storage.id, own.upgrade()?))));
        }
    }

    /// Exchanges the contents of two vectors of one length. `None` if either is part of a larger one.
    pub fn swap(&mut self, first: &Vector, second: &Vector) -> Result<Option<()>, Error> {
        let both = [first, second];
        both.iter().try_for_each(|vector| vector.storage().admit_write())?;
        if both.iter().any(|vector| vector.storage().copies.borrow().home.is_some()) {
            for vector in both {
                self.note_leaving(&vector.storage());
                if !self.swapped.iter().any(|own| own.mark().shares_a_vector_with(&vector.mark())) {
                    self.swapped.push(vector.clone());
                }
            }
        }
        Ok(first.swap(second))
    }

    /// Whether `go_home` has anything to do.
    pub fn has_vectors_away(&self) -> bool {
        !self.away.is_empty()
    }

    /// Makes each home hold what its vector does. It can be called again after an error.
    pub fn go_home(&mut self) -> Result<(), Error> {
        if self.away.is_empty() {
            return Ok(());
        }
        self.sync()?;
        self.undo_swaps()?;
        while let Some(storage) = self.away.values().next().cloned() {
            let home = storage.copies.borrow().home.as_ref().filter(|home| !home.is_withdrawn).map(|home| home.device);
            let brought = match home {
                Some(Some(device_id)) => self.bring_to(device_id, &storage),
                Some(None) => self.bring_to_host(&storage),
                None => Ok(()),
            };
            match brought.and_then(|()| self.sync()) {
                // The home has what it had before the device was lost.
                Err(Error::VectorLost) => storage.copies.borrow_mut().current_on.extend(home.flatten()),
                other => other?,
            }
            home.iter().for_each(|_| self.keep_only_home(&storage));
            self.away.remove(&storage.id);
        }
        Ok(())
    }

    /// A swap moves no elements, so a vector may have come to hold another's home. Each such vector first gets a copy.
    fn undo_swaps(&mut self) -> Result<(), Error> {
        for vector in self.swapped.clone() {
            let held = vector.storage();
            let side =
                held.copies.borrow().home.as_ref().filter(|home| !home.is_of(&vector)).map(|home| home.address.side);
            if let Some(side) = side {
                let placement = Placement::on(self.device_at(side)?);
                let copy = self.vector_on_device(&placement, 1, held.bytes.get(), false)?.storage();
                self.copy(&placement, &held, &copy).map(|()| vector.set_storage(copy))?;
            }
        }
        for storage in self.away.values().cloned().collect::<Vec<_>>() {
            let Some(side) = storage.copies.borrow().home.as_ref().map(|home| home.address.side) else { continue };
            let is_its_own =
                |vector: &&Vector| storage.copies.borrow().home.as_ref().is_some_and(|home| home.is_of(vector));
            if let Some(vector) =
                self.swapped.iter().find(is_its_own).filter(|own| own.storage_id() != storage.id).cloned()
            {
                let placement = Placement::on(self.device_at(side)?);
                self.copy(&placement, &vector.storage(), &storage).map(|()| vector.set_storage(storage))?;
            }
        }
        self.swapped.clear();
        Ok(())
    }

    /// Has the first queue of a CUDA device go on in the caller's stream, or with `None` in its own again. Its work stays
    /// in order. A stream must outlive the next call of this.
    pub fn use_stream(&mut self, index: usize, stream: Option<u64>) -> Result<(), Error> {
        let device = self.device_at(Side::Cuda(index))?;
        let device_id = self.ready_device(&device)?;
        self.on(device_id, |device| match std::mem::replace(&mut device.stream, stream) == stream {
            true => Ok(()),
            false => device.link.queue(Command::UseStream(stream)),
        })
    }

    /// Orders a stream after the work so far. Nothing tells when that stream has finished with the vector, so its memory
    /// is used again only after a wait for the whole GPU.
    pub fn share_with_stream(&mut self, vector: &Vector, stream: Option<u64>) -> Result<(), Error> {
        let storage = vector.storage();
        let Some(device_id) = storage.copies.borrow().home.as_ref().and_then(|home| home.device) else { return Ok(()) };
        if stream.is_some() && self.device(device_id)?.stream == stream {
            return Ok(());
        }
        storage.copies.borrow_mut().home.iter_mut().for_each(|home| home.has_other_streams = home.owner.is_none());
        stream.map_or(Ok(()), |stream| self.on(device_id, |device| device.link.queue(Command::HoldStream(stream))))
    }

    /// Whether the queued work could still fail, or is anywhere but on the first queue of a GPU that the caller shares.
    pub fn must_be_awaited(&self) -> bool {
        self.open_devices().any(|(_, device)| {
            let is_elsewhere =
                device.has_other_queues || !device.info.is_gpu || !self.catalogue.is_in_process(&device.info);
            device.may_have_failed || device.link.stopped_at.is_some() || is_elsewhere && !device.pending.is_empty()
        })
    }
}
