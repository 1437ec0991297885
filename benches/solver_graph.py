"""The floor for conjugate gradient on CUDA: three fused kernels a step, in one graph that never tests the residual."""

from collections.abc import Callable

import cupy as cp
import numpy as np

THREADS, MOST_BLOCKS = 256, 1056
SOURCE = r"""
template <class Term> __device__ void add_over_grid(int count, float* total, Term term) {
    __shared__ float of_warps[8];
    float own = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) own += term(i);
    for (int lanes = 16; lanes > 0; lanes >>= 1) own += __shfl_xor_sync(0xffffffff, own, lanes);
    if ((threadIdx.x & 31) == 0) of_warps[threadIdx.x >> 5] = own;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int warp = 1; warp < 8; warp++) own += of_warps[warp];
    atomicAdd(total, own);
}

// A step has two totals: its residual's size, and then its curvature.
extern "C" __global__ void multiply(int side, float* totals, const float* p, float* q) {
    add_over_grid(side * side, totals + 1, [=](int i) {
        const int row = i / side, column = i - row * side;
        float product = 4 * p[i];
        if (row > 0) product -= p[i - side];
        if (row < side - 1) product -= p[i + side];
        if (column > 0) product -= p[i - 1];
        if (column < side - 1) product -= p[i + 1];
        q[i] = product;
        return product * p[i];
    });
}

extern "C" __global__ void descend(int side, float* totals, const float* p, const float* q, float* x, float* r) {
    const float stride = totals[0] / totals[1];
    add_over_grid(side * side, totals + 2, [=](int i) {
        x[i] += stride * p[i];
        const float left = r[i] - stride * q[i];
        r[i] = left;
        return left * left;
    });
}

extern "C" __global__ void redirect(int side, const float* totals, float* p, const float* r) {
    const float turn = totals[2] / totals[0];
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < side * side; i += gridDim.x * blockDim.x)
        p[i] = r[i] + turn * p[i];
}
"""


def solver(side: int, steps: int) -> Callable[[], float]:
    """Gives a function that solves from the start, and returns the squared size of the residual."""
    module, stream = cp.RawModule(code=SOURCE), cp.cuda.Stream(non_blocking=True)
    (x, r, p, q), totals = cp.empty((4, side * side), "f4"), cp.empty(2 * steps + 1, "f4")
    vectors = {"multiply": (p, q), "descend": (p, q, x, r), "redirect": (p, r)}
    kernels = {name: module.get_function(name) for name in vectors}
    blocks = min(side * side // THREADS, MOST_BLOCKS)
    with stream:
        stream.begin_capture()
        for step in range(steps):
            for name, kernel in kernels.items():
                kernel((blocks,), (THREADS,), (np.int32(side), totals[2 * step :], *vectors[name]))
        graph = stream.end_capture()

    def solve() -> float:
        with stream:
            for vector, start in ((x, 0), (r, 1), (p, 1), (totals, 0), (totals[:1], side * side)):
                vector.fill(start)
            graph.launch(stream)
            return float(totals[-1])

    return solve
