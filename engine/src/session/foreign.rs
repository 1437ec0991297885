//! A cell of kernels in CUDA C or OpenCL C.

use std::collections::HashMap;
use std::rc::Rc;

use sarek::diagnostic::Severity;
use sarek::foreign::{Entry, ForeignKernel, Origin, Settings, Skipped};
use sarek::globals::{Definition, Globals, Meaning};
use sarek::print::Dialect;
use sarek::syntax::ast::Mutability;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Span, limits};
use spoc_runtime::{Error, ForeignSource};

use super::cell::Session;
use crate::front_end::Event;
use crate::launch::{MOST_SKIPPED_NAMES, for_the_compiler, log_errors, read_c};
use crate::names::first_few;
use crate::options::Emit;

impl Session<'_> {
    /// Compiles the code, and defines each of its kernels.
    pub fn define_foreign(mut self, code: Span, settings: Settings) -> Result<(), Vec<Diagnostic>> {
        let (state, options) = (&*self.launcher.state, self.launcher.options);
        let (dialect, settings) = (settings.dialect, Rc::new(settings));
        limits::admit_source(state.sources.text(code.source)).map_err(|error| vec![error])?;
        let mut globals = state.globals.clone();
        let source = read_c(&state.sources, code, &settings, &mut |name, fields| globals.record_like(name, fields));
        let source = source.map_err(|error| vec![error])?;
        let entries: Vec<_> = source.entries().collect();
        let refusals: Vec<_> = source.found.iter().filter_map(|found| Some(found.as_ref().err()?.1.clone())).collect();
        let mut by_name = HashMap::new();
        if let Some((twin, first)) = entries.iter().find_map(|entry| Some((entry, by_name.insert(&entry.name, entry)?)))
        {
            let error = Diagnostic::error(twin.span, format!("there are two kernels named `{}`", twin.name));
            return Err(vec![error.label(first.span, "the first")]);
        } else if entries.is_empty() && !refusals.is_empty() {
            return Err(refusals);
        } else if entries.is_empty() {
            let example = if dialect == Dialect::Cuda {
                "__global__ void f(float* v)"
            } else {
                "__kernel void f(__global float* v)"
            };
            let error = Diagnostic::error(Span { end: code.start, ..code }, "this cell defines no kernel");
            return Err(vec![error.note(format!("a kernel is written `{example} {{ … }}`"))]);
        }

        self.launcher.report_activity(format!("compiling {}", dialect.name()));
        match self.compile_foreign(&for_the_compiler(&source, &settings)) {
            Ok(ptx) => ptx.into_iter().for_each(|ptx| self.launcher.report(Event::Code(ptx))),
            Err(Error::Rejected(log)) => {
                return Err(log_errors(&log, code, &source.skipped, &self.launcher.state.sources));
            }
            Err(Error::Refused(why)) if options.device.is_none() && options.emit.is_none() => {
                self.launcher.report(Event::Notice(format!("note: this code has not been compiled: {why}")));
            }
            Err(other) => return Err(vec![Diagnostic::unplaced(other.to_string())]),
        }
        if !source.skipped.is_empty() {
            self.launcher.report(Event::Notice(note_on(&source.skipped)));
        }
        for refusal in refusals {
            let warning = Diagnostic { severity: Severity::Warning, ..refusal };
            self.launcher.report(Event::Warning(&warning.note("the cell's other kernels are defined")));
        }
        for entry in entries {
            let definition = definition(entry.clone(), &globals);
            self.launcher.report(Event::Defined { phrase: 0, name: &definition.name, ty: &definition.ty, users: &[] });
            globals.define(Rc::new(definition), None);
        }
        self.launcher.state.globals = globals;
        self.forget_old_kernels();
        Ok(())
    }

    /// Compiles the source for the device that was asked for, or else the selected one. OpenCL C goes to the first
    /// OpenCL device if that one cannot take it. Returns the PTX if the options ask for it.
    fn compile_foreign(&mut self, source: &ForeignSource) -> Result<Option<String>, Error> {
        let (runtime, options) = (&mut self.launcher.state.runtime, self.launcher.options);
        let device = match &options.device {
            Some(selector) => runtime.catalogue.find(selector)?,
            None => runtime.selected()?,
        };
        let device = match source.dialect {
            Dialect::OpenCl if device.dialect() != Some(Dialect::OpenCl) => runtime.catalogue.find("opencl")?,
            _ => device,
        };
        let compiled = match source.dialect {
            Dialect::Cuda => runtime.compile_cuda(&device, source, options.emit == Some(Emit::Ptx)),
            Dialect::OpenCl => runtime.load_foreign(&device, source, 0).map(|_| None),
        };
        runtime.end_cell();
        compiled
    }
}

fn note_on(Skipped { functions, headers, missing, unset }: &Skipped) -> String {
    let listed = |names: &[String]| first_few(names.iter(), MOST_SKIPPED_NAMES);
    let kinds = [("host functions", functions), ("host headers", headers), ("headers that were not found", missing)];
    let parts =
        kinds.iter().filter(|(_, names)| !names.is_empty()).map(|(kind, names)| format!("{kind}: {}", listed(names)));
    let unset =
        (!unset.is_empty()).then(|| format!("nothing now sets {}, so pass such data as parameters", listed(unset)));
    format!("note: skipped {}", parts.chain(unset).collect::<Vec<_>>().join("; "))
}

/// Makes the definition of a kernel in C. A kernel of the same name and type in the other dialect is kept, so that one
/// name serves both kinds of device.
fn definition(entry: Entry, globals: &Globals) -> Definition {
    let (name, span) = (entry.name.clone(), entry.span);
    let parameters = entry.parameters.iter().map(|parameter| (parameter.name.clone(), parameter.span)).collect();
    let earlier = match globals.get(&name).map(|old| &old.meaning) {
        Some(Meaning::Value(Value::Foreign(old))) if let Origin::Cells(versions) = &old.origin => &versions[..],
        _ => &[],
    };
    let twin = earlier.iter().find(|old| old.settings.dialect != entry.settings.dialect);
    let (types, mut versions) = match twin.and_then(|twin| Some((entry.types_shared_with(twin)?, twin))) {
        Some((types, twin)) => (types, vec![twin.clone()]),
        None => (entry.types(), vec![]),
    };
    versions.push(entry);
    let ty = Type::compound(Head::Kernel, types.clone());
    let kernel = ForeignKernel { name: name.clone(), span, types, parameters, origin: Origin::Cells(versions) };
    Definition {
        name,
        span,
        ty,
        mutability: Mutability::Fixed,
        meaning: Meaning::Value(Value::Foreign(Rc::new(kernel))),
    }
}
