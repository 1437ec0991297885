//! Host values on their way into a kernel. Each scalar and vector in them is a numbered leaf,
//! so what a closure captures travels as hidden arguments.

use std::rc::Rc;

use super::Lowering;
use super::staged::{Extent, Staged, View};
use crate::deferred::{Deferred, Source, may_be_fused};
use crate::ir::{Buffer, BufferId, Expr, ExprKind, Param, ParamId, Place, Space, Stmt};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::sizes::Measure;
use crate::tree::Lambda;
use crate::types::Instantiation;
use crate::value::{Closure, HostVector, Value, VectorForm};
use crate::{Name, Scalar, ScalarType};

/// More than any device takes as arguments.
const MOST_PARTS: usize = 10_000;

/// Where a kernel's parameter comes from.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    leaf: usize,
    part: Part,
    ty: ScalarType,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Value,
    Measure(Measure),
    Offset,
}

impl Input {
    pub(super) fn is_value_of(self, leaf: usize) -> bool {
        matches!(self.part, Part::Value) && self.leaf == leaf
    }

    /// The leaf whose value it is, unless it is a vector's size or offset.
    pub fn number_in(self, leaves: &[Value]) -> Option<&Value> {
        matches!(self.part, Part::Value).then(|| &leaves[self.leaf])
    }

    /// Takes its value from the leaves of arguments that have the signature for which it was made.
    pub fn read(self, leaves: &[Value]) -> Scalar {
        let size = match (self.part, &leaves[self.leaf]) {
            (Part::Value, Value::Scalar(scalar) | Value::Wrapped(scalar, _)) => return *scalar,
            (Part::Value, Value::Deferred(own))
                if let Some(scalar) = own.on_the_host().and_then(|own| own.scalar()) =>
            {
                return scalar;
            }
            (Part::Offset, Value::Vector(vector)) => vector.offset(),
            // A launch on a vector with too few axes is refused: see `Instance::needed_ranks`.
            (Part::Measure(along), Value::Vector(vector)) => along.of(&vector.sizes()).unwrap_or(0),
            _ => unreachable!("{self:?} was made for arguments of another signature"),
        };
        Scalar::integer(self.ty, size as i64)
    }
}

/// Arguments with equal signatures lower to the same code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature(Vec<Form>);

#[derive(Clone, Debug)]
struct Identity(Rc<Lambda>);

impl PartialEq for Identity {
    fn eq(&self, other: &Identity) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Form {
    Scalar(ScalarType),
    Vector(VectorForm),
    Field(usize),
    Op(Op),
    Function(Identity, Instantiation, usize),
    Text(Name),
    Other,
}

#[derive(Clone, Default)]
pub struct Flattened {
    pub signature: Signature,
    pub leaves: Vec<Value>,
}

impl Flattened {
    /// Numbers leaves as `import` does. `None` if there are far too many for any launch.
    pub fn add(&mut self, value: &Value) -> Option<()> {
        let form = match value {
            Value::Mutable(_) => return self.add(&value.current()),
            Value::Scalar(scalar) | Value::Wrapped(scalar, _) => Form::Scalar(scalar.ty),
            Value::Deferred(number) => match number.source() {
                Source::Known(known) => return self.add(&known),
                Source::Followed { .. } => Form::Scalar(number.ty),
                Source::Field { vector, field } => return self.add_parts(Form::Field(field), &[vector]),
                Source::Op { op, operands, .. } => {
                    self.add_parts(Form::Op(op), &operands)?;
                    return if may_be_fused(op, number.ty) { self.add(&no_bits(number.ty)) } else { Some(()) };
                }
            },
            Value::Vector(vector) => Form::Vector(vector.form()),
            Value::Function(f) => Form::Function(Identity(f.lambda.clone()), f.types.clone(), f.applied.len()),
            Value::Text(text) => Form::Text(text.clone()),
            Value::Tuple(_) | Value::Unit | Value::List(_) | Value::Foreign(_) => Form::Other,
        };
        if matches!(form, Form::Scalar(_) | Form::Vector(_)) {
            self.leaves.push(value.clone());
        }
        self.signature.0.push(form);
        (self.signature.0.len() <= MOST_PARTS).then_some(())?;
        match value {
            Value::Tuple(parts) => parts.iter().try_for_each(|part| self.add(part)),
            Value::Function(function) => {
                function.captured.iter().chain(&function.applied).try_for_each(|v| self.add(v))
            }
            _ => Some(()),
        }
    }

