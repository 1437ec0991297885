//! What a name means, and checking again the functions that a redefinition made stale.

use std::collections::HashSet;
use std::rc::Rc;

use super::scope::Local;
use super::{Checked, Checker, FileUse};
use crate::builtins::{self, Spelling};
use crate::globals::{Definition, Globals, Previous, Recipe};
use crate::namespace::{is_constructor, last_part, module_of};
use crate::syntax::ast::{Expr, ExprKind};
use crate::{Diagnostic, Name, Span};

pub(super) enum Resolved {
    Local(Local),
    Global(Rc<Definition>),
    Builtin(Spelling),
}

/// The current definition of a top-level name, checked again if it is stale.
pub fn current(name: &Name, globals: &mut Globals) -> Option<Rc<Definition>> {
    let span = globals.entries.get(name)?.span;
    Checker::new(globals, None).current(name, span).ok().flatten()
}

impl Checker<'_> {
    pub(super) fn resolve(&mut self, name: &Name, span: Span) -> Checked<Resolved> {
        self.look_at_name(span);
        let opened = self.locally_opened(name);
        if opened.is_none()
            && let Some(local) = self.local(name)
        {
            return Ok(Resolved::Local(local));
        }
        let name = self.full_name(name, span, opened);
        self.resolve_full_name(&name, span)
    }

    /// What an expression that has been checked stands for, if it is a name and not a constructor.
    pub(super) fn resolve_again(&mut self, expr: &Expr) -> Option<Resolved> {
        match &expr.kind {
            ExprKind::Name(name) if is_constructor(name) => None,
            ExprKind::Name(name) => self.resolve(name, expr.span).ok(),
            ExprKind::TopLevel(name) => self.resolve_top_level(name, expr.span).ok(),
            _ => None,
        }
    }

    pub(super) fn resolve_top_level(&mut self, name: &Name, span: Span) -> Checked<Resolved> {
        let name = self.full_name(name, span, self.locally_opened(name));
        self.resolve_full_name(&name, span)
    }

    fn resolve_full_name(&mut self, name: &Name, span: Span) -> Checked<Resolved> {
        let was_builtin = self.written.is_some_and(|written| written.builtins.contains(name));
        let global = if span.is_library() {
            self.globals.library.get(name).cloned()
        } else if was_builtin || !self.namespace.can_see(name) {
            None
        } else if self.defining.as_ref() == Some(name) {
            self.previous(name, span)?
        } else {
            self.current(name, span)?.inspect(|_| self.used.globals.extend([name.clone()]))
        };
        if let Some(definition) = global {
            return Ok(Resolved::Global(definition));
        }
        let builtin =
            if span.is_library() { builtins::find(name).map(Spelling::plain) } else { builtins::spelled(name) };
        self.used.builtins.insert(name.clone());
        builtin.map(Resolved::Builtin).ok_or_else(|| self.unknown_name(name, span))
    }

    /// What a function's own name means inside it.
    fn previous(&mut self, name: &Name, span: Span) -> Checked<Option<Rc<Definition>>> {
        if self.previous.is_none() {
            self.previous = match self.written.map(|written| &written.previous) {
                None => self.current(name, span)?,
                Some(None) => None,
                Some(Some(Previous::Value(definition))) => Some(definition.clone()),
                Some(Some(Previous::Function(recipe))) => {
                    let (checked, files) = self.check_again(recipe);
                    self.note_files_of(files);
                    Some(checked?)
                }
            };
            let recipe = self.globals.entries.get(name).and_then(|entry| entry.recipe.clone());
            self.used.globals.extend(recipe.iter().flat_map(|recipe| recipe.names.globals.iter().cloned()));
            self.used.previous = recipe.map(Previous::Function).or(self.previous.clone().map(Previous::Value));
        }
        Ok(self.previous.clone())
    }

    fn check_again(&mut self, recipe: &Recipe) -> (Checked<Rc<Definition>>, FileUse) {
        let mut checker =
            Checker { namespace: recipe.namespace.clone(), ..Checker::new(self.globals, Some(&recipe.names)) };
        let checked = checker.definition(&recipe.binding);
        (checked.map(Rc::new), checker.file_use())
    }

    fn unknown_name(&self, name: &str, span: Span) -> Diagnostic {
        if let Some(error) = self.unknown_member(name, span) {
            return error;
        }
        let locals = self.scopes.iter().flat_map(|scope| scope.in_order()).map(|local| &*local.name);
        let globals = self.globals.entries.keys().filter(|own| self.namespace.can_see(own)).map(|own| {
            let is_open = |module| self.namespace.unprefixed().any(|open| open == module);
            if module_of(own).is_some_and(is_open) { last_part(own) } else { own }
        });
        let builtins = builtins::all().filter(|builtin| !builtin.is_internal()).map(|builtin| builtin.name);
        let error = Diagnostic::error(span, format!("`{name}` is not defined"));
        if self.defining.as_deref().map(last_part) == Some(name) {
            return error.note("a function that calls itself needs `let rec`");
        }
        let member = self.globals.entries.keys().filter(|own| last_part(own) == name).min();
        match (member, crate::slips::foreign_name(name)) {
            (Some(own), _) if **own == *name => {
                return error.note("a module in a file does not see the notebook's names");
            }
            (Some(member), _) => return error.note(format!("did you mean `{member}`?")),
            (_, Some(advice)) => return error.note(advice),
            _ => {}
        }
        error.suggest(name, locals.chain(globals).chain(builtins.map(|name| name as &str)))
    }

    /// The current definition, checked again if it is stale, after the stale ones that it uses.
    fn current(&mut self, name: &Name, span: Span) -> Checked<Option<Rc<Definition>>> {
        let mut path = vec![name.clone()];
        let mut on_path = HashSet::from([name.clone()]);
        while let Some(last) = path.last().cloned() {
            let stale = |name: &Name| self.globals.entries.get(name).filter(|entry| entry.checked.is_none());
            let Some(recipe) = stale(&last).and_then(|entry| entry.recipe.clone()) else {
                path.pop();
                on_path.remove(&last);
                continue;
            };
            if let Some(used) = recipe.names.globals.iter().find(|used| stale(used).is_some()) {
                path.push(used.clone());
                if !on_path.insert(used.clone()) {
                    return Err(self.cycle(&path, span));
                }
                continue;
            }
            let (checked, files) = self.check_again(&recipe);
            if checked.is_err() {
                // The cause may be a file's type, which the caller can bring up to date.
                self.used.files.loaded.extend(files.loaded.iter().chain(&recipe.names.files.loaded).cloned());
            }
            let definition =
                checked.map_err(|error| self.blame_redefinition(error, &last).label(span, "needed here"))?;
            self.globals
                .entries
                .entry(last)
                .and_modify(|entry| (entry.checked, entry.files) = (Some(definition), files));
        }
        let Some(entry) = self.globals.entries.get(name) else { return Ok(None) };
        let (definition, files) = (entry.checked.clone(), entry.files.clone());
        self.note_files_of(files);
        Ok(definition)
    }

    fn cycle(&self, path: &[Name], span: Span) -> Diagnostic {
        let start = path.iter().position(|name| Some(name) == path.last()).expect("a cycle has a name in it");
        let names: Vec<_> = path[start..].iter().map(|name| format!("`{name}`")).collect();
        let error = Diagnostic::error(span, format!("these definitions form a cycle: {}", names.join(" uses ")));
        let entries = path[start + 1..].iter().filter_map(|name| self.globals.entries.get(name));
        entries.take(8).fold(error, |error, entry| error.label(entry.span, "defined here"))
    }

    /// Shows the redefinition that may have changed a function's type.
    pub(super) fn blame_redefinition(&self, error: Diagnostic, function: &Name) -> Diagnostic {
        match self.globals.followed_by(function) {
            Some((name, span)) => error.label(span, format!("`{function}` follows this definition of `{name}`")),
            None => error,
        }
    }
}
