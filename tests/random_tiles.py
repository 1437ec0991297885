"""Seeded random kernels on tiles, each written twice: in Sarek, and as a NumPy expression for one block.

Every value is a small whole number, so every type holds it, and every order of adding gives the same result.
"""

import itertools
import random
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

TYPES = {name: np.dtype(name) for name in ["float16", "float32", "float64", "int8", "int16", "int32", "int64"]}
TYPES["bfloat16"] = np.dtype(ml_dtypes.bfloat16)
OPERANDS = {
    "float32": ["bfloat16"] * 4 + ["float16"] * 2 + ["float32"] * 2,
    "int32": ["int8", "int8", "int16"],
    "float64": ["float64"],
}
SIDES, PRODUCT_SIDES = [1, 2, 4, 8, 16, 32, 64, 128], [8, 16, 16, 32, 32, 64, 64, 64, 128, 128]
# Each in Sarek for the type T, and as a function that gives the running results along an axis.
FOLDS = [
    ("(+)", lambda t, axis: np.cumsum(t, axis)),
    ("max", lambda t, axis: np.maximum.accumulate(t, axis)),
    ("(fun a b -> if b <> T 0 then b else a)", lambda t, axis: last_nonzero(t, axis)),
]


def last_nonzero(t, axis):
    places = np.expand_dims(np.arange(t.shape[axis]), 1 - axis)
    return np.take_along_axis(t, np.maximum.accumulate(np.where(t != 0, places, 0), axis), axis)


def folded(running, start, t, axis):
    return running(np.insert(t, 0, start, axis), axis)


def overlap(matrix, origin, shape):
    """The part of a matrix that a tile covers, and the same part of the tile."""
    ends = [(max(at, 0), min(at + side, size)) for at, side, size in zip(origin, shape, matrix.shape, strict=True)]
    within = tuple(slice(first - at, last - at) for (first, last), at in zip(ends, origin, strict=True))
    return tuple(slice(*own) for own in ends), within


def loaded(matrix, origin, shape, pad):
    tile, (far, near) = np.full(shape, pad), overlap(matrix, origin, shape)
    tile[near] = matrix[far]
    return tile


@dataclass
class Code:
    """`model` takes the values of the names in scope."""

    text: str
    model: object


