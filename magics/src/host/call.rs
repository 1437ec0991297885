//! Built-ins on the host.

use sarek::builtins::{Action, HostAction};
use sarek::lower::Failure;
use sarek::scalar::{Op, evaluate};
use sarek::tree::{Call, Node};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, Span};

use super::{Frame, Host, Ran, scalar};
use crate::delayed::Sizes;
use crate::vector::{TypedVector, build, scalars_of};

/// An argument's value, with what the user wrote for it.
#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    pub value: &'a Value,
    pub node: &'a Node,
}

pub(super) struct Arguments<'a> {
    pub positional: Vec<Argument<'a>>,
    labelled: Vec<(&'static str, Argument<'a>)>,
    /// Of the whole call.
    pub span: Span,
}

impl<'a> Argument<'a> {
    pub fn vector(self) -> Ran<&'a TypedVector> {
        TypedVector::of(self.value).ok_or_else(|| Diagnostic::bug("an argument that is not a vector").into())
    }

    /// A delayed vector has these before it is computed.
    pub fn sizes(self) -> Ran<Sizes> {
        let Value::Vector(vector) = self.value else {
            return Err(Diagnostic::bug("an argument that is not a vector").into());
        };
        Ok((vector.length(), vector.shape()))
    }

    pub fn text(self) -> Name {
        if let Value::Text(text) = self.value { text.clone() } else { Name::default() }
    }

    /// Its name in quotes, if it has one that the user knows.
    pub fn described(self) -> String {
        self.node
            .name()
            .filter(|_| !self.node.span.is_library())
            .map_or("this vector".into(), |name| format!("`{name}`"))
    }
}

impl<'a> Arguments<'a> {
    fn of(call: &'a Call, values: &'a [Value], span: Span) -> Arguments<'a> {
        let mut arguments = Arguments { positional: vec![], labelled: vec![], span };
        for ((value, node), label) in values.iter().zip(&call.arguments).zip(&call.labels) {
            match label {
                Some(label) => arguments.labelled.push((label, Argument { value, node })),
                None => arguments.positional.push(Argument { value, node }),
            }
        }
        arguments
    }

    pub fn label(&self, name: &str) -> Option<Argument<'a>> {
        self.labelled.iter().find(|(label, _)| *label == name).map(|(_, argument)| *argument)
    }
}

impl std::ops::Index<usize> for Arguments<'_> {
    type Output = Value;

    fn index(&self, position: usize) -> &Value {
        self.positional[position].value
    }
}

impl Host<'_, '_> {
    pub(super) fn call(&mut self, call: &Call, node: &Node, frame: &mut Frame) -> Ran<Value> {
        if let (Action::Op(op), [left, right]) = (call.builtin.action, &call.arguments[..]) {
            let operands = [self.node(left, frame)?, self.node(right, frame)?];
            return self.operation(op, &operands, node.span);
        }
        let (span, values) = (node.span, self.nodes(&call.arguments, frame)?);
        let ty = || frame.scalar_type_of(node);
        match call.builtin.action {
            Action::Op(op) => self.operation(op, &values, span),
            Action::Convert => self.operation(Op::Convert(ty()), &values, span),
            Action::Reinterpret => self.operation(Op::Reinterpret(ty()), &values, span),
            Action::Equal(wanted) => {
                let mut pairs = scalars_of(&values[0]).into_iter().zip(scalars_of(&values[1]));
                let are_equal = pairs.all(|(a, b)| evaluate(Op::Eq, &[a, b]).is_some_and(Scalar::is_true));
                Ok(Value::Scalar(Scalar::bool(are_equal == wanted)))
            }
            Action::Constant(constant) => Ok(Value::Scalar(constant.at(ty()))),
            Action::Measure(along) => {
                self.measure(Argument { value: &values[0], node: &call.arguments[0] }, along, ty(), span)
            }
            Action::Assert if scalar(&values[0]).is_true() => Ok(Value::Unit),
            Action::Assert => self.fail(Diagnostic::error(span, Failure::Assertion.describe([0; 2]))),
            Action::Printf => self.compute_untaken().and_then(|()| self.printf(values, span)).map(|()| Value::Unit),
            Action::Blank => Ok(build(&frame.type_of(node), &mut Scalar::zero)),
            action @ (Action::SizeOf | Action::IsScalar) => {
                Ok(Value::Scalar(action.fact_about(&frame.type_of(&call.arguments[0]))))
            }
            Action::Specialise => Ok(values[0].clone()),
            Action::Skeleton => self.call_skeleton(call, Arguments::of(call, &values, span), frame),
            Action::SkeletonStep(step) => {
                self.skeleton_step(step, &Arguments::of(call, &values, span), &frame.type_of(node))
            }
            Action::Device(_) | Action::Library => {
                let error =
                    Diagnostic::error(span, format!("`{}` only has a meaning inside a kernel", call.builtin.name));
                self.fail(error.note("this is host code; write `kern … -> …` and launch it with `run`"))
            }
            Action::Host(action) => {
                match action {
                    HostAction::Zeros | HostAction::Sub | HostAction::Reshape | HostAction::Load => {}
                    HostAction::Run | HostAction::Swap => self.compute_all()?,
                    _ => self.compute_untaken()?,
                }
                values.iter().try_for_each(|value| self.compute(value))?;
                self.host_call(action, &Arguments::of(call, &values, span), node, frame)
            }
        }
    }

