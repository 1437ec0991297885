//! The rows of the table for host code, and for the library's own use.

use super::Action::{Convert, Device, Host, Library, Skeleton, SkeletonStep as Step};
use super::table::row;
use super::{Action, Constant, DeviceAction as D, HostAction as H, Plot as P, Section, SkeletonStep as S};
use crate::scalar::Op;

#[rustfmt::skip]
pub const LAUNCHING: Section = Section { title: "Launching (host only)", builtins: &[
    row("run", "'kernel -> unit", Host(H::Run), "`run k a b …` queues a launch of `k`.")
        .with(&[("threads", "extent"), ("over", "data vector"), ("grid", "extent2"), ("block", "extent3"), ("shared", "index")]),
    row("flush", "unit -> unit", Host(H::Flush), "Waits for every queued launch, or for those of one queue.")
        .with(&[("queue", "int32")]),
] };

#[rustfmt::skip]
pub const VECTORS: Section = Section { title: "Making and changing vectors (host only)", builtins: &[
    row("zeros", "index -> data vector", Host(H::Zeros), "A vector of zeros; `float32` unless its use says otherwise."),
    row("zeros2", "index -> index2 -> data vector", Host(H::Zeros), "`zeros2 rows cols`: a matrix of zeros."),
    row("make", "index -> data -> data vector", Skeleton, "`make n x`: `n` copies of `x`."),
    row("iota", "index -> integer vector", Skeleton, "0, 1, … n - 1."),
    row("init", "index -> (index2 -> data) -> data vector", Skeleton, "`init n f`: element `i` is `f i`, computed on the device."),
    row("init2", "index -> index2 -> (int32 -> int32 -> data) -> data vector", Skeleton, "`init2 rows cols f`: an element is `f row col`."),
    row("linspace", "real -> real -> index -> real vector", Skeleton, "`linspace a b n`: `n` evenly spaced values from `a` to `b`."),
    row("random", "index -> real vector", Skeleton, "Uniform in [0, 1), the same on every device. With no seed each call differs.")
        .with(&[("seed", "index2")]),
    row("random_normal", "index -> real vector", Skeleton, "As `random`, with mean 0 and variance 1.")
        .with(&[("seed", "index2")]),
    row("copy", "data vector -> data vector", Skeleton, "A new vector with the same elements and shape."),
    row("fill", "data vector -> data -> unit", Skeleton, "Sets every element."),
    row("blit", "data vector -> data vector -> unit", Skeleton, "`blit src dst` copies between vectors of one length."),
    row("swap", "data vector -> data vector -> unit", Host(H::Swap), "Exchanges the contents of two vectors of one length, with no copy."),
    row("sub", "data vector -> index -> index2 -> data vector", Host(H::Sub), "`sub v start len`: a part of `v`, sharing its memory."),
    row("reshape", "index -> index2 -> data vector -> data vector", Host(H::Reshape), "`reshape rows cols v`: `v` as a matrix, sharing its memory."),
] };

