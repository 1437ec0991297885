"""Whole .cu files, as people paste them. Those in `pasted/` are compiled with no GPU, and run where there is one."""

import re

import pytest
from client import started
from harness import ROOT, devices
from mock_drivers import mocked

FOLDER = ROOT / "tests/pasted"
PRODUCT = """
let a, b = map REAL (random ~seed:1 (37, 50)), map REAL (random ~seed:2 (50, 21))
let c = make (37, 21) (1. : REAL)
let wanted = map (fun x -> 2. *. x +. 3.) (matmul a b)
let scales = { alpha = 2.; beta = 3. }
let naive, tiled = copy c, copy c
run gemm_naive 37 21 50 scales a b naive ~over:c
run gemm_tiled 37 21 50 scales a b tiled ~over:c ~block:(16, 16)
assert_close naive wanted; assert_close tiled wanted
"""
# Each has its flags, the kernels that it defines, and a test of those.
FILES = {
    "sample": (
        "",
        "extremes blockTotals_float_64 blockTotals_float_256 blockTotals_int_64 blockTotals_int_256",
        """
let ints, floats, least, most = make 4 0, make 4 0., make 1 0., make 1 0
run blockTotals_int_64 (iota 1000) ints 1000 ~grid:4 ~block:64 ~shared:256
run blockTotals_float_256 (make 5000 0.5) floats 5000 ~grid:4 ~block:256 ~shared:1024
run extremes [| 3.; -2.5; 7. |] least most 3 ~threads:1 ~block:1
assert (sum ints = 499500 && sum floats = 2500. && least.(0) = -2.5 && most.(0) = 7)
""",
    ),
    "tutorial": ("-I include", "gemm_naive gemm_tiled", PRODUCT.replace("REAL", "float32")),
    "tutorial in doubles": ("-Iinclude -DUSE_DOUBLE", "gemm_naive gemm_tiled", PRODUCT.replace("REAL", "float64")),
    "extension": (
        "",
        "square_kernel swish_kernel_float swish_kernel_double shift_kernel_float shift_kernel_double",
        """
let x, y = linspace (-4.) 4. 1000, zeros 1000
let swish x = x /. (1. +. exp (-. x))
run swish_kernel_float x y 1000
assert_close y (map swish x)
let wide = map float64 y
run swish_kernel_double (map float64 x) wide 1000
assert_close wide (map swish (map float64 x))
run square_kernel x y 1000L
assert_close y (map2 ( *. ) x x)
let cube, last = view (2, 3, 5) (map float (iota 30)), zeros (2, 5)
run shift_kernel_float cube (make 5 0.5) last ~grid:(1, 2) ~block:32
assert_close last (init2 2 5 (fun n c -> float (15 * n + 10 + c) +. 0.5))
""",
    ),
    "structs": (
        "",
        "product lengths",
        """
let a, b, c = random ~seed:1 (37, 50), random ~seed:2 (50, 21), zeros (38, 21)
let input tag m = { tag = uint8 tag; rows = rows m; cols = cols m; cells = m }
run product (input 1 a) (input 2 b) { cells = sub c 21 777; scale = 2. } ~threads:(21, 37)
assert_close (view (37, 21) (sub c 21 777)) (map (fun x -> 2. *. (x +. 3.)) (matmul a b))
assert (sum (sub c 0 21) = 0.)
let found : float64 vector = zeros 1
run lengths [| (3., 4.) |] found 1
assert (found.(0) = 5.)
""",
    ),
}


@pytest.fixture(scope="module")
def kernel():
    with started({"SPOC_DEVICE": "cpu"}, cwd=FOLDER) as kernel:
        yield kernel


def paste(kernel, name):
    kernel.run("%reset")
    return kernel.run(f"%%cuda {FILES[name][0]}\n{(FOLDER / f'{name.split()[0]}.cu').read_text()}")


def defined(outcome):
    return dict(re.findall(r"^(\w+) : kernel \((.*)\)$", outcome.shown, re.M))


@pytest.mark.parametrize("name", FILES)
def test_a_file_defines_its_kernels_with_one_note(kernel, name):
    outcome = paste(kernel, name)
    assert defined(outcome).keys() == set(FILES[name][1].split())
    assert re.fullmatch(r"note: skipped host functions: `\w+`.*; host headers: `.*\n", outcome.stream("stderr"))


