//! Host code: the typed tree, run as it stands.

mod call;
mod compare;
mod compiled;
mod files;
mod foreign;
mod fusion;
mod launch;
mod log;
mod measure;
mod placement;
mod plot;
mod present;
mod reduce;
mod shape;
mod skeleton;
mod vectors;
mod watch;

use std::rc::Rc;

pub(crate) use compiled::blame_native_code;
pub(crate) use launch::{LaunchRecord, Launched};
pub(crate) use measure::Measured;
use sarek::globals::Meaning;
use sarek::lower::Failure;
use sarek::tree::{For, Lambda, Node, NodeKind, Pattern};
use sarek::types::{Instantiation, Type};
use sarek::value::{Closure, Value};
use sarek::{Diagnostic, Scalar, ScalarType, Span, limits};
pub(crate) use shape::Shape;
pub(crate) use watch::Watching;

use crate::cell::Session;
use crate::delayed::Delayed;

/// Host steps between two looks at what is waiting to be sent to a device.
const STEPS_BETWEEN_SUBMITS: u32 = 1024;

#[derive(Debug)]
pub(crate) enum HostError {
    Source(Vec<Diagnostic>),
    /// Another device could run it.
    Unsuited(Box<Diagnostic>),
    /// With the place in the user's code that was running.
    Runtime(spoc_runtime::Error, Span),
}

impl From<Diagnostic> for HostError {
    fn from(error: Diagnostic) -> HostError {
        HostError::Source(vec![error])
    }
}

pub(crate) type Ran<T> = Result<T, HostError>;

/// Code that is ready to launch. It holds while no definition changes, and no device is reset.
#[derive(Default)]
pub(crate) struct Kernels {
    compiled: Vec<compiled::Compiled>,
    foreign: Vec<Rc<foreign::Loaded>>,
}

/// Runs one phrase.
pub(crate) struct Host<'a, 'b> {
    session: &'a mut Session<'b>,
    /// The calls in progress, outermost first.
    calls: Vec<(Span, Rc<Lambda>)>,
    pub kernels: Kernels,
    steps: u32,
    /// Its launches are not the cell's own, and are neither shown nor watched.
    is_apart: bool,
    /// The skeletons in progress, outermost first.
    running: Vec<skeleton::Running>,
    /// Those that may still have to be computed, oldest first.
    delayed: Vec<Rc<Delayed>>,
}

struct Frame<'a> {
    slots: Vec<Value>,
    types: &'a Instantiation,
}

impl Frame<'_> {
    fn type_of(&self, node: &Node) -> Type {
        self.types.apply(&node.ty)
    }

    fn scalar_type_of(&self, node: &Node) -> ScalarType {
        node.ty.scalar().or_else(|| self.type_of(node).scalar()).unwrap_or(ScalarType::Bool)
    }

    fn bind(&mut self, pattern: &Pattern, value: Value) {
        match pattern {
            Pattern::Ignore => {}
            Pattern::Bind { slot, mutable: true, .. } => self.slots[*slot] = Value::mutable(value),
            Pattern::Bind { slot, .. } => self.slots[*slot] = value,
            Pattern::Tuple(patterns) => {
                patterns.iter().zip(value.parts()).for_each(|(pattern, part)| self.bind(pattern, part.clone()))
            }
        }
    }
}

/// The type checker has made sure that it is one.
fn scalar(value: &Value) -> Scalar {
    value.scalar().unwrap_or(Scalar::bool(false))
}

/// `whole`, with `new` where `path` leads.
fn replaced(whole: &Value, path: &[usize], new: Value) -> Value {
    let Some((number, rest)) = path.split_first() else { return new };
    let mut parts = whole.parts().to_vec();
    parts[*number] = replaced(&parts[*number], rest, new);
    Value::tuple(parts)
}

impl<'a, 'b> Host<'a, 'b> {
    pub fn new(session: &'a mut Session<'b>) -> Host<'a, 'b> {
        Host {
            session,
            calls: vec![],
            kernels: Kernels::default(),
            steps: 0,
            is_apart: false,
            running: vec![],
            delayed: vec![],
        }
    }

    /// Gives the value, and a frame in which `pattern` is bound to it.
    pub fn phrase(&mut self, node: &Node, pattern: &Pattern, frame_size: usize) -> Ran<(Value, Vec<Value>)> {
        let mut frame = Frame { slots: vec![Value::Unit; frame_size], types: &Instantiation::default() };
        let value = self.node(node, &mut frame)?;
        frame.slots.fill(Value::Unit);
        self.compute_all()?;
        frame.bind(pattern, value.clone());
        Ok((value, frame.slots))
    }

