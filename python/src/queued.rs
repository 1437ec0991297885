//! `with spoc.queued()`, in which a thread's calls do not wait.

use std::cell::RefCell;

use parking_lot::Mutex;
use pyo3::prelude::*;
use spoc_magics::CellError;

use crate::arrays::Context;
use crate::requests::{here, raised};

struct Block {
    /// How many failures had been told when it began, or when it was last told of one.
    failures_seen: u64,
    /// The arrays whose libraries might reuse their memory before the work on them is done.
    kept: Vec<Py<PyAny>>,
}

thread_local!(static BLOCKS: RefCell<Vec<Block>> = const { RefCell::new(vec![]) });
/// Any thread's wait may be the one that learns of a failed launch. The other threads' launches were skipped too.
static FAILURES: Mutex<(u64, Option<CellError>)> = Mutex::new((0, None));

pub fn is_open() -> bool {
    BLOCKS.with_borrow(|blocks| !blocks.is_empty())
}

pub fn keep(arrays: impl Iterator<Item = Py<PyAny>>) {
    BLOCKS.with_borrow_mut(|blocks| blocks.last_mut().map(|block| block.kept.extend(arrays)));
}

/// For an error that this thread is about to raise.
pub fn note_failure(error: &CellError) {
    let mut failures = FAILURES.lock();
    *failures = (failures.0 + 1, Some(error.clone()));
    BLOCKS.with_borrow_mut(|blocks| blocks.iter_mut().for_each(|block| block.failures_seen += 1));
}

#[pyfunction]
pub fn begin_queued() {
    BLOCKS.with_borrow_mut(|blocks| blocks.push(Block { failures_seen: FAILURES.lock().0, kept: vec![] }));
}

#[pyfunction]
pub fn end_queued(py: Python) -> PyResult<()> {
    let block = BLOCKS.with_borrow_mut(Vec::pop);
    here(py, &mut Context::default(), |guest, manner| guest.wait(manner))?;
    let missed = { FAILURES.lock().clone() };
    match (block, missed) {
        (Some(block), (count, Some(error))) if count > block.failures_seen => Err(raised(
            py,
            error.note("another thread learnt of this, and launches in this block may have been skipped".into()),
        )),
        _ => Ok(()),
    }
}
