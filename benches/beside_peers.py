"""Times an expression in Sarek beside its peers on a CUDA device, and compares their results.

"Device" is the time between events around a call's kernels. "Wall" is the host's time for a call and a wait, with any
scalar result fetched.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from client import Kernel, started

CALLS, ROUNDS, SAMPLE_STEP = 20, 5, 65_537

PRELUDE = f"""%%sarek --quiet
let noise n salt = init n (fun i ->
  let mix h by = (h lxor (h lsr 15)) * by in
  float (mix (mix ((i + salt) * 0x9E37_79B9) 0x7FEB_352D) 0x846C_A68B lsr 8) /. 16777216.)
let checksum v = reduce (+) 0L (mapi (fun i x -> int64 (bits_of_float (float x)) * int64 (i mod 1021 + 1)) v)
let samples v = init ((length v - 1) / {SAMPLE_STEP} + 1) (fun i -> v.(i * {SAMPLE_STEP}))
let imaginary_samples v = map (fun (z : complex32) -> z.im) (samples v)
"""


def noise(n: int, salt: int) -> Any:
    """The same numbers as the prelude's `noise`."""
    mixed = (cp.arange(n, dtype=cp.uint32) + cp.uint32(salt)) * cp.uint32(0x9E3779B9)
    for by in (0x7FEB352D, 0x846CA68B):
        mixed = (mixed ^ (mixed >> 15)) * cp.uint32(by)
    return (mixed >> 8).astype(cp.float32) / cp.float32(1 << 24)


def checksum(values: Any) -> int:
    bits = cp.asarray(values).ravel().astype(cp.float32).view(cp.int32).astype(cp.int64)
    return int((bits * (cp.arange(bits.size) % 1021 + 1)).sum())


def samples(values: Any) -> Any:
    return cp.asarray(values).ravel()[::SAMPLE_STEP].get()


@dataclass
class Workload:
    name: str
    sarek: str
    # The first is the one that the target is a share of.
    peers: dict[str, Callable[[], Any]]
    target: float
    # How results are compared: by every bit, by samples to a tolerance, or as one number.
    result: str = "bits"
    # What the result should be, if not the first peer's.
    reference: Callable[[], Any] | None = None
    rtol: float = 2e-5
    atol: float = 0.0
    calls: int = 5 * CALLS


def fetch(result: Any) -> None:
    """Waits, and brings a sum or a count to the host."""
    last = result[-1] if isinstance(result, tuple) else result
    if last.ndim == 0 or last.shape == (1,):
        last.item()
    else:
        cp.cuda.Stream.null.synchronize()


def wall_ms(peer: Callable[[], Any], calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        fetch(peer())
    return (time.perf_counter() - began) * 1e3 / calls


def device_ms(peer: Callable[[], Any]) -> float:
    start, end = cp.cuda.Event(), cp.cuda.Event()
    total = 0.0
    for _ in range(CALLS):
        start.record()
        peer()
        end.record()
        end.synchronize()
        total += cp.cuda.get_elapsed_time(start, end)
    return total / CALLS


def repeated(work: Workload, calls: int) -> str:
    return f"for _ = 1 to {calls} do ignore ({work.sarek}); flush () done"


def our_times(kernel: Kernel, work: Workload, calls: int) -> tuple[float, float]:
    """The difference of two loops leaves out what a cell costs."""
    device = sum(bar.milliseconds for bar in kernel.run(f"%%sarek\n{repeated(work, CALLS)}").kernels) / CALLS
    few, many = (kernel.milliseconds(f"%%sarek --quiet\n{repeated(work, count)}") for count in (2, 2 + calls))
    return device, (many - few) / calls


def check(kernel: Kernel, work: Workload) -> None:
    want = (work.reference or next(iter(work.peers.values())))()
    digest = {"bits": "checksum", "samples": "samples", "complex samples": "imaginary_samples", "number": ""}[
        work.result
    ]
    want = want.imag if work.result == "complex samples" else want
    # The name stores the result. Otherwise it would fuse with the digest, into kernels other than those that are timed.
    cell = f"%%sarek --quiet\nlet result = {work.sarek}\nprint ({digest} result)\nlet result = ()"
    got = kernel.run(cell).stream().split()
    if work.result == "bits":
        np.testing.assert_equal(int(got[0]), checksum(want), work.name)
    else:
        np.testing.assert_allclose(
            np.array(got, float), samples(want), rtol=work.rtol, atol=work.atol, err_msg=work.name
        )


@contextmanager
def on_the_gpu(inputs: str, env: dict[str, str] | None = None) -> Iterator[Kernel]:
    """A kernel that has run `inputs`. It and PyTorch's compiler start with empty caches."""
    with tempfile.TemporaryDirectory() as folder:
        for cache in ("SPOC_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            os.environ[cache] = str(Path(folder, cache))
        with started(env={"SPOC_DEVICE": "cuda", **(env or {})}) as kernel:
            kernel.run(PRELUDE + inputs)
            print(kernel.run("%device").shown)
            yield kernel


def median_times(kernel: Kernel, work: Workload) -> tuple[float, float]:
    device, wall = zip(*(our_times(kernel, work, work.calls) for _ in range(ROUNDS)), strict=True)
    return statistics.median(device), statistics.median(wall)


def print_table(kernel: Kernel, workloads: list[Workload]) -> None:
    print(f"{'':26}{'':15}{'device ms':>10}{'speed':>8}{'wall ms':>10}{'speed':>8}{'target':>8}")
    for work in workloads:
        check(kernel, work)
        device, wall = median_times(kernel, work)
        print(f"{work.name:26}{'spoc':15}{device:10.4f}{'':8}{wall:10.4f}")
        for number, (name, peer) in enumerate(work.peers.items()):
            fetch(peer())
            theirs = [(device_ms(peer), wall_ms(peer, work.calls // 5)) for _ in range(ROUNDS)]
            their_device, their_wall = map(statistics.median, zip(*theirs, strict=True))
            speeds = f"{their_device:10.4f}{their_device / device:7.3f}×{their_wall:10.4f}{their_wall / wall:7.3f}×"
            print(f"{'':26}{name:15}{speeds}{f'{work.target:7.2f}×' if number == 0 else ''}", flush=True)
