//! The message for two types that should have been one.

use super::{Checked, Checker};
use crate::builtins::Action;
use crate::syntax::ast::{Expr, ExprKind};
use crate::tree::{Node, NodeKind};
use crate::types::{Head, Type, TypeNamer};
use crate::{Diagnostic, ScalarType, Span, syntax::Literal};

/// Whether the error says that the expression, or what gives it its value, has the wrong type, and not yet why.
pub(super) fn is_mismatch_of(error: &Diagnostic, expr: &Expr) -> bool {
    match (&expr.kind, &error.labels[..]) {
        (_, [place]) if place.span == expr.span => error.message.starts_with("expected"),
        (ExprKind::Block(_, last), _) => is_mismatch_of(error, last),
        (ExprKind::If { then: first, otherwise: Some(_), .. }, _) => is_mismatch_of(error, first),
        (ExprKind::Match { arms, .. }, _) => arms.first().is_some_and(|first| is_mismatch_of(error, &first.body)),
        _ => false,
    }
}

/// The part that gives a node its value.
fn last_part(node: &Node) -> &Node {
    match &node.kind {
        NodeKind::Block(_, last) if last.span.start > node.span.start => last_part(last),
        _ => node,
    }
}

impl Checker<'_> {
    /// As `check`, where an `earlier` node has the wanted type. A mismatch shows them both.
    pub(super) fn check_beside(&mut self, expr: &Expr, wanted: &Type, earlier: Option<&Node>) -> Checked<Node> {
        self.check(expr, wanted).map_err(|error| match earlier.filter(|_| is_mismatch_of(&error, expr)) {
            Some(earlier) => self.other_side(error, last_part(earlier).span, wanted),
            None => error,
        })
    }

    /// For a mismatch in an argument of a generic function or kernel: shows the earlier argument that fixed the type.
    pub(super) fn blame_earlier(
        &mut self,
        error: Diagnostic,
        callee: &Node,
        earlier: &[&Node],
        value: &Expr,
    ) -> Diagnostic {
        let NodeKind::Global(global) = &callee.kind else { return error };
        let declared = parameter_types(&global.ty);
        let own = declared.get(earlier.len()).map(|ty| generics_in(ty)).unwrap_or_default();
        let shares = |(_, ty): &(&&Node, &&Type)| generics_in(ty).iter().any(|generic| own.contains(generic));
        let is_a_mismatch =
            error.message.starts_with("expected") && error.labels.first().is_some_and(|own| own.span == value.span);
        let Some((first, _)) = earlier.iter().zip(&declared).find(shares).filter(|_| is_a_mismatch) else {
            return error;
        };
        let found = self.infer(value).map(|node| self.types.snapshot(&node.ty));
        let is_float = found.is_ok_and(|ty| number(ty.element().unwrap_or(&ty)).is_some_and(|own| own.is_float()));
        match first.kind {
            NodeKind::Literal(Literal::Integer { value: integer, .. }) if is_float => {
                Diagnostic::error(first.span, "expected a float, found an integer")
                    .label(value.span, "it must suit this argument")
                    .note(format!("a float literal has a dot: `{integer}.`"))
            }
            _ => error.label(first.span, "this argument fixed the type"),
        }
    }

    pub(super) fn other_side(&self, error: Diagnostic, span: Span, ty: &Type) -> Diagnostic {
        error.label(span, format!("this is {}", describe(&self.types.snapshot(ty), &mut TypeNamer::default())))
    }

    pub(super) fn require(&mut self, found: &Type, wanted: &Type, span: Span) -> Checked<()> {
        if self.types.unify(found, wanted) {
            return Ok(());
        }
        let (found, wanted) = (self.types.snapshot(found), self.types.snapshot(wanted));
        let mut namer = TypeNamer::default();
        let [expected, got] = [&wanted, &found].map(|ty| describe(ty, &mut namer));
        let error = Diagnostic::error(span, format!("expected {expected}, found {got}"));
        let mut notes = vec![];
        for ty in [&wanted, &found].into_iter().filter(|ty| !matches!(ty, Type::Generic(..))) {
            ty.replace_generics(&mut |_, generic| {
                let Type::Generic(_, class) = generic else { return Type::unit() };
                let note = class
                    .name()
                    .zip(class.description())
                    .map(|(name, meaning)| format!("`{name}` stands for {meaning}"));
                notes.extend(note.filter(|note| !notes.contains(note)));
                Type::unit()
            });
        }
        notes.extend(advice(&found, &wanted));
        Err(Diagnostic { notes, ..error })
    }

    /// As `require`, with advice that depends on what was written.
    pub(super) fn require_node(&mut self, node: &Node, wanted: &Type) -> Checked<()> {
        self.require(&node.ty, wanted, node.span).map_err(|mut error| {
            let wanted = self.types.snapshot(wanted);
            let advice = match &node.kind {
                NodeKind::Literal(Literal::Integer { value, .. }) if number(&wanted).is_some_and(|n| n.is_float()) => {
                    format!("a float literal has a dot: `{value}.`")
                }
                NodeKind::Call(call) if call.builtin.action == Action::Equal(true) && wanted.is_unit() => {
                    "`=` compares; write `x := e` to set a mutable, or `v.(i) <- e` to set an element".into()
                }
                _ if is_index(&wanted)
                    && self.types.head(&node.ty).parts(Head::Tuple).is_some_and(|parts| parts.len() > 1)
                    && !matches!(node.kind, NodeKind::Tuple(_)) =>
                {
                    "take the tuple apart, as in `let i, j = place in v.(i, j)`".into()
                }
                NodeKind::Tuple(parts) if parts.len() > 1 && is_index(&wanted) => {
                    "this takes one integer, such as a flat index; arguments are separated by spaces: `f a b`".into()
                }
                NodeKind::Tuple(parts) if parts.len() > 1 && wanted.parts(Head::Tuple).is_none() => {
                    "arguments are separated by spaces: `f a b`, not `f (a, b)`".into()
                }
                _ if wanted == Type::BOOL && number(&self.types.snapshot(&node.ty)).is_some() => {
                    "a number is not a condition; compare it: `x <> 0`".into()
                }
                _ => return error,
            };
            error.notes = vec![advice];
            error
        })
    }

    pub(super) fn show(&self, ty: &Type) -> String {
        self.types.snapshot(ty).to_string()
    }
}

