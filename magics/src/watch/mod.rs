//! What the built-in CPU saw of a launch, in terms of the user's source.

mod accesses;
mod findings;
mod lines;
mod profile;
mod table;
mod verdict;

pub(crate) use profile::{Peaks, Profile};
use sarek::ir::MarkId;
use sarek::lower::{Mark, Marked};
use sarek::{Name, Span};
use spoc_runtime::{Observed, Touch};

use crate::host::{Launched, Shape};
use crate::vector::TypedVector;

pub(crate) struct Watched {
    pub launched: Launched,
    pub shape: Shape,
    /// Of the user's call.
    pub span: Span,
    pub observed: Observed,
}

/// An element, as the code that touched it sees it.
struct Element {
    name: Name,
    index: u64,
    cols: Option<u64>,
}

impl Watched {
    fn mark(&self, id: MarkId) -> &Mark {
        &self.launched.instance.marks[id.0 as usize]
    }

    fn element(&self, touch: &Touch) -> Element {
        let Marked::Access(accessed) = &self.mark(touch.mark).subject else {
            return Element { name: "memory".into(), index: touch.index, cols: None };
        };
        let vector = accessed.leaf.and_then(|leaf| TypedVector::of(&self.launched.leaves[leaf])).map(|own| &own.data);
        let cols = vector.map_or(accessed.cols, |own| Some(own.shape()?.1)).filter(|cols| *cols > 0);
        Element {
            name: accessed.name.clone(),
            index: touch.index.saturating_sub(vector.map_or(0, |own| own.offset())),
            cols,
        }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.cols {
            Some(cols) => write!(f, "`{}.({}, {})`", self.name, self.index / cols, self.index % cols),
            None => write!(f, "`{}.({})`", self.name, self.index),
        }
    }
}
