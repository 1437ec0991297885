"""Each maths function is within its vendor's bound of a more precise reference. With -s, the worst errors print."""

import functools
import math
import re
from decimal import Context, Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from harness import ROOT, devices, spoc

# The greatest error in ULPs, as (OpenCL, CUDA float32, CUDA float64). 0 means correctly rounded.
# OpenCL: the specification's "Relative Error as ULPs", full profile, measured from the exact result. The built-in CPU
# is held to it too. Its two precisions agree, but for ROUNDED_IN_FLOAT64.
# CUDA: the CUDA C++ Programming Guide's "Mathematical Functions", tables "Single-Precision" and "Double-Precision
# Mathematical Standard Library Functions with Maximum ULP Error", measured from the correctly rounded result.
BOUNDS = {
    "abs x": (0, 0, 0),
    "min x y": (0, 0, 0),
    "max x y": (0, 0, 0),
    "x / y": (2.5, 0, 0),
    "x mod y": (0, 0, 0),
    "pow x y": (16, 4, 2),
    "sqrt x": (3, 0, 0),
    "rsqrt x": (2, 2, 1),
    "exp x": (3, 2, 1),
    "exp2 x": (3, 2, 1),
    "expm1 x": (3, 1, 1),
    "log x": (3, 1, 1),
    "log2 x": (3, 1, 1),
    "log10 x": (3, 2, 1),
    "log1p x": (2, 1, 1),
    "sin x": (4, 2, 2),
    "cos x": (4, 2, 2),
    "tan x": (5, 4, 2),
    "asin x": (4, 2, 2),
    "acos x": (4, 2, 2),
    "atan x": (5, 2, 2),
    "sinh x": (4, 3, 2),
    "cosh x": (4, 2, 1),
    "tanh x": (5, 2, 1),
    "erf x": (16, 2, 2),
    "floor x": (0, 0, 0),
    "ceil x": (0, 0, 0),
    "round x": (0, 0, 0),
    "atan2 x y": (6, 3, 2),
    "hypot x y": (4, 3, 2),
    "copysign x y": (0, 0, 0),
    "fma x y z": (0, 0, 0),
}
ROUNDED_IN_FLOAT64 = {"x / y", "sqrt x"}
NUMPY_NAMES = {"min": "fmin", "max": "fmax", "/": "divide", "mod": "fmod", "pow": "power"}
NUMPY_NAMES |= {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2"}
WIDER = {"float32": np.float64, "float64": np.longdouble}
DRAWS = 1000


def name_of(call):
    return next(word for word in call.split() if word != "x")


def precise_erf(x):
    """NumPy has no erf, and Python's is only a float64, so this sums the Taylor series in decimal."""
    if x == 0 or not abs(x) < 6.5:
        return np.longdouble(math.erf(x))
    with localcontext(Context(prec=60)):
        power = total = Decimal(float(x))
        ratio, n = -power * power, 0
        while abs(power) > abs(total).scaleb(-25):
            n += 1
            power *= ratio / n
            total += power / (2 * n + 1)
        return np.longdouble(str(total)) * 2 / np.sqrt(np.arccos(np.longdouble(-1)))


def rounded_once(exact, dtype):
    """A fraction as the nearest float. Going through a wider float would round twice."""
    info = np.finfo(dtype)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    scale = max(exponent, info.minexp) - info.nmant
    magnitude = np.ldexp(dtype(round(abs(exact) / Fraction(2) ** scale)), scale)
    return -magnitude if exact < 0 else magnitude


def exact_fma(wide, dtype):
    x, y, z = wide
    results = x * y + z
    for i in np.flatnonzero(np.isfinite(wide).all(axis=0) & (x != 0) & (y != 0)):
        a, b, c = (Fraction(float(operand)) for operand in wide[:, i])
        results[i] = rounded_once(a * b + c, dtype)
    return results


def reference(call, operands, dtype):
    wide = operands.astype(WIDER[dtype.__name__])
    match name_of(call):
        case "fma":
            return exact_fma(wide, dtype)
        case "/" | "sqrt" if dtype is np.float64:
            # IEEE rounds these correctly, and going through a longdouble would round twice.
            x, y, _ = operands
            return (x / y if "/" in call else np.sqrt(x)).astype(wide.dtype)
        case "rsqrt":
            return 1 / np.sqrt(wide[0])
        case "erf":
            return np.array([precise_erf(x) for x in wide[0]], wide.dtype)
        case "round":
            fraction, whole = np.modf(wide[0])
            return np.copysign(abs(whole) + (abs(fraction) >= 0.5), wide[0])
        case name:
            function = getattr(np, NUMPY_NAMES.get(name, name))
            return function(*wide[: function.nin])


def inputs(dtype):
    """Rows x, y and z: every pair of edge values, then draws from the ranges where each function is hard."""
    info, rng = np.finfo(dtype), np.random.default_rng(2024)
    overflow = np.log(info.max)
    edges = [0, info.smallest_subnormal, info.tiny, info.eps, 0.5 - info.eps / 4, 0.5, 1 - info.epsneg, 1, 1 + info.eps]
    edges += [np.pi / 2, 2, 2.5, 3, np.pi, 10, overflow, overflow + 0.5, 1 / info.eps + 1, info.max, np.inf]
    edges += [info.maxexp, info.nmant - info.minexp]  # `exp2` overflows and underflows at these.
    edges = np.array([*edges, *(-edge for edge in edges), -0.0, np.nan], dtype)
    x, y = (axis.ravel() for axis in np.meshgrid(edges, edges))

    def uniform(limit):
        return rng.uniform(-limit, limit, DRAWS)

    def binades(low, high):
        return np.ldexp(rng.uniform(1, 2, DRAWS), rng.integers(low, high, DRAWS)) * rng.choice([-1, 1], DRAWS)

    def anywhere():
        return binades(info.minexp - info.nmant, info.maxexp)

    a, b = uniform(4).astype(dtype), uniform(4).astype(dtype)
    groups = [
        (x, y, rng.choice(edges, x.size)),
        (anywhere(), anywhere(), anywhere()),
        (binades(-30, 30), binades(-30, 30), binades(-30, 30)),
        (uniform(1), uniform(1), uniform(1)),
        (uniform(1.2 * overflow), np.round(uniform(20)), uniform(10)),
        (abs(binades(-8, 8)), uniform(info.maxexp / 8), uniform(10)),
        (1 + binades(-info.nmant, -1), binades(0, info.nmant), uniform(1)),
        (np.round(binades(0, 24)) * np.pi / 2, anywhere(), uniform(1)),
        (a, b, -a * b),  # Only a true fma leaves the product's rounding error.
    ]
    return np.hstack(groups).astype(dtype)


@functools.cache
def cases(precision):
    dtype = np.dtype(precision).type
    with np.errstate(all="ignore"):
        operands = inputs(dtype)
        return operands, {call: reference(call, operands, dtype) for call in BOUNDS}


def ulps(got, want):
    """Infinity counts as the float after the greatest, so that a result at the edge of overflow may go either way."""
    info = np.finfo(got.dtype)
    beyond = np.ldexp(want.dtype.type(1), info.maxexp)
    near, far = (np.clip(values.astype(want.dtype), -beyond, beyond) for values in (got, want))
    exponent = np.frexp(np.clip(abs(far), info.tiny, info.max))[1]
    errors = np.ldexp(abs(near - far), info.nmant + 1 - exponent)
    return np.where(np.isnan(got) & np.isnan(want), 0, np.where(np.isnan(errors), np.inf, errors))


def bound_of(call, kind, precision):
    opencl, cuda32, cuda64 = BOUNDS[call]
    if kind == "cuda":
        return cuda32 if precision == "float32" else cuda64
    return 0 if precision == "float64" and call in ROUNDED_IN_FLOAT64 else opencl


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """One kernel for each device and precision computes every function."""

    @functools.cache
    def compute(selector, precision):
        folder = tmp_path_factory.mktemp("maths")
        np.save(folder / "operands.npy", cases(precision)[0])
        stores = "; ".join(f"results.({row}, i) <- {call}" for row, call in enumerate(BOUNDS))
        (folder / "cell.sarek").write_text(f"""
let every_function = kern operands results ->
  let i = global_thread_id in
  if i < cols operands then
    let x, y, z = operands.(0, i), operands.(1, i), operands.(2, i) in
    {stores}
let operands = load "operands.npy"
let results : {precision} vector = zeros2 {len(BOUNDS)} (cols operands)
run every_function operands results ~threads:(cols operands)
save "results.npy" results
""")
        ran = spoc("run", "--quiet", "--device", selector, "cell.sarek", cwd=folder)
        assert ran.returncode == 0, ran.stderr
        return dict(zip(BOUNDS, np.load(folder / "results.npy"), strict=True))

    return compute


@pytest.mark.parametrize("call", BOUNDS, ids=name_of)
@pytest.mark.parametrize("precision", WIDER)
@pytest.mark.parametrize("device", devices())
def test_error_is_within_the_bound(device, precision, call, results):
    if precision == "float64" and not device["float64"]:
        pytest.skip(f"{device['name']} has no float64")
    if np.finfo(WIDER[precision]).nmant <= np.finfo(precision).nmant:
        pytest.skip("NumPy's longdouble is only a float64 here")
    operands, references = cases(precision)
    got, want = results(device["selector"], precision)[call], references[call]
    bound = bound_of(call, device["kind"], precision)
    with np.errstate(all="ignore"):
        errors = ulps(got, want.astype(precision).astype(want.dtype) if device["kind"] == "cuda" else want)

    def describe(i):
        at = ", ".join(f"{name} = {x!s}" for name, x in zip("xyz", operands[:, i], strict=True) if name in call.split())
        return f"{device['selector']} {precision} {call}: {errors[i]:.2f} ULPs (bound {bound}) at {at}"

    worst = errors.argmax()
    print(f"\n{describe(worst)}", end=" ")
    over = np.flatnonzero(errors > bound)
    assert not over.size, f"{describe(worst)}: got {got[worst]!s}, want {want[worst]!s}; {over.size} inputs are over"
    # No ULP tells the zeros apart. Given both, min and max may return either.
    if not call.startswith(("min", "max")):
        flipped = np.flatnonzero((got == 0) & (want == 0) & (np.signbit(got) != np.signbit(want)))
        assert not flipped.size, f"{describe(flipped[0])}: got {got[flipped[0]]!s}, the zero of the other sign"


def test_every_documented_function_has_a_bound():
    section = (ROOT / "docs/builtins.md").read_text().split("## Maths")[1].split("\n## ")[0]
    documented = re.findall(r"^\| `(\w+)` \| `(?:(?:real|number) -> )+(?:real|number)`", section, re.M)
    assert set(documented) == set(map(name_of, BOUNDS)) - {"/", "mod"}
