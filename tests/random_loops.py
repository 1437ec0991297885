"""Seeded host loops, each in Sarek and as a NumPy model. All their arithmetic has one right answer, to the bit."""

import random
import textwrap

import numpy as np

LENGTH = 37
TRIPS = 150
HELPERS = """
let wrap x = x -. floor x
let add = kern v amount -> let j = global_thread_id in if j < length v then v.(j) <- wrap (v.(j) +. amount)
let poke = kern v at -> if global_thread_id = 0 then v.(at) <- wrap (v.(at) +. 0.3)
let start seed = init 37 (fun j -> float ((j * seed) mod 41) *. 0.015625)
"""
# `{x}` and `{y}` are mutables that hold vectors, `{v}` is any vector, and `{p}` is a float.
STATEMENTS = [
    ("{x} := map2 (fun x y -> wrap (x +. 0.5 *. y +. {p})) {y} {v}", "{x} = wrap({y} + F(0.5) * {v} + {p})"),
    ("(let product = s *. t in {x} := map (fun x -> wrap (x +. product)) {v})", "{x} = wrap({v} + s * t)"),
    ("{x} := map (fun x -> wrap (x +. 0.3)) {x}; {p} := maximum {x}", "{x} = wrap({x} + F(0.3)); {p} = {x}.max()"),
    ("(let old = a in a := b; b := c; c := old)", "a, b, c = b, c, a"),
    ("(let old = {x} in {x} := {y}; {y} := old)", "{x}, {y} = {y}, {x}"),
    ("{x} := {v}", "{x} = {v}"),
    ("{x} := zeros 37; run add {x} {p}", "{x} = wrap(np.zeros(37, F) + {p})"),
    ("swap u w", "swap(u, w)"),
    ("swap {x} {v}", "swap({x}, {v})"),
    ("swap u (map (fun x -> wrap (x +. 0.3)) {v})", "u[:] = wrap({v} + F(0.3))"),
    ("blit {x} w", "w[:] = {x}"),
    ("run add {v} (float i *. 0.37)", "{v}[:] = wrap({v} + F(i) * F(0.37))"),
    ("run add {v} {p}", "{v}[:] = wrap({v} + {p})"),
    ("k := (k * 7 + i) mod 37; run poke {v} k", "k = (k * 7 + i) % 37; {v}[k] = wrap({v}[k] + F(0.3))"),
    ("k := argmax {x}; run poke {v} k", "k = int({x}.argmax()); {v}[k] = wrap({v}[k] + F(0.3))"),
    ("{p} := wrap (maximum {v} *. t +. s)", "{p} = wrap({v}.max() * t + s)"),
    ("{p} := sqrt (minimum (map2 (+.) {x} {v}) /. 3.)", "{p} = np.sqrt(({x} + {v}).min() / F(3))"),
    ("{p} := maximum {v} -. minimum {v}", "{p} = {v}.max() - {v}.min()"),
    ("{p} := reduce max 0.25 {v}", "{p} = max(F(0.25), {v}.max())"),
    ("{p} := wrap ({p} +. 0.37)", "{p} = wrap({p} + F(0.37))"),
    ("{p} := {v}.(3)", "{p} = {v}[3]"),
]
CONDITIONS = [
    ("i mod 2 = 0", "i % 2 == 0"),
    ("i mod 60 = 50", "i % 60 == 50"),
    ("i < 90", "i < 90"),
    ("s < 0.98", "s < F(0.98)"),
    ("u.(5) > 0.02", "u[5] > F(0.02)"),
    ("maximum w > 0.95", "w.max() > F(0.95)"),
]


def statement(choose, may_nest):
    kind = choose.random() if may_nest else 1
    if kind < 0.25:
        (sarek, python), (inner, model) = choose.choice(CONDITIONS), block(choose, 2, may_nest=False)
        return f"if {sarek} then begin {inner} end", f"if {python}:\n{indented(model)}"
    if kind < 0.32:
        inner, model = block(choose, 2, may_nest=False)
        return f"for _ = 1 to 3 do {inner} done", f"for _ in range(3):\n{indented(model)}"
    x, y = choose.sample("abc", 2)
    names = {"x": x, "y": y, "v": choose.choice("abcuw"), "p": choose.choice("st")}
    return tuple(text.format(**names) for text in choose.choice(STATEMENTS))


def block(choose, most, may_nest):
    sarek, python = zip(*(statement(choose, may_nest) for _ in range(choose.randint(1, most))), strict=True)
    return ";\n  ".join(sarek), "\n".join(python)


def indented(code):
    return textwrap.indent(code, "    ")


def wrap(x):
    return x - np.floor(x)


def swap(first, second):
    first[:], second[:] = second.copy(), first.copy()


def random_loop(seed):
    """Gives phrases that save `SEED.npy`, and what that must hold."""
    choose = random.Random(seed)
    body, model = block(choose, 5, may_nest=True)
    if choose.random() < 0.5:
        loop = f"for i = 0 to {TRIPS - 1} do\n  {body}\ndone"
        model = f"for i in range({TRIPS}):\n{indented(model)}"
    else:
        sarek, python = choose.choice(CONDITIONS[2:])
        loop = f"let mutable i = 0\nwhile {sarek} && i < {TRIPS} do\n  {body};\n  i := i + 1\ndone"
        model = f"i = 0\nwhile {python} and i < {TRIPS}:\n{indented(model)}\n    i += 1"
    vectors = dict(zip("abcuw", [3, 5, 7, 11, 13], strict=True))
    lets = [f"let {'mutable ' * (name in 'abc')}{name} = start {step}" for name, step in vectors.items()]
    lets += ["let mutable s = 0.25", "let mutable t = 0.625", "let mutable k = 1"]
    everything = "concat a (concat b (concat c (concat u (concat w [| s; t; float k |]))))"
    phrases = "\n".join([*lets, loop, f'save "{seed}.npy" ({everything})'])

    state = {name: (np.arange(LENGTH) * step % 41 / 64).astype("f4") for name, step in vectors.items()}
    state |= {"s": np.float32(0.25), "t": np.float32(0.625), "k": 1}
    exec(model, {"np": np, "F": np.float32, "wrap": wrap, "swap": swap}, state)
    return phrases, np.concatenate([*(state[name] for name in vectors), np.array([state[own] for own in "stk"], "f4")])
