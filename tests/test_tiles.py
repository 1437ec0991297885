"""Kernels on tiles, and what the tools say of them. test_random_tiles.py has every operation, layout and type."""

import csv
import os
import re

import ml_dtypes
import numpy as np
import pytest
from client import started
from harness import ROOT, devices
from safetensors.numpy import load_file, save_file
from test_profile import report
from test_programs import assert_as_said
from tile_paths import tile_paths

KERNELS = (ROOT / "benches/tiles.sarek").read_text()
PRODUCT = KERNELS[: KERNELS.index("\n\n")]
OPERANDS = "let a, b : bfloat16 vector * bfloat16 vector = random (300, 256), random (256, 512)\n"
OPERANDS += "let c : bfloat16 vector = zeros (300, 512)"
LAUNCH = "run product a b c ~over:c ~tile:(128, 256)"


@pytest.mark.parametrize("path", [own for own in tile_paths() if own.values[0].generation])
def test_the_programs_on_each_of_cuda_s_paths(path):
    for program in sorted((ROOT / "tests/programs").glob("*tile*.sarek")):
        assert_as_said(program, path.run(program.parent, program.name))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("path", tile_paths())
def test_the_benchmark_s_kernels(path, tmp_path):
    draw = np.random.default_rng(2).standard_normal
    inputs = {name: draw((2, 256, 64)).astype(ml_dtypes.bfloat16) for name in "qkv"}
    inputs |= {name: draw(shape, np.float32) for name, shape in {"m": (3, 4000), "gain": 4000, "bias": 4000}.items()}
    q, k, v, m, gain, bias = (own.astype(float) for own in inputs.values())
    scores, centred = q @ k.swapaxes(1, 2) / 8, m - m.mean(1, keepdims=True)
    cases = {
        "attention false q k v": (softmax(scores) @ v, 1e-2),
        "attention true q k v": (softmax(np.where(np.tri(256), scores, -np.inf)) @ v, 2e-2),
        "softmax m": (softmax(m), 1e-7),
        "layer_norm m gain bias": (centred / np.sqrt(m.var(1, keepdims=True) + 1e-5) * gain + bias, 1e-5),
    }
    lines = [KERNELS]
    lines += [f'let {name} : {own.dtype} vector = load "in.safetensors" ~name:"{name}"' for name, own in inputs.items()]
    for call in cases:
        like, tile = ("q", (128, 64)) if "attention" in call else ("m", (1, 4096))
        lines += [f"let out = copy {like}", f"run {call} out ~over:out ~tile:{tile}"]
        lines.append(f'save "out.safetensors" out ~name:"{call}"')
    save_file(inputs, tmp_path / "in.safetensors")
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    ran = path.run(tmp_path, "cell.sarek")
    assert ran.returncode == 0, ran.stderr
    for call, got in load_file(tmp_path / "out.safetensors").items():
        want, tolerance = cases.pop(call)
        np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=tolerance, err_msg=call)
    assert not cases


@pytest.mark.parametrize("device", devices())
def test_more_rows_of_tiles_than_cuda_s_grid_has(run_cell, device):
    code = "let number = kern m -> Tile.store m (block_idx_y, 0) (Tile.make (1, 2) (int64 block_idx_y))\n"
    code += "let m = make (70_000, 2) 0L\nrun number m ~over:m ~tile:(1, 2)\nprint (sum m)"
    assert run_cell(code, device=device["selector"]).stdout == f"{70_000 * 69_999}\n"


@pytest.mark.parametrize(
    ("generation", "instructions", "absent"),
    [
        ("none", ["fma.rn.f32"], "mma"),
        ("turing", ["mma.sync.aligned.m16n8k8", "ldmatrix"], "cp.async"),
        ("ampere", ["mma.sync.aligned.m16n8k16", "cp.async.cg"], "wgmma"),
        ("ada", ["mma.sync.aligned.m16n8k16", "cp.async.cg"], "wgmma"),
        ("hopper", ["wgmma.mma_async", "cp.async.bulk.tensor", ".target sm_90a"], "mma.sync"),
        ("blackwell", ["mma.sync.aligned.m16n8k16", ".target sm_1"], "wgmma"),
    ],
)
def test_nvrtc_compiles_for_each_generation(run_cell, generation, instructions, absent):
    code = f"{PRODUCT}\n{OPERANDS}\n{LAUNCH}".replace("bfloat16", "float16")
    ran = run_cell(code, "--emit", "ptx", env=os.environ | {"SPOC_TEST_GPU": generation})
    assert ran.returncode == 0, ran.stderr
    ptx = ran.stdout.split("as launched")[1]
    assert [own for own in [*instructions, absent] if own in ptx] == instructions


