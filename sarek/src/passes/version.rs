//! Gives an innermost `for` loop a second version with no checks, whose loads a GPU can overlap.
//!
//! A test before the loop stands in for the checks that follow the counter. An index that is loaded cannot be tested
//! there. If the loop stores nothing, the fast version takes 0 for a bad one, as though memory had held that, and the
//! checked version then starts again and reports it.

use std::collections::HashMap;

use super::hoist::Hoister;
use super::loops::WORK_BETWEEN_POLLS;
use crate::ScalarType::{Bool, I32, I64};
use crate::ir::{
    Block, Effects, Expr, ExprKind, For, Kernel, Stmt, Unroll, VarId, assigned_in, declared_in, each_statement,
};
use crate::scalar::Op;

/// The statements that one kernel may have twice.
const MOST_COPIED: usize = 1000;
/// A shorter loop may need unrolling, to keep a local array in registers.
const LONG_TRIPS: u32 = 64;

/// A loop whose body has only these effects can be run again, once its variables are restored.
const REPEATABLE: Effects =
    Effects::ASSIGNS.union(Effects::BRANCHES).union(Effects::MAY_FAIL).union(Effects::FENCE).union(Effects::WATCHED);
/// A loop whose body has only these can have two versions, between which each thread chooses for itself.
const COPYABLE: Effects = REPEATABLE.union(Effects::WRITES).union(Effects::ATOMIC).union(Effects::RETURNS);

pub fn version_loops(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    Versioning { kernel, room: MOST_COPIED }.block(&mut body);
    kernel.body = body;
}

struct Versioning<'a> {
    kernel: &'a mut Kernel,
    room: usize,
}

/// What stands in for the checks of loaded indices.
#[derive(Default)]
struct Speculation {
    before: Vec<Expr>,
    /// Declares, for each index, the greatest value that it has had, as an unsigned number.
    starts: Block,
    after: Vec<Expr>,
}

