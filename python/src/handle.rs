//! Python's hold on a value that the guest has.

use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use sarek::Sizes;
use spoc_magics::guest::ElementType;
use spoc_runtime::{Address, Side};

use crate::arrays::{self, Context};
use crate::requests::here;
use crate::{convert, dlpack, gate, watchdog};

/// The guest holds the value until this is dropped, which any thread may do, with or without the GIL.
pub struct Token(pub u64);

impl Drop for Token {
    fn drop(&mut self) {
        gate::note_dropped(self.0);
        // If the guest is busy, its next request does this.
        if !watchdog::is_closed()
            && !gate::is_newly_forked()
            && let Ok(Some(key)) = gate::key(Duration::ZERO)
        {
            let _ = key.enter(|_| Ok(()));
            arrays::let_go_soon();
        }
    }
}

pub struct Layout {
    pub element: Option<ElementType>,
    pub sizes: Sizes,
    pub side: Side,
    /// Is there once the vector has a home.
    pub address: Option<Address>,
}

/// A vector, or a value that Python has no form for.
#[pyclass(frozen, module = "spoc")]
pub struct Handle {
    pub token: Arc<Token>,
    #[pyo3(get)]
    pub description: String,
    pub layout: Option<Layout>,
}

impl Handle {
    fn layout(&self) -> PyResult<&Layout> {
        self.layout.as_ref().ok_or_else(|| pyo3::exceptions::PyTypeError::new_err("this is not a vector"))
    }
}

#[pymethods]
impl Handle {
    fn __repr__(&self) -> String {
        format!("<Sarek's {}>", self.description)
    }

    /// The shape, the elements' type, the GPU's number, and the address with whether it can be written.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        let Layout { element, sizes, side, address } = self.layout()?;
        let element = element.as_ref().map(|own| convert::described(py, own)).transpose()?;
        (sizes.axes(), element, arrays::gpu_of(*side), address.map(|own| (own.start, own.is_writable)))
            .into_pyobject(py)
    }

    /// Where it is now.
    fn gpu(&self, py: Python) -> PyResult<Option<usize>> {
        let side = match self.layout()?.address {
            Some(address) => address.side,
            None => here(py, &mut Context::default(), |guest, _| Ok(guest.side_of(self.token.0)))?,
        };
        Ok(arrays::gpu_of(side))
    }

    /// Gives this vector, or a copy, with an address: on that GPU, or on the host. `stream` is to see its contents.
    fn expose<'py>(
        &self,
        py: Python<'py>,
        gpu: Option<usize>,
        copies: bool,
        stream: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (side, mut context) = (gpu.map_or(Side::Host, Side::Cuda), Context::default());
        context.check_leases(py)?;
        let exposed = here(py, &mut context, |guest, manner| guest.expose(self.token.0, side, copies, stream, manner))?;
        convert::object_of(py, exposed, None)
    }

    fn capsule<'py>(&self, py: Python<'py>, is_versioned: bool, is_a_copy: bool) -> PyResult<Bound<'py, PyAny>> {
        dlpack::capsule(py, self.layout()?, self.token.clone(), is_versioned, is_a_copy)
    }

    fn show(&self, py: Python, sink: Py<PyAny>) -> PyResult<()> {
        let mut context = Context::showing_in(sink);
        context.check_leases(py)?;
        here(py, &mut context, |guest, manner| guest.show(self.token.0, manner))
    }
}
