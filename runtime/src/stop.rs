//! The stop flag, which another thread raises while the executor is busy.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use sarek::ir::status::{CLEAR, INTERRUPTED};

use crate::backend::Stopper;

#[derive(Default)]
struct State {
    heard: u64,
    stopper: Option<Stopper>,
}

#[derive(Clone)]
pub struct Stop {
    /// As the status buffer's `STOP`.
    last_allowed: Arc<AtomicU32>,
    state: Arc<(Mutex<State>, Condvar)>,
}

impl Default for Stop {
    fn default() -> Stop {
        Stop { last_allowed: Arc::new(CLEAR.into()), state: Arc::default() }
    }
}

impl Stop {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether there has been an interrupt.
    pub fn is_raised(&self) -> bool {
        self.skips(INTERRUPTED + 1)
    }

    /// Whether a launch is stopped, by an interrupt or because an earlier one has failed on another device.
    pub fn skips(&self, launch: u32) -> bool {
        self.last_allowed.load(Ordering::Relaxed) < launch
    }

    pub(crate) fn on_stop(&self, stopper: Stopper) {
        self.lock().stopper = Some(stopper);
    }

    /// Stops the launches after that number, both in the executor and on its device.
    pub(crate) fn raise(&self, launch: u32) {
        let mut state = self.lock();
        let lowest = self.last_allowed.fetch_min(launch, Ordering::SeqCst).min(launch);
        state.stopper.iter_mut().for_each(|stopper| stopper(lowest));
        state.heard += 1;
        self.state.1.notify_all();
    }

    /// Waits to have heard `stops` in all, and lowers the flag while no new one can raise it.
    /// `clear_device` is told whether it was up.
    pub(crate) fn clear_after<T>(&self, stops: u64, clear_device: impl FnOnce(bool) -> T) -> T {
        let _state = self.state.1.wait_while(self.lock(), |state| state.heard < stops);
        clear_device(self.last_allowed.swap(CLEAR, Ordering::SeqCst) != CLEAR)
    }
}
