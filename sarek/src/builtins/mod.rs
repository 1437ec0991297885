//! The built-ins. One table gives each its name, type, meaning and help.

mod aliases;
mod host_table;
mod list_table;
mod table;
mod tile_table;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use aliases::{Spelling, is_any_module, is_module, members, spelled};
pub use table::SECTIONS;

use crate::ir::tiles::Folding;
use crate::ir::{Atomic, Position};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::sizes::Measure;
use crate::types::Type;
use crate::{Scalar, ScalarType};

/// The modules whose members have rows of their own.
pub const OWN_MODULES: [&str; 4] = ["List", "Plot", "String", "Tile"];

/// The built-ins that are written in Sarek.
pub const LIBRARY: &str = concat!(
    include_str!("library/basics.sarek"),
    include_str!("library/lists.sarek"),
    include_str!("library/random.sarek"),
    include_str!("library/warps.sarek"),
    include_str!("library/devices.sarek"),
    include_str!("library/indices.sarek"),
    include_str!("library/windows.sarek"),
    include_str!("library/storing.sarek"),
    include_str!("library/ranks.sarek"),
    include_str!("library/vectors.sarek"),
    include_str!("library/slices.sarek"),
    include_str!("library/permute.sarek"),
    include_str!("library/folds.sarek"),
    include_str!("library/lanes.sarek"),
    include_str!("library/reduce.sarek"),
    include_str!("library/spread.sarek"),
    include_str!("library/totals.sarek"),
    include_str!("library/ordered.sarek"),
    include_str!("library/rows.sarek"),
    include_str!("library/sums.sarek"),
    include_str!("library/scan.sarek"),
    include_str!("library/filter.sarek"),
    include_str!("library/histogram.sarek"),
    include_str!("library/digits.sarek"),
    include_str!("library/sort.sarek"),
    include_str!("library/lines.sarek"),
    include_str!("library/groups.sarek"),
    include_str!("library/places.sarek"),
    include_str!("library/statistics.sarek"),
    include_str!("library/butterflies.sarek"),
    include_str!("library/fft.sarek"),
    include_str!("library/rims.sarek"),
    include_str!("library/stencils.sarek"),
    include_str!("library/volumes.sarek"),
    include_str!("library/row_products.sarek"),
    include_str!("library/matmul.sarek"),
    include_str!("library/loops.sarek"),
    include_str!("library/peaks.sarek"),
    include_str!("library/plots.sarek"),
);

#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// A type in which a class's name, with or without a digit after it, is a variable of that class.
    /// `buffer` is a vector or an array.
    pub signature: &'static str,
    /// Optional arguments, with their types.
    pub labels: &'static [(&'static str, &'static str)],
    pub action: Action,
    pub attributes: &'static [Attribute],
    /// Empty for those that only the library and aliases may use.
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derivation {
    /// Narrow numbers widen.
    TileProduct,
    /// Narrow integers widen, and floats keep their type.
    Product,
    /// Integers give `float64`, and floats keep their type.
    Average,
}

/// Something that the compiler must know of a built-in, and cannot tell from its action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attribute {
    /// It is an atomic operation that the library defines. Its result may be dropped, and its index is the caller's.
    Atomic,
    /// A wider type would change its meaning, so no conversion widens it.
    KeepsWidth,
    /// Its second argument is a function that takes an index for each of the sizes in its first.
    IndexedByExtent,
    /// Its result's type follows from that of its operands.
    Derived(Derivation),
    /// It reads each element of its vectors only for the same place of its result, or for the same row.
    KeepsPlaces,
    /// Its function is given each element's row, and its definition finds out what that is used for.
    KnowsItsRow,
    /// It folds a whole vector, and can store a delayed one in passing.
    FoldsWhole,
    /// It folds rows, and sees to it that a delayed matrix is not computed more often than pays.
    FoldsRows,
    /// Its recipe checks indices that come from a vector.
    ChecksIndices,
}

