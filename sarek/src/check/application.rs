//! Names, and their application to arguments.

use super::mismatch::is_mismatch_of;
use super::names::Resolved;
use super::{Checked, Checker};
use crate::builtins::Spelling;
use crate::diagnostic::counted;
use crate::globals::Meaning;
use crate::syntax::ast::{Argument, Expr, ExprKind};
use crate::tree::{Node, NodeKind, Pattern};
use crate::types::{Class, Head, Type};
use crate::value::Value;
use crate::{Diagnostic, Name, Span, builtins};

impl Checker<'_> {
    /// A name by itself is an application to no arguments.
    pub(super) fn application(
        &mut self,
        callee: &Expr,
        arguments: &[Argument],
        span: Span,
        wanted: &Type,
    ) -> Checked<(NodeKind, Type)> {
        let resolved = match &callee.kind {
            ExprKind::Name(name) if crate::namespace::is_constructor(name) => {
                self.look_at_name(callee.span);
                return self
                    .edge(name, arguments, span, wanted)
                    .unwrap_or_else(|| self.construct(name, arguments, span, wanted));
            }
            ExprKind::Name(name) => Some(self.resolve(name, callee.span)?),
            ExprKind::TopLevel(name) => Some(self.resolve_top_level(name, callee.span)?),
            ExprKind::Operator { name, dotted } => {
                let refusal = || Diagnostic::error(callee.span, format!("`{name}` cannot be used as a function"));
                Some(Resolved::Builtin(Spelling {
                    prefers_float: *dotted,
                    ..Spelling::plain(builtins::find(name).ok_or_else(refusal)?)
                }))
            }
            _ => None,
        };
        let (kind, ty) = match resolved {
            Some(Resolved::Builtin(spelling)) => return self.builtin(&spelling, callee, arguments, span, wanted),
            Some(Resolved::Local(local)) => {
                let is_generic = local.ty.is_generic();
                (NodeKind::Local { slot: local.slot, name: local.name, is_generic }, self.types.instantiate(&local.ty))
            }
            // Rust's `let sum = …` is a top-level value too, and should not cost Sarek its `sum`.
            Some(Resolved::Global(global))
                if !arguments.is_empty()
                    && !matches!(global.ty, Type::Compound(Head::Function | Head::Kernel, _))
                    && let Some(spelling) = builtins::spelled(&global.name).filter(|own| own.builtin.arity() > 0) =>
            {
                return self.builtin(&spelling, callee, arguments, span, wanted);
            }
            Some(Resolved::Global(global)) => {
                let ty = self.type_of_use(&global);
                (NodeKind::Global(global), ty)
            }
            None => self.infer(callee).map(|node| (node.kind, node.ty))?,
        };
        let callee = Node { kind, ty, span: callee.span };
        if !self.labels_of(&callee.ty).0.is_empty()
            && (!arguments.is_empty() || self.sheds_its_labels(&callee.ty, wanted))
        {
            return self.labelled_call(callee, arguments);
        }
        self.apply(callee, arguments)
    }

    pub(super) fn apply(&mut self, callee: Node, arguments: &[Argument]) -> Checked<(NodeKind, Type)> {
        let mut ty = callee.ty.clone();
        let mut values = vec![];
        for (position, argument) in arguments.iter().enumerate() {
            if !self.labels_of(&ty).0.is_empty() {
                let span = callee.span;
                let kind = if values.is_empty() { callee.kind } else { NodeKind::Apply(Box::new(callee), values) };
                return self.labelled_call(Node { kind, ty, span }, &arguments[position..]);
            } else if let Some((label, span)) = &argument.label {
                return Err(Diagnostic::error(*span, format!("this function has no label `~{label}`")));
            }
            let parameter = self.next_parameter(&callee, &mut ty, position, argument.value.span).map_err(|error| {
                let is_a_list = matches!(argument.value.kind, ExprKind::List(_)) && position == 0;
                let is_indexed = is_a_list && self.types.head(&ty).parts(Head::List).is_some();
                if is_indexed { error.note("an element of a list is `List.nth l i`") } else { error }
            })?;
            let value = self.argument(&callee, position, &argument.value, &parameter);
            values.push(
                value.map_err(|error| self.blame_earlier(error, &callee, &Vec::from_iter(&values), &argument.value))?,
            );
            self.note_passed(&argument.value);
        }
        Ok((if values.is_empty() { callee.kind } else { NodeKind::Apply(Box::new(callee), values) }, ty))
    }

    /// Takes one parameter off `ty`, which is what is left of the callee's type after `taken` arguments.
    pub(super) fn next_parameter(&mut self, callee: &Node, ty: &mut Type, taken: usize, at: Span) -> Checked<Type> {
        let (parameter, result) = (self.types.fresh(Class::ANY), self.types.fresh(Class::ANY));
        if !self.types.unify(ty, &Type::compound(Head::Function, [parameter.clone(), result.clone()])) {
            return Err(self.not_a_function(callee, taken, at));
        }
        *ty = result;
        Ok(parameter)
    }

    fn not_a_function(&self, callee: &Node, taken: usize, extra: Span) -> Diagnostic {
        let (name, ty) = (quoted_name(callee, "this"), self.show(&callee.ty));
        if self.types.head(&callee.ty).parts(Head::Kernel).is_some() {
            return Diagnostic::error(callee.span, format!("{name} is a kernel: launch it with `run`"));
        }
        let error = match taken {
            0 => Diagnostic::error(callee.span, format!("{name} is not a function: its type is `{ty}`")),
            _ => Diagnostic::error(extra, format!("{name} takes {}, and this is one more", counted(taken, "argument"))),
        };
        if taken == 0 && self.types.head(&callee.ty).element().is_some() {
            return error.note("an element is written with a dot: `v.(i)`");
        }
        error.note("a `;` or an operator may be missing")
    }

    /// Checks an argument; a mismatch names the parameter.
    pub(super) fn argument(&mut self, callee: &Node, position: usize, value: &Expr, wanted: &Type) -> Checked<Node> {
        self.check(value, wanted).map_err(|error| match self.parameters(callee).get(position) {
            Some((pattern, span)) if is_mismatch_of(&error, value) => {
                let parameter = pattern.name().map_or(format!("{}", position + 1), |name| format!("`{name}`"));
                let caption = format!("for parameter {parameter} of {}", quoted_name(callee, "this function"));
                let error = error.caption(caption).label(*span, "the parameter");
                match &callee.kind {
                    NodeKind::Global(global) => self.blame_redefinition(error, &global.name),
                    _ => error,
                }
            }
            _ => error,
        })
    }

    pub(super) fn parameters(&self, callee: &Node) -> Vec<(Pattern, Span)> {
        match &callee.kind {
            NodeKind::Global(global) if let Meaning::Function(lambda) = &global.meaning => lambda.parameters.clone(),
            NodeKind::Global(global) if let Meaning::Value(Value::Foreign(kernel)) = &global.meaning => {
                let named = |name: &Name| Pattern::Bind { slot: 0, name: name.clone(), mutable: false };
                kernel
                    .parameters
                    .iter()
                    .map(|(name, span)| (name.as_ref().map_or(Pattern::Ignore, named), *span))
                    .collect()
            }
            NodeKind::Lambda(lambda) => lambda.parameters.clone(),
            NodeKind::Local { name, .. } => {
                let local = self.scopes.last().and_then(|scope| scope.get(name));
                local.map(|local| local.parameters.clone()).unwrap_or_default()
            }
            _ => vec![],
        }
    }
}

pub(super) fn quoted_name(node: &Node, if_unnamed: &str) -> String {
    node.name().map_or(if_unnamed.into(), |name| format!("`{name}`"))
}
