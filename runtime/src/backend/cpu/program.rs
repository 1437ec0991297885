//! IR turned into steps on registers.

use std::collections::{HashMap, HashSet};

use sarek::ir::tiles::{Product, TileOp};
use sarek::ir::{
    Atomic, Buffer, Effects, Expr, ExprKind, Kernel, MarkId, Place, Position, SiteId, Space, Stmt, VarId, Warp,
    any_statement,
};
use sarek::scalar::Op;
use sarek::{Scalar, ScalarType};

use super::homes::{homes, last_uses};
use super::lanes::Routine;
use super::quick;
use super::tiles::{TileStep, on_arrays};
use super::watch::Event;
use crate::Use;
use crate::backend::Outcome;
use crate::protocol::Failure;

/// A register's number. The kernel's variables come first, then its parameters.
pub type Reg = usize;

pub enum Step {
    Compute(Compute),
    Load {
        out: Reg,
        access: Access,
    },
    Store {
        access: Access,
        value: Reg,
    },
    Atomic {
        out: Reg,
        access: Access,
        operation: Atomic,
        combine: Routine,
        operands: [Reg; 2],
    },
    Count {
        access: Access,
        amount: u64,
    },
    /// Adds floats in a block's own array, when nothing wants the old values.
    Accumulate {
        access: Access,
        amount: Reg,
    },
    /// For every lane that can read `to`.
    Copy {
        to: Reg,
        from: Reg,
    },
    Declare(Reg),
    Assign {
        to: Reg,
        from: Reg,
        /// Nothing reads `from` again.
        is_spent: bool,
    },
    If {
        condition: Reg,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    /// An `if` with no `else`, whose condition is `<` or `=` on integers. It often picks a run of lanes.
    IfCompared {
        comparison: Compute,
        then: Vec<Step>,
    },
    While {
        header: Vec<Step>,
        condition: Reg,
        body: Vec<Step>,
    },
    For {
        counter: Reg,
        bounds: [Reg; 3],
        downward: bool,
        body: Vec<Step>,
    },
    Check {
        holds: Reg,
        site: SiteId,
        details: Vec<Reg>,
    },
    Ballot {
        out: Reg,
        wish: Reg,
    },
    MatchByte {
        out: Reg,
        value: Reg,
    },
    Shuffle {
        out: Reg,
        value: Reg,
        source: Reg,
    },
    Tile(TileStep),
    Watch(MarkId, Event),
    Fence,
    Return,
}

pub struct Compute {
    /// It is `None` for a routine that the IR has no operation for.
    pub op: Option<Op>,
    pub ty: ScalarType,
    pub routine: Routine,
    pub out: Reg,
    /// The last one is repeated to make three.
    pub operands: [Reg; 3],
}

#[derive(Clone, Copy)]
pub struct Access {
    pub buffer: usize,
    pub index: Reg,
    pub ty: ScalarType,
    pub field: usize,
    /// In bytes, from an element to the field.
    pub offset: usize,
    /// Whether a load may leave its values where they are.
    pub can_borrow: bool,
}

pub struct Program {
    pub block: [u32; 3],
    pub has_tiles: bool,
    /// For one another, so they must start in order.
    pub blocks_may_wait: bool,
    /// Short threads that have nothing to do with their block are run many blocks at once.
    pub blocks_can_merge: bool,
    /// Each buffer's space, and the size of its elements.
    pub buffers: Vec<(Space, usize)>,
    /// The scalars in an element of each.
    pub scalars: Vec<usize>,
    pub has_fence: bool,
    /// A lock is made of these.
    pub has_atomics_in_loops: bool,
    /// What each register starts with.
    pub registers: Vec<Scalar>,
    pub first_param: Reg,
    pub positions: Vec<(Position, usize, Reg)>,
    pub steps: Vec<Step>,
}

impl Program {
    pub fn new(kernel: Kernel) -> Outcome<Program> {
        let first_tile = kernel.buffers.len();
        let mut kernel = if kernel.has_tiles() { on_arrays(&kernel) } else { kernel };
        quick::spread_products(&mut kernel);
        let kernel = &kernel;
        let types =
            kernel.variables.iter().map(|variable| variable.ty).chain(kernel.params.iter().map(|param| param.ty));
        let effects = Effects::of(&kernel.body);
        let on_memory = Effects::WRITES | Effects::ATOMIC | Effects::FENCE | Effects::BARRIER;
        let mergeable = on_memory | Effects::ASSIGNS | Effects::BRANCHES | Effects::MAY_FAIL | Effects::RETURNS;
        let program = Program {
            block: kernel.block,
            has_tiles: kernel.has_tiles(),
            blocks_may_wait: any_statement(&kernel.body, &mut |stmt| {
                matches!(stmt, Stmt::Atomic { operation: Atomic::Load, .. })
            }),
            blocks_can_merge: kernel.block[1..] == [1, 1]
                && kernel.buffers.iter().all(|buffer| buffer.space == Space::Vector)
                && effects.only(mergeable),
            buffers: kernel.buffers.iter().map(|buffer| (buffer.space, buffer.layout.size())).collect(),
            scalars: kernel.buffers.iter().map(|buffer| buffer.layout.fields().len()).collect(),
            has_fence: effects.contains(Effects::FENCE),
            has_atomics_in_loops: any_statement(&kernel.body, &mut |stmt| {
                matches!(stmt, Stmt::While { .. }) && stmt.holds(Effects::ATOMIC)
            }),
            registers: types.map(Scalar::zero).collect(),
            first_param: kernel.variables.len(),
            positions: vec![],
            steps: vec![],
        };
        let mut builder = Builder {
            kernel,
            program,
            homes: homes(kernel),
            read: last_uses(&kernel.body).into_keys().collect(),
            first_tile,
            is_in_a_cover: false,
            constants: HashMap::new(),
            scratch: vec![],
            scratch_in_use: 0,
            mark: None,
        };
        let steps = builder.block(&kernel.body)?;
        Ok(Program { steps, ..builder.program })
    }
}

struct Builder<'a> {
    kernel: &'a Kernel,
    program: Program,
    homes: Vec<Reg>,
    /// The variables that anything reads.
    read: HashSet<VarId>,
    /// The buffers from here on hold tiles, which nothing watches.
    first_tile: usize,
    is_in_a_cover: bool,
    constants: HashMap<Scalar, Reg>,
    /// Used as a stack, so that few registers are touched and they stay in the cache.
    scratch: Vec<Reg>,
    scratch_in_use: usize,
    /// The latest, in watched code.
    mark: Option<MarkId>,
}

