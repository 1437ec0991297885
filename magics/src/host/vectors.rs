//! Making, viewing and indexing vectors from the host.

use sarek::builtins::Measure;
use sarek::lower::Failure;
use sarek::tree::Node;
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};

use super::call::{Argument, Arguments};
use super::{Frame, Host, Ran, scalar};
use crate::delayed::Sizes;
use crate::vector::{Element, TypedVector};

pub(super) fn element_of(vector_type: &Type) -> Element {
    Element::new(vector_type.element().unwrap_or(vector_type))
}

pub(super) fn shapeless(name: &str, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("{name} has no rows and columns"))
        .note("make it with `zeros2` or `init2`, or give it a shape with `reshape rows cols v`")
}

impl Host<'_, '_> {
    pub(super) fn size(&self, value: &Value, span: Span) -> Ran<u64> {
        if let Value::Wrapped(size, at) = value {
            let error =
                Diagnostic::error(*at, format!("this overflows `{}`, and its result is used as a size", size.ty));
            return self.fail(if size.ty == ScalarType::I32 {
                error.note("compute it in `int64`, as in `65536L * 65536L`")
            } else {
                error
            });
        }
        let size = scalar(value);
        u64::try_from(size.to_i64()).or_else(|_| {
            self.fail(Diagnostic::error(span, format!("a size cannot be negative, and this one is {size}")))
        })
    }

    fn sizes(&self, arguments: &[Argument]) -> Ran<Vec<u64>> {
        arguments.iter().map(|argument| self.size(argument.value, argument.node.span)).collect()
    }

    /// `rows` and `cols` are `int32`s.
    fn admit_shape(&self, rows: u64, cols: u64, span: Span) -> Ran<()> {
        if rows.max(cols) <= i32::MAX as u64 {
            return Ok(());
        }
        self.fail(Diagnostic::error(
            span,
            format!("a matrix has at most 2^31 - 1 rows and columns, not {rows} × {cols}"),
        ))
    }

    /// From a length, or from rows and columns.
    pub(super) fn sizes_from(&self, arguments: &[Argument], span: Span) -> Ran<Sizes> {
        match self.sizes(arguments)?[..] {
            [rows, cols] => self.admit_shape(rows, cols, span).map(|()| (rows * cols, Some((rows, cols)))),
            ref sizes => Ok((sizes[0], None)),
        }
    }

    pub(super) fn shaped(&self, vector: &TypedVector, rows: u64, cols: u64, span: Span) -> Ran<Value> {
        self.admit_shape(rows, cols, span)?;
        let Some(data) = vector.data.reshaped(rows, cols) else {
            return self.fail(Diagnostic::error(
                span,
                format!("{} cannot be laid out as {rows} × {cols}", vector.size_text()),
            ));
        };
        Ok(vector.viewed_as(data))
    }

    pub(super) fn new_vector(
        &mut self,
        element: Element,
        (length, shape): Sizes,
        zeroed: bool,
        span: Span,
    ) -> Ran<Value> {
        // No kernel writes a tuple's padding, and an unchecked one has its vectors saved before it fills them.
        let has_padding = element.fields.iter().map(|field| field.ty.bytes()).sum::<usize>() < element.size;
        let zeroed = zeroed || has_padding || self.session.flags.unchecked;
        let data = self.runtime(span, |runtime| runtime.vector_on_device(element.size, length, zeroed))?;
        match shape {
            Some((rows, cols)) => self.shaped(&TypedVector { data, element }, rows, cols, span),
            None => Ok(TypedVector { data, element }.into_value()),
        }
    }

    pub(super) fn vector_literal(&mut self, values: &[Value], ty: &Type, span: Span) -> Ran<Value> {
        let element = element_of(ty);

        let fill = |bytes: &mut [u8]| {
            values
                .iter()
                .enumerate()
                .for_each(|(index, value)| element.encode(value, &mut bytes[index * element.size..]));
        };
        let data = self.runtime(span, |runtime| runtime.filled_on_host(element.size, values.len() as u64, fill))?;
        Ok(TypedVector { data, element }.into_value())
    }

