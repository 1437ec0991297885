"""Teaches papermill to write parameters for spoc.

It has no entry point for that, so this comes in by one for engines.
"""

import math
import re

from papermill.engines import NBClientEngine
from papermill.translators import Translator, papermill_translators

ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def literal(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float() if not math.isfinite(value):
            return {"inf": "infinity", "-inf": "neg_infinity"}.get(str(value), "nan")
        case int() | float():
            return repr(value)
        case str():
            return f'"{value.translate(ESCAPES)}"'
        case [_, *_] if all(isinstance(part, int | float) for part in value):
            has_floats = any(isinstance(part, float) for part in value)
            texts = (literal(float(str(part)) if has_floats else part) for part in value)
            return f"[| {'; '.join(texts)} |]"
    raise ValueError(f"a parameter is a number, a bool, a string or a list of numbers, and {value!r} is none of them")


class SarekTranslator(Translator):  # type: ignore[misc]
    """Parameters become a Sarek cell, which needs no Rust toolchain, and whose numbers Rust cells see too."""

    @classmethod
    def codify(cls, parameters: dict[str, object], comment: str = "Parameters") -> str:
        for name in parameters:
            if not re.fullmatch(r"[a-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"{name!r} is not a Sarek name, which starts with a small letter")
        return "%%sarek --quiet\n" + "".join(f"let {name} = {literal(own)}\n" for name, own in parameters.items())


papermill_translators.register("spoc", SarekTranslator)
Engine = NBClientEngine
