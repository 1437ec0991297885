//! One core's state: it takes blocks from the grid, and runs the steps that compute.

use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::time::Instant;

use sarek::ScalarType;
use sarek::ir::status::Fault;
use sarek::ir::{Position, Space};
use sarek::scalar::Op;

use super::form::{Form, Linear, Shape, linear_result};
use super::lanes::{self, CHUNK, view_mut};
use super::memory::Region;
use super::program::{Compute, Program, Reg, Step};
use super::register::{CacheLine, Mask, Register, by_width};
use super::watch::Watcher;
use crate::protocol::QueuedLaunch;
use crate::stop::Stop;

/// What the cores share during a launch.
pub struct Grid<'a> {
    pub launch: &'a QueuedLaunch,
    pub blocks: u64,
    pub stop: &'a Stop,
    /// The lowest block with a fault; higher ones need not start.
    pub first_failed: AtomicU64,
    vectors: Vec<Region>,
    next_block: AtomicU64,
    blocks_at_a_time: u64,
    /// Those that run as the rows of one.
    pub blocks_at_once: u64,
}

impl<'a> Grid<'a> {
    pub fn new(
        launch: &'a QueuedLaunch,
        vectors: Vec<Region>,
        stop: &'a Stop,
        cores: usize,
        program: &Program,
    ) -> Grid<'a> {
        let blocks: u64 = launch.grid.iter().map(|size| u64::from(*size)).product();
        let merges = program.blocks_can_merge && launch.grid[1..] == [1, 1];
        let blocks_at_once = if merges { blocks.clamp(1, u64::from(1024 / program.block[0])) } else { 1 };
        let turns =
            if program.blocks_may_wait { 1 } else { (blocks / blocks_at_once / (cores as u64 * 32)).clamp(1, 256) };
        let blocks_at_a_time = turns * blocks_at_once;
        Grid {
            launch,
            blocks,
            stop,
            first_failed: u64::MAX.into(),
            vectors,
            next_block: 0.into(),
            blocks_at_a_time,
            blocks_at_once,
        }
    }

    pub fn has_blocks_left(&self) -> bool {
        self.next_block.load(Ordering::Relaxed) < self.blocks
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.skips(self.launch.number)
    }
}

