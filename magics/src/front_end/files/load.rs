//! `load`, and the type that a file's elements load as.

use std::io;
use std::path::Path;

use sarek::check::StoredArray;
use sarek::diagnostic::counted;
use sarek::element::Element;
use sarek::globals::Globals;
use sarek::layout::Layout;
use sarek::limits::AXES;
use sarek::types::{Declared, Member, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, ScalarType, Sizes, Span};
use spoc_engine::value::{Arguments, TypedVector};
use spoc_engine::{Error, Event, Result, Services, State};
use spoc_formats::csv::Options;
use spoc_formats::{Array, Format, Paging, Records, invalid, npy, npz, picture, safetensors};
use spoc_runtime::platform::{HUGE_PAGE, prefer_huge_pages};

use super::call::{check_labels, file_error, has_variant, stored_array};
use super::table;
use crate::front_end::table_labels;
use spoc_runtime::{Placement, Vector};

/// A smaller array is quick to send, and then outlives the cluster.
const LEAST_BYTES_READ_ON_RANKS: u64 = 1 << 20;

fn field_names(ty: &Type) -> Option<Vec<String>> {
    Some(ty.declared()?.members.iter().map(|member| member.name.to_lowercase()).collect())
}

/// Whether the two types have the same names for their fields, if both are records.
fn fields_agree(found: &Type, wanted: &Type) -> bool {
    !has_variant(wanted) && field_names(found).zip(field_names(wanted)).is_none_or(|(a, b)| a == b)
}

fn spelled_out(ty: &Type) -> String {
    let Some(record) = ty.declared().filter(|own| !own.is_variant) else { return ty.to_string() };
    let fields: Vec<_> = record.members.iter().map(|own| format!("{} : {}", own.name, spelled_out(&own.ty))).collect();
    format!("{{ {} }}", fields.join("; "))
}

/// Reads the header of an array in a .npy, .npz or .safetensors file.
fn open_array(format: Format, array: &StoredArray, records: Records) -> io::Result<Array> {
    let (file, name) = (spoc_formats::open(&array.path)?, array.name.as_deref());
    match format {
        Format::Npz => npz::open(file, name, records),
        Format::Safetensors => safetensors::open(file, name, records),
        _ => npy::open(
            file,
            &(Path::new(&*array.path).file_stem().unwrap_or_default().to_string_lossy() + "_row"),
            records,
        ),
    }
}

/// Fits a file's shape to a vector. A single value becomes one element, and surplus axes fold into the first.
fn sizes_for(shape: &[u64]) -> io::Result<Sizes> {
    let (leading, rest) = shape.split_at(shape.len().saturating_sub(AXES - 1).max(1).min(shape.len()));
    let first = leading.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
    Sizes::new(&[&[first], rest].concat()).or_else(invalid)
}

fn rgba(globals: &mut Globals) -> Type {
    let channel = |name: &str| Member { name: name.into(), is_mutable: true, ty: Type::Scalar(ScalarType::U8) };
    globals.record_like("rgba".into(), ["r", "g", "b", "a"].map(channel).into())
}

/// Returns the type that an array's elements load as, or `None` for a table of numbers, which can load as any type. If
/// they are records, this declares their type, unless Sarek has one like it.
pub fn element_type(state: &mut State, array: &StoredArray, span: Span) -> Result<Option<Type>> {
    let found = Format::of(&array.path).and_then(|format| match format {
        Format::Npy | Format::Npz | Format::Safetensors => {
            open_array(format, array, &mut |name, members| state.globals.record_like(name, members))
                .map(|own| Some(own.ty))
        }
        Format::Png | Format::Jpeg => Ok(Some(rgba(&mut state.globals))),
        Format::Csv | Format::Parquet | Format::Arrow => {
            let has_times = !array.columns.is_empty() && table::holds_times(format, array, state.interrupt.flag())?;
            Ok(has_times.then_some(Type::Scalar(ScalarType::F64)))
        }
    });
    found.map_err(|error| file_error(state, &error, "load", &array.path, span))
}

pub fn load(engine: &mut dyn Services, arguments: &Arguments, ty: &Type) -> Result<Value> {
    let (stored, span) = (&stored_array(arguments)?, arguments.span);
    let mut loader = Loader { engine, stored, path: &stored.path, element: Element::of_vector(ty), span };
    let format = loader.or_refuse(Format::of(&stored.path))?;
    check_labels(format, arguments)?;
    match format {
        Format::Npy | Format::Npz | Format::Safetensors => loader.array(format),
        Format::Csv | Format::Parquet | Format::Arrow => loader.table(format, arguments),
        Format::Png | Format::Jpeg => loader.picture(),
    }
}