def test_only_fast_math_takes_float32_to_the_tensor_cores(run_cell):
    code = "matmul (random (256, 256)) (random (256, 256))"
    flags = ["--emit", "cuda", "--emit-library", "--tune-for=cuda"]
    assert ["tf32" in run_cell(code, *flags, *more).stdout for more in ([], ["--fast-math"])] == [False, True]


@pytest.mark.parametrize("path", [own for own in tile_paths() if own.values[0].generation in ("ampere", "hopper")])
def test_tf32(path, tmp_path):
    """It holds these integers exactly. `wgmma` takes it only where both operands run along the depth."""
    code = "let a = init (256, 256) (fun (r, c) -> float ((r * c + r) mod 19))\nlet exact = map float64 a\n"
    for right in ("{}", "(transpose {})"):
        got, want = (f"(matmul {own} {right.format(own)})" for own in ("a", "exact"))
        code += f"print (sum (map2 (fun x y -> abs (float64 x -. y)) {got} {want}))\n"
    (tmp_path / "cell.sarek").write_text(code)
    assert path.run(tmp_path, "--fast-math", "cell.sarek").stdout == "0\n0\n"


@pytest.mark.parametrize(
    ("ty", "depth", "residence"), [("float16", 32, "Paired"), ("float16", 64, "Alone"), ("float32", 32, "Alone")]
)
def test_only_short_trips_by_wgmma_share_a_multiprocessor(run_cell, ty, depth, residence):
    code = f"{PRODUCT}\n{OPERANDS}\n{LAUNCH}".replace("bfloat16", ty).replace("256)", "128)").replace("64", str(depth))
    shown = run_cell(code.replace("random (256, 512)", "random (128, 512)"), "--emit", "ir").stdout
    assert f"Persistent and {residence}" in shown.split("as launched", 1)[1]


def test_emit_shows_each_decision(run_cell):
    shown = run_cell(f"{PRODUCT}\n{OPERANDS}\n{LAUNCH} ~stages:3", "--emit", "ir").stdout.split("as launched", 1)[1]
    steps = ["pipelining the loads", "by TMA, from a producer warp, in 3 stages", "choosing layouts, for 256 threads"]
    steps += ["a product by wgmma", "allocating shared memory", "3 × 32768 from"]
    assert sorted(steps, key=shown.index) == steps


@pytest.mark.parametrize(
    ("stride", "store", "is_a_race"),
    [(16, "store", False), (15, "store", True), (15, "atomic_add", False)],
)
def test_check_finds_stores_that_overlap(run_cell, stride, store, is_a_race):
    code = f"let k = kern v -> Tile.{store} v (block_idx_y * {stride}, 0) (Tile.make (16, 16) (float block_idx_y))\n"
    ran = run_cell(f"{code}run k (zeros (40, 16)) ~grid:(1, 2)", "--check")
    assert (ran.returncode, "error: data race on `v.(15, 0)`" in ran.stderr) == (is_a_race, is_a_race), ran.stderr


@pytest.mark.parametrize("path", [own for own in tile_paths() if own.values[0].generation == "hopper"])
@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ("~stages:8", r"shared memory.*Tile\.load a"),
        ("~warps:1", r"a tile of 128 × 256 gives each of 32 threads.*Tile\."),
    ],
)
def test_what_does_not_fit_is_named(path, tmp_path, labels, problem):
    (tmp_path / "cell.sarek").write_text(f"{PRODUCT}\n{OPERANDS}\n{LAUNCH} {labels}")
    assert re.search(problem, path.run(tmp_path, "cell.sarek").stderr, re.S)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tiles")


@pytest.fixture(scope="module", params=devices())
def kernel(request, folder):
    with started(env={"SPOC_DEVICE": request.param["selector"]}, cwd=folder) as kernel:
        kernel.run(f"%%sarek\n{OPERANDS}\n{PRODUCT}")
        yield kernel


def test_a_sweep_over_warps_and_stages(kernel, folder):
    kernel.run(f"%%bench --sweep w=8 --sweep s=2,3 --csv times.csv\n{LAUNCH} ~warps:w ~stages:s")
    rows = list(csv.DictReader((folder / "times.csv").read_text().splitlines()))
    assert [(row["w"], row["s"]) for row in rows if float(row["median_ms"]) > 0] == [("8", "2"), ("8", "3")]


def test_the_profile_has_each_line_s_instructions_and_shared_memory(kernel):
    outcome = kernel.run(f"%%sarek --profile\n{PRODUCT}\n{LAUNCH}")
    lines, paragraphs = report(outcome)
    product, on_opencl = lines["6"], kernel.selected_kind() == "opencl"
    assert ("fma" if on_opencl else "mma") in product["instructions"]
    assert on_opencl or product["shared memory"].endswith("KiB")
    assert "mma" not in lines["8"]["instructions"]
    assert "line 6" in paragraphs[-1]
