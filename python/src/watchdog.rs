//! A thread that turns Ctrl-C into an interrupt and gives idle memory back, and the stopping of work when Python ends.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use spoc_magics::Output;
use spoc_magics::guest::Manner;

use crate::gate::{self, HAS_QUEUED_WORK, HAS_WATCHDOG, INTERRUPT, Inside, TURN};
use crate::signals::{self, HEARD_IN, NOT_HEARD};

const TICK: Duration = Duration::from_millis(20);
/// Work that ends this soon after Ctrl-C is not cut short.
const GRACE: Duration = Duration::from_millis(40);
const IDLE_AFTER: Duration = Duration::from_secs(2);
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(3);

/// The thread that is ending the interpreter.
static CLOSER: OnceLock<ThreadId> = OnceLock::new();

pub fn is_closed() -> bool {
    CLOSER.get().is_some()
}

/// Once Python is ending, other threads start no more work.
pub fn may_work() -> bool {
    CLOSER.get().is_none_or(|closer| *closer == thread::current().id())
}

pub fn start() {
    if !HAS_WATCHDOG.load(Relaxed) && !HAS_WATCHDOG.swap(true, SeqCst) {
        signals::listen();
        HAS_WATCHDOG.store(thread::Builder::new().name("spoc-watchdog".into()).spawn(watch).is_ok(), SeqCst);
    }
}

fn is_running(turn: u64) -> bool {
    turn % 2 == 1 && TURN.load(SeqCst) == turn
}

fn interrupt(turn: u64) {
    if is_running(turn) {
        INTERRUPT.raise();
    }
}

/// Stops the work that calls have left running. Python may be waiting for it in another library, where it cannot hear
/// Ctrl-C.
fn stop_queued_work() {
    let Ok(Some(key)) = gate::key(GRACE) else { return };
    let turn = TURN.load(SeqCst) + 1;
    thread::spawn(move || {
        thread::sleep(GRACE);
        interrupt(turn);
    });
    let _ = key.enter(|Inside { guest, screen, .. }| {
        if let Err(error) = guest.wait(Manner { screen, stream: None, are_leases_checked: false }) {
            crate::queued::note_failure(&error);
            screen.show(Output::Warning(
                "warning: Ctrl-C stopped earlier launches, whose arrays may be partly updated".into(),
            ));
        }
        Ok(())
    });
}

fn watch() {
    let (mut seen, mut quiet_since) = (0, None);
    while !is_closed() {
        thread::sleep(TICK);
        let (turn, heard_in) = (TURN.load(SeqCst), HEARD_IN.swap(NOT_HEARD, SeqCst));
        if heard_in != NOT_HEARD {
            thread::sleep(GRACE);
            if is_running(heard_in) {
                interrupt(heard_in);
            } else if HAS_QUEUED_WORK.load(Relaxed) {
                stop_queued_work();
            }
        }
        if is_running(turn) || HAS_QUEUED_WORK.load(Relaxed) || turn != seen {
            signals::listen();
        }
        if turn != seen {
            (seen, quiet_since) = (turn, Some(Instant::now()));
        } else if quiet_since.take_if(|since| since.elapsed() > IDLE_AFTER).is_some()
            && let Ok(Some(key)) = gate::key(Duration::ZERO)
        {
            let _ = key.enter(|inside| {
                inside.guest.fall_idle();
                Ok(())
            });
            seen = TURN.load(SeqCst);
        }
    }
}

/// For `atexit`. A driver's own handlers would wait for a kernel that a daemon thread has left running.
#[pyfunction]
pub fn close(py: Python) {
    CLOSER.get_or_init(|| thread::current().id());
    if !gate::has_been_used() || gate::is_newly_forked() {
        return;
    }
    py.detach(|| {
        let deadline = Instant::now() + PATIENCE_AT_THE_END;
        while matches!(gate::key(TICK), Ok(None)) && Instant::now() < deadline {
            INTERRUPT.raise();
        }
        if HAS_QUEUED_WORK.load(Relaxed) {
            stop_queued_work();
        }
    });
}
