//! Gives a poll of the stop flag to each loop that may run long, and rewrites the `for` loops
//! that C's `for` cannot express: those whose counter might wrap.

use super::while_strips::{counting_by_one, while_in_strips};
use crate::ScalarType::{Bool, I32};
use crate::ir::{Block, Expr, For, Hardened, Kernel, Stmt, Unroll, any_statement};
use crate::scalar::Op;

/// Loop trips, inner ones included, that a thread may run between two polls.
pub const WORK_BETWEEN_POLLS: u32 = 4096;

/// With no more trips than this in a thread, even the largest grid ends soon by itself.
const FEW_TRIPS: u32 = 32;

/// Gives whether the kernel is slow enough that its later blocks must be able to see an interrupt.
pub fn add_polls(kernel: &mut Kernel) -> bool {
    let (may_run_long, mut body) = (may_run_long(kernel), std::mem::take(&mut kernel.body));
    let cooperates = body.iter().any(Stmt::holds_collective);
    let work = poll_loops(kernel, &mut body, cooperates);
    kernel.body = body;
    may_run_long || work > FEW_TRIPS
}

/// Whether the kernel has a loop that only the stop flag can end in good time.
pub fn may_run_long(kernel: &Kernel) -> bool {
    fn work(block: &[Stmt]) -> Option<u32> {
        block.iter().try_fold(1, |most: u32, stmt| {
            let inner = stmt.blocks().into_iter().try_fold(1, |most, inner| Some(work(inner)?.max(most)))?;
            Some(most.max(if stmt.is_loop() { short_work(stmt, inner)? } else { inner }))
        })
    }
    work(&kernel.body).is_none()
}

/// Whether such a loop may be one in which threads wait for one another.
pub(super) fn polls_together(kernel: &Kernel) -> bool {
    may_run_long(kernel) && any_statement(&kernel.body, &mut |stmt| stmt.is_loop() && stmt.holds_collective())
}

fn short_work(stmt: &Stmt, body_work: u32) -> Option<u32> {
    stmt.most_trips()?.checked_mul(body_work).filter(|work| *work <= WORK_BETWEEN_POLLS)
}

/// Gives the most work that one run of the block does with no poll. `cooperates`: the kernel has collectives.
pub fn poll_loops(kernel: &mut Kernel, block: &mut Block, cooperates: bool) -> u32 {
    let mut most = 1;
    for mut stmt in std::mem::take(block) {
        let inner = stmt.blocks_mut().into_iter().map(|inner| poll_loops(kernel, inner, cooperates)).max().unwrap_or(1);
        let (short, holds_collective) = (short_work(&stmt, inner), stmt.is_loop() && stmt.holds_collective());
        most = most.max(short.unwrap_or(inner));
        let unit_counter = (short.is_none() && !holds_collective).then(|| counting_by_one(&stmt)).flatten();
        match stmt {
            _ if let Some(counted) = unit_counter => {
                block.extend(while_in_strips(kernel, counted, stmt, inner, !cooperates));
            }
            Stmt::While { header, condition, mut body, .. } if short.is_none() => {
                body.push(poll(Expr::integer(I32, inner.into())));
                block.push(Stmt::repeat(header, condition, body));
            }
            // Threads that have ended, or are masked, run it too, and nothing was proved of them.
            Stmt::While { header, condition, mut body, most_trips: Some(most) } if holds_collective => {
                let left = kernel.declare("trips_left", I32, true);
                body.push(Stmt::Assign(left, Expr::op(Op::Sub, [kernel.read(left), Expr::integer(I32, 1)])));
                let condition = condition.and(Expr::op(Op::Gt, [kernel.read(left), Expr::integer(I32, 0)]));
                block.extend([Stmt::Let(left, Expr::integer(I32, most.into())), Stmt::repeat(header, condition, body)]);
            }
            Stmt::For(the_loop) if holds_collective && (short.is_none() || !has_constant_bounds(&the_loop)) => {
                block.extend(trip_by_trip(kernel, the_loop, short.is_none().then_some(inner)));
            }
            Stmt::For(the_loop) if short.is_none() => block.extend(in_strips(kernel, the_loop, inner)),
            other => block.push(other),
        }
    }
    most
}

fn has_constant_bounds(the_loop: &For) -> bool {
    [&the_loop.first, &the_loop.last, &the_loop.step].iter().all(|bound| bound.constant().is_some())
}

pub(super) fn poll(work: Expr) -> Stmt {
    Stmt::Hardened(Hardened::Poll(work))
}

/// A `while` loop's state, in place of a `for` loop's counter.
struct Cursor {
    declarations: Block,
    next: crate::ir::VarId,
    more: crate::ir::VarId,
    /// From `next` to the last bound, as an unsigned number.
    distance: Expr,
    advance: Op,
}

