//! The small C functions that generated code calls. Each method defines one, and gives its name.

use super::{Dialect, Printer};
use crate::ScalarType;
use crate::ir::status::{FIRST_RECORD, LOWEST_THREAD, MOST_RECORDS, RECORD_COUNT, RECORD_WORDS, STOP};
use crate::ir::{Atomic, GridForm, Position, Space, Stmt};
use crate::scalar::{Math, Op};

impl Printer<'_> {
    fn helper(&mut self, comment: &str, result: &str, name: &str, parameters: &str, body: &str) -> String {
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
        let (numbering, id) = match self.kernel.grid {
            GridForm::Row => (format!("const {word} rank = {bx} * {threads} + {thread};"), "rank"),
            _ => {
                let block = format!("(({wide}){bz} * {gy} + {by}) * {gx} + {bx}");
                let rank = format!("const {word} rank = id < 0xfffffffeu ? ({word})id : 0xfffffffeu;");
                (format!("const {wide} id = ({block}) * {threads} + {thread};\n{rank}"), "id")
            }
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
details[3] = bound;"
        );
        let parameters = format!("{global}{word}* status, {word} launch, {word} site, {long} value, {long} bound");
        let comment = "Records a failed check and stops later launches. The lowest thread's record is the one shown.";
        // A kernel with barriers calls it from each check.
        let is_called_often = dialect == Dialect::Cuda && self.kernel.body.iter().any(Stmt::holds_collective);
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
        let conversion = match (self.dialect, to) {
            (Dialect::OpenCl, _) => format!("convert_{integer}_sat(x)"),
            (Dialect::Cuda, ScalarType::U8) => format!("min(__{float}2uint_rz(x), 255u)"),
            (Dialect::Cuda, ScalarType::I32) => format!("__{float}2int_rz(x)"),
            (Dialect::Cuda, _) => format!("__{float}2ll_rz(x)"),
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

    /// For what C leaves undefined, or lacks.
    pub(super) fn integer_helper(&mut self, op: Op, ty: ScalarType) -> String {
        let (own, unsigned) = (self.dialect.value_type(ty), self.dialect.unsigned_type(ty));
        let wide = if ty == ScalarType::I64 { "ll" } else { "" };
        let minus_a = format!("({own})-({unsigned})a");
        let body = match op {
            Op::Div if ty != ScalarType::U8 => format!("return b == 0 ? 0 : b == -1 ? {minus_a} : a / b;"),
            Op::Rem if ty != ScalarType::U8 => "return b == 0 || b == -1 ? 0 : a % b;".into(),
            Op::Div | Op::UnsignedDiv => format!("return b == 0 ? 0 : ({unsigned})a / ({unsigned})b;"),
            Op::Rem | Op::UnsignedRem => format!("return b == 0 ? 0 : ({unsigned})a % ({unsigned})b;"),
            Op::Abs => format!("return a > 0 ? a : {minus_a};"),
            Op::Clz if ty == ScalarType::U8 => "return __clz(a) - 24;".into(),
            Op::Clz => format!("return __clz{wide}(a);"),
            Op::Popcount => format!("return __popc{wide}(a);"),
            _ => {
                let negative = if ty == ScalarType::U8 {
                    ""
                } else {
                    "if (b < 0) return a == 1 || a == -1 ? (b & 1 ? a : 1) : 0;\n"
                };
                format!(
                    "{negative}{unsigned} power = 1;
for ({unsigned} square = a; b != 0; b >>= 1, square *= square) {{
    if (b & 1) power *= square;
}}
return power;"
                )
            }
        };
        let parameters = if op.arity() == 1 { format!("{own} a") } else { format!("{own} a, {own} b") };
        self.helper("", own, &format!("sarek_{op:?}_{ty}").to_lowercase(), &parameters, &body)
    }

    /// The device's own function where it has one, and otherwise a compare-and-swap loop.
    pub(super) fn atomic(&mut self, operation: Atomic, ty: ScalarType, space: Space) -> String {
        let dialect = self.dialect;
        if let Atomic::Load | Atomic::Store = operation {
            // OpenCL 1.2 promises nothing of a volatile access.
            if dialect == Dialect::OpenCl {
                return self.atomic(if operation == Atomic::Load { Atomic::Add } else { Atomic::Exchange }, ty, space);
            }
            let (own, name) = (dialect.value_type(ty), format!("sarek_atomic_{operation:?}_{ty}").to_lowercase());
            let body = if operation == Atomic::Load { "return *place;" } else { "*place = x;\nreturn x;" };
            return self.helper("", own, &name, &format!("volatile {own}* place, {own} x"), body);
        }
        if ty == ScalarType::I32 || dialect == Dialect::Cuda && ty.is_float() && operation == Atomic::Add {
            return native_atomic(dialect, operation, ty);
        }
        let (own, pointer) = (dialect.value_type(ty), dialect.address_space(space));
        let integer = if ty.bits() == 64 { ScalarType::I64 } else { ScalarType::I32 };
        // CUDA's 64-bit atomics are unsigned, but for the two where the sign matters.
        let bits = if ty.bits() == 64 && dialect == Dialect::Cuda {
            dialect.unsigned_type(ty)
        } else {
            dialect.value_type(integer)
        };
        let native = |operation| native_atomic(dialect, operation, integer);
        let is_base = matches!(operation, Atomic::Add | Atomic::Sub | Atomic::Exchange);
        let body = match operation {
            Atomic::CompareExchange => format!("return {}(({pointer}{bits}*)place, expected, x);", native(operation)),
            Atomic::Sub if dialect == Dialect::Cuda && ty.is_float() => "return atomicAdd(place, -x);".into(),
            Atomic::Sub if dialect == Dialect::Cuda => format!("return atomicAdd(({bits}*)place, -({bits})x);"),
            Atomic::Min | Atomic::Max if dialect == Dialect::Cuda && ty.is_integer() => {
                format!("return {}(place, x);", native(operation))
            }
            _ if ty.is_integer() && (dialect == Dialect::Cuda || is_base) => {
                format!("return {}(({pointer}{bits}*)place, x);", native(operation))
            }
            _ => {
                let convert = |to| if ty.is_float() { dialect.reinterpret(to) } else { "" };
                let (value, encode, swap) = (convert(ty), convert(integer), native(Atomic::CompareExchange));
                let updated = updated(dialect, operation, ty);
                format!(
                    "for ({bits} seen = *(volatile {pointer}{bits}*)place;;) {{
    const {own} old = {value}(seen);
    const {bits} found = {swap}(({pointer}{bits}*)place, seen, {encode}({updated}));
    if (found == seen) return old;
    seen = found;
}}"
                )
            }
        };
        let expected = if operation == Atomic::CompareExchange { format!("{own} expected, ") } else { String::new() };
        let place = if pointer.contains("local") { "_shared" } else { "" };
        let name = format!("sarek_atomic_{operation:?}_{ty}{place}").to_lowercase();
        self.helper("", own, &name, &format!("{pointer}{own}* place, {expected}{own} x"), &body)
    }
}

