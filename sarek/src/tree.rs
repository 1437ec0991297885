//! The typed tree, with names resolved. The host walks it to run it, and `lower` to make IR.

use std::collections::HashSet;
use std::rc::Rc;

use crate::builtins::{self, Builtin};
use crate::globals::{Definition, Meaning};
use crate::ir::Unroll;
use crate::syntax::Literal;
use crate::types::{Instantiation, Type};
use crate::value::Value;
use crate::{Diagnostic, Name, Span};

/// A place in a function's frame.
pub type Slot = usize;

#[derive(Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Debug)]
pub enum NodeKind {
    Literal(Literal),
    Text(Name),
    /// A generic local is instantiated at this node's type.
    Local {
        slot: Slot,
        name: Name,
        is_generic: bool,
    },
    Global(Rc<Definition>),
    Tuple(Vec<Node>),
    /// A tuple's part, or a record's field.
    Part(Box<Node>, Selector),
    /// Every scalar of its type is zero.
    Zero,
    Vector(Vec<Node>),
    Lambda(Rc<Lambda>),
    Apply(Box<Node>, Vec<Node>),
    /// A built-in with all its arguments. Any other use of one is wrapped in a lambda.
    Call(Call),
    Block(Vec<Statement>, Box<Node>),
    If(Box<[Node; 3]>),
    While(Box<[Node; 2]>),
    For(Box<For>),
    /// A vector or array, then its indices.
    Element(Vec<Node>),
    /// A mutable, an element or a part of either, and its new value.
    Assign(Box<[Node; 2]>),
    /// Text in C.
    Native(Vec<Fragment>),
}

#[derive(Debug)]
pub enum Selector {
    Number(usize),
    /// Its place may differ in each instance of a generic function.
    Field(Name),
}

#[derive(Debug)]
pub enum Fragment {
    Text(Name),
    Value(Node),
}

impl Selector {
    pub fn number(&self, whole: &Node, types: &Instantiation) -> usize {
        match self {
            Selector::Number(number) => *number,
            Selector::Field(name) => {
                let position = types.apply(&whole.ty).declared().and_then(|own| own.position(name));
                position.expect("the checker admits only a field that the record has")
            }
        }
    }
}

#[derive(Debug)]
pub struct Call {
    pub builtin: &'static Builtin,
    /// In the order written.
    pub arguments: Vec<Node>,
    /// For each argument, its label.
    pub labels: Vec<Option<&'static str>>,
}

#[derive(Debug)]
pub struct Statement {
    pub pattern: Pattern,
    pub value: Node,
}

#[derive(Debug)]
pub struct For {
    pub counter: Pattern,
    /// First, last and step.
    pub bounds: [Node; 3],
    pub downward: bool,
    pub unroll: Option<Unroll>,
    pub body: Node,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Ignore,
    Bind { slot: Slot, name: Name, mutable: bool },
    Tuple(Vec<Pattern>),
}

#[derive(Debug)]
pub struct Lambda {
    pub name: Option<Name>,
    pub is_kernel: bool,
    pub parameters: Vec<(Pattern, Span)>,
    pub captures: Vec<Capture>,
    /// For a function that calls itself other than as a loop: its own slot, and how deep it may go.
    pub recursion: Option<(Slot, Depth)>,
    pub frame_size: usize,
    pub body: Node,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Depth {
    AtMost(usize),
    /// Only the host has a stack. This is the place of a call that needs one.
    Any(Span),
}

#[derive(Debug)]
pub struct Capture {
    pub name: Name,
    pub outer: Slot,
    pub inner: Slot,
}

impl Lambda {
    /// The built-in that this function defines, if it is one of the library's.
    pub fn builtin(&self) -> Option<&'static Builtin> {
        builtins::find(self.name.as_ref().filter(|_| self.span.is_library())?)
    }
}

impl Pattern {
    pub fn name(&self) -> Option<&Name> {
        match self {
            Pattern::Bind { name, .. } => Some(name),
            _ => None,
        }
    }

    pub(crate) fn make_mutable(&mut self, slots: &HashSet<Slot>) {
        match self {
            Pattern::Ignore => {}
            Pattern::Bind { slot, mutable, .. } => *mutable |= slots.contains(slot),
            Pattern::Tuple(parts) => parts.iter_mut().for_each(|part| part.make_mutable(slots)),
        }
    }

    pub fn for_each_slot(&self, visit: &mut impl FnMut(Slot)) {
        match self {
            Pattern::Ignore => {}
            Pattern::Bind { slot, .. } => visit(*slot),
            Pattern::Tuple(parts) => parts.iter().for_each(|part| part.for_each_slot(visit)),
        }
    }
}

