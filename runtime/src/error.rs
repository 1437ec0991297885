//! What can go wrong between the runtime and a device.

use std::any::Any;
use std::rc::Rc;

use sarek::Diagnostic;
use sarek::ir::status::Fault;

use crate::{StorageId, bytes_text};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted {
        /// What the launches that were cut short write to.
        partly_written: Vec<StorageId>,
    },
    #[error("{}", .0.cause.as_ref().err().map_or("a kernel failed a check", String::as_str))]
    Fault(Box<FailedLaunch>),
    #[error("{}", .0.cause)]
    DeviceLost(Box<Loss>),
    #[error("this vector's contents were lost when its device stopped; make it again")]
    VectorLost,
    #[error("Rust has borrowed this vector; drop what its `read()` or `write()` gave")]
    Lent(Vec<StorageId>),
    #[error("this writes to an array that is read-only")]
    ReadOnly(Vec<StorageId>),
    #[error("this uses an array that has been resized or freed since Sarek was given it")]
    Withdrawn(Vec<StorageId>),
    #[error("there is no room for {} on {memory}: it has {}, and {} of that is in use",
        bytes_text(*wanted), bytes_text(*capacity), bytes_text(*used))]
    OutOfMemory { memory: String, wanted: u64, used: u64, capacity: u64 },
    /// Something that the device or the machine cannot do, in words for the user.
    #[error("{0}")]
    Refused(String),
    /// A C compiler's log. Unless the user wrote some of the code, it shows a bug in spoc.
    #[error("the device's compiler rejected this code: {0}")]
    Rejected(String),
    #[error("{}", .0.message)]
    Compiler(Diagnostic),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[derive(Debug)]
pub struct FailedLaunch {
    /// Or why the device would not start it.
    pub cause: Result<Fault, String>,
    /// As given to `Runtime::launch`.
    pub tag: Rc<dyn Any>,
    pub partly_written: Vec<StorageId>,
    /// What the launches after it would have written to.
    pub skipped_writes: Vec<StorageId>,
}

/// A worker has ended, and what has become of the vectors.
#[derive(Debug, Default)]
pub struct Loss {
    pub cause: String,
    /// What probably lies behind it, and what to do.
    pub suspicion: Option<String>,
    /// The tag of the oldest launch that had not been seen to finish.
    pub first_unfinished: Option<Rc<dyn Any>>,
    pub partly_written: Vec<StorageId>,
    /// These hold what they held before the cell's first launch on them that could cost the worker.
    pub restored: Vec<StorageId>,
    /// These hold what the host last had of them.
    pub rolled_back: Vec<StorageId>,
    pub lost: Vec<StorageId>,
}

impl Error {
    pub fn interrupted() -> Error {
        Error::Interrupted { partly_written: vec![] }
    }
}
