"""The skeletons beside CUB, PyTorch and CuPy, on a CUDA device. It needs nvcc, for CUB.

Every side computes the same inputs, and its results are compared with the first peer's. "Device" is the time between
events around a call's kernels. "Wall" is the host's time for a call and a wait, with any scalar result fetched.
"""

import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = tempfile.TemporaryDirectory()
for cache in ("SPOC_CACHE_DIR", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
    os.environ[cache] = str(Path(FOLDER.name, cache))

import cupy as cp  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from client import Kernel, started  # noqa: E402

N, SIDE, CALLS, ROUNDS, SAMPLE_STEP = 1 << 28, 1 << 14, 20, 5, 65_537

INPUTS = f"""%%sarek --quiet
let noise salt = init {N} (fun i ->
  let mix h by = (h lxor (h lsr 15)) * by in
  float (mix (mix ((i + salt) * 0x9E37_79B9) 0x7FEB_352D) 0x846C_A68B lsr 8) /. 16777216.)
let a, b = noise 0, noise {N}
let m, quarter, small = reshape {SIDE} {SIDE} a, sub a 0 {N // 4}, copy (sub a 0 1000)
let blur at = (at (-1) (-1) +. at (-1) 0 +. at (-1) 1 +.
  at 0 (-1) +. at 0 0 +. at 0 1 +. at 1 (-1) +. at 1 0 +. at 1 1) *. 0.125
let checksum v = sum (mapi (fun i x -> int64 (bits_of_float (float x)) * int64 (i mod 1021 + 1)) v)
let samples v = init ((length v - 1) / {SAMPLE_STEP} + 1) (fun i -> v.(i * {SAMPLE_STEP}))
"""


def noise(salt: int) -> Any:
    mixed = (cp.arange(N, dtype=cp.uint32) + cp.uint32(salt)) * cp.uint32(0x9E3779B9)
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


def workloads(cub: ctypes.CDLL) -> list[Workload]:
    a, b = noise(0), noise(N)
    out, room, count = cp.empty_like(a), cp.empty(1 << 30, cp.uint8), cp.empty(1, cp.int32)
    ta, tb = torch.as_tensor(a, device="cuda"), torch.as_tensor(b, device="cuda")
    small, square = a[:1000].copy(), ta.view(SIDE, SIDE)

    def by_cub(name: str, n: int = N) -> Any:
        pointers = [ctypes.c_void_p(array.data.ptr) for array in (room, a, out, count)]
        if status := getattr(cub, name)(pointers[0], ctypes.c_size_t(room.size), *pointers[1:], n):
            raise RuntimeError(f"CUB's {name} failed with {status}")
        return out[:n]

    def blurred() -> Any:
        padded = cp.pad(a.reshape(SIDE, SIDE), 1, "edge")
        return sum(padded[r : r + SIDE, c : c + SIDE] for r in range(3) for c in range(3)) * 0.125

    compiled = torch.compile(lambda x, y: ((x - y) ** 2).sum())
    return [
        Workload("map2 add", "map2 (+.) a b", {"PyTorch": lambda: ta + tb, "CuPy": lambda: a + b}, 0.99),
        Workload("sum", "sum a", {"CUB": lambda: by_cub("sum")[0], "PyTorch": ta.sum, "CuPy": a.sum}, 0.98, "number"),
        Workload(
            "sum of (a − b)²",
            "sum (map2 (fun x y -> (x -. y) ** 2.) a b)",
            {
                "torch.compile": lambda: compiled(ta, tb),
                "PyTorch": lambda: ((ta - tb) ** 2).sum(),
                "CuPy": lambda: ((a - b) ** 2).sum(),
            },
            1.0,
            "number",
        ),
        Workload(
            "scan",
            "scan (+.) 0. a",
            {"CUB": lambda: by_cub("scan"), "PyTorch": lambda: ta.cumsum(0), "CuPy": a.cumsum},
            0.92,
            "samples",
            lambda: a.cumsum(dtype=cp.float64),
        ),
        Workload(
            "filter, half kept",
            "filter (fun x -> x > 0.5) a",
            {"CUB": lambda: (by_cub("filter"), count), "PyTorch": lambda: ta[ta > 0.5], "CuPy": lambda: a[a > 0.5]},
            0.92,
            reference=lambda: a[a > 0.5],
        ),
        Workload(
            "histogram, 256 bins",
            "histogram ~bins:256 ~range:(0., 1.) a",
            {
                "CUB": lambda: by_cub("histogram")[:256].view(cp.int32),
                "PyTorch": lambda: torch.histc(ta, 256, 0, 1),
                "CuPy": lambda: cp.histogram(a, 256, (0, 1))[0],
            },
            0.92,
        ),
        Workload(
            "sort, 2^26",
            "sort quarter",
            {
                "CuPy": lambda: cp.sort(a[: N // 4]),
                "CUB": lambda: by_cub("sort", N // 4),
                "PyTorch": lambda: ta[: N // 4].sort()[0],
            },
            1.0,
        ),
        Workload(
            "transpose",
            "transpose m",
            {"a copy": ta.clone, "PyTorch": square.t().contiguous},
            0.85,
            reference=square.t().contiguous,
        ),
        Workload("3×3 stencil", "stencil2 blur m", {"a copy": ta.clone}, 0.85, "samples", blurred),
        Workload("sum of 1,000", "sum small", {"CuPy": small.sum, "PyTorch": ta[:1000].sum}, 1.0, "number"),
    ]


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
    digest = {"bits": "checksum", "samples": "samples", "number": ""}[work.result]
    got = kernel.run(f"%%sarek --quiet\nprint ({digest} ({work.sarek}))").stream().split()
    if work.result == "bits":
        np.testing.assert_equal(int(got[0]), checksum(want), work.name)
    else:
        np.testing.assert_allclose(np.array(got, float), samples(want), rtol=2e-5, err_msg=work.name)


def first_calls(kernel: Kernel, work: Workload) -> str:
    ours, theirs = kernel.milliseconds(f"%%sarek --quiet\n{work.sarek}"), wall_ms(work.peers["torch.compile"], 1)
    return f"first call of {work.name}: spoc {ours:.0f} ms, torch.compile {theirs:.0f} ms, {theirs / ours:.1f}× sooner"


def overlap(kernel: Kernel) -> str:
    """A kernel that keeps the GPU busy, and an upload for another, on one queue and then on two."""
    busy = "run (kern v -> let mutable x = v.(0) in for _ = 1 to 5_000_000 do x := x *. x +. 0.1 done; v.(1) <- x) slow"
    kernel.run(f"%%sarek --quiet\nlet slow, sent = zeros 2, zeros {N}")
    times = {}
    for queue in (0, 1) * 3:
        kernel.run("%%sarek --quiet\nsent.(0) <- 1.")
        times[queue] = kernel.milliseconds(f"%%sarek --quiet\n{busy}\nfill (sub sent 0 1) 2. ~queue:{queue}")
    alone = kernel.milliseconds(f"%%sarek --quiet\n{busy}")
    return (
        f"a kernel: {alone:.1f} ms; with a 1 GiB upload on its queue: {times[0]:.1f} ms; on another: {times[1]:.1f} ms"
    )


def main() -> None:
    library = Path(FOLDER.name, "cub.so")
    source = Path(__file__).parent / "kernels/cub.cu"
    subprocess.run(["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC", source, "-o", library], check=True)
    all_work = workloads(ctypes.CDLL(str(library)))
    with started(env={"SPOC_DEVICE": "cuda"}) as kernel:
        kernel.run(INPUTS)
        print(kernel.run("%device").shown)
        print(*(first_calls(kernel, work) for work in all_work if "torch.compile" in work.peers))
        print(f"{'':22}{'':15}{'device ms':>10}{'speed':>8}{'wall ms':>10}{'speed':>8}{'target':>8}")
        for work in all_work:
            check(kernel, work)
            calls = 5000 if "1,000" in work.name else 5 * CALLS
            ours = [our_times(kernel, work, calls) for _ in range(ROUNDS)]
            device, wall = map(statistics.median, zip(*ours, strict=True))
            print(f"{work.name:22}{'spoc':15}{device:10.4f}{'':8}{wall:10.4f}")
            for number, (name, peer) in enumerate(work.peers.items()):
                fetch(peer())
                theirs = [(device_ms(peer), wall_ms(peer, calls // 5)) for _ in range(ROUNDS)]
                their_device, their_wall = map(statistics.median, zip(*theirs, strict=True))
                speeds = f"{their_device:10.4f}{their_device / device:7.3f}×{their_wall:10.4f}{their_wall / wall:7.3f}×"
                print(f"{'':22}{name:15}{speeds}{f'{work.target:7.2f}×' if number == 0 else ''}", flush=True)
        print(overlap(kernel))


if __name__ == "__main__":
    main()
