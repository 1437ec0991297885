"""The numbers and names that a random program draws on."""

import math
import random
from dataclasses import dataclass, replace

from . import tree
from .arithmetic import fit
from .shapes import any_shape
from .tree import (
    BFLOAT16,
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    INTEGERS,
    NUMBERS,
    RANKS,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    Buffer,
    Builtin,
    Constant,
    Infix,
    Variable,
)

SMALL = [0, 1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 255, 256, -1, -2, -16]
# The last two of each round wrongly to float32 if they are truncated, or rounded through float64.
EDGES_32 = [INT32.least, INT32.least + 1, INT32.greatest, INT32.greatest - 1, 2**30, 2**24 + 1, 2**24 + 3]
EDGES_64 = [INT64.least, INT64.greatest, 2**31, -(2**31), 2**32, 2**32 - 1, 2**53 + 3, 2**60 + 2**36 + 1]
# The last of each rounds wrongly to bfloat16 if it is rounded through float32.
EDGES_U32 = [2**31 - 1, 2**31, 2**31 + 1, 2**24 + 1, 2**32 - 129, 65519, 65520, 2**31 + 2**23 + 1]
EDGES_U64 = [2**63 - 1, 2**63, 2**32, 2**32 - 1, 2**53 + 3, 2**63 + 2**39 + 1, 2**63 + 2**55 + 1]
EDGES_16 = [INT16.least, INT16.least + 1, INT16.greatest, INT16.greatest - 1, 127, 128, -129, 257, 2049]
ORDINARY = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1.5, -2.5, 0.1, 255.5, 256.0]
EXTREME = [2.0**31, -(2.0**31), 2.0**63, -(2.0**63), math.inf, -math.inf, math.nan]
EDGES = {
    UINT8: [0, 1, 2, 3, 7, 8, 9, 16, 127, 128, 254, 255],
    INT8: [0, 1, 2, 3, 7, 8, 9, 16, 126, 127, -1, -2, -16, -127, -128],
    INT16: SMALL + EDGES_16,
    UINT16: SMALL + EDGES_16,
    INT32: SMALL + EDGES_32,
    UINT32: SMALL + EDGES_U32,
    INT64: SMALL + EDGES_64,
    UINT64: SMALL + EDGES_U64,
    FLOAT16: ORDINARY + EXTREME[-3:] + [2.0**-24, 2.0**-14, 65504.0, 0.5 - 2.0**-12, 1025.0, 32768.0, -129.0],
    BFLOAT16: ORDINARY + EXTREME + [2.0**-133, 2.0**-126, 3.3895e38, 0.5 - 2.0**-9, 129.0, 2.0**32, 2.0**64],
    FLOAT32: ORDINARY + EXTREME + [2.0**-149, 2.0**-126, 3.4028234e38, 0.5 - 2.0**-25, 2.0**23 + 1],
    FLOAT64: ORDINARY + EXTREME + [2.0**-1074, 1e-40, 1.7976931348623157e308, 0.5 - 2.0**-54, 2.0**52 + 1],
}
COMPARISONS = ["<", "<=", ">", ">=", "=", "<>"]
TABLE_LENGTH = 32
# Every value of interest is mixed into it, and it is what a thread leaves behind.
CHECKSUM = Variable(INT64, "checksum", mutable=True)


def any_number(type, chance):
    if type in INTEGERS:
        return chance.randint(type.least, type.greatest)
    return fit(type, chance.uniform(-1, 1) * 2.0 ** min(chance.choice([0, 2, 4, 9, 33]), type.greatest_exponent))


def table(type, rank):
    chance = random.Random(type.name)
    contents = [fit(type, edge) for edge in EDGES[type]]
    contents += [any_number(type, chance) for _ in range(TABLE_LENGTH - len(contents))]
    chance.shuffle(contents)
    return Buffer(type, f"{type}s", any_shape(TABLE_LENGTH, rank, chance)), contents


TABLES = [table(type, rank) for type, rank in zip(NUMBERS, [*RANKS, *reversed(RANKS)], strict=True)]


def int32(value):
    return Constant(INT32, value)


def operation(left, operator, right):
    """A right side that is a Python number takes the left side's type."""
    if isinstance(right, int | float):
        right = Constant(left.type, right)
    return Infix(BOOL if operator in COMPARISONS else left.type, left, operator, right)


def converted(type, value):
    return value if value.type is type else Builtin(type, type.name, [value])


def members(type):
    match type:
        case tree.Tuple():
            return type.parts
        case tree.Record():
            return list(type.fields.values())
        case tree.Variant():
            return [payload for payload in type.payloads.values() if payload]
    return []


def scalar_count(type):
    return sum(map(scalar_count, members(type))) + isinstance(type, tree.Variant) or 1


def with_fields(value):
    """The value, and every field within it."""
    yield value
    if isinstance(value.type, tree.Record):
        for name in value.type.fields:
            yield from with_fields(tree.Field(value, name))


@dataclass(frozen=True)
class Scope:
    # Variables, and the thread's own element of a vector.
    values: tuple = ()
    tables: tuple = ()
    arrays: tuple = ()
    functions: tuple = ()
    in_kernel: bool = False
    may_return: bool = False
    may_synchronise: bool = False

    def plus(self, *values):
        return replace(self, values=self.values + values)

    def within_expression(self):
        return replace(self, may_return=False, may_synchronise=False)
