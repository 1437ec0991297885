"""Draws statements, among them those that a whole block or warp does together."""

from dataclasses import replace

from . import tree
from .atomics import Atomics
from .shapes import any_shape
from .tree import (
    BOOL,
    INT16,
    INT32,
    INT64,
    INTEGERS,
    RANKS,
    REALS,
    THREAD,
    UNIFORM,
    Assign,
    Block,
    Buffer,
    Builtin,
    Collective,
    Constant,
    Element,
    If,
    Infix,
    Let,
)
from .values import CHECKSUM, Scope, converted, int32, members, operation, with_fields


class Statements(Atomics):
    def block(self, scope, depth):
        statements = []
        for _ in self.several(1, 2):
            if self.chance(0.35):
                declarations, scope = self.declaration(scope)
                statements += declarations
            statements.append(self.statement(scope, depth))
        return Block(statements)

    def declaration(self, scope):
        """Gives statements, and the scope after them."""
        if scope.in_kernel and self.chance(0.3):
            shape = any_shape(self.pick(2, 4, 6, 12), self.pick(*RANKS), self.random)
            array, index = Buffer(self.any_type(), self.name("array"), shape), self.variable(INT32)
            store = Assign(Element(array, [index]), self.expression(array.element, scope.plus(index), 1))
            fill = tree.For(index, int32(0), "to", int32(array.length - 1), None, Block([store]))
            scope = replace(scope, arrays=(*scope.arrays, array))
            change = Assign(self.element(array, scope), self.leaf(array.element, scope))
            return [tree.Allocate(array, "local"), fill, change, self.observe(self.element(array, scope))], scope
        if scope.in_kernel and self.chance(0.15):
            function = self.function(scope)
            scope = replace(scope, functions=(*scope.functions, function))
            return [function, self.observe(self.call(function, scope, 0))], scope
        variable = self.variable(self.any_type(), mutable=self.chance(0.5))
        return [Let(variable, self.expression(variable.type, scope, 2))], scope.plus(variable)

    def statement(self, scope, depth):
        def observation():
            return self.observe(self.expression(self.any_type(), scope, self.pick(1, 2, 2, 3)))

        def leave():
            rarely = operation(operation(CHECKSUM, "land", 3), "=", 0)
            condition = self.pick(rarely, lambda: Infix(BOOL, self.condition(scope, 0), "&&", rarely))
            return If(None, condition, Block([self.report(), tree.Return()]))

        def branch():
            steering = Scope((UNIFORM,)) if scope.in_kernel and self.chance(0.25) else scope
            condition = self.condition(steering, self.pick(0, 1))
            return If(None, condition, inner(scope), inner(scope) if self.chance(0.5) else None)

        def guarded():
            # Range analysis learns from the guard, and may then fold the comparison within.
            value = self.variable(self.pick(INT32, *INTEGERS))
            derived = self.integer(value.type, lambda type=value.type: converted(type, value))
            within = Block([self.observe(self.against_a_constant(derived)), self.statement(scope.plus(value), 0)])
            check = If(None, self.against_a_constant(value), within)
            return Block([Let(value, self.expression(value.type, scope, 1)), check])

        def procedure():
            parameter = self.variable(self.any_type())
            body = inner(replace(scope.plus(parameter), may_return=False))
            function = tree.Function(None, self.name("procedure"), [parameter], body=body)
            return Block([function, *(self.call(function, scope, 0) for _ in self.several(1, 2))])

        def inner(scope):
            return self.block(scope, depth - 1)

        if depth > 0 and self.chance(0.8 if self.barriers else 0.65):
            return self.pick(
                *[branch] * 3,
                *[lambda: self.counted_loop(scope, inner)] * 2,
                lambda: self.while_loop(scope, inner),
                lambda: self.match(None, scope, lambda within: Block([self.statement(within, 0)])),
                *[guarded, guarded, procedure] * scope.in_kernel,
            )
        return self.pick(
            *[lambda: self.assignment(scope, 2)] * 2,
            *[observation] * 3 * scope.in_kernel,
            *[lambda: self.atomic(self.tallies)] * scope.in_kernel,
            *[leave] * scope.may_return,
            *[lambda: self.exchange(scope)] * 3 * scope.may_synchronise,
            *[lambda: self.collective(scope)] * 4 * scope.may_synchronise,
        )

    def counted_loop(self, scope, body):
        counter, span = self.variable(INT32), self.at_most(3, scope)
        step = self.pick(None, None, int32(2), lambda: operation(self.at_most(3, scope), "+", 1))
        direction = self.pick("to", "downto")
        inside = body(scope.plus(counter))
        if self.chance(0.6):
            ends = [int32(self.pick(0, -1)), span]
            first, last = ends if direction == "to" else reversed(ends)
            return tree.For(counter, first, direction, last, step, inside)
        # The counter may end at the type's limit; if `last` wraps, the loop is empty.
        first = self.variable(INT32)
        start = self.pick(int32(INT32.greatest - 2), int32(INT32.least + 2), lambda: self.leaf(INT32, scope))
        last = operation(first, "+" if direction == "to" else "-", span)
        return Block([Let(first, start), tree.For(counter, first, direction, last, step, inside)])

    def while_loop(self, scope, body):
        left = self.variable(INT32, mutable=True)
        inner = scope.plus(replace(left, mutable=False))
        condition = operation(left, ">", 0)
        if self.chance(0.3):
            condition = Infix(BOOL, condition, "&&", self.condition(inner, 0))
        shrink = Assign(left, operation(left, *self.pick(("/", 2), ("-", 2), ("lsr", 1))))
        return Block([Let(left, self.at_most(7, scope)), tree.While(condition, Block([body(inner), shrink]))])

    def places(self, scope):
        # Overwriting the checksum would lose what it has seen.
        return [each for each in scope.values if each is not CHECKSUM and (isinstance(each, Element) or each.mutable)]

    def assignment(self, scope, depth):
        whole = self.pick(*self.places(scope), *(self.element(array, scope) for array in scope.arrays))
        place = self.pick(*with_fields(whole))
        return Assign(place, self.expression(place.type, scope, depth))

    def message(self, type, scope):
        # What another thread receives should tell which thread sent it, and when.
        if type in REALS and self.chance(0.7):
            return converted(type, converted(INT16, CHECKSUM))
        return converted(type, CHECKSUM) if type in INTEGERS else self.expression(type, scope, 2)

    def publish(self, scope):
        return Assign(Element(self.shared, [THREAD]), self.message(self.shared.element, scope))

    def exchange(self, scope):
        neighbour = operation(operation(THREAD, "+", self.random.randrange(1, self.threads)), "mod", self.threads)
        place = self.variable(INT32)
        receive = self.observe(Element(self.shared, self.indices_of(place, self.bounds(self.shared))))
        return Block([self.publish(scope), tree.Barrier(), Let(place, neighbour), receive, tree.Barrier()])

    def collective(self, scope):
        kind = self.random.choice([self.shuffle, self.shuffle, self.vote, self.reduction])
        return self.observe_together(kind(scope.within_expression()))

    def observe_together(self, value):
        result = self.variable(value.type)
        definitions = [value.combine] if value.combine else []
        return Block([*definitions, Let(result, value), self.observe(result)])

    def shuffle(self, scope, type=None):
        type = type or self.pick(INT32, INT64, self.member_type)
        name = self.pick("warp_shuffle", "warp_shuffle_up", "warp_shuffle_down", "warp_shuffle_xor")
        near = int32(self.pick(1, 2, 3, 16, 31))
        beyond = operation(THREAD, self.pick("+", "-"), self.pick(5, 33))
        selector = self.pick(near, near, beyond, lambda: self.at_most(7, scope), lambda: self.leaf(INT32, scope))
        return Collective(type, name, [self.message(type, scope), selector])

    def vote(self, scope):
        return self.pick(
            Collective(INT32, "warp_active_mask", []),
            lambda: Collective(INT32, "warp_ballot", [self.condition(scope, 0)]),
            lambda: Collective(BOOL, self.pick("warp_vote_all", "warp_vote_any"), [self.condition(scope, 0)]),
        )

    def reduction(self, scope, type=None):
        """The function is exactly associative, so no float is added; some do not commute, so that order shows."""

        def two(type):
            return self.variable(type), self.variable(type)

        def commuting():
            a, b = two(self.pick(*INTEGERS))
            name = self.pick("+", "+", "lxor", "min", "max")
            body = Builtin(a.type, name, [a, b]) if name in ("min", "max") else operation(a, name, b)
            return [a, b], body, self.message(a.type, scope)

        def first_or_last():
            a, b = two(type or self.member_type())
            return [a, b], self.pick(a, b), self.message(a.type, scope)

        def composition():
            # (m, c) stands for x -> m * x + c.
            pair = tree.Tuple("(int32 * int32)", [INT32, INT32])
            a, b = two(pair)
            (m, c), (n, d) = ([Builtin(INT32, part, [each]) for part in ("fst", "snd")] for each in (a, b))
            body = tree.MakeTuple(pair, [operation(m, "*", n), operation(operation(c, "*", n), "+", d)])
            return [a, b], body, tree.MakeTuple(pair, [int32(31), self.message(INT32, scope)])

        parameters, body, value = first_or_last() if type else self.pick(commuting, first_or_last, composition)
        combine = tree.Function(value.type, self.name("combine"), parameters, body=body)
        return Collective(value.type, self.pick("warp_reduce", "block_reduce"), [value], combine)

    def report(self):
        return Assign(Element(self.checksums, [THREAD]), CHECKSUM)

    def observe(self, value):
        return Assign(CHECKSUM, operation(operation(CHECKSUM, "*", 31), "+", self.digest(value)))

    def digest(self, value):
        """An int64 that depends on every bit of the value, but for a NaN's."""
        type = value.type
        if type in INTEGERS:
            return converted(INT64, value)
        if type is BOOL:
            return If(INT64, value, Constant(INT64, 1), Constant(INT64, 2))
        if type in REALS:
            real = self.variable(type)
            bits = converted(INT64, Builtin(type.same_width, "bits_of_float", [real]))
            return Block([Let(real, value)], If(INT64, Builtin(BOOL, "is_nan", [real]), Constant(INT64, -1), bits))

        def arm(pattern, parts, salt):
            total = Constant(INT64, salt)
            for part in parts:
                total = operation(operation(total, "*", 33), "+", self.digest(part))
            return tree.Arm(pattern, None, total)

        if isinstance(type, tree.Variant):
            payloads = {name: payload and self.variable(payload) for name, payload in type.payloads.items()}
            arms = [
                arm(tree.MakeVariant(type, name, payload), [payload] if payload else [], tag)
                for tag, (name, payload) in enumerate(payloads.items())
            ]
            return tree.Match(INT64, value, arms)
        parts = [self.variable(member) for member in members(type)]
        unused = iter(parts)
        return tree.Match(INT64, value, [arm(self.aggregate(type, lambda _: next(unused), may_copy=False), parts, 0)])
