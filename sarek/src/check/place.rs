//! What can be assigned.

use super::names::Resolved;
use super::{Checked, Checker};
use crate::syntax::ast::{Expr, ExprKind, Mutability};
use crate::tree::Node;
use crate::{Diagnostic, Name, Span};

impl Checker<'_> {
    pub(super) fn place(&mut self, place: &Expr) -> Checked<Node> {
        self.part_of_place(place, true)
    }

    /// `is_whole`: this is what is assigned, and not a record around it.
    fn part_of_place(&mut self, place: &Expr, is_whole: bool) -> Checked<Node> {
        match &place.kind {
            ExprKind::Index { .. } => self.infer(place),
            ExprKind::Field(field) => {
                let record = self.part_of_place(&field.value, false)?;
                self.field(record, &field.name, field.span, is_whole)
            }
            ExprKind::Bang(inner) if !is_whole => self.part_of_place(inner, false),
            ExprKind::Name(name) => match self.resolve(name, place.span)? {
                Resolved::Local(local) if local.mutability != Mutability::Fixed => self.infer(place),
                Resolved::Local(local)
                    if is_whole && (!local.is_let || self.types.head(&local.ty).element().is_some()) =>
                {
                    let error = Diagnostic::error(place.span, format!("`{name}` cannot be assigned as a whole"));
                    let advice = format!(
                        "set an element of a vector with `{name}.(i) <- …`, or copy a number with `let mutable {name} = {name} in`"
                    );
                    Err(error.label(local.span, "defined here").note(advice))
                }
                Resolved::Local(local) if is_whole => Err(immutable(name, place.span, Some(local.span))),
                Resolved::Local(local) if local.is_let => {
                    self.changed_in_place.insert(local.span);
                    self.infer(place)
                }
                Resolved::Local(local) => {
                    let error =
                        Diagnostic::error(place.span, format!("`{name}` is a copy, so this change would be lost"));
                    let advice = format!("make a changed record with `{{ {name} with … }}`, or set `v.(i).field`");
                    Err(error.label(local.span, "a record is passed by value").note(advice))
                }
                Resolved::Global(global) if global.mutability == Mutability::Fixed && is_whole => {
                    Err(immutable(name, place.span, Some(global.span)))
                }
                Resolved::Global(_) => self.infer(place),
                Resolved::Builtin(_) => Err(immutable(name, place.span, None)),
            },
            ExprKind::Apply { arguments, .. } if let Some(last) = arguments.last() => {
                let error = Diagnostic::error(last.value.span, "this is read as an argument, which cannot be assigned");
                Err(error.note("a `;` may be missing before it, or a dot: an element is written `v.(i)`"))
            }
            _ => Err(Diagnostic::error(place.span, "only a mutable or an element `v.(i)` can be assigned")),
        }
    }
}

fn immutable(name: &Name, span: Span, defined: Option<Span>) -> Diagnostic {
    let error = Diagnostic::error(span, format!("`{name}` is not mutable"));
    let error = defined.into_iter().fold(error, |error, defined| error.label(defined, "defined here"));
    error.note(format!("define it with `let mutable {name} = …`"))
}
