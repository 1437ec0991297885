//! The one guest of this process, and the lock that any thread takes to use it. No Python code runs under that lock.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use corosensei::stack::DefaultStack;
use parking_lot::{Mutex, MutexGuard};
use sarek::limits::STACK_BYTES;
use spoc_magics::guest::Guest;
use spoc_magics::{CellError, Screen};
use spoc_runtime::Interrupt;

use crate::outputs::{self, Kept};

/// How long `fork` waits for another thread's call to end.
const PATIENCE_OF_A_FORK: Duration = Duration::from_secs(2);

pub struct Inside {
    pub guest: Guest,
    /// For requests that run on the caller's thread, whose outputs are kept until they end.
    pub screen: Screen,
    pub kept: Kept,
}

struct Room {
    inside: Inside,
    /// The engine needs far more than a thread of Python's has.
    stack: DefaultStack,
}

// SAFETY: all the `Rc`s that share a count are in here, and only data that is `Send` goes in or out.
unsafe impl Send for Room {}

static ROOM: Mutex<Option<Room>> = Mutex::new(None);
/// The handles that Python has dropped.
static DROPPED: Mutex<Vec<u64>> = Mutex::new(vec![]);
static HAS_DROPPED: AtomicBool = AtomicBool::new(false);
pub static INTERRUPT: LazyLock<Interrupt> = LazyLock::new(Interrupt::default);
/// It goes up by one when a request begins, and again when it ends.
pub static TURN: AtomicU64 = AtomicU64::new(0);
pub static HAS_QUEUED_WORK: AtomicBool = AtomicBool::new(false);
pub static HAS_WATCHDOG: AtomicBool = AtomicBool::new(false);

static IS_A_CHILD: AtomicBool = AtomicBool::new(false);
static IS_NEWLY_FORKED: AtomicBool = AtomicBool::new(false);
static WAS_FORKED_DURING_A_CALL: AtomicBool = AtomicBool::new(false);
thread_local! {
    static HOLDS_FOR_A_FORK: Cell<bool> = const { Cell::new(false) };
    static HAS_ITS_OWN_POOL: Cell<bool> = const { Cell::new(false) };
}

pub struct Key(MutexGuard<'static, Option<Room>>);

/// Gives `None` if another thread is still using the guest after `patience`.
pub fn key(patience: Duration) -> Result<Option<Key>, CellError> {
    if WAS_FORKED_DURING_A_CALL.load(Relaxed) {
        return Err(CellError::new(
            "this process was forked while another thread was running Sarek; start it with `spawn`".into(),
        ));
    }
    Ok(ROOM.try_lock().or_else(|| ROOM.try_lock_for(patience)).map(Key))
}

pub fn has_been_used() -> bool {
    TURN.load(Relaxed) > 0
}

pub fn note_dropped(handle: u64) {
    DROPPED.lock().push(handle);
    HAS_DROPPED.store(true, SeqCst);
}

extern "C" fn before_fork() {
    HOLDS_FOR_A_FORK.set(ROOM.try_lock_for(PATIENCE_OF_A_FORK).map(std::mem::forget).is_some());
}

extern "C" fn in_the_parent() {
    if HOLDS_FOR_A_FORK.take() {
        // SAFETY: `before_fork` locked it on this thread, and forgot the guard.
        unsafe { ROOM.force_unlock() };
    }
}

extern "C" fn in_the_child() {
    WAS_FORKED_DURING_A_CALL.store(!HOLDS_FOR_A_FORK.get(), Relaxed);
    [&IS_A_CHILD, &IS_NEWLY_FORKED].into_iter().for_each(|flag| flag.store(true, Relaxed));
    [&HAS_WATCHDOG, &HAS_QUEUED_WORK].into_iter().for_each(|flag| flag.store(false, Relaxed));
    in_the_parent();
}

pub fn is_a_child() -> bool {
    IS_A_CHILD.load(Relaxed)
}

/// Whether this is a child of `fork` that has not used the guest yet.
pub fn is_newly_forked() -> bool {
    IS_NEWLY_FORKED.load(Relaxed)
}

fn new_room() -> Result<Room, CellError> {
    static FORKS_ARE_WATCHED: Once = Once::new();
    FORKS_ARE_WATCHED.call_once(|| {
        // SAFETY: the three only use a lock and atomics, and this library is never unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_the_parent), Some(in_the_child)) };
    });
    let mut stack = DefaultStack::new(STACK_BYTES)
        .map_err(|error| CellError::new(format!("there is no room for Sarek's stack: {error}")))?;
    let (guest, (screen, kept)) =
        (corosensei::on_stack(&mut stack, || Guest::new(&INTERRUPT))?, outputs::keeping_screen());
    Ok(Room { inside: Inside { guest, screen, kept }, stack })
}

impl Key {
    pub fn enter<T>(mut self, work: impl FnOnce(&mut Inside) -> Result<T, CellError>) -> Result<T, CellError> {
        let Room { inside, stack } = match &mut *self.0 {
            Some(room) => room,
            empty => empty.insert(new_room()?),
        };
        // The threads of rayon's usual pool are not in a child, so work that went there would never be done.
        if is_a_child() && !HAS_ITS_OWN_POOL.replace(true) {
            std::mem::forget(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
        }
        INTERRUPT.clear();
        TURN.fetch_add(1, SeqCst);
        inside.screen.wants_pictures = outputs::wants_pictures();
        let outcome = corosensei::on_stack(stack, || {
            if is_newly_forked() {
                IS_NEWLY_FORKED.store(false, Relaxed);
                inside.guest.go_on_after_fork()?;
            }
            if HAS_DROPPED.load(Relaxed) && HAS_DROPPED.swap(false, SeqCst) {
                let dropped = std::mem::take(&mut *DROPPED.lock());
                inside.guest.release(dropped);
            }
            work(inside)
        });
        HAS_QUEUED_WORK.store(inside.guest.has_queued_work(), Relaxed);
        TURN.fetch_add(1, SeqCst);
        outcome
    }
}
