//! Expressions, and calls of functions.

use std::rc::Rc;

use sarek::element::build;
use sarek::globals::Meaning;
use sarek::lower::Failure;
use sarek::tree::{Node, NodeKind, Pattern};
use sarek::types::Instantiation;
use sarek::value::{Closure, Value};
use sarek::{Diagnostic, Scalar, Span, limits};

use super::evaluator::Evaluator;
use super::frame::Frame;
use crate::error::Result;
use crate::plan::Trigger;

impl Evaluator<'_, '_> {
    /// Runs a phrase, and leaves nothing in the plan. Returns its value, and the slots of a frame in which `pattern` is
    /// bound to that value.
    pub fn phrase(&mut self, node: &Node, pattern: &Pattern, frame_size: usize) -> Result<(Value, Vec<Value>)> {
        let mut frame = Frame { slots: vec![Value::Unit; frame_size], types: &Instantiation::default() };
        let outcome = self.node(node, &mut frame).and_then(|value| {
            frame.slots.fill(Value::Unit);
            self.expect_a_write();
            let value = self.known(value, node.span)?;
            self.store_due(Trigger::Write)?;
            self.fetch_all(node.span).map(|()| value)
        });
        let value = outcome.map_err(|error| self.salvage_mutables(error, node.span))?;
        self.make_mutables_plain();
        frame.bind(pattern, value.clone());
        Ok((value, frame.slots))
    }

    /// Evaluates a node whose numbers host code is about to look at.
    pub(super) fn known_node(&mut self, node: &Node, frame: &mut Frame) -> Result<Value> {
        let value = self.node(node, frame)?;
        self.known(value, node.span)
    }

    pub(super) fn known_nodes(&mut self, nodes: &[Node], frame: &mut Frame) -> Result<Vec<Value>> {
        let mut values = self.nodes(nodes, frame)?;
        self.make_known(&mut values, nodes, |_| true).map(|()| values)
    }

    /// Fetches the numbers in the values of these nodes, at the positions that are wanted.
    pub(super) fn make_known(
        &mut self,
        values: &mut [Value],
        nodes: &[Node],
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        for (position, (value, node)) in values.iter_mut().zip(nodes).enumerate() {
            if value.has_deferred() && is_wanted(position) {
                *value = self.known(value.clone(), node.span)?;
            }
        }
        Ok(())
    }

