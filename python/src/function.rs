//! A kernel or a function of Sarek's, which Python calls.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use spoc_magics::guest::{Call, Datum};

use crate::arrays::Context;
use crate::handle::Token;
use crate::requests::here;
use crate::{convert, queued};

/// A Sarek kernel or function. Its labels are keywords, and `device` says where it runs.
#[pyclass(frozen, weakref, module = "spoc")]
pub struct Function {
    pub token: Token,
    #[pyo3(get, name = "__name__")]
    pub name: String,
    /// Its type, as Sarek writes it.
    #[pyo3(get, name = "type")]
    pub ty: String,
}

impl Function {
    fn call<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        mut context: Context,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = given.py();
        let arguments = Vec::with_capacity(given.len() + keywords.map_or(0, PyDictMethods::len));
        let mut call =
            Call { function: self.token.0, arguments, labels: vec![], device: None, side: None, waits: None };
        for (position, argument) in given.iter().enumerate() {
            let datum = convert::datum_of(&argument, &mut context, 0);
            call.arguments
                .push(datum.map_err(|error| convert::about(py, error, &format!("argument {}", position + 1)))?);
        }
        for (label, value) in keywords.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            let label: String = label.extract()?;
            match convert::datum_of(&value, &mut context, 0)
                .map_err(|error| convert::about(py, error, &format!("`{label}`")))?
            {
                Datum::Text(selector) if label == "device" => call.device = Some(selector),
                datum => {
                    call.arguments.push(datum);
                    call.labels.push(label);
                }
            }
        }
        call.side = context.first.as_ref().map(|(_, side)| *side);
        loop {
            call.waits = context.waits(queued::is_open());
            match here(py, &mut context, |guest, manner| guest.call(&call, manner))? {
                Some(result) => {
                    return convert::object_of(py, result, context.first.as_ref().map(|(first, _)| first.bind(py)));
                }
                None => context.check_leases(py)?,
            }
        }
    }
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*arguments, **labels))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        labels: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.call(arguments, labels, Context::default())
    }

    /// As a plain call, in which writing to an argument is an error.
    #[pyo3(signature = (*arguments))]
    fn _call_read_only<'py>(&self, arguments: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        self.call(arguments, None, Context::read_only())
    }

    fn __repr__(&self) -> String {
        format!("{} : {}", if self.name.is_empty() { "<function>" } else { &self.name }, self.ty)
    }
}
