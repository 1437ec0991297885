//! The worker's second thread, which hears of stops while the first is busy, and of the parent's death.

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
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

    /// By an interrupt.
    pub fn is_raised(&self) -> bool {
        self.skips(INTERRUPTED + 1)
    }

    /// By an interrupt, or because an earlier launch has failed on another device.
    pub fn skips(&self, launch: u32) -> bool {
        self.last_allowed.load(Ordering::Relaxed) < launch
    }

    pub(super) fn on_stop(&self, stopper: Stopper) {
        self.lock().stopper = Some(stopper);
    }

    pub(super) fn watch(&self, pipe: OwnedFd) {
        let stop = self.clone();
        let (sender, requests) = std::sync::mpsc::channel();
        // A stopper can block in a driver, and must not keep the worker alive if it does.
        std::thread::spawn(move || {
            let mut pipe = File::from(pipe);
            let mut word = [0; 4];
            while pipe.read_exact(&mut word).is_ok() && sender.send(u32::from_le_bytes(word)).is_ok() {}
            // Exit handlers of drivers wait for running kernels.
            let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
        });
        std::thread::spawn(move || {
            for launch in requests {
                let mut state = stop.lock();
                let lowest = stop.last_allowed.fetch_min(launch, Ordering::SeqCst).min(launch);
                state.stopper.iter_mut().for_each(|stopper| stopper(lowest));
                state.heard += 1;
                stop.state.1.notify_all();
            }
        });
    }

    /// Waits to have heard `stops` in all, and lowers the flag while no new one can raise it.
    /// `clear_device` is told whether it was up.
    pub(super) fn clear_after<T>(&self, stops: u64, clear_device: impl FnOnce(bool) -> T) -> T {
        let _state = self.state.1.wait_while(self.lock(), |state| state.heard < stops);
        clear_device(self.last_allowed.swap(CLEAR, Ordering::SeqCst) != CLEAR)
    }
}
