//! Lets a counting `while` loop poll the stop flag at no cost to a trip.

use super::counted::{Counted, counted};
use super::loops::{WORK_BETWEEN_POLLS, poll};
use crate::ScalarType::{Bool, I32};
use crate::ir::{Block, Effects, Expr, Hardened, Kernel, Stmt};
use crate::scalar::Op;

/// A tight loop tests its counter once in this many trips.
const UNROLLED_TRIPS: i64 = 4;
const MOST_UNROLLED_STATEMENTS: usize = 12;

/// `while i < limit && … do …; i := i + 1; … done`, whose test may be made once more than it says.
pub fn counting_by_one(the_loop: &Stmt) -> Option<Counted> {
    let Stmt::While { header, .. } = the_loop else { return None };
    let only_computes = Effects::of(header).is_empty();
    counted(the_loop)
        .filter(|own| only_computes && (own.test, own.change) == (Op::Lt, Op::Add) && own.amount.is_integer(1))
}

/// The loop's own test ends each strip, against a nearer limit. `may_break`: no thread waits for another.
pub fn while_in_strips(
    kernel: &mut Kernel,
    counted: Counted,
    the_loop: Stmt,
    body_work: u32,
    may_break: bool,
) -> Block {
    let Stmt::While { header, condition, body, .. } = the_loop else { unreachable!("only a `while` is counted") };
    let Counted { variable, comparison, limit, .. } = counted;
    let (counter, number) = (kernel.read(variable), |value: i64| Expr::integer(limit.ty, value));
    let [start, end] = ["strip_start", "strip_end"].map(|name| kernel.declare(name, limit.ty, false));
    let more = kernel.declare("more", Bool, true);
    let is_before = |a: &Expr, b: &Expr| Expr::op(Op::Lt, [a.clone(), b.clone()]);
    let is_over = |trips: i64, end: &Expr| {
        let left = Expr::op(Op::Sub, [end.clone(), counter.clone()]);
        is_before(&counter, end).and(Expr::op(Op::Below, [number(trips), left]))
    };
    let testing = |replacement: Expr| {
        let mut condition = condition.clone();
        condition.each_mut(&mut |part| {
            if *part == comparison {
                *part = replacement.clone();
            }
        });
        condition
    };

    let length = (WORK_BETWEEN_POLLS / body_work).max(1).into();
    let choices = [is_over(length, &limit), Expr::op(Op::Add, [counter.clone(), number(length)]), limit.clone()];
    let mut strip = vec![Stmt::Let(start, counter.clone()), Stmt::Let(end, Expr::op(Op::Select, choices))];
    let is_straight = Effects::of(&body).only(Effects::ASSIGNS);
    if may_break && header.is_empty() && is_straight && body.len() <= MOST_UNROLLED_STATEMENTS {
        let (near_end, spare) = (kernel.declare("unrolled_end", limit.ty, false), UNROLLED_TRIPS - 1);
        let choices =
            [is_over(spare, &kernel.read(end)), Expr::op(Op::Sub, [kernel.read(end), number(spare)]), counter.clone()];
        let unrolled = unrolled(kernel, &body, testing(Expr::bool(true)));
        strip.push(Stmt::Let(near_end, Expr::op(Op::Select, choices)));
        strip.push(Stmt::repeat(vec![], testing(is_before(&counter, &kernel.read(near_end))), unrolled));
    }
    let within = is_before(&counter, &kernel.read(end));
    let trips = Expr::op(Op::Sub, [counter.clone(), kernel.read(start)]).convert(I32);
    strip.extend([
        Stmt::repeat(header, testing(within.clone()), body),
        Stmt::Assign(more, within.negated().and(is_before(&kernel.read(end), &limit))),
        poll(Expr::proved(Op::Mul, trips, Expr::integer(I32, body_work.into()))),
    ]);
    vec![Stmt::Let(more, Expr::bool(true)), Stmt::repeat(vec![], kernel.read(more), strip)]
}

fn unrolled(kernel: &mut Kernel, body: &Block, goes_on: Expr) -> Block {
    let leave = Stmt::when(goes_on.clone().negated(), vec![Stmt::Hardened(Hardened::Break)]);
    let mut all = vec![];
    for trip in 0..UNROLLED_TRIPS {
        let mut copy = body.clone();
        kernel.rename(&mut copy);
        all.extend((trip > 0 && goes_on.constant().is_none()).then(|| leave.clone()));
        all.extend(copy);
    }
    all
}
