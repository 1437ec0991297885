//! Each new combination of types in a call is checked as Sarek code, and then remembered.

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

use super::datum::Call;
use super::shortcut::Shortcut;
use super::values::{Held, Values};

const MOST_FORMS: usize = 64;

/// A call that has passed the type checker. It reads its arguments from cells.
pub(super) struct Form {
    types: Vec<Type>,
    labels: Vec<String>,
    pub node: Node,
    pub frame_size: usize,
    pub parameters: Vec<Parameter>,
    /// Whether it can reach a vector that is not an argument.
    pub has_own_vectors: bool,
    pub is_a_launch: bool,
}

pub(super) struct Parameter {
    pub cell: Rc<RefCell<Value>>,
    pub ty: Type,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Forms {
    /// The revision of the top-level names against which the forms were checked.
    revision: u64,
    forms: HashMap<u64, Vec<Rc<Form>>>,
    pub shortcuts: HashMap<u64, Shortcut>,
}

impl Forms {
    pub fn forget(&mut self, function: u64) {
        self.forms.remove(&function);
        self.shortcuts.remove(&function);
    }

    /// A form keeps the vectors that it uses, so it must not outlive their names.
    pub fn forget_if_outdated(&mut self, globals: &Globals) {
        if self.revision != globals.revision() {
            *self = Forms { revision: globals.revision(), ..Forms::default() };
        }
    }

    pub fn form_of(&mut self, call: &Call, values: &Values, session: &mut Session) -> Result<Rc<Form>> {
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
    let is_a_launch = definition.ty.parts(Head::Kernel).is_some();
    let mut text = format!("{}{name}", if is_a_launch { run } else { "" });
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
    Ok(Form { types, labels, node, frame_size, parameters, has_own_vectors, is_a_launch })
}
