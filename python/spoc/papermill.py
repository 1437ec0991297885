"""Teaches papermill to write parameters for spoc.

It has no entry point for that, so this comes in by one for engines.
"""

import math
import re
from typing import Any, ClassVar

from papermill.engines import NBClientEngine
from papermill.models import Parameter
from papermill.translators import Translator, papermill_translators

ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})
DEFINITION = re.compile(
    r"^(?:%sarek +)?let +(?:mutable +)?\(?([a-z_]\w*) *(?::([^=)]*))?\)? *=(.*(?:\n[ \t].*)*)", re.MULTILINE
)
# How a definition shows each type that a bare literal would not have.
TYPE_SIGNS = {"float64": r"\b[Ff]loat64\b|\d\.?G\b", "int64": r"\b[Ii]nt64\b|\dL\b"}
ANNOTATED_TYPES = ("int8", "int16", "uint8", "uint16", "uint32", "uint64", "float16", "bfloat16")


def number_type(annotation: str, default: str) -> str | None:
    """The type that a definition asks for, by an annotation, a conversion or a literal's suffix."""
    code = re.sub(r'\(\*.*?\*\)|"(?:\\.|[^"\\])*"', "", f"{annotation} {default}", flags=re.DOTALL)
    signs = TYPE_SIGNS | {name: rf"\b{name}\b" for name in ANNOTATED_TYPES}
    found = {sign.start(): name for name, pattern in signs.items() if (sign := re.search(pattern, code))}
    return found[min(found)] if found else None


def definition(name: str, value: object, ty: str | None) -> str:
    """`ty` is the number type of the default that the value replaces, if it asks for one."""
    is_annotated = ty in ANNOTATED_TYPES and not isinstance(value, str | bool)
    annotation = f" : {ty}{' vector' if isinstance(value, list | tuple) else ''}" if is_annotated else ""
    return f"let {name}{annotation} = {literal(value, ty)}\n"


def literal(value: object, ty: str | None = None) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float() if ty == "float64":
            return f"{float(value)!r}G" if math.isfinite(value) else f"({literal(value)} : float64)"
        case int() if ty in ANNOTATED_TYPES:
            return repr(float(value) if "float" in ty else value)
        case int() if ty == "int64" or not -(2**31) <= value < 2**31:
            return f"{value}L"
        case float() if not math.isfinite(value):
            return {"inf": "infinity", "-inf": "neg_infinity"}.get(str(value), "nan")
        case int() | float():
            return repr(value)
        case str():
            return f'"{value.translate(ESCAPES)}"'
        case [_, *_] if all(isinstance(part, int | float) for part in value):
            has_floats = any(isinstance(part, float) for part in value)
            texts = (literal(float(str(part)) if has_floats else part, ty) for part in value)
            return f"[| {'; '.join(texts)} |]"
    raise ValueError(f"a parameter is a number, a bool, a string or a list of numbers, and {value!r} is none of them")


class SarekTranslator(Translator):  # type: ignore[misc]
    """Parameters become a Sarek cell, which needs no Rust toolchain, and whose numbers Rust cells see too."""

    # Papermill shows `inspect` the notebook's defaults just before it calls `codify`, and passes nothing between them.
    types: ClassVar[dict[str, str | None]] = {}

    @classmethod
    def inspect(cls, parameters_cell: Any) -> list[Parameter]:
        found = DEFINITION.findall(parameters_cell["source"])
        cls.types = {name: number_type(annotation, default) for name, annotation, default in found}
        return [
            Parameter(name, annotation.strip() or "None", default.strip(), "") for name, annotation, default in found
        ]

    @classmethod
    def codify(cls, parameters: dict[str, object], comment: str = "Parameters") -> str:
        for name in parameters:
            if not re.fullmatch(r"[a-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"{name!r} is not a Sarek name, which starts with a small letter")
        types, cls.types = cls.types, {}
        lines = (definition(name, own, types.get(name)) for name, own in parameters.items())
        return "%%sarek --quiet\n" + "".join(lines)


papermill_translators.register("spoc", SarekTranslator)
Engine = NBClientEngine
