"""Models of the skeletons that suit any type of number. Each gives the expressions to try for one shape."""

import math
from collections.abc import Iterator

import ml_dtypes
import numpy as np
from skeleton_trials import Draw, Modelled, Shape, extent

Results = Iterator[Modelled]


def widened(values: np.ndarray) -> np.ndarray:
    """ml_dtypes does not sort NaNs last, and NumPy would give a histogram of `float16` edges of that type."""
    return values.astype(np.float32) if values.dtype.name in ("float16", "bfloat16") else values


def as_int32(values: np.ndarray) -> np.ndarray:
    return widened(values).astype(np.int32)


def sorted_along(values: np.ndarray, axis: int | None) -> np.ndarray:
    return np.sort(widened(values), axis).astype(values.dtype).reshape(values.shape)


def first_best(values: np.ndarray, pick: np.ufunc) -> np.ndarray:
    """Along the last axis. `pick` ignores NaN, and a line with nothing else gives 0."""
    wide = widened(values)
    return (wide == pick.reduce(wide, -1, keepdims=True)).argmax(-1).astype(np.int32)


def running(draw: Draw, values: np.ndarray, axis: int) -> tuple[str, np.ndarray]:
    """Gives the first two arguments of an exact fold, and its start followed by its running results.

    Integers are added. Floats keep the latest that is above 900, which does not commute.
    """
    padded = np.insert(values, 0, 5, axis)
    if draw.is_integer:
        return f"(+) {draw.literal(5)}", np.cumsum(padded, axis, values.dtype)
    places = np.indices(padded.shape, sparse=True)[axis]
    latest = np.maximum.accumulate(np.where(widened(padded) > 900, places, 0), axis)
    return f"(fun a b -> if float b > 900. then b else a) {draw.literal(5)}", np.take_along_axis(padded, latest, axis)


def uniform_draws(draw: Draw, seed: int, shape: Shape) -> np.ndarray:
    """Philox2x32-10 of (i, 0), as published. A 16-bit float is the `float32` rounded, but never up to 1."""
    left, right = np.arange(math.prod(shape), dtype=np.uint64), 0
    for round in range(10):
        product, key = left * 0xD256_D193, (seed + round * 0x9E37_79B9) % 2**32
        left, right = product >> 32 ^ key ^ right, product % 2**32
    below_one = 1 - float(ml_dtypes.finfo(draw.dtype).epsneg)
    return np.minimum((left >> 8) / 2**24, below_one).astype(draw.dtype).reshape(shape)


