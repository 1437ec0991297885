//! `save`, which writes a vector in the format that the file's name stands for.

use std::path::Path;

use sarek::check::StoredArray;
use spoc_engine::value::{Arguments, TypedVector};
use spoc_engine::{Result, State};
use spoc_formats::columnar::{arrow, parquet};
use spoc_formats::{Format, Values, csv, invalid, npy, npz, picture, safetensors};

use super::call::{check_labels, file_error, has_variant, stored_array};

pub fn save(state: &mut State, arguments: &Arguments) -> Result<()> {
    let (StoredArray { path, name }, span) = (stored_array(arguments)?, arguments.span);
    let (TypedVector { data, element }, interrupt) = (arguments.positional[1].vector()?, state.interrupt.clone());
    let format = Format::to_write(&path).map_err(|error| file_error(state, &error, "save", &path, span))?;
    check_labels(format, arguments)?;

    let write = |bytes: &[u8]| {
        let (sizes, name, interrupt) = (data.sizes(), name.as_deref(), interrupt.flag());
        let (values, old) = (Values { element, shape: sizes.axes(), bytes }, || spoc_formats::open_if_present(&path));
        let replace = || {
            spoc_formats::replace(Path::new(&*path), |file| match format {
                _ if has_variant(&element.ty) || element.size == 0 => {
                    invalid(format!("no format holds `{}`", element.ty))
                }
                Format::Npy => npy::write(file, values, interrupt),
                Format::Npz => npz::write(file, old()?, name, values, interrupt),
                Format::Safetensors => safetensors::write(file, old()?, name, values, interrupt),
                Format::Csv => csv::write(file, spoc_formats::separator_for(&path), values, interrupt),
                Format::Parquet => parquet::write(file, values, interrupt),
                Format::Arrow => arrow::write(file, spoc_formats::arrow_form_for(&path), values, interrupt),
                Format::Png => picture::write(file, values),
                Format::Jpeg => invalid("pictures are saved as .png"),
            })
        };
        if format.has_names() { spoc_formats::in_turn(&path, interrupt, replace) } else { replace() }
    };
    let written = state.ask(span, |runtime| runtime.read(data, write))?;
    written.map_err(|error| file_error(state, &error, "save", &path, span))
}
