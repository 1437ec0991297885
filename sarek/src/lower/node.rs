//! Lowering of names, calls and control flow.

use std::rc::Rc;

use super::skeleton::LOOP_WORK;
use super::staged::Staged;
use super::{Failure, Flattened, Lowered, Lowering, Marked};
use crate::globals::{Definition, Meaning};
use crate::ir::{self, Expr, ExprKind, Space, Stmt};
use crate::scalar::Op;
use crate::tree::{Depth, For, Node, NodeKind, Pattern, Statement};
use crate::types::{Head, Instantiation, Type};
use crate::value::{Closure, Value};
use crate::{Diagnostic, ScalarType, Span, limits};

/// An expression deeper than this is cut with a variable, to spare the stacks of C compilers.
const DEEPEST_EXPRESSION: usize = 32;
/// C compilers refuse 256 levels of braces, and hardening makes two of a loop.
const DEEPEST_BRANCH: usize = 120;

pub(super) struct Frame<'a> {
    pub slots: Vec<Staged>,
    pub types: &'a Instantiation,
}

impl Frame<'_> {
    pub fn type_of(&self, node: &Node) -> Type {
        self.types.apply(&node.ty)
    }

    pub fn scalar_type_of(&self, node: &Node) -> ScalarType {
        scalar_type(&self.type_of(node))
    }
}

fn scalar_type(ty: &Type) -> ScalarType {
    ty.scalar().unwrap_or_else(|| unreachable!("the checker admits only a scalar here, and not `{ty}`"))
}

fn depth(expr: &Expr) -> usize {
    1 + expr.children().iter().map(depth).max().unwrap_or(0)
}

pub(super) fn host_code(what: &str, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("{what} is host code, and cannot run on a device"))
}

pub(super) fn no_lists(span: Span) -> Diagnostic {
    Diagnostic::error(span, "a list is a value of the host, and a device cannot use one")
        .note("a device has no memory to grow it in; make a vector of it first, with `of_list`")
}

fn not_data(place: &str, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("on a device, a function, vector, array or string cannot be {place}"))
}

fn is_a_host_variant(ty: &Type) -> bool {
    ty.declared().is_some_and(|own| own.is_variant && !own.is_data)
}

fn host_variant(node: &Node) -> Diagnostic {
    Diagnostic::error(node.span, format!("a `{}` is a value of the host, and a device cannot use one", node.ty))
        .note("a device's variants hold only numbers; `match` it in host code, and pass what it holds")
}

