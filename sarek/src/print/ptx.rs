//! A C function for each instruction that tiles expand to. The texts follow NVIDIA's "Parallel Thread Execution ISA".

use super::Printer;
use crate::ScalarType::{self, F32, F64, I32, U32};
use crate::ir::status::STOP;
use crate::ir::tiles::total_type;
use crate::ir::{Ptx, group_depth, operand_name};

pub(super) const TENSOR_MAP: &str = "struct __align__(64) sarek_tensor_map { char bytes[128]; };";

/// An `asm` statement under construction, which numbers its operands. Its outputs must come first.
#[derive(Default)]
struct Asm {
    outputs: Vec<String>,
    inputs: Vec<String>,
}

impl Asm {
    /// Gives the operand's placeholder.
    fn operand(&mut self, constraint: &str, value: &str) -> String {
        let number = self.outputs.len() + self.inputs.len();
        let list = if constraint.starts_with(['=', '+']) { &mut self.outputs } else { &mut self.inputs };
        list.push(format!("\"{constraint}\"({value})"));
        format!("%{number}")
    }

    /// Some registers from an array, as PTX lists them. `sign` is `=` or `+` for an output.
    fn registers(&mut self, sign: &str, ty: ScalarType, array: &str, count: u32) -> String {
        let (letter, word) = match ty {
            F32 => ('f', "float"),
            F64 => ('d', "double"),
            _ => ('r', "unsigned"),
        };
        let each = (0..count).map(|at| self.operand(&format!("{sign}{letter}"), &format!("(({word}*){array})[{at}]")));
        format!("{{{}}}", each.collect::<Vec<_>>().join(", "))
    }

    fn shared(&mut self, pointer: &str) -> String {
        format!("[{}]", self.operand("r", &format!("(unsigned)__cvta_generic_to_shared({pointer})")))
    }

    fn coordinates(&mut self) -> String {
        let [map, column, row, matrix] =
            [("l", "map"), ("r", "column"), ("r", "row"), ("r", "matrix")].map(|(c, v)| self.operand(c, v));
        format!("[{map}, {{{column}, {row}, {matrix}}}]")
    }

    fn finish(self, text: &str, touches_memory: bool) -> String {
        let list =
            |operands: &[String]| operands.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n      ");
        let clobbers = if touches_memory { " : \"memory\"" } else { "" };
        let between = if self.outputs.len() + self.inputs.len() > 2 { "\n    " } else { " " };
        format!(
            "asm volatile(\"{text}\"{between}: {}{between}: {}{clobbers});",
            list(&self.outputs),
            list(&self.inputs)
        )
    }
}

/// Writes an `asm` statement that may touch memory, from a function that gives its text.
fn statement(text: impl FnOnce(&mut Asm) -> String) -> String {
    let mut asm = Asm::default();
    let text = text(&mut asm);
    asm.finish(&text, true)
}

fn plain(text: &str) -> String {
    statement(|_| text.into())
}

/// A function's name, parameters and body.
type Function = (String, &'static str, String);

impl Printer<'_> {
    /// Gives the function to call, and the arguments that come before the operands.
    pub(super) fn ptx_call(&mut self, instruction: Ptx) -> (String, Vec<String>) {
        let hidden = match instruction {
            Ptx::Fault => return (self.report_fault(), vec!["status".into(), "launch".into()]),
            Ptx::SyncWarp => return ("__syncwarp".into(), vec![]),
            Ptx::Unbind => vec!["launch".into()],
            Ptx::IsSkipped => vec!["status".into(), "launch".into()],
            Ptx::BulkLoad(map) | Ptx::BulkStore(map) => vec![format!("&sarek_map_{map}")],
            _ => vec![],
        };
        if instruction == Ptx::Await {
            self.ptx_call(Ptx::Test { is_patient: true });
        }
        let (name, parameters, body) = function(instruction);
        (self.helper("", "__forceinline__ void", &format!("sarek_{name}"), parameters, &body), hidden)
    }
}

