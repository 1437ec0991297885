"""Draws inputs for skeletons, runs many expressions in one process, and compares each with its model's result."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from number_types import INTEGERS, dtype, from_bits_in_sarek, to_bits
from skeleton_models import PRELUDE
from skeleton_settings import Setting

Shape = tuple[int, ...]
Choice = TypeVar("Choice")
# In elements. This many of any type are a whole number of a GPU's widest accesses.
ALIGNMENT = 16


@dataclass
class Modelled:
    """A Sarek expression for a vector, with the elements, the type and the shape that it must have."""

    text: str
    values: np.ndarray
    relative_error: float = 0.0
    absolute_error: float = 0.0

    def __str__(self) -> str:
        return f"({self.text})"


def extent(sizes: Iterable) -> str:
    return f"({', '.join(map(str, sizes))})"


def negated(vector: Modelled) -> Modelled:
    return replace(vector, text=f"map (fun x -> -x) {vector}", values=-vector.values)


@dataclass
class Pools:
    """All the inputs of a type are views of one vector, so what lies past the ends of each is another's elements."""

    parts: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    lengths: dict[str, int] = field(default_factory=lambda: defaultdict(int))

    def view(self, values: np.ndarray, misalignment: int) -> Modelled:
        type = values.dtype.name
        gap = (misalignment - self.lengths[type]) % ALIGNMENT
        start = self.lengths[type] + gap
        self.parts[type] += [np.full(gap, 77), to_bits(values.ravel())]
        self.lengths[type] = start + values.size
        flat = f"sub all_{type} {start} {values.size}"
        return Modelled(flat if values.ndim == 1 else f"view {extent(values.shape)} ({flat})", values)

    def cell(self, folder: Path) -> str:
        """The built-in CPU unpacks them, which spares a driver some compiling."""
        lines = ["%%sarek --device cpu"]
        for type, parts in self.parts.items():
            np.save(folder / f"{type}.npy", np.concatenate(parts))
            unpack = f"(fun bits -> {from_bits_in_sarek('bits', type)})"
            lines.append(f'let all_{type} = map {unpack} (load "{type}.npy" : int64 vector)')
        return "\n".join(lines)


class Draw:
    """Gives a model its inputs. They are all aligned or not, and fused or not, so that several sizes share a kernel."""

    def __init__(self, type: str, seed: int, pools: Pools):
        self.type, self.dtype, self.is_integer = type, dtype(type), type in INTEGERS
        self.random, self.pools = np.random.default_rng(seed), pools
        self.misalignment = self.pick(0, 0, 0, 1, 3, 4)
        self.fuses_inputs, self.fuses_output = self.random.random(2) < 0.35

    def pick(self, *choices: Choice) -> Choice:
        return choices[self.random.integers(len(choices))]

    def given(self, values: np.ndarray) -> Modelled:
        if self.fuses_inputs:
            return negated(self.pools.view(-values, self.misalignment))
        return self.pools.view(values, self.misalignment)

    def numbers(self, shape: Shape) -> np.ndarray:
        if self.is_integer:
            info = np.iinfo(self.dtype)
            return self.random.integers(info.min, info.max, shape, self.dtype, endpoint=True)
        return self.random.uniform(-1000, 1000, shape).astype(self.dtype)

    def vector(self, shape: Shape) -> Modelled:
        return self.given(self.numbers(shape))

    def awkward_vector(self, shape: Shape) -> Modelled:
        """It has many repeats, the ends of an integer type, and a float's zeros, infinities and NaNs of either sign."""
        if self.is_integer:
            info = np.iinfo(self.dtype)
            rare = np.array([info.min, info.min + 1, 0, 1, info.max // 2, info.max // 2 + 1, info.max], self.dtype)
        else:
            rare = np.array([np.nan, np.inf, 0, 1, 2.0**-24]).astype(self.dtype)
            rare = np.concatenate([rare, -rare])
        is_rare = self.random.random(shape) < 0.2
        return self.given(np.where(is_rare, self.random.choice(rare, shape), self.numbers(shape)))

    def indices(self, shape: Shape, bound: int) -> Modelled:
        return self.given(self.random.integers(0, max(bound, 1), shape, np.int64 if self.misalignment else np.int32))

    def literal(self, number: int) -> str:
        return f"({self.type} {number})"


Model = Callable[[Draw, Shape], Iterator[Modelled]]


@dataclass
class Trial:
    model: Model
    type: str
    shapes: list[Shape]

    @property
    def seed(self) -> int:
        return zlib.crc32(f"{self.model.__name__} {self.type} {self.shapes[-1]}".encode())

    @property
    def most_elements(self) -> int:
        return max(map(math.prod, self.shapes))

    def results(self, pools: Pools, round: int) -> Iterator[Modelled]:
        draw = Draw(self.type, self.seed + round, pools)
        for shape in self.shapes:
            for result in self.model(draw, shape):
                yield negated(result) if draw.fuses_output and result.values.dtype != bool else result


def saving(number: int, result: Modelled) -> str:
    """A .npy file cannot hold `bfloat16`."""
    typed = f"({result} : {result.values.dtype.name} vector)"
    return f'save "{number}.npy" ' + (f"(map float {typed})" if result.values.dtype.name == "bfloat16" else typed)


def compare(got: np.ndarray, result: Modelled) -> None:
    wanted = result.values.astype(got.dtype)
    assert got.shape == wanted.shape, f"{result.text}\nhas the shape {got.shape}, not {wanted.shape}"
    if result.relative_error or result.absolute_error:
        errors = {"rtol": result.relative_error, "atol": result.absolute_error}
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), **errors, err_msg=result.text)
    elif got.tobytes() != wanted.tobytes():
        np.testing.assert_array_equal(got, wanted, err_msg=result.text)


def check(trials: list[Trial], setting: Setting, folder: Path, round: int = 0) -> None:
    """Each `round` draws other inputs."""
    pools = Pools()
    with np.errstate(all="ignore"):
        results = [result for trial in trials for result in trial.results(pools, round)]
    assert results
    (folder / "inputs.sarek").write_text(pools.cell(folder))
    (folder / "cell.sarek").write_text("\n".join([PRELUDE, *(saving(*each) for each in enumerate(results))]))
    setting.run(folder, "inputs.sarek", "cell.sarek")
    for number, result in enumerate(results):
        compare(np.load(folder / f"{number}.npy"), result)
