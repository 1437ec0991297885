//! What stops host code. A session turns each of these into diagnostics for the user.

use std::io;
use std::path::Path;

use sarek::{Diagnostic, Span};

#[derive(Debug)]
pub enum Error {
    /// Errors that are complete and ready to be shown.
    Source(Vec<Diagnostic>),
    /// The built-in that is being called was given something wrong. The evaluator adds the calls that led to it.
    BadCall(Box<Diagnostic>),
    /// The selected device cannot run this kernel, but another could.
    WrongDevice(Box<Diagnostic>),
    /// The runtime's error, with the place in the code that was running.
    Runtime(spoc_runtime::Error, Span),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Error {
        Error::Source(vec![error])
    }
}

impl Error {
    pub fn bad_call(error: Diagnostic) -> Error {
        Error::BadCall(Box::new(error))
    }

    /// Makes the error for a file that could not be used. `verb` says what was tried, such as "load".
    pub fn with_file(error: &io::Error, verb: &str, path: &str, span: Span) -> Error {
        let mut diagnostic = Diagnostic::error(span, format!("cannot {verb} `{path}`: {error}"));
        if error.kind() == io::ErrorKind::NotFound
            && Path::new(path).is_relative()
            && let Ok(folder) = std::env::current_dir()
        {
            diagnostic = diagnostic.note(format!("the working directory is {}", folder.display()));
        }
        Error::bad_call(diagnostic)
    }
}
