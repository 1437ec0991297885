//! `open`, and the errors for names that a module hides or lacks.

use super::scope::Local;
use super::{Checked, Checker};
use crate::namespace::{is_within, last_part, module_of};
use crate::{Diagnostic, Name, Span, builtins};

impl Checker<'_> {
    pub(super) fn module(&self, path: &Name, span: Span) -> Checked<Name> {
        let found = self.namespace.find_module(path, self.globals);
        found.ok_or_else(|| Diagnostic::error(span, format!("there is no module `{path}`")))
    }

    /// The member that a `let open` makes of this name, unless a local has hidden that since.
    pub(super) fn locally_opened(&self, name: &Name) -> Option<Name> {
        if self.opened.is_empty() {
            return None;
        }
        let local: Option<&Local> = self.scopes.iter().rev().find_map(|scope| scope.get(name));
        let later = self.opened.iter().rev().take_while(|(_, at)| local.is_none_or(|own| own.span.start < at.start));
        let mut members = later.map(|(module, _)| Name::from(format!("{module}.{name}")));
        members.find(|full| self.globals.entries.contains_key(full) || builtins::find(full).is_some())
    }

    /// The full name that a written one stands for. A function that is checked again keeps what it found at first.
    pub(super) fn full_name(&mut self, name: &Name, span: Span, opened: Option<Name>) -> Name {
        let key = (span.start, name.clone());
        let full = match self.written {
            _ if span.is_library() => return name.clone(),
            Some(written) => written.full_names.get(&key).unwrap_or(name).clone(),
            None => opened.unwrap_or_else(|| self.namespace.find_value(name, self.globals)),
        };
        if full != *name {
            self.used.full_names.insert(key, full.clone());
        }
        full
    }

    /// Says which built-ins in the code at fault were hidden by an `open`.
    pub(super) fn note_hidden(&self, error: Diagnostic) -> Diagnostic {
        let end = error.labels.first().map_or(0, |place| place.span.end);
        let hidden =
            self.used.full_names.iter().filter(|((at, name), full)| {
                *at < end && builtins::find(name).is_some() && builtins::find(full).is_some()
            });
        match hidden.max() {
            Some(((_, name), full)) => {
                error.note(format!("an `open` has made `{name}` mean `{full}`; the plain one is `Std.{name}`"))
            }
            None => error,
        }
    }

    /// For a name with a module before it.
    pub(super) fn unknown_member(&self, name: &str, span: Span) -> Option<Diagnostic> {
        let module = module_of(name)?;
        let error = Diagnostic::error(span, format!("`{name}` is not defined"));
        let own = self.globals.entries.keys().filter(|own| is_within(own, module)).map(|own| last_part(own));
        let members: Vec<_> = own.chain(builtins::members(module).map(|(member, _)| member)).collect();
        Some(match crate::diagnostic::nearest(last_part(name), members) {
            Some(near) => error.note(format!("did you mean `{module}.{near}`?")),
            None if builtins::is_any_module(module) => {
                error.note(format!("`{module}` is built in, so no file is read for it"))
            }
            None => error,
        })
    }
}
