"""`%%cuda`, `%%opencl`, `external` and native code."""

import re

import pytest
from client import started
from harness import after_a_reset, devices

# One source serves both dialects.
PRELUDES = {
    "cuda": "%%cuda\n#define KERNEL __global__\n#define GLOBAL\n#define ID (blockIdx.x * blockDim.x + threadIdx.x)\n",
    "opencl": "%%opencl\n#define KERNEL __kernel\n#define GLOBAL __global\n#define ID get_global_id(0)\n",
}
SAXPY = """KERNEL void saxpy(float a, GLOBAL const float* x, GLOBAL float* y, int n) {
    if (ID < n) y[ID] += a * x[ID];
}
"""


@pytest.fixture(scope="module", params=[device for device in devices() if device.id != "cpu:0"])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("foreign")


@pytest.fixture(scope="module")
def kernel(device, folder):
    with started(env={"SPOC_DEVICE": device["selector"]}, cwd=folder) as kernel:
        kernel.c = lambda code: kernel.execute(PRELUDES[device["kind"]] + code)
        kernel.sarek = lambda code: kernel.execute("%%sarek --quiet\n" + code)
        yield kernel


@pytest.fixture(scope="module")
def laptop():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        yield kernel


def printed(outcome):
    assert outcome.error == ""
    return outcome.stream()


def test_a_kernel_in_c_is_typed_and_launched(kernel):
    assert kernel.c(SAXPY).shown == "saxpy : kernel (float32, float32 vector, float32 vector, int32)"
    launch = "let x, y = init 1000 float, make 1000 1.\nrun saxpy 2. x y 1000; run saxpy 1. x y 1000 ~block:32"
    assert printed(kernel.sarek(launch + "\nprint (y.(0), y.(999))")) == "(1, 2998)\n"
    assert "for parameter `x` of `saxpy`" in kernel.sarek("run saxpy 2. (iota 3) y 3").error
    assert "parameter `n` is missing" in kernel.sarek("run saxpy 2. x y").error
    assert "found `string`" in kernel.sarek('run saxpy 2. "x" y 3').error
    assert printed(kernel.sarek("run saxpy 1. (zeros 0) (zeros 0) 0 ~threads:1; print 1")) == "1\n"


def test_structs_are_records(kernel):
    kernel.sarek("type body = { mass : float64; mutable x : float32; alive : uint8 }")
    code = """typedef float real;
typedef struct { double mass; real x; unsigned char alive; } Body;
struct Step { real by[2]; long times; };
KERNEL void move(GLOBAL Body* b, struct Step s, GLOBAL float4* out) {
    b[ID].x += (s.by[0] + s.by[1]) * s.times * b[ID].alive;
    out[ID].w = b[ID].mass;
}"""
    signature = "move : kernel (body vector, step, (float32 * float32 * float32 * float32) vector)"
    assert kernel.c(code).shown == signature
    launch = "let b, out = make 2 { mass = 7.; x = 1.; alive = 1 }, make 2 (0., 0., 0., 0.)\n"
    launch += "run move b { by = (0.5, 2.); times = 4 } out ~block:2\nprint (b.(1).x, out.(1))"
    assert printed(kernel.sarek(launch)) == "(11, (0, 0, 0, 7))\n"


