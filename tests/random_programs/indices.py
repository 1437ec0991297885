"""Makes a kernel whose indices may be bad and whose index arithmetic may wrap, with guards that are nearly right.

Threads store only ones, into a vector that none reads, so each thread's fate is its own.
"""

import random
from dataclasses import dataclass

from . import evaluator, tree
from .shapes import Contents, Fault
from .tree import BOOL, INT32, INT64, THREAD, Assign, Block, Buffer, Builtin, Element, If, Infix, Let, Measure, Variable
from .values import CHECKSUM, converted, int32, operation

A, B, PLACES, MARKS = (Buffer(INT32, name, None) for name in ("a", "b", "places", "marks"))
CHECKSUMS = Buffer(INT64, "checksums", None)
N, M = Variable(INT32, "n"), Variable(INT32, "m")
BLOCK = 4
# Sums and products of these wrap, some of them back to small numbers.
HUGE = [INT32.greatest, INT32.greatest - 1, INT32.greatest - 7, INT32.least, INT32.least + 1, 2**30, 2**16, -(2**30)]
LAUNCHES = 5
MOST_TRIPS = 200


@dataclass
class Launch:
    threads: int
    arguments: dict

    def cell(self):
        def text(value):
            if isinstance(value, Contents):
                return f"view {tree.extent(value.shape)} [| {tree.joined('; ', value)} |]"
            return int32(value)

        lines = [f"let {name} = {text(value)}" for name, value in self.arguments.items()]
        lines.append(f"let checksums = make {self.threads} 0L")
        lines.append(f"run k {' '.join(self.arguments)} checksums ~threads:{self.threads} ~block:{BLOCK}")
        return tree.joined("\n", [*lines, "print checksums", "print marks"])


class TooLong(Exception):
    pass


class Fuelled(dict):
    """A thread that gives up after so many stores to its variables."""

    fuel = 8 * MOST_TRIPS

    def __setitem__(self, name, value):
        self.fuel -= 1
        if self.fuel < 0:
            raise TooLong
        super().__setitem__(name, value)


