"""What a user of Numba would write for the skeletons in cpu_skeletons.py, with a part of the vector for each core."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import prange

PARTS = numba.get_num_threads()
Function = TypeVar("Function", bound=Callable[..., Any])


def parallel(function: Function) -> Function:
    return cast(Function, numba.njit(parallel=True, fastmath={"reassoc", "contract", "nsz"})(function))


@parallel
def total(v: Any) -> Any:
    return v.sum()


@parallel
def scan(v: Any) -> Any:
    parts, out, totals = v.reshape(PARTS, -1), np.empty_like(v).reshape(PARTS, -1), np.zeros(PARTS + 1)
    for part in prange(PARTS):
        own = 0.0
        for k in range(parts.shape[1]):
            own += parts[part, k]
        totals[part + 1] = own
    starts = np.cumsum(totals)
    for part in prange(PARTS):
        so_far = starts[part]
        for k in range(parts.shape[1]):
            so_far += parts[part, k]
            out[part, k] = so_far
    return out.ravel()


@parallel
def above(v: Any, least: float) -> Any:
    parts, counts = v.reshape(PARTS, -1), np.zeros(PARTS + 1, np.int64)
    for part in prange(PARTS):
        own = 0
        for k in range(parts.shape[1]):
            own += parts[part, k] > least
        counts[part + 1] = own
    starts = np.cumsum(counts)
    out = np.empty(starts[-1], v.dtype)
    for part in prange(PARTS):
        # Every element is written, and only those that are kept stay, so there is no branch to mispredict.
        at, end, k = starts[part], starts[part + 1], 0
        while at < end:
            out[at] = parts[part, k]
            at += parts[part, k] > least
            k += 1
    return out


@parallel
def histogram(v: Any, bins: int, low: float, high: float) -> Any:
    parts, counts, scale = v.reshape(PARTS, -1), np.zeros((PARTS, bins), np.int64), bins / (high - low)
    for part in prange(PARTS):
        for x in parts[part]:
            if low <= x <= high:
                counts[part, min(bins - 1, int((x - low) * scale))] += 1
    return counts.sum(axis=0)


@parallel
def sort(v: Any) -> Any:
    """A radix sort, which suits only floats that are not negative. Numba's own `sort` is far slower than NumPy's."""
    keys, other = v.view(np.uint32), np.empty(len(v), np.uint32)
    for byte in range(4):
        parts, places = keys.reshape(PARTS, -1), np.zeros((PARTS, 256), np.int64)
        for part in prange(PARTS):
            for key in parts[part]:
                places[part, key >> 8 * byte & 255] += 1
        at = 0
        for digit in range(256):
            for part in range(PARTS):
                places[part, digit], at = at, at + places[part, digit]
        for part in prange(PARTS):
            for key in parts[part]:
                other[places[part, key >> 8 * byte & 255]] = key
                places[part, key >> 8 * byte & 255] += 1
        keys, other = other, keys if byte > 0 else np.empty_like(other)
    return keys.view(np.float32)


@parallel
def random(n: int) -> Any:
    out = np.empty(n, np.float32)
    for k in prange(n):
        out[k] = np.random.random()
    return out


@parallel
def softmax(m: Any) -> Any:
    out = np.empty_like(m)
    for r in prange(len(m)):
        top, own = m[r].max(), np.float32(0)
        for c in range(m.shape[1]):
            out[r, c] = np.exp(m[r, c] - top)
            own += out[r, c]
        for c in range(m.shape[1]):
            out[r, c] /= own
    return out
