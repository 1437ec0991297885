//! A Sarek cell: its phrases are checked and run in order, and a fault undoes what came after its launch.

mod bench;
mod call;
mod emit;
mod explain;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use sarek::check::{self, Phrase, Survey};
use sarek::globals::{Definition, Recipe, Replaced};
use sarek::syntax::ast::Item;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Sources, Span, lower};
use spoc_runtime::{Error, Kind};

pub(crate) use call::evaluate;

use crate::assist::question;
use crate::host::{Host, HostError, Ran, Watching, blame_native_code};
use crate::notebook::Notebook;
use crate::output::Screen;
use crate::{Flags, Output, plot};

/// Each "did you mean" looks at every name.
const MOST_ERRORS_SOUGHT: usize = 50;

enum Change {
    Defined(Replaced),
    /// A top-level mutable, and what it held before its phrase first set it.
    Assigned(Name, Rc<RefCell<Value>>, Value),
}

/// The state of one running cell.
pub(crate) struct Session<'a> {
    pub notebook: &'a mut Notebook,
    pub screen: &'a mut Screen,
    pub flags: &'a Flags,
    /// The running phrase's number.
    pub phrase: usize,
    /// The runtime's moment when it began.
    phrase_began: u64,
    /// The changes that a launch still running could undo, with their phrases.
    undo: Vec<(usize, Change)>,
    emitted: HashSet<String>,
    pub watching: Watching,
    /// When the phrases are a call from Rust, and not a cell.
    call: Option<call::Call>,
}

/// `code` is the cell's text after its magic.
pub(crate) fn run(
    notebook: &mut Notebook,
    code: Span,
    flags: &Flags,
    screen: &mut Screen,
) -> Result<(), Vec<Diagnostic>> {
    if let Some(name) = question(notebook.sources.snippet(code)).map(String::from) {
        let unknown = || vec![Diagnostic::unplaced(format!("`{name}` is not defined"))];
        screen.show(Output::Help(notebook.help(&name).ok_or_else(unknown)?));
        return Ok(());
    }
    let (items, warnings) = parse(code, &notebook.sources)?;
    notebook.runtime.times_launches = !flags.quiet;
    let outcome = on_its_device(notebook, flags, |notebook| {
        Session::new(notebook, screen, flags).run_all(&items, &warnings, code)
    });
    for device in notebook.runtime.end_cell().iter().filter(|_| outcome.is_ok() && !flags.quiet && !flags.check) {
        screen.show(Output::Shown(plot::timings(device, screen.wants_pictures).map_err(|error| vec![error])?));
    }
    outcome
}

/// Selects the device that the flags ask for, for the length of the work.
pub(crate) fn on_its_device<T>(
    notebook: &mut Notebook,
    flags: &Flags,
    work: impl FnOnce(&mut Notebook) -> Result<T, Vec<Diagnostic>>,
) -> Result<T, Vec<Diagnostic>> {
    let selector = if flags.check { Some(Kind::Cpu.name()) } else { flags.device.as_deref() };
    let Some(selector) = selector else { return work(notebook) };
    let device =
        notebook.runtime.catalogue.find(selector).map_err(|error| vec![Diagnostic::unplaced(error.to_string())])?;
    let outer = notebook.runtime.select(Some(device));
    let outcome = work(notebook);
    notebook.runtime.select(outer);
    outcome
}

/// Gives the phrases and the warnings.
pub(crate) fn parse(code: Span, sources: &Sources) -> Result<(Vec<Item>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let text = &sources.text(code.source)[..code.end as usize];
    let (items, complaints) = sarek::syntax::parse(code.source, text, code.start as usize);
    let (errors, warnings): (Vec<_>, Vec<_>) = complaints.into_iter().partition(Diagnostic::is_error);
    if errors.is_empty() { Ok((items, warnings)) } else { Err(errors) }
}

