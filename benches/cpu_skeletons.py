"""The built-in CPU's skeletons beside NumPy and parallel Numba on the same cores. Every result is checked.

Times are wall times for one call, with its allocation. Usage: cpu_skeletons.py [NAME …].
"""

import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba_skeletons as numba
import numpy as np
from client import Kernel, started

N, WIDTH, BINS = 1 << 24, 4096, 256
CALLS, ROUNDS = 4, 5
# It lets the threads of the side before stop spinning.
REST_SECONDS = 0.1
SOFTMAX = """let top = reduce_rows max neg_infinity m in
  let powers = mapi2 (fun r _ x -> exp (x -. top.(r))) m in
  let totals = reduce_rows (+.) 0. powers in
  mapi2 (fun r _ x -> x /. totals.(r)) powers"""
Peer = Callable[[], Any]


def softmax(m: Any) -> Any:
    powers = m - m.max(1, keepdims=True)
    np.exp(powers, out=powers)
    powers /= powers.sum(1, keepdims=True)
    return powers


def workloads(v: Any) -> dict[str, tuple[str, Peer, Peer]]:
    m, generator = v.reshape(-1, WIDTH), np.random.default_rng(1)
    return {
        "sum": ("[| sum v |]", v.sum, lambda: numba.total(v)),
        "scan": ("scan (+.) 0. v", v.cumsum, lambda: numba.scan(v)),
        "filter": ("filter (fun x -> x > 0.5) v", lambda: v[v > 0.5], lambda: numba.above(v, 0.5)),
        "histogram": (
            f"histogram ~bins:{BINS} ~range:(0, 1) v",
            lambda: np.histogram(v, BINS, (0, 1))[0],
            lambda: numba.histogram(v, BINS, 0.0, 1.0),
        ),
        "sort": ("sort v", lambda: np.sort(v), lambda: numba.sort(v)),
        "random": (f"random {N}", lambda: generator.random(N, np.float32), lambda: numba.random(N)),
        "softmax": (SOFTMAX, lambda: softmax(m), lambda: numba.softmax(m)),
    }


def check(name: str, got: Any, v: Any, peers: list[Peer]) -> None:
    for result in [got, *(peer() for peer in peers)]:
        if name == "random":
            assert abs(result.mean() - 0.5) < 1e-3
            assert abs(result.var() - 1 / 12) < 1e-3
        else:
            want = v.cumsum(dtype=float) if name == "scan" else peers[0]()
            np.testing.assert_allclose(result, want, rtol=1e-3 if name in ("sum", "scan", "softmax") else 0)


def compare(kernel: Kernel, folder: Path, name: str, v: Any) -> None:
    code, *peers = workloads(v)[name]
    kernel.run(f'%%sarek --quiet\nsave "result.npy" ({code})')
    check(name, np.load(folder / "result.npy"), v, peers)

    def ours() -> None:
        kernel.run(f"%%sarek --quiet\nfor _ = 1 to {CALLS} do ignore ({code}) done")

    def milliseconds(side: Peer, number: int) -> float:
        time.sleep(REST_SECONDS)
        return timeit.timeit(side, number=number) * 1e3 / CALLS

    rounds = [[milliseconds(ours, 1), *(milliseconds(peer, CALLS) for peer in peers)] for _ in range(ROUNDS)]
    spoc, *theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name:12}" + "".join(f"{own:9.2f}" for own in (spoc, *theirs)) + f"{min(theirs) / spoc:8.2f}×", flush=True)


def main() -> None:
    v = np.random.default_rng(0).random(N, np.float32)
    with tempfile.TemporaryDirectory() as folder, started({"SPOC_DEVICE": "cpu"}, Path(folder)) as kernel:
        np.save(Path(folder, "v.npy"), v)
        kernel.settle()
        kernel.run(f'%%sarek --quiet\nlet v = load "v.npy"\nlet m = view (-1, {WIDTH}) v')
        print(f"{'2^24, ms':12}{'spoc':>9}{'NumPy':>9}{'Numba':>9}{'speed':>9}")
        for name in sys.argv[1:] or workloads(v):
            compare(kernel, Path(folder), name, v)


if __name__ == "__main__":
    main()
