//! The rows of the table for host code, and for the library's own use.

use super::Action::{Convert, Device, Host, Library, Skeleton, SkeletonStep as Step};
use super::table::row;
use super::{
    Action, Attribute, AxesStep as A, Constant, Derivation, DeviceAction as D, HostAction as H, Offer, PlainAction,
    Plot as P, RanksStep as R, Section, SkeletonStep as S, TypeFact,
};
use crate::scalar::Op;

#[rustfmt::skip]
pub const LAUNCHING: Section = Section { title: "Launching (host only)", builtins: &[
    row("run", "'kernel -> unit", Host(H::Run), "`run k a b …` queues a launch of `k`.")
        .with(&[("threads", "extent"), ("over", "data vector"), ("grid", "extent2"), ("block", "extent3"), ("shared", "index"),
            ("tile", "int32 * int32"), ("warps", "int32"), ("stages", "int32")]),
    row("flush", "unit -> unit", Host(H::Flush), "Waits for every queued launch, or for those of one queue.")
        .with(&[("queue", "int32")]),
    row("now", "unit -> float64", Host(H::Now), "Waits for all the work so far, and gives the seconds since the notebook started."),
] };

#[rustfmt::skip]
pub const VECTORS: Section = Section { title: "Making and changing vectors (host only)", builtins: &[
    row("zeros", "extent -> data vector", Host(H::Zeros), "`zeros 8` or `zeros (2, 3, 4)`: a vector of zeros. They are `float32` unless their use says otherwise."),
    row("zeros2", "index -> index2 -> data vector", Host(H::Zeros), "`zeros2 rows cols`: a matrix of zeros."),
    row("make", "extent -> data -> data vector", Skeleton, "`make n x` or `make (2, 3) x`: every element is `x`."),
    row("iota", "index -> integer vector", Skeleton, "0, 1, … n - 1."),
    row("init", "extent -> (extent2 -> data) -> data vector", Skeleton, "`init n f`: element `i` is `f i`, computed on the device. With several sizes, `f` takes a tuple: `init (2, 3) (fun (r, c) -> …)`.")
        .marked(&[Attribute::IndexedByExtent]),
    row("init2", "index -> index2 -> (int32 -> int32 -> data) -> data vector", Skeleton, "`init2 rows cols f`: an element is `f row col`."),
    row("linspace", "real -> real -> index -> real vector", Skeleton, "`linspace a b n`: `n` evenly spaced values from `a` to `b`."),
    row("random", "extent -> real vector", Skeleton, "Uniform in [0, 1), the same on every device. With no seed each call differs.")
        .marked(&[Attribute::KeepsWidth])
        .with(&[("seed", "index2")]),
    row("random_normal", "extent -> real vector", Skeleton, "As `random`, with mean 0 and variance 1. It is independent of `random`, even with the same seed.")
        .marked(&[Attribute::KeepsWidth])
        .with(&[("seed", "index2")]),
    row("copy", "data vector -> data vector", Skeleton, "A new vector with the same elements and shape.")
        .marked(&[Attribute::KeepsPlaces]),
    row("fill", "data vector -> data -> unit", Skeleton, "Sets every element."),
    row("blit", "data vector -> data vector -> unit", Skeleton, "`blit src dst` copies the elements of `src` into `dst`. Their lengths and shapes must match, as for `map2`."),
    row("swap", "data vector -> data vector -> unit", Host(H::Swap), "Exchanges the contents of two vectors without copying. Their lengths and shapes must match, as for `map2`."),
    row("sub", "data vector -> index -> index2 -> data vector", Host(H::Sub), "`sub v start len`: a part of `v`, sharing its memory."),
    row("reshape", "index -> index2 -> data vector -> data vector", Host(H::Reshape), "`reshape rows cols v`: `v` as a matrix, sharing its memory."),
    row("view", "extent -> data vector -> data vector", Host(H::View), "`view (6, 4) v`: `v` with another shape, sharing its memory. One size may be -1, which stands for whatever fits."),
    row("part", "index -> data vector -> data vector", Host(H::Part), "`part i v`: what `v` has at index `i` of its first axis, sharing its memory."),
] };

const AXIS: &[(&str, &str)] = &[("axis", "int32")];