# Each has C code, then Sarek code whose first `run` is in the same phrase as all the others, and what that prints.
INTEGERS = {
    "narrow": (
        """KERNEL void narrow(GLOBAL signed char* a, GLOBAL short* b, GLOBAL unsigned short* c,
                              signed char x, short y, unsigned short z) {
            a[0] = a[0] / 2 + x; b[0] = b[0] / 2 + y; c[0] = c[0] / 2 + z;
        }""",
        """let a, b, c = make 1 (-100 : int8), make 1 (-30000 : int16), make 1 (60000 : uint16)
run narrow a b c (-5) (-300) 35000 ~block:1
print (a.(0), b.(0), c.(0))""",
        "(-55, -15300, 65000)\n",
    ),
    "either sign": (
        """KERNEL void halve(GLOBAL unsigned* a, GLOBAL unsigned long* b, GLOBAL char* c,
                             unsigned x, unsigned long y, char z) {
            a[0] = x / 2; b[0] = y / 2; c[0] = z;
        }""",
        """let a, b, c = make 3 0, make 1 0L, make 1 (0 : uint8)
let ua, ub, sc = make 1 (0 : uint32), make 1 (0 : uint64), make 1 (0 : int8)
let large = 4000000000
let report () = print (a.(0), b.(0), c.(0), ua.(0), ub.(0), sc.(0));;
run halve a b c (length a) (int64 (length a)) 200 ~block:1;
run halve ua ub sc large 18446744073709551614 (-3) ~block:1; report ();
run halve a ub c (-2) (uint64 8) (int8 (-1)) ~block:1; report ()""",
        "(1, 1, 200, 2000000000, 9223372036854775807, -3)\n(2147483647, 1, 255, 2000000000, 4, -3)\n",
    ),
    "short vectors": (
        """KERNEL void spread(GLOBAL uint4* a, GLOBAL uint4* b, short2 by, uint2 top) {
            a[0].y = by.x; a[0].w = top.y; b[0].x = by.y; b[0].z = top.x;
        }""",
        """let a, b = make 1 (0, 0, 0, 0), make 1 (uint32 0, uint32 0, uint32 0, uint32 0)
run spread a b (-7, -1) (4000000000, 9) ~block:1
print (a.(0), b.(0))""",
        "((0, -7, 0, 9), (4294967295, 0, 4000000000, 0))\n",
    ),
    "members": (
        """typedef struct { signed char tag; short low; unsigned total; } Tally;
        typedef struct { unsigned short step; unsigned times; } Stride;
        KERNEL void count(GLOBAL Tally* t, Stride s) { t->tag -= 1; t->low *= 2; t->total += s.step * s.times; }""",
        """let tallies = make 1 { tag = -1; low = -200; total = 4000000000 }
run count tallies { step = 50000; times = (2 : int32) } ~block:1
print (tallies.(0).tag, tallies.(0).low, tallies.(0).total)""",
        "(-2, -400, 4000100000)\n",
    ),
}
TALLY = "type tally = { tag : int8; low : int16; total : uint32 }"
# The values are exact in both formats, until the last line rounds a third to the format.
NARROW_FLOATS_IN_CUDA = """#include <cuda_{header}.h>
struct Weight {{ {scalar} scale; float shift; {pair} ends; }};
KERNEL void weigh({scalar}* v, {pair}* pairs, {scalar} x, {pair} y, Weight w) {{
    v[0] = __hadd(__hmul(v[0], w.scale), x);
    pairs[0] = __hadd2(__hmul2(pairs[0], y), w.ends);
    v[1] = {scalar}(w.shift / 3);
}}"""
WEIGH = """let v, pairs = make 2 (1.5 : {ty}), make 1 ({ty} 2., {ty} (-3.))
run weigh v pairs 0.25 (4., 0.5) {{ scale = -2.; shift = 1.; ends = (1., 0.125) }} ~block:1
print (float v.(0), float (fst pairs.(0)), float (snd pairs.(0)), v.(1) = {ty} (1. /. 3.))"""
NARROW_FLOATS = {
    ty: (NARROW_FLOATS_IN_CUDA.format(**names), WEIGH.format(ty=ty), "(-2.75, 9, -1.375, true)\n")
    for ty, names in [
        ("float16", {"header": "fp16", "scalar": "__half", "pair": "__half2"}),
        ("bfloat16", {"header": "bf16", "scalar": "__nv_bfloat16", "pair": "__nv_bfloat162"}),
    ]
}
NUMBERS = INTEGERS | NARROW_FLOATS


@pytest.mark.parametrize("case", NUMBERS)
def test_each_number_type_reaches_c(kernel, device, case):
    if case in NARROW_FLOATS and device["kind"] != "cuda":
        pytest.skip("it needs CUDA's headers")
    code, launch, output = NUMBERS[case]
    kernel.sarek(TALLY)
    assert kernel.c(code).error == ""
    assert printed(kernel.sarek(launch)) == output


@pytest.mark.parametrize("case", NUMBERS)
def test_each_number_type_compiles_as_cuda_c_with_no_gpu(laptop, case):
    code, launch, _ = NUMBERS[case]
    laptop.run("%%sarek\n" + TALLY)
    assert ".entry" in laptop.run(PRELUDES["cuda"].replace("\n", " --emit ptx\n", 1) + code).shown
    assert "is CUDA C, which Built-in CPU cannot run" in laptop.execute("%%sarek\n" + launch).error


