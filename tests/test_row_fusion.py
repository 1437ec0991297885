"""Folds of rows join the kernels that read them, and change no bit. A GPU's kernels also run on the built-in CPU."""

import re

import numpy as np
import pytest
from harness import WRAPPER, spoc
from skeleton_settings import settings

# Each has its definitions, its result, and the kernels that a GPU takes for them all.
CHAINS = {
    "softmax": (
        [
            "top = reduce_rows max neg_infinity m",
            "powers = mapi2 (fun r _ x -> exp (x -. top.(r))) m",
            "totals = reduce_rows (+.) 0. powers",
        ],
        "mapi2 (fun r _ x -> x /. totals.(r)) powers",
        1,
    ),
    "layer norm": (
        [
            "mean = map (fun total -> total /. float (cols m)) (reduce_rows (+.) 0. m)",
            "centred = mapi2 (fun r _ x -> x -. mean.(r)) m",
            "gaps = reduce_rows (+.) 0. (map abs centred)",
            "spread = map (fun total -> sqrt (total /. float (cols centred) +. 1e-5)) gaps",
        ],
        "mapi2 (fun r c x -> x /. spread.(r) +. float c) centred",
        1,
    ),
    "two folds, one in order": (
        [
            "last = reduce_rows (fun a b -> if b > 0.9 then b else a) 7. m",
            "both = map2 (-.) last (reduce_rows (+.) 1. m)",
        ],
        "map2 (+.) m (mapi2 (fun r _ x -> x -. both.(r)) m)",
        1,
    ),
    "another row": (["top = reduce_rows (+.) 0. m"], "mapi2 (fun r _ x -> x -. top.(r) -. top.(r / 2)) m", None),
    "a column for a row": (["top = reduce_rows (+.) 0. m"], "mapi2 (fun _ c x -> x -. top.(c mod rows m)) m", None),
    "any row": (["top = reduce_rows (+.) 0. m"], "map (fun x -> x -. top.(0)) m", None),
    "moved elements": (
        ["top = reduce_rows (+.) 0. m", "less = mapi2 (fun r _ x -> x -. top.(r)) m"],
        "concat (slice 1 (rows m - 1) less) (slice 0 1 m)",
        None,
    ),
    "another shape": (
        ["top = reduce_rows (+.) 0. m"],
        "mapi2 (fun r _ x -> if r < rows m then x -. top.(r) else x) (view (cols m, rows m) m)",
        None,
    ),
    "a fused vector that is read too": (
        ["top = reduce_rows (+.) 0. m", "less = mapi2 (fun r _ x -> x -. top.(r)) m"],
        "mapi2 (fun r c x -> x *. less.(rows m - 1 - r, c)) less",
        None,
    ),
    "a vector between": (
        ["top = reduce_rows (+.) 0. m", "less = mapi2 (fun r _ x -> x -. top.(r)) m"],
        "mapi2 (fun r c _ -> less.(rows m - 1 - r, c) -. top.(r)) m",
        None,
    ),
}
# Rows for a thread, for a warp, and in many pieces.
SHAPES = [(300, 1), (515, 31), (37, 33), (20, 700), (3, 4096), (2, 32_768), (2, 2, 20_001)]
FOR_A_GPU = [(1100, 1000), (33_000, 300)]


def program(chain, number, is_fused):
    """Phrases do not fuse."""
    definitions, result, _ = CHAINS[chain]
    joint = " in " if is_fused else "\n"
    last = f'save "{number}-{is_fused}.npy" result'
    lets = joint.join([*(f"let {own}" for own in definitions), ""])
    return (f"let result = {lets}{result}" if is_fused else f"{lets}let result = {result}") + f"\n{last}"


