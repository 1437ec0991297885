//! What is known of the scalars that a whole block computes: where each comes from, and what divides it.

use std::collections::BTreeSet;

use super::layout::{ACCESS_BYTES, COLUMN};
use crate::ir::tiles::{TileOp, Window, tile_ops};
use crate::ir::{BufferId, Effects, Expr, ExprKind, Kernel, ParamId, Position, Space, Stmt};
use crate::scalar::Op;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Facts {
    /// Its lowest bits that are always 0.
    zeros: u32,
    parameters: BTreeSet<ParamId>,
    /// The axes of the block's position on which it depends.
    pub axes: [bool; 3],
    /// Only the threads that hold the tiles can compute it.
    pub is_opaque: bool,
}

const CONSTANT: Facts = Facts { zeros: u64::BITS, parameters: BTreeSet::new(), axes: [false; 3], is_opaque: false };
const OPAQUE: Facts = Facts { zeros: 0, parameters: BTreeSet::new(), axes: [false; 3], is_opaque: true };

impl Facts {
    pub fn joined(mut self, other: &Facts) -> Facts {
        self.parameters.extend(&other.parameters);
        let axes = [0, 1, 2].map(|axis| self.axes[axis] || other.axes[axis]);
        Facts { zeros: self.zeros.min(other.zeros), axes, is_opaque: self.is_opaque || other.is_opaque, ..self }
    }
}

pub(super) struct Scalars<'a> {
    kernel: &'a Kernel,
    variables: Vec<Facts>,
    /// Of all that decides how often loops run, and which checks and returns are passed.
    pub control: Facts,
    are_loads_opaque: bool,
}

/// Whether a vector may change while the kernel runs.
pub(super) fn is_changing(kernel: &Kernel, buffer: BufferId) -> bool {
    kernel[buffer].space == Space::Vector && (kernel[buffer].is_written || !kernel.distinct_vectors)
}