def verdict(body, launch):
    """What the cell prints, or what the error says of the lowest thread that fails."""
    marks = launch.arguments["marks"]
    memory = {**launch.arguments, "marks": Contents(marks, marks.shape), "checksums": Contents([0] * launch.threads)}
    faults = []
    for index in range(launch.threads):
        try:
            evaluator.execute(body, [Fuelled({**memory, THREAD.name: index})])
        except Fault as fault:
            faults.append((*fault.args, index % BLOCK, index // BLOCK))
    return faults[0] if faults else memory["checksums"] + memory["marks"]


def kernel_and_cases(generator):
    """The kernel's definition, and some launches with their verdicts."""
    while True:
        body, passing, failing = generator.body(), [], []
        for launch in (generator.launch() for _ in range(2 * LAUNCHES)):
            try:
                outcome = verdict(body, launch)
            except TooLong:
                continue
            (passing if isinstance(outcome, list) else failing).append((launch, outcome))
            if len(passing) >= 2 and len(failing) >= LAUNCHES - 2:
                break
        if passing and failing:
            parameters = " ".join(f"({each} : int32 vector)" for each in (A, B, PLACES, MARKS))
            start = f"let k = kern {parameters} (n : int32) (m : int32) (checksums : int64 vector) ->"
            definition = f"{start}\n  let {THREAD} = global_thread_id in\n{tree.indented(body)}"
            return definition, (passing[:2] + failing + passing[2:])[:LAUNCHES]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.barriers = seed % 5 == 0
        self.names = 0

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def variable(self, mutable=False):
        self.names += 1
        return Variable(INT32, f"x{self.names}", mutable)

    def launch(self):
        threads, usual = BLOCK * self.pick(1, 2, 2, 3), self.random.randint(1, 16)

        def length():
            return self.pick(usual, usual, usual + 1, threads, lambda: self.random.randint(1, 40))

        def number():
            return self.pick(usual, usual - 1, 0, 1, 2, 3, -1, lambda: self.pick(*HUGE))

        a, b = ([self.random.randrange(100) for _ in range(length())] for _ in range(2))
        places = [self.random.randrange(usual) for _ in range(length())]
        places[self.random.randrange(len(places))] = number()
        vectors = {"a": a, "b": b, "places": places, "marks": [0] * length()}
        return Launch(threads, {name: Contents(own) for name, own in vectors.items()} | {"n": number(), "m": number()})

    def body(self):
        statements = self.block([N, M, THREAD], 3).statements
        return Block(
            [Let(CHECKSUM, converted(INT64, THREAD)), *statements, Assign(Element(CHECKSUMS, [THREAD]), CHECKSUM)]
        )

    def constant(self):
        return int32(self.pick(1, 1, 2, 2, 3, 4, -1, lambda: self.pick(*HUGE)))

    def limit(self, scope):
        size = self.pick(
            Measure(A), Measure(A), Measure(B), Measure(PLACES), N, self.constant, lambda: self.pick(*scope)
        )
        return self.pick(size, size, operation(size, "-", 1), lambda: operation(size, self.pick("+", "-", "/"), 2))

    def index(self, scope, depth=2):
        if depth == 0 or self.random.random() < 0.35:
            return self.pick(scope[-1], scope[-1], *scope[-3:], lambda: self.pick(*scope))

        def inner():
            return self.index(scope, depth - 1)

        return self.pick(
            *[lambda: operation(inner(), self.pick("+", "-", "*"), self.pick(self.constant, inner))] * 4,
            lambda: operation(self.limit(scope), "-", inner()),
            lambda: operation(inner(), self.pick("/", "mod", "land", "lsl", "lsr", "asr"), self.pick(1, 2, 3, 7, 30)),
            lambda: operation(inner(), "mod", Measure(self.pick(A, B))),
            lambda: Builtin(INT32, self.pick("min", "max"), [inner(), self.pick(int32(0), self.limit(scope))]),
            lambda: If(INT32, self.guard(scope, 0), inner(), inner()),
            *[lambda: Element(PLACES, [inner()])] * 2,
        )

    def guard(self, scope, depth=1):
        value = self.index(scope, depth)
        below = operation(value, self.pick("<", "<", "<", "<=", "<>"), self.limit(scope))
        above = operation(value, self.pick(">=", ">"), self.pick(0, 0, -1))
        return self.pick(below, below, above, Infix(BOOL, above, "&&", below), Infix(BOOL, above, "||", below))

    def block(self, scope, depth):
        statements = []
        for _ in range(self.pick(1, 1, 2)):
            if self.random.random() < 0.3:
                variable = self.variable(mutable=self.pick(True, False, False))
                statements.append(Let(variable, self.index(scope)))
                scope = [*scope, variable]
            statements.append(self.statement(scope, depth))
        return Block(statements)

    def observe(self, value):
        return Assign(CHECKSUM, operation(operation(CHECKSUM, "*", 31), "+", converted(INT64, value)))

    def load(self, scope):
        index = self.index(scope)
        return self.observe(Element(self.pick(A, A, B), [self.pick(*[index] * 7, converted(INT64, index))]))

    def store(self, scope):
        return Assign(Element(MARKS, [self.index(scope)]), int32(1))

    def statement(self, scope, depth):
        def inner(*variables):
            body = self.block([*scope, *variables], depth - 1)
            return Block([body, tree.Barrier()]) if self.barriers and self.random.random() < 0.4 else body

        def leave():
            return If(None, Builtin(BOOL, "not", [self.guard(scope)]), tree.Return())

        if depth > 0 and self.random.random() < 0.25 * (depth + 1):
            return self.pick(
                lambda: If(None, self.guard(scope), inner(), self.pick(None, None, inner)),
                lambda: Block([leave(), inner()]),
                *[lambda: self.for_loop(scope, inner)] * 2,
                lambda: self.while_loop(scope, inner),
            )
        mutables = [each for each in scope if each.mutable]
        return self.pick(
            *[lambda: self.load(scope)] * 4,
            lambda: self.store(scope),
            *[lambda: Assign(self.pick(*mutables), self.index(scope))] * bool(mutables),
        )

    def for_loop(self, scope, body):
        counter, low = self.variable(), self.pick(int32(0), int32(0), int32(1), lambda: self.index(scope, 1))
        high = self.pick(lambda: operation(self.limit(scope), "-", 1), lambda: operation(low, "+", self.pick(0, 2, 7)))
        step = self.pick(None, None, None, int32(2), int32(3), int32(2**30), Measure(B))
        first, direction, last = self.pick((low, "to", high), (low, "to", high), (high, "downto", low))
        trip = body(counter)
        if self.random.random() < 0.15:
            # Its first and last indices may be good, and those between them bad.
            lapping = Element(A, [operation(operation(counter, "-", first), "*", self.pick(INT32.least, 2**30))])
            trip = Block([Assign(CHECKSUM, operation(CHECKSUM, "+", converted(INT64, lapping))), trip])
        return tree.For(counter, first, direction, last, step, trip)

    def while_loop(self, scope, body):
        counter, limit = self.variable(mutable=True), self.limit(scope)
        start, test, end, change = self.pick(
            (self.pick(int32(0), THREAD, lambda: self.index(scope, 1)), self.pick("<", "<", "<="), limit, "+"),
            (self.pick(int32(1), N), self.pick("<", "<="), limit, self.pick("*", "lsl")),
            (limit, self.pick(">", ">="), int32(self.pick(0, 1)), self.pick("-", "/", "lsr", "asr")),
        )
        amount = self.pick(int32(1), int32(2)) if change == "/" else self.pick(int32(1), int32(1), self.constant, M)
        condition = operation(counter, test, end)
        if self.random.random() < 0.3:
            condition = Infix(BOOL, condition, "&&", self.guard([*scope, counter]))
        trip = [body(counter), Assign(counter, operation(counter, change, amount))]
        return Block([Let(counter, start), tree.While(condition, Block(self.pick(trip, trip, trip[::-1])))])
