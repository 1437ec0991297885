"""The magics, and the one namespace that IPython and Sarek share."""

from __future__ import annotations

import builtins
import re
import types
from collections.abc import Callable
from typing import Any

from IPython.core import completer
from IPython.core.magic import no_var_expand

from . import _arrays, _display, _native
from ._errors import BadValue
from ._vector import Vector

CELL_MAGICS = {
    "sarek": "The rest of the cell is Sarek: kernels, and the host code that launches them.",
    "bench": "Times each expression of a Sarek cell, over sweeps and devices.",
    "cuda": "The rest of the cell is kernels in CUDA C.",
    "opencl": "The rest of the cell is kernels in OpenCL C.",
}
LINE_MAGICS = {
    "devices": "Lists the devices, or every property of one.",
    "device": "Selects a device.",
    "cluster": "Starts, lists or stops the ranks of the device `mpi`: `start -n 4`, nothing, or `stop`.",
}
IN_SAREK = ("sarek", "bench")


def is_data(value: object) -> bool:
    known = (int, float, str, tuple, list, dict, _native.Function, _native.Handle, Vector)
    if isinstance(value, known) or _arrays.borrower(value):
        return True
    try:
        _arrays.plain(value)
    except BadValue:
        return False
    return True


class Namespace:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        # The object that Sarek last gave to each name. While Python's name still has it, Sarek's definition stands.
        self.exported: dict[str, object] = {}

    def imports(self, code: str) -> dict[str, object]:
        variables, found = self.shell.user_ns, {}
        for name, is_known in _native.mentions(code):
            if name not in variables or name in self.shell.user_ns_hidden:
                continue
            value = variables[name]
            is_sareks = name in self.exported and self.exported[name] is value
            # If Sarek has no meaning for the name either, the error says what Python's value is.
            if not is_known or not is_sareks and is_data(value):
                found[name] = value
                self.exported.pop(name, None)
        return found

    def export(self, *_: object) -> None:
        variables = self.shell.user_ns
        deleted = [name for name in self.exported if name not in variables]
        for name in deleted:
            del self.exported[name]
        for name, value in _native.exchange_names(deleted):
            is_taken = isinstance(variables.get(name), types.ModuleType) or hasattr(builtins, name)
            if not is_taken:
                variables[name] = self.exported[name] = value
            elif name in variables:
                self.exported[name] = variables[name]

    def run(self, text: str, code: str) -> None:
        # A call from Python may have assigned a mutable.
        self.export()
        try:
            _native.run_cell(f"cell {self.count()}", text, code, self.imports(code), _display.Outputs())
        finally:
            self.export()

    def count(self) -> int:
        return len(self.shell.history_manager.input_hist_raw) - 1

    def magic(self, name: str, description: str) -> Callable[[str, str | None], None]:
        def run(line: str, cell: str | None = None) -> None:
            if cell is None:
                self.run(f"%{name} {line}", line if name in IN_SAREK else "")
            else:
                self.run(f"%%{name} {line}".rstrip() + f"\n{cell}", cell if name in IN_SAREK else "")

        run.__doc__ = description
        marked: Callable[[str, str | None], None] = no_var_expand(run)
        return marked


@completer.context_matcher(priority=100, identifier="spoc")  # type: ignore[untyped-decorator]
def complete(context: Any) -> dict[str, Any]:
    lines = context.full_text.split("\n")
    before = "\n".join([*lines[: context.cursor_line], lines[context.cursor_line][: context.cursor_position]])
    if not re.match(rf"\s*%%({'|'.join(IN_SAREK)})\s|\s*%sarek ", before):
        return {"completions": []}
    typed, candidates = _native.complete(before, context.full_text[len(before) :])
    found = [completer.SimpleCompletion(text, type=kind) for text, kind in candidates]
    return {"completions": found, "matched_fragment": typed, "suppress": bool(found)}


def load(shell: Any) -> None:
    namespace = Namespace(shell)
    if _display.has_a_notebook():
        _native.want_pictures()
    for name, description in (CELL_MAGICS | LINE_MAGICS).items():
        kind = "line_cell" if name == "sarek" else "cell" if name in CELL_MAGICS else "line"
        shell.register_magic_function(namespace.magic(name, description), kind, name)
    shell.events.register("post_run_cell", namespace.export)
    shell.Completer.custom_matchers.append(complete)
