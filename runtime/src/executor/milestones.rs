//! Tells the runtime which milestone the device has reached.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::backend::{Backend, Outcome};
use crate::platform::SharedMemory;

/// To find out, the worker must let the device run dry. So it passes over more milestones while they come sooner than this.
const LEAST_TIME_APART: Duration = Duration::from_millis(50);
const GROWTH: u64 = 4;

pub struct Milestones {
    reached: SharedMemory,
    latest: u64,
    stride: u64,
    last_wait: Instant,
}

impl Milestones {
    pub fn new(reached: SharedMemory) -> Milestones {
        Milestones { reached, latest: 0, stride: 1, last_wait: Instant::now() }
    }

    pub fn pass(&mut self, backend: &mut dyn Backend, number: u64, is_urgent: bool) -> Outcome<()> {
        self.latest = number;
        if is_urgent {
            (self.stride, self.last_wait) = (1, Instant::now());
        }
        if number - self.reached.first_word().load(Relaxed) >= self.stride {
            backend.finish_queue()?;
            self.note_idle();
            if std::mem::replace(&mut self.last_wait, Instant::now()).elapsed() < LEAST_TIME_APART {
                self.stride = self.stride.saturating_mul(GROWTH);
            }
        }
        Ok(())
    }

    pub fn note_idle(&self) {
        self.reached.first_word().store(self.latest, Relaxed);
    }
}