impl Versioning<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let versions = self.versions(&stmt);
            block.extend(versions.unwrap_or_else(|| vec![stmt]));
        }
    }

    fn versions(&mut self, stmt: &Stmt) -> Option<Block> {
        let Stmt::For(original) = stmt else { return None };
        let mut length = 0;
        each_statement(&original.body, &mut |_| length += 1);
        let is_copyable = Effects::of(&original.body).only(COPYABLE);
        (is_copyable && length <= self.room && original.first.ty == I32 && stmt.holds_check()).then_some(())?;

        let (assigned, declared) = (assigned_in(stmt), declared_in(stmt));
        let (mut hoister, mut tests, mut fast) =
            (Hoister::new(original, &assigned | &declared), vec![], original.clone());
        // A check under a condition may be guarded by it, and then its test would always fail.
        fast.body.retain(|stmt| match stmt {
            Stmt::Check { holds, .. } => hoister.test(holds).map(|test| tests.push(test)).is_none(),
            Stmt::Let(variable, value) if !self.kernel[*variable].mutable => {
                hoister.learn(*variable, value);
                true
            }
            _ => true,
        });
        let is_fast = self.kernel.declare("in_bounds", Bool, true);
        let (mut saves, mut restores) = (vec![], vec![]);
        let speculation = self.speculate(&mut fast, &hoister);
        let mut fast = vec![Stmt::For(fast)];
        if let Some(Speculation { before, starts, after }) = speculation {
            tests.extend(before);
            fast.splice(..0, starts);
            fast.extend(after.into_iter().reduce(Expr::and).map(|test| Stmt::Assign(is_fast, test)));
            for variable in &assigned - &declared {
                let own = &self.kernel[variable];
                let saved = self.kernel.declare(&format!("{}_before", own.name), own.ty, false);
                saves.push(Stmt::Let(saved, self.kernel.read(variable)));
                restores.push(Stmt::Assign(variable, self.kernel.read(saved)));
            }
        }
        let test = tests.into_iter().reduce(Expr::and)?;
        self.room -= length;

        let is_long = original.most_trips.is_none_or(|trips| trips > LONG_TRIPS);
        let unroll = original.unroll.or(is_long.then_some(Unroll::By(1)));
        restores.push(Stmt::For(For { unroll, ..original.clone() }));
        let chosen = self.kernel.read(is_fast);
        self.kernel.rename(&mut fast);
        saves.extend([
            Stmt::Let(is_fast, test),
            Stmt::when(chosen.clone(), fast),
            Stmt::when(chosen.negated(), restores),
        ]);
        Some(saves)
    }

    /// Rids the loop of all its checks, or else leaves it alone.
    fn speculate(&mut self, the_loop: &mut For, hoister: &Hoister) -> Option<Speculation> {
        let effects = Effects::of(&the_loop.body);
        (effects.only(REPEATABLE) && effects.contains(Effects::MAY_FAIL)).then_some(())?;
        let (mut body, mut tests) = (the_loop.body.clone(), Speculation::default());
        self.confine_indices(&mut body, hoister, &mut tests)?;
        the_loop.body = body;

        // The fault is not told until the loop ends, so that must be soon. It then needs no poll either.
        if the_loop.most_trips.is_none_or(|trips| trips > WORK_BETWEEN_POLLS) {
            let [last, step] = [&the_loop.last, &the_loop.step].map(|own| own.clone().convert(I64));
            let furthest = Expr::op(Op::Mul, [step.clone(), Expr::integer(I64, WORK_BETWEEN_POLLS.into())]);
            let past_the_end = Expr::proved(if the_loop.downward { Op::Sub } else { Op::Add }, last, step);
            tests.before.push(Expr::op(Op::Lt, [Expr::op(Op::Abs, [hoister.reach.clone()]), furthest]));
            tests.before.push(Expr::op(Op::Eq, [past_the_end.clone().convert(I32).convert(I64), past_the_end]));
            the_loop.most_trips = Some(WORK_BETWEEN_POLLS);
        }
        Some(tests)
    }

    /// An index is replaced where it is loaded, so that all that was proved from its check still holds.
    fn confine_indices(&mut self, block: &mut Block, hoister: &Hoister, tests: &mut Speculation) -> Option<()> {
        let mut bounds: HashMap<VarId, Vec<Expr>> = HashMap::new();
        for mut stmt in std::mem::take(block).into_iter().rev() {
            match &mut stmt {
                Stmt::Check { holds: Expr { kind: ExprKind::Op { op: Op::Below, operands, .. }, .. }, .. }
                    if let ExprKind::Var(index) = operands[0].kind =>
                {
                    bounds.entry(index).or_default().push(hoister.fixed(&operands[1])?);
                }
                Stmt::Check { .. } => return None,
                Stmt::Let(index, value) if let Some(bounds) = bounds.remove(index) => {
                    (matches!(value.kind, ExprKind::Load(_)) && !self.kernel[*index].mutable).then_some(())?;
                    let (loaded, zero) = (self.kernel.declare("loaded", value.ty, false), Expr::integer(value.ty, 0));
                    let admits = |index: &Expr| {
                        let each = bounds.iter().map(|bound| Expr::op(Op::Below, [index.clone(), bound.clone()]));
                        each.fold(Expr::bool(true), Expr::and)
                    };
                    // NVIDIA's assembler unrolls a loop that keeps a maximum four times as far as one that keeps a flag.
                    let furthest = self.kernel.declare("furthest", value.ty, true);
                    let (old, new) = (self.kernel.read(furthest), self.kernel.read(loaded));
                    tests.before.push(admits(&zero));
                    tests.starts.push(Stmt::Let(furthest, zero.clone()));
                    tests.after.push(admits(&old));
                    let is_further = Expr::op(Op::Below, [old.clone(), new.clone()]);
                    block.extend([
                        Stmt::Let(*index, Expr::op(Op::Select, [admits(&new), new.clone(), zero])),
                        Stmt::Assign(furthest, Expr::op(Op::Select, [is_further, new, old])),
                        Stmt::Let(loaded, value.clone()),
                    ]);
                }
                _ => {
                    for inner in stmt.blocks_mut() {
                        self.confine_indices(inner, hoister, tests)?;
                    }
                    block.push(stmt);
                }
            }
        }
        block.reverse();
        bounds.is_empty().then_some(())
    }
}
