//! Chooses the instructions for a product, which fix the layouts of its result and of its operands.
//!
//! The left operand's columns and the right one's rows are the *depth*, which a product goes through in steps.

use super::layout::{ACCESS_BYTES, Bit, COLUMN, LANE_BITS, Layout, ROW, bits};
use super::{TensorCores, TileTarget};
use crate::ScalarType::{self, BF16, F16, F32, F64, I8, U8};
use crate::ir::{FloatMode, group_depth};

/// Four warps make the group that runs a `wgmma`.
pub(super) const GROUP_BITS: usize = LANE_BITS + 2;
pub(super) const GROUP_ROWS: u32 = 64;
const WARP_COLUMNS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    /// Each thread multiplies and adds.
    Fma,
    /// `mma.sync`, on this many rows.
    Warp { rows: u32 },
    /// `wgmma`, on this many columns.
    Group { columns: u32 },
}

#[derive(Clone, Debug)]
pub(super) struct Arrangement {
    pub method: Method,
    /// Of one step.
    pub depth: u32,
    /// Its registers are those of one instruction, then further columns, and then further rows.
    pub total: Layout,
    /// What a thread needs of the left and the right operand, for one step.
    pub operands: [Layout; 2],
}

pub(super) struct Problem {
    pub ty: ScalarType,
    /// The rows and columns of the result.
    pub sides: [u32; 2],
    pub depth: u32,
    /// For each operand, whether its elements are neighbours along the depth in shared memory.
    pub runs_along_depth: [bool; 2],
    /// Some product's result goes on to be a left operand, which costs nothing if each warp has whole rows.
    pub is_chained: bool,
    pub floats: FloatMode,
    pub thread_bits: usize,
}

const fn row(place: u32) -> Bit {
    Bit { axis: ROW, place }
}

const fn column(place: u32) -> Bit {
    Bit { axis: COLUMN, place }
}

/// In every operand of the tensor cores, four lanes lie along a row and eight down a column.
fn lanes(first_column: u32) -> Vec<Option<Bit>> {
    bits(COLUMN, first_column..first_column + 2).chain(bits(ROW, 0..3)).map(Some).collect()
}

impl Arrangement {
    pub fn choose(problem: &Problem, target: TileTarget) -> Arrangement {
        let on_tensor_cores = || by_groups(problem, target).or_else(|| by_warps(problem, target));
        on_tensor_cores().unwrap_or_else(|| by_threads(problem))
    }

    /// The layout in which the whole of the left operand needs no traffic. Each step's registers follow the last's.
    pub fn whole_left(&self, depth: u32) -> Layout {
        let mut layout = self.operands[0].clone();
        layout.registers.extend(bits(COLUMN, self.depth.ilog2()..depth.ilog2()));
        layout
    }
}

/// `warps` are the bits that the warps take. One instruction covers `rows` rows in each warp.
fn on_tensor_cores(problem: &Problem, method: Method, [rows, depth]: [u32; 2], warps: Vec<Option<Bit>>) -> Arrangement {
    let [all_rows, all_columns] = problem.sides.map(u32::ilog2);
    let is_own = |bit: &Bit| !warps.contains(&Some(*bit));
    let lower_half = (rows == 16).then_some(row(3));
    let further_rows: Vec<_> = bits(ROW, rows.ilog2()..all_rows).filter(is_own).collect();
    let further_columns: Vec<_> = bits(COLUMN, WARP_COLUMNS.ilog2()..all_columns).filter(is_own).collect();
    let layout = |registers: Vec<Bit>, lanes: Vec<_>, axes: &[usize]| {
        let warps = warps.iter().map(|bit| bit.filter(|bit| axes.contains(&bit.axis)));
        Layout { registers, threads: lanes.into_iter().chain(warps).collect() }
    };

    // A register has the neighbours along the depth that fill 32 bits.
    let packed = (32 / problem.ty.bits()).max(1).ilog2();
    let (word, far_half) = (bits(COLUMN, 0..packed), bits(COLUMN, packed + 2..depth.ilog2()));
    let left = word.clone().chain(lower_half).chain(far_half.clone()).chain(further_rows.clone());
    let right = word.chain(far_half).map(Bit::transposed).chain(further_columns.clone());
    let right_lanes = lanes(packed).into_iter().map(|bit| bit.map(Bit::transposed)).collect();
    let total = [column(0)].into_iter().chain(lower_half).chain(further_columns).chain(further_rows);
    Arrangement {
        method,
        depth,
        total: layout(total.collect(), lanes(1), &[ROW, COLUMN]),
        operands: [layout(left.collect(), lanes(packed), &[ROW]), layout(right.collect(), right_lanes, &[COLUMN])],
    }
}

