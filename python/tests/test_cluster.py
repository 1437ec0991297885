"""A cluster that Python has started. Its ranks are Python processes too."""

import os
import shutil

import numpy as np
import pytest
import spoc
from libraries import SCALE, needs_cuda

KINDS_OF_MPI = ["openmpi", "mpich"]
PLACES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def launcher_of(mpi):
    return shutil.which(os.environ.get(f"SPOC_TEST_{mpi.upper()}", f"mpirun.{mpi}")) or pytest.skip(f"{mpi} is absent")


@pytest.fixture
def cluster(mpi, place):
    spoc.start_cluster(3, launcher=launcher_of(mpi), on=place)
    yield
    spoc.stop_cluster(force=True)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("mpi", KINDS_OF_MPI)
def test_arrays_go_to_the_ranks_and_come_back(cluster):
    assert spoc.devices()[-1]["selector"] == "mpi"
    x = np.random.default_rng(0).random(300_001, np.float32)
    in_order = spoc.sarek("fun (v : float32 vector) -> sort v", device="mpi")
    np.testing.assert_array_equal(in_order(x), np.sort(x))

    doubled, scale = x.copy(), spoc.sarek(SCALE, device="mpi")
    for _ in range(3):
        scale(2.0, doubled)
    np.testing.assert_array_equal(doubled, 8 * x)
    with pytest.raises(IndexError):
        spoc.sarek("run (kern v -> v.(global_thread_id + 1) <- 0.) x", device="mpi", x=doubled)

    kept = spoc.sarek("iota 100_000", device="mpi")
    spoc.stop_cluster()
    np.testing.assert_array_equal(kept, np.arange(100_000))
    with pytest.raises(spoc.Error, match="no cluster is running"):
        in_order(x)
