//! Removes what nothing uses: variables, empty branches, parameters and buffers.

use std::collections::BTreeSet;

use crate::ir::tiles::TileOp;
use crate::ir::{Block, BufferId, Effects, ExprKind, Hardened, Kernel, ParamId, Stmt, each_statement_mut};

/// Gives the old number of each parameter and buffer that is left.
pub fn prune(kernel: &mut Kernel) -> (Vec<ParamId>, Vec<BufferId>) {
    remove_dead(kernel);

    let (mut used_params, mut used_buffers) = (BTreeSet::new(), BTreeSet::new());
    each_statement_mut(&mut kernel.body, &mut |stmt| {
        stmt.targets().into_iter().for_each(|place| kernel.buffers[place.buffer.0].is_written = true);
        each_handle(stmt, &mut |param| _ = used_params.insert(*param), &mut |buffer| _ = used_buffers.insert(*buffer));
    });
    let (params, buffers) = (Vec::from_iter(used_params), Vec::from_iter(used_buffers));
    kernel.params = params.iter().map(|old| kernel[*old].clone()).collect();
    kernel.buffers = buffers.iter().map(|old| kernel[*old].clone()).collect();
    each_statement_mut(&mut kernel.body, &mut |stmt| {
        each_handle(stmt, &mut |own| own.0 = new_number(&params, own), &mut |own| own.0 = new_number(&buffers, own));
    });
    (params, buffers)
}

fn new_number<Handle: Ord>(kept: &[Handle], old: &Handle) -> usize {
    kept.binary_search(old).expect("whatever the kernel mentions was kept")
}

/// Removes unused variables and empty branches, but leaves the parameters and buffers as they are.
pub fn remove_dead(kernel: &mut Kernel) {
    keep_needed(&mut kernel.body, &mut vec![false; kernel.variables.len()]);
}

/// Goes backward, so that each use is seen before its declaration.
fn keep_needed(block: &mut Block, needed: &mut [bool]) {
    for mut stmt in std::mem::take(block).into_iter().rev() {
        let need_operands = |stmt: &Stmt, needed: &mut [bool]| {
            stmt.exprs().into_iter().for_each(|expr| expr.each_variable(&mut |variable| needed[variable.0] = true));
        };
        if stmt.is_loop() {
            need_operands(&stmt, needed);
        }
        stmt.blocks_mut().into_iter().rev().for_each(|inner| keep_needed(inner, needed));
        match &stmt {
            _ if stmt.effects().only(Effects::WARP) && stmt.declared().is_some_and(|own| !needed[own.0]) => continue,
            Stmt::If { then, otherwise, .. } if then.is_empty() && otherwise.is_empty() => continue,
            Stmt::Hardened(Hardened::Guarded { body, .. }) if body.is_empty() => continue,
            Stmt::Assign(variable, _) => needed[variable.0] = true,
            _ => {}
        }
        need_operands(&stmt, needed);
        block.push(stmt);
    }
    block.reverse();
}

fn each_handle(stmt: &mut Stmt, param: &mut impl FnMut(&mut ParamId), buffer: &mut impl FnMut(&mut BufferId)) {
    stmt.targets_mut().into_iter().for_each(|place| buffer(&mut place.buffer));
    if let Stmt::Tile(_, op) = stmt
        && let TileOp::Load { window, .. } = &mut **op
    {
        buffer(&mut window.start.buffer);
    }
    for expr in stmt.exprs_mut() {
        expr.each_mut(&mut |part| match &mut part.kind {
            ExprKind::Param(id) => param(id),
            ExprKind::Load(place) => buffer(&mut place.buffer),
            ExprKind::Const(_) | ExprKind::Var(_) | ExprKind::Position(..) | ExprKind::Op { .. } => {}
            ExprKind::Together | ExprKind::Skipped | ExprKind::Stopped => {}
        });
    }
}
