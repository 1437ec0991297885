"""The skeletons beside CUB, PyTorch and CuPy, on a CUDA device. It needs nvcc, for CUB."""

import ctypes
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cupy as cp
import torch
from beside_peers import Workload, noise, on_the_gpu, print_table, wall_ms
from client import Kernel

N, SIDE = 1 << 28, 1 << 14

INPUTS = f"""
let a, b = noise {N} 0, noise {N} {N}
let m, quarter, small = reshape {SIDE} {SIDE} a, sub a 0 {N // 4}, copy (sub a 0 1000)
let blur at = (at (-1) (-1) +. at (-1) 0 +. at (-1) 1 +.
  at 0 (-1) +. at 0 0 +. at 0 1 +. at 1 (-1) +. at 1 0 +. at 1 1) *. 0.125
"""


def workloads(cub: ctypes.CDLL) -> list[Workload]:
    a, b = noise(N, 0), noise(N, N)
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
        Workload("sum of 1,000", "sum small", {"CuPy": small.sum, "PyTorch": ta[:1000].sum}, 1.0, "number", calls=5000),
    ]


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


def built_cub() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).parent / "kernels/cub.cu", Path(folder, "cub.so")
        command = ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC", str(source), "-o", str(library)]
        subprocess.run(command, check=True)
        return ctypes.CDLL(str(library))


def main() -> None:
    with on_the_gpu(INPUTS) as kernel:
        all_work = workloads(built_cub())
        print(*(first_calls(kernel, work) for work in all_work if "torch.compile" in work.peers))
        print_table(kernel, all_work)
        print(overlap(kernel))


if __name__ == "__main__":
    main()
