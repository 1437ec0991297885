//! Range analysis. It knows the ranges of thread ids and loop counters, and learns from guards
//! and from checks that have passed. It removes the checks that it can prove, marks arithmetic
//! that cannot wrap, and bounds the trips of loops.

mod expression;
mod footprint;
mod linear;
mod loops;

use std::collections::HashMap;
use std::ops::Range;

pub use footprint::{Access, Way, footprint};
use linear::{Interval, Knowledge, Linear};

use crate::ScalarType;
use crate::ir::tiles::TileOp;
use crate::ir::{Block, GridForm, Kernel, ParamId, Position, Stmt, VarId, assigned_in};
use crate::scalar::Op;

#[derive(Clone, Debug, Default)]
enum Value {
    Integer(Linear),
    Bool(Truth),
    #[default]
    Unknown,
}

/// What follows from each outcome: facts that are at least 0. `None` for an outcome that cannot be.
#[derive(Clone, Debug)]
struct Truth {
    if_true: Option<Vec<Linear>>,
    if_false: Option<Vec<Linear>>,
}

/// What one arm of a branch left in each variable, with the ranges that it lay in there.
type Outcome = Vec<(Value, Vec<Interval>)>;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    AnyLaunch,
    /// Nothing is folded, so launches of which the same is proved get the same code.
    OneLaunch,
    /// The code is thrown away, and what it touches is kept.
    Footprint,
}

struct Analysis {
    purpose: Purpose,
    known: Knowledge,
    params: Vec<Value>,
    variables: Vec<Value>,
    types: Vec<ScalarType>,
    positions: HashMap<(Position, usize), Linear>,
    /// Equal operations on equal operands are one atom.
    numbered: HashMap<(Op, ScalarType, Vec<Linear>), Linear>,
    footprint: footprint::Footprint,
}

/// The parameters with `values` are integers. With a `grid`, what is proved holds for that one launch.
pub fn prove_ranges(kernel: &mut Kernel, values: &[(ParamId, i128)], grid: Option<[u32; 3]>) {
    let (purpose, blocks) = (
        if grid.is_some() { Purpose::OneLaunch } else { Purpose::AnyLaunch },
        grid.map(|grid| grid.map(|size| 0..size)),
    );
    Analysis::of(kernel, values, purpose, grid.zip(blocks.as_ref())).block(&mut kernel.body);
}

impl Analysis {
    /// `launch` has a grid, and the blocks of it that run.
    fn of(
        kernel: &Kernel,
        values: &[(ParamId, i128)],
        purpose: Purpose,
        launch: Option<([u32; 3], &[Range<u32>; 3])>,
    ) -> Analysis {
        let mut analysis = Analysis {
            purpose,
            known: if purpose == Purpose::Footprint { Knowledge::thorough() } else { Knowledge::default() },
            params: vec![],
            variables: vec![Value::Unknown; kernel.variables.len()],
            types: kernel.variables.iter().map(|variable| variable.ty).collect(),
            positions: HashMap::new(),
            numbered: HashMap::new(),
            footprint: Default::default(),
        };
        for param in &kernel.params {
            let all = Interval::of(param.ty);
            let value = analysis.within(param.ty, if param.is_size { Interval { low: 0, ..all } } else { all });
            analysis.params.push(value);
        }
        for (param, value) in values {
            analysis.params[param.0] = Value::Integer(Linear::constant(*value));
        }
        for (axis, size) in kernel.block.map(i128::from).into_iter().enumerate() {
            let most = i128::from(i32::MAX);
            let blocks = if kernel.grid == GridForm::Wide && axis == 0 { most } else { ((most + 1) / size).min(most) };
            let actual = launch.map(|(grid, _)| i128::from(grid[axis]));
            let own = launch.map(|(_, own)| Interval::new(own[axis].start, i128::from(own[axis].end) - 1));
            let thread = analysis.known.atom(Interval::new(0, size - 1));
            let block = analysis.known.atom(own.unwrap_or(Interval::new(0, blocks - 1)));
            let grid = actual.map_or_else(|| analysis.known.atom(Interval::new(1, blocks)), Linear::constant);
            let global = block.scaled(size).map(|start| (Position::Global, start.plus(&thread)));
            let all = [(Position::Thread, thread), (Position::Block, block), (Position::GridSize, grid)];
            analysis.positions.extend(all.into_iter().chain(global).map(|(position, value)| ((position, axis), value)));
        }
        analysis
    }

    fn within(&mut self, ty: ScalarType, range: Interval) -> Value {
        if ty.is_integer() { Value::Integer(self.known.atom(range)) } else { Value::Unknown }
    }