fn function(instruction: Ptx) -> Function {
    let named = |name: &str, parameters, body| (name.to_string(), parameters, body);
    match instruction {
        Ptx::Move(bytes) => {
            let word = ["unsigned short", "unsigned", "uint2", "uint4"][bytes.ilog2() as usize - 1];
            (format!("move_{bytes}"), "void* to, const void* from", format!("*({word}*)to = *(const {word}*)from;"))
        }
        Ptx::RoundPair(ty) => {
            let (mut asm, ty) = (Asm::default(), operand_name(ty));
            let operands =
                [("=r", "*(unsigned*)to"), ("f", "from[1]"), ("f", "from[0]")].map(|(c, v)| asm.operand(c, v));
            let body = asm.finish(&format!("cvt.rn.{ty}x2.f32 {};", operands.join(", ")), false);
            (format!("round_pair_{ty}"), "void* to, const float* from", body.replace("asm volatile", "asm"))
        }
        Ptx::Matrices { count, is_transposed, is_store } => matrices(count, is_transposed, is_store),
        Ptx::WarpProduct { ty, rows, depth } => warp_product(ty, rows, depth),
        Ptx::GroupProduct { ty, columns, left_in_registers, is_transposed, hidden } => {
            group_product(ty, columns, left_in_registers, is_transposed, hidden)
        }
        Ptx::DeclareHidden(count) => named("declare_hidden", "", plain(&format!(".reg .b32 hidden<{count}>;"))),
        Ptx::Hide { ty, first, count, is_back: false } => {
            let (kind, parameters) = if ty == F32 { ("f", "const float* x") } else { ("r", "const int* x") };
            let moved = |asm: &mut Asm, at| {
                format!("mov.b32 hidden{}, {};", first + at, asm.operand(kind, &format!("x[{at}]")))
            };
            let body = statement(|asm| (0..count).map(|at| moved(asm, at)).collect::<Vec<_>>().join(" "));
            (format!("hide_from_{first}"), parameters, body)
        }
        Ptx::Hide { ty, first, count, is_back: true } => {
            let (kind, parameters) = if ty == F32 { ("f", "float* x") } else { ("r", "int* x") };
            let moved = |at| format!("asm volatile(\"mov.b32 %0, hidden{};\" : \"={kind}\"(x[{at}]));\n", first + at);
            (format!("reveal_from_{first}"), parameters, (0..count).map(moved).collect())
        }
        Ptx::Unbind => named(
            "unbind",
            "unsigned launch, float* x",
            "*x = __uint_as_float(__float_as_uint(*x) ^ launch >> 31);".into(),
        ),
        Ptx::Describe => named(
            "describe",
            "unsigned long long& descriptor, const void* start, unsigned long long fields",
            "descriptor = fields | ((unsigned)__cvta_generic_to_shared(start) & 0x3ffff) >> 4;".into(),
        ),
        Ptx::GroupFence => named("wgmma_fence", "", plain("wgmma.fence.sync.aligned;")),
        Ptx::GroupCommit => named("wgmma_commit", "", plain("wgmma.commit_group.sync.aligned;")),
        Ptx::GroupWait(left) => {
            (format!("wgmma_wait_{left}"), "", plain(&format!("wgmma.wait_group.sync.aligned {left};")))
        }
        Ptx::Pin { ty, words } => {
            let body = statement(|asm| {
                asm.registers("+", ty, "registers", words);
                String::new()
            });
            (format!("pin_{words}_{ty}"), "void* registers", body)
        }

        Ptx::CopyAsync(bytes) => {
            let body = statement(|asm| {
                let (to, from, read) =
                    (asm.shared("to"), asm.operand("l", "from"), asm.operand("r", &format!("is_inside ? {bytes} : 0")));
                format!(
                    "cp.async.{}.shared.global {to}, [{from}], {bytes}, {read};",
                    if bytes == 16 { "cg" } else { "ca" }
                )
            });
            (format!("copy_async_{bytes}"), "void* to, const void* from, bool is_inside", body)
        }
        Ptx::CopyCommit => named("copy_commit", "", plain("cp.async.commit_group;")),
        Ptx::CopyWait(left) => (format!("copy_wait_{left}"), "", plain(&format!("cp.async.wait_group {left};"))),

        Ptx::BulkLoad(_) => named(
            "bulk_load",
            "const void* map, void* to, void* barrier, int column, int row, int matrix",
            statement(|asm| {
                let operands = [asm.shared("to"), asm.coordinates(), asm.shared("barrier")].join(", ");
                format!("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes {operands};")
            }),
        ),
        Ptx::BulkStore(_) => {
            let store = statement(|asm| {
                format!(
                    "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group {}, {};",
                    asm.coordinates(),
                    asm.shared("from")
                )
            });
            let body = format!("{store}\n{}", plain("cp.async.bulk.commit_group;"));
            named("bulk_store", "const void* map, const void* from, int column, int row, int matrix", body)
        }
        Ptx::BulkWait { pending, is_for_reads } => {
            let (name, suffix) = if is_for_reads { ("bulk_read_wait", ".read") } else { ("bulk_wait", "") };
            (format!("{name}_{pending}"), "", plain(&format!("cp.async.bulk.wait_group{suffix} {pending};")))
        }
        Ptx::ProxyFence { is_global: true } => named("proxy_fence", "", plain("fence.proxy.async;")),
        Ptx::ProxyFence { is_global: false } => {
            named("shared_proxy_fence", "", plain("fence.proxy.async.shared::cta;"))
        }

        Ptx::BarrierInit | Ptx::Arrive | Ptx::Expect | Ptx::Await | Ptx::Test { .. } => on_a_barrier(instruction),
        Ptx::SyncSome(threads) => named("sync", "", plain(&format!("bar.sync 1, {threads};"))),
        Ptx::VoteSome(threads) => {
            let vote = statement(|asm| {
                let (any, wish) = (asm.operand("=r", "any"), asm.operand("r", "(int)wish"));
                format!(
                    "{{ .reg .pred p; setp.ne.u32 p, {wish}, 0; bar.red.or.pred p, 2, {threads}, p; selp.u32 {any}, 1, 0, p; }}"
                )
            });
            named("vote", "bool& result, bool wish", format!("unsigned any;\n{vote}\nresult = any;"))
        }
        Ptx::SetRegisters { count, is_more } => {
            let change = if is_more { "inc" } else { "dec" };
            (format!("have_{count}_registers"), "", plain(&format!("setmaxnreg.{change}.sync.aligned.u32 {count};")))
        }
        Ptx::IsSkipped => named(
            "is_skipped",
            "volatile unsigned* status, unsigned launch, bool& result",
            format!("result = status[{STOP}] < launch;"),
        ),
        Ptx::Fault | Ptx::SyncWarp => unreachable!("it has a function already"),
    }
}