#[rustfmt::skip]
pub const SKELETONS: Section = Section { title: "Skeletons (host only)", builtins: &[
    row("map", "(data -> data2) -> data vector -> data2 vector", Skeleton, "`map f v`: a new vector of `v`'s shape, whose element `i` is `f v.(i)`.")
        .marked(&[Attribute::KeepsPlaces]),
    row("mapi", "(index -> data -> data2) -> data vector -> data2 vector", Skeleton, "As `map`, with `f i v.(i)`.")
        .marked(&[Attribute::KeepsPlaces]),
    row("mapi2", "(int32 -> int32 -> data -> data2) -> data vector -> data2 vector", Skeleton, "As `map`, with `f row col m.(row, col)`.")
        .marked(&[Attribute::KeepsPlaces, Attribute::KnowsItsRow]),
    row("map2", "(data -> data2 -> data3) -> data vector -> data2 vector -> data3 vector", Skeleton, "As `map`, with `f a.(i) b.(i)`. The lengths must be equal, and so must the shapes if both have one.")
        .marked(&[Attribute::KeepsPlaces]),
    row("zip", "(data -> data2 -> data3) -> data vector -> data2 vector -> data3 vector", Skeleton, "The same as `map2`.")
        .marked(&[Attribute::KeepsPlaces]),
    row("map3", "(data -> data2 -> data3 -> data4) -> data vector -> data2 vector -> data3 vector -> data4 vector", Skeleton, "As `map2`, for three vectors.")
        .marked(&[Attribute::KeepsPlaces]),
    row("reduce", "(data -> data -> data) -> data -> data vector -> data", Skeleton, "`reduce f start v` combines `start` and the elements, in order, into one value: `reduce (+) 0 v` adds them up. `f` must be associative.")
        .marked(&[Attribute::FoldsWhole]),
    row("scan", "(data -> data -> data) -> data -> data vector -> data vector", Skeleton, "`scan f start v` gives the running results of `reduce`: element `i` combines `start` and the elements up to and including `v.(i)`. With `~axis`, each line along that axis is scanned by itself.")
        .with(AXIS),
    row("sum", "number vector -> number", Skeleton, "Floats are added as a tree, in the same order on every device; 16-bit floats are added as `float32`. Integers give the exact total, or an error if their type cannot hold it.")
        .marked(&[Attribute::FoldsWhole]),
    row("dot", "number vector -> number vector -> number", Skeleton, "The sum of the products. For integers it is exact or an error, as `sum` is.")
        .marked(&[Attribute::FoldsWhole]),
    row("minimum", "number vector -> number", Skeleton, "The least element. NaNs are ignored unless every element is one. An empty vector is an error.")
        .marked(&[Attribute::FoldsWhole]),
    row("maximum", "number vector -> number", Skeleton, "As `minimum`, for the greatest.")
        .marked(&[Attribute::FoldsWhole]),
    row("argmin", "number vector -> index", Skeleton, "The index of the first element that is the `minimum`.")
        .marked(&[Attribute::FoldsWhole]),
    row("argmax", "number vector -> index", Skeleton, "The index of the first element that is the `maximum`.")
        .marked(&[Attribute::FoldsWhole]),
    row("reduce_rows", "(data -> data -> data) -> data -> data vector -> data vector", Skeleton, "`reduce` for each of a matrix's rows.")
        .marked(&[Attribute::KeepsPlaces, Attribute::FoldsRows]),
    row("reduce_cols", "(data -> data -> data) -> data -> data vector -> data vector", Skeleton, "`reduce` for each of a matrix's columns."),
    row("reduce_axis", "int32 -> (data -> data -> data) -> data -> data vector -> data vector", Skeleton, "`reduce_axis 1 f start v`: `reduce` for each line along axis 1. The result has the other axes."),
    row("reduce_by_key", "(data -> data -> data) -> data -> index -> index2 vector -> data vector -> data vector", Skeleton, "`reduce_by_key f start n keys v`: element `k` of the `n` is `reduce f start` of the elements of `v` whose key is `k`, in their order. It is quickest if the keys never fall."),
    row("argmin_rows", "number vector -> index vector", Skeleton, "`argmin` for each of a matrix's rows."),
    row("argmax_rows", "number vector -> index vector", Skeleton, "`argmax` for each of a matrix's rows."),
    row("filter", "(data -> bool) -> data vector -> data vector", Skeleton, "The elements for which the function holds, in order."),
    row("gather", "index vector -> data vector -> data vector", Skeleton, "`gather idx v`: element `i` is `v.(idx.(i))`. With `~axis`, the indices choose along that axis, so `gather ~axis:0 idx m` picks rows.")
        .marked(&[Attribute::ChecksIndices])
        .with(AXIS),
    row("scatter", "index vector -> data vector -> unit", Skeleton, "`scatter idx v ~into:w` sets `w.(idx.(i))` to `v.(i)`. If an index is repeated, any one of its values may be stored.")
        .with(&[("into", "data vector")]),
    row("sort", "number vector -> number vector", Skeleton, "In rising order, with NaN last. With `~axis`, each line along that axis is sorted by itself.")
        .with(AXIS),
    row("sort_by_key", "number vector -> data vector -> data vector", Skeleton, "`sort_by_key keys v`: `v`'s elements in the order of their keys. Equal keys keep their order."),
    row("histogram", "number vector -> index vector", Skeleton, "Counts the elements in bins of equal width, with the same edges as NumPy. By default 10 bins run from the least element to the greatest.")
        .with(&[("bins", "index2"), ("range", "bound * bound")]),
    row("stencil", "((int32 -> data) -> data2) -> data vector -> data2 vector", Skeleton, "`stencil (fun at -> at (-1) +. at 1) v` computes each element from its neighbours. `at d` is the element `d` places away, up to `~radius` (1 by default). `~edge` says what lies past the ends: `Clamp` (the default) repeats the end, `Wrap` wraps around, and `Pad x` gives `x`.")
        .with(&[("radius", "int32"), ("edge", "int32 * data")]),
    row("stencil2", "((int32 -> int32 -> data) -> data2) -> data vector -> data2 vector", Skeleton, "As `stencil`, on the last two axes. `at down across` is the element that many rows down and columns across.")
        .with(&[("radius", "int32"), ("edge", "int32 * data")]),
    row("stencil3", "((int32 -> int32 -> int32 -> data) -> data2) -> data vector -> data2 vector", Skeleton, "As `stencil`, on the last three axes. `at 1 0 0` is the next element along the first of them.")
        .with(&[("radius", "int32"), ("edge", "int32 * data")]),
    row("transpose", "data vector -> data vector", Skeleton, "Swaps the last two axes, so that a matrix's rows become its columns."),
    row("matmul", "number vector -> number vector -> number2 vector", Skeleton, "`matmul a b`: the matrix product along the last two axes, for each place along the leading ones. `b` may be a single matrix. The result has the operands' type, but integers of 8 or 16 bits give `int32`.")
        .marked(&[Attribute::Derived(Derivation::Product)]),
    row("fft", "complex32 vector -> complex32 vector", Skeleton, "The discrete Fourier transform along the last axis, which may have any length. It is not scaled, as in NumPy."),
    row("ifft", "complex32 vector -> complex32 vector", Skeleton, "The inverse of `fft`, which divides by the length."),
    row("permute", "extent -> data vector -> data vector", Skeleton, "`permute (0, 2, 1) v`: a new vector whose axes are those of `v`, in this order."),
    row("slice", "index -> index2 -> data vector -> data vector", Skeleton, "`slice start len v`: a new vector with `len` places of the first axis, or of `~axis`, from `start`.")
        .with(AXIS),
    row("concat", "data vector -> data vector -> data vector", Skeleton, "`concat a b`: a new vector in which `b` follows `a` along the first axis, or along `~axis`. Their other sizes must be equal.")
        .with(AXIS),
    row("map_pairs", "(data -> data2 -> data3) -> data vector -> data2 vector -> data3 vector", Skeleton, "`map_pairs f a b`: the matrix of `f a.(row) b.(col)`."),
    row("map_pairs_reduce", "(data -> data2 -> data3) -> (data3 -> data3 -> data3) -> data3 -> data vector -> data2 vector -> data3 vector", Skeleton, "`map_pairs_reduce f g start a b`: `reduce_rows g start (map_pairs f a b)`."),
] };