def neighbourhood(draw: Draw, shape: Shape, axes: int, radius: int, edge: str) -> Modelled:
    """A stencil of a few neighbours, two of them at opposite corners. Each has its own weight, so no mix-up hides."""
    v = draw.vector(shape)
    offsets = np.random.default_rng(radius).integers(-radius, radius + 1, (6, axes))
    offsets[0], offsets[1] = radius, -radius
    terms = [f"{3**k} * int (at {' '.join(f'({step})' for step in offset)})" for k, offset in enumerate(offsets)]

    item = shape[-axes:] if axes > 1 else (math.prod(shape),)
    batch = as_int32(v.values).reshape(math.prod(shape) // max(1, math.prod(item)), *item)
    total = np.zeros_like(batch)
    if total.size:
        rule = {"mode": "constant", "constant_values": 9} if edge == "Pad" else {"mode": edge.lower()}
        padded = np.pad(batch, [(0, 0)] + [(radius, radius)] * axes, **({"mode": "edge"} if edge == "Clamp" else rule))
        for k, offset in enumerate(offsets):
            total += 3**k * padded[(..., *map(slice, radius + offset, radius + offset + item))]
    labels = f"~radius:{radius} ~edge:({edge} {draw.literal(9) * (edge == 'Pad')})"
    name = "stencil" + str(axes) * (axes > 1)
    return Modelled(f"{name} {labels} (fun at -> {' + '.join(terms)}) {v}", total.reshape(shape))


def element_wise(draw: Draw, shape: Shape) -> Results:
    a, b, c = (draw.vector(shape) for _ in range(3))
    places = (np.arange(shape[0]) % 100).astype(draw.dtype)
    numbered = f"mapi (fun i x -> x - {draw.type} (i mod 100)) (copy {a})"
    yield Modelled(
        f"map3 (fun x y z -> max x y - z) ({numbered}) (map2 (+) {b} {c}) (zip min {a} (map abs {c}))",
        np.maximum(a.values - places, b.values + c.values) - np.minimum(a.values, abs(c.values)),
    )


def fill_and_blit(draw: Draw, shape: Shape) -> Results:
    """The elements around what is written share words with it, and must keep their values."""
    (n,), source, whole = shape, draw.vector(shape), draw.vector((2 * shape[0] + 5,))
    wanted = whole.values.copy()
    wanted[1 : n + 1], wanted[n + 3 : 2 * n + 3] = 7, source.values
    writes = f"fill (sub v 1 {n}) {draw.literal(7)}; blit {source} (sub v {n + 3} {n})"
    yield Modelled(f"let v = copy {whole} in {writes}; v", wanted)


def iota(draw: Draw, shape: Shape) -> Results:
    n = min(shape[0], np.iinfo(draw.dtype).max + 1)
    yield Modelled(f"iota {n}", np.arange(n).astype(draw.dtype))


def linspace(draw: Draw, shape: Shape) -> Results:
    exact = np.linspace(-2.5, 300, shape[0])
    step = float(ml_dtypes.finfo(draw.dtype).eps)
    yield Modelled(f"linspace (-2.5) 300. {shape[0]}", exact.astype(draw.dtype), step, 1e-5)


def random(draw: Draw, shape: Shape) -> Results:
    yield Modelled(f"random ~seed:11 {extent(shape)}", uniform_draws(draw, 11, shape))


def random_normal(draw: Draw, shape: Shape) -> Results:
    """Element `i` is `rand_normal seed i 0`, which has only been rounded to the type."""
    step = float(ml_dtypes.finfo(draw.dtype).eps)
    is_near = f"(fun i x -> let y : float32 = rand_normal 4 i 0 in abs (float x -. y) <= {step} *. abs y +. 1e-6)"
    drawn = f"(random_normal ~seed:4 {extent(shape)} : {draw.type} vector)"
    yield Modelled(f"mapi {is_near} {drawn}", np.ones(shape, bool))


def cancelling(draw: Draw, n: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers whose sum and whose dot product are small, although partial sums are not."""
    a, b = draw.random.integers(-most, most, (2, max(n - 1, 0) // 2), endpoint=True)
    rest, order = draw.random.integers(1, 8, n - 2 * len(a)), draw.random.permutation(n)
    return np.concatenate([a, -a, rest])[order], np.concatenate([b, b, rest])[order]


def nearly_overflowing(draw: Draw, n: int) -> np.ndarray:
    """Terms with no sign, one of which has its top bit set. They add up to the type's greatest value."""
    greatest = np.iinfo(draw.dtype).max
    cuts = np.sort(draw.random.integers(greatest // 2 + 1, greatest, n, draw.dtype))
    cuts[-1:] = greatest
    return draw.random.permutation(np.diff(cuts, prepend=draw.dtype.type(0)))


def terms_of_a_total(draw: Draw, n: int) -> tuple[np.ndarray, np.ndarray]:
    if draw.dtype.kind == "u":
        products = nearly_overflowing(draw, n)
        return products, draw.dtype.type(1) + (draw.numbers((n,)) >> draw.dtype.itemsize * 4)
    return cancelling(draw, n, np.iinfo(draw.dtype).max if draw.is_integer else 100)


def total(draw: Draw, terms: np.ndarray) -> np.ndarray:
    """The floats are whole numbers that `float32` adds exactly, and so the total is rounded once."""
    return np.array([sum(terms.tolist())], draw.dtype if draw.is_integer else np.float32).astype(draw.dtype)


def sum_(draw: Draw, shape: Shape) -> Results:
    terms, _ = terms_of_a_total(draw, shape[0])
    yield Modelled(f"[| sum {draw.given(terms.astype(draw.dtype))} |]", total(draw, terms))
    if not draw.is_integer:
        yield Modelled(f"[| sum {draw.given((abs(terms) % 4).astype(draw.dtype))} |]", total(draw, abs(terms) % 4))


def dot(draw: Draw, shape: Shape) -> Results:
    a, b = terms_of_a_total(draw, shape[0])
    if draw.dtype.kind == "u":
        # Either factor may be the large one.
        a, b = draw.random.permuted([a // b, b], axis=0)
    left, right = (draw.given(each.astype(draw.dtype)) for each in (a, b))
    yield Modelled(f"[| dot {left} {right} |]", total(draw, a.astype(object) * b.astype(object)))


def minimum_and_maximum(draw: Draw, shape: Shape) -> Results:
    for v in [draw.vector(shape), draw.awkward_vector(shape)] * (shape != (0,)):
        ends = [pick.reduce(widened(v.values)) for pick in (np.fmin, np.fmax)]
        yield Modelled(f"[| minimum {v}; maximum {v} |]", np.array(ends).astype(draw.dtype))


def argmin_and_argmax(draw: Draw, shape: Shape) -> Results:
    for v in [draw.vector(shape), draw.awkward_vector(shape)] * (shape != (0,)):
        places = [first_best(v.values, pick) for pick in (np.fmin, np.fmax)]
        yield Modelled(f"[| argmin {v}; argmax {v} |]", np.array(places))


def reduce(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    fold, results = running(draw, v.values, 0)
    yield Modelled(f"[| reduce {fold} {v} |]", results[-1:])


def scan(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    fold, results = running(draw, v.values.ravel(), 0)
    yield Modelled(f"scan {fold} {v}", results[1:].reshape(shape))


def filter_(draw: Draw, shape: Shape) -> Results:
    v = draw.awkward_vector(shape)
    yield Modelled(f"filter (fun x -> x > {draw.literal(99)}) {v}", v.values[widened(v.values) > 99])


def gather(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    places = draw.indices(shape[::-1], v.values.size)
    yield Modelled(f"gather {places} {v}", v.values.ravel()[places.values])


def scatter(draw: Draw, shape: Shape) -> Results:
    v, into = draw.vector(shape), draw.vector((2 * shape[0],))
    places, wanted = draw.given(draw.random.permutation(2 * shape[0])[: shape[0]]), into.values.copy()
    wanted[places.values] = v.values
    yield Modelled(f"let v = copy {into} in scatter {places} {v} ~into:v; v", wanted)


def sort(draw: Draw, shape: Shape) -> Results:
    v = draw.awkward_vector(shape)
    yield Modelled(f"sort {v}", sorted_along(v.values, None))


def sort_by_key(draw: Draw, shape: Shape) -> Results:
    keys, v = draw.awkward_vector(shape), draw.vector(shape)
    yield Modelled(f"sort_by_key {keys} {v}", v.values[np.argsort(widened(keys.values), kind="stable")])


def histogram(draw: Draw, shape: Shape) -> Results:
    """With a range that leaves some elements out, and with the default."""
    low, high = (np.iinfo(draw.dtype).min, np.iinfo(draw.dtype).max) if draw.is_integer else (-1000, 1000)
    limits, bins = (0.9 * low + 0.1 * high, 0.2 * low + 0.8 * high), draw.pick(37, 2500)
    v, finite = draw.awkward_vector(shape), draw.vector(shape)
    counts = np.histogram(widened(v.values), bins, limits)[0]
    yield Modelled(f"histogram ~bins:{bins} ~range:{extent(limits)} {v}", counts.astype(np.int32))
    # One large 64-bit integer leaves NumPy no room for ten bins.
    if shape != (1,) or draw.dtype.itemsize < 8:
        yield Modelled(f"histogram {finite}", np.histogram(widened(finite.values))[0].astype(np.int32))


def stencil(draw: Draw, shape: Shape) -> Results:
    yield neighbourhood(draw, shape, 1, 2, "Pad")


def stencil2(draw: Draw, shape: Shape) -> Results:
    yield neighbourhood(draw, shape, 2, 1, "Wrap")


def transpose(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    yield Modelled(f"transpose {v}", np.swapaxes(v.values, -1, -2))


def as_matrix(values: np.ndarray) -> np.ndarray:
    return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])


def reduce_rows_and_cols(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    for name, axis in (("reduce_rows", 1), ("reduce_cols", 0)):
        fold, results = running(draw, as_matrix(v.values), axis)
        yield Modelled(f"{name} {fold} {v}", results.take(-1, axis))


def mapi2_and_init2(draw: Draw, shape: Shape) -> Results:
    v = draw.vector(shape)
    height, width = as_matrix(v.values).shape
    r, c = (each.reshape(shape) for each in np.indices((height, width)))
    made = f"view {extent(shape)} (init2 {height} {width} (fun r c -> {draw.type} ((r + 3 * c) mod 50)))"
    yield Modelled(
        f"map2 (+) (mapi2 (fun r c x -> x - {draw.type} ((7 * r + c) mod 50)) {v}) ({made})",
        v.values - ((7 * r + c) % 50).astype(draw.dtype) + ((r + 3 * c) % 50).astype(draw.dtype),
    )


def pairs(draw: Draw, shape: Shape) -> Results:
    down, across = draw.vector(shape[:1]), draw.vector(shape[1:])
    differences = np.subtract.outer(down.values, across.values)
    fold, results = running(draw, differences, 1)
    yield Modelled(f"map_pairs (-) {down} {across}", differences)
    yield Modelled(f"map_pairs_reduce (-) {fold} {down} {across}", results[:, -1])
