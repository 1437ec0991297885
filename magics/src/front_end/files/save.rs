//! `save` and `Plot.save`, which write in the format that the file's name stands for.

use std::io::Write;
use std::path::Path;

use sarek::check::StoredArray;
use spoc_engine::value::{Argument, Arguments, TypedVector};
use spoc_engine::{Event, Result, Services, State};
use spoc_formats::columnar::{arrow, parquet};
use spoc_formats::{Format, Values, csv, invalid, npy, npz, picture, safetensors};
use spoc_plots::{Easel, FileKind, SIDES};

use super::call::{check_labels, file_error, has_variant, stored_array};
use sarek::Span;
use std::io;

const BYTES_IN_A_PIECE: usize = 8 << 20;

fn size_of_a_figure(given: Argument) -> Result<[u32; 2]> {
    let side = |at: usize| Argument { value: &given.value.parts()[at], ..given }.size();
    match [side(0)?, side(1)?] {
        sides if sides.iter().all(|own| SIDES.contains(own)) => Ok(sides.map(|own| own as u32)),
        [width, height] => {
            let (least, most) = SIDES.into_inner();
            Err(given.error(format!("a figure's sides are from {least} to {most}, and these are ({width}, {height})")))
        }
    }
}

pub fn save_plot(engine: &mut dyn Services, easel: &Easel, arguments: &Arguments) -> Result<()> {
    let (given, span) = (arguments.positional[0], arguments.span);
    let (path, size) = (given.text()?, arguments.label("size").map(size_of_a_figure).transpose()?);
    let kind = FileKind::of(&path).ok_or_else(|| given.error("a plot is saved as .png, .svg or .pdf"))?;
    // Code that is only being timed draws nothing, so the last plot is not its own.
    if engine.is_muted() {
        return Ok(());
    }
    let state = engine.state();
    state.ask(span, |runtime| runtime.sync())?;
    let saved = easel
        .save(kind, size, state.interrupt.flag())
        .ok_or_else(|| arguments.error("there is no plot to save yet"))?;
    let written = saved.and_then(|own| {
        spoc_formats::replace(Path::new(&*path), |file| file.write_all(&own.bytes)).map(|()| own.notes)
    });
    let notes = written.map_err(|error| file_error(state, &error, "save", &path, span))?;
    notes.iter().for_each(|note| engine.report(Event::Notice(format!("note: in `{path}`, {note}"))));
    Ok(())
}

/// Each rank writes its own part. If one cannot open the file, the parts come through the host, a piece at a time.
fn save_from_ranks(
    state: &mut State,
    path: &str,
    TypedVector { data, element }: &TypedVector,
    span: Span,
) -> Result<()> {
    let (sizes, interrupt, mut failure) = (data.sizes(), state.interrupt.clone(), None);
    let written = spoc_formats::replace(Path::new(path), |file| {
        npy::write(file, Values { element, shape: sizes.axes(), bytes: &[] }, interrupt.flag())?;
        let start = file.metadata()?.len();
        file.set_len(start + data.length() * element.size as u64)?;
        let mut write = || {
            let (step, is_written) =
                ((BYTES_IN_A_PIECE / element.size).max(1), state.runtime.write_on_ranks(data, file, start)?);
            for first in (0..data.length()).step_by(step).filter(|_| !is_written) {
                let piece =
                    data.part(first, (data.length() - first).min(step as u64)).filter(|_| !interrupt.is_raised());
                file.write_all(&state.runtime.peek(&piece.ok_or_else(spoc_runtime::Error::interrupted)?)?)?;
            }
            Ok(())
        };
        write().map_err(|error| match error {
            spoc_runtime::Error::Io(error) => error,
            spoc_runtime::Error::Refused(why) => io::Error::other(why),
            other => io::Error::other(failure.insert(other).to_string()),
        })
    });
    state.ask(span, |_| failure.map_or(Ok(()), Err))?;
    written.map_err(|error| file_error(state, &error, "save", path, span))
}

pub fn save(state: &mut State, arguments: &Arguments) -> Result<()> {
    let (StoredArray { path, name, .. }, span) = (stored_array(arguments)?, arguments.span);
    let (TypedVector { data, element }, interrupt) = (arguments.positional[1].vector()?, state.interrupt.clone());
    let format = Format::to_write(&path).map_err(|error| file_error(state, &error, "save", &path, span))?;
    check_labels(format, arguments)?;

    if format == Format::Npy && !has_variant(&element.ty) && element.size > 0 && state.runtime.is_only_on_ranks(data) {
        return save_from_ranks(state, &path, arguments.positional[1].vector()?, span);
    }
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
