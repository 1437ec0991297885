//! Converting between data and Sarek's values, and holding those that the other language has handles for.

use std::collections::HashMap;
use std::rc::Rc;

use sarek::element::Element;
use sarek::globals::{Definition, Globals, Meaning, Recipe};
use sarek::syntax::Literal;
use sarek::types::{Class, Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};
use spoc_engine::value::TypedVector;
use spoc_engine::{Result, State, anonymous};
use spoc_runtime::Side;

use super::arrays::Arrays;
use super::datum::{Datum, ElementType};
use crate::client::value_at;

pub(super) struct Held {
    pub definition: Rc<Definition>,
    /// Is there for a function that follows the current definitions of the names that it uses.
    pub recipe: Option<Rc<Recipe>>,
    /// The selector of the device that was asked for when it was made.
    pub device: Option<String>,
}

#[derive(Default)]
pub(super) struct Values {
    pub held: HashMap<u64, Held>,
    handles_given: u64,
    pub arrays: Arrays,
}

impl Held {
    pub fn of(definition: Rc<Definition>) -> Held {
        Held { definition, recipe: None, device: None }
    }

    pub fn vector(&self) -> Option<&TypedVector> {
        if let Meaning::Value(value) = &self.definition.meaning { TypedVector::of(value) } else { None }
    }
}

fn literal(datum: &Datum) -> Option<Literal> {
    match *datum {
        Datum::Integer(value) => Some(Literal::Integer { value, is_pattern: false, fixed: None }),
        Datum::Float(double) if double.is_finite() => Some(Literal::of_float(double)),
        _ => None,
    }
}

/// Of the elements of a list, the one that says most about their type.
fn most_telling(elements: &[Datum]) -> Option<&Datum> {
    elements.iter().max_by_key(|element| match element {
        Datum::Integer(value) => (0, value.unsigned_abs()),
        Datum::Float(_) => (1, 0),
        Datum::List(inner) => (2, u128::from(!inner.is_empty())),
        _ => (2, 0),
    })
}

fn record_with(fields: &[(String, Datum)], globals: &Globals) -> Result<Type, Diagnostic> {
    let has_them = |ty: &&Type| {
        let is_alike = |own: &&sarek::types::Declared| !own.is_variant && own.members.len() == fields.len();
        ty.declared().filter(is_alike).is_some_and(|own| fields.iter().all(|(name, _)| own.position(name).is_some()))
    };
    globals.types().find(has_them).cloned().ok_or_else(|| {
        let names: Vec<_> = fields.iter().map(|(name, _)| format!("`{name}`")).collect();
        Diagnostic::unplaced(format!("no type of record has just the fields {}", names.join(", ")))
    })
}

/// `None` if the datum cannot have that type, and an error if it does not fit in it.
pub(super) fn number(datum: &Datum, ty: ScalarType, span: Span) -> Option<Result<Scalar, Diagnostic>> {
    match datum {
        Datum::Integer(_) if ty == ScalarType::Bool => None,
        Datum::Float(_) if !ty.is_float() => None,
        _ if let Some(literal) = literal(datum) => Some(literal.at(ty, span)),
        Datum::Float(value) => Some(Ok(Scalar::float(ty, *value))),
        Datum::Number(number) if number.ty == ty => Some(Ok(*number)),
        _ => None,
    }
}

impl Values {
    pub fn get(&self, handle: u64) -> Result<&Held, Diagnostic> {
        self.held.get(&handle).ok_or_else(|| Diagnostic::bug("a handle for nothing"))
    }

    /// Each number that can adapt to its use gets a type variable, and `variables` counts those.
    pub fn type_of(&self, datum: &Datum, globals: &mut Globals, variables: &mut u32) -> Result<Type, Diagnostic> {
        let mut generic = |class| {
            *variables += 1;
            Type::Generic(*variables, class)
        };
        Ok(match datum {
            Datum::Integer(value) if ScalarType::I32.holds(*value) => generic(Class::NUMBER),
            Datum::Integer(value) => generic(Class::NUMBER.holding(*value)),
            Datum::Float(_) => generic(Class::REAL),
            Datum::Number(number) => Type::Scalar(number.ty),
            Datum::Text(_) => Type::text(),
            Datum::Tuple(parts) => {
                let parts = parts.iter().map(|part| self.type_of(part, globals, variables));
                Type::compound(Head::Tuple, parts.collect::<Result<Vec<_>, _>>()?)
            }
            Datum::List(elements) => Type::list(match most_telling(elements) {
                Some(element) => self.type_of(element, globals, variables)?,
                None => generic(Class::ANY),
            }),
            Datum::Record(fields) => record_with(fields, globals)?,
            Datum::Array(array) => Type::buffer(Head::VectorSpace, array.element.in_sarek(globals)),
            Datum::Held(handle)
            | Datum::Vector { handle, .. }
            | Datum::Function { handle, .. }
            | Datum::Opaque { handle, .. } => self.get(*handle)?.definition.ty.clone(),
        })
    }

