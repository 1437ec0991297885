//! What an editor asks while the user types: completions, help, and whether a cell is finished.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::check::{self, Sight, Survey};
use crate::globals::{Globals, Meaning};
use crate::source::SourceId;
use crate::syntax::ast::Item;
use crate::syntax::lexer::{KEYWORDS, Token, continues_name, tokenize};
use crate::types::{Head, Type};
use crate::{Name, ScalarType, builtins, syntax};

/// Stands at the cursor, so that there is a name to look for even where none is typed yet.
const PLACEHOLDER: &str = "cursor'";

#[derive(Debug, Default)]
pub struct Completions {
    /// The bytes that a candidate replaces.
    pub range: Range<usize>,
    pub candidates: Vec<Candidate>,
}

#[derive(Debug)]
pub struct Candidate {
    pub text: String,
    /// As Jupyter's front ends name them: `function`, `instance`, `keyword`.
    pub kind: &'static str,
    pub signature: String,
}

#[derive(Debug, PartialEq)]
pub enum Completeness {
    Complete,
    Incomplete,
    Invalid,
}

/// Sarek code is `text[start..]`.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Code<'_> {
    fn word_at(self, cursor: usize) -> Range<usize> {
        let after = self.text[cursor..].trim_start_matches(continues_name);
        self.start + self.text[self.start..cursor].trim_end_matches(continues_name).len()..self.text.len() - after.len()
    }

    /// The `Math.Float32` before a word.
    fn module_before(&self, word: usize) -> Option<&str> {
        let before = self.text[self.start..word].strip_suffix('.')?;
        let path = &before[before.trim_end_matches(|c| continues_name(c) || c == '.').len()..];
        (builtins::OWN_MODULES.contains(&path) || builtins::is_module(path)).then_some(path)
    }

    /// Checks the cell up to the phrase that holds `word`: that whole phrase if it parses, else as far as the word.
    fn survey(self, globals: &Globals, word: &Range<usize>) -> Survey {
        let mut survey = Survey::new(globals, Some(word.start as u32));
        let holds_word = |item: &Item| (item.span().start..=item.span().end).contains(&(word.start as u32));
        let (mut items, _) = syntax::parse(SourceId::DRAFT, self.text, self.start);
        if !items.iter().any(holds_word) {
            items = syntax::parse_unfinished(SourceId::DRAFT, &self.text[..word.end], self.start);
        }
        for item in items.iter().take_while(|item| item.span().start as usize <= word.start) {
            survey.phrase(item);
        }
        survey
    }

    pub fn complete(self, globals: &Globals, cursor: usize) -> Completions {
        let word = self.word_at(cursor);
        let text = [&self.text[..word.start], PLACEHOLDER, &self.text[word.end..]].concat();
        let before = &self.text[self.start..word.start];
        let mut found: BTreeMap<String, (&str, String)> = BTreeMap::new();
        let mut add = |name: &str, kind, signature: String| drop(found.insert(name.into(), (kind, signature)));
        if before.ends_with('~') {
            builtins::all().flat_map(|own| own.all_labels()).for_each(|(label, _)| add(label, "param", String::new()));
        } else if let Some(module) = self.module_before(word.start) {
            builtins::members(module).for_each(|(name, own)| add(name, "function", own.signature));
        } else {
            let draft = Code { text: &text, ..self };
            let mut survey = draft.survey(globals, &(word.start..word.start + PLACEHOLDER.len()));
            match survey.sight.take() {
                Some(Sight::Field(_, Type::Declared(record))) => {
                    record.members.iter().for_each(|own| add(&own.name, "property", own.ty.to_string()));
                }
                _ if before.ends_with('.') => {
                    let records = survey.globals.types().filter_map(Type::declared).filter(|own| !own.is_variant);
                    records.flat_map(|own| &own.members).for_each(|own| add(&own.name, "property", own.ty.to_string()));
                }
                sight => draft.names(&survey.globals, sight, &mut add),
            }
        }
        let typed = &self.text[word.start..cursor];
        let matching = found.into_iter().filter(|(name, _)| name.starts_with(typed) && name != PLACEHOLDER);
        let candidates = matching.map(|(text, (kind, signature))| Candidate { text, kind, signature }).collect();
        Completions { range: word.start..cursor, candidates }
    }

    /// A later one hides an earlier one.
    fn names(self, globals: &Globals, sight: Option<Sight>, add: &mut impl FnMut(&str, &'static str, String)) {
        let kind_of = |ty: &Type| {
            if matches!(ty, Type::Compound(Head::Function | Head::Kernel, _)) { "function" } else { "instance" }
        };
        if !matches!(sight, Some(Sight::Value(_))) {
            // The code is too broken to say what is in scope, so any of its words may be.
            for lexeme in tokenize(SourceId::DRAFT, self.text, self.start, &mut vec![]) {
                if let Token::Name(name) = lexeme.token {
                    add(&name, "text", String::new());
                }
            }
        }
        KEYWORDS.iter().chain(&["true", "false"]).for_each(|word| add(word, "keyword", String::new()));
        let types = globals
            .type_names()
            .chain(ScalarType::ALL.map(ScalarType::name))
            .chain(["unit", "vector", "array", "tile"]);
        types.for_each(|name| add(name, "class", String::new()));
        for builtin in builtins::all().filter(|own| !own.is_internal() && own.name.starts_with(char::is_alphabetic)) {
            add(builtin.name, if builtin.arity() > 0 { "function" } else { "instance" }, builtin.signature.into());
        }
        for variant in globals.types().filter_map(Type::declared).filter(|own| own.is_variant) {
            variant.members.iter().for_each(|own| add(&own.name, "class", variant.name.to_string()));
        }
        for (name, entry) in &globals.entries {
            let ty = entry.checked.as_ref().map(|definition| &definition.ty);
            add(name, ty.map_or("function", kind_of), ty.map(Type::to_string).unwrap_or_default());
        }
        if let Some(Sight::Value(locals)) = sight {
            locals
                .iter()
                .filter(|(name, _)| &**name != crate::syntax::PIPED)
                .for_each(|(name, ty)| add(name, kind_of(ty), ty.to_string()));
        }
    }

    /// On the name at the cursor, or else the last one before it on its line.
    pub fn inspect(self, globals: &Globals, cursor: usize) -> Option<String> {
        let mut word = self.word_at(cursor);
        if word.is_empty() {
            word = self.word_at(self.start + self.text[self.start..cursor].trim_end_matches([' ', '(']).len());
        }
        let name = &self.text[word.clone()];
        if let Some(module) = self.module_before(word.start) {
            return builtin_help(&format!("{module}.{name}"));
        }
        let mut survey = self.survey(globals, &word);
        let own = match survey.sight.take() {
            Some(Sight::Value(locals)) => {
                locals.into_iter().rfind(|(own, _)| **own == *name).map(|(_, ty)| (ty, "A local name."))
            }
            Some(Sight::Binder(_, ty)) => Some((ty, "It is bound here.")),
            Some(Sight::Field(_, Type::Declared(own))) => {
                own.position(name).map(|at| (own.members[at].ty.clone(), "A field."))
            }
            Some(Sight::Field(_, Type::AnyRecord(_, demand))) => {
                demand.fields.iter().find(|own| *own.name == *name).map(|own| (own.ty.clone(), "A field."))
            }
            _ => None,
        };
        own.map(|(ty, what)| format!("{name} : {ty}\n{what}")).or_else(|| help(&mut survey.globals, name))
    }

    pub fn completeness(self) -> Completeness {
        let (items, mut errors) = syntax::parse(SourceId::DRAFT, self.text, self.start);
        errors.retain(|error| error.is_error());
        let last_token = tokenize(SourceId::DRAFT, self.text, self.start, &mut vec![]).pop();
        let end = last_token.map_or(0, |last| last.span.end);
        let wants_more = |error: &crate::Diagnostic| {
            error.message.ends_with("never closed") || error.labels.first().is_some_and(|place| place.span.start >= end)
        };
        match errors.first() {
            None if !items.is_empty() || end > 0 => Completeness::Complete,
            Some(first) if !wants_more(first) => Completeness::Invalid,
            _ => Completeness::Incomplete,
        }
    }
}

