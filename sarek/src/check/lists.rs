//! Lists written out, loops over them, and top-level ones that start empty.

use std::rc::Rc;

use super::data::{part, tag};
use super::{Checked, Checker};
use crate::globals::Definition;
use crate::syntax::ast::{self, Expr, ExprKind, Mutability};
use crate::tree::{Call, For, Node, NodeKind, Pattern, Statement};
use crate::types::{Class, Head, Type};
use crate::{Diagnostic, ScalarType, Span, builtins};

/// A call that the checker itself makes.
pub(super) fn call_of(name: &str, arguments: Vec<Node>, ty: Type, span: Span) -> Checked<Node> {
    let builtin = builtins::find(name).ok_or_else(|| Diagnostic::bug(format!("there is no `{name}`")))?;
    Ok(Node { kind: NodeKind::Call(Call { builtin, labels: vec![None; arguments.len()], arguments }), ty, span })
}

pub(super) fn length_of(list: Node, span: Span) -> Checked<Node> {
    call_of("List.length", vec![list], Type::Scalar(ScalarType::I32), span)
}

/// The type of `let x = []` at the top level. If that is a mutable, the first phrase that needs to will decide it.
pub(super) fn undecided_type(binding: &ast::Binding) -> Option<Type> {
    let is_empty = matches!(&binding.value.kind, ExprKind::List(elements) if elements.is_empty());
    let is_plain = matches!(binding.pattern.kind, ast::PatternKind::Name(_));
    (is_empty && is_plain).then(|| Type::list(Type::Generic(u32::MAX, Class::ANY)))
}

impl Checker<'_> {
    pub(super) fn list(&mut self, elements: &[Expr], span: Span, wanted: &Type) -> Checked<(NodeKind, Type)> {
        let element = self.types.fresh(Class::ANY);
        let (ty, mut checked) = (Type::list(element.clone()), vec![]);
        self.types.unify(&ty, wanted);
        for own in elements {
            checked.push(self.check_beside(own, &element, checked.first())?);
        }
        call_of("list_of", checked, ty, span).map(|node| (node.kind, node.ty))
    }

    /// It becomes a counted loop, so that its progress can be shown.
    pub(super) fn for_each(
        &mut self,
        pattern: &ast::Pattern,
        list: &Expr,
        body: &Expr,
        span: Span,
    ) -> Checked<NodeKind> {
        let (element, mut names) = (self.types.fresh(Class::ANY), vec![]);
        let ty = Type::list(element.clone());
        let list = self.check(list, &ty)?;
        let wanted = self.pattern_type(pattern, &mut names)?;
        self.require(&wanted, &element, pattern.span)?;
        // It counts as the library's, since no delayed vector can read it.
        let (rest, trips_at) = (self.reserve("rest", &ty, Span::NOWHERE), list.span);
        let statements = vec![Statement { pattern: rest.pattern(true), value: list }];

        let mark = self.scope().mark();
        let first = Statement {
            pattern: self.bind(pattern, &element, &mut names.into_iter())?,
            value: part(rest.read(), 0, element),
        };
        let advance = NodeKind::Assign(Box::new([rest.read(), part(rest.read(), 1, ty)]));
        let advance = Statement { pattern: Pattern::Ignore, value: Node { kind: advance, ty: Type::unit(), span } };
        let body = self.check(body, &Type::unit())?;
        self.scope().leave(mark);

        let body =
            Node { span: body.span, ty: Type::unit(), kind: NodeKind::Block(vec![first, advance], Box::new(body)) };
        let bounds = [tag(1, span), length_of(rest.read(), trips_at)?, tag(1, span)];
        let kind =
            NodeKind::For(Box::new(For { counter: Pattern::Ignore, bounds, downward: false, unroll: None, body }));
        Ok(NodeKind::Block(statements, Box::new(Node { kind, ty: Type::unit(), span })))
    }

    /// The type of one use of a top-level name. A mutable list that is still undecided has one type in all its uses.
    pub(super) fn type_of_use(&mut self, global: &Rc<Definition>) -> Type {
        if global.mutability == Mutability::Fixed || !global.ty.is_generic() || global.ty.parts(Head::List).is_none() {
            return self.types.instantiate(&global.ty);
        } else if let Some((_, ty)) = self.undecided.iter().find(|(own, _)| Rc::ptr_eq(own, global)) {
            return ty.clone();
        }
        let ty = Type::list(self.types.fresh_for_the_phrase());
        self.undecided.push((global.clone(), ty.clone()));
        ty
    }

    /// Fixes the types of those lists, after a phrase that has checked. One that defines nothing may leave them open.
    pub(super) fn decide_lists(&mut self, must: bool) {
        for (global, ty) in std::mem::take(&mut self.undecided) {
            let is_open = matches!(self.types.snapshot(&ty).parts(Head::List), Some([Type::Generic(_, own)]) if own.is_unconstrained());
            if must || !is_open {
                self.globals.retype(&global, self.types.finish(&ty));
            }
        }
    }
}