def test_opencl_reads_and_writes_half_through_pointers(laptop):
    code = """KERNEL void quarter(GLOBAL const half* x, GLOBAL half* y, __local half* unused) {
        vstore_half(vload_half(ID, x) / 4 + 1024, ID, y);
    }"""
    assert laptop.run(PRELUDES["opencl"] + code).shown == "quarter : kernel (float16 vector, float16 vector, int32)"
    launch = "let x, y = init 4 (fun i -> float16 (2 * i + 2)), make 4 (float16 0)\nrun quarter x y 4 ~block:4\nprint y"
    assert laptop.run("%%sarek --quiet --device opencl\n" + launch).stream() == "1024\n1025\n1026\n1026\n"


def test_a_number_of_another_type_is_refused(laptop):
    laptop.run("%%cuda\n#include <cuda_fp16.h>\n__global__ void k(__half* h, short* s, unsigned n) {}")
    assert laptop.run("%sarek let go h s n = run k h s n").shown.endswith("int16 vector -> (u)int32 -> unit")
    for arguments, message in [
        ("(zeros 1 : bfloat16 vector) (zeros 1) 1", "expected `float16 vector`, found `bfloat16 vector`"),
        ("(zeros 1) (zeros 1 : uint16 vector) 1", "expected `int16 vector`, found `uint16 vector`"),
        ("(zeros 1) (zeros 1) 1L", "expected an `int32` or `uint32`, found `int64`"),
        ("(zeros 1) (zeros 1) 4294967296", "4294967296 does not fit"),
    ]:
        assert message in laptop.execute("%sarek run k " + arguments).error


def test_one_16_bit_float_is_not_taken_for_the_other(run_cell):
    code = "%%cuda\n#include <cuda_bf16.h>\n#ifdef __CUDA_BF16_H__\n#define T __nv_bfloat16\n"
    code += "#else\n#define T __half\n#endif\n"
    assert "the compiler reads this in another way" in run_cell(code + "__global__ void k(T* v) {}").stderr


def test_cuda_s_headers_are_unpacked_only_when_needed(run_cell, tmp_path, monkeypatch):
    plain, with_half = "%%cuda\n__global__ void k() {}", "%%cuda\n#include <cuda_fp16.h>\n__global__ void k(half x) {}"
    monkeypatch.setenv("SPOC_CACHE_DIR", str(tmp_path / "cache"))
    assert run_cell(plain).returncode == 0
    assert not list(tmp_path.glob("cache/cuda-headers-*"))
    assert run_cell(with_half).stderr == "k : kernel (float16)\n"
    assert 'cannot open source file "cuda/absent"' in run_cell(with_half.replace("cuda_fp16.h", "cuda/absent")).stderr


def test_external_takes_either_sign_only_where_a_cell_does(kernel, device, folder):
    source = "typedef struct { unsigned n; short s; } S;\nKERNEL void put(GLOBAL S* v, unsigned n) { v->n = n; }"
    path = folder / {"cuda": "put.cu", "opencl": "put.cl"}[device["kind"]]
    path.write_text(PRELUDES[device["kind"]].split("\n", 1)[1] + source)
    launch = 'external put : ({0} * {1}) vector -> {0} -> unit = "put" "put"\n'
    launch += "let v : ({0} * {1}) vector = zeros 1\nrun put v 0xFFFFFFFF ~block:1\nprint v.(0)"
    assert printed(kernel.sarek(launch.format("int32", "int16"))) == "(-1, 0)\n"
    assert printed(kernel.sarek(launch.format("uint32", "int16"))) == "(4294967295, 0)\n"
    for other in ("uint16", "float16"):
        assert "takes `s vector`" in kernel.sarek(launch.format("uint32", other)).error


