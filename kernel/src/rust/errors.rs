//! Rust's errors, drawn like Sarek's.

use std::collections::HashSet;

use evcxr::{CompilationError, Error};
use sarek::source::SourceId;
use sarek::{Diagnostic, Sources, Span};
use spoc_magics::{Cell, CellError};

use super::linked::Linked;
use super::repair::NO_COMPILER_MESSAGE;
use super::workspace::has_std_sources;

const FARTHEST_LOOK: usize = 2000;

/// A cell that has failed.
pub struct Culprit<'a> {
    sources: Sources,
    source: SourceId,
    linked: &'a Linked,
}

/// Lines and columns count from 1, and columns count characters.
fn offset(text: &str, line: usize, column: usize) -> usize {
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    text[start..].char_indices().nth(column.saturating_sub(1)).map_or(text.len(), |(at, _)| start + at)
}

/// Finds in `code` the line that has the byte `at` of `compiled`. Of equal lines, it takes the one with the most of the
/// same text around it. Gives how much that is, and the byte.
fn likeliest_place(code: &str, compiled: &str, at: usize) -> Option<(usize, usize)> {
    let (before, after) = (compiled[..at].rsplit('\n').next()?.trim_start(), compiled[at..].lines().next()?.trim_end());
    // A last expression is wrapped in a call.
    let (before, after) = (before.trim_start_matches('('), after.split(").evcxr_display").next()?);
    let ink = |text| str::chars(text).filter(|c| !c.is_whitespace());
    let likeness = |start: usize| {
        let behind =
            ink(&code[..start]).rev().zip(ink(&compiled[..at]).rev()).take(FARTHEST_LOOK).take_while(|(a, b)| a == b);
        behind.count()
            + ink(&code[start..]).zip(ink(&compiled[at..])).take(FARTHEST_LOOK).take_while(|(a, b)| a == b).count()
    };
    let line = format!("{before}{after}");
    code.rmatch_indices(&line)
        .map(|(start, _)| (likeness(start + before.len()), start + before.len()))
        .max_by_key(|own| own.0)
}

fn is_taken_for_a_slice(message: &str) -> bool {
    message.contains("spoc_client::Vector<") && !message.starts_with("the trait bound")
}

