//! The instructions of NVIDIA's GPUs that tiles expand to, and that C has no words for.
//!
//! The printer defines a function for each. A comment here gives its operands.

use serde::{Deserialize, Serialize};

use super::{BufferId, Expr, ExprKind};
use crate::scalar::evaluate;
use crate::{Scalar, ScalarType};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ptx {
    /// (to, from): one aligned access of this many bytes.
    Move(u32),
    /// (to, from): rounds two `float32`s to this type.
    RoundPair(ScalarType),
    /// (registers, row): `ldmatrix` or `stmatrix`, of 8 × 8 matrices of 16 bits.
    Matrices {
        count: u32,
        is_transposed: bool,
        is_store: bool,
    },
    /// (register): changes no bit of a `float32`, but moves it to another register. A wide store needs its values in
    /// neighbouring registers, and a total that is tied to those meets its operands in the same banks.
    Unbind,
    /// (total, left, right): `mma.sync`, with 8 columns.
    WarpProduct {
        ty: ScalarType,
        rows: u32,
        depth: u32,
    },

    /// (total, left, right, adds): `wgmma`, with 64 rows and a depth of 32 bytes. An operand is a descriptor, but `left` may
    /// be registers. If the total is hidden, it starts at this register, and is not an operand.
    GroupProduct {
        ty: ScalarType,
        columns: u32,
        left_in_registers: bool,
        is_transposed: [bool; 2],
        hidden: Option<u32>,
    },
    /// Declares this many registers that only PTX can see. NVRTC is far quicker with a loop's totals out of its sight.
    DeclareHidden(u32),
    /// (registers): moves totals into the hidden registers from `first`, or back.
    Hide {
        ty: ScalarType,
        first: u32,
        count: u32,
        is_back: bool,
    },
    /// (descriptor, start, constant bits)
    Describe,
    GroupFence,
    GroupCommit,
    /// Waits until at most this many groups of products are under way.
    GroupWait(u32),
    /// (registers): keeps the C compiler from moving uses of this many words across a fence or a wait.
    Pin {
        ty: ScalarType,
        words: u32,
    },

    /// (to, from, is inside): `cp.async` of this many bytes, which gives zeros for what is outside.
    CopyAsync(u32),
    CopyCommit,
    CopyWait(u32),

    /// (to, barrier, column, row, matrix): a load by TMA, through the tensor map with this number.
    BulkLoad(usize),
    /// (from, column, row, matrix)
    BulkStore(usize),
    /// Waits until at most this many stores have yet to read their source, or to end.
    BulkWait {
        pending: u32,
        is_for_reads: bool,
    },
    /// Orders this thread's accesses with those of TMA and `wgmma`.
    ProxyFence {
        is_global: bool,
    },

    /// (barrier, count): these five work on an `mbarrier`.
    BarrierInit,
    /// (barrier)
    Arrive,
    /// (barrier, bytes)
    Expect,
    /// (barrier, parity)
    Await,
    /// (result, barrier, parity): whether that phase is over. It may wait a little, if it is patient.
    Test {
        is_patient: bool,
    },

    SyncWarp,
    /// A barrier for this many threads.
    SyncSome(u32),
    /// (result, wish): that barrier, with whether any of them wishes.
    VoteSome(u32),
    SetRegisters {
        count: u32,
        is_more: bool,
    },
    /// (result): `ExprKind::Skipped`, read afresh.
    IsSkipped,
    /// (site, value, bound, block)
    Fault,
}

impl Ptx {
    /// As NVIDIA's manual calls it.
    pub fn name(self) -> String {
        match self {
            Ptx::Move(bytes) => format!("move.b{}", 8 * bytes),
            Ptx::RoundPair(ty) => format!("cvt.{}x2", operand_name(ty)),
            Ptx::Matrices { is_store, .. } => if is_store { "stmatrix" } else { "ldmatrix" }.into(),
            Ptx::WarpProduct { ty, rows, depth } => format!("mma.m{rows}n8k{depth}.{}", operand_name(ty)),
            Ptx::GroupProduct { ty, columns, .. } => {
                format!("wgmma.m64n{columns}k{}.{}", group_depth(ty), operand_name(ty))
            }
            Ptx::CopyAsync(_) => "cp.async".into(),
            Ptx::BulkLoad(_) | Ptx::BulkStore(_) => "cp.async.bulk.tensor".into(),
            _ => format!("{self:?}"),
        }
    }
}

/// What PTX calls a type in a product. The tensor cores take a `float32` as TF32.
pub(crate) fn operand_name(ty: ScalarType) -> &'static str {
    match ty {
        ScalarType::F16 => "f16",
        ScalarType::BF16 => "bf16",
        ScalarType::F32 => "tf32",
        ScalarType::F64 => "f64",
        ScalarType::I8 => "s8",
        ScalarType::U8 => "u8",
        _ => unreachable!("the tensor cores do not take `{ty}`"),
    }
}

/// What TMA must be told of a vector, which the host encodes for each launch. Its expressions use only parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    /// Vectors come first among a kernel's arguments, and this counts only them.
    pub vector: usize,
    pub element_bytes: u32,
    /// In elements.
    pub start: Expr,
    /// Columns, rows and matrices.
    pub sizes: [Expr; 3],
    /// The columns and rows that one instruction moves. A row's bytes are also the width of the swizzle.
    pub piece: [u32; 2],
}

impl Expr {
    /// Its value, if that depends only on a launch's parameters.
    pub fn at_launch(&self, parameters: &[Scalar]) -> Option<Scalar> {
        match &self.kind {
            ExprKind::Const(value) => Some(*value),
            ExprKind::Param(param) => parameters.get(param.0).copied(),
            ExprKind::Op { op, operands, .. } => {
                evaluate(*op, &operands.iter().map(|own| own.at_launch(parameters)).collect::<Option<Vec<_>>>()?)
            }
            _ => None,
        }
    }
}

impl super::Kernel {
    /// A vector's place among the kernel's vectors.
    pub fn vector_number(&self, vector: BufferId) -> usize {
        self.buffers[..vector.0].iter().filter(|buffer| buffer.space == super::Space::Vector).count()
    }
}

/// How many elements of the depth one `wgmma` goes through.
pub fn group_depth(ty: ScalarType) -> u32 {
    256 / ty.bits()
}
