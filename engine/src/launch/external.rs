//! Reading a kernel in C at a launch: from the file that an `external` declaration names, or from its cell.

use std::path::Path;
use std::rc::Rc;

use sarek::diagnostic::counted;
use sarek::foreign::{Entry, ForeignKernel, Settings, Source};
use sarek::print::Dialect;
use sarek::types::{Declared, Type};
use sarek::{Diagnostic, Span};

use super::c_source::{read_c, read_text};
use super::launcher::Launcher;
use crate::error::{Error, Result};

impl Launcher<'_> {
    /// Finds the kernel called `name` in a file, and makes sure that it takes what the declaration says.
    pub(super) fn read_external(
        &mut self,
        kernel: &ForeignKernel,
        path: &str,
        name: &str,
        dialect: Dialect,
        span: Span,
    ) -> Result<(Source, Entry)> {
        let text = read_text(Path::new(path)).map_err(|error| Error::with_file(&error, "read", path, span))?;
        let code = Span::new(self.state.sources.add(path, &text), 0..text.len());
        let settings = Settings::plain(dialect, self.options.floats, Path::new(".").join(path).with_file_name(""));
        let (source, entry) = self.find_kernel(kernel, code, &Rc::new(settings), name, &format!("`{path}`"))?;
        compare_parameters(kernel, &entry, path).map_err(Error::bad_call)?;
        Ok((source, entry))
    }

    /// Reads a kernel's cell again, since its headers may have been edited.
    pub(super) fn read_again(&mut self, kernel: &ForeignKernel, defined: &Entry) -> Result<(Source, Entry)> {
        let (source, now) = self.find_kernel(kernel, defined.code, &defined.settings, &defined.path, "its cell now")?;
        if !now.is_called_like(defined) {
            let error =
                Diagnostic::error(now.span, format!("a header has changed the parameters of `{}`", kernel.name));
            return Err(Error::bad_call(error.note("run its cell again")));
        }
        Ok((source, defined.clone()))
    }

    fn find_kernel(
        &self,
        kernel: &ForeignKernel,
        code: Span,
        settings: &Rc<Settings>,
        name: &str,
        place: &str,
    ) -> Result<(Source, Entry)> {
        let mut record = |name, fields| Type::Declared(Declared::new(name, false, fields));
        let source = read_c(&self.state.sources, code, settings, &mut record)?;
        let names: Vec<_> = source
            .found
            .iter()
            .map(|found| found.as_ref().map_or_else(|(own, _)| &**own, |entry| &entry.path))
            .collect();
        let Some(position) = names.iter().position(|own| own.replace(' ', "") == name.replace(' ', "")) else {
            let error = Diagnostic::error(kernel.span, format!("{place} has no kernel `{name}`"));
            return Err(Error::bad_call(error.suggest(name, names)));
        };
        let entry = source.found[position].clone().map_err(|(_, error)| error)?;
        Ok((source, entry))
    }
}

fn compare_parameters(kernel: &ForeignKernel, entry: &Entry, path: &str) -> Result<(), Diagnostic> {
    if entry.parameters.len() != kernel.types.len() {
        let [declared, defined] = [kernel.types.len(), entry.parameters.len()].map(|count| counted(count, "parameter"));
        let message = format!("`{}` is declared with {declared}, and defined with {defined}", kernel.name);
        return Err(Diagnostic::error(kernel.span, message).label(entry.span, "defined here"));
    }
    for (parameter, (ty, (_, span))) in entry.parameters.iter().zip(kernel.types.iter().zip(&kernel.parameters)) {
        if !parameter.takes(ty) {
            let error = Diagnostic::error(*span, format!("this is `{ty}`, but `{path}` takes `{}`", parameter.ty));
            return Err(error.label(parameter.span, "the parameter"));
        }
    }
    Ok(())
}