impl Node {
    /// The name that the user wrote, if this is just a name.
    pub fn name(&self) -> Option<&Name> {
        match &self.kind {
            NodeKind::Local { name, .. } if **name != *crate::syntax::PIPED => Some(name),
            NodeKind::Global(definition) => Some(&definition.name),
            _ => None,
        }
    }

    /// As `name`, or a name with fields after it.
    pub fn path(&self) -> Option<Name> {
        match &self.kind {
            NodeKind::Part(whole, Selector::Field(field)) => Some(format!("{}.{field}", whole.path()?).into()),
            _ => self.name().cloned(),
        }
    }

    /// For a place: the mutable or element, and the parts that lead from it to here.
    pub fn root_and_path(&self, types: &Instantiation) -> (&Node, Vec<usize>) {
        let NodeKind::Part(whole, selector) = &self.kind else { return (self, vec![]) };
        let (root, mut path) = whole.root_and_path(types);
        path.push(selector.number(whole, types));
        (root, path)
    }

    /// Makes each use of these named literals a value, so that kernels take it as an input and are not made anew for it.
    pub fn vary_literals(&mut self, named: &[Rc<Definition>]) -> Result<(), Diagnostic> {
        if let NodeKind::Global(definition) = &mut self.kind
            && let (Meaning::Literal(literal), Some(ty)) = (&definition.meaning, self.ty.scalar())
            && named.iter().any(|own| Rc::ptr_eq(own, definition))
        {
            let meaning = Meaning::Value(Value::Scalar(literal.at(ty, self.span)?));
            *definition = Rc::new(Definition { ty: self.ty.clone(), meaning, ..(**definition).clone() });
        }
        self.children_mut().into_iter().try_for_each(|child| child.vary_literals(named))
    }

    /// Visits each use of a top-level name, with its type and its place.
    pub fn each_global(&mut self, visit: &mut impl FnMut(&mut Rc<Definition>, &Type, Span)) {
        if let NodeKind::Global(definition) = &mut self.kind {
            visit(definition, &self.ty, self.span);
        }
        self.children_mut().into_iter().for_each(|child| child.each_global(visit));
    }

    pub fn children(&self) -> Vec<&Node> {
        match &self.kind {
            NodeKind::Part(whole, _) => vec![whole],
            NodeKind::Zero
            | NodeKind::Literal(_)
            | NodeKind::Text(_)
            | NodeKind::Local { .. }
            | NodeKind::Global(_) => vec![],
            NodeKind::Tuple(parts) | NodeKind::Vector(parts) | NodeKind::Element(parts) => parts.iter().collect(),
            NodeKind::Lambda(lambda) => vec![&lambda.body],
            NodeKind::Apply(callee, arguments) => [&**callee].into_iter().chain(arguments).collect(),
            NodeKind::Call(call) => call.arguments.iter().collect(),
            NodeKind::Block(statements, last) => statements.iter().map(|own| &own.value).chain([&**last]).collect(),
            NodeKind::Native(fragments) => fragments
                .iter()
                .filter_map(|fragment| if let Fragment::Value(node) = fragment { Some(node) } else { None })
                .collect(),
            NodeKind::If(parts) => parts.iter().collect(),
            NodeKind::While(parts) | NodeKind::Assign(parts) => parts.iter().collect(),
            NodeKind::For(the_loop) => the_loop.bounds.iter().chain([&the_loop.body]).collect(),
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Node> {
        match &mut self.kind {
            NodeKind::Part(whole, _) => vec![whole],
            NodeKind::Zero
            | NodeKind::Literal(_)
            | NodeKind::Text(_)
            | NodeKind::Local { .. }
            | NodeKind::Global(_) => vec![],
            NodeKind::Tuple(parts) | NodeKind::Vector(parts) | NodeKind::Element(parts) => parts.iter_mut().collect(),
            NodeKind::Lambda(lambda) => Rc::get_mut(lambda).map(|lambda| &mut lambda.body).into_iter().collect(),
            NodeKind::Apply(callee, arguments) => [&mut **callee].into_iter().chain(arguments).collect(),
            NodeKind::Call(call) => call.arguments.iter_mut().collect(),
            NodeKind::Block(statements, last) => {
                statements.iter_mut().map(|statement| &mut statement.value).chain([&mut **last]).collect()
            }
            NodeKind::Native(fragments) => fragments
                .iter_mut()
                .filter_map(|fragment| if let Fragment::Value(node) = fragment { Some(node) } else { None })
                .collect(),
            NodeKind::If(parts) => parts.iter_mut().collect(),
            NodeKind::While(parts) | NodeKind::Assign(parts) => parts.iter_mut().collect(),
            NodeKind::For(the_loop) => the_loop.bounds.iter_mut().chain([&mut the_loop.body]).collect(),
        }
    }
}
