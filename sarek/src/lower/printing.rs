//! `printf` on a device: code that writes a line to the log of `ir::log`.

use super::Lowering;
use super::skeleton::words_of;
use super::staged::Staged;
use crate::Scalar;
use crate::ScalarType::{I32, I64};
use crate::ir::log::{self, Format};
use crate::ir::{Atomic, Buffer, BufferId, Expr, GridForm, Place, Position, Space, Stmt, VarId};
use crate::layout::{Alignment, Layout};
use crate::scalar::Op;
use crate::value::Value;

pub(super) struct Printing {
    pub buffer: BufferId,
    /// The thread's count of its lines.
    pub lines: VarId,
    pub formats: Vec<Format>,
}

/// The host allocates the log, as it does any vector of its own.
fn log_buffer() -> Buffer {
    Buffer { alignment: Alignment::FULL, ..Buffer::new("log", Layout::Scalar(I32), Space::Vector) }
}

fn number(value: usize) -> Expr {
    Expr::integer(I32, value as i64)
}

impl Lowering<'_> {
    /// The first argument is the format.
    pub(super) fn printf(&mut self, arguments: Vec<Staged>) {
        let mut printing = self.printing.take().unwrap_or_else(|| Printing {
            buffer: self.add_buffer(log_buffer(), None),
            lines: self.kernel.declare("lines_printed", I32, true),
            formats: vec![],
        });
        let (mut known, mut payload) = (vec![], vec![]);
        for argument in arguments {
            known.push(match argument {
                Staged::Text(text) => Value::Text(text),
                other => {
                    let value = self.settle(other.into_expr(), "printed");
                    payload.extend(words_of(value.clone()));
                    Value::Scalar(Scalar::zero(value.ty))
                }
            });
        }
        let Value::Text(text) = known.remove(0) else { unreachable!("the checker admits only a string as a format") };
        printing.formats.push(Format { text, arguments: known });
        self.suspend_watching();
        let thread = self.variable("thread", self.thread_number(), false);
        let heading = [number(printing.formats.len()), thread.clone(), self.kernel.read(printing.lines)];
        self.write_line(printing.buffer, thread, heading.into_iter().chain(payload).collect());
        self.emit(Stmt::Assign(printing.lines, Expr::op(Op::Add, [self.kernel.read(printing.lines), number(1)])));
        self.printing = Some(printing);
    }

    /// Counted block by block. Those beyond 2^31 - 2 share that number.
    fn thread_number(&self) -> Expr {
        let at = |position, axis| Expr::position(position, axis).convert(I64);
        let place = |outer, size, inner| Expr::op(Op::Add, [Expr::op(Op::Mul, [outer, size]), inner]);
        let block = match self.options.grid {
            GridForm::Row => at(Position::Block, 0),
            _ => [1, 0].into_iter().fold(at(Position::Block, 2), |outer, axis| {
                place(outer, at(Position::GridSize, axis), at(Position::Block, axis))
            }),
        };
        let threads = Expr::integer(I64, self.kernel.threads_per_block().into());
        let thread = place(block, threads, self.kernel.thread_rank().convert(I64));
        Expr::op(Op::Min, [thread, Expr::integer(I64, i64::from(i32::MAX) - 1)]).convert(I32)
    }

    fn write_line(&mut self, buffer: BufferId, thread: Expr, line: Vec<Expr>) {
        let word = |index| Place { buffer, index, field: 0 };
        let atomic = |this: &mut Self, operation, index, operand| {
            let old = this.kernel.declare("old", I32, false);
            (Stmt::Atomic { old, operation, place: word(index), operands: vec![operand] }, this.kernel.read(old))
        };
        let binary = |op, a: &Expr, b: Expr| Expr::op(op, [a.clone(), b]);

        let (count, low) = atomic(self, Atomic::Add, number(log::COUNT), number(1));
        let (carry, _) = atomic(self, Atomic::Add, number(log::COUNT + 1), number(1));
        self.emit(count);
        self.emit(Stmt::when(binary(Op::Eq, &low, Expr::integer(I32, -1)), vec![carry]));

        let own = self.variable("priority", binary(Op::Sub, &Expr::integer(I32, i32::MAX.into()), thread), false);
        let (compete, best) = atomic(self, Atomic::Max, number(log::LOWEST_PRINTED), own.clone());
        self.emit(compete);
        let distance = binary(Op::Max, &binary(Op::Sub, &best, own.clone()), number(0));
        let region = self.variable("region", binary(Op::Sub, &number(32), Expr::op(Op::Clz, [distance])), false);
        let filled = binary(Op::Add, &region, number(log::FILLED));
        let (claim, taken) = atomic(self, Atomic::Add, filled.clone(), number(line.len()));
        self.emit(claim);

        let start = binary(Op::Add, &binary(Op::Mul, &region, number(log::REGION_WORDS)), number(log::HEADER_WORDS));
        let start = self.variable("line", binary(Op::Add, &start, taken.clone()), false);
        let condition = binary(Op::Le, &taken, Expr::integer(I32, log::REGION_WORDS as i64 - line.len() as i64));
        let store = |(at, value)| Stmt::Store(word(binary(Op::Add, &start, number(at))), value);
        let otherwise = vec![
            // The count of a full region must not wrap.
            atomic(self, Atomic::Min, filled, number(log::REGION_WORDS)).0,
            atomic(self, Atomic::Max, number(log::LOWEST_DROPPED), own).0,
        ];
        self.emit(Stmt::If { condition, then: line.into_iter().enumerate().map(store).collect(), otherwise });
    }
}
