"""`mean`, `quantile`, `argsort` and the other everyday functions, beside NumPy."""

import numpy as np
import pytest
from number_types import INTEGERS, NUMBERS, dtype, from_bits, from_bits_in_sarek, to_bits, to_bits_in_sarek
from skeleton_settings import settings

TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 3e-6, "float64": 1e-12}


def sample(random, type, shape, is_awkward):
    """Has many repeats. An awkward one also has the ends of its type, and NaN and both zeros if it is of floats."""
    if type in INTEGERS:
        values, special = random.integers(0, 100, shape).astype(type), [np.iinfo(type).min, np.iinfo(type).max]
    else:
        values = (random.integers(-40, 200, shape) / 8).astype(dtype(type))
        special = [np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf]
    if is_awkward:
        np.put(values, random.integers(0, values.size, 12), np.array(special, dtype(type)))
    return values


def trials(random, type, v, is_awkward):
    """Gives expressions of `v`, each with the type of its elements and NumPy's answer."""
    # NumPy cannot sort `bfloat16` with NaN in it, and adds narrow floats inexactly.
    wide = v if type in INTEGERS else v.astype(np.float64)
    average = "float64" if type in INTEGERS else type
    yield "argsort v", "int32", np.argsort(wide, None, kind="stable").reshape(v.shape)
    yield "unique v", type, np.unique(wide)
    yield f"(indices_where (fun x -> x > {type} 9) v : int64 vector)", "int64", np.flatnonzero(wide > 9)
    if v.ndim > 1:
        axis, j = random.integers(-v.ndim, v.ndim), random.integers(v.shape[-1])
        yield f"argsort ~axis:({axis}) v", "int32", np.argsort(wide, axis, kind="stable")
        yield f"column {j} v", type, wide[..., j]
    if type in INTEGERS and not is_awkward:
        n = random.choice([100, 256, 2048, 5000])
        yield f"bincount {n} v", "int32", np.bincount(v.ravel().astype(np.int64), minlength=n)
    if v.size > 1 and not (is_awkward and type in INTEGERS):
        shares = [0.0, 1.0, 0.5, random.random()]
        with np.errstate(invalid="ignore"):
            answers = [wide.mean(), wide.var(), wide.var(ddof=1), *np.quantile(wide, shares)]
        calls = ["mean v", "variance v", "variance ~ddof:1 v", *(f"quantile {q!r} v" for q in shares)]
        yield f"[| {'; '.join(calls)} |]", average, np.array(answers)


def cases(random, setting):
    few = setting.compiles_slowly or setting.is_watched or setting.tuning
    for type in ["int32", "float32"] if few else NUMBERS:
        yield type, (0,), False
        yield type, (int(random.integers(2, 30_000)),), False
        yield type, tuple(random.integers(1, 24, random.integers(2, 4))), True
    yield "float64", (1,), False
    yield "int32", (7, 11), False


@pytest.mark.parametrize("setting", [setting.param() for setting in settings()])
def test_results_are_numpy_s(setting, tmp_path):
    random, lines, wanted = np.random.default_rng(17), [], []
    for number, (type, shape, is_awkward) in enumerate(cases(random, setting)):
        v = sample(random, type, shape, is_awkward)
        np.save(tmp_path / f"in{number}.npy", to_bits(v))
        lines.append(f'let v = map (fun x -> {from_bits_in_sarek("x", type)}) (load "in{number}.npy")')
        for expression, result, answer in trials(random, type, v, is_awkward):
            bits = to_bits_in_sarek(f"(x : {result})", result)
            lines.append(f'save "{len(wanted)}.npy" (map (fun x -> {bits}) ({expression}))')
            wanted.append((f"{expression} of {type} {shape}", result, answer))
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    setting.run(tmp_path, "cell.sarek")
    for number, (what, result, answer) in enumerate(wanted):
        got = from_bits(np.load(tmp_path / f"{number}.npy"), result)
        assert got.shape == answer.shape, what
        if "mean" in what:
            np.testing.assert_allclose(got.astype(np.float64), answer, TOLERANCES[result], err_msg=what)
        else:
            np.testing.assert_array_equal(got.astype(answer.dtype), answer, what)


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("mean (zeros 0), variance [| 3. |], variance ~ddof:1 [| 3. |]", "(nan, 0, nan)"),
        ("mean [| 2_000_000_000; 2_000_000_001 |]", "2000000000.5"),
        ("variance (map (fun x -> x +. 1e6) [| 1.; 2.; 3.; 4. |])", "1.25"),
        ("quantile 0.5 [| 1.; 2.; infinity |], quantile 1 [| 4; 9 |]", "(2, 9)"),
        ("let centred v = let m = mean v in map (fun x -> x -. m) v in to_list (centred [| 1.G; 2. |])", "[-0.5; 0.5]"),
    ],
)
def test_edges(run_cell, code, printed):
    ran = run_cell(f"print ({code})")
    assert ran.stdout == printed + "\n", ran.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("quantile 50 (iota 9)", "a quantile is from 0 to 1"),
        ("quantile nan (iota 9)", "a quantile is from 0 to 1"),
        ("quantile 0.5 (zeros 0)", "its vector has none"),
        ("bincount 3 [| 0; 3 |]", "the key 3 is out of bounds for 3 groups"),
        ("bincount 3 [| -1 |]", "the key -1 is out of bounds"),
        ("bincount 3 [| 0x1_0000_0001L |]", "the key 4294967297 is out of bounds"),
        ("bincount 0 [| 0 |]", "the key 0 is out of bounds"),
        ("column 3 (zeros (2, 3))", "there is no column 3 in a matrix that is 3 wide"),
        ("column 0 (iota 3)", "this needs a matrix"),
        ("(mean (iota 3) : float32)", "expected `float32`, found `float64`"),
    ],
)
def test_refusals(run_cell, code, message):
    ran = run_cell(f"print ({code})")
    assert message in ran.stderr
    assert "cell.sarek, line 1" in ran.stderr
