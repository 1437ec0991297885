//! The arguments and the errors that `load` and `save` have in common.

use std::io;

use sarek::check::StoredArray;
use sarek::types::Type;
use sarek::{Diagnostic, Span};
use spoc_engine::value::{Argument, Arguments};
use spoc_engine::{Error, Result, State};
use spoc_formats::{Format, Listed};

use crate::front_end::table_labels;

pub(super) fn has_variant(ty: &Type) -> bool {
    ty.declared().is_some_and(|own| own.is_variant)
        || ty.components().is_some_and(|parts| parts.iter().any(has_variant))
}

/// Makes the error for a failed load or save. If an interrupt caused the failure, the interrupt is reported instead.
pub(super) fn file_error(state: &State, error: &io::Error, verb: &str, path: &str, span: Span) -> Error {
    state.unless_interrupted(span).err().unwrap_or_else(|| match error.get_ref().and_then(|own| own.downcast_ref()) {
        Some(Listed { lines, .. }) => {
            let refusal = Diagnostic::error(span, format!("cannot {verb} `{path}`: {error}"));
            Error::bad_call(lines.iter().fold(refusal, |refusal, line| refusal.note(line)))
        }
        None => Error::with_file(error, verb, path, span),
    })
}

pub(super) fn is_table(format: Format) -> bool {
    matches!(format, Format::Csv | Format::Parquet | Format::Arrow)
}

/// Refuses a label that means nothing in this format.
pub(super) fn check_labels(format: Format, arguments: &Arguments) -> Result<()> {
    let is_table = is_table(format);
    let rules: [(&[&str], _, _); 4] = [
        (&["name"], format.has_names(), ".npz and .safetensors files"),
        (&table_labels::OF_COLUMNS, is_table, "CSV, Parquet and Arrow files"),
        (&["codes"], is_table, "CSV, Parquet and Arrow files"),
        (&table_labels::OF_TEXT, format == Format::Csv, "CSV files"),
    ];
    for (labels, _, purpose) in rules.into_iter().filter(|(_, is_allowed, _)| !is_allowed) {
        if let Some(label) = labels.iter().find(|label| arguments.label(label).is_some()) {
            return Err(arguments.error(format!("`~{label}` is for {purpose}")));
        }
    }
    Ok(())
}

pub(super) fn stored_array(arguments: &Arguments) -> Result<StoredArray> {
    Ok(StoredArray::new(arguments.positional[0].text()?, arguments.label("name").map(Argument::text).transpose()?))
}
