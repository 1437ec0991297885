//! The one IR: pure expressions of scalars, and effects in a tree of statements.
//!
//! An expression is a tree with one owner, so what is proved of it holds at its one place of use.
//! A kernel holds no source positions: the same code anywhere has the same content.

mod display;
mod effects;
mod expr;
pub mod log;
mod ptx;
pub mod status;
pub mod tiles;
mod validate;
mod walk;

pub use effects::Effects;
pub use expr::{Expr, ExprKind, Place, Position};
pub use ptx::{Ptx, TensorMap};
pub(crate) use ptx::{group_depth, operand_name};
use serde::{Deserialize, Serialize};
use tiles::{Overrides, Tile, TileOp};
pub use validate::validate;
pub use walk::{any_statement, assigned_in, declared_in, each_statement, each_statement_mut};

use crate::ScalarType;
use crate::layout::{Alignment, Layout};
use crate::scalar::Op;

macro_rules! handle {
    ($name:ident, $target:ty, $field:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub usize);

        impl std::ops::Index<$name> for Kernel {
            type Output = $target;
            fn index(&self, id: $name) -> &$target {
                &self.$field[id.0]
            }
        }
    };
}
handle!(ParamId, Param, params);
handle!(BufferId, Buffer, buffers);
handle!(VarId, Variable, variables);
handle!(TileId, Tile, tiles);

/// A place in the source where a kernel can fail. Its meaning stays with the caller of `lower`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SiteId(pub u32);

impl SiteId {
    /// In the fault of a launch that a cluster would not start. Its first detail is the place of the vector to blame.
    pub const NOT_DEALT: SiteId = SiteId(u32::MAX);
}

