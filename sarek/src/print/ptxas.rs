//! Recognises code that NVIDIA's assembler gets wrong.

use crate::ir::{Expr, ExprKind, Stmt, any_statement};
use crate::scalar::Op;

/// 4,096 steps that leave this many of the counter's bits clear cover less than its positive range.
const HEADROOM_BITS: u32 = 14;

/// For Hopper, ptxas before 13.4 fuses `min(min(a, -b), c)` into one instruction, and loses the minus.
/// Before 13.3 it fuses a negation or `abs` of 16 bits with what reads it, and so does not wrap -32768.
/// Such a result is combined with a zero that the compiler cannot see.
pub fn may_be_misfused(expr: &Expr) -> bool {
    let ExprKind::Op { op, operands, .. } = &expr.kind else { return false };
    let is_negative =
        |operand: &Expr| operand.constant().is_some_and(|value| value.convert(value.ty.bit_pattern()).to_i64() < 0);
    // A narrower negation may become one of 32 bits, unless it has no sign and so must be masked.
    let is_fusable = expr.ty.is_integer() && (expr.ty.bits() == 32 || expr.ty.bits() < 32 && expr.ty.is_signed());
    is_fusable
        && match op {
            Op::Min | Op::Max | Op::Neg => true,
            Op::Abs => expr.ty.bits() == 16,
            Op::Sub => operands[0].is_integer(0),
            Op::Mul | Op::Div => operands.iter().any(is_negative),
            _ => false,
        }
}

/// To unroll a loop, ptxas compares the distance left with a multiple of its constant step, and lets both overflow.
/// The loop then makes too many trips, or too few.
pub fn may_be_misunrolled(the_loop: &Stmt) -> bool {
    match the_loop {
        Stmt::For(own) => is_large(&own.step),
        Stmt::While { .. } => any_statement(std::slice::from_ref(the_loop), &mut may_take_a_large_step),
        _ => false,
    }
}

fn may_take_a_large_step(stmt: &Stmt) -> bool {
    let (Stmt::Let(_, value) | Stmt::Assign(_, value)) = stmt else { return false };
    value.any(&mut |part| match &part.kind {
        ExprKind::Op { op: Op::Add | Op::Sub, operands, .. } => operands.iter().any(is_large),
        _ => false,
    })
}

fn is_large(step: &Expr) -> bool {
    let magnitude = step.constant().filter(|_| step.ty.is_integer() && step.ty.bits() >= i32::BITS);
    magnitude.is_some_and(|value| value.to_i64().unsigned_abs() >> (step.ty.bits() - HEADROOM_BITS) > 0)
}
