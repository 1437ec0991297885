"""Seeded random tile programs agree with NumPy, on every device and on each of CUDA's paths."""

import os

import numpy as np
import pytest
from random_tiles import Program
from safetensors.numpy import load_file, save_file
from tile_paths import tile_paths

SEEDS_IN_A_TEST = 10
FIRST_SEED = int(os.environ.get("SPOC_TEST_FIRST_SEED", 0))


def cases():
    """Each path has seeds of its own. The built-in CPU needs no compiler, and so can take more."""
    for number, param in enumerate(tile_paths()):
        path = param.values[0]
        count = int(os.environ.get("SPOC_TEST_SEEDS") or (200 if path.name == "cpu:0" else 20))
        for first in range(0, SEEDS_IN_A_TEST if param.marks else count, SEEDS_IN_A_TEST):
            seeds = [FIRST_SEED + 10_000 * number + seed for seed in range(count)[first : first + SEEDS_IN_A_TEST]]
            yield pytest.param(path, seeds, id=f"{path.name}-{seeds[0]}", marks=param.marks)


@pytest.mark.parametrize(("path", "seeds"), list(cases()))
def test_tiles_agree_with_numpy(path, seeds, tmp_path):
    programs = [Program(seed) for seed in seeds]
    save_file(
        {name: own for program in programs for name, own in program.inputs.items()}, tmp_path / "inputs.safetensors"
    )
    for program in programs:
        (tmp_path / f"{program.seed}.sarek").write_text(program.source(path.has_one_thread))
    ran = path.run(tmp_path, *(f"{seed}.sarek" for seed in seeds))
    assert (ran.returncode, ran.stderr.count("warning")) == (0, 0), ran.stderr[-3000:]

    got = load_file(tmp_path / "outputs.safetensors")
    for program in programs:
        for name, want in program.outputs.items():
            np.testing.assert_array_equal(
                got[name].astype(float), want.astype(float), program.source(path.has_one_thread)
            )
