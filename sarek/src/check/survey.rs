//! Checking phrases that will not run: for the errors after the first, and for what a cursor can see.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Checker, Phrase, anything, loaded_file};
use crate::globals::{Definition, Globals, Meaning};
use crate::syntax::ast::{Item, Mutability};
use crate::types::Type;
use crate::value::Value;
use crate::{Diagnostic, Name, Span};

/// What the name at a cursor could be.
#[derive(Clone, Debug)]
pub enum Sight {
    /// The locals in scope, the innermost last.
    Value(Vec<(Name, Type)>),
    Binder(Name, Type),
    /// With the record's type.
    Field(Name, Type),
}

/// A scratch copy of the top level, in which values have types but no contents.
pub struct Survey {
    pub globals: Globals,
    /// Names whose types are not to be trusted, since their definitions failed or use one that did.
    doubtful: HashSet<Name>,
    /// A byte offset.
    cursor: Option<u32>,
    pub sight: Option<Sight>,
}

impl Survey {
    pub fn new(globals: &Globals, cursor: Option<u32>) -> Survey {
        Survey { globals: globals.clone(), doubtful: HashSet::new(), cursor, sight: None }
    }

    /// Defines the phrase's names as well as it can, and gives its errors.
    pub fn phrase(&mut self, item: &Item) -> Vec<Diagnostic> {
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
            Phrase::Type(_) => vec![],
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
            Item::Do(_) | Item::Type(_) => return,
        };
        for (name, span) in names {
            let meaning = Meaning::Value(Value::Unit);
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
