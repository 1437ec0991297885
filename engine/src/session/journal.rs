//! The changes to top-level names that must be undone if a launch that is still running fails.

use sarek::Name;
use sarek::globals::{Globals, Replaced};

use crate::eval::Assignment;

pub(super) enum Change {
    Defined(Replaced),
    Assigned(Assignment),
}

/// The changes that are not final yet, each with the number of its phrase.
#[derive(Default)]
pub(super) struct Journal(Vec<(usize, Change)>);

/// The names whose changes were undone.
#[derive(Default)]
pub(super) struct Undone {
    pub defined: Vec<Name>,
    pub assigned: Vec<Name>,
}

impl Journal {
    pub fn record(&mut self, phrase: usize, change: Change) {
        self.0.push((phrase, change));
    }

    /// Makes every change final, which frees the values that they replaced.
    pub fn commit(&mut self) {
        self.0.clear();
    }

    /// Undoes the changes of this phrase and of the later ones.
    pub fn undo_from(&mut self, phrase: usize, globals: &mut Globals) -> Undone {
        let mut undone = Undone::default();
        while let Some((_, change)) = self.0.pop_if(|(own, _)| *own >= phrase) {
            match change {
                Change::Defined(replaced) => {
                    undone.defined.push(replaced.name.clone());
                    globals.restore(replaced);
                }
                Change::Assigned(Assignment { name, mutable, earlier_value }) => {
                    undone.assigned.push(name);
                    mutable.replace(earlier_value);
                }
            }
        }
        undone
    }
}
