//! `~device` and `~queue`.

use sarek::Diagnostic;
use spoc_runtime::{QUEUES, Queue};

use super::call::{Argument, Arguments};
use super::{Host, Ran, scalar};
use crate::delayed::Placement;

impl Host<'_, '_> {
    pub(super) fn queue(&self, given: Argument) -> Ran<Queue> {
        let number = scalar(given.value);
        Queue::try_from(number.to_i64()).ok().filter(|queue| *queue < QUEUES).map_or_else(
            || {
                self.fail(Diagnostic::error(
                    given.node.span,
                    format!("queues run from 0 to {}, and this is {number}", QUEUES - 1),
                ))
            },
            Ok,
        )
    }

    pub(super) fn placement(&mut self, arguments: &Arguments) -> Ran<Placement> {
        let queue = arguments.label("queue").map_or(Ok(0), |given| self.queue(given))?;
        let mut find = |given: Argument| self.runtime(given.node.span, |runtime| runtime.catalogue.find(&given.text()));
        let device = arguments.label("device").map(&mut find).transpose()?;
        Ok(Placement { device: device.filter(|_| !self.session.flags.check), queue })
    }

    pub(super) fn placed<T>(&mut self, placement: Placement, work: impl FnOnce(&mut Self) -> Ran<T>) -> Ran<T> {
        let runtime = &mut self.session.notebook.runtime;
        let outer = (std::mem::replace(&mut runtime.device_for_now, placement.device), runtime.queue);
        runtime.queue = placement.queue;
        let result = work(self);
        let runtime = &mut self.session.notebook.runtime;
        (runtime.device_for_now, runtime.queue) = outer;
        result
    }
}