/// As `SiteId`, for a place that is watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MarkId(pub u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub block: [u32; 3],
    pub grid: GridForm,
    pub floats: FloatMode,
    /// No vector that is only read shares memory with one that is written. A launch clears it if one does.
    pub distinct_vectors: bool,
    pub params: Vec<Param>,
    pub buffers: Vec<Buffer>,
    pub variables: Vec<Variable>,
    /// A kernel that has any is one thread in each block, until `tiles::expand` gives it real ones.
    pub tiles: Vec<Tile>,
    pub overrides: Overrides,
    /// They follow the parameters.
    pub tensor_maps: Vec<TensorMap>,
    /// How many blocks must fit on a multiprocessor, which limits a thread's registers.
    pub least_blocks: Option<u32>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GridForm {
    /// One row of blocks, with at most 2^31 threads in all.
    Row,
    /// At most 2^31 threads along x.
    Box,
    /// The same, with more blocks along y or z than CUDA allows. Only a kernel on tiles can have that.
    Tall,
    /// More than 2^31 threads along x.
    Wide,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatMode {
    /// IEEE, but `a * b + c` may fuse.
    #[default]
    Standard,
    Strict,
    Fast,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub ty: ScalarType,
    /// A size or an offset, which is never negative.
    pub is_size: bool,
    /// A power of two that divides it in every launch of this code.
    pub multiple_of: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub layout: Layout,
    pub space: Space,
    /// Of element 0. No access may assume more.
    pub alignment: Alignment,
    pub is_written: bool,
    /// It is a view of the shared memory that tiles use. All such views start at one address.
    pub is_overlay: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    Vector,
    /// With its number of elements.
    Shared(u32),
    Local(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub ty: ScalarType,
    pub mutable: bool,
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stmt {
    Let(VarId, Expr),
    Assign(VarId, Expr),
    Store(Place, Expr),
    /// Declares `old`.
    Atomic {
        old: VarId,
        operation: Atomic,
        place: Place,
        operands: Vec<Expr>,
    },
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    /// `header` runs before each test of `condition`; its variables are in scope in the rest.
    While {
        header: Block,
        condition: Expr,
        /// Proved: it ends within this many trips.
        most_trips: Option<u32>,
        body: Block,
    },
    For(For),
    Barrier(SiteId),
    /// Declares its result. The lanes that take part are those of the warp that are running this statement.
    Warp(VarId, Warp),
    /// A statement in C.
    Native(Vec<Piece>),
    Fence {
        whole_device: bool,
    },
    Return,
    /// Unless it holds, reports `details` and ends the thread. Any after the second are an element of a skeleton's
    /// result: its index, or its row and column.
    Check {
        holds: Expr,
        site: SiteId,
        details: Vec<Expr>,
    },
    /// Only in watched code. The accesses and barriers that follow are this mark's; with no id, they are not watched.
    Mark {
        id: Option<MarkId>,
        /// Of a branch.
        condition: Option<Expr>,
    },
    /// An operation on tiles. Its site says where it was written.
    Tile(SiteId, Box<TileOp>),
    /// Only the expansion of tiles makes these. Its pieces are its operands.
    Ptx(Ptx, Vec<Piece>),
    /// Only the passes of `Pipeline::compile` make these.
    Hardened(Hardened),
}

/// Its operands load nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Warp {
    Ballot(Expr),
    /// A bit for each lane whose `int32` has the same low byte. The bit of a lane that takes no part is unspecified.
    MatchByte(Expr),
    /// Of 32 or 64 bits. What comes from a lane that takes no part is unspecified.
    Shuffle {
        value: Expr,
        source: Expr,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    /// A variable or a parameter.
    Value(Expr),
    /// A variable that the text may set.
    Mutable(Expr),
    /// To the start of a vector or array, which the text may write to.
    Pointer(Place),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unroll {
    Fully,
    By(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Hardened {
    /// Records a site's number, two details and an element, and raises the stop flag.
    Fault([Expr; 4]),
    /// This much work has been done since the loop last passed here. None is left when `harden` ends.
    Poll(Expr),
    /// Declares `any`: whether `wish` holds in any thread of the warp, or of the block, for which it is a barrier.
    Vote {
        any: VarId,
        wish: Expr,
        whole_block: bool,
    },
    /// An `if` that `Leave` can jump out of.
    Guarded {
        condition: Expr,
        body: Block,
    },
    Leave,
    Break,
    /// Now and then drops the cached stop flag, which the blocks that start later would otherwise go on reading.
    Refresh,
}

/// The bounds are inclusive and the step is positive. They do not change while the loop runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct For {
    pub counter: VarId,
    pub first: Expr,
    pub last: Expr,
    pub step: Expr,
    pub downward: bool,
    /// Proved: at most this many trips, and the counter can step past `last` without wrapping.
    pub most_trips: Option<u32>,
    pub unroll: Option<Unroll>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Atomic {
    Add,
    Sub,
    Min,
    Max,
    Exchange,
    And,
    Or,
    Xor,
    /// Its operand only gives the type.
    Load,
    /// Its `old` means nothing.
    Store,
    /// Takes the expected value, then the new one.
    CompareExchange,
}

impl Buffer {
    /// A buffer that nothing writes yet, aligned only as its elements need.
    pub fn new(name: &str, layout: Layout, space: Space) -> Buffer {
        let alignment = Alignment::of_elements(&layout);
        Buffer { name: name.into(), alignment, layout, space, is_written: false, is_overlay: false }
    }

    /// Of an array; a vector's size comes with each launch.
    pub fn array_bytes(&self) -> u64 {
        match self.space {
            Space::Vector => 0,
            Space::Shared(length) | Space::Local(length) => u64::from(length) * self.layout.size() as u64,
        }
    }
}

impl Kernel {
    /// A kernel that does nothing.
    pub fn new(name: &str, block: [u32; 3], grid: GridForm, floats: FloatMode) -> Kernel {
        Kernel {
            name: name.into(),
            block,
            grid,
            floats,
            distinct_vectors: true,
            params: vec![],
            buffers: vec![],
            variables: vec![],
            tiles: vec![],
            overrides: Overrides::default(),
            tensor_maps: vec![],
            least_blocks: None,
            body: vec![],
        }
    }

    pub fn declare(&mut self, name: &str, ty: ScalarType, mutable: bool) -> VarId {
        self.variables.push(Variable { name: name.into(), ty, mutable });
        VarId(self.variables.len() - 1)
    }

    pub fn read(&self, variable: VarId) -> Expr {
        Expr { ty: self[variable].ty, kind: ExprKind::Var(variable) }
    }

    pub fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    /// A thread's place in its block, with x running fastest.
    pub fn thread_rank(&self) -> Expr {
        let axes = (0..3).rev().filter(|axis| self.block[*axis] > 1);
        axes.fold(Expr::integer(ScalarType::I32, 0), |outer, axis| {
            let start = Expr::proved(Op::Mul, outer, Expr::integer(ScalarType::I32, self.block[axis].into()));
            Expr::proved(Op::Add, start, Expr::position(Position::Thread, axis))
        })
    }

    pub fn has_native_code(&self) -> bool {
        Effects::of(&self.body).contains(Effects::OPAQUE)
    }

    /// Whether the C compiler is asked to unroll some loop fully, which lets it merge accesses to neighbouring elements.
    pub fn has_unrolled_loop(&self) -> bool {
        any_statement(&self.body, &mut |stmt| matches!(stmt, Stmt::For(For { unroll: Some(Unroll::Fully), .. })))
    }

    /// With each array on a 16-byte boundary.
    pub fn shared_bytes(&self) -> u64 {
        let own = self.buffers.iter().filter(|buffer| matches!(buffer.space, Space::Shared(_)) && !buffer.is_overlay);
        self.overlay_bytes() + own.map(|buffer| buffer.array_bytes().next_multiple_of(16)).sum::<u64>()
    }

    /// Of all the threads in a block.
    pub fn local_bytes(&self) -> u64 {
        let arrays = self.buffers.iter().filter(|buffer| matches!(buffer.space, Space::Local(_)));
        arrays.map(Buffer::array_bytes).sum::<u64>() * u64::from(self.threads_per_block())
    }

    pub fn overlay_bytes(&self) -> u64 {
        let overlays = self.buffers.iter().filter(|buffer| buffer.is_overlay);
        overlays.map(|buffer| buffer.array_bytes().next_multiple_of(16)).max().unwrap_or(0)
    }

    pub fn uses_type(&self, ty: ScalarType) -> bool {
        let mut found = self.buffers.iter().any(|buffer| buffer.layout.fields().iter().any(|field| field.ty == ty));
        found |= self.tiles.iter().any(|tile| tile.ty == ty);
        each_statement(&self.body, &mut |stmt| {
            found |= stmt.exprs().iter().any(|expr| expr.any(&mut |part| part.ty == ty));
        });
        found
    }
}

impl Stmt {
    pub fn when(condition: Expr, then: Block) -> Stmt {
        Stmt::If { condition, then, otherwise: vec![] }
    }

    pub fn repeat(header: Block, condition: Expr, body: Block) -> Stmt {
        Stmt::While { header, condition, most_trips: None, body }
    }
}
