//! What a value holds and what code does with a name, found without running anything.

use std::cell::RefCell;
use std::rc::Rc;

use sarek::ScalarType;
use sarek::builtins::Action;
use sarek::globals::Meaning;
use sarek::lower::Flattened;
use sarek::syntax::Literal;
use sarek::tree::{Lambda, Node, NodeKind, Slot};
use sarek::value::Value;

/// A function with more expressions than this costs more than reading its result.
const MOST_CHEAP_NODES: usize = 64;

/// The numbers and vectors in a value, which may be a function.
pub(super) fn leaves_of(value: &Value) -> Vec<Value> {
    let mut flattened = Flattened::default();
    // With too many to list, no kernel can be launched on it.
    let _ = flattened.add(value);
    flattened.leaves
}

/// How often code uses the elements of the vector in a slot, on the path that does so most.
pub(super) fn uses_of(slot: Slot, node: &Node) -> usize {
    let is_it = |node: &Node| matches!(node.kind, NodeKind::Local { slot: own, .. } if own == slot);
    match &node.kind {
        NodeKind::Local { .. } => is_it(node).into(),
        NodeKind::Lambda(lambda) => {
            lambda.captures.iter().filter(|own| own.outer == slot).map(|own| uses_of(own.inner, &lambda.body)).sum()
        }
        NodeKind::If(parts) => uses_of(slot, &parts[0]) + uses_of(slot, &parts[1]).max(uses_of(slot, &parts[2])),
        // `dot v v` reads each element once.
        NodeKind::Call(call) => {
            let is_measured = matches!(call.builtin.action, Action::Measure(_) | Action::Dim);
            let within: usize = call.arguments.iter().filter(|own| !is_it(own)).map(|own| uses_of(slot, own)).sum();
            within + usize::from(!is_measured && call.arguments.iter().any(is_it))
        }
        _ => node.children().into_iter().map(|child| uses_of(slot, child)).sum(),
    }
}

fn is_checked(node: &Node) -> bool {
    let is_nonzero = |node: &Node| matches!(node.kind, NodeKind::Literal(Literal::Integer { value: 1.., .. }));
    match &node.kind {
        NodeKind::Element(_) | NodeKind::Native(_) => true,
        NodeKind::For(the_loop) => !is_nonzero(&the_loop.bounds[2]),
        NodeKind::Call(call) => match call.builtin.action {
            Action::Op(op) => {
                op.needs_nonzero_divisor(node.ty.scalar().unwrap_or(ScalarType::I32)) && !is_nonzero(&call.arguments[1])
            }
            other => other == Action::Assert,
        },
        _ => false,
    }
}

/// The user's code that a kernel or a recipe may run, and the mutables and deferred numbers that it may read.
#[derive(Default)]
pub(super) struct Reach {
    functions: Vec<Rc<Lambda>>,
    mutables: Vec<Rc<RefCell<Value>>>,
    pub numbers: Vec<Value>,
    nodes: usize,
    has_slow_step: bool,
    /// Whether the code has a check, which may or may not be proved.
    pub may_fail: bool,
}

impl Reach {
    pub fn of(values: &[&Value]) -> Reach {
        let mut reach = Reach::default();
        values.iter().for_each(|value| reach.add_value(value));
        reach
    }

    pub fn is_costly(&self) -> bool {
        self.has_slow_step || self.nodes > MOST_CHEAP_NODES
    }

    pub fn reads(&self, mutable: &Rc<RefCell<Value>>) -> bool {
        self.mutables.iter().any(|own| Rc::ptr_eq(own, mutable))
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::Tuple(parts) => parts.iter().for_each(|part| self.add_value(part)),
            Value::Function(function) => {
                self.add_function(&function.lambda);
                function.captured.iter().chain(&function.applied).for_each(|own| self.add_value(own));
            }
            Value::Deferred(number) if number.is_on_a_device() => self.numbers.push(value.clone()),
            Value::Mutable(mutable) if !self.reads(mutable) => {
                self.mutables.push(mutable.clone());
                self.add_value(&mutable.borrow());
            }
            _ => {}
        }
    }

    fn add_function(&mut self, lambda: &Rc<Lambda>) {
        if !lambda.span.is_library() && !self.functions.iter().any(|own| Rc::ptr_eq(own, lambda)) {
            self.functions.push(lambda.clone());
            self.has_slow_step |= lambda.recursion.is_some();
            self.may_fail |= lambda.recursion.is_some();
            self.add_node(&lambda.body);
        }
    }

    fn add_node(&mut self, node: &Node) {
        self.nodes += 1;
        self.may_fail |= is_checked(node);
        match &node.kind {
            NodeKind::Global(definition) => match &definition.meaning {
                Meaning::Function(lambda) => self.add_function(lambda),
                Meaning::Value(value) => self.add_value(value),
                Meaning::Literal(_) => {}
            },
            NodeKind::While(_) | NodeKind::For(_) => self.has_slow_step = true,
            NodeKind::Call(call) if let Action::Op(op) = call.builtin.action => {
                self.has_slow_step |= !op.is_exactly_specified(ScalarType::F32);
            }
            _ => {}
        }
        node.children().into_iter().for_each(|child| self.add_node(child));
    }
}
