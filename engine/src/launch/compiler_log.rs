//! Turning a C compiler's log into errors that point into the user's source.

use std::sync::LazyLock;

use regex::Regex;
use sarek::foreign::misreading;
use sarek::{Diagnostic, Sources, Span};

const MOST_LOG_CHARS: usize = 4000;

/// Each note is added to the errors that contain one of its signs.
const NOTES: &[(&[&str], &str)] = &[
    (
        &["host function", "\"iostream\"", "\"vector\"", "\"cudaMalloc"],
        "keep only device code here; a `%%sarek` cell makes vectors and launches",
    ),
    (&["\"half\" is undefined", "\"__half\" is undefined", "half2\" is undefined"], "add `#include <cuda_fp16.h>`"),
    (&["bfloat16\" is undefined", "bfloat162\" is undefined"], "add `#include <cuda_bf16.h>`"),
    (
        &["file \"cuda_fp16.h", "file \"cuda_bf16.h"],
        "this NVRTC came without CUDA's headers; install spoc with its extra `[nvrtc]`, or `[nvrtc12]` for CUDA 12",
    ),
];

/// The patterns of an error in a log. The first is NVRTC's, which echoes the line with a caret under it. The second is
/// Clang's, and the third is PoCL's variant of Clang's.
static ERROR: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?m)^kernel\.cu\((?<line>\d+)\): (?:catastrophic )?error[^:]*: (?<text>.*)(?:\n(?<echo> *)\S.*\n(?<caret>\s*)\^)?",
        r"(?:\.cl|<\w+>):(?<line>\d+):(?<column>\d+): (?:fatal )?error: (?<text>.*)",
        r"error: .*\.cl:(?<line>\d+):(?<column>\d+)(?: <[^>]*>)?: (?<text>.*)",
    ]
    .map(|pattern| Regex::new(pattern).expect("the patterns are fixed"))
});

/// Returns the start of a log, short enough to quote in a note.
pub(crate) fn log_excerpt(log: &str) -> String {
    format!("{:.MOST_LOG_CHARS$}", log.trim())
}

/// Turns a log into at least one error. If the log names no line of `code`, the error quotes the log.
pub(crate) fn log_errors(log: &str, code: Span, sources: &Sources) -> Vec<Diagnostic> {
    let reported = || ERROR.iter().flat_map(|form| form.captures_iter(log));
    // spoc's assertions about the signatures are reported only if nothing else failed, because an error in the user's
    // code can hide an assertion or make one fail.
    let misread: Option<Vec<_>> = reported().map(|found| misreading(&found["text"], code)).collect();
    if let Some(misread) = misread.filter(|all| !all.is_empty()) {
        return misread;
    }
    let placed = reported().filter(|found| misreading(&found["text"], code).is_none()).filter_map(|found| {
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
        let error = Diagnostic::error(Span::new(code.source, word), found["text"].trim());
        let notes = NOTES.iter().filter(|(signs, _)| signs.iter().any(|sign| found["text"].contains(sign)));
        Some(notes.fold(error, |error, (_, note)| error.note(*note)))
    });
    let placed: Vec<_> = placed.collect();
    if placed.is_empty() {
        return vec![Diagnostic::error(code, "the compiler rejected this code").note(log_excerpt(log))];
    }
    placed
}
