//! The vectors, kernels and loans that a client holds, each by a number called its handle.

use std::collections::HashMap;
use std::rc::Rc;

use sarek::Diagnostic;
use sarek::globals::{Definition, Meaning};
use spoc_engine::value::TypedVector;
use spoc_runtime::Loan;

use super::following::Following;

pub(super) struct Held {
    pub definition: Rc<Definition>,
    /// The serial of a top-level kernel's definition. While its name has this serial, the name still means this kernel.
    pub serial: Option<u64>,
    pub following: Option<Following>,
}

#[derive(Default)]
pub(super) struct Handles {
    held: HashMap<u64, Held>,
    loans: HashMap<u64, Loan>,
    latest: u64,
    /// While a cell runs, this has the last handle from before the cell, and the earlier handles that the cell has
    /// released. Those are kept because the client will hold them again if the cell is undone.
    checkpoint: Option<(u64, Vec<u64>)>,
}

impl Held {
    /// Whether the kernel's own code uses `name`.
    pub fn mentions(&self, name: &str) -> bool {
        self.following.as_ref().is_some_and(|own| own.uses(name))
    }

    pub fn vector(&self) -> Option<&TypedVector> {
        if let Meaning::Value(value) = &self.definition.meaning { TypedVector::of(value) } else { None }
    }
}

impl Handles {
    pub fn hold(&mut self, definition: Rc<Definition>) -> u64 {
        self.keep(Held { definition, serial: None, following: None })
    }

    pub fn keep(&mut self, held: Held) -> u64 {
        self.latest += 1;
        self.held.insert(self.latest, held);
        self.latest
    }

    pub fn hold_loan(&mut self, loan: Loan) -> u64 {
        self.latest += 1;
        self.loans.insert(self.latest, loan);
        self.latest
    }

    pub fn get(&self, handle: u64) -> Result<&Held, Diagnostic> {
        let gone = || Diagnostic::unplaced("this vector or kernel is gone: Sarek has redefined its name");
        self.held.get(&handle).ok_or_else(gone)
    }

    pub fn release(&mut self, handle: u64) {
        match &mut self.checkpoint {
            Some((last, released)) if handle <= *last => released.push(handle),
            _ => drop((self.held.remove(&handle), self.loans.remove(&handle))),
        }
    }

    pub fn begin_cell(&mut self) {
        self.commit();
        self.checkpoint = Some((self.latest, vec![]));
    }

    pub fn commit(&mut self) {
        self.checkpoint.take().into_iter().flat_map(|(_, released)| released).for_each(|handle| self.release(handle));
    }

    pub fn roll_back(&mut self) {
        if let Some((last, _)) = self.checkpoint.take() {
            self.held.retain(|handle, _| *handle <= last);
            self.loans.retain(|handle, _| *handle <= last);
        }
    }
}
