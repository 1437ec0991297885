//! `--emit`.

use sarek::Span;
use sarek::ir::Kernel;
use sarek::print::{Barriers, Dialect, print};

use super::Session;
use crate::Output;
use crate::flags::Emit;
use crate::host::{HostError, Ran};

impl Session<'_> {
    /// Shows the code, unless the cell has shown the same already.
    pub fn emit(&mut self, kernel: &Kernel, which: &str, span: Span) -> Ran<()> {
        let code = match self.flags.emit {
            None => return Ok(()),
            Some(Emit::Ir) => Ok(kernel.to_string()),
            Some(Emit::Cuda) => Ok(print(kernel, Dialect::Cuda, Barriers::AsWritten)?.text),
            Some(Emit::Opencl) => self.notebook.runtime.opencl_source(kernel),
            Some(Emit::Ptx) => self.notebook.runtime.ptx(kernel),
        };
        let code = code.map_err(|error| HostError::Runtime(error, span))?;
        if self.emitted.insert(code.clone()) {
            self.screen.insist(Output::Listing(format!("// ---- {}, {which} ----\n{code}", kernel.name).into()));
        }
        Ok(())
    }
}
