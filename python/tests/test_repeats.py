"""A call is right whatever the kernel was last called with."""

import gc
import random
import weakref

import numpy as np
import pytest
import spoc
from libraries import SCALE, WRITABLE, on_host

SHIFT = "kern k by a b -> let i = global_thread_id in if i < 32 then b.(i) <- k *. a.(i + by)"


@pytest.mark.parametrize("library", WRITABLE)
def test_seeded_calls(library):
    shift, draw = spoc.sarek(SHIFT), random.Random(1)
    pools = [library.floats(400), library.floats(400)]
    model = [on_host(own).copy() for own in pools]
    by, size, step, labels = 0, 40, 1, {}
    for _ in range(400):
        if draw.random() < 0.3:
            by, size, step = draw.choice([0, 1, 8, 9]), draw.choice([32, 40]), draw.choice([1, 1, 2])
            labels = draw.choice([{}, {"threads": 32}, {"threads": 16, "block": 16}])
        starts = [draw.choice([0, 0, 4, 16, 17, 100]) for _ in "ab"]
        a, b = (slice(start, start + size * step, step) for start in starts)
        k, source, count = draw.choice([-1.0, 1.0, 1]), draw.randrange(2), labels.get("threads", 32)
        if by + count > size:
            with pytest.raises(IndexError, match=f"index {size} is out of bounds"):
                shift(k, by, pools[source][a], pools[1 - source][b], **labels)
            model = [on_host(own).copy() for own in pools]
        else:
            shift(k, by, pools[source][a], pools[1 - source][b], **labels)
            model[1 - source][b][:count] = k * model[source][a][by : by + count]
        np.testing.assert_array_equal([on_host(own) for own in pools], model)


@pytest.mark.parametrize("library", WRITABLE)
def test_arrays_that_come_to_overlap(library):
    running = spoc.sarek("kern a b -> if global_thread_id = 0 then for i = 0 to 14 do b.(i + 1) <- a.(i) +. 1. done")
    a, b = library.array(np.zeros(16, np.float32)), library.array(np.zeros(16, np.float32))
    for _ in range(2):
        running(a, b)
    running(a, a)
    assert (on_host(a).tolist(), on_host(b).tolist()) == (list(range(16)), [0] + [1] * 15)


def test_names_that_change_between_calls():
    x = np.zeros(1, np.float32)
    add = spoc.sarek("let mutable amount = 1.\nkern v -> if global_thread_id = 0 then v.(0) <- v.(0) +. amount")
    grow = spoc.sarek("fun () -> amount := 10. *. amount")
    add(x), add(x), grow(), add(x)
    assert x[0] == 12


def test_an_array_is_not_kept_and_a_read_only_one_is_not_written():
    scale, x = spoc.sarek(SCALE), np.ones(8, np.float32)
    scale(2, x), scale(2, x)
    x.flags.writeable = False
    with pytest.raises(spoc.Error, match="read-only"):
        scale(2, x)
    assert x[0] == 4
    watch = weakref.ref(x)
    del x
    gc.collect()
    assert watch() is None
