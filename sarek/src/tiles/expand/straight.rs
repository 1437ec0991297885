//! Prepares an element's function for a GPU, where a thread runs it many times in a row.
//!
//! Few warps share a multiprocessor, so one element's waits are hidden only by the next one's instructions. A branch
//! would keep the two apart. So a short one that only computes is replaced by both of its sides, and a choice.

use crate::Scalar;
use crate::ScalarType::{F32, I32};
use crate::ir::{Block, Expr, ExprKind, Kernel, Stmt, VarId, each_statement, each_statement_mut};
use crate::scalar::Op;

/// In parts of expressions.
const MOST_SPECULATED_SIZE: u32 = 120;
const SIZE_OF_A_LOOP: u32 = 500;
/// The floats near this one are consecutive integers.
const INTEGER_BIAS: f32 = 12_582_912.0;

pub(super) fn size_of(body: &[Stmt]) -> u32 {
    let mut size = 0;
    each_statement(body, &mut |stmt| {
        size += if stmt.is_loop() { SIZE_OF_A_LOOP } else { 0 };
        stmt.exprs().into_iter().for_each(|expr| expr.each(&mut |_| size += 1));
    });
    size
}

/// What a narrow float was rounded from, if that is a `float32`.
pub(super) fn unrounded(value: &Expr) -> Option<Expr> {
    match &value.kind {
        _ if !value.ty.is_narrow_float() => None,
        ExprKind::Const(own) if !own.to_f64().is_nan() => Some(value.clone().convert(F32)),
        ExprKind::Op { op: Op::Convert(_), operands, .. } if operands[0].ty == F32 => Some(operands[0].clone()),
        _ => None,
    }
}

pub(super) fn prepare(kernel: &mut Kernel, body: &mut Block) {
    each_statement_mut(body, &mut |stmt| stmt.exprs_mut().into_iter().for_each(convert_by_adding));
    straighten(kernel, body);
}

/// The instruction that converts a narrow integer to a float has an eighth of the speed of an addition.
fn convert_by_adding(expr: &mut Expr) {
    expr.children_mut().iter_mut().for_each(convert_by_adding);
    if let ExprKind::Op { op: Op::Convert(to), operands, .. } = &expr.kind
        && (to.is_float() && to.bits() <= 32 && operands[0].ty.is_integer() && operands[0].ty.bits() <= 16)
    {
        let bits =
            Expr::proved(Op::Add, operands[0].clone().convert(I32), Expr::integer(I32, INTEGER_BIAS.to_bits().into()));
        let biased = Expr::op(Op::Reinterpret(F32), [bits]);
        *expr = Expr::op(Op::Sub, [biased, Scalar::float(F32, INTEGER_BIAS.into()).into()]).convert(*to);
    }
}

/// A branch that names some values and then sets one variable: the first statements, that variable, and its value.
fn as_a_value(branch: &[Stmt]) -> Option<(&[Stmt], VarId, &Expr)> {
    let [named @ .., Stmt::Assign(variable, value)] = branch else { return None };
    let is_short = size_of(branch) <= MOST_SPECULATED_SIZE;
    (is_short && named.iter().all(|stmt| matches!(stmt, Stmt::Let(..)))).then_some((named, *variable, value))
}

fn straighten(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        if !stmt.is_loop() {
            stmt.blocks_mut().into_iter().for_each(|inner| straighten(kernel, inner));
        }
        match (&mut stmt, block.last()) {
            (Stmt::If { condition, then, otherwise }, Some(Stmt::Let(declared, first)))
                if first.constant().is_some() =>
            {
                let kept = [Stmt::Assign(*declared, first.clone())];
                let sides = [&*then, &*otherwise].map(|own| as_a_value(if own.is_empty() { &kept } else { own }));
                let is_read = |expr: &Expr| expr.any(&mut |part| part.kind == ExprKind::Var(*declared));
                let reads_it = then.iter().chain(&*otherwise).flat_map(Stmt::exprs).chain([&*condition]).any(is_read);
                if let ([Some(yes), Some(no)], false) = (sides, reads_it)
                    && [yes.1, no.1] == [*declared; 2]
                {
                    let declared = *declared;
                    block.pop();
                    let value = choice(kernel, block, condition, [(yes.0, yes.2), (no.0, no.2)]);
                    stmt = Stmt::Let(declared, value);
                }
            }
            // A result that is rounded last can be rounded together with its neighbour.
            (Stmt::Let(_, copy), Some(Stmt::Let(original, value)))
                if copy.kind == ExprKind::Var(*original) && unrounded(value).is_some() =>
            {
                *copy = value.clone()
            }
            _ => {}
        }
        block.push(stmt);
    }
}

/// Adds both sides to a block, and gives the value of the one that the condition chooses.
fn choice(kernel: &mut Kernel, block: &mut Block, condition: &Expr, sides: [(&[Stmt], &Expr); 2]) -> Expr {
    let mut named = |block: &mut Block, name, value: Expr| {
        let variable = kernel.declare(name, value.ty, false);
        block.push(Stmt::Let(variable, value));
        kernel.read(variable)
    };
    let (is_taken, ty) = (named(block, "is_taken", condition.clone()), sides[0].1.ty);
    let rounds_last = sides.iter().all(|(_, value)| unrounded(value).is_some());
    let mut guards = [is_taken.clone(), is_taken.clone().negated()].into_iter();
    let [yes, no] = sides.map(|(statements, value)| {
        let (guard, start) = (guards.next().expect("there are two"), block.len());
        block.extend_from_slice(statements);
        let value = named(block, "side", unrounded(value).filter(|_| rounds_last).unwrap_or(value.clone()));
        block[start..].iter_mut().flat_map(Stmt::exprs_mut).for_each(|expr| speculate(expr, &guard));
        value
    });
    Expr::op(Op::Select, [is_taken, yes, no]).convert(ty)
}

/// What was proved of an expression holds only under its guard.
fn speculate(expr: &mut Expr, guard: &Expr) {
    match &mut expr.kind {
        ExprKind::Load(_) => *expr = Expr::op(Op::Select, [guard.clone(), expr.clone(), Scalar::zero(expr.ty).into()]),
        ExprKind::Op { operands, proved, .. } => {
            *proved = false;
            operands.iter_mut().for_each(|operand| speculate(operand, guard));
        }
        _ => {}
    }
}
