//! The small C functions that generated code calls. Each method defines one, and gives its name.

use super::{Dialect, Printer};
use crate::ScalarType;
use crate::ir::status::{FIRST_RECORD, LOWEST_THREAD, MOST_RECORDS, RECORD_COUNT, RECORD_WORDS, STOP};
use crate::ir::{GridForm, Position, Space, Stmt};
use crate::scalar::{Math, Op};

impl Printer<'_> {
    pub(super) fn helper(&mut self, comment: &str, result: &str, name: &str, parameters: &str, body: &str) -> String {
        let qualifier = self.dialect.pick("static __device__ ", "");
        let comment = if comment.is_empty() { String::new() } else { format!("// {comment}\n") };
        let body: String = body.lines().map(|line| format!("    {line}\n")).collect();
        self.define(format!("{comment}{qualifier}{result} {name}({parameters})\n{{\n{body}}}"));
        name.into()
    }

    pub(super) fn stopped(&mut self) -> String {
        let word = self.dialect.unsigned_type(ScalarType::I32);
        let parameters = format!("volatile {}{word}* status, {word} launch", self.dialect.address_space(Space::Vector));
        let comment = "Whether the user has interrupted, or this launch or an earlier one has failed.";
        self.helper(comment, "bool", "sarek_stopped", &parameters, &format!("return status[{STOP}] <= launch;"))
    }

    /// A fence empties the first-level cache of NVIDIA's GPUs. Reading past that cache would cost every thread.
    pub(super) fn refresh(&mut self) -> String {
        let ids = |position| [0, 1, 2].map(|axis| self.dialect.position(position, axis, 0)).join(" + ");
        let test = format!("if (({}) % 64 == 0 && {} == 0)", ids(Position::Block), ids(Position::Thread));
        let body = self.dialect.pick(
            format!("{test} __threadfence();"),
            format!("#ifdef __NV_CL_C_VERSION\n    {test}\n        __asm__ volatile(\"membar.gl;\");\n    #endif"),
        );
        self.helper("Lets the blocks that start later see an interrupt.", "void", "sarek_refresh", "void", &body)
    }

    /// OpenCL's `mem_fence` reaches only the block. The other kind needs OpenCL C 2.0 or later, which NVIDIA's lacks.
    pub(super) fn device_fence(&mut self) -> String {
        if self.dialect == Dialect::Cuda {
            return "__threadfence".into();
        }
        let body = r#"#if defined(__NV_CL_C_VERSION)
__asm__ volatile("membar.gl;" ::: "memory");
#elif __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_atomic_order_seq_cst)
atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
#else
atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#endif"#;
        self.helper("Orders this thread's accesses for every block.", "void", "sarek_device_fence", "void", body)
    }

    /// PoCL 3.1's `exp` gives infinity a little before a `double` overflows.
    pub(super) fn wide_exp(&mut self) -> String {
        let body = "const bool is_near_overflow = x > 709.78;
return exp(is_near_overflow ? x - 1.0 : x) * (is_near_overflow ? M_E : 1.0);";
        self.helper("", "double", "sarek_exp", "double x", body)
    }

    /// From C, NVRTC makes six instructions of each bit, and not three. `match.any` takes a step for each distinct value.
    pub(super) fn match_byte(&mut self) -> String {
        let body = r#"int peers = -1;
#pragma unroll
for (int bit = 0; bit < 8; bit++) {
    int alike;
    asm volatile("{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
        "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }" : "=r"(alike) : "r"(x), "r"(1 << bit));
    peers &= alike;
}
return peers;"#;
        self.helper("A bit for each lane that has the same low byte.", "int", "sarek_match_byte", "int x", body)
    }

    /// Writes what `ir::status::Fault` reads.
    pub(super) fn report_fault(&mut self) -> String {
        let dialect = self.dialect;
        let (word, wide) = (dialect.unsigned_type(ScalarType::I32), dialect.unsigned_type(ScalarType::I64));
        let (global, long) = (dialect.address_space(Space::Vector), dialect.value_type(ScalarType::I64));
        let (min, next_slot) = dialect.pick(
            ("atomicMin", format!("atomicInc(&status[{RECORD_COUNT}], 0xffffffffu)")),
            ("atomic_min", format!("atomic_inc(&status[{RECORD_COUNT}])")),
        );
        let ids = |position| [0, 1, 2].map(|axis| dialect.position(position, axis, 0));
        let ([tx, ty, tz], [bx, by, bz], [gx, gy, _]) =
            (ids(Position::Thread), ids(Position::Block), ids(Position::GridSize));
        let ([width, height, depth], threads) = (self.kernel.block, self.kernel.threads_per_block());
        let thread = if height * depth == 1 { tx } else { format!("({tz} * {height} + {ty}) * {width} + {tx}") };
        // NVRTC takes a tenth longer over a small kernel with the 64-bit form.
        let rank = format!("const {word} rank = id < 0xfffffffeu ? ({word})id : 0xfffffffeu;");
        let block = format!("(({wide}){bz} * {gy} + {by}) * {gx} + {bx}");
        // A block of a kernel on tiles counts as one thread. On CUDA it may not be the real block, so it gives its number.
        let is_told = self.kernel.has_tiles() && dialect == Dialect::Cuda;
        let (numbering, id) = match self.kernel.grid {
            _ if is_told => (rank, "id"),
            _ if self.kernel.has_tiles() => (format!("const {wide} id = {block};\n{rank}"), "id"),
            GridForm::Row => (format!("const {word} rank = {bx} * {threads} + {thread};"), "rank"),
            _ => (format!("const {wide} id = ({block}) * {threads} + {thread};\n{rank}"), "id"),
        };
        let body = format!(
            "{numbering}
const bool is_lowest = {min}(&status[{LOWEST_THREAD}], rank) > rank;
if ({min}(&status[{STOP}], launch) <= launch && !is_lowest) return;
const {word} slot = {next_slot};
if (slot >= {MOST_RECORDS}) return;
{global}{word}* record = status + {FIRST_RECORD} + slot * {RECORD_WORDS};
record[0] = launch;
record[1] = site;
{global}{long}* details = ({global}{long}*)record;
details[1] = {id};
details[2] = value;
details[3] = bound;
details[4] = element;"
        );
        let parameters =
            format!("{global}{word}* status, {word} launch, {word} site, {long} value, {long} bound, {long} element");
        let parameters = if is_told { format!("{parameters}, {wide} id") } else { parameters };
        let comment = "Records a failed check and stops later launches. The lowest thread's record is the one shown.";
        // A kernel with barriers calls it from each check. But a real call would make the assembler serialise `wgmma`.
        let is_called_often =
            dialect == Dialect::Cuda && !is_told && self.kernel.body.iter().any(Stmt::holds_collective);
        self.helper(
            comment,
            if is_called_often { "__noinline__ void" } else { "void" },
            "report_fault",
            &parameters,
            &body,
        )
    }

    pub(super) fn saturating_conversion(&mut self, from: ScalarType, to: ScalarType) -> String {
        let (float, integer) = (self.dialect.value_type(from), self.dialect.value_type(to));
        let (least, greatest) = to.bounds();
        let conversion = match (self.dialect, to.bits(), to.is_signed()) {
            (Dialect::OpenCl, ..) => format!("convert_{integer}_sat(x)"),
            (Dialect::Cuda, 64, true) => format!("__{float}2ll_rz(x)"),
            (Dialect::Cuda, 64, false) => format!("__{float}2ull_rz(x)"),
            (Dialect::Cuda, 32, true) => format!("__{float}2int_rz(x)"),
            (Dialect::Cuda, 32, false) => format!("__{float}2uint_rz(x)"),
            (Dialect::Cuda, _, true) => format!("max({least}, min(__{float}2int_rz(x), {greatest}))"),
            (Dialect::Cuda, _, false) => format!("min(__{float}2uint_rz(x), {greatest}u)"),
        };
        let (name, body) = (format!("sarek_{to}_of_{from}"), format!("return isnan(x) ? 0 : {conversion};"));
        self.helper("Truncates and saturates; NaN gives 0.", integer, &name, &format!("{float} x"), &body)
    }

    /// PoCL 3.1 gives an undefined value where its optimiser can see that the operand is NaN.
    pub(super) fn rounding(&mut self, math: Math, ty: ScalarType) -> String {
        let (own, name) = (self.dialect.value_type(ty), math.name());
        self.helper(
            "",
            own,
            &format!("sarek_{name}_{ty}"),
            &format!("{own} x"),
            &format!("return isnan(x) ? x : {name}(x);"),
        )
    }

    /// Defines an operation on integers that C lacks, or leaves undefined for some operands.
    pub(super) fn integer_helper(&mut self, op: Op, ty: ScalarType) -> String {
        let (own, unsigned) = (self.dialect.value_type(ty), self.dialect.unsigned_type(ty));
        // CUDA counts bits in an `int` or a `long long`. Widening must add only zeros, which `clz` then takes off.
        let (wide, bits) = (if ty.bits() == 64 { "ll" } else { "" }, self.dialect.value_type(ty.unsigned()));
        let padding = if ty.bits() < 32 { format!(" - {}", 32 - ty.bits()) } else { String::new() };
        let minus_a = format!("({own})-({unsigned})a");
        let body = match op {
            Op::Div if ty.is_signed() => format!("return b == 0 ? 0 : b == -1 ? {minus_a} : a / b;"),
            Op::Rem if ty.is_signed() => "return b == 0 || b == -1 ? 0 : a % b;".into(),
            Op::Div | Op::UnsignedDiv => format!("return b == 0 ? 0 : ({bits})a / ({bits})b;"),
            Op::Rem | Op::UnsignedRem => format!("return b == 0 ? 0 : ({bits})a % ({bits})b;"),
            Op::Abs => format!("return a > 0 ? a : {minus_a};"),
            Op::Clz => format!("return __clz{wide}(({bits})a){padding};"),
            Op::Popcount => format!("return __popc{wide}(({bits})a);"),
            Op::Pow => {
                let negative =
                    if ty.is_signed() { "if (b < 0) return a == 1 || a == -1 ? (b & 1 ? a : 1) : 0;\n" } else { "" };
                format!(
                    "{negative}{unsigned} power = 1;
for ({unsigned} square = a; b != 0; b >>= 1, square *= square) {{
    if (b & 1) power *= square;
}}
return power;"
                )
            }
            _ => unreachable!("{op:?} needs no helper"),
        };
        let parameters = if op.arity() == 1 { format!("{own} a") } else { format!("{own} a, {own} b") };
        self.helper("", own, &format!("sarek_{op:?}_{ty}").to_lowercase(), &parameters, &body)
    }
}