pub struct Section {
    pub title: &'static str,
    pub builtins: &'static [Builtin],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Op(Op),
    /// `=` and `<>`, which look inside tuples.
    Equal(bool),
    /// To the type of the result.
    Convert,
    Reinterpret,
    Constant(Constant),
    Measure(Measure),
    Dim,
    Assert,
    Printf,
    /// The value of its type whose scalars are all zero.
    Blank,
    Fact(TypeFact),
    Specialise,
    /// Gives its second argument. A check that fails in that names the element whose index, or row and column, is the first.
    ForElement,
    /// Defined in `library/`.
    Library,
    /// Host code in `library/`. Its definition takes its own labels first, each as a pair: whether it was given, and its value.
    Skeleton,
    SkeletonStep(SkeletonStep),
    Device(DeviceAction),
    Tile(TileAction),
    Host(HostAction),
    Plain(PlainAction),
}

/// Host code on strings and lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlainAction {
    Join,
    Format,
    Written,
    Characters,
    Concatenate,
    Fail,
    /// Of any number of arguments.
    List,
    Link,
    Append,
    Length,
    Nth,
    Reverse,
    RequireLength,
    ToVector,
    OfVector,
}

/// A question about an argument's type. Its answer is a constant in each instance of generic code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypeFact {
    Size,
    ScalarCount,
    IsScalar,
    IsInteger,
    IsSigned,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Float(f64),
    Integer(i64),
    MaxInt,
    MinInt,
    /// The greatest float that is less than 1.
    BelowOne,
    /// NaN, or the far end of an integer type.
    IgnoredByMin,
    IgnoredByMax,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceAction {
    Position(Position, usize),
    GlobalId64,
    /// In the block, with x running fastest.
    Rank,
    Lane,
    Together,
    Ballot,
    Shuffle,
    MatchByte,
    MapWords,
    FromIndices,
    RequireIndex,
    RequireOnAxis,
    RequireNear,
    RequireKey,
    Shared,
    Local,
    Barrier,
    Fence {
        whole_device: bool,
    },
    Atomic(Atomic),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TileAction {
    Load,
    Store {
        adds: bool,
    },
    Make,
    Init,
    /// Of any number of tiles.
    Map,
    MapWithPlace,
    Fold(Folding),
    Reduce,
    Transpose,
    Product,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostAction {
    Run,
    Flush,
    Now,
    Zeros,
    Swap,
    Sub,
    Reshape,
    View,
    Part,
    AssertClose,
    Print,
    Plot(Plot),
    Load,
    Save,
    SavePlot,
    LoadNames,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plot {
    /// A line, or an image if there is a shape.
    Any,
    Line,
    Scatter,
    Histogram,
    Image,
    Frame,
    Bars,
}

/// What the library's host code asks of the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkeletonStep {
    VectorSizes,
    SizesOf,
    CommonSizes,
    Axes(AxesStep),
    Ranks(RanksStep),
    Allocate,
    AllocateResult,
    Truncate,
    WithSizes,
    Overlaps,
    NameOf,
    Delay(Offer),
    IsFusable(Offer),
    PeekRecipe,
    TakeRecipe,
    ShareRecipe,
    Twin,
    IsSame,
    MustKeep,
    Keep,
    TotalLater,
    JoinTotals,
    IsRecorded,
    HasBeenStored,
    KeepOwnRows,
    JoinFolds,
    PartFolds,
    Compute,
    ComputeAll,
    IsImpure,
    CanFail,
    Launch {
        /// It reads or writes each of its vectors once.
        streams: bool,
        /// Its threads may write to one place, and any of them may win. `--check` reports no race in it.
        races_by_design: bool,
    },
    InStage,
    DeviceTraits,
    TileTraits,
    IsAligned,
    NextSeed,
    Require,
    RequireAtMost,
    BinEdges,
    ExactTotal,
}

/// What a delayed vector's recipe is, and so which skeletons can fuse it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offer {
    /// A function from a flat index to an element.
    Elements,
    /// A function that loads a tile of a transposed matrix.
    Windows,
    /// A function that computes a product, and hands on each of its tiles.
    Product,
    /// The shape of a matrix, and a function that lets a block compute an element for each of its own rows of that.
    Rows,
    /// It is a fold of rows that is only put off.
    Nothing,
    /// It is a fold of a whole vector. If it can share a pass, it offers its length and its part of a kernel.
    Total,
}

/// The steps that check a skeleton's axes, and work out its result's sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AxesStep {
    Around,
    Reduced,
    Sliced,
    Joined,
    Gathered,
    Transposed,
    Permuted,
    PermutedAxis,
    Product,
}

