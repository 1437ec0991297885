"""`%%bench`."""

import csv
import re

import pytest
from client import started
from harness import devices, listing
from interrupts import interrupt

DOUBLE = "let double = kern v -> let i = global_thread_id in if i < length v then v.(i) <- v.(i) * 2\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bench")


@pytest.fixture(scope="module")
def kernel(folder):
    with started(env={"SPOC_DEVICE": "cpu"}, cwd=folder) as kernel:
        kernel.run(f"%%sarek\n{DOUBLE}")
        yield kernel


def test_sweeps_devices_and_csv(kernel, folder):
    flags = '--sweep n=2^10..2^11 --sweep b=64,2048,8192 --devices all --flops "2*n^3 + k" --csv out.csv'
    outcome = kernel.run(f'%%bench {flags}\nlet k = 5\nlet made = iota n\n"a, <b>", run double made ~block:b')
    rows = list(csv.DictReader((folder / "out.csv").open()))
    assert list(rows[0]) == ["case", "device", "n", "b", "median_ms", "p20_ms", "p80_ms", "gb_per_s", "gflop_per_s"]
    assert [(row["device"], row["n"], row["b"]) for row in rows] == [
        (device["selector"], str(n), str(b))
        for device in listing()["devices"]
        for n in (1024, 2048)
        for b in (64, 2048, 8192)
        if b <= device["max_threads_per_block"]
    ]
    for row in rows:
        n, median = int(row["n"]), float(row["median_ms"])
        assert row["case"] == "a, <b>"
        assert 0 < float(row["p20_ms"]) <= median <= float(row["p80_ms"])
        assert float(row["gb_per_s"]) == pytest.approx(8 * n / median / 1e6, rel=1e-4)
        assert float(row["gflop_per_s"]) == pytest.approx((2 * n**3 + 5) / median / 1e6, rel=1e-4)
    best = min((row for row in rows if row["n"] == "2048"), key=lambda row: float(row["median_ms"]))
    first_named = re.search("^(?:Fastest|No winner.*?): (.*)", outcome.shown, re.M)[1]
    assert first_named.startswith(f"a, <b> with n = 2^11, b = {best['b']}, device {best['device']}")
    assert "a, &lt;b&gt;" in outcome.bundles[0]["text/html"]
    assert "note: skipped a, <b> with n = 2^10, b = 2048" in outcome.stream("stderr")
    assert sum("image/png" in bundle for bundle in outcome.bundles) == 3
    assert "`made` is not defined" in kernel.execute("%sarek made").error


STATE = "%sarek print (sum a, sum b, !count, (!held).(1), n)"


def fresh_state(kernel):
    kernel.run("%%sarek\nlet a, b = iota 100, make 100 7\nlet count = ref 0\nlet held = ref a\nlet n = 3")
    return kernel.run(STATE).stream()


@pytest.mark.parametrize("device", devices())
def test_nothing_of_the_user_s_changes(kernel, device):
    before = fresh_state(kernel)
    cell = """let () = b.(0) <- 1; count := 5
"sees the same each time", (assert (a.(2) = 2 && b.(0) = 1 && !count = 5); run double (sub a 1 9); incr_and_print ())
(swap a b; held := b; fill a 0)"""
    kernel.run('%sarek let incr_and_print () = count := !count + 1; print "never shown"')
    outcome = kernel.run(f"%%bench --device {device['selector']} --sweep n=1,2\n{cell}")
    assert outcome.stream() == ""
    assert "swap a b; held := b; fill a 0" in outcome.shown
    assert kernel.run(STATE).stream() == before


@pytest.mark.parametrize("device", devices())
def test_an_interrupt_or_a_fault_keeps_the_results_so_far(kernel, device):
    before, start = fresh_state(kernel), f'%%bench --device {device["selector"]}\n"first", run double a\n'
    spin = '"second", run (kern v -> v.(0) <- 1; while v.(0) = 1 do () done) a ~threads:1 ~block:1'
    stopped, _ = interrupt(kernel, start + spin, after=2)
    assert stopped.reply["evalue"] == "interrupted"
    failed = kernel.execute(start + "run (kern v -> v.(global_thread_id) <- 0) a")
    assert "index 100 is out of bounds" in failed.error
    assert "partly" not in failed.error
    assert "Fastest: first" in failed.shown
    assert kernel.run(STATE).stream() == before


def test_a_kernel_in_c_is_skipped_where_it_cannot_run(kernel):
    kernel.run("%%opencl\n__kernel void clear(__global int* v) { v[get_global_id(0)] = 0; }")
    outcome = kernel.run("%%bench --devices cpu,opencl\nlet v = iota 256\nrun clear v")
    assert "is OpenCL C, which Built-in CPU cannot run" in outcome.stream("stderr")
    assert "Fastest: run clear v with device opencl:0" in outcome.shown


def test_with_check_and_profile(kernel):
    assert "data race" in kernel.execute("%%bench --check\nrun (kern v -> v.(0) <- thread_idx_x) (make 9 0)").error
    shown = kernel.run("%%bench --profile --sweep n=512,1024\nlet v = iota n\nrun double v").shown
    assert (shown.count("sectors/load"), "all of its 4 blocks" in shown, "Fastest" in shown) == (1, True, True)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("--sweep n\nsum (iota n)", "a sweep is written"),
        ("--sweep n=1..1000000\nsum (iota n)", "more than 1000 values"),
        ("--sweep a=1..100 --sweep b=1..100\nsum (iota a)", "more than 1000 settings"),
        ("--sweep n=2^9..2^3\nsum (iota n)", "runs downward"),
        ("--sweep n=2^3..100\nsum (iota n)", "powers of one base"),
        ("--sweep n=2^70\nsum (iota n)", "not an `int64`"),
        ("--sweep n=1 --sweep n=2\nsum (iota n)", "swept twice"),
        ("--flops 2*(\nsum (iota 9)", "--flops"),
        ("--flops 2*size\nsum (iota 9)", "`size`, which is not a sweep"),
        ("--devices cpu,abacus\nsum (iota 9)", "no device matches `abacus`"),
        ("--csv nowhere/out.csv\nsum (iota 9)", "its folder does not exist"),
        ("\nlet v = iota 9", "has no case"),
        ("\nprint 1", "launches nothing"),
        ("\nrun double (iota 9) ~block:4096", "no setting could be run"),
    ],
)
def test_mistakes(kernel, cell, cause):
    assert cause in kernel.execute(f"%%bench {cell}").error
