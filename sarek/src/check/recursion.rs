//! `let rec`: tail calls become a loop. A function with any other recursion is left as it is, for the host alone.

use super::expression::{boolean, unit};
use super::scope::Temporary;
use super::{Checked, Checker};
use crate::Span;
use crate::tree::{Node, NodeKind, Pattern, Slot, Statement};
use crate::types::{Class, Type};

fn statement(value: Node) -> Statement {
    Statement { pattern: Pattern::Ignore, value }
}

fn assign(place: &Temporary, value: Node) -> Statement {
    statement(Node { span: value.span, ty: Type::unit(), kind: NodeKind::Assign(Box::new([place.read(), value])) })
}

fn block(statements: Vec<Statement>, last: Node) -> Node {
    Node { ty: last.ty.clone(), span: last.span, kind: NodeKind::Block(statements, Box::new(last)) }
}

fn is_slot(node: &Node, wanted: Slot) -> bool {
    matches!(node.kind, NodeKind::Local { slot, .. } if slot == wanted)
}

/// The nodes whose value is the body's.
fn tails(node: &mut Node) -> Vec<&mut Node> {
    if !matches!(node.kind, NodeKind::Block(..) | NodeKind::If(_)) {
        return vec![node];
    }
    let skipped = if let NodeKind::Block(statements, _) = &node.kind { statements.len() } else { 1 };
    node.children_mut().into_iter().skip(skipped).flat_map(tails).collect()
}

fn find_use(node: &mut Node, function: Slot) -> Option<Span> {
    match &node.kind {
        NodeKind::Lambda(inner) => inner.captures.iter().any(|capture| capture.outer == function).then_some(node.span),
        _ if is_slot(node, function) => Some(node.span),
        _ => node.children_mut().into_iter().find_map(|child| find_use(child, function)),
    }
}

/// The arguments of a call of the function itself that gives it all of them.
fn self_call(node: &mut Node, function: Slot, arity: usize) -> Option<&mut Vec<Node>> {
    match &mut node.kind {
        NodeKind::Apply(callee, arguments) if is_slot(callee, function) && arguments.len() == arity => Some(arguments),
        _ => None,
    }
}

/// The place of a use of the function that is not a tail call.
pub(super) fn needs_a_stack(node: &mut Node, function: Slot, arity: usize) -> Option<Span> {
    if let Some(arguments) = self_call(node, function, arity) {
        return arguments.iter_mut().find_map(|argument| find_use(argument, function));
    }
    let first_tail = match &node.kind {
        NodeKind::Block(statements, _) => statements.len(),
        NodeKind::If(_) => 1,
        _ => return find_use(node, function),
    };
    let mut children = node.children_mut().into_iter().enumerate();
    children.find_map(
        |(at, own)| if at < first_tail { find_use(own, function) } else { needs_a_stack(own, function, arity) },
    )
}

impl Checker<'_> {
    pub(super) fn require_data_result(&mut self, body: &Node) -> Checked<()> {
        let data = self.types.fresh(Class::DATA);
        self.require(&body.ty, &data, body.span)
            .map_err(|error| error.note("a function with `sarek.inline` cannot return a vector, a tile or a function"))
    }

    /// `function` is the slot by which the body names itself. The parameters that change become mutables.
    pub(super) fn as_loop(
        &mut self,
        function: Slot,
        parameters: &mut [(Pattern, Span)],
        types: &[Type],
        mut body: Node,
    ) -> Node {
        let (span, arity) = (body.span, parameters.len());
        if find_use(&mut body, function).is_none() {
            return body;
        }
        let mut changes = vec![false; arity];
        for arguments in tails(&mut body).into_iter().filter_map(|tail| self_call(tail, function, arity)) {
            for ((argument, (pattern, _)), changes) in arguments.iter().zip(&*parameters).zip(&mut changes) {
                *changes |= !matches!(pattern, Pattern::Bind { slot, .. } if is_slot(argument, *slot));
            }
        }

        let (mut before, mut each_trip, mut states) = (vec![], vec![], vec![]);
        for (position, (pattern, _)) in parameters.iter_mut().enumerate().filter(|(position, _)| changes[*position]) {
            let name = pattern.name().cloned().unwrap_or("argument".into());
            let first = self.reserve(&name, &types[position], span);
            let state = self.temporary(first.read(), &format!("next_{name}"), true, &mut before);
            each_trip
                .push(Statement { pattern: std::mem::replace(pattern, first.pattern(false)), value: state.read() });
            states.push((position, state));
        }
        let result =
            self.temporary(Node { kind: NodeKind::Zero, ty: body.ty.clone(), span }, "result", true, &mut before);
        let again = self.temporary(boolean(true, span), "again", true, &mut before);
        for tail in tails(&mut body) {
            let mut value = std::mem::replace(tail, unit(tail.span));
            let mut statements = vec![];
            if let Some(arguments) = self_call(&mut value, function, arity) {
                // Each trip has its own copy of the parameters, so these do not disturb one another.
                statements.extend(
                    states.iter().map(|(at, state)| assign(state, std::mem::replace(&mut arguments[*at], unit(span)))),
                );
            } else {
                statements.extend([assign(&result, value), assign(&again, boolean(false, span))]);
            }
            *tail = block(statements, unit(span));
        }
        let trip = block(each_trip.into_iter().chain([statement(body)]).collect(), unit(span));
        before.push(statement(Node { kind: NodeKind::While(Box::new([again.read(), trip])), ..unit(span) }));
        block(before, result.read())
    }
}
