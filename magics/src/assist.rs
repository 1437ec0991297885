//! Completion and help in a cell that starts with a magic.

use clap::CommandFactory;
use sarek::assist::{Candidate, Code, Completeness, Completions};

use crate::Flags;
use crate::bench::BenchArguments;
use crate::notebook::{MAGICS, Notebook, is_blank};

/// What holds a place in a cell.
enum Context<'a> {
    /// A magic's own line, which starts here.
    Magic(usize),
    Sarek(Code<'a>),
    /// The caller's own language, from here on.
    Plain(usize),
    C,
}

fn context(text: &str, cursor: usize) -> Context<'_> {
    let mut at = 0;
    loop {
        let rest = text[at..].trim_start_matches(is_blank);
        let (start, line) = (text.len() - rest.len(), rest.lines().next().unwrap_or_default());
        let (name, end) = (line.split_whitespace().next().unwrap_or_default(), start + line.len());
        match name {
            _ if !name.starts_with('%') || cursor < start => return Context::Plain(at),
            "%sarek" if (start + name.len() + 1..=end).contains(&cursor) => {
                return Context::Sarek(Code { text: &text[..end], start: start + name.len() });
            }
            "%time" if cursor > start + name.len() => at = start + name.len(),
            _ if cursor <= end => return Context::Magic(start),
            "%%sarek" | "%%bench" => return Context::Sarek(Code { text, start: end }),
            "%%cuda" | "%%opencl" => return Context::C,
            _ => at = end,
        }
    }
}

/// An answer, or the byte from which the cell is in the caller's own language.
pub type Assisted<T> = Result<T, usize>;

impl Notebook {
    pub fn complete(&self, text: &str, cursor: usize) -> Assisted<Completions> {
        let (start, names): (_, Vec<String>) = match context(text, cursor) {
            Context::Plain(start) => return Err(start),
            Context::Sarek(code) => return Ok(code.complete(&self.globals, cursor)),
            Context::C => (cursor, vec![]),
            Context::Magic(line) => match text[line..cursor].rfind(' ') {
                None => (line, MAGICS.iter().map(|(name, _)| name.to_string()).collect()),
                Some(space) => {
                    let command =
                        if text[line..].starts_with("%%bench") { BenchArguments::command() } else { Flags::command() };
                    let flags = command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
                    (line + space + 1, flags.filter(|_| text[line..].starts_with("%%")).collect())
                }
            },
        };
        let matching = names.into_iter().filter(|name| name.starts_with(&text[start..cursor]));
        let candidates = matching.map(|text| Candidate { text, kind: "magic", signature: String::new() }).collect();
        Ok(Completions { range: start..cursor, candidates })
    }

    pub fn inspect(&mut self, text: &str, cursor: usize) -> Assisted<Option<String>> {
        Ok(match context(text, cursor) {
            Context::Plain(start) => return Err(start),
            Context::Sarek(code) => code.inspect(&self.globals, cursor),
            Context::Magic(line) => text[line..].split_whitespace().next().and_then(|name| self.help(name)),
            Context::C => None,
        })
    }

    /// For `name?`.
    pub fn help(&mut self, name: &str) -> Option<String> {
        let magic = MAGICS.iter().find(|(own, _)| *own == name).map(|(name, help)| format!("{name}\n{help}"));
        magic.or_else(|| sarek::assist::help(&mut self.globals, name))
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

/// The name in `name?` or `?name`.
pub fn question(text: &str) -> Option<&str> {
    let text = text.trim_matches(is_blank);
    let name = text.trim_matches('?');
    (name.len() < text.len() && !name.is_empty() && !name.contains(char::is_whitespace)).then_some(name)
}
