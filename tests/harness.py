"""Finds spoc and its devices, and runs it. It needs only pytest, so that it can travel to a GPU machine."""

import functools
import json
import os
import re
import shlex
import shutil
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

# Debian keeps the two apart by a suffix. Elsewhere, these variables name their launchers.
LAUNCHERS = {
    mpi: shutil.which(os.environ.get(f"SPOC_TEST_{mpi.upper()}", f"mpirun.{mpi}")) for mpi in ("openmpi", "mpich")
}
OPEN_MPI_OPTIONS = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
# Open MPI adds these to the errors of a job that fails.
BANNER = re.compile(r"^-{50,}\n.*?^-{50,}\n", re.M | re.S)


def spoc(*arguments, wrapper=(), **options):
    """A selector from `clusters` makes it a batch job."""
    arguments = list(map(str, arguments))
    for at, argument in enumerate(arguments):
        if argument.startswith("mpi-"):
            _, ranks, mpi, on = argument.split("-")
            wrapper = [LAUNCHERS[mpi], *OPEN_MPI_OPTIONS * (mpi == "openmpi"), "-n", ranks, *wrapper]
            arguments[at : at + 1] = ["mpi", "--on", on]
            options.setdefault("stdin", subprocess.DEVNULL)
    command = [*wrapper, SPOC, *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=options.pop("timeout", 120), **options)
    ran.stderr = BANNER.sub("", ran.stderr)
    return ran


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


def needs_mpi(mpi):
    assert LAUNCHERS[mpi] or "mpi" not in REQUIRED, f"{mpi} is required, and is absent"
    return [] if LAUNCHERS[mpi] else [pytest.mark.skip(f"{mpi} is not installed")]


def clusters(sizes=(1, 2, 3), kinds=("cpu", "cuda")):
    """As `devices`, for ranks on each kind of device. The two kinds of MPI take turns."""
    found = []
    for kind in kinds:
        device = next((own for own in listing()["devices"] if own["kind"] == kind), None)
        for ranks in sizes:
            mpi = "openmpi" if ranks % 2 == 0 else "mpich"
            selector = f"mpi-{ranks}-{mpi}-{kind}"
            marks = needs_mpi(mpi) if device else [pytest.mark.skip(listing()["absent"][kind])]
            own = device | {"selector": selector, "ranks": ranks} if device and not marks else None
            found.append(pytest.param(own, id=selector, marks=marks))
    return found


def after_a_reset(device, name):
    """What the error says of a vector that the fatal launch writes. Only CUDA's memory outlives its worker."""
    effect = "may be partly updated" if device["kind"] == "cuda" else "went back to before this cell's first launch"
    return f"`{name}` {effect}"


def seed_ranges(on_the_cpu, elsewhere, on_ranks=0):
    """Parameters of a selector and some seeds. The built-in CPU compiles in microseconds, and so can take more."""
    ranges = []
    for device in devices() + clusters([3]) * bool(on_ranks):
        if device.marks:
            ranges.append(pytest.param(None, None, id=device.id, marks=device.marks))
            continue
        usual = {"cpu:0": on_the_cpu, "mpi-3-mpich-cpu": on_ranks}.get(device.id, elsewhere)
        count = int(os.environ.get("SPOC_TEST_SEEDS") or usual)
        for first in range(0, count, SEEDS_IN_A_TEST):
            seeds = range(count)[first : first + SEEDS_IN_A_TEST]
            ranges.append(pytest.param(device.id, seeds, id=f"{device.id}-{first}-{seeds[-1]}"))
    return ranges
