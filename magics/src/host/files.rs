//! `load` and `save`.

use std::path::Path;

use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Span};

use super::call::Arguments;
use super::vectors::element_of;
use super::{Host, Ran};
use crate::Output;
use crate::files::npy::{self, NpyFile};
use crate::statistics::Numbers;
use crate::vector::TypedVector;

impl Host<'_, '_> {
    pub(super) fn with_file<T>(&self, outcome: std::io::Result<T>, verb: &str, path: &str, span: Span) -> Ran<T> {
        outcome.or_else(|error| {
            let is_lost = error.kind() == std::io::ErrorKind::NotFound && Path::new(path).is_relative();
            let folder = std::env::current_dir().ok().filter(|_| is_lost);
            let error = Diagnostic::error(span, format!("cannot {verb} `{path}`: {error}"));
            self.fail(
                folder
                    .into_iter()
                    .fold(error, |error, folder| error.note(format!("the working directory is {}", folder.display()))),
            )
        })
    }

    pub fn open(&self, path: &str, span: Span) -> Ran<NpyFile> {
        self.with_file(NpyFile::open(Path::new(path)), "load", path, span)
    }

    pub(super) fn load(&mut self, arguments: &Arguments, ty: &Type) -> Ran<Value> {
        let (path, span, element) = (arguments.positional[0].text(), arguments.span, element_of(ty));
        let file = self.open(&path, span)?;
        if element.ty.scalar() != Some(file.ty) {
            let error = Diagnostic::error(
                span,
                format!("`{path}` loads as `{}`, but here it must be `{}`", file.ty, element.ty),
            );
            return self.fail(error.note(format!(
                "annotate it as a `{} vector`, and convert its elements with `init` if you need to",
                file.ty
            )));
        }
        let shape = file.shape.clone();
        let data = self.runtime(span, |runtime| runtime.vector_on_host(element.size, file.length))?;
        let read = self.runtime(span, |runtime| runtime.write(&data, |bytes| file.read_into(bytes)))?;
        self.with_file(read, "load", &path, span)?;
        let vector = TypedVector { data, element };
        let Some((cols, leading @ [_, ..])) = shape.split_last() else { return Ok(vector.into_value()) };
        let rows = leading.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        if leading.len() > 1 {
            self.session
                .screen
                .show(Output::Warning(format!("note: `{path}` has the shape {shape:?}, loaded as {rows} × {cols}")));
        }
        self.shaped(&vector, rows, *cols, span)
    }

    pub(super) fn save(&mut self, arguments: &Arguments) -> Ran<()> {
        let (path, vector, span) = (arguments.positional[0].text(), arguments.positional[1].vector()?, arguments.span);
        let Some(ty) = vector.element.ty.scalar() else {
            return self.fail(Diagnostic::error(
                span,
                format!("`save` writes numbers, and these elements are `{}`", vector.element.ty),
            ));
        };
        let shape = vector.data.sizes();
        let write = |bytes: &[u8]| npy::save(Path::new(&*path), Numbers { ty, bytes }, &shape);
        let written = self.runtime(span, |runtime| runtime.read(&vector.data, write))?;
        self.with_file(written, "save", &path, span)
    }
}
