//! The two ways to make a request of the guest, and the module's functions that run code.

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use spoc_magics::guest::{Datum, Guest, Manner};
use spoc_magics::{CellError, Screen};

use crate::arrays::Context;
use crate::gate::{self, INTERRUPT, Inside};
use crate::{bridge, convert, outputs, queued, watchdog};

const PATIENCE: Duration = Duration::from_millis(20);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A cell waits once this many of its outputs are unread.
const OUTPUTS_IN_FLIGHT: usize = 256;

pub fn raised(py: Python, CellError { message, rendered, is_bad_index, .. }: CellError) -> PyErr {
    let is_interrupt = message.starts_with("interrupted");
    // Python's own handler may still be due. What it raises is replaced only if that is the usual exception.
    if let Err(own) = py.check_signals()
        && !(is_interrupt && own.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py))
    {
        return own;
    }
    bridge(py, "exception")
        .and_then(|make| make.call1((rendered, is_bad_index, is_interrupt)))
        .map_or_else(|error| error, PyErr::from_value)
}

fn begin() -> Result<(), CellError> {
    watchdog::start();
    if watchdog::may_work() { Ok(()) } else { Err(CellError::new("interrupted: Python is ending".into())) }
}

fn conclude<T>(py: Python, context: &mut Context, outcome: Result<T, CellError>) -> PyResult<T> {
    let settled = context.settle(py);
    if let Err(error) = &outcome
        && error.has_skipped_launches
    {
        queued::note_failure(error);
    }
    let done = outcome.map_err(|error| raised(py, error))?;
    settled.map(|()| done)
}

/// Works on the caller's thread, with the GIL released. That is quick, but outputs are shown only at the end.
pub fn here<T: Send>(
    py: Python,
    context: &mut Context,
    work: impl FnOnce(&mut Guest, Manner) -> Result<T, CellError> + Send,
) -> PyResult<T> {
    begin().map_err(|error| raised(py, error))?;
    let (stream, are_leases_checked, mut shown) = (context.stream(py)?, context.are_leases_checked, vec![]);
    let mut work = Some(|Inside { guest, screen, kept }: &mut Inside| {
        let outcome = work(guest, Manner { screen, stream, are_leases_checked });
        shown = kept.take();
        outcome
    });
    let outcome = loop {
        match py.detach(|| gate::key(PATIENCE)?.and_then(|key| Some(key.enter(work.take()?))).transpose()).transpose() {
            Some(outcome) => break outcome,
            None => py.check_signals()?,
        }
    };
    if !shown.is_empty() {
        let sink = context.sink(py)?;
        shown.into_iter().try_for_each(|output| outputs::deliver(&sink, output))?;
        sink.call_method0("finish")?;
    }
    conclude(py, context, outcome)
}

/// Works on another thread, while this one shows the outputs and the progress.
fn apart<T: Send>(
    py: Python,
    context: &mut Context,
    work: impl FnOnce(&mut Guest, Manner) -> Result<T, CellError> + Send,
) -> PyResult<T> {
    begin().map_err(|error| raised(py, error))?;
    context.check_leases(py)?;
    let (stream, sink, (sender, mut received)) =
        (context.stream(py)?, context.sink(py)?, mpsc::sync_channel(OUTPUTS_IN_FLIGHT));
    // A failed send is ignored, so that the cell can end when nobody is listening.
    let screen = Screen::new(outputs::wants_pictures(), move |output| drop(sender.send(output)));
    let (activity, started, mut complaint) = (screen.activity.clone(), Instant::now(), None);
    let (is_wanted, has_begun) =
        (&std::sync::atomic::AtomicBool::new(true), &std::sync::atomic::AtomicBool::new(false));
    let outcome = std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            while is_wanted.load(Relaxed) {
                if let Some(key) = gate::key(PATIENCE)? {
                    return key.enter(|inside| {
                        has_begun.store(true, Relaxed);
                        inside.kept.take().into_iter().for_each(|earlier| screen.show(earlier));
                        work(&mut inside.guest, Manner { screen: &screen, stream, are_leases_checked: true })
                    });
                }
            }
            Err(CellError::new("interrupted".into()))
        });
        let mut next_progress = started + PROGRESS_INTERVAL;
        loop {
            let inbox = &mut received;
            let mut step = match py.detach(move || inbox.recv_timeout(PATIENCE)) {
                Ok(output) => outputs::deliver(&sink, output),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => break,
            };
            if Instant::now() > next_progress {
                next_progress = Instant::now() + PROGRESS_INTERVAL;
                step = step.and_then(|()| {
                    sink.call_method1("progress", (started.elapsed().as_secs(), activity.describe())).map(drop)
                });
            }
            if let Err(error) = step.and_then(|()| py.check_signals()) {
                complaint.get_or_insert(error);
                is_wanted.store(false, Relaxed);
                if has_begun.load(Relaxed) {
                    INTERRUPT.raise();
                }
            }
        }
        py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    sink.call_method0("finish")?;
    match (conclude(py, context, outcome), complaint) {
        (Err(own), Some(error)) if error.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py) => Err(own),
        (outcome, complaint) => complaint.map_or(outcome, Err),
    }
}