    /// A call of `run`, with these in the place of its arguments' values.
    pub fn run_with(&mut self, call: &Call, values: &[Value], span: Span) -> Ran<()> {
        self.step(span)?;
        self.run(&Arguments::of(call, values, span))
    }

    fn host_call(&mut self, action: HostAction, arguments: &Arguments, node: &Node, frame: &Frame) -> Ran<Value> {
        let result = &frame.type_of(node);
        match action {
            HostAction::Zeros => {
                let sizes = self.sizes_from(&arguments.positional, arguments.span)?;
                return self.new_vector(super::vectors::element_of(result), sizes, true, arguments.span);
            }
            HostAction::Sub => return self.sub(arguments),
            HostAction::Reshape => return self.reshape(arguments),
            HostAction::Load => return self.load(arguments, result),

            HostAction::Run => self.run(arguments),
            HostAction::Flush => match arguments.label("queue").map(|given| self.queue(given)).transpose()? {
                Some(queue) => self.runtime(arguments.span, |runtime| runtime.flush(queue)),
                None => self.runtime(arguments.span, |runtime| runtime.sync()),
            },
            HostAction::Swap => self.swap(arguments),
            HostAction::AssertClose => self.assert_close(arguments),
            HostAction::Print => {
                self.print(&arguments[0], &frame.type_of(arguments.positional[0].node), arguments.span)
            }

            HostAction::Plot(kind) => self.plot(kind, arguments),
            HostAction::Save => self.save(arguments),
        }
        .map(|()| Value::Unit)
    }

    fn operation(&self, op: Op, values: &[Value], span: Span) -> Ran<Value> {
        let mut operands = [0, 1, 2].map(|at| values.get(at).map_or(Scalar::bool(false), scalar));
        let ty = operands[0].ty;
        if op.is_shift() {
            operands[1] = Scalar::integer(ty, operands[1].to_i64());
        } else if op.needs_nonzero_divisor(ty) && operands[1].bits == 0 {
            return self.fail(Diagnostic::error(span, Failure::DivisionByZero.describe([0; 2])));
        }
        let result =
            evaluate(op, &operands[..values.len()]).ok_or_else(|| Diagnostic::bug(format!("{op:?} on {ty}")))?;
        if !result.ty.is_integer() || !ty.is_integer() {
            return Ok(Value::Scalar(result));
        }
        let [a, b] = [operands[0], operands[1]].map(|operand| i128::from(operand.to_i64()));
        let exact = match op {
            Op::Add => Some(a + b),
            Op::Sub => Some(a - b),
            Op::Mul => Some(a * b),
            Op::Shl => a.checked_mul(1 << b.clamp(0, 64)),
            Op::Pow if b >= 0 && a.abs() > 1 => a.checked_pow(b.min(200) as u32),
            Op::Convert(_) => Some(a),
            // These bring a wrapped value back into a range that the user chose.
            Op::And | Op::Rem | Op::Lsr => return Ok(Value::Scalar(result)),
            _ => Some(result.to_i64().into()),
        };
        let inherited =
            values.iter().find_map(|value| if let Value::Wrapped(_, at) = value { Some(*at) } else { None });
        let wrapped_at = inherited.or((exact != Some(result.to_i64().into())).then_some(span));
        Ok(wrapped_at.map_or(Value::Scalar(result), |at| Value::Wrapped(result, at)))
    }
}
