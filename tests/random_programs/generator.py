"""Makes a well-typed program from a seed. It ends, never faults, and has no race and no unspecified result."""

import functools
import random
from dataclasses import replace

from . import tree
from .arithmetic import convert
from .shapes import any_shape, folded
from .statements import Statements
from .tree import (
    INT16,
    INT32,
    INT64,
    INTEGERS,
    NUMBERS,
    RANKS,
    REALS,
    THREAD,
    UNIFORM,
    Block,
    Buffer,
    Element,
    Let,
)
from .values import CHECKSUM, TABLES, Scope, converted

MOST_WORDS = 330


def has_barriers(seed):
    return seed % 4 == 0


@functools.cache
def generate(seed):
    """Draws until the program is short, since a driver's compiler takes time in proportion; a few may be long."""
    generator = Generator(seed)
    most_words = MOST_WORDS * (3 if seed % 25 == 0 else 1)
    while True:
        program = generator.program()
        text = tree.joined(" ", [*program.functions, program.body])
        cooperates = text.count(str(tree.Barrier())) > 1 or "(warp_" in text or "(block_reduce" in text
        if len(text.split()) <= most_words and cooperates == program.barriers:
            return generator.completed(program)


class Generator(Statements):
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.barriers = has_barriers(seed)
        # More than a warp, or a GPU would pass with no barriers at all.
        self.threads = 36 if self.barriers else 16
        # Programs take turns at these, so that even a few seeds meet them all, with barriers and without.
        self.round = seed // (4 * len(NUMBERS))
        self.featured = NUMBERS[(seed // 4 + seed % 4 * 3) % len(NUMBERS)]
        self.rank = RANKS[(seed // 4 + self.round + seed % 4) % len(RANKS)]

    def program(self):
        self.names = 0
        self.types = []
        self.checksums = Buffer(INT64, self.name("checksums"), (self.threads,))
        self.tallies, self.common_atomic = self.new_tallies(), self.commuting_atomic()
        for _ in self.several(1, 3):
            self.types.append(self.pick(self.record_type, self.variant_type))
        scope = Scope()
        for _ in range(0 if self.barriers else self.pick(0, 1, 1, 2)):
            scope = replace(scope, functions=(*scope.functions, self.function(scope)))
        cells = Buffer(self.pick(*self.types), self.name("cells"), self.shape_for_the_threads())
        self.own_cell = Element(cells, [self.variable(INT32) for _ in self.bounds(cells)])
        return tree.Program(
            seed=self.seed,
            threads=self.threads,
            barriers=self.barriers,
            argument=self.pick(*range(-3, 8), lambda: self.data(INT32)),
            types=self.types,
            functions=list(scope.functions),
            tables=[],
            outputs=[
                (self.checksums, [0] * self.threads),
                (cells, [self.data(cells.element) for _ in range(self.threads)]),
                (self.tallies, [self.first_tally() for _ in range(self.tallies.length)]),
            ],
            body=self.kernel_body(scope.plus(THREAD, UNIFORM, self.own_cell)),
            on_the_host=[self.call(function, Scope(), 0) for function in scope.functions],
        )

    def shape_for_the_threads(self):
        return any_shape(self.threads, self.rank, self.random)

    def first_tally(self):
        return convert(self.featured, self.data(self.featured if self.featured in INTEGERS else INT16))

    def on_the_featured_type(self, scope):
        """An operation, and a conversion to the type whose turn it is."""

        def operand(type=self.featured):
            return self.leaf(type, scope)

        target = NUMBERS[(self.round + self.seed % 4 * 4) % len(NUMBERS)]
        draw = self.integer if self.featured in INTEGERS else self.real
        return [draw(self.featured, operand), converted(target, operand())]

    def completed(self, program):
        """Adds the parts that do not count towards the program's length, and the tables that it reads."""
        cells, names = self.own_cell.buffer, self.own_cell.indices
        places = map(Let, names, self.indices_of(THREAD, folded(cells.shape, len(names))))
        start_checksum, *statements, report = program.body.statements
        scope = Scope((UNIFORM, THREAD, CHECKSUM), tuple(buffer for buffer, _ in TABLES))
        first = [self.observe(self.measure(cells, scope))]
        if self.barriers:
            collective = self.reduction if self.round % 2 else self.shuffle
            first += [self.observe_together(collective(scope, self.featured)), self.every_atomic_in_a_shared_array()]
        else:
            first += map(self.observe, self.on_the_featured_type(scope))
        last = self.every_atomic(self.tallies) if self.seed % 4 == 1 else []
        body = Block([*places, start_checksum, *first, *statements, *last, report])
        used = {node.name for node in tree.nodes(body) if isinstance(node, Buffer)}
        return replace(program, body=body, tables=[table for table in TABLES if table[0].name in used])

    def kernel_body(self, scope):
        scope = replace(scope, tables=tuple(buffer for buffer, _ in TABLES), in_kernel=True)
        start = [Let(CHECKSUM, converted(INT64, THREAD))]
        state = self.variable(self.pick(INT32, self.any_type), mutable=True)
        start.append(Let(state, self.leaf(state.type, scope)))
        scope = scope.plus(CHECKSUM, state)
        if self.barriers:
            element = self.pick(INT32, INT64, self.featured, self.member_type)
            self.shared = Buffer(element, self.name("exchange"), self.shape_for_the_threads())
            start += [tree.Allocate(self.shared, "shared"), self.publish(scope), tree.Barrier()]
        body = self.block(replace(scope, may_return=True, may_synchronise=self.barriers), self.pick(2, 2, 3))
        last = [state, *(self.call(function, scope, 1) for function in scope.functions[-1:])]
        if not self.barriers:
            real = self.pick(*REALS)
            last.append(self.real(real, lambda type=real: self.expression(type, scope, 1)))
        return Block([*start, *body.statements, *map(self.observe, last), self.report()])