@pytest.mark.parametrize("setting", [setting.param() for setting in settings()])
def test_fusion_changes_no_bit(setting, tmp_path):
    shapes = SHAPES + FOR_A_GPU * (setting.is_on_a_gpu or setting.name == "tuned-for-cuda")
    cases = [(shape, chain) for shape in shapes for chain in CHAINS if CHAINS[chain][2] or shape == (37, 33)]
    lines = []
    for number, (shape, chain) in enumerate(cases[6:8] if setting.compiles_slowly else cases):
        lines += [f"let m = random ~seed:1 {shape}", program(chain, number, True), program(chain, number, False)]
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    setting.run(tmp_path, "cell.sarek")
    for number in range(len(lines) // 3):
        fused, apart = (np.load(tmp_path / f"{number}-{is_fused}.npy") for is_fused in (True, False))
        np.testing.assert_array_equal(fused, apart, str(cases[number]), strict=True)


def kernels(setting, folder, code):
    """The names of the kernels after the first, and the number of their launches."""
    (folder / "cell.sarek").write_text(f"let m = random (64, 4096)\n{code}")
    tuning = [f"--tune-for={setting.tuning}"] if setting.tuning else []
    ran = spoc("run", "--device", setting.device["selector"], *tuning, "cell.sarek", cwd=folder, wrapper=WRAPPER)
    bars = re.findall(r"^  (?!compile|upload|download|random|communication)(\S.*?)(?: × (\d+))?  ", ran.stderr, re.M)
    return {name: int(count or 1) for name, count in bars}


@pytest.mark.parametrize("setting", [own.param() for own in settings() if own.is_on_a_gpu or own.tuning])
@pytest.mark.parametrize("chain", CHAINS)
def test_only_a_row_s_own_total_is_joined(setting, chain, tmp_path):
    launches = sum(kernels(setting, tmp_path, program(chain, 0, True)).values())
    assert launches == 1 if CHAINS[chain][2] else launches > 1


def test_a_processor_computes_once_what_is_used_twice(tmp_path):
    launches = kernels(settings()[0], tmp_path, program("softmax", 0, True))
    assert launches == {"reduce_rows": 2, "reduce_rows (totals)": 2, "mapi2": 2}


@pytest.mark.parametrize("shape", [(20, 256), (9, 1000), (3, 70_001)])
def test_the_built_in_cpu_rounds_a_fold_as_a_thread_does(run_cell, shape):
    """A value that is too large for its own kernel takes the general one."""
    code = f"let m = random {shape}\nlet wide (a, _, _) (b, _, _) = (a +. b, 0., 0.)\n"
    code += "let other = reduce_rows wide (1., 0., 0.) (map (fun x -> (x, 0., 0.)) m)\n"
    code += "print (sum (map2 (fun a (b, _, _) -> abs (a -. b)) (reduce_rows (+.) 1. m) other))"
    assert run_cell(code).stdout == "0\n"


@pytest.mark.parametrize("setting", [own.param() for own in settings() if own.is_on_a_gpu or own.tuning])
@pytest.mark.parametrize(
    ("matrix", "use"),
    [("init2 200 10 (fun r _ -> r)", "x / t.(r)"), ("init2 16 200 (fun r c -> r / 15 * c)", "assert (t.(r) > 0); x")],
)
def test_a_fold_that_fails_causes_no_false_error_in_its_readers(setting, matrix, use, tmp_path):
    code = f"let m = {matrix}\nlet w = make 199 1\n"
    code += f"let o = let t = reduce_rows (+) 1 (map (fun x -> w.(x)) m) in mapi2 (fun r _ x -> {use}) m\nprint (sum o)"
    (tmp_path / "cell.sarek").write_text(code)
    tuning = [f"--tune-for={setting.tuning}"] if setting.tuning else []
    ran = spoc("run", "--device", setting.device["selector"], *tuning, "cell.sarek", cwd=tmp_path, wrapper=WRAPPER)
    assert "index 199 is out of bounds for `w`" in ran.stderr


@pytest.mark.parametrize("setting", [own.param() for own in settings() if own.is_on_a_gpu or own.tuning])
def test_a_fold_that_might_fail_runs_by_itself_and_is_right(setting, tmp_path):
    code = "let m = init2 50 300 (fun r c -> (r + c) mod 7)\nlet w = init 7 (fun i -> i * i)\n"
    code += "let o = let t = map (fun x -> x + 1) (reduce_rows (+) 0 (map (fun x -> w.(x)) m)) in\n"
    code += "  mapi2 (fun r _ x -> x + t.(r)) m\n"
    (tmp_path / "cell.sarek").write_text(code + 'save "o.npy" o')
    setting.run(tmp_path, "cell.sarek")
    m = np.add.outer(np.arange(50), np.arange(300)) % 7
    np.testing.assert_array_equal(np.load(tmp_path / "o.npy"), m + (m * m).sum(axis=1, keepdims=True) + 1)