@pytest.mark.parametrize("device", [own for own in devices() if own.id.startswith("cuda")])
@pytest.mark.parametrize("name", FILES)
def test_its_kernels_give_right_results(kernel, name, device):
    paste(kernel, name)
    assert kernel.run(f'%%sarek --device {device["selector"]}\n{FILES[name][2]}print "right"').stream() == "right\n"


TEMPLATE = "template <class T, int N = 4> __global__ void k(T* v) { *v = N; }\n"


@pytest.mark.parametrize(
    ("code", "kernels"),
    [
        (TEMPLATE + "template __global__ void k<float>(float*);", {"k": "float32 vector"}),
        (TEMPLATE + "template __global__ void k(unsigned short*);", {"k": "uint16 vector"}),
        (
            TEMPLATE + "template __global__ void k<int, -1>(int*); template <> __global__ void k<double>(double*) {}",
            {"k_int_minus1": "int32 vector", "k_double_4": "float64 vector"},
        ),
        ("template <class T = double> __global__ void k(T x) {}", {"k": "float64"}),
        (
            "template <class T = int> __global__ void k(T x) {} void f() { typedef float F; k<F><<<1, 1>>>(0); }",
            {"k": "int32", "k_float": "float32"},
        ),
        (
            "namespace n { typedef int T; template <int N> __global__ void k(T) {} } void f() { n::k<2>; }",
            {"k": "int32"},
        ),
        (
            "typedef long long int64_t;\n#define INT_MAX 9\n__global__ void k(int64_t x) { x = INT_MAX; }",
            {"k": "int64"},
        ),
        ("__global__ void k(__half* a, nv_bfloat16 b) {}", {"k": "float16 vector, bfloat16"}),
        ("int N = 3; const char* name = 0; __global__ void k(int N, int name) {} int main() {}", {"k": "int32, int32"}),
        (
            "__device__ int old() { return 1; } int main() {}\n"
            "__global__ void k(int* v) {\n#if __CUDA_ARCH__ < 100000\n*v = old();\n#endif\n}",
            {"k": "int32 vector"},
        ),
        (
            "#ifdef __DRIVER_TYPES_H__\nvoid f() { cudaFree(0); }\n#endif\n__global__ void k() {} int main() {}",
            {"k": ""},
        ),
        (
            "struct P { int x; __device__ P(int x) : x{x} {} __device__ int f(); };\n"
            "__device__ int P::f() { return x; }\n"
            "__device__ P operator+(P a, P b) { return a; } enum { ONE = 1 }; int main() {}\n"
            "__global__ void k(int* v) { *v = (P(ONE) + P(2)).f(); }",
            {"k": "int32 vector"},
        ),
        ("typedef float V[2]; __global__ void k(V a, V* b) {}", {"k": "float32 vector, (float32 * float32) vector"}),
        (
            "typedef const int* P; using Q = float*; __global__ void k(P a, Q b) {}",
            {"k": "int32 vector, float32 vector"},
        ),
        (
            "template <class T> struct W { using Is = T; }; template <> struct W<float> { using Is = double; };\n"
            "typedef float real; __global__ void k(W<real>::Is a, W<W<short>::Is>::Is b) {}",
            {"k": "float64, int16"},
        ),
        (
            "namespace n { template <class T, int N = 2> struct Row { T x[N]; }; }\n"
            "__global__ void k(const n::Row<n::Row<int, 3>>* v) {}",
            {"k": "row_n_Row_int_3 vector"},
        ),
        (
            "using namespace torch; template <class T> using Rows = PackedTensorAccessor32<T, 2, RestrictPtrTraits>;\n"
            "__global__ void k(Rows<double> m) { m[0][1] = m.stride(0); } int main() {}",
            {"k": "float64 vector"},
        ),
        ("// é\r\nint main() { /* é */ }\r\n__global__ void k(int x) {}\r\n", {"k": "int32"}),
    ],
    ids=lambda own: own[-40:] if isinstance(own, str) else "",
)
def test_forms_that_people_write(kernel, code, kernels):
    assert defined(kernel.run(f"%%cuda\n{code}")) == kernels


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("\n" + TEMPLATE, "names no instance of it"),
        ("\nfloat f() { return 1; }\n__global__ void k(float* v) { *v = f(); }", "mark it `__device__`"),
        ('\n#include "gone.h"\n__global__ void k(float* v) { *v = SIZE; }', "a header that was skipped: `gone.h`"),
        (
            ' -I include\n#include "common.h"\nint main() {\n}\n__global__ void k() { x; }',
            "5 │ __global__ void k() { x; }",
        ),
        (' -I include -D real=3\n#include "common.h"\n__global__ void k() { Scales s; }', "include/common.h, line "),
        ("\n__device__ void unused() { x; }\n__global__ void k() {}", '"x" is undefined'),
        ("\n__global__ void k(int) {} __global__ void k(float) {}", "two kernels named `k`"),
        (
            "\ntemplate <class T> struct W { T x; }; template <class T> struct W<T*> {};\n"
            "__global__ void k(W<int> w) {}",
            "`w` of `k` has a template's type",
        ),
        ("\n__global__ void k(at::PackedTensorAccessor32<int, 7> v) {}", "does not have 1 to 6 axes"),
        ("\nstruct S { at::PackedTensorAccessor32<int, 1> v; }; __global__ void k(S s) {}", "holds an accessor"),
        (" -I nowhere\n__global__ void k() {}", "there is no such folder"),
        (" -D 1x\n__global__ void k() {}", "the name of a macro"),
    ],
)
def test_an_error_names_its_cause(kernel, cell, words):
    assert words in kernel.execute(f"%%cuda{cell}").error


