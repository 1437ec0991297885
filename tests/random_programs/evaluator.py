"""The reference: walks a program's tree, and shares nothing with spoc.

A thread is a dictionary from names to values. Threads take each statement together, those of a branch's `then`
before those of its `else`, so a barrier has nothing left to do. The threads that take a statement are those that
are "here" for a warp operation in it. Any other expression is one thread's own affair.
"""

from functools import reduce

from . import tree
from .arithmetic import after_an_atomic, bits_of, fit, operate
from .shapes import MEASURES, Contents, flat_index, size_along

WARP_SIZE = 32
# The lane to read from. Only `warp_shuffle` wraps around; the others may name a lane that no warp has.
SHUFFLES = {
    "warp_shuffle": lambda _, source: source % WARP_SIZE,
    "warp_shuffle_up": lambda lane, distance: lane - distance,
    "warp_shuffle_down": lambda lane, distance: lane + distance,
    "warp_shuffle_xor": lambda lane, bits: lane ^ bits,
}


def results(program):
    """The (type, value) of each element of the outputs, then of each call on the host."""
    memory = {buffer.name: Contents(contents, buffer.shape) for buffer, contents in program.tables + program.outputs}
    memory[tree.UNIFORM.name] = program.argument
    execute(program.body, [{**memory, tree.THREAD.name: index} for index in range(program.threads)])
    elements = [(buffer.element, value) for buffer, _ in program.outputs for value in memory[buffer.name]]
    return elements + [(call.type, evaluate(call, {})) for call in program.on_the_host]


def evaluate(expression, thread):
    match expression:
        case tree.Variable():
            return thread[expression.name]
        case tree.Constant():
            return expression.value
        case tree.Infix(type, left, operator, right):
            if operator == "&&":
                return evaluate(left, thread) and evaluate(right, thread)
            if operator == "||":
                return evaluate(left, thread) or evaluate(right, thread)
            return operate(operator, type, evaluate(left, thread), evaluate(right, thread))
        case tree.Builtin(_, "bits_of_float", [real]):
            return bits_of(real.type, evaluate(real, thread))
        case tree.Builtin(type, name, arguments):
            return operate(name, type, *[evaluate(each, thread) for each in arguments])
        case tree.Element(buffer, _):
            return thread[buffer.name][index_of(expression, thread)]
        case tree.Measure(buffer, "dim", axis):
            return size_along(buffer.name, thread[buffer.name].shape, evaluate(axis, thread))
        case tree.Measure(buffer, name, _):
            return MEASURES[name](thread[buffer.name].shape)
        case tree.Atomic(name, buffer, index, operands):
            load, store = locate(tree.Element(buffer, [index]), thread)
            values, old = [evaluate(each, thread) for each in operands], load()
            store(after_an_atomic(name, buffer.element, old, *values))
            return old
        case tree.Field(record, name):
            return evaluate(record, thread)[list(record.type.fields).index(name)]
        case tree.If(_, condition, then, otherwise):
            return evaluate(then if evaluate(condition, thread) else otherwise, thread)
        case tree.Match(_, _, _):
            return evaluate(chosen_arm(expression, thread).body, thread)
        case tree.Block(_, result):
            execute(expression, [thread])
            return evaluate(result, thread)
        case tree.Call(function, _):
            pass_arguments(expression, thread)
            return evaluate(function.body, thread)
        case tree.MakeTuple(_, parts):
            return tuple(evaluate(part, thread) for part in parts)
        case tree.MakeRecord(_, fields):
            return tuple(evaluate(field, thread) for field in fields.values())
        case tree.MakeVariant(_, constructor, payload):
            return constructor, payload and evaluate(payload, thread)
        case tree.With(type, record, fields):
            original = evaluate(record, thread)
            return updated(type, original, {name: evaluate(field, thread) for name, field in fields.items()})
    raise TypeError(expression)


def execute(statement, threads):
    """Gives the threads that have not returned."""
    if not threads:
        return []
    match statement:
        case tree.Block(statements, _):
            for each in statements:
                threads = execute(each, threads)
        case tree.Let(variable, tree.Collective() as collective):
            for team in teams(collective, threads):
                for thread, result in zip(team.values(), cooperate(collective, team), strict=True):
                    thread[variable.name] = result
        case tree.Let(place, value) | tree.Assign(place, value):
            for thread in threads:
                store = locate(place, thread)[1]
                store(evaluate(value, thread))
        case tree.Ignore(value):
            for thread in threads:
                evaluate(value, thread)
        case tree.Allocate(buffer, space):
            shared = Contents([None] * buffer.length, buffer.shape)
            for thread in threads:
                thread[buffer.name] = shared if space == "shared" else Contents(shared, buffer.shape)
        case tree.If(_, condition, then, otherwise):
            taken, others = split(threads, lambda thread: evaluate(condition, thread))
            return execute(then, taken) + (execute(otherwise, others) if otherwise else others)
        case tree.Match(_, _, arms):
            choices = [(thread, chosen_arm(statement, thread)) for thread in threads]
            groups = [(arm, [thread for thread, choice in choices if choice is arm]) for arm in arms]
            return [thread for arm, group in groups for thread in execute(arm.body, group)]
        case tree.While(condition, body):
            return repeat(body, threads, lambda thread: evaluate(condition, thread))
        case tree.For(counter, _, _, _, _, body):
            remaining = {id(thread): iter(counts(statement, thread)) for thread in threads}

            def advance(thread):
                thread[counter.name] = next(remaining[id(thread)], None)
                return thread[counter.name] is not None

            return repeat(body, threads, advance)
        case tree.Call(function, _):
            for thread in threads:
                pass_arguments(statement, thread)
            return execute(function.body, threads)
        case tree.Return():
            return []
        case _:
            assert isinstance(statement, tree.Barrier | tree.Function), statement
    return threads


