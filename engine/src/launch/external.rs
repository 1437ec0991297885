//! Reading the kernel that an `external` declaration names from its file.

use std::{fs, io};

use sarek::diagnostic::counted;
use sarek::foreign::{Entry, ForeignKernel, kernels_in};
use sarek::print::Dialect;
use sarek::types::{Declared, Type};
use sarek::{Diagnostic, Span, limits};

use super::launcher::Launcher;
use crate::error::{Error, Result};

fn read_source(path: &str) -> io::Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    if !file.is_file() || file.len() > limits::SOURCE_BYTES as u64 {
        return Err(io::Error::other(format!("it is not a file of at most {} bytes", limits::SOURCE_BYTES)));
    }
    fs::read(path)
}

impl Launcher<'_> {
    /// Finds the kernel called `name` in a file, and makes sure that it takes what the declaration says.
    pub(super) fn read_external(
        &mut self,
        kernel: &ForeignKernel,
        path: &str,
        name: &str,
        dialect: Dialect,
        span: Span,
    ) -> Result<Entry> {
        let bytes = read_source(path).map_err(|error| Error::with_file(&error, "read", path, span))?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let code = Span::new(self.state.sources.add(path, text), 0..text.len());
        let mut record = |name, fields| Type::Declared(Declared::new(name, false, fields));
        let found = kernels_in(text, code, dialect, self.options.floats, &mut record)?;

        let names: Vec<_> =
            found.iter().map(|found| found.as_ref().map_or_else(|(own, _)| &**own, |entry| &entry.path)).collect();
        let Some(position) = names.iter().position(|own| *own == name) else {
            let error = Diagnostic::error(kernel.span, format!("`{path}` has no kernel `{name}`"));
            return Err(Error::bad_call(error.suggest(name, names)));
        };
        let entry = found[position].clone().map_err(|(_, error)| error)?;
        compare_parameters(kernel, &entry, path).map_err(Error::bad_call)?;
        Ok(entry)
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
