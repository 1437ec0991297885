//! Lending a vector's host copy to another process.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use crate::vector::Storage;
use crate::{Error, Runtime, Vector};

/// While it lives, nothing launches on the vector or writes to it; if it is for writing, nothing reads it either.
#[derive(Debug)]
pub struct Loan(Rc<Storage>);

/// Where a lent vector lies.
pub struct Lent {
    /// It may hold other vectors too.
    pub file: OwnedFd,
    /// The same for as long as the file is.
    pub storage: u64,
    pub start_byte: u64,
}

impl Drop for Loan {
    fn drop(&mut self) {
        let copies = &mut *self.0.copies.borrow_mut();
        (copies.loans, copies.is_lent_for_writing) = (copies.loans - 1, false);
    }
}

impl Runtime {
    pub fn lend(&mut self, vector: &Vector, for_writing: bool) -> Result<(Loan, Lent), Error> {
        let storage = vector.storage();
        if for_writing {
            self.write(vector, |_| ())?;
            self.prepare_upload(&storage)?;
        } else {
            self.read(vector, |_| ())?;
        }
        let copies = &mut *storage.copies.borrow_mut();
        let host = copies.host.as_ref().ok_or(Error::VectorLost)?;
        let (file, extent) = (host.memory.descriptor().try_clone_to_owned()?, host.extent);
        (copies.loans, copies.is_lent_for_writing) = (copies.loans + 1, for_writing);
        copies.was_lent = true;
        let start_byte = extent.offset + vector.byte_range().start as u64;
        Ok((Loan(storage.clone()), Lent { file, storage: extent.slab.0, start_byte }))
    }
}
