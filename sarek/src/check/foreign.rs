//! Code in C: `external` kernels, and native text within a Sarek one.

use std::rc::Rc;

use super::{Checked, Checker};
use crate::foreign::{ForeignKernel, Origin, names_in};
use crate::globals::{Definition, Meaning};
use crate::syntax::Literal;
use crate::syntax::ast::{Expr, ExprKind, External, Mutability, TypeExprKind};
use crate::tree::{Fragment, Node, NodeKind};
use crate::types::{Class, Head, Type};
use crate::value::Value;
use crate::{Diagnostic, Name, Span};

impl Checker<'_> {
    pub(super) fn external(&mut self, External { name, span, ty, stem, entry }: &External) -> Checked<Definition> {
        let (mut rest, mut types, mut parameters) = (ty, vec![], vec![]);
        while let TypeExprKind::Function(parameter, result) = &rest.kind {
            let ty = self.annotation(parameter).map(|ty| self.types.snapshot(&ty))?;
            if let Some(what) = unfit_argument(&ty) {
                let error = Diagnostic::error(parameter.span, format!("{what} cannot be an argument of `{name}`"));
                return Err(error.note("a kernel in C takes numbers, records and vectors of them"));
            }
            types.push(ty);
            parameters.push((None, parameter.span));
            rest = result;
        }
        if types.is_empty() || !self.annotation(rest)?.is_unit() {
            return Err(Diagnostic::error(rest.span, "a kernel's type lists its parameters and ends in `-> unit`"));
        }
        let origin = Origin::Files { stem: stem.clone(), entry: entry.clone() };
        let kernel = ForeignKernel { name: name.clone(), span: *span, types: types.clone(), parameters, origin };
        let (ty, meaning) = (Type::compound(Head::Kernel, types), Meaning::Value(Value::Foreign(Rc::new(kernel))));
        Ok(Definition { name: name.clone(), span: *span, ty, mutability: Mutability::Fixed, meaning })
    }

    /// Where a kernel in C takes either sign, gives a literal argument the sign that can hold it.
    pub(super) fn choose_signs(&mut self, kernel: &Node, argument: &Node) {
        let NodeKind::Global(global) = &kernel.kind else { return };
        let Meaning::Value(Value::Foreign(_)) = global.meaning else { return };
        let literal = match &argument.kind {
            NodeKind::Literal(literal) => literal,
            NodeKind::Global(named) if let Meaning::Literal(literal) = &named.meaning => literal,
            NodeKind::Tuple(parts) => return parts.iter().for_each(|part| self.choose_signs(kernel, part)),
            _ => return,
        };
        if let Literal::Integer { value, .. } = literal {
            self.types.constrain(&argument.ty, Class::INTEGER.holding(*value));
        }
    }

    /// Each word of the text that names a local value stands for it.
    pub(super) fn native(&mut self, text: &str, span: Span) -> Checked<(NodeKind, Type)> {
        let (mut fragments, mut done) = (vec![], 0);
        for word in names_in(text) {
            let name: Name = text[word.clone()].into();
            let is_function = |ty: &Type| self.types.head(ty).parts(Head::Function).is_some();
            if self.scopes.iter().rev().find_map(|scope| scope.get(&name)).is_some_and(|local| !is_function(&local.ty))
            {
                fragments.push(Fragment::Text(text[done..word.start].into()));
                fragments.push(Fragment::Value(self.infer(&Expr { kind: ExprKind::Name(name), span })?));
                done = word.end;
            }
        }
        fragments.push(Fragment::Text(text[done..].into()));
        Ok((NodeKind::Native(fragments), self.types.fresh(Class::DATA)))
    }
}

fn unfit_argument(ty: &Type) -> Option<&'static str> {
    match ty {
        Type::Compound(Head::Text, _) => Some("a string"),
        Type::Compound(Head::List, _) => Some("a list"),
        Type::Declared(declared) if declared.is_data => None,
        Type::Declared(declared) if declared.is_variant => Some("a variant that is not made of numbers"),
        Type::Declared(declared) => declared.components.iter().find_map(unfit_argument),
        Type::Compound(Head::Function | Head::Kernel, _) => Some("a function"),
        Type::Compound(Head::Buffer, parts) if parts[0].parts(Head::ArraySpace).is_some() => Some("an array"),
        Type::Compound(Head::Tuple, parts) if parts.iter().any(|part| part.element().is_some()) => {
            Some("a tuple that holds a vector")
        }
        Type::Compound(_, parts) => parts.iter().find_map(unfit_argument),
        Type::Generic(..) => Some("a value of unknown type"),
        _ => None,
    }
}
