"""The numbers and names that a random program draws on."""

import math
import random
from dataclasses import dataclass, replace

from . import tree
from .arithmetic import fit
from .tree import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
    NUMBERS,
    UINT8,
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
ORDINARY = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1.5, -2.5, 0.1, 255.5, 256.0]
EXTREME = [2.0**31, -(2.0**31), 2.0**63, -(2.0**63), math.inf, -math.inf, math.nan]
EDGES = {
    UINT8: [0, 1, 2, 3, 7, 8, 9, 16, 127, 128, 254, 255],
    INT32: SMALL + EDGES_32,
    INT64: SMALL + EDGES_64,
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
    return fit(type, chance.uniform(-1, 1) * 2.0 ** chance.choice([0, 2, 4, 9, 33]))


def table(type):
    chance = random.Random(type.name)
    contents = [fit(type, edge) for edge in EDGES[type]]
    contents += [any_number(type, chance) for _ in range(TABLE_LENGTH - len(contents))]
    chance.shuffle(contents)
    return Buffer(type, f"{type}s", TABLE_LENGTH), contents


TABLES = [table(type) for type in NUMBERS]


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
