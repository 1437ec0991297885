"""Borrowing the arrays of each library.

Sarek works in dense, aligned memory. Any other array gets a dense *stand-in*, which is filled before each use and
written back after a write.
"""

from __future__ import annotations

import dataclasses
import numbers
import os
import sys
from typing import Any

from . import _elements, _native, _streams
from ._errors import BadValue
from ._streams import Stream
from ._vector import Vector

# DLPack's kinds of device: the host's memory, plain or pinned, and CUDA's, plain or managed.
ON_THE_HOST, ON_CUDA = (1, 3), (2, 13)


class Borrowed:
    """An array of any library that has DLPack. Subclasses know more of one library."""

    # If the library does not say.
    is_writable = True

    def __init__(self, source: Any) -> None:
        self.source = self.dense = source
        self.gpu: int | None = None
        self.place = self.locate(source)
        if not self.is_usable():
            self.is_writable = self.is_writable and not self.has_repeats()
            self.dense = self.dense_copy()
            self.place = self.locate(self.dense)
            self.origin = self.locate(source)

    def locate(self, array: Any) -> tuple[int, tuple[int, ...], Any, bool]:
        """Gives the address, the shape, the elements' type, and whether they are dense."""
        kind, number = array.__dlpack_device__()
        if kind not in ON_THE_HOST + ON_CUDA:
            raise BadValue(f"it is on a device that is neither the host nor CUDA, of DLPack's kind {int(kind)}")
        self.gpu = number if kind in ON_CUDA else None
        stream = self.stream()
        options = {"stream": max(stream.handle, _streams.DEFAULT)} if stream else {}
        try:
            capsule = array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            capsule = array.__dlpack__(**options)
        address, _, shape, name, is_dense, is_writable = _native.read_capsule(capsule)
        self.is_writable = self.is_writable and is_writable is not False
        if array is self.dense:
            self.capsule = capsule
        return address, tuple(shape), _elements.COMPLEX.get(name, name), is_dense

    def is_usable(self) -> bool:
        address, shape, _, is_dense = self.place
        if address == 0 and 0 not in shape:
            raise BadValue("its memory has been freed")
        return 0 in shape or is_dense and address % self.alignment() == 0

    def alignment(self) -> int:
        element = self.place[2]
        name = element["re"] if isinstance(element, dict) else element
        return max(1, int("".join(filter(str.isdigit, name)) or 8) // 8)

    def has_repeats(self) -> bool:
        """Whether several of its elements are in one place, as after broadcasting."""
        return any(stride == 0 and size > 1 for size, stride in zip(self.source.shape, self.strides(), strict=True))

    def strides(self) -> Any:
        raise BadValue("its elements are not contiguous, and spoc does not know how to copy them")

    def dense_copy(self) -> Any:
        return self.source.copy(order="C")

    def assign(self, target: Any, values: Any) -> None:
        target[...] = values

    def stream(self) -> Stream | None:
        return None if self.gpu is None else Stream(self.gpu, _streams.DEFAULT, True, False)

    def synchronise(self) -> None:
        """Waits for the library's own work on the array."""
        self.source.block_until_ready()

    def describe(self) -> tuple[Any, ...]:
        address, shape, element, _ = self.place
        return self.source, address, self.gpu, shape, element, self.is_writable, None

    def refresh(self) -> bool:
        """Says whether the array still has the memory that was borrowed, and fills its stand-in again."""
        try:
            is_same = self.locate(self.source) == (self.place if self.dense is self.source else self.origin)
        except Exception:
            return False
        if is_same and self.dense is not self.source:
            self.assign(self.dense, self.source)
        return is_same

    def write_back(self) -> None:
        if self.dense is not self.source:
            self.assign(self.source, self.dense)


class NumPyArray(Borrowed):
    def locate(self, array: Any) -> tuple[int, tuple[int, ...], Any, bool]:
        element, self.laid_out = _elements.from_numpy(array.dtype)
        address, is_read_only = array.__array_interface__["data"]
        self.is_writable = self.is_writable and not is_read_only
        return address, array.shape, element, array.flags.c_contiguous and array.dtype == self.laid_out

    def alignment(self) -> int:
        return int(self.laid_out.alignment)

    def strides(self) -> Any:
        return self.source.strides

    def dense_copy(self) -> Any:
        return self.source.astype(self.laid_out, order="C")


class CuPyArray(Borrowed):
    def strides(self) -> Any:
        return self.source.strides

    def stream(self) -> Stream | None:
        return _streams.of_cupy(self.source.device.id)

    def synchronise(self) -> None:
        sys.modules["cupy"].cuda.get_current_stream(self.gpu).synchronize()


class JaxArray(Borrowed):
    is_writable = False


class TorchTensor(Borrowed):
    def locate(self, array: Any) -> tuple[int, tuple[int, ...], Any, bool]:
        if array.device.type not in ("cpu", "cuda") or array.layout != sys.modules["torch"].strided:
            raise BadValue(f"it is a {array.layout} tensor on `{array.device}`, not a dense one on `cpu` or `cuda`")
        reach = sum((size - 1) * stride for size, stride in zip(array.shape, array.stride(), strict=True))
        needed = (array.storage_offset() + reach + 1) * array.element_size() if array.numel() else 0
        if array.untyped_storage().nbytes() < needed:
            raise BadValue("its memory has been freed, or resized to less than it needs")
        self.gpu = array.device.index if array.is_cuda else None
        name = str(array.dtype).removeprefix("torch.")
        is_dense = array.is_contiguous() and not array.is_conj() and not array.is_neg()
        return array.data_ptr(), tuple(array.shape), _elements.COMPLEX.get(name, name), is_dense

    def strides(self) -> Any:
        return self.source.stride()

    def dense_copy(self) -> Any:
        return self.source.new_empty(self.source.shape).copy_(self.source.detach())

    def assign(self, target: Any, values: Any) -> None:
        with sys.modules["torch"].inference_mode(target.is_inference()):
            target.detach().copy_(values.detach())

    def stream(self) -> Stream | None:
        return None if self.gpu is None else _streams.of_torch(self.gpu)

    def synchronise(self) -> None:
        sys.modules["torch"].cuda.current_stream(self.gpu).synchronize()

    def describe(self) -> tuple[Any, ...]:
        is_own = self.dense is self.source
        return *super().describe()[:-1], sys.modules["torch"].Tensor if is_own else None


LIBRARIES = {("numpy", "ndarray"): NumPyArray, ("torch", "Tensor"): TorchTensor}
LIBRARIES |= {("cupy", "ndarray"): CuPyArray, ("jax", "Array"): JaxArray}


def borrower(value: object) -> type[Borrowed] | None:
    for (library, name), kind in LIBRARIES.items():
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return kind
    return Borrowed if hasattr(type(value), "__dlpack__") else None


def borrow(array: Any, kind: type[Borrowed]) -> Borrowed:
    if isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise BadValue("it has a mask, which a vector cannot have; pass what its `filled` gives")
    try:
        # NumPy can copy to and from any strided array on the host.
        if kind is Borrowed and "numpy" in sys.modules and array.__dlpack_device__()[0] in ON_THE_HOST:
            view = sys.modules["numpy"].from_dlpack(array)
            return Borrowed(array) if view.flags.c_contiguous and view.flags.aligned else NumPyArray(view)
        return kind(array)
    except (BufferError, RuntimeError, ValueError) as error:
        raise BadValue(str(error)) from error


def plain(value: Any) -> object:
    """Gives a form of the value that the native module knows."""
    if isinstance(value, Vector):
        return value._handle
    if kind := borrower(value):
        # A single number, such as a total, is not a vector.
        return value.item() if getattr(value, "ndim", None) == 0 else borrow(value, kind)
    is_numpys = isinstance(value, getattr(sys.modules.get("numpy"), "generic", ()))
    if is_numpys and value.dtype.kind in "biuf":
        return value.item()
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, numbers.Complex):
        return {"re": value.real, "im": value.imag}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return dict(zip(value._fields, value, strict=True)) if hasattr(value, "_fields") else tuple(value)
    if isinstance(value, list | dict):
        return list(value) if isinstance(value, list) else dict(value)
    raise BadValue(f"it is a `{type(value).__name__}`, and not an array, a number or a string")