#[rustfmt::skip]
pub const STATISTICS: Section = Section { title: "Statistics and indices (host only)", builtins: &[
    row("mean", "number vector -> real", Skeleton, "The mean of the elements. It has their type, or is a `float64` if they are integers.")
        .marked(&[Attribute::Derived(Derivation::Average)]),
    row("variance", "number vector -> real", Skeleton, "The mean of the squared distances from the `mean`. With `~ddof:1`, their sum is divided by one less than the length.")
        .marked(&[Attribute::Derived(Derivation::Average)])
        .with(&[("ddof", "int32")]),
    row("quantile", "bound -> number vector -> real", Skeleton, "`quantile 0.5 v` is the median. A quantile between two elements is interpolated in a straight line. It is NaN if any element is.")
        .marked(&[Attribute::Derived(Derivation::Average)]),
    row("argsort", "number vector -> index vector", Skeleton, "The indices that put the elements in the order of `sort`. Equal elements keep their order. With `~axis`, they are indices along that axis.")
        .with(AXIS),
    row("unique", "number vector -> number vector", Skeleton, "Each value once, in rising order. All NaNs count as one."),
    row("bincount", "index -> integer vector -> index2 vector", Skeleton, "`bincount n v`: how often each of 0 to `n - 1` is in `v`. Any other element is an error."),
    row("indices_where", "(data -> bool) -> data vector -> index vector", Skeleton, "The indices of the elements for which the function holds, in order."),
    row("column", "index -> data vector -> data vector", Skeleton, "`column j m`: a new vector with what `m` has at index `j` of its last axis."),
] };

