//! The errors that every format gives.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use sarek::format::one_line;

const MOST_NAMES_SHOWN: usize = 12;

/// Refuses a file. The message goes after "cannot load `name`: ".
pub fn invalid<T>(message: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(message.into()))
}

/// Fails if another thread has raised the interrupt flag. Long reads and writes call this often.
pub(crate) fn unless_interrupted(interrupt: &AtomicBool) -> io::Result<()> {
    if interrupt.load(Ordering::Relaxed) { invalid("interrupted") } else { Ok(()) }
}

/// Quotes a part of the file in a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", one_line(text, 40))
}

/// Quotes the first few of some columns' names.
pub(crate) fn quoted_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut shown: Vec<_> = names.into_iter().take(MOST_NAMES_SHOWN + 1).map(quoted).collect();
    shown.iter_mut().skip(MOST_NAMES_SHOWN).for_each(|last| *last = "…".into());
    shown.join(", ")
}

/// Refuses a file with the reason that a library gave, which may quote any amount of the file.
pub(crate) fn refusal(what: &str, reason: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{what} ({})", one_line(&reason.to_string(), 160)))
}
