"""Models of the skeletons that make a shape or work along an axis. Each gives the expressions to try for one shape."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from skeleton_models import running_compositions
from skeleton_models_for_types import (
    Results,
    as_int32,
    as_matrix,
    first_best,
    neighbourhood,
    running,
    sorted_along,
)
from skeleton_trials import Draw, Modelled, Shape, extent

EDGES = ["Clamp", "Wrap", "Pad"]
# A larger vector is tried along only one of its axes, which is the middle one.
MOST_FOR_EVERY_AXIS = 500_000


def each_axis(draw: Draw, shape: Shape) -> Iterator[tuple[int, str]]:
    """Gives each axis with its text, which sometimes counts from the end."""
    for axis in range(len(shape)) if math.prod(shape) <= MOST_FOR_EVERY_AXIS else [len(shape) // 2]:
        yield axis, f"({draw.pick(axis, axis, axis - len(shape))})"


def label(text: str) -> str:
    return "" if text == "(0)" else f"~axis:{text}"


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def init(draw: Draw, shape: Shape) -> Results:
    names, weights = "ijklmn"[: len(shape)], [1, 7, 19, 37, 61, 101][: len(shape)]
    total = " + ".join(f"{weight} * {name}" for weight, name in zip(weights, names, strict=True))
    values = sum(map(np.multiply, weights, np.indices(shape, sparse=True))) % 251
    text = f"init {extent(shape)} (fun {extent(names)} -> {draw.type} (({total}) mod 251))"
    yield Modelled(text, values.astype(draw.dtype))


def make_and_zeros(draw: Draw, shape: Shape) -> Results:
    yield Modelled(f"make {extent(shape)} {draw.literal(7)}", np.full(shape, 7, draw.dtype))
    yield Modelled(f"zeros {extent(shape)}", np.zeros(shape, draw.dtype))


def view(draw: Draw, shape: Shape) -> Results:
    v, axis = draw.vector(shape[::-1]), draw.random.integers(len(shape))
    yield Modelled(f"view {extent(shape)} {v}", v.values.reshape(shape))
    yield Modelled(f"view (-1) {v}", v.values.ravel())
    if v.values.size:
        yield Modelled(f"view {extent(resized(shape, axis, -1))} {v}", v.values.reshape(shape))


def part(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    nested = v
    while nested.values.ndim > 1 and len(nested.values):
        index = draw.random.integers(len(nested.values))
        nested = Modelled(f"part {index} {nested}", nested.values[index])
        yield nested
    if shape[0]:
        # A write through a part of a view reaches the vector that they came from.
        wanted = v.values.copy()
        wanted[-1] = 7
        write = f"fill (part {shape[0] - 1} (view {extent(shape)} v)) {draw.literal(7)}"
        yield Modelled(f"let v = copy (view {wanted.size} {v}) in {write}; v", wanted.ravel())


def slice_(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    for axis, text in each_axis(draw, shape):
        size = shape[axis]
        # The second starts and ends at a multiple of 16 where it can, as the widest accesses need.
        for start, end in sorted(draw.random.integers(0, size + 1, 2)), (16 * (size >= 32), size // 16 * 16 or size):
            yield Modelled(f"slice {label(text)} {start} {end - start} {v}", v.values.take(range(start, end), axis))


def concat(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    for axis, text in each_axis(draw, shape):
        other = draw.vector(resized(shape, axis, draw.pick(0, 1, 3, *[min(shape[axis], 16)] * 3)))
        a, b = draw.pick((v, other), (other, v))
        yield Modelled(f"concat {label(text)} {a} {b}", np.concatenate([a.values, b.values], axis))


def permute(draw: Draw, shape: Shape) -> Results:
    """Every order of up to three axes, and some of more. The last axis stays in at least one."""
    v, last = draw.vector(shape), len(shape) - 1
    orders = list(itertools.permutations(range(len(shape))))
    if len(orders) > 6 or v.values.size > MOST_FOR_EVERY_AXIS:
        more = 4 * (v.values.size <= MOST_FOR_EVERY_AXIS)
        orders = [(*reversed(range(last)), last), orders[-1], *(draw.pick(*orders) for _ in range(more))]
    for order in orders:
        yield Modelled(f"permute {extent(order)} {v}", v.values.transpose(order))


def gather_along(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    for axis, text in each_axis(draw, shape):
        size = shape[axis]
        extents = [(size + 1,), (size + 1,), (1,), (0,), *[(2, 3)] * (len(shape) < 6)] if size else [(0,)]
        places = draw.indices(draw.pick(*extents) if v.values.size <= MOST_FOR_EVERY_AXIS else extents[0], size)
        yield Modelled(f"gather ~axis:{text} {places} {v}", v.values.take(places.values, axis))


def folds(draw: Draw, v: Modelled, axis: int) -> tuple[str, np.ndarray]:
    """Gives a template for a fold's name and axis, and its start followed by its running results.

    The 32-bit types are turned into affine maps and composed, so that any element out of its order shows.
    """
    if draw.dtype.itemsize == 4:
        template = f"map digest ({{}} compose (affine 7) (map (fun x -> affine (int x)) {v}))"
        return template, running_compositions(as_int32(v.values), axis)
    arguments, results = running(draw, v.values, axis)
    return f"{{}} {arguments} {v}", results


def reduce_axis(draw: Draw, shape: Shape) -> Results:
    """A vector always has an axis, so one with only one reduces to a single element."""
    v = draw.vector(shape)
    for axis, text in each_axis(draw, shape):
        template, results = folds(draw, v, axis)
        yield Modelled(template.format(f"reduce_axis {text}"), np.atleast_1d(results.take(-1, axis)))


def scan_along(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    for axis, text in each_axis(draw, shape):
        template, results = folds(draw, v, axis)
        yield Modelled(template.format(f"scan ~axis:{text}"), np.delete(results, 0, axis))


def sort_along(draw: Draw, shape: Shape) -> Results:
    v = draw.awkward_vector(shape)
    for axis, text in each_axis(draw, shape):
        yield Modelled(f"sort ~axis:{text} {v}", sorted_along(v.values, axis))


def best_in_rows(draw: Draw, shape: Shape) -> Results:
    for v in [draw.vector(shape), draw.awkward_vector(shape)] * (shape[-1] > 0):
        for name, pick in (("argmin_rows", np.fmin), ("argmax_rows", np.fmax)):
            yield Modelled(f"{name} {v}", first_best(as_matrix(v.values), pick))


def stencil3(draw: Draw, shape: Shape) -> Results:
    yield neighbourhood(draw, shape, 3, draw.pick(1, 1, 2, 3), draw.pick(*EDGES))


def stencil3_with_every_radius_and_edge(draw: Draw, shape: Shape) -> Results:
    for radius, edge in itertools.product(range(4), EDGES):
        yield neighbourhood(draw, shape, 3, radius, edge)


def stencil2_with_every_radius_and_edge(draw: Draw, shape: Shape) -> Results:
    for radius, edge in itertools.product(range(4), EDGES):
        yield neighbourhood(draw, shape, 2, radius, edge)


def chain(draw: Draw, shape: Shape) -> Results:
    """Skeletons that move elements, each fused into the next."""
    v = draw.vector(shape)
    for step in draw.random.permutation(["slice", "permute", "concat", "gather"]):
        shape, axis = v.values.shape, draw.random.integers(len(shape))
        if step == "slice":
            start = shape[axis] // 3
            kept = v.values.take(range(start, shape[axis]), axis)
            v = Modelled(f"slice ~axis:{axis} {start} {shape[axis] - start} {v}", kept)
        elif step == "permute":
            order = draw.random.permutation(len(shape))
            v = Modelled(f"permute {extent(order)} {v}", v.values.transpose(order))
        elif step == "concat":
            other = draw.vector(shape)
            v = Modelled(f"concat ~axis:{axis} {other} {v}", np.concatenate([other.values, v.values], axis))
        else:
            places = draw.indices((shape[axis],), shape[axis])
            v = Modelled(f"gather ~axis:{axis} {places} {v}", v.values.take(places.values, axis))
    yield v
