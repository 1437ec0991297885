"""16-bit floats and the skeletons that work along axes, beside PyTorch, on a CUDA device."""

import statistics
from functools import partial
from pathlib import Path
from typing import Any

import torch
from beside_peers import Workload, check, device_ms, median_times, noise, on_the_gpu, print_table
from client import Kernel

N, SIDE, HEADS, LOGITS = 1 << 29, 512, (32, 4096, 32, 128), (32768, 4096)

INPUTS = f"""
let a, b = map bfloat16 (noise {N} 0), map bfloat16 (noise {N} {N})
let heads, cube = view {HEADS} a, view {SIDE, SIDE, SIDE} (noise {SIDE**3} 0)
let logits, out = view {LOGITS} cube, zeros {LOGITS}
let laplacian at =
  at (-1) 0 0 +. at 1 0 0 +. at 0 (-1) 0 +. at 0 1 0 +. at 0 0 (-1) +. at 0 0 1 -. 6. *. at 0 0 0
{(Path(__file__).parent / "softmax.sarek").read_text()}
"""


def tensor(n: int, salt: int) -> Any:
    return torch.as_tensor(noise(n, salt), device="cuda")


def laplacian(cube: Any) -> Any:
    padded = torch.nn.functional.pad(cube[None], (1,) * 6, "replicate")[0]
    offsets = [(0, 1, 1), (2, 1, 1), (1, 0, 1), (1, 2, 1), (1, 1, 0), (1, 1, 2)]
    return sum(padded[p : p + SIDE, r : r + SIDE, c : c + SIDE] for p, r, c in offsets) - 6 * cube


def workloads(cube: Any) -> list[Workload]:
    a, b = tensor(N, 0).bfloat16(), tensor(N, N).bfloat16()
    permuted = a.view(HEADS).permute(0, 2, 1, 3)
    # Copying half of the cube moves as many bytes as reading all of it.
    half_copy = cube[: SIDE // 2].clone
    return [
        Workload("bfloat16 add", "map2 (+.) a b", {"PyTorch": lambda: a + b}, 0.97, reference=lambda: (a + b).float()),
        Workload("bfloat16 sum", "sum a", {"PyTorch": a.sum}, 0.97, "number", lambda: a.sum().float(), rtol=2**-7),
        Workload(
            "permute (0, 2, 1, 3)",
            "permute (0, 2, 1, 3) heads",
            {"PyTorch": permuted.contiguous, "a copy": a.clone},
            0.97,
            reference=lambda: permuted.contiguous().float(),
        ),
        *(
            Workload(
                f"reduce_axis {axis}",
                f"reduce_axis {axis} (+.) 0. cube",
                {"a flat sum": cube.sum, "a copy": half_copy, "PyTorch": partial(cube.sum, axis)},
                0.9,
                "samples",
                partial(cube.sum, axis),
            )
            for axis in range(3)
        ),
        Workload(
            "7-point stencil3",
            "stencil3 laplacian cube",
            {"a copy": cube.clone},
            0.85,
            "samples",
            partial(laplacian, cube),
            atol=1e-5,
        ),
    ]


def softmax(kernel: Kernel, logits: Any) -> str:
    """One kernel, written with two indices and with one."""
    peer = partial(torch.softmax, logits, 1)
    times: dict[str, list[float]] = {"by_axes": [], "by_flat_index": []}
    for name in [*times] * 3:
        launch = f"run {name} logits out ~grid:{LOGITS[0]}"
        work = Workload(name, f"({launch}; out)", {"PyTorch": peer}, 1.0, "samples", calls=20)
        kernel.run("%%sarek --quiet\nfill out 0.")
        check(kernel, work)
        times[name].append(median_times(kernel, work)[0])
    axes, flat = map(statistics.median, times.values())
    ratio = f"{axes / flat:.3f}× the time (target 1.02×)"
    return f"softmax: m.(r, c) {axes:.4f} ms, flat {flat:.4f} ms, {ratio}; PyTorch {device_ms(peer):.4f} ms"


def main() -> None:
    with on_the_gpu(INPUTS) as kernel:
        cube = tensor(SIDE**3, 0).view(SIDE, SIDE, SIDE)
        print_table(kernel, workloads(cube))
        print(softmax(kernel, cube.view(LOGITS)))


if __name__ == "__main__":
    main()
