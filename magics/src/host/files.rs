//! `load` and `save`.

use std::io;
use std::path::Path;

use sarek::layout::Layout;
use sarek::types::{Member, Type};
use sarek::value::Value;
use sarek::{Diagnostic, ScalarType, Span};

use super::call::Arguments;
use super::vectors::element_of;
use super::{Host, Ran};
use crate::Output;
use crate::files::npy::{self, NpyFile};
use crate::files::{self, Format, csv, invalid, picture};
use crate::vector::{Element, TypedVector};

const LABELS_FOR_CSV: [&str; 5] = ["column", "columns", "separator", "decimal", "skip"];

fn field_names(ty: &Type) -> Option<Vec<String>> {
    Some(ty.declared()?.members.iter().map(|member| member.name.to_lowercase()).collect())
}

/// Whether a file's elements can be taken for another type: the same numbers, under the same names if both have any.
fn suits(found: &Type, wanted: &Type) -> bool {
    let scalars = |ty| Layout::of(ty).fields().into_iter().map(|field| field.ty).collect::<Vec<_>>();
    !has_variant(wanted)
        && scalars(found) == scalars(wanted)
        && field_names(found).zip(field_names(wanted)).is_none_or(|(a, b)| a == b)
}

fn has_variant(ty: &Type) -> bool {
    ty.declared().is_some_and(|own| own.is_variant)
        || ty.components().is_some_and(|parts| parts.iter().any(has_variant))
}

fn spelled_out(ty: &Type) -> String {
    let Some(record) = ty.declared().filter(|own| !own.is_variant) else { return ty.to_string() };
    let fields: Vec<_> = record.members.iter().map(|own| format!("{} : {}", own.name, spelled_out(&own.ty))).collect();
    format!("{{ {} }}", fields.join("; "))
}

impl Host<'_, '_> {
    pub(super) fn with_file<T>(&mut self, outcome: io::Result<T>, verb: &str, path: &str, span: Span) -> Ran<T> {
        outcome.or_else(|error| {
            self.step(span)?;
            let is_lost = error.kind() == io::ErrorKind::NotFound && Path::new(path).is_relative();
            let folder = std::env::current_dir().ok().filter(|_| is_lost);
            let error = Diagnostic::error(span, format!("cannot {verb} `{path}`: {error}"));
            self.fail(
                folder
                    .into_iter()
                    .fold(error, |error, folder| error.note(format!("the working directory is {}", folder.display()))),
            )
        })
    }

    fn note(&mut self, path: &str, what: &str) {
        self.session.screen.show(Output::Warning(format!("note: `{path}` {what}")));
    }

    fn open_npy(&mut self, path: &str) -> io::Result<NpyFile> {
        let name = Path::new(path).file_stem().unwrap_or_default().to_string_lossy() + "_row";
        let globals = &mut self.session.notebook.globals;
        NpyFile::open(files::open(path)?, &name, &mut |name, members| globals.record_like(name, members))
    }

    fn rgba(&mut self) -> Type {
        let channel = |name: &str| Member { name: name.into(), is_mutable: true, ty: Type::Scalar(ScalarType::U8) };
        self.session.notebook.globals.record_like("rgba".into(), ["r", "g", "b", "a"].map(channel).into())
    }

    /// `None` for a file that has no type of its own.
    pub fn element_in(&mut self, path: &str, span: Span) -> Ran<Option<Type>> {
        let found = Format::of(path).and_then(|format| match format {
            Format::Npy => self.open_npy(path).map(|file| Some(file.ty)),
            Format::Png | Format::Jpeg => Ok(Some(self.rgba())),
            Format::Csv => Ok(None),
        });
        self.with_file(found, "load", path, span)
    }

    pub(super) fn load(&mut self, arguments: &Arguments, ty: &Type) -> Ran<Value> {
        let (path, span, element) = (&*arguments.positional[0].text(), arguments.span, element_of(ty));
        let format = self.with_file(Format::of(path), "load", path, span)?;
        if format == Format::Csv {
            return self.load_csv(path, arguments, element);
        } else if let Some(label) = LABELS_FOR_CSV.into_iter().find(|label| arguments.label(label).is_some()) {
            return self.fail(Diagnostic::error(span, format!("`~{label}` is for CSV files")));
        }
        if let Some(found) = self.element_in(path, span)?.filter(|found| !suits(found, &element.ty)) {
            let [own, wanted] = [&found, &element.ty].map(spelled_out);
            let error = Diagnostic::error(span, format!("`{path}` loads as `{own}`, but here it must be `{wanted}`"));
            return self.fail(error.note(format!(
                "annotate it as a `{found} vector`, and convert its elements with `map` if you need to"
            )));
        }
        if format == Format::Npy {
            return self.load_npy(path, element, span);
        }
        let (pixels, was_deeper) = self.with_file(files::open(path).and_then(picture::read), "load", path, span)?;
        if was_deeper {
            self.note(path, "has 16 bits in a channel, loaded as 8");
        }
        let vector = self.filled_from(&pixels, element, span)?;
        self.shaped(&vector, pixels.height().into(), pixels.width().into(), span)
    }