impl<'a> Scalars<'a> {
    pub fn new(kernel: &'a Kernel) -> Scalars<'a> {
        // A load may have been proved safe by a test that only the tiles' threads can make.
        let trusting = Scalars::solve(kernel, false);
        if trusting.control.is_opaque { Scalars::solve(kernel, true) } else { trusting }
    }

    fn solve(kernel: &'a Kernel, are_loads_opaque: bool) -> Scalars<'a> {
        let variables = vec![CONSTANT; kernel.variables.len()];
        let mut scalars = Scalars { kernel, variables, control: CONSTANT, are_loads_opaque };
        loop {
            let before = scalars.variables.clone();
            scalars.block(&kernel.body, &CONSTANT);
            if scalars.variables == before {
                return scalars;
            }
        }
    }

    /// `around` is of the conditions under which the block runs.
    fn block(&mut self, block: &[Stmt], around: &Facts) {
        for stmt in block {
            let operands = self.of_all(stmt.exprs());
            let steering = Facts { zeros: u64::BITS, ..operands.clone() }.joined(around);
            let value = match stmt {
                Stmt::Let(..) | Stmt::Assign(..) => operands.joined(around),
                Stmt::For(own) => Facts { zeros: self.of_all([&own.first, &own.step]).zeros, ..steering.clone() },
                _ => OPAQUE,
            };
            for variable in stmt.declared().into_iter().chain(stmt.assigned()) {
                self.variables[variable.0] = value.clone().joined(&self.variables[variable.0]);
            }
            if stmt.effects().intersects(Effects::MAY_FAIL | Effects::RETURNS) {
                self.control.is_opaque |= steering.is_opaque;
            } else if stmt.is_loop() {
                self.control = steering.clone().joined(&self.control);
            }
            if stmt.tile_op().is_none() {
                stmt.blocks().into_iter().for_each(|inner| self.block(inner, &steering));
            }
        }
    }

    pub fn of_all<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Facts {
        exprs.into_iter().fold(CONSTANT, |all, expr| all.joined(&self.of(expr)))
    }

    pub fn is_opaque(&self, stmt: &Stmt) -> bool {
        let mut results = stmt.declared().into_iter().chain(stmt.assigned());
        self.of_all(stmt.exprs()).is_opaque || results.any(|variable| self.variables[variable.0].is_opaque)
    }

    fn of(&self, expr: &Expr) -> Facts {
        match &expr.kind {
            ExprKind::Const(value) => Facts { zeros: value.bits.trailing_zeros(), ..CONSTANT },
            ExprKind::Var(variable) if let Some(known) = self.variables.get(variable.0) => known.clone(),
            ExprKind::Param(param) if let Some(known) = self.kernel.params.get(param.0) => {
                Facts { zeros: known.multiple_of.ilog2(), parameters: [*param].into(), ..CONSTANT }
            }
            // The expansion has put this in place of the block's position, or of the grid's size.
            ExprKind::Var(_) | ExprKind::Param(_) => Facts { zeros: 0, ..CONSTANT },
            ExprKind::Position(position, axis) => {
                Facts { zeros: 0, axes: [0, 1, 2].map(|own| own == *axis && *position == Position::Block), ..CONSTANT }
            }
            ExprKind::Load(place) => {
                let is_steady =
                    self.kernel[place.buffer].space == Space::Vector && !is_changing(self.kernel, place.buffer);
                let index = self.of(&place.index);
                Facts { zeros: 0, is_opaque: index.is_opaque || !is_steady || self.are_loads_opaque, ..index }
            }
            ExprKind::Op { op, operands, .. } => {
                let each: Vec<_> = operands.iter().map(|operand| self.of(operand)).collect();
                let all = each.iter().fold(CONSTANT, Facts::joined);
                let zeros = match (op, &each[..]) {
                    _ if !operands.last().is_some_and(|own| own.ty.is_integer()) || !expr.ty.is_integer() => 0,
                    (Op::Add | Op::Sub | Op::Neg | Op::Min | Op::Max | Op::Or | Op::Rem | Op::Convert(_), _) => {
                        all.zeros
                    }
                    (Op::Mul, [a, b]) => (a.zeros + b.zeros).min(u64::BITS),
                    (Op::And, [a, b]) => a.zeros.max(b.zeros),
                    (Op::Select, [_, a, b]) => a.zeros.min(b.zeros),
                    (Op::Shl, [a, _]) => {
                        a.zeros + operands[1].constant().map_or(0, |by| by.bits as u32 % expr.ty.bits())
                    }
                    _ => 0,
                };
                Facts { zeros: zeros.min(u64::BITS), ..all }
            }
            ExprKind::Together | ExprKind::Skipped | ExprKind::Stopped => OPAQUE,
        }
    }

    /// The widest access, in bytes, with which each row of a window starts, and into which the vector's rows divide.
    pub fn access_bytes(&self, window: &Window) -> u32 {
        let buffer = &self.kernel[window.start.buffer];
        let own_bytes = buffer.layout.fields()[window.start.field].ty.bytes() as u32;
        if buffer.layout.size() != own_bytes as usize {
            return own_bytes;
        }
        let zeros = self.of_all([&window.start.index, &window.sizes[COLUMN], &window.origin[COLUMN]]).zeros;
        (own_bytes << zeros.min(ACCESS_BYTES.ilog2())).min(buffer.alignment.bytes() as u32)
    }
}

/// The parameters that decide whether tiles are aligned, each with the number of elements in a wide access.
pub(crate) fn origin_parameters(kernel: &Kernel) -> BTreeSet<(ParamId, u32)> {
    if !kernel.has_tiles() {
        return BTreeSet::new();
    }
    let (scalars, mut found) = (Scalars::new(kernel), BTreeSet::new());
    for window in tile_ops(&kernel.body).into_iter().filter_map(TileOp::window) {
        let (origin, bytes) = (scalars.of(&window.origin[COLUMN]), kernel[window.start.buffer].layout.size() as u32);
        if bytes.is_power_of_two() && bytes << origin.zeros.min(ACCESS_BYTES.ilog2()) < ACCESS_BYTES {
            let integers = origin.parameters.into_iter().filter(|param| kernel[*param].ty.is_integer());
            found.extend(integers.map(|param| (param, ACCESS_BYTES / bytes)));
        }
    }
    found
}
