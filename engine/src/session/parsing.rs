//! Parsing a cell's text into phrases.

use sarek::syntax::ast::Item;
use sarek::{Diagnostic, Sources, Span};

/// Parses a cell's code. Returns its phrases and warnings, or else its errors.
pub fn parse(code: Span, sources: &Sources) -> Result<(Vec<Item>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let text = &sources.text(code.source)[..code.end as usize];
    let (items, complaints) = sarek::syntax::parse(code.source, text, code.start as usize);
    let (errors, warnings): (Vec<_>, Vec<_>) = complaints.into_iter().partition(Diagnostic::is_error);
    if errors.is_empty() { Ok((items, warnings)) } else { Err(errors) }
}