fn by_groups(problem: &Problem, target: TileTarget) -> Option<Arrangement> {
    let [rows, columns] = problem.sides;
    let groups = problem.thread_bits.checked_sub(GROUP_BITS)? as u32;
    let depth = group_depth(problem.ty);
    let is_large = rows >= GROUP_ROWS && columns >= 16 && problem.depth >= depth;
    // It can transpose only elements of 16 bits.
    let is_readable = match problem.ty {
        F16 | BF16 => true,
        I8 | U8 => problem.runs_along_depth == [true; 2],
        F32 => problem.runs_along_depth == [true; 2] && problem.floats == FloatMode::Fast,
        _ => false,
    };
    (target.has(TensorCores::Hopper) && is_readable && is_large).then_some(())?;

    // Groups share out the rows first. One that has only some of the columns must have whole panels of them.
    let down = groups.min((rows / GROUP_ROWS).ilog2());
    let own_columns = Some(columns >> (groups - down)).filter(|own| *own >= 64 || down == groups)?;
    // An instruction's results must fit in a thread's registers, of which more groups leave fewer.
    let widest = *[256, 256, 64].get(groups as usize)?;
    let warps = bits(ROW, 4..6 + down).chain(bits(COLUMN, own_columns.ilog2()..columns.ilog2()));
    let method = Method::Group { columns: own_columns.min(widest) };
    Some(on_tensor_cores(problem, method, [16, depth], warps.map(Some).collect()))
}

fn by_warps(problem: &Problem, target: TileTarget) -> Option<Arrangement> {
    let is_modern = target.has(TensorCores::Ampere);
    let [rows, depth] = match problem.ty {
        _ if !target.has(TensorCores::Turing) => return None,
        F16 | BF16 if is_modern => [16, 16],
        F16 => [16, 8],
        I8 | U8 if is_modern => [16, 32],
        I8 | U8 => [8, 16],
        F32 if is_modern && problem.floats == FloatMode::Fast => [16, 8],
        F64 if is_modern && problem.floats != FloatMode::Strict => [8, 4],
        _ => return None,
    };
    let least = [rows, WARP_COLUMNS];
    (problem.sides[ROW] >= rows && problem.sides[COLUMN] >= WARP_COLUMNS && problem.depth >= depth).then_some(())?;

    // A warp whose part is nearly square reads the least.
    let mut own = problem.sides;
    let halve = |_| {
        let preferred = if problem.is_chained || own[ROW] >= own[COLUMN] { ROW } else { COLUMN };
        let axis = [preferred, 1 - preferred].into_iter().find(|axis| own[*axis] > least[*axis])?;
        own[axis] /= 2;
        Some(Bit { axis, place: own[axis].ilog2() })
    };
    let warps = (LANE_BITS..problem.thread_bits).map(halve).collect();
    Some(on_tensor_cores(problem, Method::Warp { rows }, [rows, depth], warps))
}

/// Each thread has a nearly square part, and reads its operands with wide accesses that meet in no bank.
fn by_threads(problem: &Problem) -> Arrangement {
    let all = problem.sides.map(u32::ilog2);
    let count = (all[ROW] + all[COLUMN]).saturating_sub(problem.thread_bits as u32);
    let own_rows = (count - count.div_ceil(2).min(all[COLUMN])).min(all[ROW]);
    let own = [own_rows, count - own_rows];
    let shared_out = [all[ROW] - own[ROW], all[COLUMN] - own[COLUMN]];
    let lanes_down = shared_out[ROW].min(LANE_BITS as u32 - shared_out[COLUMN].min(3));
    let lanes = [lanes_down, shared_out[COLUMN].min(LANE_BITS as u32 - lanes_down)];

    // Along each axis the bits go to a run of neighbours, to lanes, to more registers, and to warps.
    let widest = (ACCESS_BYTES / problem.ty.bytes() as u32).min(4).ilog2();
    let [rows, columns] = [ROW, COLUMN].map(|axis| {
        let run = if problem.runs_along_depth[axis] { 0 } else { widest.min(own[axis]) };
        let (after_lanes, after_registers) = (run + lanes[axis], own[axis] + lanes[axis]);
        let registers: Vec<_> = bits(axis, 0..run).chain(bits(axis, after_lanes..after_registers)).collect();
        (registers, bits(axis, run..after_lanes), bits(axis, after_registers..all[axis]))
    });
    let threads = columns.1.chain(rows.1).chain(columns.2).chain(rows.2).map(Some).chain(std::iter::repeat(None));
    let total =
        Layout { registers: [columns.0, rows.0].concat(), threads: threads.take(problem.thread_bits).collect() };

    let has_runs = problem.thread_bits > 0 && problem.runs_along_depth.contains(&true);
    let step_bits = if has_runs { widest.min(problem.depth.ilog2()) } else { 0 };
    let operands = [ROW, COLUMN].map(|axis| {
        let mut layout = total.keeping(|bit| bit.axis == axis);
        let at = if problem.runs_along_depth[axis] { 0 } else { layout.registers.len() };
        layout.registers.splice(at..at, bits(1 - axis, 0..step_bits));
        layout
    });
    Arrangement { method: Method::Fma, depth: 1 << step_bits, total, operands }
}
