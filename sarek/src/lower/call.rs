//! Lowering of built-ins.

use super::node::{Frame, host_code, no_lists};
use super::skeleton::{MATH_WORK, from_words, words_of};
use super::staged::Staged;
use super::{Failure, Lowered, Lowering, Marked};
use crate::builtins::{Action, DeviceAction, HostAction, PlainAction};
use crate::ir::{Atomic, Expr, ExprKind, GridForm, Position, Stmt, Warp};
use crate::scalar::Op;
use crate::tree::{Call, Node};
use crate::types::Head;
use crate::{Diagnostic, Scalar, ScalarType, Span};

fn refusal_of(action: PlainAction, call: &Call, span: Span) -> Diagnostic {
    use PlainAction::*;
    let error = host_code(&format!("`{}`", call.builtin.name), span);
    match action {
        Fail if !span.is_library() => error.note("a kernel can fail with `assert`"),
        Join | Format | Written | Characters | Concatenate => {
            error.note("a device has no strings; it can print with `printf`")
        }
        _ => no_lists(span),
    }
}

impl Lowering<'_> {
    pub(super) fn call(&mut self, call: &Call, node: &Node, frame: &mut Frame) -> Lowered<Staged> {
        let (arguments, span) = (&call.arguments[..], node.span);

        Ok(Staged::Scalar(match call.builtin.action {
            Action::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge) | Action::Equal(_)
                if !frame.type_of(&arguments[0]).is_data() =>
            {
                let error = host_code("a comparison of strings or lists", span);
                return self.refuse(error.note("compare them in host code, and pass the answer"));
            }
            Action::Plain(action) => return self.refuse(refusal_of(action, call, span)),
            Action::Op(op) => {
                let operands = self.scalars(arguments, frame)?;
                let result = self.operation(op, operands, span);
                self.mark_operation(op, &result, span);
                result
            }
            Action::Convert => Expr::op(Op::Convert(frame.scalar_type_of(node)), self.scalars(arguments, frame)?),
            Action::Reinterpret => {
                Expr::op(Op::Reinterpret(frame.scalar_type_of(node)), self.scalars(arguments, frame)?)
            }
            Action::Equal(wanted) => {
                let sides = self.operands(arguments, frame)?;
                let (compare, join) = if wanted { (Op::Eq, Op::And) } else { (Op::Ne, Op::Or) };
                let pairs = sides[0].scalars().into_iter().zip(sides[1].scalars());
                pairs.fold(Expr::bool(wanted), |all, (a, b)| Expr::op(join, [all, Expr::op(compare, [a, b])]))
            }
            Action::Constant(constant) => constant.at(frame.scalar_type_of(node)).into(),
            Action::Measure(along) => self.measure(&arguments[0], along, node, frame)?,
            Action::Dim => self.dim(arguments, span, frame)?,
            Action::Assert => {
                let holds = self.node(&arguments[0], frame)?.into_expr();
                self.check(holds, Failure::Assertion, span, vec![]);
                return Ok(Staged::unit());
            }
            Action::Blank => return Ok(Staged::zero(&frame.type_of(node))),
            Action::Fact(fact) => {
                self.node(&arguments[0], frame)?;
                fact.about(&frame.type_of(&arguments[0])).into()
            }
            Action::Specialise => return self.specialise(&arguments[0], frame),
            Action::ForElement => return self.for_element(&arguments[0], &arguments[1], frame),
            Action::Printf => {
                self.note_effect("print", span);
                let arguments = self.operands(arguments, frame)?;
                self.printf(arguments);
                return Ok(Staged::unit());
            }
            Action::Device(action) => return self.device_call(action, arguments, node, frame),
            Action::Tile(action) => return self.tile_call(action, call, node, frame),
            Action::Host(HostAction::Print) if frame.type_of(&arguments[0]).parts(Head::Tile).is_some() => {
                return self.print_tile(&arguments[0], span, frame);
            }
            Action::Host(HostAction::Print) => {
                return self.refuse(host_code("`print`", span).note("in a kernel it takes only a tile; use `printf`"));
            }
            Action::Host(_) | Action::Library | Action::Skeleton | Action::SkeletonStep(_) => {
                return self.host_only(&format!("`{}`", call.builtin.name), span);
            }
        }))
    }

    fn for_element(&mut self, position: &Node, value: &Node, frame: &mut Frame) -> Lowered<Staged> {
        let position = self.node(position, frame)?;
        let indices = self.settle_all(position, "element").scalars();
        let outer = std::mem::replace(&mut self.element, indices);
        let value = self.node(value, frame);
        self.element = outer;
        value
    }

    fn scalars(&mut self, arguments: &[Node], frame: &mut Frame) -> Lowered<Vec<Expr>> {
        Ok(self.operands(arguments, frame)?.into_iter().map(Staged::into_expr).collect())
    }

    fn operation(&mut self, op: Op, mut operands: Vec<Expr>, span: Span) -> Expr {
        let ty = operands[0].ty;
        self.users_work += if op.is_exactly_specified(ty) { 0 } else { MATH_WORK };
        if op.is_shift() {
            operands[1] = operands[1].clone().convert(ty);
        } else if op.needs_nonzero_divisor(ty) && !self.trusts(span) {
            operands[1] = self.settle(operands[1].clone(), "divisor");
            let holds = Expr::op(Op::Ne, [operands[1].clone(), Scalar::zero(ty).into()]);
            self.check(holds, Failure::DivisionByZero, span, vec![]);
        } else if op == Op::Pow && operands[1].constant().is_some_and(|exponent| exponent.to_f64() == 2.0) {
            let base = self.settle(operands[0].clone(), "base");
            return Expr::op(Op::Mul, [base.clone(), base]);
        }
        Expr::op(op, operands)
    }

    fn device_call(
        &mut self,
        action: DeviceAction,
        arguments: &[Node],
        node: &Node,
        frame: &mut Frame,
    ) -> Lowered<Staged> {
        effect_of(action).into_iter().for_each(|effect| self.note_effect(effect, node.span));
        self.note_threads(action, node.span);
        let is_alone = self.kernel.threads_per_block() == 1;
        let stmt = match action {
            DeviceAction::Together if is_alone => return Ok(Staged::Scalar(Expr::bool(true))),
            DeviceAction::Ballot if is_alone => {
                return Ok(Staged::Scalar(self.scalars(arguments, frame)?.remove(0).convert(ScalarType::I32)));
            }
            DeviceAction::Shuffle | DeviceAction::Barrier if is_alone => {
                return Ok(self.operands(arguments, frame)?.remove(0));
            }
            DeviceAction::MapWords => return self.map_words(arguments, node.span, frame),
            DeviceAction::RequireIndex => return self.require_index(arguments, node.span, frame),
            DeviceAction::RequireOnAxis => return self.require_on_axis(arguments, node.span, frame),
            DeviceAction::FromIndices => {
                let (all, ty) = (self.node(&arguments[0], frame)?.scalars(), frame.type_of(node));
                let mut last = all[all.len().saturating_sub(Staged::zero(&ty).scalars().len())..].iter().cycle();
                return Ok(Staged::build(&ty, &mut |ty| last.next().expect("it cycles").clone().convert(ty)));
            }
            DeviceAction::RequireNear => {
                let both = self.scalars(arguments, frame)?;
                return Ok(self.require_near(both, node.span));
            }
            DeviceAction::RequireKey => {
                let key_and_count = self.scalars(arguments, frame)?;
                self.check(Expr::op(Op::Below, key_and_count.clone()), Failure::Key, node.span, key_and_count);
                return Ok(Staged::unit());
            }
            DeviceAction::Position(position, axis) => {
                return self.position(position, axis, node.span).map(Staged::Scalar);
            }
            DeviceAction::GlobalId64 if self.options.grid == GridForm::Wide => {
                let mut wide = |position| self.position(position, 0, node.span).map(|id| id.convert(ScalarType::I64));
                let start = Expr::op(Op::Mul, [wide(Position::Block)?, wide(Position::BlockSize)?]);
                return Ok(Staged::Scalar(Expr::op(Op::Add, [start, wide(Position::Thread)?])));
            }
            DeviceAction::GlobalId64 => {
                return Ok(Staged::Scalar(self.position(Position::Global, 0, node.span)?.convert(ScalarType::I64)));
            }
            DeviceAction::Rank => return Ok(Staged::Scalar(self.kernel.thread_rank())),
            DeviceAction::Lane => {
                return Ok(Staged::Scalar(self.kernel.thread_rank().and(Expr::integer(ScalarType::I32, 31))));
            }
            DeviceAction::Together => {
                let undecided = Expr { ty: ScalarType::Bool, kind: ExprKind::Together };
                return Ok(Staged::Scalar(self.variable("together", undecided, false)));
            }

            DeviceAction::Ballot => {
                let wish = self.node(&arguments[0], frame)?.into_expr();
                let ballot = Warp::Ballot(self.settle(wish, "wish"));
                return Ok(Staged::Scalar(self.warp("ballot", ScalarType::I32, ballot)));
            }
            DeviceAction::MatchByte if is_alone => {
                return self.node(&arguments[0], frame).map(|_| Staged::Scalar(Expr::integer(ScalarType::I32, 1)));
            }
            DeviceAction::MatchByte => {
                let value = self.node(&arguments[0], frame)?.into_expr();
                let matching = Warp::MatchByte(self.settle(value, "byte"));
                return Ok(Staged::Scalar(self.warp("peers", ScalarType::I32, matching)));
            }
            DeviceAction::Shuffle => return self.shuffle(arguments, frame),
            DeviceAction::Shared | DeviceAction::Local => {
                return self.array(action == DeviceAction::Shared, &arguments[0], &frame.type_of(node), frame);
            }
            DeviceAction::Atomic(operation) => {
                let old = self.atomic(operation, arguments, node.span, frame)?;
                return Ok(if operation == Atomic::Store { Staged::unit() } else { Staged::Scalar(old) });
            }
            DeviceAction::Barrier => Stmt::Barrier(self.site(Failure::Barrier, node.span)),
            DeviceAction::Fence { whole_device } => Stmt::Fence { whole_device },
            DeviceAction::Return => Stmt::Return,
        };
        self.operands(arguments, frame)?;
        self.mark(Marked::Statement, node.span, None);
        self.emit(stmt);
        Ok(Staged::zero(&frame.type_of(node)))
    }

    fn warp(&mut self, name: &str, ty: ScalarType, operation: Warp) -> Expr {
        let result = self.kernel.declare(name, ty, false);
        self.emit(Stmt::Warp(result, operation));
        self.kernel.read(result)
    }

    /// Sends a value to another lane, a scalar at a time. A scalar narrower than a word travels as one.
    fn shuffle(&mut self, arguments: &[Node], frame: &mut Frame) -> Lowered<Staged> {
        let both = Staged::Tuple(self.operands(arguments, frame)?.into());
        let sent = both.part(0).map(&mut |value| {
            let word = if value.ty.bits() < 32 { words_of(value).remove(0) } else { value };
            self.settle(word, "sent")
        });
        let source = self.settle(both.part(1).into_expr(), "source");
        let mut sent = sent.scalars().into_iter();
        Ok(both.part(0).map(&mut |original| {
            let value = sent.next().expect("one scalar was sent for each");
            let received = self.warp("received", value.ty, Warp::Shuffle { value, source: source.clone() });
            if original.ty.bits() < 32 { from_words(original.ty, &[received], 0) } else { received }
        }))
    }

    fn position(&mut self, position: Position, axis: usize, span: Span) -> Lowered<Expr> {
        if axis > 0 && !matches!(position, Position::BlockSize | Position::GridSize) {
            let first_read = if axis == 1 { &mut self.reads_y } else { &mut self.reads_z };
            first_read.get_or_insert(span);
        }
        match position {
            Position::BlockSize => Ok(Expr::integer(ScalarType::I32, self.options.block[axis].into())),
            Position::Thread if self.options.block[axis] == 1 => Ok(Expr::integer(ScalarType::I32, 0)),
            Position::Global if axis == 0 && self.options.grid == GridForm::Wide => {
                let error = Diagnostic::error(span, "this launch has more than 2^31 threads, too many for a 32-bit id");
                self.refuse(error.note("use `global_thread_id64`, with `length64`"))
            }
            _ => Ok(Expr::position(position, axis)),
        }
    }
}

/// What it does that a skeleton's function must not.
fn effect_of(action: DeviceAction) -> Option<&'static str> {
    use DeviceAction::*;
    match action {
        Position(..) | GlobalId64 | Rank | Lane => Some("ask for its thread's position"),
        Together | Ballot | MatchByte | Shuffle | Shared | Barrier | Fence { .. } | Return => {
            Some("work with other threads")
        }
        Atomic(_) => Some("use atomics"),
        Local | MapWords | FromIndices | RequireIndex | RequireOnAxis | RequireNear | RequireKey => None,
    }
}
