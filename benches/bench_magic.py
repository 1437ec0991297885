"""`%%bench` beside CuPy's events, on the same CUDA source. Both empty the cache before each launch."""

import csv
import statistics
import tempfile
from pathlib import Path
from typing import Any

import cupy as cp
from client import started

SOURCE = """
extern "C" __global__ void blend(const float* a, float* b, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = a[i];
    for (int round = 0; round < rounds; round++) x = x * 0.5f + 1.0f;
    b[i] = x;
}
"""
POWERS, ROUNDS, REPEATS = range(20, 29, 2), (1, 500), 100


def by_events(blend: Any, n: int, rounds: int) -> float:
    a, b, ballast = cp.random.random(n, cp.float32), cp.zeros(n, cp.float32), cp.empty(256 << 20, cp.uint8)
    start, end, times = cp.cuda.Event(), cp.cuda.Event(), []
    for _ in range(REPEATS):
        ballast.data.memset_async(0, ballast.size)
        start.record()
        blend((n // 256,), (256,), (a, b, cp.int32(rounds)))
        end.record()
        end.synchronize()
        times.append(float(cp.cuda.get_elapsed_time(start, end)))
    return statistics.median(times)


def main() -> None:
    blend = cp.RawKernel(SOURCE, "blend")
    with tempfile.TemporaryDirectory() as folder, started(env={"SPOC_DEVICE": "cuda"}, cwd=Path(folder)) as kernel:
        kernel.run(f"%%cuda\n{SOURCE}")
        sweeps = f"--sweep n={','.join(f'2^{power}' for power in POWERS)} --sweep rounds={','.join(map(str, ROUNDS))}"
        kernel.run(f"%%bench {sweeps} --csv times.csv\nlet a, b = random n, zeros n\nrun blend a b rounds")
        print(f"{'n':>10}{'rounds':>8}{'%%bench ms':>12}{'CuPy ms':>10}{'ratio':>8}")
        for row in csv.DictReader(Path(folder, "times.csv").read_text().splitlines()):
            ours, theirs = float(row["median_ms"]), by_events(blend, int(row["n"]), int(row["rounds"]))
            print(f"{row['n']:>10}{row['rounds']:>8}{ours:12.4f}{theirs:10.4f}{ours / theirs:8.3f}")


if __name__ == "__main__":
    main()
