"""Draws types, patterns, functions and expressions."""

import math

from . import tree
from .arithmetic import fit
from .shapes import folded
from .tree import (
    BOOL,
    INT32,
    INT64,
    INTEGERS,
    NUMBERS,
    REALS,
    THREAD,
    UNIFORM,
    Block,
    Builtin,
    Constant,
    Element,
    If,
    Infix,
    Let,
    Variable,
)
from .values import (
    COMPARISONS,
    EDGES,
    TABLE_LENGTH,
    any_number,
    converted,
    int32,
    members,
    operation,
    scalar_count,
    with_fields,
)


class Expressions:
    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def chance(self, probability):
        return self.random.random() < probability

    def several(self, least, most):
        return range(self.random.randint(least, most))

    def name(self, stem):
        """With the seed in it, since programs share a cell."""
        self.names += 1
        return f"{stem}{self.names}_{self.seed}"

    def variable(self, type, mutable=False):
        self.names += 1
        return Variable(type, f"x{self.names}", mutable)

    # Types and their values

    def number_type(self):
        return self.pick(INT32, self.featured, lambda: self.pick(*NUMBERS))

    def any_type(self):
        return self.pick(self.number_type, self.number_type, lambda: self.pick(BOOL, *self.types, *self.types))

    def member_type(self):
        small = [type for type in self.types if scalar_count(type) <= 4]
        return self.pick(BOOL, *[self.number_type] * 5, *small * 4)

    def tuple_type(self):
        parts = [self.member_type(), self.member_type()]
        return tree.Tuple(f"({tree.joined(' * ', parts)})", parts)

    def record_type(self):
        return tree.Record(self.name("record"), {self.name("f"): self.member_type() for _ in self.several(1, 3)})

    def variant_type(self):
        payloads = (None, self.member_type, self.member_type, self.tuple_type)
        return tree.Variant(self.name("variant"), {self.name("C"): self.pick(*payloads) for _ in self.several(2, 3)})

    def data(self, type):
        match type:
            case tree.Tuple() | tree.Record():
                return tuple(map(self.data, members(type)))
            case tree.Variant():
                constructor, payload = self.pick(*type.payloads.items())
                return constructor, payload and self.data(payload)
            case tree.Integer() | tree.Real():
                return fit(type, self.pick(*EDGES[type])) if self.chance(0.75) else any_number(type, self.random)
        return self.chance(0.5)

    # Expressions

    def expression(self, type, scope, depth):
        if self.barriers:
            # These programs spend their words on control flow.
            depth = min(depth - 1, 1)
        if depth <= 0:
            return self.leaf(type, scope)

        def operand(type=type, scope=scope):
            return self.expression(type, scope, self.pick(depth - 1, self.random.randrange(depth)))

        def after_an_effect():
            # It may change what an operand to its left has read.
            return Block([self.assignment(scope.within_expression(), 1)], operand())

        def field():
            record = self.pick(*records)
            name = self.pick(*(name for name, member in record.fields.items() if member is type))
            whole = self.variable(record)
            return Block([Let(whole, operand(record))], tree.Field(whole, name))

        if self.chance(0.25):
            functions = [function for function in scope.functions if function.type is type]
            records = [each for each in self.types if isinstance(each, tree.Record) and type in members(each)]
            buffers = [buffer for buffer in scope.tables + scope.arrays if buffer.element is type]
            return self.pick(
                *[lambda: If(type, self.condition(scope, depth - 1), operand(), operand())] * 2,
                lambda: self.match(type, scope, lambda inner: operand(scope=inner)),
                *[after_an_effect] * bool(self.places(scope)),
                *[field] * bool(records),
                *[lambda: self.call(self.pick(*functions), scope, depth - 1)] * 3 * bool(functions),
                *[lambda: self.guarded_load(self.pick(*buffers), operand)] * 2 * bool(buffers),
            )
        if type is INT32 and self.chance(0.03):
            return Builtin(INT32, "int_of_bool", [operand(BOOL)])
        if type in INTEGERS:
            return self.integer(type, operand)
        if type in REALS:
            return self.real(type, operand)
        if type is BOOL:
            return self.condition(scope, depth - 1)
        return self.aggregate(type, operand)

    def leaf(self, type, scope):
        values = [part for value in scope.values for part in with_fields(value)]
        fitting = [value for value in values if value.type is type]
        numbers = [value for value in values if value.type in NUMBERS]
        buffers = [buffer for buffer in scope.tables + scope.arrays * 3 if buffer.element is type]
        if self.chance(0.2) or not values:
            return Constant(type, self.data(type))
        if type is INT32 and scope.tables and self.chance(0.1):
            return self.measure(self.pick(*scope.tables, *scope.arrays * 12), scope)
        if fitting and self.chance(0.75):
            return self.pick(*fitting, fitting[-1])
        if buffers and self.chance(0.7):
            return self.element(self.pick(*buffers), scope)
        if members(type):
            return self.aggregate(type, lambda member: self.leaf(member, scope), may_copy=False)
        if numbers and type in NUMBERS:
            return converted(type, self.pick(*numbers))
        if numbers and type is BOOL:
            return self.against_a_constant(self.pick(*numbers))
        return Constant(type, self.data(type))

    def integer(self, type, operand):
        def constant():
            return Constant(type, self.data(type))

        def division():
            divisor = self.pick(lambda: Constant(type, self.data(type) or 3), lambda: operation(operand(), "lor", 1))
            return operation(operand(), self.pick("/", "mod"), divisor)

        def guarded_division():
            divisor = self.variable(type)
            guard = operation(divisor, self.pick("<>", ">"), 0)
            quotient = operation(operand(), self.pick("/", "mod"), divisor)
            return Block([Let(divisor, operand())], If(type, guard, quotient, constant()))

        def power():
            return operation(operand(), "**", operation(operand(), "land", 7))

        def shift():
            count = self.pick(constant, lambda: operand(self.pick(*INTEGERS)))
            return operation(operand(), self.pick("lsl", "lsr", "asr"), count)

        return self.pick(
            lambda: operation(operand(), self.pick("+", "-", "*"), operand()),
            lambda: operation(operand(), self.pick("+", "-", "*", "land"), constant()),
            lambda: operation(operand(), self.pick("land", "lor", "lxor"), operand()),
            lambda: self.pick(division, division, guarded_division),
            lambda: self.pick(shift, shift, shift, power),
            lambda: Builtin(type, self.pick("min", "max"), [operand(), operand()]),
            lambda: Builtin(type, self.pick("~-", "abs", "lnot", "clz", "popcount"), [operand()]),
            lambda: converted(type, operand(self.pick(*NUMBERS))),
        )

    def real(self, type, operand):
        def arithmetic():
            return operation(operand(), self.pick("+", "-", "*", "/"), operand())

        def rounding_error():
            # Fused, it is what rounding took from the product; otherwise zero.
            a, b = self.variable(type), self.variable(type)
            product = operation(a, "*", b)
            fused = Builtin(type, "fma", [a, b, Builtin(type, "~-", [product])])
            return Block([Let(a, operand()), Let(b, operand())], self.pick(fused, operation(product, "-", product)))

        def with_a_sign():
            # A NaN's sign is unspecified, so this one comes from an integer.
            return Builtin(type, "copysign", [operand(), converted(type, operand(INT32))])

        return self.pick(
            arithmetic,
            arithmetic,
            lambda: self.pick(with_a_sign, lambda: operation(operand(), "mod", operand())),
            lambda: operation(operation(operand(), "*", operand()), self.pick("+", "-"), operand()),
            lambda: self.pick(lambda: Builtin(type, "fma", [operand(), operand(), operand()]), rounding_error),
            lambda: Builtin(type, self.pick("~-", "abs", "sqrt"), [operand()]),
            lambda: Builtin(type, self.pick("floor", "ceil", "round"), [operand()]),
            # Given both zeros they may return either, and adding 0 makes either positive.
            lambda: operation(Builtin(type, self.pick("min", "max"), [operand(), operand()]), "+", 0.0),
            lambda: converted(type, operand(self.pick(*NUMBERS))),
        )

    def aggregate(self, type, operand, may_copy=True):
        if isinstance(type, tree.Tuple):
            return tree.MakeTuple(type, [operand(part) for part in type.parts])
        if isinstance(type, tree.Variant):
            constructor, payload = self.pick(*type.payloads.items())
            return tree.MakeVariant(type, constructor, payload and operand(payload))
        if may_copy and self.chance(0.5):
            name, member = self.pick(*type.fields.items())
            return tree.With(type, operand(type), {name: operand(member)})
        return tree.MakeRecord(type, {name: operand(member) for name, member in type.fields.items()})

    def against_a_constant(self, number):
        return operation(number, self.pick(*COMPARISONS), self.data(number.type))

    def condition(self, scope, depth):
        def compare():
            type = self.any_type()
            operator = self.pick(*COMPARISONS) if type in NUMBERS else self.pick("=", "<>")
            return operation(self.expression(type, scope, depth), operator, self.expression(type, scope, 0))

        def bits_clear():
            return operation(operation(self.leaf(INT32, scope), "land", self.pick(1, 2, 3)), "=", 0)

        def bounded():
            return self.against_a_constant(self.expression(self.pick(INT32, *INTEGERS), scope, depth))

        def simple():
            return self.pick(compare, compare, bits_clear, bounded)

        return self.pick(
            *[simple] * 5,
            lambda: Infix(BOOL, simple(), self.pick("&&", "||"), simple()),
            lambda: self.pick(lambda: Builtin(BOOL, "not", [simple()]), lambda: self.leaf(BOOL, scope)),
        )

    def bounds(self, buffer):
        """Those of an index for each axis, or of fewer."""
        rank = len(buffer.shape)
        return folded(buffer.shape, self.pick(rank, self.random.randint(1, rank)))

    def element(self, buffer, scope):
        integers = [value for value in scope.values if value.type in (INT32, INT64)]

        def index(bound, is_alone):
            if bound == 1 or not is_alone and self.chance(0.4):
                return int32(self.random.randrange(bound))
            wide = self.pick(*integers, THREAD, lambda: operation(THREAD, "+", self.random.randrange(TABLE_LENGTH)))
            return operation(wide, "land", bound - 1)

        bounds = self.bounds(buffer)
        return Element(buffer, [index(bound, len(bounds) == 1) for bound in bounds])

    def indices_of(self, flat, bounds):
        """The indices of the element that has this flat index."""

        def index(position):
            stride = math.prod(bounds[position + 1 :])
            quotient = flat if stride == 1 else operation(flat, "/", stride)
            return operation(quotient, "mod", bounds[position]) if position else quotient

        return [int32(0) if bound == 1 else index(position) for position, bound in enumerate(bounds)]

    def measure(self, buffer, scope):
        rank = len(buffer.shape)
        varying = self.pick(THREAD, UNIFORM, lambda: self.leaf(INT32, scope))
        return self.pick(
            tree.Measure(buffer, self.pick("rank", "rank", "length", *["rows", "cols"] * (rank > 1))),
            tree.Measure(buffer, "dim", int32(self.random.randrange(-rank, rank))),
            tree.Measure(buffer, "dim", operation(varying, "mod", self.pick(rank, tree.Measure(buffer, "rank")))),
        )

    def guarded_load(self, buffer, operand):
        index, length = self.variable(INT32), tree.Measure(buffer)
        inside = Infix(BOOL, operation(index, ">=", 0), "&&", operation(index, "<", length))
        outside = Infix(BOOL, operation(index, "<", 0), "||", operation(index, ">", operation(length, "-", 1)))
        guard = self.pick(inside, Builtin(BOOL, "not", [outside]))
        return Block([Let(index, operand(INT32))], If(buffer.element, guard, Element(buffer, [index]), operand()))

    def at_most(self, mask, scope):
        """A trip count: constant, the same for every thread, or neither."""
        varying = self.pick(lambda: self.expression(INT32, scope, 1), *[UNIFORM, THREAD] * scope.in_kernel)
        return int32(mask - 1) if self.chance(0.25) else operation(varying, "land", mask)

    # Patterns

    def pattern(self, type, bound, depth):
        """At depth 0 it cannot fail. Its variables are added to `bound`."""
        if depth > 0 and type not in REALS:
            if type is BOOL or type in INTEGERS:
                return tree.Exactly(type, self.data(type) if type is BOOL else self.pick(0, 1, lambda: self.data(type)))
            return self.aggregate(
                type, lambda member: self.pattern(member, bound, self.pick(0, depth - 1)), may_copy=False
            )
        if self.chance(0.2):
            return tree.Wildcard()
        bound.append(self.variable(type))
        return bound[-1]

    def match(self, type, scope, body):
        subject_type = self.pick(*self.types * 3, self.tuple_type, lambda: self.pick(*INTEGERS))
        subject = self.expression(subject_type, scope, self.pick(0, 0, 1))
        arms = []
        for _ in self.several(1, 2):
            bound = []
            pattern = self.pattern(subject_type, bound, 3)
            inner = scope.plus(*bound)
            arms.append(tree.Arm(pattern, self.condition(inner, 0) if self.chance(0.5) else None, body(inner)))
        if isinstance(subject_type, tree.Variant) and self.chance(0.5):
            del arms[1:]
            for constructor, payload in subject_type.payloads.items():
                bound = []
                pattern = tree.MakeVariant(subject_type, constructor, payload and self.pattern(payload, bound, 0))
                arms.append(tree.Arm(pattern, None, body(scope.plus(*bound))))
        else:
            arms.append(tree.Arm(tree.Wildcard(), None, body(scope)))
        return tree.Match(type, subject, arms)

    # Functions

    def function(self, scope):
        type = self.any_type()
        parameters = [self.variable(self.pick(type, self.any_type)), self.variable(type)]
        if self.chance(0.5):
            return self.recursive_function(type, parameters, scope)
        function = tree.Function(type, self.name("helper"), parameters)
        inner = scope.plus(*parameters).within_expression()
        if self.chance(0.7):
            function.body = self.expression(type, inner, 2)
        else:
            total = self.variable(type, mutable=True)
            function.body = Block([Let(total, parameters[1]), self.statement(inner.plus(total), 1)], total)
        return function

    def recursive_function(self, type, parameters, scope):
        fuel = self.variable(INT32)
        function = tree.Function(type, self.name("recur"), [fuel, *parameters], recursive=True)
        scope = scope.plus(*function.parameters).within_expression()

        def again(scope):
            arguments = [self.expression(each.type, scope, self.pick(0, 1)) for each in parameters]
            if parameters[0].type is type and self.chance(0.5):
                # As a loop, this must not overwrite a parameter before it is read.
                arguments[1] = parameters[0]
            return tree.Call(function, [operation(fuel, "-", self.pick(1, 1, 2)), *arguments])

        def again_or_stop(scope):
            return self.pick(lambda: again(scope), lambda: self.leaf(type, scope))

        onward = self.pick(
            lambda: again(scope),
            lambda: If(type, self.condition(scope, 0), again(scope), again_or_stop(scope)),
            lambda: self.match(type, scope, again_or_stop),
        )
        function.body = If(type, operation(fuel, "<=", 0), parameters[1], onward)
        return function

    def call(self, function, scope, depth):
        fuel = [self.at_most(3, scope)] if function.recursive else []
        others = function.parameters[len(fuel) :]
        return tree.Call(function, fuel + [self.expression(each.type, scope, depth) for each in others])