fn named_data(values: &Bound<PyDict>, context: &mut Context) -> PyResult<Vec<(String, Datum)>> {
    let datum = |(name, value): (Bound<PyAny>, Bound<PyAny>)| {
        let name: String = name.extract()?;
        let datum = convert::datum_of(&value, context, 0)
            .map_err(|error| convert::about(value.py(), error, &format!("`{name}`")))?;
        Ok((name, datum))
    };
    values.iter().map(datum).collect()
}

#[pyfunction]
pub fn evaluate<'py>(code: String, device: Option<String>, values: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut context) = (values.py(), Context::default());
    let locals = named_data(values, &mut context)?;
    let result = apart(py, &mut context, move |guest, manner| guest.evaluate(&code, device, &locals, manner))?;
    convert::object_of(py, result, None)
}

#[pyfunction]
pub fn run_cell(name: String, text: String, code: String, values: &Bound<PyDict>, sink: Py<PyAny>) -> PyResult<()> {
    let mut context = Context::showing_in(sink);
    let imports = named_data(values, &mut context)?;
    apart(values.py(), &mut context, move |guest, manner| guest.run_cell(name, text, &code, &imports, manner))
}

/// Gives each name that the code needs a value for, with whether Sarek has a meaning of its own for it.
#[pyfunction]
pub fn mentions(py: Python, code: &str) -> PyResult<Vec<(String, bool)>> {
    here(py, &mut Context::default(), |guest, _| {
        Ok(guest.mentions(code).into_iter().map(|own| (own.name, own.is_known)).collect())
    })
}

#[pyfunction]
pub fn exchange_names(py: Python<'_>, deleted: Vec<String>) -> PyResult<Vec<(String, Bound<'_, PyAny>)>> {
    let changes = here(py, &mut Context::default(), |guest, manner| guest.exchange_names(&deleted, manner))?;
    changes.into_iter().map(|(name, datum)| Ok((name, convert::object_of(py, datum, None)?))).collect()
}

/// The cursor is at the end of `before`. Gives the text to replace, and each candidate with its kind.
#[pyfunction]
pub fn complete(py: Python, before: &str, after: &str) -> PyResult<(String, Vec<(String, &'static str)>)> {
    here(py, &mut Context::default(), |guest, _| {
        let found = guest.complete(&format!("{before}{after}"), before.len());
        let typed = before.get(found.range.start..).unwrap_or_default().into();
        Ok((typed, found.candidates.into_iter().map(|own| (own.text, own.kind)).collect()))
    })
}

#[pyfunction]
pub fn want_pictures() {
    outputs::WANTS_PICTURES.store(true, Relaxed);
}

/// `worker` is a command that calls `serve_as_worker`. `prefix` is Python's, where NVIDIA's wheels may be.
#[pyfunction]
pub fn configure(worker: Vec<std::ffi::OsString>, prefix: std::ffi::OsString) {
    spoc_runtime::platform::start_workers_with(move || {
        let mut command = Command::new(worker.first().cloned().unwrap_or_default());
        command.args(worker.iter().skip(1)).env("VIRTUAL_ENV", &prefix);
        command
    });
}

/// With `RANK_ARGUMENT` and its options, it serves as a rank of a cluster.
#[pyfunction]
pub fn serve_as_worker(py: Python, arguments: Vec<String>) -> std::io::Result<()> {
    py.detach(|| match arguments.split_first() {
        Some((role, options)) if role == spoc_runtime::platform::RANK_ARGUMENT => {
            spoc_runtime::serve_as_rank(&spoc_runtime::RankOptions::of(options))
        }
        _ => spoc_runtime::serve_as_worker(),
    })
}
