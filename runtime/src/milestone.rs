//! Lets any thread see how far the devices have got with their queued work. The host never waits for this.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::device::Device;
use crate::link::Broken;
use crate::platform::SharedMemory;
use crate::protocol::Command;
use crate::{Error, Runtime};

/// How many of the latest launches say whether several queues are in use.
const LAUNCHES_LOOKED_AT: usize = 64;

/// A point in each device's work.
#[derive(Default)]
pub struct Milestone(Vec<(Arc<SharedMemory>, u64)>);

impl Milestone {
    /// It may be a moment late.
    pub fn is_reached(&self) -> bool {
        self.0.iter().all(|(reached, number)| reached.first_word().load(Relaxed) >= *number)
    }
}

/// A device's milestones.
#[derive(Default)]
pub(crate) struct Milestones {
    /// Where its worker writes the number of the latest that it has reached.
    reached: Option<Arc<SharedMemory>>,
    sent: u64,
    pub has_new_launches: bool,
}

impl Milestones {
    fn lags(&self) -> bool {
        self.reached.as_ref().is_some_and(|reached| reached.first_word().load(Relaxed) < self.sent)
    }
}

impl Device {
    fn send_milestone(&mut self, is_urgent: bool) -> Result<Option<(Arc<SharedMemory>, u64)>, Broken> {
        if self.milestones.reached.is_none() {
            // Progress is not worth an error.
            let Ok(memory) = SharedMemory::new(size_of::<u64>() as u64) else { return Ok(None) };
            self.link.send(Command::ShareMilestones, Some(memory.descriptor()))?;
            self.milestones.reached = Some(Arc::new(memory));
        }
        self.milestones.sent += 1;
        self.enqueue(Command::Milestone { number: self.milestones.sent, is_urgent })?;
        Ok(self.milestones.reached.clone().map(|reached| (reached, self.milestones.sent)))
    }
}

impl Runtime {
    /// Marks the end of what has been launched since the last milestone. A worker may pass over some while they come
    /// quickly, but not one that `is_urgent`.
    pub fn milestone(&mut self, is_urgent: bool) -> Result<Milestone, Error> {
        let mut milestone = Milestone::default();
        self.each_device(|runtime, device_id| {
            runtime.on(device_id, |device| {
                // The worker waits at a milestone, which would keep other queues from overlapping.
                let is_one_queue = device.pending.iter().rev().take(LAUNCHES_LOOKED_AT).all(|own| own.queue == 0);
                let has_news =
                    std::mem::take(&mut device.milestones.has_new_launches) || is_urgent && device.milestones.lags();
                if has_news && device.is_busy && is_one_queue {
                    milestone.0.extend(device.send_milestone(is_urgent)?);
                }
                Ok(())
            })
        })?;
        Ok(milestone)
    }
}
