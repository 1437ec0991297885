"""Oclgrind simulates an OpenCL device, and reports races, stray accesses and divergent barriers in generated code."""

import os
from pathlib import Path

import pytest
from harness import ROOT, spoc
from race_cases import RACING, RACING_UNSEEN_BY_OCLGRIND, SOUND, WARNED, program

DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
APPLICATIONS = sorted((ROOT / "tests/programs").glob("app_*.sarek"))

pytestmark = pytest.mark.skipif(not DRIVER.exists(), reason="Oclgrind is not installed")

OVERRUN = """
let spill = kern v -> v.(global_thread_id) <- 1
run spill [| 0; 0; 0 |] ~block:4
"""


@pytest.fixture
def grind(tmp_path):
    """Runs a program with Oclgrind as the only OpenCL driver. The findings are only in its log, never in the status."""
    (tmp_path / "oclgrind.icd").write_text(f"{DRIVER}\n")
    log = tmp_path / "findings.log"
    settings = {
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCLGRIND_LOG": str(log),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_UNIFORM_WRITES": "1",
        "OCLGRIND_CHECK_API": "1",
    }

    def run(text, *flags):
        (tmp_path / "cell.sarek").write_text(text)
        arguments = ["run", "--quiet", "--device", "opencl", *flags, "cell.sarek"]
        return spoc(*arguments, cwd=tmp_path, env=os.environ | settings), log.read_text()

    return run


@pytest.mark.parametrize("program", APPLICATIONS, ids=lambda path: path.stem)
def test_nothing_is_reported(program, grind):
    text = program.read_text()
    ran, findings = grind(text)
    assert findings == ""
    assert ran.returncode == 0, ran.stderr
    assert f"(* prints:\n{ran.stdout}*)" in text


@pytest.mark.parametrize("name", SOUND | RACING | WARNED | RACING_UNSEEN_BY_OCLGRIND)
def test_its_verdict_on_races_is_that_of_check(name, grind):
    # Oclgrind has no fence for the whole device.
    ran, findings = grind(program(name).replace("memory_fence_device", "memory_fence_block"))
    assert ran.returncode == 0, ran.stderr
    assert ("data race" in findings) == (name in RACING | WARNED), findings[:2000]


def test_an_unchecked_overrun_is_reported(grind):
    _, findings = grind(OVERRUN, "--unchecked")
    assert "Invalid write of size 4" in findings


def test_a_checked_overrun_writes_nothing_out_of_bounds(grind):
    ran, findings = grind(OVERRUN)
    # The log is not empty: the failing thread sets the status word that every thread reads as it starts.
    assert "Invalid" not in findings
    assert ran.returncode == 1
    assert "index 3" in ran.stderr
