"""engine/examples/terminal.rs: a front end on the engine alone, whose back ends run in its own process."""

import os
import subprocess

import pytest
from harness import ROOT, SPOC, devices

PROGRAM = """
let v = init 1000 (fun i -> i * i)
let double = kern v -> let i = global_thread_id in if i < length v then v.(i) <- 2 * v.(i)
run double v
print (sum v, v.(999))
run (kern v -> v.(1000) <- 0) v
"""


def test_it_has_at_most_thirty_lines():
    assert len((ROOT / "engine/examples/terminal.rs").read_text().splitlines()) <= 30


@pytest.mark.parametrize("device", devices())
def test_it_runs_kernels_and_explains_a_fault(device, tmp_path):
    (tmp_path / "cell.sarek").write_text(PROGRAM)
    command, env = [SPOC.parent / "examples/terminal", "cell.sarek"], os.environ | {"SPOC_DEVICE": device["selector"]}
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stdout) == (1, f"({sum(2 * i * i for i in range(1000))}, {2 * 999**2})\n"), ran.stderr
    assert "double : kernel (integer vector)" in ran.stderr
    assert "index 1000 is out of bounds for `v`" in ran.stderr
