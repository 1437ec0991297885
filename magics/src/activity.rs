//! What the running cell is doing, for whoever waits for it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use spoc_engine::front_end::{Loop, Progress};

const BAR_WIDTH: u64 = 20;

#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    text: String,
    progress: Progress,
    /// The loop that was shown last, with when its work began, and when it was shown.
    shown: Option<(Loop, Instant, Instant)>,
}

impl Activity {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, text: String) {
        self.lock().text = text;
    }

    pub fn follow(&self, progress: Progress) {
        self.lock().progress = progress;
    }

    pub fn describe(&self) -> String {
        let (mut state, now) = (self.lock(), Instant::now());
        let Some((current, done)) = state.progress.current() else { return state.text.clone() };
        // The devices may have started on this loop long after the host did.
        let began = match state.shown {
            Some((earlier, began, _)) if earlier == current => began,
            Some((_, _, last_shown)) => last_shown.max(current.began),
            None => current.began,
        };
        state.shown = Some((current, began, now));
        let Some(trips) = current.trips else { return format!("line {}, trip {}", current.line, done + 1) };

        let filled = (u128::from(done) * u128::from(BAR_WIDTH) / u128::from(trips)) as usize;
        let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH as usize - filled);
        let left = Duration::try_from_secs_f64((now - began).as_secs_f64() * (trips - done) as f64 / done as f64);
        let left = left.map_or(String::new(), |left| format!(", {} left", rough_time(left)));
        format!("line {} {bar} {done} of {trips}{left}", current.line)
    }
}

fn rough_time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..100.0 => format!("{} s", seconds.ceil()),
        seconds @ ..6000.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}
