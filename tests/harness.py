"""Finds spoc and its devices, and runs it. It needs only pytest, so that it can travel to a GPU machine."""

import functools
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SPOC = Path(os.environ.get("SPOC_BIN", ROOT / "target/release/spoc")).resolve()
# Such as `compute-sanitizer --error-exitcode 9`.
WRAPPER = shlex.split(os.environ.get("SPOC_TEST_WRAPPER", ""))
# The kinds of device whose absence is a failure; any other is skipped.
REQUIRED = os.environ.get("SPOC_TEST_REQUIRE", "cpu").split(",")
SEEDS_IN_A_TEST = 120


def spoc(*arguments, wrapper=(), **options):
    command = [*wrapper, SPOC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=options.pop("timeout", 120), **options)


@functools.cache
def listing():
    return json.loads(spoc("devices", "--json").stdout)


def devices():
    """A parameter for each device present, and a skipped one for each kind that is absent."""
    present = [pytest.param(device, id=device["selector"]) for device in listing()["devices"]]
    missing = [kind for kind in listing()["absent"] if kind in REQUIRED]
    assert not missing, f"required devices are absent: {listing()['absent']}"
    skip = pytest.mark.skip
    return present + [pytest.param(None, id=kind, marks=skip(why)) for kind, why in listing()["absent"].items()]


def after_a_reset(device, name):
    """What the error says of a vector that the fatal launch writes. Only CUDA's memory outlives its worker."""
    effect = "may be partly updated" if device["kind"] == "cuda" else "went back to before this cell's first launch"
    return f"`{name}` {effect}"


def seed_ranges(on_the_cpu, elsewhere):
    """Parameters of a selector and some seeds. The built-in CPU compiles in microseconds, and so can take more."""
    ranges = []
    for device in devices():
        if device.marks:
            ranges.append(pytest.param(None, None, id=device.id, marks=device.marks))
            continue
        count = int(os.environ.get("SPOC_TEST_SEEDS") or (on_the_cpu if device.id == "cpu:0" else elsewhere))
        for first in range(0, count, SEEDS_IN_A_TEST):
            seeds = range(count)[first : first + SEEDS_IN_A_TEST]
            ranges.append(pytest.param(device.id, seeds, id=f"{device.id}-{first}-{seeds[-1]}"))
    return ranges