def test_shared_memory_sized_at_launch(kernel, device):
    code, launch = {
        "cuda": (
            "namespace lib { KERNEL void flip(int* v) { extern __shared__ int s[]; int t = threadIdx.x;\n"
            "s[t] = v[t]; __syncthreads(); v[t] = s[3 - t]; } }",
            "run flip v ~block:4 ~shared:{}",
        ),
        "opencl": (
            "kernel void flip(global int* v, local int* s) { int t = get_local_id(0);\n"
            "s[t] = v[t]; barrier(CLK_LOCAL_MEM_FENCE); v[t] = s[3 - t]; }",
            "run flip v ({} / 4) ~block:4",
        ),
    }[device["kind"]]
    assert kernel.c(code).error == ""
    assert printed(kernel.sarek(f"let v = iota 4\n{launch.format(16)}\nprint v")) == "3\n2\n1\n0\n"
    assert "bytes of shared memory, and the limit" in kernel.sarek(launch.format(1 << 30)).error


def test_views(kernel, device):
    kernel.c(SAXPY)
    launch = "let y = zeros 4096\nrun saxpy 1. (make 4 5.) (sub y {0} 4) 4\nprint (y.({0} - 1), y.({0}))"
    assert printed(kernel.sarek(launch.format(2048))) == "(0, 5)\n"
    odd = kernel.sarek(launch.format(1))
    assert odd.stream() == "(0, 5)\n" if device["kind"] == "cuda" else "must start at a multiple of" in odd.error


def test_printf_in_c_shows(kernel):
    kernel.c('KERNEL void hello(int n) { printf("hello %d\\n", n); }')
    assert printed(kernel.sarek('run hello 7 ~grid:1 ~block:1; print "after"')) == "hello 7\nafter\n"


def test_a_compiler_s_error_points_into_the_cell(kernel):
    error = kernel.c("KERNEL void broken(GLOBAL int* v) {\n    v[0] = missing + 1;\n}").error
    assert re.search(r"line 6\n  │\n6 │     v\[0\] = missing \+ 1;\n  │ {12}\^{7}(\n|$)", error)
    assert "`broken` is not defined" in kernel.sarek("broken").error


def test_a_block_that_the_kernel_cannot_have_costs_nothing(kernel, device):
    bound = {"cuda": "__launch_bounds__(32)", "opencl": "__attribute__((reqd_work_group_size(32, 1, 1)))"}
    kernel.c(f"KERNEL void {bound[device['kind']]} narrow(GLOBAL int* v) {{ v[0] += 1; }}")
    error = kernel.sarek("let v = make 1 1\nrun narrow v ~block:64").error
    assert "threads" in error
    assert "reset" not in error
    assert printed(kernel.sarek("print v")) == "1\n"


def test_a_kernel_in_c_is_skipped_after_a_fault(kernel):
    kernel.c(SAXPY)
    error = kernel.sarek("let y = make 1 1.\nrun (kern v -> v.(9) <- 1.) (zeros 1); run saxpy 1. y y 1").error
    assert "index 9 is out of bounds" in error
    assert printed(kernel.sarek("print y")) == "1\n"


def test_a_wild_write_in_c_costs_no_data(kernel, device):
    kernel.c("KERNEL void wild(GLOBAL int* v, long i) { v[0] = 2; v[i] = 2; }")
    error = kernel.sarek("let v = make 1 1\nrun wild v 0x1000_0000_0000").error
    assert after_a_reset(device, "v") in error
    assert printed(kernel.sarek("print v")) in (["1\n", "2\n"] if device["kind"] == "cuda" else ["1\n"])


@pytest.mark.parametrize("keyword", ["external", "kernel", "external%kernel"])
def test_external_reads_the_file_that_the_device_needs(kernel, device, folder, keyword):
    path = folder / "my kernels" / {"cuda": "saxpy.cu", "opencl": "saxpy.cl"}[device["kind"]]
    path.parent.mkdir(exist_ok=True)
    path.with_name("empty.h").write_text("#define NOTHING 0\n")
    source = PRELUDES[device["kind"]].split("\n", 1)[1] + '#include "empty.h"\n' + SAXPY
    path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n" + source.replace("\n", "\r\n").encode())
    declare = f'{keyword} f : float -> Spoc.Vector.vfloat32 -> {{}} vector -> int -> unit = "my kernels/saxpy" "{{}}"\n'
    launch = "let y = make 1 1.\nrun f 2. (make 1 3.) y 1\nprint y"
    assert printed(kernel.sarek(declare.format("float32", "saxpy") + launch)) == "7\n"
    path.write_text(source.replace("+=", "-= NOTHING +"))
    assert printed(kernel.sarek(launch)) == "-5\n"
    assert "did you mean `saxpy`" in kernel.sarek(declare.format("float32", "saxpi") + launch).error
    mistyped = kernel.sarek(declare.format("float64", "saxpy") + launch.replace("1 1.", "1 1.G")).error
    assert f"this is `float64 vector`, but `my kernels/{path.name}` takes `float32 vector`" in mistyped
    path.write_text(source.replace("+=", "+= missing +"))
    assert f"my kernels/{path.name}, line 6" in kernel.sarek(declare.format("float32", "saxpy") + launch).error
    path.unlink()
    assert f"cannot read `my kernels/{path.name}`" in kernel.sarek(launch).error


