"""What a shape means: the bounds of an element's indices, the element that they name, and each measure."""

import functools
import math
import random
from collections.abc import Iterable, Sequence

Shape = tuple[int, ...]


class Fault(Exception):
    """A failed check. Its argument is what spoc must say."""


class Contents(list):
    """A buffer's elements, with the last axis running fastest."""

    def __init__(self, elements: Iterable, shape: Shape | None = None):
        super().__init__(elements)
        self.shape = shape or (len(self),)


def any_shape(length: int, rank: int, chance: random.Random) -> Shape:
    """Deals the length's prime factors out among the axes, so that as few as possible have a size of 1."""
    sizes, factor, turn = [1] * rank, 2, 0
    while length > 1:
        if length % factor:
            factor += 1
            continue
        sizes[turn if turn < rank else chance.randrange(rank)] *= factor
        length, turn = length // factor, turn + 1
    chance.shuffle(sizes)
    return tuple(sizes)


@functools.cache
def folded(shape: Shape, count: int) -> Shape:
    """The bounds of `count` indices. The first covers all the leading axes that the others leave."""
    leading = len(shape) - count + 1
    return (math.prod(shape[:leading]), *shape[leading:])


def out_of_bounds(name: str, shape: Shape, count: int, position: int, index: int) -> Fault:
    axis = len(shape) - count + position
    if count <= 2:
        what, where = "index" if count == 1 else ("row", "column")[position], ""
    else:
        what, where = "index", f"the first {axis + 1} axes of " if position == 0 < axis else f"axis {axis} of "
    return Fault(f"{what} {index} is out of bounds for {where}`{name}`")


def flat_index(name: str, shape: Shape, indices: Sequence[int]) -> int:
    flat = 0
    for position, (index, bound) in enumerate(zip(indices, folded(shape, len(indices)), strict=True)):
        if not 0 <= index < bound:
            raise out_of_bounds(name, shape, len(indices), position, index)
        flat = flat * bound + index
    return flat


def size_along(name: str, shape: Shape, axis: int) -> int:
    if not -len(shape) <= axis < len(shape):
        raise Fault(f"`{name}` has no axis {axis}")
    return shape[axis]


MEASURES = {
    "length": math.prod,
    "rows": lambda shape: math.prod(shape[:-1]),
    "cols": lambda shape: shape[-1],
    "rank": len,
}
