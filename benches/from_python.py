"""What it costs to call Sarek from Python on a CUDA device, beside CuPy and Triton.

Run it with a Python that has the wheel, PyTorch, CuPy and Triton.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import cupy as cp
import spoc
import torch
import triton
import triton.language as tl

CALLS, ROUNDS, SIZE = 10_000, 7, 256
ADD = "kern k v -> let i = global_thread_id in if i < length v then v.(i) <- v.(i) +. k"
RAW_ADD = """extern "C" __global__ void add(float k, float* v, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) v[i] += k;
}"""
IMPORT = "import time; start = time.perf_counter(); import spoc; print(time.perf_counter() - start)"


@triton.jit  # type: ignore[untyped-decorator]
def triton_add(k: tl.tensor, v: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(v + i, tl.load(v + i, i < n) + k, i < n)


def microseconds(call: Callable[[], object], around: Callable[[], AbstractContextManager[None]], calls: int) -> float:
    """The median of the rounds, each of which ends when the device has finished."""
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        with around():
            for _ in range(calls):
                call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times)


def tiny_calls() -> None:
    tensor, array = torch.zeros(SIZE, device="cuda"), cp.zeros(SIZE, cp.float32)
    add, raw_add, one, size = spoc.sarek(ADD), cp.RawKernel(RAW_ADD, "add"), cp.float32(1), cp.int32(SIZE)
    cases: dict[str, tuple[Any, Callable[[], object], Callable[[], AbstractContextManager[None]]]] = {
        "CuPy's RawKernel": (array, lambda: raw_add((1,), (SIZE,), (one, array, size)), nullcontext),
        "Triton": (tensor, lambda: triton_add[(1,)](1.0, tensor, SIZE, BLOCK=SIZE), nullcontext),
        "Sarek on a tensor, queued": (tensor, lambda: add(1.0, tensor), spoc.queued),
        "Sarek on a tensor": (tensor, lambda: add(1.0, tensor), nullcontext),
        "Sarek on a CuPy array, queued": (array, lambda: add(1.0, array), spoc.queued),
    }
    for name, (values, call, around) in cases.items():
        values[:] = 0
        taken = microseconds(call, around, CALLS)
        assert values.tolist() == [CALLS * ROUNDS] * SIZE, name
        print(f"a tiny kernel, {name}: {taken:.2f} µs", flush=True)


def a_large_tensor() -> None:
    tensor, same = torch.zeros(1 << 28, device="cuda"), spoc.sarek("fun (v : float32 vector) -> v")
    assert same(tensor).data_ptr() == tensor.data_ptr()
    print(f"1 GiB in and out, at the same address: {microseconds(lambda: same(tensor), nullcontext, 100):.1f} µs")


def importing() -> None:
    times = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(ROUNDS)]
    print(f"import spoc: {statistics.median(times) * 1e3:.1f} ms")


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    importing()
    a_large_tensor()
    tiny_calls()