#[rustfmt::skip]
pub const SKELETONS: Section = Section { title: "Skeletons (host only)", builtins: &[
    row("map", "(data -> data2) -> data vector -> data2 vector", Skeleton, "`map f v`: a new vector of `v`'s shape, whose element `i` is `f v.(i)`."),
    row("mapi", "(index -> data -> data2) -> data vector -> data2 vector", Skeleton, "As `map`, with `f i v.(i)`."),
    row("mapi2", "(int32 -> int32 -> data -> data2) -> data vector -> data2 vector", Skeleton, "As `map`, with `f row col m.(row, col)`."),
    row("map2", "(data -> data2 -> data3) -> data vector -> data2 vector -> data3 vector", Skeleton, "As `map`, with `f a.(i) b.(i)`. The lengths must be equal."),
    row("zip", "(data -> data2 -> data3) -> data vector -> data2 vector -> data3 vector", Skeleton, "The same as `map2`."),
    row("map3", "(data -> data2 -> data3 -> data4) -> data vector -> data2 vector -> data3 vector -> data4 vector", Skeleton, "As `map2`, for three vectors."),
    row("reduce", "(data -> data -> data) -> data -> data vector -> data", Skeleton, "`reduce f start v` folds `start` and the elements in order. `f` must be associative."),
    row("scan", "(data -> data -> data) -> data -> data vector -> data vector", Skeleton, "As `reduce`, and element `i` is the fold up to and with `v.(i)`."),
    row("sum", "number vector -> number", Skeleton, "Adds as a tree, in the same order on every device."),
    row("dot", "number vector -> number vector -> number", Skeleton, "The sum of the products."),
    row("minimum", "number vector -> number", Skeleton, "The least element. NaN is ignored unless all are; no element is an error."),
    row("maximum", "number vector -> number", Skeleton, "As `minimum`, for the greatest."),
    row("argmin", "number vector -> index", Skeleton, "The index of the first element that is the `minimum`."),
    row("argmax", "number vector -> index", Skeleton, "The index of the first element that is the `maximum`."),
    row("reduce_rows", "(data -> data -> data) -> data -> data vector -> data vector", Skeleton, "`reduce` for each of a matrix's rows."),
    row("reduce_cols", "(data -> data -> data) -> data -> data vector -> data vector", Skeleton, "`reduce` for each of a matrix's columns."),
    row("filter", "(data -> bool) -> data vector -> data vector", Skeleton, "The elements for which the function holds, in order."),
    row("gather", "index vector -> data vector -> data vector", Skeleton, "`gather idx v`: element `i` is `v.(idx.(i))`."),
    row("scatter", "index vector -> data vector -> unit", Skeleton, "`scatter idx v ~into:w` sets `w.(idx.(i))` to `v.(i)`. Among equal indices any one wins.")
        .with(&[("into", "data vector")]),
    row("sort", "number vector -> number vector", Skeleton, "In rising order, with NaN last."),
    row("sort_by_key", "number vector -> data vector -> data vector", Skeleton, "`sort_by_key keys v`: `v`'s elements in the order of their keys. Equal keys keep their order."),
    row("histogram", "number vector -> index vector", Skeleton, "Counts in equal bins, with NumPy's edges. By default 10 bins run from the least element to the greatest.")
        .with(&[("bins", "index2"), ("range", "bound * bound")]),
    row("stencil", "((int32 -> data) -> data2) -> data vector -> data2 vector", Skeleton, "`stencil (fun at -> at (-1) +. at 1) v`: `at d` is the element `d` places on. The radius is 1 and the edge `Clamp` by default; `Wrap` and `Pad x` are the others.")
        .with(&[("radius", "int32"), ("edge", "int32 * data")]),
    row("stencil2", "((int32 -> int32 -> data) -> data2) -> data vector -> data2 vector", Skeleton, "As `stencil`, on a matrix, with `at down across`.")
        .with(&[("radius", "int32"), ("edge", "int32 * data")]),
    row("transpose", "data vector -> data vector", Skeleton, "A matrix with its rows as columns."),
    row("map_pairs", "(data -> data2 -> data3) -> data vector -> data2 vector -> data3 vector", Skeleton, "`map_pairs f a b`: the matrix of `f a.(row) b.(col)`."),
    row("map_pairs_reduce", "(data -> data2 -> data3) -> (data3 -> data3 -> data3) -> data3 -> data vector -> data2 vector -> data3 vector", Skeleton, "`map_pairs_reduce f g start a b`: `reduce_rows g start (map_pairs f a b)`."),
] };

#[rustfmt::skip]
pub const SHOWING: Section = Section { title: "Testing, showing and files (host only)", builtins: &[
    row("assert_close", "data vector -> data vector -> unit", Host(H::AssertClose), "`assert_close got want` needs abs (got - want) <= atol + rtol * abs want; by default 1e-6 and 1e-5.")
        .with(&[("rtol", "real"), ("atol", "real2")]),
    row("print", "'a -> unit", Host(H::Print), "Prints a value; a vector's elements go one to a line."),
    row("load", "string -> data vector", Host(H::Load), "Reads a .npy, .csv, .png or .jpg file. The labels are for CSV.")
        .with(&[("column", "string"), ("columns", "'names"), ("separator", "string"), ("decimal", "string"), ("skip", "index")]),
    row("save", "string -> data vector -> unit", Host(H::Save), "Writes a .npy, .csv or .png file; on failure the old file is whole."),
] };

const SCALE: &[(&str, &str)] = &[("range", "bound * bound"), ("cmap", "string")];

