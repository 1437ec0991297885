//! Checking and running a cell's phrases, one after another.

use std::rc::Rc;

use sarek::check::{self, Phrase, Survey};
use sarek::globals::{Definition, Recipe};
use sarek::syntax::ast::{Item, Module, ModuleBody};
use sarek::tree::Node;
use sarek::types::Head;
use sarek::{Diagnostic, Span, lower};

use super::cell::Session;
use super::evaluate::as_definition;
use super::journal::Change;
use super::parsing::parse;
use super::settings;
use crate::error::{Error, Result};
use crate::front_end::Event;
use crate::launch::blame_native_code;

/// Each "did you mean" looks at every name, so the search for more errors ends after this many.
const MOST_ERRORS_SOUGHT: usize = 50;
const MOST_USERS_NAMED: usize = 20;

impl Session<'_> {
    /// Runs the code as a cell, waits for the devices, and reports where the time went.
    pub fn run(mut self, code: Span) -> Result<(), Vec<Diagnostic>> {
        let state = self.state();
        let (mut items, warnings) = parse(code, &state.sources)?;
        settings::apply(&mut state.config.settings, &mut items, &mut state.sources)?;
        let options = self.launcher.options;
        if options.device.is_some() {
            self.launcher.default_device(Span::NOWHERE).map_err(|error| self.explain(error))?;
        }
        let outcome = self.run_phrases(&items, &warnings, code);
        let mut timings = self.launcher.state.runtime.end_cell();
        for copy in timings.iter_mut().filter_map(|own| own.traffic.as_mut()).flat_map(|own| &mut own.copies) {
            let name = self.launcher.state.names_of(copy.storage.as_slice()).min();
            name.into_iter().for_each(|own| copy.name = own.to_string());
        }
        if outcome.is_ok() && options.is_timed && !options.check {
            timings.iter().for_each(|device| self.launcher.report(Event::Timings(device)));
        }
        outcome
    }

    pub(super) fn run_phrases(
        &mut self,
        items: &[Item],
        warnings: &[Diagnostic],
        code: Span,
    ) -> Result<(), Vec<Diagnostic>> {
        self.warn(warnings);
        let ran = items.iter().enumerate().try_for_each(|(number, item)| {
            self.begin_phrase(number);
            self.run_phrase(item, &items[number + 1..])
        });
        self.conclude_cell(ran, items.last().map_or(code, Item::span))
    }

    /// Waits for the devices and explains any error. After a success, it also reports what `--check` found, or that
    /// `--profile` had nothing to profile.
    pub(super) fn conclude_cell(&mut self, ran: Result<()>, last_phrase: Span) -> Result<(), Vec<Diagnostic>> {
        let outcome = self.conclude(ran, last_phrase);
        self.forget_old_kernels();
        outcome?;
        let (options, watching) = (self.launcher.options, &self.launcher.watching);
        if options.check {
            self.launcher.report(Event::CheckPassed {
                launches: watching.launches_checked,
                has_warned: !watching.warned.is_empty(),
            });
        }
        if options.profile && watching.seen.is_empty() {
            let warning = "warning: `--profile` is for kernels that `run` launches, and this cell had none";
            self.launcher.report(Event::Notice(warning.into()));
        }
        Ok(())
    }

    pub(super) fn run_phrase(&mut self, item: &Item, later: &[Item]) -> Result<()> {
        let (span, phrase) = (item.span(), self.launcher.phrase);
        self.launcher.state.unless_interrupted(span)?;
        match item {
            Item::Need(name, span) => return self.need(name, *span),
            Item::Module(Module { name, body: ModuleBody::Items(items), .. }) => {
                return self.define_module(name, items, span);
            }
            _ => self.refresh_modules_behind(span)?,
        }
        let load = self.plain_load(item)?;
        let known = load.as_ref().and_then(|load| load.ty.clone());
        let checked = self.check_with_file_types(span, |globals| check::phrase(item, globals, known.clone()));
        match checked.map_err(|errors| Error::Source([errors, self.errors_after(item, later)].concat()))? {
            Phrase::Type(name) => self.announce(Event::TypeDeclared { phrase, name: &name }),
            Phrase::Done => {}
            Phrase::Define(definition, recipe) => {
                self.try_lowering(&definition, span)?;
                self.define(definition, recipe);
            }
            Phrase::Run { value: mut node, pattern, frame_size, defines } => {
                load.iter().for_each(|load| load.settle_arguments(&mut node));
                self.caller.iter().try_for_each(|caller| node.vary_literals(&caller.locals))?;
                let excerpt = self.launcher.state.sources.excerpt(span);
                self.launcher.report_activity(format!("line {}: {:.60}", excerpt.line_number, excerpt.marked));
                let is_expression = matches!(item, Item::Do(_));
                let is_last = later.is_empty() && self.state().globals.namespace.module().is_none();
                if is_expression && !is_last && !node.ty.is_unit() {
                    self.warn(&[unused_value(&node)]);
                }
                let (value, slots) = self.interpret(|evaluator| evaluator.phrase(&node, &pattern, frame_size))?;
                match &mut self.caller {
                    _ if !is_expression || !is_last => {}
                    Some(caller) => caller.result = Some((value.clone(), as_definition(value, &node))),
                    None => self.show(&value, &node.ty, node.name(), node.span)?,
                }
                for defined in defines {
                    let (name, constant, value) = (defined.name.clone(), defined.constant, slots[defined.slot].clone());
                    self.define(defined.holding(value), None);
                    self.launcher.state.globals.note_constant(&name, constant);
                }
            }
        }
        if !self.launcher.state.runtime.has_pending_launches() {
            self.journal.commit();
        }
        self.forget_old_kernels();
        self.launcher.state.ask(span, |runtime| runtime.end_phrase())
    }

    /// Lowers a new kernel for typical arguments, so that its errors, warnings and code come with its definition.
    fn try_lowering(&mut self, definition: &Definition, span: Span) -> Result<()> {
        let options = self.launcher.options;
        let Some(instance) = lower::default_instance(definition, options.index_checks, options.floats).transpose()?
        else {
            return Ok(());
        };
        if !options.check {
            self.warn(&instance.warnings);
        }
        if options.emit.is_some() {
            let emitted = self.launcher.emit(&instance.code(None)?, "for any sizes", None, span);
            emitted.map_err(|error| blame_native_code(error, &instance.native_spans))?;
        }
        Ok(())
    }

    /// Checks the phrases after one that failed to check, so that their type errors are reported along with it.
    fn errors_after(&self, failed: &Item, later: &[Item]) -> Vec<Diagnostic> {
        let (mut survey, mut errors, mut last) =
            (Survey::new(&self.launcher.state.globals, None, &|_| None), vec![], (failed, true));
        survey.doubt(failed);
        for item in later.iter().take_while(|_| !self.launcher.state.interrupt.is_raised()) {
            // Stop after a type declaration that failed, since every use of that type would be another error.
            if matches!(last, (Item::Type(_), true)) || errors.len() >= MOST_ERRORS_SOUGHT {
                break;
            }
            let own = survey.phrase(item);
            // A module that has not been read is no error, but nothing is known of its names.
            if matches!(item, Item::Need(..) | Item::Module(_)) && !own.is_empty() {
                break;
            }
            last = (item, !own.is_empty());
            errors.extend(own);
        }
        errors
    }

    fn define(&mut self, definition: Definition, recipe: Option<Recipe>) {
        let (phrase, name) = (self.launcher.phrase, &definition.name);
        let users: Vec<_> = self.launcher.state.globals.users_of(name).take(MOST_USERS_NAMED).collect();
        self.announce(Event::Defined { phrase, name, ty: &definition.shown_type(), users: &users });
        let replaced = self.launcher.state.globals.define(Rc::new(definition), recipe);
        self.journal.record(phrase, Change::Defined(replaced));
    }

    /// Reports a definition, unless it is in a file or another language is running the phrases.
    fn announce(&self, event: Event) {
        if self.caller.is_none() && self.reading.is_empty() {
            self.launcher.report(event);
        }
    }
}

fn unused_value(node: &Node) -> Diagnostic {
    let warning = Diagnostic::warning(node.span, format!("this value of type `{}` is not used", node.ty));
    warning.note(match node.ty.parts(Head::Function) {
        Some(_) => "it is a function, and nothing has called it: an argument may be missing",
        None => "only a cell's last expression is shown; use `print`, `plot` or `ignore`",
    })
}
