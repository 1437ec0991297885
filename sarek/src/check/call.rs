//! Uses of built-ins.

use super::annotation::Variables;
use super::application::quoted_name;
use super::conversion::keeps_its_width;
use super::mismatch::is_mismatch_of;
use super::{Checked, Checker};
use crate::builtins::{Action, Attribute, Builtin, Derivation, DeviceAction, HostAction, Spelling};
use crate::diagnostic::counted;
use crate::format::{self, Piece};
use crate::syntax::ast::{self, Argument, Expr, ExprKind, PatternKind};
use crate::tree::{Call, Node, NodeKind, Pattern};
use crate::types::{Class, Head, Type};
use crate::{Diagnostic, Name, Span};

impl Checker<'_> {
    pub(super) fn builtin(
        &mut self,
        spelling: &Spelling,
        callee: &Expr,
        arguments: &[Argument],
        span: Span,
        wanted: &Type,
    ) -> Checked<(NodeKind, Type)> {
        let (builtin, dotted) = (spelling.builtin, spelling.prefers_float);
        let positional: Vec<_> = arguments.iter().filter(|a| a.label.is_none()).map(|a| &a.value).collect();
        if builtin.action == Action::Device(DeviceAction::Return) && !self.scope().is_kernel {
            return Err(Diagnostic::error(callee.span, "only a kernel's own body may use `return`")
                .note("a helper's result is the value of its last expression"));
        }
        if let ([Expr { kind: ExprKind::Tuple(parts), span }], arity @ 2..) = (&positional[..], builtin.arity())
            && parts.len() == arity
            && !builtin.signature.starts_with("extent -> data vector")
        {
            let error =
                Diagnostic::error(*span, format!("`{}` takes {arity} arguments, and this is one tuple", builtin.name));
            return Err(error.note("arguments are separated by spaces: `f a b`, not `f (a, b)`"));
        } else if positional.len() < builtin.arity() {
            return self.unsaturated(builtin, callee, arguments, span);
        } else if builtin.action == Action::Convert && arguments.len() == 1 && !span.is_library() {
            return self.conversion(spelling, positional[0], wanted);
        }
        let mut variables = Variables::new();
        let mut result = self.signature(&spelling.signature, &mut variables)?;
        let mut parameters = vec![];
        while let Some([parameter, rest]) =
            result.clone().parts(Head::Function).filter(|_| parameters.len() < builtin.arity())
        {
            parameters.push(parameter.clone());
            result = rest.clone();
        }
        let loads_codes = builtin.action == Action::Host(HostAction::Load)
            && super::files::labelled(arguments, Some("codes")).is_some();
        if loads_codes {
            self.types.constrain(result.element().unwrap_or(&result), Class::NUMBER);
        } else if dotted || matches!(builtin.action, Action::Host(HostAction::Zeros | HostAction::Load)) {
            let subject =
                if dotted && result == Type::BOOL { &parameters[0] } else { result.element().unwrap_or(&result) };
            self.types.constrain(subject, Class::ANY.preferring_float());
        }
        if keeps_its_width(builtin) && !span.is_library() {
            self.types.constrain(result.element().unwrap_or(&result), Class::ANY.keeping_width());
        }
        if builtin.takes_a_format() {
            parameters.extend(self.format_parameters(positional[0])?);
        }

        let mut call = Call { builtin, arguments: vec![], labels: vec![] };
        let mut kernel = None;
        let mut position = 0;
        for (number, argument) in arguments.iter().enumerate() {
            let label = argument.label.as_ref().map(|label| find_label(&call, label)).transpose()?;
            let value = if let Some((_, signature)) = label {
                let ty = self.signature(signature, &mut variables)?;
                self.check(&argument.value, &ty)?
            } else if let (Some(kernel), Some(ty)) = (kernel, parameters.get(position)) {
                let value =
                    self.argument(&call.arguments[kernel], position - 1, &argument.value, ty).map_err(|error| {
                        let given = call.arguments.iter().zip(&call.labels).skip(kernel + 1);
                        let earlier: Vec<_> = given.filter(|(_, label)| label.is_none()).map(|(own, _)| own).collect();
                        self.blame_earlier(error, &call.arguments[kernel], &earlier, &argument.value)
                    })?;
                if self.types.head(&value.ty).parts(Head::Text).is_some() {
                    return Err(Diagnostic::error(value.span, "a string cannot be an argument of a kernel"));
                }
                self.choose_signs(&call.arguments[kernel], &value);
                value
            } else if let Some(ty) = parameters.get(position) {
                let twin = call
                    .arguments
                    .iter()
                    .find(|earlier| !ty.is_unit() && self.types.head(&earlier.ty) == self.types.head(ty));
                let twin = twin.filter(|_| parameters[..position].contains(ty));
                self.check_beside(&argument.value, ty, twin).map_err(|error| match builtin.name {
                    "^" if is_mismatch_of(&error, &argument.value) => {
                        error.note("`^` joins strings; exclusive or is `a lxor b`, and a power is `a ** b`")
                    }
                    _ => error,
                })?
            } else {
                let (kind, ty) = self.saturated(call, result, &mut variables, span)?;
                return self.surplus(builtin, Node { kind, ty, span }, position, &arguments[number..]);
            };
            if builtin.action == Action::Host(HostAction::Run) && label.is_none() && position == 0 {
                parameters.extend(self.kernel_parameters(&value, positional.len() - 1, span)?);
                kernel = Some(number);
            }
            if builtin.attributes.contains(&Attribute::IndexedByExtent) && label.is_none() && position == 0 {
                self.index_by_extent(&parameters[0], &parameters[1]);
            }
            if builtin.attributes.contains(&Attribute::IndexedByExtent) && ignores_its_argument(&value) {
                // Nothing else would decide its type in generic code.
                self.types.unify(
                    &value.ty,
                    &Type::function([parameters[0].clone()].into_iter(), result.element().unwrap_or(&result).clone()),
                );
            }
            position += usize::from(label.is_none());
            call.arguments.push(value);
            call.labels.push(label.map(|(name, _)| name));
        }
        if position < parameters.len() {
            let message = format!("this format needs {}", counted(parameters.len() - 1, "argument"));
            return Err(Diagnostic::error(span, message).caption(format!("{} given", position - 1)));
        }
        match builtin.action {
            Action::Reinterpret => self.reinterpretation(&parameters[0], &result, wanted, span)?,
            Action::Host(HostAction::Load) => self.note_load(arguments, &result, wanted),
            Action::Host(HostAction::Save) => self.note_save(arguments, &parameters[1]),
            _ if let [Attribute::Derived(derivation)] = *builtin.attributes => {
                let derived = if derivation == Derivation::Average { &result } else { &variables["number2"] };
                self.derive(&variables["number"], derived, derivation, span)?
            }
            _ => {}
        }
        self.saturated(call, result, &mut variables, span)
    }

    fn saturated(
        &mut self,
        mut call: Call,
        result: Type,
        variables: &mut Variables,
        span: Span,
    ) -> Checked<(NodeKind, Type)> {
        let builtin = call.builtin;
        if !matches!(builtin.action, Action::Library | Action::Skeleton) {
            return Ok((NodeKind::Call(call), result));
        }
        let mut parameters = vec![];
        for (label, signature) in builtin.labels {
            let ty = self.signature(signature, variables)?;
            if ty.element().is_some() && !call.labels.contains(&Some(label)) {
                return Err(Diagnostic::error(span, format!("`{}` needs `~{label}`", builtin.name)).note(builtin.help));
            }
            parameters.push(Type::compound(Head::Tuple, [Type::BOOL, ty]));
        }
        let positional = call.arguments.iter().zip(&call.labels).filter(|(_, label)| label.is_none());
        parameters.extend(positional.map(|(argument, _)| argument.ty.clone()));
        let callee = self.library_function(
            &builtin.library_name(),
            Type::function(parameters.into_iter(), result.clone()),
            span,
        )?;
        if builtin.action == Action::Library {
            return Ok((NodeKind::Apply(Box::new(callee), call.arguments), result));
        }
        // A skeleton's definition goes along as a last argument.
        call.arguments.push(callee);
        call.labels.push(None);
        Ok((NodeKind::Call(call), result))
    }

    fn library_function(&mut self, name: &str, ty: Type, span: Span) -> Checked<Node> {
        let definition = self.globals.library.get(name).cloned();
        let definition = definition.ok_or_else(|| Diagnostic::bug(format!("the library lacks `{name}`")))?;
        let defined = self.types.instantiate(&definition.ty);
        self.require(&defined, &ty, span)?;
        Ok(Node { kind: NodeKind::Global(definition), ty, span })
    }

    /// A stencil's `Clamp`, `Wrap` and `Pad x`, unless the name is meant as a constructor of the user's.
    pub(super) fn edge(
        &mut self,
        name: &Name,
        arguments: &[Argument],
        span: Span,
        wanted: &Type,
    ) -> Option<Checked<(NodeKind, Type)>> {
        let is_users = !self.namespace.owners(name, self.globals).is_empty()
            && self.types.head(wanted).parts(Head::Tuple).is_none();
        (["Clamp", "Wrap", "Pad"].contains(&&**name) && !is_users).then_some(())?;
        if arguments.len() != usize::from(&**name == "Pad") {
            return Some(Err(Diagnostic::error(span, "an edge is `Clamp`, `Wrap`, or `Pad` and one value")));
        }
        let ty = self.types.fresh(Class::ANY);
        let nothing = [Argument { label: None, value: Expr { kind: ExprKind::Tuple(vec![]), span } }];
        let function = self.library_function(&format!("edge_{}", name.to_lowercase()), ty, span);
        Some(
            function.and_then(|function| self.apply(function, if arguments.is_empty() { &nothing } else { arguments })),
        )
    }

    /// More arguments than the built-in takes are right only if it returns a function, as `fst` may.
    fn surplus(&mut self, builtin: &Builtin, call: Node, taken: usize, rest: &[Argument]) -> Checked<(NodeKind, Type)> {
        if self.types.head(&call.ty).parts(Head::Function).is_some() {
            return self.apply(call, rest);
        }
        let message = format!("`{}` takes {}, and this is one more", builtin.name, counted(taken, "argument"));
        Err(Diagnostic::error(rest[0].value.span, message).note("a `;`, an operator or parentheses may be missing"))
    }

    /// `min hi` is `(fun a b -> min a b) hi`.
    fn unsaturated(
        &mut self,
        builtin: &'static Builtin,
        callee: &Expr,
        arguments: &[Argument],
        span: Span,
    ) -> Checked<(NodeKind, Type)> {
        let is_variadic = builtin.action == Action::Host(HostAction::Run) || builtin.takes_a_format();
        if is_variadic || arguments.iter().any(|argument| argument.label.is_some()) {
            let call = Call { builtin, arguments: vec![], labels: vec![] };
            arguments
                .iter()
                .flat_map(|argument| &argument.label)
                .try_for_each(|label| find_label(&call, label).map(drop))?;
            let error = Diagnostic::error(span, format!("`{}` needs all its arguments here", builtin.name));
            return Err(error.note(builtin.help));
        }
        let expr = |kind| Expr { kind, span };
        let names: Vec<Name> = ('a'..='z').take(builtin.arity()).map(|name| name.to_string().into()).collect();
        let parameters =
            names.iter().map(|name| ast::Pattern { kind: PatternKind::Name(name.clone()), span }.into()).collect();
        let passed = names.into_iter().map(|name| Argument { label: None, value: expr(ExprKind::Name(name)) });
        let callee = Box::new(expr(match &callee.kind {
            ExprKind::Name(name) | ExprKind::TopLevel(name) => ExprKind::TopLevel(name.clone()),
            other => ExprKind::Operator {
                name: builtin.name,
                dotted: matches!(other, ExprKind::Operator { dotted: true, .. }),
            },
        }));
        let body = expr(ExprKind::Apply { callee, arguments: passed.collect() });
        let function = ast::Function::new(false, parameters, body);
        let wrapper = self.infer(&expr(ExprKind::Function(Box::new(function))))?;
        self.apply(wrapper, arguments)
    }

    fn format_parameters(&mut self, format: &Expr) -> Checked<Vec<Type>> {
        let ExprKind::Text(text) = &format.kind else {
            return Err(Diagnostic::error(format.span, "a format must be a string written here"));
        };
        let pieces = format::parse(text).map_err(|message| Diagnostic::error(format.span, message))?;
        let types = pieces.iter().filter_map(|piece| match piece {
            Piece::Conversion(conversion) => Some(conversion.argument_type(|class| self.types.fresh(class))),
            Piece::Text(_) => None,
        });
        Ok(types.collect())
    }

    fn kernel_parameters(&mut self, kernel: &Node, given: usize, span: Span) -> Checked<Vec<Type>> {
        let fresh: Vec<_> = (0..given).map(|_| self.types.fresh(Class::ANY)).collect();
        if self.types.unify(&kernel.ty, &Type::compound(Head::Kernel, fresh.clone())) {
            return Ok(fresh);
        }
        let name = quoted_name(kernel, "this");
        let Some(taken) = self.types.head(&kernel.ty).parts(Head::Kernel).map(<[Type]>::len) else {
            let message = format!("{name} is not a kernel: its type is `{}`", self.show(&kernel.ty));
            return Err(Diagnostic::error(kernel.span, message).note("a kernel is written `kern a b -> …`"));
        };
        let error = Diagnostic::error(span, format!("{name} takes {}, not {given}", counted(taken, "argument")));
        Err(match self.parameters(kernel).get(given) {
            Some((pattern, span)) => {
                let parameter = pattern.name().map_or(format!("{}", given + 1), |name| format!("`{name}`"));
                error.caption(format!("parameter {parameter} is missing")).label(*span, "the parameter")
            }
            None => error,
        })
    }

    /// Makes a function take as many indices as `extent` has sizes. Generic code is checked when it runs.
    fn index_by_extent(&mut self, extent: &Type, function: &Type) {
        let indices = match self.types.snapshot(extent) {
            Type::Compound(Head::Tuple, sizes) => {
                Type::compound(Head::Tuple, sizes.iter().map(|_| self.types.fresh(Class::INDEX)))
            }
            Type::Generic(_, class) if class.admits_head(Head::Tuple) => return,
            _ => self.types.fresh(Class::INDEX),
        };
        if let Some([parameter, _]) = function.parts(Head::Function) {
            self.types.unify(parameter, &indices);
        }
    }
}

fn ignores_its_argument(function: &Node) -> bool {
    matches!(&function.kind, NodeKind::Lambda(lambda) if matches!(lambda.parameters[..], [(Pattern::Ignore, _)]))
}

fn find_label(call: &Call, (label, span): &(Name, Span)) -> Checked<(&'static str, &'static str)> {
    let (name, labels) = (call.builtin.name, || call.builtin.all_labels());
    if call.labels.contains(&Some(label)) {
        return Err(Diagnostic::error(*span, format!("`~{label}` is given twice")));
    }
    labels().find(|(own, _)| *own == &**label).ok_or_else(|| {
        let known: Vec<_> = labels().map(|(own, _)| format!("`~{own}`")).collect();
        let error = Diagnostic::error(*span, format!("`{name}` has no label `~{label}`"));
        let error = if known.is_empty() { error } else { error.note(format!("its labels are {}", known.join(", "))) };
        match (name, &**label) {
            ("sum" | "reduce" | "reduce_axis" | "reduce_rows" | "reduce_cols" | "minimum" | "maximum", "axis") => {
                error.note("to fold along one axis, use `reduce_axis`, as in `reduce_axis 1 (+.) 0. v`")
            }
            _ => error,
        }
    })
}
