//! Loading and launching a kernel that the user wrote in C.

use std::rc::Rc;

use sarek::foreign::{ForeignKernel, Origin};
use sarek::print::Dialect;
use sarek::{Diagnostic, Span};
use spoc_runtime::{DeviceInfo, ForeignArgument, ForeignLaunch, Launch, Queue};

use super::c_arguments::c_argument;
use super::c_source::for_the_compiler;
use super::cache::ForeignCode;
use super::compiler_log::log_errors;
use super::fault::LaunchRecord;
use super::launcher::Launcher;
use crate::error::{Error, Result};
use crate::value::{Argument, Arguments, Shape};

impl Launcher<'_> {
    pub fn foreign_code(
        &mut self,
        kernel: &Rc<ForeignKernel>,
        device: &Rc<DeviceInfo>,
        span: Span,
    ) -> Result<Rc<ForeignCode>> {
        self.kernels.foreign.retain(|code| self.state.runtime.is_current(&code.program));
        let is_wanted = |code: &&Rc<ForeignCode>| Rc::ptr_eq(&code.kernel, kernel) && Rc::ptr_eq(&code.device, device);
        if let Some(known) = self.kernels.foreign.iter().find(is_wanted) {
            return Ok(known.clone());
        }
        let code = Rc::new(self.load_foreign(kernel, device, span)?);
        Ok(self.kernels.foreign.push_mut(code).clone())
    }

    fn load_foreign(&mut self, kernel: &Rc<ForeignKernel>, device: &Rc<DeviceInfo>, span: Span) -> Result<ForeignCode> {
        let (source, entry) = match (&kernel.origin, device.dialect()) {
            (Origin::Cells(versions), dialect)
                if let Some(entry) = versions.iter().find(|entry| Some(entry.settings.dialect) == dialect) =>
            {
                self.read_again(kernel, entry)?
            }
            (Origin::Files { stem, entry }, Some(dialect)) => {
                self.read_external(kernel, &format!("{stem}.{}", dialect.extension()), entry, dialect, span)?
            }
            _ => return Err(Error::WrongDevice(Box::new(wrong_device(kernel, device, span)))),
        };
        let position = source.entries().position(|own| own.path == entry.path);
        let position = position.ok_or_else(|| Diagnostic::bug("a kernel that is not among those of its source"))?;
        let loaded = self.state.runtime.load_foreign(device, &for_the_compiler(&source, &entry.settings), position);
        let program = loaded.map_err(|error| match error {
            spoc_runtime::Error::Rejected(log) => {
                Error::Source(log_errors(&log, entry.code, &source.skipped, &self.state.sources))
            }
            other => Error::Runtime(other, span),
        })?;
        Ok(ForeignCode { kernel: kernel.clone(), device: device.clone(), entry, program })
    }

    /// Queues a launch of a kernel in C. `arguments` are those of `run`, and `span` is the nearest call in the user's
    /// code.
    pub fn launch_foreign(
        &mut self,
        code: &ForeignCode,
        arguments: &Arguments,
        shape: Shape,
        queue: Queue,
        span: Span,
    ) -> Result<()> {
        let shared_bytes = arguments.label("shared").map_or(Ok(0), Argument::size)?;
        let (mut passed, mut vectors, mut all_shared) = (vec![], vec![], shared_bytes);
        for (parameter, argument) in code.entry.parameters.iter().zip(&arguments.positional[1..]) {
            let own = c_argument(parameter, *argument, &code.device, &mut vectors)?;
            if let ForeignArgument::Local(bytes) = own {
                all_shared = all_shared.saturating_add(bytes);
            }
            passed.push(own);
        }
        self.state.ask(span, |_| code.device.admit_shared(all_shared))?;
        if shape.threads() == 0 {
            return Ok(());
        }
        let launch = Launch {
            program: &code.program,
            queue,
            grid: shape.grid,
            vectors: &vectors,
            scalars: vec![],
            foreign: Some(ForeignLaunch { block: shape.block, shared_bytes: shared_bytes as u32, arguments: passed }),
            watch: None,
            sharing: spoc_runtime::Sharing::Dealt,
            traffic: None,
            may_stray: true,
            is_timed: self.is_timed(),
            tag: Rc::new(LaunchRecord {
                instance: None,
                shape,
                shows_thread: true,
                phrase: self.phrase,
                span,
                trips: self.trips.clone(),
            }),
        };
        self.state.ask(span, |runtime| runtime.launch(launch))
    }
}

fn wrong_device(kernel: &ForeignKernel, device: &DeviceInfo, span: Span) -> Diagnostic {
    let dialects = match &kernel.origin {
        Origin::Cells(versions) => versions.iter().map(|entry| entry.settings.dialect).collect(),
        Origin::Files { .. } => vec![Dialect::Cuda, Dialect::OpenCl],
    };
    let either =
        |word: fn(Dialect) -> &'static str| dialects.iter().map(|own| word(*own)).collect::<Vec<_>>().join(" or ");
    let message = format!("`{}` is {}, which {} cannot run", kernel.name, either(Dialect::name), device.name);
    let magics = either(|dialect| if dialect == Dialect::Cuda { "`%device cuda`" } else { "`%device opencl`" });
    let mut error = Diagnostic::error(span, message);
    error.notes.extend(device.limits.ranks.map(|_| "a cluster cannot tell what a kernel in C touches".into()));
    error.note(format!("select a device that can, with {magics}"))
}
