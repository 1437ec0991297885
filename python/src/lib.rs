//! The native part of the Python module `spoc`. It passes Python's values to a `Guest`, and keeps Python's rules: the
//! GIL is released during work, Ctrl-C is obeyed, and neither threads nor `fork` nor the interpreter's end do harm.

mod arrays;
mod convert;
mod dlpack;
mod function;
mod gate;
mod handle;
mod outputs;
mod queued;
mod requests;
mod signals;
mod watchdog;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Something from the Python side of the module, which lists all that this side uses in `_bridge.py`.
fn bridge<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    static BRIDGE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    BRIDGE.get_or_try_init(py, || py.import("spoc._bridge").map(Bound::unbind))?.bind(py).getattr(name)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::dlpack::read_capsule;
    #[pymodule_export]
    use crate::function::Function;
    #[pymodule_export]
    use crate::handle::Handle;
    #[pymodule_export]
    use crate::queued::{begin_queued, end_queued};
    #[pymodule_export]
    use crate::requests::{
        complete, configure, evaluate, exchange_names, mentions, run_cell, serve_as_worker, want_pictures,
    };
    #[pymodule_export]
    use crate::watchdog::close;
}