#[rustfmt::skip]
pub const SHOWING: Section = Section { title: "Testing, showing and files (host only)", builtins: &[
    row("assert_close", "data vector -> data vector -> unit", Host(H::AssertClose), "`assert_close got want` is an error unless each element has `abs (got - want) <= atol + rtol * abs want`. By default `atol` is 1e-6. `rtol` is 1e-5, or 0.002 for `float16` and 0.016 for `bfloat16`.")
        .with(&[("rtol", "bound"), ("atol", "bound2")]),
    row("print", "'a -> unit", Host(H::Print), "Prints a value; a vector's elements go one to a line."),
    row("load", "string -> data vector", Host(H::Load), "Reads a .npy, .npz, .safetensors, .parquet, .arrow, .png or .jpg file, or a table in text such as CSV. `~name` picks an array in a .npz or .safetensors file. The other labels are for tables.")
        .with(&[("name", "string"), ("column", "string"), ("columns", "'names"), ("codes", "string list"), ("separator", "string"), ("decimal", "string"), ("skip", "index"), ("footer", "index"),
            ("comment", "string"), ("header", "bool"), ("units", "bool"), ("totals", "bool"), ("quotes", "bool")]),
    row("load_names", "string -> string list", Host(H::LoadNames), "`load_names \"t.csv\" ~column:\"city\"`: the distinct values of a table's column of text, in order. `load` with `~codes` then gives each row's place in that list.")
        .with(&[("column", "string"), ("columns", "'names"), ("separator", "string"), ("decimal", "string"), ("skip", "index"), ("footer", "index"),
            ("comment", "string"), ("header", "bool"), ("units", "bool"), ("totals", "bool"), ("quotes", "bool")]),
    row("save", "string -> data vector -> unit", Host(H::Save), "Writes a .npy, .npz, .safetensors, .parquet, .arrow, .csv, .tsv or .png file. `~name` adds or replaces one array in a .npz or .safetensors file. If saving fails, an existing file is left as it was.")
        .with(&[("name", "string")]),
] };

const RANGE: (&str, &str) = ("range", "bound * bound");
const COLOUR_MAP: (&str, &str) = ("cmap", "string");
const EXTENT: (&str, &str) = ("extent", "bound2 * bound2 * bound2 * bound2");
const DASH: (&str, &str) = ("dash", "bool");
const BAND: (&str, &str) = ("band", "number2 vector * number3 vector");
const OF_LINES_AND_IMAGES: &[(&str, &str)] = &[RANGE, COLOUR_MAP, EXTENT, DASH, BAND];

