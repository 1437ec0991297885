"""The programs of cluster.sarek in mpi4py and NumPy.

Usage: mpirun -n RANKS python cluster_peers.py NAME ROWS WIDTH STEPS ROUNDS.

Each rank has ROWS rows. For each round it prints a checksum and the seconds.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

MPI = importlib.import_module("mpi4py.MPI")
WORLD = MPI.COMM_WORLD
K = 16


def total(own: Any) -> Any:
    own = np.array(own)
    WORLD.Allreduce(MPI.IN_PLACE, own)
    return own


def timed(step: Callable[[], None], steps: int) -> float:
    WORLD.Barrier()
    started = MPI.Wtime()
    for _ in range(steps):
        step()
    WORLD.Barrier()
    return float(MPI.Wtime() - started)


def padded_pattern(rows: int, width: int) -> Any:
    r, c = np.ogrid[WORLD.rank * rows : (WORLD.rank + 1) * rows, :width]
    return np.pad(((r * 7 + c * 3) % 11).astype("f4"), 1)


def add_neighbours(padded: Any, out: Any) -> None:
    up, down = (rank if 0 <= rank < WORLD.size else MPI.PROC_NULL for rank in (WORLD.rank - 1, WORLD.rank + 1))
    WORLD.Sendrecv(padded[1], up, recvbuf=padded[-1], source=down)
    WORLD.Sendrecv(padded[-2], down, recvbuf=padded[0], source=up)
    np.add(padded[:-2, 1:-1], padded[2:, 1:-1], out=out)
    out += padded[1:-1, :-2]
    out += padded[1:-1, 2:]


def squares(values: Any) -> float:
    return float(total(np.square(values, dtype="f8").sum()))


def stencil(rows: int, width: int, steps: int) -> tuple[float, float]:
    padded, around = padded_pattern(rows, width), np.empty((rows, width), "f4")
    u = padded[1:-1, 1:-1]

    def step() -> None:
        add_neighbours(padded, around)
        np.add(around, u, out=around)
        np.multiply(around, np.float32(0.2), out=u)

    seconds = timed(step, steps)
    return squares(u), seconds


def gradient(rows: int, width: int, steps: int) -> tuple[float, float]:
    padded = padded_pattern(rows, width)
    p = padded[1:-1, 1:-1]
    x, r, q, scratch = np.zeros_like(p), p.copy(), np.empty_like(p), np.empty_like(p)
    size = total(np.vdot(r, r))

    def step() -> None:
        nonlocal size
        add_neighbours(padded, q)
        np.subtract(np.multiply(p, 4, out=scratch), q, out=q)
        stride = size / total(np.einsum("ij,ij->i", p, q).sum())
        np.add(x, np.multiply(p, stride, out=scratch), out=x)
        np.subtract(r, np.multiply(q, stride, out=scratch), out=r)
        before, size = size, total(np.vdot(r, r))
        assert size > 1e-20
        np.add(r, np.multiply(p, size / before, out=scratch), out=p)

    seconds = timed(step, steps)
    return squares(x), seconds


def means(rows: int, width: int, steps: int) -> tuple[float, float]:
    numbers = np.arange(rows * width) + WORLD.rank * rows * width
    xs, ys = ((numbers * factor % 10007 / 10007).astype("f4") for factor in (7919, 4567))
    points = np.stack([xs, ys, np.ones_like(xs)], axis=1)
    centres = ((np.array([np.arange(K) % 4, np.arange(K) // 4]) + 0.3) / 4).astype("f4")
    distances = np.empty((len(xs), K), "f4")

    def step() -> None:
        # A point's own square is the same for every centre, so one product finds the nearest.
        np.matmul(points, np.vstack([-2 * centres, np.square(centres).sum(axis=0)]), out=distances)
        nearest = distances.argmin(axis=1)
        sums = total([np.bincount(nearest, weights, K) for weights in (xs, ys, None)])
        centres[:] = sums[:2] / sums[2]

    seconds = timed(step, steps)
    return float(np.square(centres).sum()), seconds


if __name__ == "__main__":
    rows, width, steps, rounds = map(int, sys.argv[2:])
    for _ in range(rounds):
        result = {"stencil": stencil, "gradient": gradient, "means": means}[sys.argv[1]](rows, width, steps)
        if WORLD.rank == 0:
            print(*result)
