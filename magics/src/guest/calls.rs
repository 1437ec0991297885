//! Calls of kernels and functions. Each new combination of types is checked as Sarek code, and then remembered.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use sarek::check::{self, Phrase};
use sarek::globals::{Definition, Globals, Meaning};
use sarek::namespace::Namespace;
use sarek::tree::{Node, NodeKind};
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Span};
use spoc_engine::{Error, Result, Session, State, anonymous, parse};
use spoc_runtime::{Runtime, Side};

use super::datum::Datum;
use super::requests::{FOR_CALLS, Guest, Manner};
use super::values::{Held, Values};
use crate::cell::CellError;

const MOST_FORMS: usize = 64;

pub struct Call {
    pub function: u64,
    /// The labelled ones come last.
    pub arguments: Vec<Datum>,
    pub labels: Vec<String>,
    /// A selector. With none, the work runs where the arrays are.
    pub device: Option<String>,
    /// Where the vectors in the result are wanted.
    pub side: Option<Side>,
    /// Whether to wait for the work. By default, that is done only if it could fail.
    pub waits: Option<bool>,
}

/// A call that has passed the type checker. It reads its arguments from cells.
struct Form {
    types: Vec<Type>,
    labels: Vec<String>,
    node: Node,
    frame_size: usize,
    parameters: Vec<Parameter>,
    /// Whether it can reach a vector that is not an argument.
    has_own_vectors: bool,
}

struct Parameter {
    cell: Rc<RefCell<Value>>,
    ty: Type,
    span: Span,
}

#[derive(Default)]
pub(super) struct Calls {
    /// The revision of the top-level names against which the forms were checked.
    revision: u64,
    forms: HashMap<u64, Vec<Rc<Form>>>,
}

impl Calls {
    pub fn forget(&mut self, function: u64) {
        self.forms.remove(&function);
    }

    /// A form keeps the vectors that it uses, so it must not outlive their names.
    pub fn forget_if_outdated(&mut self, globals: &Globals) {
        if self.revision != globals.revision() {
            *self = Calls { revision: globals.revision(), forms: HashMap::new() };
        }
    }

    fn form_of(&mut self, call: &Call, values: &Values, session: &mut Session) -> Result<Rc<Form>> {
        let globals = &mut session.state().globals;
        let types =
            call.arguments.iter().map(|own| values.type_of(own, globals, &mut 0)).collect::<Result<Vec<_>, _>>()?;
        self.forget_if_outdated(globals);
        let forms = self.forms.entry(call.function).or_default();
        if let Some(known) = forms.iter().rev().find(|own| own.types == types && own.labels == call.labels) {
            return Ok(known.clone());
        }
        session.forget_old_kernels();
        forms.drain(..forms.len().saturating_sub(MOST_FORMS));
        Ok(forms
            .push_mut(Rc::new(checked(values.get(call.function)?, types, call.labels.clone(), session.state())?))
            .clone())
    }
}

/// Whether code may reach a vector through a top-level name. The functions in `seen` are not looked at again.
fn uses_vectors(node: &Node, seen: &mut HashSet<*const Definition>) -> bool {
    let NodeKind::Global(definition) = &node.kind else {
        return node.children().into_iter().any(|child| uses_vectors(child, seen));
    };
    match &definition.meaning {
        Meaning::Function(lambda) => {
            !lambda.span.is_library() && seen.insert(Rc::as_ptr(definition)) && uses_vectors(&lambda.body, seen)
        }
        Meaning::Value(value) => !matches!(value, Value::Scalar(_) | Value::Text(_) | Value::Unit | Value::Foreign(_)),
        Meaning::Literal(_) => false,
    }
}

