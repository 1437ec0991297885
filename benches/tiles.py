"""Tiles and `matmul` beside cuBLAS, Triton, cuDNN and `torch.compile`, on a CUDA device. Every result is checked.

spoc is timed by `%%bench`, and its peers in the same way: by the device's clock, a call at a time, with its cache
emptied before each. Usage: tiles.py [PART …], with the names in `PARTS`.
"""

import csv
import itertools
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton_kernels
from beside_peers import noise, on_the_gpu
from client import Kernel
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

ROUNDS, REPEATS, SAMPLES = 3, 15, 4096
# A busy GPU slows down as it nears its limit on power, so each timing starts from rest.
REST_SECONDS = 0.1
WAIT_CYCLES = 500_000
KERNELS = (Path(__file__).parent / "tiles.sarek").read_text()
INPUTS = f"""{KERNELS}
let signed n salt = map (fun x -> 2. *. x -. 1.) (noise n salt)
let sampled v = let step = length v / {SAMPLES} lor 1 in init (length v / step) (fun i -> float v.(i * step))
"""
# Rows, depth and columns.
LAYERS = {
    "GPT-2, queries, keys and values": (8192, 768, 2304),
    "GPT-2, up": (8192, 768, 3072),
    "GPT-2, down": (8192, 3072, 768),
    "GPT-2, logits": (2048, 768, 50257),
    "BERT large, up": (1000, 1024, 4096),
    "ViT, projection": (6304, 768, 768),
    "Llama 7B, projection": (2048, 4096, 4096),
    "Llama 7B, up": (4096, 4096, 11008),
    "Llama 7B, down": (4096, 11008, 4096),
    "Llama 7B, projection, one token": (1, 4096, 4096),
    "Llama 7B, up, one token": (1, 4096, 11008),
    "Llama 7B, down, 16 tokens": (16, 11008, 4096),
}
Peer = Callable[[], Any]


def peer_ms(peer: Peer) -> float:
    ballast, times = torch.empty(256 << 20, dtype=torch.uint8, device="cuda"), []
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    time.sleep(REST_SECONDS)
    for _ in range(1 + REPEATS):
        # The wait gives Python the time to queue the whole call before the GPU is idle.
        torch.cuda._sleep(WAIT_CYCLES)
        ballast.zero_()
        start.record()
        peer()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(statistics.median(times[1:]))


@dataclass
class Bench:
    kernel: Kernel
    folder: Path

    def define(self, dtype: str, **shapes: tuple[int, ...]) -> list[Any]:
        """Gives spoc and PyTorch the same vectors."""
        tensors = []
        for (name, shape), salt in zip(shapes.items(), itertools.count(0, 1 << 27)):
            n, sizes = math.prod(shape), ", ".join(map(str, shape))
            self.kernel.run(f"%%sarek --quiet\nlet {name} = view ({sizes}) (map {dtype} (signed {n} {salt}))")
            tensors.append(
                (2 * torch.as_tensor(noise(n, salt), device="cuda") - 1).to(getattr(torch, dtype)).view(shape)
            )
        return tensors

    def check(self, case: str, want: Any) -> None:
        got = self.kernel.run(
            f"%%sarek --quiet\nlet result = ({case})\nprint (sampled result)\nlet result = ()"
        ).stream()
        step, tolerance = want.numel() // SAMPLES | 1, 1e-5 if want.dtype == torch.float32 else 1e-2
        wanted = want.flatten()[::step][: want.numel() // step].float().cpu().numpy()
        error = np.linalg.norm(np.array(got.split(), float) - wanted) / np.linalg.norm(wanted)
        assert error < tolerance, f"{case} is wrong by {error}"

    def milliseconds(self, case: str) -> float:
        time.sleep(REST_SECONDS)
        self.kernel.run(f'%%bench --csv "{self.folder}/times.csv"\n({case})')
        return float(next(csv.DictReader((self.folder / "times.csv").read_text().splitlines()))["median_ms"])

    def compare(self, name: str, case: str, peers: dict[str, Peer], flops: float = 0, want: Any = None) -> float:
        """Prints a row of the table, and gives spoc's speed beside the first peer."""
        self.check(case, next(iter(peers.values()))() if want is None else want)
        timers = [partial(self.milliseconds, case), *(partial(peer_ms, own) for own in peers.values())]
        ours, *theirs = map(
            statistics.median, zip(*([timer() for timer in timers] for _ in range(ROUNDS)), strict=True)
        )
        rate = f"{flops / ours / 1e9:4.0f} TFLOP/s" if flops else ""
        others = "".join(f"   {own / ours:.3f}× {peer} ({own:.4f})" for peer, own in zip(peers, theirs, strict=True))
        print(f"{name:50}{ours:8.4f} ms {rate:12}{others}", flush=True)
        return float(theirs[0] / ours)


@contextmanager
def bench_on(generation: str | None = None) -> Iterator[Bench]:
    env = {"SPOC_TEST_GPU": generation} if generation else {}
    with tempfile.TemporaryDirectory() as folder, on_the_gpu(INPUTS, env) as kernel:
        yield Bench(kernel, Path(folder))


PRODUCT = "run product a b c ~over:c ~tile:(128, 256); c"


def products(bench: Bench, path: str = "") -> None:
    for side in (4096, 8192):
        a, b, _ = bench.define("bfloat16", a=(side, side), b=(side, side), c=(side, side))
        peers: dict[str, Peer] = {"cuBLAS": partial(torch.mm, a, b)}
        peers |= {} if path else {"Triton": triton_kernels.product(a, b)}
        bench.compare(f"the product{path}, {side}³", PRODUCT, peers, 2 * side**3)


def older_path(_: Bench) -> None:
    with bench_on("ampere") as bench:
        products(bench, " by mma.sync")


def with_gelu(a: Any, b: Any, bias: Any) -> Any:
    return functional.gelu(torch.addmm(bias, a, b))


def layers(bench: Bench, fuses: bool = False) -> None:
    speeds = []
    for name, (rows, depth, columns) in LAYERS.items():
        a, b, bias = bench.define("bfloat16", a=(rows, depth), b=(depth, columns), bias=(columns,))
        case, peers = "matmul a b", {"cuBLAS": partial(torch.mm, a, b)}
        if fuses:
            torch.compiler.reset()
            case = "mapi2 (fun _ c x -> bfloat16 (gelu (float x +. float bias.(c)))) (matmul a b)"
            peers = {"torch.compile": partial(torch.compile(with_gelu, dynamic=False), a, b, bias)}
        speeds.append(bench.compare(f"  {name}, {rows}×{depth}×{columns}", case, {**peers}, 2 * rows * depth * columns))
    print(
        f"matmul{' with bias and GELU' * fuses}, geometric mean: {statistics.geometric_mean(speeds):.3f}× {[*peers][0]}"
    )


def single_precision(bench: Bench) -> None:
    a, b = bench.define("float32", a=(4096, 4096), b=(4096, 4096))
    bench.compare("matmul, float32, 4096³", "matmul a b", {"cuBLAS": partial(torch.mm, a, b)}, 2 * 4096**3)


def by_cudnn(q: Any, k: Any, v: Any, is_causal: bool) -> Any:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)


