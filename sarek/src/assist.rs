//! What an editor asks while the user types: completions, help, and whether a cell is finished.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::check::{self, ModuleReader, Sight, Survey};
use crate::globals::{Globals, Meaning};
use crate::namespace::{is_constructor, last_part, module_of};
use crate::source::SourceId;
use crate::syntax::ast::{Item, Module, ModuleBody};
use crate::syntax::lexer::{KEYWORDS, Token, continues_name, tokenize};
use crate::types::{Head, Type};
use crate::{Name, ScalarType, builtins, slips, syntax};

pub use crate::slips::is_sarek;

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
    pub modules: ModuleReader<'a>,
}

fn holds(item: &Item, at: u32) -> bool {
    match item {
        Item::Module(Module { body: ModuleBody::Items(items), .. }) => items.iter().any(|own| holds(own, at)),
        Item::Need(..) => false,
        _ => (item.span().start..=item.span().end).contains(&at),
    }
}

fn kind_of(ty: &Type) -> &'static str {
    if matches!(ty, Type::Compound(Head::Function | Head::Kernel, _)) { "function" } else { "instance" }
}

/// Those of a module, or else of the notebook.
fn add_definitions(module: Option<&str>, globals: &Globals, add: &mut impl FnMut(&str, &'static str, String)) {
    for (name, entry) in globals.entries.iter().filter(|(name, _)| module_of(name) == module) {
        let ty = entry.checked.as_ref().map(|definition| &definition.ty);
        add(last_part(name), ty.map_or("function", kind_of), ty.map(Type::to_string).unwrap_or_default());
    }
}

fn add_members(module: &str, globals: &Globals, add: &mut impl FnMut(&str, &'static str, String)) {
    let is_own = |name: &&str| module_of(name) == Some(module);
    builtins::members(module).for_each(|(name, own)| add(name, "function", own.signature));
    globals
        .modules
        .keys()
        .map(|name| &**name)
        .filter(is_own)
        .for_each(|own| add(last_part(own), "module", String::new()));
    for name in globals.type_names().filter(is_own) {
        add(last_part(name), "class", String::new());
        let variant = globals.type_named(name).and_then(Type::declared).filter(|own| own.is_variant);
        variant.iter().flat_map(|own| &own.members).for_each(|own| add(&own.name, "class", name.into()));
    }
    add_definitions(Some(module), globals, add);
}

impl<'a> Code<'a> {
    fn word_at(self, cursor: usize) -> Range<usize> {
        let after = self.text[cursor..].trim_start_matches(continues_name);
        self.start + self.text[self.start..cursor].trim_end_matches(continues_name).len()..self.text.len() - after.len()
    }

    /// The `Math.Float32` before a word.
    fn module_before(&self, word: usize) -> Option<&str> {
        let before = self.text[self.start..word].strip_suffix('.')?;
        let path = &before[before.trim_end_matches(|c| continues_name(c) || c == '.').len()..];
        path.starts_with(char::is_uppercase).then_some(path).filter(|path| is_constructor(path))
    }

    /// The name that starts the call whose next argument would be at `end`.
    fn callee_before(self, end: usize) -> Option<Name> {
        let (mut callee, mut depth) = (None, 0);
        for lexeme in tokenize(SourceId::DRAFT, &self.text[..end], self.start, &mut vec![]).into_iter().rev() {
            match lexeme.token {
                Token::Symbol(")" | "]" | "|]" | "}") => depth += 1,
                Token::Symbol("(" | ".(" | "[" | "[|" | "{") if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                Token::Name(name) => callee = Some(name),
                Token::Literal(_) | Token::Text(_) | Token::Label(_) | Token::Symbol(":" | ".") | Token::End => {}
                _ => break,
            }
            if depth == 0 && lexeme.indent == Some(0) {
                break;
            }
        }
        callee
    }

    /// The labels of that call, with their types.
    fn labels_at(self, end: usize, globals: &Globals) -> Option<Vec<(String, String)>> {
        let name = globals.namespace.find_value(&self.callee_before(end)?, globals);
        Some(match globals.get(&name).filter(|own| own.ty.parts(Head::Function).is_some()) {
            Some(own) => own.ty.labels().map(|(label, ty)| (label.name.to_string(), ty.to_string())).collect(),
            None => builtins::spelled(&name)?
                .builtin
                .all_labels()
                .map(|(own, ty)| (own.to_string(), ty.to_string()))
                .collect(),
        })
    }

    /// Checks the cell up to the phrase that holds `word`: that whole phrase if it parses, else as far as the word.
    fn survey(self, globals: &Globals, word: &Range<usize>) -> Survey<'a> {
        let mut survey = Survey::new(globals, Some(word.start as u32), self.modules);
        let holds_word = |item: &Item| holds(item, word.start as u32);
        let (mut items, _) = syntax::parse(SourceId::DRAFT, self.text, self.start);
        if !items.iter().any(holds_word) {
            items = syntax::parse_unfinished(SourceId::DRAFT, &self.text[..word.end], self.start);
        }
        survey.phrases(&items);
        survey
    }

    pub fn complete(self, globals: &Globals, cursor: usize) -> Completions {
        let word = self.word_at(cursor);
        let text = [&self.text[..word.start], PLACEHOLDER, &self.text[word.end..]].concat();
        let before = &self.text[self.start..word.start];
        let mut found: BTreeMap<String, (&str, String)> = BTreeMap::new();
        let mut add = |name: &str, kind, signature: String| drop(found.insert(name.into(), (kind, signature)));
        let draft = Code { text: &text, ..self };
        let mut survey = draft.survey(globals, &(word.start..word.start + PLACEHOLDER.len()));
        if before.ends_with('~')
            && let Some(labels) = self.labels_at(word.start - 1, &survey.globals)
        {
            labels.into_iter().for_each(|(label, ty)| add(&label, "param", ty));
        } else if before.ends_with('~') {
            builtins::all().flat_map(|own| own.all_labels()).for_each(|(label, _)| add(label, "param", String::new()));
            let functions = survey.globals.entries.values().filter_map(|entry| entry.checked.as_ref());
            functions.flat_map(|own| own.ty.labels()).for_each(|(label, ty)| add(label.name, "param", ty.to_string()));
        } else if let Some(path) = self.module_before(word.start) {
            survey.read_module(&path.split('.').next().unwrap_or(path).into());
            let module = survey.globals.namespace.find_module(path, &survey.globals);
            module.into_iter().for_each(|module| add_members(&module, &survey.globals, &mut add));
        } else {
            match survey.sight.take() {
                Some(Sight::Field(_, Type::Declared(record))) => {
                    record.members.iter().for_each(|own| add(&own.name, "property", own.ty.to_string()));
                }
                _ if before
                    .strip_suffix('.')
                    .is_some_and(|own| own.ends_with(|c| continues_name(c) || c == ')' || c == '}')) =>
                {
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
            .chain(["unit", "string", "list", "vector", "array", "tile"]);
        types.for_each(|name| add(name, "class", String::new()));
        for builtin in builtins::all().filter(|own| !own.is_internal() && own.name.starts_with(char::is_alphabetic)) {
            add(builtin.name, if builtin.arity() > 0 { "function" } else { "instance" }, builtin.signature.into());
        }
        for variant in globals.types().filter_map(Type::declared).filter(|own| own.is_variant) {
            variant.members.iter().for_each(|own| add(&own.name, "class", variant.name.to_string()));
        }
        globals.modules.keys().for_each(|name| add(name, "module", String::new()));
        add_definitions(None, globals, add);
        globals.namespace.unprefixed().for_each(|module| add_members(module, globals, add));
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
        let mut survey = self.survey(globals, &word);
        if self.text[self.start..word.start].ends_with('~') {
            let (_, ty) =
                self.labels_at(word.start - 1, &survey.globals)?.into_iter().find(|(label, _)| label == name)?;
            let callee = help(&mut survey.globals, &self.callee_before(word.start - 1)?)?;
            return Some(format!("~{name} : {ty}\nA label of {callee}"));
        } else if let Some(path) = self.module_before(word.start) {
            survey.read_module(&path.split('.').next().unwrap_or(path).into());
            return help(&mut survey.globals, &format!("{path}.{name}"));
        }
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
fn help(globals: &mut Globals, name: &str) -> Option<String> {
    let name = &globals.namespace.find_value(&Name::from(name), globals);
    if let Some(definition) = check::current(name, globals) {
        let what = match &definition.meaning {
            Meaning::Function(lambda) => {
                let labels = definition.ty.labels().map(|(label, _)| format!("~{}:…", label.name));
                let unlabelled = lambda.parameters.iter().skip(definition.ty.labels().count());
                let names: Vec<_> =
                    labels.chain(unlabelled.map(|(own, _)| own.name().map_or("_", |name| name).into())).collect();
                format!("Used as `{}{name} {}`.", if lambda.is_kernel { "run " } else { "" }, names.join(" "))
            }
            _ => "A top-level value.".into(),
        };
        return Some(format!("{name} : {}\n{what}", definition.shown_type()));
    }
    let declared =
        globals.namespace.find_type(name, globals).or(globals.namespace.owners(name, globals).first().copied());
    let declared = declared.map(|ty| ty.declared().map_or(format!("type {name} = {ty}"), |own| own.to_string()));
    builtin_help(name).or(declared).or_else(|| module_help(name, globals)).or_else(|| slips::keyword_help(name))
}

/// As `help`, for a name that may be in a module whose file has not been read, or has been edited.
pub fn help_with_modules(globals: &mut Globals, name: &str, modules: ModuleReader) -> Option<String> {
    let Some(root) = name.split('.').next().filter(|root| is_constructor(root)) else { return help(globals, name) };
    let mut survey = Survey::new(globals, None, modules);
    survey.read_module(&root.into());
    help(&mut survey.globals, name)
}

fn module_help(path: &str, globals: &Globals) -> Option<String> {
    let (module, mut members) = (globals.namespace.find_module(path, globals)?, BTreeMap::new());
    add_members(&module, globals, &mut |name, _, ty| drop(members.insert(name.to_string(), ty)));
    let lines = members
        .iter()
        .map(|(name, ty)| if ty.is_empty() { format!("\n  {name}") } else { format!("\n  {name} : {ty}") });
    Some(format!("module {module}{}", lines.collect::<String>()))
}
