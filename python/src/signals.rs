//! Hearing Ctrl-C at once. Python runs its own handlers only between its instructions, so a handler is put before them.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::gate::TURN;

pub const NOT_HEARD: u64 = u64::MAX;
/// The `TURN` during which the latest signal came.
pub static HEARD_IN: AtomicU64 = AtomicU64::new(NOT_HEARD);

/// The first handler that this one has taken the place of, and the latest.
static EARLIEST: AtomicUsize = AtomicUsize::new(0);
static LATEST: AtomicUsize = AtomicUsize::new(0);
static IS_HANDLING: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn hear(signal: c_int, information: *mut libc::siginfo_t, context: *mut c_void) {
    HEARD_IN.store(TURN.load(SeqCst), SeqCst);
    // Another library may have put its handler before this one in the same way, and so call it back.
    let is_called_back = IS_HANDLING.swap(true, SeqCst);
    let next = if is_called_back { &EARLIEST } else { &LATEST }.load(SeqCst);
    // SAFETY: it was this signal's handler. One that takes a single argument ignores the others.
    let next = unsafe { std::mem::transmute::<usize, Handler>(next) };
    next(signal, information, context);
    IS_HANDLING.store(is_called_back, SeqCst);
}

/// Must be called again and again, since `signal.signal` removes the handler. A signal that is ignored stays so.
pub fn listen() {
    let ours = hear as Handler as usize;
    // SAFETY: zeros are a valid `sigaction`, and the new one differs only in a handler that calls the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
        if ![libc::SIG_DFL, libc::SIG_IGN, ours].contains(&action.sa_sigaction) {
            let _ = EARLIEST.compare_exchange(0, action.sa_sigaction, SeqCst, SeqCst);
            LATEST.store(action.sa_sigaction, SeqCst);
            (action.sa_sigaction, action.sa_flags) = (ours, action.sa_flags | libc::SA_SIGINFO);
            libc::sigaction(libc::SIGINT, &action, std::ptr::null_mut());
        }
    }
}
