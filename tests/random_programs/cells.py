"""Puts programs into a cell, and reads what the cell prints."""

import re

from . import tree
from .arithmetic import fit

# The time that PoCL takes to compile a kernel grows much faster than the number of its barriers.
MOST_WITH_BARRIERS = 3


def vector(buffer, contents):
    elements = "; ".join(tree.literal(buffer.element, value) for value in contents)
    return f"let {buffer} : {buffer.element} vector = view {tree.extent(buffer.shape)} [| {elements} |]"


def kernels(programs, size):
    """One barrier changes how a whole kernel is compiled, so programs with none are kept apart."""
    for barriers, most in ((False, size), (True, min(size, MOST_WITH_BARRIERS))):
        alike = [program for program in programs if program.barriers == barriers]
        yield from (alike[first : first + most] for first in range(0, len(alike), most))


def cell(programs):
    """One kernel, launched once for each program, since a driver's compiler charges most for starting."""
    first = programs[0]
    assert all(program.barriers == first.barriers for program in programs)
    tables = {table[0].name: table for program in programs for table in program.tables}
    vectors = [*tables.values()] + [output for program in programs for output in program.outputs]
    phrases = [type.definition() for program in programs for type in program.types]
    phrases += [function for program in programs for function in program.functions]
    phrases += [vector(*each) for each in vectors]

    # Every launch gets every program's integer, since other integers would prove other checks and so compile again.
    parameters = [f"(u{program.seed} : int32)" for program in programs]
    parameters += [f"({buffer} : {buffer.element} vector)" for buffer, _ in vectors]
    bodies = [f"(let {tree.UNIFORM} = u{program.seed} in {program.body})" for program in programs]
    position, block = ("thread_idx_x", first.threads) if first.barriers else ("global_thread_id", first.threads // 2)
    choices = [
        f"if seed = {program.seed} then {body} else" for program, body in zip(programs, bodies[:-1], strict=False)
    ]
    body = tree.joined("\n", [f"let {tree.THREAD} = {position} in", *choices, bodies[-1]])
    phrases.append(f"let k = kern (seed : int32) {' '.join(parameters)} ->\n{tree.indented(body)}")

    arguments = " ".join([*(f"({program.argument})" for program in programs), *(buffer.name for buffer, _ in vectors)])
    for program in programs:
        phrases.append(f"run k {program.seed} {arguments} ~threads:{first.threads} ~block:{block}")
        phrases += [f"print {buffer}" for buffer, _ in program.outputs]
        phrases += [f"print {call}" for call in program.on_the_host]
        phrases.append(f'printf "end of {program.seed}\\n"')
    return tree.joined("\n", phrases) + "\n"


def lines_by_seed(output):
    parts = re.split(r"^end of (\d+)\n", output, flags=re.M)
    return {int(seed): text.splitlines() for text, seed in zip(parts[:-1:2], parts[1::2], strict=True)}


def scalars(type, value):
    match type:
        case tree.Tuple() | tree.Record():
            members = type.parts if isinstance(type, tree.Tuple) else type.fields.values()
            return [scalar for member in zip(members, value, strict=True) for scalar in scalars(*member)]
        case tree.Variant():
            constructor, payload = value
            return [(type, constructor), *([] if payload is None else scalars(type.payloads[constructor], payload))]
    return [(type, value)]


def shows(line, type, value):
    """spoc prints enough digits to give a float's bits, and `hex` tells all floats apart but NaNs."""

    def same(word, type, value):
        if isinstance(type, tree.Real):
            return fit(type, float(word)).hex() == value.hex()
        return word.lower() == str(value).lower()

    words, wanted = re.findall(r"[\w.+-]+", re.sub(r"\w+ =", "", line)), scalars(type, value)
    return len(words) == len(wanted) and all(same(word, *scalar) for word, scalar in zip(words, wanted, strict=True))


def differences(lines, results):
    if len(lines) != len(results):
        return [f"{len(lines)} lines were printed, not {len(results)}"]
    return [
        f"line {number} is {line}, not {tree.literal(*result)}"
        for number, (line, result) in enumerate(zip(lines, results, strict=True), 1)
        if not shows(line, *result)
    ]
