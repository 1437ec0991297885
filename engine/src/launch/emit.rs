//! Reporting a kernel's code, in the form that the options ask for.

use std::rc::Rc;

use sarek::ir::Kernel;
use sarek::pipeline::{Target, compile};
use sarek::print::Dialect;
use sarek::{Span, tiles};
use spoc_runtime::DeviceInfo;

use super::launcher::Launcher;
use crate::error::Result;
use crate::front_end::Event;
use crate::options::Emit;

/// Shows a kernel on tiles, and then each step by which it becomes threads. The built-in CPU takes no such steps, so for
/// that it shows a typical GPU's.
fn with_its_expansion(kernel: &Kernel, device: &DeviceInfo) -> String {
    match tiles::expand(kernel, device.tile_target()) {
        Ok(expansion) => format!("{kernel}\n{}\n-- expanding to threads\n{}", expansion.plan, expansion.kernel),
        Err(misfit) => format!("{kernel}\n-- it cannot be expanded: {}\n", misfit.problem),
    }
}

impl Launcher<'_> {
    /// Reports a kernel's code, unless the cell has reported the same code already. `which` says what the code is
    /// specialised for. If `device` is `None`, the cell's default device is used.
    pub fn emit(&mut self, kernel: &Kernel, which: &str, device: Option<&Rc<DeviceInfo>>, span: Span) -> Result<()> {
        let Some(form) = self.options.emit else { return Ok(()) };
        let mut device = || device.cloned().map_or_else(|| self.default_device(span), Ok);
        let code = match form {
            Emit::Ir if kernel.has_tiles() => with_its_expansion(kernel, &*device()?),
            Emit::Ir => kernel.to_string(),
            Emit::Cuda if kernel.has_tiles() => compile(kernel, device()?.target(Dialect::Cuda))?.text,
            Emit::Cuda => compile(kernel, Target::CUDA)?.text,
            Emit::OpenCl => compile(kernel, device()?.target(Dialect::OpenCl))?.text,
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