/// The steps that work on each rank's part of a vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RanksStep {
    Count,
    OnEach,
    Split,
    Join { is_counted: bool },
    Total,
    Transpose,
    Deal,
    Discard,
}

/// The labels that say where work runs.
const PLACEMENT: &[(&str, &str)] = &[("device", "string"), ("queue", "int32")];
const OF_EVERY_PLOT: &[(&str, &str)] = &[
    ("title", "string"),
    ("xlabel", "string"),
    ("ylabel", "string"),
    ("label", "string"),
    ("log", "string"),
    ("overlay", "bool"),
    ("frame", "bool"),
    ("xrange", "bound4 * bound4"),
    ("yrange", "bound5 * bound5"),
    ("equal", "bool"),
    ("ink", "string"),
];

impl TypeFact {
    pub fn about(self, ty: &Type) -> Scalar {
        match self {
            TypeFact::Size => Scalar::integer(ScalarType::I32, Layout::of(ty).size() as i64),
            TypeFact::ScalarCount => Scalar::integer(ScalarType::I32, Layout::of(ty).fields().len() as i64),
            TypeFact::IsScalar => Scalar::bool(ty.scalar().is_some()),
            TypeFact::IsInteger => Scalar::bool(ty.scalar().is_some_and(ScalarType::is_integer)),
            TypeFact::IsSigned => Scalar::bool(ty.scalar().is_some_and(ScalarType::is_signed)),
        }
    }
}

impl Constant {
    pub fn at(self, ty: ScalarType) -> Scalar {
        match self {
            Constant::Float(value) => Scalar::float(ty, value),
            Constant::BelowOne => Scalar::below_one(ty),
            Constant::Integer(value) if ty.is_float() => Scalar::float(ty, value as f64),
            Constant::Integer(value) => Scalar::integer(ty, value),
            Constant::IgnoredByMin | Constant::IgnoredByMax if ty.is_float() => Scalar::float(ty, f64::NAN),
            Constant::MinInt | Constant::IgnoredByMax => Scalar::integer(ty, ty.bounds().0 as i64),
            Constant::MaxInt | Constant::IgnoredByMin => Scalar::integer(ty, ty.bounds().1 as i64),
        }
    }
}

impl Builtin {
    pub fn arity(&self) -> usize {
        let mut depth = 0;
        let outer_arrow = |c: &char| {
            depth += i32::from(*c == '(') - i32::from(*c == ')');
            depth == 0 && *c == '>'
        };
        self.signature.chars().filter(outer_arrow).count()
    }

    /// With those that every skeleton has, or every plot.
    pub fn all_labels(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let common = match self.action {
            Action::Skeleton | Action::Host(HostAction::Run) => PLACEMENT,
            Action::Host(HostAction::Plot(_)) => OF_EVERY_PLOT,
            _ => &[],
        };
        self.labels.iter().chain(common).copied()
    }

    /// What the library calls its definition.
    pub fn library_name(&self) -> String {
        self.name.to_lowercase().replace('.', "_")
    }

    /// Whether its first argument is a format, which says what the others are.
    pub fn takes_a_format(&self) -> bool {
        matches!(self.action, Action::Printf | Action::Plain(PlainAction::Format))
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.action, Action::Device(DeviceAction::Atomic(_))) || self.attributes.contains(&Attribute::Atomic)
    }

    pub fn is_internal(&self) -> bool {
        self.help.is_empty()
    }
}

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    SECTIONS.iter().flat_map(|section| section.builtins)
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    static BY_NAME: LazyLock<HashMap<&str, &Builtin>> = LazyLock::new(|| all().map(|b| (b.name, b)).collect());
    BY_NAME.get(name).copied()
}