#[rustfmt::skip]
pub const PLOTS: Section = Section { title: "Plots (host only)", builtins: &[
    row("plot", "data vector -> unit", Host(H::Plot(P::Any)),
        "Draws a flat vector as a line, a matrix as an image, and a vector of more axes as slices side by side. Every plot takes `~title`, `~xlabel`, `~ylabel`, `~label`, `~log`, `~overlay`, `~frame`, `~xrange`, `~yrange`, `~equal` and `~ink`.")
        .with(OF_LINES_AND_IMAGES),
    row("Plot.line", "data vector -> unit", Host(H::Plot(P::Line)), "The elements against their indices, or against `~x`.")
        .with(&[("x", "number vector"), RANGE, DASH, BAND]),
    row("Plot.scatter", "number vector -> number2 vector -> unit", Host(H::Plot(P::Scatter)), "`Plot.scatter xs ys`: points, or their density if there are many.")
        .with(&[("color", "number3 vector"), RANGE, COLOUR_MAP]),
    row("Plot.hist", "number vector -> unit", Host(H::Plot(P::Histogram)), "Counts in equal bins, 50 by default.")
        .with(&[("bins", "index"), RANGE]),
    row("Plot.bar", "number vector -> unit", Host(H::Plot(P::Bars)), "A bar for each element, with `~names` under them. Overlaid bars stand side by side.")
        .with(&[("names", "string list")]),
    row("Plot.image", "data vector -> unit", Host(H::Plot(P::Image)), "A matrix of numbers with a colour bar, or one of `rgba`. With more axes, its slices side by side.")
        .with(&[RANGE, COLOUR_MAP, EXTENT]),
    row("Plot.frame", "data vector -> unit", Host(H::Plot(P::Frame)), "As `plot`. Each frame replaces the one before, and when the cell ends they become an animation.")
        .with(OF_LINES_AND_IMAGES),
    row("Plot.save", "string -> unit", Host(H::SavePlot), "Writes the last plot to a .png, .svg or .pdf file. `~size` is its width and height.")
        .with(&[("size", "int32 * int32")]),
] };

