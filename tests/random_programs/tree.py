"""The types, expressions, patterns and statements of a random program. `str` of each is Sarek.

In Python a number or a bool is itself, a tuple or a record is a tuple, and a variant is (constructor, payload).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, is_dataclass
from textwrap import indent


def indented(node):
    return indent(str(node), "  ")


def joined(separator, nodes):
    return separator.join(map(str, nodes))


def braced(fields, start=""):
    return "{ " + start + "; ".join(f"{name} = {node}" for name, node in fields.items()) + " }"


# Types


@dataclass(eq=False)
class Type:
    name: str

    def __str__(self):
        return self.name


@dataclass(eq=False)
class Integer(Type):
    bits: int
    least: int
    greatest: int


@dataclass(eq=False)
class Real(Type):
    precision: int
    least_exponent: int
    greatest_exponent: int
    same_width: Integer


@dataclass(eq=False)
class Tuple(Type):
    parts: list[Type]


@dataclass(eq=False)
class Record(Type):
    fields: dict[str, Type]

    def definition(self):
        return f"type {self} = {{ {'; '.join(f'mutable {name} : {type}' for name, type in self.fields.items())} }}"


@dataclass(eq=False)
class Variant(Type):
    payloads: dict[str, Type | None]

    def definition(self):
        cases = (f"{name} of {payload}" if payload else name for name, payload in self.payloads.items())
        return f"type {self} = {' | '.join(cases)}"


BOOL = Type("bool")
SIGNED = [Integer(f"int{bits}", bits, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)]
UNSIGNED = [Integer(f"uint{bits}", bits, 0, 2**bits - 1) for bits in (8, 16, 32, 64)]
INT8, INT16, INT32, INT64 = SIGNED
UINT8, UINT16, UINT32, UINT64 = UNSIGNED
FLOAT16 = Real("float16", 11, -24, 15, INT16)
BFLOAT16 = Real("bfloat16", 8, -133, 127, INT16)
FLOAT32 = Real("float32", 24, -149, 127, INT32)
FLOAT64 = Real("float64", 53, -1074, 1023, INT64)
INTEGERS = SIGNED + UNSIGNED
NARROW_REALS = [FLOAT16, BFLOAT16]
REALS = [*NARROW_REALS, FLOAT32, FLOAT64]
NUMBERS = INTEGERS + REALS
RANKS = range(1, 7)


def extent(shape):
    return f"({joined(', ', shape)})"


def literal(type, value):
    """With no annotation, as a pattern needs it."""
    match type:
        case Tuple():
            return f"({joined(', ', map(literal, type.parts, value))})"
        case Record():
            return braced(dict(zip(type.fields, map(literal, type.fields.values(), value), strict=True)))
        case Variant():
            name, payload = value
            return name if payload is None else f"({name} {literal(type.payloads[name], payload)})"
        case Real() if not math.isfinite(value):
            return {"inf": "infinity", "-inf": "neg_infinity", "nan": "nan"}[str(value)]
    text = str(value).lower() + {INT64: "L", FLOAT64: "G"}.get(type, "")
    return f"({text})" if text.startswith("-") else text


# Expressions. Each has a type.


@dataclass
class Constant:
    type: Type
    value: object

    def __str__(self):
        text = literal(self.type, self.value)
        if self.type is INT32:
            return f"{self.value}l" if self.value >= 0 else f"({self.value}l)"
        is_open = isinstance(self.type, Integer | Real | Tuple) and self.type is not INT64
        return f"({text} : {self.type})" if is_open else text


@dataclass
class Variable:
    """Also the pattern that binds it. No two in a program have the same name."""

    type: Type
    name: str
    mutable: bool = False

    def __str__(self):
        return self.name


@dataclass
class Buffer:
    """A vector, or a shared or local array. It has no shape if each launch gives it another."""

    element: Type
    name: str
    shape: tuple[int, ...] | None

    @property
    def length(self):
        return math.prod(self.shape)

    def __str__(self):
        return self.name


@dataclass
class Measure:
    """`length`, `rows`, `cols` or `rank`, or `dim` with its axis."""

    buffer: Buffer
    name: str = "length"
    axis: object = None
    type = INT32

    def __str__(self):
        return f"({self.name} {self.axis} {self.buffer})" if self.axis else f"({self.name} {self.buffer})"


@dataclass
class Element:
    buffer: Buffer
    indices: list

    @property
    def type(self):
        return self.buffer.element

    def __str__(self):
        return f"{self.buffer}.({joined(', ', self.indices)})"


@dataclass
class Atomic:
    """`name` is the operation's, as in `atomic_add`."""

    name: str
    buffer: Buffer
    index: object
    operands: list

    @property
    def type(self):
        return self.buffer.element

    def __str__(self):
        return f"({joined(' ', [self.name, self.buffer, self.index, *self.operands])})"


@dataclass
class Field:
    record: object
    name: str

    @property
    def type(self):
        return self.record.type.fields[self.name]

    def __str__(self):
        return f"{self.record}.{self.name}"


@dataclass
class Infix:
    type: Type
    left: object
    operator: str
    right: object

    def __str__(self):
        dot = "." if self.type in REALS and self.operator != "mod" else ""
        return f"({self.left} {self.operator}{dot} {self.right})"