    pub(super) fn require_same_length(&self, [first, second]: [&TypedVector; 2], span: Span) -> Ran<()> {
        if first.data.length() == second.data.length() {
            return Ok(());
        }
        self.fail(Diagnostic::error(
            span,
            format!("these vectors differ in length: {} and {}", first.size_text(), second.size_text()),
        ))
    }

    pub(super) fn swap(&mut self, arguments: &Arguments) -> Ran<()> {
        let (first, second) = (arguments.positional[0].vector()?, arguments.positional[1].vector()?);
        self.require_same_length([first, second], arguments.span)?;
        self.runtime(arguments.span, |runtime| {
            runtime.protect(&first.data).and_then(|()| runtime.protect(&second.data))
        })?;
        let refusal =
            || self.fail(Diagnostic::error(arguments.span, "`swap` takes whole vectors, not parts made by `sub`"));
        first.data.swap(&second.data).map_or_else(refusal, Ok)
    }

    pub(super) fn sub(&self, arguments: &Arguments) -> Ran<Value> {
        let (whole, sizes) = (arguments.positional[0], self.sizes(&arguments.positional[1..])?);
        let vector = whole.vector()?;
        let Some(part) = vector.data.part(sizes[0], sizes[1]) else {
            let message = format!(
                "{} elements from {} reach past the end of {}, which has {}",
                sizes[1],
                sizes[0],
                whole.described(),
                vector.size_text()
            );
            return self.fail(Diagnostic::error(arguments.span, message));
        };
        Ok(vector.viewed_as(part))
    }

    pub(super) fn reshape(&self, arguments: &Arguments) -> Ran<Value> {
        let sizes = self.sizes(&arguments.positional[..2])?;
        self.shaped(arguments.positional[2].vector()?, sizes[0], sizes[1], arguments.span)
    }

    fn extent(&self, of: Argument, along: Measure, span: Span) -> Ran<u64> {
        let (length, shape) = of.sizes()?;
        match (along, shape) {
            (Measure::Length, _) => Ok(length),
            (Measure::Rows, Some((size, _))) | (Measure::Cols, Some((_, size))) => Ok(size),
            _ => self.fail(shapeless(&of.described(), span)),
        }
    }

    pub(super) fn measure(&self, of: Argument, along: Measure, ty: ScalarType, span: Span) -> Ran<Value> {
        let size = self.extent(of, along, span)?;
        if size > ty.bounds().1 as u64 {
            let error =
                Diagnostic::error(span, format!("{} has {size} elements, too many for `length`", of.described()));
            return self.fail(error.note("use `length64`"));
        }
        Ok(Value::Scalar(Scalar::integer(ty, size as i64)))
    }

    /// A view of the one element that a vector and its indices name.
    pub(super) fn element(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Ran<TypedVector> {
        let values = self.nodes(parts, frame)?;
        let target = Argument { value: &values[0], node: &parts[0] };
        let axes = if values.len() == 2 { &[Measure::Length][..] } else { &[Measure::Rows, Measure::Cols] };
        let mut position = 0;
        for (along, index) in axes.iter().zip(&values[1..]) {
            let (index, bound) = (scalar(index).to_i64(), self.extent(target, *along, span)?);
            if index as u64 >= bound {
                let failure =
                    Failure::Index { name: parts[0].name().cloned().unwrap_or("the vector".into()), along: *along };
                return self.fail(Diagnostic::error(span, failure.describe([index, bound as i64])));
            }
            position = position * bound + index as u64;
        }
        self.compute(target.value)?;
        let vector = target.vector()?;
        let data = vector.data.part(position, 1).ok_or_else(|| Diagnostic::bug("an element outside its vector"))?;
        Ok(TypedVector { data, element: vector.element.clone() })
    }
}
