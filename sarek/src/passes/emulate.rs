//! OpenCL 1.2 has no votes and no warps, so there they go through shared memory. The whole block reaches each.

use crate::ScalarType::{self, I32};
use crate::ir::{
    Atomic, Block, Buffer, BufferId, Expr, For, Hardened, Kernel, Place, SiteId, Space, Stmt, Unroll, VarId, Warp,
};
use crate::layout::Layout;
use crate::scalar::Op;

pub fn emulate_collectives(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    let first_own = kernel.buffers.len();
    Emulation { kernel, first_own }.block(&mut body);
    kernel.body = body;
}

struct Emulation<'a> {
    kernel: &'a mut Kernel,
    /// The buffers from here on are this pass's.
    first_own: usize,
}

fn number(value: i64) -> Expr {
    Expr::integer(I32, value)
}

fn barrier() -> Stmt {
    Stmt::Barrier(SiteId(0))
}

impl Emulation<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let rank = self.kernel.thread_rank();
            let (warps, lane) = (self.kernel.threads_per_block().div_ceil(32), rank.clone().and(number(31)));
            match stmt {
                Stmt::Hardened(Hardened::Vote { any, wish, .. }) => {
                    let word = self.scratch("votes", I32, 1, number(0));
                    block.extend(self.gather(&word, rank, wish, number(1)));
                    block.push(Stmt::Let(any, Expr::op(Op::Ne, [word.load(I32), number(0)])));
                }
                Stmt::Warp(result, Warp::Ballot(wish)) => {
                    let word = self.scratch("ballots", I32, warps, Expr::op(Op::Lsr, [rank, number(5)]));
                    block.extend(self.gather(&word, lane.clone(), wish, Expr::op(Op::Shl, [number(1), lane])));
                    block.push(Stmt::Let(result, word.load(I32)));
                }
                Stmt::Warp(result, Warp::Shuffle { value, source }) => {
                    block.extend(self.shuffle(result, value, source, warps));
                }
                Stmt::Warp(result, Warp::MatchByte(value)) => block.extend(self.match_byte(result, value, warps)),
                other => block.push(other),
            }
        }
    }

    fn scratch(&mut self, name: &str, ty: ScalarType, length: u32, index: Expr) -> Place {
        let (layout, buffers) = (Layout::Scalar(ty), &mut self.kernel.buffers);
        let known = buffers[self.first_own..].iter().position(|own| own.name == name && own.layout == layout);
        let number = known.map_or(buffers.len(), |own| self.first_own + own);
        if known.is_none() {
            buffers.push(Buffer { is_written: true, ..Buffer::new(name, layout, Space::Shared(length)) });
        }
        Place { buffer: BufferId(number), index, field: 0 }
    }

    /// Leaves in `word` the `bit` of each thread that wishes it. The one whose `seat` is 0 clears it first.
    fn gather(&mut self, word: &Place, seat: Expr, wish: Expr, bit: Expr) -> Block {
        let mut update = |condition, operation, operand| {
            let old = self.kernel.declare("old", I32, false);
            let body = vec![Stmt::Atomic { old, operation, place: word.clone(), operands: vec![operand] }];
            Stmt::Hardened(Hardened::Guarded { condition, body })
        };
        let clear = update(Expr::op(Op::Eq, [seat, number(0)]), Atomic::Exchange, number(0));
        vec![barrier(), clear, barrier(), update(wish, Atomic::Or, bit), barrier()]
    }

    fn match_byte(&mut self, result: VarId, value: Expr, warps: u32) -> Block {
        let (rank, byte) = (self.kernel.thread_rank(), value.and(number(255)));
        let own = self.scratch("lanes", I32, warps * 32, rank.clone());
        let [peers, lane] =
            [("alike", true), ("lane", false)].map(|(name, mutable)| self.kernel.declare(name, I32, mutable));
        let other = Expr::op(Op::Or, [rank.and(number(!31)), self.kernel.read(lane)]);
        let last = number(i64::from(self.kernel.threads_per_block()) - 1);
        let theirs = Place { index: Expr::op(Op::Min, [other, last]), ..own.clone() }.load(I32);
        let bit = Expr::op(Op::Shl, [Expr::op(Op::Eq, [theirs, byte.clone()]).convert(I32), self.kernel.read(lane)]);
        let body = vec![Stmt::Assign(peers, Expr::op(Op::Or, [self.kernel.read(peers), bit]))];
        let (first, last, step) = (number(0), number(31), number(1));
        let each = For {
            counter: lane,
            first,
            last,
            step,
            downward: false,
            most_trips: Some(32),
            unroll: Some(Unroll::By(4)),
            body,
        };
        // A guard keeps the loop in one piece for `to_one_barrier`.
        let each = Stmt::Hardened(Hardened::Guarded { condition: Expr::bool(true), body: vec![Stmt::For(each)] });
        vec![
            barrier(),
            Stmt::Store(own, byte),
            barrier(),
            Stmt::Let(peers, number(0)),
            each,
            Stmt::Let(result, self.kernel.read(peers)),
        ]
    }

    fn shuffle(&mut self, result: VarId, value: Expr, source: Expr, warps: u32) -> Block {
        let (ty, rank) = (value.ty, self.kernel.thread_rank());
        let own = self.scratch("lanes", ty, warps * 32, rank.clone());
        let other = Expr::op(Op::Or, [rank.and(number(!31)), source.and(number(31))]);
        let last = number(i64::from(self.kernel.threads_per_block()) - 1);
        let theirs = Place { index: Expr::op(Op::Min, [other, last]), ..own.clone() };
        vec![barrier(), Stmt::Store(own, value), barrier(), Stmt::Let(result, theirs.load(ty))]
    }
}
