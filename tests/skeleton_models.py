"""Each skeleton in an expression, beside a sequential model of it.

An expression sees `x` and `y` (float32 in [-1, 1)), `d` (float64), `k` (any int32), `w` (any int64), `u` (uint8), `odd`
(float32 with NaN, infinities and both zeros) and `at` (indices into them), all of one length; or the matrices `m`
(int32) and `mx` (float32), with `down` and `across` as long as their sides. A model takes the same, as attributes.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PRELUDE = """
type affine = { scale : int32; tag : uint8; shift : int64 }
let affine k = { scale = k lor 1; tag = uint8 k; shift = int64 k }
let compose f g =
  { scale = f.scale * g.scale; tag = f.tag + g.tag; shift = int64 (int f.shift * g.scale + int g.shift) }
let digest f = int f.shift lxor f.scale lxor int f.tag
let latest a b = if b land 63 = 0 then b else a
let keep v = sub v 0 (length v)
let mirrored v = init (2 * length v) (fun i -> if i < length v then v.(i) else lnot v.(i - length v))
let bulky k = let pair = (float64 k, int64 k) in let four = (pair, pair) in (k, four, four, four)
let first_of (k, _, _, _) = k
let add_bulky (a, p, q, r) (b, _, _, _) = (a + b, p, q, r)
"""


@dataclass
class Case:
    expression: str
    model: Callable
    # For floats that may be added in another order: the error allowed for each element that is added.
    slack: float = 0.0
    least_length: int = 0


def wrapped(value):
    return (value + 2**31) % 2**32 - 2**31


def affine(k):
    return k | 1, k & 255, k


def compose(f, g):
    """Its parts are arrays of `int32`, which wrap around."""
    return f[0] * g[0], (f[1] + g[1]) & 255, f[2] * g[0] + g[2]


def digest(f):
    return f[0] ^ f[1] ^ f[2]


def running_compositions(ks, axis=0):
    """The digests of `affine 7` and of its running compositions. Each round doubles how far back an element reaches."""
    maps, reach = np.array(affine(np.moveaxis(np.insert(ks, 0, 7, axis), axis, 0))), 1
    while reach <= ks.shape[axis]:
        maps[:, reach:] = compose(maps[:, :-reach], maps[:, reach:])
        reach *= 2
    return np.moveaxis(digest(maps), 0, axis)


def composed(ks, axis=0):
    return running_compositions(ks, axis).take(-1, axis)


def latest(ks):
    """The running results of a fold that does not commute, and whose values are small."""
    values = np.insert(ks, 0, 7)
    return values[np.maximum.accumulate(np.where(values & 63 == 0, np.arange(len(values)), 0))]


def scattered(v):
    """Any writer may win, and they all write their own index."""
    return np.where(np.isin(np.arange(len(v.at)), v.at), np.arange(len(v.at)), -1)


def best(pick, values):
    return 0 if np.isnan(values).all() else np.flatnonzero(values == pick(values))[0]


def weighed(values, radius, mode, **pad):
    """Each neighbour has its own weight, so that no mix-up goes unseen."""
    if values.size == 0:
        return values
    padded, total = np.pad(values, radius, mode, **pad), np.zeros_like(values)
    for weight, corner in enumerate(itertools.product(range(2 * radius + 1), repeat=values.ndim), 1):
        total += weight * padded[tuple(slice(at, at + size) for at, size in zip(corner, values.shape, strict=True))]
    return total


def weigh(radius):
    return f"""(fun at ->
      let mutable total = 0 in
      for d = -{radius} to {radius} do total := total + (d + {radius} + 1) * at d done;
      total)"""


def weigh2(radius):
    offsets = itertools.product(range(-radius, radius + 1), repeat=2)
    return "(fun at -> " + " + ".join(f"{weight} * at ({r}) ({c})" for weight, (r, c) in enumerate(offsets, 1)) + ")"


def counted(values, bins, limits=None):
    return np.histogram(values, bins, limits)[0]


VECTORS = {
    "element_wise": [
        Case("map (fun a -> a lxor 5) k", lambda v: v.k ^ 5),
        Case("mapi (fun i a -> int64 i + a) w", lambda v: np.arange(len(v.w)) + v.w),
        Case("map2 (+.) x y", lambda v: v.x + v.y),
        Case("zip (fun a b -> a + uint8 b) u k", lambda v: v.u + v.k.astype(np.uint8)),
        Case("map3 (fun a b c -> if a > b then c else 0.) x y d", lambda v: np.where(v.x > v.y, v.d, 0)),
        Case("map digest (keep (map affine k))", lambda v: digest(affine(v.k))),
    ],
    "sums": [
        Case("[| sum (map int64 k) |]", lambda v: [v.k.sum(dtype=np.int64)]),
        Case("[| sum (mirrored k) |]", lambda v: [-len(v.k)]),
        Case("[| dot (mirrored w) (make (2 * length w) 3L) |]", lambda v: [-3 * len(v.w)]),
        Case("[| sum x |]", lambda v: [v.x.sum(dtype=np.float64)], 1e-7),
        Case("[| dot d d |]", lambda v: [v.d @ v.d], 1e-15),
        Case(
            "[| sum (map2 (fun a b -> (a -. b) ** 2.) x y) |]",
            lambda v: [((v.x - v.y * np.float64(1)) ** 2).sum()],
            5e-7,
        ),
    ],
    "extremes": [
        Case("[| minimum w; maximum w |]", lambda v: [v.w.min(), v.w.max()], least_length=1),
        Case("[| minimum odd |]", lambda v: [np.fmin.reduce(v.odd)], least_length=1),
        Case("[| argmax u |]", lambda v: [v.u.argmax()], least_length=1),
        Case(
            "[| argmin odd; argmax odd |]", lambda v: [best(np.nanmin, v.odd), best(np.nanmax, v.odd)], least_length=1
        ),
    ],
    "reduce": [
        Case("[| reduce (+) 1 k |]", lambda v: [wrapped(1 + sum(v.k.tolist()))]),
        Case("[| digest (reduce compose (affine 7) (map affine k)) |]", lambda v: [composed(v.k)]),
    ],
    "scan": [
        Case("scan (+) 3 k", lambda v: np.cumsum(v.k, dtype=np.int32) + np.int32(3)),
        Case("scan (+) 0 u", lambda v: np.cumsum(v.u, dtype=np.uint8)),
        Case("scan (+.) 0. d", lambda v: np.cumsum(v.d), 1e-14),
        Case("[| reduce latest 7 k |]", lambda v: latest(v.k)[-1:]),
        Case("scan latest 7 k", lambda v: latest(v.k)[1:]),
        Case("map digest (scan compose (affine 7) (map affine k))", lambda v: running_compositions(v.k)[1:]),
        Case("map first_of (scan add_bulky (bulky 0) (map bulky k))", lambda v: np.cumsum(v.k, dtype=np.int32)),
    ],
    "filter": [
        Case("filter (fun a -> a > 0.) x", lambda v: v.x[v.x > 0]),
        Case("filter (fun a -> a < 9) u", lambda v: v.u[v.u < 9]),
        Case("filter (fun _ -> true) w", lambda v: v.w),
        Case("map (fun f -> f.shift) (filter (fun f -> f.tag > 99) (map affine k))", lambda v: v.k[v.k & 255 > 99]),
        Case("map first_of (filter (fun b -> first_of b > 0) (map bulky k))", lambda v: v.k[v.k > 0]),
    ],
    "gather_and_scatter": [
        Case("gather at w", lambda v: v.w[v.at]),
        Case("(let into = make (length k) (-1) in scatter at at ~into:into; into)", scattered),
        Case(
            """(let into = make (length k) (-1, -1L) in
              scatter at (mapi (fun i place -> i, int64 (i + place)) at) ~into:into;
              map (fun (i, both) -> if i < 0 then -1 else int both - i) into)""",
            scattered,
        ),
    ],
    "sort": [
        Case("sort odd", lambda v: np.sort(v.odd)),
        Case("sort k", lambda v: np.sort(v.k)),
        Case("sort u", lambda v: np.sort(v.u)),
        Case("sort d", lambda v: np.sort(v.d)),
        Case("sort w", lambda v: np.sort(v.w)),
    ],
    "sort_by_key": [
        Case("sort_by_key odd k", lambda v: v.k[np.argsort(v.odd, kind="stable")]),
        Case("map (fun f -> f.shift) (sort_by_key u (map affine k))", lambda v: v.k[np.argsort(v.u, kind="stable")]),
    ],
    "histogram": [
        Case("histogram ~bins:37 ~range:(-0.3, 0.9) x", lambda v: counted(v.x, 37, (-0.3, 0.9))),
        Case("histogram x", lambda v: counted(v.x, 10)),
        Case("histogram ~bins:256 ~range:(0, 256) u", lambda v: counted(v.u, 256, (0, 256))),
        Case("histogram ~bins:700 ~range:(-20.5, 1000.) u", lambda v: counted(v.u, 700, (-20.5, 1000))),
        Case("histogram ~bins:5000 ~range:(-1., 1.) d", lambda v: counted(v.d, 5000, (-1, 1))),
        Case("histogram ~bins:9 ~range:(-9e18, 9e18) w", lambda v: counted(v.w, 9, (-9e18, 9e18))),
        Case("histogram ~bins:20 ~range:(-1, 1) odd", lambda v: counted(v.odd, 20, (-1, 1))),
    ],
    "stencil": [
        Case(f"stencil {weigh(1)} k", lambda v: weighed(v.k, 1, "edge")),
        Case(f"stencil ~radius:40 ~edge:Wrap {weigh(40)} k", lambda v: weighed(v.k, 40, "wrap")),
        Case(
            f"stencil ~radius:2 ~edge:(Pad 9) {weigh(2)} (map lnot k)",
            lambda v: weighed(~v.k, 2, "constant", constant_values=9),
        ),
    ],
}

MATRICES = {
    "rows_and_columns": [
        Case(
            "mapi2 (fun r c a -> r * 3 + c + a) m",
            lambda v: np.add.outer(3 * np.arange(len(v.down)), np.arange(len(v.across))).astype(np.int32) + v.m,
        ),
        Case("map digest (reduce_rows compose (affine 7) (map affine m))", lambda v: composed(v.m, 1)),
        Case("reduce_rows latest 7 m", lambda v: [latest(row)[-1] for row in v.m]),
        Case("map digest (reduce_cols compose (affine 7) (map affine m))", lambda v: composed(v.m, 0)),
        Case("reduce_rows (+.) 1. mx", lambda v: 1 + v.mx.sum(1, dtype=np.float64), 1e-6),
    ],
    "pairs": [
        Case("map_pairs (-) down across", lambda v: np.subtract.outer(v.down, v.across)),
        Case(
            "map digest (map_pairs_reduce (fun a b -> affine (a - b)) compose (affine 7) down across)",
            lambda v: composed(np.subtract.outer(v.down, v.across), 1),
        ),
    ],
    "transpose": [
        Case("transpose mx", lambda v: v.mx.T),
        Case("map (fun f -> f.shift) (transpose (map affine m))", lambda v: v.m.T),
        Case("map first_of (transpose (map bulky m))", lambda v: v.m.T),
    ],
    "stencil2": [
        Case(f"stencil2 {weigh2(1)} m", lambda v: weighed(v.m, 1, "edge")),
        Case(f"stencil2 ~radius:2 ~edge:Wrap {weigh2(2)} m", lambda v: weighed(v.m, 2, "wrap")),
        Case(
            f"stencil2 ~edge:(Pad 9) {weigh2(1)} (map lnot m)",
            lambda v: weighed(~v.m, 1, "constant", constant_values=9),
        ),
    ],
}
