//! A cell or a file of C, read with its headers as they are now.

use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use sarek::foreign::{Settings, Source};
use sarek::types::{Member, Type};
use sarek::{Diagnostic, Name, Sources, Span, limits};
use spoc_runtime::ForeignSource;

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let file = fs::metadata(path)?;
    if !file.is_file() || file.len() > limits::SOURCE_BYTES as u64 {
        return Err(io::Error::other(format!("it is not a file of at most {} bytes", limits::SOURCE_BYTES)));
    }
    Ok(String::from_utf8_lossy(&fs::read(path)?).trim_start_matches('\u{feff}').into())
}

pub(crate) fn read_c(
    sources: &Sources,
    code: Span,
    settings: &Rc<Settings>,
    record: &mut dyn FnMut(Name, Vec<Member>) -> Type,
) -> Result<Source, Diagnostic> {
    Source::read(sources.text(code.source), code, settings, &|path| read_text(path).ok(), record)
}

pub(crate) fn for_the_compiler(source: &Source, settings: &Settings) -> ForeignSource {
    ForeignSource {
        dialect: settings.dialect,
        text: source.text.clone(),
        floats: settings.floats,
        entries: source.entries().map(|entry| entry.path.clone()).collect(),
        folders: settings.all_folders().cloned().collect(),
        defines: settings.defines.clone(),
    }
}
