"""What the compiler emits. None of it needs a GPU."""

import ctypes
import re
import sysconfig
from pathlib import Path

import cost_of_checks
import pytest
from harness import ROOT, spoc
from random_programs import cells, generator

PROGRAMS = sorted((ROOT / "tests/programs").glob("*.sarek"))


@pytest.fixture(scope="module")
def nvrtc():
    (folder,) = Path(sysconfig.get_path("purelib")).glob("nvidia/cu13/lib")
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    return ctypes.CDLL(str(folder / "libnvrtc.so.13"))


def compiler_errors(nvrtc, source):
    program, log = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None) == 0
    failed = nvrtc.nvrtcCompileProgram(program, 2, (ctypes.c_char_p * 2)(b"-arch=sm_90a", b"--minimal"))
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return log.value.decode() if failed else None


@pytest.mark.parametrize("program", [*PROGRAMS, "random"], ids=lambda path: Path(path).stem)
def test_nvrtc_compiles_every_kernel(nvrtc, program, tmp_path):
    if program == "random":
        program = tmp_path / "random.sarek"
        groups = cells.kernels([generator.generate(seed) for seed in range(20)], 20)
        program.write_text("".join(map(cells.cell, groups)))
    listing = spoc("run", "--device", "cpu", "--emit", "cuda", "--emit-library", program).stdout
    kernels = re.findall(r'^// ---- .*?^extern "C" __global__.*?^}$', listing, re.M | re.S)
    assert len(kernels) == listing.count("// ---- ") > 0
    for source in kernels:
        assert compiler_errors(nvrtc, source) is None


def test_that_check_can_fail(nvrtc):
    assert "undefined" in compiler_errors(nvrtc, "__global__ void k() { nonsense(); }")


@pytest.fixture
def emit(tmp_path):
    def emit(form, code, *flags):
        (tmp_path / "cell.sarek").write_text(code)
        ran = spoc("run", "--device", "cpu", "--emit", form, *flags, tmp_path / "cell.sarek")
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return emit


SCALE = "let scale = kern factor v ->\n  let i = global_thread_id in\n  if i < length v then v.(i) <- factor *. v.(i)"


def test_a_kernel_reads_as_it_was_written(emit):
    assert (
        emit("cuda", SCALE).strip()
        == """// ---- scale, for any sizes ----
extern "C" __global__ void __launch_bounds__(256)
scale_kernel(
    float* v,
    float factor,
    int v_length,
    unsigned* status, unsigned launch)
{
    const int global_idx_x = blockIdx.x * 256 + threadIdx.x;
    if (*status < launch) return;
    const int i = global_idx_x;
    if (i < v_length) {
        v[i] = factor * v[i];
    }
}"""
    )
    assert "__global float* v" in emit("opencl", SCALE)
    assert ".entry scale_kernel" in emit("ptx", SCALE)


TREE = """let s = shared 256 in
  let mutable h = 128 in
  while h > 0 do if thread_idx_x < h then s.(thread_idx_x + h) <- 1; h := h {} 2 done"""


@pytest.mark.parametrize(
    ("body", "checks"),
    [
        ("v.(i) <- 1", 1),
        ("if i < length v then v.(i) <- v.(i) + 1", 0),
        ("v.(i) <- v.(i) + v.(i)", 1),
        ("if i <= length v then v.(i) <- 1", 1),
        ("if i >= length v then return (); v.(i) <- 1", 0),
        ("if i > 0 && i < length v - 1 then v.(i) <- v.(i - 1) + v.(i + 1)", 0),
        ("if i < length v && v.(i) > 0 then v.(i) <- 0", 0),
        ("if i + 1 < length v then v.(i + 1) <- 1", 1),
        ("if n < length v then v.(n) <- 1", 1),
        ("for k = 0 to length v - 1 do v.(k) <- k done", 0),
        ("for k = 0 to length v do v.(k) <- k done", 1),
        ("let s = shared 256 in s.(thread_idx_x) <- 1; s.(255 - thread_idx_x) <- 2; s.(n land 255) <- 3", 0),
        ("let s = shared 255 in s.(thread_idx_x) <- 1", 1),
        (TREE.format("/"), 0),
        (TREE.format("*"), 1),
        ("if 4 * (i land 255) + 3 < length v then v.((4 * (i land 255)) lor (n land 3)) <- 1", 0),
        ("if 4 * (i land 255) + 3 < length v then v.((4 * (i land 255)) lor (n land 7)) <- 1", 1),
        ("let mutable j = i in if j < length v then (j := j + 1; v.(j) <- 1)", 1),
        ("if i < length v then v.(i) <- 7 / (i land 3 + 1) + 7 / n", 1),
    ],
)  # fmt: skip
def test_the_checks_that_remain(emit, body, checks):
    ir = emit("ir", f"let k = kern (v : int32 vector) (n : int32) -> let i = global_thread_id in {body}")
    assert len(re.findall(r"^ *check ", ir, re.M)) == checks


