//! Keeps the other language's variables and Sarek's top-level names in step.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use sarek::globals::{Globals, Meaning, Replaced};
use sarek::value::Value;
use sarek::{Name, Span, builtins, check};
use spoc_engine::{Result, State};

use super::datum::Datum;
use super::values::{Held, Values};
use crate::client::value_at;

/// A value whose name a built-in has too is defined in this module, so that later cells can still call the built-in.
const MODULE: &str = "Python";

#[derive(Default)]
pub(super) struct Names {
    /// The serial of each definition that the other language has seen, with a mutable's value at that time.
    exported: HashMap<Name, (u64, Option<Value>)>,
    /// The serial of each definition that came from it.
    imported: HashMap<Name, u64>,
}

pub(super) fn is_builtin(name: &str, globals: &Globals) -> bool {
    globals.serial_of(name).is_none() && builtins::spelled(name).is_some()
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Vector(a), Value::Vector(b)) => Rc::ptr_eq(a, b),
        (Value::List(a), Value::List(b)) => Rc::ptr_eq(a, b),
        (Value::Tuple(a), Value::Tuple(b)) => Rc::ptr_eq(a, b),
        (Value::Function(a), Value::Function(b)) => Rc::ptr_eq(a, b),
        (Value::Text(a), Value::Text(b)) => a == b,
        (Value::Unit, Value::Unit) => true,
        _ => a.scalar().is_some() && a.scalar() == b.scalar(),
    }
}

/// Defines a name for one cell or call. `used` has that code's free names, each with whether it is called.
pub(super) fn define(
    name: &str,
    datum: &Datum,
    used: &BTreeMap<Name, bool>,
    values: &mut Values,
    state: &mut State,
) -> Result<Option<Replaced>> {
    let mut own = Name::from(name);
    if is_builtin(name, &state.globals) {
        if used.get(name) == Some(&true) {
            return Ok(None);
        }
        own = format!("{MODULE}.{name}").into();
        state.globals.namespace.stand_ins.push((name.into(), own.clone()));
    }
    values.definition_of(&own, datum, state).map(|definition| Some(state.globals.define(definition, None)))
}

impl Names {
    pub fn is_imported(&self, name: &str, globals: &Globals) -> bool {
        self.imported.get(name).is_some_and(|serial| globals.serial_of(name) == Some(*serial))
    }

    pub fn import(
        &mut self,
        name: &str,
        datum: &Datum,
        used: &BTreeMap<Name, bool>,
        values: &mut Values,
        state: &mut State,
    ) -> Result<()> {
        // A mutable stays one if it can hold the value, so that what has captured it sees the change.
        if let Some(old) = state.globals.get(name).cloned()
            && let Meaning::Value(Value::Mutable(cell)) = &old.meaning
            && let Ok(value) = values.value_of(datum, &old.ty, Span::NOWHERE, state)
        {
            self.exported.entry(name.into()).and_modify(|(_, seen)| *seen = Some(value.clone()));
            cell.replace(value);
        } else if let Some(Replaced { name, .. }) = define(name, datum, used, values, state)? {
            self.imported.extend(state.globals.serial_of(&name).map(|serial| (name, serial)));
        }
        Ok(())
    }

    /// Drops the imports that no function uses, so that Sarek keeps no array alive for nothing.
    pub fn drop_unused_imports(&mut self, globals: &mut Globals) {
        globals.namespace.stand_ins.clear();
        self.imported.retain(|name, serial| globals.serial_of(name) == Some(*serial));
        let unused: Vec<_> = self.imported.extract_if(|name, _| globals.users_of(name).next().is_none()).collect();
        unused.iter().for_each(|(name, _)| globals.undefine(name));
    }

    /// Drops a name that the other language has deleted, unless a function uses it.
    pub fn forget(&mut self, name: &Name, globals: &mut Globals) {
        if globals.users_of(name).next().is_none() && self.exported.remove(name).is_some() {
            globals.undefine(name);
        }
    }

    /// The definitions that are later than this revision are not to become the other language's variables.
    pub fn keep_private(&mut self, revision: u64, globals: &Globals) {
        let later = globals
            .names()
            .filter_map(|name| Some((name.clone(), globals.serial_of(name).filter(|own| *own > revision)?)));
        self.exported.extend(later.map(|(name, serial)| (name, (serial, None))));
    }

    /// The names that Sarek has defined or assigned since it was last asked.
    pub fn changes(&mut self, values: &mut Values, state: &mut State) -> Result<Vec<(String, Datum)>> {
        self.exported.retain(|name, _| state.globals.serial_of(name).is_some());
        let is_own = |name: &&Name| !name.contains('.') && !self.is_imported(name, &state.globals);
        let mut changes = vec![];
        for name in state.globals.names().filter(is_own).cloned().collect::<Vec<_>>() {
            let contents = state.globals.get(&name).and_then(|own| match &own.meaning {
                Meaning::Value(mutable @ Value::Mutable(_)) => Some(mutable.current()),
                _ => None,
            });
            let serial = state.globals.serial_of(&name).unwrap_or_default();
            let seen = self.exported.insert(name.clone(), (serial, contents.clone()));
            if seen.is_some_and(|(own, was)| own == serial && was.zip(contents).is_none_or(|(a, b)| is_same(&a, &b))) {
                continue;
            }
            let Some(definition) = check::current(&name, &mut state.globals) else { continue };
            let recipe = state.globals.recipe_of(&name);
            changes.push((name.to_string(), datum_for(Held { recipe, ..Held::of(definition) }, values, state)?));
        }
        Ok(changes)
    }
}

/// A function stays generic, and a literal keeps all its digits.
pub(super) fn datum_for(held: Held, values: &mut Values, state: &mut State) -> Result<Datum> {
    use sarek::syntax::Literal;
    let ty = held.definition.type_for_callers();
    match held.definition.meaning {
        Meaning::Literal(Literal::Integer { value, is_pattern: false, .. }) => Ok(Datum::Integer(value)),
        Meaning::Literal(Literal::Float { double, .. }) => Ok(Datum::Float(double)),
        _ => match value_at(&held.definition, &ty, Span::NOWHERE)? {
            Value::Function(_) | Value::Foreign(_) => Ok(values.hold_function(held)),
            value => values.datum_of(&value, &ty, None, state),
        },
    }
}
