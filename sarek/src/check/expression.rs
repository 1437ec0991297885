//! Inference for each form of expression.

use super::mismatch::is_mismatch_of;
use super::{Checked, Checker};
use crate::builtins::Builtin;
use crate::globals::Meaning;
use crate::syntax::Literal;
use crate::syntax::ast::{self, Expr, ExprKind, Mutability};
use crate::tree::{For, Node, NodeKind, Pattern, Statement};
use crate::types::{Class, Head, Type};
use crate::{Diagnostic, Span};

pub(super) fn unit(span: Span) -> Node {
    Node { kind: NodeKind::Tuple(vec![]), ty: Type::unit(), span }
}

pub(super) fn boolean(value: bool, span: Span) -> Node {
    Node { kind: NodeKind::Literal(Literal::Bool(value)), ty: Type::BOOL, span }
}

fn is_atomic(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Call(call) => call.builtin.is_atomic(),
        NodeKind::Apply(callee, _) if let NodeKind::Global(global) = &callee.kind => {
            matches!(&global.meaning, Meaning::Function(lambda) if lambda.builtin().is_some_and(Builtin::is_atomic))
        }
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn infer(&mut self, expr: &Expr) -> Checked<Node> {
        let wanted = self.types.fresh(Class::ANY);
        self.check(expr, &wanted)
    }

    /// The wanted type goes down into branches and bodies, so that an error points at the smallest culprit.
    pub(super) fn check(&mut self, expr: &Expr, wanted: &Type) -> Checked<Node> {
        let span = expr.span;
        let (kind, ty) = match &expr.kind {
            ExprKind::Literal(literal) => (NodeKind::Literal(*literal), self.literal_type(literal)),
            ExprKind::Text(text) => (NodeKind::Text(text.clone()), Type::text()),
            ExprKind::Record { base, fields } => self.record(base.as_deref(), fields, span, wanted)?,
            ExprKind::Field(field) => {
                let whole = self.infer(&field.value)?;
                self.field(whole, &field.name, field.span, false).map(|node| (node.kind, node.ty))?
            }
            ExprKind::Match { subject, arms } => (self.match_expression(subject, arms, wanted)?, wanted.clone()),
            ExprKind::Native(text) => self.native(text, span)?,
            ExprKind::Missing => (NodeKind::Zero, wanted.clone()),
            ExprKind::Bang(operand) => self.bang(operand, span)?,
            ExprKind::Name(_) | ExprKind::TopLevel(_) | ExprKind::Operator { .. } => {
                self.application(expr, &[], span, wanted)?
            }
            ExprKind::Apply { callee, arguments } => self.application(callee, arguments, span, wanted)?,
            ExprKind::Tuple(parts) => {
                let parts = parts.iter().map(|part| self.infer(part)).collect::<Checked<Vec<_>>>()?;
                let ty = Type::compound(Head::Tuple, parts.iter().map(|part| part.ty.clone()));
                (NodeKind::Tuple(parts), ty)
            }
            ExprKind::Vector(elements) => {
                let class = if elements.is_empty() { Class::DATA.preferring_float() } else { Class::DATA };
                let element = self.types.fresh(class);
                let mut checked: Vec<Node> = vec![];
                for part in elements {
                    checked.push(self.check_beside(part, &element, checked.first())?);
                }
                (NodeKind::Vector(checked), Type::buffer(Head::VectorSpace, element))
            }
            ExprKind::List(elements) => self.list(elements, span, wanted)?,
            ExprKind::ForEach { pattern, list, body } => (self.for_each(pattern, list, body, span)?, Type::unit()),
            ExprKind::Function(function) if function.is_kernel => self.kernel(function, span, wanted)?,
            ExprKind::Function(function) => self.function(function, false, span, wanted)?,
            ExprKind::Block(items, last) => (self.block(items, last, wanted)?, wanted.clone()),
            ExprKind::If { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise.as_deref(), wanted)?
            }
            ExprKind::And(left, right) => {
                let parts = [self.check(left, &Type::BOOL)?, self.check(right, &Type::BOOL)?, boolean(false, span)];
                (NodeKind::If(Box::new(parts)), Type::BOOL)
            }
            ExprKind::Or(left, right) => {
                let parts = [self.check(left, &Type::BOOL)?, boolean(true, span), self.check(right, &Type::BOOL)?];
                (NodeKind::If(Box::new(parts)), Type::BOOL)
            }
            ExprKind::While { condition, body } => {
                let parts = [self.check(condition, &Type::BOOL)?, self.check(body, &Type::unit())?];
                (NodeKind::While(Box::new(parts)), Type::unit())
            }
            ExprKind::For(the_loop) => (self.for_loop(the_loop)?, Type::unit()),
            ExprKind::Index { target, indices } => self.element(target, indices)?,
            ExprKind::Assign { place, value } => {
                let place = self.place(place)?;
                let value = self.check_beside(value, &place.ty, Some(&place))?;
                (NodeKind::Assign(Box::new([place, value])), Type::unit())
            }
            ExprKind::Annotated(inner, annotation) => {
                let ty = self.annotation(annotation)?;
                let inner = self.check(inner, &ty).map_err(|error| {
                    if is_mismatch_of(&error, inner) { error.label(annotation.span, "because of this") } else { error }
                });
                (inner?.kind, ty)
            }
        };
        let node = Node { kind, ty, span };
        if is_atomic(&node) && self.types.head(wanted).is_unit() {
            let dropped = vec![Statement { pattern: Pattern::Ignore, value: node }];
            return Ok(Node { kind: NodeKind::Block(dropped, Box::new(unit(span))), ..unit(span) });
        }
        self.require_node(&node, wanted)?;
        Ok(node)
    }

    fn bang(&mut self, operand: &Expr, span: Span) -> Checked<(NodeKind, Type)> {
        let node = self.infer(operand)?;
        let is_ref = match &node.kind {
            NodeKind::Global(global) => global.mutability == Mutability::Ref,
            NodeKind::Local { name, .. } => {
                self.scope().get(name).is_some_and(|local| local.mutability == Mutability::Ref)
            }
            _ => false,
        };
        if is_ref {
            return Ok((node.kind, node.ty));
        }
        let advice = "`!x` reads `x` only if it was bound by `ref`; otherwise it is `not x`";
        self.require(&node.ty, &Type::BOOL, node.span).map_err(|error| error.note(advice))?;
        Ok((NodeKind::If(Box::new([node, boolean(false, span), boolean(true, span)])), Type::BOOL))
    }

    pub(super) fn literal_type(&mut self, literal: &Literal) -> Type {
        match literal {
            Literal::Bool(_) => Type::BOOL,
            Literal::Integer { fixed: Some(ty), .. } | Literal::Float { fixed: Some(ty), .. } => Type::Scalar(*ty),
            Literal::Integer { .. } => self.types.fresh(Class::INTEGER),
            Literal::Float { .. } => self.types.fresh(Class::REAL),
        }
    }

    fn conditional(
        &mut self,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
        wanted: &Type,
    ) -> Checked<(NodeKind, Type)> {
        let condition = self.check(condition, &Type::BOOL)?;
        let Some(otherwise) = otherwise else {
            let then = self.check(then, &Type::unit()).map_err(|error| {
                if !is_mismatch_of(&error, then) {
                    return error;
                }
                let error = Diagnostic { notes: vec![], ..error }.caption("an `if` with no `else` has no value");
                error.note("add an `else` that gives the other value, or drop this one with `ignore`")
            })?;
            let nothing = unit(then.span);
            return Ok((NodeKind::If(Box::new([condition, then, nothing])), Type::unit()));
        };
        let then = self.check(then, wanted)?;
        let otherwise = self.check_beside(otherwise, wanted, Some(&then))?;
        Ok((NodeKind::If(Box::new([condition, then, otherwise])), wanted.clone()))
    }

    fn for_loop(&mut self, the_loop: &ast::For) -> Checked<NodeKind> {
        let ty = self.types.fresh(Class::INDEX);
        let mut names = vec![];
        let counter_type = self.pattern_type(&the_loop.counter, &mut names)?;
        self.require(&counter_type, &ty, the_loop.counter.span)?;
        let (first, last) = (self.check(&the_loop.first, &ty)?, self.check(&the_loop.last, &ty)?);
        let one = NodeKind::Literal(Literal::Integer { value: 1, is_pattern: false, fixed: None });
        let step = match &the_loop.step {
            Some(step) => self.check(step, &ty)?,
            None => Node { kind: one, ty, span: last.span },
        };
        let mark = self.scope().mark();
        let counter = self.bind(&the_loop.counter, &counter_type, &mut names.into_iter())?;
        let body = self.check(&the_loop.body, &Type::unit())?;
        self.scope().leave(mark);
        Ok(NodeKind::For(Box::new(For {
            counter,
            bounds: [first, last, step],
            downward: the_loop.downward,
            unroll: the_loop.unroll,
            body,
        })))
    }

    fn element(&mut self, target: &Expr, indices: &[Expr]) -> Checked<(NodeKind, Type)> {
        let element = self.types.fresh(Class::DATA);
        let buffer = Type::compound(Head::Buffer, [self.types.fresh(Class::SPACE), element.clone()]);
        let mut parts = vec![self.check(target, &buffer)?];
        for index in indices {
            let ty = self.types.fresh(Class::INDEX);
            parts.push(self.check(index, &ty)?);
        }
        Ok((NodeKind::Element(parts), element))
    }
}
