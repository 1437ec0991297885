"""Draws atomic operations whose results do not depend on the order of the threads.

A buffer of tallies has an element for each thread, which only that thread uses, and then a few that all threads update
with one operation that commutes. Narrow elements share a word with their neighbours, so threads contend for both kinds.
"""

from . import tree
from .arithmetic import ATOMIC_OPERATORS
from .expressions import Expressions
from .tree import INT16, INT32, INTEGERS, THREAD, Assign, Atomic, Block, Buffer, Constant, Element, Ignore
from .values import CHECKSUM, converted, int32, operation

COMMON_TALLIES = 3
FOR_EVERY_NUMBER = ["atomic_add", "atomic_sub", "atomic_min", "atomic_max", "atomic_exch"]
FOR_INTEGERS = ["atomic_and", "atomic_or", "atomic_xor", "atomic_cas", "atomic_load", "atomic_store"]


def atomics_of(type: tree.Type) -> list[str]:
    return FOR_EVERY_NUMBER + FOR_INTEGERS * (type in INTEGERS)


class Atomics(Expressions):
    def new_tallies(self) -> Buffer:
        return Buffer(self.featured, self.name("tallies"), (self.threads + COMMON_TALLIES,))

    def commuting_atomic(self) -> str:
        return self.pick(*(name for name in atomics_of(self.featured) if name in ATOMIC_OPERATORS))

    def tallied(self, source: object) -> object:
        """Floats are whole numbers, since a GPU's atomic addition of `float32` flushes subnormal ones to zero."""
        return converted(self.featured, source if self.featured in INTEGERS else converted(INT16, source))

    def on_its_own_tally(self, name: str, tallies: Buffer) -> object:
        operands = [self.tallied(CHECKSUM)] * (name != "atomic_load")
        if name == "atomic_cas":
            # It succeeds in every other thread.
            held = Atomic("atomic_load", tallies, THREAD, [])
            operands.insert(0, operation(held, "+", converted(held.type, operation(THREAD, "land", 1))))
        atomic = Atomic(name, tallies, THREAD, operands)
        return Ignore(atomic) if name == "atomic_store" else self.observe(atomic)

    def on_a_common_tally(self, tallies: Buffer) -> Ignore:
        # A sum of floats rounds the same way in any order only if its terms are equal.
        rounds = self.featured not in INTEGERS and self.common_atomic in ("atomic_add", "atomic_sub")
        operand = Constant(self.featured, 37.0) if rounds else self.tallied(CHECKSUM)
        return Ignore(Atomic(self.common_atomic, tallies, self.common_place(), [operand]))

    def common_place(self) -> object:
        return operation(operation(THREAD, "mod", COMMON_TALLIES), "+", self.threads)

    def atomic(self, tallies: Buffer) -> object:
        if self.chance(0.4):
            return self.on_a_common_tally(tallies)
        return self.on_its_own_tally(self.pick(*atomics_of(self.featured)), tallies)

    def every_atomic(self, tallies: Buffer) -> list:
        # The store comes first, where it hides no other operation's result.
        names = sorted(atomics_of(self.featured), key=lambda name: (name != "atomic_store", self.random.random()))
        return [*(self.on_its_own_tally(name, tallies) for name in names), self.on_a_common_tally(tallies)]

    def every_atomic_in_a_shared_array(self) -> Block:
        tallies, place = self.new_tallies(), self.variable(INT32)
        store = Assign(Element(tallies, [place]), self.tallied(operation(place, "*", 0x2F3B_9A17)))
        fill = tree.For(place, THREAD, "to", int32(tallies.length - 1), int32(self.threads), Block([store]))
        results = [self.observe(Element(tallies, [index])) for index in (THREAD, self.common_place())]
        updates = self.every_atomic(tallies)
        return Block([tree.Allocate(tallies, "shared"), fill, tree.Barrier(), *updates, tree.Barrier(), *results])