fn matrices(count: u32, is_transposed: bool, is_store: bool) -> Function {
    let (verb, turn) = (if is_store { "st" } else { "ld" }, if is_transposed { ".trans" } else { "" });
    let body = statement(|asm| {
        let mut operands = [asm.registers(if is_store { "" } else { "=" }, U32, "registers", count), asm.shared("row")];
        operands.rotate_left(is_store.into());
        format!("{verb}matrix.sync.aligned.m8n8.x{count}{turn}.shared.b16 {};", operands.join(", "))
    });
    (format!("{verb}matrix_x{count}{}", turn.replace('.', "_")), "void* registers, const void* row", body)
}

fn warp_product(ty: ScalarType, rows: u32, depth: u32) -> Function {
    let (mut asm, total) = (Asm::default(), total_type(ty));
    let (word, word_bits) = if ty == F64 { (F64, 64) } else { (U32, 32) };
    let words = |elements: u32| elements / 32 * ty.bits() / word_bits;
    let totals = asm.registers("+", total, "total", rows / 4);
    let (left, right) =
        (asm.registers("", word, "left", words(rows * depth)), asm.registers("", word, "right", words(8 * depth)));
    let (own, sum) = (operand_name(ty), if total == I32 { "s32".into() } else { format!("f{}", total.bits()) });
    let text = format!(
        "mma.sync.aligned.m{rows}n8k{depth}.row.col.{sum}.{own}.{own}.{sum} {totals}, {left}, {right}, {totals};"
    );
    (
        format!("mma_m{rows}n8k{depth}_{own}"),
        "void* total, const void* left, const void* right",
        asm.finish(&text, false),
    )
}

