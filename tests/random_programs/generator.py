"""Makes a well-typed program from a seed. It ends, never faults, and has no race and no unspecified result."""

import random
from dataclasses import replace

from . import tree
from .statements import Statements
from .tree import (
    INT32,
    INT64,
    REALS,
    THREAD,
    UNIFORM,
    Block,
    Buffer,
    Element,
    Let,
)
from .values import CHECKSUM, TABLES, Scope, converted

MOST_WORDS = 300


def has_barriers(seed):
    return seed % 4 == 0


def generate(seed):
    """Draws until the program is short, since a driver's compiler takes time in proportion; a few may be long."""
    generator = Generator(seed)
    most_words = MOST_WORDS * (3 if seed % 25 == 0 else 1)
    while True:
        program = generator.program()
        text = tree.joined(" ", [*program.functions, program.body])
        cooperates = text.count(str(tree.Barrier())) > 1 or "(warp_" in text or "(block_reduce" in text
        if len(text.split()) <= most_words and cooperates == program.barriers:
            return program


class Generator(Statements):
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.barriers = has_barriers(seed)
        # More than a warp, or a GPU would pass with no barriers at all.
        self.threads = 36 if self.barriers else 16

    def program(self):
        self.names = 0
        self.types = []
        self.checksums = Buffer(INT64, self.name("checksums"), self.threads)
        for _ in self.several(1, 3):
            self.types.append(self.pick(self.record_type, self.variant_type))
        scope = Scope()
        for _ in range(0 if self.barriers else self.pick(0, 1, 1, 2)):
            scope = replace(scope, functions=(*scope.functions, self.function(scope)))
        cells = Buffer(self.pick(*self.types), self.name("cells"), self.threads)
        return tree.Program(
            seed=self.seed,
            threads=self.threads,
            barriers=self.barriers,
            argument=self.pick(*range(-3, 8), lambda: self.data(INT32)),
            types=self.types,
            functions=list(scope.functions),
            tables=TABLES,
            outputs=[
                (self.checksums, [0] * self.threads),
                (cells, [self.data(cells.element) for _ in range(self.threads)]),
            ],
            body=self.kernel_body(scope.plus(THREAD, UNIFORM, Element(cells, THREAD))),
            on_the_host=[self.call(function, Scope(), 0) for function in scope.functions],
        )

    def kernel_body(self, scope):
        scope = replace(scope, tables=tuple(buffer for buffer, _ in TABLES), in_kernel=True)
        start = [Let(CHECKSUM, converted(INT64, THREAD))]
        state = self.variable(self.pick(INT32, self.any_type), mutable=True)
        start.append(Let(state, self.leaf(state.type, scope)))
        scope = scope.plus(CHECKSUM, state)
        if self.barriers:
            self.shared = Buffer(self.pick(INT32, INT64, self.member_type), self.name("exchange"), self.threads)
            start += [tree.Allocate(self.shared, "shared"), self.publish(scope), tree.Barrier()]
        body = self.block(replace(scope, may_return=True, may_synchronise=self.barriers), self.pick(2, 2, 3))
        last = [state, *(self.call(function, scope, 1) for function in scope.functions[-1:])]
        if not self.barriers:
            real = self.pick(*REALS)
            last.append(self.real(real, lambda type=real: self.expression(type, scope, 1)))
        return Block([*start, *body.statements, *map(self.observe, last), self.report()])
