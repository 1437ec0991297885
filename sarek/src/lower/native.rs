//! Lowering of text in C.
//!
//! Generated C keeps a 16-bit float as its bits, which the text would take for an integer. So the text is given a `float`
//! in its place, and whatever it gives or assigns is rounded afterwards.

use super::node::Frame;
use super::staged::Staged;
use super::{Lowered, Lowering};
use crate::ir::{Expr, ExprKind, Piece, Place, Stmt, VarId};
use crate::layout::Layout;
use crate::tree::{Fragment, Node};
use crate::{Diagnostic, Scalar, ScalarType};

/// The mutable 16-bit floats that the text names, each with the `float` that it sees instead.
type StandIns = Vec<(VarId, Expr)>;

fn as_seen_in_c(ty: ScalarType) -> ScalarType {
    if ty.is_narrow_float() { ScalarType::F32 } else { ty }
}

impl Lowering<'_> {
    pub(super) fn native(&mut self, fragments: &[Fragment], node: &Node, frame: &mut Frame) -> Lowered<Staged> {
        self.native_spans.push(node.span);
        let (mut pieces, mut stand_ins) = (vec![], StandIns::new());
        for fragment in fragments {
            pieces.push(match fragment {
                Fragment::Text(text) => Piece::Text(text.to_string()),
                Fragment::Value(name) => self.native_name(name, frame, &mut stand_ins)?,
            });
        }
        // The text may end in a `//` comment.
        let is_open = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains("//") || text.contains('#'));
        let end = if pieces.iter().any(is_open) { "\n" } else { "" };
        let ty = frame.type_of(node);
        if ty.is_unit() {
            pieces.push(Piece::Text(format!("{end};")));
            self.emit_native(pieces, stand_ins);
            return Ok(Staged::unit());
        }
        let Some(ty) = ty.scalar() else {
            let message = format!("native code gives a number, a `bool` or nothing, and here it must give `{ty}`");
            return self.refuse(Diagnostic::error(node.span, message));
        };
        let result = self.variable("native", Scalar::zero(as_seen_in_c(ty)).into(), true);
        pieces.splice(..0, [Piece::Mutable(result.clone()), Piece::Text(" = (".into())]);
        pieces.push(Piece::Text(format!("{end});")));
        self.emit_native(pieces, stand_ins);
        Ok(Staged::Scalar(result.convert(ty)))
    }

    fn emit_native(&mut self, pieces: Vec<Piece>, stand_ins: StandIns) {
        self.emit(Stmt::Native(pieces));
        for (variable, stand_in) in stand_ins {
            self.emit(Stmt::Assign(variable, stand_in.convert(self.kernel[variable].ty)));
        }
    }

    fn native_name(&mut self, node: &Node, frame: &mut Frame, stand_ins: &mut StandIns) -> Lowered<Piece> {
        let name = node.name().cloned().unwrap_or_default();
        Ok(match self.node(node, frame)? {
            Staged::Scalar(value) if value.ty.is_narrow_float() => self.as_float(&name, value, stand_ins),
            Staged::Scalar(value) => match value.kind {
                ExprKind::Var(variable) if self.kernel[variable].mutable => Piece::Mutable(value),
                ExprKind::Var(_) | ExprKind::Param(_) => Piece::Value(value),
                _ => Piece::Value(self.variable(&name, value, false)),
            },
            Staged::Buffer(view) => {
                if let Some(field) = Layout::of(&view.element).fields().iter().find(|own| own.ty.is_narrow_float()) {
                    let message = format!("native code cannot use `{name}`, because it holds `{}` numbers", field.ty);
                    let advice = format!(
                        "name an element first, as in `let x = {name}.(i)`; the C text sees such a number as a `float`"
                    );
                    return self.refuse(Diagnostic::error(node.span, message).note(advice));
                }
                let index = view.offset.clone().unwrap_or(Expr::integer(ScalarType::I32, 0));
                Piece::Pointer(Place { buffer: view.buffer, index, field: 0 })
            }
            _ => {
                let message = format!("native code sees numbers, vectors and arrays, and `{name}` is none of them");
                return self
                    .refuse(Diagnostic::error(node.span, message).note("name the part that it needs with `let`"));
            }
        })
    }

    fn as_float(&mut self, name: &str, narrow: Expr, stand_ins: &mut StandIns) -> Piece {
        let widened = narrow.clone().convert(ScalarType::F32);
        match narrow.kind {
            ExprKind::Var(variable) if self.kernel[variable].mutable => {
                let known = stand_ins.iter().find(|(own, _)| *own == variable).map(|(_, stand_in)| stand_in.clone());
                Piece::Mutable(known.unwrap_or_else(|| {
                    let stand_in = self.variable(name, widened, true);
                    stand_ins.push((variable, stand_in.clone()));
                    stand_in
                }))
            }
            _ => Piece::Value(self.variable(name, widened, false)),
        }
    }
}