    /// Converts a datum to a value of `ty`. What does not fit is an error at `span`.
    pub fn value_of(&mut self, datum: &Datum, ty: &Type, span: Span, state: &mut State) -> Result<Value> {
        let mut all = |typed: &mut dyn Iterator<Item = (&Datum, &Type)>| {
            typed.map(|(datum, ty)| self.value_of(datum, ty, span, state)).collect::<Result<Vec<_>>>()
        };
        let value = match (datum, ty.scalar()) {
            (Datum::Integer(_) | Datum::Float(_) | Datum::Number(_), Some(ty)) => {
                number(datum, ty, span).transpose()?.map(Value::Scalar)
            }
            (Datum::Text(text), _) => ty.parts(Head::Text).map(|_| Value::Text(text[..].into())),
            (Datum::Tuple(parts), _)
                if let Some(types) = ty.parts(Head::Tuple).filter(|own| own.len() == parts.len()) =>
            {
                Some(Value::tuple(all(&mut parts.iter().zip(types))?))
            }
            (Datum::List(elements), _) if let Some([element]) = ty.parts(Head::List) => {
                Some(Value::list(all(&mut elements.iter().zip(std::iter::repeat(element)))?.into_iter()))
            }
            (Datum::Record(fields), _) if let Some(record) = ty.declared().filter(|own| !own.is_variant) => {
                let field = |name: &str| fields.iter().find(|(own, _)| own == name).map(|(_, field)| field);
                let parts = all(&mut record.members.iter().filter_map(|own| Some((field(&own.name)?, &own.ty))))?;
                (parts.len() == record.members.len() && parts.len() == fields.len()).then(|| Value::tuple(parts))
            }
            (Datum::Array(array), _)
                if let Some(element) = ty.element()
                    && ElementType::of(element).as_ref() == Some(&array.element) =>
            {
                Some(self.arrays.vector(array, Element::new(element), state)?)
            }
            (Datum::Held(handle), _) => {
                let own = &self.get(*handle)?.definition;
                own.ty.has_instance(ty).then(|| value_at(own, ty, span)).transpose()?
            }
            _ => None,
        };
        value.ok_or_else(|| match self.type_of(datum, &mut state.globals, &mut 0) {
            Ok(found) => {
                Diagnostic::error(span, format!("expected `{ty}`, found `{}`", found.default_instance())).into()
            }
            Err(error) => error.into(),
        })
    }

    pub fn definition_of(&mut self, name: &str, datum: &Datum, state: &mut State) -> Result<Rc<Definition>> {
        let ty = self.type_of(datum, &mut state.globals, &mut 0)?;
        let definition = match (datum, literal(datum)) {
            (Datum::Held(handle), _) => (*self.get(*handle)?.definition).clone(),
            (_, Some(literal)) => Definition { meaning: Meaning::Literal(literal), ..anonymous(Value::Unit, ty) },
            _ => anonymous(self.value_of(datum, &ty.default_instance(), Span::NOWHERE, state)?, ty.default_instance()),
        };
        Ok(Rc::new(Definition { name: name.into(), ..definition }))
    }

    pub fn hold(&mut self, held: Held) -> u64 {
        self.handles_given += 1;
        self.held.insert(self.handles_given, held);
        self.handles_given
    }

    pub fn hold_function(&mut self, held: Held) -> Datum {
        let (name, ty) = (held.definition.name.to_string(), held.definition.shown_type().to_string());
        Datum::Function { handle: self.hold(held), name, ty }
    }

    /// Each vector in it that the other language has a type for is given a home on `side`, if that is given.
    pub fn datum_of(&mut self, value: &Value, ty: &Type, side: Option<Side>, state: &mut State) -> Result<Datum> {
        let mut all = |typed: &mut dyn Iterator<Item = (&Value, &Type)>| {
            typed.map(|(value, ty)| self.datum_of(value, ty, side, state)).collect::<Result<Vec<_>>>()
        };
        let held = |value: Value| Held::of(Rc::new(anonymous(value, ty.clone())));
        Ok(match value {
            _ if let Some(number) = value.scalar() => Datum::Number(number),
            Value::Text(text) => Datum::Text(text.to_string()),
            Value::Function(_) | Value::Foreign(_) => self.hold_function(held(value.clone())),
            _ if let Some(types) = ty.parts(Head::Tuple) => Datum::Tuple(all(&mut value.parts().iter().zip(types))?),
            _ if let Some([element]) = ty.parts(Head::List) => {
                Datum::List(all(&mut value.elements().zip(std::iter::repeat(element)))?)
            }
            _ if let Some(record) = ty.declared().filter(|own| !own.is_variant) => {
                let parts = all(&mut value.parts().iter().zip(&record.components))?;
                Datum::Record(record.members.iter().map(|own| own.name.to_string()).zip(parts).collect())
            }
            _ if let Some(vector) = TypedVector::of(value) => {
                let (mut vector, element) = (vector.clone(), ElementType::of(&vector.element.ty));
                let mut address = None;
                if let Some(side) = side.filter(|_| element.is_some()) {
                    let (data, found) = state.ask(Span::NOWHERE, |runtime| runtime.expose(&vector.data, side))?;
                    (vector.data, address) = (data, Some(found));
                }
                let (sizes, side, heading) = (vector.sizes(), state.runtime.side_of(&vector.data), vector.heading());
                Datum::Vector { handle: self.hold(held(vector.into_value())), element, sizes, side, address, heading }
            }
            _ => Datum::Opaque { handle: self.hold(held(value.clone())), ty: ty.to_string() },
        })
    }

    /// Where the arrays in some data are: on the first GPU that has any, or else on the host.
    pub fn side_of(&self, data: &mut dyn Iterator<Item = &Datum>, state: &State) -> Option<Side> {
        let side = |datum: &Datum| match datum {
            Datum::Array(array) => Some(array.address().side),
            Datum::Tuple(parts) | Datum::List(parts) => self.side_of(&mut parts.iter(), state),
            Datum::Record(fields) => self.side_of(&mut fields.iter().map(|(_, field)| field), state),
            Datum::Held(handle) => {
                Some(state.runtime.side_of(&self.held.get(handle)?.vector()?.data)).filter(|own| *own != Side::Host)
            }
            _ => None,
        };
        data.filter_map(side).min_by_key(|side| *side == Side::Host)
    }
}
