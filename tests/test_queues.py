"""Several devices and queues at once."""

import itertools
import random

import numpy as np
import pytest
from client import started
from harness import devices, listing
from interrupts import interrupt

N = 100_003
SELECTORS = [device["selector"] for device in listing()["devices"]]
PRELUDE = """%%sarek
let mix = kern a b (k : int32) -> let i = global_thread_id in if i < length a then a.(i) <- a.(i) * 3 + b.(i) + k
let set = kern v i x -> v.(i) <- x
let spin = kern v -> let mutable n = 0L in while n < 4_000_000_000L do n := n + int64 v.(0) done; v.(1) <- int n
"""


@pytest.fixture(scope="module")
def kernel():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run(PRELUDE)
        yield kernel


def sarek(kernel, code):
    return kernel.run(f"%%sarek\n{code}")


def pairs():
    return list(itertools.product(SELECTORS, repeat=2))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("selectors", [*([own] for own in SELECTORS), SELECTORS], ids="+".join)
def test_work_is_ordered_by_the_vectors_that_it_touches(kernel, selectors, seed):
    choose, model = random.Random(seed), [np.arange(N, dtype=np.int32) * k for k in range(4)]
    steps = [f"let v{k} = map (fun i -> i * {k}) (iota {N})" for k in range(4)]
    for k in range(60):
        (a, b), where = choose.sample(range(4), 2), f'~device:"{choose.choice(selectors)}" ~queue:{choose.randrange(4)}'
        step, model[a] = choose.choice(
            [
                (f"run mix v{a} v{b} {k} {where}", model[a] * 3 + model[b] + k),
                (f"let v{a} = map2 (-) v{a} v{b} {where}", model[a] - model[b]),
                (f"let v{a} = scan (+) 0 v{b} {where}", np.cumsum(model[b], dtype=np.int32)),
                (f"blit v{b} v{a} {where}", model[b]),
                (f"v{a}.(0) <- v{b}.(7)", np.concatenate([model[b][7:8], model[a][1:]])),
                (f"flush () ~queue:{k % 4}", model[a]),
            ]
        )
        steps.append(step)
    printed = sarek(
        kernel, "\n".join([*steps, *(f"print (reduce (+) 0 (map2 ( * ) v{k} (iota {N})))" for k in range(4))])
    ).stream()
    assert printed.split() == [str(values @ np.arange(N, dtype=np.int32)) for values in model]


@pytest.mark.parametrize("device", devices())
def test_a_label_places_one_call(kernel, device):
    outcome = sarek(kernel, f'let a = make 9 1 ~device:"{device["selector"]}"\nprint (sum a)')
    assert f"time on {device['name']}" in outcome.shown
    assert "time on Built-in CPU" in outcome.shown
    assert outcome.stream() == "9\n"


@pytest.mark.parametrize(("failing", "other"), pairs())
def test_a_fault_stops_every_queue(kernel, failing, other):
    """The second launch would take many seconds, and the third waits for it."""
    there = f'~device:"{other}" ~queue:2 ~block:1 ~threads:1'
    # Nothing is left to compile or move, which would wait for the fault.
    sarek(kernel, "let bad, slow, late = make 2 1, make 2 2_000_000_000, make 2 1")
    sarek(kernel, f"run spin slow {there}; run set slow 0 1 {there}; run set late 0 1 {there}")
    cell = f'run set bad 5 0 ~device:"{failing}" ~queue:1\nrun spin slow {there}\nrun set late 0 9 {there}'
    error = kernel.execute(f"%%sarek\n{cell}").error
    assert "index 5 is out of bounds" in error
    assert "`late`" in error
    assert sarek(kernel, f"print late.(0); run set late 0 4 {there}; print late.(0)").stream() == "1\n4\n"


@pytest.mark.parametrize(("first", "second"), pairs())
def test_an_interrupt_stops_every_queue(kernel, first, second):
    sarek(kernel, "let a, b, large = make 2 1, make 2 1, make 20_000_000 1")
    cell = f'run spin a ~device:"{first}" ~queue:1\nrun spin b ~device:"{second}" ~queue:2\n'
    outcome, _ = interrupt(kernel, f'%%sarek\n{cell}sum large ~device:"{first}" ~queue:1')
    assert outcome.reply["evalue"] == "interrupted"
    assert sarek(kernel, f'print (a.(0), b.(0), sum large ~device:"{first}")').stream() == "(1, 1, 20000000)\n"
