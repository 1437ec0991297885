//! Calls of built-ins in host code.

use sarek::builtins::{Action, HostAction};
use sarek::element::{Element, build};
use sarek::lower::Failure;
use sarek::scalar::Op;
use sarek::tree::{Call, Node};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};

use super::evaluator::Evaluator;
use super::frame::Frame;
use super::placement::queue_number;
use super::plain::{are_equal, order_of_texts};
use super::vectors::{dim, measure};
use super::views;
use crate::error::Result;
use crate::plan::Trigger;
use crate::value::{Argument, Arguments, checked_sizes};

/// Whether the host itself needs the numbers in an argument. It only passes the others on, to arithmetic or to a kernel.
fn looks_at(call: &Call, position: usize, is_a_tuple: bool) -> bool {
    match call.builtin.action {
        Action::Op(_)
        | Action::Convert
        | Action::Reinterpret
        | Action::Assert
        | Action::Fact(_)
        | Action::Specialise => false,
        Action::Equal(_) => is_a_tuple,
        Action::Skeleton => matches!(call.labels[position], Some("queue")),
        Action::Host(HostAction::Run) => call.labels[position].is_some(),
        _ => true,
    }
}

impl Evaluator<'_, '_> {
    pub(super) fn call(&mut self, call: &Call, node: &Node, frame: &mut Frame) -> Result<Value> {
        if let (Action::Op(op), [left, right]) = (call.builtin.action, &call.arguments[..]) {
            let operands = [self.node(left, frame)?, self.node(right, frame)?];
            return order_of_texts(op, &operands).map_or_else(|| self.operation(op, &operands, node.span), Ok);
        }
        let (span, mut values) = (node.span, self.nodes(&call.arguments, frame)?);
        if values.iter().any(Value::has_deferred) {
            let is_in_c = values.iter().any(|value| matches!(value, Value::Foreign(_)));
            let is_a_tuple = matches!(values[0], Value::Tuple(_));
            self.make_known(&mut values, &call.arguments, |at| is_in_c || looks_at(call, at, is_a_tuple))?;
        }
        let ty = || frame.scalar_type_of(node);
        match call.builtin.action {
            Action::Op(op) => self.operation(op, &values, span),
            Action::Convert => self.operation(Op::Convert(ty()?), &values, span),
            Action::Reinterpret => self.operation(Op::Reinterpret(ty()?), &values, span),
            Action::Equal(wanted) if values.iter().any(Value::has_deferred) => {
                self.operation(if wanted { Op::Eq } else { Op::Ne }, &values, span)
            }
            Action::Equal(wanted) => Ok(Value::Scalar(Scalar::bool(are_equal(&values[0], &values[1]) == wanted))),
            Action::Plain(action) => {
                self.plain_call(action, &Arguments::of(call, &values, span), || frame.type_of(node))
            }
            Action::Constant(constant) => Ok(Value::Scalar(constant.at(ty()?))),
            Action::Measure(along) => {
                measure(Argument { value: &values[0], node: &call.arguments[0] }, along, ty()?, span)
            }
            Action::Dim => dim(&Arguments::of(call, &values, span)),
            Action::Assert if self.is_true(values[0].clone(), span)? => Ok(Value::Unit),
            Action::Assert => self.fail(Diagnostic::error(span, Failure::Assertion.describe([0; 2]))),
            Action::Printf => {
                self.store_due(Trigger::Output).and_then(|()| self.printf(values, span)).map(|()| Value::Unit)
            }
            Action::Blank => Ok(build(&frame.type_of(node), &mut Scalar::zero)),
            Action::Fact(fact) => Ok(Value::Scalar(fact.about(&frame.type_of(&call.arguments[0])))),
            Action::Specialise => Ok(values[0].clone()),
            Action::ForElement => Ok(values[1].clone()),
            Action::Skeleton => self.call_skeleton(call, Arguments::of(call, &values, span), frame),
            Action::SkeletonStep(step) => {
                self.skeleton_step(step, &Arguments::of(call, &values, span), &frame.type_of(node))
            }
            Action::Device(_) | Action::Tile(_) | Action::Library => {
                let error =
                    Diagnostic::error(span, format!("`{}` only has a meaning inside a kernel", call.builtin.name));
                self.fail(error.note("this is host code; write `kern … -> …` and launch it with `run`"))
            }
            Action::Host(action) => {
                self.store_assigned()?;
                match action {
                    HostAction::Zeros | HostAction::Load | HostAction::LoadNames => {}
                    HostAction::Sub | HostAction::Reshape | HostAction::View | HostAction::Part => {}
                    HostAction::Run | HostAction::Swap => self.store_due(Trigger::Write)?,
                    HostAction::Now => self.store_due(Trigger::Write).and_then(|()| self.fetch_all(span))?,
                    _ => self.store_due(Trigger::Output)?,
                }
                values.iter().try_for_each(|value| self.store(value))?;
                self.host_call(action, &Arguments::of(call, &values, span), node, frame)
            }
        }
    }

    /// Calls `run` with these values in place of the call's own arguments.
    pub fn run_with(&mut self, call: &Call, values: &[Value], span: Span) -> Result<()> {
        self.step(span)?;
        self.run(&Arguments::of(call, values, span)).map_err(|error| self.add_call_chain(error))
    }

    fn host_call(&mut self, action: HostAction, arguments: &Arguments, node: &Node, frame: &Frame) -> Result<Value> {
        let front_end = self.launcher.front_end;
        match action {
            HostAction::Zeros => {
                let sizes = match arguments.positional[..] {
                    [rows, cols] => checked_sizes(&[rows.size()?, cols.size()?], arguments.span)?,
                    _ => arguments.positional[0].extent()?,
                };
                return self.new_vector(Element::of_vector(&frame.type_of(node)), sizes, true, arguments.span);
            }
            HostAction::Now => {
                self.runtime(arguments.span, |runtime| runtime.sync())?;
                return Ok(Value::Scalar(Scalar::float(
                    ScalarType::F64,
                    self.launcher.state.started.elapsed().as_secs_f64(),
                )));
            }
            HostAction::Sub => return views::sub(arguments),
            HostAction::Reshape => return views::reshape(arguments),
            HostAction::View => return views::view(arguments),
            HostAction::Part => return views::part(arguments),
            HostAction::LoadNames => return front_end.load_names(self, arguments),
            HostAction::Load => return front_end.load(self, arguments, &frame.type_of(node)),

            HostAction::Run => self.run(arguments),
            HostAction::Flush => match arguments.label("queue").map(queue_number).transpose()? {
                Some(queue) => self.runtime(arguments.span, |runtime| runtime.flush(queue)),
                None => self.runtime(arguments.span, |runtime| runtime.sync()),
            },
            HostAction::Swap => self.swap(arguments),
            HostAction::AssertClose => self.assert_close(arguments),
            HostAction::Print => {
                self.print(&arguments[0], &frame.type_of(arguments.positional[0].node), arguments.span)
            }

            HostAction::Plot(kind) => front_end.plot(self, kind, arguments),
            HostAction::SavePlot => front_end.save_plot(self, arguments),
            HostAction::Save => front_end.save(self, arguments),
        }
        .map(|()| Value::Unit)
    }
}
