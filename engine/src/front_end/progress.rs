//! How far a cell's outermost loop has got. The host runs ahead of the devices, so a trip counts only once its launches
//! have run.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use spoc_runtime::Milestone;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loop {
    pub line: usize,
    /// It is `None` for a `while` loop.
    pub trips: Option<u64>,
    /// When the host began it.
    pub began: Instant,
}

struct Stage {
    of: Loop,
    /// The trips that are done while the devices work toward the milestone.
    done: u64,
    /// It is `None` until the host has queued all of the stage.
    end: Option<Milestone>,
}

/// Any thread may read it while the cell runs.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<VecDeque<Stage>>>);

impl Progress {
    /// The loop that is being worked on, and how many of its trips are done.
    pub fn current(&self) -> Option<(Loop, u64)> {
        self.unfinished().front().map(|stage| (stage.of, stage.done))
    }

    fn unfinished(&self) -> MutexGuard<'_, VecDeque<Stage>> {
        let mut stages = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while stages.pop_front_if(|own| own.end.as_ref().is_some_and(Milestone::is_reached)).is_some() {}
        stages
    }

    /// Ends the latest stage, and begins the next if there is one.
    pub(crate) fn advance(&self, milestone: Milestone, next: Option<(Loop, u64)>) {
        let mut stages = self.unfinished();
        if let Some(latest) = stages.back_mut() {
            latest.end.get_or_insert(milestone);
        }
        stages.extend(next.map(|(of, done)| Stage { of, done, end: None }));
    }
}
