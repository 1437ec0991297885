//! One call of a skeleton, and the graph of the calls that are fused into it.

use std::rc::Rc;

use sarek::{Name, Span};
use spoc_runtime::{DeviceInfo, Queue};

use crate::value::DelayedId;

/// The device and queue that a call's labels ask for. If `device` is `None`, any device will do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Target {
    pub device: Option<Rc<DeviceInfo>>,
    pub queue: Queue,
    /// On a cluster: every rank runs the whole of each launch.
    pub is_on_each_rank: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    /// The built-in that was called, such as `map2`.
    pub skeleton: Name,
    /// The operations that are computed inside this one's kernel, in the order in which they were fused.
    pub fused: Vec<Rc<Operation>>,
    pub target: Target,
    pub span: Span,
    /// Whether it has `Attribute::KeepsPlaces`.
    pub keeps_places: bool,
    /// Whether it is a fold that does not compute a vector again if that is stored.
    pub is_a_fold: bool,
    /// Whether it has `Attribute::ChecksIndices`, or has fused an operation that does.
    pub checks_indices: bool,
    /// It is `None` until the operation is put off.
    pub id: Option<DelayedId>,
}

impl Operation {
    pub fn new(skeleton: &str, target: Target, span: Span) -> Operation {
        Operation {
            skeleton: skeleton.into(),
            fused: vec![],
            target,
            span,
            keeps_places: false,
            is_a_fold: false,
            checks_indices: false,
            id: None,
        }
    }

    /// Whether this is that operation, or has fused it.
    pub fn includes(&self, id: DelayedId) -> bool {
        self.id == Some(id) || self.fused.iter().any(|input| input.includes(id))
    }

    /// Counts this call and all the calls that are fused into it.
    pub fn size(&self) -> usize {
        1 + self.fused.iter().map(|input| input.size()).sum::<usize>()
    }

    /// Returns the name of the operation's kernel, such as `init |> map |> sum`.
    pub fn name(&self) -> Name {
        if self.fused.is_empty() {
            return self.skeleton.clone();
        }
        let inputs: String = self.fused.iter().map(|input| format!("{} |> ", input.name())).collect();
        (inputs + &self.skeleton).into()
    }
}