fn parameter_types(mut ty: &Type) -> Vec<&Type> {
    let mut all = Vec::from_iter(ty.parts(Head::Kernel).unwrap_or_default());
    while let Some([parameter, rest]) = ty.parts(Head::Function) {
        all.push(parameter);
        ty = rest;
    }
    all
}

fn generics_in(ty: &Type) -> Vec<Type> {
    let mut all = vec![];
    ty.replace_generics(&mut |_, generic| all.push_mut(generic.clone()).clone());
    all
}

fn describe(ty: &Type, namer: &mut TypeNamer) -> String {
    match ty {
        Type::Generic(_, class) if let Some(description) = class.description() => description.to_string(),
        _ => format!("`{}`", namer.show(ty)),
    }
}

fn is_index(ty: &Type) -> bool {
    matches!(ty, Type::Generic(_, class) if class.name() == Some("index"))
}

/// The number that a type is, or would default to.
fn number(ty: &Type) -> Option<ScalarType> {
    let is_numeric = |class: &crate::types::Class| !class.admits_scalar(ScalarType::Bool);
    let ty = if matches!(ty, Type::Generic(_, class) if is_numeric(class)) { &ty.default_instance() } else { ty };
    ty.scalar().filter(|scalar| *scalar != ScalarType::Bool)
}

fn advice(found: &Type, wanted: &Type) -> Option<String> {
    if matches!(wanted, Type::Generic(_, class) if class.is_integer_despite_a_dot()) && number(found).is_some() {
        Some("a dotted operator has met an integer, perhaps a literal with no dot: write `2.`, not `2`".into())
    } else if let (Some(_), Some(to)) = (number(found), number(wanted)) {
        let conversion = if to == ScalarType::U32 { to.name() } else { to.name().trim_end_matches("32") };
        Some(format!("nothing converts by itself; `{conversion} x` gives a value of type `{to}`"))
    } else if found.parts(Head::Function).is_some() && wanted.parts(Head::Function).is_none() {
        Some("this is a function: an argument may be missing, or a negative one may need parentheses: `f (-1)`".into())
    } else if let (Some([_, curried]), Some([tuple, _])) = (found.parts(Head::Function), wanted.parts(Head::Function))
        && curried.parts(Head::Function).is_some()
        && tuple.parts(Head::Tuple).is_some_and(|parts| parts.len() > 1)
    {
        Some("this must take one tuple: write `fun (i, j) -> …`, not `fun i j -> …`".into())
    } else if let (Type::Declared(record), Type::AnyRecord(_, demand)) =
        (found.element().unwrap_or(found), wanted.element().unwrap_or(wanted))
    {
        let missing = demand.fields.iter().find(|field| record.position(&field.name).is_none())?;
        Some(format!("`{}` has no field `{}`", record.name, missing.name))
    } else if found.element().is_some() && number(wanted).is_some() {
        Some("this is a whole vector; one element of it is `v.(i)`, and `map` works on them all".into())
    } else if found.parts(Head::List).is_some() && wanted.element().is_some() {
        Some("`of_list` makes a vector of a list, and a vector is written `[| 1; 2 |]`".into())
    } else if found.element().is_some() && wanted.parts(Head::List).is_some() {
        Some("`to_list` makes a list of a vector".into())
    } else if matches!(wanted, Type::Generic(_, class) if class.name() == Some("data"))
        && (found.declared().is_some() || found.parts(Head::List).or(found.parts(Head::Text)).is_some())
    {
        Some("a vector's elements are on a device, which has no strings or lists, and no vectors within vectors".into())
    } else if found.parts(Head::Tile).is_some() && wanted.element().is_some() {
        Some("a tile cannot be indexed; `Tile.mapi2` gives a function each element with its place".into())
    } else if found.parts(Head::Tile).is_some() && wanted.parts(Head::Tile).is_none() && !wanted.is_unit() {
        Some(
            "`Tile.map` applies a function to each element of a tile, and `Tile.reduce` makes one value of them".into(),
        )
    } else if found.to_string() == wanted.to_string() && !found.is_generic() {
        Some("the type was declared again with a change, and values made before that keep the old one".into())
    } else if wanted.is_unit() {
        Some("this value would be lost; drop it with `ignore`".into())
    } else if matches!(wanted, Type::Generic(_, class) if class.is_unconstrained()) {
        Some("a type cannot contain itself".into())
    } else {
        None
    }
}
