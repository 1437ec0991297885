"""What Sarek's operators and built-ins mean under --strict. Each takes the result's type first."""

import ctypes
import math
import struct
from fractions import Fraction

from .tree import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, NARROW_REALS, NUMBERS, Integer, Real


def fit(type, value):
    """Wraps or rounds. A float64 has enough digits that rounding + - * / or sqrt again to float32 is exact."""
    if isinstance(type, Integer):
        return (value - type.least) % (1 << type.bits) + type.least
    if type in NARROW_REALS and math.isfinite(value):
        exponent = max(math.frexp(value)[1] - type.precision, type.least_exponent)
        steps = round(math.ldexp(value, -exponent))
        overflows = steps.bit_length() + exponent > type.greatest_exponent + 1
        return math.copysign(math.inf if overflows else math.ldexp(steps, exponent), value)
    return ctypes.c_float(value).value if type is FLOAT32 else value


def unsigned(type, value):
    return value % (1 << type.bits)


def nearest(type, exact):
    """Rounds an integer, or a fraction over a power of two, once."""
    size = abs(Fraction(exact))
    leading = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(leading + 1 - type.precision, type.least_exponent)
    try:
        rounded = fit(type, math.ldexp(round(size / Fraction(2) ** exponent), exponent))
    except OverflowError:
        rounded = math.inf
    return -rounded if exact < 0 else rounded


def convert(type, value):
    if isinstance(value, int):
        return nearest(type, value) if isinstance(type, Real) else fit(type, value)
    if isinstance(type, Real):
        return fit(type, value)
    return 0 if math.isnan(value) else int(max(type.least, min(type.greatest, value)))


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def divide(type, a, b):
    if isinstance(type, Integer):
        return fit(type, truncated_quotient(a, b))
    return a * math.copysign(math.inf, b) if b == 0 else fit(type, a / b)


def remainder(type, a, b):
    if isinstance(type, Integer):
        return a - b * truncated_quotient(a, b)
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def fma(type, a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    # A fraction has no signed zero; where the sum is zero, the product was exact.
    return nearest(type, exact) if exact else a * b + c


def to_whole(rounding):
    return lambda _, a: math.copysign(rounding(a), a) if math.isfinite(a) else a


def ignoring_nan(choose):
    return lambda _, a, b: b if math.isnan(a) else a if math.isnan(b) else choose(a, b)


def equal(a, b):
    """Python's own comparison of tuples would find a NaN equal to itself."""
    return all(map(equal, a, b)) if isinstance(a, tuple) else a == b


def bits_of(real, value):
    """A `bfloat16` is the top half of a `float32`."""
    packed = struct.pack({FLOAT16: ">e", BFLOAT16: ">f", FLOAT32: ">f", FLOAT64: ">d"}[real], value)
    return int.from_bytes(packed[: real.same_width.bits // 8], "big", signed=True)


OPERATIONS = {
    "+": lambda type, a, b: fit(type, a + b),
    "-": lambda type, a, b: fit(type, a - b),
    "*": lambda type, a, b: fit(type, a * b),
    "/": divide,
    "mod": remainder,
    "**": lambda type, a, b: fit(type, a**b),
    "~-": lambda type, a: fit(type, -a),
    "abs": lambda type, a: fit(type, abs(a)),
    "min": ignoring_nan(min),
    "max": ignoring_nan(max),
    "land": lambda _, a, b: a & b,
    "lor": lambda _, a, b: a | b,
    "lxor": lambda _, a, b: a ^ b,
    "lnot": lambda type, a: fit(type, ~a),
    "lsl": lambda type, a, count: fit(type, a << count % type.bits),
    "lsr": lambda type, a, count: fit(type, unsigned(type, a) >> count % type.bits),
    "asr": lambda type, a, count: a >> count % type.bits,
    "clz": lambda type, a: type.bits - unsigned(type, a).bit_length(),
    "popcount": lambda type, a: unsigned(type, a).bit_count(),
    "sqrt": lambda type, a: math.nan if a < 0 else fit(type, math.sqrt(a)),
    "fma": fma,
    "floor": to_whole(math.floor),
    "ceil": to_whole(math.ceil),
    "round": to_whole(lambda a: math.floor(abs(Fraction(a)) + Fraction(1, 2))),
    "is_nan": lambda _, a: math.isnan(a),
    "copysign": lambda _, a, b: math.copysign(a, b),
    "int_of_bool": lambda _, a: int(a),
    "=": lambda _, a, b: equal(a, b),
    "<>": lambda _, a, b: not equal(a, b),
    "<": lambda _, a, b: a < b,
    "<=": lambda _, a, b: a <= b,
    ">": lambda _, a, b: a > b,
    ">=": lambda _, a, b: a >= b,
    "not": lambda _, a: not a,
    "fst": lambda _, pair: pair[0],
    "snd": lambda _, pair: pair[1],
    **{type.name: convert for type in NUMBERS},
}
# The operator that gives an element its new value.
ATOMIC_OPERATORS = {"atomic_add": "+", "atomic_sub": "-", "atomic_min": "min", "atomic_max": "max"}
ATOMIC_OPERATORS |= {"atomic_and": "land", "atomic_or": "lor", "atomic_xor": "lxor"}


def operate(name, type, *operands):
    """An operation on 16-bit floats is that of `float32`, rounded. A conversion to one rounds only once."""
    if type in NARROW_REALS and name != type.name:
        return fit(type, OPERATIONS[name](FLOAT32, *operands))
    return OPERATIONS[name](type, *operands)


def after_an_atomic(name, type, old, *operands):
    match name, *operands:
        case ["atomic_load"]:
            return old
        case "atomic_exch" | "atomic_store", new:
            return new
        case "atomic_cas", expected, new:
            return new if old == expected else old
    return operate(ATOMIC_OPERATORS[name], type, old, *operands)
