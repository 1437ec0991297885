//! Completion and help in Rust, which see Sarek's names too.

use std::ops::Range;

use sarek::assist::{Candidate, Completions};
use spoc_magics::Service;

use super::Rust;
use super::linked::Linked;
use super::syntax::{Outline, admit, is_identifier};

const NO_HELP: &str = "No documentation found";

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Rust {
    /// With each of Sarek's names that starts with `typed`.
    fn linked(&self, service: &Service, cell: &str, part: Range<usize>, typed: &str) -> Option<Linked> {
        let (code, exports) = (&cell[part.clone()], service.exports());
        admit(code).ok()?;
        let mut outline = Outline { body: None, ..Outline::of(code) };
        let names = exports.values.iter().map(|export| export.name.clone());
        outline
            .words
            .extend(names.filter(|name| name.starts_with(typed) && is_identifier(name) && outline.start < code.len()));
        Some(Linked::new(code, part.start, outline, &exports, &self.scope, &[]).0)
    }

    /// The Rust is `cell[part]`, and `cursor` counts the cell's bytes.
    pub fn complete(&self, service: &Service, cell: &str, part: Range<usize>, cursor: usize) -> Completions {
        let typed = &cell[cell[..cursor].trim_end_matches(in_word).len()..cursor];
        let found = self.linked(service, cell, part, typed).and_then(|linked| {
            let (code, place) = (linked.code.clone(), linked.in_code(cursor));
            let found = self.ask(move |context| context.completions(&code, place).ok(), || ()).ok()??;
            let offered =
                found.completions.into_iter().filter(|own| own.kind == "magic" || own.code.starts_with(typed));
            let candidates = offered.map(|own| Candidate { text: own.code, kind: own.kind, signature: own.label });
            Some(Completions {
                range: linked.in_cell(found.start_offset)..linked.in_cell(found.end_offset),
                candidates: candidates.collect(),
            })
        });
        found
            .filter(|found| !found.candidates.is_empty())
            .unwrap_or(Completions { range: cursor..cursor, candidates: vec![] })
    }

    pub fn inspect(&self, service: &Service, cell: &str, part: Range<usize>, cursor: usize) -> Option<String> {
        let rest_of_word = cell[cursor..].len() - cell[cursor..].trim_start_matches(in_word).len();
        let end = cell[..cursor + rest_of_word].trim_end_matches(['(', ' ']).len().max(part.start);
        let before = cell[..end].trim_end_matches(in_word);
        let name = &cell[before.len()..end];
        let in_rust = self.linked(service, cell, part, name).and_then(|linked| {
            let (code, place) = (linked.code.clone(), linked.in_code(end));
            Some(self.ask(move |context| context.hover_at(&code, place).ok(), || ()).ok()??.0)
                .filter(|text| text != NO_HELP)
        });
        let is_sarek_s =
            in_rust.as_ref().is_some_and(|text| text.trim_end().ends_with(": Kernel")) && !before.ends_with(['.', ':']);
        is_sarek_s.then(|| service.help(name.into())).flatten().or(in_rust)
    }
}
