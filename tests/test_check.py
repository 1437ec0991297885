"""`--check`. test_oclgrind.py gives the same races to Oclgrind, and tests/errors has whole messages."""

import re

import pytest
from client import started
from harness import ROOT
from interrupts import interrupt
from race_cases import RACING, RACING_UNSEEN_BY_OCLGRIND, SOUND, WARNED, program

CLEAN = "--check found no race, divergent barrier or uninitialised read"
TILED = (
    "let side = 128\n" + (ROOT / "benches/kernels/tiled_product.sarek").read_text().split("let theirs")[0] + "ours ()"
)
BARRIER = "block_barrier ()"


@pytest.fixture
def check(run_cell):
    return lambda text, **options: run_cell(text, "--check", **options)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_kernel(name, check):
    ran = check(program(name))
    assert (ran.returncode, CLEAN in ran.stderr, "warning" in ran.stderr) == (0, True, False), ran.stderr


@pytest.mark.parametrize("name", RACING | RACING_UNSEEN_BY_OCLGRIND)
def test_a_race(name, check):
    ran = check(program(name))
    assert ran.returncode == 1
    race = ran.stderr[ran.stderr.index("error: data race on `") :]
    one, other = re.findall(r"by (thread \d+ of block \d+)", race)[:2]
    assert one != other


@pytest.mark.parametrize("name", WARNED)
def test_what_is_only_a_warning(name, check):
    ran = check(program(name))
    assert ran.returncode == 0, ran.stderr
    assert ("has fences" if "last block" in name else "warning: two threads store the same value") in ran.stderr


@pytest.mark.parametrize(
    ("body", "arrivals"),
    [
        # Every thread passes the test.
        (f"if t < 8 then {BARRIER}", None),
        # Thread 7 goes round the barrier, and is still running.
        (f"if t < 7 then {BARRIER}", "7 of a block's 8"),
        # A thread that has returned is not waited for, whichever branch it is in.
        (f"if t >= 5 then return (); {BARRIER}", None),
        (f"if t < 5 then {BARRIER} else return ()", None),
        # Two barriers are not one: the even threads come to the first without the odd ones.
        (f"if t mod 2 = 0 then {BARRIER} else {BARRIER}", "4 of a block's 8"),
        # Threads 0 to 3 make one trip, and the others come to the barrier a second time.
        (f"for _ = 0 to t / 4 do {BARRIER} done", "4 of a block's 8"),
        # The condition differs between blocks, and not within one.
        (f"if block_idx_x = 0 then {BARRIER}", None),
        # Of the 6 that have not returned, 2 are elsewhere.
        (f"if t >= 6 then return (); if t < 4 then {BARRIER}", "4 of a block's 6"),
        # The barriers inside a built-in count too.
        ("if t < 3 then ignore (block_reduce (+) t)", "3 of a block's 8"),
    ],
)
def test_barriers(body, arrivals, check):
    ran = check(f"run (kern v -> let t = thread_idx_x in {body}; v.(global_thread_id) <- 1) (make 16 0) ~block:8")
    assert ran.returncode == int(arrivals is not None), ran.stderr
    assert (f"divergent barrier: only {arrivals} running threads" if arrivals else CLEAN) in ran.stderr


@pytest.mark.parametrize(
    ("body", "element"),
    [
        ("let s = shared 8 in v.(i) <- s.(t)", "s.(0)"),
        (f"let s = shared (2, 8) in s.(0, t) <- 1; {BARRIER}; v.(i) <- s.(t mod 2, t)", "s.(1, 1)"),
        ("let s = shared 1 in atomic_add s 0 1", "s.(0)"),
        # What an earlier block left is no better.
        (f"let s = shared 8 in if block_idx_x = 0 then s.(t) <- 1; {BARRIER}; v.(i) <- s.(t)", "s.(0)"),
        ("let own = local 2 in if t <> 3 then own.(1) <- 1; v.(i) <- own.(1)", "own.(1)"),
    ],
)
def test_uninitialised_arrays(body, element, check):
    ran = check(f"run (kern v -> let t, i = thread_idx_x, global_thread_id in {body}) (make 16 0) ~block:8")
    assert f"error: `{element}` is read before anything has written it" in ran.stderr


def test_views_are_named_by_their_own_indices(check):
    shift = "let shift = kern a b -> if global_thread_id < 8 then b.(global_thread_id) <- a.(global_thread_id)\n"
    assert CLEAN in check(shift + "let v = iota 16\nrun shift (sub v 0 8) (sub v 8 8)").stderr
    error = check(shift + "let v = iota 16\nrun shift (sub v 0 8) (sub v 5 8)").stderr
    assert "data race on `b.(0)`" in error
    assert "`a` and `b` are the same memory" in error


def without_each_barrier(text):
    return [text[: found.start()] + "()" + text[found.end() :] for found in re.finditer(re.escape(BARRIER), text)]


def test_a_tiled_product_needs_both_barriers(check):
    assert CLEAN in check(TILED).stderr
    assert ["data race on `left." in check(text).stderr for text in without_each_barrier(TILED)] == [True, True]


def test_memory_is_bounded(check):
    ran = check("run (kern v -> v.(global_thread_id * 1024) <- 1) (zeros (40_960 * 1024)) ~threads:40_960")
    assert ran.returncode == 0
    assert "remembers 768 MiB" in ran.stderr


def test_a_race_is_shown_beside_the_fault_that_it_causes(check):
    ran = check("run (kern v -> v.(0) <- thread_idx_x; v.(v.(0)) <- 1) (make 2 0) ~block:4")
    assert "warning: data race on `v.(0)`" in ran.stderr
    assert "error: index 3 is out of bounds" in ran.stderr


def test_in_a_notebook():
    with started() as kernel:
        kernel.run("%device opencl")
        cell = 'let v = make 8 0\nrun (kern v -> printf "%d " thread_idx_x; v.(7 - thread_idx_x) <- 1) v ~block:8'
        outcome = kernel.run(f'%%sarek --check\n{cell} ~device:"opencl"')
        assert outcome.stream() == "0 1 2 3 4 5 6 7 "
        (picture,) = [bundle["text/plain"] for bundle in outcome.bundles if "image/png" in bundle]
        assert picture == "[v in anonymous: read: none; written: 8 elements by 8 threads; both: none]"
        stopped, _ = interrupt(kernel, "%%sarek --check\nrun (kern v -> while v.(0) > 0 do () done) v", after=0)
        assert stopped.reply["evalue"] == "interrupted"
        assert (kernel.selected_kind(), kernel.run("%sarek print (sum v)").stream()) == ("opencl", "8\n")
