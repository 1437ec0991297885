"""Lists what programs contain, so that a test can tell when something is no longer drawn."""

from collections.abc import Iterable, Iterator

from . import tree
from .values import members


def features_of(node: object, spaces: dict[str, str]) -> Iterator[tuple]:
    """An operation or a conversion is its name and its first operand's type. A measure is its name and a rank."""
    match node:
        case tree.Infix(_, left, operator, _):
            yield operator, left.type.name
        case tree.Builtin(_, name, [first, *_]):
            yield name, first.type.name
        case tree.Collective(type, name, _, combine) if combine or "shuffle" in name:
            yield "reduction" if combine else "shuffle", type.name
        case tree.Atomic(name, buffer, _, _):
            yield "atomic", name.removeprefix("atomic_"), buffer.element.name, spaces.get(buffer.name, "vector")
        case tree.Element(buffer, indices):
            yield "element", spaces.get(buffer.name, "vector"), len(buffer.shape), len(indices)
        case tree.Measure(buffer, "dim", axis):
            yield "constant dim" if isinstance(axis, tree.Constant) else "varying dim", len(buffer.shape)
        case tree.Measure(buffer, name, _):
            yield name, len(buffer.shape)


def features(programs: Iterable[tree.Program]) -> set[tuple]:
    found = set()
    for program in programs:
        nodes = tree.nodes([*program.functions, program.body])
        spaces = {node.buffer.name: node.space for node in nodes if isinstance(node, tree.Allocate)}
        found.update(feature for node in nodes for feature in features_of(node, spaces))
        stored = [buffer.element for buffer, _ in program.outputs]
        found.update(("stored field", member.name) for type in stored for member in members(type))
    return found