def test_the_note_names_a_variable_that_only_the_host_would_fill(kernel):
    code = "__constant__ float taps[4]; __device__ int spare;\n"
    code += "__global__ void k(float* v) { *v = taps[0]; }\n"
    code += "int main() { cudaMemcpyToSymbol(taps, 0, 16); cudaMemcpyToSymbol(spare, 0, 16); }"
    assert "nothing now sets `taps`, so" in kernel.run(f"%%cuda\n{code}").stream("stderr")


def test_an_accessor_takes_only_its_number_of_axes():
    with mocked("cuda") as kernel:
        kernel.run("%%cuda\n__global__ void k(at::PackedTensorAccessor32<float, 2> m) {}")
        error = kernel.execute("%%sarek\nlet v = zeros 6\nrun k v").error
        assert "`v` has 6 elements, and the kernel's accessor has 2 axes" in error
        kernel.run("%sarek run k (view (2, 3) v)")


def test_an_external_kernel_takes_a_record_of_vectors(tmp_path):
    (tmp_path / "k.cu").write_text("struct S { int n; float* v; }; __global__ void k(S s) {}")
    cell = '%%sarek\ntype s = {{ n : int32; v : {} vector }}\nexternal k : s -> unit = "{}" "k"\n'
    cell += "run k {{ n = 1; v = zeros 1 }}"
    with mocked("cuda") as kernel:
        kernel.run(cell.format("float32", tmp_path / "k"))
        assert "k.cu` takes `s`" in kernel.execute(cell.format("int32", tmp_path / "k")).error


def test_the_first_error_is_not_lost_among_warnings(kernel):
    noisy = "".join(f"__global__ void k{number}(float* v) {{ int unused; v[0] == 1; }}\n" for number in range(60))
    error = kernel.execute(f"%%cuda\n{noisy}__global__ void last() {{ missing; }}").error
    assert error.startswith('error: identifier "missing" is undefined')


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('#include "self.h"', "more than 100 deep"),
        ("#define A(x) x x\n" + "A(" * 60 + "y" + ")" * 60, "defines no kernel"),
        ("template <int N> void f() { f<N + 1>(); f<N * 2>(); } void g() { f<1>(); }", "defines no kernel"),
        ("template <class T> struct S { S<S<T>> a, b; S<S<T>*> c; }; __global__ void k(S<int> s) {}", "`s` of `k`"),
    ],
    ids=["headers", "macros", "templates", "structs"],
)
def test_endless_input_ends(run_cell, tmp_path, code, words):
    (tmp_path / "self.h").write_text('#include "self.h"')
    assert words in run_cell(f"%%cuda\n{code}").stderr


def test_opencl_takes_macros_and_folders(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/types.h").write_text("typedef KIND real;")
    code = '#include "types.h"\n__kernel void put(__global real* v) { v[0] = VALUE; }'
    use = "%%sarek --device opencl\nlet v = zeros 1\nrun put v\nprint v"
    with started(cwd=tmp_path) as kernel:
        assert defined(kernel.run(f"%%opencl -I more -D KIND=float -DVALUE=2.5\n{code}")) == {"put": "float32 vector"}
        assert kernel.run(use).stream() == "2.5\n"
        (tmp_path / "more/types.h").write_text("typedef int real;")
        assert "a header has changed the parameters" in kernel.execute(use).error
        assert "cannot take a space" in kernel.execute(f"%%opencl -I more -D 'VALUE=1 -w'\n{code}").error
