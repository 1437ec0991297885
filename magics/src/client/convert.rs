//! Converting types and values between the client and Sarek.

use std::rc::Rc;

use sarek::globals::{Definition, Globals, Meaning};
use sarek::syntax::Literal;
use sarek::types::{Class, Head, Member, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};
use spoc_client::wire::{self, Datum};
use spoc_engine::anonymous;

use super::handles::Handles;

/// Converts a Sarek type to the client's. Returns `None` unless it is made only of numbers, records and tuples.
pub(super) fn wire_type(ty: &Type) -> Option<wire::Type> {
    Some(match ty {
        Type::Scalar(scalar) => wire::Type::Scalar(scalar.name().into()),
        Type::Declared(record) if !record.is_variant => {
            let fields = record.members.iter().map(|own| Some((own.name.to_string(), wire_type(&own.ty)?)));
            wire::Type::Record(record.name.replace('.', "_"), fields.collect::<Option<_>>()?)
        }
        _ => wire::Type::Tuple(ty.parts(Head::Tuple)?.iter().map(wire_type).collect::<Option<_>>()?),
    })
}

/// Converts a client's type to Sarek's, and declares any record that Sarek does not have yet.
pub(super) fn sarek_type(ty: &wire::Type, globals: &mut Globals) -> Type {
    match ty {
        wire::Type::Scalar(name) => {
            ScalarType::ALL.into_iter().find(|own| own.name() == name).map_or_else(Type::unit, Type::Scalar)
        }
        wire::Type::Tuple(parts) => Type::compound(Head::Tuple, parts.iter().map(|part| sarek_type(part, globals))),
        wire::Type::Record(name, fields) => {
            let known = globals.types().find(|own| wire_type(own).is_some_and(|own| own.is_like(ty))).cloned();
            known.unwrap_or_else(|| {
                let member = |(name, ty): &(String, _)| Member {
                    name: name[..].into(),
                    is_mutable: true,
                    ty: sarek_type(ty, globals),
                };
                let members = fields.iter().map(member).collect();
                globals.record_like(name[..].into(), members)
            })
        }
    }
}

fn number_type(ty: &Type) -> Result<ScalarType, Diagnostic> {
    ty.scalar().ok_or_else(|| Diagnostic::bug(format!("a number of the type `{ty}`")))
}

fn scalar_datum(scalar: Scalar) -> Datum {
    match scalar.ty {
        ScalarType::Bool => Datum::Bool(scalar.is_true()),
        ScalarType::I8 | ScalarType::I16 | ScalarType::I32 | ScalarType::I64 => Datum::Integer(scalar.to_i128()),
        ScalarType::U8 | ScalarType::U16 | ScalarType::U32 | ScalarType::U64 => Datum::Integer(scalar.to_i128()),
        ScalarType::F16 => Datum::Float16(scalar.bits as u16),
        ScalarType::BF16 => Datum::BFloat16(scalar.bits as u16),
        ScalarType::F32 => Datum::Float32(scalar.to_f64() as f32),
        ScalarType::F64 => Datum::Float64(scalar.to_f64()),
    }
}

/// Copies a value for the client. Returns `None` unless it is a number, or a record or tuple of numbers.
pub(super) fn copied_datum(value: &Value, ty: &Type) -> Option<Datum> {
    if let Some(scalar) = value.scalar() {
        return Some(scalar_datum(scalar));
    }
    let (whole, typed) = (wire_type(ty)?, value.parts().iter().zip(ty.components()?));
    let parts = typed.map(|(part, ty)| copied_datum(part, ty)).collect::<Option<_>>()?;
    Some(if matches!(whole, wire::Type::Record(..)) { Datum::Record(whole, parts) } else { Datum::Tuple(parts) })
}

/// Turns an integer or a finite `f64` into a literal, so that it takes its type from each use.
fn as_literal(datum: &Datum) -> Option<Literal> {
    match *datum {
        Datum::Integer(value) => Some(Literal::Integer { value, is_pattern: false, fixed: None }),
        Datum::Float64(double) if double.is_finite() => Some(Literal::of_float(double)),
        _ => None,
    }
}