fn group_product(
    ty: ScalarType,
    columns: u32,
    left_in_registers: bool,
    is_transposed: [bool; 2],
    hidden: Option<u32>,
) -> Function {
    let (own, [turn_left, turn_right]) = (operand_name(ty), is_transposed.map(u8::from));
    let body = statement(|asm| {
        let total = match hidden {
            Some(first) => format!(
                "{{{}}}",
                (first..first + columns / 2).map(|at| format!("hidden{at}")).collect::<Vec<_>>().join(", ")
            ),
            None => asm.registers("+", if ty.is_float() { F32 } else { U32 }, "total", columns / 2),
        };
        let left = if left_in_registers { asm.registers("", U32, "left", 4) } else { asm.operand("l", "left") };
        let (right, adds) = (asm.operand("l", "right"), asm.operand("r", "(int)adds"));
        // Only floats have signs to choose, and only those of 16 bits can be transposed.
        let (sum, choices) = match ty {
            _ if ty.is_integer() => ("s32", String::new()),
            F32 => ("f32", ", 1, 1".into()),
            _ if left_in_registers => ("f32", format!(", 1, 1, {turn_right}")),
            _ => ("f32", format!(", 1, 1, {turn_left}, {turn_right}")),
        };
        let depth = group_depth(ty);
        let product = format!(
            "wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{sum}.{own}.{own} {total}, {left}, {right}, p{choices};"
        );
        format!("{{ .reg .pred p; setp.ne.b32 p, {adds}, 0; {product} }}")
    });
    let (left, parameters) = match left_in_registers {
        true => ("r".into(), "void* total, const void* left, unsigned long long right, bool adds"),
        false => (turn_left.to_string(), "void* total, unsigned long long left, unsigned long long right, bool adds"),
    };
    let name = format!("wgmma_n{columns}_{own}_{left}{turn_right}");
    match hidden {
        Some(first) => (format!("{name}_into_{first}"), parameters.trim_start_matches("void* total, "), body),
        None => (name, parameters, body),
    }
}

fn on_a_barrier(instruction: Ptx) -> Function {
    let with = |verb: &'static str, operand: Option<&'static str>| {
        statement(|asm| {
            let barrier = asm.shared("barrier");
            format!(
                "mbarrier.{verb} {barrier}{};",
                operand.map_or(String::new(), |own| format!(", {}", asm.operand("r", own)))
            )
        })
    };
    match instruction {
        Ptx::BarrierInit => {
            ("barrier_init".into(), "void* barrier, int count", with("init.shared::cta.b64", Some("count")))
        }
        Ptx::Arrive => ("arrive".into(), "void* barrier", with("arrive.shared::cta.b64 _,", None)),
        Ptx::Expect => {
            ("expect".into(), "void* barrier, int bytes", with("arrive.expect_tx.shared::cta.b64 _,", Some("bytes")))
        }
        Ptx::Test { is_patient } => {
            let verb = if is_patient { "try_wait" } else { "test_wait" };
            let test = statement(|asm| {
                let (over, barrier, parity) =
                    (asm.operand("=r", "is_over"), asm.shared("barrier"), asm.operand("r", "parity"));
                format!(
                    "{{ .reg .pred p; mbarrier.{verb}.parity.shared::cta.b64 p, {barrier}, {parity}; selp.u32 {over}, 1, 0, p; }}"
                )
            });
            (
                verb.into(),
                "bool& result, void* barrier, int parity",
                format!("unsigned is_over;\n{test}\nresult = is_over;"),
            )
        }
        _ => {
            let body = "for (bool is_over = false; !is_over;) sarek_try_wait(is_over, barrier, parity);";
            ("await".into(), "void* barrier, int parity", body.into())
        }
    }
}