    fn fail<T>(&self, error: Diagnostic) -> Ran<T> {
        Err(self.called_here(error).into())
    }

    fn called_here(&self, error: Diagnostic) -> Diagnostic {
        error.called_from(&self.calls.iter().map(|(span, _)| *span).collect::<Vec<_>>())
    }

    /// `span`, or the user's call that led into the library.
    fn user_span(&self, span: Span) -> Span {
        [span]
            .into_iter()
            .chain(self.calls.iter().rev().map(|(call, _)| *call))
            .find(|span| !span.is_library())
            .unwrap_or(span)
    }

    fn runtime<T>(
        &mut self,
        span: Span,
        ask: impl FnOnce(&mut spoc_runtime::Runtime) -> Result<T, spoc_runtime::Error>,
    ) -> Ran<T> {
        ask(&mut self.session.notebook.runtime).map_err(|error| HostError::Runtime(error, self.user_span(span)))
    }

    /// Each trip of a loop and each call passes here, so that no host code outlasts an interrupt.
    fn step(&mut self, span: Span) -> Ran<()> {
        self.steps = (self.steps + 1) % STEPS_BETWEEN_SUBMITS;
        if self.session.notebook.interrupt.is_raised() {
            return self.runtime(span, |_| Err(spoc_runtime::Error::interrupted()));
        }
        if self.steps == 0 { self.runtime(span, |runtime| runtime.submit()) } else { Ok(()) }
    }