def test_a_launch_s_sizes_prove_what_they_can(emit):
    copy = "let k = kern a b -> let i = global_thread_id in if i < length b && a.(0) = 1. then b.(i) <- a.(i)\n"
    copy += "run k (zeros {}) (zeros 4)"
    assert [emit("ir", copy.format(n)).split("as launched")[1].count("check") for n in (4, 5, 3)] == [0, 0, 1]
    assert emit("ir", copy.format(4), "--keep-checks").split("as launched")[1].count("check") == 3


@pytest.mark.parametrize("name", cost_of_checks.names())
def test_the_benchmarks_keep_only_the_checks_of_loaded_indices(emit, name):
    program = re.sub("let theirs .*", "ours ()", (cost_of_checks.KERNELS / f"{name}.sarek").read_text())
    as_launched = emit("ir", "let side = 256\n" + program).split("// ---- ")[-1]
    assert as_launched.startswith(f"{name}, as launched")
    assert len(re.findall(r"^ *check ", as_launched, re.M)) == (2 if name == "sparse_product" else 0)


def test_a_loop_has_a_version_with_no_checks(emit):
    ir = emit("ir", "let k = kern (v : int32 vector) n by -> for j = 0 to n do v.(j * by + 1) <- j done")
    _, fast, checked = re.split(r"^ *for ", ir, flags=re.M)
    assert ("check " in fast, "check " in checked) == (False, True)


def test_only_a_loop_that_may_run_long_polls(emit):
    loop = "let k = kern v n -> for i = 1 to {} do v.(0) <- v.(0) * i + n done"
    assert ["sarek_stopped" in emit("cuda", loop.format(last)) for last in ("100", "n", "1_000_000")] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    "loop",
    [
        "for i = 0 to n land 0xffff step {} do x := x * i done",
        "let mutable i = n in while i > 0 do x := x * i; i := i - {} done",
    ],
)
def test_nvidia_s_assembler_is_told_not_to_unroll_large_steps(emit, loop):
    kernel = f"let k = kern v n -> let mutable x = n in ({loop}); v.(0) <- x"
    sources = [emit("cuda", kernel.format(step)) for step in (256, 1 << 24)]
    assert ["#pragma unroll 1" in source for source in sources] == [False, True]


def test_a_literal_has_its_type_s_precision(emit):
    tenth = "let k = kern (v : {} vector) -> v.(0) <- v.(0) *. 0.1"
    assert "double" not in emit("cuda", tenth.format("float32"))
    assert "v[0] * 0.1;" in emit("cuda", tenth.format("float64"))


def test_restrict_is_left_out_where_a_kernel_reads_back_what_it_writes(emit):
    copy = "let k = kern a (b : int32 vector) -> b.(0) <- a.(0) + {}"
    assert ["__restrict__" in emit("cuda", copy.format(term)) for term in ("1", "b.(1)")] == [True, False]


def widths_of_accesses(ptx):
    """The bytes in each access to a vector, but for the one that reads the status."""
    accesses = re.findall(r"\b(?:ld|st)\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", ptx)
    widths = [int(count or 1) * int(bits) // 8 for count, bits in accesses]
    widths.remove(4)
    return widths


@pytest.mark.parametrize(("extra_columns", "widths"), [(0, {16}), (4, {16}), (2, {8}), (1, {4})])
def test_indices_by_axes_give_the_widest_accesses_that_rows_allow(emit, extra_columns, widths):
    program = (cost_of_checks.KERNELS.parent / "softmax.sarek").read_text()
    shape = (2, 3, 4096 + extra_columns)
    ptx = emit("ptx", f"{program}\nrun by_axes (part 1 (zeros {shape})) (zeros {shape}) ~grid:3")
    assert set(widths_of_accesses(ptx.split("as launched")[1])) == widths


@pytest.mark.parametrize(
    "chain",
    [
        "map2 (+.) v v",
        "permute (0, 2, 1, 3) v",
        "slice ~axis:3 8 16 v",
        "concat ~axis:2 v (view (1024, 4, 32, 32) v)",
        "gather ~axis:1 [| 1L; 0L |] v",
    ],
)
def test_skeletons_move_16_bit_floats_16_bytes_at_a_time(emit, chain):
    code = f"let v : bfloat16 vector = zeros (1024, 4, 32, 32)\nlet result = {chain}"
    ptx = emit("ptx", code, "--tune-for=cuda", "--emit-library").split("// ---- ")[-1]
    # The last thread's elements go one at a time.
    assert widths_of_accesses(ptx).count(16) >= 2


def test_code_that_the_assembler_cannot_optimise_still_compiles(run_cell):
    listed = run_cell(
        "sort (random 1000)", "--tune-for=cuda", "--keep-checks", "--emit", "cuda", "--emit-library"
    ).stdout
    (source,) = [part for part in listed.split("// ---- ") if part.startswith("sort, as launched")][:1]
    ran = run_cell("%%cuda\n// " + source)
    assert ran.returncode == 0, ran.stderr