pub struct Machine<'a> {
    pub program: &'a Program,
    pub grid: &'a Grid<'a>,
    /// Lanes in a block.
    pub width: usize,
    pub shape: Shape,
    pub registers: Vec<Register>,
    /// One for each enclosing branch and loop; `depth` is the innermost.
    pub masks: Vec<Mask>,
    pub depth: usize,
    pub regions: Vec<Region>,
    _arrays: Vec<Vec<CacheLine>>,
    /// Room for a product to copy a part of a tile.
    pub panel: Vec<CacheLine>,

    /// The current block: its number, and its place in the grid.
    pub block: (u64, [u32; 3]),
    pub trips_since_poll: u32,
    pub fault: Option<Fault>,
    pub watcher: Option<Box<Watcher>>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, grid: &'a Grid) -> Machine<'a> {
        let [x, y, z] = program.block.map(|size| size as usize);
        let shape = Shape {
            columns: if program.has_tiles { super::tiles::LANES } else { x },
            rows: y * z * grid.blocks_at_once as usize,
        };
        let width = shape.lanes();
        let mut registers: Vec<_> = program.registers.iter().copied().map(Register::new).collect();
        for (register, value) in registers[program.first_param..].iter_mut().zip(&grid.launch.scalars) {
            *register = Register::new(*value);
        }
        let (mut vectors, mut arrays) = (grid.vectors.iter(), vec![]);
        let regions = program.buffers.iter().filter_map(|(space, bytes)| match space {
            Space::Vector => vectors.next().copied(),
            Space::Shared(length) => Some(Region::array(&mut arrays, *length, *bytes, 1)),
            Space::Local(length) => Some(Region::array(&mut arrays, *length, *bytes, width)),
        });
        let regions = regions.collect();

        let (masks, block) = (vec![Mask::default()], (0, [0; 3]));
        Machine {
            program,
            grid,
            width,
            shape,
            registers,
            masks,
            depth: 0,
            regions,
            _arrays: arrays,
            panel: vec![],
            block,
            trips_since_poll: 0,
            fault: None,
            watcher: None,
        }
    }

    /// Takes blocks until none is left, or until the deadline.
    pub fn run_blocks(mut self, deadline: Option<Instant>) -> Option<Fault> {
        let grid = self.grid;
        loop {
            let first = grid.next_block.fetch_add(grid.blocks_at_a_time, Ordering::Relaxed);
            if !(first..first + grid.blocks_at_a_time)
                .step_by(grid.blocks_at_once as usize)
                .all(|number| self.run_block(number))
                || deadline.is_some_and(|deadline| Instant::now() > deadline)
            {
                return self.fault;
            }
        }
    }

    /// Unless it is past the grid's end or a fault, or the launch is stopped.
    pub fn run_block(&mut self, number: u64) -> bool {
        let grid = self.grid;
        if number >= grid.blocks || number > grid.first_failed.load(Ordering::Relaxed) || grid.is_stopped() {
            return false;
        }
        let [across, down, _] = grid.launch.grid.map(u64::from);
        self.block = (number, [number % across, number / across % down, number / across / down].map(|at| at as u32));
        self.place_threads();
        let threads = self.threads_per_block() * grid.blocks_at_once.min(grid.blocks - number) as usize;
        self.masks[0].fill(threads, self.width);
        self.trips_since_poll = 0;
        self.run(&self.program.steps);
        true
    }

    pub fn threads_per_block(&self) -> usize {
        self.program.block.iter().product::<u32>() as usize
    }

    /// Counted block by block. All the lanes of a kernel on tiles are its block's one thread.
    pub fn thread_number(&self, lane: usize) -> u64 {
        self.block.0 * self.threads_per_block() as u64 + if self.program.has_tiles { 0 } else { lane as u64 }
    }

    fn place_threads(&mut self) {
        let is_merged = self.grid.blocks_at_once > 1;
        for (position, axis, register) in &self.program.positions {
            let (size, register) = (self.program.block[*axis], &mut self.registers[*register]);
            let start = if *position == Position::Global { self.block.1[*axis].wrapping_mul(size) } else { 0 };
            let linear = |first: u32, across, down| Form::Linear(Linear { first: (first as i32).into(), across, down });
            let form = match position {
                Position::Block if is_merged && *axis == 0 => linear(self.block.1[0], 0, 1),
                Position::Global if is_merged && *axis == 0 => linear(start, 1, size as i32),
                Position::Block => Form::Uniform(self.block.1[*axis].into()),
                Position::BlockSize => Form::Uniform(size.into()),
                Position::GridSize => Form::Uniform(self.grid.launch.grid[*axis].into()),
                _ if size == 1 => Form::Uniform(start.into()),
                _ if *axis == 0 => linear(start, 1, 0),
                _ if size as usize == self.shape.rows => linear(start, 0, 1),
                _ => {
                    let (mut lines, rows_each) =
                        (register.lend(self.width), if *axis == 1 { 1 } else { self.program.block[1] });
                    let rows = view_mut::<i32>(&mut lines, &(0..self.width)).chunks_mut(self.shape.columns);
                    rows.zip(0..).for_each(|(out, row)| out.fill(start.wrapping_add(row / rows_each % size) as i32));
                    register.scatter(ScalarType::I32, lines);
                    continue;
                }
            };
            register.set(ScalarType::I32, form);
        }
    }

    pub fn mask(&self) -> &Mask {
        &self.masks[self.depth]
    }

    pub fn run(&mut self, steps: &[Step]) {
        for step in steps {
            if self.mask().count == 0 {
                return;
            }
            match step {
                Step::Compute(compute) => self.compute(compute),
                Step::Load { out, access } => by_width!(access.ty, L => self.load::<L>(*out, access)),
                Step::Store { access, value } => by_width!(access.ty, L => self.store::<L>(access, *value)),
                Step::Atomic { out, access, operation, combine, operands } => {
                    by_width!(access.ty, L => self.atomic::<L>(*out, access, *operation, combine, *operands))
                }
                Step::Count { access, amount } => by_width!(access.ty, L => self.count::<L>(access, *amount)),
                Step::Accumulate { access, amount } if access.ty == ScalarType::F32 => {
                    self.accumulate::<f32>(access, *amount)
                }
                Step::Accumulate { access, amount } => self.accumulate::<f64>(access, *amount),
                Step::IfCompared { comparison, then } => {
                    if self.run_in_range(comparison, then).is_none() {
                        self.compute(comparison);
                        self.conditional(comparison.out, then, &[]);
                    }
                }
                Step::Copy { to, from } => self.copy(*to, *from, false),
                Step::Declare(variable) => self.registers[*variable].declared_for = self.mask().count,
                // Masks nest, so an equal count is an equal set.
                Step::Assign { to, from, is_spent } if self.registers[*to].declared_for == self.mask().count => {
                    self.copy(*to, *from, *is_spent)
                }
                Step::Assign { to, from, .. } => self.blend(*to, *from),
                Step::If { condition, then, otherwise } => self.conditional(*condition, then, otherwise),
                Step::While { header, condition, body } => self.while_loop(header, *condition, body),
                Step::For { counter, bounds, downward, body } => self.for_loop(*counter, *bounds, *downward, body),
                Step::Check { holds, site, details } => self.check(*holds, *site, details),
                Step::Ballot { out, wish } => self.ballot(*out, *wish),
                Step::MatchByte { out, value } => self.match_byte(*out, *value),
                Step::Shuffle { out, value, source } => {
                    by_width!(self.registers[*value].ty, L => self.shuffle::<L>(*out, *value, *source))
                }
                Step::Tile(step) => self.tile_step(step),
                Step::Watch(mark, event) => self.watch(*mark, event),
                Step::Fence => fence(Ordering::SeqCst),
                Step::Return => self.end_active_threads(),
            }
        }
    }

    #[inline(always)]
    pub fn materialise(&mut self, register: Reg) {
        self.registers[register].materialise(self.shape);
    }

    fn copy(&mut self, to: Reg, from: Reg, is_spent: bool) {
        if let Ok([to, from]) = self.registers.get_disjoint_mut([to, from]) {
            to.take_from(from, is_spent, self.width);
        }
    }

    fn blend(&mut self, to: Reg, from: Reg) {
        let Mask { lanes: mask, span, .. } = &self.masks[self.depth];
        let Ok([to, from]) = self.registers.get_disjoint_mut([to, from]) else { return };
        if to.form != Form::Scattered && to.form == from.form {
            return;
        }
        to.make_own(self.shape);
        from.materialise(self.shape);
        by_width!(to.ty, L => lanes::blend::<L>(view_mut(&mut to.lines, span), &from.lanes()[span.clone()], &mask[span.clone()]));
        to.set(from.ty, Form::Scattered);
    }

    #[inline(never)]
    fn computes_linearly(&mut self, compute: &Compute) -> bool {
        let (left, right) = (&self.registers[compute.operands[0]], &self.registers[compute.operands[1]]);
        let result = linear_result(compute, left.ty, [left.form, right.form], self.shape);
        result.map(|form| self.registers[compute.out].set(compute.ty, form)).is_some()
    }

    #[inline(always)]
    fn compute(&mut self, compute: &Compute) {
        let [a, b, c] = compute.operands;
        match (&self.registers[a].form, &self.registers[b].form, &self.registers[c].form) {
            (Form::Uniform(a), Form::Uniform(b), Form::Uniform(c)) => {
                let bits = (compute.routine.once)(*a, *b, *c);
                return self.registers[compute.out].set(compute.ty, Form::Uniform(bits));
            }
            (Form::Uniform(condition), ..) if compute.op == Some(Op::Select) => {
                return self.copy(compute.out, if *condition == 0 { c } else { b }, false);
            }
            (Form::Scattered, ..) | (_, Form::Scattered, _) | (.., Form::Scattered) => {}
            _ => {
                if self.computes_linearly(compute) || self.divides_counting_lanes(compute).is_some() {
                    return;
                }
            }
        }
        compute.operands.iter().for_each(|operand| self.registers[*operand].prepare(self.shape));
        // Whole SIMD vectors are faster than the odd lanes, and every operation is total.
        let span = &self.mask().span;
        let chunks = span.start / CHUNK..span.end.div_ceil(CHUNK);
        let mut lines = self.registers[compute.out].lend(self.width);
        let operands = [self.registers[a].operand(), self.registers[b].operand(), self.registers[c].operand()];
        (compute.routine.on_lanes)(&mut lines, operands, chunks);
        self.registers[compute.out].scatter(compute.ty, lines);
    }

    /// Processors have no SIMD division, but lanes that count up need only one for each row.
    fn divides_counting_lanes(&mut self, compute: &Compute) -> Option<()> {
        let gives_remainders = match compute.op? {
            Op::Div | Op::UnsignedDiv => false,
            Op::Rem | Op::UnsignedRem => true,
            _ => return None,
        };
        let [dividend, divisor] = [0, 1].map(|at| self.registers[compute.operands[at]].form);
        let (Form::Linear(dividend @ Linear { across: 1, .. }), Form::Uniform(_)) = (dividend, divisor) else {
            return None;
        };
        let divisor = Some(divisor.linear(compute.ty)?.first).filter(|own| *own > 0)?;
        dividend.extent(compute.ty, self.shape).filter(|(least, _)| *least >= 0)?;

        let mut lines = self.registers[compute.out].lend(self.width);
        let columns = if dividend.down as usize == self.shape.columns { self.width } else { self.shape.columns };
        by_width!(compute.ty, L => {
            for (row, out) in view_mut::<L>(&mut lines, &(0..self.width)).chunks_mut(columns).enumerate() {
                lanes::divide_counting(out, dividend.at(0, row) as u64, divisor as u64, gives_remainders);
            }
        });
        self.registers[compute.out].scatter(compute.ty, lines);
        Some(())
    }
}