    fn nodes(&mut self, nodes: &[Node], frame: &mut Frame) -> Ran<Vec<Value>> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.node(node, frame)?);
        }
        Ok(values)
    }

    fn holds(&mut self, condition: &Node, frame: &mut Frame) -> Ran<bool> {
        Ok(scalar(&self.node(condition, frame)?).is_true())
    }

    fn node(&mut self, node: &Node, frame: &mut Frame) -> Ran<Value> {
        Ok(match &node.kind {
            NodeKind::Literal(literal) => Value::Scalar(literal.at(frame.scalar_type_of(node), node.span)?),
            NodeKind::Text(text) => Value::Text(text.clone()),
            NodeKind::Local { slot, is_generic, .. } => match &frame.slots[*slot] {
                Value::Function(f) if *is_generic => Value::Function(Rc::new((**f).clone().at(&frame.type_of(node)))),
                other => other.current(),
            },
            NodeKind::Global(definition) => match &definition.meaning {
                Meaning::Function(lambda) => Value::Function(Rc::new(Closure::global(lambda, &frame.type_of(node)))),
                Meaning::Literal(literal) => Value::Scalar(literal.at(frame.scalar_type_of(node), node.span)?),
                Meaning::Value(value) => value.current(),
            },
            NodeKind::Tuple(parts) => Value::tuple(self.nodes(parts, frame)?),
            NodeKind::Part(whole, selector) => {
                self.node(whole, frame)?.parts()[selector.number(whole, frame.types)].clone()
            }
            NodeKind::Native(_) => {
                return self.fail(Diagnostic::error(node.span, "native code only has a meaning inside a kernel"));
            }
            NodeKind::Zero => crate::vector::build(&frame.type_of(node), &mut Scalar::zero),
            NodeKind::Vector(elements) => {
                let elements = self.nodes(elements, frame)?;
                self.vector_literal(&elements, &frame.type_of(node), node.span)?
            }
            NodeKind::Lambda(lambda) => Value::Function(Rc::new(Closure::new(lambda, frame.types, &frame.slots))),
            NodeKind::Apply(callee, arguments) => {
                let (callee, arguments) = (self.node(callee, frame)?, self.nodes(arguments, frame)?);
                self.apply(callee, arguments, node.span)?
            }
            NodeKind::Call(call) => self.call(call, node, frame)?,
            NodeKind::Block(statements, last) => {
                for statement in statements {
                    let value = self.node(&statement.value, frame)?;
                    frame.bind(&statement.pattern, value);
                }
                let value = self.node(last, frame)?;
                // Frees the block's vectors now, not when a loop's next trip has made their successors.
                statements
                    .iter()
                    .for_each(|statement| statement.pattern.for_each_slot(&mut |slot| frame.slots[slot] = Value::Unit));
                value
            }
            NodeKind::If(parts) => {
                let branch = if self.holds(&parts[0], frame)? { 1 } else { 2 };
                self.node(&parts[branch], frame)?
            }
            NodeKind::While(parts) => {
                while self.holds(&parts[0], frame)? {
                    self.step(node.span)?;
                    self.trip(&parts[1], frame)?;
                }
                Value::Unit
            }
            NodeKind::For(the_loop) => self.for_loop(the_loop, node.span, frame)?,
            NodeKind::Element(parts) => {
                let element = self.element(parts, node.span, frame)?;
                element.element.decode(&self.runtime(node.span, |runtime| runtime.peek(&element.data))?)
            }
            NodeKind::Assign(parts) => self.assign(&parts[0], &parts[1], frame)?,
        })
    }

    fn apply(&mut self, callee: Value, mut all: Vec<Value>, span: Span) -> Ran<Value> {
        let Value::Function(function) = callee else { return Err(Diagnostic::bug("a call of no function").into()) };
        let lambda = &function.lambda;
        all.splice(..0, function.applied.iter().cloned());
        if all.len() < lambda.parameters.len() {
            return Ok(Value::Function(Rc::new(Closure { applied: all, ..(*function).clone() })));
        } else if let Some(failure) = Failure::of_recursion(lambda, self.calls.iter().map(|(_, caller)| caller)) {
            return self.fail(Diagnostic::error(span, failure.describe([0; 2])));
        } else if self.calls.len() >= limits::CALL_DEPTH {
            let message = format!("calls are nested more than {} deep, which is the limit", limits::CALL_DEPTH);
            return self.fail(Diagnostic::error(span, message));
        }
        self.step(span)?;
        let surplus = all.split_off(lambda.parameters.len());
        let mut frame = Frame { slots: function.frame(Value::Unit, Value::Function), types: &function.types };
        lambda.parameters.iter().zip(all).for_each(|((pattern, _), argument)| frame.bind(pattern, argument));
        self.calls.push((span, lambda.clone()));
        let result = self.node(&lambda.body, &mut frame)?;
        self.calls.pop();
        if surplus.is_empty() { Ok(result) } else { self.apply(result, surplus, span) }
    }

    fn trip(&mut self, body: &Node, frame: &mut Frame) -> Ran<()> {
        self.node(body, frame)?;
        if body.span.is_library() { Ok(()) } else { self.compute_lost() }
    }

    fn for_loop(&mut self, the_loop: &For, span: Span, frame: &mut Frame) -> Ran<Value> {
        let bounds = self.nodes(&the_loop.bounds, frame)?;
        let (ty, [first, last, step]) = (scalar(&bounds[0]).ty, [0, 1, 2].map(|at| scalar(&bounds[at]).to_i64()));
        if step < 1 {
            return self.fail(Diagnostic::error(the_loop.bounds[2].span, Failure::Step.describe([step, 0])));
        }
        let (range, step) = if the_loop.downward { (last..=first, -step) } else { (first..=last, step) };
        for counter in
            std::iter::successors(Some(first), |counter| counter.checked_add(step)).take_while(|c| range.contains(c))
        {
            self.step(span)?;
            frame.bind(&the_loop.counter, Value::Scalar(Scalar::integer(ty, counter)));
            self.trip(&the_loop.body, frame)?;
        }
        Ok(Value::Unit)
    }

    fn assign(&mut self, place: &Node, value: &Node, frame: &mut Frame) -> Ran<Value> {
        let (place, path) = place.root_and_path(frame.types);
        let target = match &place.kind {
            NodeKind::Element(parts) => {
                let (element, value) = (self.element(parts, place.span, frame)?, self.node(value, frame)?);
                self.compute_all()?;
                let store = |bytes: &mut [u8]| {
                    element.element.encode(&replaced(&element.element.decode(bytes), &path, value), bytes)
                };
                return self.runtime(place.span, |runtime| runtime.write(&element.data, store)).map(|()| Value::Unit);
            }
            NodeKind::Local { slot, .. } => frame.slots[*slot].clone(),
            NodeKind::Global(definition) if let Meaning::Value(Value::Mutable(mutable)) = &definition.meaning => {
                self.session.before_assigning(&definition.name, mutable);
                Value::Mutable(mutable.clone())
            }
            _ => Value::Unit,
        };
        let Value::Mutable(cell) = target else { return Err(Diagnostic::bug("an assignment to no mutable").into()) };
        let value = self.node(value, frame)?;
        // The library sets only mutables that no recipe reads.
        if !place.span.is_library() {
            self.compute_all()?;
        }
        cell.replace_with(|whole| replaced(whole, &path, value));
        Ok(Value::Unit)
    }
}
