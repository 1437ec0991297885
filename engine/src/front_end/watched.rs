//! What the built-in CPU saw of a launch, in terms of the user's source.

use std::rc::Rc;

use sarek::ir::MarkId;
use sarek::lower::{Instance, Mark, Marked};
use sarek::value::Value;
use sarek::{Name, Sizes, Span};
use spoc_runtime::{Observed, Touch};

use crate::value::{Shape, TypedVector};

pub struct Watched {
    pub instance: Rc<Instance>,
    /// The numbers and vectors that the kernel was given.
    pub(crate) leaves: Vec<Value>,
    pub shape: Shape,
    /// The place of the user's call.
    pub span: Span,
    pub observed: Observed,
}

/// An element that a thread accessed, with the name and index by which the kernel's code knows it.
pub struct TouchedElement {
    pub name: Name,
    pub index: u64,
    pub sizes: Option<Sizes>,
}

impl Watched {
    /// Returns the factor that scales the counts of the blocks that ran, which may be a sample, up to the whole launch.
    pub fn scale(&self) -> f64 {
        self.shape.blocks() as f64 / self.observed.blocks_run.max(1) as f64
    }

    pub(crate) fn mark(&self, id: MarkId) -> &Mark {
        &self.instance.marks[id.0 as usize]
    }

    pub fn element(&self, touch: &Touch) -> TouchedElement {
        let Marked::Access(accessed) = &self.mark(touch.mark).subject else {
            return TouchedElement { name: "memory".into(), index: touch.index, sizes: None };
        };
        let vector = accessed.leaf.and_then(|leaf| TypedVector::of(&self.leaves[leaf])).map(|own| &own.data);
        TouchedElement {
            name: accessed.name.clone(),
            index: touch.index.saturating_sub(vector.map_or(0, |own| own.offset())),
            sizes: vector.map(|own| own.sizes()).or(accessed.sizes),
        }
    }
}

impl std::fmt::Display for TouchedElement {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let position = self.sizes.map_or_else(|| format!("({})", self.index), |sizes| sizes.position_text(self.index));
        write!(f, "`{}.{position}`", self.name)
    }
}
