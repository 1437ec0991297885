//! A request to run a cell, and the ways in which it can end.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sarek::{Diagnostic, Sources};

use crate::flags::Flags;

const MOST_ERRORS_SHOWN: usize = 10;

#[derive(Clone)]
pub struct Cell {
    /// The cell's name in errors, such as `cell 3` or a file's name.
    pub name: String,
    pub text: String,
    /// The range of bytes in `text` to run.
    pub part: Range<usize>,
    pub plain_text: PlainText,
    /// Flags that are added to those on the cell's own first line.
    pub flags: Flags,
    pub wants_pictures: bool,
    /// The names and types of the variables in the caller's own language.
    pub variables: Vec<(String, String)>,
}

/// How to treat text that has no magic.
#[derive(Clone, Copy, PartialEq)]
pub enum PlainText {
    Sarek,
    /// The text is in the caller's own language, and is handed back for the caller to run.
    HandedBack,
}

#[derive(Debug)]
pub enum Ending {
    Done,
    /// The caller must run the plain text that starts at this byte, after any line magics.
    HandedBack(usize),
    /// The caller must run and time these bytes, and then run what follows them.
    Timed(Range<usize>),
    /// Sarek has forgotten its names. The cell goes on from this byte.
    Reset(usize),
}

#[derive(Clone, Debug)]
pub struct CellError {
    pub message: String,
    /// The whole report, with source lines and carets.
    pub rendered: String,
    pub is_bad_index: bool,
    /// A launch failed or was stopped, and so all that were queued after it did not run. Only a guest tells.
    pub has_skipped_launches: bool,
}

impl CellError {
    pub fn of(errors: &[Diagnostic], sources: &Sources) -> CellError {
        let mut rendered: Vec<_> = errors.iter().take(MOST_ERRORS_SHOWN).map(|error| error.render(sources)).collect();
        rendered.extend(
            errors
                .get(MOST_ERRORS_SHOWN..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("… and at least {} more", rest.len())),
        );
        let message = errors.first().map(|error| error.message.clone()).unwrap_or_default();
        CellError {
            message,
            rendered: rendered.join("\n\n"),
            is_bad_index: errors.first().is_some_and(|own| own.is_bad_index),
            has_skipped_launches: false,
        }
    }

    pub fn note(self, text: String) -> CellError {
        CellError { rendered: format!("{}\n  = {text}", self.rendered), ..self }
    }

    /// An error with no place in the source.
    pub fn new(message: String) -> CellError {
        CellError { rendered: format!("error: {message}"), message, is_bad_index: false, has_skipped_launches: false }
    }
}

/// Runs `work`, and turns a panic into an error. A panic is a bug, but it must not cost the user their notebook.
pub(crate) fn catching_bugs<T>(work: impl FnOnce() -> Result<T, CellError>) -> Result<T, CellError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(bug(text.unwrap_or("a panic")))
    })
}

pub(crate) fn bug(what: &str) -> CellError {
    CellError::new(Diagnostic::bug(what).message)
}
