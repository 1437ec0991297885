//! Labels on the user's own functions. They are part of a function's type, and come before its other parameters.
//!
//! Past the checker there are none. An optional parameter is a pair: whether it was given, and its value.

use super::application::quoted_name;
use super::data::part;
use super::expression::boolean;
use super::scope::{Local, Temporary};
use super::{Checked, Checker};
use crate::syntax::ast::{self, Argument, Expr};
use crate::tree::{Node, NodeKind, Statement};
use crate::types::{Head, Label, Type};
use crate::{Diagnostic, Span};

/// An optional parameter, as its function receives it.
pub(super) struct Optional<'a> {
    pub pair: Temporary,
    pub pattern: &'a ast::Pattern,
    pub names: Vec<Local>,
    pub default: &'a Expr,
    pub ty: Type,
}

pub(super) fn pair_type(value: &Type) -> Type {
    Type::compound(Head::Tuple, [Type::BOOL, value.clone()])
}

fn as_pair(is_given: bool, value: Node) -> Node {
    let (ty, span) = (pair_type(&value.ty), value.span);
    Node { kind: NodeKind::Tuple(vec![boolean(is_given, span), value]), ty, span }
}

impl Checker<'_> {
    /// Binds the parameter's names, to what was given or else to its default.
    pub(super) fn default_statement(&mut self, optional: Optional) -> Checked<Statement> {
        let Optional { pair, pattern, names, default, ty } = optional;
        let choice = [part(pair.read(), 0, Type::BOOL), part(pair.read(), 1, ty.clone()), self.check(default, &ty)?];
        let value = Node { kind: NodeKind::If(Box::new(choice)), ty: ty.clone(), span: default.span };
        Ok(Statement { pattern: self.bind(pattern, &ty, &mut names.into_iter())?, value })
    }

    /// A function's labels with their types, and the type that follows them.
    pub(super) fn labels_of(&self, function: &Type) -> (Vec<(Label, Type)>, Type) {
        let (mut labels, mut rest) = (vec![], function.clone());
        while let Some([parameter, result]) = self.types.head(&rest).parts(Head::Function)
            && let Type::Compound(Head::Labelled(label), inner) = self.types.head(parameter)
        {
            labels.push((label, inner[0].clone()));
            rest = result.clone();
        }
        (labels, rest)
    }

    /// Whether a function is passed where a plain one is wanted, and so takes its defaults.
    pub(super) fn sheds_its_labels(&self, function: &Type, wanted: &Type) -> bool {
        let wants_plain =
            self.types.head(wanted).parts(Head::Function).is_some() && self.labels_of(wanted).0.is_empty();
        wants_plain && self.labels_of(function).0.iter().all(|(label, _)| label.is_optional)
    }

    /// A call of a function that has labels. The arguments are evaluated in the order written.
    pub(super) fn labelled_call(&mut self, callee: Node, arguments: &[Argument]) -> Checked<(NodeKind, Type)> {
        let (labels, mut ty) = self.labels_of(&callee.ty);
        let (mut placed, mut next): (Vec<(usize, Node)>, _) = (vec![], labels.len());
        for Argument { label, value } in arguments {
            let (place, wanted) = match label {
                Some((name, span)) => {
                    let place = labels.iter().position(|(own, _)| own.name == &**name);
                    let place = place.ok_or_else(|| no_such_label(&callee, name, *span, &labels))?;
                    if placed.iter().any(|(own, _)| *own == place) {
                        return Err(Diagnostic::error(*span, format!("`~{name}` is given twice")));
                    }
                    (place, labels[place].1.clone())
                }
                None => {
                    next += 1;
                    (next - 1, self.next_parameter(&callee, &mut ty, next - 1 - labels.len(), value.span)?)
                }
            };
            placed.push((place, self.argument(&callee, place, value, &wanted)?));
            self.note_passed(value);
        }
        let (span, mut statements) = (arguments.iter().fold(callee.span, |all, own| all.to(own.value.span)), vec![]);
        if !placed.is_sorted_by_key(|(place, _)| *place) {
            let mut early = |(place, value)| (place, self.temporary(value, "argument", false, &mut statements).read());
            placed = placed.into_iter().map(&mut early).collect();
            placed.sort_by_key(|(place, _)| *place);
        }
        let (mut placed, mut values) = (placed.into_iter().peekable(), vec![]);
        for (place, (label, ty)) in labels.into_iter().enumerate() {
            values.push(match (placed.next_if(|(own, _)| *own == place), label.is_optional) {
                (Some((_, value)), false) => value,
                (Some((_, value)), true) => as_pair(true, value),
                (None, true) => as_pair(false, Node { kind: NodeKind::Zero, ty, span }),
                (None, false) => {
                    let name = quoted_name(&callee, "this function");
                    return Err(Diagnostic::error(span, format!("{name} needs `~{}`", label.name)));
                }
            });
        }
        values.extend(placed.map(|(_, value)| value));
        let call = Node { kind: NodeKind::Apply(Box::new(callee), values), ty: ty.clone(), span };
        Ok((if statements.is_empty() { call.kind } else { NodeKind::Block(statements, Box::new(call)) }, ty))
    }
}

fn no_such_label(callee: &Node, label: &str, span: Span, labels: &[(Label, Type)]) -> Diagnostic {
    let known: Vec<_> = labels.iter().map(|(own, _)| format!("`~{}`", own.name)).collect();
    Diagnostic::error(span, format!("{} has no label `~{label}`", quoted_name(callee, "this function")))
        .note(format!("its labels are {}", known.join(", ")))
}
