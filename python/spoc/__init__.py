"""Sarek, a language for GPU kernels, on the arrays of NumPy, PyTorch, CuPy and JAX.

In IPython, `%load_ext spoc` adds `%%sarek` cells. Anywhere else, use `sarek`.
"""

from __future__ import annotations

import atexit
import sys

from . import _native
from ._errors import Error
from ._native import Function
from ._vector import Vector

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["Error", "Function", "Vector", "devices", "queued", "sarek", "start_cluster", "stop_cluster", "torch_op"]

# A worker, or a rank of a cluster, loads only the native module, whatever Python's paths and start-up files say.
_WORKER = """
import sys, importlib.machinery as machinery, importlib.util as util
loader = machinery.ExtensionFileLoader("_native", sys.argv[1])
module = util.module_from_spec(util.spec_from_loader("_native", loader))
loader.exec_module(module)
module.configure(sys.orig_argv[:7], sys.argv[2])
module.serve_as_worker(sys.argv[3:])
"""
_native.configure([sys.executable, "-I", "-S", "-c", _WORKER, _native.__file__, sys.prefix], sys.prefix)
atexit.register(_native.close)


def sarek(code: str, /, device: str | None = None, **values: object) -> Any:
    """Runs Sarek with these values in scope, and gives the last phrase's value, which may be a kernel or a function.

    `device` is a selector such as "cpu" or "cuda:1". Without one, work runs where the arrays are.
    """
    return _native.evaluate(code, device, values)


def devices() -> list[dict[str, Any]]:
    """Lists the devices. Each has a `selector`, a `name`, a `kind` and its limits."""
    import json

    found: list[dict[str, Any]] = json.loads(_magic("devices", ["%devices", "--json"])["text/plain"])["devices"]
    return found


def start_cluster(ranks: int, launcher: str | None = None, on: str | None = None, timeout: int | None = None) -> None:
    """Starts the device "mpi", as `%cluster start` does."""
    options = {"ranks": ranks, "launcher": launcher, "on": on, "timeout": timeout}
    _magic("start_cluster", ["%cluster", "start", *(f"--{k}={v}" for k, v in options.items() if v is not None)])


def stop_cluster(force: bool = False) -> None:
    """Stops it, as `%cluster stop` does."""
    _magic("stop_cluster", ["%cluster", "stop", *["--force"] * force])


def _magic(caller: str, words: list[str]) -> dict[str, Any]:
    import shlex

    from ._display import Collected

    shown = Collected()
    _native.run_cell(f"spoc.{caller}", shlex.join(words).replace("\n", " "), "", {}, shown)
    return shown.bundle


class queued:
    """Inside `with spoc.queued():`, calls do not wait for their checks. Any error is raised when the block ends."""

    def __enter__(self) -> None:
        _native.begin_queued()

    def __exit__(self, *_: object) -> None:
        _native.end_queued()


def torch_op(function: Function, backward: Function | None = None) -> Callable[..., Any]:
    """Makes a PyTorch operator, which works under autograd and `torch.compile`.

    `backward` takes the result's gradient, the result, and the arguments. It gives a gradient for each argument that is
    a vector of floats.
    """
    from ._torch import operator

    return operator(function, backward)


def load_ipython_extension(shell: Any) -> None:
    from ._ipython import load

    load(shell)
