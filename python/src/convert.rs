//! Converting between Python's objects and the guest's data.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use sarek::limits::LIST_LENGTH;
use sarek::{Scalar, ScalarType};
use spoc_magics::guest::{Datum, ElementType};

use crate::arrays::{self, Context};
use crate::bridge;
use crate::function::Function;
use crate::handle::{Handle, Layout, Token};

const DEEPEST_NESTING: usize = 32;

pub fn refusal(py: Python, why: String) -> PyErr {
    bridge(py, "BadValue").and_then(|class| class.call1((why,))).map_or_else(|error| error, PyErr::from_value)
}

/// Says which value a refusal is about.
pub fn about(py: Python, error: PyErr, what: &str) -> PyErr {
    match bridge(py, "BadValue") {
        Ok(class) if error.is_instance(py, &class) => {
            refusal(py, format!("Sarek cannot use {what}: {}", error.value(py)))
        }
        _ => error,
    }
}

fn all_of<'py>(
    parts: impl Iterator<Item = Bound<'py, PyAny>>,
    context: &mut Context,
    depth: usize,
) -> PyResult<Vec<Datum>> {
    parts.map(|part| datum_of(&part, context, depth + 1)).collect()
}

pub fn datum_of(object: &Bound<PyAny>, context: &mut Context, depth: usize) -> PyResult<Datum> {
    let py = object.py();
    Ok(if let Ok(float) = object.cast_exact::<PyFloat>() {
        Datum::Float(float.value())
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        Datum::Number(Scalar::bool(truth.is_true()))
    } else if object.is_exact_instance_of::<PyInt>() {
        let whole = object.extract::<i64>().map(i128::from).or_else(|_| object.extract::<u64>().map(i128::from));
        Datum::Integer(whole.map_err(|_| refusal(py, "it does not fit in 64 bits".into()))?)
    } else if depth > DEEPEST_NESTING {
        return Err(refusal(py, format!("it is nested more than {DEEPEST_NESTING} deep")));
    } else if object.is_none() {
        Datum::Tuple(vec![])
    } else if let Ok(parts) = object.cast_exact::<PyTuple>() {
        Datum::Tuple(all_of(parts.iter(), context, depth)?)
    } else if let Ok(elements) = object.cast_exact::<PyList>() {
        if elements.len() > LIST_LENGTH {
            return Err(refusal(py, format!("a list has at most {LIST_LENGTH} elements")));
        }
        Datum::List(all_of(elements.iter(), context, depth)?)
    } else if let Ok(fields) = object.cast_exact::<PyDict>() {
        Datum::Record(
            fields
                .copy()?
                .iter()
                .map(|(name, value)| Ok((name.str()?.extract()?, datum_of(&value, context, depth + 1)?)))
                .collect::<PyResult<_>>()?,
        )
    } else if let Some(tensor) = arrays::known_tensor(object, context)? {
        tensor
    } else if let Ok(text) = object.cast::<PyString>() {
        Datum::Text(text.to_cow()?.into())
    } else if let Ok(function) = object.cast::<Function>() {
        context.hold(object, function.get().token.0)
    } else if let Ok(handle) = object.cast::<Handle>() {
        context.hold(object, handle.get().token.0)
    } else if object.is_instance(&bridge(py, "Borrowed")?)? {
        arrays::borrowed(object, context)?
    } else {
        datum_of(&bridge(py, "plain")?.call1((object,))?, context, depth + 1)?
    })
}

/// `like` is the array whose kind the vectors are to have.
pub fn object_of<'py>(py: Python<'py>, datum: Datum, like: Option<&Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
    let all = |parts: Vec<Datum>| parts.into_iter().map(|part| object_of(py, part, like)).collect::<PyResult<Vec<_>>>();
    match datum {
        Datum::Integer(value) => value.into_bound_py_any(py),
        Datum::Float(value) => value.into_bound_py_any(py),
        Datum::Number(number) if number.ty == ScalarType::Bool => number.is_true().into_bound_py_any(py),
        Datum::Number(number) if number.ty.is_float() => number.to_f64().into_bound_py_any(py),
        Datum::Number(number) => number.to_i128().into_bound_py_any(py),
        Datum::Text(text) => text.into_bound_py_any(py),
        Datum::Tuple(parts) if parts.is_empty() => Ok(py.None().into_bound(py)),
        Datum::Tuple(parts) => PyTuple::new(py, all(parts)?).map(Bound::into_any),
        Datum::List(elements) => PyList::new(py, all(elements)?).map(Bound::into_any),
        Datum::Record(fields) => {
            let record = PyDict::new(py);
            fields.into_iter().try_for_each(|(name, field)| record.set_item(name, object_of(py, field, like)?))?;
            Ok(record.into_any())
        }
        Datum::Vector { handle, element, sizes, side, address, heading } => {
            address.iter().for_each(|own| arrays::note_shared(own.side));
            let layout = Some(Layout { element, sizes, side, address });
            bridge(py, "as_kind_of")?
                .call1((like, Handle { token: Arc::new(Token(handle)), description: heading, layout }))
        }
        Datum::Function { handle, name, ty } => Function { token: Token(handle), name, ty }.into_bound_py_any(py),
        Datum::Opaque { handle, ty } => {
            Handle { token: Arc::new(Token(handle)), description: ty, layout: None }.into_bound_py_any(py)
        }
        Datum::Array(_) | Datum::Held(_) => unreachable!("these only go in"),
    }
}

/// An element's type is a number's name, a tuple of types, or a dictionary of them.
pub fn described<'py>(py: Python<'py>, element: &ElementType) -> PyResult<Bound<'py, PyAny>> {
    match element {
        ElementType::Scalar(ty) => ty.name().into_bound_py_any(py),
        ElementType::Tuple(parts) => {
            PyTuple::new(py, parts.iter().map(|part| described(py, part)).collect::<PyResult<Vec<_>>>()?)
                .map(Bound::into_any)
        }
        ElementType::Record(fields) => {
            let record = PyDict::new(py);
            fields.iter().try_for_each(|(name, ty)| record.set_item(name, described(py, ty)?))?;
            Ok(record.into_any())
        }
    }
}

pub fn element_type(described: &Bound<PyAny>) -> PyResult<ElementType> {
    if let Ok(parts) = described.cast::<PyTuple>() {
        parts.iter().map(|part| element_type(&part)).collect::<PyResult<_>>().map(ElementType::Tuple)
    } else if let Ok(fields) = described.cast::<PyDict>() {
        fields
            .iter()
            .map(|(name, ty)| Ok((name.extract()?, element_type(&ty)?)))
            .collect::<PyResult<_>>()
            .map(ElementType::Record)
    } else {
        let name: String = described.extract()?;
        let found = ScalarType::ALL.into_iter().find(|own| own.name() == name).map(ElementType::Scalar);
        found.ok_or_else(|| {
            refusal(described.py(), format!("its elements are of the type {name}, which Sarek does not have"))
        })
    }
}