fn routine(op: Op, ty: ScalarType) -> Outcome<Routine> {
    quick::routine(op, ty).ok_or_else(|| Failure::Rejected(format!("{op:?} has no meaning for {ty}")))
}

/// Processors have no SIMD division of integers.
fn without_division(op: Op, operands: &[Expr]) -> Option<Expr> {
    let [dividend, divisor] = operands else { return None };
    let power =
        divisor.constant().filter(|own| own.ty.is_integer() && own.to_i64() > 1 && own.bits.is_power_of_two())?;
    let (op, by) = match op {
        Op::UnsignedDiv => (Op::Lsr, power.bits.ilog2().into()),
        Op::UnsignedRem => (Op::And, power.to_i64() - 1),
        _ => return None,
    };
    Some(Expr::op(op, [dividend.clone(), Expr::integer(power.ty, by)]))
}

impl Builder<'_> {
    fn register(&mut self, value: Scalar) -> Reg {
        self.program.registers.push(value);
        self.program.registers.len() - 1
    }

    fn watch(&self, event: Event, steps: &mut Vec<Step>) {
        let is_of_a_tile = matches!(&event, Event::Access { access, .. } if access.buffer >= self.first_tile);
        steps.extend(self.mark.filter(|_| !is_of_a_tile).map(|mark| Step::Watch(mark, event)));
    }

    fn scratch(&mut self) -> Reg {
        if self.scratch_in_use == self.scratch.len() {
            let register = self.register(Scalar::bool(false));
            self.scratch.push(register);
        }
        self.scratch_in_use += 1;
        self.scratch[self.scratch_in_use - 1]
    }

    fn block(&mut self, block: &[Stmt]) -> Outcome<Vec<Step>> {
        let mut steps = vec![];
        for stmt in block {
            let in_use = self.scratch_in_use;
            self.statement(stmt, &mut steps)?;
            self.scratch_in_use = in_use;
        }
        Ok(steps)
    }

    fn statement(&mut self, stmt: &Stmt, steps: &mut Vec<Step>) -> Outcome<()> {
        let step = match stmt {
            Stmt::Let(variable, value) => {
                let to = self.homes[variable.0];
                let from = self.expr(value, Some(to), steps)?;
                steps.extend((from != to).then_some(Step::Copy { to, from }));
                steps.extend(self.kernel[*variable].mutable.then_some(Step::Declare(to)));
                return Ok(());
            }
            Stmt::Assign(variable, value) => {
                let from = self.expr(value, None, steps)?;
                Step::Assign { to: variable.0, from, is_spent: self.scratch.contains(&from) }
            }
            Stmt::Store(place, value) => {
                let (access, value) = (self.access(place, steps)?, self.expr(value, None, steps)?);
                self.watch(Event::Access { access, how: Use::Write, overwrites: true, stored: Some(value) }, steps);
                Step::Store { access, value }
            }
            Stmt::Atomic { old, operation, place, operands } => {
                let op = match operation {
                    Atomic::Sub => Op::Sub,
                    Atomic::Min => Op::Min,
                    Atomic::Max => Op::Max,
                    Atomic::And => Op::And,
                    Atomic::Or => Op::Or,
                    Atomic::Xor => Op::Xor,
                    Atomic::Add => Op::Add,
                    // These combine nothing, so their routine is never run.
                    Atomic::Exchange | Atomic::CompareExchange | Atomic::Load | Atomic::Store => Op::Add,
                };
                let is_unseen = !self.read.contains(old) && self.kernel[place.buffer].space != Space::Vector;
                let counted = operands.first().and_then(Expr::constant).filter(|own| own.ty.is_integer() && is_unseen);
                let (access, operands) = (self.access(place, steps)?, self.operands(operands, steps)?);
                let how = if *operation == Atomic::Load { Use::AtomicRead } else { Use::AtomicWrite };
                let overwrites = matches!(operation, Atomic::Store | Atomic::Exchange);
                self.watch(Event::Access { access, how, overwrites, stored: None }, steps);
                if let (Atomic::Add, Some(amount)) = (operation, counted) {
                    steps.push(Step::Count { access, amount: amount.bits });
                    return Ok(());
                }
                if *operation == Atomic::Add && is_unseen && matches!(access.ty, ScalarType::F32 | ScalarType::F64) {
                    steps.push(Step::Accumulate { access, amount: operands[0] });
                    return Ok(());
                }
                let combine = routine(op, access.ty)?;
                steps.push(Step::Atomic { out: old.0, combine, access, operation: *operation, operands });
                steps.extend(
                    (self.program.has_tiles && !self.is_in_a_cover).then_some(Step::Tile(TileStep::Spread(old.0))),
                );
                return Ok(());
            }
            Stmt::If {
                condition: own @ Expr { kind: ExprKind::Op { op: Op::Lt | Op::Eq, operands, .. }, .. },
                then,
                otherwise,
            } if otherwise.is_empty() && operands[0].ty.is_integer() => {
                self.expr(own, None, steps)?;
                let Some(Step::Compute(comparison)) = steps.pop() else {
                    unreachable!("an operation ends with its own step")
                };
                Step::IfCompared { comparison, then: self.block(then)? }
            }
            Stmt::If { condition, then, otherwise } => Step::If {
                condition: self.expr(condition, None, steps)?,
                then: self.block(then)?,
                otherwise: self.block(otherwise)?,
            },
            Stmt::While { header, condition, body, .. } => {
                let mut header = self.block(header)?;
                let condition = self.expr(condition, None, &mut header)?;
                Step::While { header, condition, body: self.block(body)? }
            }
            Stmt::For(the_loop) => {
                let bounds = self.operands(stmt.exprs(), steps)?;
                Step::For {
                    counter: the_loop.counter.0,
                    bounds,
                    downward: the_loop.downward,
                    body: self.block(&the_loop.body)?,
                }
            }
            Stmt::Check { holds, site, details } => {
                let details = details.iter().map(|detail| self.expr(detail, None, steps)).collect::<Outcome<_>>()?;
                Step::Check { holds: self.expr(holds, None, steps)?, site: *site, details }
            }
            Stmt::Mark { id, condition } => {
                let condition = condition.as_ref().map(|own| self.expr(own, None, steps)).transpose()?;
                self.mark = *id;
                self.watch(Event::Reach { condition }, steps);
                return Ok(());
            }
            Stmt::Barrier(_) if let Some(mark) = self.mark => Step::Watch(mark, Event::Barrier),
            Stmt::Barrier(_) | Stmt::Fence { whole_device: false } => return Ok(()),
            Stmt::Fence { whole_device: true } => Step::Fence,
            Stmt::Return => Step::Return,
            Stmt::Warp(out, Warp::Ballot(wish)) => Step::Ballot { out: out.0, wish: self.expr(wish, None, steps)? },
            Stmt::Warp(out, Warp::MatchByte(value)) => {
                Step::MatchByte { out: out.0, value: self.expr(value, None, steps)? }
            }
            Stmt::Warp(out, Warp::Shuffle { .. }) => {
                let [value, source] = self.operands(stmt.exprs(), steps)?;
                Step::Shuffle { out: out.0, value, source }
            }
            Stmt::Tile(_, op) => Step::Tile(self.tile_step(op)?),
            Stmt::Hardened(_) | Stmt::Native(_) | Stmt::Ptx(..) => {
                return Err(Failure::Rejected("the built-in CPU was sent code for a C compiler".into()));
            }
        };
        steps.push(step);
        Ok(())
    }

    /// For one of the operations that `on_arrays` leaves.
    fn tile_step(&mut self, op: &TileOp) -> Outcome<TileStep> {
        let (kernel, first_tile) = (self.kernel, self.first_tile);
        Ok(match *op {
            TileOp::Copy { out, from } => TileStep::Copy { to: first_tile + out.0, from: first_tile + from.0 },
            TileOp::Product(Product { out, left, right, .. }) => TileStep::Product {
                ty: kernel[out].ty,
                total: first_tile + out.0,
                operands: [left, right].map(|tile| first_tile + tile.0),
                sides: kernel[out].sides,
                depth: kernel[left].sides[1],
            },
            TileOp::Map { sides, ref body, .. } => {
                let place = [0, 1].map(|axis| body[axis].declared().expect("a cover starts with its place").0);
                self.is_in_a_cover = true;
                let body = self.block(&body[2..])?;
                self.is_in_a_cover = false;
                TileStep::Cover { sides, place, body }
            }
            _ => unreachable!("`on_arrays` has spelled it out"),
        })
    }

    fn operands<'e, const N: usize>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        steps: &mut Vec<Step>,
    ) -> Outcome<[Reg; N]> {
        let mut registers = [0; N];
        for (position, expr) in exprs.into_iter().enumerate() {
            registers[position..].fill(self.expr(expr, None, steps)?);
        }
        Ok(registers)
    }

    fn access(&mut self, place: &Place, steps: &mut Vec<Step>) -> Outcome<Access> {
        let Buffer { layout, space, is_written, .. } = &self.kernel[place.buffer];
        let can_borrow = *space == Space::Vector && !is_written && self.kernel.distinct_vectors;
        let (field, index) = (layout.fields().swap_remove(place.field), self.expr(&place.index, None, steps)?);
        Ok(Access { buffer: place.buffer.0, index, ty: field.ty, field: place.field, offset: field.offset, can_borrow })
    }

    /// Gives the register that holds the value: `out`, if that is given and anything has to be computed.
    fn expr(&mut self, expr: &Expr, out: Option<Reg>, steps: &mut Vec<Step>) -> Outcome<Reg> {
        match &expr.kind {
            ExprKind::Var(variable) => return Ok(self.homes[variable.0]),
            ExprKind::Param(param) => return Ok(self.program.first_param + param.0),
            ExprKind::Const(value) => {
                let register = self.constants.get(value).copied().unwrap_or_else(|| self.register(*value));
                return Ok(*self.constants.entry(*value).or_insert(register));
            }
            ExprKind::Position(position, axis) => {
                if let Some((.., known)) = self.program.positions.iter().find(|(p, a, _)| (p, a) == (position, axis)) {
                    return Ok(*known);
                }
                let register = self.register(Scalar::zero(expr.ty));
                self.program.positions.push((*position, *axis, register));
                return Ok(register);
            }
            _ => {}
        }
        let out = out.unwrap_or_else(|| self.scratch());
        let in_use = self.scratch_in_use;
        let step = match &expr.kind {
            ExprKind::Load(place) => {
                let access = self.access(place, steps)?;
                self.watch(Event::Access { access, how: Use::Read, overwrites: false, stored: None }, steps);
                Step::Load { out, access }
            }
            _ if let Some((factors, is_high)) = quick::word_of_product(expr) => {
                let (op, routine) =
                    if is_high { (None, quick::high_product()) } else { (Some(Op::Mul), routine(Op::Mul, expr.ty)?) };
                Step::Compute(Compute { op, ty: expr.ty, routine, out, operands: self.operands(&factors, steps)? })
            }
            ExprKind::Op { op, operands, .. } => {
                if let Some(cheaper) = without_division(*op, operands) {
                    return self.expr(&cheaper, Some(out), steps);
                }
                let routine = routine(*op, operands.last().expect("every operation has an operand").ty)?;
                Step::Compute(Compute {
                    op: Some(*op),
                    ty: expr.ty,
                    routine,
                    out,
                    operands: self.operands(operands, steps)?,
                })
            }
            _ => return Err(Failure::Rejected("the built-in CPU was sent hardened IR".into())),
        };
        steps.push(step);
        self.scratch_in_use = in_use;
        Ok(out)
    }
}
