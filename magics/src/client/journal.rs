//! What the running Rust cell has done to Sarek's names, so that it can be taken back.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use sarek::Name;
use sarek::globals::{Definition, Globals, Replaced};
use sarek::types::Type;
use sarek::value::Value;
use spoc_engine::anonymous;

/// The changes of one Rust cell. Only the first value of each name is kept, so that a loop holds on to no more vectors
/// than it uses.
#[derive(Default)]
pub(super) struct Journal {
    /// What each name meant at first, with the serial of the cell's latest definition of it.
    replaced: HashMap<Name, (Replaced, Option<u64>)>,
    /// The mutables that the cell has assigned to, with what each held at first.
    assigned: HashMap<Name, (Rc<RefCell<Value>>, Value)>,
    unbound: HashMap<Name, Replaced>,
}

impl Journal {
    pub fn note_definition(&mut self, replaced: Replaced, globals: &Globals) {
        let serial = globals.serial_of(&replaced.name);
        match self.replaced.entry(replaced.name.clone()) {
            Entry::Occupied(first) => first.into_mut().1 = serial,
            Entry::Vacant(place) => drop(place.insert((replaced, serial))),
        }
    }

    pub fn assign(&mut self, name: &Name, mutable: &Rc<RefCell<Value>>, value: Value) {
        let former = mutable.replace(value);
        if !self.assigned.contains_key(name) {
            self.assigned.insert(name.clone(), (mutable.clone(), former));
        }
    }

    pub fn unbind(&mut self, name: &Name, globals: &mut Globals) {
        // `undefine` does not return the old meaning, so a placeholder is defined first to get it.
        let placeholder = Definition { name: name.clone(), ..anonymous(Value::Unit, Type::unit()) };
        self.unbound.insert(name.clone(), globals.define(Rc::new(placeholder), None));
        globals.undefine(name);
    }

    /// Takes back an unbinding, unless Sarek has defined the name since.
    pub fn rebind(&mut self, name: &Name, globals: &mut Globals) {
        if let Some(replaced) = self.unbound.remove(name).filter(|_| globals.serial_of(name).is_none()) {
            globals.restore(replaced);
        }
    }

    pub fn rebind_all(&mut self, globals: &mut Globals) {
        for name in self.unbound.keys().cloned().collect::<Vec<_>>() {
            self.rebind(&name, globals);
        }
    }

    /// Undoes the Rust cell's changes. A name that Sarek has redefined since keeps its new meaning.
    pub fn undo(mut self, globals: &mut Globals) {
        self.rebind_all(globals);
        for (name, (replaced, serial)) in self.replaced {
            if globals.serial_of(&name) == serial {
                globals.restore(replaced);
            }
        }
        self.assigned.into_values().for_each(|(mutable, first)| drop(mutable.replace(first)));
    }
}
