//! Follows a source's conditions and the user's headers, and gives the tokens that the compiler will see.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use typed_arena::Arena;

use super::constant::evaluate;
use super::macros::Macros;
use super::tokens::{Token, has, lex};
use super::{Files, Settings};
use crate::print::Dialect;
use crate::{Diagnostic, Span};

const DEEPEST_INCLUSION: usize = 100;
const MOST_BYTES_INCLUDED: usize = 64 << 20;
const MOST_INCLUSIONS: usize = 1 << 14;

/// A cell or a file, with its headers.
pub(super) struct Unit<'a> {
    pub code: Span,
    pub tokens: Vec<Token<'a>>,
    pub files: Vec<File<'a>>,
    /// The words in branches that spoc has passed over, but that the compiler might take.
    pub doubtful: HashSet<&'a str>,
}

pub(super) struct File<'a> {
    pub path: PathBuf,
    pub text: &'a str,
    pub directives: Vec<(Range<usize>, Directive<'a>)>,
    /// The branches that spoc has passed over, and that hold nothing for a device. The compiler might take one.
    pub idle_branches: Vec<Range<usize>>,
    /// The `#include` in the cell that leads to it.
    included_at: Option<Range<usize>>,
}

pub(super) enum Directive<'a> {
    /// An `#include` of one of the user's headers, with its place among the files.
    Include(usize),
    /// An `#include` of something that is in none of the user's folders.
    IncludeOther {
        name: &'a str,
        is_quoted: bool,
        is_active: bool,
    },
    /// `#pragma once`, and an `#include` that it has made idle.
    Spent,
    /// One that depends on the host's compiler or system says nothing of device code.
    Error {
        is_about_the_host: bool,
    },
    /// It belongs to the code around it.
    Pragma,
    Other,
}

impl Unit<'_> {
    /// For tokens from a header, this is its `#include`.
    pub fn span(&self, first: &Token, last: &Token) -> Span {
        let [first, last] = [first, last].map(|own| self.files[own.file].included_at.as_ref().unwrap_or(&own.place));
        Span::new(self.code.source, first.start..last.end.max(first.end))
    }
}

/// How the names start of macros that a host's compiler defines, and NVRTC does not.
const OF_THE_HOST: &[&str] = &["__linux", "__unix", "__GNUC", "__NVCC", "__x86", "_WIN", "CUDA"];

struct Branch {
    is_taken: bool,
    /// Whether this one or an earlier one has been.
    was_taken: bool,
    is_doubtful: bool,
    is_about_the_host: bool,
}

struct Preprocessor<'a, 's> {
    unit: Unit<'a>,
    settings: &'s Settings,
    read: Files<'s>,
    texts: &'a Arena<String>,
    macros: Macros<'a>,
    branches: Vec<Branch>,
    /// The files that have said `#pragma once`.
    once: HashSet<&'a str>,
    bytes_included: usize,
}

/// A condition that cannot be read is taken to hold. `texts` keeps the headers.
pub(super) fn preprocess<'a>(
    text: &'a str,
    code: Span,
    settings: &Settings,
    read: Files,
    texts: &'a Arena<String>,
) -> Result<Unit<'a>, Diagnostic> {
    let predefined: &[&str] = match settings.dialect {
        Dialect::Cuda => &["__CUDACC__", "__CUDACC_RTC__", "__CUDA_ARCH__", "__CUDACC_VER_MAJOR__", "__cplusplus"],
        Dialect::OpenCl => &["__OPENCL_VERSION__", "cl_khr_fp64"],
    };
    let mut macros = Macros::new(predefined, texts);
    for define in &settings.defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        if let [name, body @ ..] = &lex(texts.alloc(format!("{name} {value}")), 0, 0)[..] {
            macros.define(name, body);
        }
    }
    let (path, text) = (settings.folder.join("kernel"), &text[..code.end as usize]);
    let files = vec![File { path, text, directives: vec![], idle_branches: vec![], included_at: None }];
    let unit = Unit { code, tokens: vec![], files, doubtful: HashSet::new() };
    let (branches, once, bytes_included) = Default::default();
    let mut state = Preprocessor { unit, settings, read, texts, macros, branches, once, bytes_included };
    state.file(0, code.start as usize, 0).map(|()| state.unit)
}