def test_native_code_sees_the_kernel_s_names(kernel):
    code = """let k = kern (v : int32 vector) (half : int32) ->
  let i = global_thread_id in
  let mutable x = 1 in
  let bump () = $$"x += half // twice"$$ in
  if i < length v then begin
    bump (); bump ();
    $"v[i] = v[i] * 10 + x"$;
    if $"i == 1"$ then v.(x - 7) <- v.(x - 7) * 0 + v.(0) * 0 + $"sizeof(half)"$
  end
let v = iota 4
run k (sub v 2 2) 4 ~block:1 ~grid:1
print v
run k (iota 2) 5"""
    outcome = kernel.sarek(code)
    assert outcome.stream() == "0\n1\n29\n3\n"
    assert "index 4 is out of bounds" in outcome.error
    rejected = kernel.sarek('run (kern v -> v.(0) <- $"missing"$) [| 0 |]').error
    assert "rejected this kernel's native code" in rejected
    assert "bug" not in rejected


NATIVE_NARROW_FLOATS = """let k = kern (v : {0} vector) (step : {0}) ->
  let x = v.(0) in
  let mutable total = x in
  $"total = total + step; total *= 2"$;
  v.(1) <- total;
  v.(2) <- $"x + total + 4096.25f"$
"""


@pytest.mark.parametrize(("ty", "rounded"), [("float16", 4100), ("bfloat16", 4096)])
def test_native_code_sees_a_16_bit_float_as_a_float(kernel, laptop, ty, rounded):
    launch = f"let v = make 3 ({ty} 1.5)\nrun k v 0.25 ~grid:1 ~block:1\nprint v"
    assert printed(kernel.sarek(NATIVE_NARROW_FLOATS.format(ty) + launch)) == f"1.5\n3.5\n{rounded}\n"
    assert ".entry" in laptop.run("%%sarek --emit ptx\n" + NATIVE_NARROW_FLOATS.format(ty)).shown
    error = kernel.sarek('run (kern w -> $"w[0] += 1"$) v').error
    assert f"native code cannot use `w`, because it holds `{ty}` numbers" in error


def test_cuda_c_is_checked_with_no_gpu(laptop):
    pasted = "%%cuda\n#include <stdio.h>\n#include <stdint.h>\n#include <cuda_runtime.h>\n"
    pasted += 'extern "C" {\n__global__ void k(uint32_t* __restrict__ v, const void* any, size_t n, bool b) {}\n}'
    assert laptop.run(pasted).shown == "k : kernel ((u)int32 vector, data vector, (u)int64, bool)"
    error = laptop.execute("%sarek run k (iota 1) (zeros 1) 1 true").error
    assert "`k` is CUDA C, which Built-in CPU cannot run" in error
    assert "%device cuda" in error
    assert (
        "2 │ __global__ void k() { x; }\n  │                       ^"
        in laptop.execute("%%cuda\n__global__ void k() { x; }").error
    )
    assert ".entry" in laptop.run("%%cuda --emit ptx\n__global__ void k() {}").shown


