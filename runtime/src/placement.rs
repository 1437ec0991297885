//! Where work runs.

use std::rc::Rc;

use crate::{DeviceInfo, Queue};

/// A device's position in the runtime's list of those that have been used.
pub(crate) type DeviceId = usize;

/// A device, and one of its queues.
#[derive(Clone, Debug)]
pub struct Placement {
    pub device: Rc<DeviceInfo>,
    pub queue: Queue,
}

impl Placement {
    /// On the queue that is used unless another is asked for.
    pub fn on(device: Rc<DeviceInfo>) -> Placement {
        Placement { device, queue: 0 }
    }
}
