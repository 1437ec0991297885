//! Functions and kernels.

use std::rc::Rc;

use super::labels::{Optional, pair_type};
use super::recursion::needs_a_stack;
use super::scope::{Local, Scope};
use super::{Checked, Checker};
use crate::syntax::ast;
use crate::tree::{Depth, Lambda, Node, NodeKind, Pattern};
use crate::types::{Class, Head, Label, Type};
use crate::{Diagnostic, Span};

#[derive(Default)]
struct Parameters<'a> {
    parameters: Vec<(Pattern, Span)>,
    /// As the function's type has them, and as the values that are passed do.
    types: Vec<Type>,
    passed_types: Vec<Type>,
    optionals: Vec<Optional<'a>>,
}

impl Checker<'_> {
    /// A `kern` of scalars that gives a value, as SPOC's skeletons take, is a function.
    pub(super) fn kernel(&mut self, function: &ast::Function, span: Span, wanted: &Type) -> Checked<(NodeKind, Type)> {
        if self.types.head(wanted).parts(Head::Function).is_some() {
            return self.function(function, false, span, wanted);
        } else if !matches!(self.types.head(wanted), Type::Unknown(_)) || self.is_trying_a_kern {
            return self.function(function, true, span, wanted);
        }
        let (scopes, level, earlier_errors) = (self.scopes.len(), self.types.level(), self.errors.len());
        let [first_type, second_type] = [(); 2].map(|()| self.types.fresh(Class::ANY));
        self.is_trying_a_kern = true;
        let mut checked = self.function(function, true, span, &first_type);
        if checked.is_err() && self.errors.len() == earlier_errors {
            self.scopes.truncate(scopes);
            self.types.return_to(level);
            match self.function(function, false, span, &second_type) {
                Ok(found) if self.errors.len() == earlier_errors && self.is_scalar_function(&found.1) => {
                    checked = Ok(found)
                }
                _ => self.errors.truncate(earlier_errors),
            }
        }
        self.is_trying_a_kern = false;
        checked
    }

    fn is_scalar_function(&self, ty: &Type) -> bool {
        match self.types.head(ty).parts(Head::Function) {
            Some([parameter, result]) => {
                self.types.head(parameter).element().is_none() && self.is_scalar_function(result)
            }
            _ => !self.types.head(ty).is_unit(),
        }
    }

    pub(super) fn function(
        &mut self,
        function: &ast::Function,
        is_kernel: bool,
        span: Span,
        wanted: &Type,
    ) -> Checked<(NodeKind, Type)> {
        self.scopes.push(Scope::for_function(is_kernel));
        let opened = self.opened.len();
        let prologue = self.statements(&function.prologue);
        let itself = function.own_name.as_ref().map(|name| self.declare(Local::fixed(name, span, wanted)));
        let Parameters { mut parameters, types, passed_types, optionals } = self.parameters_of(function, is_kernel)?;
        let (ty, result) = if is_kernel {
            (Type::compound(Head::Kernel, types.clone()), Type::unit())
        } else {
            let result = self.types.fresh(Class::ANY);
            (Type::function(types.iter().cloned(), result.clone()), result)
        };
        // A mismatch is reported by the caller, once the body has said what it can.
        self.types.unify(&ty, wanted);
        let defaults = optionals.into_iter().map(|own| self.default_statement(own)).collect::<Checked<Vec<_>>>()?;
        let mut body = self.check(&function.body, &result)?;
        if !defaults.is_empty() {
            body = Node { ty: result.clone(), span: body.span, kind: NodeKind::Block(defaults, Box::new(body)) };
        }
        let mut recursion = None;
        if let Some(Pattern::Bind { slot, .. }) = itself {
            if let Some(most) = function.inline_depth {
                recursion = self.require_data_result(&body).map(|()| Some((slot, Depth::AtMost(most))))?;
            } else if let Some(place) = needs_a_stack(&mut body, slot, parameters.len()) {
                recursion = Some((slot, Depth::Any(place)));
            } else {
                body = self.as_loop(slot, &mut parameters, &passed_types, body);
            }
        }
        if !prologue.is_empty() {
            body = Node { ty: result, span: body.span, kind: NodeKind::Block(prologue, Box::new(body)) };
        }
        self.opened.truncate(opened);
        let Scope { captures, frame_size, .. } = self.scopes.pop().expect("this function pushed a scope");
        let lambda =
            Lambda { name: None, is_kernel, parameters, captures, recursion, frame_size, body, ty: ty.clone(), span };
        Ok((NodeKind::Lambda(Rc::new(lambda)), ty))
    }

    /// Declares the names of all but the optional ones.
    fn parameters_of<'f>(&mut self, function: &'f ast::Function, is_kernel: bool) -> Checked<Parameters<'f>> {
        let (mut all, mut names) = (Parameters::default(), vec![]);
        for (position, ast::Parameter { pattern, label }) in function.parameters.iter().enumerate() {
            let earlier = names.len();
            let (ty, span) = (self.pattern_type(pattern, &mut names)?, pattern.span);
            let names = names[earlier..].to_vec();
            let (bound, passed) = match label.as_ref().and_then(|label| Some((&label.name, label.default.as_ref()?))) {
                Some((name, default)) => {
                    let pair = self.reserve(name, &pair_type(&ty), span);
                    let bound = pair.pattern(false);
                    all.optionals.push(Optional { pair, pattern, names, default, ty: ty.clone() });
                    (bound, pair_type(&ty))
                }
                None => (self.bind(pattern, &ty, &mut names.into_iter())?, ty.clone()),
            };
            let mut earlier_labels = function.parameters[..position].iter().filter_map(|own| own.label.as_ref());
            all.types.push(match label {
                Some(_) if is_kernel => {
                    return Err(Diagnostic::error(span, "a kernel's parameters cannot have labels"));
                }
                Some(label) if earlier_labels.any(|own| own.name == label.name) => {
                    return Err(Diagnostic::error(span, format!("`~{}` is declared twice", label.name)));
                }
                Some(label) => Type::compound(Head::Labelled(Label::new(&label.name, label.default.is_some())), [ty]),
                None => ty,
            });
            all.parameters.push((bound, span));
            all.passed_types.push(passed);
        }
        Ok(all)
    }
}
