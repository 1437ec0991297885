//! Checking phrases that will not run: for the errors after the first, and for what a cursor can see.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Checker, Phrase, anything, loaded_file};
use crate::globals::{Definition, Globals, Meaning};
use crate::namespace::{ModuleFile, Namespace, Origin};
use crate::source::SourceId;
use crate::syntax::ast::{Item, Module, ModuleBody, Mutability};
use crate::types::Type;
use crate::value::Value;
use crate::{Diagnostic, Name, Span, limits, syntax};

/// What the name at a cursor could be.
#[derive(Clone, Debug)]
pub enum Sight {
    /// The locals in scope, the innermost last.
    Value(Vec<(Name, Type)>),
    Binder(Name, Type),
    /// With the record's type.
    Field(Name, Type),
}

/// Gives the text of a module's file.
pub type ModuleReader<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A scratch copy of the top level, in which values have types but no contents.
pub struct Survey<'a> {
    pub globals: Globals,
    /// Names whose types are not to be trusted, since their definitions failed or use one that did.
    doubtful: HashSet<Name>,
    /// A byte offset.
    cursor: Option<u32>,
    pub sight: Option<Sight>,
    reader: ModuleReader<'a>,
    /// The modules whose files have been looked for.
    sought: HashSet<Name>,
}

impl<'a> Survey<'a> {
    pub fn new(globals: &Globals, cursor: Option<u32>, reader: ModuleReader<'a>) -> Survey<'a> {
        let (doubtful, sought) = Default::default();
        Survey { globals: globals.clone(), doubtful, cursor, sight: None, reader, sought }
    }

    /// Checks the phrases that start before the cursor, or all if there is none.
    pub fn phrases(&mut self, items: &[Item]) -> Vec<Diagnostic> {
        let cursor = self.cursor.unwrap_or(u32::MAX);
        let is_wanted = |item: &&Item| item.span().start <= cursor || matches!(item, Item::Need(..));
        items.iter().filter(is_wanted).flat_map(|item| self.phrase(item)).collect()
    }

    /// Checks a module's file, unless the module is there as the file has it.
    pub fn read_module(&mut self, name: &Name) {
        let found = self.globals.namespace.find_module(name, &self.globals);
        let known = match found.map(|full| (full == *name, self.globals.modules.get(&full))) {
            Some((true, Some(Origin::File(file)))) => Some(&file.text),
            Some(_) => return,
            None => None,
        };
        let is_new = self.sought.len() < limits::MODULE_DEPTH && self.sought.insert(name.clone());
        let Some(text) = is_new.then(|| (self.reader)(name)).flatten().filter(|text| Some(text) != known) else {
            return;
        };
        let (outside, cursor) = (self.globals.begin_module(Namespace::of_file(name.clone())), self.cursor.take());
        self.phrases(&syntax::parse(SourceId::DRAFT, &text, 0).0);
        (self.globals.namespace, self.cursor) = (outside, cursor);
        let file = |read_at| ModuleFile { path: Default::default(), text, needs: Default::default(), read_at };
        self.globals.add_module(name.clone(), |revision| Origin::File(Rc::new(file(revision))));
    }

    /// If the cursor is within it, the survey stays there.
    fn module(&mut self, name: &Name, items: &[Item], span: Span) -> Vec<Diagnostic> {
        let outside = self.globals.begin_module(self.globals.namespace.inner(name));
        let errors = self.phrases(items);
        if self.cursor.is_none_or(|cursor| cursor >= span.end) {
            self.globals.add_module(outside.full_name(name), |_| Origin::Cell);
            self.globals.namespace = outside;
        }
        errors
    }

    /// Defines the phrase's names as well as it can, and gives its errors.
    pub fn phrase(&mut self, item: &Item) -> Vec<Diagnostic> {
        match item {
            Item::Module(Module { name, span, body: ModuleBody::Items(items) }) => {
                return self.module(name, items, *span);
            }
            Item::Need(name, _) => self.read_module(name),
            _ => {}
        }
        let needs_a_file = loaded_file(item, &self.globals).is_some();
        let mut checker = Checker::new(&mut self.globals, None);
        checker.cursor = self.cursor;
        let checked = checker.phrase(item, None);
        let is_doubtful = checker.used.globals.iter().any(|name| self.doubtful.contains(name));
        let needs_a_file = needs_a_file || matches!(item, Item::Let(_)) && checker.lacks_a_file_type();
        self.sight = checker.sight_now().or(self.sight.take());
        match checked {
            Ok(phrase) if !is_doubtful && !needs_a_file => self.define(phrase),
            Ok(_) => self.doubt(item),
            Err(errors) => {
                self.doubt(item);
                return errors;
            }
        }
        vec![]
    }

    fn define(&mut self, phrase: Phrase) {
        let definitions = match phrase {
            Phrase::Type(_) | Phrase::Done => vec![],
            Phrase::Define(definition, recipe) => vec![(definition, recipe)],
            Phrase::Run { defines, .. } => defines.into_iter().map(|own| (own.holding(Value::Unit), None)).collect(),
        };
        for (definition, recipe) in definitions {
            self.doubtful.remove(&definition.name);
            self.globals.define(Rc::new(definition), recipe);
        }
    }

    /// Lets the phrase's names stand for anything, so that one error does not cause others.
    pub fn doubt(&mut self, item: &Item) {
        let (names, mutability) = match item {
            Item::Let(binding) => (binding.pattern.names(), binding.mutability),
            Item::External(external) => (vec![(&external.name, external.span)], Mutability::Fixed),
            Item::Do(_) | Item::Type(_) | Item::Module(_) | Item::Open(..) | Item::Need(..) => return,
        };
        for (name, span) in names {
            let (name, meaning) = (self.globals.namespace.full_name(name), Meaning::Value(Value::Unit));
            self.globals
                .define(Rc::new(Definition { name: name.clone(), span, ty: anything(), mutability, meaning }), None);
            self.doubtful.insert(name.clone());
        }
    }
}

impl Checker<'_> {
    fn is_at_cursor(&self, span: Span) -> bool {
        self.cursor.is_some_and(|cursor| (span.start..span.end).contains(&cursor))
    }

    pub(super) fn look_at_name(&mut self, span: Span) {
        if self.is_at_cursor(span) && self.sight.is_none() {
            let locals = self.scopes.iter().flat_map(|scope| scope.in_order());
            self.sight = Some(Sight::Value(locals.map(|local| (local.name.clone(), local.ty.clone())).collect()));
        }
    }

    pub(super) fn look_at_binder(&mut self, span: Span, name: &Name, ty: &Type) {
        if self.is_at_cursor(span) && self.sight.is_none() {
            self.sight = Some(Sight::Binder(name.clone(), ty.clone()));
        }
    }

    pub(super) fn look_at_field(&mut self, span: Span, name: &Name, record: &Type) {
        if self.is_at_cursor(span) {
            self.sight = Some(Sight::Field(name.clone(), record.clone()));
        }
    }

    /// With all that the rest of the phrase has said of the types.
    fn sight_now(&mut self) -> Option<Sight> {
        let mut sight = self.sight.take()?;
        match &mut sight {
            Sight::Value(locals) => locals.iter_mut().for_each(|(_, ty)| *ty = self.types.snapshot(ty)),
            Sight::Binder(_, ty) | Sight::Field(_, ty) => *ty = self.types.snapshot(ty),
        }
        Some(sight)
    }
}