fn builtin_help(name: &str) -> Option<String> {
    let operator = || builtins::find(name.strip_suffix('.')?).map(builtins::Spelling::plain);
    let builtins::Spelling { builtin, signature, .. } = builtins::spelled(name).or_else(operator)?;
    let labels: String = builtin.all_labels().map(|(label, ty)| format!("~{label}:{ty} ")).collect();
    let help = if builtin.is_internal() { "One of SPOC's names." } else { builtin.help };
    Some(format!("{name} : {labels}{signature}\n{help}"))
}

/// The type of a top-level name, a built-in, a type or a constructor, and a line about it.
pub fn help(globals: &mut Globals, name: &str) -> Option<String> {
    if let Some(definition) = check::current(&Name::from(name), globals) {
        let what = match &definition.meaning {
            Meaning::Function(lambda) => {
                let names: Vec<_> =
                    lambda.parameters.iter().map(|(own, _)| own.name().map_or("_", |name| name)).collect();
                format!("Used as `{}{name} {}`.", if lambda.is_kernel { "run " } else { "" }, names.join(" "))
            }
            _ => "A top-level value.".into(),
        };
        return Some(format!("{name} : {}\n{what}", definition.shown_type()));
    }
    let declared = globals.type_named(name).or_else(|| globals.owners(name).next());
    builtin_help(name).or(declared.map(|ty| ty.declared().map_or(format!("type {name} = {ty}"), |own| own.to_string())))
}