impl Cursor {
    fn new(kernel: &mut Kernel, the_loop: &For) -> Cursor {
        let For { first, last, downward, .. } = the_loop.clone_bounds();
        let next = kernel.declare(&format!("next_{}", kernel[the_loop.counter].name), first.ty, true);
        let more = kernel.declare("more", Bool, true);
        let runs = Expr::op(if downward { Op::Ge } else { Op::Le }, [first.clone(), last.clone()]);
        let ends = if downward { [kernel.read(next), last] } else { [last, kernel.read(next)] };
        let declarations = vec![Stmt::Let(next, first), Stmt::Let(more, runs)];
        Cursor {
            declarations,
            next,
            more,
            distance: Expr::op(Op::Sub, ends),
            advance: if downward { Op::Sub } else { Op::Add },
        }
    }

    fn step(&self, kernel: &Kernel, by: Expr) -> Stmt {
        Stmt::Assign(self.next, Expr::op(self.advance, [kernel.read(self.next), by]))
    }

    fn run(mut self, kernel: &Kernel, body: Block) -> Block {
        self.declarations.push(Stmt::repeat(vec![], kernel.read(self.more), body));
        self.declarations
    }
}

impl For {
    fn clone_bounds(&self) -> For {
        For { first: self.first.clone(), last: self.last.clone(), step: self.step.clone(), body: vec![], ..*self }
    }
}

/// For a loop with a barrier or a warp operation, which `converge` may have to run under a mask.
pub fn trip_by_trip(kernel: &mut Kernel, the_loop: For, polled_work: Option<u32>) -> Block {
    let mut cursor = Cursor::new(kernel, &the_loop);
    if let (None, Some(most)) = (polled_work, the_loop.most_trips) {
        // Where that bound fails, no thread is active.
        let number = |value| Expr::integer(the_loop.step.ty, value);
        let further = Expr::op(Op::UnsignedDiv, [cursor.distance.clone(), the_loop.step.clone()]);
        let is_short = Expr::op(Op::Gt, [the_loop.step.clone(), number(0)])
            .and(Expr::op(Op::Below, [further, number(most.into())]));
        cursor.declarations.push(Stmt::Assign(cursor.more, kernel.read(cursor.more).and(is_short)));
    }
    let is_last = Expr::op(Op::Below, [cursor.distance.clone(), the_loop.step.clone()]);
    let mut body = vec![Stmt::Let(the_loop.counter, kernel.read(cursor.next))];
    body.extend(the_loop.body);
    body.extend([Stmt::Assign(cursor.more, is_last.negated()), cursor.step(kernel, the_loop.step)]);
    body.extend(polled_work.map(|work| poll(Expr::integer(I32, work.into()))));
    cursor.run(kernel, body)
}

/// An inner loop with no poll, which a C compiler can unroll, inside an outer one that polls.
fn in_strips(kernel: &mut Kernel, the_loop: For, body_work: u32) -> Block {
    let ty = the_loop.first.ty;
    // A strip is too long to unroll fully.
    let unroll = the_loop.unroll.filter(|unroll| *unroll != Unroll::Fully);
    let strip = i64::from((WORK_BETWEEN_POLLS / body_work).max(1));
    let cursor = Cursor::new(kernel, &the_loop);
    let [further, last_trip, trip] =
        [("further_trips", ty), ("last_trip", I32), ("trip", I32)].map(|(name, ty)| kernel.declare(name, ty, false));
    let fits = Expr::op(Op::Below, [kernel.read(further), Expr::integer(ty, strip)]);
    let choices = [kernel.read(cursor.more), Expr::integer(I32, strip - 1), kernel.read(further).convert(I32)];

    // Each value of the counter lies between the bounds, so with a small step nothing wraps.
    let is_small = the_loop.step.constant().is_some_and(|step| step.to_i64() < 1 << 16);
    let combine = |op, a, b| if is_small { Expr::proved(op, a, b) } else { Expr::op(op, [a, b]) };
    let offset = combine(Op::Mul, kernel.read(trip).convert(ty), the_loop.step.clone());
    let mut inner = vec![Stmt::Let(the_loop.counter, combine(cursor.advance, kernel.read(cursor.next), offset))];
    inner.extend(the_loop.body);

    let one = || Expr::integer(I32, 1);
    let trips = Expr::proved(Op::Add, kernel.read(last_trip), one());
    let (first, last, most_trips) = (Expr::integer(I32, 0), kernel.read(last_trip), Some(strip as u32));
    let body = vec![
        Stmt::Let(further, Expr::proved(Op::UnsignedDiv, cursor.distance.clone(), the_loop.step.clone())),
        Stmt::Assign(cursor.more, fits.negated()),
        Stmt::Let(last_trip, Expr::op(Op::Select, choices)),
        Stmt::For(For { counter: trip, first, last, step: one(), downward: false, most_trips, unroll, body: inner }),
        cursor.step(kernel, Expr::op(Op::Mul, [Expr::integer(ty, strip), the_loop.step])),
        poll(Expr::proved(Op::Mul, trips, Expr::integer(I32, body_work.into()))),
    ];
    cursor.run(kernel, body)
}
