//! Running code: a cell, whose names the other language shares, and phrases that it runs for their value.

use std::collections::BTreeMap;
use std::rc::Rc;

use sarek::assist::Completions;
use sarek::check::{self, Phrase};
use sarek::globals::Definition;
use sarek::source::SourceId;
use sarek::syntax::ast::{Binding, ExprKind, Item, Mutability, Pattern, PatternKind};
use sarek::{Name, Span, syntax};
use spoc_engine::{Error, Result, Session, State, parse};

use super::calls::{device_near, place};
use super::datum::Datum;
use super::forms::Forms;
use super::names::{datum_for, define, is_builtin};
use super::requests::{FOR_CALLS, Guest, Manner};
use super::values::{Held, Values};
use crate::cell::{Cell, CellError, PlainText};
use crate::flags::Flags;

/// A name that some code needs a value for.
pub struct Mention {
    pub name: String,
    /// Whether Sarek has a meaning of its own for it.
    pub is_known: bool,
}

fn free_names(code: &str) -> BTreeMap<Name, bool> {
    syntax::free_names(&syntax::parse(SourceId::DRAFT, code, 0).0)
}

/// The last phrase as a definition, if it defines one name or is a function. Such a function is still generic.
fn last_definition(code: Span, state: &mut State) -> Option<Rc<Definition>> {
    match parse(code, &state.sources).ok()?.0.pop()? {
        Item::Let(binding) => check::current(binding.pattern.name()?, &mut state.globals),
        Item::Do(value) if matches!(value.kind, ExprKind::Function(_)) => {
            let pattern = Pattern { kind: PatternKind::Name("the_function".into()), span: value.span };
            let item = Item::Let(Rc::new(Binding { mutability: Mutability::Fixed, pattern, value }));
            let Phrase::Define(definition, _) = check::phrase(&item, &mut state.globals.clone(), None).ok()? else {
                return None;
            };
            Some(Rc::new(definition))
        }
        _ => None,
    }
}

impl Guest {
    /// A built-in that the code calls is not among them.
    pub fn mentions(&self, code: &str) -> Vec<Mention> {
        let globals = &self.notebook.engine.state.globals;
        let wanted =
            free_names(code).into_iter().filter(|(name, is_called)| !(*is_called && is_builtin(name, globals)));
        let is_known = |name: &Name| {
            let full = globals.namespace.find_value(name, globals);
            is_builtin(&full, globals)
                || full != *name
                || globals.serial_of(name).is_some() && !self.names.is_imported(name, globals)
        };
        wanted.map(|(name, _)| Mention { is_known: is_known(&name), name: name.to_string() }).collect()
    }

    /// Runs text that starts with a magic. `code` is the Sarek in it, and `imports` has values for some of its names.
    pub fn run_cell(
        &mut self,
        name: String,
        text: String,
        code: &str,
        imports: &[(String, Datum)],
        manner: Manner,
    ) -> Result<(), CellError> {
        let (part, wants_pictures, used) = (0..text.len(), manner.screen.wants_pictures, free_names(code));
        let flags = Flags::default();
        let mut cell =
            Cell { name, text, part, plain_text: PlainText::Sarek, flags, wants_pictures, variables: vec![] };
        self.request(manner, |guest| {
            let mut names = std::mem::take(&mut guest.names);
            let imported = guest.in_session(
                manner.screen,
                &FOR_CALLS,
                |_| false,
                |session, values, _| {
                    let state = session.state();
                    imports.iter().try_for_each(|(name, datum)| names.import(name, datum, &used, values, state))?;
                    let side = values.side_of(&mut imports.iter().map(|(_, own)| own), state);
                    state.ask(Span::NOWHERE, |runtime| {
                        // The timings of earlier calls are not this cell's.
                        runtime.end_cell();
                        device_near(runtime, side)
                    })
                },
            );
            guest.names = names;
            let outcome = imported.and_then(|device| {
                cell.flags.device = device.map(|own| own.selector());
                guest.notebook.execute(&cell, manner.screen)
            });
            outcome.and(guest.end_cell(manner))
        })
    }

    /// Runs phrases with some names in scope, and gives the last one's value. A function that it gives is complete: no
    /// later definition changes it.
    pub fn evaluate(
        &mut self,
        code: &str,
        device: Option<String>,
        locals: &[(String, Datum)],
        manner: Manner,
    ) -> Result<Datum, CellError> {
        let work = |session: &mut Session, values: &mut Values, _: &mut Forms| {
            let (used, side) =
                (free_names(code), values.side_of(&mut locals.iter().map(|(_, own)| own), session.state()));
            let mut hidden = vec![];
            let mut run = || {
                for (name, datum) in locals {
                    let replaced = define(name, datum, &used, values, session.state())?;
                    hidden.extend(replaced.map(|own| (session.state().globals.serial_of(&own.name), own)));
                }
                place(session, device.as_deref(), side)?;
                let span = Span::new(session.state().sources.add("spoc.sarek", code), 0..code.len());
                let result = session.evaluate(span, vec![]).map_err(Error::Source)?;
                let state = session.state();
                state.ask(Span::NOWHERE, |runtime| runtime.go_home())?;
                match last_definition(span, state).or(result.map(|(_, definition)| definition)) {
                    Some(definition) => {
                        datum_for(Held { device: device.clone(), ..Held::of(definition) }, values, state)
                    }
                    None => Ok(Datum::Tuple(vec![])),
                }
            };
            let outcome = run();
            let globals = &mut session.state().globals;
            globals.namespace.stand_ins.clear();
            for (serial, replaced) in hidden.into_iter().rev() {
                if globals.serial_of(&replaced.name) == serial {
                    globals.restore(replaced);
                }
            }
            outcome
        };
        self.request(manner, |guest| {
            let before = guest.notebook.engine.state.globals.revision();
            let outcome = guest.in_session(manner.screen, &FOR_CALLS, |_| true, work);
            guest.names.keep_private(before, &guest.notebook.engine.state.globals);
            guest.end_cell(manner).and(outcome)
        })
    }

    /// Frees what the code no longer needs, and shows its animation if it has drawn frames.
    fn end_cell(&mut self, manner: Manner) -> Result<(), CellError> {
        let engine = &mut self.notebook.engine;
        self.names.drop_unused_imports(&mut engine.state.globals);
        self.forms.forget_if_outdated(&engine.state.globals);
        engine.forget_old_kernels();
        let drawing = self.notebook.easel.get_mut().finish(manner.screen.wants_pictures);
        drawing
            .map_err(|error| CellError::new(error.message))?
            .into_iter()
            .for_each(|own| manner.screen.show(own.into()));
        manner.screen.flush();
        Ok(())
    }

    /// Forgets the names that the other language has `deleted`, and gives those that Sarek has changed.
    pub fn exchange_names(&mut self, deleted: &[String], manner: Manner) -> Result<Vec<(String, Datum)>, CellError> {
        self.request(manner, |guest| {
            let state = &mut guest.notebook.engine.state;
            deleted.iter().for_each(|name| guest.names.forget(&name[..].into(), &mut state.globals));
            let changes =
                guest.names.changes(&mut guest.values, state).map_err(|_| CellError::new("a name has no value".into()));
            guest.end_cell(manner).and(changes)
        })
    }

    pub fn complete(&mut self, text: &str, cursor: usize) -> Completions {
        self.notebook.complete(text, cursor).unwrap_or_default()
    }
}
