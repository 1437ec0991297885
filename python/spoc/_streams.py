"""The CUDA streams on which Python's libraries are working."""

from __future__ import annotations

import sys
from typing import NamedTuple

DEFAULT = 1


class Stream(NamedTuple):
    gpu: int
    handle: int
    # It is never destroyed.
    lasts: bool
    # Its library puts all its work on it, and so reuses an array's memory only after what Sarek has queued there.
    is_ordered: bool


def of_torch(gpu: int) -> Stream:
    return Stream(gpu, sys.modules["torch"].cuda.current_stream(gpu).cuda_stream, True, True)


def of_cupy(gpu: int) -> Stream:
    handle = sys.modules["cupy"].cuda.get_current_stream(gpu).ptr
    return Stream(gpu, handle, handle <= DEFAULT, True)


def current_stream() -> Stream | None:
    """For work that is given no array. A stream other than the default one is the likelier to be meant."""
    torch, cupy, streams = sys.modules.get("torch"), sys.modules.get("cupy"), []
    if torch and torch.cuda.is_initialized():
        streams.append(of_torch(torch.cuda.current_device()))
    if cupy:
        streams.append(of_cupy(cupy.cuda.runtime.getDevice()))
    return max(streams, key=lambda stream: stream.handle, default=None)
