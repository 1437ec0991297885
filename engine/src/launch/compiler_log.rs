//! Turning a C compiler's log into errors that point into the user's source.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sarek::foreign::{Skipped, misreading};
use sarek::{Diagnostic, Sources, Span};

use crate::names::first_few;

const MOST_LOG_CHARS: usize = 4000;
/// One mistake in C often causes many more errors.
const MOST_ERRORS: usize = 5;
/// Of the functions or the headers that have been skipped.
pub(crate) const MOST_SKIPPED_NAMES: usize = 6;

/// Each note is added to the errors that contain one of its signs.
const NOTES: &[(&[&str], &str)] = &[(
    &["file \"cuda_fp16.h", "file \"cuda_bf16.h"],
    "this NVRTC came without CUDA's headers; install spoc with its extra `[nvrtc]`, or `[nvrtc12]` for CUDA 12",
)];

/// The patterns of an error in a log. The first is NVRTC's, which echoes the line with a caret under it. The second is
/// Clang's, and the third is PoCL's variant of Clang's.
static ERROR: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?m)^(?<file>.*)\((?<line>\d+)\): (?:catastrophic )?error[^:]*: (?<text>.*)(?:\n(?<echo> *)\S.*\n(?<caret>\s*)\^)?",
        r"(?<file>\S*):(?<line>\d+):(?<column>\d+): (?:fatal )?error: (?<text>.*)",
        r"error: (?<file>.*?):(?<line>\d+):(?<column>\d+)(?: <[^>]*>)?: (?<text>.*)",
    ]
    .map(|pattern| Regex::new(pattern).expect("the patterns are fixed"))
});

/// Returns a log from its first error, short enough to quote in a note.
pub(crate) fn log_excerpt(log: &str) -> String {
    let first = log.find("error").and_then(|at| log[..at].rfind('\n')).unwrap_or_default();
    format!("{:.MOST_LOG_CHARS$}", log[first..].trim())
}

/// Says what has been left out that could be the cause of an error.
fn suspects(message: &str, skipped: &Skipped) -> Option<String> {
    let is_unknown =
        ["undefined", "must be a class or namespace", "has no member"].iter().any(|own| message.contains(own));
    let headers: Vec<_> = skipped.missing.iter().chain(&skipped.headers).filter(|own| own.contains('.')).collect();
    match skipped.functions.iter().find(|name| message.contains(&format!("\"{name}\" is undefined"))) {
        Some(name) => Some(format!("`{name}` is a host function; mark it `__device__` for a kernel to call it")),
        None => (is_unknown && !headers.is_empty()).then(|| {
            format!(
                "it may be in a header that was skipped: {}; `-I FOLDER` says where to find your own",
                first_few(headers.iter(), MOST_SKIPPED_NAMES)
            )
        }),
    }
}

/// Turns a log into at least one error. If the log names no line, the error quotes the log.
pub(crate) fn log_errors(log: &str, code: Span, skipped: &Skipped, sources: &Sources) -> Vec<Diagnostic> {
    let reported = || ERROR.iter().flat_map(|form| form.captures_iter(log));
    // spoc's assertions about the signatures are reported only if nothing else failed, because an error in the user's
    // code can hide an assertion or make one fail.
    let misread: Option<Vec<_>> = reported().map(|found| misreading(&found["text"], code)).collect();
    if let Some(misread) = misread.filter(|all| !all.is_empty()) {
        return misread;
    }
    let placed = reported()
        .filter(|found| misreading(&found["text"], code).is_none() && &found["file"] != "spoc.h")
        .map(|found| {
            let (file, message) = (&found["file"], found["text"].trim());
            let is_own = file == "kernel.cu" || file.ends_with(".cl") || file.starts_with('<');
            let error = match place_of(&found, code, sources).filter(|_| is_own) {
                Some(span) => Diagnostic::error(span, message),
                None => Diagnostic::unplaced(format!(
                    "{}, line {}: {message}",
                    file.trim_start_matches("./"),
                    &found["line"]
                )),
            };
            let notes = NOTES.iter().filter(|(signs, _)| signs.iter().any(|sign| message.contains(sign)));
            notes.map(|(_, note)| note.to_string()).chain(suspects(message, skipped)).fold(error, Diagnostic::note)
        });
    let placed: Vec<_> = placed.take(MOST_ERRORS).collect();
    if placed.is_empty() {
        return vec![Diagnostic::error(code, "the compiler rejected this code").note(log_excerpt(log))];
    }
    placed
}

/// The word that an error points to.
fn place_of(found: &Captures, code: Span, sources: &Sources) -> Option<Span> {
    let line = sources.line(code.source, found["line"].parse().ok()?)?;
    let text = sources.snippet(line);
    let indent = text.len() - text.trim_start().len();
    let column = match (found.name("column"), found.name("echo").zip(found.name("caret"))) {
        (Some(column), _) => column.as_str().parse::<usize>().ok()?.saturating_sub(1),
        (_, Some((echo, caret))) => indent + caret.len().saturating_sub(echo.len()),
        _ => indent,
    };
    let start = text.floor_char_boundary(column);
    let after = text[start..].trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let word = line.start as usize + start..line.end as usize - after.len();
    Some(Span::new(code.source, word))
}