impl<'a> Session<'a> {
    pub fn new(notebook: &'a mut Notebook, screen: &'a mut Screen, flags: &'a Flags) -> Session<'a> {
        let phrase_began = notebook.runtime.moment();
        Session {
            notebook,
            screen,
            flags,
            phrase: 0,
            phrase_began,
            undo: vec![],
            emitted: HashSet::new(),
            watching: Watching::default(),
            call: None,
        }
    }

    fn run_all(&mut self, items: &[Item], warnings: &[Diagnostic], code: Span) -> Result<(), Vec<Diagnostic>> {
        self.warn(warnings);
        let ran = items.iter().enumerate().try_for_each(|(number, item)| {
            (self.phrase, self.phrase_began) = (number, self.notebook.runtime.moment());
            self.run_phrase(item, &items[number + 1..])
        });
        self.conclude_cell(ran, items.last().map_or(code, Item::span))
    }

    fn conclude_cell(&mut self, ran: Ran<()>, last_phrase: Span) -> Result<(), Vec<Diagnostic>> {
        self.conclude(ran, last_phrase)?;
        self.watching.summary(self.flags).into_iter().for_each(|line| self.screen.show(line));
        Ok(())
    }

    fn announce(&mut self, line: String) {
        self.screen.definitions.extend((self.call.is_none() && !self.screen.is_muted).then_some((self.phrase, line)));
    }

    fn run_phrase(&mut self, item: &Item, later: &[Item]) -> Ran<()> {
        let (span, is_last) = (item.span(), later.is_empty());
        if self.notebook.interrupt.is_raised() {
            return Err(HostError::Runtime(Error::interrupted(), span));
        }
        let known = self.type_from_file(item)?;
        let checked = check::phrase(item, &mut self.notebook.globals, known);
        match checked.map_err(|errors| HostError::Source([errors, self.errors_after(item, later)].concat()))? {
            Phrase::Type(name) => self.announce(format!("type {name}")),
            Phrase::Define(definition, recipe) => {
                if let Some(instance) =
                    lower::default_instance(&definition, self.flags.checks(true), self.flags.floats()).transpose()?
                {
                    if !self.flags.check {
                        self.warn(&instance.warnings);
                    }
                    if self.flags.emit.is_some() {
                        self.emit(&instance.code(None)?, "for any sizes", span)
                            .map_err(|error| blame_native_code(error, &instance.native_spans))?;
                    }
                }
                self.define(definition, recipe);
            }
            Phrase::Run { value: mut node, pattern, frame_size, defines } => {
                self.call.iter().try_for_each(|call| node.vary_literals(&call.locals))?;
                let excerpt = self.notebook.sources.excerpt(span);
                self.screen.activity.set(format!("line {}: {:.60}", excerpt.line_number, excerpt.marked));
                if !is_last && matches!(item, Item::Do(_)) && !node.ty.is_unit() {
                    self.warn(&[unused_value(&node)]);
                }
                let (value, slots) = Host::new(self).phrase(&node, &pattern, frame_size)?;
                match &mut self.call {
                    _ if !is_last || !matches!(item, Item::Do(_)) => {}
                    Some(call) => call.finish(value, &node),
                    None => Host::new(self).show_value(&value, &node.ty, node.name(), node.span)?,
                }
                for defined in defines {
                    let value = slots[defined.slot].clone();
                    self.define(defined.holding(value), None);
                }
            }
        }
        if !self.notebook.runtime.has_pending_launches() {
            self.undo.clear();
        }
        self.notebook.runtime.submit().map_err(|error| HostError::Runtime(error, span))
    }

    /// The type errors in the phrases after one that has some.
    fn errors_after(&self, failed: &Item, later: &[Item]) -> Vec<Diagnostic> {
        let (mut survey, mut errors, mut last) = (Survey::new(&self.notebook.globals, None), vec![], (failed, true));
        survey.doubt(failed);
        for item in later.iter().take_while(|_| !self.notebook.interrupt.is_raised()) {
            // With a type missing, each use of it would be an error.
            if matches!(last, (Item::Type(_), true)) || errors.len() >= MOST_ERRORS_SOUGHT {
                break;
            }
            let own = survey.phrase(item);
            last = (item, !own.is_empty());
            errors.extend(own);
        }
        errors
    }

    /// For `let v = load "file"`. The name is computed once more when the phrase runs.
    fn type_from_file(&mut self, item: &Item) -> Ran<Option<Type>> {
        let Some(name) = check::loaded_file(item, &self.notebook.globals) else { return Ok(None) };
        let Phrase::Run { value: node, pattern, frame_size, .. } =
            check::expression(name, &mut self.notebook.globals).map_err(HostError::Source)?
        else {
            return Ok(None);
        };
        let mut host = Host::new(self);
        let (Value::Text(path), _) = host.phrase(&node, &pattern, frame_size)? else { return Ok(None) };
        Ok(host.element_in(&path, name.span)?.map(|element| Type::buffer(Head::VectorSpace, element)))
    }

    fn define(&mut self, definition: Definition, recipe: Option<Recipe>) {
        let ty = definition.shown_type();
        let users: Vec<_> = self.notebook.globals.users_of(&definition.name).take(20).map(|user| &**user).collect();
        let users = if users.is_empty() { String::new() } else { format!("  (used by {})", users.join(", ")) };
        self.announce(format!("{} : {ty}{users}", definition.name));
        self.undo.push((self.phrase, Change::Defined(self.notebook.globals.define(Rc::new(definition), recipe))));
    }

    /// After a fault, a mutable must not be left holding a vector whose launch was skipped.
    pub fn before_assigning(&mut self, name: &Name, mutable: &Rc<RefCell<Value>>) {
        let mut own = self.undo.iter().rev().take_while(|(phrase, _)| *phrase == self.phrase);
        if !own.any(|(_, change)| matches!(change, Change::Assigned(_, known, _) if Rc::ptr_eq(known, mutable))) {
            self.undo.push((self.phrase, Change::Assigned(name.clone(), mutable.clone(), mutable.borrow().clone())));
        }
    }

    /// What kernels in C had printed by the last sync.
    pub fn show_printed(&mut self) {
        let printed = self.notebook.runtime.take_printed();
        if !printed.is_empty() {
            self.screen.show(Output::Printed(printed));
        }
    }

    pub fn warn(&mut self, warnings: &[Diagnostic]) {
        for warning in warnings {
            if warning.labels.first().is_none_or(|place| self.notebook.warned.insert(place.span)) {
                self.screen.insist(Output::Warning(warning.render(&self.notebook.sources)));
            }
        }
    }

    /// Waits for the devices. What they report happened before whatever stopped the host.
    pub fn conclude<T>(&mut self, ran: Ran<T>, last_phrase: Span) -> Result<T, Vec<Diagnostic>> {
        self.screen.activity.set("waiting for the device".into());
        let span = if let Err(HostError::Runtime(_, span)) = &ran { *span } else { last_phrase };
        let synced = self.notebook.runtime.sync().map_err(|error| HostError::Runtime(error, span));
        self.show_printed();
        for warning in std::mem::take(&mut self.notebook.runtime.warnings) {
            self.screen.show(Output::Warning(format!("warning: {warning}")));
        }
        let outcome = match (ran, synced) {
            (Err(earlier @ HostError::Runtime(Error::Fault(_) | Error::DeviceLost(_), _)), _) => Err(earlier),
            (ran, synced) => synced.and(ran),
        };
        let outcome = outcome.map_err(|error| self.explain(error));
        self.undo.clear();
        outcome
    }
}

fn unused_value(node: &sarek::tree::Node) -> Diagnostic {
    let warning = Diagnostic::warning(node.span, format!("this value of type `{}` is not used", node.ty));
    warning.note(match node.ty.parts(Head::Function) {
        Some(_) => "it is a function, and nothing has called it: an argument may be missing",
        None => "only a cell's last expression is shown; use `print`, `plot` or `ignore`",
    })
}