impl Lowering<'_> {
    pub(super) fn node(&mut self, node: &Node, frame: &mut Frame) -> Lowered<Staged> {
        self.nodes_seen += 1;
        if !node.span.is_library() {
            self.users_work += if matches!(node.kind, NodeKind::While(_) | NodeKind::For(_)) { LOOP_WORK } else { 1 };
        }
        if self.nodes_seen > limits::INLINED_NODES {
            let limit = limits::INLINED_NODES;
            let message =
                format!("with its helpers inlined, this kernel has more than {limit} expressions, which is the limit");
            return Err(Diagnostic::error(self.inner_calls().first().copied().unwrap_or(node.span), message).into());
        }
        Ok(match &node.kind {
            NodeKind::Literal(literal) => Staged::Scalar(literal.at(frame.scalar_type_of(node), node.span)?.into()),
            NodeKind::Text(text) => Staged::Text(text.clone()),
            NodeKind::Native(fragments) => self.native(fragments, node, frame)?,
            NodeKind::Local { slot, is_generic, .. } => match &frame.slots[*slot] {
                Staged::Mutable(variables) => self.copy_tiles(&variables.clone(), None, node.span),
                Staged::Function(f) if *is_generic => Staged::Function(Rc::new((**f).clone().at(&frame.type_of(node)))),
                other => other.clone(),
            },
            NodeKind::Global(definition) => self.global(definition, frame.type_of(node), node.span)?,
            NodeKind::Tuple(_) | NodeKind::Zero if is_a_host_variant(&node.ty) => {
                return self.refuse(host_variant(node));
            }
            NodeKind::Part(whole, _) if is_a_host_variant(&whole.ty) => return self.refuse(host_variant(whole)),
            NodeKind::Part(whole, _) if whole.ty.parts(Head::List).is_some() => {
                return self.refuse(no_lists(node.span));
            }
            NodeKind::Tuple(parts) => Staged::Tuple(self.operands(parts, frame)?.into()),
            NodeKind::Part(whole, selector) => self.node(whole, frame)?.part(selector.number(whole, frame.types)),
            NodeKind::Zero => Staged::zero(&frame.type_of(node)),
            NodeKind::Vector(_) => return self.host_only("a vector literal", node.span),
            NodeKind::Lambda(lambda) => Staged::Function(Rc::new(Closure::new(lambda, frame.types, &frame.slots))),
            NodeKind::Apply(callee, arguments) => {
                let callee = self.node(callee, frame)?;
                let arguments = self.operands(arguments, frame)?;
                self.apply(callee, arguments, node.span)?
            }
            NodeKind::Call(call) => match self.call(call, node, frame)? {
                Staged::Scalar(expr) if depth(&expr) > DEEPEST_EXPRESSION => Staged::Scalar(self.settle(expr, "part")),
                other => other,
            },
            NodeKind::Block(statements, last) => {
                for Statement { pattern, value } in statements {
                    self.mark_statement(value.span);
                    let staged = self.node(value, frame)?;
                    if let Pattern::Bind { mutable: true, .. } = pattern {
                        self.require_device_type(value, frame)?;
                    }
                    self.bind(pattern, staged, frame, value.span)?;
                }
                self.mark_statement(last.span);
                self.node(last, frame)?
            }
            NodeKind::If(parts) => self.conditional(parts, node.span, frame)?,
            NodeKind::While(parts) => {
                let (header, condition) = self.nested(|this| {
                    let (header, condition) = this.branch(&parts[0], frame)?;
                    this.statements = header;
                    Ok(this.mark_branch(Marked::Loop, condition.into_expr(), node.span))
                })?;
                let (body, _) = self.branch(&parts[1], frame)?;
                self.emit(Stmt::repeat(header, condition, body));
                Staged::unit()
            }
            NodeKind::For(the_loop) => self.for_loop(the_loop, node.span, frame)?,
            NodeKind::Element(parts) => self.load(parts, node.span, frame)?,
            NodeKind::Assign(parts) => self.assign(&parts[0], &parts[1], frame)?,
        })
    }

    pub(super) fn host_only<T>(&self, what: &str, span: Span) -> Lowered<T> {
        self.refuse(host_code(what, span))
    }

    /// Left to right.
    pub(super) fn operands(&mut self, nodes: &[Node], frame: &mut Frame) -> Lowered<Vec<Staged>> {
        let mut values = vec![];
        for node in nodes {
            let value = self.after(&mut values, |this| this.node(node, frame))?;
            values.push(value);
        }
        Ok(values)
    }

    fn global(&mut self, definition: &Rc<Definition>, ty: Type, span: Span) -> Lowered<Staged> {
        let value = match &definition.meaning {
            Meaning::Function(lambda) => return Ok(Staged::Function(Rc::new(Closure::global(lambda, &ty)))),
            Meaning::Literal(literal) if definition.span.is_library() => {
                return Ok(Staged::Scalar(literal.at(scalar_type(&ty), span)?.into()));
            }
            Meaning::Literal(literal) => Value::Scalar(literal.at(scalar_type(&ty), span)?),
            Meaning::Value(value) => value.clone(),
        };
        let key = (Rc::as_ptr(definition), ty);
        if let Some((_, staged)) = self.imported.get(&key) {
            return Ok(staged.clone());
        }
        if Flattened::default().add(&value).is_none() {
            return self.refuse(Diagnostic::error(span, "this value has too many parts to be passed to a kernel"));
        }
        let staged = self.import(&value, &definition.name);
        self.globals.push(value);
        self.imported.insert(key, (definition.clone(), staged.clone()));
        Ok(staged)
    }

    pub(super) fn apply(&mut self, callee: Staged, arguments: Vec<Staged>, span: Span) -> Lowered<Staged> {
        let Staged::Function(function) = callee else { return Err(Diagnostic::bug("a call of no function").into()) };
        let names = function.lambda.parameters.iter().skip(function.applied.len()).map(|(pattern, _)| pattern.name());
        let mut all = function.applied.clone();
        for (argument, name) in arguments.into_iter().zip(names.chain(std::iter::repeat(None))) {
            all.push(self.settle_all(argument, name.map_or("argument", |name| name)));
        }
        let arity = function.lambda.parameters.len();
        if all.len() < arity {
            return Ok(Staged::Function(Rc::new(Closure { applied: all, ..(*function).clone() })));
        }
        let surplus = all.split_off(arity);
        let result = self.inline(&function, all, span)?;
        if surplus.is_empty() { Ok(result) } else { self.apply(result, surplus, span) }
    }

    pub(super) fn inline(&mut self, function: &Closure<Staged>, arguments: Vec<Staged>, span: Span) -> Lowered<Staged> {
        if self.calls.len() > limits::CALL_DEPTH {
            let message = format!("calls are nested more than {} deep, which is the limit", limits::CALL_DEPTH);
            return self.refuse(Diagnostic::error(span, message));
        }
        let lambda = &function.lambda;
        if let Some((_, Depth::Any(place))) = lambda.recursion {
            let error = Diagnostic::error(place, "on a device, only a tail call may be recursive")
                .note("a tail call is the last thing that the function does; carry the result so far in a parameter")
                .note("or let it go N deep, by starting its body with `pragma [\"sarek.inline N\"]`");
            return Err(error.called_from(&[self.inner_calls(), &[span]].concat()).into());
        } else if let Some(failure) = Failure::of_recursion(lambda, self.inlined.iter()) {
            self.check(Expr::bool(false), failure, span, vec![]);
            return Ok(Staged::zero(&function.types.apply(&lambda.body.ty)));
        }
        let mut frame = Frame { slots: function.frame(Staged::unit(), Staged::Function), types: &function.types };
        self.calls.push(span);
        self.inlined.push(lambda.clone());
        for ((pattern, span), argument) in function.lambda.parameters.iter().zip(arguments) {
            self.bind(pattern, argument, &mut frame, *span)?;
        }
        let result = self.node(&function.lambda.body, &mut frame)?;
        self.calls.pop();
        self.inlined.pop();
        Ok(result)
    }

    fn bind(&mut self, pattern: &Pattern, value: Staged, frame: &mut Frame, span: Span) -> Lowered<()> {
        match (pattern, value) {
            (Pattern::Tuple(patterns), Staged::Tuple(values)) => {
                for (pattern, value) in patterns.iter().zip(&*values) {
                    self.bind(pattern, value.clone(), frame, span)?;
                }
            }
            (Pattern::Bind { slot, name, mutable: true }, value) => {
                self.require_data(&value, "in a mutable", span)?;
                let variables = value.map(&mut |expr| self.variable(name, expr, true));
                frame.slots[*slot] = Staged::Mutable(Rc::new(self.copy_tiles(&variables, Some(name), span)));
            }
            (Pattern::Bind { slot, name, .. }, Staged::Scalar(expr @ Expr { kind: ExprKind::Position(..), .. })) => {
                frame.slots[*slot] = Staged::Scalar(self.variable(name, expr, false));
            }
            (Pattern::Bind { slot, name, .. }, value) => {
                if let Staged::Buffer(view) = &value
                    && let buffer = &mut self.kernel.buffers[view.buffer.0]
                    && buffer.space != Space::Vector
                    && buffer.name == *view.name
                {
                    buffer.name = name.to_string();
                }
                self.name_tiles(&value, name, span);
                frame.slots[*slot] = self.settle_all(value, name);
            }
            (Pattern::Ignore, _) => {}
            (Pattern::Tuple(_), _) => return Err(Diagnostic::bug("a tuple's pattern for what is no tuple").into()),
        }
        Ok(())
    }

    /// A list is staged as nothing, and so is the zero of a vector or a function. Only their types tell them from data.
    fn require_device_type(&self, value: &Node, frame: &Frame) -> Lowered<()> {
        fn is_storable(ty: &Type) -> bool {
            ty.scalar().is_some()
                || ty.components().or(ty.parts(Head::Tile)).is_some_and(|own| own.iter().all(is_storable))
        }
        match frame.type_of(value) {
            ty if ty.parts(Head::List).is_some() => self.refuse(no_lists(value.span)),
            ty if !is_storable(&ty) => self.refuse(not_data("in a mutable", value.span)),
            _ => Ok(()),
        }
    }

    fn require_data(&self, value: &Staged, place: &str, span: Span) -> Lowered<()> {
        if value.is_data() {
            return Ok(());
        }
        self.refuse(not_data(place, span))
    }

    fn branch(&mut self, node: &Node, frame: &mut Frame) -> Lowered<(ir::Block, Staged)> {
        self.nesting += 1;
        if self.nesting > DEEPEST_BRANCH {
            let message = format!("a kernel's branches and loops nest at most {DEEPEST_BRANCH} deep, helpers included");
            return self.refuse(Diagnostic::error(node.span, message));
        }
        let lowered = self.nested(|this| this.node(node, frame));
        self.nesting -= 1;
        lowered
    }

    fn conditional(&mut self, [condition, yes, no]: &[Node; 3], span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let condition = self.node(condition, frame)?.into_expr();
        if let Some(known) = condition.constant() {
            let taken = self.node(if known.is_true() { yes } else { no }, frame)?;
            return self.require_data(&taken, "the result of a branch", span).map(|()| taken);
        }
        let ((mut then, yes), (mut otherwise, no)) = (self.branch(yes, frame)?, self.branch(no, frame)?);
        self.require_data(&yes, "the result of a branch", span)?;
        let is_pure = then.is_empty() && otherwise.is_empty();
        if let (Staged::Scalar(yes), Staged::Scalar(no)) = (&yes, &no)
            && is_pure
            && !yes.loads()
            && !no.loads()
        {
            return Ok(Staged::Scalar(Expr::op(Op::Select, [condition, yes.clone(), no.clone()])));
        }
        let condition = self.mark_branch(Marked::Branch, condition, span);
        let yes = self.join_tiles([&yes, &no], [&mut then, &mut otherwise], span)?;
        let mut others = no.scalars().into_iter();
        let result = yes.map(&mut |value| {
            let variable = self.kernel.declare("result", value.ty, true);
            let other = others.next().expect("both branches have one type");
            let initial = other.constant().unwrap_or(crate::Scalar::zero(value.ty));
            self.emit(Stmt::Let(variable, initial.into()));
            then.push(Stmt::Assign(variable, value));
            otherwise.extend(other.constant().is_none().then_some(Stmt::Assign(variable, other)));
            self.kernel.read(variable)
        });
        // Threads that leave do so first, so that a barrier in the other branch does not miss them.
        self.emit(match otherwise.last() {
            Some(Stmt::Return) if self.options.is_watched => {
                Stmt::If { condition: condition.negated(), then: otherwise, otherwise: then }
            }
            _ => Stmt::If { condition, then, otherwise },
        });
        Ok(result)
    }

    fn for_loop(&mut self, the_loop: &For, span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let mut bounds = self.operands(&the_loop.bounds, frame)?.into_iter().map(Staged::into_expr);
        let [first, last, step] =
            ["first", "last", "stride"].map(|name| self.settle(bounds.next().expect("a loop has three bounds"), name));
        let is_positive = Expr::op(Op::Gt, [step.clone(), Expr::integer(step.ty, 0)]);
        self.check(is_positive, Failure::Step, the_loop.bounds[2].span, vec![step.clone()]);
        let counter = self.kernel.declare(the_loop.counter.name().map_or("trip", |name| name), first.ty, false);
        self.bind(&the_loop.counter, Staged::Scalar(self.kernel.read(counter)), frame, the_loop.body.span)?;
        let (work_before, mut unroll) = (self.users_work, the_loop.unroll);
        let (body, _) = self.branch(&the_loop.body, frame)?;
        if the_loop.body.span.is_library() && unroll == Some(ir::Unroll::Fully) {
            unroll = self.worthwhile_unrolling(&last, self.users_work - work_before);
        }
        let mut lowered =
            ir::For { counter, first, last, step, downward: the_loop.downward, most_trips: None, unroll, body };
        self.mark_trip(&mut lowered, span);
        self.emit(Stmt::For(lowered));
        Ok(Staged::unit())
    }

    fn assign(&mut self, place: &Node, value: &Node, frame: &mut Frame) -> Lowered<Staged> {
        let (place, path) = place.root_and_path(frame.types);
        match &place.kind {
            NodeKind::Element(parts) => self.store(parts, &path, value, place.span, frame)?,
            NodeKind::Local { slot, .. } if let Staged::Mutable(variables) = &frame.slots[*slot] => {
                let variables = path.iter().fold((**variables).clone(), |whole, number| whole.part(*number));
                let values = self.simultaneous(value, frame)?;
                self.assign_tiles(&variables, &values, value.span)?;
                for (variable, value) in variables.scalars().into_iter().zip(values.scalars()) {
                    let ExprKind::Var(variable) = variable.kind else { unreachable!("a mutable is made of variables") };
                    self.emit(Stmt::Assign(variable, value));
                }
            }
            _ => {
                let error = Diagnostic::error(place.span, "a kernel can read a mutable of the host, but not set it");
                return self.refuse(error.note("write the result to a vector"));
            }
        }
        Ok(Staged::unit())
    }

    /// A value whose scalars are all computed before the first is written anywhere.
    pub(super) fn simultaneous(&mut self, value: &Node, frame: &mut Frame) -> Lowered<Staged> {
        Ok(match self.node(value, frame)? {
            Staged::Scalar(expr) => Staged::Scalar(expr),
            parts => self.settle_all(parts, "part"),
        })
    }
}
