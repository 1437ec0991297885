"""Totals, pairs of matrices, random streams, summaries and parameters give the right value or an error."""

import itertools
import re
import runpy

import numpy as np
import pytest
from harness import ROOT, devices

LEAST = "(min_int : int64)"


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize(
    ("code", "error", "advice"),
    [
        ("sum (make 3 (uint8 200))", "the total, 600, does not fit in `uint8`", "sum (map int64 v)"),
        ("dot [| 65536 |] [| -65536 |]", "the total, -4294967296, does not fit in `int32`", "(map int64 b)"),
        (f"sum [| {LEAST}; -1 |]", f"the total, {-(2**63) - 1}, does not fit in `int64`", "sum (map float64 v)"),
        # This is 2^128, which 128 bits would take for 0.
        (f"dot (make 4 {LEAST}) (make 4 {LEAST})", "the total does not fit in `int64`", "(map float64 b)"),
    ],
)
def test_a_total_that_does_not_fit(run_cell, device, code, error, advice):
    ran = run_cell(f"print ({code})", device=device["selector"])
    assert (ran.stdout, ran.stderr.splitlines()[0]) == ("", f"error: {error}")
    assert advice in ran.stderr


@pytest.mark.parametrize(
    "code",
    [
        "map2 (+) m t",
        "zip (+) (map abs m) (map abs t)",
        "map3 (fun a b c -> a + b + c) (iota 6) m t",
        "blit m t",
        "dot m t",
        "swap m t",
        "sort_by_key m t",
        "scatter m t ~into:(iota 6)",
        "Plot.scatter m t",
        "Plot.line t ~x:m",
    ],
)
def test_paired_matrices_must_have_one_shape(run_cell, code):
    ran = run_cell(f"let m = reshape 2 3 (iota 6)\nlet t = transpose m\n{code}")
    assert "error: these vectors differ in shape: 2 × 3 elements and 3 × 2 elements" in ran.stderr


def test_a_vector_with_no_shape_pairs_with_any_matrix(run_cell):
    ran = run_cell("let m = reshape 2 3 (iota 6)\nblit (iota 6) m\nprint (rows (map2 (+) (iota 6) m), dot m (iota 6))")
    assert ran.stdout == "(2, 55)\n"


def test_random_streams_are_independent(run_cell, tmp_path):
    # The last three are 0x9E3779B9, and two seeds that are equal when folded into 32 bits.
    seeds = ["", "", "~seed:0", "~seed:1", "~seed:2", "~seed:0x9E3779B9", "~seed:0x27D4EB2F", "~seed:0x100000000L"]
    streams, n = list(itertools.product(["random", "random_normal"], ["float32", "float64"], seeds)), 20_000
    cell = [f'save "{at}.npy" ({name} {seed} {n} : {ty} vector)' for at, (name, ty, seed) in enumerate(streams)]
    assert run_cell("\n".join(cell)).returncode == 0
    draws = np.array([np.load(tmp_path / f"{at}.npy") for at in range(len(streams))])

    # A normal draw's size comes from one uniform number and its sign from another, so both are compared.
    ranks = np.concatenate([draws, np.abs(draws[len(streams) // 2 :])]).argsort().argsort()
    assert np.abs(np.corrcoef(ranks) - np.eye(len(ranks))).max() < 5 / n**0.5
    normals = draws[len(streams) // 2 :]
    assert np.abs(normals.mean(1)).max() < 0.04 and np.abs(normals.var(1) - 1).max() < 0.05


@pytest.mark.parametrize(
    ("vector", "line"),
    [
        ("[| 1L lsl 62; 3; -(1L lsl 62) |]", f"min {-(2**62)}, mean 1, max {2**62}"),
        ("[| 1000000001; 1000000003 |]", "min 1000000001, mean 1000000002, max 1000000003"),
        ("[| 1e-310G; 3e-310 |]", "min 1e-310, mean 2e-310, max 3e-310"),
        ("make 1000 (uint8 200)", "min 200, mean 200, max 200"),
    ],
)
def test_the_mean_of_a_shown_vector(run_cell, vector, line):
    assert line in run_cell(vector).stderr


def test_a_new_value_of_a_widened_name_compiles_nothing(run_cell):
    launch = "run k v ~threads:1 ~block:1\nprint v\n"
    cell = f"let v = [| 0.G |]\nlet dt = 0.1\nlet k = kern v -> v.(0) <- float64 (2. *. dt)\n{launch}"
    ran = run_cell(f"{cell}let dt = 0.3\n{launch}", "--emit", "cuda")
    assert re.findall(r"^0\.\d$", ran.stdout, re.M) == ["0.2", "0.6"]
    assert ran.stdout.count("as launched") <= 1


def test_a_sweep_beyond_int32(run_cell):
    ran = run_cell("%%bench --sweep n=2^32\nlet v = make 8 n\nlet () = assert (v.(0) = 4294967296L)\nsum v")
    assert ran.returncode == 0, ran.stderr


def test_papermill_parameters_keep_their_width(run_cell):
    pytest.importorskip("papermill")
    SarekTranslator = runpy.run_path(str(ROOT / "python/spoc/papermill.py"))["SarekTranslator"]

    defaults = (
        "%%sarek\nlet a = 0.5G\nlet b : float64 vector = [| 1. |]\nlet c = 1L\nlet d = 1\nlet e = 0.5 (* float64 *)"
    )
    assert [own.name for own in SarekTranslator.inspect({"source": defaults})] == list("abcde")
    cell = SarekTranslator.codify({"a": 1 / 3, "b": [1 / 3, 2], "c": 100_000, "d": 2**40, "e": 1 / 3})
    ran = run_cell(cell + "print (a, b.(0), c * c, d, e)")
    assert ran.stdout == f"({1 / 3}, {1 / 3}, {10**10}, {2**40}, 0.33333334)\n"

    SarekTranslator.inspect({"source": "let a : uint32 = 7\nlet b = uint64 1L\nlet c : float16 vector = [| 1. |]"})
    cell = SarekTranslator.codify({"a": 7, "b": 2**63 + 1, "c": [2049, 3]})
    assert run_cell(cell + "print (a - 8, b, c.(0))").stdout == f"({2**32 - 1}, {2**63 + 1}, 2048)\n"
