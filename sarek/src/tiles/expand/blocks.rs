//! The kernel as a whole: how it starts and ends, the roles of its warps, and which blocks of the launch it runs.

use super::super::TensorCores;
use super::super::bits::{int, is};
use super::super::feeds::Feed;
use super::super::residence::{Residence, TWO_GROUPS};
use super::super::schedule::{Order, Schedule};
use super::Expander;
use super::stopping::Role;
use crate::ScalarType::{Bool, I32, I64};
use crate::ir::tiles::TileOp;
use crate::ir::{Block, Expr, ExprKind, For, Hardened, Param, ParamId, Piece, Position, Ptx, Stmt, each_statement_mut};
use crate::scalar::Op;

const ROWS_IN_A_BAND: u32 = 16;
/// Two groups of consumers can have the registers that they need only if a third group gives up its own.
const PRODUCER_REGISTERS: u32 = 40;
const CONSUMER_REGISTERS: u32 = 232;
/// What a block weighs at least, against a trip of a loop.
const WORK_OF_A_BLOCK: u32 = 16;

fn divided(dividend: &Expr, divisor: &Expr) -> [Expr; 2] {
    [Op::UnsignedDiv, Op::UnsignedRem].map(|op| Expr::proved(op, dividend.clone(), divisor.clone()))
}

fn lesser(a: Expr, b: Expr) -> Expr {
    Expr::op(Op::Select, [Expr::op(Op::Lt, [a.clone(), b.clone()]), a, b])
}

