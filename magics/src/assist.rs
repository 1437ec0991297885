//! Completion and help in a cell that starts with a magic.

use clap::CommandFactory;
use sarek::assist::{Candidate, Code, Completeness, Completions};

use crate::bench::BenchArguments;
use crate::cluster;
use crate::flags::{Flags, FlagsOfC};
use crate::magic::{MAGICS, is_blank, question};
use crate::notebook::Notebook;

/// The kind of text that the cursor is in.
enum Context<'a> {
    /// A magic's own line, which starts at this byte.
    Magic(usize),
    Sarek(Code<'a>),
    /// The caller's own language, which starts at this byte.
    Plain(usize),
    C,
}

fn context(text: &str, cursor: usize) -> Context<'_> {
    let (mut at, code) = (0, |text, start| Code { text, start, modules: &|_| None });
    loop {
        let rest = text[at..].trim_start_matches(is_blank);
        let (start, line) = (text.len() - rest.len(), rest.lines().next().unwrap_or_default());
        let (name, end) = (line.split_whitespace().next().unwrap_or_default(), start + line.len());
        match name {
            _ if !name.starts_with('%') || cursor < start => return Context::Plain(at),
            "%sarek" if (start + name.len() + 1..=end).contains(&cursor) => {
                return Context::Sarek(code(&text[..end], start + name.len()));
            }
            "%time" if cursor > start + name.len() => at = start + name.len(),
            _ if cursor <= end => return Context::Magic(start),
            "%%sarek" | "%%bench" => return Context::Sarek(code(text, end)),
            "%%cuda" | "%%opencl" => return Context::C,
            _ => at = end,
        }
    }
}

/// Either an answer, or the byte at which the caller's own language starts, in which case the caller must answer.
pub type Assisted<T> = Result<T, usize>;

impl Notebook {
    pub fn complete(&mut self, text: &str, cursor: usize) -> Assisted<Completions> {
        let (start, names): (_, Vec<String>) = match context(text, cursor) {
            Context::Plain(start) => return Err(start),
            Context::Sarek(code) => {
                let state = &self.engine.state;
                return Ok(
                    Code { modules: &|name| state.config.module_text(name), ..code }.complete(&state.globals, cursor)
                );
            }
            Context::C => (cursor, vec![]),
            Context::Magic(line) => match text[line..cursor].rfind(' ') {
                None => (line, MAGICS.iter().map(|(name, _)| name.to_string()).collect()),
                Some(space) => (line + space + 1, self.next_words(&text[line..line + space])),
            },
        };
        let matching = names.into_iter().filter(|name| name.starts_with(&text[start..cursor]));
        let candidates = matching.map(|text| Candidate { text, kind: "magic", signature: String::new() }).collect();
        Ok(Completions { range: start..cursor, candidates })
    }

    /// What may follow the start of a magic's line.
    fn next_words(&mut self, before: &str) -> Vec<String> {
        let words: Vec<_> = before.split_whitespace().collect();
        let mut command = match words[0] {
            "%%bench" => BenchArguments::command(),
            "%%sarek" => Flags::command(),
            "%%cuda" | "%%opencl" => FlagsOfC::command(),
            "%cluster" => cluster::Arguments::command(),
            _ => clap::Command::default(),
        };
        if let ["%device" | "%devices"] | [.., "--device" | "--devices" | "--on"] = words[..] {
            let devices = self.engine.state.runtime.catalogue.all().unwrap_or_default();
            return devices.iter().map(|device| device.selector()).collect();
        }
        command = words.get(1).and_then(|word| command.find_subcommand(word).cloned()).unwrap_or(command);
        let spelled = |flag: &clap::Arg| Some(format!("--{}", flag.get_long()?));
        let is_last = |flag: &&clap::Arg| spelled(flag).as_deref() == words.last().copied();
        match command.get_arguments().find(is_last).filter(|flag| flag.get_action().takes_values()) {
            Some(flag) => flag.get_possible_values().iter().map(|value| value.get_name().into()).collect(),
            None => command
                .get_subcommands()
                .map(|own| own.get_name().into())
                .chain(command.get_arguments().filter_map(spelled))
                .collect(),
        }
    }

    pub fn inspect(&mut self, text: &str, cursor: usize) -> Assisted<Option<String>> {
        Ok(match context(text, cursor) {
            Context::Plain(start) => return Err(start),
            Context::Sarek(code) => {
                let state = &self.engine.state;
                Code { modules: &|name| state.config.module_text(name), ..code }.inspect(&state.globals, cursor)
            }
            Context::Magic(line) => text[line..].split_whitespace().next().and_then(|name| self.help(name)),
            Context::C => None,
        })
    }
}

pub fn completeness(text: &str) -> Assisted<Completeness> {
    let whole_if = |is_whole| if is_whole { Completeness::Complete } else { Completeness::Incomplete };
    Ok(match context(text, text.trim_end().len()) {
        Context::Plain(start) => return Err(start),
        Context::Sarek(code) if question(&code.text[code.start..]).is_some() => Completeness::Complete,
        Context::Sarek(code) => code.completeness(),
        Context::Magic(line) => whole_if(!text[line..].starts_with("%%") || question(text).is_some()),
        Context::C => whole_if(text.contains('}') && text.matches('{').count() <= text.matches('}').count()),
    })
}
