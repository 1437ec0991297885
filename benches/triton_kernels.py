"""What a user of Triton would write for the kernels in tiles.sarek, with TMA descriptors."""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit  # type: ignore[untyped-decorator]
def product_kernel(a: tl.tensor, b: tl.tensor, c: tl.tensor, side: tl.constexpr, factor: tl.constexpr) -> None:
    across = side // 256
    band, within = tl.program_id(0) // (8 * across), tl.program_id(0) % (8 * across)
    top, left = (band * 8 + within % 8) * 128, within // 8 * 256
    total = tl.zeros((128, 256), tl.float32)
    for k in range(0, side, 64):
        total = tl.dot(a.load([top, k]), b.load([k, left]), total)
    places = (top + tl.arange(0, 128))[:, None] * side + (left + tl.arange(0, 256))[None]
    tl.store(c + places, (total * factor).to(tl.bfloat16))


def product(a: Any, b: Any, factor: float = 1.0) -> Callable[[], Any]:
    """A new factor makes Triton compile again."""
    side, out = len(a), torch.empty_like(a)
    views = TensorDescriptor.from_tensor(a, [128, 64]), TensorDescriptor.from_tensor(b, [64, 256])

    def launch() -> Any:
        product_kernel[(side // 128 * (side // 256),)](*views, out, side, factor, num_warps=8, num_stages=4)
        return out

    return launch


@triton.jit  # type: ignore[untyped-decorator]
def attend_to(
    state: tl.tuple,
    queries: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    row: tl.tensor,
    is_seen: tl.tensor,
    scale: tl.constexpr,
) -> tl.tuple:
    top, weight, total = state
    scores = tl.dot(queries, k.load([row, 0]).T)
    if is_seen is not None:
        scores = tl.where(is_seen, scores, float("-inf"))
    higher = tl.maximum(top, tl.max(scores, 1) * scale)
    p, fade = tl.exp2(scores * scale - higher[:, None]), tl.exp2(top - higher)
    total = tl.dot(p.to(tl.bfloat16), v.load([row, 0]), total * fade[:, None])
    return higher, weight * fade + tl.sum(p, 1), total


@triton.jit  # type: ignore[untyped-decorator]
def attention_kernel(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.constexpr,
    step: tl.constexpr,
    is_causal: tl.constexpr,
) -> None:
    head, first = tl.program_id(1) * length, tl.program_id(0) * 128
    queries = q.load([head + first, 0])
    scale: tl.constexpr = 1.442695 / 128**0.5
    state = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128,), tl.float32), tl.zeros((128, 128), tl.float32)
    for at in range(0, first if is_causal else length, step):
        state = attend_to(state, queries, k, v, head + at, None, scale)
    if is_causal:
        for at in range(first, first + 128, step):
            is_seen = (at + tl.arange(0, step))[None] <= (first + tl.arange(0, 128))[:, None]
            state = attend_to(state, queries, k, v, head + at, is_seen, scale)
    out.store([head + first, 0], (state[2] / state[1][:, None]).to(tl.bfloat16))


def attention(q: Any, k: Any, v: Any, is_causal: bool) -> Callable[[], Any]:
    """The quickest of several settings."""
    out, length = torch.empty_like(q), q.shape[-2]

    def with_setting(step: int, stages: int) -> Callable[[], Any]:
        sides = ((q, 128), (k, step), (v, step), (out, 128))
        views = [TensorDescriptor.from_tensor(own.view(-1, 128), [rows, 128]) for own, rows in sides]

        def launch() -> Any:
            grid = length // 128, q.numel() // (length * 128)
            attention_kernel[grid](*views, length, step, is_causal, num_warps=8, num_stages=stages)
            return out

        return launch

    settings = [with_setting(*own) for own in ((64, 3), (128, 2), (128, 3))]
    return min(settings, key=lambda launch: triton.testing.do_bench(launch, rep=20, return_mode="median"))
