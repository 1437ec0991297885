//! The built-ins. One table gives each its name, type, meaning and help.

mod aliases;
mod host_table;
mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use aliases::{Spelling, is_module, members, spelled};
pub use table::SECTIONS;

use crate::ir::{Atomic, Position};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::types::Type;
use crate::{Scalar, ScalarType};

/// The built-ins that are written in Sarek.
pub const LIBRARY: &str = concat!(
    include_str!("library/basics.sarek"),
    include_str!("library/random.sarek"),
    include_str!("library/warps.sarek"),
    include_str!("library/vectors.sarek"),
    include_str!("library/tiles.sarek"),
    include_str!("library/reduce.sarek"),
    include_str!("library/scan.sarek"),
    include_str!("library/histogram.sarek"),
    include_str!("library/sort.sarek"),
    include_str!("library/neighbours.sarek"),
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
    /// Empty for those that only the library and aliases may use.
    pub help: &'static str,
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
    Assert,
    Printf,
    /// These three look only at a type.
    Blank,
    SizeOf,
    IsScalar,
    Specialise,
    /// Defined in `library/`.
    Library,
    /// Host code in `library/`. Its definition takes its own labels first, each as a pair: whether it was given, and its value.
    Skeleton,
    SkeletonStep(SkeletonStep),
    Device(DeviceAction),
    Host(HostAction),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Float(f64),
    Integer(i64),
    MaxInt,
    MinInt,
    /// NaN, or the far end of an integer type.
    IgnoredByMin,
    IgnoredByMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Length,
    Rows,
    Cols,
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
    RequireIndex,
    RequireNear,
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
pub enum HostAction {
    Run,
    Flush,
    Zeros,
    Swap,
    Sub,
    Reshape,
    AssertClose,
    Print,
    Plot(Plot),
    Load,
    Save,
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
}

/// What the library's host code asks of the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkeletonStep {
    VectorSizes,
    SizesOf,
    CommonSizes,
    Allocate,
    AllocateResult,
    Truncate,
    Overlaps,
    NameOf,
    Delay,
    IsFusable,
    TakeRecipe,
    Compute,
    ComputeAll,
    IsImpure,
    /// `streams`: it reads or writes each of its vectors once.
    Launch {
        streams: bool,
    },
    InStage,
    DeviceTraits,
    NextSeed,
    Require,
    RequireAtMost,
    BinEdges,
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
];

impl Action {
    /// For `SizeOf` and `IsScalar`.
    pub fn fact_about(self, ty: &Type) -> Scalar {
        match self {
            Action::SizeOf => Scalar::integer(ScalarType::I32, Layout::of(ty).size() as i64),
            _ => Scalar::bool(ty.scalar().is_some()),
        }
    }
}

impl Constant {
    pub fn at(self, ty: ScalarType) -> Scalar {
        match self {
            Constant::Float(value) => Scalar::float(ty, value),
            Constant::Integer(value) if ty.is_float() => Scalar::float(ty, value as f64),
            Constant::Integer(value) => Scalar::integer(ty, value),
            Constant::IgnoredByMin | Constant::IgnoredByMax if ty.is_float() => Scalar::float(ty, f64::NAN),
            Constant::MinInt | Constant::IgnoredByMax => Scalar::integer(ty, ty.bounds().0),
            Constant::MaxInt | Constant::IgnoredByMin => Scalar::integer(ty, ty.bounds().1),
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
