"""The types of elements, in NumPy and as the native module describes them.

A description is a number's name, a tuple of descriptions, or a dictionary of them for a record.
"""

from __future__ import annotations

import functools
import re
from typing import Any

from ._errors import BadValue

COMPLEX = {"complex64": {"re": "float32", "im": "float32"}, "complex128": {"re": "float64", "im": "float64"}}
# The only number that NumPy does not have a letter for.
BFLOAT16 = "bfloat16"


def field_name(name: str) -> str:
    return re.sub(r"^(?=\d)|[^A-Za-z0-9_]", "_", name[:1].lower() + name[1:])


@functools.lru_cache(256)
def from_numpy(dtype: Any) -> tuple[Any, Any]:
    """Gives the description, and the type of NumPy's that has the same fields and Sarek's layout."""
    import numpy as np

    if dtype.subdtype:
        (element, laid_out), shape = from_numpy(dtype.subdtype[0]), dtype.subdtype[1]
        for size in reversed(shape):
            element = (element,) * size
        return element, np.dtype((laid_out, shape))
    if dtype.names:
        elements, types = zip(*(from_numpy(dtype[name]) for name in dtype.names), strict=True)
        laid_out = np.dtype(list(zip(dtype.names, types, strict=True)), align=True)
        if len(elements) > 1 and all(name == f"f{at}" for at, name in enumerate(dtype.names)):
            return elements, laid_out
        record = dict(zip(map(field_name, dtype.names), elements, strict=True))
        if len(record) < len(elements):
            raise BadValue(f"its fields {dtype.names} would not all have different names in Sarek")
        return record, laid_out
    if dtype.kind not in "biufc" and dtype.name != BFLOAT16:
        what = {"O": "Python objects", "U": "text", "S": "text"}.get(dtype.kind, f"of the type {dtype}")
        raise BadValue(f"its elements are {what}, and a vector holds numbers or records of them")
    return COMPLEX.get(dtype.name, dtype.name), dtype if dtype.isnative else dtype.newbyteorder()


def to_numpy(element: Any) -> Any:
    import numpy as np

    if element == BFLOAT16:
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    if isinstance(element, str):
        return np.dtype(element)
    for name, parts in COMPLEX.items():
        if isinstance(element, dict) and list(element.items()) == list(parts.items()):
            return np.dtype(name)
    fields = element.items() if isinstance(element, dict) else ((f"f{at}", part) for at, part in enumerate(element))
    return np.dtype([(name, to_numpy(part)) for name, part in fields], align=True)