#[rustfmt::skip]
pub const PLOTS: Section = Section { title: "Plots (host only)", builtins: &[
    row("plot", "data vector -> unit", Host(H::Plot(P::Any)),
        "Draws a line, or an image if the vector has a shape. Every plot takes `~title`, `~xlabel`, `~ylabel`, `~label`, `~log` and `~overlay`.")
        .with(SCALE),
    row("Plot.line", "data vector -> unit", Host(H::Plot(P::Line)), "The elements against their indices, or against `~x`.")
        .with(&[("x", "number vector"), ("range", "bound * bound")]),
    row("Plot.scatter", "number vector -> number2 vector -> unit", Host(H::Plot(P::Scatter)), "`Plot.scatter xs ys`: points, or their density if there are many.")
        .with(&[("color", "number3 vector"), ("range", "bound * bound"), ("cmap", "string")]),
    row("Plot.hist", "number vector -> unit", Host(H::Plot(P::Histogram)), "Counts in equal bins, 50 by default.")
        .with(&[("bins", "index"), ("range", "bound * bound")]),
    row("Plot.image", "data vector -> unit", Host(H::Plot(P::Image)), "A matrix of numbers with a colour bar, or one of `rgba`.")
        .with(SCALE),
    row("Plot.frame", "data vector -> unit", Host(H::Plot(P::Frame)), "As `plot`. A cell's frames show in one place, and end as an animation.")
        .with(SCALE),
] };

/// A vector's sizes are its length, rows and columns; the last two are -1 if it has no shape.
#[rustfmt::skip]
pub const INTERNAL: Section = Section { title: "For the library", builtins: &[
    row("convert", "number -> number2", Convert, ""),
    row("constant_zero", "number", Action::Constant(Constant::Integer(0)), ""),
    row("constant_one", "number", Action::Constant(Constant::Integer(1)), ""),
    row("constant_minus_one", "number", Action::Constant(Constant::Integer(-1)), ""),
    row("ignored_by_min", "number", Action::Constant(Constant::IgnoredByMin), ""),
    row("ignored_by_max", "number", Action::Constant(Constant::IgnoredByMax), ""),
    row("blank", "data", Action::Blank, ""),
    row("is_scalar", "data -> bool", Action::IsScalar, ""),
    row("is_below", "index -> index -> bool", Action::Op(Op::Below), ""),
    row("atomic_increment", "word buffer -> index -> word", Library, ""),
    row("atomic_decrement", "word buffer -> index -> word", Library, ""),
    row("thread_rank", "int32", Device(D::Rank), ""),
    row("together", "bool", Device(D::Together), ""),
    row("exchange", "data -> int32 -> data", Device(D::Shuffle), ""),
    row("match_byte", "int32 -> int32", Device(D::MatchByte), ""),
    row("require_index", "string -> data vector -> index -> unit", Device(D::RequireIndex), ""),
    row("require_near", "int32 -> int32 -> unit", Device(D::RequireNear), ""),
    row("vector_sizes", "index -> int64 * int64 * int64", Step(S::VectorSizes), ""),
    row("matrix_sizes", "index -> index2 -> int64 * int64 * int64", Step(S::VectorSizes), ""),
    row("sizes_of", "data vector -> int64 * int64 * int64", Step(S::SizesOf), ""),
    row("common_sizes", "int64 * int64 * int64 -> int64 * int64 * int64 -> int64 * int64 * int64", Step(S::CommonSizes), ""),
    row("allocate", "int64 * int64 * int64 -> data vector", Step(S::Allocate), ""),
    row("allocate_result", "unit -> data vector", Step(S::AllocateResult), ""),
    row("truncate", "data vector -> int64 -> data vector", Step(S::Truncate), ""),
    row("overlaps", "data vector -> data2 vector -> bool", Step(S::Overlaps), ""),
    row("name_of", "data vector -> string", Step(S::NameOf), ""),
    row("delay", "int64 * int64 * int64 -> (int64 -> data) -> (unit -> data vector) -> data vector", Step(S::Delay), ""),
    row("is_fusable", "data vector -> bool", Step(S::IsFusable), ""),
    row("take_recipe", "data vector -> (int64 -> data)", Step(S::TakeRecipe), ""),
    row("compute", "data vector -> unit", Step(S::Compute), ""),
    row("compute_all", "unit -> unit", Step(S::ComputeAll), ""),
    row("is_impure", "kernel (data) -> data -> bool", Step(S::IsImpure), ""),
    row("launch", "int64 -> extent -> kernel (unit) -> unit", Step(S::Launch { streams: false }), ""),
    row("sweep", "int64 -> extent -> kernel (unit) -> unit", Step(S::Launch { streams: true }), ""),
    row("in_stage", "string -> (unit -> 'a) -> 'a", Step(S::InStage), ""),
    row("device_traits", "bool * bool * bool", Step(S::DeviceTraits), ""),
    row("next_seed", "int64", Step(S::NextSeed), ""),
    row("require", "bool -> string -> unit", Step(S::Require), ""),
    row("require_at_most", "int64 -> integer -> int64 -> string -> unit", Step(S::RequireAtMost), ""),
    row("bin_edges", "int64 -> float64 * float64 -> bool -> number vector * (number * number * int32) * (bool * float32 * float32)", Step(S::BinEdges), ""),
] };
