"""Each program says in a comment what it prints, or how it fails, and does so on every device."""

import re

import pytest
from harness import ROOT, WRAPPER, clusters, devices, spoc

PROGRAMS = sorted((ROOT / "tests/programs").glob("*.sarek"))
REFUSALS = sorted((ROOT / "tests/errors").glob("*.sarek"))
# Their blocks take tickets from this counter.
REFUSED_ON_RANKS = {"app_bfs_ppx": "next_size", "atomics": "counter"}


def check(program, selector):
    ran = spoc("run", "--quiet", "--device", selector, program.name, cwd=program.parent, wrapper=WRAPPER)
    assert_as_said(program, ran)


def assert_as_said(program, ran):
    expected = dict(re.findall(r"^\(\* (prints|fails):\n(.*?)^\*\)$", program.read_text(), re.M | re.S))
    assert expected, "the program must say what it does"
    error = re.search(r"^error: .*", ran.stderr, re.M | re.S)
    assert (error[0] if error else "") == expected.get("fails", "")
    assert ran.stdout == expected.get("prints", "")
    assert ran.returncode == int("fails" in expected)


@pytest.mark.parametrize("device", devices() + clusters())
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program, device):
    needs = re.search(r"\(\* needs: (\d+) bytes of shared memory", program.read_text())
    if needs and int(needs[1]) > device["shared_memory_bytes"]:
        pytest.skip(f"{device['name']} has too little shared memory")
    if device.get("ranks", 1) > 1 and program.stem in REFUSED_ON_RANKS:
        error = spoc("run", "--device", device["selector"], program.name, cwd=program.parent).stderr
        assert f"meet in atomics on `{REFUSED_ON_RANKS[program.stem]}`" in error
    else:
        check(program, device["selector"])


@pytest.mark.parametrize("program", REFUSALS, ids=lambda path: path.stem)
def test_error_that_needs_no_particular_device(program):
    check(program, "cpu")
