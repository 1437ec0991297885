//! The table of built-ins. `docs/builtins.md` is made from it.

use super::Action::{Assert, Convert, Device, Equal, Library, Reinterpret};
use super::{
    Action, Attribute, Builtin, Constant, DeviceAction as D, Section, TypeFact, host_table, list_table, tile_table,
};
use crate::ir::{Atomic, Position};
use crate::scalar::{Math, Op};
use crate::sizes::Measure;

pub(super) const fn row(name: &'static str, signature: &'static str, action: Action, help: &'static str) -> Builtin {
    Builtin { name, signature, labels: &[], action, attributes: &[], help }
}

impl Builtin {
    pub(super) const fn with(self, labels: &'static [(&'static str, &'static str)]) -> Builtin {
        Builtin { labels, ..self }
    }

    pub(super) const fn marked(self, attributes: &'static [Attribute]) -> Builtin {
        Builtin { attributes, ..self }
    }
}

const fn math(function: Math) -> Action {
    Action::Op(Op::Math(function))
}

const fn position(position: Position, axis: usize) -> Action {
    Device(D::Position(position, axis))
}

const fn atomic(operation: Atomic) -> Action {
    Device(D::Atomic(operation))
}

#[rustfmt::skip]
pub static SECTIONS: &[Section] = &[
    Section { title: "Operators", builtins: &[
        row("+", "number -> number -> number", Action::Op(Op::Add), "The sum. Integers wrap around on overflow."),
        row("-", "number -> number -> number", Action::Op(Op::Sub), "The difference."),
        row("*", "number -> number -> number", Action::Op(Op::Mul), "The product."),
        row("/", "number -> number -> number", Action::Op(Op::Div),
            "The quotient. Integer division truncates toward zero, and dividing an integer by zero is an error."),
        row("mod", "number -> number -> number", Action::Op(Op::Rem), "The remainder, with the sign of the dividend."),
        row("**", "number -> number -> number", Action::Op(Op::Pow), "The power."),
        row("~-", "number -> number", Action::Op(Op::Neg), "Negation, written `-x`."),
        row("=", "comparable -> comparable -> bool", Equal(true), "Whether two values are equal."),
        row("<>", "comparable -> comparable -> bool", Equal(false), "Whether two values differ; also `!=`."),
        row("<", "ordered -> ordered -> bool", Action::Op(Op::Lt), "Less than. Strings are in the order of their characters' codes."),
        row("<=", "ordered -> ordered -> bool", Action::Op(Op::Le), "At most."),
        row(">", "ordered -> ordered -> bool", Action::Op(Op::Gt), "Greater than."),
        row(">=", "ordered -> ordered -> bool", Action::Op(Op::Ge), "At least."),
        row("not", "bool -> bool", Action::Op(Op::Not), "Logical negation."),
        row("land", "integer -> integer -> integer", Action::Op(Op::And), "Bitwise and."),
        row("lor", "integer -> integer -> integer", Action::Op(Op::Or), "Bitwise or."),
        row("lxor", "integer -> integer -> integer", Action::Op(Op::Xor), "Bitwise exclusive or."),
        row("lnot", "integer -> integer", Action::Op(Op::Not), "Bitwise complement."),
        row("lsl", "integer -> integer2 -> integer", Action::Op(Op::Shl), "Shift left; the count is taken modulo the width."),
        row("lsr", "integer -> integer2 -> integer", Action::Op(Op::Lsr), "Shift right, filling with zeros."),
        row("asr", "integer -> integer2 -> integer", Action::Op(Op::Asr), "Shift right, keeping the sign."),
    ] },
    Section { title: "Position (kernels only)", builtins: &[
        row("thread_idx_x", "int32", position(Position::Thread, 0), "The thread's place in its block, along x."),
        row("thread_idx_y", "int32", position(Position::Thread, 1), "The thread's place in its block, along y."),
        row("thread_idx_z", "int32", position(Position::Thread, 2), "The thread's place in its block, along z."),
        row("block_idx_x", "int32", position(Position::Block, 0), "The block's place in the grid, along x."),
        row("block_idx_y", "int32", position(Position::Block, 1), "The block's place in the grid, along y."),
        row("block_idx_z", "int32", position(Position::Block, 2), "The block's place in the grid, along z."),
        row("block_dim_x", "int32", position(Position::BlockSize, 0), "Threads in a block, along x."),
        row("block_dim_y", "int32", position(Position::BlockSize, 1), "Threads in a block, along y."),
        row("block_dim_z", "int32", position(Position::BlockSize, 2), "Threads in a block, along z."),
        row("grid_dim_x", "int32", position(Position::GridSize, 0), "Blocks in the grid, along x."),
        row("grid_dim_y", "int32", position(Position::GridSize, 1), "Blocks in the grid, along y."),
        row("grid_dim_z", "int32", position(Position::GridSize, 2), "Blocks in the grid, along z."),
        row("global_idx_x", "int32", position(Position::Global, 0), "The thread's place in the grid, along x."),
        row("global_idx_y", "int32", position(Position::Global, 1), "The thread's place in the grid, along y."),
        row("global_idx_z", "int32", position(Position::Global, 2), "The thread's place in the grid, along z."),
        row("global_thread_id", "int32", position(Position::Global, 0), "The same as `global_idx_x`."),
        row("global_thread_id64", "int64", Device(D::GlobalId64), "`global_thread_id`, for more than 2^31 threads."),
        row("lane_id", "int32", Device(D::Lane), "The thread's place in its warp, from 0 to 31."),
        row("warp_size", "int32", Action::Constant(Constant::Integer(32)), "32, on every device."),
    ] },
    Section { title: "Vectors and arrays", builtins: &[
        row("length", "data buffer -> int32", Action::Measure(Measure::Length), "The number of elements."),
        row("length64", "data buffer -> int64", Action::Measure(Measure::Length), "`length`, for more than 2^31 - 1 elements."),
        row("rows", "data buffer -> int32", Action::Measure(Measure::Rows), "The number of rows. With more than two axes, all but the last count as rows."),
        row("cols", "data buffer -> int32", Action::Measure(Measure::Cols), "The number of columns, which is the size of the last of several axes."),
        row("rank", "data buffer -> int32", Action::Measure(Measure::Rank), "The number of axes, from 1 to 6."),
        row("dim", "int32 -> data buffer -> int32", Action::Dim, "`dim 0 v` is the size of the first axis. A negative axis counts from the end, so `dim (-1) v` is the size of the last."),
        row("shared", "extent -> data array", Device(D::Shared),
            "An array that a block's threads share: `shared 256`, `shared (16, 16)`."),
        row("local", "extent -> data array", Device(D::Local),
            "An array of the thread's own: `local 8`, `local (4, 4)`."),
    ] },
    Section { title: "Control", builtins: &[
        row("block_barrier", "unit -> unit", Device(D::Barrier),
            "Waits for the block's other threads, and shows them this thread's writes."),
        row("return", "unit -> data", Device(D::Return), "Ends the thread. Only a kernel's own body may use it."),
        row("assert", "bool -> unit", Assert, "An error unless the condition holds."),
        row("printf", "string -> unit", Action::Printf,
            "Prints by a format with %d, %u, %x, %f, %e, %g, %b and %s, as in C. A kernel's lines come in thread order."),
        row("specialise", "data -> data", Action::Specialise, "Makes a value that is known at launch a constant, so that loops over it unroll. Each new value compiles the kernel again."),
        row("ignore", "'a -> unit", Library, "Drops a value."),
        row("fst", "'a * 'b -> 'a", Library, "A pair's first part."),
        row("snd", "'a * 'b -> 'b", Library, "A pair's second part."),
    ] },
    Section { title: "Conversion", builtins: &[
        row("float", "number -> float32", Convert, "The nearest `float32`."),
        row("float32", "number -> float32", Convert, "The same as `float`."),
        row("float64", "number -> float64", Convert, "The nearest `float64`. A constant such as `0.1` or `2. *. pi` is computed in 64 bits."),
        row("float16", "number -> float16", Convert, "The nearest `float16`. A number beyond 65,504 may round to infinity."),
        row("bfloat16", "number -> bfloat16", Convert, "The nearest `bfloat16`."),
        row("int", "number -> int32", Convert, "Converts to `int32`. An integer that is too large wraps around. A float loses its fraction and is clamped to the type's range; NaN gives 0."),
        row("int32", "number -> int32", Convert, "The same as `int`."),
        row("int64", "number -> int64", Convert, "As `int`, to 64 bits. A constant is computed in 64 bits."),
        row("int8", "number -> int8", Convert, "As `int`, to -128 … 127."),
        row("int16", "number -> int16", Convert, "As `int`, to -32,768 … 32,767."),
        row("uint8", "number -> uint8", Convert, "As `int`, to 0 … 255."),
        row("uint16", "number -> uint16", Convert, "As `int`, to 0 … 65,535."),
        row("uint32", "number -> uint32", Convert, "As `int`, to 32 bits with no sign."),
        row("uint64", "number -> uint64", Convert, "As `int64`, with no sign."),
        row("int_of_bool", "bool -> int32", Convert, "1 for `true`, and 0 for `false`."),
        row("bits_of_float", "real -> integer", Reinterpret, "A float's bits, as an integer of its width."),
        row("float_of_bits", "integer -> real", Reinterpret, "The float that has the same bits as this integer. It undoes `bits_of_float`."),
        row("size_of", "data -> int32", Action::Fact(TypeFact::Size), "The bytes that a value of its type takes in a vector."),
        row("map_words", "(int32 -> int32 -> int32) -> data -> data", Device(D::MapWords), "`map_words f x` splits `x` into 32-bit words, and replaces word number `k` with `f k word`. This lets atomics carry any type. Kernels only."),
    ] },
    Section { title: "Maths", builtins: &[
        row("abs", "number -> number", Action::Op(Op::Abs), "The magnitude."),
        row("min", "number -> number -> number", Action::Op(Op::Min), "The lesser; a NaN operand is ignored."),
        row("max", "number -> number -> number", Action::Op(Op::Max), "The greater; a NaN operand is ignored."),
        row("pow", "number -> number -> number", Action::Op(Op::Pow), "The same as `**`."),
        row("sqrt", "real -> real", math(Math::Sqrt), "The square root."),
        row("rsqrt", "real -> real", math(Math::Rsqrt), "One over the square root."),
        row("exp", "real -> real", math(Math::Exp), "e to the power x."),
        row("exp2", "real -> real", math(Math::Exp2), "2 to the power x."),
        row("expm1", "real -> real", math(Math::Expm1), "`exp x -. 1.`, accurate near 0."),
        row("log", "real -> real", math(Math::Log), "The natural logarithm."),
        row("log2", "real -> real", math(Math::Log2), "The logarithm to base 2."),
        row("log10", "real -> real", math(Math::Log10), "The logarithm to base 10."),
        row("log1p", "real -> real", math(Math::Log1p), "`log (1. +. x)`, accurate near 0."),
        row("sin", "real -> real", math(Math::Sin), "The sine of an angle in radians."),
        row("cos", "real -> real", math(Math::Cos), "The cosine of an angle in radians."),
        row("tan", "real -> real", math(Math::Tan), "The tangent of an angle in radians."),
        row("asin", "real -> real", math(Math::Asin), "The inverse sine."),
        row("acos", "real -> real", math(Math::Acos), "The inverse cosine."),
        row("atan", "real -> real", math(Math::Atan), "The inverse tangent."),
        row("sinh", "real -> real", math(Math::Sinh), "The hyperbolic sine."),
        row("cosh", "real -> real", math(Math::Cosh), "The hyperbolic cosine."),
        row("tanh", "real -> real", math(Math::Tanh), "The hyperbolic tangent."),
        row("erf", "real -> real", math(Math::Erf), "The error function."),
        row("floor", "real -> real", math(Math::Floor), "Rounds down."),
        row("ceil", "real -> real", math(Math::Ceil), "Rounds up."),
        row("round", "real -> real", math(Math::Round),
            "Rounds to the nearest whole number; halves go away from zero."),
        row("atan2", "real -> real -> real", math(Math::Atan2), "`atan2 y x` is the angle of the point (x, y)."),
        row("hypot", "real -> real -> real", math(Math::Hypot), "The length of (x, y)."),
        row("copysign", "real -> real -> real", math(Math::Copysign), "The first's magnitude with the second's sign."),
        row("fma", "real -> real -> real -> real", math(Math::Fma), "`a *. b +. c`, rounded once."),
        row("is_nan", "real -> bool", Action::Op(Op::IsNan), "Whether it is not a number."),
        row("clz", "integer -> integer", Action::Op(Op::Clz), "The number of leading zero bits."),
        row("popcount", "integer -> integer", Action::Op(Op::Popcount), "The number of one bits."),
        row("pi", "real", Action::Constant(Constant::Float(std::f64::consts::PI)), "π."),
        row("infinity", "real", Action::Constant(Constant::Float(f64::INFINITY)), "Greater than every other float."),
        row("neg_infinity", "real", Action::Constant(Constant::Float(f64::NEG_INFINITY)), "Less than every other float."),
        row("nan", "real", Action::Constant(Constant::Float(f64::NAN)), "Not a number."),
        row("max_int", "integer", Action::Constant(Constant::MaxInt), "The greatest value of its type."),
        row("min_int", "integer", Action::Constant(Constant::MinInt), "The least value of its type."),
        row("rand_uniform", "index -> index2 -> index3 -> real", Library,
            "`rand_uniform seed i j` is a random number in [0, 1) that depends only on its arguments. Use the thread's number for `i`, and count its draws with `j`.").marked(&[Attribute::KeepsWidth]),
        row("rand_normal", "index -> index2 -> index3 -> real", Library,
            "`rand_normal seed i j`: as `rand_uniform`, with mean 0 and variance 1.").marked(&[Attribute::KeepsWidth]),
    ] },
    Section { title: "Atomics (kernels only)", builtins: &[
        row("atomic_add", "number buffer -> index -> number -> number", atomic(Atomic::Add),
            "`atomic_add v i x` adds `x` to `v.(i)` in one step, and gives the old value."),
        row("atomic_sub", "number buffer -> index -> number -> number", atomic(Atomic::Sub), "Subtracts in one step."),
        row("atomic_min", "number buffer -> index -> number -> number", atomic(Atomic::Min), "Keeps the lesser in one step."),
        row("atomic_max", "number buffer -> index -> number -> number", atomic(Atomic::Max),
            "Keeps the greater in one step."),
        row("atomic_exch", "number buffer -> index -> number -> number", atomic(Atomic::Exchange), "Replaces in one step."),
        row("atomic_and", "integer buffer -> index -> integer -> integer", atomic(Atomic::And),
            "Bitwise and in one step."),
        row("atomic_or", "integer buffer -> index -> integer -> integer", atomic(Atomic::Or), "Bitwise or in one step."),
        row("atomic_xor", "integer buffer -> index -> integer -> integer", atomic(Atomic::Xor),
            "Bitwise exclusive or in one step."),
        row("atomic_cas", "integer buffer -> index -> integer -> integer -> integer", atomic(Atomic::CompareExchange),
            "`atomic_cas v i old new` stores `new` if `v.(i)` is `old`."),
        row("atomic_load", "integer buffer -> index -> integer", atomic(Atomic::Load), "Reads `v.(i)` from memory in one step, so that a loop will in time see what another block has stored."),
        row("atomic_store", "integer buffer -> index -> integer -> unit", atomic(Atomic::Store), "Writes in one step, for `atomic_load` to see."),
        row("memory_fence_block", "unit -> unit", Device(D::Fence { whole_device: false }),
            "Orders this thread's writes as its block sees them."),
        row("memory_fence_device", "unit -> unit", Device(D::Fence { whole_device: true }),
            "Orders this thread's writes as the whole device sees them."),
    ] },
    Section { title: "Warps and blocks (kernels only)", builtins: &[
        row("warp_shuffle", "data -> int32 -> data", Library,
            "`warp_shuffle x lane` gives the `x` of lane number `lane` modulo 32. If that lane is not here (it is missing, has returned or took another branch), the thread gets its own `x`."),
        row("warp_shuffle_up", "data -> int32 -> data", Library, "As `warp_shuffle`, from that many lanes below, with no wrapping."),
        row("warp_shuffle_down", "data -> int32 -> data", Library, "As `warp_shuffle`, from that many lanes above, with no wrapping."),
        row("warp_shuffle_xor", "data -> int32 -> data", Library, "As `warp_shuffle`, from lane `lane_id lxor bits`."),
        row("warp_vote_all", "bool -> bool", Library, "Whether the condition holds in every lane that is here."),
        row("warp_vote_any", "bool -> bool", Library, "Whether the condition holds in some lane that is here."),
        row("warp_ballot", "bool -> int32", Device(D::Ballot), "A mask with a one bit for each lane that is here and in which the condition holds."),
        row("warp_match", "data -> int32", Library, "A bit for each lane that is here and whose value has the same bits."),
        row("warp_active_mask", "unit -> int32", Library, "A bit for each lane that is here."),
        row("warp_reduce", "(data -> data -> data) -> data -> data", Library,
            "`warp_reduce f x` folds the lanes' values in order, and gives each the result. `f` must be associative."),
        row("block_reduce", "(data -> data -> data) -> data -> data", Library,
            "As `warp_reduce`, over the block. It is a barrier."),
    ] },
    tile_table::TILES,
    host_table::LAUNCHING,
    host_table::VECTORS,
    host_table::SKELETONS,
    host_table::STATISTICS,
    list_table::STRINGS,
    list_table::LISTS,
    host_table::SHOWING,
    host_table::PLOTS,
    host_table::INTERNAL,
];