/// The type `sizes` is seven `int64`s: a vector's length, and then six axes, of which the leading ones are -1 if absent.
#[rustfmt::skip]
pub const INTERNAL: Section = Section { title: "For the library", builtins: &[
    row("list_of", "'a list", Action::Plain(PlainAction::List), ""),
    row("require_list_of", "int32 -> unit", Action::Plain(PlainAction::RequireLength), ""),
    row("convert", "number -> number2", Convert, ""),
    row("constant_zero", "number", Action::Constant(Constant::Integer(0)), ""),
    row("constant_one", "number", Action::Constant(Constant::Integer(1)), ""),
    row("constant_minus_one", "number", Action::Constant(Constant::Integer(-1)), ""),
    row("ignored_by_min", "number", Action::Constant(Constant::IgnoredByMin), ""),
    row("ignored_by_max", "number", Action::Constant(Constant::IgnoredByMax), ""),
    row("below_one", "real", Action::Constant(Constant::BelowOne), ""),
    row("scalars_in", "data -> int32", Action::Fact(TypeFact::ScalarCount), ""),
    row("blank", "data", Action::Blank, ""),
    row("for_element", "data2 -> data -> data", Action::ForElement, ""),
    row("is_scalar", "data -> bool", Action::Fact(TypeFact::IsScalar), ""),
    row("is_integer", "number -> bool", Action::Fact(TypeFact::IsInteger), ""),
    row("is_signed", "number -> bool", Action::Fact(TypeFact::IsSigned), ""),
    row("is_below", "index -> index -> bool", Action::Op(Op::Below), ""),
    row("atomic_increment", "number buffer -> index -> number", Library, "").marked(&[Attribute::Atomic]),
    row("atomic_decrement", "number buffer -> index -> number", Library, "").marked(&[Attribute::Atomic]),
    row("thread_rank", "int32", Device(D::Rank), ""),
    row("together", "bool", Device(D::Together), ""),
    row("exchange", "data -> int32 -> data", Device(D::Shuffle), ""),
    row("match_byte", "int32 -> int32", Device(D::MatchByte), ""),
    row("require_index", "string -> data vector -> index -> unit", Device(D::RequireIndex), ""),
    row("require_on_axis", "string -> int32 -> int64 -> index -> unit", Device(D::RequireOnAxis), ""),
    row("from_indices", "int64 * int64 * int64 * int64 * int64 * int64 -> extent", Device(D::FromIndices), ""),
    row("require_near", "int32 -> int32 -> unit", Device(D::RequireNear), ""),
    row("require_key", "int64 -> int64 -> unit", Device(D::RequireKey), ""),
    row("vector_sizes", "extent -> sizes", Step(S::VectorSizes), ""),
    row("sizes_of", "data vector -> sizes", Step(S::SizesOf), ""),
    row("common_sizes", "sizes -> sizes -> sizes", Step(S::CommonSizes), ""),
    row("around_axis", "int32 -> data vector -> int32 * (int64 * int64 * int64)", Step(S::Axes(A::Around)), ""),
    row("reduced_sizes", "int32 -> data vector -> sizes", Step(S::Axes(A::Reduced)), ""),
    row("sliced_sizes", "int32 -> data vector -> index -> index2 -> sizes", Step(S::Axes(A::Sliced)), ""),
    row("joined_sizes", "int32 -> data vector -> data vector -> sizes", Step(S::Axes(A::Joined)), ""),
    row("gathered_sizes", "int32 -> data vector -> index vector -> sizes", Step(S::Axes(A::Gathered)), ""),
    row("transposed_sizes", "data vector -> sizes", Step(S::Axes(A::Transposed)), ""),
    row("permuted_sizes", "extent -> sizes -> sizes * int32", Step(S::Axes(A::Permuted)), ""),
    row("permuted_axis", "extent -> sizes -> int32 -> int64 * int64", Step(S::Axes(A::PermutedAxis)), ""),
    row("with_sizes", "sizes -> data vector -> data vector", Step(S::WithSizes), ""),
    row("allocate", "sizes -> data vector", Step(S::Allocate), ""),
    row("allocate_result", "unit -> data vector", Step(S::AllocateResult), ""),
    row("truncate", "data vector -> int64 -> data vector", Step(S::Truncate), ""),
    row("overlaps", "data vector -> data2 vector -> bool", Step(S::Overlaps), ""),
    row("name_of", "data vector -> string", Step(S::NameOf), ""),
    row("delay", "sizes -> (int64 -> data) -> (unit -> data vector) -> data vector", Step(S::Delay(Offer::Elements)), ""),
    row("is_fusable", "data vector -> bool", Step(S::IsFusable(Offer::Elements)), ""),
    row("delay_windows", "sizes -> bool * (int32 * int32 * int32 -> int32 * int32 -> data tile) -> (unit -> data vector) -> data vector", Step(S::Delay(Offer::Windows)), ""),
    row("offers_windows", "data vector -> bool", Step(S::IsFusable(Offer::Windows)), ""),
    row("peek_windows", "data vector -> bool * (int32 * int32 * int32 -> int32 * int32 -> data tile)", Step(S::PeekRecipe), ""),
    row("take_windows", "data vector -> bool * (int32 * int32 * int32 -> int32 * int32 -> data tile)", Step(S::TakeRecipe), ""),
    row("delay_product", "sizes -> int32 * (((int32 * int32 * int32) * (bool * bool) -> data tile -> unit) -> unit) -> (unit -> data vector) -> data vector", Step(S::Delay(Offer::Product)), ""),
    row("offers_product", "data vector -> bool", Step(S::IsFusable(Offer::Product)), ""),
    row("take_product", "data vector -> int32 * (((int32 * int32 * int32) * (bool * bool) -> data tile -> unit) -> unit)", Step(S::TakeRecipe), ""),
    row("delay_rows", "sizes -> (int64 * int64) * (unit -> data vector * (int64 * int32 -> unit)) -> (unit -> data vector) -> data vector", Step(S::Delay(Offer::Rows)), ""),
    row("offers_rows", "data vector -> bool", Step(S::IsFusable(Offer::Rows)), ""),
    row("peek_rows", "data vector -> (int64 * int64) * (unit -> data vector * (int64 * int32 -> unit))", Step(S::PeekRecipe), ""),
    row("keep_own_rows", "kernel (data) -> data -> int64 * int64 -> unit", Step(S::KeepOwnRows), ""),
    row("join_folds", "(int64 -> data) -> sizes -> 'a -> ('a -> (int64 * int32 -> unit) -> 'a) -> (int64 * int64) * 'a", Step(S::JoinFolds), ""),
    row("part_folds", "int64 -> extent -> kernel (unit) -> bool", Step(S::PartFolds), ""),
    row("delay_whole", "sizes -> unit -> (unit -> data vector) -> data vector", Step(S::Delay(Offer::Nothing)), ""),
    row("share_recipe", "data vector -> (int64 -> data)", Step(S::ShareRecipe), ""),
    row("twin", "data vector -> data vector", Step(S::Twin), ""),
    row("is_same", "data vector -> data vector -> bool", Step(S::IsSame), ""),
    row("must_keep", "data vector -> bool", Step(S::MustKeep), ""),
    row("keep", "data vector -> data vector -> unit", Step(S::Keep), ""),
    row("total_later", "'offer -> (unit -> data vector) -> data", Step(S::TotalLater), ""),
    row("join_totals", "'a -> ('a -> 'a -> 'a) -> bool -> 'a", Step(S::JoinTotals), ""),
    row("is_recorded", "unit -> bool", Step(S::IsRecorded), ""),
    row("has_been_stored", "data vector -> bool", Step(S::HasBeenStored), ""),
    row("product_sizes", "data vector -> data vector -> sizes", Step(S::Axes(A::Product)), ""),
    row("tile_traits", "int32 * int32 * int32", Step(S::TileTraits), ""),
    row("is_aligned", "data vector -> bool", Step(S::IsAligned), ""),
    row("peek_recipe", "data vector -> (int64 -> data)", Step(S::PeekRecipe), ""),
    row("take_recipe", "data vector -> (int64 -> data)", Step(S::TakeRecipe), ""),
    row("compute", "data vector -> unit", Step(S::Compute), ""),
    row("compute_all", "unit -> unit", Step(S::ComputeAll), ""),
    row("is_impure", "kernel (data) -> data -> bool", Step(S::IsImpure), ""),
    row("can_fail", "kernel (data) -> data -> bool", Step(S::CanFail), ""),
    row("launch", "int64 -> extent -> kernel (unit) -> unit", Step(S::Launch { streams: false, races_by_design: false }), ""),
    row("launch_racing", "int64 -> extent -> kernel (unit) -> unit", Step(S::Launch { streams: false, races_by_design: true }), ""),
    row("sweep", "int64 -> extent -> kernel (unit) -> unit", Step(S::Launch { streams: true, races_by_design: false }), ""),
    row("in_stage", "string -> (unit -> 'a) -> 'a", Step(S::InStage), ""),
    row("device_traits", "bool * bool * bool", Step(S::DeviceTraits), ""),
    row("rank_count", "int64", Step(S::Ranks(R::Count)), ""),
    row("on_each_rank", "(unit -> 'a) -> 'a", Step(S::Ranks(R::OnEach)), ""),
    row("split_among_ranks", "int64 -> data vector -> data vector", Step(S::Ranks(R::Split)), ""),
    row("join_from_ranks", "sizes -> data vector -> data vector", Step(S::Ranks(R::Join { is_counted: false })), ""),
    row("join_counted", "sizes -> int64 vector -> data vector -> data vector", Step(S::Ranks(R::Join { is_counted: true })), ""),
    row("total_over_ranks", "int64 vector -> unit", Step(S::Ranks(R::Total)), ""),
    row("transpose_among_ranks", "int64 -> data vector -> data vector", Step(S::Ranks(R::Transpose)), ""),
    row("deal_among_ranks", "integer vector -> data vector -> data2 vector -> data vector * data2 vector", Step(S::Ranks(R::Deal)), ""),
    row("discard", "data vector -> unit", Step(S::Ranks(R::Discard)), ""),
    row("next_seed", "int64", Step(S::NextSeed), ""),
    row("require", "bool -> string -> unit", Step(S::Require), ""),
    row("require_at_most", "int64 -> integer -> int64 -> string -> unit", Step(S::RequireAtMost), ""),
    row("exact_total", "data vector -> string -> number", Step(S::ExactTotal), ""),
    row("bin_edges", "int64 -> float64 * float64 -> bool -> number vector * (number * number * int32) * (bool * float32 * float32)", Step(S::BinEdges), ""),
] };