fn native_atomic(dialect: Dialect, operation: Atomic, ty: ScalarType) -> String {
    let own = format!("{operation:?}");
    let (cuda, opencl) = match operation {
        Atomic::Exchange => ("Exch", "xchg".into()),
        Atomic::CompareExchange => ("CAS", "cmpxchg".into()),
        _ => (own.as_str(), own.to_lowercase()),
    };
    dialect.pick(format!("atomic{cuda}"), format!("{}_{opencl}", if ty.bits() == 64 { "atom" } else { "atomic" }))
}

/// The new value, in terms of `old` and `x`.
fn updated(dialect: Dialect, operation: Atomic, ty: ScalarType) -> String {
    let extreme = |name: &str| if ty.is_float() { dialect.math(&format!("f{name}"), ty) } else { name.into() };
    match operation {
        Atomic::Add => "old + x".into(),
        Atomic::Sub => "old - x".into(),
        Atomic::And => "old & x".into(),
        Atomic::Or => "old | x".into(),
        Atomic::Xor => "old ^ x".into(),
        Atomic::Min => extreme("min") + "(old, x)",
        Atomic::Max => extreme("max") + "(old, x)",
        Atomic::Load => "old".into(),
        Atomic::Store | Atomic::Exchange | Atomic::CompareExchange => "x".into(),
    }
}
