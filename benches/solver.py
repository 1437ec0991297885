"""Loops that are replayed: conjugate gradient that tests its residual at each step, and a tiny launch.

It uses the device that `SPOC_DEVICE` selects. The peers are CuPy and a CUDA graph on CUDA, and SciPy elsewhere. A time
is the wall time of whole solves over their steps, so spoc's includes its cell, and the trips that it interprets and
records.
"""

import importlib
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from client import Kernel, started

SIDES, STEPS, CHECKED_STEPS, LAUNCHES, ROUNDS = (256, 2048), 500, 100, 10_000, 5
# The steps that a solve needs grow with the side. A GPU makes them all, in as many solves as make up this many.
STEPS_ON_CUDA = 4096
Solver = Callable[[], float]


def with_arrays(arrays: Any, sparse: Any, side: int, steps: int, ty: str = "f4") -> Solver:
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    matrix = sparse.csr_matrix(scipy.sparse.kronsum(line, line, format="csr").astype(ty))

    def solve() -> float:
        x, r, p = (arrays.full(side * side, start, ty) for start in (0, 1, 1))
        size, done = r @ r, 0
        while size > 1e-20 and done < steps:
            q = matrix @ p
            stride = size / (p @ q)
            x += stride * p
            r -= stride * q
            before, size, done = size, r @ r, done + 1
            p = r + size / before * p
        return float(size)

    return solve


def peers(kernel: Kernel, side: int, steps: int) -> dict[str, Solver]:
    if kernel.selected_kind() != "cuda":
        return {"SciPy": with_arrays(np, scipy.sparse, side, steps)}
    cupy, sparse, graph = map(importlib.import_module, ("cupy", "cupyx.scipy.sparse", "solver_graph"))
    return {"CuPy": with_arrays(cupy, sparse, side, steps), "a CUDA graph": graph.solver(side, steps)}


def solvers(kernel: Kernel, side: int, steps: int, solves: int = 1) -> dict[str, Solver]:
    def repeated(solve: Solver) -> Solver:
        return lambda: max(solve() for _ in range(solves))

    cell = f"%%sarek --quiet\nfor _ = 1 to {solves} do print (solve (make ({side}, {side}) 1.) {steps}) done"
    theirs = {name: repeated(solve) for name, solve in peers(kernel, side, steps).items()}
    return {"spoc": lambda: max(map(float, kernel.run(cell).stream().split())), **theirs}


def microseconds(sides: dict[str, Callable[[], object]], count: int) -> dict[str, float]:
    """The first round compiles, and is left out."""
    rounds = [[timeit.timeit(side, number=1) for side in sides.values()] for _ in range(1 + ROUNDS)]
    return {name: statistics.median(own) * 1e6 / count for name, *own in zip(sides, *rounds[1:], strict=True)}


def main() -> None:
    with started() as kernel:
        kernel.settle()
        kernel.run(f"%%sarek --quiet\n{Path(__file__).with_suffix('.sarek').read_text()}")
        print(kernel.run("%device").shown)
        for side in SIDES:
            exact = with_arrays(np, scipy.sparse, side, CHECKED_STEPS, "f8")()
            for name, solve in solvers(kernel, side, CHECKED_STEPS).items():
                # BLAS on a processor adds millions of float32s one by one, which costs it most of its digits.
                np.testing.assert_allclose(solve(), exact, rtol=0.5 if name == "SciPy" else 0.02, err_msg=name)
            steps, total = (2 * side, STEPS_ON_CUDA) if kernel.selected_kind() == "cuda" else (STEPS, STEPS)
            times = microseconds({**solvers(kernel, side, steps, total // steps)}, total)
            for name, time in times.items():
                print(
                    f"conjugate gradient, {side}², {name:14}{time:10.1f} µs a step{time / times['spoc']:8.2f}×",
                    flush=True,
                )

        loop = partial(kernel.run, f"%%sarek --quiet\nfor _ = 1 to {LAUNCHES} do run tiny counts done")
        print(f"a tiny launch in a loop of {LAUNCHES}: {microseconds({'spoc': loop}, LAUNCHES)['spoc']:.2f} µs")
        assert float(kernel.run("%%sarek --quiet\nprint (minimum counts)").stream()) == (1 + ROUNDS) * LAUNCHES


if __name__ == "__main__":
    main()
