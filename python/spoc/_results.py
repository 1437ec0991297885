"""Giving a vector the kind of array that a function was called with."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any

from . import _arrays, _elements
from ._native import Handle
from ._vector import Vector


def as_kind_of(like: Any, handle: Handle) -> Any:
    """It stays a `Vector` if the library has no array for it."""
    vector, kind = Vector(handle), like is not None and _arrays.borrower(like)
    element = vector._element
    if not kind or element is None:
        return vector
    if kind is _arrays.NumPyArray:
        is_known = _elements.BFLOAT16 not in str(element) or importlib.util.find_spec("ml_dtypes")
        return vector.__array__() if is_known else vector
    if not isinstance(element, str) and element not in _elements.COMPLEX.values():
        return vector
    if kind is _arrays.TorchTensor and vector._is_writable:
        # It was made on the stream on which it will be used, so the capsule needs no more ordering.
        return sys.modules["torch"].utils.dlpack.from_dlpack(handle.capsule(False, False))
    library = {_arrays.TorchTensor: "torch", _arrays.CuPyArray: "cupy", _arrays.JaxArray: "jax.numpy"}.get(kind)
    if library is None:
        return vector
    return sys.modules[library].from_dlpack(
        vector if vector._is_writable else vector._exposed(vector._gpu, copies=True)
    )