    fn add_parts(&mut self, form: Form, parts: &[Value]) -> Option<()> {
        self.signature.0.push(form);
        parts.iter().try_for_each(|part| self.add(part))
    }
}

/// A hidden argument that is 0, which a device's compiler cannot know.
fn no_bits(float: ScalarType) -> Value {
    Value::Scalar(Scalar::zero(float.bit_pattern()))
}

impl Lowering<'_> {
    pub(super) fn import(&mut self, value: &Value, name: &str) -> Staged {
        match value {
            Value::Mutable(_) => self.import(&value.current(), name),
            Value::Scalar(scalar) | Value::Wrapped(scalar, _) => Staged::Scalar(self.number(value, scalar.ty, name)),
            Value::Deferred(number) if number.is_on_a_device() => {
                // A top-level value is imported where it is first used, which may be in a branch.
                let computed = self.import_deferred(number, name);
                let variable = self.kernel.declare(name, number.ty, false);
                self.prelude.push(Stmt::Let(variable, computed));
                Staged::Scalar(self.kernel.read(variable))
            }
            Value::Deferred(number) => Staged::Scalar(self.number(&value.current(), number.ty, name)),
            Value::Vector(vector) => {
                self.leaves.push(value.clone());
                Staged::Buffer(Rc::new(self.import_vector(&**vector, name)))
            }
            Value::Unit | Value::Tuple(_) => {
                Staged::Tuple(value.parts().iter().map(|p| self.import(p, name)).collect())
            }
            Value::Text(text) => Staged::Text(text.clone()),
            Value::Foreign(_) | Value::List(_) => Staged::unit(),
            Value::Function(function) => {
                let captures = function.captured.iter().zip(&function.lambda.captures);
                let captured = captures.map(|(value, capture)| self.import(value, &capture.name)).collect();
                let parameters = function.applied.iter().zip(&function.lambda.parameters);
                let applied =
                    parameters.map(|(value, (p, _))| self.import(value, p.name().map_or(name, |n| n))).collect();
                let (lambda, types) = (function.lambda.clone(), function.types.clone());
                Staged::Function(Rc::new(Closure { lambda, types, captured, applied }))
            }
        }
    }

    fn number(&mut self, value: &Value, ty: ScalarType, name: &str) -> Expr {
        self.leaves.push(value.clone());
        self.parameter(name.into(), Input { leaf: self.leaves.len() - 1, part: Part::Value, ty })
    }

    fn import_deferred(&mut self, number: &Deferred, name: &str) -> Expr {
        let ty = number.ty;
        match number.source() {
            Source::Field { vector, field } if let Staged::Buffer(view) = self.import(&vector, name) => {
                let index = view.offset.clone().unwrap_or(Expr::integer(ScalarType::I32, 0));
                Place { buffer: view.buffer, index, field }.load(ty)
            }
            Source::Op { op, operands, .. } => {
                let operands: Vec<_> = operands.iter().map(|own| self.import(own, name).into_expr()).collect();
                let result = Expr::op(op, operands);
                if !may_be_fused(op, ty) {
                    return result;
                }
                let (bits, zero) = (Expr::op(Op::Reinterpret(ty.bit_pattern()), [result]), no_bits(ty));
                Expr::op(Op::Reinterpret(ty), [Expr::op(Op::Or, [bits, self.import(&zero, "no_bits").into_expr()])])
            }
            other => unreachable!("{other:?} is not on a device"),
        }
    }

    pub(super) fn size_parameter(&mut self, leaf: usize, view: &View, along: Measure) -> Expr {
        if let Some(known) = self.measured.get(&(leaf, along)) {
            return known.clone();
        }
        let suffix = match along {
            Measure::Axis(axis @ 0..) => format!("dim_{axis}"),
            Measure::Axis(axis) => format!("dim_minus_{}", axis.unsigned_abs()),
            Measure::Leading(_) => "leading".into(),
            Measure::Length | Measure::Rows | Measure::Cols | Measure::Rank => format!("{along:?}").to_lowercase(),
        };
        let input = Input { leaf, part: Part::Measure(along), ty: view.length.ty };
        let size = self.parameter(format!("{}_{suffix}", view.name), input);
        self.measured.insert((leaf, along), size.clone());
        size
    }

    fn parameter(&mut self, name: String, input: Input) -> Expr {
        let Input { part, ty, .. } = input;
        if let Some(param) = self.equal_size(input) {
            self.equal_sizes.push([self.inputs[param.0], input]);
            self.kernel.params[param.0].name = "common_size".into();
            return Expr { ty, kind: ExprKind::Param(param) };
        }
        self.inputs.push(input);
        self.kernel.params.push(Param { name, ty, is_size: !matches!(part, Part::Value), multiple_of: 1 });
        Expr { ty, kind: ExprKind::Param(ParamId(self.inputs.len() - 1)) }
    }

    /// Sizes that are equal at launch are one parameter, so that a guard on one vector proves an index into another.
    fn equal_size(&self, new: Input) -> Option<ParamId> {
        let size = |input: Input| {
            let is_size = matches!(input.part, Part::Measure(along) if along != Measure::Rank);
            Some(input.read(&self.leaves)).filter(|size| is_size && size.bits != 0)
        };
        let wanted = size(new).filter(|_| self.options.merges_sizes)?;
        self.inputs.iter().position(|input| size(*input) == Some(wanted)).map(ParamId)
    }

    fn import_vector(&mut self, vector: &dyn HostVector, name: &str) -> View {
        let VectorForm { element, is_wide, has_offset, alignment } = vector.form();
        let ty = if is_wide { ScalarType::I64 } else { ScalarType::I32 };
        let leaf = self.leaves.len() - 1;
        let mut size = |suffix: &str, part| self.parameter(format!("{name}_{suffix}"), Input { leaf, part, ty });
        let length = size("length", Part::Measure(Measure::Length));
        let offset = has_offset.then(|| size("offset", Part::Offset));
        let buffer = Buffer { alignment, ..Buffer::new(name, Layout::of(&element), Space::Vector) };
        let buffer = self.add_buffer(buffer, Some(leaf));
        let view = View { buffer, name: name.into(), element, length, extent: Extent::Vector(leaf), offset };
        view.offset.iter().for_each(|offset| self.note_stride(&view, offset));
        view
    }

    pub(super) fn add_buffer(&mut self, buffer: Buffer, leaf: Option<usize>) -> BufferId {
        self.kernel.buffers.push(buffer);
        self.buffer_leaves.push(leaf);
        BufferId(self.buffer_leaves.len() - 1)
    }
}
