//! Reporting a kernel's code, in the form that the options ask for.

use std::rc::Rc;

use sarek::Span;
use sarek::ir::Kernel;
use sarek::pipeline::{Target, compile};
use spoc_runtime::DeviceInfo;

use super::launcher::Launcher;
use crate::error::{Error, Result};
use crate::front_end::Event;
use crate::options::Emit;

impl Launcher<'_> {
    /// Reports a kernel's code, unless the cell has reported the same code already. `which` says what the code is
    /// specialised for. If `device` is `None`, the cell's default device is used.
    pub fn emit(&mut self, kernel: &Kernel, which: &str, device: Option<&Rc<DeviceInfo>>, span: Span) -> Result<()> {
        let Some(form) = self.options.emit else { return Ok(()) };
        let mut device = || device.cloned().map_or_else(|| self.default_device(span), Ok);
        let code = match form {
            Emit::Ir => kernel.to_string(),
            Emit::Cuda => compile(kernel, Target::CUDA)?.text,
            Emit::OpenCl => device()?.opencl_source(kernel).map_err(|error| Error::Runtime(error, span))?,
            Emit::Ptx => {
                let device = device()?;
                self.state.ask(span, |runtime| runtime.ptx(&device, kernel))?
            }
        };
        if self.emitted.insert(code.clone()) {
            self.report_even_if_muted(Event::Code(format!("// ---- {}, {which} ----\n{code}", kernel.name)));
        }
        Ok(())
    }
}