def test_one_name_serves_both_dialects(laptop):
    for prelude in reversed(PRELUDES.values()):
        laptop.run(prelude + SAXPY)
    cell = "%%sarek --quiet --device opencl\nlet y = make 1 1.\nrun saxpy 2. y y 1\nprint y"
    assert laptop.run(cell).stream() == "3\n"
    laptop.run(PRELUDES["opencl"] + "KERNEL void put(GLOBAL uint* v, int x, uint y) { v[0] = x + y; }")
    both = laptop.run(PRELUDES["cuda"] + "KERNEL void put(int* v, unsigned x, unsigned y) { v[0] = x + y; }")
    assert both.shown == "put : kernel (int32 vector, int32, (u)int32)"
    assert laptop.run("%%sarek --quiet --device opencl\nlet v = [| 0 |]\nrun put v 1 2\nprint v").stream() == "3\n"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("__global__ void k(float (*f)(float)) {}", "parameter `f` of `k` is a function"),
        ("struct N { int x; N* next; }; __global__ void k(N* n) {}", "`n` of `k` has the recursive type `N`"),
        ("struct S { float* p; }; __global__ void k(S* s) {}", "`s` of `k` points to a struct that holds a pointer"),
        ("struct S { float** p; }; __global__ void k(S s) {}", "`s` of `k` is a `S`, whose `p` is a pointer to a"),
        ("__global__ void k(std::string s) {}", "`s` of `k` has the type `string`, which Sarek lacks"),
        ("__global__ void k(__int128* v) {}", "has the type `__int128`, which Sarek lacks"),
        ("struct S { int x, X; }; __global__ void k(S s) {}", "two members that Sarek would name `x`"),
        ("__global__ void k() {" + "(" * 100_000, "nested more than 500 deep"),
        ("__global__ void k(int** v) {}", "is a pointer to a pointer"),
        ("struct __align__(16) S { float x; }; __global__ void k(S* s) {}", "padding that a Sarek record lacks"),
        ("template <class T> __global__ void k(T* v) {}", "`k` is a template"),
        ("#if 0\n__global__ void k() {}\n#endif\n/* __global__ void k() {} */", "this cell defines no kernel"),
    ],
    ids=lambda text: text[:40],
)
def test_what_cannot_be_an_argument_is_refused_by_name(laptop, code, message):
    assert message in laptop.execute("%%cuda\n" + code).error


@pytest.mark.parametrize(
    ("code", "signature"),
    [
        (
            "namespace a { typedef float T; } namespace b { typedef int T; } KERNEL void k(a::T x, b::T y) {}",
            "float32, int32",
        ),
        ("typedef int T; namespace a { typedef float T; } KERNEL void k(T x) {}", "int32"),
        ("#define N (2)\nconstexpr int M = N * 1;\nKERNEL void k(float v[N * M][M]) {}", "(float32 * float32) vector"),
        (
            "#define N 8\n#if N > 16 || defined(X)\n#define T int\n#else\n#define T double\n#endif\n"
            "KERNEL void k(T x) {}",
            "float64",
        ),
        ("enum class E : unsigned char { A }; KERNEL void k(E e) {}", "uint8"),
        ("class Q { public: float val; }; KERNEL void k(Q q) {}", "q"),
        ("__device__ int n = 1'000; KERNEL void k(int x) {}", "int32"),
        ("#define F(x)\nF(1) KERNEL void k(int x) {}", "int32"),
        (
            "#include <cstdint>\n#include <cmath>\n"
            "KERNEL void k(std::uint32_t* v, std::size_t n) { v[0] = std::sqrt(2.f); }",
            "(u)int32 vector, (u)int64",
        ),
        (
            "KERNEL void k(signed a, short int b, long unsigned int c, unsigned long long d, long long e, char f) {}",
            "int32, int16, (u)int64, (u)int64, int64, (u)int8",
        ),
        (
            "#include <stdint.h>\nKERNEL void k(int8_t a, uint8_t b, int16_t c, uint16_t d, ushort e, uint64_t f) {}",
            "(u)int8, uint8, int16, uint16, uint16, (u)int64",
        ),
        ("typedef unsigned long long uint; KERNEL void k(uint a, unsigned b) {}", "(u)int64, (u)int32"),
        ("typedef unsigned short half; KERNEL void k(half* v) {}", "uint16 vector"),
        (
            "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <stdint.h>\n"
            "KERNEL void k(half a, half2 b, const nv_bfloat16* __restrict__ c, nv_bfloat162 d, volatile __half* e) {}",
            "float16, float16 * float16, bfloat16 vector, bfloat16 * bfloat16, float16 vector",
        ),
    ],
)
def test_signatures_as_people_write_them(laptop, code, signature):
    assert laptop.run(PRELUDES["cuda"] + code).shown == f"k : kernel ({signature})"