impl Handles {
    /// Returns a datum's Sarek type. Each number that can adapt to its use gets a type variable, and `numbers` counts
    /// those variables.
    pub fn type_of(&self, datum: &Datum, globals: &mut Globals, numbers: &mut u32) -> Result<Type, Diagnostic> {
        let mut generic = |class| {
            *numbers += 1;
            Type::Generic(*numbers, class)
        };
        Ok(match datum {
            Datum::Bool(_) => Type::BOOL,
            Datum::Integer(value) => generic(Class::INTEGER.holding(*value)),
            Datum::Float16(_) => Type::Scalar(ScalarType::F16),
            Datum::BFloat16(_) => Type::Scalar(ScalarType::BF16),
            Datum::Float32(_) => Type::Scalar(ScalarType::F32),
            Datum::Float64(_) => generic(Class::DOUBLE_BY_DEFAULT),
            Datum::Text(_) => Type::compound(Head::Text, []),
            Datum::Tuple(parts) => {
                let parts = parts.iter().map(|part| self.type_of(part, globals, numbers));
                Type::compound(Head::Tuple, parts.collect::<Result<Vec<_>, _>>()?)
            }
            Datum::Record(ty, _) => sarek_type(ty, globals),
            Datum::Held(handle) => self.get(*handle)?.definition.ty.clone(),
        })
    }

    /// Converts a datum to a value of `ty`, which is an instance of the datum's type. A number that does not fit is an
    /// error at `span`.
    pub fn value_of(&self, datum: &Datum, ty: &Type, span: Span) -> Result<Value, Diagnostic> {
        let scalar_type = || number_type(ty);
        Ok(match datum {
            _ if let Some(literal) = as_literal(datum) => Value::Scalar(literal.at(scalar_type()?, span)?),
            Datum::Bool(value) => Value::Scalar(Scalar::bool(*value)),
            Datum::Float16(bits) | Datum::BFloat16(bits) => {
                Value::Scalar(Scalar { ty: scalar_type()?, bits: (*bits).into() })
            }
            Datum::Float32(value) => Value::Scalar(Scalar::float(scalar_type()?, (*value).into())),
            Datum::Float64(value) => Value::Scalar(Scalar::float(scalar_type()?, *value)),
            Datum::Text(text) => Value::Text(text[..].into()),
            Datum::Tuple(parts) | Datum::Record(_, parts) => {
                let typed = parts.iter().zip(ty.components().unwrap_or_default());
                Value::tuple(typed.map(|(part, ty)| self.value_of(part, ty, span)).collect::<Result<_, _>>()?)
            }
            Datum::Held(handle) => value_at(&self.get(*handle)?.definition, ty, span)?,
            Datum::Integer(_) => unreachable!("every integer is a literal"),
        })
    }

    pub fn definition_of(
        &self,
        name: &str,
        datum: &Datum,
        globals: &mut Globals,
    ) -> Result<Rc<Definition>, Diagnostic> {
        let ty = self.type_of(datum, globals, &mut 0)?;
        let definition = match (datum, as_literal(datum)) {
            (Datum::Held(handle), _) => (*self.get(*handle)?.definition).clone(),
            (_, Some(literal)) => Definition { meaning: Meaning::Literal(literal), ..anonymous(Value::Unit, ty) },
            _ => anonymous(self.value_of(datum, &ty.default_instance(), Span::NOWHERE)?, ty.default_instance()),
        };
        Ok(Rc::new(Definition { name: name.into(), ..definition }))
    }

    pub fn datum_of(&mut self, value: &Value, ty: &Type) -> Datum {
        match value {
            _ if let Some(copied) = copied_datum(value, ty) => copied,
            Value::Text(text) => Datum::Text(text.to_string()),
            _ if let Some(types) = ty.parts(Head::Tuple) => {
                Datum::Tuple(value.parts().iter().zip(types).map(|(part, ty)| self.datum_of(part, ty)).collect())
            }
            _ => Datum::Held(self.hold(Rc::new(anonymous(value.clone(), ty.clone())))),
        }
    }
}

/// Returns a definition's value at `ty`, which is one instance of its possibly generic type.
pub(crate) fn value_at(definition: &Definition, ty: &Type, span: Span) -> Result<Value, Diagnostic> {
    Ok(match &definition.meaning {
        Meaning::Value(value) => value.current(),
        Meaning::Function(lambda) => Value::Function(Rc::new(sarek::value::Closure::global(lambda, ty))),
        Meaning::Literal(literal) => Value::Scalar(literal.at(number_type(ty)?, span)?),
    })
}