    fn assume(&mut self, facts: &Option<Vec<Linear>>) {
        facts.iter().flatten().for_each(|fact| self.known.assume(fact));
    }

    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            let assigned: Vec<_> = assigned_in(&stmt).into_iter().collect();
            if matches!(stmt, Stmt::For(_)) {
                self.widen(&assigned, &stmt);
            }
            match &mut stmt {
                Stmt::Let(variable, value) | Stmt::Assign(variable, value) => {
                    self.variables[variable.0] = self.expr(value)
                }
                Stmt::Check { holds, details, .. } => {
                    let truth = self.truth(holds);
                    details.iter_mut().for_each(|detail| drop(self.expr(detail)));
                    if truth.if_false.is_none() {
                        continue;
                    }
                    self.assume(&truth.if_true);
                }
                Stmt::If { condition, then, otherwise } => {
                    let truth = self.truth(condition);
                    if let Some(known) = condition.constant() {
                        let taken = if known.is_true() { then } else { otherwise };
                        self.block(taken);
                        block.append(taken);
                        continue;
                    }
                    self.conditional(&truth, then, otherwise, &assigned);
                }
                Stmt::While { .. } => self.while_loop(&mut stmt, &assigned),
                Stmt::For(the_loop) => self.for_loop(the_loop, &assigned),
                Stmt::Native(_) => self.widen(&assigned, &stmt),
                Stmt::Tile(..) => self.tile_statement(&mut stmt),
                Stmt::Hardened(_) | Stmt::Ptx(..) => unreachable!("ranges are proved before hardening"),
                Stmt::Store(..)
                | Stmt::Atomic { .. }
                | Stmt::Warp(..)
                | Stmt::Barrier(_)
                | Stmt::Fence { .. }
                | Stmt::Return
                | Stmt::Mark { .. } => {
                    stmt.exprs_mut().into_iter().for_each(|expr| drop(self.expr(expr)));
                    if self.seeks_footprint() {
                        let way = if let Stmt::Atomic { operation, old, .. } = stmt {
                            self.way_of(operation, old)
                        } else {
                            Way::Store
                        };
                        for place in stmt.targets_mut() {
                            let index = self.integer(&mut place.index);
                            self.touch(place.buffer, &index, way);
                        }
                    }
                    if let Some(old) = stmt.declared() {
                        self.variables[old.0] = self.within(self.types[old.0], Interval::of(self.types[old.0]));
                    }
                }
            }
            block.push(stmt);
        }
    }

    fn tile_statement(&mut self, stmt: &mut Stmt) {
        stmt.exprs_mut().into_iter().for_each(|expr| drop(self.expr(expr)));
        let declared = stmt.declared();
        let Stmt::Tile(_, op) = stmt else { return };
        if let Some(variable) = declared {
            let ty = self.types[variable.0];
            self.variables[variable.0] = match **op {
                TileOp::Coordinate { side, .. } => self.within(ty, Interval::new(0, i128::from(side) - 1)),
                _ => self.within(ty, Interval::of(ty)),
            };
        }
        match &mut **op {
            _ if !self.seeks_footprint() => {}
            TileOp::Load { out, window, .. } => self.touch_window(window, self.footprint.tile_sides[out.0], Way::Read),
            TileOp::Store { window, value, adds } => {
                let way = if *adds { Way::Combine(Op::Add) } else { Way::Store };
                self.touch_window(window, self.footprint.tile_sides[value.0], way);
            }
            _ => {}
        }
        if let Some(window) = op.window_mut() {
            let origin = window.origin.each_mut().map(|place| self.integer(place));
            window.starts_inside |= origin.iter().all(|place| self.known.range(place).low >= 0);
        }
        // A block goes on after a check has failed for one element, so later code cannot rely on that check.
        op.body_mut().into_iter().for_each(|body| drop(self.arm(&Some(vec![]), body, &[])));
    }

    /// Analyses code that may not run, and then forgets all but its `Outcome` for the variables that it sets.
    fn arm(&mut self, facts: &Option<Vec<Linear>>, block: &mut Block, assigned: &[VarId]) -> Outcome {
        let mark = self.known.mark();
        let before: Vec<_> = assigned.iter().map(|variable| self.variables[variable.0].clone()).collect();
        let was_unreachable = self.footprint.is_unreachable;
        self.footprint.is_unreachable |= facts.is_none();
        for fact in facts.iter().flatten() {
            self.footprint.is_unreachable |= self.seeks_footprint() && self.known.range(fact).high < 0;
            self.known.assume(fact);
        }
        self.block(block);
        self.footprint.is_unreachable = was_unreachable;
        let after = assigned.iter().zip(before).map(|(variable, old)| {
            let new = std::mem::replace(&mut self.variables[variable.0], old);
            let range = new.integer().map_or(vec![], |sum| self.cases(sum));
            (new, range)
        });
        let outcome = after.collect();
        self.known.forget_since(mark);
        outcome
    }

    fn conditional(&mut self, truth: &Truth, then: &mut Block, otherwise: &mut Block, assigned: &[VarId]) {
        let (yes, no) = (self.arm(&truth.if_true, then, assigned), self.arm(&truth.if_false, otherwise, assigned));
        for (variable, ((yes, yes_range), (no, no_range))) in assigned.iter().zip(yes.into_iter().zip(no)) {
            let ty = self.types[variable.0];
            self.variables[variable.0] = match (&yes_range[..], &no_range[..]) {
                ([_, ..], [_, ..]) if self.seeks_footprint() => self.one_of(ty, [yes_range, no_range].concat()),
                ([yes], [no]) if yes.union(*no).fits(ty) => self.within(ty, yes.union(*no)),
                _ if ty == ScalarType::Bool => Value::Bool(truth.select(&yes.truth(), &no.truth())),
                _ => self.within(ty, Interval::of(ty)),
            };
        }
        for (arm, other_facts) in [(then, &truth.if_false), (otherwise, &truth.if_true)] {
            if arm.iter().any(|stmt| matches!(stmt, Stmt::Return)) {
                self.assume(other_facts);
            }
        }
    }
}