@pytest.mark.parametrize(
    "code",
    [
        "#pragma pack(1)\ntypedef struct { char c; int n; } S;\nKERNEL void k(GLOBAL S* s) {}",
        "#ifdef __LINE__\ntypedef float T;\n#else\ntypedef int T;\n#endif\nKERNEL void k(GLOBAL T* v) {}",
        "#ifdef __LINE__\nKERNEL void k(long n) {}\n#else\nKERNEL void k(int n) {}\n#endif",
    ],
    ids=["packed", "typedef", "kernel"],
)
def test_a_signature_that_spoc_misreads_is_refused(kernel, code):
    assert "the compiler reads this in another way" in kernel.c(code).error


def test_a_kernel_that_cannot_be_launched_leaves_the_others(laptop):
    outcome = laptop.run("%%cuda\ntemplate <class T> __global__ void k(T* v) {}\n__global__ void match(int n) {}")
    assert "warning: `k` is a template" in outcome.stream("stderr")
    assert outcome.shown == "match_ : kernel (int32)"


def test_a_required_block_is_the_default(laptop):
    laptop.run(
        "%%opencl\n__attribute__((reqd_work_group_size(2 * 4, 1, 1)))\n"
        "kernel void k(global int* v) { v[0] = get_local_size(0); }"
    )
    assert laptop.run("%%sarek --quiet --device opencl\nlet v = make 1 0\nrun k v\nprint v").stream() == "8\n"


@pytest.mark.parametrize("include", ['#include "h.h"', "#include <h.h>", '#define NAME "h.h"\n#include NAME'])
def test_an_edited_header_is_read_again(kernel, device, folder, include):
    (folder / "inner").mkdir(exist_ok=True)
    (folder / "h.h").write_text('#include "inner/value.h"\n')
    source = f"{include}\nKERNEL void get(GLOBAL int* v) {{ v[0] = VALUE; }}"
    path = folder / {"cuda": "get.cu", "opencl": "get.cl"}[device["kind"]]
    path.write_text(PRELUDES[device["kind"]].split("\n", 1)[1] + source)
    launch = 'external got : int32 vector -> unit = "get" "get"\nlet v, w = [| 0 |], [| 0 |]\n'
    launch += "run get v ~block:1; run got w ~block:1; print (v.(0), w.(0))"
    for value, is_cell_run_again in enumerate([True, True, False]):
        (folder / "inner/value.h").write_text(f"#define VALUE {value}\n")
        assert not is_cell_run_again or kernel.c(source).error == ""
        assert printed(kernel.sarek(launch)) == f"({value}, {value})\n"


@pytest.mark.parametrize("include", ['"h.h"', "<h.h>"])
def test_the_disk_cache_sees_an_edited_header(run_cell, tmp_path, include):
    cell = f"%%cuda --emit ptx\n#include {include}\n__global__ void k(int* v) {{ *v = VALUE; }}"
    for value in ("12345", "54321"):
        (tmp_path / "h.h").write_text(f"#define VALUE {value}\n")
        assert value in run_cell(cell).stdout


def test_strict_c_does_not_fuse(kernel, device):
    first, rest = PRELUDES[device["kind"]].split("\n", 1)
    kernel.run(f"{first} --strict\n{rest}KERNEL void fused(GLOBAL float* v) {{ v[0] = v[0] * v[0] + v[1]; }}")
    launch = "let v = [| 4097.; -16785408. |]\nrun fused v ~block:1 ~grid:1\nprint v.(0)"
    assert printed(kernel.sarek(launch)) == "0\n"
    assert "line 6" in kernel.execute(f"{first} --strict\n{rest}KERNEL void k() {{\n missing; }}").error


def test_a_negated_short_wraps(kernel):
    kernel.c("KERNEL void negate(GLOBAL short* v, GLOBAL int* out) { out[0] = (short)-v[0]; }")
    launch = "let out = [| 0 |]\nrun negate [| int16 (-32768) |] out ~block:1 ~grid:1\nprint out.(0)"
    assert printed(kernel.sarek(launch)) == "-32768\n"


def test_a_minus_in_a_chain_of_min_is_kept(kernel):
    kernel.c("KERNEL void least(GLOBAL int* v) { v[0] = min(min(v[0], -v[1]), v[2]); }")
    assert printed(kernel.sarek("let v = [| 5; 7; 9 |]\nrun least v ~block:1 ~grid:1\nprint v.(0)")) == "-7\n"