fn checked(function: &Held, types: Vec<Type>, labels: Vec<String>, state: &mut State) -> Result<Form> {
    let (definition, mut scratch) = (&function.definition, state.globals.clone());
    let name = Some(&*definition.name).filter(|name| !name.is_empty() && !name.contains('.')).unwrap_or("the_function");
    match &function.recipe {
        Some(recipe) if scratch.recipe_of(name).is_some_and(|own| Rc::ptr_eq(&own, recipe)) => {}
        Some(recipe) => drop(scratch.define_by_recipe(name.into(), recipe.clone())),
        None => drop(scratch.define(Rc::new(Definition { name: name.into(), ..(**definition).clone() }), None)),
    }
    scratch.namespace = Namespace::default();
    let run = if scratch.serial_of("run").is_some() { "Std.run " } else { "run " };
    let mut text = format!("{}{name}", if definition.ty.parts(Head::Kernel).is_some() { run } else { "" });
    let (positional, mut placeholders) = (types.len() - labels.len(), vec![]);
    for (position, (ty, label)) in
        types.iter().zip(std::iter::repeat_n(None, positional).chain(labels.iter().map(Some))).enumerate()
    {
        if label.is_some_and(|own| !sarek::syntax::is_plain_name(own)) {
            return Err(
                Diagnostic::unplaced(format!("`{name}` has no label {:?}", labels[position - positional])).into()
            );
        }
        let own = label.map_or(format!("argument_{}", position + 1), |label| format!("given_{label}"));
        text += &label.map_or(format!(" {own}"), |label| format!(" ~{label}:{own}"));
        let placeholder =
            placeholders.push_mut(Rc::new(Definition { name: own.into(), ..anonymous(Value::Unit, ty.clone()) }));
        scratch.define(placeholder.clone(), None);
    }
    text += if positional == 0 { " ()" } else { "" };
    let span = Span::new(state.sources.add("a call from Python", &text), 0..text.len());
    let (items, _) = parse(span, &state.sources).map_err(Error::Source)?;
    let phrase =
        items.first().map(|item| check::phrase(item, &mut scratch, None)).transpose().map_err(Error::Source)?;
    let Some(Phrase::Run { value: mut node, frame_size, .. }) = phrase else {
        return Err(Diagnostic::bug("a call that is no expression").into());
    };
    let has_own_vectors = uses_vectors(&node, &mut HashSet::new());
    let mut parameters: Vec<_> =
        placeholders.iter().map(|_| Parameter { cell: Rc::new(Value::Unit.into()), ty: Type::unit(), span }).collect();
    node.each_global(&mut |definition, ty, span| {
        if let Some(at) = placeholders.iter().position(|own| Rc::ptr_eq(own, definition)) {
            (parameters[at].ty, parameters[at].span) = (ty.clone(), span);
            let meaning = Meaning::Value(Value::Mutable(parameters[at].cell.clone()));
            *definition = Rc::new(Definition { ty: ty.clone(), meaning, ..(**definition).clone() });
        }
    });
    Ok(Form { types, labels, node, frame_size, parameters, has_own_vectors })
}

fn has_handles(datum: &Datum) -> bool {
    match datum {
        Datum::Tuple(parts) | Datum::List(parts) => parts.iter().any(has_handles),
        Datum::Record(fields) => fields.iter().any(|(_, field)| has_handles(field)),
        other => matches!(other, Datum::Held(_)),
    }
}

/// Chooses the device: the one that is asked for, or else the one where the arrays are.
pub(super) fn place(session: &mut Session, asked: Option<&str>, side: Option<Side>) -> Result<()> {
    let find = |runtime: &mut Runtime| match (asked, side) {
        (Some(selector), _) => runtime.catalogue.find(selector).map(Some),
        (None, Some(side)) if !runtime.has_a_chosen_device() => runtime.device_at(side).map(Some),
        (None, _) => Ok(None),
    };
    session.state().ask(Span::NOWHERE, find).map(|device| session.prefer(device))
}

impl Guest {
    /// Gives `None`, and runs nothing, if the leases must be checked first.
    pub fn call(&mut self, call: &Call, manner: Manner) -> Result<Option<Datum>, CellError> {
        let work = |session: &mut Session, values: &mut Values, calls: &mut Calls| {
            let form = calls.form_of(call, values, session)?;
            if !manner.are_leases_checked
                && values.arrays.has_any()
                && (form.has_own_vectors || call.arguments.iter().any(has_handles))
            {
                return Ok(None);
            }
            let asked = call.device.as_deref().or(values.get(call.function)?.device.as_deref());
            let side = values.side_of(&mut call.arguments.iter(), session.state());
            place(session, asked, side)?;
            let filled =
                call.arguments.iter().zip(&form.parameters).try_for_each(|(datum, Parameter { cell, ty, span })| {
                    values.value_of(datum, ty, *span, session.state()).map(|value| drop(cell.replace(value)))
                });
            let result = filled.and_then(|()| session.value_of(&form.node, form.frame_size));
            form.parameters.iter().for_each(|own| drop(own.cell.replace(Value::Unit)));
            let result = result?;
            // A swap is undone before anything is given an address.
            session.state().ask(Span::NOWHERE, Runtime::go_home)?;
            values.datum_of(&result, &form.node.ty, call.side, session.state()).map(Some)
        };
        let must_wait = |runtime: &Runtime| call.waits.unwrap_or_else(|| runtime.must_be_awaited());
        self.request(manner, |guest| guest.in_session(manner.screen, &FOR_CALLS, must_wait, work))
    }
}
