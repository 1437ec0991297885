"""Expressions on a 16-bit float type, each with its operands and the results that it must give."""

import functools
import operator
from dataclasses import dataclass

import numpy as np
from number_types import FLOATS, INTEGERS, NUMBERS, dtype, from_bits


@dataclass
class Probe:
    # It calls its operands `a`, `b` and `c`.
    expression: str
    operands: list[np.ndarray]
    wanted: np.ndarray
    # Where this is given, any result between it and `wanted` is right.
    other_bound: np.ndarray | None = None
    zero_has_either_sign: bool = False


@functools.cache
def every_value(type: str) -> np.ndarray:
    return from_bits(np.arange(1 << 8 * dtype(type).itemsize), type)


@functools.cache
def ties(narrow: str) -> np.ndarray:
    """Entry `k` is halfway between the floats whose bits are `k` and `k + 1`. The last is where overflow starts."""
    values = every_value(narrow)[: 1 << 15].astype(np.float64)
    finite = values[np.isfinite(values)]
    return finite + np.diff(finite, append=2 * finite[-1] - finite[-2]) / 2


def rounded_once(values: np.ndarray, narrow: str) -> np.ndarray:
    """Counts the ties below each value. Python compares an integer with a float exactly, where NumPy would round."""
    exact = object if values.dtype.name in INTEGERS else np.float64
    magnitudes, limits = abs(values.astype(exact)), ties(narrow).astype(exact)
    below, up_to = (np.searchsorted(limits, magnitudes, side) for side in ("left", "right"))
    even = np.where(below % 2 == 0, below, up_to)
    rounded = from_bits(even | np.signbit(values.astype(np.float64)) << 15, narrow)
    return np.where(np.isnan(values), dtype(narrow).type(np.nan), rounded)


def library_rounds_twice(source: str, narrow: str) -> bool:
    """ml_dtypes converts through `float32`. So does NumPy for integers, but those that it rounds overflow anyway."""
    return narrow == "bfloat16" and source in ("int32", "uint32", "int64", "uint64", "float64")


def hard_to_round(source: str, narrow: str) -> np.ndarray:
    """Each value of the narrow type and each tie, as far as the source has them, with its neighbours on both sides."""
    if dtype(source).itemsize <= 2:
        return every_value(source)
    exact, halfway = every_value(narrow).astype(np.float64), np.concatenate([ties(narrow), -ties(narrow)])
    if source in FLOATS:
        info, halfway = np.finfo(source), halfway.astype(source)
        extremes = np.array([info.smallest_subnormal, info.tiny, info.max, 2.0**-149, 2.0**-150, 2.0**128], source)
        # Dropping the low bits of these NaNs would leave an infinity.
        nans = from_bits(np.array([np.inf, -np.inf], source).view(f"i{info.bits // 8}") + 1, source)
        neighbours = [np.nextafter(halfway, info.dtype.type(end)) for end in (-np.inf, np.inf)]
        return np.concatenate([exact.astype(source), halfway, *neighbours, extremes, -extremes, nans])
    info, centres = np.iinfo(source), np.concatenate([exact, halfway])
    wholes = {int(centre) for centre in centres[abs(centres) <= 2.0**64]} | {info.min, info.max}
    near = {whole + step for whole in wholes for step in (-1, 0, 1)}
    return np.array(sorted(value for value in near if info.min <= value <= info.max), source)


def conversions_to(narrow: str) -> list[Probe]:
    def probe(source: str) -> Probe:
        values = hard_to_round(source, narrow)
        is_usable = not library_rounds_twice(source, narrow)
        through = np.float32 if dtype(source).itemsize <= 2 else source
        wanted = values.astype(through).astype(dtype(narrow)) if is_usable else rounded_once(values, narrow)
        return Probe(f"{narrow} a", [values], wanted)

    return [probe(source) for source in NUMBERS]


def clamped(values: np.ndarray, integer: str) -> np.ndarray:
    """NumPy leaves the result unspecified for NaN and beyond the type's range."""
    info, wide = np.iinfo(integer), np.nan_to_num(values.astype(np.float64))
    is_above = wide >= float(info.max + 1)
    return np.where(is_above, info.dtype.type(info.max), np.where(is_above, 0, wide).clip(info.min).astype(integer))


def conversions_from(narrow: str) -> list[Probe]:
    a = every_value(narrow)
    probes = [Probe(f"{integer} a", [a], clamped(a, integer)) for integer in INTEGERS]
    return probes + [Probe(f"{wider} a", [a], a.astype(wider)) for wider in ("float32", "float64")]


