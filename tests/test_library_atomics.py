"""The library uses no 64-bit atomics on OpenCL, since Mesa's rusticl has none."""

import re

import pytest
from harness import listing

CELL = """
let n = 70_000
let x, at = (random n : float64 vector), iota n
let pairs = map (fun a -> a, 1L) x
scatter at pairs ~into:(copy pairs)
scatter (map int64 at) x ~into:(copy x)
ignore (sum x, sum (map int64 at), dot x x, argmin x, minimum x, reduce (+.) 0. x, random_normal n)
ignore (scan (+.) 0. x, filter (fun a -> a > 0.5) x, sort x, sort_by_key x pairs, gather at x)
ignore ((histogram x : int64 vector), (histogram ~bins:5000 x : int64 vector), histogram x)
Plot.hist x
Plot.scatter x x
Plot.scatter x x ~color:x
"""


@pytest.mark.parametrize("tuning", ["opencl", ""])
def test_no_skeleton_or_plot_needs_them(run_cell, tuning):
    """The tuning gives the code for an OpenCL GPU, and without it an OpenCL processor gets its own."""
    if not tuning and "opencl" in listing()["absent"]:
        pytest.skip("there is no OpenCL device")
    flags = [f"--tune-for={tuning}"] if tuning else []
    ran = run_cell(CELL, "--emit", "opencl", "--emit-library", *flags, device="cpu" if tuning else "opencl")
    assert ran.returncode == 0, ran.stderr
    kernels = re.findall(r"^// ---- (.*), as launched", ran.stdout, re.M)
    assert {"scatter", "histogram", "count_bins", "count_points"} <= set(kernels)
    assert "atomic_add" in ran.stdout
    assert re.findall(r"\batom_\w+|int64_\w+_atomics", ran.stdout) == []