@dataclass
class Program:
    seed: int
    inputs: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)

    def __post_init__(self):
        self.random, self.numbers = random.Random(self.seed), np.random.default_rng(self.seed)
        self.names, self.loaded_bytes, self.largest_bytes = itertools.count(), 0, 0
        # The integers in scope, each with its greatest value; and the tiles, each with its shape and type.
        self.integers = {"block_idx_x": self.random.randrange(3), "block_idx_y": self.random.randrange(3)}
        self.tiles = {}
        self.grid = tuple(last + 1 for last in self.integers.values())

        stores = [self.store() for _ in range(self.random.choice([1, 1, 2]))]
        for x, y in itertools.product(*map(range, self.grid)):
            for store in stores:
                store.model({"block_idx_x": x, "block_idx_y": y})
        self.kernel = ";\n  ".join(store.text for store in stores)

    def name(self, stem):
        return f"{stem}{self.seed}_{next(self.names)}"

    def chance(self, share):
        return self.random.random() < share

    def source(self, needs_warps):
        lines = [
            f'let {name} : {own.dtype.name} vector = load "inputs.safetensors" ~name:"{name}"'
            for name, own in self.inputs.items()
        ]
        lines += [f"let {name} : {own.dtype.name} vector = zeros {own.shape}" for name, own in self.outputs.items()]
        choices = random.Random(self.seed)
        warps = [own for own in (1, 2, 4, 8) if self.largest_bytes <= 32 * own * 512]
        labels = f" ~warps:{choices.choice(warps or [8])}" if choices.random() < (0.5 if needs_warps else 0.3) else ""
        labels += f" ~stages:{choices.randint(1, 3)}" if self.loaded_bytes < 40_000 and choices.random() < 0.4 else ""
        lines += [
            f"let kernel{self.seed} = kern () ->\n  {self.kernel}",
            f"run kernel{self.seed} () ~grid:{self.grid}{labels}",
        ]
        return "\n".join(lines + [f'save "outputs.safetensors" {name} ~name:"{name}"' for name in self.outputs])

    def size_beyond(self, last_origin, side):
        """A size that a tile at this origin overlaps, and often overhangs."""
        least = max(last_origin, 0) + 1
        size = self.random.randint(least, max(least, last_origin + side + 3))
        return -(-size // 16) * 16 if self.chance(0.75) else size

    def offset(self, side):
        return self.random.choice([0] * 6 + [own for own in (-16, -3, 1, 16) if own > -side])

    def store(self):
        shape = self.shape(self.chance(0.7))
        name, ty = self.name("out"), self.random.choice(["float32"] * 4 + ["bfloat16"] * 3 + list(TYPES))
        adds = ty in ("float32", "int32") and self.chance(0.15)
        tile = self.tile(shape, ty, 4, is_small=ty not in OPERANDS)
        steps, offsets = (0, 0) if adds else shape, [self.offset(side) for side in shape]
        lasts = [step * (blocks - 1) + at for step, blocks, at in zip(steps, self.grid[::-1], offsets, strict=True)]
        out = self.outputs[name] = np.zeros([*map(self.size_beyond, lasts, shape)], TYPES[ty])

        def model(scope):
            origin = scope["block_idx_y"] * steps[0] + offsets[0], scope["block_idx_x"] * steps[1] + offsets[1]
            far, near = overlap(out, origin, shape)
            out[far] += tile.model(scope)[near].astype(out.dtype)

        origin = f"(block_idx_y * {steps[0]} + ({offsets[0]}), block_idx_x * {steps[1]} + ({offsets[1]}))"
        return Code(f"Tile.{'atomic_add' if adds else 'store'} {name} {origin} {tile.text}", model)

    def shape(self, suits_products):
        return tuple(self.random.choice(PRODUCT_SIDES if suits_products else SIDES) for _ in range(2))

    def tile(self, shape, ty, depth, is_small=True):
        """A small tile's elements are from -4 to 4."""
        self.largest_bytes = max(self.largest_bytes, shape[0] * shape[1] * max(4, TYPES[ty].itemsize))
        known = [name for name, own in self.tiles.items() if own == (shape, ty)]
        if known and self.chance(0.5):
            name = self.random.choice(known)
            return Code(name, lambda scope: scope[name])
        makers = [self.load] * 6 + [self.gather]
        if depth > 0:
            makers = [self.load, self.transpose, self.pair, self.with_place, self.branch, self.named, self.with_scalar]
            makers += [self.squashed] * 5 * is_small
        if depth > 0 and not is_small:
            makers += [self.product, self.loop] * 8 * (ty in OPERANDS) + [self.scan] + [self.reduce] * 12 * (1 in shape)
        made = self.random.choice(makers)(shape, ty, depth - 1)
        return Code(f"({made.text})", made.model)

    def place(self, side):
        """One index of an origin, with its greatest value."""
        name, step, offset = (
            self.random.choice(list(self.integers)[-3:]),
            self.random.choice([side, side, 16]),
            self.offset(side),
        )
        return Code(f"{name} * {step} + ({offset})", lambda scope: scope[name] * step + offset), self.integers[
            name
        ] * step + offset

    def vector(self, shape, ty):
        name = self.name("v")
        self.inputs[name] = self.numbers.integers(-4, 5, shape).astype(TYPES[ty])
        return name, self.inputs[name].astype(np.int64)

    def load(self, shape, ty, _):
        (row, last_row), (column, last_column) = map(self.place, shape)
        batch = [self.grid[0]] if self.chance(0.2) else []
        name, values = self.vector([*batch, *map(self.size_beyond, (last_row, last_column), shape)], ty)
        pad = self.random.choice([0] * 7 + [2])
        self.loaded_bytes += max(1024, shape[0] * shape[1] * TYPES[ty].itemsize)
        origin = ", ".join(["block_idx_x"] * len(batch) + [row.text, column.text])

        def model(scope):
            matrix = values[scope["block_idx_x"]] if batch else values
            return loaded(matrix, (row.model(scope), column.model(scope)), shape, pad)

        return Code(f"Tile.load {name} ({origin}) {shape}" + (f" ~pad:({ty} {pad})" if pad else ""), model)

    def gather(self, shape, ty, _):
        (name, values), (rows, columns) = self.vector([37], ty), np.indices(shape)
        text = f"Tile.init {shape} (fun (r, c) -> {name}.((5 * r + c + block_idx_x) mod 37))"
        return Code(text, lambda scope: values[(5 * rows + columns + scope["block_idx_x"]) % 37])

    def transpose(self, shape, ty, depth):
        inner = self.tile(shape[::-1], ty, depth)
        return Code(f"Tile.transpose {inner.text}", lambda scope: inner.model(scope).T)

    def squashed(self, shape, ty, depth):
        inner = self.tile(shape, self.random.choice(["float32"] * 5 + ["int32", "int32", "float64"]), depth + 1, False)
        text = f"Tile.map (fun x -> {ty} (float (int x mod 5))) {inner.text}"
        return Code(text, lambda scope: np.fmod(inner.model(scope), 5))

    def pair(self, shape, ty, depth):
        shapes = self.random.choice(
            [(shape, shape), (shape, (shape[0], 1)), ((1, shape[1]), shape), ((shape[0], 1), (1, shape[1]))]
        )
        left, right = (self.tile(own, "float32", depth, False) for own in shapes)
        text = f"Tile.map2 (fun x y -> {ty} ((3 * int x + int y) mod 5)) {left.text} {right.text}"
        return Code(text, lambda scope: np.fmod(3 * left.model(scope) + right.model(scope), 5))

    def with_place(self, shape, ty, depth):
        inner, (rows, columns) = self.tile(shape, ty, depth), np.indices(shape)
        if self.chance(0.5):
            (name, values), is_inside = self.vector([5], ty), (columns > 0) & (columns < 6)
            text = f"Tile.mapi2 (fun _ c x -> if c > 0 && c < 6 then {ty} (float {name}.(4 / c)) else x)"
            found = values[4 // columns.clip(1)]
            return Code(f"{text} {inner.text}", lambda scope: np.where(is_inside, found, inner.model(scope)))
        text = f"Tile.mapi2 (fun r c x -> if (2 * r + c) mod 3 = 0 then {ty} (c mod 4) else x) {inner.text}"
        return Code(text, lambda scope: np.where((2 * rows + columns) % 3 == 0, columns % 4, inner.model(scope)))

    def scalar(self, depth):
        """An integer that only the threads that hold tiles can know."""
        inner, (text, running) = self.tile(self.shape(False), "int32", min(depth, 1)), self.random.choice(FOLDS)
        text = f"Tile.reduce {text.replace('T', 'int32')} 1 {inner.text}"
        return Code(text, lambda scope: folded(running, 1, inner.model(scope).reshape(1, -1), 1)[0, -1])

    def with_scalar(self, shape, ty, depth):
        scalar, inner = self.scalar(depth), self.tile(shape, ty, depth)
        text = f"let s = {scalar.text} in Tile.map (fun x -> {ty} ((int x + s) mod 5)) {inner.text}"
        return Code(text, lambda scope: np.fmod(inner.model(scope) + scalar.model(scope), 5))

    def branch(self, shape, ty, depth):
        name = self.random.choice(list(self.integers))
        test = self.scalar(depth) if self.chance(0.3) else Code(name, lambda scope: scope[name])
        yes, no = self.tile(shape, ty, depth), self.tile(shape, ty, depth)
        text = f"if ({test.text}) land 1 = 0 then {yes.text} else {no.text}"
        return Code(text, lambda scope: (no if test.model(scope) & 1 else yes).model(scope))

    def named(self, shape, ty, depth):
        name, value = self.name("t"), self.tile(shape, ty, depth - 1)
        self.tiles[name] = shape, ty
        body = self.tile(shape, ty, depth)
        del self.tiles[name]
        text = f"let {name} = {value.text} in Tile.map2 max {body.text} {name}"
        return Code(text, lambda scope: np.maximum(own := value.model(scope), body.model(scope | {name: own})))

    def reduce(self, shape, ty, depth):
        axis, (text, running) = shape.index(1), self.random.choice(FOLDS)
        whole = tuple(self.random.choice(SIDES) if at == axis else side for at, side in enumerate(shape))
        inner = self.tile(whole, ty, depth)
        text = f"Tile.reduce_{['cols', 'rows'][axis]} {text.replace('T', ty)} ({ty} 1) {inner.text}"
        return Code(text, lambda scope: np.take(folded(running, 1, inner.model(scope), axis), [-1], axis))

    def scan(self, shape, ty, depth):
        inner, (text, running) = self.tile(shape, ty, depth), self.random.choice(FOLDS)
        text = f"Tile.scan_rows {text.replace('T', ty)} ({ty} 1) {inner.text}"
        return Code(text, lambda scope: folded(running, 1, inner.model(scope), 1)[:, 1:])

    def operand(self, shape, ty, depth):
        if self.chance(0.35):
            return self.tile(shape, ty, depth)
        self.largest_bytes = max(self.largest_bytes, shape[0] * shape[1] * TYPES[ty].itemsize)
        made = self.transpose(shape, ty, 0) if self.chance(0.3) else self.load(shape, ty, 0)
        return Code(f"({made.text})", made.model)

    def product(self, shape, ty, depth, add=None):
        operands, inner = self.random.choice(OPERANDS[ty]), self.random.choice([1, 4, 16, 16, 32, 32, 64, 64, 128])
        left, right = self.operand((shape[0], inner), operands, depth), self.operand((inner, shape[1]), operands, depth)
        add = add or (self.tile(shape, ty, depth) if self.chance(0.3) else None)
        text = f"Tile.matmul {left.text} {right.text}" + (f" ~add:{add.text}" if add else "")
        return Code(text, lambda scope: left.model(scope) @ right.model(scope) + (add.model(scope) if add else 0))

    def loop(self, shape, ty, depth):
        counter, total, start = self.name("k"), self.name("total"), self.tile(shape, ty, 0)
        last, varies = self.random.randrange(-1, 6), self.chance(0.3)
        self.integers[counter] = max(0, last + 2 * varies)
        add = Code(total, lambda scope: scope[total])
        if self.chance(0.25):
            add = Code(f"(Tile.map (fun x -> {ty} 1 - x) {total})", lambda scope: 1 - scope[total])
        step = self.product(shape, ty, min(depth, 2), add)
        del self.integers[counter]

        def model(scope):
            value = start.model(scope)
            for trip in range(last + varies * scope["block_idx_x"] + 1):
                value = step.model(scope | {counter: trip, total: value})
            return value

        bound, body = f"({last})" + " + block_idx_x" * varies, f"{total} := {step.text}"
        loop = f"for {counter} = 0 to {bound} do {body} done"
        if self.chance(0.2):
            loop = f"let mutable {counter} = 0 in while {counter} <= {bound} do {body}; {counter} := {counter} + 1 done"
        return Code(f"let mutable {total} = {start.text} in {loop}; {total}", model)
