//! Which device and queue a call runs on.

use sarek::Span;
use spoc_runtime::{Placement, QUEUES, Queue};

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::plan::Target;
use crate::value::{Argument, Arguments};

pub(super) fn queue_number(given: Argument) -> Result<Queue> {
    let number = given.scalar()?;
    let queue = Queue::try_from(number.to_i64()).ok().filter(|queue| *queue < QUEUES);
    queue.ok_or_else(|| given.error(format!("queues run from 0 to {}, and this is {number}", QUEUES - 1)))
}

impl Evaluator<'_, '_> {
    /// Reads a call's `~device` and `~queue`. A cell under `--check` stays on the built-in CPU whatever they say.
    pub(super) fn target(&mut self, arguments: &Arguments) -> Result<Target> {
        let queue = arguments.label("queue").map_or(Ok(0), queue_number)?;
        let Some(given) = arguments.label("device") else { return Ok(Target { queue, ..Target::default() }) };
        let selector = given.text()?;
        let device = self.runtime(given.node.span, |runtime| runtime.catalogue.find(&selector))?;
        Ok(Target { device: (!self.launcher.options.check).then_some(device), queue, ..Target::default() })
    }

    pub(super) fn placement_for(&mut self, Target { device, queue, .. }: Target, span: Span) -> Result<Placement> {
        let device = device.map_or_else(|| self.launcher.default_device(self.user_span(span)), Ok)?;
        Ok(Placement { device, queue })
    }

    /// Returns the device and queue of the running skeleton, or the cell's if no skeleton is running.
    pub(super) fn placement(&mut self, span: Span) -> Result<Placement> {
        let target = self.running.last().map(|running| running.operation.target.clone());
        self.placement_for(target.unwrap_or_default(), span)
    }
}
