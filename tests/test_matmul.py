"""`matmul` beside NumPy, and what fuses with it. The inputs are small integers, so every result is exact."""

import ml_dtypes
import numpy as np
import pytest
from harness import clusters, devices
from ranks import kernel_on
from safetensors.numpy import load_file, save_file
from tile_paths import tile_paths

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32, "float64": np.float64}
TYPES |= {"int8": np.int8, "uint8": np.uint8, "int16": np.int16, "int32": np.int32, "int64": np.int64}
# The shapes of `a` and `b`.
SHAPES = {
    "one": ((1, 1), (1, 1)),
    "ragged": ((131, 70), (70, 259)),
    "aligned": ((136, 200), (200, 392)),
    "one row": ((1, 264), (264, 328)),
    "one column": ((200, 90), (90, 1)),
    "deep": ((3, 9000), (9000, 8)),
    "batched": ((2, 3, 40, 24), (2, 3, 24, 72)),
    "one b": ((5, 30, 48), (48, 40)),
    "no depth": ((3, 0), (0, 5)),
    "no rows": ((0, 4), (4, 5)),
}
# Each is the product of `a` and `b`, but for what it does on the way, and how NumPy does that.
FUSED = {
    "matmul (transpose at) b": lambda c: c,
    "matmul a (transpose bt)": lambda c: c,
    "matmul (map float a) (transpose (map float bt))": lambda c: c,
    "map (fun x -> max 0. (float x)) (matmul a b)": lambda c: np.maximum(c, 0),
    "mapi2 (fun r c x -> float x +. float (1000 * r + c)) (matmul a b)": (
        lambda c: c + np.add.outer(1000 * np.arange(c.size // c.shape[-1]), np.arange(c.shape[-1])).reshape(c.shape)
    ),
    "matmul a b |> map float |> map2 (-.) (map float (matmul a b))": lambda c: 0 * c,
}


def agree(path, folder, cases):
    """A case is a type, the shapes, and an expression of `FUSED` or none."""
    draw, inputs, wanted, lines = np.random.default_rng(1), {}, {}, []
    for number, (ty, shapes, expression) in enumerate(cases):
        a, b = (draw.integers(0 if ty == "uint8" else -2, 3, shape) for shape in shapes)
        operands = {"a": a, "b": b, "at": a.swapaxes(-1, -2), "bt": b.swapaxes(-1, -2)}
        inputs |= {f"{name}{number}": own.astype(TYPES[ty], order="C") for name, own in operands.items()}
        lines += [f'let {name} : {ty} vector = load "in.safetensors" ~name:"{name}{number}"' for name in operands]
        lines.append(f'save "out.safetensors" ({expression or "matmul a b"}) ~name:"c{number}"')
        is_widened = ty in ("int8", "uint8", "int16") or "(map float a)" in (expression or "")
        rounded = (a @ b).astype(np.int32 if is_widened else TYPES[ty])
        wanted[f"c{number}"] = FUSED[expression](rounded.astype(float)) if expression else rounded
    save_file(inputs, folder / "in.safetensors")
    (folder / "cell.sarek").write_text("\n".join(lines))
    ran = path.run(folder, "cell.sarek")
    assert ran.returncode == 0, ran.stderr
    got = load_file(folder / "out.safetensors")
    for case, (name, want) in zip(cases, wanted.items(), strict=True):
        assert case[2] or got[name].dtype == want.dtype
        np.testing.assert_array_equal(got[name].astype(float), want.astype(float), str(case), strict=True)


def is_quick(path):
    """Elsewhere each kernel takes a C compiler a second or more."""
    return path.name == "cpu:0" or (path.selector.startswith("cuda") and not path.is_emulated)


@pytest.mark.parametrize("path", tile_paths())
def test_shapes(path, tmp_path):
    types = ["bfloat16", "float32", "int8"] if is_quick(path) else ["float16"]
    agree(path, tmp_path, [(ty, shapes, None) for ty in types for shapes in SHAPES.values()])


@pytest.mark.parametrize("path", tile_paths(["hopper"]))
def test_types(path, tmp_path):
    agree(path, tmp_path, [(ty, ((70, 144), (144, 48)), None) for ty in TYPES])


@pytest.mark.parametrize("path", tile_paths(["ampere", "hopper"]))
def test_what_comes_before_and_after(path, tmp_path):
    names = ["aligned", "ragged", "batched", "deep"] if is_quick(path) else ["batched"]
    agree(path, tmp_path, [("bfloat16", SHAPES[name], expression) for name in names for expression in FUSED])


@pytest.mark.parametrize("path", tile_paths(["hopper"]))
def test_operands_that_are_stored_again_first(path, tmp_path):
    """That takes a large product: of bytes, or with rows that are not aligned."""
    agree(path, tmp_path, [("int8", ((640, 320), (320, 500)), None), ("float16", ((530, 190), (190, 1030)), None)])


@pytest.mark.parametrize("path", tile_paths([]))
def test_a_single_row(path, tmp_path):
    sizes = [(257, 64), (33, 1001), (1100, 130), (9000, 67), (3, 40_000)] if is_quick(path) else [(1100, 130)]
    cases = [(ty, ((1, depth), (depth, width)), None) for depth, width in sizes for ty in ("float32", "float64")]
    agree(path, tmp_path, cases + [("float32", ((1, 300), (300, 333)), expression) for expression in FUSED])


def test_the_built_in_cpu_s_wide_tiles(tmp_path):
    shapes = [((64, 300, 20), (20, 1000)), ((64, 300, 20), (20, 500))]
    agree(tile_paths()[0].values[0], tmp_path, [("float32", own, None) for own in shapes])


@pytest.fixture(scope="module", params=devices() + clusters([2, 3]))
def kernel(request):
    with kernel_on(request.param["selector"]) as kernel:
        kernel.run("%%sarek\nlet a, b, bias = random (256, 96), random (96, 256), random 256")
        yield kernel


@pytest.mark.parametrize(
    ("chain", "name"),
    [
        ("matmul (transpose b) (transpose a)", "transpose |> transpose |> matmul"),
        ("matmul (map bfloat16 a) (map bfloat16 b)", "map |> map |> matmul"),
        ("matmul a b |> mapi2 (fun _ c x -> x +. bias.(c)) |> map tanh", "matmul |> mapi2 |> map"),
    ],
)
def test_a_chain_is_one_kernel_and_one_vector(kernel, chain, name):
    outcome = kernel.run(f"%%sarek\nlet result = ({chain})")
    assert [(bar.name, bar.launches) for bar in outcome.kernels] == [(name, 1)]
    assert "made 1 vector" in outcome.shown


def test_float32_keeps_all_its_digits(kernel):
    code = "let x = make (128, 128) 1.0001\n"
    code += "print (matmul x (init (128, 128) (fun (r, c) -> if r = c then 1. else 0.))).(5, 7)"
    assert kernel.run(f"%%sarek\n{code}").stream() == "1.0001\n"


def test_a_bad_index_after_a_product_is_reported(kernel):
    error = kernel.execute("%%sarek\nmapi2 (fun r _ x -> x +. bias.(r + 1)) (matmul a b)").error
    assert "index 256 is out of bounds for `bias`" in error
