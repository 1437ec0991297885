"""Makes the kernels of indices.py with several indices to an element, any of which may be bad for its own axis.

Most such indices would be good as part of a flat index, so only a check of each axis finds them.
"""

import math
from collections.abc import Callable

from . import tree
from .indices import MARKS, A, Generator, Launch, M, N
from .shapes import Contents, Shape, any_shape
from .tree import BOOL, INT32, INT64, RANKS, THREAD, Assign, Block, Buffer, Element, If, Infix, Let, Measure
from .values import converted, int32, operation

MOST_ELEMENTS = 150


class GeneratorWithAxes(Generator):
    def __init__(self, seed: int, rank: int):
        """The kernel needs `a` and `marks` to have at least `rank` axes, and a launch may give them more."""
        super().__init__(seed)
        self.rank = rank
        self.array = Buffer(INT32, "own", any_shape(12, rank, self.random))

    def shape(self) -> Shape:
        rank = self.pick(self.rank, self.rank, self.random.randint(self.rank, RANKS[-1]))
        while True:
            shape = tuple(self.pick(1, 2, 2, 3, 3, 4, 5) for _ in range(rank))
            if math.prod(shape) <= MOST_ELEMENTS:
                return shape

    def launch(self) -> Launch:
        launch, shape = super().launch(), self.shape()
        # Code is specialised on which sizes are equal, so the two shapes are sometimes the same.
        marked = self.pick(shape, self.shape)
        launch.arguments["a"] = Contents(range(math.prod(shape)), shape)
        launch.arguments["marks"] = Contents([0] * math.prod(marked), marked)
        return launch

    def body(self) -> Block:
        place = self.variable()
        store = Assign(Element(self.array, [place]), place)
        fill = tree.For(place, int32(0), "to", int32(self.array.length - 1), None, Block([store]))
        return Block([tree.Allocate(self.array, "local"), fill, super().body()])

    def size(self, buffer: Buffer, from_the_end: int) -> Measure:
        if from_the_end == 1 and self.random.random() < 0.5:
            return Measure(buffer, "cols")
        return Measure(buffer, "dim", int32(-from_the_end))

    def any_size(self) -> Measure:
        buffer = self.pick(A, A, MARKS, self.array)
        return self.pick(
            Measure(buffer, "dim", int32(self.random.randrange(-self.rank, self.rank))),
            Measure(buffer, self.pick("rows", "cols", "rank")),
        )

    def limit(self, scope: list) -> object:
        return self.any_size() if self.random.random() < 0.5 else super().limit(scope)

    def access(self, buffer: Buffer, scope: list, use: Callable) -> object:
        """One index is in doubt, and may have a guard or a loop for its own axis or for another."""
        count = self.pick(self.rank, self.rank, self.random.randint(2, self.rank))
        sizes = [self.size(buffer, count - position) for position in range(count)]
        indices = [self.pick(int32(0), operation(size, "-", 1), operation(THREAD, "mod", size)) for size in sizes]

        position, doubtful = self.random.randrange(count), self.variable()
        indices[position] = self.pick(*[doubtful] * 5, converted(INT64, doubtful))
        limit = self.pick(*[sizes[position]] * 3, self.any_size)
        statement = use(Element(buffer, indices))

        below = operation(doubtful, self.pick("<", "<", "<="), limit)
        guard = self.pick(below, Infix(BOOL, operation(doubtful, ">=", 0), "&&", below))
        first, last = int32(self.pick(0, 0, 0, -1)), self.pick(operation(limit, "-", 1), limit)
        chosen = Let(doubtful, self.pick(self.index(scope, 1), operation(self.pick(THREAD, N), "-", self.pick(1, M))))
        return self.pick(
            Block([chosen, statement]),
            *[Block([chosen, If(None, guard, Block([statement]))])] * 2,
            tree.For(doubtful, first, "to", last, None, Block([statement])),
        )

    def load(self, scope: list) -> object:
        buffer = self.pick(A, A, A, self.array)
        varying_axis = self.pick(N, operation(THREAD, "-", M), operation(THREAD, "mod", Measure(buffer, "rank")))
        if self.random.random() < 0.1:
            return self.observe(Measure(buffer, "dim", varying_axis))
        return self.access(buffer, scope, self.observe)

    def store(self, scope: list) -> object:
        return self.access(MARKS, scope, lambda element: Assign(element, int32(1)))