impl Expander<'_> {
    pub(super) fn whole_kernel(&mut self) {
        let (plan, threads) = (self.plan, self.plan.threads());
        self.kernel.block = [threads, 1, 1];
        if !plan.target.is_cuda() {
            self.make_cursors();
            self.statements(&plan.source.body);
            return;
        }
        if plan.schedule != Schedule::AsLaunched {
            self.grid = ["grid_x", "grid_y", "grid_z"].map(|name| {
                self.kernel.params.push(Param { name: name.into(), ty: I32, is_size: true, multiple_of: 1 });
                Expr { ty: I32, kind: ExprKind::Param(ParamId(self.kernel.params.len() - 1)) }
            });
        }
        self.out.extend([self.work, self.block_work].map(|counter| Stmt::Let(counter, int(0))));
        let is_skipped = self.mutable("is_skipped", Expr::bool(false));
        let is_skipped = self.kernel.read(is_skipped);
        self.when(self.is_first_thread(), |this| this.ptx(Ptx::IsSkipped, [Piece::Mutable(is_skipped.clone())]));
        if plan.target.has(TensorCores::Hopper) {
            self.find_group();
        }
        self.make_cursors();
        if !plan.has_producer() {
            return self.consume(Some(is_skipped));
        }

        let trades_registers = threads == TWO_GROUPS && plan.residence == Residence::Alone;
        // The assembler lets threads trade registers only if it knows how many they start with.
        self.kernel.least_blocks = (threads == TWO_GROUPS).then_some(plan.residence.blocks());
        self.kernel.block[0] += if trades_registers { 128 } else { 32 };
        self.when(is(self.thread.clone(), threads), Self::make_barriers);
        let any = self.kernel.declare("is_any_skipped", Bool, false);
        self.emit(Stmt::Hardened(Hardened::Vote { any, wish: is_skipped, whole_block: true }));
        self.emit(Stmt::when(self.kernel.read(any), vec![Stmt::Return]));

        let set_registers =
            |count, is_more| trades_registers.then(|| Stmt::Ptx(Ptx::SetRegisters { count, is_more }, vec![]));
        let then = self.nested(|this| {
            this.out.extend(set_registers(PRODUCER_REGISTERS, false));
            this.when(is(this.thread.clone(), threads), |this| {
                this.until_it_leaves(|this| this.each_block(Role::Producer, |this, body| this.produce(body)));
                this.await_all_loads();
            });
        });
        let otherwise = self.nested(|this| {
            this.out.extend(set_registers(CONSUMER_REGISTERS, true));
            this.consume(None);
        });
        let (own, first_producer) =
            if threads >= 128 { (self.group.clone(), threads / 128) } else { (self.thread.clone(), threads) };
        self.emit(Stmt::If { condition: Expr::op(Op::Ge, [own, int(first_producer)]), then, otherwise });
    }

    fn until_it_leaves(&mut self, fill: impl FnOnce(&mut Self)) {
        let body = self.nested(fill);
        self.emit(Stmt::Hardened(Hardened::Guarded { condition: Expr::bool(true), body }));
    }

    /// `is_skipped` is the first thread's answer, if the block has yet to hear it.
    fn consume(&mut self, is_skipped: Option<Expr>) {
        self.until_it_leaves(|this| {
            this.each_block(Role::Consumer, |this, body| {
                // The first loads do no harm in a launch that skips itself, and so need not wait for the answer.
                let is_harmless = |stmt: &&Stmt| {
                    let is_plain_load =
                        matches!(stmt.tile_op(), Some(TileOp::Load { window, .. }) if window.matrix.is_integer(0));
                    (is_plain_load || matches!(stmt, Stmt::Let(..))) && !stmt.exprs().iter().any(|expr| expr.loads())
                };
                let harmless = if is_skipped.is_some() { body.iter().take_while(is_harmless).count() } else { 0 };
                this.statements(&body[..harmless]);
                is_skipped.into_iter().for_each(|wish| this.leave_if_any(wish));
                this.statements(&body[harmless..])
            });
        });

        // Nothing may still be using shared memory when the block ends.
        if self.plan.feeds.values().any(|feed| *feed == Feed::Prefetched) {
            self.ptx(Ptx::CopyWait(0), []);
        }
        if self.plan.products.keys().any(|site| self.is_by_groups(*site)) {
            self.ptx(Ptx::GroupWait(0), []);
        }
        if self.has_bulk_stores {
            self.ptx(Ptx::BulkWait { pending: 0, is_for_reads: false }, []);
        }
        if self.plan.has_producer() {
            let quit = self.quit_barrier();
            self.when(self.is_first_thread(), |this| this.ptx(Ptx::Arrive, [quit]));
        }
    }

    /// Runs the kernel's body for each of the launch's blocks that falls to this real one.
    fn each_block(&mut self, role: Role, run: impl FnOnce(&mut Self, &Block) -> u32) {
        let own = Expr::position(Position::Block, 0);
        match self.plan.schedule {
            Schedule::AsLaunched => _ = run(self, &self.plan.source.body),
            Schedule::Renumbered => {
                let body = self.placed_body(&own);
                run(self, &body);
            }
            Schedule::Persistent => {
                let counter = self.kernel.declare("block_number", I64, false);
                let body = self.nested(|this| {
                    let number = this.named("number", this.kernel.read(counter).convert(I32));
                    let body = this.placed_body(&number);
                    let work = run(this, &body);
                    this.poll(work.max(WORK_OF_A_BLOCK), role);
                });
                let blocks = self.grid.iter().fold(int(1), |all, size| Expr::proved(Op::Mul, all, size.clone()));
                let last = Expr::proved(Op::Sub, blocks, int(1));
                let [first, last, step] =
                    [own, last, Expr::position(Position::GridSize, 0)].map(|bound| bound.convert(I64));
                self.emit(Stmt::For(For {
                    counter,
                    first,
                    last,
                    step,
                    downward: false,
                    most_trips: None,
                    unroll: None,
                    body,
                }));
            }
        }
    }

    /// Finds the place of the block with this number, and gives the kernel's body with that in place of the real one.
    fn placed_body(&mut self, number: &Expr) -> Block {
        let [across, down, _] = self.grid.clone();
        let [z, in_plane] = divided(number, &Expr::proved(Op::Mul, across.clone(), down.clone()));
        let in_plane = self.named("in_plane", in_plane);
        let [y, x] = match (self.plan.order, divided(&in_plane, &across)) {
            (Order::Rows, place) => place,
            (Order::RowsBackward, [y, x]) => [y, Expr::proved(Op::Sub, Expr::proved(Op::Sub, across, int(1)), x)],
            (Order::Bands, _) => {
                let height = self.named("band_height", lesser(int(ROWS_IN_A_BAND), down.clone()));
                let [band, in_band] = divided(&in_plane, &Expr::proved(Op::Mul, height.clone(), across));
                let top = self.named("band_top", Expr::proved(Op::Mul, band, height.clone()));
                let own_height = self.named("own_height", lesser(height, Expr::proved(Op::Sub, down, top.clone())));
                let [x, below] = divided(&self.named("in_band", in_band), &own_height);
                [Expr::proved(Op::Add, top, below), x]
            }
        };
        self.block = [("block_x", x), ("block_y", y), ("block_z", z)].map(|(name, place)| self.named(name, place));

        let (mut body, block, grid) = (self.plan.source.body.clone(), &self.block, &self.grid);
        let mut replace = |part: &mut Expr| match part.kind {
            ExprKind::Position(Position::Block, axis) => *part = block[axis].clone(),
            ExprKind::Position(Position::GridSize, axis) => *part = grid[axis].clone(),
            _ => {}
        };
        each_statement_mut(&mut body, &mut |stmt| {
            stmt.exprs_mut().into_iter().for_each(|expr| expr.each_mut(&mut replace))
        });
        body
    }
}
