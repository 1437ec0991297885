//! `run` for a kernel in C.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use sarek::diagnostic::counted;
use sarek::foreign::{Entry, ForeignKernel, Origin, Parameter, Passing, kernels_in};
use sarek::print::Dialect;
use sarek::types::{Declared, Type};
use sarek::{Diagnostic, Span, limits};
use spoc_runtime::{DeviceInfo, Error, ForeignArgument, ForeignLaunch, Launch, Program};

use super::call::{Argument, Arguments};

use super::{Host, HostError, LaunchRecord, Ran};
use crate::foreign;
use crate::vector::Element;

pub(super) struct Loaded {
    kernel: Rc<ForeignKernel>,
    device: Rc<DeviceInfo>,
    entry: Entry,
    program: Program,
}

impl Host<'_, '_> {
    pub(super) fn run_foreign(
        &mut self,
        kernel: &Rc<ForeignKernel>,
        arguments: &Arguments,
        device: &Rc<DeviceInfo>,
    ) -> Ran<()> {
        let span = arguments.span;
        let loaded = match self
            .kernels
            .foreign
            .iter()
            .find(|loaded| Rc::ptr_eq(&loaded.kernel, kernel) && Rc::ptr_eq(&loaded.device, device))
        {
            Some(loaded) => loaded.clone(),
            None => Rc::new(self.load_foreign(kernel, device, span)?),
        };
        self.kernels.foreign.retain(|other| !Rc::ptr_eq(other, &loaded));
        self.kernels.foreign.push(loaded.clone());

        let shape = self.shape(arguments, device, loaded.entry.block)?;
        self.warn_if_profiling(span);
        let shared_bytes = arguments.label("shared").map_or(Ok(0), |given| self.size(given.value, given.node.span))?;
        let (mut passed, mut vectors, mut all_shared) = (vec![], vec![], shared_bytes);
        for (parameter, argument) in loaded.entry.parameters.iter().zip(&arguments.positional[1..]) {
            passed.push(self.foreign_argument(parameter, *argument, device)?);
            match (parameter.passing, passed.last()) {
                (Passing::Pointer { is_written, .. }, _) => vectors.push((&argument.vector()?.data, is_written)),
                (_, Some(ForeignArgument::Local(bytes))) => all_shared = all_shared.saturating_add(*bytes),
                _ => {}
            }
        }
        self.runtime(span, |_| device.admit_shared(all_shared))?;
        if shape.threads() == 0 {
            return Ok(());
        }
        let record = LaunchRecord {
            instance: None,
            shape,
            shows_thread: true,
            phrase: self.session.phrase,
            span: self.user_span(span),
        };
        let launch = Launch {
            program: &loaded.program,
            grid: shape.grid,
            vectors: &vectors,
            scalars: vec![],
            foreign: Some(ForeignLaunch { block: shape.block, shared_bytes: shared_bytes as u32, arguments: passed }),
            watch: None,
            traffic: None,
            may_crash: true,
            tag: Rc::new(record),
        };
        self.runtime(span, |runtime| runtime.launch(launch))
    }

    fn foreign_argument(&self, parameter: &Parameter, argument: Argument, device: &DeviceInfo) -> Ran<ForeignArgument> {
        Ok(match parameter.passing {
            Passing::Value => {
                let element = Element::new(&parameter.ty);
                let mut bytes = vec![0; element.size];
                element.encode(argument.value, &mut bytes);
                ForeignArgument::Bytes(bytes)
            }
            Passing::Local { element_bytes } => {
                let count = self.size(argument.value, argument.node.span)?.max(1);
                ForeignArgument::Local(count.saturating_mul(element_bytes as u64))
            }
            Passing::Pointer { alignment, .. } => {
                let (vector, needed) = (argument.vector()?, device.limits.view_alignment.max(alignment as u64));
                let [start, length] =
                    [vector.data.offset(), vector.data.length()].map(|n| n * vector.element.size as u64);
                if length > 0 && !start.is_multiple_of(needed) {
                    let message = format!(
                        "this view starts {start} bytes into its vector, and here it must start at a multiple of {needed}"
                    );
                    return self.fail(Diagnostic::error(argument.node.span, message).note("pass a `copy` of it"));
                }
                ForeignArgument::Vector { start: if length == 0 { 0 } else { start }, length }
            }
        })
    }

