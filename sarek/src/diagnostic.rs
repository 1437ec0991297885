//! Errors and warnings, and how they are drawn.

use std::collections::HashSet;
use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::source::{Excerpt, Sources, Span};

/// Characters of a long line that are kept on each side of a mark.
const CONTEXT_CHARS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The first one is the place of the error; the others explain it.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    /// Other languages have an exception of their own for this.
    pub is_bad_index: bool,
}

impl Diagnostic {
    pub fn unplaced(message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            message: message.into(),
            labels: vec![],
            notes: vec![],
            is_bad_index: false,
        }
    }

    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::unplaced(message).label(span, "")
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    /// A fault of spoc's own, as opposed to a user's error or a known limit.
    pub fn bug(message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unplaced(format!("this is a bug in spoc: {message}"))
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Sets the text beside the caret.
    pub fn caption(mut self, text: impl Into<String>) -> Diagnostic {
        if let Some(label) = self.labels.first_mut() {
            label.text = text.into();
        }
        self
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push(Label { span, text: text.into() });
        self
    }

    pub fn note(mut self, text: impl Into<String>) -> Diagnostic {
        self.notes.push(text.into());
        self
    }

    /// Adds "did you mean", if one of the candidates is close to what was typed.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match nearest(typed, candidates) {
            Some(name) => self.note(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Shows the calls that led here, outermost first in `calls`. A place in
    /// the library gives way to the user's call.
    pub fn called_from(mut self, calls: &[Span]) -> Diagnostic {
        // A recursive call shows once.
        let mut seen: HashSet<_> = self.labels.iter().take(1).map(|place| place.span).collect();
        let mut callers = calls.iter().rev().filter(move |call| !call.is_library() && seen.insert(**call));
        if let Some(place) = self.labels.first_mut().filter(|label| label.span.is_library())
            && let Some(caller) = callers.next()
        {
            place.span = *caller;
        }
        self.labels.retain(|label| !label.span.is_library());
        callers.take(8).fold(self, |error, call| error.label(*call, "called from here"))
    }

    pub fn render(&self, sources: &Sources) -> String {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        let excerpts: Vec<_> = self.labels.iter().map(|label| sources.excerpt(label.span)).collect();
        let last_line = excerpts.iter().map(|excerpt| excerpt.line_number).max().unwrap_or(1);
        let gutter = " ".repeat(last_line.to_string().len());
        let mut out = format!("{severity}: {}", self.message);
        let mut shown = None;
        for (position, (label, excerpt)) in self.labels.iter().zip(&excerpts).enumerate() {
            let (corner, mark) = if position == 0 { ('┌', "^") } else { ('├', "-") };
            let Excerpt { source_name, line_number, .. } = excerpt;
            let (line, underline) = underlined(excerpt, mark);
            let here = (label.span.source, line_number, line.clone());
            if shown.replace(here.clone()) != Some(here) {
                if position > 0 {
                    let _ = write!(out, "\n{gutter} │");
                }
                let _ = write!(out, "\n{gutter} {corner}─ {source_name}, line {line_number}\n{gutter} │\n");
                out += format!("{line_number:>width$} │ {line}", width = gutter.len()).trim_end();
            }
            out += format!("\n{gutter} │ {underline} {}", label.text).trim_end();
        }
        if !self.labels.is_empty() && !self.notes.is_empty() {
            let _ = write!(out, "\n{gutter} │");
        }
        for note in &self.notes {
            let _ = write!(out, "\n{gutter} = {}", note.replace('\n', &format!("\n{gutter}   ")));
        }
        out
    }
}

fn underlined(excerpt: &Excerpt, mark: &str) -> (String, String) {
    let head = |text: &str| match text.char_indices().nth(CONTEXT_CHARS) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_string(),
    };
    let before = match excerpt.before.char_indices().nth_back(CONTEXT_CHARS) {
        Some((cut, _)) => format!("…{}", &excerpt.before[cut..]),
        None => excerpt.before.to_string(),
    };
    let [before, marked, after] =
        [before, head(excerpt.marked), head(excerpt.after)].map(|part| part.replace('\t', "    "));
    let underline = " ".repeat(before.width()) + &mark.repeat(marked.width().max(1));
    (before + &marked + &after, underline)
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (typed.chars().count() / 3).min(4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= tolerance && candidate.len() < 100)
        .map(|candidate| (strsim::osa_distance(typed, candidate), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// "1 element", "2 elements".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
