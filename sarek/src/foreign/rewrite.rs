//! Writes the text that NVRTC compiles. Every token that is kept stays at its line and column.

use std::collections::BTreeSet;
use std::ops::Range;

use super::preprocess::{Directive, Unit};
use super::selection::Selection;
use super::tokens::Token;
use super::{confirm, supplied};

/// The bytes of each file that some tokens cover.
fn stretches<'t>(tokens: &'t [Token]) -> impl Iterator<Item = (usize, Range<usize>)> + 't {
    tokens.chunk_by(|a, b| a.file == b.file).map(|own| (own[0].file, own[0].place.start..own[own.len() - 1].place.end))
}

struct Writer<'w, 'a> {
    unit: &'w Unit<'a>,
    words: &'w BTreeSet<&'a str>,
    /// For each byte of each file.
    is_dropped: Vec<Vec<bool>>,
    out: String,
}

pub(super) fn device_code(unit: &Unit, selection: &Selection) -> String {
    let mut is_dropped: Vec<_> = unit.files.iter().map(|file| vec![false; file.text.len()]).collect();
    for (file, is_dropped) in unit.files.iter().zip(&mut is_dropped).filter(|_| !selection.skipped.is_empty()) {
        file.idle_branches.iter().for_each(|range| is_dropped[range.clone()].fill(true));
    }
    // One use of a macro may make both kinds of code, and then it stays.
    for (parts, drops) in [(&selection.dropped, true), (&selection.kept, false)] {
        parts.iter().flat_map(|own| stretches(own)).for_each(|(file, range)| is_dropped[file][range].fill(drops));
    }
    let mut writer = Writer { unit, words: &selection.words, is_dropped, out: prelude(unit, selection) };
    writer.file(0, unit.code.start as usize);
    writer.out
}

fn prelude(unit: &Unit, Selection { kept, words, declared, .. }: &Selection) -> String {
    let triples = kept.iter().flat_map(|own| own.array_windows());
    let members: BTreeSet<_> =
        triples.filter(|[a, b, _]| (a.text, b.text) == ("std", "::")).map(|own| own[2].text).collect();
    let is_of_cuda_std = |(_, own): &(_, Directive)| matches!(own, Directive::IncludeOther { name, .. } if supplied::is_of_cuda_std(name));
    let has_cuda_std = unit.files.iter().flat_map(|file| &file.directives).any(is_of_cuda_std)
        || members.iter().any(|own| supplied::is_in_cuda_std(own));
    let plain = words
        .iter()
        .filter(|word| !declared.contains(*word))
        .filter_map(|word| supplied::definition(word, has_cuda_std));
    let in_std = members.into_iter().filter_map(|own| supplied::definition_in_std(own, has_cuda_std));
    [confirm::PARAMETERS, "namespace std {}\n"].map(String::from).into_iter().chain(plain).chain(in_std).collect()
}

impl Writer<'_, '_> {
    fn file(&mut self, number: usize, mut at: usize) {
        let file = &self.unit.files[number];
        let name =
            if number == 0 { "kernel.cu".into() } else { file.path.to_string_lossy().replace(['"', '\\', '\n'], "?") };
        let (mut line, mut counted) = (1, 0);
        let mut mark_at = |at: usize| {
            line += file.text[std::mem::replace(&mut counted, at)..at].matches('\n').count();
            format!("\n#line {line} \"{name}\"\n")
        };
        self.out += &mark_at(at);
        for (range, directive) in &file.directives {
            self.copy(number, at..range.start, None);
            at = range.end;
            let is_dropped = match directive {
                Directive::Include(included) => {
                    self.file(*included, 0);
                    self.out += &mark_at(at);
                    continue;
                }
                Directive::IncludeOther { name, .. } => {
                    supplied::sign_of_use(name).is_none_or(|sign| !self.words.iter().any(|word| word.starts_with(sign)))
                }
                Directive::Pragma => self.is_dropped[number][range.start],
                Directive::Spent => true,
                Directive::Error { is_about_the_host } => *is_about_the_host,
                Directive::Other => false,
            };
            self.copy(number, range.clone(), Some(is_dropped));
        }
        self.copy(number, at..file.text.len(), None);
        self.out += "\n\n";
    }

    fn copy(&mut self, file: usize, range: Range<usize>, is_dropped: Option<bool>) {
        for (offset, own) in self.unit.files[file].text[range.clone()].char_indices() {
            let is_dropped = is_dropped.unwrap_or(self.is_dropped[file][range.start + offset]) || own == '\u{feff}';
            self.out.push(if is_dropped && own != '\n' { ' ' } else { own });
        }
    }
}