    fn load_foreign(&mut self, kernel: &Rc<ForeignKernel>, device: &Rc<DeviceInfo>, span: Span) -> Ran<Loaded> {
        let (entry, siblings, folder) = match (&kernel.origin, device.dialect()) {
            (Origin::Cells(versions), dialect)
                if let Some((entry, siblings)) = versions.iter().find(|(entry, _)| Some(entry.dialect) == dialect) =>
            {
                (entry.clone(), siblings.clone(), PathBuf::from("."))
            }
            (Origin::Files { stem, entry }, Some(dialect)) => {
                let path = format!("{stem}.{}", dialect.extension());
                let entry = self.read_external(kernel, &path, entry, dialect, span)?;
                let siblings = Rc::from([entry.clone()]);
                (entry, siblings, Path::new(".").join(&path).with_file_name(""))
            }
            (origin, _) => {
                let dialects = match origin {
                    Origin::Cells(versions) => versions.iter().map(|(entry, _)| entry.dialect).collect(),
                    Origin::Files { .. } => vec![Dialect::Cuda, Dialect::OpenCl],
                };
                return Err(HostError::Unsuited(Box::new(
                    self.called_here(wrong_device(kernel, &dialects, device, span)),
                )));
            }
        };
        let number = siblings.iter().position(|own| own.path == entry.path).unwrap_or(0);
        let source = foreign::source(&siblings, folder, &self.session.notebook.sources);
        let program = match self.runtime(span, |runtime| runtime.load_foreign(&source, number)) {
            Err(HostError::Runtime(Error::Rejected(log), _)) => {
                return Err(HostError::Source(foreign::log::errors(&log, entry.code, &self.session.notebook.sources)));
            }
            other => other?,
        };
        Ok(Loaded { kernel: kernel.clone(), device: device.clone(), entry, program })
    }

    fn read_external(
        &mut self,
        kernel: &ForeignKernel,
        path: &str,
        name: &str,
        dialect: Dialect,
        span: Span,
    ) -> Ran<Entry> {
        let read = std::fs::metadata(path).and_then(|file| {
            match file.is_file() && file.len() <= limits::SOURCE_BYTES as u64 {
                true => std::fs::read(path),
                false => {
                    Err(std::io::Error::other(format!("it is not a file of at most {} bytes", limits::SOURCE_BYTES)))
                }
            }
        });
        let bytes = self.with_file(read, "read", path, span)?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let code = Span::new(self.session.notebook.sources.add(path, text), 0..text.len());
        let mut record = |name, fields| Type::Declared(Declared::new(name, false, fields));
        let found = kernels_in(text, code, dialect, self.session.flags.floats(), &mut record)?;
        let names: Vec<_> =
            found.iter().map(|found| found.as_ref().map_or_else(|(own, _)| &**own, |entry| &entry.path)).collect();
        let Some(place) = names.iter().position(|own| *own == name) else {
            return self
                .fail(Diagnostic::error(kernel.span, format!("`{path}` has no kernel `{name}`")).suggest(name, names));
        };
        let entry = found[place].clone().map_err(|(_, error)| error)?;
        if entry.parameters.len() != kernel.types.len() {
            let [declared, defined] =
                [kernel.types.len(), entry.parameters.len()].map(|count| counted(count, "parameter"));
            let message = format!("`{}` is declared with {declared}, and defined with {defined}", kernel.name);
            return self.fail(Diagnostic::error(kernel.span, message).label(entry.span, "defined here"));
        }
        for (parameter, (ty, (_, place))) in entry.parameters.iter().zip(kernel.types.iter().zip(&kernel.parameters)) {
            if !parameter.takes(ty) {
                let error = Diagnostic::error(*place, format!("this is `{ty}`, but `{path}` takes `{}`", parameter.ty));
                return self.fail(error.label(parameter.span, "the parameter"));
            }
        }
        Ok(entry)
    }
}

fn wrong_device(kernel: &ForeignKernel, dialects: &[Dialect], device: &DeviceInfo, span: Span) -> Diagnostic {
    let either =
        |word: fn(Dialect) -> &'static str| dialects.iter().map(|own| word(*own)).collect::<Vec<_>>().join(" or ");
    let message = format!("`{}` is {}, which {} cannot run", kernel.name, either(Dialect::name), device.name);
    let magics = either(|dialect| if dialect == Dialect::Cuda { "`%device cuda`" } else { "`%device opencl`" });
    Diagnostic::error(span, message).note(format!("select a device that can, with {magics}"))
}