impl<'a> Culprit<'a> {
    pub fn new(cell: &Cell, linked: &'a Linked) -> Culprit<'a> {
        let mut sources = Sources::default();
        Culprit { source: sources.add(&cell.name, &cell.text), sources, linked }
    }

    pub fn of_evcxr(&self, error: &Error) -> CellError {
        let diagnostics = match error {
            Error::CompilationErrors(_) if sarek::assist::is_sarek(self.sources.text(self.source)) => {
                let error =
                    Diagnostic::error(Span::new(self.source, 0..0), "this is Sarek, and a cell with no magic is Rust");
                vec![error.note("put `%%sarek` on the cell's first line")]
            }
            Error::CompilationErrors(messages) => {
                let is_error = |message: &CompilationError| message.level() != "warning";
                let has_errors = messages.iter().any(is_error);
                let mut seen = HashSet::new();
                // The code around a last expression may repeat that expression's error.
                let is_news = |own: &Diagnostic| seen.insert(own.message.clone()) || !own.labels.is_empty();
                let wanted = messages.iter().filter(|own| is_error(own) || !has_errors);
                wanted.map(|error| self.place(error)).filter(is_news).collect()
            }
            other if other.to_string().starts_with("Couldn't automatically determine type") && !has_std_sources() => {
                let advice = "inferring it needs the standard library's sources: run `rustup component add rust-src`, \
                              or name them in RUST_SRC_PATH, and restart the kernel";
                vec![Diagnostic::unplaced(other.to_string()).note(advice)]
            }
            Error::Message(text) if let Some(printed) = text.strip_prefix(NO_COMPILER_MESSAGE) => {
                // What follows cargo's complaints is its log for programs, and each complaint repeats its whole command.
                let complaints =
                    printed.split("\nSTDOUT:").next().unwrap_or_default().lines().filter(|own| !own.trim().is_empty());
                let shortened = complaints.map(|line| match line.split_once(": `").zip(line.rsplit_once('`')) {
                    Some(((start, _), (_, end))) if line.contains(" --crate-name ") => format!("{start}{end}"),
                    _ => line.into(),
                });
                let report = shortened.fold("the build failed".to_string(), |report, line| report + "\n" + &line);
                vec![Diagnostic::unplaced(report)]
            }
            other => vec![Diagnostic::unplaced(other.to_string())],
        };
        CellError::of(&diagnostics, &self.sources)
    }

    /// `place` is in `compiled`, where evcxr has put each of the cell's statements on lines of its own, and the items of
    /// the `earlier` cells.
    pub fn of_panic(
        mut self,
        message: &str,
        place: Option<(usize, usize)>,
        compiled: &str,
        earlier: &[[String; 2]],
    ) -> CellError {
        let span = place.filter(|(line, _)| *line > 0).and_then(|(line, column)| {
            let at = offset(compiled, line, column);
            let own = likeliest_place(&self.linked.code, compiled, at);
            let others =
                earlier.iter().filter_map(|[name, text]| Some((likeliest_place(text, compiled, at)?, name, text)));
            match others.max_by_key(|((likeness, _), ..)| *likeness) {
                Some(((likeness, start), name, text)) if own.is_none_or(|(own, _)| own < likeness) => {
                    Some(Span::new(self.sources.add(name, text), start..start))
                }
                _ => own.map(|(_, start)| self.span(start, start)),
            }
        });
        let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
        let error = span
            .into_iter()
            .fold(Diagnostic::unplaced(format!("panicked: {first}")), |error, span| error.label(span, ""));
        let error = CellError::of(&[error], &self.sources);
        CellError { rendered: format!("{}\n{rest}", error.rendered).trim_end().into(), ..error }
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.source, self.linked.in_cell(start)..self.linked.in_cell(end.max(start)))
    }

    fn place(&self, error: &CompilationError) -> Diagnostic {
        let (mut diagnostic, code) = (Diagnostic::unplaced(error.message()), &self.linked.code);
        let mut messages: Vec<_> = error.spanned_messages().iter().collect();
        messages.sort_by_key(|message| !message.is_primary);
        for message in messages {
            let range = message.span.map(|own| {
                (offset(code, own.start_line, own.start_column), offset(code, own.end_line, own.end_column))
            });
            // evcxr fills an empty label with the error's own words.
            let label = Some(&*message.label).filter(|own| !own.ends_with(&error.message())).unwrap_or_default();
            match range.filter(|(start, _)| !self.linked.is_added(*start)) {
                Some((start, end)) => diagnostic = diagnostic.label(self.span(start, end), label),
                None => diagnostic.notes.extend((!label.is_empty()).then(|| label.into())),
            }
        }
        let advice = error.help().into_iter().map(|help| match help.split_once("\n\n") {
            Some((words, code)) if !code.is_empty() => format!("{words}: `{}`", code.trim()),
            _ => help.trim_end().into(),
        });
        diagnostic.notes.extend(advice.chain(error.evcxr_extra_hint().map(String::from)));
        if error.code() == Some("E0425")
            && error.message().split('`').nth(1).is_some_and(|name| code.contains(&format!("\"let {name} ")))
        {
            diagnostic.notes.push(
                "a new name from `sarek(…)` reaches Rust in the next cell; here, take it as that call's value".into(),
            );
        }
        // Indexing, iterating, and a method that is not there.
        if matches!(error.code(), Some("E0608" | "E0277" | "E0599")) && is_taken_for_a_slice(&error.message()) {
            diagnostic.notes.push("a `Vector` lends its elements as a slice: `.read()?` or `.write()?`".into());
        }
        diagnostic
    }
}