    fn filled_from(&mut self, bytes: &[u8], element: Element, span: Span) -> Ran<TypedVector> {
        let length = (bytes.len() / element.size) as u64;
        let data = self
            .runtime(span, |runtime| runtime.filled_on_host(element.size, length, |own| own.copy_from_slice(bytes)))?;
        Ok(TypedVector { data, element })
    }

    fn load_npy(&mut self, path: &str, element: Element, span: Span) -> Ran<Value> {
        let (file, interrupt, mut read) = (self.open_npy(path), self.session.notebook.interrupt.clone(), Ok(()));
        let file = self.with_file(file, "load", path, span)?;
        let fill = |bytes: &mut [u8]| read = file.read_into(bytes, &element, &interrupt);
        let data = self.runtime(span, |runtime| runtime.filled_on_host(element.size, file.length, fill))?;
        self.with_file(read, "load", path, span)?;
        let vector = TypedVector { data, element };
        let Some((cols, leading @ [_, ..])) = file.shape.split_last() else { return Ok(vector.into_value()) };
        let rows = leading.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        if leading.len() > 1 {
            self.note(path, &format!("has the shape {:?}, loaded as {rows} × {cols}", file.shape));
        }
        self.shaped(&vector, rows, *cols, span)
    }

    fn csv_options(&self, arguments: &Arguments) -> Ran<csv::Options> {
        let character = |label: &str, is_allowed: fn(u8) -> bool, allowed: &str| match arguments.label(label) {
            None => Ok(None),
            Some(given)
                if let [own] = given.text().as_bytes()
                    && is_allowed(*own) =>
            {
                Ok(Some(*own))
            }
            Some(given) => self.fail(Diagnostic::error(given.node.span, format!("`~{label}` takes {allowed}"))),
        };
        let mut columns = vec![];
        for given in ["column", "columns"].into_iter().filter_map(|label| arguments.label(label)) {
            let names = given
                .value
                .parts()
                .iter()
                .map(|part| if let Value::Text(name) = part { Some(name.to_string()) } else { None });
            let Some(names) = names.collect::<Option<Vec<_>>>().filter(|own| !own.is_empty() && columns.is_empty())
            else {
                return self.fail(Diagnostic::error(
                    given.node.span,
                    "give either `~column:\"x\"` or `~columns:[\"x\"; \"y\"]`",
                ));
            };
            columns = names;
        }
        Ok(csv::Options {
            columns,
            separator: character(
                "separator",
                |own| !b"\"\r\n".contains(&own),
                "one character, such as \";\" or \"\\t\"",
            )?,
            decimal: character("decimal", |own| b".,".contains(&own), "\".\" or \",\"")?.map(char::from),
            skip: arguments.label("skip").map_or(Ok(0), |given| self.size(given.value, given.node.span))?,
        })
    }

    fn load_csv(&mut self, path: &str, arguments: &Arguments, element: Element) -> Ran<Value> {
        let (options, span) = (self.csv_options(arguments)?, arguments.span);
        let read = match element.ty.scalar() {
            Some(ty) => {
                files::open(path).and_then(|file| csv::read(file, ty, &options, &self.session.notebook.interrupt))
            }
            None => invalid(format!("a table loads as numbers, and here it must be `{}`", element.ty)),
        };
        let table = self.with_file(read, "load", path, span)?;
        table.notes.iter().for_each(|note| self.note(path, note));
        let vector = self.filled_from(&table.bytes, element, span)?;
        if arguments.label("column").is_some() {
            Ok(vector.into_value())
        } else {
            self.shaped(&vector, table.rows, table.cols, span)
        }
    }

    pub(super) fn save(&mut self, arguments: &Arguments) -> Ran<()> {
        let (path, TypedVector { data, element }) =
            (&*arguments.positional[0].text(), arguments.positional[1].vector()?);
        let (shape, span, interrupt) = (data.sizes(), arguments.span, self.session.notebook.interrupt.clone());
        let write = |bytes: &[u8]| {
            let format = Format::of(path)?;
            files::replace(Path::new(path), |file| match format {
                _ if has_variant(&element.ty) || element.size == 0 => {
                    invalid(format!("no format holds `{}`", element.ty))
                }
                Format::Npy => npy::write(file, &element.ty, &shape, bytes),
                Format::Csv => csv::write(file, element, &shape, bytes, &interrupt),
                Format::Png => picture::write(file, element, &shape, bytes),
                Format::Jpeg => invalid("pictures are saved as .png"),
            })
        };
        let written = self.runtime(span, |runtime| runtime.read(data, write))?;
        self.with_file(written, "save", path, span)
    }
}