def attention(bench: Bench) -> None:
    shape = (4, 16, 4096, 128)
    q, k, v, _ = bench.define("bfloat16", q=shape, k=shape, v=shape, out=shape)
    for is_causal in (False, True):
        peers: dict[str, Peer] = {
            "Triton": triton_kernels.attention(q, k, v, is_causal),
            "cuDNN": partial(by_cudnn, q, k, v, is_causal),
        }
        torch.testing.assert_close(peers["Triton"](), want := peers["cuDNN"](), atol=1e-2, rtol=1e-2)
        case = f"run attention {str(is_causal).lower()} q k v out ~over:out ~tile:(128, 128); out"
        flops = 4 * math.prod(shape) * shape[2] / (1 + is_causal)
        bench.compare(f"{'causal ' * is_causal}attention, 4×16×4096×128", case, peers, flops, want)


def rows(bench: Bench) -> None:
    shape = (32768, 4096)
    m, _, gain, bias = bench.define("float32", m=shape, out=shape, gain=shape[1:], bias=shape[1:])
    cases: dict[str, Peer] = {
        "softmax m": partial(torch.softmax, m, 1),
        "layer_norm m gain bias": partial(functional.layer_norm, m, shape[1:], gain, bias),
    }
    for call, peer in cases.items():
        case = f"run {call} out ~over:m ~tile:(1, 4096); out"
        bench.compare(f"{call.split()[0]}, 32768×4096", case, {"a copy": m.clone, "PyTorch": peer}, want=peer())


def edits(bench: Bench) -> None:
    """Each edit scales the result by a new factor, so neither side has it in a cache."""
    a, b, _ = bench.define("bfloat16", a=(4096, 4096), b=(4096, 4096), c=(4096, 4096))
    source, ours, theirs = KERNELS[: KERNELS.index("\n\n")], [], []
    for factor in range(2, 7):
        edited = source.replace("Tile.map bfloat16", f"Tile.map (fun x -> bfloat16 (x *. {factor}.))")
        ours.append(bench.kernel.milliseconds(f"%%sarek --quiet\n{edited}\nignore ({PRODUCT})"))
        began = time.perf_counter()
        want = triton_kernels.product(a, b, float(factor))()
        torch.cuda.synchronize()
        theirs.append((time.perf_counter() - began) * 1e3)
        bench.check("c", want)
    spoc, triton = statistics.median(ours), statistics.median(theirs)
    print(f"from an edit to its result: {spoc:.0f} ms, {triton / spoc:.2f}× sooner than Triton ({triton:.0f})")


PARTS: dict[str, Callable[[Bench], None]] = {
    "products": products,
    "layers": layers,
    "fused": partial(layers, fuses=True),
    "float32": single_precision,
    "attention": attention,
    "mma": older_path,
    "rows": rows,
    "edits": edits,
}

if __name__ == "__main__":
    with bench_on() as first:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](first)