@functools.cache
def triples(narrow: str) -> list[np.ndarray]:
    """Every value meets one of about its size, where results are often ties. Then come edges, and any values."""
    random, count = np.random.default_rng(16), 1 << 16
    first = np.arange(count)
    near = (first + np.round(random.normal(size=count) * 2 ** random.uniform(0, 13, count))).astype(np.int64)
    near ^= random.integers(0, 2, count) << 15

    one, infinity = np.array([1, np.inf], dtype(narrow)).view(np.uint16).tolist()
    least_normal = infinity & -infinity
    edges = np.array([0, 1, 3, least_normal - 1, least_normal, one - 1, one, one + 1, infinity - 1, infinity, 0x7FFF])
    edges = np.concatenate([edges, edges | 1 << 15])
    groups = [[first, near], np.reshape(np.meshgrid(edges, edges), (2, -1)), random.integers(0, count, (2, 20_000))]
    a, b = from_bits(np.hstack(groups), narrow)

    # A third operand that cancels the rounded product shows whether the product was rounded.
    c = np.where(random.random(len(a)) < 0.5, -(a * b), random.permutation(b))
    return [a, b, c]


def fused(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """The `fma` of `float32`. The sum in `float64` is rounded to odd, so that rounding it again does no harm."""
    product, c = a.astype(np.float64) * b.astype(np.float64), c.astype(np.float64)
    total = product + c
    from_c = total - product
    lost = (product - (total - from_c)) + (c - from_c)
    must_move = np.isfinite(total) & (lost != 0) & (total.view(np.int64) % 2 == 0)
    return np.where(must_move, np.nextafter(total, np.copysign(np.inf, lost)), total).astype(np.float32)


def arithmetic(narrow: str) -> list[Probe]:
    """NumPy and ml_dtypes also compute each operator in `float32`, and round its result."""
    x, (a, b, c) = every_value(narrow), triples(narrow)
    wide, own = x.astype(np.float64), dtype(narrow).type
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    signs = np.where(np.isnan(b), own(-1), b)

    def extreme(name: str, choose: np.ufunc) -> Probe:
        # NumPy's own rule for a signalling NaN depends on the processor.
        chosen = np.where(np.isnan(a), wide_b, np.where(np.isnan(b), wide_a, choose(wide_a, wide_b)))
        return Probe(f"{name} a b", [a, b], chosen.astype(own), zero_has_either_sign=True)

    return [
        Probe("a +. b", [a, b], a + b),
        Probe("a -. b", [a, b], a - b),
        Probe("a *. b", [a, b], a * b),
        Probe("a /. b", [a, b], a / b),
        Probe("a mod b", [a, b], np.fmod(wide_a, wide_b).astype(own)),
        Probe("copysign a b", [a, signs], np.copysign(a, signs)),
        extreme("min", np.minimum),
        extreme("max", np.maximum),
        Probe("fma a b c", [a, b, c], fused(a, b, c).astype(own)),
        Probe("-a", [x], -x),
        Probe("abs a", [x], abs(x)),
        Probe("sqrt a", [x], np.sqrt(x)),
        Probe("floor a", [x], np.floor(x)),
        Probe("ceil a", [x], np.ceil(x)),
        Probe("round a", [x], np.copysign(np.floor(abs(wide) + 0.5), wide).astype(own)),
    ]


def chains(narrow: str) -> list[Probe]:
    """Each operation rounds, even without --strict, and a literal is rounded before it is used."""
    x, (a, b, c), own = every_value(narrow), triples(narrow), dtype(narrow).type
    return [
        Probe("a *. b +. c", [a, b, c], a * b + c),
        Probe("a +. b -. a", [a, b], a + b - a),
        Probe("a *. a /. a", [x], x * x / x),
        Probe("a *. 0.1 +. 0.7", [x], x * own(0.1) + own(0.7)),
        Probe("float (a *. b)", [a, b], (a * b).astype(np.float32)),
    ]


def comparisons(narrow: str) -> list[Probe]:
    x, (a, b, _) = every_value(narrow), triples(narrow)
    tests = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le}
    tests |= {">": operator.gt, ">=": operator.ge}
    return [
        *(
            Probe(f"a {sign} b", [a, b], test(a.astype(np.float32), b.astype(np.float32)))
            for sign, test in tests.items()
        ),
        Probe("(a, 1) = (b, 1)", [a, b], a == b),
        Probe("is_nan a", [x], np.isnan(x)),
    ]


def maths(narrow: str) -> list[Probe]:
    """A device's `float32` function may be a few places out, which matters only beside a tie."""
    x = every_value(narrow)

    def probe(name: str) -> Probe:
        exact = getattr(np, name)(x.astype(np.float64))
        error = np.where(np.isfinite(exact), 8 * np.maximum(abs(exact) * 2.0**-23, 2.0**-149), 0)
        low, high = rounded_once(exact - error, narrow), rounded_once(exact + error, narrow)
        return Probe(f"{name} a", [x], low, high, zero_has_either_sign=True)

    return [probe(name) for name in ("exp", "exp2", "log", "tanh")]


FAMILIES = {each.__name__: each for each in (conversions_to, conversions_from, arithmetic, chains, comparisons, maths)}


@functools.cache
def probes(family: str, narrow: str) -> list[Probe]:
    with np.errstate(all="ignore"):
        return FAMILIES[family](narrow)