impl<'a> Preprocessor<'a, '_> {
    fn is_active(&self) -> bool {
        self.branches.last().is_none_or(|own| own.is_taken)
    }

    fn file(&mut self, file: usize, start: usize, depth: usize) -> Result<(), Diagnostic> {
        let (mut code, mut passed_over) = (vec![], vec![]);
        for line in lex(self.unit.files[file].text, file, start).chunk_by(|_, next| !next.starts_a_line) {
            if !self.is_active() {
                let tokens = self.macros.expanded(line);
                let is_doubtful = self.branches.last().is_some_and(|own| own.is_doubtful);
                self.unit.doubtful.extend(tokens.iter().map(|token| token.text).filter(|_| is_doubtful));
                passed_over.extend(tokens);
            }
            match line {
                [hash, name, rest @ ..] if hash.text == "#" => {
                    self.unit.tokens.extend(self.macros.expanded(&std::mem::take(&mut code)));
                    let whole =
                        Token { place: hash.place.start..rest.last().unwrap_or(name).place.end, ..hash.clone() };
                    let directive = match name.text {
                        "include" => self.include(&whole, rest, depth)?,
                        other => self.directive(other, rest),
                    };
                    self.unit.files[file].directives.push((whole.place, directive));
                    if self.is_active() {
                        self.pass_over(&std::mem::take(&mut passed_over));
                    }
                }
                _ if self.is_active() => code.extend_from_slice(line),
                _ => {}
            }
        }
        self.unit.tokens.extend(self.macros.expanded(&code));
        Ok(())
    }

    fn pass_over(&mut self, tokens: &[Token<'a>]) {
        let [first, .., last] = tokens else { return };
        if !has(tokens, &["__device__", "__global__", "__constant__", "constexpr", "typedef", "using", "namespace"]) {
            self.unit.files[first.file].idle_branches.push(first.place.start..last.place.end);
        }
    }

    fn header_name(&mut self, rest: &[Token<'a>]) -> Option<(&'a str, bool)> {
        match rest.first()? {
            open if open.text == "<" => Some((
                self.unit.files[open.file].text[open.place.end..rest.last()?.place.end].split_once('>')?.0,
                false,
            )),
            _ => Some((self.macros.expanded(rest).first()?.text.strip_prefix('"')?.strip_suffix('"')?, true)),
        }
    }

    fn include(&mut self, line: &Token, rest: &[Token<'a>], depth: usize) -> Result<Directive<'a>, Diagnostic> {
        let Some((name, is_quoted)) = self.header_name(rest) else { return Ok(Directive::Other) };
        let beside = self.unit.files[line.file].path.parent().filter(|_| is_quoted);
        let folders = beside.into_iter().chain(self.settings.all_folders().map(PathBuf::as_path));
        let found = folders.map(|own: &Path| own.join(name)).find_map(|path| Some(((self.read)(&path)?, path)));
        let (text, path) = match found {
            None => return Ok(Directive::IncludeOther { name, is_quoted, is_active: self.is_active() }),
            Some(_) if !self.is_active() => return Ok(Directive::Other),
            Some((text, _)) if self.once.contains(&*text) => return Ok(Directive::Spent),
            Some(found) => found,
        };
        let (span, file) = (self.unit.span(line, line), self.unit.files.len());
        self.bytes_included += text.len();
        if depth >= DEEPEST_INCLUSION {
            let error =
                Diagnostic::error(span, format!("headers include each other more than {DEEPEST_INCLUSION} deep"));
            return Err(error.note(format!("`{name}` may need `#pragma once`")));
        } else if self.bytes_included > MOST_BYTES_INCLUDED || file > MOST_INCLUSIONS {
            let limits = format!("{MOST_INCLUSIONS} headers or {} MiB", MOST_BYTES_INCLUDED >> 20);
            return Err(Diagnostic::error(span, format!("this includes more than {limits}, which is the limit")));
        }
        let included_at = Some(span.start as usize..span.end as usize);
        self.unit.files.push(File {
            path,
            text: self.texts.alloc(text),
            directives: vec![],
            idle_branches: vec![],
            included_at,
        });
        self.file(file, 0, depth + 1).map(|()| Directive::Include(file))
    }

    /// Gives `None` if it cannot be read.
    fn condition(&mut self, mut rest: &[Token<'a>]) -> Option<bool> {
        let mut tokens = vec![];
        while let Some(token) = rest.split_off_first() {
            let mut text = token.text;
            if text == "defined" {
                let length = if rest.first()?.text == "(" { 3 } else { 1 };
                text = if self.macros.has(rest.split_off(..length)?[length / 2].text) { "1" } else { "0" };
            }
            tokens.push(Token { text, ..token.clone() });
        }
        // The compiler's own macros are versions, taken to be recent.
        let tokens = self.macros.expanded(&tokens);
        evaluate(&tokens, &|name| Some(if self.macros.has(name) { 1 << 30 } else { 0 })).map(|own| own != 0)
    }

    fn directive(&mut self, directive: &str, rest: &[Token<'a>]) -> Directive<'a> {
        let known = match (directive, rest) {
            ("ifdef", [name]) => Some(self.macros.has(name.text)),
            ("ifndef", [name]) => Some(!self.macros.has(name.text)),
            ("if" | "elif", _) => self.condition(rest),
            _ => Some(true),
        };
        let (holds, is_active) = (known.unwrap_or(true), self.is_active());
        let is_doubtful = known.is_none() || rest.iter().any(|token| token.text.contains("CUDA"));
        let is_about_the_host = rest.iter().any(|token| OF_THE_HOST.iter().any(|own| token.text.starts_with(own)));
        match (directive, rest) {
            ("if" | "ifdef" | "ifndef", _) => {
                let is_doubtful = is_doubtful || self.branches.last().is_some_and(|own| own.is_doubtful && !is_active);
                self.branches.push(Branch {
                    is_taken: is_active && holds,
                    was_taken: !is_active || holds,
                    is_doubtful,
                    is_about_the_host,
                });
            }
            ("elif" | "else", _) if let Some(own) = self.branches.last_mut() => {
                (own.is_taken, own.was_taken) = (holds && !own.was_taken, holds || own.was_taken);
                own.is_doubtful |= is_doubtful;
                own.is_about_the_host |= is_about_the_host;
            }
            ("endif", _) => drop(self.branches.pop()),
            ("define", [name, body @ ..]) if is_active => self.macros.define(name, body),
            ("undef", [name]) if is_active => self.macros.undefine(name.text),
            ("pragma", [word]) if word.text == "once" && is_active => {
                self.once.insert(self.unit.files[word.file].text);
                return Directive::Spent;
            }
            ("pragma", _) => return Directive::Pragma,
            ("error", _) => {
                return Directive::Error { is_about_the_host: self.branches.iter().any(|own| own.is_about_the_host) };
            }
            _ => {}
        }
        Directive::Other
    }
}
