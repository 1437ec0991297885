//! Launches from Rust. Each new combination of types is checked as a Sarek `run`, and then remembered.

use std::collections::HashMap;
use std::rc::Rc;

use sarek::check::{self, Phrase};
use sarek::globals::Definition;
use sarek::tree::{Call, Node, NodeKind};
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Span};
use spoc_client::wire::Datum;
use spoc_engine::{Error, Result, Session, State, anonymous, parse};

use super::convert::value_at;
use super::following::{Following, UNNAMED};
use super::handles::Handles;

#[derive(PartialEq, Eq, Hash)]
struct Form {
    kernel: u64,
    types: Vec<Type>,
    /// The labels of the labelled arguments, which come last in `types`.
    labels: Vec<String>,
}

/// A call of `run` that has passed the type checker.
struct Checked {
    call: Call,
    kernel: Value,
    span: Span,
}

#[derive(Default)]
pub(super) struct CheckedLaunches {
    /// The revision of the top-level names against which the calls in `checked` were checked.
    revision: Option<u64>,
    checked: HashMap<Form, Checked>,
}

impl CheckedLaunches {
    pub fn launch(
        &mut self,
        session: &mut Session,
        handles: &Handles,
        kernel: u64,
        mut arguments: Vec<Datum>,
        labelled: Vec<(String, Datum)>,
    ) -> Result<()> {
        let revision = Some(session.state().globals.revision());
        if self.revision != revision {
            *self = CheckedLaunches { revision, checked: HashMap::new() };
            session.forget_old_kernels();
        }
        let globals = &mut session.state().globals;
        let (labels, sizes): (Vec<_>, Vec<_>) = labelled.into_iter().unzip();
        arguments.extend(sizes);
        let types = arguments.iter().map(|datum| handles.type_of(datum, globals, &mut 0)).collect::<Result<_, _>>()?;
        let form = Form { kernel, types, labels };
        let checked = match self.checked.get(&form) {
            Some(checked) => checked,
            None => {
                let checked = check_as_run(&form, handles, session.state())?;
                self.checked.entry(form).or_insert(checked)
            }
        };
        let mut values = Vec::with_capacity(arguments.len() + 1);
        values.push(checked.kernel.clone());
        for (datum, node) in arguments.iter().zip(&checked.call.arguments[1..]) {
            values.push(handles.value_of(datum, &node.ty, node.span)?);
        }
        session.launch(&checked.call, &values, checked.span)
    }
}

fn check_as_run(form: &Form, handles: &Handles, state: &mut State) -> Result<Checked> {
    let (held, mut scratch) = (handles.get(form.kernel)?, state.globals.clone());
    let name = Some(&*held.definition.name).filter(|name| !name.is_empty()).unwrap_or(UNNAMED);
    match &held.following {
        _ if held.serial.is_some() && held.serial == scratch.serial_of(name) => {}
        Some(Following { recipe, locals }) => {
            locals.iter().for_each(|local| drop(scratch.define(local.clone(), None)));
            scratch.define_by_recipe(name.into(), recipe.clone());
        }
        None => drop(scratch.define(Rc::new(Definition { name: name.into(), ..(*held.definition).clone() }), None)),
    }
    let mut text = format!("{}run {name}", if scratch.serial_of("run").is_some() { "Std." } else { "" });
    let labels = std::iter::repeat_n(None, form.types.len() - form.labels.len()).chain(form.labels.iter().map(Some));
    for (position, (ty, label)) in form.types.iter().zip(labels).enumerate() {
        let own = label.map_or(format!("argument_{}", position + 1), |label| format!("given_{label}"));
        text += &label.map_or(format!(" {own}"), |label| format!(" ~{label}:{own}"));
        scratch.define(Rc::new(Definition { name: own.into(), ..anonymous(Value::Unit, ty.clone()) }), None);
    }
    let span = Span::new(state.sources.add("a call from Rust", &text), 0..text.len());
    let (items, _) = parse(span, &state.sources).map_err(Error::Source)?;
    let phrase =
        items.first().map(|item| check::phrase(item, &mut scratch, None)).transpose().map_err(Error::Source)?;
    if let Some(Phrase::Run { value: Node { kind: NodeKind::Call(call), .. }, .. }) = phrase
        && let Some(Node { kind: NodeKind::Global(definition), ty, .. }) = call.arguments.first()
    {
        return Ok(Checked { kernel: value_at(definition, ty, span)?, call, span });
    }
    Err(Diagnostic::bug("a launch from Rust that is no call of `run`").into())
}