@dataclass
class Builtin:
    type: Type
    name: str
    arguments: list

    def __str__(self):
        if self.name == "~-":
            # Without the annotation, the sign would become part of a literal, which then might not fit.
            return f"(-({self.arguments[0]} : {self.type}))"
        if self.name == "bits_of_float":
            return f"(bits_of_float {self.arguments[0]} : {self.type})"
        return f"({self.name} {joined(' ', self.arguments)})"


@dataclass
class Collective:
    """A warp operation or `block_reduce`. Threads take it together, so it is only ever the whole value of a `Let`."""

    type: Type
    name: str
    arguments: list
    combine: Function | None = None

    def __str__(self):
        combine = f" {self.combine.name}" if self.combine else ""
        return f"({self.name}{combine} {joined(' ', self.arguments) or '()'})"


@dataclass
class Call:
    """A statement, if the function has no type."""

    function: Function
    arguments: list

    @property
    def type(self):
        return self.function.type

    def __str__(self):
        return f"({self.function.name} {joined(' ', self.arguments)})"


@dataclass
class MakeTuple:
    """Like the next two, also a pattern, if its parts are."""

    type: Tuple
    parts: list

    def __str__(self):
        return f"({joined(', ', self.parts)})"


@dataclass
class MakeRecord:
    type: Record
    fields: dict

    def __str__(self):
        return braced(self.fields)


@dataclass
class MakeVariant:
    type: Variant
    constructor: str
    payload: object

    def __str__(self):
        return f"({self.constructor} {self.payload})" if self.payload else self.constructor


@dataclass
class With:
    type: Record
    record: object
    fields: dict

    def __str__(self):
        return braced(self.fields, f"{self.record} with ")


# Patterns, besides those above


class Wildcard:
    def __str__(self):
        return "_"


@dataclass
class Exactly:
    type: Type
    value: int | bool

    def __str__(self):
        return literal(self.type, self.value)


# These three are expressions, or statements if they have no type.


@dataclass
class If:
    type: Type | None
    condition: object
    then: object
    otherwise: object = None

    def __str__(self):
        text = f"if {self.condition} then {self.then}" + (f" else {self.otherwise}" if self.otherwise else "")
        return f"({text})" if self.type else text


@dataclass
class Arm:
    pattern: object
    guard: object
    body: object

    def __str__(self):
        return f"| {self.pattern}{f' when {self.guard}' if self.guard else ''} -> {self.body}"


@dataclass
class Match:
    type: Type | None
    subject: object
    arms: list[Arm]

    def __str__(self):
        return f"(match {self.subject} with\n" + joined("\n", map(indented, self.arms)) + ")"


@dataclass
class Block:
    statements: list
    result: object = None

    @property
    def type(self):
        return self.result and self.result.type

    def __str__(self):
        lines = [
            f"{each} in" if isinstance(each, Let | Allocate | Function) else f"{each};" for each in self.statements
        ]
        return "(\n" + joined("\n", map(indented, [*lines, self.result] if self.result else lines)) + ")"


# Statements


@dataclass
class Let:
    variable: Variable
    value: object

    def __str__(self):
        return f"let {'mutable ' * self.variable.mutable}{self.variable} = {self.value}"


@dataclass
class Allocate:
    buffer: Buffer
    space: str

    def __str__(self):
        return f"let {self.buffer} : {self.buffer.element} array = {self.space} {extent(self.buffer.shape)}"


@dataclass(eq=False)
class Function:
    type: Type | None
    name: str
    parameters: list[Variable]
    recursive: bool = False
    body: object = None

    def __str__(self):
        parameters = " ".join(f"({each} : {each.type})" for each in self.parameters)
        return f"let {'rec ' * self.recursive}{self.name} {parameters} = {self.body}"


@dataclass
class Assign:
    place: Variable | Element | Field
    value: object

    def __str__(self):
        return f"{self.place} {':=' if isinstance(self.place, Variable) else '<-'} {self.value}"


@dataclass
class Ignore:
    value: Atomic

    def __str__(self):
        return f"ignore {self.value}"


@dataclass
class For:
    counter: Variable
    first: object
    direction: str
    last: object
    step: object
    body: Block

    def __str__(self):
        step = f" step {self.step}" if self.step else ""
        return f"for {self.counter} = {self.first} {self.direction} {self.last}{step} do {self.body} done"


@dataclass
class While:
    condition: object
    body: Block

    def __str__(self):
        return f"while {self.condition} do {self.body} done"


class Barrier:
    def __str__(self):
        return "block_barrier ()"


class Return:
    def __str__(self):
        return "return ()"


THREAD = Variable(INT32, "i")
UNIFORM = Variable(INT32, "u")


@dataclass
class Program:
    """`body` runs once for each THREAD, with UNIFORM set to `argument`."""

    seed: int
    threads: int
    barriers: bool
    argument: int
    types: list[Record | Variant]
    functions: list[Function]
    # Each vector with its first contents. Programs draw on the same tables, and only read them.
    tables: list[tuple[Buffer, list]]
    outputs: list[tuple[Buffer, list]]
    body: Block
    on_the_host: list[Call]


def nodes(root):
    """Everything within a node or a list of them, but for the bodies of the functions that it merely calls."""
    found, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            waiting += node.values()
        elif is_dataclass(node) and not isinstance(node, Type):
            found.append(node)
            waiting += node.arguments if isinstance(node, Call) else vars(node).values()
    return found
