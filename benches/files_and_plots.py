"""Loading a 1 GiB .npy file beside NumPy, and plotting 2^28 elements on the selected device.

Each figure is a median of wall-clock times, after a first turn that compiles and fills the page cache. spoc's include
Jupyter's round trip.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from client import Kernel, started

ELEMENTS = 1 << 28
TURNS = 15
PLOTS = ["plot v", "plot (reshape 16384 16384 v)", "Plot.hist v", "Plot.scatter v w", "v"]


def loading(kernel: Kernel, path: Path) -> None:
    np.save(path, np.arange(ELEMENTS, dtype="f4"))
    # Writing it back would take a core from the first turns.
    os.sync()

    def ours() -> float:
        kernel.run("%sarek let loaded = ()")
        return kernel.milliseconds(f'%%sarek --quiet\nlet loaded = load "{path}"')

    def theirs() -> float:
        start = time.perf_counter()
        loaded = np.load(path)
        elapsed = time.perf_counter() - start
        kernel.run(f"%sarek assert (loaded.({ELEMENTS // 3}) = {loaded[ELEMENTS // 3]:.1f})")
        return elapsed * 1e3

    turns = [(ours(), theirs()) for _ in range(TURNS + 1)][1:]
    spoc, numpy = map(statistics.median, zip(*turns, strict=True))
    print(f"load 1 GiB: {spoc:.0f} ms, and {numpy:.0f} ms in NumPy: {numpy / spoc:.2f}× its speed", flush=True)


def plotting(kernel: Kernel) -> None:
    print(kernel.run("%device").shown)
    kernel.run(f"%%sarek --quiet\nlet v, w = random_normal {ELEMENTS}, random_normal {ELEMENTS}")
    for code in PLOTS:
        first, *later = (kernel.milliseconds(f"%%sarek --quiet\n{code}") for _ in range(TURNS + 1))
        print(f"{code:32}{statistics.median(later):8.1f} ms   (first {first:.0f})", flush=True)


def main() -> None:
    with started() as kernel, tempfile.TemporaryDirectory() as folder:
        kernel.settle()
        loading(kernel, Path(folder, "large.npy"))
        plotting(kernel)


if __name__ == "__main__":
    main()