/// One call of `load`.
struct Loader<'a> {
    engine: &'a mut dyn Services,
    stored: &'a StoredArray,
    path: &'a str,
    /// What the program wants the elements to be.
    element: Element,
    span: Span,
}

impl Loader<'_> {
    fn or_refuse<T>(&mut self, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| file_error(self.engine.state(), &error, "load", self.path, self.span))
    }

    fn note(&mut self, what: &str) {
        self.engine.report(Event::Notice(format!("note: `{}` {what}", self.path)));
    }

    /// Makes the error for a file whose elements cannot be what the program wants. `own` is the number that it stores.
    fn wrong_type(&mut self, own: Option<ScalarType>) -> Result<Value> {
        let found = element_type(self.engine.state(), self.stored, self.span)?.unwrap_or(self.element.ty.clone());
        let [loaded, wanted] = [&found, &self.element.ty].map(spelled_out);
        let name = self.stored.name.as_ref().map(|name| format!("`{name}` in ")).unwrap_or_default();
        let message = format!("{name}`{}` loads as `{loaded}`, but here it must be `{wanted}`", self.path);
        let narrow =
            own.filter(|own| found.scalar() != Some(*own)).map(|own| format!(" or `{own} vector`")).unwrap_or_default();
        let advice =
            format!("annotate it as `{found} vector`{narrow}, and convert its elements with `map` if you need to");
        Err(Error::bad_call(Diagnostic::error(self.span, message).note(advice)))
    }

    fn new_vector(&mut self, length: u64, fill: impl FnOnce(&mut [u8])) -> Result<TypedVector> {
        let element = self.element.clone();
        let data = self.engine.state().ask(self.span, |runtime| runtime.filled_on_host(element.size, length, fill))?;
        Ok(TypedVector { data, element })
    }

    fn vector_from(&mut self, bytes: &[u8]) -> Result<TypedVector> {
        self.new_vector((bytes.len() / self.element.size) as u64, |own| own.copy_from_slice(bytes))
    }

    /// Makes a vector whose elements `fill` reads from the file.
    fn vector_filled_by(&mut self, length: u64, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> Result<TypedVector> {
        let mut outcome = Ok(());
        let vector = self.new_vector(length, |bytes| outcome = fill(bytes))?;
        self.or_refuse(outcome).map(|()| vector)
    }

    fn picture(&mut self) -> Result<Value> {
        let scalars = |ty| Layout::of(ty).fields().into_iter().map(|field| field.ty).collect::<Vec<_>>();
        let found = rgba(&mut self.engine.state().globals);
        if !fields_agree(&found, &self.element.ty) || scalars(&found) != scalars(&self.element.ty) {
            return self.wrong_type(None);
        }
        let (pixels, was_deeper) = self.or_refuse(spoc_formats::open(self.path).and_then(picture::read))?;
        if was_deeper {
            self.note("has 16 bits in a channel, loaded as 8");
        }
        self.vector_from(&pixels)?.shaped(&[pixels.height().into(), pixels.width().into()], self.span)
    }

    fn array(&mut self, format: Format) -> Result<Value> {
        // The file's records are not declared here, since their fields would hide those of the type that was asked for.
        let undeclared = &mut |name: Name, members| Type::Declared(Declared::new(name, false, members));
        let mut array = self.or_refuse(open_array(format, self.stored, undeclared))?;
        if !fields_agree(&array.ty, &self.element.ty) || !array.loads_as(&self.element) {
            return self.wrong_type(array.own_type());
        }
        let (element, interrupt) = (self.element.clone(), self.engine.state().interrupt.clone());
        let sizes = self.or_refuse(sizes_for(&array.shape))?;
        self.or_refuse(array.confirm_size(interrupt.flag()))?;

        let paging = Paging { page_bytes: HUGE_PAGE, prepare: prefer_huge_pages };
        let vector = match self.read_on_ranks(&array)? {
            Some(data) => TypedVector { data, element },
            None => {
                self.vector_filled_by(array.length, |bytes| array.read_into(bytes, &element, paging, interrupt.flag()))?
            }
        };
        if array.shape.len() > AXES {
            self.note(&format!(
                "has the shape {:?}, loaded as {sizes}, since a vector has at most {AXES} axes",
                array.shape
            ));
        }
        vector.shaped(sizes.axes(), self.span)
    }

    /// On a cluster, each rank reads its own part. It is `None` if the host has to read the array.
    fn read_on_ranks(&mut self, array: &Array) -> Result<Option<Vector>> {
        let size = self.element.size;
        let is_worthwhile = array.length * size as u64 >= LEAST_BYTES_READ_ON_RANKS
            && self.engine.state().runtime.catalogue.cluster().is_some();
        if !is_worthwhile {
            return Ok(None);
        }
        let placement = Placement::on(self.engine.default_device(self.span)?);
        let Some(place) = array.as_stored(&self.element).filter(|_| placement.device.limits.ranks.is_some()) else {
            return Ok(None);
        };
        let vector = self
            .engine
            .state()
            .ask(self.span, |runtime| runtime.read_on_ranks(&placement, place, size, array.length))?;
        if vector.is_none() {
            self.note("is not a file that every rank can open, so it goes to them through the notebook");
        }
        Ok(vector)
    }

    fn table(&mut self, format: Format, arguments: &Arguments) -> Result<Value> {
        let codes = arguments.label("codes").map(|given| table::codes(given, arguments)).transpose()?;
        let options = Options { names: codes.as_ref(), ..table_labels::options(arguments)? };
        let Some(ty) = self.element.ty.scalar() else { return self.records(format, arguments, options) };
        let table = table::read(self.engine, format, arguments, ty, &options)?;
        let (shape @ [rows, cols], interrupt) = (table.shape(), self.engine.state().interrupt.clone());
        let vector = self.vector_filled_by(rows * cols, |bytes| table.write_rows(bytes, interrupt.flag()))?;
        // A table is a matrix, unless `~column` asked for one column as a vector.
        if arguments.label("column").is_some() { Ok(vector.into_value()) } else { vector.shaped(&shape, self.span) }
    }

    /// Loads a record or a tuple from each row. Unless labels name the columns, the fields do.
    fn records(&mut self, format: Format, arguments: &Arguments, mut options: Options) -> Result<Value> {
        let Element { ty, size, fields } = self.element.clone();
        let is_flat = ty.components().is_some_and(|parts| parts.iter().all(|part| part.scalar().is_some()));
        if has_variant(&ty) || !is_flat || fields.is_empty() {
            return self.or_refuse(invalid(format!("a row holds numbers, and here it must be `{ty}`")));
        }
        let members = ty.declared().map(|record| &record.members[..]).unwrap_or_default();
        let own_name = |at: usize| members.get(at).map_or((at + 1).to_string(), |member| member.name.to_string());
        let names = match std::mem::take(&mut options.columns) {
            given if given.is_empty() => (0..fields.len()).map(own_name).collect(),
            given if given.len() == fields.len() => given,
            given => {
                let (wanted, given) = (counted(fields.len(), "column"), given.len());
                return Err(arguments.error(format!("`{ty}` takes {wanted}, and the label names {given}")));
            }
        };
        let (interrupt, mut records) = (self.engine.state().interrupt.clone(), None);
        // The file is read once for each type of number.
        for scalar in ScalarType::ALL.into_iter().filter(|scalar| fields.iter().any(|field| field.ty == *scalar)) {
            let alike = || fields.iter().zip(&names).filter(|(field, _)| field.ty == scalar);
            options.columns = alike().map(|(_, name)| name.clone()).collect();
            let table = table::read(self.engine, format, arguments, scalar, &options)?;
            let [rows, cols] = table.shape().map(|own| own as usize);
            let (records, mut numbers) =
                (records.get_or_insert_with(|| vec![0; rows * size]), vec![0; rows * cols * scalar.bytes()]);
            let is_same = if records.len() == rows * size { Ok(()) } else { invalid("its columns differ in length") };
            self.or_refuse(is_same.and_then(|()| table.write_rows(&mut numbers, interrupt.flag())))?;
            for (record, row) in records.chunks_mut(size).zip(numbers.chunks(cols * scalar.bytes())) {
                for ((field, _), number) in alike().zip(row.chunks(scalar.bytes())) {
                    record[field.offset..][..number.len()].copy_from_slice(number);
                }
            }
        }
        Ok(self.vector_from(&records.unwrap_or_default())?.into_value())
    }
}
