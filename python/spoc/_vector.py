"""A vector of Sarek's, as Python sees it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._native import Handle

# DLPack's numbers for two kinds of device, and for two streams.
HOST, CUDA = 1, 2
NO_STREAM, DEFAULT_STREAM = -1, 1


class Memory:
    """Shows NumPy a vector's bytes, and keeps it alive."""

    def __init__(self, vector: Vector, size: int) -> None:
        self.vector = vector
        data = (vector._address, not vector._is_writable)
        self.__array_interface__ = {"version": 3, "shape": vector.shape, "typestr": f"|V{size}", "data": data}


class Vector:
    """Elements in a device's memory. `torch.from_dlpack`, `numpy.asarray` and their kin share it, with no copy."""

    __module__ = "spoc"
    __slots__ = ("__weakref__", "_address", "_element", "_gpu", "_handle", "_is_writable", "shape")

    def __init__(self, handle: Handle) -> None:
        shape, self._element, self._gpu, home = handle.describe()
        self._handle, (self._address, self._is_writable) = handle, home or (0, True)
        self.shape: tuple[int, ...] = tuple(shape)

    @property
    def dtype(self) -> Any:
        """The type of its elements in NumPy."""
        from . import _elements, _errors

        if self._element is None:
            raise _errors.BadValue(f"NumPy has no type for the elements of a {self._handle.description}")
        return _elements.to_numpy(self._element)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def _exposed(self, gpu: int | None, copies: bool = False, stream: int | None = None) -> Vector:
        exposed: Vector = self._handle.expose(gpu, copies, stream)
        return exposed

    def __dlpack_device__(self) -> tuple[int, int]:
        self._gpu = self._handle.gpu()
        return (HOST, 0) if self._gpu is None else (CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        own = self.__dlpack_device__()
        kind, number = dl_device or own
        is_a_copy = bool(copy) or (kind, number) != own
        if kind not in (HOST, CUDA) or is_a_copy and copy is False:
            raise BufferError(f"this vector is on DLPack's device {own}, and cannot be shared on {dl_device}")
        reader = None if stream == NO_STREAM else stream or DEFAULT_STREAM
        exposed = self._exposed(number if kind == CUDA else None, is_a_copy, reader)
        return exposed._handle.capsule(max_version is not None and max_version[0] >= 1, is_a_copy)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        if copy is False and self.__dlpack_device__()[0] != HOST:
            raise ValueError("this vector is on a GPU, so NumPy can only have a copy")
        own = self.dtype
        is_ready = self._address and self._gpu is None
        array = np.asarray(Memory(self if is_ready else self._exposed(None), own.itemsize)).view(own)
        return array.astype(dtype or own, copy=bool(copy))

    def __repr__(self) -> str:
        return f"<spoc.Vector: {self._handle.description}>"

    def _ipython_display_(self) -> None:
        from . import _display, _native

        _native.want_pictures()
        self._handle.show(_display.Outputs())
