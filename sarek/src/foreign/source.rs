//! Reads a cell or a file of C, and gives its kernels with the text to compile.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use typed_arena::Arena;

use super::preprocess::preprocess;
use super::signature::{Found, kernels_in};
use super::{Entry, confirm, items, rewrite, selection};
use crate::ir::FloatMode;
use crate::print::Dialect;
use crate::types::{Member, Type};
use crate::{Diagnostic, Name, Span, limits};

/// Gives the text of a header, if there is one at that path.
pub type Files<'f> = &'f dyn Fn(&Path) -> Option<String>;

#[derive(Debug)]
pub struct Settings {
    pub dialect: Dialect,
    pub floats: FloatMode,
    /// Each is `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// That of the source, in which headers are looked for first.
    pub folder: PathBuf,
    pub more_folders: Vec<PathBuf>,
}

pub struct Source {
    pub found: Vec<Found>,
    /// What the compiler is to see. Its messages give the lines of the original.
    pub text: String,
    pub skipped: Skipped,
}

/// What has been left out, by name.
#[derive(Debug, Default)]
pub struct Skipped {
    pub functions: Vec<String>,
    pub headers: Vec<String>,
    /// Headers in quotes, which are in none of the folders.
    pub missing: Vec<String>,
    /// The kernels' variables on the device that the skipped functions name, and so probably fill.
    pub unset: Vec<String>,
}

impl Skipped {
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.headers.is_empty() && self.missing.is_empty()
    }
}

impl Settings {
    pub fn plain(dialect: Dialect, floats: FloatMode, folder: PathBuf) -> Settings {
        Settings { dialect, floats, defines: vec![], folder, more_folders: vec![] }
    }

    pub fn all_folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.folder].into_iter().chain(&self.more_folders)
    }
}

impl Source {
    /// `text` is all of the source that `code` is in. `record` gives the type for a struct's name and members.
    pub fn read(
        text: &str,
        code: Span,
        settings: &Rc<Settings>,
        files: Files,
        record: &mut dyn FnMut(Name, Vec<Member>) -> Type,
    ) -> Result<Source, Diagnostic> {
        let texts = Arena::new();
        let unit = preprocess(text, code, settings, files, &texts)?;
        let mut depth = 0_usize;
        for token in &unit.tokens {
            depth = depth.saturating_add_signed(token.nesting());
            if depth > limits::NESTING {
                let message = format!("this is nested more than {} deep, which is the limit", limits::NESTING);
                return Err(Diagnostic::error(unit.span(token, token), message));
            }
        }
        let items = items::items_in(&unit.tokens);
        let found = kernels_in(&unit, &items, settings, record, &texts);
        let entries: Vec<_> = found.iter().flatten().collect();
        let (text, skipped) = match settings.dialect {
            Dialect::OpenCl => {
                let lines_before = "\n".repeat(text[..code.start as usize].matches('\n').count());
                (lines_before + &confirm::within_kernels(text, code, &entries), Skipped::default())
            }
            Dialect::Cuda => {
                let paths =
                    entries.iter().flat_map(|entry| entry.path.split(|c: char| !c.is_alphanumeric() && c != '_'));
                let words: HashSet<&str> = paths.collect();
                let words = words.into_iter().map(|word| texts.alloc(word.into()).as_str()).collect::<Vec<_>>();
                let selection = selection::select(&unit, &items, &words);
                (rewrite::device_code(&unit, &selection) + &confirm::after_kernels(&entries), selection.skipped)
            }
        };
        Ok(Source { found, text, skipped })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.found.iter().flatten()
    }
}