    pub(super) fn nodes(&mut self, nodes: &[Node], frame: &mut Frame) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.node(node, frame)?);
        }
        Ok(values)
    }

    pub(super) fn holds(&mut self, condition: &Node, frame: &mut Frame) -> Result<bool> {
        match self.node(condition, frame)? {
            Value::Scalar(truth) => Ok(truth.is_true()),
            deferred => self.is_true(deferred, condition.span),
        }
    }

    pub(super) fn node(&mut self, node: &Node, frame: &mut Frame) -> Result<Value> {
        Ok(match &node.kind {
            NodeKind::Literal(literal) => Value::Scalar(literal.at(frame.scalar_type_of(node)?, node.span)?),
            NodeKind::Text(text) => Value::Text(text.clone()),
            NodeKind::Local { slot, is_generic, .. } => match &frame.slots[*slot] {
                Value::Function(f) if *is_generic => {
                    Value::Function(Rc::new((**f).clone().at_within(&node.ty, frame.types)))
                }
                other => other.current(),
            },
            NodeKind::Global(definition) => match &definition.meaning {
                Meaning::Function(lambda) => {
                    Value::Function(Rc::new(Closure::generic(lambda).at_within(&node.ty, frame.types)))
                }
                Meaning::Literal(literal) => Value::Scalar(literal.at(frame.scalar_type_of(node)?, node.span)?),
                Meaning::Value(value) => value.current(),
            },
            NodeKind::Tuple(parts) => Value::tuple(self.nodes(parts, frame)?),
            NodeKind::Part(whole, selector) => {
                // A `match` may take apart an empty list, for a case that is then not chosen.
                self.node(whole, frame)?
                    .parts()
                    .get(selector.number(whole, frame.types))
                    .cloned()
                    .unwrap_or(Value::Unit)
            }
            NodeKind::Native(_) => {
                return self.fail(Diagnostic::error(node.span, "native code only has a meaning inside a kernel"));
            }
            NodeKind::Zero => build(&frame.type_of(node), &mut Scalar::zero),
            NodeKind::Vector(elements) => {
                let elements = self.known_nodes(elements, frame)?;
                self.vector_literal(&elements, &frame.type_of(node), node.span)?
            }
            NodeKind::Lambda(lambda) => Value::Function(Rc::new(Closure::new(lambda, frame.types, &frame.slots))),
            // Most of the library's calls are of this kind, and need no closure of their own on the heap.
            NodeKind::Apply(callee, arguments)
                if let NodeKind::Global(definition) = &callee.kind
                    && let Meaning::Function(lambda) = &definition.meaning
                    && lambda.parameters.len() == arguments.len() =>
            {
                let arguments = self.nodes(arguments, frame)?;
                self.enter(&Closure::generic(lambda).at_within(&callee.ty, frame.types), arguments, node.span)?
            }
            NodeKind::Apply(callee, arguments) => {
                let (callee, arguments) = (self.node(callee, frame)?, self.nodes(arguments, frame)?);
                self.apply(callee, arguments, node.span)?
            }
            NodeKind::Call(call) => self.call(call, node, frame).map_err(|error| self.add_call_chain(error))?,
            NodeKind::Block(statements, last) => {
                for statement in statements {
                    let value = self.node(&statement.value, frame)?;
                    self.note_uses(&statement.pattern, &value, node);
                    frame.bind(&statement.pattern, value);
                }
                let value = self.node(last, frame)?;
                // Free the block's vectors now. Otherwise they would live until a loop's next trip had made new ones.
                statements
                    .iter()
                    .for_each(|statement| statement.pattern.for_each_slot(&mut |slot| frame.slots[slot] = Value::Unit));
                value
            }
            NodeKind::If(parts) => {
                let branch = if self.holds(&parts[0], frame)? { 1 } else { 2 };
                self.node(&parts[branch], frame)?
            }
            NodeKind::While(parts) => self.while_loop(parts, node.span, frame).map(|()| Value::Unit)?,
            NodeKind::For(the_loop) => self.for_loop(the_loop, node.span, frame).map(|()| Value::Unit)?,
            NodeKind::Element(parts) => {
                let element = self.element(parts, node.span, frame)?;
                self.read_element(element, node.span)?
            }
            NodeKind::Assign(parts) => self.assign(&parts[0], &parts[1], frame)?,
        })
    }

    pub(super) fn apply(&mut self, callee: Value, mut all: Vec<Value>, span: Span) -> Result<Value> {
        let Value::Function(function) = callee else { return Err(Diagnostic::bug("a call of no function").into()) };
        if !function.applied.is_empty() {
            all.splice(..0, function.applied.iter().cloned());
        }
        let arity = function.lambda.parameters.len();
        if all.len() < arity {
            return Ok(Value::Function(Rc::new(Closure { applied: all, ..(*function).clone() })));
        }
        let surplus = all.split_off(arity);
        let result = self.enter(&function, all, span)?;
        if surplus.is_empty() { Ok(result) } else { self.apply(result, surplus, span) }
    }

    /// Runs a function's body, with an argument for each of its parameters.
    fn enter(&mut self, function: &Closure<Value>, arguments: Vec<Value>, span: Span) -> Result<Value> {
        let lambda = &function.lambda;
        if let Some(failure) = Failure::of_recursion(lambda, self.calls.iter().map(|(_, caller)| caller)) {
            return self.fail(Diagnostic::error(span, failure.describe([0; 2])));
        } else if self.calls.len() >= limits::HOST_CALL_DEPTH || self.stack_used() > limits::STACK_BYTES / 2 {
            let message = format!("calls are nested more than {} deep, which is the limit", self.calls.len());
            let advice = "a loop, a tail call and the functions of `List` have no such limit";
            return self.fail(Diagnostic::error(span, message).note(advice));
        }
        self.step(span)?;
        let mut frame = Frame { slots: function.frame(Value::Unit, Value::Function), types: &function.types };
        for ((pattern, _), argument) in lambda.parameters.iter().zip(arguments) {
            self.note_uses(pattern, &argument, &lambda.body);
            frame.bind(pattern, argument);
        }
        self.calls.push((span, lambda.clone()));
        let result = self.node(&lambda.body, &mut frame);
        self.calls.pop();
        result
    }
}