def teams(collective, threads):
    """Each warp's threads by lane, or the block's by index, in order. Such a program is one block."""
    found = {}
    for thread in sorted(threads, key=lambda thread: thread[tree.THREAD.name]):
        index = thread[tree.THREAD.name]
        team, place = (0, index) if collective.name == "block_reduce" else divmod(index, WARP_SIZE)
        found.setdefault(team, {})[place] = thread
    return found.values()


def cooperate(collective, team):
    """The result of each of the team's threads."""
    operands = [{lane: evaluate(each, thread) for lane, thread in team.items()} for each in collective.arguments]
    if source := SHUFFLES.get(collective.name):
        values, selectors = operands
        return [values.get(source(lane, selectors[lane]), values[lane]) for lane in team]
    match collective.name, *operands:
        case ["warp_active_mask"]:
            result = mask(team)
        case "warp_ballot", votes:
            result = mask(lane for lane in team if votes[lane])
        case "warp_vote_all", votes:
            result = all(votes.values())
        case "warp_vote_any", votes:
            result = any(votes.values())
        case "warp_reduce" | "block_reduce", values:
            left, right = (parameter.name for parameter in collective.combine.parameters)
            result = reduce(lambda a, b: evaluate(collective.combine.body, {left: a, right: b}), values.values())
        case _:
            raise TypeError(collective)
    return [result] * len(team)


def mask(lanes):
    return fit(tree.INT32, sum(1 << lane for lane in lanes))


def split(threads, test):
    passed, failed = [], []
    for thread in threads:
        (passed if test(thread) else failed).append(thread)
    return passed, failed


def repeat(body, threads, goes_on):
    finished = []
    while threads:
        threads, leaving = split(threads, goes_on)
        finished += leaving
        threads = execute(body, threads)
    return finished


def counts(loop, thread):
    first, last = evaluate(loop.first, thread), evaluate(loop.last, thread)
    step = evaluate(loop.step, thread) if loop.step else 1
    return range(first, last + 1, step) if loop.direction == "to" else range(first, last - 1, -step)


def pass_arguments(call, thread):
    """Names are unique and only tail calls recur, so a call needs no frame."""
    values = [evaluate(argument, thread) for argument in call.arguments]
    thread.update(zip((parameter.name for parameter in call.function.parameters), values, strict=True))


def index_of(element, thread):
    contents, indices = thread[element.buffer.name], [evaluate(index, thread) for index in element.indices]
    if len(indices) == 1 and 0 <= indices[0] < len(contents):
        return indices[0]
    return flat_index(element.buffer.name, contents.shape, indices)


def updated(type, record, changes):
    return tuple(changes.get(name, old) for name, old in zip(type.fields, record, strict=True))


def locate(place, thread):
    """Evaluates the place's index, and gives functions that load from it and store to it."""
    if isinstance(place, tree.Field):
        load, store = locate(place.record, thread)
        type = place.record.type
        position = list(type.fields).index(place.name)
        return lambda: load()[position], lambda value: store(updated(type, load(), {place.name: value}))
    if isinstance(place, tree.Element):
        home, key = thread[place.buffer.name], index_of(place, thread)
    else:
        home, key = thread, place.name
    return lambda: home[key], lambda value: home.__setitem__(key, value)


def chosen_arm(match, thread):
    value = evaluate(match.subject, thread)
    for arm in match.arms:
        if matches(arm.pattern, value, thread) and (not arm.guard or evaluate(arm.guard, thread)):
            return arm
    raise AssertionError(f"the generator left a case out of {match}")


def matches(pattern, value, thread):
    match pattern:
        case tree.Wildcard():
            return True
        case tree.Variable(_, name):
            thread[name] = value
            return True
        case tree.Exactly(_, wanted):
            return value == wanted
        case tree.MakeTuple(_, parts):
            return all(matches(part, each, thread) for part, each in zip(parts, value, strict=True))
        case tree.MakeRecord(_, fields):
            return all(matches(field, each, thread) for field, each in zip(fields.values(), value, strict=True))
        case tree.MakeVariant(_, constructor, payload):
            return value[0] == constructor and (not payload or matches(payload, value[1], thread))
    raise TypeError(pattern)
